"""Decides whether a program that has made no exit call has finished all the same.

Lab programs for MASM and emu8086 often end at `hlt` or `int 3`, or simply stop, and leave their answer in a register.
A boot sector has no DOS to exit to, so it *parks* the CPU in a loop that does nothing.
"""

from emu.pc.device import MILLISECOND, Device
from emu.pc.guards import lost
from emu.syntax.lexer import Dialect
from emu.toolchain.program import SECTOR_SIZE
from emu.x86 import flow
from emu.x86.addresses import linear
from emu.x86.decode import decode
from emu.x86.registers import Flag

_LOOK_INTERVAL = MILLISECOND
_IDLING = ("nop", "hlt", "cli", "sti")  # `pause` is a `nop` with a prefix
_LONGEST_IDLING = 8  # bytes


class Endings(Device):
    """Each question here is about the instruction that the CPU has just run."""

    unsaved = ("_program", "_source_map")

    def power_on(self) -> None:
        self._program, self._source_map = self.machine.program, self.machine.program.source_map
        self.machine.traps.update(dict.fromkeys(self._program.end_guards, self._run_off_the_end))
        if self._program.disk is not None:
            self.due = _LOOK_INTERVAL

    def ends_at_halt(self) -> bool:
        """Return whether a `hlt` is the end, and not a wait for an interrupt."""
        if self._program.disk is not None:
            return self._boot_sector_ends_at_halt()
        source_map, address = self._source_map, self.regs.pc
        if self.machine.has_handlers or not source_map.is_code(address - 1):
            return False
        if self._program.dialect is Dialect.NASM:  # data with no label may be padding, or an opcode written with `db`
            following = source_map.line_at(address)
            return following is None or (following.is_data and self._is_labelled(address))
        return self._program.dialect is Dialect.EMU8086 or not self._has_more_to_do()

    def ends_at_breakpoint(self) -> bool:
        """Return whether an `int 3` is the end, and not a breakpoint on the way."""
        is_own = self._program.dialect is not Dialect.NASM and self._source_map.is_code(self.regs.pc - 1)
        return is_own and not self._has_more_to_do()

    def _run_off_the_end(self) -> None:
        """End a lab program at the end of its code. In NASM, or in a PROC that is called, that is a crash."""
        source_map = self._source_map
        last = source_map.line_at(self.regs.pc - 2)
        if self._program.dialect is Dialect.NASM or not last:
            raise lost()
        procedure = source_map.source_line(last).scope
        statements = (one for parsed in source_map.parsed for one in parsed.statements)
        if any(statement.mnemonic == "call" and procedure in statement.names for statement in statements):
            raise lost()
        self.machine.process.exit(0)

    def _has_more_to_do(self) -> bool:
        """Return whether an instruction with no label comes next, so that only the last one leads there."""
        return self._source_map.is_code(self.regs.pc) and not self._is_labelled(self.regs.pc)

    def _is_labelled(self, address: int) -> bool:
        return bool(self._source_map.labels_at(address))

    # Boot sectors

    def fire(self) -> None:
        """End the program if it has parked. Looking only now and then costs little."""
        machine = self.machine
        self.due = machine.clock.now + _LOOK_INTERVAL
        if machine.blocked or not self.is_parked():
            return
        if machine.has_handlers and self.regs.flags & Flag.IF:  # they do its work
            machine.scripted_input.note_poll()
        else:
            machine.process.exit(0)

    def _boot_sector_ends_at_halt(self) -> bool:
        if not self.regs.flags & Flag.IF:
            return True
        address, start = self.regs.pc, linear(self._program.load_segment)
        line = self._source_map.line_at(address)
        no_code_follows = line.is_data if line else self.memory.startswith(bytes(4), address)
        targets = (flow.call_target(self.memory, at) for at in range(start, start + SECTOR_SIZE))
        if no_code_follows or address in targets:  # a PC would run on into data or a routine, which nobody means
            return True
        return self.is_parked() and not self.machine.has_handlers

    def is_parked(self) -> bool:
        """Return whether the CPU is in a loop that does nothing, such as `jmp $`, or `hlt` and `jmp`."""
        jump = decode(self.memory, self._after_idling(self.regs.pc))
        target = flow.branch_target(jump)
        if target is None or target < 0 or self._after_idling(target) != jump.address:
            return False
        return flow.is_jump(jump) or (
            jump.mnemonic in flow.FLAG_JUMPS and bool(flow.will_jump(jump.mnemonic, self.regs))
        )

    def _after_idling(self, address: int) -> int:
        """Return the address of the first instruction from here on that does something."""
        code = flow.straight_line(self.memory, address, address + _LONGEST_IDLING)
        return next((one.address for one in code if one.mnemonic not in _IDLING), address + _LONGEST_IDLING)
