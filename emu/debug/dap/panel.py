"""A display inside the editor.

Pictures go out as `mousetrap/screen` events and sound as `mousetrap/sound`, and `mousetrap/input` brings keys.
"""

from base64 import b64encode
from collections.abc import Callable

from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.editor import Editor
from emu.display.interface import SPEED_KEYS, FunctionKey, Input, KeyDown, KeyUp, Pointer
from emu.display.picture import blink_phases, render
from emu.errors import UserError
from emu.pc.keys import key_named
from emu.pc.machine import Machine
from emu.pc.speaker import SAMPLE_RATE
from emu.pc.video.frame import Frame

_SPEED_KEYS = {f"ctrl-{name}": key for name, key in SPEED_KEYS.items()}
_FUNCTION_KEYS = [f"f{number}" for number in range(1, 13)]


class Panel:
    """The `Display` that sends the PC's screen to the editor."""

    key_help = "F9 reassemble   F12 pause"
    is_separate = has_sound = True

    def __init__(
        self, editor: Editor, take_requests: Callable[[], None], running: Callable[[], Machine | None]
    ) -> None:
        """Make a panel. `take_requests` serves the `mousetrap/input` requests that have come."""
        self._editor, self._take_requests, self._running = editor, take_requests, running
        self._events: list[Input] = []
        self._shown: object = None
        self._has_waited = False  # for a key, since the program last stopped
        self._status_bar: tuple[Frame, Json] | None = None

    def show(self, frame: Frame, status_bar: Frame, urgent: bool) -> None:
        """Send the screen and the status bar to the editor, if either has changed."""
        machine = self._running()
        # It stays true until the next stop. Each timer tick ends a wait for a moment, which is not worth a picture.
        self._has_waited = machine is not None and (self._has_waited or machine.waits_for_key)
        activity = {"running": machine is not None, "hasWaited": self._has_waited}
        phases = blink_phases(frame) if machine else (True, True)
        state = frame, status_bar, phases, activity
        if state == self._shown:
            return
        self._shown = state
        if not self._status_bar or self._status_bar[0] != status_bar:
            self._status_bar = status_bar, _picture(status_bar)
        self._editor.tell("mousetrap/screen", screen=_picture(frame, *phases), strip=self._status_bar[1], **activity)

    def play(self, samples: bytes) -> None:
        self._editor.tell("mousetrap/sound", samples=b64encode(samples).decode(), rate=SAMPLE_RATE)

    def receive(self, arguments: Arguments) -> None:
        """Keep the key or the mouse's move of a `mousetrap/input` request for the next `poll`."""
        kind = arguments.choice("kind", ("down", "repeat", "up", "pointer"))
        if kind == "pointer":
            buttons = arguments.count("buttons") & 3
            self._events.append(Pointer(arguments.number("x"), arguments.number("y"), buttons))
            return
        name = arguments.text("key")
        if name in _SPEED_KEYS:
            if kind != "up":
                self._events.append(_SPEED_KEYS[name])
            return
        key = key_named(name)
        if not key:
            raise UserError(f"the PC has no key {name}")
        if kind == "up":
            self._events.append(KeyUp(key))
        elif name not in _FUNCTION_KEYS:
            self._events.append(KeyDown(key, repeat=kind == "repeat"))
        elif kind == "down":
            self._events.append(FunctionKey(name))

    def poll(self) -> list[Input]:
        self._take_requests()
        events, self._events = self._events, []
        return events

    def suspend(self) -> None:
        pass

    def close(self) -> None:
        pass


def _picture(frame: Frame, blink_on: bool = True, cursor_on: bool = True) -> Json:
    """Return the screen as the panel draws it, with its text for those who use a screen reader."""
    from emu.display.capture import png, to_image  # Pillow need not delay the first stop

    picture = png(to_image(render(frame, blink_on, cursor_on)), compress_level=1)
    text = "" if frame.graphics else "\n".join(frame.text())
    return {"png": b64encode(picture).decode(), "text": text, "graphics": frame.graphics}
