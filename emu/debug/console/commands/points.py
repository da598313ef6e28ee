"""Commands for breakpoints and watchpoints."""

import re

from emu.debug.breakpoints import Point
from emu.debug.console.command_table import command
from emu.debug.console.debug_console import DebugConsole
from emu.debug.debugger import Debugger
from emu.debug.stop_reasons import point_text
from emu.errors import UserError


def _here(debugger: Debugger) -> str:
    return str(debugger.line or f"*{debugger.regs.cs}:{debugger.regs.ip}")


def _add(console: DebugConsole, text: str, is_watch: bool = False, temporary: bool = False) -> None:
    """Set and print the breakpoint or watchpoint that `PLACE [if EXPR]` describes."""
    debugger = console.debugger
    where, *condition = re.split(r"(?:^|\s)if\b", text, maxsplit=1)
    if condition and not condition[0].strip():
        raise UserError("a condition is missing after `if`")
    if not where and not is_watch:
        where = _here(debugger)
    point = debugger.add_point(where.strip(), "".join(condition).strip(), is_watch, temporary)
    console.say(point_text(debugger, point))


@command("break b br", "[PLACE] [if EXPR]")
def break_(console: DebugConsole, text: str) -> None:
    """Stop at a label, FILE:LINE, LINE, *ADDRESS, or an interrupt.

    break Adv if al == EAST     break mp4.asm:41     break int 15h
    """
    _add(console, text)


@command("tbreak tb", "[PLACE] [if EXPR]")
def temporary_break(console: DebugConsole, text: str) -> None:
    """Stop at a place as `break` does, but only once."""
    _add(console, text, temporary=True)


@command("watch wa", "EXPR [if EXPR]")
def watch(console: DebugConsole, text: str) -> None:
    """Stop when a value changes. A bare label is its whole variable.

    watch _POS     watch byte [_MAZE+di]     watch bx
    The address of a memory operand is worked out now. Watching a register is slow.
    """
    _add(console, text, is_watch=True)


@command("log", "[PLACE], TEXT")
def log(console: DebugConsole, text: str) -> None:
    """Print a message each time that the program reaches a place, and go on.

    log Adv, heading {al} from {[_POS]}     log 41, {cx} to go in {array}
    A value may have a format, as in {/x ah}. A variable's name gives all that it holds.
    """
    debugger = console.debugger
    where, _, message = map(str.strip, text.partition(","))
    if not message:
        raise UserError("usage: log PLACE, TEXT, such as log 41, CX is {cx}")
    console.say(point_text(debugger, debugger.add_point(where or _here(debugger), message=message)))


def _chosen(console: DebugConsole, numbers: str) -> list[Point]:
    """Return the points that have these numbers, or with no numbers, all."""
    points = {str(point.number): point for point in console.debugger.points}
    for number in numbers.split():
        if number not in points:
            raise UserError(f"there is no breakpoint or watchpoint {number}; see `info breakpoints`")
    return [points[number] for number in dict.fromkeys(numbers.split() or points)]


@command("delete d", "[N...]")
def delete(console: DebugConsole, numbers: str) -> None:
    """Remove these breakpoints and watchpoints, or all of them."""
    for point in _chosen(console, numbers):
        console.debugger.points.remove(point)


@command("clear", "[PLACE]")
def clear(console: DebugConsole, place: str) -> None:
    """Remove the breakpoints at a place, or here."""
    debugger = console.debugger
    address = debugger.locate(place)[0] if place else debugger.regs.pc
    points = [point for point in debugger.points if address in point.addresses]
    if not points:
        raise UserError("there is no breakpoint there")
    for point in points:
        debugger.points.remove(point)


@command("condition cond", "N [EXPR]")
def condition(console: DebugConsole, text: str) -> None:
    """Give a breakpoint a new condition, or none."""
    number, _, expression = text.partition(" ")
    if not number:
        raise UserError("usage: condition N [EXPR], such as condition 1 cx == 0")
    (point,) = _chosen(console, number)
    console.debugger.set_condition(point, expression)
    console.say(point_text(console.debugger, point))


@command("ignore", "N COUNT")
def ignore(console: DebugConsole, text: str) -> None:
    """Pass the next COUNT hits of a breakpoint or watchpoint: ignore 1 99"""
    number, _, count = text.partition(" ")
    if not count:
        raise UserError("usage: ignore N COUNT, such as ignore 1 99")
    (point,) = _chosen(console, number)
    console.debugger.ignore(point, console.number(count))
    console.say(point_text(console.debugger, point))


@command("disable dis", "[N...]")
def disable(console: DebugConsole, numbers: str) -> None:
    """Switch off these breakpoints and watchpoints, or all of them, but keep them."""
    for point in _chosen(console, numbers):
        point.enabled = False


@command("enable en", "[N...]")
def enable(console: DebugConsole, numbers: str) -> None:
    """Switch these breakpoints and watchpoints on again, or all of them."""
    for point in _chosen(console, numbers):
        point.enabled = True
