"""Tells a client how a slow operation is getting on, so that nobody faces a silent debugger."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import perf_counter

from emu.events import Event

_FIRST_REPORT, _REPORT_INTERVAL = 0.5, 0.2  # seconds


class Progress:
    """Passes on the reports of an operation, a few times a second, once that has proved slow."""

    def __init__(self) -> None:
        self.reported: Event[[str]] = Event()  # with a line such as "Searching: 35% of the past", or "" to remove it
        self._next_report = inf
        self._is_showing = False

    @contextmanager
    def operation(self) -> Iterator[None]:
        """Count all that is done inside the `with` as one operation."""
        is_outermost = self._next_report == inf
        if is_outermost:
            self._next_report = perf_counter() + _FIRST_REPORT
        try:
            yield
        finally:
            if is_outermost:
                self._next_report = inf
                self.clear()

    def report(self, text: str) -> None:
        """Have the client show this line, if a report is due."""
        if perf_counter() >= self._next_report:
            self._next_report, self._is_showing = perf_counter() + _REPORT_INTERVAL, True
            self.reported.emit(text)

    def clear(self) -> None:
        """Have the client remove the last report, if it is showing one."""
        if self._is_showing:
            self._is_showing = False
            self.reported.emit("")
