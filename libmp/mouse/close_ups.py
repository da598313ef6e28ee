"""Makes the maze easier to see on a display. The program's own screen memory stays as it is."""

import re
from collections.abc import Collection, Sequence

from emu.pc.video import HEIGHT, WIDTH
from emu.pc.video.frame import Frame
from libmp.maze.board import COLUMNS, MAZESIZE, ROWS

# Only cells that are exactly right are changed, so a student's wrong colour still shows.
_JUNCTIONS = {b"+\x01": b"+\x9f", b"+\x02": b"+\x2f", b"+\x04": b"+\x4f"}  # white, on the colour of the +
_MICE = {bytes([glyph, 0x0A]): bytes([glyph, 0xF0]) for glyph in b"\x02\x1e\x10\x1f\x11"}  # black on white
_TILES = _JUNCTIONS | _MICE
_FAINT_CELL = re.compile(b"|".join(map(re.escape, _TILES)))
_FOOTPRINT = b"\xf9\x0e"
_CLOSE_UPS = (6, 20), (12, 40), (ROWS, COLUMNS)  # rows and columns; each divides the screen's width
_ZOOMS = 8, 4, 2, 1


def with_tiles(frame: Frame) -> Frame:
    """Return the screen with a bright tile for each junction and the mouse, whose glyphs are thin and dark."""
    if frame.graphics or (frame.blinks and not frame.data[1::2].isascii()):  # bright paper would stop the blinking
        return frame
    cells = _FAINT_CELL.sub(lambda cell: cell[0] if cell.start() % 2 else _TILES[cell[0]], frame.data[: 2 * MAZESIZE])
    return frame._replace(data=cells + frame.data[2 * MAZESIZE :], blinks=False)


def with_footprints(cells: bytes, path: Collection[int]) -> bytes:
    """Return the maze's screen cells, with a dot on each empty one that the mouse has walked over."""
    marked = bytearray(cells)
    for position in set(path):
        if marked.startswith(b" ", 2 * position):
            marked[2 * position : 2 * position + 2] = _FOOTPRINT
    return bytes(marked)


def cut_out(cells: bytes, middle: tuple[int, int], rows: int, columns: int) -> Frame:
    """Return a part of the maze's rows, around a row and column as far as the edges allow."""
    top = max(0, min(middle[0] - rows // 2, ROWS - rows))
    left = max(0, min(middle[1] - columns // 2, COLUMNS - columns))
    starts = (2 * (row * COLUMNS + left) for row in range(top, top + rows))
    return Frame.of_text(b"".join(cells[at : at + 2 * columns] for at in starts), columns)


def _fit(places: Collection[tuple[int, int]], sizes: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], int, int]:
    """Return the middle of these places, and the first size to hold them with a margin, or else the last."""
    rows, columns = zip(*places, strict=True)
    height, width = max(rows) - min(rows) + 3, max(columns) - min(columns) + 3
    size = next((size for size in sizes if height <= size[0] and width <= size[1]), sizes[-1])
    return ((min(rows) + max(rows) + 1) // 2, (min(columns) + max(columns) + 1) // 2), *size


def close_up(cells: bytes, places: Collection[tuple[int, int]]) -> Frame:
    """Return the smallest part of the maze that shows these places. A window enlarges it to the screen's size."""
    return cut_out(cells, *_fit(places, _CLOSE_UPS))


def magnified(frame: Frame, places: Collection[tuple[int, int]]) -> Frame:
    """Return the 3D view, zoomed in as far as still shows these pixels."""
    (y, x), height, width = _fit(places, [(HEIGHT // zoom, WIDTH // zoom) for zoom in _ZOOMS])
    top, left = max(0, min(y - height // 2, HEIGHT - height)), max(0, min(x - width // 2, WIDTH - width))
    zoom, pixels = WIDTH // width, bytearray()
    for start in range(top * WIDTH + left, (top + height) * WIDTH, WIDTH):
        row = bytearray(WIDTH)
        for copy in range(zoom):
            row[copy::zoom] = frame.data[start : start + width]
        pixels += row * zoom
    return frame._replace(data=bytes(pixels))
