"""Reports a `loop` that is reached with CX = 0, and so goes round 65,536 times."""

from functools import cache, partial

from emu.check.program_source import ProgramSource
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import CX
from emu.findings import Kind
from emu.x86.decode import Instruction
from emu.x86.flow import FLAG_JUMPS, JUMPS, LOOPS, branch_target, is_branch, is_call

# What the body of a mere delay is made of
_IDLE = ("nop", "in", "out", "test", "push", "pop", "pusha", "popa", "hlt", "cli", "sti", *JUMPS, *FLAG_JUMPS)
_COUNTER = ("cx", "cl", "ch", "ecx")


class LoopChecker(Checker):
    """Looks at CX before each of the program's `loop` instructions."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer)
        self._is_meant = cache(partial(_is_meant, self.source))

    def instrument(self, traced: Instrumented) -> None:
        if traced.instruction.mnemonic in LOOPS and self.machine.in_own_code(traced.address):
            traced.callbacks.append(partial(self._check, traced.instruction))

    def _check(self, loop: Instruction, _: int) -> None:
        """Report a loop whose count is 0, with a hint that fits whatever left the 0 in CX."""
        if self.words[CX] or self._is_meant(loop):
            return
        writer = self.trail.last_writer("cx")
        if writer and self.source.is_garbled(writer.address):
            return  # nobody wrote that instruction, and the store which made it is the mistake
        origin, hint = "", "Check that CX is set on the way here. If it can be 0, skip the loop with `jcxz`."
        if writer and self.machine.in_own_code(writer.address):
            hint = "If the count can be 0, skip the loop with `jcxz`."
            origin = f" (from {self.place(writer.address)})"
            if writer.mnemonic in LOOPS or writer.repeat:
                hint = "Each loop counts CX down to 0, so set it again, or save it around an inner loop."
            elif writer.mnemonic in ("pop", "popa"):
                hint = f"See why 0 was pushed: an earlier `loop` leaves CX at 0, for one. {hint}"
        wording = f"CX is 0 here{origin}, which this `{loop.mnemonic}` takes as a count of 65,536"
        self.report(Kind.LOOP_FROM_ZERO, wording, hint)


def _is_meant(source: ProgramSource, loop: Instruction) -> bool:
    """Return whether a loop may well be meant to go round 65,536 times, as a delay or a fill of a segment is."""
    top = branch_target(loop) or loop.address
    if top > loop.address:
        return top == loop.end  # a short way to count CX down
    body = [one.mnemonic for one in source.instructions(top, loop.address)]
    is_delay = all(mnemonic in _IDLE for mnemonic in body) and body.count("push") == body.count("pop")
    return is_delay or _is_cleared_before(source, top)


def _is_cleared_before(source: ProgramSource, top: int) -> bool:
    """Return whether CX is explicitly set to 0 in the lines that lead straight to the loop at `top`."""
    for one in source.lines_before(top):
        if one.first_register in _COUNTER and one.mnemonic not in ("cmp", "test", "push"):
            return one.first_register == "cx" and one.constant_loaded == 0
        if is_branch(one) and not is_call(one):
            break
    return False
