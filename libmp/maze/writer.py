"""Writes a maze as text. The outer wall that `Grid` adds is never saved."""

from collections.abc import Callable
from itertools import cycle

from emu.errors import UserError
from libmp.maze.grid import DIGITS, HASHES, MICROMOUSE, MOVING_AI, OPEN, WALL, Alphabet, Grid


def marked_cells(maze: Grid, alphabet: Alphabet) -> bytearray:
    """Return the maze in an alphabet's first choice of characters, laid out as `maze.cells`."""
    cells = maze.cells.translate(bytes.maketrans(bytes([WALL, OPEN]), alphabet.walls[:1] + alphabet.floors[:1]))
    if alphabet.goals:
        for goal in maze.goals:
            cells[goal] = alphabet.goals[0]
    if maze.start is not None and alphabet.starts:
        cells[maze.start] = alphabet.starts[0]
    return cells


def as_hashes(maze: Grid) -> bytes:
    """Write a `#` maze. Halls are dots if any lies at the end of a row, where an editor could trim a space away."""
    cells = marked_cells(maze, HASHES)
    first_column, last_column = cells[1 :: maze.stride], cells[maze.columns :: maze.stride]
    if b" " in first_column or b" " in last_column:
        cells = cells.replace(b" ", b".")
    return _lines(maze, cells)


def as_digits(maze: Grid) -> bytes:
    return b"%d %d\n" % (maze.rows, maze.columns) + _lines(maze, marked_cells(maze, DIGITS))


def as_moving_ai(maze: Grid) -> bytes:
    header = b"type octile\nheight %d\nwidth %d\nmap\n" % (maze.rows, maze.columns)
    return header + _lines(maze, marked_cells(maze, MOVING_AI))


def as_micromouse(maze: Grid) -> bytes:
    """Write a contest's drawing, or raise a UserError if the maze is not a grid of cells with walls between them."""
    _check_contest_grid(maze)
    lines = []
    for row, has_posts in zip(maze.inner_rows(marked_cells(maze, MICROMOUSE)), cycle((True, False))):
        line = bytearray(b" " * (2 * maze.columns - 1))
        if has_posts:  # a post every four characters, and three dashes for each wall between
            line[::4] = row[::2]
            line[1::4] = line[2::4] = line[3::4] = row[1::2].replace(b"o", b"-")
        else:
            line[::2] = row.replace(b"o", b"|")
        lines.append(line + b"\n")
    return b"".join(lines)


WRITERS: dict[str, Callable[[Grid], bytes]] = {
    "hashes": as_hashes,
    "digits": as_digits,
    "micromouse": as_micromouse,
    "movingai": as_moving_ai,
}


def _lines(maze: Grid, cells: bytearray) -> bytes:
    return b"".join(row + b"\n" for row in maze.inner_rows(cells))


def _check_contest_grid(maze: Grid) -> None:
    """Refuse a maze that micromouse text cannot hold, since it has walls only between cells."""

    def refuse(problem: str) -> UserError:
        return UserError(f"micromouse text cannot hold this maze: {problem}")

    if min(maze.rows, maze.columns) < 3 or maze.rows % 2 == 0 or maze.columns % 2 == 0:
        raise refuse(f"it needs odd numbers of rows and columns, from 3 up, and this is {maze.rows} by {maze.columns}")
    for number, row in enumerate(maze.inner_rows(), 1):
        if number % 2 == 1 and (index := row[::2].find(OPEN)) >= 0:
            raise refuse(f"({number},{2 * index + 1}) is open, where a post must be")
        if number % 2 == 0 and (index := row[1::2].find(WALL)) >= 0:
            raise refuse(f"({number},{2 * index + 2}) is a wall, where a cell must be")
    for row_number, column in map(maze.coordinates, filter(None, (maze.start, *maze.goals))):
        if row_number % 2 or column % 2:
            raise refuse(f"the start or goal at ({row_number},{column}) is not in the middle of a cell")
