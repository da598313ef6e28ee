"""Reports a variable that is used at another size than it was declared with."""

import re
from functools import partial

from emu.check.bounds.data_layout import Block
from emu.check.bounds.overruns import OverrunChecker, is_masked, verb_for
from emu.check.bounds.tags import Tags
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Instrumented
from emu.findings import Finding, Kind
from emu.pc.interrupts import ROM_SEGMENT
from emu.syntax.keywords import DIRECTIVE_FOR_SIZE
from emu.x86.decode import MemoryOperand

_SIZES = {1: "a byte", 2: "a word", 4: "a doubleword", 8: "a quadword", 10: "ten bytes"}
_FAR_POINTER = 4  # bytes
_FAR_POINTER_USERS = ("jmpf", "callf", "lds", "les", "lss", "lfs", "lgs")
# What two neighbours are called when they are meant to be used as one, the low one first
_HALVES = [
    (r"lo|lsb|lsw|l$|^l_|frac|off|ip$", r"hi|msb|msw|h$|^h_|int|whole|seg|cs$"),
    (r"col|x$|^x", r"row|line|y$|^y"),
    (r"row|y$|^y", r"col|x$|^x"),
    (r"ch|ascii|key", r"att|colou?r|scan"),
    (r"hund|min|day", r"sec|hour|month"),
]


class SizeChecker(StatefulChecker):
    """Judges the accesses that `AccessChecker` finds too wide or out of step, and watches far pointers."""

    def __init__(self, tracer: Tracer, tags: Tags, overruns: OverrunChecker) -> None:
        self._layout, self._tags, self._overruns = tags.layout, tags, overruns
        self._overwritten: dict[Block, Finding] = {}  # each scalar that was last written under its neighbour's name
        super().__init__(tracer)

    def forget(self) -> None:
        self._overwritten.clear()

    def after_skip(self, skip: Skip) -> None:
        if skip.region.stores:
            self.forget()

    def instrument_values(self, traced: Instrumented) -> None:
        named = self._tags.named_by(traced.instruction).in_brackets
        if not (named and traced.memory):
            return
        variable, operand = named.variable, traced.memory[0]
        if traced.instruction.mnemonic in ("jmp", "call") and variable.size == _FAR_POINTER:
            traced.callbacks.append(partial(self._check_near_branch, variable))
        elif variable.is_scalar and not operand.registers:
            traced.callbacks.append(partial(self._check_overwritten, variable, operand in traced.effects.reads))

    def check_scalar(self, traced: Instrumented, operand: MemoryOperand, variable: Block) -> None:
        """Judge an access that starts at a scalar, and is wider than it."""
        instruction, following, name = traced.instruction, variable.following, variable.name
        if instruction.mnemonic in ("jmpf", "callf") and operand.size > variable.size == _FAR_POINTER:
            wording = f"`{name}` is a far pointer of 4 bytes, and with `dword` this reads one of 6"
            hint = "Leave out `dword`: `far` alone takes an offset and a segment."
            self.report(Kind.WRONG_SIZE, wording, hint, variable=name, is_root_cause=True)
            return
        if instruction.mnemonic in (*_FAR_POINTER_USERS, "movs") or instruction.repeat:
            self._overruns.check_overrun(traced, operand, variable, variable.start)
            return
        if self._layout.stated_end(variable) > variable.stop or (following and _are_halves(variable, following)):
            return
        if operand not in traced.effects.writes and is_masked(instruction, self.memory):
            return
        if not (self.source.is_nasm or operand.registers):  # MASM refuses this unless it is meant, with PTR
            return
        declared, used = _SIZES[variable.size], _SIZES[operand.size]
        wording = f"`{name}` is {declared}, and this {verb_for(traced, operand)} {used}"
        if following:
            wording += f", which takes in `{following.name}`"
        hint = f"Use {declared} here, or declare it with `{DIRECTIVE_FOR_SIZE[operand.size]}`."
        self.report(Kind.WRONG_SIZE, wording, hint, variable=variable.name)

    def check_split_word(self, traced: Instrumented, operand: MemoryOperand, variable: Block, at: int) -> None:
        """Judge an access to a word that starts in the middle of one of an array's words."""
        if operand in traced.effects.writes or not is_masked(traced.instruction, self.memory):
            verb, offset = verb_for(traced, operand), at - variable.start
            wording = f"`{variable.name}` holds words, and this {verb} one at offset {offset}, halfway into an item"
            hint = "Each item takes 2 bytes, so step a pointer by 2, and double an index."
            self.report(Kind.WRONG_SIZE, wording, hint, variable=variable.name)

    def _check_near_branch(self, variable: Block, at: int) -> None:
        """Report `jmp [old]` where `old` holds a far address in the BIOS, as a saved interrupt vector does."""
        segment, mnemonic = self.cpu.word(variable.start + 2), self.tracer.instruction.mnemonic
        if at == variable.start and segment == ROM_SEGMENT:
            wording = f"`{variable.name}` holds a segment and an offset, and this `{mnemonic}` takes only the offset"
            far = "far" if self.source.is_nasm else "DWORD PTR"
            hint = f"Write `{mnemonic} {far}` to go to another segment."
            self.report(Kind.WRONG_SIZE, wording, hint, variable=variable.name, is_root_cause=True)

    # A store to `[name+2]` may be meant for the high half of a variable that is declared too small. But it may as well
    # mean the next field of a record, so it is reported only when the next variable is then read under its own name.

    def note_high_half(self, traced: Instrumented, operand: MemoryOperand, variable: Block, at: int) -> None:
        """Remember an access by one scalar's name that lands on another."""
        victim = variable.following
        is_high_half = at == variable.stop and not operand.registers and operand.size == variable.size <= 4
        if not (victim and is_high_half and operand in traced.effects.writes):
            return
        if self._layout.stated_end(variable) == variable.stop and not _are_related(variable, victim):
            wording = f"`{variable.name}` is only {_SIZES[variable.size]}, so this writes to `{victim.name}`"
            wider = DIRECTIVE_FOR_SIZE[2 * variable.size]
            hint = f"Declare `{variable.name}` with `{wider}`, to give it room for both halves."
            self._overwritten[victim] = self.finding(Kind.WRONG_SIZE, wording, hint, variable=variable.name)

    def _check_overwritten(self, variable: Block, is_read: bool, at: int) -> None:
        """Report the store that overwrote a scalar if that is now read, or forget it if that is now written."""
        if variable in self._overwritten and at == variable.start:
            finding = self._overwritten.pop(variable)
            if is_read:
                self.tracer.found.emit(finding)


def _are_halves(low: Block, high: Block) -> bool:
    """Return whether the names of two neighbours say that they make one value."""
    return low.size == high.size and any(
        re.search(first, low.name, re.I) and re.search(second, high.name, re.I) for first, second in _HALVES
    )


def _are_related(first: Block, second: Block) -> bool:
    """Return whether two neighbours are halves, or are numbered like the items of an array."""
    return _are_halves(first, second) or first.name.rstrip("0123456789") == second.name.rstrip("0123456789")
