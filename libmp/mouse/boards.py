"""Boards for grading cases: small drawn ones, turned and moved at random, and generated ones."""

from collections.abc import Iterator, Mapping, Sequence

from libmp import Case
from libmp.assignment.cases import Rng
from libmp.maze.board import (
    COLUMNS,
    ENDPOS,
    HALL,
    JUNCTIONS,
    MAZESIZE,
    ROWS,
    STEPS,
    WALL,
    Board,
    mark_junctions,
)
from libmp.maze.generator import generate
from libmp.maze.writer import as_hashes

_VALUES = bytes.maketrans(b"# SE", bytes([WALL, HALL, HALL, ENDPOS]))


def maze_case(
    title: str,
    board: Board,
    inputs: Mapping[str, int] | None = None,
    variables: Mapping[str, bytes] | None = None,
    advice: bool = False,
) -> Case:
    """Return a case on a board, with these registers and any further shared variables."""
    maze = {"_MAZE": board.cells, "_POS": board.start.to_bytes(2, "little")}
    return Case(title, inputs or {}, {**maze, **(variables or {})}, advice=advice)


def board_of(case: Case) -> Board:
    return Board(case.variables["_MAZE"], int.from_bytes(case.variables["_POS"], "little"))


def drawn(picture: str, rng: Rng) -> Board:
    """Return a picture as a board, turned and placed at random. It has rows of #, space, S and E between slashes."""
    rows = picture.split("/")
    if rng.roll(0, 1) and len(rows[0]) <= ROWS - 2:
        rows = ["".join(column) for column in zip(*rows, strict=True)]
    across, down = rng.pick((1, -1)), rng.pick((1, -1))
    return _placed([row[::across].encode() for row in rows[::down]], rng)


def generated(rows: int, columns: int, style: str, rng: Rng) -> Board:
    """Return a generated maze as a board, placed at random."""
    picture = as_hashes(generate(rows, columns, style, rng.roll(0, 10**9))).splitlines()
    return _placed([row[1:-1] for row in picture[1:-1]], rng)


def _placed(rows: Sequence[bytes], rng: Rng) -> Board:
    corner = rng.roll(1, ROWS - 1 - len(rows)) * COLUMNS + rng.roll(1, COLUMNS - 1 - len(rows[0]))
    cells, start = bytearray(MAZESIZE), 0
    for first, row in zip(range(corner, MAZESIZE, COLUMNS), rows, strict=False):
        cells[first : first + len(row)] = row.translate(_VALUES)
        start = first + row.index(b"S") if b"S" in row else start
    mark_junctions(cells)
    return Board(bytes(cells), start)


def changed(board: Board, cells: dict[int, int]) -> Board:
    new = bytearray(board.cells)
    for position, value in cells.items():
        new[position] = value
    return board._replace(cells=bytes(new))


def with_marks(board: Board, rng: Rng) -> Board:
    """Return a board with each junction marked DECPOS, VISPOS or FINPOS at random."""
    return changed(board, {position: rng.pick(JUNCTIONS) for position in positions(board, *JUNCTIONS)})


def positions(board: Board, *values: int) -> Iterator[int]:
    """Yield the position of each cell that has one of these values."""
    for value in values:
        position = -1
        while (position := board.cells.find(value, position + 1)) >= 0:
            yield position


def open_headings(cells: bytes, position: int) -> list[int]:
    return [heading for heading, step in enumerate(STEPS) if cells[position + step] != WALL]


def dead_ends(board: Board) -> list[int]:
    cells, found = board.cells, []
    for position in positions(board, HALL):
        around = cells[position - COLUMNS], cells[position + 1], cells[position + COLUMNS], cells[position - 1]
        if around.count(WALL) == 3:
            found.append(position)
    return found


def tour(cells: bytes, position: int, came_from: int | None = None) -> list[int]:
    """Return a walk over every cell of a maze with no loops, there and back."""
    walk = [position]
    for heading in open_headings(cells, position):
        if position + STEPS[heading] != came_from:
            walk += [*tour(cells, position + STEPS[heading], position), position]
    return walk
