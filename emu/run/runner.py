"""Runs a program forward in short slices until something stops it, with or without a display."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from math import inf
from time import perf_counter
from typing import Protocol

from emu.check.blame import culprit
from emu.check.hang.detector import INTERRUPTS_ARE_OFF, HangDetector
from emu.check.inspector import Inspector
from emu.check.rules import Level
from emu.cpu import NEVER
from emu.errors import HostError, UserError
from emu.events import Event
from emu.findings import UNKNOWN_TICK, Fault, Kind
from emu.pc.dos.console import STDOUT
from emu.pc.interrupts import TIMER_IRQ
from emu.pc.machine import Machine, Stop
from emu.replay.history import History
from emu.run.course import Course
from emu.run.mount import Mount
from emu.x86.registers import Flag

_LONG_STRETCH = 100_000  # instructions


class Session:
    """One launch of a program: its machine, its history, its checks, and what its course adds."""

    def __init__(self, course: Course, checks: Level = Level.ON) -> None:
        """Start the history and the checks. The course's machine must be ready to run."""
        self.course = course
        self.machine = course.machine
        self.history = History(self.machine)
        self.inspector = Inspector(self.history, course.rules(), checks)

    def diagnose(self, fault: Fault) -> Fault:
        """Return a fault with the instruction that caused it, and put the machine back to the moment of the fault."""
        fault = self.inspector.explain(fault)
        return self.course.explain(replace(fault, address=culprit(self.history, fault)))


class Request(Enum):
    """What a person can ask of a running program, other than by its own keys."""

    QUIT = auto()
    BREAK = auto()


class Presenter(Protocol):
    """Shows the run to a person, and passes on what they do. `emu.display` supplies it."""

    error: str  # a message for it to show

    def start(self) -> None:
        """Get ready for a run, which may be of a new session or from another moment."""

    def attend(self) -> int:
        """Draw and take input, between two slices. Return the emulated time to run until."""


class Runner:
    """Drives a session in short slices, and between them attends to the display, the output and the time limit."""

    def __init__(self, launch: Callable[[Session | None], Session], timeout: float = inf) -> None:
        """Launch the program. `launch` builds it afresh each time, and is given the session that it replaces."""
        self.session = launch(None)
        self.timeout = timeout
        self._deadline = inf
        self.player: Presenter | None = None
        self.recorder: Callable[[Machine], int] | None = None  # returns the emulated time at which to call it again
        self.mount: Mount | None = None
        self.output: Event[[bytes, int]] = Event()  # with the data and the DOS handle
        self.after_slice: Event[[]] = Event()  # an observer may ask for a pause
        self.request: Request | None = None  # a signal handler may set it
        self.passes_on_all_text = False  # even where only the BIOS has printed
        self.reload_requested = False
        self._launch = launch
        self._limit_is_running = False
        self._flushed = Counter[int]()

    def reload(self) -> None:
        """Build and launch the program again. If that raises UserError, the session stays as it was."""
        stops_at_int3 = self.session.machine.stops_at_int3
        if self.mount:
            self.mount.finish()
        self.session = self._launch(self.session)
        if self.mount:
            self.mount.attach(self.session.machine)
        self.session.machine.stops_at_int3 = stops_at_int3
        self._flushed.clear()
        self.restart_time_limit()

    @contextmanager
    def time_limit(self) -> Iterator[None]:
        """Put all that is done inside under one `timeout`, however many runs it takes."""
        is_outermost, self._limit_is_running = not self._limit_is_running, True
        if is_outermost:
            self.restart_time_limit()
        try:
            yield
        finally:
            self._limit_is_running = not is_outermost

    def restart_time_limit(self) -> None:
        self._deadline = perf_counter() + self.timeout

    def must_stop(self) -> bool:
        """Return whether the user has asked for a stop, or the time limit has passed."""
        return bool(self.request) or perf_counter() > self._deadline

    def time_limit_fault(self, hint: str = "--timeout sets the limit.") -> Fault:
        message = f"still running after the time limit of {self.timeout:g} s"
        return Fault(Kind.TIMEOUT, message, hint, self.session.machine.regs.pc, UNKNOWN_TICK)

    def play(self) -> Stop | Fault:
        """Run to the end, reloading whenever the player asks. A fault leaves the machine at its cause."""
        while True:
            hang_detector = None if self.player else HangDetector(self.session.history, self.must_stop)
            with self.after_slice.subscribe(self.session.inspector.resolve):
                outcome = self.run(hang_detector=hang_detector)
            if isinstance(outcome, Fault):
                return self.session.diagnose(outcome)
            self.session.inspector.resolve(has_ended=outcome in (Stop.EXITED, Stop.WAITING))
            if not self.reload_if_asked(self.reload):
                return outcome or Stop.PAUSED

    def reload_if_asked(self, reload: Callable[[], None]) -> bool:
        """Reload if the player has asked to, and return whether they had. After an error, the old program stays."""
        asked, self.reload_requested = self.reload_requested, False
        if asked and self.player:
            try:
                reload()
                self.player.error = ""
            except (UserError, HostError) as error:
                self.player.error = str(error)
        return asked

    def run(self, until_tick: int = NEVER, hang_detector: HangDetector | None = None) -> Stop | Fault | None:
        """Run until something stops the program, and return that. Return None on reaching `until_tick`."""
        if self.session.course.tick_limit != NEVER:  # that limit ends any loop
            hang_detector = None
        with self.time_limit():
            return self._run(until_tick, hang_detector)

    def _run(self, until_tick: int, hang_detector: HangDetector | None) -> Stop | Fault | None:
        machine, course, player = self.session.machine, self.session.course, self.player
        outcome: Stop | Fault | None = None
        if player:
            player.start()
        while not outcome and machine.cpu.ticks < until_tick:
            until_time = player.attend() if player else NEVER
            if self.recorder:
                until_time = min(until_time, self.recorder(machine))
            if self.request or self.reload_requested:
                return Stop.PAUSED
            tick_limit = course.tick_limit
            if machine.cpu.ticks >= tick_limit:
                return course.overrun()
            if hang_detector and hang_detector.is_due():
                outcome = hang_detector.check()
            else:
                last_tick = min(until_tick, tick_limit, hang_detector.due_tick if hang_detector else NEVER)
                outcome = self.session.history.run(last_tick, until_time, course.may_get_keys(bool(player)))
            self.flush()
            if self.mount:
                self.mount.copy_changes(at_once=bool(outcome))
            if self.after_slice.emit():
                return outcome or Stop.PAUSED
            if not outcome and perf_counter() > self._deadline:
                return self._timed_out()
        return outcome

    def flush(self) -> None:
        """Emit the program's new output as `output`. Nothing is emitted twice, however often the past is replayed.

        Text printed through the BIOS counts as standard output, but only once something has been printed through DOS.
        A program that uses the BIOS alone is often drawing its screen, and its text would be a jumble.
        """
        console = self.session.machine.console
        for handle, written in console.written.items():
            if (written or self.passes_on_all_text) and self.output.observers:
                start = self._flushed[handle]
                if data := console.printout(start) if handle == STDOUT else console.transcript(start, handle):
                    self.output.emit(data, handle)
                    self._flushed[handle] += len(data)

    @property
    def has_passed_on_output(self) -> bool:
        return any(self._flushed.values())

    def _timed_out(self) -> Stop | Fault:
        """Return the outcome of a run that has reached its time limit."""
        if self.session.machine.scripted_input.in_input_loop and not self.player:
            return Stop.WAITING
        if self._has_interrupts_off():
            return self.time_limit_fault(INTERRUPTS_ARE_OFF)
        return self.time_limit_fault("Is this an endless loop? --timeout sets the limit.")

    def _has_interrupts_off(self) -> bool:
        """Return whether the program's timer handler is due, and has long been kept waiting by a clear IF."""
        machine, history = self.session.machine, self.session.history
        is_waiting = machine.timer.hooked and machine.pic.busy(TIMER_IRQ) and not machine.pic.in_service
        earlier = history.checkpoint_before(machine.cpu.ticks - _LONG_STRETCH).cpu.regs
        return is_waiting and not (machine.regs.flags | earlier.flags) & Flag.IF
