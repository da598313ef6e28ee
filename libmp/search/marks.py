"""The marks that a search writes on its copy of the maze, such as "seen" and "dead end", and how each is shown."""

from collections.abc import Iterator

from libmp.maze.grid import Alphabet, Grid
from libmp.maze.writer import marked_cells

# In this order, one comparison tells the cells that a searcher may still enter: those above PATH.
WALL, START, DEAD_END, PATH, GOAL, SEEN, UNSEEN, SEARCHER = range(8)
CHARACTERS = "1*#+$~0?"
BLOCKS = ("██", "S ", "··", "++", "E ", "~~", "  ", "??")  # two columns make a cell about square

_MARKS = Alphabet(*(bytes([mark]) for mark in (WALL, UNSEEN, START, GOAL)))
_TO_CHARACTERS = bytes.maketrans(bytes(range(len(CHARACTERS))), CHARACTERS.encode())


def fresh_marks(maze: Grid) -> bytearray:
    """Return the marks of a maze that is not yet searched, laid out as `maze.cells`."""
    return marked_cells(maze, _MARKS)


def as_characters(marks: bytes | bytearray) -> str:
    return marks.translate(_TO_CHARACTERS).decode()


def walled_rows(maze: Grid, marks: bytearray) -> Iterator[bytearray]:
    """Return the rows with the outer wall, as a maze is always shown."""
    return (marks[first : first + maze.stride] for first in range(0, len(marks), maze.stride))
