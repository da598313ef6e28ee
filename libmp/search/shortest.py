"""Finds a shortest path, breadth-first or by A*. The menu calls both My Search. A step visits one new cell."""

from array import array
from collections import deque
from collections.abc import Iterator

from libmp.maze.grid import OPEN
from libmp.search.marks import DEAD_END, GOAL, PATH, SEEN, UNSEEN
from libmp.search.searcher import Searcher

_FIRST_MOVE = OPEN + 1  # moves are numbered from here, so that none is taken for WALL or OPEN
_MOVE_BITS = 3
_MOVE_MASK = (1 << _MOVE_BITS) - 1
_TOWARDS, _AMONG, _AWAY = 0, 1, 2  # the detour of a move, by where it leads as seen from the goals


class _Shortest(Searcher):
    """A search for a shortest path.

    `_entered_by` starts as the maze's cells. Once the best way into a cell is known, it holds that move's number.
    """

    title = "My Search"

    def _prepare(self) -> None:
        self._moves = tuple(enumerate(self.offsets, _FIRST_MOVE))
        self._entered_by = self.maze.cells.copy()

    def unmarked_trail(self) -> Iterator[int]:
        start, entered_by = self.start, self._entered_by
        offsets = dict(self._moves)
        position = self.here
        while position != start:
            yield position
            position -= offsets[entered_by[position]]

    def _stop_at(self, here: int, steps: int, exhausted: bool) -> None:
        """Record where a batch of steps has ended. If that is a goal, mark the path to it."""
        marks = self.marks
        self.visited += steps - self.steps
        self.here, self.steps = here, steps
        if marks[here] == GOAL:
            self.path = array("I", self.unmarked_trail())
            for position in self.path:
                marks[position] = PATH
            marks[here] = GOAL
            self.path.append(self.start)
            self.path.reverse()
        self.finished = self.found or exhausted


class BreadthFirst(_Shortest):
    """The breadth-first search, which visits cells in order of their distance from the start."""

    name = "breadth-first"

    def _prepare(self) -> None:
        super()._prepare()
        self._entered_by[self.start] = _FIRST_MOVE
        self._queue = deque([self.start])

    def _advance(self, steps: int) -> None:
        marks, entered_by, moves, queue = self.marks, self._entered_by, self._moves, self._queue
        here, step = self.here, self.steps
        last_step = step + steps
        while step < last_step and queue:
            step += 1
            here = queue.popleft()
            if marks[here] == GOAL:
                break
            marks[here] = DEAD_END
            for move, offset in moves:
                if entered_by[here + offset] == OPEN:
                    there = here + offset
                    entered_by[there] = move
                    queue.append(there)
                    if marks[there] == UNSEEN:
                        marks[there] = SEEN
        self._stop_at(here, step, exhausted=not queue)


class AStar(_Shortest):
    """The A* search. Its estimate is the distance to the box around the goals, which is as quick for many as for one.

    A move adds a detour of 0, 1 or 2 to the estimated path, so three stacks do a heap's work in constant time.
    An item on them is a position, shifted left over the number of the move that leads to it.
    """

    name = "A*"

    def _prepare(self) -> None:
        super()._prepare()
        rows, columns = zip(*map(self.maze.coordinates, self.maze.goals), strict=True)
        stride, height = self.maze.stride, self.maze.rows + 2
        self._detours = {
            1: _detours(stride, min(columns), max(columns), rising=True),
            -1: _detours(stride, min(columns), max(columns), rising=False),
            stride: _detours(height, min(rows), max(rows), rising=True),
            -stride: _detours(height, min(rows), max(rows), rising=False),
        }
        self._stacks = deque([array("I", [self.start << _MOVE_BITS | _FIRST_MOVE]), array("I"), array("I")])

    def _advance(self, steps: int) -> None:
        marks, entered_by, stacks, stride = self.marks, self._entered_by, self._stacks, self.maze.stride
        reversed_moves = [  # what is pushed last is tried first
            (move, offset, abs(offset) == 1, self._detours[offset]) for move, offset in reversed(self._moves)
        ]
        here, step, best = self.here, self.steps, stacks[0]
        last_step = step + steps
        while step < last_step:
            if not best:
                if not any(stacks):
                    break
                stacks.rotate(-1)
                best = stacks[0]
                continue
            item = best.pop()
            position = item >> _MOVE_BITS
            if entered_by[position] != OPEN:
                continue  # it was reached first by another way, as short or shorter
            step += 1
            here = position
            entered_by[here] = item & _MOVE_MASK
            if marks[here] == GOAL:
                break
            marks[here] = DEAD_END
            for move, offset, sideways, detours in reversed_moves:
                if entered_by[here + offset] == OPEN:
                    there = here + offset
                    detour = detours[here % stride if sideways else here // stride]
                    stacks[detour].append(there << _MOVE_BITS | move)
                    if marks[there] == UNSEEN:
                        marks[there] = SEEN
        self._stop_at(here, step, exhausted=not any(stacks))


def _detours(count: int, low: int, high: int, rising: bool) -> bytes:
    """Return the detour of a move from each of `count` rows or columns, when the goals lie from `low` to `high`."""
    towards, among, away = bytes([_TOWARDS]), bytes([_AMONG]), bytes([_AWAY])
    if rising:
        return towards * low + among * (high - low) + away * (count - high)
    return away * (low + 1) + among * (high - low) + towards * (count - high - 1)
