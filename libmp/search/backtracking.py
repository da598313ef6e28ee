"""Finds a path depth-first, with an explicit stack, as the course's handout does. The menu calls it Search."""

from array import array

from libmp.search.marks import DEAD_END, GOAL, PATH, SEEN
from libmp.search.searcher import Searcher


class Backtracking(Searcher):
    """The depth-first search. A step is one pop.

    The stack can hold a cell twice, once as a move not taken and later as part of the path, and it can hold goals
    that were passed by. So the path is not sifted out of it at the end, but kept beside it in `_route`.
    """

    title = "Search"
    name = "depth-first"

    def _prepare(self) -> None:
        self._stack = array("I", [self.start])
        self._route = array("I")
        self.marks[self.start] = SEEN

    def _advance(self, steps: int) -> None:
        marks, stack, route = self.marks, self._stack, self._route  # locals are quicker to reach
        reversed_offsets = self.offsets[::-1]  # what is pushed last is tried first
        here, visited, step = self.here, self.visited, self.steps
        last_step = step + steps
        while step < last_step and stack:
            step += 1
            here = stack.pop()
            mark = marks[here]
            if mark == SEEN:
                marks[here] = PATH
                visited += 1
                route.append(here)
                stack.append(here)
                for offset in reversed_offsets:  # the handout's StackPossibles
                    if marks[here + offset] > PATH:  # GOAL, SEEN or UNSEEN
                        there = here + offset
                        stack.append(there)
                        if marks[there] != GOAL:
                            marks[there] = SEEN
            elif mark == PATH:
                marks[here] = DEAD_END
                route.pop()
            elif mark == GOAL:
                visited += 1
                route.append(here)
                self.path = route
                break
        self.here, self.visited, self.steps = here, visited, step
        self.finished = self.found or not stack
