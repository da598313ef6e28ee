"""Commands for breakpoints and watchpoints."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from emu.debug.breakpoints import Point, locate
from emu.debug.commands.table import command
from emu.debug.reasons import point_text
from emu.errors import UserError

if TYPE_CHECKING:
    from emu.debug.console import Console


def _add(console: Console, text: str, is_watch: bool = False, temporary: bool = False) -> None:
    debugger = console.debugger
    where, *condition = re.split(r"(?:^|\s)if\b", text, maxsplit=1)
    if condition and not condition[0].strip():
        raise UserError("a condition is missing after `if`")
    if not where and not is_watch:
        where = str(debugger.line or f"*{debugger.regs.cs}:{debugger.regs.ip}")
    point = debugger.add_point(where.strip(), "".join(condition).strip(), is_watch, temporary)
    console.say(point_text(debugger, point))


@command("break b br", "[PLACE] [if EXPR]")
def break_(console: Console, text: str) -> None:
    """Stop at a label, FILE:LINE, LINE, *ADDRESS, or an interrupt.

    break Adv if al == EAST     break mp4.asm:41     break int 15h
    """
    _add(console, text)


@command("tbreak tb", "[PLACE] [if EXPR]")
def temporary_break(console: Console, text: str) -> None:
    """As break, but only once."""
    _add(console, text, temporary=True)


@command("watch wa", "EXPR [if EXPR]")
def watch(console: Console, text: str) -> None:
    """Stop when a value changes. A bare label is its whole variable.

    watch _POS     watch byte [_MAZE+di]     watch bx
    The address of a memory operand is worked out now. Watching a register is slow.
    """
    _add(console, text, is_watch=True)


def _chosen(console: Console, numbers: str) -> list[Point]:
    points = {str(point.number): point for point in console.debugger.points}
    for number in numbers.split():
        if number not in points:
            raise UserError(f"there is no breakpoint or watchpoint {number}; see `info breakpoints`")
    return [points[number] for number in dict.fromkeys(numbers.split() or points)]


@command("delete d", "[N...]")
def delete(console: Console, numbers: str) -> None:
    """Remove these breakpoints and watchpoints, or all of them."""
    for point in _chosen(console, numbers):
        console.debugger.points.remove(point)


@command("clear", "[PLACE]")
def clear(console: Console, place: str) -> None:
    """Remove the breakpoints at a place, or here."""
    debugger = console.debugger
    address = locate(debugger.machine, place)[0] if place else debugger.regs.pc
    kept = [point for point in debugger.points if address not in point.addresses]
    if kept == debugger.points:
        raise UserError("there is no breakpoint there")
    debugger.points = kept


@command("condition cond", "N [EXPR]")
def condition(console: Console, text: str) -> None:
    """Give a breakpoint a new condition, or none."""
    number, _, expression = text.partition(" ")
    (point,) = _chosen(console, number or "N")
    point.condition, point.condition_text = console.evaluate(expression) if expression else None, expression
    console.say(point_text(console.debugger, point))


@command("disable dis", "[N...]")
def disable(console: Console, numbers: str) -> None:
    """Keep them, but do not stop at them."""
    for point in _chosen(console, numbers):
        point.enabled = False


@command("enable en", "[N...]")
def enable(console: Console, numbers: str) -> None:
    """Stop at them again."""
    for point in _chosen(console, numbers):
        point.enabled = True
