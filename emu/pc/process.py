"""The DOS process: loading it, its memory blocks, and its end."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from emu.cpu import Flag
from emu.errors import UserError
from emu.pc.device import service
from emu.pc.files import DosError, DosService
from emu.toolchain.program import MEMORY_TOP, Program

if TYPE_CHECKING:
    from emu.machine import Machine

_ENVIRONMENT_SEGMENT = 0x0E00
_MAX_COMMAND_LINE = 125


class Process(DosService):
    def __init__(self, machine: Machine, program: Program, arguments: str) -> None:
        super().__init__(machine)
        self.exit_code: int | None = None
        self._psp = program.psp_segment
        self._transfer_area = self._psp, 0x80
        self._blocks = {self._psp: MEMORY_TOP - self._psp}  # segment -> paragraphs
        self.cpu.write(program.load_segment * 16, program.image)
        self._write_psp(program, arguments)
        regs = self.regs
        (regs.cs, regs.ip), (regs.ss, regs.sp) = program.entry, program.stack
        regs.ds = regs.es = self._psp
        regs.flags = Flag.IF | 2

    def _write_psp(self, program: Program, arguments: str) -> None:
        if len(arguments) > _MAX_COMMAND_LINE:
            raise UserError(f"a DOS command line holds at most {_MAX_COMMAND_LINE} characters")
        tail = (f" {arguments}" if arguments else "").encode("cp437", "replace")
        psp = self._psp * 16
        self.cpu.write(psp, struct.pack("<2sH", b"\xcd\x20", MEMORY_TOP))  # a .com's `ret` lands on this int 20h
        self.cpu.set_word(psp + 0x2C, _ENVIRONMENT_SEGMENT)
        self.cpu.write(psp + 0x80, bytes([len(tail), *tail, 13]))
        name = program.file.name.upper().encode("cp437", "replace")
        self.cpu.write(_ENVIRONMENT_SEGMENT * 16, b"PATH=C:\\\0\0\x01\0C:\\" + name + b"\0")

    def exit(self, code: int) -> None:
        self.exit_code = code
        self.cpu.stop_within(0)

    @service(0x20)
    @service(0x27)
    @service(0x21, 0x00)
    def _terminate(self) -> None:
        self.exit(0)

    @service(0x21, 0x31, 0x4C)  # to stay resident is to end, as nothing runs afterwards
    def _exit_with_code(self) -> None:
        self.exit(self.regs.al)

    @service(0x21, 0x19)
    def _current_drive(self) -> None:
        self.regs.al = 2  # C:

    @service(0x21, 0x0E)
    def _select_drive(self) -> None:
        self.regs.al = 3  # the number of drive letters; C: stays selected

    @service(0x21, 0x47)
    def _current_folder(self) -> None:
        self.cpu.write(self.regs.ds * 16 + self.regs.si, b"\0")  # the root
        self.finish(0x100)

    @service(0x21, 0x1A)
    def _set_transfer_area(self) -> None:
        self._transfer_area = self.regs.ds, self.regs.dx

    @service(0x21, 0x2F)
    def _get_transfer_area(self) -> None:
        self.regs.es, self.regs.bx = self._transfer_area

    @service(0x21, 0x30)
    def _version(self) -> None:
        self.regs.ax, self.regs.bx, self.regs.cx = 0x0005, 0xFF00, 0

    @service(0x21, 0x33)
    def _break_checking(self) -> None:
        if self.regs.al == 0:
            self.regs.dl = 0  # always off: Ctrl-C belongs to the debugger

    @service(0x21, 0x51, 0x62)
    def _get_psp(self) -> None:
        self.regs.bx = self._psp

    def _room_at(self, segment: int) -> int:
        """Paragraphs up to the next block, less the one that DOS keeps before each block."""
        return min((start - 1 for start in self._blocks if start > segment), default=MEMORY_TOP) - segment

    @service(0x21, 0x48)
    def _allocate(self) -> None:
        gaps = {start + size + 1: self._room_at(start) - size - 1 for start, size in sorted(self._blocks.items())}
        segment = next((start for start, room in gaps.items() if room >= self.regs.bx), None)
        if segment is None:
            self.regs.bx = max([0, *gaps.values()])
            return self.finish(DosError.NO_MEMORY)
        self._blocks[segment] = self.regs.bx
        return self.finish(segment)

    @service(0x21, 0x49)
    def _free(self) -> None:
        known = self._blocks.pop(self.regs.es, None) is not None or self.regs.es == _ENVIRONMENT_SEGMENT
        self.finish(None if known else DosError.BAD_BLOCK)

    @service(0x21, 0x4A)
    def _resize(self) -> None:
        regs = self.regs
        if regs.es not in self._blocks:
            return self.finish(DosError.BAD_BLOCK)
        wanted, room = regs.bx, self._room_at(regs.es)
        regs.bx = self._blocks[regs.es] = min(wanted, room)
        return self.finish(None if wanted <= room else DosError.NO_MEMORY)
