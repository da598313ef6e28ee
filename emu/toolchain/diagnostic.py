"""The errors and warnings of a build, as values that are ready to print or to send to an editor."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from emu.errors import UserError, printable, shortened
from emu.syntax.lexer import tokenize
from emu.syntax.symbols import Problem

_SHORT_HINT = 40  # characters; such a hint shares the message's line
_LONGEST_QUOTE = 120


class Fix(NamedTuple):
    """An edit that corrects a line: `text` replaces its columns from `start` up to `end`, counted from 0."""

    start: int
    end: int
    text: str  # it may be of several lines

    @property
    def lines(self) -> list[str]:
        """The new lines, without the blanks that align them."""
        return [_with_single_spaces(line) for line in self.text.split("\n")]

    def __str__(self) -> str:
        return " then ".join(f"`{line}`" for line in self.lines)


class Diagnostic(NamedTuple):
    """An error or a warning, at its file and line."""

    severity: Literal["error", "warning", "note"]
    file: Path | None  # None for a note on the whole list, such as how many were left out
    line: int | None
    message: str
    hint: str = ""
    quote: str = ""  # the source line
    fixes: tuple[Fix, ...] = ()  # the alternatives that `hint` proposes
    columns: tuple[int, int] | None = None  # of the wrong part of the line, if that is known

    def __str__(self) -> str:
        is_hint_apart = self.quote and len(self.hint) > _SHORT_HINT
        text = f"{self.message}; {self.hint}" if self.hint and not is_hint_apart else self.message
        if self.file:
            place = f"{self.file}:{self.line}" if self.line else self.file
            text = f"{place}: {self.severity}: {text}"
        if self.quote:
            text += f"\n{self.line:>5} | {self.quote}"
        if is_hint_apart:
            text += f"\n hint: {self.hint}"
        return text

    def report(self) -> dict[str, str | int | None]:
        """Return the fields that `build --json` prints."""
        file = str(self.file) if self.file else None
        return {"severity": self.severity, "message": self.message, "hint": self.hint, "file": file, "line": self.line}


class AssemblyError(UserError):
    """The error that a source does not assemble. `diagnostics` has the errors first, and then the warnings."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        first = diagnostics[0]
        super().__init__(first.message, first.file, first.line, hint=first.hint)
        self.diagnostics = tuple(diagnostics)
        self.args = (self.diagnostics,)  # what pickle passes to the constructor

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def _with_single_spaces(line: str) -> str:
    tokens = tokenize(line)
    return "".join(" " * (left.end < right.column) + right.text for left, right in pairwise([*tokens[:1], *tokens]))


def diagnostic_for(problem: Problem, main_file: Path | None = None) -> Diagnostic:
    """Return a problem as a diagnostic that quotes its line. One that has no line is put in `main_file`."""
    line, message, hint, is_error, columns, fixes = problem
    file, number, text = (line.file, line.number, line.text) if line else (main_file, None, "")
    edits = tuple(Fix(*columns, fix) for fix in fixes) if columns else ()
    return Diagnostic("error" if is_error else "warning", file, number, message, hint, quote(text), edits, columns)


def quote(text: str) -> str:
    """Return a source line as a message shows it: short, and safe to print."""
    return printable(shortened(text.replace("\t", " ").strip(), _LONGEST_QUOTE))


def diagnostics_of(error: UserError) -> tuple[Diagnostic, ...]:
    """Return whatever stopped a build as diagnostics."""
    if isinstance(error, AssemblyError):
        return error.diagnostics
    return (Diagnostic("error", Path(error.file) if error.file else None, error.line, error.message, error.hint),)
