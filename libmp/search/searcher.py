"""The base class of the three searches."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator

from libmp.maze.grid import OPEN, Grid
from libmp.search.marks import GOAL, START, fresh_marks

DIRECTIONS = {"R": "right", "L": "left", "U": "up", "D": "down"}
HANDOUT_ORDER = "RLUD"
BATCH = 20_000  # steps that take about a hundredth of a second


class Searcher(ABC):
    """A search that can stop after any step, so the animation and the reports run the same code.

    Long lists of positions are arrays, which take a tenth of a list's memory.
    """

    title: str  # in the menu
    name: str  # of the algorithm

    def __init__(self, maze: Grid, order: str = HANDOUT_ORDER) -> None:
        """Stand on the start. `order` has the letters of DIRECTIONS, the first to be tried first."""
        assert maze.start is not None
        offsets = {"R": 1, "L": -1, "U": -maze.stride, "D": maze.stride}
        self.maze = maze
        self.offsets = tuple(offsets[letter] for letter in order)
        self.marks = fresh_marks(maze)
        self.start = self.here = maze.start
        self.open_cells = maze.cells.count(OPEN)
        self.path = array("I")  # empty until a goal is reached
        self.visited = 0  # different cells stood on, with the start and the goal
        self.finished = False

        # The searcher enters the start as it would any cell, but that is not counted as a step.
        self.steps = -1
        self._prepare()
        if maze.start in maze.goals:
            self.marks[maze.start] = GOAL
        self._advance(1)
        self.marks[maze.start] = START

    @property
    def found(self) -> bool:
        return bool(self.path)

    def advance(self, steps: int) -> None:
        if not self.finished:
            self._advance(steps)

    def run(self) -> None:
        while not self.finished:
            self._advance(BATCH)

    def unmarked_trail(self) -> Iterator[int]:
        """Yield the way back from `here` to the start, where `marks` does not show it."""
        return iter(())

    @abstractmethod
    def _prepare(self) -> None:
        """Make the start the next cell to be entered."""

    @abstractmethod
    def _advance(self, steps: int) -> None:
        """Take this many steps, which is at least one, or fewer if the search ends."""
