"""The colours that the VGA BIOS loads into the DAC, as 6-bit red, green and blue.

Reference: DOSBox, src/ints/int10_modes.cpp, which has them as tables.
"""

# A text attribute goes through these registers on its way to the DAC.
TEXT_REGISTERS = bytes([0, 1, 2, 3, 4, 5, 20, 7, *range(56, 64)])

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
    return bytes(42 * (colour >> bit & 1) + 21 * (colour >> bit + 3 & 1) for bit in (2, 1, 0))


TEXT_DAC = b"".join(map(_ega, range(64))).ljust(768, b"\0")
# The 200-line modes keep to the CGA's signals, in which bit 4 is the intensity.
CGA_REGISTERS = bytes([*range(8), *range(16, 24)])
CGA_DAC = b"".join(_ega(TEXT_REGISTERS[index & 7 | index >> 1 & 8]) for index in range(64)).ljust(768, b"\0")
GRAPHICS_DAC = (
    b"".join(map(_ega, TEXT_REGISTERS))
    + bytes(grey for grey in _GREYS for _ in range(3))
    + bytes(levels[_RED_BY_HUE[hue - lag]] for levels in _LEVELS for hue in range(24) for lag in (0, 8, 16))
).ljust(768, b"\0")

TO_6_BITS = bytes(level & 63 for level in range(256))
TO_8_BITS = bytes((level & 63) << 2 | (level & 63) >> 4 for level in range(256))
