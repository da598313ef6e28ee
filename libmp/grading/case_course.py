"""Lets a person play or debug one grading case."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from emu.check.rules import Rules
from emu.errors import UserError
from emu.findings import Fault, Kind
from emu.pc.video.frame import Frame
from emu.run.course import Course, Diagram, Span
from emu.x86.conventions import Convention

if TYPE_CHECKING:
    from libmp.grading.harness import Harness

_BRIGHT = 0x8F


class CaseCourse(Course):
    """The course of an ordinary run, under the limits and with the verdict of a case that is prepared."""

    def __init__(self, harness: "Harness", ordinary: Course, has_picture: bool = True) -> None:
        super().__init__(harness.machine)
        self.harness, self._ordinary = harness, ordinary
        self.has_picture = has_picture  # whether a display would have anything to show

    @property
    def tick_limit(self) -> int:
        return self.harness.tick_limit

    def overrun(self) -> Fault:
        return self.harness.overrun()

    def may_get_keys(self, has_display: bool) -> bool:
        return not self.harness.is_waiting  # as for the grader, which presses none

    def explain(self, fault: Fault) -> Fault:
        return replace(fault, routine=self.harness.name) if fault.kind is Kind.MISTAKE else fault

    def status_rows(self) -> list[list[Span]]:
        lines = [part for line in self.introduction().splitlines()[:2] for part in wrap(line, 78, max_lines=2)]
        return [[(f" {line}", _BRIGHT)] for line in lines]

    def introduction(self) -> str:
        return self.harness.introduction()

    def news(self) -> str:
        return self.harness.news()

    def rules(self) -> Rules:
        return self.harness.adjusted(Rules(self._ordinary.contracts(), self._ordinary.inspect))

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        if names:
            raise UserError("in a grading case, the library supplies every routine but the one being graded")
        return self._ordinary.swap(names, to_library)

    # The rest is as in an ordinary run.

    def report(self) -> dict[str, Any]:
        return self._ordinary.report()

    def picture(self) -> Frame:
        return self._ordinary.picture()

    def convention(self, address: int) -> Convention:
        return self._ordinary.convention(address)

    def prepare_call(self, address: int) -> None:
        self._ordinary.prepare_call(address)

    def meaning(self, subject: str | int, value: int) -> str:
        return self._ordinary.meaning(subject, value)

    def panel(self, columns: int, rows: int) -> tuple[str, Frame] | None:
        return self._ordinary.panel(columns, rows)

    def diagrams(self) -> list[Diagram]:
        return self._ordinary.diagrams()
