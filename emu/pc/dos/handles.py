"""DOS's file handles, which lead to the console, the ports and the files of drive C.

Reference: DOSBox, src/dos/dos.cpp.
"""

import ntpath
from typing import NamedTuple

from emu.pc.device import Device, service
from emu.pc.dos import DosError, Refused, dos_function
from emu.pc.dos.console import STDERR, STDIN, STDOUT
from emu.pc.dos.drive import READ_ONLY, Contents, DriveEntry
from emu.pc.dos.psp import MAX_HANDLES
from emu.pc.unsupported import unsupported

_READ, _WRITE, _READ_AND_WRITE = range(3)  # access modes
_DEVICE_INFO = {"CON": 0x80D3, "NUL": 0x8084, "AUX": 0x80C0, "COM1": 0x80C0, "PRN": 0xA8C0, "LPT1": 0xA8C0}
_FILE_INFO = 0x0002


class _Stream(NamedTuple):
    """What a handle leads to."""

    device: str | None  # None for a file
    access: int = _READ_AND_WRITE
    name: str = ""  # the file's, from the root
    position: int = 0


class Files(Device):
    def power_on(self) -> None:
        self._drive = self.machine.drive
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

    def is_redirected(self, handle: int) -> bool:
        """Return whether a standard handle has been closed, and opened again on something other than the console."""
        return handle in self._open and self._open[handle].device != "CON"

    def has_more_to_read(self, handle: int) -> bool:
        """Return whether a handle leads to a file that may be read, and is not at its end."""
        stream = self._open.get(handle)
        if not stream or stream.device or stream.access == _WRITE:
            return False
        return stream.position < self._contents(stream).size

    def read(self, handle: int, count: int) -> bytes:
        stream = self._stream(handle, forbidden=_WRITE)
        if stream.device == "CON":
            return self.machine.console.read_handle(count)
        data = self._contents(stream).read(stream.position, count)
        self._open[handle] = stream._replace(position=stream.position + len(data))
        return data

    def write(self, handle: int, data: bytes) -> int:
        """Write through a handle, and return how many bytes there was room for."""
        stream = self._stream(handle, forbidden=_READ)
        if file := self._file(stream):
            count = self._drive.write(file, stream.position, data)
            self._open[handle] = stream._replace(position=stream.position + count)
            return count
        if stream.device == "CON":
            self.machine.console.print(data, STDERR if handle == STDERR else STDOUT)
        elif stream.device in ("AUX", "COM1"):
            self.machine.serial_ports[0].transmit(data)
        elif stream.device in ("PRN", "LPT1"):
            self.machine.printer.send(data)
        return len(data)

    def _stream(self, handle: int, forbidden: int | None = None) -> _Stream:
        """Return what a handle leads to. It must be open, and not in the `forbidden` access mode."""
        if handle not in self._open:
            raise Refused(DosError.BAD_HANDLE)
        if self._open[handle].access == forbidden:
            raise Refused(DosError.ACCESS_DENIED)
        return self._open[handle]

    def _file(self, stream: _Stream) -> DriveEntry | None:
        return None if stream.device else self._drive.entry(stream.name)

    def _contents(self, stream: _Stream) -> Contents:
        file = self._file(stream)
        return self._drive.contents(file) if file else Contents()

    @dos_function(0x3C, 0x3D, 0x5B)
    def _open_or_create(self) -> int:
        regs, drive = self.regs, self._drive
        creates = regs.ah != 0x3D
        access = _READ_AND_WRITE if creates else regs.al & 7
        if access > _READ_AND_WRITE:
            raise Refused(DosError.BAD_ACCESS_MODE)
        handle = next((handle for handle in range(MAX_HANDLES) if handle not in self._open), None)
        if handle is None:
            raise Refused(DosError.TOO_MANY_FILES)
        name = drive.name_at(regs.ds, regs.dx)
        device = ntpath.basename(name.removesuffix(":")).partition(".")[0].upper()
        if device in _DEVICE_INFO:
            self._open[handle] = _Stream(device, access)
            return handle
        if creates:
            file = drive.create(name, regs.cx, may_exist=regs.ah == 0x3C)
        else:
            file = drive.find(name)
            if file.is_folder or (access != _READ and file.attributes & READ_ONLY):
                raise Refused(DosError.ACCESS_DENIED)
            drive.contents(file)  # refuses a file that cannot be read
        self._open[handle] = _Stream(None, access, file.name)
        return handle

    @dos_function(0x3E, 0x68)
    def _close_or_commit(self) -> None:
        stream = self._stream(self.regs.bx)
        file = self._file(stream)
        if file and file.is_open and stream.access != _READ:
            self._drive.put(file._replace(is_open=False))
        if self.regs.ah == 0x3E:
            del self._open[self.regs.bx]

    @service(0x21, 0x0D)
    def _flush_buffers(self) -> None:
        """Do nothing, since no write is ever buffered."""

    @dos_function(0x3F)
    def _read(self) -> int:
        regs = self.regs
        data = self.read(regs.bx, regs.cx)
        self.machine.write(regs.ds, regs.dx, data)
        return len(data)

    @dos_function(0x40)
    def _write(self) -> int:
        regs = self.regs
        return self.write(regs.bx, self.machine.read(regs.ds, regs.dx, regs.cx))

    @dos_function(0x42)
    def _seek(self) -> int:
        regs, stream = self.regs, self._stream(self.regs.bx)
        origins = 0, stream.position, self._contents(stream).size
        if regs.al >= len(origins):
            raise Refused(DosError.BAD_FUNCTION)
        position = 0 if stream.device else (origins[regs.al] + (regs.cx << 16 | regs.dx)) % (1 << 32)
        self._open[regs.bx] = stream._replace(position=position)
        regs.dx = position >> 16
        return position & 0xFFFF

    @dos_function(0x44)
    def _device_info(self) -> int:
        regs = self.regs
        if regs.al != 0:
            raise unsupported(f"INT 21h function AX={regs.ax:04X}h", "device control")
        device, is_piped = self._stream(regs.bx).device, regs.bx == STDIN and self.machine.console.stdin
        regs.dx = info = _DEVICE_INFO[device] if device and not is_piped else _FILE_INFO
        return info
