"""Decides whether a loop that has been proved endless is a mistake, and words the fault.

Some loops are meant to run for ever: an animation, or the last instruction of a boot sector.
"""

from emu.check.hang.detector import INTERRUPTS_ARE_OFF
from emu.check.hang.exits import outermost, unchanging_tests
from emu.check.hang.speculation import SpeculativeRun
from emu.check.hang.tested_values import tested_by
from emu.findings import UNKNOWN_TICK, Fault, Kind
from emu.x86.decode import Immediate, Instruction, MemoryOperand
from emu.x86.effects import effects_of
from emu.x86.flow import branch_target

_BIOS_WAIT = ("int", (Immediate(0x15, 1),))


def verdict(ahead: SpeculativeRun, pass_length: int | None) -> Fault | None:
    """Return the fault for the endless loop that `ahead.code` holds, or None if the loop may be deliberate.

    `pass_length` is the number of instructions in a pass, if each takes the same path.
    """
    loop = outermost(ahead.code)
    test = max(unchanging_tests(ahead.machine, ahead.code), default=None)
    if not loop or _may_be_deliberate(ahead, has_way_out=bool(test and test.leaves)):
        return None
    if test:
        return _stuck_at(ahead, test.address, pass_length)
    wording = "endless loop: nothing in it can jump out"
    hint = _why_no_handler_runs(ahead) or "A loop needs a test that leaves it, and a program ends by a call to DOS."
    return Fault(Kind.TIMEOUT, wording, hint, max(loop), UNKNOWN_TICK, has_test=False)


def _may_be_deliberate(ahead: SpeculativeRun, has_way_out: bool) -> bool:
    """Return whether the loop looks like an animation or a final `jmp $`, and not like a slip."""
    code = list(ahead.code.values())
    if ahead.machine.boot and not any(effects_of(instruction).flows for instruction in code):
        return True  # a boot sector ends with a loop that moves no data
    if ahead.handled_irqs and not ahead.interrupts_may_be_on:
        return False  # nobody installs a handler for it never to run
    may_draw = any(map(_stores_outside_stack, code)) and ahead.may_reach_screen()
    if not has_way_out:  # nobody expects it to end, so it is deliberate if it shows anything
        return may_draw or ahead.has_printed or ahead.has_changed_screen
    if ahead.library:  # a program that uses a course's library draws and waits at every step, even when it is stuck
        return False
    return may_draw and ahead.has_changed_screen and any(_is_delay(instruction, code) for instruction in code)


def _stores_outside_stack(instruction: Instruction) -> bool:
    return any(isinstance(place, MemoryOperand) and place.base != "sp" for place in effects_of(instruction).writes)


def _is_delay(instruction: Instruction, code: list[Instruction]) -> bool:
    """Return whether the instruction sleeps, or closes a loop that only counts."""
    if instruction.mnemonic == "hlt" or (instruction.mnemonic, instruction.operands) == _BIOS_WAIT:
        return True
    top = branch_target(instruction)
    if top is None or top > instruction.address:
        return False
    body = [one for one in code if top <= one.address <= instruction.address]
    places = (place for one in body for place in (*effects_of(one).reads, *effects_of(one).writes))
    uses_memory = any(isinstance(place, MemoryOperand) for place in places)
    return not uses_memory and all(one.mnemonic != "int" for one in body)


def _stuck_at(ahead: SpeculativeRun, test: int, pass_length: int | None) -> Fault:
    """Return the fault for a test that never changes, with what it looks at if that is known."""
    tested = tested_by(ahead, test, pass_length) if pass_length else None
    wording = "endless loop: this test never changes, and the values that steer the loop come round to what they were"
    if not tested:
        hint = "Does the loop change what the test looks at? Does an inner loop or a routine change it back?"
    elif tested.is_constant:
        names = " and ".join(tested.names) or "constants"
        wording = f"endless loop: this test never changes, as it depends only on {names}"
        hint = "That is the same at every pass: nothing in the loop moves it on, or something sets it again."
    else:
        hint = "Does a counter step over the value that it is compared with, or wrap round before it gets there?"
    return Fault(Kind.TIMEOUT, wording, _why_no_handler_runs(ahead) or hint, test, UNKNOWN_TICK)


def _why_no_handler_runs(ahead: SpeculativeRun) -> str:
    """Return a hint if the program has an interrupt handler, since the loop may be waiting for that."""
    if not ahead.handled_irqs:
        return ""
    if ahead.machine.pic.in_service:
        return "An interrupt is not yet acknowledged with 20h to port 20h, so no more of them come."
    if not ahead.interrupts_may_be_on:
        return INTERRUPTS_ARE_OFF
    return "The handler's interrupt is masked at port 21h, so it never comes."
