"""Shows variables as styled rows. What has changed stands out, and a mark lies under what a register points to."""

from collections.abc import Iterator
from itertools import islice
from math import ceil
from typing import NamedTuple

from rich.text import Text

from emu.debug.console.panes import CHANGED, MARK, QUIET
from emu.debug.debugger import Debugger
from emu.debug.pointers import PointingRegister
from emu.errors import UserError, printable, suggestion
from emu.variables import Declaration, VariableState, VariableTable
from emu.variables.text import ELLIPSIS, Piece, guessed_text, pieces, summary

_LONGEST_NAME = 14  # a longer one pushes its own value to the right
_LEAD_IN = 2  # items shown before the one that matters
_IN_USE = "underline"


class _Line(NamedTuple):
    """One row of a variable, and the marks under it if there are any."""

    rows: list[Text]
    end: int  # the address after its last item


class _View:
    """Lays out one variable. Its *focus* is the items that are in use, pointed to or changed since `before`."""

    def __init__(
        self, variable: VariableState, before: bytes, pointers: list[PointingRegister], used: list[int]
    ) -> None:
        span = variable.declaration.span
        self.variable = variable
        self._before = before
        self._pointers = [pointer for pointer in pointers if pointer.address in span]
        self._used = [address for address in used if address in span]
        index = _first_difference(variable.data, before[span.start : span.stop])
        self._first_change = [] if index is None else [span[index]]
        self._focus = (*self._used, *(pointer.address for pointer in self._pointers), *self._first_change)

    def lines(self, indent: int, width: int, first: int = 0) -> Iterator[_Line]:
        """Yield the variable's name and its items from index `first` on, wrapped to a width."""
        variable = self.variable
        name = printable(variable.name) + ("*" if self._first_change else "")
        row, marks = Text.assemble((name, CHANGED if self._first_change else "bold"), " "), ""
        row.pad_right(max(0, indent - len(row)))
        if first:
            row.append(f"{ELLIPSIS}[{first}] ", QUIET)
        elif text := guessed_text(variable):
            row.append(f"{text} = ")
        is_empty = len(row) <= max(indent, len(name) + 1) or first > 0
        for piece in pieces(variable, first, self._focus):
            if not is_empty and len(row) + len(str(piece).rstrip()) >= width:
                yield _line(row, marks, piece.span.start)
                row, marks = Text.assemble((f"[{variable.index_at(piece.span.start)}] ".rjust(indent), QUIET)), ""
            row.append(piece.before)
            if registers := [pointer.register.upper() for pointer in self._pointers if pointer.address in piece.span]:
                arrow = "↑" if len(marks) <= len(row) else " "
                marks = marks.ljust(len(row)) + arrow + " ".join(registers)
            row.append(piece.text, self._style(piece))
            row.append(piece.after)
            is_empty = False
        if self._first_change and variable.count == 1:
            row.append(f"  was {summary(VariableState(variable.declaration, self._before))}", QUIET)
        yield _line(row, marks, variable.declaration.span.stop)

    def _style(self, piece: Piece) -> str:
        span, start = piece.span, self.variable.address
        styles = []
        if self._before[span.start : span.stop] != self.variable.data[span.start - start : span.stop - start]:
            styles.append(CHANGED)
        if any(address in span for address in self._used):
            styles.append(_IN_USE)
        return " ".join(styles)

    def excerpt(self, indent: int, width: int, most_lines: int) -> list[Text]:
        """Return at most so many lines: from the start if that reaches the focus, or else from just before that."""
        lines = list(islice(self.lines(indent, width), most_lines))
        if self._focus and lines[-1].end <= self._focus[0]:
            for lead_in in range(_LEAD_IN, -1, -1):
                first = max(0, self.variable.index_at(self._focus[0]) - lead_in)
                lines = list(islice(self.lines(indent, width, first), most_lines))
                if lines[-1].end > self._focus[0]:
                    break
        if lines[-1].end < self.variable.declaration.span.stop:
            lines[-1].rows[0].rstrip()
            lines[-1].rows[0].append(ELLIPSIS, QUIET)
        return [row for line in lines for row in line.rows]


def _first_difference(one: bytes, other: bytes) -> int | None:
    """Return the index of the first byte that differs. Large integers do this far quicker than a loop."""
    difference = int.from_bytes(one) ^ int.from_bytes(other)
    return len(one) - ceil(difference.bit_length() / 8) if difference else None


def _line(row: Text, marks: str, end: int) -> _Line:
    return _Line([row, Text(marks, MARK)] if marks else [row], end)


def _indent(declarations: list[Declaration]) -> int:
    """Return the columns to leave for the names, a star and a space."""
    return min(max(4, *(len(declaration.label.name) for declaration in declarations)), _LONGEST_NAME) + 2


def variable_rows(debugger: Debugger, before: bytes, names: list[str], width: int) -> list[Text]:
    """Return the rows that show in full the variables of these lower-case names, or with no names all."""
    variables = debugger.variable_table.read(debugger.machine.memory)
    known = [variable.name for variable in variables]
    if unknown := [name for name in names if name not in map(str.lower, known)]:
        raise UserError(f"there is no variable {unknown[0]}{suggestion(unknown[0], known)}")
    chosen = [variable for variable in variables if not names or variable.name.lower() in names]
    if not chosen:
        return [Text("The source declares no variables.")]
    indent, pointers = _indent([variable.declaration for variable in chosen]), debugger.pointers()
    views = [_View(variable, before, pointers, []) for variable in chosen]
    return [row for view in views for line in view.lines(indent, width) for row in line.rows]


def _starts_of_variables(table: VariableTable, addresses: list[int]) -> set[int]:
    return {declaration.label.address for address in addresses if (declaration := table.holding(address))}


def variable_panel(debugger: Debugger, before: bytes, used: list[int], width: int, height: int) -> list[Text]:
    """Return rows for as many variables as fit. Those in use, pointed to or changed come first."""
    table, memory, pointers = debugger.variable_table, debugger.machine.memory, debugger.pointers()
    if not table.declarations:
        return []
    in_use = _starts_of_variables(table, used)
    pointed_to = _starts_of_variables(table, [pointer.address for pointer in pointers])

    def rank(declaration: Declaration) -> tuple[bool, ...]:
        span = declaration.span
        is_same = memory[span.start : span.stop] == before[span.start : span.stop]
        return span.start not in in_use, is_same, span.start not in pointed_to, declaration.is_text

    ranked = sorted(table.declarations, key=rank)[:height]
    views = [_View(VariableState(declaration, memory), before, pointers, used) for declaration in ranked]
    indent = _indent(ranked)
    shown = {view: view.excerpt(indent, width, 1) for view in views}

    def spare_rows() -> int:
        footer = 1 if len(shown) < len(table.declarations) else 0
        return height - footer - sum(map(len, shown.values()))

    while spare_rows() < 0 and len(shown) > 1:
        shown.popitem()
    arrays = [view for view in shown if view.variable.count > 1]
    for index, view in enumerate(arrays):  # they share the rows that are left, and each passes on what it cannot use
        share = ceil(spare_rows() / (len(arrays) - index))
        for more in range(share, 0, -1):
            longer = view.excerpt(indent, width, 1 + more)
            if len(longer) - len(shown[view]) <= spare_rows():
                shown[view] = longer
                break
    rows = [row for view in sorted(shown, key=lambda view: view.variable.address) for row in shown[view]]
    if left_out := len(table.declarations) - len(shown):
        rows.append(Text(f"and {left_out:,} more: info variables", QUIET))
    return rows[:height]
