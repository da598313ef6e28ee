"""Turns a frame into runs of coloured characters, for anything that draws in a terminal."""

from itertools import groupby

from emu.display.picture import render, visible_cells
from emu.pc.charset import GLYPHS
from emu.pc.video import WIDTH
from emu.pc.video.frame import Frame

Run = tuple[str, str, str]  # text, and its foreground and background as RRGGBB


def coloured_rows(frame: Frame, columns: int, rows: int, blink_on: bool = True) -> list[list[Run]]:
    """Return a frame as rows of coloured runs that fit a terminal.

    Text keeps its size. Graphics become half blocks, as large as fit at 4:3.
    """
    if frame.graphics:
        width = min(columns, rows * 8 // 3, WIDTH)
        lines = _shrunk(frame, width, 2 * max(1, width * 3 // 8))
        grid = [
            [("▀", *halves) for halves in zip(upper, lower, strict=True)]
            for upper, lower in zip(lines[::2], lines[1::2], strict=True)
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


def _shrunk(frame: Frame, width: int, height: int) -> list[list[int]]:
    """Return a graphics frame at a smaller size, taking the pixel at the middle of each area.

    The 16-colour modes are for thin lines, which that would miss. So there, any ink wins over the background.
    """
    (full_width, full_height), pixels, colours = render(frame)
    xs = [(2 * x + 1) * full_width // (2 * width) for x in range(width)]
    starts = [(2 * y + 1) * full_height // (2 * height) * full_width for y in range(height)]
    lines = [[pixels[start + x] for x in xs] for start in starts]
    if len(colours) > 3 * 16:
        return lines
    background = max(range(16), key=pixels.count)
    paper = bytes([background])
    for y in range(full_height):
        line, source = lines[y * height // full_height], pixels[y * full_width : (y + 1) * full_width]
        for x in range(width if source.strip(paper) else 0):
            if line[x] == background:
                line[x] = (source[x * full_width // width : (x + 1) * full_width // width].strip(paper) or paper)[0]
    return lines
