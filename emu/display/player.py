"""Keeps a machine in step with the wall clock and a display, and passes it what the player does."""

from collections.abc import Callable
from time import perf_counter, sleep

from emu.cpu import NEVER
from emu.display.interface import REQUEST_KEYS, Display, FunctionKey, Input, KeyDown, KeyUp, Pointer, SpeedKey, Tap
from emu.display.status_bar import ERROR, NEWS, PLAIN, build_status_bar
from emu.findings import Finding
from emu.pc import mouse
from emu.pc.device import MILLISECOND, SECOND
from emu.pc.keys import NAMED
from emu.pc.machine import DOSBOX_MIPS, FAST_MIPS, UNTHROTTLED_MIPS, Machine
from emu.pc.video.frame import Frame
from emu.run.course import Course, Span
from emu.run.runner import Request
from emu.run.session import Session

FRAME_TIME = 1 / 60

_MORE_KEYS_KEY = "f8"
_NAP = 0.005  # how long a key can go unnoticed
_IDLE_TIME = 0.05
_LEAD = 4 * MILLISECOND  # how far the machine may run ahead of the wall clock
_SOUND_BATCH = 25 * MILLISECOND
_SOUND_TAIL = 250 * MILLISECOND  # a rest that is shorter than this is played too, so that it keeps its length
_MAX_LAG, _MAX_LEAD = 0.25, 1  # seconds
_NOTICE_TIME = 8  # seconds for which no key takes a finding off the status bar
_SPEEDS = 0.1, 0.3, 1, DOSBOX_MIPS, 10, FAST_MIPS, 100, UNTHROTTLED_MIPS


def _next_speed(mips: float, faster: bool) -> float:
    if faster:
        return min((speed for speed in _SPEEDS if speed > mips), default=mips)
    return max((speed for speed in _SPEEDS if speed < mips), default=mips)


def _speed_help(mips: float) -> str:
    name = {DOSBOX_MIPS: "dosbox", UNTHROTTLED_MIPS: "max"}.get(mips, f"{mips:g}")
    return f"Ctrl-F11/F12 speed: {name}"


def _is_idle(machine: Machine) -> bool:
    """Return whether nothing can happen until the player acts."""
    has_input_coming = machine.keyboard.sending or not machine.scripted_input.finished
    is_busy = machine.timer.hooked or machine.speaker.has_sounded_since(machine.clock.now - _SOUND_TAIL)
    return machine.waits_for_key and not has_input_coming and not is_busy


class Player:
    def __init__(self, display: Display, is_muted: bool = False) -> None:
        self.display = display
        self._is_muted = is_muted
        self._played_until = 0  # in emulated time
        self.error = ""  # shown until the next key
        self.notice: Finding | None = None  # the one on the status bar
        self._notice_until = 0.0
        self._noticed: tuple[Session | None, int] = None, 0  # how many of whose findings have been shown
        self._origin = 0.0  # the wall time at which the machine's clock read zero
        self._next_frame = 0.0
        self._has_changed_speed = False  # with the last key
        self._shows_all_keys = False
        self._pending: list[Input] = []
        self._status_bar: tuple[object, Frame] | None = None

    def start(self, session: Session, first_frame_in: float = 0.0) -> None:
        self._origin = perf_counter() - session.machine.clock.now / SECOND
        self._next_frame = perf_counter() + first_frame_in
        self._played_until = session.machine.clock.now

    def show(self, session: Session, note: str = "") -> None:
        content = self._key_rows(session.course), *self._message(session, note)
        if not self._status_bar or self._status_bar[0] != content:
            self._status_bar = content, build_status_bar(*content)
        self.display.show(session.course.picture(), self._status_bar[1], urgent=content[-1] != PLAIN)

    def _is_brief(self, course: Course) -> bool:
        """Return whether the status bar is sparing a newcomer most of the keys."""
        return bool(course.more_keys) and not self._shows_all_keys

    def _key_rows(self, course: Course) -> list[list[Span]]:
        if self._is_brief(course):
            return []
        return [*([(f" {row}", PLAIN)] for row in course.more_keys), *course.status_rows()]

    def _give_to_course(self, course: Course, name: str) -> bool:
        """Return whether the course has taken a function key. If so, the status bar shows every key from now on."""
        is_taken = (name == _MORE_KEYS_KEY and self._is_brief(course)) or course.hotkey(name)
        self._shows_all_keys |= is_taken
        return is_taken

    def _message(self, session: Session, note: str) -> tuple[str, int]:
        """Return the status bar's message, and its colour."""
        if self.error:
            return self.error, ERROR
        if note:
            return note, NEWS
        if notice := self._notice_text(session):
            return notice, ERROR
        text, colour = self._key_help(session)
        if count := len(session.inspector.findings):
            text += f"\n{count} finding{'s' if count > 1 else ''} so far. F12 opens the list."
        return text, colour

    def _key_help(self, session: Session) -> tuple[str, int]:
        """Return the keys to show when there is no other message, with any news of the course's, and their colour."""
        is_brief = self._is_brief(session.course) and not self._has_changed_speed
        keys = f"{_MORE_KEYS_KEY.upper()} more keys" if is_brief else self.display.key_help
        if not self._has_changed_speed and (news := session.course.news()):  # there is no room for the speed too
            return f"{news}   {keys}", NEWS
        return keys if is_brief else f"{keys}   {_speed_help(session.machine.clock.mips)}", PLAIN

    def _notice_text(self, session: Session) -> str:
        """Return the finding to show now, as text. Findings take turns, since the first often causes the next."""
        findings, (earlier_session, count) = session.inspector.findings, self._noticed
        if earlier_session is not session:
            self.notice, count = None, 0
        if not self.notice and count < len(findings):
            self.notice, self._notice_until = findings[count], perf_counter() + _NOTICE_TIME
            count += 1
        self._noticed = session, count
        if not self.notice:
            return ""
        place = session.machine.program.source_map.place(self.notice.address)
        number = f"Finding {count} of {len(findings)}. " if len(findings) > 1 else ""
        return f"{place}: {self.notice.message}. {self.notice.hint}\n{number}F12 goes to that moment."

    def _clear_messages(self) -> None:
        self.error = ""
        if perf_counter() > self._notice_until:
            self.notice = None

    def keep_alive(self, session: Session, note: str) -> list[Input]:
        """Keep the display responsive while the machine is stopped, and return its events. Keys are kept for later."""
        self.show(session, note)
        events = self.display.poll()
        self._pending += [event for event in events if isinstance(event, KeyDown | KeyUp)]
        for event in events:
            if isinstance(event, FunctionKey) and self._give_to_course(session.course, event.name):
                session.history.record_change()
        return events

    def attend(self, session: Session, on_request: Callable[[Request], None]) -> int:
        """Draw, play sound, wait and take input, between two slices. Return the emulated time to run until."""
        machine, wall = session.machine, perf_counter()
        idle, half_drawn_until = _is_idle(machine), machine.video.half_drawn_until()
        if idle:
            self.show(session)
            self._next_frame = wall + FRAME_TIME
        elif wall >= self._next_frame and not half_drawn_until:
            self.show(session)
            self._next_frame = max(self._next_frame + FRAME_TIME, wall)

        self._play_sound(machine)
        ahead = self._keep_in_step(session, wall)
        if idle and ahead > -_NAP:
            pause = _IDLE_TIME
        else:
            pause = ahead if half_drawn_until else min(ahead, self._next_frame - wall)
        events = self._wait_for_input(wall + pause)
        if events and idle:
            self._origin = perf_counter() - machine.clock.now / SECOND  # else the machine would rush to catch up
        for event in events:
            self._deliver(event, session, on_request)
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

    def _keep_in_step(self, session: Session, wall: float) -> float:
        """Return the seconds by which the machine was ahead of the wall clock."""
        machine = session.machine
        ahead = machine.clock.now / SECOND - (wall - self._origin)
        if not -_MAX_LAG < ahead < _MAX_LEAD:  # too far to make up, so start afresh from here
            self._origin = wall - machine.clock.now / SECOND
        elif ahead < -FRAME_TIME and not (machine.blocked or machine.halted):
            machine.clock.skipped += round(-ahead * SECOND)  # the CPU is slower than asked, but timers keep time
            session.history.record_change()
        return ahead

    def _wait_for_input(self, until: float) -> list[Input]:
        events, self._pending = self._pending + self.display.poll(), []
        while not events and (remaining := until - perf_counter()) > 0:
            sleep(min(remaining, _NAP))
            events = self.display.poll()
        return events

    def _deliver(self, event: Input, session: Session, on_request: Callable[[Request], None]) -> None:
        machine = session.machine
        if not isinstance(event, KeyUp | Pointer):
            self._has_changed_speed = isinstance(event, SpeedKey)
        match event:
            case Request():
                on_request(event)
                return
            case FunctionKey(name) if name in REQUEST_KEYS:
                on_request(REQUEST_KEYS[name])
                return
            case FunctionKey(name):
                if not self._give_to_course(session.course, name):
                    machine.keyboard.tap(NAMED[name])
            case SpeedKey(faster):
                machine.clock.set_speed(_next_speed(machine.clock.mips, faster))
            case KeyDown(_, repeat=True) if machine.keyboard.buffered() is not None:
                return  # or a held arrow would go on moving long after its release
            case KeyDown(key):
                machine.keyboard.press(key)
                self._clear_messages()
            case Tap(key):
                machine.keyboard.tap(key)
                self._clear_messages()
            case KeyUp(key):
                machine.keyboard.release(key)
            case Pointer(x, y, buttons):
                if not (machine.mouse.in_use and 0 <= x < 1 and 0 <= y < 1):
                    return
                machine.mouse.report(mouse.MouseReport(int(x * mouse.WIDTH), int(y * machine.mouse.height), buttons))
        machine.scripted_input.note_activity()
        session.history.record_change()
