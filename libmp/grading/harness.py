"""The base of the harnesses, which each run the cases of one task on one submission."""

from typing import TYPE_CHECKING

from emu.check.rules import Level, Rules
from emu.cpu import NEVER
from emu.findings import Fault, Finding
from emu.pc.dos.console import STDERR, STDOUT
from emu.pc.machine import Machine, Setup, Stop
from emu.pc.video.frame import Frame
from emu.replay.backtrace import own_place
from emu.run.course import Course
from emu.toolchain.program import Program
from emu.x86.addresses import PAGE_SIZE
from libmp.assignment.cases import Case
from libmp.assignment.judges import mistake
from libmp.assignment.tasks import Task
from libmp.grading.budgets import RETRANSLATION_WORK, HostBudget
from libmp.grading.case_course import CaseCourse
from libmp.grading.case_ids import CaseId
from libmp.grading.results import case_heading
from libmp.grading.touched_pages import TouchedPages

if TYPE_CHECKING:
    from emu.run.session import Session

CHECKED_INSTRUCTIONS = 40_000  # of a failed case; a class has many


class WatchedMachine(Machine):
    """A machine that notes where each block of its code begins, and which memory it uses."""

    def __init__(self, program: Program, setup: Setup, block_starts: set[int]) -> None:
        self._block_starts = block_starts
        self.touched_pages = TouchedPages()
        super().__init__(program, setup)

    def run(self, until_tick: int = NEVER, until_time: int = NEVER, attended: bool = False) -> Stop | Fault | None:
        before = self.cpu.retranslations
        outcome = super().run(until_tick, until_time, attended)
        self.work += RETRANSLATION_WORK * (self.cpu.retranslations - before)
        return outcome

    def first_use(self, page: int, writing: bool) -> bool:
        self.touched_pages.add(range(page, page + PAGE_SIZE))  # after a read too, since it is not asked again
        return super().first_use(page, writing)

    def new_code(self, address: int) -> None:
        if self.process.exit_code is None:  # the CPU looks at what follows the exit, which is often data
            self._block_starts.add(address)
        super().new_code(address)


class Harness:
    """Prepares and runs one case at a time, within its budgets, and describes it for reports."""

    machine: Machine
    # Of the case that is prepared
    case_id: CaseId
    case: Case

    def __init__(self, task: Task) -> None:
        self.task, self.name = task, task.name
        self.block_starts: set[int] = set()  # over all the cases so far
        self.library_calls: set[str] = set()  # likewise
        self.has_recursed = False
        self.doubt = ""  # why a person should look, even if every case passes
        self.host_budget = HostBudget()  # the grader shares one among a submission's tasks

    def case_of(self, case_id: CaseId) -> Case:
        return self.task.cases_for(case_id.seed)[case_id.number - 1]

    def prepare(self, case_id: CaseId) -> None:
        """Put the machine at the first instruction."""
        raise NotImplementedError

    def open_session(self, case_id: CaseId, checks: Level) -> "Session":
        """Return a case for a person to watch or debug, at its first instruction."""
        from emu.run.session import Session

        self.prepare(case_id)
        return Session(self.course(), checks)

    def run(self) -> Fault | None:
        """Run a prepared case. Return what was wrong with it, if anything."""
        raise NotImplementedError

    def trace(self, fault: Fault) -> tuple[Fault, list[Finding]]:
        """Run a prepared case that has failed, with the checks on. Return the fault at its line, and the findings.

        It has failed already, so a finding never costs points.
        """
        raise NotImplementedError

    def course(self) -> Course:
        """Return the course under which a prepared case is played or debugged."""
        return CaseCourse(self, Course(self.machine))

    def adjusted(self, rules: Rules) -> Rules:
        """Return the checks' rules, with what they must know of how a prepared case starts."""
        return rules

    @property
    def instruction_budget(self) -> int:
        raise NotImplementedError

    @property
    def work_budget(self) -> int:
        """Return how much the library, the BIOS and DOS may do for the case."""
        raise NotImplementedError

    @property
    def is_work_budget_tight(self) -> bool:
        """Return whether the work budget is set for the grader's speed, so that a slow answer might pass it."""
        return self.work_budget > 0

    @property
    def printing_budget(self) -> int:
        """Return how many characters the case may print."""
        return self.host_budget.printed

    @property
    def has_flooded(self) -> bool:
        """Return whether the case has printed far more than it should."""
        written = self.machine.console.written
        return written[STDOUT] + written[STDERR] > self.printing_budget

    @property
    def tick_limit(self) -> int:
        """Return the instruction count at which to stop, which is 0 once any other budget is spent."""
        return 0 if self.machine.work > self.work_budget or self.has_flooded else self.instruction_budget

    @property
    def is_waiting(self) -> bool:
        """Return whether the case is blocked on a key. Polling does not count, since it may go with work."""
        return self.machine.waits_for_key

    def fault_in(self, outcome: Stop) -> Fault | None:
        """Return what is wrong with a case that has stopped in this way, if anything."""
        raise NotImplementedError

    def forbidden_use(self) -> tuple[str, int] | None:
        """Return the name and address of a forbidden instruction that the cases so far could reach."""
        if not self.task.forbidden:
            return None
        from libmp.grading.forbidden import find_forbidden

        return find_forbidden(self.machine, self.block_starts, self.task.forbidden)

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

    def placed(self, error: Fault) -> Fault:
        """Give a fault the instruction and the moment that the machine is at."""
        error.address, error.tick = own_place(self.machine), self.machine.cpu.ticks
        return error

    # For reports

    def describe_inputs(self, case: Case) -> str:
        raise NotImplementedError

    def describe_expected(self, case: Case) -> str:
        raise NotImplementedError

    def describe_reading_astray(self, fault: Fault) -> str:
        """Return a sentence if the last case's fault depends on memory that should play no part."""
        return ""

    def describe_leftovers(self) -> str:
        """Return a clause on what earlier calls have left in the submission's variables."""
        return ""

    def picture(self) -> tuple[list[str], list[str]]:
        """Return the rows and the legend of a picture of the case that has just failed."""
        return [], []

    def screen(self) -> Frame | None:
        """Return the screen of the case that has just failed, if the failure may be about that."""
        return None

    def introduction(self) -> str:
        """Return what to tell a person who opens the case."""
        case, case_id = self.case, self.case_id
        lines = [case_heading(str(case_id), case.title, self.describe_inputs(case))]
        if expected := self.describe_expected(case):
            lines.append(f"It expects: {expected}")
        if case.earlier_calls:
            lines.append(
                f"Your variables start as the call before left them. To see that one: --case {case_id.previous}"
            )
        return "\n".join(lines)

    def news(self) -> str:
        """Return the verdict for a person who is watching, or "" until there is one."""
        raise NotImplementedError

    def good_news(self, ending: str) -> str:
        """Say that the result is right, and name any rule of the task that the case has broken all the same."""
        right = f"{self.name} has {ending} with the right result"
        if found := self.forbidden_use():
            place = self.machine.program.source_map.place(found[1])
            return f"{right}, but it uses `{found[0]}`, which is forbidden, at {place}."
        if self.task.recursive and not self.has_recursed:
            return f"{right}, and did not call itself. If it does so in no case, it is not recursive."
        return f"{self.name} has {ending}, and passes {self.case_id}."
