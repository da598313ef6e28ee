"""DOS handles: the console's, and read-only files from one folder."""

from __future__ import annotations

from enum import IntEnum
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from emu.cpu import Flag
from emu.errors import UserError, read_limited
from emu.faults import unsupported
from emu.paths import find_any_case, is_inside
from emu.pc.console import STDERR, STDOUT
from emu.pc.device import Device, service

if TYPE_CHECKING:
    from emu.machine import Machine

MAX_FILE_BYTES = 16 << 20

_STANDARD_HANDLES = range(5)
_FILE_HANDLES = range(5, 20)
_READ_ONLY = 1  # a file attribute
_WRITE_ONLY = 1  # an access mode
_CONSOLE_INFO, _FILE_INFO = 0x80D3, 0x0002


class DosError(IntEnum):
    NOT_FOUND = 2
    TOO_MANY_FILES = 4
    ACCESS_DENIED = 5
    BAD_HANDLE = 6
    NO_MEMORY = 8
    BAD_BLOCK = 9


class DosService(Device):
    def finish(self, result: int | None = None) -> None:
        """Return as DOS does: AX is the result, or with CF set an error code."""
        self.regs.set_flag(Flag.CF, isinstance(result, DosError))
        if result is not None:
            self.regs.ax = result


class Files(DosService):
    def __init__(self, machine: Machine, folder: Path | None) -> None:
        super().__init__(machine)
        self._folder = folder
        self._contents: dict[Path, bytes] = {}  # read once, so that checkpoints share them
        self._open: dict[int, tuple[bytes, int]] = {}  # handle -> content, position

    def _named_file(self) -> Path | DosError:
        """The file whose name is at DS:DX. The folder is the root of drive C."""
        if not self._folder:
            return DosError.ACCESS_DENIED
        start = self.regs.ds * 16 + self.regs.dx
        name = PureWindowsPath(self.memory[start : start + 128].partition(b"\0")[0].decode("cp437").strip())
        path = find_any_case(self._folder, name.relative_to(name.anchor).as_posix())
        return path if path and is_inside(path, self._folder) else DosError.NOT_FOUND

    @service(0x21, 0x43)
    def _attributes(self) -> None:
        path = DosError.ACCESS_DENIED if self.regs.al else self._named_file()
        if isinstance(path, DosError):
            return self.finish(path)
        self.regs.cx = _READ_ONLY
        return self.finish()

    @service(0x21, 0x3D)
    def _open_file(self) -> None:
        # Opening to read and write works, since many programs ask for that and only read.
        path = DosError.ACCESS_DENIED if self.regs.al & 3 == _WRITE_ONLY else self._named_file()
        handle = next((handle for handle in _FILE_HANDLES if handle not in self._open), None)
        if isinstance(path, DosError):
            return self.finish(path)
        if handle is None:
            return self.finish(DosError.TOO_MANY_FILES)
        try:
            self._contents[path] = self._contents.get(path) or read_limited(path, MAX_FILE_BYTES)
        except UserError:
            return self.finish(DosError.ACCESS_DENIED)
        self._open[handle] = self._contents[path], 0
        return self.finish(handle)

    @service(0x21, 0x3E)
    def _close(self) -> None:
        known = self._open.pop(self.regs.bx, None) or self.regs.bx in _STANDARD_HANDLES
        self.finish(None if known else DosError.BAD_HANDLE)

    @service(0x21, 0x3F)
    def _read(self) -> None:
        regs = self.regs
        if regs.bx in self._open:
            content, position = self._open[regs.bx]
            data = content[position : position + regs.cx]
            self._open[regs.bx] = content, position + len(data)
        elif regs.bx == 0:
            data = self.machine.console.read_handle(regs.cx)
        else:
            return self.finish(DosError.BAD_HANDLE)
        self.cpu.write(regs.ds * 16 + regs.dx, data[: 0x10000 - regs.dx])
        return self.finish(len(data))

    @service(0x21, 0x40)
    def _write(self) -> None:
        regs, console = self.regs, self.machine.console
        if regs.bx not in (STDOUT, STDERR):
            return self.finish(DosError.ACCESS_DENIED if regs.bx in self._open else DosError.BAD_HANDLE)
        start = regs.ds * 16 + regs.dx
        console.write(self.memory[start : start + regs.cx], regs.bx)
        return self.finish(regs.cx)

    @service(0x21, 0x42)
    def _seek(self) -> None:
        regs = self.regs
        if regs.bx not in self._open and regs.bx not in _STANDARD_HANDLES:
            return self.finish(DosError.BAD_HANDLE)
        content, position = self._open.get(regs.bx, (b"", 0))
        position = ({1: position, 2: len(content)}.get(regs.al, 0) + (regs.cx << 16 | regs.dx)) % (1 << 32)
        if regs.bx in self._open:
            self._open[regs.bx] = content, position
        regs.dx = position >> 16
        return self.finish(position & 0xFFFF)

    @service(0x21, 0x44)
    def _device_info(self) -> None:
        regs = self.regs
        if regs.al != 0:
            raise unsupported(f"INT 21h function AX={regs.ax:04X}h")
        if regs.bx not in self._open and regs.bx not in _STANDARD_HANDLES:
            return self.finish(DosError.BAD_HANDLE)
        is_file = regs.bx in self._open or (regs.bx == 0 and self.machine.console.stdin)
        regs.dx = _FILE_INFO if is_file else _CONSOLE_INFO
        return self.finish(regs.dx)
