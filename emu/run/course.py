"""The one extension point: what a course adds to a run, its display and its debugger.

This base class adds nothing. Each launch makes one Course, for its own machine.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from emu.check.contracts import Contract
from emu.check.rules import Rules
from emu.cpu import NEVER
from emu.errors import UserError
from emu.findings import Fault
from emu.pc.machine import DOSBOX_MIPS, Machine
from emu.pc.video.frame import Frame
from emu.x86.conventions import NEAR, Convention

Span = tuple[str, int]  # text, and its colour attribute


class Diagram(NamedTuple):
    """A picture of the course's own data. The debugger shows it beside the source, and has a command of its name."""

    name: str
    help: str
    caption: str  # for the command; the picture's title goes in place of {}
    draw: Callable[[int, int], tuple[str, Frame]]  # returns a title, and a picture within so many columns and rows


class Course:
    """A run with no course. A subclass overrides whichever of these it needs."""

    mips = DOSBOX_MIPS  # the speed that its programs were written for
    more_keys: tuple[str, ...] = ()  # rows of help on keys. If there are any, the status bar is brief until F8

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    # For the run

    @property
    def tick_limit(self) -> int:
        """The instruction count at which the run ends as a failure, as a grading case's does."""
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
        return Rules(self.contracts())

    def contracts(self) -> list[Contract]:
        """Return which registers each of the program's routines must keep."""
        return []

    # For the debugger

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        """Have the library, or else the program, supply these routines. Return whether the library supplies each.

        With no names, nothing changes, and the answer is for every routine.
        """
        raise UserError("this program has no routines that a library can supply")

    def convention(self, address: int) -> Convention:
        """Return how the debugger's `call` must call the routine at an address."""
        return NEAR

    def prepare_call(self, address: int) -> None:
        """Set the registers that the routine at an address counts on, before the debugger's `call` runs it."""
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

    def diagram(self) -> Diagram | None:
        return None
