"""Wraps curses, so that the rest of the screen deals only in styled text, and in keys and clicks by name."""

import curses
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from math import ceil
from typing import NamedTuple
from unicodedata import east_asian_width

from emu.errors import printable
from libmp.search.screen.geometry import Area

_DEFAULT = -1  # the terminal's own colour
_ESCAPE_WAIT_MS = 50
_SIZE_CHECK_SECONDS = 0.25
_MOUSE_QUEUE_SIZE = 1 if sys.platform == "win32" else 8  # PDCurses has no queue
_KEY_NAMES: dict[int | str, str] = {
    curses.KEY_UP: "up",
    curses.KEY_DOWN: "down",
    curses.KEY_LEFT: "left",
    curses.KEY_RIGHT: "right",
    curses.KEY_SR: "shift-up",
    curses.KEY_SF: "shift-down",
    curses.KEY_SLEFT: "shift-left",
    curses.KEY_SRIGHT: "shift-right",
    curses.KEY_PPAGE: "page-up",
    curses.KEY_NPAGE: "page-down",
    curses.KEY_HOME: "home",
    curses.KEY_END: "end",
    **dict.fromkeys((curses.KEY_ENTER, "\n", "\r"), "enter"),
    **dict.fromkeys((curses.KEY_BACKSPACE, "\b", "\x7f"), "backspace"),
    "\t": "tab",
    "\x1b": "escape",
    "\x15": "erase-line",
}
_BUTTON_NAMES = {
    curses.BUTTON1_PRESSED: "click",
    curses.BUTTON4_PRESSED: "wheel-up",
    getattr(curses, "BUTTON5_PRESSED", 0): "wheel-down",  # macOS's curses has no fifth button
}


class Style(Enum):
    """How text looks: its two colours, and its curses attributes when colour is on and when it is off."""

    def __init__(self, foreground: int, background: int, with_colour: int, without_colour: int) -> None:
        self.foreground, self.background = foreground, background
        self.with_colour, self.without_colour = with_colour, without_colour

    PLAIN = (_DEFAULT, _DEFAULT, curses.A_NORMAL, curses.A_NORMAL)
    FAINT = (_DEFAULT, _DEFAULT, curses.A_DIM, curses.A_DIM)
    HEADING = (curses.COLOR_CYAN, _DEFAULT, curses.A_BOLD, curses.A_BOLD)
    SELECTED = (_DEFAULT, _DEFAULT, curses.A_REVERSE, curses.A_REVERSE)
    ERROR = (curses.COLOR_RED, _DEFAULT, curses.A_BOLD, curses.A_BOLD)
    WALL = (curses.COLOR_CYAN, curses.COLOR_BLUE, curses.A_NORMAL, curses.A_NORMAL)
    BLOCK = (curses.COLOR_BLUE, _DEFAULT, curses.A_NORMAL, curses.A_NORMAL)
    END = (curses.COLOR_WHITE, curses.COLOR_MAGENTA, curses.A_BOLD, curses.A_REVERSE)
    PATH = (curses.COLOR_BLACK, curses.COLOR_GREEN, curses.A_NORMAL, curses.A_BOLD)
    DEAD_END = (curses.COLOR_RED, _DEFAULT, curses.A_NORMAL, curses.A_NORMAL)
    SEEN = (curses.COLOR_YELLOW, _DEFAULT, curses.A_BOLD, curses.A_NORMAL)
    SEARCHER = (curses.COLOR_BLACK, curses.COLOR_YELLOW, curses.A_NORMAL, curses.A_REVERSE)


class UserInput(NamedTuple):
    """A key or a mouse event. `name` is a typed character, or a longer name from the tables above."""

    name: str
    place: tuple[int, int] | None = None


class Pane:
    """A subwindow. Rows and columns count from inside its box, if it has one."""

    def __init__(self, window: curses.window, area: Area, attributes: dict[Style, int], boxed: bool) -> None:
        self._window = window.derwin(area.height, area.width, area.top, area.left)
        self._attributes = attributes
        self._border = 1 if boxed else 0
        self.area = area.inside if boxed else area
        if boxed:
            self._window.erase()
            self._window.box()

    def put(self, row: int, column: int, text: str, style: Style = Style.PLAIN) -> None:
        """Write what fits of any text, with its control characters spelled out. Row -1 is the top of the box."""
        if row < self.area.height:
            visible = _clip(spelled_out(text), self.area.width - column)
            with suppress(curses.error):  # raised after writing the last cell of a window
                self._window.addstr(row + self._border, column + self._border, visible, self._attributes[style])

    def title(self, text: str) -> None:
        self.put(-1, 1, f" {text} ", Style.HEADING)


class Canvas:
    """The whole terminal. It gives out panes to draw in, and reads the keyboard and the mouse."""

    def __init__(self, window: curses.window) -> None:
        self._window = window
        self._mouse_events: list[UserInput] = []
        self._plain = {style: style.without_colour for style in Style}
        self._attributes = self._coloured = self._plain
        self.has_blocks = bool("█".encode(window.encoding, "ignore"))
        with suppress(curses.error):  # in a terminal without colours
            curses.use_default_colors()
            for number, style in enumerate(Style, 1):
                curses.init_pair(number, style.foreground, style.background)
            self._coloured = {
                style: curses.color_pair(number) | style.with_colour for number, style in enumerate(Style, 1)
            }
        with suppress(curses.error):
            curses.curs_set(0)
        curses.mousemask(sum(_BUTTON_NAMES))
        curses.mouseinterval(0)

    @contextmanager
    def frame(self, colour: bool) -> Iterator[tuple[int, int]]:
        """Draw a whole new screen, of the rows and columns given. Curses sends only what changed."""
        self._attributes = self._coloured if colour else self._plain
        self._follow_terminal_size()
        self._window.erase()
        yield self._window.getmaxyx()
        self._window.refresh()

    def _follow_terminal_size(self) -> None:
        """Take on the terminal's size.

        Curses misses a resize that comes while it is handling another, or just before it waits for a key.
        """
        with suppress(OSError):  # the terminal has gone
            columns, rows = os.get_terminal_size()
            if rows and columns and curses.is_term_resized(rows, columns):
                curses.resize_term(rows, columns)
                self._window.clear()

    def pane(self, area: Area, boxed: bool = False) -> Pane:
        return Pane(self._window, area, self._attributes, boxed)

    def next_event(self, seconds: float) -> UserInput | None:
        """Wait for at most `seconds` seconds, and never so long that a missed resize would show."""
        if self._mouse_events:
            return self._mouse_events.pop()
        self._window.timeout(ceil(min(seconds, _SIZE_CHECK_SECONDS) * 1000))
        try:
            key = self._window.get_wch()
        except curses.error:
            if not os.isatty(0):
                sys.exit(0)  # the terminal has gone
            return None
        if key == curses.KEY_MOUSE:
            self._mouse_events = list(_read_mouse())
            return self.next_event(0)
        if key in _KEY_NAMES:
            return UserInput(_KEY_NAMES[key])
        return UserInput(key) if isinstance(key, str) and key.isprintable() else None


def _read_mouse() -> Iterator[UserInput]:
    """Read the mouse's events. One KEY_MOUSE stands for all that arrived together, which come out newest first."""
    with suppress(curses.error):
        for _ in range(_MOUSE_QUEUE_SIZE):
            _, column, row, _, state = curses.getmouse()
            yield from (UserInput(name, (row, column)) for bit, name in _BUTTON_NAMES.items() if state & bit)


def is_usable() -> bool:
    """Return whether curses knows this terminal, and can move its cursor."""
    try:
        curses.setupterm()
    except curses.error:
        return False
    return sys.platform == "win32" or bool(curses.tigetstr("cup"))


def take_over(program: Callable[[Canvas], None]) -> None:
    """Run a program on the whole terminal, and restore the terminal however that ends."""
    os.environ.setdefault("ESCDELAY", str(_ESCAPE_WAIT_MS))
    for ending in {"SIGTERM", "SIGHUP", "SIGQUIT"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[ending], lambda number, _: sys.exit(128 + number))
    with suppress(KeyboardInterrupt):
        try:
            curses.wrapper(lambda window: program(Canvas(window)))
        except curses.error:
            if os.isatty(0):  # a terminal that has gone cannot be restored
                raise


def spelled_out(text: str) -> str:
    """Return a text with its control characters written as escapes, so that it cannot drive the terminal."""
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def tail(text: str, width: int) -> str:
    """Return the end of a path or a typed name, which says more than its beginning."""
    text = spelled_out(text)
    if _clip(text, width) == text:
        return text
    backwards = _clip(text[::-1], width - len("..."))
    return "..." + backwards[::-1]


def _clip(text: str, width: int) -> str:
    for index, character in enumerate(text):
        width -= 2 if east_asian_width(character) in "WF" else 1
        if width < 0:
            return text[:index]
    return text
