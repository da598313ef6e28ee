"""The status bar below the screen. It is built as a text frame, so that every display can draw it."""

from functools import lru_cache
from textwrap import wrap
from time import perf_counter

from emu.errors import counted
from emu.findings import Finding
from emu.pc.charset import from_text
from emu.pc.machine import DOSBOX_MIPS, UNTHROTTLED_MIPS
from emu.pc.video.frame import Frame
from emu.run.course import Span
from emu.run.runner import Session

COLUMNS = 80
PLAIN, NEWS, ERROR = 0x87, 0x2F, 0x4F  # colour attributes

_MORE_KEYS_KEY = "f8"
_NOTICE_TIME = 8  # seconds for which no key takes a finding off the status bar
_MAX_MESSAGE_ROWS = 6
_DARK_GREY = b"\x28\x28\x30"  # in place of colour 8, to set the status bar apart from the screen


class StatusBar:
    """Decides what the status bar says: the course's rows, and below them one message or else help on keys."""

    def __init__(self, key_help: str) -> None:
        self.notice: Finding | None = None  # the finding that is shown
        self.shows_speed = False  # even where there is news, since the last key has changed it
        self._key_help = key_help
        self._shows_all_keys = False
        self._notice_until = 0.0
        self._noticed: tuple[Session | None, int] = None, 0  # a session, and how many of its findings have been shown

    def build(self, session: Session, error: str, note: str) -> tuple[Frame, bool]:
        """Return the status bar, and whether its message is urgent."""
        course = session.course
        rows = [*([(f" {row}", PLAIN)] for row in course.more_keys), *course.status_rows()]
        if self._is_brief(session):
            rows = []
        message, colour = (error, ERROR) if error else self._message(session, note)
        return build_status_bar(tuple(map(tuple, rows)), message, colour), colour != PLAIN

    def hotkey(self, session: Session, name: str) -> bool:
        """Offer a function key to the course, and return whether it was taken. All keys are shown from then on."""
        is_taken = (name == _MORE_KEYS_KEY and self._is_brief(session)) or session.course.hotkey(name)
        self._shows_all_keys |= is_taken
        return is_taken

    def dismiss_notice(self) -> None:
        """Take the finding off the status bar, if there has been time to read it."""
        if perf_counter() > self._notice_until:
            self.notice = None

    def _is_brief(self, session: Session) -> bool:
        """Return whether the status bar is sparing a newcomer most of the keys."""
        return bool(session.course.more_keys) and not self._shows_all_keys

    def _message(self, session: Session, note: str) -> tuple[str, int]:
        """Return the most important thing to say, and its colour."""
        if note:
            return note, NEWS
        if notice := self._notice_text(session):
            return notice, ERROR
        is_brief = self._is_brief(session) and not self.shows_speed
        text, colour = f"{_MORE_KEYS_KEY.upper()} more keys" if is_brief else self._key_help, PLAIN
        if not self.shows_speed and (news := session.course.news()):  # there is no room for the speed too
            text, colour = f"{news}   {text}", NEWS
        elif not is_brief:
            mips = session.machine.clock.mips
            text += "   Ctrl-F11/F12 speed: " + {DOSBOX_MIPS: "dosbox", UNTHROTTLED_MIPS: "max"}.get(mips, f"{mips:g}")
        if count := len(session.inspector.findings):
            text += f"\n{counted(count, 'finding')} so far. F12 opens the list."
        return text, colour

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


@lru_cache(maxsize=1)
def build_status_bar(rows: tuple[tuple[Span, ...], ...], message: str, attribute: int) -> Frame:
    """Return a frame that has these rows, and below them a message in the colour `attribute`."""
    lines = [part for line in message.splitlines() for part in wrap(line, COLUMNS - 2, break_on_hyphens=False)]
    rows += tuple(((f" {line}".ljust(COLUMNS), attribute),) for line in lines[:_MAX_MESSAGE_ROWS])
    data = bytearray()
    for row in rows:
        cells = b"".join(bytes([char, colour]) for text, colour in row for char in from_text(text))
        data += (cells + bytes([32, PLAIN]) * COLUMNS)[: 2 * COLUMNS]
    frame = Frame.of_text(bytes(data), COLUMNS)
    return frame._replace(colours=frame.colours[:24] + _DARK_GREY + frame.colours[27:])
