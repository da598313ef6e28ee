"""My Search: two ways to a shortest path. A step visits one new cell."""

from array import array
from collections import deque
from collections.abc import Iterator

from libmp.maze.grid import OPEN
from libmp.search.marks import DEAD_END, GOAL, PATH, SEEN, UNSEEN
from libmp.search.searcher import Searcher

_FIRST_MOVE = OPEN + 1
_MOVE_BITS = 3


class _Shortest(Searcher):
    """`_entries` starts as the maze's cells. Once the best way into a cell is known, it holds that move's number."""

    title = "My Search"

    def _prepare(self) -> None:
        self._moves = tuple(enumerate(self.offsets, _FIRST_MOVE))
        self._entries = self.maze.cells.copy()

    def unmarked_trail(self) -> Iterator[int]:
        position, start, entries, offsets = self.here, self.start, self._entries, dict(self._moves)
        while position != start:
            yield position
            position -= offsets[entries[position]]

    def _stop_at(self, here: int, steps: int, exhausted: bool) -> None:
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
    name = "breadth-first"

    def _prepare(self) -> None:
        super()._prepare()
        self._entries[self.start] = _FIRST_MOVE
        self._queue = deque([self.start])

    def _advance(self, steps: int) -> None:
        marks, entries, moves, queue = self.marks, self._entries, self._moves, self._queue
        here, step = self.here, self.steps
        last_step = step + steps
        while step < last_step and queue:
            step += 1
            here = queue.popleft()
            if marks[here] == GOAL:
                break
            marks[here] = DEAD_END
            for move, offset in moves:
                if entries[here + offset] == OPEN:
                    there = here + offset
                    entries[there] = move
                    queue.append(there)
                    if marks[there] == UNSEEN:
                        marks[there] = SEEN
        self._stop_at(here, step, exhausted=not queue)


class AStar(_Shortest):
    """The estimate is the distance to the box around the goals, which costs the same for any number of them.

    A move adds a detour of 0, 1 or 2 to the estimated path, so three stacks do a heap's work in constant time.
    An item on them is a position, shifted left over the number of the move that leads to it.
    """

    name = "A*"

    def _prepare(self) -> None:
        super()._prepare()
        rows, columns = zip(*map(self.maze.coordinates, self.maze.goals), strict=True)
        self._detours = {
            offset: _detours(count + 2, min(places), max(places), offset > 0)
            for unit, count, places in ((1, self.maze.columns, columns), (self.maze.stride, self.maze.rows, rows))
            for offset in (unit, -unit)
        }
        self._stacks = deque([array("I", [self.start << _MOVE_BITS | _FIRST_MOVE]), array("I"), array("I")])

    def _advance(self, steps: int) -> None:
        marks, entries, stacks, stride = self.marks, self._entries, self._stacks, self.maze.stride
        last_first = [(move, offset, abs(offset) == 1, self._detours[offset]) for move, offset in self._moves[::-1]]
        here, step, best, move_mask = self.here, self.steps, stacks[0], (1 << _MOVE_BITS) - 1
        last_step = step + steps
        while step < last_step:
            if not best:
                if not any(stacks):
                    break
                stacks.rotate(-1)
                best = stacks[0]
            elif entries[(item := best.pop()) >> _MOVE_BITS] == OPEN:
                step += 1
                here = item >> _MOVE_BITS
                entries[here] = item & move_mask
                if marks[here] == GOAL:
                    break
                marks[here] = DEAD_END
                for move, offset, sideways, detours in last_first:
                    if entries[here + offset] == OPEN:
                        there = here + offset
                        detour = detours[here % stride if sideways else here // stride]
                        stacks[detour].append(there << _MOVE_BITS | move)
                        if marks[there] == UNSEEN:
                            marks[there] = SEEN
        self._stop_at(here, step, exhausted=not any(stacks))


def _detours(count: int, low: int, high: int, rising: bool) -> bytes:
    """For a move from each row or column: 0 towards the goals from `low` to `high`, 1 among them, and 2 away."""
    among = b"\1" * (high - low)
    if rising:
        return b"\0" * low + among + b"\2" * (count - high)
    return b"\2" * (low + 1) + among + b"\0" * (count - high - 1)
