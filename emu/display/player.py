"""Keeps a machine in step with the wall clock and a display, and passes it what the player does."""

from time import perf_counter, sleep

from emu.cpu import NEVER
from emu.display.interface import Display, FunctionKey, Input, KeyDown, KeyUp, Pointer, SpeedKey, Tap
from emu.display.status_bar import StatusBar
from emu.findings import Fault
from emu.pc import mouse
from emu.pc.device import MILLISECOND, SECOND
from emu.pc.keys import NAMED
from emu.pc.machine import DOSBOX_MIPS, FAST_MIPS, UNTHROTTLED_MIPS, Machine, Stop
from emu.run.final_state import has_drawn
from emu.run.runner import Request, Runner

FRAME_TIME = 1 / 60

_RESUMED_FRAME_DELAY = 0.03  # seconds, so that a short step in the debugger draws nothing
_NAP = 0.005  # how long a key can go unnoticed
_IDLE_TIME = 0.05
_LEAD = 4 * MILLISECOND  # how far the machine may run ahead of the wall clock
_SOUND_BATCH = 25 * MILLISECOND
_SOUND_TAIL = 250 * MILLISECOND  # a rest that is shorter than this is played too, so that it keeps its length
_MAX_LAG, _MAX_LEAD = 0.25, 1  # seconds
_SPEEDS = 0.1, 0.3, 1, DOSBOX_MIPS, 10, FAST_MIPS, 100, UNTHROTTLED_MIPS
_ENDED = "The program has ended. Press a key to close this, or F9 to run it again."


def _next_speed(mips: float, faster: bool) -> float:
    if faster:
        return min((speed for speed in _SPEEDS if speed > mips), default=mips)
    return max((speed for speed in _SPEEDS if speed < mips), default=mips)


def _is_idle(machine: Machine) -> bool:
    """Return whether nothing can happen until the player acts."""
    has_input_coming = machine.keyboard.sending or not machine.scripted_input.finished
    is_busy = machine.timer.hooked or machine.speaker.has_sounded_since(machine.clock.now - _SOUND_TAIL)
    return machine.waits_for_key and not has_input_coming and not is_busy


class Player:
    """Joins a runner to a display. Making one makes it the runner's `player`."""

    def __init__(self, runner: Runner, display: Display, is_muted: bool = False) -> None:
        self.runner, self.display = runner, display
        self.status_bar = StatusBar(display.key_help)
        self.error = ""  # shown until the next key
        self._is_muted = is_muted
        self._played_until = 0  # in emulated time
        self._origin = 0.0  # the wall time at which the machine's clock read zero
        self._next_frame = 0.0
        self._pending: list[Input] = []  # keys that came while the machine was stopped
        runner.player = self

    def show(self, note: str = "") -> None:
        session = self.runner.session
        status_bar, is_urgent = self.status_bar.build(session, self.error, note)
        self.display.show(session.course.picture(), status_bar, urgent=is_urgent)

    # While the machine is stopped

    def keep_alive(self, note: str) -> list[Input]:
        """Keep the display responsive, and return its events. The program's keys are kept for when it runs on."""
        self.show(note)
        session, events = self.runner.session, self.display.poll()
        self._pending += [event for event in events if isinstance(event, KeyDown | KeyUp)]
        for event in events:
            if isinstance(event, FunctionKey) and self.status_bar.hotkey(session, event.name):
                session.history.record_change()
        return events

    def offer_to_run_again(self, note: str) -> bool:
        """Show a note and wait for a key. If that is F9, reload the program and return True."""
        runner = self.runner
        while not runner.must_stop():
            for event in self.keep_alive(note):
                if isinstance(event, FunctionKey):
                    self._pass_to_runner(event)
                if runner.reload_if_asked(runner.reload):
                    return True
                if isinstance(event, Tap | Request) or (isinstance(event, KeyDown) and not event.repeat):
                    return False
            sleep(FRAME_TIME)
        return False

    def play_and_pause(self) -> Stop | Fault:
        """Play the program, and keep its last picture on the display until a key is pressed, as a monitor would.

        A picture that the program itself held until a key is not held again.
        """
        runner = self.runner
        last_held = None

        def note_waiting() -> None:
            nonlocal last_held
            if runner.session.machine.waits_for_key:
                last_held = runner.session.machine.video.frame().data

        with runner.after_slice.subscribe(note_waiting):
            while True:
                outcome, machine = runner.play(), runner.session.machine
                is_unseen = outcome is Stop.EXITED and has_drawn(machine) and machine.video.frame().data != last_held
                if not (is_unseen and self.offer_to_run_again(_ENDED)):
                    return outcome
                last_held = None

    # While it runs

    def start(self) -> None:
        machine = self.runner.session.machine
        self._origin = perf_counter() - machine.clock.now / SECOND
        self._next_frame = perf_counter() + (_RESUMED_FRAME_DELAY if machine.cpu.ticks else 0)
        self._played_until = machine.clock.now

    def attend(self) -> int:
        """Draw, play sound, wait and take input, between two slices. Return the emulated time to run until."""
        machine, wall = self.runner.session.machine, perf_counter()
        idle, half_drawn_until = _is_idle(machine), machine.video.half_drawn_until()
        if idle or (wall >= self._next_frame and not half_drawn_until):
            self.show()
            self._next_frame = wall + FRAME_TIME if idle else max(self._next_frame + FRAME_TIME, wall)

        self._play_sound(machine)
        ahead = self._keep_in_step(machine, wall)
        if idle and ahead > -_NAP:
            pause = _IDLE_TIME
        else:
            pause = ahead if half_drawn_until else min(ahead, self._next_frame - wall)
        events = self._wait_for_input(wall + pause)
        if events and idle:
            self._origin = perf_counter() - machine.clock.now / SECOND  # else the machine would rush to catch up
        for event in events:
            if not isinstance(event, KeyUp | Pointer):
                self.status_bar.shows_speed = isinstance(event, SpeedKey)
            if not self._pass_to_runner(event):
                self._pass_to_machine(event)
        return min(round((perf_counter() - self._origin) * SECOND) + _LEAD, half_drawn_until or NEVER)

    def _play_sound(self, machine: Machine) -> None:
        """Give the display the speaker's samples, once there are enough for a batch."""
        now = machine.clock.now
        start = max(self._played_until, now - _SOUND_TAIL)
        if now - start < _SOUND_BATCH:
            return
        self._played_until = now
        if not self._is_muted and machine.speaker.has_sounded_since(start - _SOUND_TAIL):
            self.display.play(machine.speaker.samples(start, now))

    def _keep_in_step(self, machine: Machine, wall: float) -> float:
        """Make up for a machine that has fallen behind the wall clock. Return the seconds by which it was ahead."""
        ahead = machine.clock.now / SECOND - (wall - self._origin)
        if not -_MAX_LAG < ahead < _MAX_LEAD:  # too far to make up, so start afresh from here
            self._origin = wall - machine.clock.now / SECOND
        elif ahead < -FRAME_TIME and not (machine.blocked or machine.halted):
            machine.clock.skipped += round(-ahead * SECOND)  # the CPU is slower than asked, but timers keep time
            self.runner.session.history.record_change()
        return ahead

    def _wait_for_input(self, until: float) -> list[Input]:
        events, self._pending = self._pending + self.display.poll(), []
        while not events and (remaining := until - perf_counter()) > 0:
            sleep(min(remaining, _NAP))
            events = self.display.poll()
        return events

    def _pass_to_runner(self, event: Input) -> bool:
        """Tell the runner of an event that asks to reload, stop or quit. Return whether this was one."""
        match event:
            case FunctionKey("f9"):
                self.runner.reload_requested = True
            case FunctionKey("f12"):
                self.runner.request = Request.BREAK
            case Request():
                self.runner.request = event
            case _:
                return False
        return True

    def _pass_to_machine(self, event: Input) -> None:
        session, machine = self.runner.session, self.runner.session.machine
        match event:
            case FunctionKey(name):
                if not self.status_bar.hotkey(session, name):
                    machine.keyboard.tap(NAMED[name])
            case SpeedKey(faster):
                machine.clock.set_speed(_next_speed(machine.clock.mips, faster))
            case KeyDown(_, repeat=True) if machine.keyboard.buffered() is not None:
                return  # or a held arrow would go on moving long after its release
            case KeyDown(key):
                machine.keyboard.press(key)
            case Tap(key):
                machine.keyboard.tap(key)
            case KeyUp(key):
                machine.keyboard.release(key)
            case Pointer(x, y, buttons):
                if not (machine.mouse.in_use and 0 <= x < 1 and 0 <= y < 1):
                    return
                machine.mouse.report(mouse.MouseReport(int(x * mouse.WIDTH), int(y * machine.mouse.height), buttons))
        if isinstance(event, KeyDown | Tap):
            self.error = ""
            self.status_bar.dismiss_notice()
        machine.scripted_input.note_activity()
        session.history.record_change()
