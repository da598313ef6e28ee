"""The one extension point: what a course adds to a run, its display and its debugger.

This base class adds nothing. Each launch makes one Course, for its own machine.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from emu.check.contracts import Contract
from emu.check.rules import Rules
from emu.cpu import NEVER
from emu.errors import UserError
from emu.findings import Fault, Finding
from emu.pc.machine import DOSBOX_MIPS, Machine
from emu.pc.video.frame import Frame
from emu.x86.conventions import NEAR, Convention

Span = tuple[str, int]  # text, and its colour attribute


class Diagram(NamedTuple):
    """A picture of the course's own data, which the debugger's command of the same name shows."""

    name: str
    help: str
    draw: Callable[[], tuple[Frame, str]]  # with a caption


class Course:
    """A run with no course. A subclass overrides whichever of these it needs."""

    mips = DOSBOX_MIPS  # the speed that its programs were written for
    more_keys: tuple[str, ...] = ()  # rows of help on keys. If there are any, the status bar is brief until F8

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    # For the run

    @property
    def tick_limit(self) -> int:
        return NEVER

    def overrun(self) -> Fault:
        """Return the fault to report at `tick_limit`."""
        raise NotImplementedError

    def may_get_keys(self, has_display: bool) -> bool:
        """Return whether waiting for a key lets time pass. If not, it ends the run."""
        return has_display

    def explain(self, fault: Fault) -> Fault:
        """Add what only the course knows to a fault that is about to be shown."""
        return fault

    def report(self) -> dict[str, Any]:
        """Return the course's own fields of `run --json`."""
        return {}

    # For the display

    def picture(self) -> Frame:
        """Return the screen as a display shows it. A course may make it plainer, or close in on a part."""
        return self.machine.video.frame()

    def status_rows(self) -> list[list[Span]]:
        """Return what the status bar below the screen shows."""
        return []

    def introduction(self) -> str:
        """Return what to say before the program starts."""
        return ""

    def news(self) -> str:
        """Return a line worth the player's attention, if there is one."""
        if self.machine.prompt.is_showing:
            return "The program stays resident."
        return ""

    def hotkey(self, name: str) -> bool:
        """Act on a function key. Return False to leave it to the program."""
        return False

    # For the checks

    def rules(self) -> Rules:
        return Rules(self.contracts(), self.inspect)

    def contracts(self) -> list[Contract]:
        return []

    def inspect(self) -> Finding | None:
        """Return a finding about any variable that is wrong, as a routine with a contract is called or returns."""
        return None

    # For the debugger

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        """Change who supplies these routines. Return, for each or with none for all, whether the library does."""
        raise UserError("this program has no routines that a library can supply")

    def convention(self, address: int) -> Convention:
        """Return how `call` must call the routine there."""
        return NEAR

    def prepare_call(self, address: int) -> None:
        """Set what the routine there can count on, before `call` runs it."""
        regs, program = self.machine.regs, self.machine.program
        if regs.ds == program.psp_segment and regs.cs != regs.ds:  # the program has not yet set it
            regs.ds = regs.es = next(self._variable_segments(), regs.cs)

    def _variable_segments(self) -> Iterator[int]:
        program = self.machine.program
        for label in program.source_map.labels.values():
            line = program.source_map.line_at(label.address)
            if line and line.is_data and label.segment != program.stack[0]:
                yield label.segment

    def meaning(self, subject: str | int, value: int) -> str:
        """Return what a value means in a register (by name) or in memory (by address)."""
        return ""

    def panel(self, columns: int, rows: int) -> tuple[str, Frame] | None:
        """Return a title and a picture to show beside the source."""
        return None

    def diagrams(self) -> list[Diagram]:
        return []
