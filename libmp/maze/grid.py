"""A maze as the game, the grader and the Maze Search all see it, and the characters that files draw it with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

WALL, OPEN = 0, 1
MAX_CELLS = 1 << 27  # over 11,000 squared


class Alphabet(NamedTuple):
    """The characters of one file format. Where it has several for one thing, the first is the one that we write."""

    walls: bytes
    floors: bytes
    starts: bytes = b""
    goals: bytes = b""

    @property
    def known(self) -> bytes:
        return b"".join(self)


HASHES = Alphabet(b"#", b" .", b"Ss", b"EeGg")
DIGITS = Alphabet(b"1", b"0", b"*", b"$")
MICROMOUSE = Alphabet(b"oO+-|", b" ", b"Ss", b"Gg")
MOVING_AI = Alphabet(b"@OTWotw", b".GSgs")


class Origin(NamedTuple):
    """Where a maze was found in its file."""

    alphabet: Alphabet
    line: int  # of the first row
    unread: tuple[str, ...] = ()  # what else the file holds, such as "the title"


@dataclass
class Grid:
    """A maze's cells, start and goals.

    `cells` is flat and includes an outer wall that is not part of the maze, so no step needs a bounds check.
    A position is an index into it. Rows and columns count from 1.
    """

    rows: int
    columns: int
    cells: bytearray
    start: int | None = None
    goals: tuple[int, ...] = ()
    origin: Origin | None = field(default=None, compare=False)

    @classmethod
    def from_rows(cls, rows: Iterable[bytes], columns: int) -> "Grid":
        """Make a maze from its rows, each of which holds `columns` of WALL or OPEN."""
        stride = columns + 2
        cells = bytearray(stride)
        for row in rows:
            cells.append(WALL)
            cells += row
            cells.append(WALL)
        cells += bytes(stride)
        return cls(len(cells) // stride - 2, columns, cells)

    @property
    def stride(self) -> int:
        return self.columns + 2

    def position(self, row: int, column: int) -> int:
        return row * self.stride + column

    def coordinates(self, position: int) -> tuple[int, int]:
        return divmod(position, self.stride)

    def inner_rows(self, cells: bytes | bytearray | None = None) -> Iterator[bytes]:
        """Yield the rows without the outer wall, of the maze or of any array laid out like it."""
        cells = self.cells if cells is None else cells
        for row in range(1, self.rows + 1):
            yield bytes(cells[self.position(row, 1) : self.position(row, self.columns + 1)])


def reachable(cells: bytes | bytearray, stride: int, start: int) -> set[int]:
    """Return every position joined to `start` by non-zero cells, in a grid that is walled all round."""
    found, frontier = {start}, [start]
    for position in frontier:
        for neighbour in (position - stride, position + 1, position + stride, position - 1):
            if cells[neighbour] and neighbour not in found:
                found.add(neighbour)
                frontier.append(neighbour)
    return found
