"""Runs a session forward until something stops it, with or without a display.

Between slices it calls its front ends, a `Presenter` and a `Sampler`, which `emu.display` supplies.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from math import inf
from time import perf_counter
from typing import Protocol

from emu.check.hang.detector import INTERRUPTS_ARE_OFF, HangDetector
from emu.cpu import NEVER
from emu.errors import HostError, UserError
from emu.events import Event
from emu.findings import UNKNOWN_TICK, Fault, Kind
from emu.pc.dos.console import STDOUT
from emu.pc.interrupts import TIMER_IRQ
from emu.pc.machine import Machine, Stop
from emu.run.mount import Mount
from emu.run.session import Session
from emu.x86.registers import Flag

_LONG_STRETCH = 100_000  # instructions


class Request(Enum):
    """What a person can ask of a running program, other than by its own keys."""

    QUIT = auto()
    BREAK = auto()
    RELOAD = auto()


class Presenter(Protocol):
    """Shows the run to a person, and passes on what they do."""

    error: str

    def start(self, session: Session, first_frame_in: float) -> None: ...

    def attend(self, session: Session, on_request: Callable[[Request], None]) -> int:
        """Return the emulated time to run until."""


class Sampler(Protocol):
    """Records the run, as into a GIF."""

    def attend(self, machine: Machine) -> int:
        """Return the emulated time at which to be called again."""


class Runner:
    """Drives a session in short slices, and between them attends to the display, the output and the time limit."""

    def __init__(self, launch: Callable[[Session | None], Session], timeout: float = inf) -> None:
        """Launch the program. `launch` builds it afresh each time, and is given the session that it replaces."""
        self.session = launch(None)
        self.timeout = timeout
        self.deadline = inf
        self.player: Presenter | None = None
        self.recorder: Sampler | None = None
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
        self.deadline = perf_counter() + self.timeout

    def must_stop(self) -> bool:
        """Return whether the user has asked for a stop, or the time limit has passed."""
        return bool(self.request) or perf_counter() > self.deadline

    def time_limit_fault(self, hint: str = "--timeout sets the limit.") -> Fault:
        message = f"still running after the time limit of {self.timeout:g} s"
        return Fault(Kind.TIMEOUT, message, hint, self.session.machine.regs.pc, UNKNOWN_TICK)

    def play(self) -> Stop | Fault:
        """Run to the end, reloading whenever the player asks. A fault leaves the machine at its cause."""
        while True:
            hang_detector = None if self.player else HangDetector(self.session.history, self.must_stop)
            with self.after_slice.subscribe(self._resolve_findings):
                outcome = self.run(hang_detector=hang_detector)
            if isinstance(outcome, Fault):
                return self.session.diagnose(outcome)
            self.session.inspector.resolve(has_ended=outcome in (Stop.EXITED, Stop.WAITING))
            if not self.reload_if_asked(self.reload):
                return outcome or Stop.PAUSED

    def _resolve_findings(self) -> None:
        self.session.inspector.resolve()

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
            player.start(self.session, first_frame_in=0.03 if machine.cpu.ticks else 0)
        while not outcome and machine.cpu.ticks < until_tick:
            until_time = player.attend(self.session, self._on_request) if player else NEVER
            if self.recorder:
                until_time = min(until_time, self.recorder.attend(machine))
            if self.request or self.reload_requested:
                return Stop.PAUSED
            if machine.cpu.ticks >= course.tick_limit:
                return course.overrun()
            if hang_detector and hang_detector.is_due():
                outcome = hang_detector.check()
            else:
                last_tick = min(until_tick, course.tick_limit, hang_detector.due_tick if hang_detector else NEVER)
                outcome = self.session.history.run(last_tick, until_time, course.may_get_keys(bool(player)))
            self.flush()
            if self.mount:
                self.mount.copy_changes(at_once=bool(outcome))
            if self.after_slice.emit():
                return outcome or Stop.PAUSED
            if not outcome and perf_counter() > self.deadline:
                return self._timed_out()
        return outcome

    def flush(self) -> None:
        """Pass on console output, once only however often the past is replayed.

        What the BIOS prints goes with standard output, but not by itself: such a program often draws its screen.
        """
        console = self.session.machine.console
        for handle, written in console.written.items():
            if self.output.observers and (written or self.passes_on_all_text):
                start = self._flushed[handle]
                if data := console.printout(start) if handle == STDOUT else console.transcript(start, handle):
                    self.output.emit(data, handle)
                    self._flushed[handle] += len(data)

    @property
    def has_passed_on_output(self) -> bool:
        return any(self._flushed.values())

    def _on_request(self, request: Request) -> None:
        if request is Request.RELOAD:
            self.reload_requested = True
        else:
            self.request = request

    def _timed_out(self) -> Stop | Fault:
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
