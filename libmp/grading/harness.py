"""The base of the harnesses, which each run the cases of one task on one submission, and the budgets of a case.

Every budget is a count, so no grade depends on the computer's speed. The limits on work and printing make a runaway
submission cheap to grade. Work is what the library, the BIOS and DOS do, in the units of `Machine.charge`.
"""

from dataclasses import replace
from textwrap import wrap
from typing import TYPE_CHECKING

from emu.check.rules import Level
from emu.cpu import NEVER
from emu.events import Event
from emu.findings import Fault, Finding, Kind
from emu.pc.device import MILLISECOND
from emu.pc.dos.console import STDERR, STDOUT
from emu.pc.machine import Machine, Setup, Stop
from emu.replay.backtrace import own_place
from emu.run.course import Course, Span
from emu.toolchain.program import Program
from emu.x86.addresses import PAGE_SIZE
from libmp.assignment.cases import Case, CaseId
from libmp.assignment.judges import mistake
from libmp.assignment.tasks import Task
from libmp.grading.results import Failure, case_heading

if TYPE_CHECKING:
    from emu.run.runner import Session

CHECKED_INSTRUCTIONS = 40_000  # of a failed case; a class has many
# Where nothing is timed, the clock is slow to read. A delay that polls it then takes few calls.
UNTIMED_CLOCK_READING = 2 * MILLISECOND

_WORK = 8_000_000  # about 100,000 calls of DOS or the BIOS
_GRAPHICS_WORK = 4_000_000  # more in a graphics mode, so that 640 by 480 pixels can be filled through the BIOS
_RETRANSLATION_WORK = 400  # for each block of code that a program rewrites and runs again
_PRINTED = 32_000  # characters, beyond those of the answer
_WORK_PER_MS, _PRINTED_PER_MS = 20_000, 200  # more for each millisecond that a scenario lets pass
_AFTER_A_RUNAWAY = 10  # the limits are then divided by this
_BRIGHT = 0x8F


class WatchedMachine(Machine):
    """A machine that notes where each block of its code begins, and tells which pages of memory it uses."""

    def __init__(self, program: Program, setup: Setup, block_starts: set[int]) -> None:
        self._block_starts = block_starts
        self.page_used = Event[[range]]()
        super().__init__(program, setup)

    def run(self, until_tick: int = NEVER, until_time: int = NEVER, attended: bool = False) -> Stop | Fault | None:
        before = self.cpu.retranslations
        outcome = super().run(until_tick, until_time, attended)
        self.work += _RETRANSLATION_WORK * (self.cpu.retranslations - before)
        return outcome

    def first_use(self, page: int, writing: bool) -> bool:
        self.page_used.emit(range(page, page + PAGE_SIZE))  # after a read too, since it is not asked again
        return super().first_use(page, writing)

    def new_code(self, address: int) -> None:
        if self.process.exit_code is None:  # the CPU looks at what follows the exit, which is often data
            self._block_starts.add(address)
        super().new_code(address)


class Harness(Course):
    """Prepares and runs one case at a time, within its budgets, and describes it for reports.

    It is the `Course` of the prepared case, so a person who plays or debugs that meets the same limits and verdict.
    """

    # Of the case that is prepared
    case_id: CaseId
    case: Case

    ending = "ended"  # what a case has done, once it is over
    has_picture = True  # whether a display would have anything to show

    def __init__(self, task: Task) -> None:
        self.task, self.name = task, task.name
        self.block_starts: set[int] = set()  # of all the code that the cases so far have run
        self.library_calls: set[str] = set()  # likewise
        self.has_recursed = False
        self.doubt = ""  # why a person should look, even if every case passes
        self.runaways: set[str] = set()  # the tasks that have run away; the grader shares one set in a submission

    def case_of(self, case_id: CaseId) -> Case:
        return self.task.cases_for(case_id.seed)[case_id.number - 1]

    # Running a case

    def prepare(self, case_id: CaseId) -> None:
        """Put the machine at the first instruction of a case."""
        raise NotImplementedError

    def run(self) -> Fault | None:
        """Run the prepared case. Return what was wrong with it, if anything."""
        raise NotImplementedError

    def trace(self, fault: Fault) -> tuple[Fault, list[Finding]]:
        """Run a prepared case that has failed, with the checks on. Return the fault at its line, and the findings.

        It has failed already, so a finding never costs points.
        """
        raise NotImplementedError

    def fault_in(self, outcome: Stop) -> Fault | None:
        """Return what is wrong with a case that has stopped in this way, if anything."""
        raise NotImplementedError

    def placed(self, error: Fault) -> Fault:
        """Give a fault the instruction and the moment that the machine is at."""
        error.address, error.tick = own_place(self.machine), self.machine.cpu.ticks
        return error

    @property
    def is_waiting(self) -> bool:
        """Whether the case is blocked on a key. Polling does not count, since it may go with work."""
        return self.machine.waits_for_key

    def forbidden_use(self) -> tuple[str, int] | None:
        """Return the name and address of a forbidden instruction that the cases so far could reach."""
        if not self.task.forbidden:
            return None
        from libmp.assignment.forbidden import find_forbidden

        return find_forbidden(self.machine, self.block_starts, self.task.forbidden)

    # Budgets

    @property
    def instruction_budget(self) -> int:
        raise NotImplementedError

    @property
    def work_budget(self) -> int:
        raise NotImplementedError

    def usual_work(self, in_graphics: bool, waited_ms: int = 0) -> int:
        """Return the grader's own limit on a case's work, which is set for speed."""
        return self._allowance(_WORK, (_GRAPHICS_WORK if in_graphics else 0) + _WORK_PER_MS * waited_ms)

    def usual_printing(self, waited_ms: int = 0) -> int:
        """Return how many characters a case may print."""
        return self._allowance(_PRINTED, _PRINTED_PER_MS * waited_ms)

    def _allowance(self, basic: int, extra: int) -> int:
        """Return a limit, which shrinks once a case has run away, as others are then likely to.

        A right task may need all of the `extra` for its pixels or waits, so only its own runaway shrinks that.
        """
        if self.name in self.runaways:
            extra //= _AFTER_A_RUNAWAY
        return (basic // _AFTER_A_RUNAWAY if self.runaways else basic) + extra

    @property
    def is_work_budget_tight(self) -> bool:
        """Whether a right but slow answer might go over the work budget."""
        return self.work_budget > 0

    @property
    def has_flooded(self) -> bool:
        """Whether the case has printed far more than it should."""
        written = self.machine.console.written
        return written[STDOUT] + written[STDERR] > self.usual_printing(self.waited_ms)

    @property
    def waited_ms(self) -> int:
        """The emulated time that the case has been asked to let pass."""
        return 0

    @property
    def tick_limit(self) -> int:
        """The instruction count at which to stop, which is 0 once any other budget is spent."""
        return 0 if self.machine.work > self.work_budget or self.has_flooded else self.instruction_budget

    def overrun(self) -> Fault:
        """Return the fault of a case that has spent one of its budgets."""
        summary, doubt = "never ends", ""
        if self.has_flooded:
            detail = "it was still running, in an endless loop, after printing far more than its job takes"
        elif not self.tick_limit:
            detail = "it was still running, in an endless loop, after far more calls and waits than its job takes"
            if self.is_work_budget_tight:
                doubt = f"{self.name} was stopped as endless, and may only be very slow."
        elif self.task.budget:
            summary = "went over its budget"
            detail = f"it may take {self.task.budget:,} instructions, and was still running after those"
        else:
            detail = f"it was still running, in an endless loop, after {self.tick_limit:,} instructions"
        return self.placed(mistake(summary, detail, used_up_budget=True, doubt=doubt))

    # For reports

    def describe(self, case: Case) -> tuple[str, str]:
        """Return a case's inputs and what it expects, in words."""
        raise NotImplementedError

    def illustrate(self, failure: Failure) -> None:
        """Add to a failure what the machine shows of it, such as the screen, before the case is run again."""

    def describe_reading_astray(self, fault: Fault) -> str:
        """Return a sentence if the last case's fault depends on memory that should play no part."""
        return ""

    # For a person who plays or debugs a case

    def open_session(self, case_id: CaseId, checks: Level) -> "Session":
        """Return a session of a case, at the moment from which a person is to look into it."""
        raise NotImplementedError

    @property
    def is_over(self) -> bool:
        """Whether the case has come as far as its verdict."""
        raise NotImplementedError

    def introduction(self) -> str:
        case, case_id = self.case, self.case_id
        inputs, expected = self.describe(case)
        lines = [case_heading(str(case_id), case.title, inputs)]
        if expected:
            lines.append(f"It expects: {expected}")
        if case.earlier_calls:
            lines.append(
                f"Your variables start as the call before left them. To see that one: --case {case_id.previous}"
            )
        return "\n".join(lines)

    def status_rows(self) -> list[list[Span]]:
        lines = [part for line in self.introduction().splitlines()[:2] for part in wrap(line, 78, max_lines=2)]
        return [[(f" {line}", _BRIGHT)] for line in lines]

    def news(self) -> str:
        """Return the verdict, with any rule of the task that a right result has broken, or "" until there is one."""
        if not self.is_over:
            return ""
        if fault := self.fault_in(Stop.WAITING if self.machine.process.exit_code is None else Stop.EXITED):
            return self.verdict_text(fault)
        right = f"{self.name} has {self.ending} with the right result"
        if found := self.forbidden_use():
            place = self.machine.program.source_map.place(found[1])
            return f"{right}, but it uses `{found[0]}`, which is forbidden, at {place}."
        if self.task.recursive and not self.has_recursed:
            return f"{right}, and did not call itself. If it does so in no case, it is not recursive."
        return f"{self.name} has {self.ending}, and passes {self.case_id}."

    def verdict_text(self, fault: Fault) -> str:
        """Return a fault as a sentence about the task."""
        return f"{self.name} {'' if fault.kind is Kind.MISTAKE else 'crashed: '}{fault.wording}."

    def may_get_keys(self, has_display: bool) -> bool:
        return not self.is_waiting  # as for the grader, which presses none

    def explain(self, fault: Fault) -> Fault:
        return replace(fault, routine=self.name) if fault.kind is Kind.MISTAKE else fault
