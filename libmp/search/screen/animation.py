"""Runs a search at the pace that the user has chosen."""

from math import inf
from time import perf_counter

from libmp.search.report import statistics
from libmp.search.searcher import BATCH, Searcher

_FRAME_SECONDS = 1 / 30


class Animation:
    """A search on the screen, which can be paused, stepped or skipped to its end."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher = searcher
        self.paused = False
        self._skipping = False
        self._last_step_time = perf_counter()
        self._working_seconds = 0.0

    @property
    def statistics(self) -> list[str]:
        """Return the search's figures. Its time leaves out the delays and the drawing."""
        return [*statistics(self.searcher), f"{self._working_seconds * 1000:.1f} ms"]

    def toggle_pause(self) -> None:
        self.paused, self._skipping = not self.paused, False
        self.restart_clock()

    def single_step(self) -> None:
        self.paused, self._skipping = True, False
        self._advance(1)

    def skip_to_end(self) -> None:
        self.paused, self._skipping = False, True

    def restart_clock(self) -> None:
        """Forget time in which the search stood still, or ran at another speed."""
        self._last_step_time = perf_counter()

    def seconds_to_wait(self, delay: float) -> float:
        """Return how long the program may wait for a key before it calls `catch_up`."""
        if self.paused or self.searcher.finished:
            return inf
        if self._skipping or not delay:
            return 0
        return max(0, self._last_step_time + max(delay, _FRAME_SECONDS) - perf_counter())

    def catch_up(self, delay: float) -> None:
        """Take the steps that are due, or without a delay as many as fit in one frame."""
        now = perf_counter()
        if self.paused:
            return
        if self._skipping or not delay:
            while not self.searcher.finished and perf_counter() < now + _FRAME_SECONDS:
                self._advance(BATCH)
        elif (elapsed := now - self._last_step_time) >= delay:
            # After a stall, such as Ctrl-Z, the search goes on from where it was and does not leap.
            self._advance(max(1, int(min(elapsed, 2 * _FRAME_SECONDS) / delay)))
            self._last_step_time = now - elapsed % delay

    def _advance(self, steps: int) -> None:
        began = perf_counter()
        self.searcher.advance(steps)
        self._working_seconds += perf_counter() - began
