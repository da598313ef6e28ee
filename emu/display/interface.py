"""What every display must do, and the input events that it reports."""

from typing import NamedTuple, Protocol

from emu.pc.keys import Key
from emu.pc.video.frame import Frame
from emu.run.runner import Request


class KeyDown(NamedTuple):
    key: Key
    repeat: bool = False


class KeyUp(NamedTuple):
    key: Key


class Tap(NamedTuple):
    """A key pressed and released at once, which is all that a terminal reports."""

    key: Key


class FunctionKey(NamedTuple):
    name: str  # "f1"


class SpeedKey(NamedTuple):
    faster: bool


SPEED_KEYS = {"f11": SpeedKey(faster=False), "f12": SpeedKey(faster=True)}  # with Ctrl, as in DOSBox


class Pointer(NamedTuple):
    """Where the host's mouse is."""

    x: float  # from 0 to 1 across the screen
    y: float
    buttons: int


Input = KeyDown | KeyUp | Tap | FunctionKey | SpeedKey | Pointer | Request


class Display(Protocol):
    key_help: str
    is_separate: bool  # from the terminal, so that it can show while the debugger's console does

    @property
    def has_sound(self) -> bool:
        """Whether the user can hear what is played."""

    def show(self, frame: Frame, status_bar: Frame, /, urgent: bool) -> None:
        """Draw the screen and the status bar. If `urgent`, the bar's last row must be seen, even over the screen."""

    def play(self, samples: bytes) -> None:
        """Play the speaker's next samples."""

    def poll(self) -> list[Input]:
        """Return the input that has come, without waiting."""

    def suspend(self) -> None:
        """Hand the terminal back, if this display has it. The next `show` takes it again."""

    def close(self) -> None: ...
