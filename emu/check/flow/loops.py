"""Reports a `loop` that is reached with CX = 0, and so goes round 65,536 times."""

from functools import cache, partial

from emu.check.program_source import ProgramSource, first_register
from emu.check.tracer import Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import CX
from emu.findings import Kind
from emu.x86.decode import Immediate, Instruction, Register
from emu.x86.flow import FLAG_JUMPS, JUMPS, LOOPS, branch_target, is_branch, is_call

_WAITING = ("nop", "in", "out", "test", "push", "pop", "pusha", "popa", "hlt", "cli", "sti", *JUMPS, *FLAG_JUMPS)
_COUNTER = ("cx", "cl", "ch", "ecx")


class LoopCounts:
    """Looks at CX before each of the program's `loop` instructions."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._is_meant = cache(partial(_is_meant, tracer.source))
        tracer.instrumenting.subscribe(self._instrument)

    def _instrument(self, traced: Instrumented) -> None:
        if traced.instruction.mnemonic in LOOPS and self._tracer.machine.in_own_code(traced.address):
            traced.callbacks.append(partial(self._check, traced.instruction))

    def _check(self, loop: Instruction, _: int) -> None:
        if not self._tracer.words[CX] and not self._is_meant(loop):
            _report(self._tracer, loop)


def _is_meant(source: ProgramSource, loop: Instruction) -> bool:
    """Return whether a loop may well be meant to go round 65,536 times, as a delay or a fill of a segment is."""
    top = branch_target(loop) or loop.address
    if top > loop.address:
        return top == loop.end  # a short way to count CX down
    body = list(source.instructions(top, loop.address))
    if all(one.mnemonic in _WAITING for one in body) and not _drains_stack(body):
        return True
    polls = any(one.mnemonic in ("in", "out") for one in body)
    prints = any(one.mnemonic == "int" and one.operands == (Immediate(0x21, 1),) for one in body)
    return _is_cleared_before(source, top) and (polls or not (prints or _drains_stack(body)))


def _drains_stack(body: list[Instruction]) -> bool:
    """Return whether a loop's pushes and pops do not match, so that it cannot go round for long."""
    mnemonics = [one.mnemonic for one in body]
    return mnemonics.count("push") != mnemonics.count("pop")


def _is_cleared_before(source: ProgramSource, top: int) -> bool:
    """Return whether CX is explicitly set to 0 in the lines that lead straight to the loop at `top`."""
    for one in source.lines_before(top):
        if first_register(one) in _COUNTER and one.mnemonic not in ("cmp", "test", "push"):
            counter = Register("cx", 2)
            is_self_cancelling = one.mnemonic in ("xor", "sub") and one.operands == (counter, counter)
            return is_self_cancelling or (one.mnemonic == "mov" and one.operands == (counter, Immediate(0, 2)))
        if is_branch(one) and not is_call(one):
            break
    return False


def _report(tracer: Tracer, loop: Instruction) -> None:
    """Report a loop whose count is 0, with a hint that fits whatever left the 0 in CX."""
    source, writer = tracer.source, tracer.trail.last_writer("cx")
    if writer and source.is_garbled(writer.address):
        return  # nobody wrote that instruction, and the store which made it is the mistake
    origin, hint = "", "Check that CX is set on the way here. If it can be 0, skip the loop with `jcxz`."
    if writer and tracer.machine.in_own_code(writer.address):
        hint = "If the count can be 0, skip the loop with `jcxz`."
        origin = f" (from {source.place(writer.address, loop.address)})"
        is_inside = (branch_target(loop) or 0) <= writer.address <= loop.address
        if writer.mnemonic in LOOPS or writer.repeat:
            hint = "Each loop counts CX down to 0, so set it again, or save it around an inner loop."
        elif writer.mnemonic in ("pop", "popa"):
            hint = f"See why 0 was pushed: an earlier `loop` leaves CX at 0, for one. {hint}"
        elif is_inside:
            hint = "`loop` counts CX down by itself, so the loop's body must leave CX alone."
    wording = f"CX is 0 here{origin}, which this `{loop.mnemonic}` takes as a count of 65,536"
    tracer.report(Kind.LOOP_FROM_ZERO, wording, hint)
