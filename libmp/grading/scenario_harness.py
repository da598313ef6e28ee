"""Plays one case of a scenario on a submission's program."""

from emu.check.rules import Level, Rules
from emu.cpu import NEVER
from emu.debug.evaluator import UnknownSymbol
from emu.findings import Fault, Finding, Kind
from emu.pc.device import MILLISECOND
from emu.pc.machine import Setup, Stop
from emu.run.final_state import tick_before_exit
from emu.run.runner import Runner, Session
from emu.toolchain.program import Program
from libmp.assignment.cases import Case, CaseId
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import instructors_code
from libmp.assignment.guest import has_library
from libmp.assignment.judges import WORK_FACTOR, mistake
from libmp.assignment.pc import Pc, Recording, RecordingNeeded
from libmp.assignment.pc_values import Unmet
from libmp.assignment.scenarios import ScenarioTask
from libmp.assignment.tasks import ProgramTask
from libmp.grading.assertions import describe_assertion
from libmp.grading.harness import CHECKED_INSTRUCTIONS, Harness, WatchedMachine
from libmp.grading.results import Failure

DEFAULT_BUDGET = 20_000_000  # instructions, besides those that fill the time that the scenario lets pass

# These end a scenario that waits in a loop for something that never comes.
_LONGEST_CASE_MS, _MOST_STEPS, _MOST_STEPS_AFTER_EXIT = 300_000, 20_000, 1000
_WAITED_IN_VAIN = "never did what the scenario waits for"


class ScenarioHarness(Harness):
    """Runs the cases of one scenario, each on a freshly loaded program."""

    task: ProgramTask

    def __init__(self, program: Program, assignment: Assignment, task: ProgramTask) -> None:
        super().__init__(task)
        self._program, self._assignment = program, assignment
        self._pc: Pc | None = None  # of the case that is being played, or was last
        self._needs_recording = self._is_traced = False
        self._last_tick = NEVER
        # Of a case that has been played for a person to look into
        self._verdict: Fault | None = None
        self._end_tick: int | None = None
        self._load("")

    def _load(self, command_line: str) -> None:
        """Make the machine, which is put back before each case that has this command line."""
        self._command_line = command_line
        self.machine = WatchedMachine(self._program, Setup(arguments=command_line), self.block_starts)
        if has_library(self._program):
            self._assignment.attach(self.machine)
        self._equip()
        self._unrecorded: Session | None = None  # one for all the cases, since its history is never used
        self._clean = self.machine.save()

    def _equip(self) -> None:
        """Add any devices that watch a new machine."""

    def prepare(self, case_id: CaseId) -> None:
        self.case_id, self.case, self._pc = case_id, self.case_of(case_id), None
        if (command_line := self.task.command_line(self.case)) != self._command_line:
            self._load(command_line)
        self.machine.restore(self._clean)

    # Playing

    def run(self) -> Fault | None:
        """Play the case. Recording it would double its cost, so that is done only once a step has needed the past."""
        if self._needs_recording:
            return self._play(Session(self, Level.OFF), explains=False)
        self._unrecorded = self._unrecorded or Session(self, Level.OFF)
        try:
            return self._play(self._unrecorded, explains=False, recording=Recording.NONE)
        except RecordingNeeded:
            self._needs_recording = True
            self.prepare(self.case_id)
            return self.run()

    def _play(self, session: Session, explains: bool, recording: Recording = Recording.ALL) -> Fault | None:
        """Play the prepared case, and return the student's failure. Any other exception is the assignment's."""
        pc = self._pc = Pc(Runner(lambda _: session), recording, explains)
        with instructors_code(self.task.function_place, self.name):
            try:
                self._drive(pc)
            except Fault as fault:
                return fault
            except Unmet as error:
                return error.fault
            except AssertionError as error:
                return mistake("failed a check", describe_assertion(error))
            except UnknownSymbol as error:
                return mistake(f"has no label {error.name}", error.hint.removesuffix("?"))
            finally:
                pc.close()
        self.doubt = self.doubt or pc.doubt
        return None

    def _drive(self, pc: Pc) -> None:
        """Take the steps of the case on a PC."""
        assert isinstance(self.task, ScenarioTask)
        self.task.play(pc, self.case)

    def trace(self, fault: Fault) -> tuple[Fault, list[Finding]]:
        """Play a failed case again with the checks on. An endless one is played only for its first stretch."""
        if fault.summary == _WAITED_IN_VAIN:
            return fault, []
        is_endless = fault.used_up_budget
        self._is_traced, self._last_tick = True, CHECKED_INSTRUCTIONS if is_endless else NEVER
        session = Session(self, Level.ON)
        try:
            again = self._play(session, explains=not is_endless)
            session.inspector.resolve(has_ended=not is_endless and self.machine.process.exit_code is not None)
        finally:
            session.inspector.close()
            self._is_traced, self._last_tick = False, NEVER
        return fault if is_endless or not again else again, session.inspector.findings

    def rules(self) -> Rules:
        return Rules(budget=CHECKED_INSTRUCTIONS) if self._is_traced else Rules()

    # Budgets

    @property
    def waited_ms(self) -> int:
        return self._pc.time_given if self._pc else 0

    @property
    def _is_waited_out(self) -> bool:
        """Whether the scenario has waited for longer than any case should take."""
        if self._pc and (self._pc.steps > _MOST_STEPS or self._pc.steps_after_exit > _MOST_STEPS_AFTER_EXIT):
            return True
        return self.machine.clock.now > _LONGEST_CASE_MS * MILLISECOND

    @property
    def instruction_budget(self) -> int:
        idle = round(self.waited_ms * 1000 * self.machine.clock.mips)
        return min(self._last_tick, (self.task.budget or DEFAULT_BUDGET) + idle)

    @property
    def work_budget(self) -> int:
        if self._is_waited_out:
            return 0
        budget = self.usual_work(self.machine.video.graphics, self.waited_ms)
        if (self.task.budget or 0) > DEFAULT_BUDGET:
            budget += WORK_FACTOR * (self.task.budget or 0)
        return budget

    def overrun(self) -> Fault:
        if self._is_waited_out:
            return self.placed(mistake(_WAITED_IN_VAIN, used_up_budget=True))
        return super().overrun()

    # For a person to look into

    def open_session(self, case_id: CaseId, checks: Level) -> Session:
        """Play the case into a session's history, and leave that at the moment of the failure, or else at the start."""
        self.prepare(case_id)
        machine, session = self.machine, Session(self, checks)
        history = session.history
        fault = self._verdict = self._play(session, explains=True)
        if fault and (fault.kind is not Kind.MISTAKE or fault.used_up_budget):  # a replay meets it again
            history.go_to(fault.tick)
            return session
        machine.scripted_input.needs_person = True  # a replay then stops here, whatever the program is doing
        history.record_change()
        self._end_tick = machine.cpu.ticks
        if not fault:
            history.go_to(history.start)
        elif machine.process.exit_code is not None:
            history.go_to(tick_before_exit(history))
        return session

    @property
    def is_waiting(self) -> bool:
        return self.machine.waits_for_key if self._end_tick is None else self.machine.cpu.ticks >= self._end_tick

    def fault_in(self, outcome: Stop) -> Fault | None:
        return self._verdict

    def introduction(self) -> str:
        text = super().introduction()
        if self._verdict:
            text += f"\n{self.verdict_text(self._verdict)} The debugger opens there, and can step back."
        return text

    @property
    def is_over(self) -> bool:
        return self._end_tick is not None and self.is_waiting

    # For reports

    def describe(self, case: Case) -> tuple[str, str]:
        return self.task.describe_inputs(case), self.task.purpose

    def illustrate(self, failure: Failure) -> None:
        if self._pc and self._pc.has_shown_screen:
            failure.screen = self.machine.video.frame()
