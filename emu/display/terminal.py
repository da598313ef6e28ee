"""The display in a terminal, for SSH and containers."""

import os
from contextlib import ExitStack, suppress
from time import perf_counter

from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.styles import DEFAULT_ATTRS

from emu.display.cells import Run, coloured_rows
from emu.display.interface import SPEED_KEYS, FunctionKey, Input, SpeedKey, Tap
from emu.display.picture import blink_phases
from emu.pc.keys import NAMED, key_for
from emu.pc.video.frame import Frame
from emu.run.runner import Request

_GLIMPSE_SECONDS = 3  # how long the status bar covers the screen, in a terminal with no room for both
_NOTICE_COLOURS = "000000", "ffff55"
_NAMES = {
    "escape": "esc",
    "c-h": "bs",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "insert": "ins",
    "delete": "del",
}


class Terminal:
    key_help = "F9 reassemble   F12 or Ctrl-C debug"
    is_separate = has_sound = False

    def __init__(self) -> None:
        self._input, self._output = create_input(), create_output()
        true_colour = os.environ.get("COLORTERM") in ("truecolor", "24bit")
        self._depth = ColorDepth.DEPTH_24_BIT if true_colour else self._output.get_default_color_depth()
        self._active: ExitStack | None = None
        self._shown: object = None
        self._size: object = None
        self._rows: dict[int, list[Run]] = {}
        self._glimpse_ends = perf_counter() + _GLIMPSE_SECONDS

    def show(self, frame: Frame, status_bar: Frame, urgent: bool) -> None:
        output = self._output
        if not self._active:
            self._active = ExitStack()
            self._active.enter_context(self._input.raw_mode())
            output.enter_alternate_screen()
            output.disable_autowrap()
            self._size = self._shown = None
        size, (blink_on, _) = output.get_size(), blink_phases(frame)
        glimpse = perf_counter() < self._glimpse_ends
        if (frame, status_bar, size, blink_on, glimpse) == self._shown:
            return
        self._shown = frame, status_bar, size, blink_on, glimpse
        if size != self._size:
            output.erase_screen()
            self._size, self._rows = size, {}

        rows, top = _arrange(frame, status_bar, size, blink_on, glimpse, urgent)
        output.hide_cursor()
        for index in range(size.rows):
            row = rows[index] if index < len(rows) else []
            if row != self._rows.get(index, []):
                self._draw(index, row)
        if frame.cursor:
            output.cursor_goto(frame.cursor[0] - top + 1, frame.cursor[1] + 1)
            output.show_cursor()
        output.flush()

    def _draw(self, index: int, row: list[Run]) -> None:
        self._output.cursor_goto(index + 1, 1)
        self._output.erase_end_of_line()
        for text, ink, paper in row:
            self._output.set_attributes(DEFAULT_ATTRS._replace(color=ink, bgcolor=paper), self._depth)
            self._output.write(text)
        self._output.reset_attributes()
        self._rows[index] = row

    def play(self, samples: bytes) -> None:
        """Drop the samples, since a terminal may be on another computer."""

    def poll(self) -> list[Input]:
        if not self._active:
            return []
        if self._input.closed:
            return [Request.QUIT]
        presses = self._input.read_keys() or self._input.flush_keys()  # a lone Esc needs the flush
        events = [event for press in presses if (event := _translate(press))]
        if events and isinstance(events[-1], FunctionKey | SpeedKey):
            self._glimpse_ends = perf_counter() + _GLIMPSE_SECONDS
        elif events:  # the player wants the screen back
            self._glimpse_ends = 0
        return events

    def suspend(self) -> None:
        if self._active:
            raw_mode, self._active = self._active, None
            with raw_mode, suppress(OSError):  # after a hang-up there is no terminal to write to
                self._output.enable_autowrap()
                self._output.quit_alternate_screen()
                self._output.show_cursor()
                self._output.flush()

    def close(self) -> None:
        self.suspend()


def _arrange(
    frame: Frame, status_bar: Frame, size: Size, blink_on: bool, glimpse: bool, urgent: bool
) -> tuple[list[list[Run]], int]:
    """Return the rows that fit the terminal, and how many are left off the top so that the cursor shows."""
    below = coloured_rows(status_bar, size.columns, size.rows)
    screen = coloured_rows(frame, size.columns, size.rows - len(below), blink_on)
    is_cut_off = len(screen) > size.rows or (not frame.graphics and frame.columns > size.columns)
    if glimpse and is_cut_off:
        notice = f" Part of the screen is cut off. Enlarge the terminal to {frame.columns}x{len(screen) + len(below)}."
        below.insert(0, [(notice.ljust(size.columns), *_NOTICE_COLOURS)])
    room = max(size.rows - len(screen), 1 if urgent else 0)
    if glimpse:
        room = max(room, min(len(below), size.rows - 1))
    below = below[max(0, len(below) - room) :]
    height = size.rows - len(below)
    top = max(0, frame.cursor[0] + 1 - height) if frame.cursor else 0
    return screen[top : top + height] + below, top


def _translate(press: KeyPress) -> Input | None:
    if press.key == Keys.ControlC:
        return Request.BREAK
    name = press.key.value if isinstance(press.key, Keys) else ""
    if name.startswith("c-") and name[2:] in SPEED_KEYS:
        return SPEED_KEYS[name[2:]]
    if name in NAMED and name.startswith("f"):
        return FunctionKey(name)
    key = NAMED.get(_NAMES.get(name, name)) or (key_for(press.data) if len(press.data) == 1 else None)
    return Tap(key) if key else None
