"""Says what a routine must keep for its caller, and finds out whether it has.

A *contract* covers some registers, the stack, and the direction and interrupt flags. The checks, the debugger and the
grader all use it.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from emu.findings import Finding, Kind
from emu.x86.addresses import SEGMENT_SIZE
from emu.x86.conventions import NEAR, Convention
from emu.x86.registers import GENERAL, LAYOUT, Flag, Registers, halves_of

KEPT = (*GENERAL, "ds", "es")  # unless a contract says otherwise

_FLAG_HINT = "Its caller counts on that flag."


class Contract(NamedTuple):
    """The registers that one routine must keep, and how it is called."""

    routine: str
    address: int
    kept: tuple[str, ...]
    convention: Convention = NEAR

    @classmethod
    def allowing(
        cls, routine: str, address: int, may_change: Collection[str], convention: Convention = NEAR
    ) -> "Contract":
        """Return the contract of a routine that must keep all but these registers."""
        kept: list[str] = []
        for name in KEPT:
            halves = halves_of(name)
            free_halves = set(halves).intersection(may_change)
            if name not in may_change and f"e{name}" not in may_change:
                kept += [half for half in halves if half not in free_halves] if free_halves else [name]
        return cls(routine, address, tuple(kept), convention)

    def widened(self) -> "Contract":
        """Return this contract with the registers that the 386 added."""
        return self._replace(kept=(*self.kept, *(f"e{name}" for name in self.kept if f"e{name}" in LAYOUT), "fs", "gs"))


def find_breach(contract: Contract, before: Registers, after: Registers) -> Finding | None:
    """Return how a routine has broken its contract, if it has. `before` is at its start, and `after` past its `ret`."""
    if after.sp != (before.sp + contract.convention.rise) % SEGMENT_SIZE:
        return _wrong_return(contract, before.sp, after.sp)
    if changed := after.changed_since(before, contract.kept):
        return _changed_register(changed[0], contract, before, after)
    if after.flags & ~before.flags & Flag.DF:
        wording = "set the direction flag, and must clear it with `cld` before it returns"
        return _breach(contract, "left the direction flag set", wording, _FLAG_HINT, suspect="df")
    if before.flags & ~after.flags & Flag.IF:
        wording = "cleared the interrupt flag, and must set it with `sti` before it returns"
        return _breach(contract, "left interrupts off", wording, _FLAG_HINT, suspect="if")
    return None


def _changed_register(name: str, contract: Contract, before: Registers, after: Registers) -> Finding:
    """Return the finding for a register that a routine must keep, and has changed."""
    old, new, digits = getattr(before, name), getattr(after, name), 2 * LAYOUT[name][1]
    wording = f"changed {name.upper()} from 0x{old:0{digits}X} to 0x{new:0{digits}X}, and must keep it"
    if other := _swapped_with(name, contract, before, after):
        wording += f": it has changed places with {other.upper()}, so pop in the reverse order of the pushes"
    hint = "Push it when the routine starts, and pop it before the return."
    return _breach(contract, f"did not keep {name.upper()}", wording, hint, suspect=name, kept_register=name)


def _swapped_with(name: str, contract: Contract, before: Registers, after: Registers) -> str | None:
    """Return the register that this one has changed places with, if there is one."""
    pair = getattr(after, name), getattr(before, name)
    words = (other for other in contract.kept if LAYOUT[other][1] == LAYOUT[name][1] == 2)
    return next((other for other in words if (getattr(before, other), getattr(after, other)) == pair), None)


def _wrong_return(contract: Contract, entry: int, after: int) -> Finding:
    """Return the finding for a routine that came back to its caller with SP wrong, most likely by its `ret`."""
    convention = contract.convention
    popped = after - entry - convention.address_size  # the bytes of arguments that it seems to have removed
    forgot_segment = convention.far and popped == -2  # as a plain `ret` does
    if not convention.parameters and not convention.far:
        return _unbalanced_stack(contract, entry, after - convention.rise)
    if popped < 0 and not forgot_segment:
        return _unbalanced_stack(contract, entry, entry + popped)
    if convention.far and popped + 2 in (0, convention.popped) and popped != 0:
        cause = "it is called far"
    elif convention.is_pascal or not convention.parameters:
        cause = f"it removed {popped} bytes of arguments, and has {convention.popped}"
    else:
        cause = "its caller removes the arguments"
    ending = convention.return_instruction
    wording = f"returns with an unbalanced stack: {cause}, so it must end with `{ending}`"
    hint = "The return must undo what the call did."
    return _breach(contract, "left the stack unbalanced", wording, hint, right_return=ending)


def _unbalanced_stack(contract: Contract, expected: int, actual: int) -> Finding:
    """Return the finding for a `ret` at which SP is not what it was when the routine began."""
    cause = "a push has no pop" if actual < expected else "a pop has no push"
    wording = f"returns with an unbalanced stack: SP is 0x{actual:04X} and should be 0x{expected:04X}, so {cause}"
    return _breach(contract, "left the stack unbalanced", wording, "Match each push with a pop, on every path.")


def _breach(contract: Contract, summary: str, wording: str, hint: str, **fields: Any) -> Finding:
    return Finding(Kind.BROKEN_CONTRACT, wording, hint, summary=summary, routine=contract.routine, **fields)
