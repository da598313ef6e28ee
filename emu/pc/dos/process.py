"""The DOS process: its start, what it may ask about itself, and its end. Any residents run first, in turn.

Reference: DOSBox, src/dos/dos.cpp.
"""

from typing import NamedTuple

from emu.pc.device import Device, service
from emu.pc.dos.psp import (
    COMMAND_TAIL,
    DOS_VERSION,
    DRIVE_C,
    ENVIRONMENT_SEGMENT,
    FCB_OFFSETS,
    build_environment,
    build_psp,
)
from emu.pc.interrupts import ROM_SEGMENT
from emu.syntax.lexer import Dialect
from emu.toolchain.program import MEMORY_TOP
from emu.x86.addresses import linear
from emu.x86.registers import Flag

_BUSY_FLAG = 0x1100


class Stay(NamedTuple):
    """A program's request to stay resident."""

    program_index: int
    kept_bytes: int  # from its PSP
    address: int  # of the `int`
    tick: int


class Process(Device):
    unsaved = ("programs",)

    def power_on(self) -> None:
        self.exit_code: int | None = None
        self.programs, self._running = (*self.machine.setup.residents, self.machine.program), 0
        self.stays: tuple[Stay, ...] = ()
        self._checks_break = 0  # only remembered: Ctrl-C belongs to the debugger
        for each in self.programs:  # all at once, so that clients can patch them and look at them
            self.cpu.write(linear(each.load_segment), each.image)
        self._start()

    @property
    def _is_last(self) -> bool:
        return self._running == len(self.programs) - 1

    def _start(self) -> None:
        """Set up the memory and the registers for the first instruction of the program whose turn it is."""
        machine, regs, program = self.machine, self.regs, self.programs[self._running]
        self._psp = program.psp_segment
        self.transfer_area = self._psp, COMMAND_TAIL
        (regs.cs, regs.ip), (regs.ss, regs.sp) = program.entry, program.stack
        regs.flags = Flag.IF | 2
        if program.disk is not None:  # a boot sector has no DOS
            return
        if not self._is_last:  # an earlier one's stack may have been here
            self.cpu.write(linear(program.load_segment), program.image)
        top = MEMORY_TOP if self._is_last else ROM_SEGMENT
        if self._running + 2 < len(self.programs):
            top = self.programs[self._running + 1].psp_segment - 1
        arguments = machine.setup.arguments if self._is_last else ""
        psp = build_psp(self._psp, top, arguments, machine.read(0, 0x22 * 4, 12))
        machine.write(self._psp, 0, psp)
        machine.write(ENVIRONMENT_SEGMENT, 0, build_environment(program.file.name))
        machine.arena.give(self._psp, top)
        machine.files.reset()

        regs.ds = regs.es = self._psp
        regs.al, regs.ah = (0 if psp[fcb] in (0, DRIVE_C) else 0xFF for fcb in FCB_OFFSETS)  # FF: no such drive
        # What MS-DOS happens to leave in the rest, and programs have come to rely on
        regs.bx, regs.cx, regs.dx = regs.ax, 0x00FF, self._psp
        regs.si, regs.di, regs.bp = regs.ip, regs.sp, 0x091C
        if program.dialect is Dialect.EMU8086:  # its programs rely on zeros instead
            regs.ax = regs.bx = regs.cx = regs.dx = regs.si = regs.di = regs.bp = 0
        if program.is_bin:
            regs.ds = regs.es = regs.cs

    def exit(self, code: int) -> None:
        self.exit_code = code
        self.cpu.stop_now()

    def _end(self, code: int, stays: bool = False) -> None:
        """End the running program, and start the next. After the last comes the prompt if it `stays`, or the end."""
        if not self._is_last:
            self._running += 1
            self._start()
        elif stays:
            self.machine.prompt.enter()
        else:
            self.exit(code)

    @service(0x20)
    @service(0x21, 0x00)
    def _terminate(self) -> None:
        self._end(0)

    @service(0x21, 0x4C)
    def _exit_with_code(self) -> None:
        self._end(self.regs.al)

    @service(0x27)
    def _keep_bytes(self) -> None:
        self._stay_resident(self.regs.dx + -self.regs.dx % 16)

    @service(0x21, 0x31)
    def _keep_paragraphs(self) -> None:
        self._stay_resident(self.regs.dx * 16)

    def _stay_resident(self, kept_bytes: int) -> None:
        """End the program and keep it in memory. Nothing is loaded over it, so `kept_bytes` is only noted."""
        if not self.machine.prompt.is_showing:
            self.stays += (Stay(self._running, kept_bytes, self.regs.pc - 2, self.cpu.ticks - 1),)
        self._end(0, stays=True)

    @service(0x21, 0x19)
    def _current_drive(self) -> None:
        self.regs.al = 2  # C:

    @service(0x21, 0x0E)
    def _select_drive(self) -> None:
        self.regs.al = 5  # the number of drive letters, which is at least this; C: stays selected

    @service(0x21, 0x34)
    def _busy_flag(self) -> None:
        """Give the address of the InDOS flag. No interrupt comes inside a service, so that is a 0 in the ROM."""
        self.regs.es, self.regs.bx = ROM_SEGMENT, _BUSY_FLAG

    @service(0x21, 0x1A)
    def _set_transfer_area(self) -> None:
        self.transfer_area = self.regs.ds, self.regs.dx

    @service(0x21, 0x2F)
    def _get_transfer_area(self) -> None:
        self.regs.es, self.regs.bx = self.transfer_area

    @service(0x21, 0x30)
    def _version(self) -> None:
        self.regs.ax, self.regs.bx, self.regs.cx = DOS_VERSION, 0xFF00, 0

    @service(0x21, 0x33)
    def _system_values(self) -> None:
        regs = self.regs
        match regs.al:
            case 0x00:
                regs.dl = self._checks_break
            case 0x01:
                self._checks_break = regs.dl & 1
            case 0x02:
                regs.dl, self._checks_break = self._checks_break, regs.dl & 1
            case 0x05:
                regs.dl = DRIVE_C  # the boot drive
            case 0x06:
                regs.bx, regs.dx = DOS_VERSION, 0x1000  # revision 0, loaded high
            case _:
                regs.al = 0xFF

    @service(0x21, 0x51, 0x62)
    def _get_psp(self) -> None:
        self.regs.bx = self._psp
