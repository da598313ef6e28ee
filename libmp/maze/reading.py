"""Reads the four maze formats of docs/mazes.md, told apart by content."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

from emu.errors import UserError, read_limited
from libmp.maze import hashes, micromouse
from libmp.maze.alphabets import DIGITS, HASHES, MOVING_AI, Alphabet
from libmp.maze.grid import Maze
from libmp.maze.lines import SEPARATORS, FormatError, Line, Size, build_sized

MAX_FILE_BYTES = 256 << 20
MAX_LINES = 1 << 18

_TITLE_LINES = 50
_DOS_END_OF_FILE = b"\x1a"
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # what a maze pasted from a web page has for halls
_NUMBER = rb"[0-9]{1,99}"
_SIZE = re.compile(rb"\s*+(%b)[\s,;xX]++(%b)[\s,;]*+" % (_NUMBER, _NUMBER))
_MAP_FIELD = re.compile(rb"\s*+(type|height|width|map)\b\s*+(\S*+)\s*+", re.IGNORECASE)
_COMMENT = re.compile(rb"\s*+#++ *+[A-Za-z]{2,}+(?!.*#)")


def read_maze(path: Path) -> Maze:
    """The maze may lack a start or goal; `require_ends` checks that."""
    return parse_maze(read_limited(path, MAX_FILE_BYTES), path)


def require_ends(maze: Maze, path: Path, advice: str = "") -> int:
    """Return the start, having checked that there is a goal too."""
    if maze.start is not None and maze.goals:
        return maze.start
    alphabet, line, _ = maze.origin or (HASHES, 1, ())
    lack, marks = ("start", alphabet.starts) if maze.start is None else ("goal (no exit)", alphabet.goals)
    remedy = f"mark a cell with {chr(marks[0])}" if marks else "a Moving AI map cannot mark one"
    raise UserError(f"the maze that begins here has no {lack}: {remedy}{advice}", path, line, 1)


def parse_maze(data: bytes, path: Path) -> Maze:
    data = data.removeprefix(BOM_UTF8).rstrip(_DOS_END_OF_FILE + b"\r\n").replace(_NO_BREAK_SPACE, b" ")
    if b"\0" in data:
        raise UserError("it holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text", path)
    if max(data.count(b"\n"), data.count(b"\r")) >= MAX_LINES:
        raise UserError(f"it has more than the limit of {MAX_LINES:,} lines", path)
    try:
        return _parse([Line(number, text) for number, text in enumerate(data.splitlines(), 1)])
    except FormatError as error:
        raise UserError(str(error), path, error.line, error.column) from None


def _parse(lines: Sequence[Line]) -> Maze:
    """Whatever comes before the first line that we recognise is a title."""
    opening = list(islice((line for line in lines if line.text.strip()), _TITLE_LINES + 1))
    title_end = 0
    for line, following in pairwise([*opening, Line(0, b"")]):
        if maze := _parse_from(lines[title_end:], line, following.text):
            return _note_unread(maze, "the title") if title_end else maze
        title_end = line.number
    expected = "rows of # and spaces, a size line and rows of 0 and 1, micromouse text or a Moving AI map"
    raise FormatError(f"no maze here: expected {expected}", opening[0].number if opening else 1)


def _parse_from(lines: Sequence[Line], first: Line, following: bytes) -> Maze | None:
    """`first` is the first of `lines` that is not blank. Return None if it begins no maze."""
    if _MAP_FIELD.fullmatch(first.text) and _MAP_FIELD.fullmatch(following):
        return _moving_ai(lines)
    if micromouse.FIRST_LINE.match(first.text):
        return micromouse.parse(lines)
    if (numbers := _SIZE.fullmatch(first.text)) and not micromouse.FIRST_LINE.match(following):
        size = Size(int(numbers[1]), int(numbers[2]), first.number, first.number)
        rest = [line for line in lines if line.number > first.number]
        return hashes.parse(rest, size) if _is_row(following, HASHES) else build_sized(rest, size, DIGITS)
    if _is_row(first.text, HASHES):
        return hashes.parse(lines, None)
    if _is_row(first.text, DIGITS) and _is_row(following, DIGITS) and not _SIZE.fullmatch(following):
        raise FormatError("the size line is missing: put `ROWS COLUMNS` above the rows", first.number)
    return None


def _is_row(text: bytes, alphabet: Alphabet) -> bool:
    """Whether this looks like a row, perhaps with a slip in it, and not like a title."""
    solid = text.strip().translate(None, SEPARATORS)
    strays = len(solid.translate(None, alphabet.known))
    return bool(solid) and 3 * strays <= len(solid) and not (strays and _COMMENT.match(text))


def _moving_ai(lines: Sequence[Line]) -> Maze:
    rows = [line for line in lines if line.text.strip()]
    first_line = rows[0].number
    fields: dict[bytes, Line] = {}
    while rows and (field := _MAP_FIELD.fullmatch(rows[0].text)) and field[1].lower() not in fields:
        fields[field[1].lower()] = Line(rows.pop(0).number, field[2])
    height, width = (fields.get(name, Line(first_line, b"")) for name in (b"height", b"width"))
    for name, (number, value) in ("height", height), ("width", width):
        if not re.fullmatch(_NUMBER, value):
            raise FormatError(f"the header needs `{name}` and a number", number)
    maze = build_sized(rows, Size(int(height.text), int(width.text), height.number, width.number), MOVING_AI)
    plain = MOVING_AI.walls[:1] + MOVING_AI.floors[:1] + SEPARATORS
    has_terrain = any(row.text.translate(None, plain) for row in rows)
    return _note_unread(maze, "the kinds of terrain") if has_terrain else maze


def _note_unread(maze: Maze, what: str) -> Maze:
    if maze.origin:
        maze.origin = maze.origin._replace(unread=(what, *maze.origin.unread))
    return maze
