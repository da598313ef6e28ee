"""DOS's file handles, which lead to the console, the ports and the files of drive C.

Reference: DOSBox, src/dos/dos.cpp.
"""

from __future__ import annotations

import ntpath
from typing import TYPE_CHECKING, NamedTuple

from emu.pc.device import service
from emu.pc.dos import DosError, DosService
from emu.pc.dos.console import STDERR, STDOUT
from emu.pc.dos.drive import READ_ONLY, DriveEntry
from emu.pc.dos.psp import MAX_HANDLES
from emu.pc.file_contents import Contents
from emu.pc.unsupported import unsupported

if TYPE_CHECKING:
    from emu.pc.machine import Machine

_READ, _WRITE, _READ_AND_WRITE = range(3)  # access modes
_DEVICE_INFO = {"CON": 0x80D3, "NUL": 0x8084, "AUX": 0x80C0, "COM1": 0x80C0, "PRN": 0xA8C0, "LPT1": 0xA8C0}
_FILE_INFO = 0x0002


class _Stream(NamedTuple):
    device: str | None  # None for a file
    access: int = _READ_AND_WRITE
    name: str = ""  # the file's, from the root
    position: int = 0


class Files(DosService):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._drive = machine.drive
        self.reset()

    def reset(self) -> None:
        """Give a new program the five standard handles, and no others."""
        self._open = dict(enumerate(map(_Stream, ("CON", "CON", "CON", "AUX", "PRN"))))

    def follow(self, old_name: str, new_name: str | None) -> None:
        """Point the handles of a renamed file at its new name. Those of a deleted file then lead nowhere."""
        for handle, stream in self._open.items():
            if stream.name == old_name:
                self._open[handle] = stream._replace(name=new_name) if new_name else _Stream("NUL", stream.access)

    def is_console(self, handle: int) -> bool:
        """Return whether a handle leads to the console. Even 1 may have been closed, and reused for a file."""
        return handle in self._open and self._open[handle].device == "CON"

    def _file(self, stream: _Stream) -> DriveEntry | None:
        return None if stream.device else self._drive.entry(stream.name)

    def _contents(self, stream: _Stream) -> Contents:
        file = self._file(stream)
        return self._drive.contents(file) if file else Contents()

    def _existing(self, name: str, access: int) -> DriveEntry | DosError:
        file = self._drive.find(name)
        if isinstance(file, DosError):
            return file
        if file.is_folder or (access != _READ and file.attributes & READ_ONLY):
            return DosError.ACCESS_DENIED
        return self._drive.load(file) or file

    @service(0x21, 0x3C, 0x3D, 0x5B)
    def _open_or_create(self) -> None:
        regs = self.regs
        creates = regs.ah != 0x3D
        access = _READ_AND_WRITE if creates else regs.al & 7
        if access > _READ_AND_WRITE:
            return self.finish(DosError.BAD_ACCESS_MODE)
        handle = next((handle for handle in range(MAX_HANDLES) if handle not in self._open), None)
        if handle is None:
            return self.finish(DosError.TOO_MANY_FILES)
        name = self._drive.name_at(regs.ds, regs.dx)
        device = ntpath.basename(name.removesuffix(":")).partition(".")[0].upper()
        if device in _DEVICE_INFO:
            self._open[handle] = _Stream(device, access)
            return self.finish(handle)
        file = self._drive.create(name, regs.cx, may_exist=regs.ah == 0x3C) if creates else self._existing(name, access)
        if isinstance(file, DosError):
            return self.finish(file)
        self._open[handle] = _Stream(None, access, file.name)
        return self.finish(handle)

    @service(0x21, 0x3E, 0x68)
    def _close_or_commit(self) -> None:
        regs = self.regs
        stream = self._open.get(regs.bx)
        if not stream:
            return self.finish(DosError.BAD_HANDLE)
        if stream.access != _READ and (file := self._file(stream)):
            self._drive.close(file)
        if regs.ah == 0x3E:
            del self._open[regs.bx]
        return self.finish()

    @service(0x21, 0x0D)
    def _flush_buffers(self) -> None:
        """Do nothing, since no write is ever buffered."""

    @service(0x21, 0x3F)
    def _read(self) -> None:
        regs = self.regs
        stream = self._open.get(regs.bx)
        if not stream:
            return self.finish(DosError.BAD_HANDLE)
        if stream.access == _WRITE:
            return self.finish(DosError.ACCESS_DENIED)
        if stream.device == "CON":
            data = self.machine.console.read_handle(regs.cx)
        else:
            data = self._contents(stream).read(stream.position, regs.cx)
            self._open[regs.bx] = stream._replace(position=stream.position + len(data))
        self.machine.write(regs.ds, regs.dx, data)
        return self.finish(len(data))

    @service(0x21, 0x40)
    def _write(self) -> None:
        regs = self.regs
        stream = self._open.get(regs.bx)
        if not stream:
            return self.finish(DosError.BAD_HANDLE)
        if stream.access == _READ:
            return self.finish(DosError.ACCESS_DENIED)
        data = self.machine.read(regs.ds, regs.dx, regs.cx)
        if file := self._file(stream):
            count = self._drive.write(file, stream.position, data)
            self._open[regs.bx] = stream._replace(position=stream.position + count)
            return self.finish(count)
        if stream.device == "CON":
            self.machine.console.write(data, STDERR if regs.bx == STDERR else STDOUT)
        elif stream.device in ("AUX", "COM1"):
            self.machine.serial_ports[0].transmit(data)
        elif stream.device in ("PRN", "LPT1"):
            self.machine.printer.send(data)
        return self.finish(regs.cx)

    @service(0x21, 0x42)
    def _seek(self) -> None:
        regs = self.regs
        stream = self._open.get(regs.bx)
        if not stream:
            return self.finish(DosError.BAD_HANDLE)
        origins = 0, stream.position, self._contents(stream).size
        if regs.al >= len(origins):
            return self.finish(DosError.BAD_FUNCTION)
        position = 0 if stream.device else (origins[regs.al] + (regs.cx << 16 | regs.dx)) % (1 << 32)
        self._open[regs.bx] = stream._replace(position=position)
        regs.dx = position >> 16
        return self.finish(position & 0xFFFF)

    @service(0x21, 0x44)
    def _device_info(self) -> None:
        regs = self.regs
        if regs.al != 0:
            raise unsupported(f"INT 21h function AX={regs.ax:04X}h", "device control")
        stream = self._open.get(regs.bx)
        if not stream:
            return self.finish(DosError.BAD_HANDLE)
        is_piped = regs.bx == 0 and self.machine.console.stdin
        regs.dx = _DEVICE_INFO[stream.device] if stream.device and not is_piped else _FILE_INFO
        return self.finish(regs.dx)
