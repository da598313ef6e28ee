"""Writes a maze as text. The outer wall that `Maze` adds is never saved."""

from libmp.maze.grid import OPEN, WALL, Maze
from libmp.maze.reading import HASHES, Alphabet


def marked_cells(maze: Maze, alphabet: Alphabet) -> bytearray:
    """The maze in an alphabet's first choice of characters, laid out as `maze.cells`."""
    cells = maze.cells.translate(bytes.maketrans(bytes([WALL, OPEN]), alphabet.walls[:1] + alphabet.floors[:1]))
    for goal in maze.goals if alphabet.goals else ():
        cells[goal] = alphabet.goals[0]
    if maze.start is not None and alphabet.starts:
        cells[maze.start] = alphabet.starts[0]
    return cells


def as_hashes(maze: Maze) -> bytes:
    return b"".join(row + b"\n" for row in maze.inner_rows(marked_cells(maze, HASHES)))
