"""Plays a key script, pressing each key when the program is waiting for one.

A program that blocks in the BIOS is plainly waiting. One that polls, or has its own keyboard or mouse handler, is only
*listening*. The script takes a *look* at its screen twenty times a second, and takes it to be waiting once that has
stood still for a while.
"""

from zlib import crc32

from emu.cpu import NEVER
from emu.pc.clock import POLL_COST
from emu.pc.device import MILLISECOND, Device
from emu.pc.keys import Click, Hold, Key, Release, Stroke

A_KEY = "a key"

_LOOK_INTERVAL = 50 * MILLISECOND
# The looks for which a program must listen, with a still screen or a moving one, to get a key or to end the run
_STILL_TO_TYPE, _STILL_TO_END = 2, 20
_MOVING_TO_TYPE, _MOVING_TO_END = 10, 200
_NOTE_TIME = 200 * MILLISECOND
_HASHED_BYTES_PER_WORK = 100


class ScriptedInput(Device):
    def power_on(self) -> None:
        self.polls_while_busy = False  # if so, only a screen that is long still means that the program waits
        self.needs_person = False  # the program has just been found waiting, and the script is used up
        self.polls = 0  # how often the program has looked for input
        self.absent_port: int | None = None  # one that it has read since the last look, though no device is there
        self._script: tuple[Stroke, ...] = ()
        self._position = 0
        self._stroke_due = NEVER
        self._next_look = self.due = _LOOK_INTERVAL
        self._polled = False
        self._awaited = A_KEY
        self._screen_hash = 0
        self._still = self._listening = 0  # the looks since the screen changed, and since the last input

    @property
    def has_timed_stroke(self) -> bool:
        return self._stroke_due != NEVER

    @property
    def finished(self) -> bool:
        return self._position == len(self._script)

    @property
    def awaited(self) -> str:
        """What the program waits for, in words: A_KEY, or something like "input on COM1"."""
        return A_KEY if self.machine.waits_for_key else self._awaited

    @property
    def in_input_loop(self) -> bool:
        """Whether the program has been listening for some time, with nothing left to type."""
        return self.finished and self._listening >= _MOVING_TO_TYPE

    @property
    def finds_program_ready(self) -> bool:
        """Whether a program that polls has taken all its input, and has listened long enough to be given more."""
        is_listening = self._still >= _STILL_TO_TYPE or self._listening >= _MOVING_TO_TYPE
        is_sending = self.machine.keyboard.sending or self.machine.mouse.sending
        return self.finished and is_listening and not (is_sending or self.polls_while_busy)

    def add(self, strokes: tuple[Stroke, ...]) -> None:
        was_finished = self.finished
        self._script += strokes
        if was_finished:
            self._time_next_stroke()

    def note_poll(self, awaited: str = A_KEY) -> None:
        """Note that the program looked for input and found none. Once it is clearly idle, time passes faster."""
        if not self._polled or awaited == A_KEY:
            self._awaited = awaited
        self._polled = True
        self.polls += 1
        self.machine.clock.spend(MILLISECOND if self._still > _STILL_TO_TYPE else POLL_COST)

    def note_activity(self) -> None:
        """Note that the program has had input or is known to be busy, and so is not waiting."""
        self._still = self._listening = 0

    def offer(self) -> bool:
        """Give a waiting program the script's next stroke. Return whether any input is on its way."""
        if self.machine.keyboard.sending or self.machine.mouse.sending or self.has_timed_stroke:
            return True
        if self.finished:
            return False
        if self.machine.speaker.plays_tone:  # a note that lasts until the next key must last long enough to hear
            self._stroke_due = self.machine.clock.now + _NOTE_TIME
            self.due = min(self.due, self._stroke_due)
        else:
            self._perform()
        return True

    def fire(self) -> None:
        now = self.machine.clock.now
        if now >= self._stroke_due:
            self._perform()
        if now >= self._next_look:
            if later := self.machine.video.half_drawn_until():
                self._next_look = later
            else:
                self._next_look = now + _LOOK_INTERVAL
                self._look()
        self.due = min(self._next_look, self._stroke_due)

    def _look(self) -> None:
        """See whether a program that is listening has stood still for long enough to count as waiting."""
        machine = self.machine
        port, self.absent_port = self.absent_port, None
        if not (self._polled or machine.keyboard.hooked or machine.mouse.hooked):
            return
        if not self._polled and port is not None:
            self._awaited = f"input on port {port:X}h"
        elif not self._polled and not machine.blocked:
            self._awaited = A_KEY
        screen = machine.video.visible_memory()
        machine.charge(len(screen) // _HASHED_BYTES_PER_WORK)
        screen_hash = crc32(screen)
        self._still = self._still + 1 if screen_hash == self._screen_hash else 0
        self._screen_hash, self._polled = screen_hash, False
        if self.polls_while_busy:
            if self._still >= _STILL_TO_END:
                self.needs_person = not self.offer()
            return
        self._listening += 1
        may_be_timing = machine.timer.hooked  # then a still screen proves little
        if (self._still >= _STILL_TO_END and not may_be_timing) or self._listening >= _MOVING_TO_END:
            self.needs_person = not self.offer()
        elif self._still >= _STILL_TO_TYPE or self._listening >= _MOVING_TO_TYPE:
            self.offer()

    def _perform(self) -> None:
        """Take the script's next step."""
        action = self._script[self._position].action
        self._position += 1
        match action:
            case Key():
                self.machine.keyboard.tap(action)
            case Hold(key):
                self.machine.keyboard.hold(key)
            case Release(key):
                self.machine.keyboard.let_go(key)
            case Click():
                self.machine.mouse.click(action)
        self.note_activity()
        self._time_next_stroke()

    def _time_next_stroke(self) -> None:
        wait = None if self.finished else self._script[self._position].after_ms
        self._stroke_due = NEVER if wait is None else self.machine.clock.now + wait * MILLISECOND
        self.due = min(self._next_look, self._stroke_due)
