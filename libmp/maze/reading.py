"""Reads the four maze formats of docs/mazes.md, told apart by content."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError, read_limited
from libmp.maze.grid import MAX_CELLS, OPEN, WALL, Maze

MAX_FILE_BYTES = 256 << 20
MAX_LINES = 1 << 21
MAX_GOALS = 1 << 16


class Alphabet(NamedTuple):
    walls: bytes
    floors: bytes
    starts: bytes = b""
    goals: bytes = b""

    @property
    def known(self) -> bytes:
        return b"".join(self)

    @property
    def table(self) -> bytes:
        return bytes(WALL if byte in self.walls else OPEN for byte in range(256))


HASHES = Alphabet(b"#", b" .", b"Ss", b"EeGg")
DIGITS = Alphabet(b"1", b"0", b"*", b"$")
MICROMOUSE = Alphabet(b"oO+-|", b" ", b"Ss", b"Gg")
MOVING_AI = Alphabet(b"@OTWotw", b".GSgs")

_SIZE = re.compile(rb"\s*([0-9]{1,18})(?:\s*[,;xX]\s*|\s+)([0-9]{1,18})\s*")
_POSTS = re.compile(rb"\s*[oO+](?:---|   )[oO+]")
_MAP_FIELD = re.compile(rb"\s*(type|height|width|map)\b\s*(\S*)\s*", re.I)
_SEPARATORS = b" \t,"
_TITLE_LINES = 50


class _Line(NamedTuple):
    number: int
    text: bytes


def read_maze(path: Path) -> Maze:
    """The maze may lack a start or goal; `require_ends` checks that."""
    return parse_maze(read_limited(path, MAX_FILE_BYTES), path)


def require_ends(maze: Maze, path: Path, advice: str = "") -> int:
    """Return the start, having checked that there is a goal too."""
    if maze.start is None:
        raise UserError(f"the maze has no start: mark one cell with S, or * among 0s and 1s{advice}", path)
    if not maze.goals:
        raise UserError(f"the maze has no exit: mark a goal with E, or $ among 0s and 1s{advice}", path)
    return maze.start


def parse_maze(data: bytes, path: Path) -> Maze:
    data = data.removeprefix(b"\xef\xbb\xbf").partition(b"\x1a")[0].replace(b"\xc2\xa0", b" ")
    if b"\0" in data:
        raise UserError("it holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text", path)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise UserError(f"it has more than the limit of {MAX_LINES:,} lines", path)
    lines = [_Line(number, text.rstrip()) for number, text in enumerate(data.splitlines(), 1)]
    while lines and not lines[-1].text:
        lines.pop()
    return _Parser(path).parse(lines)


class _Parser:
    def __init__(self, path: Path) -> None:
        self.path = path

    def parse(self, lines: list[_Line]) -> Maze:
        """Whatever comes before the first line that we recognise is a title."""
        filled = [line for line in lines if line.text]
        for index, line in enumerate(filled[:_TITLE_LINES]):
            following = filled[index + 1].text if index + 1 < len(filled) else b""
            if _MAP_FIELD.fullmatch(line.text) and _MAP_FIELD.fullmatch(following):
                return self._moving_ai(filled[index:])
            if _POSTS.match(line.text):
                return self._micromouse(lines[line.number - 1 :])
            if _SIZE.fullmatch(line.text):
                if _mostly(following, DIGITS) or not _mostly(following, HASHES):
                    return self._digits(filled[index + 1 :], line)
                return self._hashes(lines[filled[index + 1].number - 1 :], line)
            if (_mostly(line.text, HASHES) and not line.text.startswith(b"# ")) or _only(line.text, HASHES.known):
                return self._hashes(lines[line.number - 1 :], None)
            if _only(line.text, DIGITS.known) and len(line.text) > 2:
                raise UserError(
                    "the size line is missing: put `ROWS COLUMNS` above the rows", self.path, line.number, 1
                )
        raise UserError("no maze here: expected rows of # and spaces, or a size line and rows of 0 and 1", self.path)

    def _digits(self, lines: list[_Line], header: _Line) -> Maze:
        self._check_characters(lines, DIGITS.known + _SEPARATORS)
        rows = [_Line(line.number, line.text.translate(None, _SEPARATORS)) for line in lines]
        height, width = _size(header)
        self._check_size(rows, height, width, header)
        return self._build(rows, width, DIGITS)

    def _hashes(self, lines: list[_Line], header: _Line | None) -> Maze:
        self._check_characters(lines, HASHES.known)
        rows = [line for line in lines if line.text]
        indent = min(len(row.text) - len(row.text.lstrip()) for row in rows)
        walled = all(row.text[indent : indent + 1] == b"#" for row in rows)
        if walled:
            rows = [_Line(row.number, row.text[indent:]) for row in rows]
        elif header and len(lines) == _size(header)[0]:
            rows = lines
        elif blank := next((line for line in lines if not line.text), None):
            message = "this empty line could be a row of halls: remove it, or write its halls as dots"
            raise UserError(message, self.path, blank.number, 1)
        width = max(len(row.text) for row in rows)
        if header:
            height, claimed = _size(header)
            width = width if walled else min(claimed, MAX_CELLS // len(rows))  # blanks may have been trimmed
            self._check_size([_Line(row.number, row.text.ljust(width)) for row in rows], height, claimed, header)
        return self._build(rows, width, HASHES)

    def _micromouse(self, lines: list[_Line]) -> Maze:
        lines = [line for line in lines if line.text]
        self._check_characters(lines, MICROMOUSE.known)
        indent = len(lines[0].text) - len(lines[0].text.lstrip())
        width = len(lines[0].text) - indent
        for index, line in enumerate(lines):
            if (index % 2 == 0 and len(line.text) != indent + width) or width % 4 != 1:
                message = f"a row of posts should be here, {width - width % 4 + 1} characters long"
                raise UserError(message, self.path, line.number, min(len(line.text), width) + 1)
        if len(lines) % 2 == 0 or len(lines) < 3:
            raise UserError("the last row of posts is missing", self.path, lines[-1].number + 1, 1)
        maze = self._build(
            [_Line(number, text[indent::2][: width // 2 + 1]) for number, text in lines],
            width // 2 + 1,
            MICROMOUSE,
        )

        def middle(blocks: int) -> set[int]:
            return {blocks // 4 * 2 + 2, (blocks - 3) // 4 * 2 + 2}

        # Where the file is silent, the contest's rules apply.
        maze.start = maze.start or maze.position(maze.rows - 1, 2)
        centre = (maze.position(row, column) for row in middle(maze.rows) for column in middle(maze.columns))
        maze.goals = maze.goals or tuple(sorted(centre))
        return maze

    def _moving_ai(self, lines: list[_Line]) -> Maze:
        fields: dict[bytes, tuple[bytes, _Line]] = {}
        while lines and b"map" not in fields and (field := _MAP_FIELD.fullmatch(lines[0].text)):
            fields[field[1].lower()] = field[2], lines.pop(0)
        for name in (b"height", b"width"):
            if not re.fullmatch(rb"[0-9]{1,18}", fields.get(name, (b"",))[0]):
                line = fields.get(name, next(iter(fields.values())))[1]
                raise UserError(f"the header needs `{name.decode()}` and a number", self.path, line.number, 1)
        self._check_characters(lines, MOVING_AI.known)
        self._check_size(lines, int(fields[b"height"][0]), int(fields[b"width"][0]), fields[b"height"][1])
        return self._build(lines, len(lines[0].text), MOVING_AI)

    def _check_characters(self, lines: list[_Line], known: bytes) -> None:
        for number, text in lines:
            if stray := text.translate(None, known):
                column = text.index(stray[:1])
                found = text[column : column + 4].decode("utf-8", "replace")[0]
                allowed = " ".join(known.decode().translate({ord(blank): None for blank in " \t,"}))
                raise UserError(f"stray character {found!r}; this format has {allowed}", self.path, number, column + 1)

    def _check_size(self, rows: list[_Line], height: int, width: int, header: _Line) -> None:
        if not height or not width:
            raise UserError("a maze needs at least one row and one column", self.path, header.number, 1)
        for number, text in rows[:height]:
            if len(text) != width:
                message = f"this row has {len(text)} columns, but the header on line {header.number} says {width}"
                raise UserError(message, self.path, number, min(len(text), width) + 1)
        if len(rows) != height:
            number = rows[height].number if len(rows) > height else header.number
            raise UserError(f"the header says {height} rows, but there are {len(rows)}", self.path, number, 1)

    def _build(self, rows: list[_Line], width: int, alphabet: Alphabet) -> Maze:
        if len(rows) * width > MAX_CELLS:
            raise UserError(f"{len(rows):,} by {width:,} is more than the limit of {MAX_CELLS:,} cells", self.path)
        table = alphabet.table
        maze = Maze.from_rows([row.text.ljust(width).translate(table) for row in rows], width)
        first_line = 0
        for row, column in _marks(rows, alphabet.starts):
            if maze.start is not None:
                message = f"a second start; the first is on line {first_line}"
                raise UserError(message, self.path, rows[row - 1].number, column)
            maze.start, first_line = maze.position(row, column), rows[row - 1].number
        goals = []
        for row, column in _marks(rows, alphabet.goals):
            goals.append(maze.position(row, column))
            if len(goals) > MAX_GOALS:
                raise UserError(f"more goals than the limit of {MAX_GOALS:,}", self.path, rows[row - 1].number, column)
        maze.goals = tuple(goals)
        return maze


def _marks(rows: list[_Line], marks: bytes) -> Iterator[tuple[int, int]]:
    for index, row in enumerate(rows, 1):
        if any(mark in row.text for mark in marks):
            for match in re.finditer(b"[%s]" % re.escape(marks), row.text):
                yield index, match.end()


def _size(header: _Line) -> tuple[int, int]:
    height, width = re.findall(rb"[0-9]+", header.text)
    return int(height), int(width)


def _only(text: bytes, known: bytes) -> bool:
    return not text.translate(None, known)


def _mostly(text: bytes, alphabet: Alphabet) -> bool:
    """Whether this looks like a row, perhaps with a slip in it, and not like a title."""
    solid = text.translate(None, _SEPARATORS)
    return bool(solid) and 3 * len(solid.translate(None, alphabet.known)) < len(solid) + 1
