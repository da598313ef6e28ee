"""Checks the rows of a maze file, and turns them into a `Grid`. The readers of all the formats use it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from emu.errors import counted
from libmp.maze.grid import MAX_CELLS, OPEN, WALL, Alphabet, Grid, Origin

MAX_GOALS = 1 << 16
SEPARATORS = b" \t,;"


class MazeLine(NamedTuple):
    number: int
    text: bytes


class Size(NamedTuple):
    """The size that a file's header claims, and the lines on which it does."""

    rows: int
    columns: int
    rows_line: int
    columns_line: int

    def check_height(self, rows: Sequence[MazeLine]) -> None:
        """Refuse rows that are more or fewer than the header says."""
        if not self.rows or not self.columns:
            raise FormatError("a maze needs at least one row and one column", self.rows_line)
        if len(rows) != self.rows:
            number = rows[self.rows].number if len(rows) > self.rows else self.rows_line
            raise FormatError(f"the header says {counted(self.rows, 'row')}, but the maze has {len(rows)}", number)

    def wrong_width(self, row: MazeLine, width: int, column: int) -> "FormatError":
        """Return the error for a row that is not as wide as the header says."""
        claim = f"the header on line {self.columns_line} says {self.columns}"
        return FormatError(f"this row has {counted(width, 'column')}, but {claim}", row.number, column)


class FormatError(Exception):
    """A mistake in a maze file. `parse_maze` adds the file's name."""

    def __init__(self, message: str, line: int, column: int = 1) -> None:
        super().__init__(message)
        self.line, self.column = line, column


def filled(lines: Sequence[MazeLine]) -> list[MazeLine]:
    """Return the lines that are not blank, without their trailing blanks."""
    return [MazeLine(number, trimmed) for number, text in lines if (trimmed := text.rstrip())]


def indent_of(text: bytes) -> int:
    return len(text) - len(text.lstrip())


def check_characters(lines: Sequence[MazeLine], alphabet: Alphabet, ignored: bytes = b"") -> None:
    """Refuse an unknown character, a second start and too many goals, with the column that the file has them in."""
    known = alphabet.known + ignored
    for number, text in lines:
        if strays := text.rstrip().translate(None, known):
            index = text.index(strays[0])
            stray = text[index : index + 4].decode("utf-8", "replace")[0]
            allowed = " ".join(alphabet.known.decode().replace(" ", ""))
            blanks = " and spaces" if b" " in alphabet.floors else ""
            raise FormatError(f"stray character {stray!r}; this format has {allowed}{blanks}", number, index + 1)
    starts = list(islice(_find_marks(lines, alphabet.starts), 2))
    if len(starts) > 1:
        (first, _), (second, column) = starts
        raise FormatError(f"a second start; the first is on line {lines[first].number}", lines[second].number, column)
    if goal_too_many := next(islice(_find_marks(lines, alphabet.goals), MAX_GOALS, None), None):
        index, column = goal_too_many
        raise FormatError(f"more goals than the limit of {MAX_GOALS:,}", lines[index].number, column)


def build_sized(lines: Sequence[MazeLine], size: Size, alphabet: Alphabet) -> Grid:
    """Build from rows that must fill their header's size. Blanks and commas between cells are ignored."""
    lines = [line for line in filled(lines) if line.text.strip(SEPARATORS)]
    check_characters(lines, alphabet, SEPARATORS)
    rows = [MazeLine(number, text.translate(None, SEPARATORS)) for number, text in lines]
    for line, row in zip(lines[: size.rows], rows, strict=False):
        if size.columns and len(row.text) != size.columns:
            cells = (index for index, byte in enumerate(line.text) if byte not in SEPARATORS)
            first_extra = next(islice(cells, min(size.columns, len(row.text)), None), len(line.text))
            raise size.wrong_width(line, len(row.text), first_extra + 1)
    size.check_height(rows)
    return build(rows, size.columns, alphabet)


def build(rows: Sequence[MazeLine], width: int, alphabet: Alphabet) -> Grid:
    """Make a maze with a cell for each character. A short row has lost its trailing blanks, so it ends in floor."""
    if len(rows) * width > MAX_CELLS:
        raise FormatError(f"{len(rows):,} by {width:,} is more than the limit of {MAX_CELLS:,} cells", rows[0].number)
    table = bytes(WALL if byte in alphabet.walls else OPEN for byte in range(256))
    maze = Grid.from_rows((row.text.ljust(width).translate(table) for row in rows), width)
    maze.start = next((maze.position(index + 1, column) for index, column in _find_marks(rows, alphabet.starts)), None)
    maze.goals = tuple(maze.position(index + 1, column) for index, column in _find_marks(rows, alphabet.goals))
    maze.origin = Origin(alphabet, rows[0].number)
    return maze


def _find_marks(lines: Sequence[MazeLine], marks: bytes) -> Iterator[tuple[int, int]]:
    """Yield the index of the line, and the column counted from 1, of each mark."""
    for index, (_, text) in enumerate(lines):
        if any(mark in text for mark in marks):  # many times faster than the regular expression
            for match in re.finditer(b"[%b]" % re.escape(marks), text):
                yield index, match.end()
