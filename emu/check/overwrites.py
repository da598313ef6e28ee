"""Finds a store into the program's own instructions."""

from bisect import bisect_left
from dataclasses import replace

from emu.findings import Finding, Kind
from emu.replay.backtrace import backtrace, own_place
from emu.replay.history import History
from emu.x86.decode import Instruction, MemoryOperand, decode


def _advice(store: Instruction) -> str:
    """Return the hint for a store that has changed the code, or "" if it names that code, and so is meant."""
    if store.mnemonic.startswith(("push", "call")):
        return "The stack has got into the code. Do the pushes, the pops and each `ret n` all match?"
    if any(not operand.registers for operand in store.memory_operands):
        return ""
    if any(isinstance(operand, MemoryOperand) and operand.segment == "es" for operand in store.operands[:1]):
        return "Check this store's offset, and what ES points at."
    return "Check this store's offset, and its segment: without `es:` it goes through DS."


class CodeWatch:
    """Compares the code with a copy now and then. That is free, where a write hook would slow every store."""

    def __init__(self, history: History) -> None:
        self._history, self._machine = history, history.machine
        self._source_map = self._machine.program.source_map
        self._spans = self._source_map.spans(of_data=False)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Take the code as it is now for the right one."""
        self._code, self._clean_until = self._read_code(), self._machine.cpu.ticks

    def _read_code(self) -> list[bytearray]:
        return [self._machine.memory[span.start : span.stop] for span in self._spans]

    def has_changed(self) -> bool:
        """Return whether the code differs from the copy. If not, a later search can start from this moment."""
        if self._read_code() != self._code:
            return True
        self._clean_until = self._machine.cpu.ticks
        return False

    def _is_changed_at(self, tick: int) -> bool:
        self._history.go_to(tick)
        return self._read_code() != self._code

    def first_overwrite(self) -> Finding | None:
        """Return the first store that changed the code, found by halving the run. This moves the machine."""
        machine = self._machine
        ticks = range(max(self._clean_until, self._history.start), machine.cpu.ticks)
        tick = ticks.start + max(bisect_left(ticks, True, key=self._is_changed_at) - 1, 0)
        if self._is_changed_at(tick):  # the user changed it, before the slice began
            return None
        frames, store = backtrace(machine), decode(machine.memory, own_place(machine))
        routine, hint = frames[0].routine if frames else "The program", _advice(store)
        machine.run(tick + 1, attended=True)  # not through the history, so a change by the user is left out
        for span, code in zip(self._spans, self._code, strict=True):
            for address, old in zip(span, code, strict=True):
                if machine.memory[address] != old:
                    finding = Finding(Kind.OVERWRITTEN_CODE, self._wording(address, old), hint, store.address, tick)
                    return replace(finding, routine=routine, is_root_cause=bool(hint))
        return None

    def _wording(self, address: int, old: int) -> str:
        """Return the message for a store that has just changed the byte of code at an address from `old`."""
        name, place = self._source_map.name(address), self._source_map.place(address)
        victim, new = f"{name} ({place})" if name else place, self._machine.memory[address]
        return f"overwrote code: the instruction at {victim} had a byte changed from 0x{old:02X} to 0x{new:02X}"
