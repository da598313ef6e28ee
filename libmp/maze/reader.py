"""Reads the maze formats of docs/mazes.md, told apart by content."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from pathlib import Path

from emu.errors import UserError, read_limited
from libmp.maze import banners, contest, hashes
from libmp.maze.grid import DIGITS, HASHES, MOVING_AI, Alphabet, Grid
from libmp.maze.lines import SEPARATORS, FormatError, MazeLine, Size, build_sized, filled

MAX_FILE_BYTES = 256 << 20
MAX_LINES = 1 << 18

_TITLE_LINES = 50
_OPENING_LINES = 3 * _TITLE_LINES  # enough to compare the longest title with the rows below it
_DOS_END_OF_FILE = b"\x1a"
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # what a maze pasted from a web page has for halls
_NUMBER = rb"[0-9]{1,99}"
_SIZE = re.compile(rb"\s*+%b[\s,;xX]++%b[\s,;]*+" % (_NUMBER, _NUMBER))
_MAP_FIELD = re.compile(rb"\s*+(type|height|width|map)\b\s*+(\S*+)\s*+", re.IGNORECASE)
_OTHER_COMMENT = re.compile(rb"\s*+(?://|/\*|<!--|(?:;++|%++|\*++|--|')\s)")
_HASH_COMMENT = re.compile(rb"\s*+#++ *+[A-Za-z]{2,}+(?!.*#)")

_Reader = Callable[[Sequence[MazeLine]], Grid]


def read_maze(path: Path) -> Grid:
    """Read a maze file. The maze may lack a start or goal; `require_ends` checks that."""
    return parse_maze(read_limited(path, MAX_FILE_BYTES), path)


def parse_maze(data: bytes, path: Path) -> Grid:
    """Read a maze from a file's bytes. `path` is only for messages."""
    data = data.removeprefix(BOM_UTF8).rstrip(_DOS_END_OF_FILE + b"\r\n")
    if _NO_BREAK_SPACE[0] in data:  # far quicker than looking for both bytes, during which Ctrl-C has to wait
        data = data.replace(_NO_BREAK_SPACE, b" ")
    if b"\0" in data:
        raise UserError("it holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text", path)
    if max(data.count(b"\n"), data.count(b"\r")) >= MAX_LINES:
        raise UserError(f"it has more than the limit of {MAX_LINES:,} lines", path)
    try:
        return _parse([MazeLine(number, text) for number, text in enumerate(data.splitlines(), 1)])
    except FormatError as error:
        raise UserError(str(error), path, error.line, error.column) from None


def _parse(lines: Sequence[MazeLine]) -> Grid:
    """Find the maze among a file's lines, and read it. Whatever comes before it is a title."""
    opening = list(islice((line for line in lines if line.text.strip()), _OPENING_LINES))
    title_length, reader = _find_maze(opening)
    if title_length == 0:
        return reader(lines)
    title_end = opening[title_length - 1].number
    return _note_unread(reader(lines[title_end:]), "the title")


def _find_maze(opening: Sequence[MazeLine]) -> tuple[int, _Reader]:
    """Return how many of the first filled lines are title, and the function that reads the rest.

    A title can look like rows of `#`, so the search for another format goes on until a row is beyond doubt.
    """
    first_rowlike = None
    for index, line in enumerate(opening[: _TITLE_LINES + 1]):
        if reader := _reader_for(opening[index:]):
            return index, reader
        if first_rowlike is None and _is_row(line.text, HASHES) and not _OTHER_COMMENT.match(line.text):
            first_rowlike = index
        if banners.marks_an_end(line.text):
            break
    if first_rowlike is not None:
        return banners.title_length(opening, first_rowlike), hashes.parse
    for line, following in pairwise(opening):
        if _is_row(line.text, DIGITS) and _is_row(following.text, DIGITS):
            raise FormatError("the size line is missing: put `ROWS COLUMNS` above the rows", line.number)
    expected = "rows of # and spaces, a size line and rows of 0 and 1, micromouse text or numbers, or a Moving AI map"
    raise FormatError(f"no maze here: expected {expected}", opening[0].number if opening else 1)


def _reader_for(opening: Sequence[MazeLine]) -> _Reader | None:
    """Return the reader of the format that announces itself on the first of these filled lines, if one does."""
    first = opening[0].text
    following = opening[1].text if len(opening) > 1 else b""
    if _MAP_FIELD.fullmatch(first) and _MAP_FIELD.fullmatch(following):
        return _moving_ai
    if contest.FIRST_LINE.match(first):
        return contest.parse_drawing
    if _SIZE.fullmatch(first) and not contest.FIRST_LINE.match(following):
        return _sized
    if contest.CELL_LINE.fullmatch(first):
        # Six columns of digits that lack their size line begin in the same way, but mark their ends.
        cell_lines = sum(bool(contest.CELL_LINE.fullmatch(line.text)) for line in opening)
        if 2 * cell_lines > len(opening) and not any(b"*" in line.text or b"$" in line.text for line in opening):
            return contest.parse_numbers
    return None


def _sized(lines: Sequence[MazeLine]) -> Grid:
    """Read hashes or digits under a size line."""
    header, *rows = filled(lines)
    row_count, column_count = map(int, re.findall(_NUMBER, header.text))
    size = Size(row_count, column_count, header.number, header.number)
    rest = [line for line in lines if line.number > header.number]
    if rows and _is_row(rows[0].text, HASHES):
        return hashes.parse(rest, size)
    return build_sized(rest, size, DIGITS)


def _is_row(text: bytes, alphabet: Alphabet) -> bool:
    """Return whether this looks like a row, perhaps with a slip in it, and not like a title."""
    solid = text.strip().translate(None, SEPARATORS)
    strays = len(solid.translate(None, alphabet.known))
    return bool(solid) and 3 * strays <= len(solid) and not (strays and _HASH_COMMENT.match(text))


def _moving_ai(lines: Sequence[MazeLine]) -> Grid:
    """Read a Moving AI map: a header that gives its height and width, and then rows of letters."""
    rows = [line for line in lines if line.text.strip()]
    first_line = rows[0].number
    fields: dict[bytes, MazeLine] = {}
    while rows:
        field = _MAP_FIELD.fullmatch(rows[0].text)
        if not field or field[1].lower() in fields:
            break
        fields[field[1].lower()] = MazeLine(rows[0].number, field[2])
        del rows[0]
    height, width = (fields.get(name, MazeLine(first_line, b"")) for name in (b"height", b"width"))
    for name, (number, value) in ("height", height), ("width", width):
        if not re.fullmatch(_NUMBER, value):
            raise FormatError(f"the header needs `{name}` and a number", number)
    maze = build_sized(rows, Size(int(height.text), int(width.text), height.number, width.number), MOVING_AI)
    plain = MOVING_AI.walls[:1] + MOVING_AI.floors[:1] + SEPARATORS
    has_terrain = any(row.text.translate(None, plain) for row in rows)
    return _note_unread(maze, "the kinds of terrain") if has_terrain else maze


def _note_unread(maze: Grid, what: str) -> Grid:
    """Record that the file holds something which the maze does not, so that `maze convert` can say so."""
    if maze.origin:
        maze.origin = maze.origin._replace(unread=(what, *maze.origin.unread))
    return maze
