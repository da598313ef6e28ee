"""Breakpoints, watchpoints and logpoints: where each is, and which of its hits count."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from emu.debug.evaluator import Expression, memory_span, parse
from emu.debug.guest_memory import stored_bytes
from emu.debug.places import locate
from emu.debug.value_formats import item_text, split_format
from emu.errors import UserError
from emu.pc.machine import Machine
from emu.syntax.expressions import BINARY
from emu.variables import VariableState, VariableTable
from emu.variables.text import number_text, summary
from emu.x86.addresses import little_endian

_BRACES = re.compile(r"\{([^{}]*)\}")
_HIT_RULE = re.compile(r"\s*(==?|>=?|<=?|%|)\s*([0-9]{1,18})\s*")
_HIT_TESTS = BINARY | {"": BINARY["="], "%": lambda number, period: number % period == 0}


class HitRule:
    """Chooses among a point's hits by their numbers, as in `5`, `>= 5` or `% 5`.

    It keeps the tick of each, so that a hit has the same number however often the run goes back over it.
    """

    def __init__(self, text: str) -> None:
        match = _HIT_RULE.fullmatch(text)
        if not match or not int(match[2]):
            raise UserError(f"`{text}` is no hit count: write 5 for the fifth hit, >= 5, or % 5 for every fifth")
        self.text = text.strip()
        self._test, self._operand = _HIT_TESTS[match[1]], int(match[2])
        self._ticks = array("q")

    def count(self, tick: int) -> None:
        """Note a hit at this tick."""
        del self._ticks[bisect_left(self._ticks, tick) :]  # those of a future that is being run again
        self._ticks.append(tick)

    def chooses(self, tick: int) -> bool:
        """Return whether to stop at the hit of this tick. One from before the rule was made is never chosen."""
        index = bisect_left(self._ticks, tick)
        return tick in self._ticks[index : index + 1] and bool(self._test(index + 1, self._operand))


@dataclass(eq=False)
class Point:
    """A breakpoint, a watchpoint or a logpoint."""

    number: int
    # As typed, so that they can be worked out again in a new build
    where: str
    condition_text: str = ""
    message_text: str = ""

    is_watch: bool = False
    temporary: bool = False
    enabled: bool = True
    hit_rule: HitRule | None = None
    hits: int = 0

    # Once bound to a machine: addresses, an interrupt, or a watched expression with any memory that it names
    addresses: tuple[int, ...] = ()
    interrupt: int | None = None
    expression: Expression | None = None
    span: range | None = None

    condition: Expression | None = None
    message: Callable[[], str] | None = None  # a logpoint gives this, and does not stop

    def bind(self, machine: Machine, table: VariableTable) -> None:
        """Work out its place, condition and message in a machine's program. Raise UserError if they do not fit it."""
        dialect = machine.program.dialect
        self.condition = parse(self.condition_text, machine, dialect) if self.condition_text else None
        self.message = _parse_message(self.message_text, machine, table) if self.message_text else None
        self.hit_rule = self.hit_rule and HitRule(self.hit_rule.text)
        if self.is_watch:
            self.expression = parse(self.where, machine, dialect)
            if self.expression.is_constant:
                raise UserError(f"{self.where} never changes; write [{self.where}] for the memory there")
            self.span = memory_span(machine, self.expression)
        elif interrupt := re.fullmatch(r"int\s+(.+)", self.where, re.I):
            self.interrupt = parse(interrupt[1], machine).value()
            if self.interrupt not in range(256):
                raise UserError("interrupts are numbered from 0 to 0FFh")
        else:
            self.addresses = locate(machine, self.where)

    def applies(self) -> bool:
        """Return whether its condition holds now."""
        try:
            return not self.condition or bool(self.condition.value())
        except UserError:
            return True  # as in gdb, a condition that cannot be worked out stops the program

    def chooses(self, tick: int) -> bool:
        """Return whether its hit at this tick counts, which every hit does if it has no `hit_rule`."""
        return not self.hit_rule or self.hit_rule.chooses(tick)

    def read(self, machine: Machine) -> bytes:
        """Return the watched value, as bytes to compare."""
        if self.span:
            return stored_bytes(machine, self.span)
        assert self.expression
        try:
            return little_endian(self.expression.value(), self.expression.size)
        except UserError:
            return b""


def _parse_message(text: str, machine: Machine, table: VariableTable) -> Callable[[], str]:
    """Return a function that fills in a logpoint's message.

    `{cx}` is in decimal, `{/x cx}` takes a format as `print` does, and `{array}` is all that a variable holds.
    """
    fields = {typed: _field(typed.strip(), machine, table) for typed in _BRACES.findall(text)}
    return lambda: _BRACES.sub(lambda match: fields[match[1]](), text)


def _field(typed: str, machine: Machine, table: VariableTable) -> Callable[[], str]:
    """Return a function that gives the text for one pair of braces in a logpoint's message."""
    style, text = split_format(typed, default="")
    expression = parse(text, machine, machine.program.dialect)
    if not (style and expression.pointer) and (declaration := table.named(expression.lone_label)):
        return lambda: summary(VariableState(declaration, machine.memory))
    return lambda: _number(expression, style)


def _number(expression: Expression, style: str) -> str:
    try:
        value, size = expression.value(), expression.size
    except UserError as error:
        return f"({error})"
    if style:
        return item_text(value % 256**size, size, style).strip()
    return number_text(value, size) if expression.register or expression.pointer else str(value)
