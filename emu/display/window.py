"""The display in a window, with the speaker's sound. Both come from pygame."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter, sleep

from emu.display.interface import SPEED_KEYS, FunctionKey, Input, KeyDown, KeyUp, Pointer
from emu.display.picture import TEXT_SIZE, Picture, blink_phases, render, screen_size
from emu.errors import UserError
from emu.pc.keys import NAMED, Key, key_for
from emu.pc.speaker import SAMPLE_RATE, SILENCE
from emu.pc.video import WIDTH
from emu.pc.video.frame import Frame
from emu.run.runner import Request

os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
import pygame

_ROW_HEIGHT = 16
_REPEAT_DELAY_MS, _REPEAT_INTERVAL_MS = 300, 40
_INVISIBLE_DRIVERS = ("offscreen", "dummy")  # SDL falls back to these when there is no display
_UNSIGNED_BYTES = 8  # as pygame names a sample format
_LEAD_IN = bytes([SILENCE]) * (SAMPLE_RATE * 40 // 1000)  # gives the next samples time to arrive
_MOST_WAITING = SAMPLE_RATE // 4  # beyond this, the sound would lag the picture
_LONGEST_DRAIN = 0.5  # seconds

_NAMES = {
    pygame.K_ESCAPE: "esc",
    pygame.K_BACKSPACE: "bs",
    pygame.K_TAB: "tab",
    pygame.K_RETURN: "enter",
    pygame.K_KP_ENTER: "enter",
    pygame.K_UP: "up",
    pygame.K_DOWN: "down",
    pygame.K_LEFT: "left",
    pygame.K_RIGHT: "right",
    pygame.K_HOME: "home",
    pygame.K_END: "end",
    pygame.K_PAGEUP: "pgup",
    pygame.K_PAGEDOWN: "pgdn",
    pygame.K_INSERT: "ins",
    pygame.K_DELETE: "del",
    pygame.K_LSHIFT: "shift",
    pygame.K_RSHIFT: "rshift",
    pygame.K_LCTRL: "ctrl",
    pygame.K_RCTRL: "ctrl",
    pygame.K_LALT: "alt",
}
_KEYS = {code: NAMED[name] for code, name in _NAMES.items()}


class Window:
    key_help = "F9 reassemble   F11 full screen   F12 debug"
    is_separate = True

    def __init__(self, title: str) -> None:
        self._screen_height, self._status_bar_rows = TEXT_SIZE[1], 1
        self._layout = TEXT_SIZE[0], TEXT_SIZE[1] + _ROW_HEIGHT
        try:
            pygame.display.init()
            if pygame.display.get_driver() in _INVISIBLE_DRIVERS and "SDL_VIDEODRIVER" not in os.environ:
                raise pygame.error("there is no display")
            if pygame.display.get_driver() == "x11":  # else SDL loads OpenGL just to copy pixels
                os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
            desktop = pygame.display.get_desktop_sizes()[0]
            fits_twice = all(2 * need <= 0.9 * room for room, need in zip(desktop, self._layout, strict=True))
            size = (2 * self._layout[0], 2 * self._layout[1]) if fits_twice else self._layout
            self._window = pygame.Window(title, size, resizable=True)
            self._window.get_surface()
        except pygame.error as error:
            pygame.display.quit()
            raise UserError(f"cannot open a window: {error}. Try --display terminal") from None
        pygame.key.set_repeat(_REPEAT_DELAY_MS, _REPEAT_INTERVAL_MS)
        self._mixer = Mixer()
        self._fullscreen = False
        self._held: dict[int, Key] = {}
        self._screen_area = pygame.Rect(0, 0, *TEXT_SIZE)
        self._shown: object = None
        self._shown_status_bar: object = None

    @property
    def has_sound(self) -> bool:
        return not self._mixer.has_no_device

    def show(self, frame: Frame, status_bar: Frame, urgent: bool) -> None:
        width, height = screen_size(frame)
        if height != self._screen_height:
            self._make_room(height)
        if status_bar.rows > self._status_bar_rows and not urgent:  # a message that passes may cover the screen instead
            self._grow_status_bar(status_bar.rows)
        phases, surface = blink_phases(frame), self._window.get_surface()
        state = frame, phases, status_bar, surface.size
        if state == self._shown:
            return
        self._shown = state
        area = pygame.Rect(0, 0, *self._layout).fit(surface.get_rect())
        zoom = area.width / self._layout[0]
        self._screen_area = pygame.Rect(0, 0, round(width * zoom), round(height * zoom))
        self._screen_area.midtop = area.midtop
        status_bar_area = pygame.Rect(0, 0, area.width, round(status_bar.rows * _ROW_HEIGHT * zoom))
        status_bar_area.bottom, status_bar_area.left = area.bottom, area.left

        surroundings = status_bar, surface.size, width
        changed = surroundings != self._shown_status_bar
        self._shown_status_bar = surroundings
        if changed:
            surface.fill("black")
        _draw(surface, render(frame, *phases), self._screen_area)
        if changed or status_bar_area.colliderect(self._screen_area):
            _draw(surface, render(status_bar), status_bar_area)
        self._window.flip()

    def _make_room(self, screen_height: int) -> None:
        """Lay the window out for a mode of another height. It grows only if it would otherwise lose lines."""
        self._layout = self._layout[0], self._layout[1] + screen_height - self._screen_height
        self._screen_height = screen_height
        width, height = self._window.size
        if height < self._layout[1] and not self._fullscreen:
            self._window.size = width, self._layout[1]

    def _grow_status_bar(self, rows: int) -> None:
        """Make the window taller for a status bar of more rows, so that the screen keeps its size."""
        added, self._status_bar_rows = (rows - self._status_bar_rows) * _ROW_HEIGHT, rows
        self._layout = self._layout[0], self._layout[1] + added
        if not self._fullscreen:
            width, height = self._window.size
            self._window.size = width, height + added * width // self._layout[0]

    def play(self, samples: bytes) -> None:
        self._mixer.play(samples)

    def poll(self) -> list[Input]:
        return [translated for event in pygame.event.get() if (translated := self._translate(event))]

    def _translate(self, event: pygame.event.Event) -> Input | None:
        match event.type:
            case pygame.QUIT | pygame.WINDOWCLOSE:
                return Request.QUIT
            case pygame.WINDOWEXPOSED | pygame.WINDOWSIZECHANGED:
                self._shown = self._shown_status_bar = None
            case pygame.KEYDOWN:
                return self._key_down(event)
            case pygame.KEYUP if key := self._held.pop(event.key, None):
                return KeyUp(key)
            case pygame.MOUSEMOTION | pygame.MOUSEBUTTONDOWN | pygame.MOUSEBUTTONUP:
                area, (left, _, right) = self._screen_area, pygame.mouse.get_pressed()[:3]
                x, y = (event.pos[0] - area.x) / max(area.w, 1), (event.pos[1] - area.y) / max(area.h, 1)
                return Pointer(x, y, left | right << 1)
        return None

    def _key_down(self, event: pygame.event.Event) -> Input | None:
        repeat = event.key in self._held
        if pygame.K_F1 <= event.key <= pygame.K_F12:
            name = pygame.key.name(event.key)
            self._held[event.key] = NAMED[name]
            if event.mod & pygame.KMOD_CTRL and name in SPEED_KEYS:
                return SPEED_KEYS[name]
            if name == "f11" and not repeat:
                self._toggle_fullscreen()
            return None if repeat or name == "f11" else FunctionKey(name)
        key = _KEYS.get(event.key) or (key_for(event.unicode) if event.unicode else None)
        if event.mod & pygame.KMOD_LALT and not event.mod & pygame.KMOD_CTRL:
            key = NAMED.get(f"alt-{pygame.key.name(event.key)}", key)
        if not key:
            return None
        self._held[event.key] = key
        return KeyDown(key, repeat)

    def _toggle_fullscreen(self) -> None:
        self._fullscreen = not self._fullscreen
        if self._fullscreen:
            self._window.set_fullscreen(desktop=True)
        else:
            self._window.set_windowed()

    def suspend(self) -> None:
        if self._fullscreen:  # it would hide the console
            self._toggle_fullscreen()

    def close(self) -> None:
        self._mixer.close()
        pygame.display.quit()


def _draw(target: pygame.Surface, picture: Picture, area: pygame.Rect) -> None:
    """Draw a picture to fill an area. It is enlarged by whole pixels and only then smoothed, so that it stays crisp."""
    indexed = pygame.image.frombuffer(picture.pixels, picture.size, "P")
    colours = picture.colours
    indexed.set_palette(list(zip(colours[::3], colours[1::3], colours[2::3], strict=True)))
    whole = [have * max(1, want // have) for have, want in zip(picture.size, area.size, strict=True)]
    if picture.size[0] == WIDTH or min(whole[0] // picture.size[0], whole[1] // picture.size[1]) > 2:
        whole = list(area.size)  # pixels this large look even without smoothing
    image = pygame.transform.scale(indexed, whole)
    if image.size != area.size:
        image = pygame.transform.smoothscale(image.convert(32), area.size)
    target.blit(image, area)


class Mixer:
    """The host's audio device, opened when it is first needed. If there is none, the samples are dropped."""

    def __init__(self) -> None:
        self.has_no_device = False
        self._channel: pygame.mixer.Channel | None = None
        self._waiting = b""  # a channel can queue only one sound

    def play(self, samples: bytes) -> None:
        """Play these after the last ones."""
        if not (self._channel or self.has_no_device):
            self._channel = _open_channel()
            self.has_no_device = self._channel is None
        self._waiting = (self._waiting + samples)[-_MOST_WAITING:]
        if not (self._channel and self._waiting):
            return
        if not self._channel.get_busy():
            self._channel.play(pygame.mixer.Sound(buffer=_LEAD_IN + self._waiting))
        elif self._channel.get_queue() is None:
            self._channel.queue(pygame.mixer.Sound(buffer=self._waiting))
        else:
            return
        self._waiting = b""

    def close(self) -> None:
        """Let the last note finish, and close the device."""
        if not self._channel:
            return
        deadline = perf_counter() + _LONGEST_DRAIN
        while self._channel.get_busy() and perf_counter() < deadline:
            self.play(b"")
            sleep(0.01)
        self._channel = None
        pygame.mixer.quit()


def _open_channel() -> pygame.mixer.Channel | None:
    try:
        with _stderr_discarded():  # ALSA prints a page when it finds no device
            pygame.mixer.init(SAMPLE_RATE, _UNSIGNED_BYTES, channels=1, allowedchanges=0)
    except pygame.error:
        return None
    return pygame.mixer.Channel(0)


@contextmanager
def _stderr_discarded() -> Iterator[None]:
    """Discard what C libraries write to standard error."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
