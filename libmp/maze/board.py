"""The game's 80x23 board: the values in `_MAZE`, and how a maze is laid on it."""

from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from libmp.maze.ends import require_ends
from libmp.maze.grid import OPEN, Grid, reachable

ROWS, COLUMNS = 23, 80
MAZESIZE = ROWS * COLUMNS

WALL, ENDPOS, HALL, DECPOS, VISPOS, FINPOS = range(6)
CELL_NAMES = ("WALL", "ENDPOS", "HALL", "DECPOS", "VISPOS", "FINPOS")
JUNCTIONS = (DECPOS, VISPOS, FINPOS)

NORTH, EAST, SOUTH, WEST = range(4)
HEADING_NAMES = ("NORTH", "EAST", "SOUTH", "WEST")
STEPS = (-COLUMNS, 1, COLUMNS, -1)
RIGHT, BACK, LEFT = 1, 2, 3  # added to a heading, modulo 4

_LARGE_ROOM_CELLS = 100


class Board(NamedTuple):
    """The first values of `_MAZE` and `_POS`."""

    cells: bytes
    start: int

    @property
    def solvable(self) -> bool:
        return any(self.cells[position] == ENDPOS for position in reachable(self.cells, COLUMNS, self.start))


def cell_name(value: int) -> str:
    return CELL_NAMES[value] if value < len(CELL_NAMES) else f"{value}, not a cell value"


def position_text(position: int) -> str:
    return f"row {position // COLUMNS}, col {position % COLUMNS}"


def read_board(path: Path) -> Board:
    """Read a maze file, and lay it on the board."""
    from libmp.maze.reader import read_maze  # most programs have no maze, and start sooner without it

    return lay_out(read_maze(path), path)


def lay_out(maze: Grid, path: Path) -> Board:
    """Put a maze at the board's top left, and mark its junctions. `path` is only for messages."""
    advice = "`mousetrap search` takes mazes of any size"
    size = f"{maze.columns} columns by {maze.rows} rows"
    if maze.rows > ROWS or maze.columns > COLUMNS:
        raise UserError(f"the maze is {size}, too large for the game's {COLUMNS}x{ROWS}; {advice}", path)
    if maze.start is not None and _is_large_empty_room(maze, maze.start):
        start = maze.start
    else:
        start = require_ends(maze, path)

    # Adv has no bounds check, so each side where the mouse could walk off gets a wall.
    rows, columns = zip(*map(maze.coordinates, reachable(maze.cells, maze.stride, start)), strict=True)
    top = 1 if min(rows) == 1 else 0
    left = 1 if min(columns) == 1 else 0
    bottom = 1 if max(rows) == maze.rows else 0
    right = 1 if max(columns) == maze.columns else 0
    height, width = top + maze.rows + bottom, left + maze.columns + right
    if height > ROWS or width > COLUMNS:
        problem = f"the maze is open at its edge, and at {size} there is no room to wall it in"
        raise UserError(f"{problem} within {COLUMNS}x{ROWS}; {advice}", path)

    def place(position: int) -> int:
        row, column = maze.coordinates(position)
        return (row - 1 + top) * COLUMNS + column - 1 + left

    cells = bytearray(MAZESIZE)
    for index, row in enumerate(maze.inner_rows()):
        first = (index + top) * COLUMNS + left
        cells[first : first + len(row)] = row.replace(bytes([OPEN]), bytes([HALL]))
    for goal in maze.goals:
        cells[place(goal)] = ENDPOS
    mark_junctions(cells)
    return Board(bytes(cells), place(start))


def _is_large_empty_room(maze: Grid, start: int) -> bool:
    """Return whether the start is in a large empty room. That needs no exit: it is there to try a search's depth."""
    region = reachable(maze.cells, maze.stride, start)
    (top, left), (bottom, right) = maze.coordinates(min(region)), maze.coordinates(max(region))
    is_rectangle = len(region) == (bottom - top + 1) * (right - left + 1)
    return is_rectangle and len(region) >= _LARGE_ROOM_CELLS


def mark_junctions(cells: bytearray) -> None:
    """Mark as a junction each hall off the border that has three or four ways out."""
    position = COLUMNS
    while (position := cells.find(HALL, position + 1, MAZESIZE - COLUMNS)) >= 0:
        neighbours = [cells[position + step] for step in STEPS]
        if neighbours.count(WALL) < 2 and 0 < position % COLUMNS < COLUMNS - 1:
            cells[position] = DECPOS
