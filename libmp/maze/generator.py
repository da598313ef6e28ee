"""Makes a maze from a seed. It uses only `Random.random`, whose sequence Python promises never to change."""

from collections.abc import Callable
from random import Random

from emu.errors import UserError
from libmp.maze.grid import MAX_CELLS, OPEN, Grid

STYLES = ("perfect", "looped", "rooms")

_LOOP_SHARE = 0.12  # of the cells, that get an extra opening
_CELLS_PER_ROOM = 60


def generate(rows: int, columns: int, style: str = "perfect", seed: int = 0) -> Grid:
    """Make a maze that leads from the top left to the bottom right. An even size thickens its border."""
    if min(rows, columns) < 3 or max(rows, columns) < 5 or rows * columns > MAX_CELLS:
        raise UserError(f"a maze needs at least 3 by 5 cells, and at most {MAX_CELLS:,}")
    random = Random(seed).random
    maze = Grid.from_rows([bytes(columns)] * rows, columns)
    height, width = (rows - 1) // 2, (columns - 1) // 2

    def cell(row: int, column: int) -> int:
        return maze.position(2 * row + 2, 2 * column + 2)

    def random_below(limit: int) -> int:
        return int(random() * limit)

    # With a row to spare, as the carver looks two rows past the last cell.
    unvisited = bytearray(len(maze.cells) + maze.stride)
    for row in range(height):
        unvisited[cell(row, 0) : cell(row, width) : 2] = b"\1" * width
    _carve(maze, unvisited, cell(0, 0), random)

    if style == "looped":
        for _ in range(int(height * width * _LOOP_SHARE) + 1):
            row, column = random_below(height), random_below(width)
            if random() < 0.5 and column + 1 < width:
                maze.cells[cell(row, column) + 1] = OPEN
            elif row + 1 < height:
                maze.cells[cell(row, column) + maze.stride] = OPEN
    if style == "rooms":
        for _ in range(height * width // _CELLS_PER_ROOM + 1):
            tall, wide = min(height, 2 + random_below(2)), min(width, 2 + random_below(4))
            corner = cell(random_below(height - tall + 1), random_below(width - wide + 1))
            for start in range(corner, corner + (2 * tall - 1) * maze.stride, maze.stride):
                maze.cells[start : start + 2 * wide - 1] = bytes([OPEN]) * (2 * wide - 1)
    maze.start, maze.goals = cell(0, 0), (cell(height - 1, width - 1),)
    return maze


def _carve(maze: Grid, unvisited: bytearray, first: int, random: Callable[[], float]) -> None:
    """Carve the halls by a randomised depth-first search, which makes long winding corridors."""
    cells, steps = maze.cells, (2, -2, 2 * maze.stride, -2 * maze.stride)
    cells[first], unvisited[first] = OPEN, 0
    trail = [first]
    while trail:
        here = trail[-1]
        if choices := [here + step for step in steps if unvisited[here + step]]:
            there = choices[int(random() * len(choices))]
            cells[there] = cells[(here + there) // 2] = OPEN
            unvisited[there] = 0
            trail.append(there)
        else:
            trail.pop()
