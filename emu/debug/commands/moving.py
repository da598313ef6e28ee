"""Commands that run the program, forwards and backwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from emu.debug.breakpoints import locate
from emu.debug.commands.table import command
from emu.debug.engine import Debugger, Halt, Stride
from emu.errors import UserError
from emu.machine import Stop

if TYPE_CHECKING:
    from emu.debug.console import Console


def _count(console: Console, text: str) -> int:
    count = console.evaluate(text).value() if text else 1
    if count < 1:
        raise UserError("the count must be at least 1")
    return count


def _repeat(console: Console, count: int, move: Callable[[], Halt], through_stops: bool = False) -> None:
    halt: Halt = None
    for _ in range(count):
        halt = Stop.PAUSED if console.debugger.runner.request else move()
        if halt and not (through_stops and console.is_point(halt)):
            break
    console.stopped(halt)


def _declare_step(names: str, move: Callable[[Debugger, Stride], Halt], stride: Stride, summary: str) -> None:
    def handler(console: Console, count: str) -> None:
        _repeat(console, _count(console, count), lambda: move(console.debugger, stride))

    handler.__doc__ = summary
    command(names, "[N]", repeats=True)(handler)


_declare_step("step s", Debugger.step, Stride.LINE, "Run one source line, into calls. A library call is one step.")
_declare_step("next n", Debugger.step, Stride.LINE_OVER_CALLS, "Run one source line, over calls.")
_declare_step("stepi si", Debugger.step, Stride.INSTRUCTION, "Run one instruction.")
_declare_step("nexti ni", Debugger.step, Stride.INSTRUCTION_OVER_CALLS, "Run one instruction, over calls.")


@command("finish fin", repeats=True)
def finish(console: Console, _: str) -> None:
    """Run until this routine returns."""
    console.stopped(console.debugger.finish())


@command("until u advance", "[PLACE]", repeats=True)
def until(console: Console, place: str) -> None:
    """Run to a place, or out of this loop. It also stops if the routine returns."""
    debugger = console.debugger
    console.stopped(debugger.until(locate(debugger.machine, place) if place else ()))


@command("continue c", "[N]", repeats=True)
def continue_(console: Console, count: str) -> None:
    """Run until something stops the program, or to the Nth breakpoint hit."""
    hits = _count(console, count)
    console.announce_running()
    _repeat(console, hits, console.debugger.run_on, through_stops=True)


_declare_step("reverse-step rs", Debugger.step_back, Stride.LINE, "Undo one source line.")
_declare_step("reverse-next rn", Debugger.step_back, Stride.LINE_OVER_CALLS, "Undo one source line, over calls.")
_declare_step("reverse-stepi rsi", Debugger.step_back, Stride.INSTRUCTION, "Undo one instruction.")
_declare_step(
    "reverse-nexti rni", Debugger.step_back, Stride.INSTRUCTION_OVER_CALLS, "Undo one instruction, over calls."
)


@command("reverse-finish rfin", repeats=True)
def reverse_finish(console: Console, _: str) -> None:
    """Go back to the call of this routine."""
    console.stopped(console.debugger.finish_back())


@command("reverse-continue rc", "[N]", repeats=True)
def reverse_continue(console: Console, count: str) -> None:
    """Go back to the last breakpoint, or to just before the last watched write."""
    _repeat(console, _count(console, count), console.debugger.run_back, through_stops=True)


@command("reload restart start")
def reload(console: Console, _: str) -> None:
    """Reassemble and go back to the first instruction. Breakpoints follow their lines."""
    console.reload()
    console.stopped(None)


@command("run r")
def run(console: Console, _: str) -> None:
    """Reload, then continue."""
    if console.debugger.tick:
        console.reload()
    console.announce_running()
    console.stopped(console.debugger.run_on())
