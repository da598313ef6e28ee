"""A picture of the screen as a value, which is all that a display gets from the PC."""

from typing import NamedTuple, Self

from emu.pc.charset import to_text
from emu.pc.video.fonts import text_font
from emu.pc.video.palette import STANDARD_COLOURS


class Frame(NamedTuple):
    """One picture of the screen, with all that a display needs to draw it."""

    graphics: bool
    columns: int
    rows: int
    data: bytes  # character and attribute pairs, or pixels
    colours: bytes  # 8-bit red, green and blue, for 16 or 256 colours
    cursor: tuple[int, int, range] | None = None  # row, column, scan lines
    blinks: bool = True  # whether attribute bit 7 blinks, or brightens the background
    pointer: tuple[int, int] | None = None  # in the mouse's units
    font: bytes = b""  # of text, as `text_font` gives it
    glyph_height: int = 16

    @classmethod
    def of_text(cls, cells: bytes, columns: int) -> Self:
        """Return a text frame in the standard colours, with no cursor."""
        colours = STANDARD_COLOURS[: 3 * 16]
        rows = len(cells) // (2 * columns)
        height = 8 if rows > 25 else 16
        return cls(False, columns, rows, cells, colours, blinks=False, font=text_font(height), glyph_height=height)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of a graphics frame, in pixels."""
        return self.columns * 8, len(self.data) // (self.columns * 8)

    def row(self, index: int) -> bytes:
        return self.data[index * self.columns * 2 : (index + 1) * self.columns * 2]

    def text(self) -> list[str]:
        return [to_text(self.row(index)[::2]) for index in range(self.rows)]
