"""Reads a maze that is drawn with `#`. A space is an open cell, so most of the work is telling those from margins."""

from collections.abc import Sequence

from libmp.maze.grid import HASHES, Grid
from libmp.maze.lines import FormatError, MazeLine, Size, build, check_characters, filled, indent_of
from libmp.maze.tabs import expand_tabs


def parse(lines: Sequence[MazeLine], size: Size | None = None) -> Grid:
    """Read a `#` maze from the lines that follow its title or size line. They are not all blank."""
    rows = _rows(expand_tabs(lines, size.columns if size else None), size)
    left, right = _margins(rows, size)
    rows = [MazeLine(number, b" " * left + text[left:]) for number, text in rows]  # a margin may be made of tabs
    check_characters(rows, HASHES)
    if size:
        size.check_height(rows)
        if right - left != size.columns:
            widest = max(filled(rows), key=lambda row: len(row.text))
            width = len(widest.text) - left
            raise size.wrong_width(widest, width, left + min(width, size.columns) + 1)
    return build([MazeLine(number, text[left:right]) for number, text in rows], right - left, HASHES)


def _rows(lines: Sequence[MazeLine], size: Size | None) -> Sequence[MazeLine]:
    """Return the lines that are rows. A blank line is one if it is as long as the others, or the size line needs it."""
    drawn = filled(lines)
    inside = [line for line in lines if drawn[0].number <= line.number <= drawn[-1].number]
    lengths = {len(line.text) for line in inside if line.text.strip()}
    rows = [line for line in lines if line.text.strip() or {len(line.text)} == lengths]
    if size:
        return next((choice for choice in (rows, drawn, inside) if len(choice) == size.rows), rows)
    numbers = {row.number for row in rows}
    gaps = [line.number for line in inside if line.number not in numbers]
    double_spaced = len(rows) > 2 and len(gaps) == len(rows) - 1
    if gaps and not double_spaced and not all(row.text.lstrip().startswith(b"#") for row in drawn):
        raise FormatError("this empty line could be a row of halls: remove it, or write its halls as dots", gaps[0])
    return rows


def _margins(rows: Sequence[MazeLine], size: Size | None) -> tuple[int, int]:
    """Return the columns at which the maze starts and ends.

    Blanks beside it are margin where it has walls in both corners, and halls elsewhere.
    """
    drawn = filled(rows)
    left = min(indent_of(row.text) for row in drawn)
    right = max(len(row.text) for row in drawn)
    lengths = {len(row.text) for row in rows}

    def has_corners(index: int) -> bool:
        return all(row.text[index : index + 1] == b"#" for row in (rows[0], rows[-1]))

    if not has_corners(left) or (size and size.columns == right):
        left = 0
    if size and not has_corners(right - 1):
        return left, max(right, min(left + size.columns, max(lengths)))
    if has_corners(right - 1) or len(lengths) > 1:
        return left, right
    return left, max(lengths)
