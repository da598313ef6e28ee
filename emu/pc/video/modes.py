"""The video modes, each with what the BIOS puts in the VGA's registers for it.

Reference: SeaBIOS, vgasrc/stdvgamodes.c. DOSBox reads back the same CRTC registers, and its
src/ints/int10_modes.cpp has the colours as tables.
"""

from enum import IntEnum, auto
from typing import NamedTuple


class Layout(IntEnum):
    """How a mode keeps its picture in memory."""

    TEXT = auto()  # at B800, a character and an attribute for each cell
    CGA = auto()  # at B800, several pixels in a byte, with the even lines before the odd ones
    PLANAR = auto()  # at A000, a bit of each pixel in each of four planes
    PACKED = auto()  # at A000, a byte for each pixel


class Mode(NamedTuple):
    layout: Layout
    columns: int
    lines: int
    glyph_height: int
    cga_control: int  # the BIOS's copy of the CGA's mode register
    miscellaneous: int  # the register at 3CCh
    sequencer: bytes
    graphics: bytes
    crtc: bytes
    palette: bytes
    dac: bytes


# A text attribute goes through these registers on its way to the DAC.
_TEXT_REGISTERS = bytes([0, 1, 2, 3, 4, 5, 20, 7, *range(56, 64)])

_GREYS = (0, 5, 8, 11, 14, 17, 20, 24, 28, 32, 36, 40, 45, 50, 56, 63)
# Three brightnesses of three saturations, each with the five levels that its 24 hues step through
_LEVELS = (
    (0, 16, 31, 47, 63),
    (31, 39, 47, 55, 63),
    (45, 49, 54, 58, 63),
    (0, 7, 14, 21, 28),
    (14, 17, 21, 24, 28),
    (20, 22, 24, 26, 28),
    (0, 4, 8, 12, 16),
    (8, 10, 12, 14, 16),
    (11, 12, 13, 15, 16),
)
_RED_BY_HUE = (0, 1, 2, 3, *[4] * 9, 3, 2, 1, *[0] * 8)  # green lags by a third of the circle, blue by two


def _ega(colour: int) -> bytes:
    """Return one of the EGA's 64 colours as the DAC's red, green and blue, each of 6 bits."""
    return bytes(42 * (colour >> bit & 1) + 21 * (colour >> bit + 3 & 1) for bit in (2, 1, 0))


_TEXT_DAC = b"".join(map(_ega, range(64))).ljust(768, b"\0")
# The 200-line modes keep to the CGA's signals, in which bit 4 is the intensity.
CGA_REGISTERS = bytes([*range(8), *range(16, 24)])
_CGA_DAC = b"".join(_ega(_TEXT_REGISTERS[index & 7 | index >> 1 & 8]) for index in range(64)).ljust(768, b"\0")
GRAPHICS_DAC = (
    b"".join(map(_ega, _TEXT_REGISTERS))
    + bytes(grey for grey in _GREYS for _ in range(3))
    + bytes(levels[_RED_BY_HUE[hue - lag]] for levels in _LEVELS for hue in range(24) for lag in (0, 8, 16))
).ljust(768, b"\0")


_TEXT_80 = Mode(
    Layout.TEXT,
    columns=80,
    lines=400,
    glyph_height=16,
    cga_control=0x29,
    miscellaneous=0x67,
    sequencer=bytes.fromhex("03 00 03 00 02"),
    graphics=bytes.fromhex("00 00 00 00 00 10 0e 0f ff"),
    crtc=bytes.fromhex("5f4f50825581 bf1f 00 4f 0d0e 0000 0000 9c8e8f 28 1f 96b9 a3 ff"),
    palette=_TEXT_REGISTERS,
    dac=_TEXT_DAC,
)
_TEXT_40 = _TEXT_80._replace(
    columns=40,
    cga_control=0x28,
    sequencer=bytes.fromhex("03 08 03 00 02"),
    crtc=bytes.fromhex("2d2728902ba0 bf1f 00 4f 0d0e 0000 0000 9c8e8f 14 1f 96b9 a3 ff"),
)
_CGA_320 = Mode(
    Layout.CGA,
    columns=40,
    lines=200,
    glyph_height=8,
    cga_control=0x2A,
    miscellaneous=0x63,
    sequencer=bytes.fromhex("03 09 03 00 02"),
    graphics=bytes.fromhex("00 00 00 00 00 30 0f 0f ff"),
    crtc=bytes.fromhex("2d2728902b80 bf1f 00 c1 0000 0000 0000 9c8e8f 14 00 96b9 a2 ff"),
    palette=bytes.fromhex("00 13 15 17 02 04 06 07 10 11 12 13 14 15 16 17"),
    dac=_CGA_DAC,
)
_CGA_640 = _CGA_320._replace(
    columns=80,
    cga_control=0x1E,
    sequencer=bytes.fromhex("03 01 01 00 06"),
    graphics=bytes.fromhex("00 00 00 00 00 00 0d 0f ff"),
    crtc=bytes.fromhex("5f4f50825480 bf1f 00 c1 0000 0000 0000 9c8e8f 28 00 96b9 c2 ff"),
    palette=bytes([0, *[0x17] * 15]),
)
_EGA_640 = Mode(
    Layout.PLANAR,
    columns=80,
    lines=200,
    glyph_height=8,
    cga_control=0x29,
    miscellaneous=0x63,
    sequencer=bytes.fromhex("03 01 0f 00 06"),
    graphics=bytes.fromhex("00 00 00 00 00 00 05 0f ff"),
    crtc=bytes.fromhex("5f4f50825480 bf1f 00 c0 0000 0000 0000 9c8e8f 28 00 96b9 e3 ff"),
    palette=CGA_REGISTERS,
    dac=_CGA_DAC,
)
_EGA_320 = _EGA_640._replace(
    columns=40,
    sequencer=bytes.fromhex("03 09 0f 00 06"),
    crtc=bytes.fromhex("2d2728902b80 bf1f 00 c0 0000 0000 0000 9c8e8f 14 00 96b9 e3 ff"),
)
_EGA_350 = _EGA_640._replace(
    lines=350,
    glyph_height=14,
    miscellaneous=0xA3,
    crtc=bytes.fromhex("5f4f50825480 bf1f 00 40 0000 0000 0000 83855d 28 0f 63ba e3 ff"),
    palette=_TEXT_REGISTERS,
    dac=_TEXT_DAC,
)
_VGA_480 = _EGA_350._replace(
    lines=480,
    glyph_height=16,
    miscellaneous=0xE3,
    crtc=bytes.fromhex("5f4f50825480 0b3e 00 40 0000 0000 0000 ea8cdf 28 00 e704 e3 ff"),
)
_VGA_256_COLOURS = _EGA_320._replace(
    layout=Layout.PACKED,
    sequencer=bytes.fromhex("03 01 0f 00 0e"),
    graphics=bytes.fromhex("00 00 00 00 00 40 05 0f ff"),
    crtc=bytes.fromhex("5f4f50825480 bf1f 00 41 0000 0000 0000 9c8e8f 28 40 96b9 a3 ff"),
    palette=bytes(range(16)),
    dac=GRAPHICS_DAC,
)

MODES = {
    0x00: _TEXT_40._replace(cga_control=0x2C),
    0x01: _TEXT_40,
    0x02: _TEXT_80._replace(cga_control=0x2D),
    0x03: _TEXT_80,
    0x04: _CGA_320,
    0x05: _CGA_320._replace(cga_control=0x2E),
    0x06: _CGA_640,
    0x0D: _EGA_320,
    0x0E: _EGA_640,
    0x10: _EGA_350,
    0x11: _VGA_480._replace(palette=bytes([0, *[0x3F] * 15])),
    0x12: _VGA_480,
    0x13: _VGA_256_COLOURS,
}
