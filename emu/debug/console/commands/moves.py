"""Commands that run the program, forwards and backwards."""

from collections.abc import Callable
from functools import partial

from emu.debug.console.command_table import Command, command
from emu.debug.console.debug_console import DebugConsole
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.stepping import Stride
from emu.errors import UserError


def _count(console: DebugConsole, text: str) -> int:
    count = console.number(text) if text else 1
    if count < 1:
        raise UserError("the count must be at least 1")
    return count


def _step(
    names: str, stride: Stride, summary: str, move: Callable[[Debugger, Stride], Halt] = Debugger.step
) -> Command:
    """Return a command that takes one step, or as many as its argument says."""

    def handler(console: DebugConsole, count: str) -> None:
        debugger = console.debugger
        console.stopped(debugger.repeat(lambda: move(debugger, stride), _count(console, count)))

    return command(names, "[N]", repeats=True, summary=summary)(handler)


_step_back = partial(_step, move=Debugger.step_back)

step = _step("step s", Stride.LINE, "Run one source line, into calls. A library call is one step.")
next_ = _step("next n", Stride.LINE_OVER_CALLS, "Run one source line, over calls.")
stepi = _step("stepi si", Stride.INSTRUCTION, "Run one instruction.")
nexti = _step("nexti ni", Stride.INSTRUCTION_OVER_CALLS, "Run one instruction, over calls.")


@command("finish fin fi", repeats=True)
def finish(console: DebugConsole, _: str) -> None:
    """Run until this routine returns."""
    console.stopped(console.debugger.finish())


@command("until u advance", "[PLACE]", repeats=True)
def until(console: DebugConsole, place: str) -> None:
    """Run to a place, or out of this loop. It also stops if the routine returns."""
    debugger = console.debugger
    console.stopped(debugger.until(debugger.locate(place)) if place else debugger.leave_loop())


@command("continue c", "[N]", repeats=True)
def continue_(console: DebugConsole, count: str) -> None:
    """Run until something stops the program, or to the Nth breakpoint hit."""
    hits = _count(console, count)
    console.announce_running()
    console.stopped(console.debugger.repeat(console.debugger.run_on, hits, through_points=True))


reverse_step = _step_back("reverse-step rs", Stride.LINE, "Undo one source line.")
reverse_next = _step_back("reverse-next rn", Stride.LINE_OVER_CALLS, "Undo one source line, over calls.")
reverse_stepi = _step_back("reverse-stepi rsi", Stride.INSTRUCTION, "Undo one instruction.")
reverse_nexti = _step_back("reverse-nexti rni", Stride.INSTRUCTION_OVER_CALLS, "Undo one instruction, over calls.")


@command("reverse-finish rfin", repeats=True)
def reverse_finish(console: DebugConsole, _: str) -> None:
    """Go back to the call of this routine."""
    console.stopped(console.debugger.finish_back())


@command("reverse-continue rc", "[N]", repeats=True)
def reverse_continue(console: DebugConsole, count: str) -> None:
    """Go back to the last breakpoint, or to just before the last watched write."""
    debugger = console.debugger
    console.stopped(debugger.repeat(debugger.run_back, _count(console, count), through_points=True))


@command("reload restart start")
def reload(console: DebugConsole, _: str) -> None:
    """Reassemble and go back to the first instruction. Breakpoints follow their lines."""
    console.reload()
    console.stopped(None)


@command("run r")
def run(console: DebugConsole, _: str) -> None:
    """Reload, then continue."""
    if console.debugger.tick:
        console.reload()
    console.announce_running()
    console.stopped(console.debugger.run_on())


@command("finding", "[N]")
def finding(console: DebugConsole, text: str) -> None:
    """List the mistakes that the checks have found so far, or go to the moment of the Nth."""
    debugger, findings = console.debugger, console.debugger.inspector.findings
    if not findings:
        console.say("The checks have found nothing so far.")
    elif not text:
        for number, one in enumerate(findings, 1):
            console.say_verbatim(f"{number:2}  {debugger.source_map.place(one.address)}: {one.message}")
    elif 1 <= (number := console.number(text)) <= len(findings):
        debugger.go_to_finding(findings[number - 1])
        console.stopped(findings[number - 1])
    else:
        raise UserError(f"choose a finding from 1 to {len(findings)}")
