"""Turns a frame into the pixels that a VGA would show."""

from functools import lru_cache
from itertools import chain
from time import monotonic
from typing import NamedTuple

from emu.pc import mouse
from emu.pc.video import WIDTH
from emu.pc.video.fonts import SLOT
from emu.pc.video.frame import Frame

CELL_WIDTH = 9
TEXT_SIZE = 720, 400

_NARROW_GRAPHICS_SIZE = 533, 400  # a monitor's 4:3, beside text of that height
_WIDE_GRAPHICS_SIZE = 640, 480
_LINE_DRAWING = range(0xC0, 0xE0)  # the ninth column repeats the eighth, so that lines join
_POINTER_MASK = 0x77
_POINTER_COLOUR = 15


class Picture(NamedTuple):
    size: tuple[int, int]
    pixels: bytes  # indexes into `colours`
    colours: bytes


def screen_size(frame: Frame) -> tuple[int, int]:
    """Return how large to show a frame, in a monitor's proportions and with no pixel lost."""
    if not frame.graphics:
        return TEXT_SIZE
    return _NARROW_GRAPHICS_SIZE if frame.size[0] == WIDTH else _WIDE_GRAPHICS_SIZE


@lru_cache(maxsize=4096)
def _cell(char: int, attribute: int, font: bytes, height: int, stretch: int) -> tuple[bytes, ...]:
    """Return one character as lines of pixels."""
    inks = bytes([attribute >> 4]) * stretch, bytes([attribute & 15]) * stretch
    lines = []
    for bits in font[char * SLOT : char * SLOT + height]:
        nine_bits = bits << 1 | (bits & 1 if char in _LINE_DRAWING else 0)
        lines.append(b"".join(inks[nine_bits >> shift & 1] for shift in reversed(range(CELL_WIDTH))))
    return tuple(lines)


@lru_cache(maxsize=256)
def _row(cells: bytes, font: bytes, height: int, stretch: int) -> bytes:
    pairs = zip(cells[::2], cells[1::2], strict=True)
    glyphs = (_cell(char, attribute, font, height, stretch) for char, attribute in pairs)
    return b"".join(chain.from_iterable(zip(*glyphs, strict=True)))


_BLINK_ON = bytes(attribute & 0x7F for attribute in range(256))
_BLINK_OFF = bytes((attribute >> 4 & 7) * 0x11 if attribute & 0x80 else attribute for attribute in range(256))


def visible_cells(frame: Frame, blink_on: bool = True) -> bytes:
    """Return a text frame's cells with blinking and the mouse pointer applied.

    Bit 7 of each attribute is then part of its background colour.
    """
    cells = bytearray(frame.data)
    if frame.blinks:
        cells[1::2] = cells[1::2].translate(_BLINK_ON if blink_on else _BLINK_OFF)
    if frame.pointer:
        x, y = frame.pointer
        at = (y // 8 * frame.columns + x * frame.columns // mouse.WIDTH) * 2 + 1
        cells[at : at + 1] = bytes(attribute ^ _POINTER_MASK for attribute in cells[at : at + 1])
    return bytes(cells)


def render(frame: Frame, blink_on: bool = True, cursor_on: bool = True) -> Picture:
    """Return a frame's pixels, with the mouse pointer, and with blinking text and the cursor lit or not."""
    if frame.graphics:
        return Picture(frame.size, _with_arrow(frame), frame.colours)
    width, height, stretch = TEXT_SIZE[0], frame.glyph_height, 80 // frame.columns
    cells, row_size = visible_cells(frame, blink_on), frame.columns * 2
    rows = (cells[at : at + row_size] for at in range(0, len(cells), row_size))
    pixels = bytearray().join(_row(row, frame.font, height, stretch) for row in rows)
    if frame.cursor and cursor_on:
        row, column, lines = frame.cursor
        ink = bytes([cells[row * row_size + column * 2 + 1] & 15]) * CELL_WIDTH * stretch
        for line in lines:
            start = (row * height + line) * width + column * len(ink)
            pixels[start : start + len(ink)] = ink
    return Picture((width, frame.rows * height), bytes(pixels), frame.colours)


def _with_arrow(frame: Frame) -> bytes:
    """Return a graphics frame's pixels, with the mouse pointer drawn on them."""
    if not frame.pointer:
        return frame.data
    width, height = frame.size
    pixels, side = bytearray(frame.data), 6 * width // WIDTH
    x, y = max(0, min(frame.pointer[0] * width // mouse.WIDTH, width - 1)), max(0, frame.pointer[1])
    for line in range(min(side, height - y)):
        length = min(side - line, width - x)
        start = (y + line) * width + x
        pixels[start : start + length] = bytes([_POINTER_COLOUR]) * length
    return bytes(pixels)


def blink_phases(frame: Frame) -> tuple[bool, bool]:
    """Return whether blinking text and the cursor are lit now. Each is true for a frame that lacks it."""
    turns = int(monotonic() * 70 / 8)  # the cursor turns every 8 frames at 70 Hz, and text every 16
    has_blinking = not frame.graphics and frame.blinks and not frame.data[1::2].isascii()
    return not (has_blinking and turns & 2), not (frame.cursor and turns & 1)
