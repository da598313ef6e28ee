"""Runs the program, forwards or backwards, until a breakpoint, a finding or a goal stops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

from emu.check.hang.detector import HangDetector
from emu.check.rules import Level
from emu.cpu import NEVER
from emu.debug.breakpoint_hooks import BreakpointHooks, Goals, Hit, Visits, last_hit
from emu.debug.breakpoints import Point
from emu.debug.progress import Progress
from emu.errors import UserError
from emu.events import Event
from emu.findings import Fault, Finding, Kind
from emu.pc.machine import Stop
from emu.replay.backtrace import own_place
from emu.replay.reverse_search import CheckIn
from emu.run.runner import Runner
from emu.toolchain.sourcemap import Line


class Edge(Enum):
    """An end of the history, at which a movement had to stop."""

    START_OF_HISTORY = auto()


# None means that the movement did what was asked.
Halt = Stop | Finding | Hit | Edge | None


class SearchStoppedError(UserError):
    """The user or the time limit has stopped a search of the past."""

    def __init__(self, message: str, tick: int) -> None:
        super().__init__(message)
        self.tick = tick  # back to which the search had found nothing


class Execution:
    """The part of the debugger that runs the program. Each movement returns the `Halt` that ended it."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.points: list[Point] = []
        self.checking = runner.session.inspector.level is not Level.OFF
        self.logged: Event[[list[str]]] = Event()  # between slices, with what the logpoints have said
        self.progress = Progress()
        self.reports_running = True  # a client that shows by itself that the program is moving turns this off
        self._messages: list[str] = []
        self._attach()

    def _attach(self) -> None:
        """Take up the runner's present session, at the start and after each reload."""
        self.session = self.runner.session
        self.machine, self.history = self.session.machine, self.session.history
        self.regs, self.source_map = self.machine.regs, self.machine.program.source_map
        self.machine.stops_at_int3 = True
        self.course = self.session.course
        self.inspector = self.session.inspector
        self._last_finding = next((known for known in self.inspector.findings if known.tick == self.tick), None)
        self._visits = Visits()
        self._stuck_at: int | None = None  # the tick of the last stop in an endless loop

    @property
    def tick(self) -> int:
        return self.machine.cpu.ticks

    @property
    def line(self) -> Line | None:
        return self.source_map.line_at(self.regs.pc)

    @property
    def is_at_prompt(self) -> bool:
        """Whether the program has stayed resident, and none of its code is under way."""
        return self.machine.prompt.is_showing and self.machine.in_host_code(own_place(self.machine))

    def repeat(self, move: Callable[[], Halt], count: int = 1, through_points: bool = False) -> Halt:
        """Make a movement `count` times, or until it halts. With `through_points`, a hit does not end the repeats."""
        halt: Halt = None
        with self._operation():
            for _ in range(count):
                halt = self._interruption() if self.runner.must_stop() else move()
                if halt and not (through_points and isinstance(halt, Hit)):
                    break
        return halt

    @contextmanager
    def _operation(self) -> Iterator[None]:
        """Put all that is done inside under one time limit, and one report of progress."""
        with self.runner.time_limit(), self.progress.operation():
            yield

    def _report_running(self) -> None:
        if not self.runner.player:  # a display shows by itself that the program runs
            self.progress.report(f"Running, at instruction {self.tick:,}")

    @contextmanager
    def _search(self) -> Iterator[CheckIn]:
        """Begin a search of the past. The function that is yielded reports progress, and raises SearchStoppedError."""
        past, runner = range(self.history.start, self.tick), self.runner

        def check_in(reached: int) -> None:
            self.progress.report(f"Searching: {(past.stop - reached) / max(len(past), 1):.0%} of the past")
            if runner.must_stop():
                overdue = f"no answer within the time limit of {runner.timeout:g} s, which --timeout sets"
                raise SearchStoppedError("Interrupted." if runner.request else overdue, reached)

        with self._operation(), self.history.untraced():
            yield check_in

    def _interruption(self) -> Halt:
        return Stop.PAUSED if self.runner.request else self.runner.time_limit_fault()

    # Forwards

    def resume(self, goals: Goals | None = None, until_tick: int = NEVER, unhindered: bool = False) -> Halt:
        """Run until a goal, a tick or a halt. With `unhindered`, breakpoints and checks do not stop the program."""
        with self._operation():
            while True:
                halt = self._run_once(goals or {}, until_tick, unhindered)
                if halt is not Stop.PAUSED or self.runner.reload_requested:
                    return halt
                if self.runner.must_stop():  # if not, a client or a check paused it, with nothing to report
                    return self.breakpoint_here() or self._interruption()

    def _leave_this_stop(self) -> None:
        """Keep a breakpoint here from stopping the movement that is about to start."""
        self._visits.instruction = self._visits.interrupt = self.regs.pc, self.tick

    def _stops_at(self, hit: Hit) -> bool:
        """Count a hit and note any message, and return whether the program is to stop there."""
        point = hit.point
        if not point:
            return True
        if point.hit_rule:
            point.hit_rule.count(hit.tick)
        if point.chooses(hit.tick):
            if not point.message:
                return True
            self._messages.append(point.message())
        point.hits += 1
        return False

    def _pass_messages_on(self) -> None:
        messages, self._messages = self._messages, []
        if messages:
            self.logged.emit(messages)

    def _run_once(self, goals: Goals, until_tick: int, unhindered: bool) -> Halt:
        """Run until the first pause. A finding comes before a crash, and a crash before a breakpoint."""
        checking, start = self.checking and not unhindered, self.tick
        points = [] if unhindered else self.points
        point_hooks = BreakpointHooks(self.history, points, goals, self._stops_at, self._visits)

        def after_slice() -> bool:
            has_changed = point_hooks.check_watches(self.tick - 1)
            self._pass_messages_on()
            if self.reports_running:
                self._report_running()
            return has_changed or (checking and self.inspector.has_news())

        if checking:
            self.inspector.begin()
        with point_hooks.armed(), self.runner.after_slice.subscribe(after_slice):
            outcome = self.runner.run(until_tick, hang_detector=self._hang_detector() if until_tick == NEVER else None)
        if isinstance(outcome, Fault) and outcome.kind is Kind.TIMEOUT:
            self._stuck_at = self.tick

        if checking:
            met = self.inspector.resolve(has_ended=outcome not in (None, Stop.PAUSED))
            if isinstance(outcome, Fault) and outcome.kind is Kind.DIVIDE_ERROR:  # it explains itself
                met = [finding for finding in met if finding.tick != outcome.tick]
            if finding := self._stop_at_first(met, start):
                return finding
        if isinstance(outcome, Fault):
            known = len(self.inspector.findings)
            fault = self.session.diagnose(outcome)
            if fault.kind is Kind.MISTAKE:  # a case's verdict, which tells its cause too
                return fault
            causes = [cause for cause in self.inspector.findings[known:] if cause.kind is not fault.kind]
            return (self._stop_at_first(causes, start) if checking else None) or fault
        return self._note(point_hooks.stop) if point_hooks.stop else outcome

    def _hang_detector(self) -> HangDetector | None:
        """Return a detector of endless loops, or None if the user continues inside one with a point to stop at."""
        if self.tick == self._stuck_at and any(point.enabled for point in self.points):
            return None
        return HangDetector(self.history, self.runner.must_stop, needs_test=True)

    def go_to_finding(self, finding: Finding) -> None:
        """Go to just before a finding's instruction, or just after one that changed code, to show the damage."""
        if finding.tick < self.history.start:
            raise UserError("the history no longer reaches back to that moment")
        self._last_finding = finding
        self.history.go_to(finding.tick + 1 if finding.kind is Kind.OVERWRITTEN_CODE else finding.tick)

    def _stop_at_first(self, findings: list[Finding], start: int) -> Finding | None:
        """Go to the first of the findings and return it, passing over the one at which this run began."""
        last = self._last_finding
        for finding in findings:
            if not (last and finding.tick == last.tick == start):
                self.go_to_finding(finding)
                return finding
        return None

    def _note(self, hit: Hit) -> Hit | None:
        """Count a hit at which the program has stopped, and return it. A goal's is no halt, and gives None."""
        if not hit.point:
            return None
        hit.point.hits += 1
        if hit.point.temporary:
            self.points.remove(hit.point)
        return hit

    def run_on(self) -> Halt:
        """Run until something stops the program, as `continue` does."""
        self._leave_this_stop()
        halt = self.resume()
        if isinstance(halt, Hit) and halt.is_watch:
            self._leave_host_code(unhindered=True)
        return halt

    def breakpoint_here(self) -> Hit | None:
        """Return the hit of any breakpoint at the present place, for a movement that ends where no hook looked."""
        point_hooks = BreakpointHooks(self.history, self.points, {}, self._stops_at, self._visits)
        point_hooks.check_breakpoints(self.regs.pc, self.tick)
        self._pass_messages_on()
        return self._note(point_hooks.stop) if point_hooks.stop else None

    def _leave_host_code(self, unhindered: bool = False) -> Halt:
        halt = None
        while not halt and self.machine.in_host_code(self.regs.pc):
            halt = self.resume(until_tick=self.tick + 1, unhindered=unhindered)
        return halt

    # Backwards

    def _rewind(self, goals: Goals, points: list[Point]) -> Halt:
        """Go back to the last hit of a goal or a point, or else to the start of the history."""
        try:
            with self._search() as check_in:
                hit = last_hit(self.history, points, goals, check_in)
        except SearchStoppedError as stopped:
            self.history.go_to(stopped.tick)
            return self._interruption()
        self.history.go_to(hit.tick if hit else self.history.start)
        if hit and hit.is_watch:
            self._back_out_of_host_code()
        return self._note(hit) if hit else Edge.START_OF_HISTORY

    def run_back(self) -> Halt:
        """Go back to the last hit of a point, as `reverse-continue` does."""
        return self._rewind({}, self.points)

    def _back_out_of_host_code(self) -> None:
        while self.machine.in_host_code(self.regs.pc) and self.tick > self.history.start:
            self.history.go_to(self.tick - 1)
