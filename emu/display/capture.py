"""Saves the screen as a PNG, and a run as a GIF or its sound as a WAV."""

import wave
from io import BytesIO
from pathlib import Path

from PIL import GifImagePlugin, Image, ImageChops

from emu.display.picture import TEXT_SIZE, Picture, render, screen_size
from emu.pc.device import MILLISECOND, SECOND
from emu.pc.machine import Machine
from emu.pc.speaker import SAMPLE_RATE
from emu.pc.video.frame import Frame
from emu.writing import write_file

FRAME_INTERVAL = 40 * MILLISECOND
MAX_RECORDING = 100 << 20
MAX_MINUTES = 30  # of sound

_KEY_PAUSE_MS = 120  # a scripted key takes no emulated time, but its effect should be seen
_LAST_FRAME_MS = 2000
_LONGEST_FRAME_MS = 60_000
_HEIGHT_FIELD = slice(8, 10)  # in a GIF's header


def to_image(picture: Picture) -> Image.Image:
    image = Image.frombytes("P", picture.size, picture.pixels)
    image.putpalette(picture.colours)
    return image


def png(image: Image.Image, compress_level: int = 6) -> bytes:
    """Return an image as a PNG file's bytes."""
    stream = BytesIO()
    image.save(stream, "PNG", compress_level=compress_level)
    return stream.getvalue()


def save_screenshot(frame: Frame, path: Path) -> None:
    write_file(path, png(to_image(render(frame))))


def save_wav(machine: Machine, path: Path) -> bool:
    """Save the run's sound, from its start. Return whether all of it fitted in `MAX_MINUTES`."""
    end = min(machine.clock.now, MAX_MINUTES * 60 * SECOND)
    stream = BytesIO()
    with wave.open(stream, "wb") as wav:
        wav.setnchannels(1)
        wav.setsampwidth(1)
        wav.setframerate(SAMPLE_RATE)
        wav.writeframes(machine.speaker.samples(0, end))
    write_file(path, stream.getvalue())
    return end == machine.clock.now


class Recorder:
    """Records a run as a GIF.

    It encodes each frame as it comes, and only the part that changed, so a long run takes little memory.
    """

    def __init__(self) -> None:
        self.next_sample = FRAME_INTERVAL  # not at once, or every recording would open on a blank screen
        self.full = False
        self._data = bytearray()
        self._frame: Frame | None = None
        self._shown: Image.Image | None = None
        self._height = TEXT_SIZE[1]  # it grows if a taller mode is shown
        self._since = 0
        self._at_least_ms = 0

    def attend(self, machine: Machine) -> int:
        """Take a frame if one is due, and return the emulated time of the next. This is a runner's `recorder`."""
        is_due = not self.next_sample - FRAME_INTERVAL <= machine.clock.now < self.next_sample  # F9 turns time back
        if is_due and not machine.waits_for_key and (later := machine.video.half_drawn_until()):
            return later
        if is_due or machine.waits_for_key:
            self.sample(machine.video.frame(), machine.clock.now, machine.waits_for_key)
        return self.next_sample

    def sample(self, frame: Frame, now: int, waiting: bool) -> None:
        if frame != self._frame:
            self._encode((now - self._since) // MILLISECOND)
            self._frame, self._since, self._at_least_ms = frame, now, 20
        if waiting:
            self._at_least_ms = _KEY_PAUSE_MS
        self.next_sample = now + FRAME_INTERVAL

    def save(self, last: Frame, now: int, path: Path) -> None:
        self.sample(last, now, waiting=False)
        self._encode(_LAST_FRAME_MS)
        self._data[_HEIGHT_FIELD] = self._height.to_bytes(2, "little")
        write_file(path, bytes(self._data) + b";")

    def _encode(self, duration_ms: int) -> None:
        """Add the last frame that was taken, now that it is known how long it stayed."""
        self.full = len(self._data) > MAX_RECORDING
        if not self._frame or self.full:
            return
        size = screen_size(self._frame)
        margin, self._height = (TEXT_SIZE[0] - size[0]) // 2, max(self._height, size[1])
        image = to_image(render(self._frame)).resize(size).crop((-margin, 0, TEXT_SIZE[0] - margin, self._height))
        box = (0, 0, *image.size)
        if not self._shown:
            self._data += b"".join(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        elif (self._shown.size, self._shown.getpalette()) == (image.size, image.getpalette()):
            box = ImageChops.difference(self._shown, image).getbbox() or (0, 0, 1, 1)
        duration = min(max(duration_ms, self._at_least_ms), _LONGEST_FRAME_MS)
        parts = GifImagePlugin.getdata(image.crop(box), box[:2], duration=duration, include_color_table=True)
        self._data += b"".join(parts)
        self._shown = image
