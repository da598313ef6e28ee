"""A frame as runs of coloured characters, for anything that draws in a terminal."""

from itertools import groupby

from emu.display.picture import render, visible_cells
from emu.pc.charset import GLYPHS
from emu.pc.video import HEIGHT, WIDTH, Frame

Run = tuple[str, str, str]  # text, and its foreground and background as RRGGBB


def coloured_rows(frame: Frame, columns: int, rows: int, blink_on: bool = True) -> list[list[Run]]:
    """Text keeps its size. Graphics become half blocks, as large as fit at 4:3."""
    if frame.graphics:
        width = min(columns, rows * 8 // 3, WIDTH)
        height, pixels = max(1, width * 3 // 8), render(frame).pixels
        xs = [(2 * x + 1) * WIDTH // (2 * width) for x in range(width)]
        starts = [(2 * y + 1) * HEIGHT // (4 * height) * WIDTH for y in range(2 * height)]
        grid = [
            [("▀", pixels[upper + x], pixels[lower + x]) for x in xs]
            for upper, lower in zip(starts[::2], starts[1::2], strict=True)
        ]
    else:
        data = visible_cells(frame, blink_on)
        cells = [(GLYPHS[char], colour & 15, colour >> 4) for char, colour in zip(data[::2], data[1::2], strict=True)]
        grid = [cells[at : at + min(columns, frame.columns)] for at in range(0, len(cells), frame.columns)]

    def rgb(index: int) -> str:
        return frame.colours[3 * index : 3 * index + 3].hex()

    return [
        [
            ("".join(cell[0] for cell in run), rgb(ink), rgb(paper))
            for (ink, paper), run in groupby(row, lambda c: c[1:])
        ]
        for row in grid
    ]
