"""Draws a marked maze as blocks of text, or as a PNG image."""

from collections.abc import Iterator
from io import BytesIO

import click

from emu.errors import UserError
from libmp.maze.grid import Grid
from libmp.search.marks import BLOCKS, GOAL, PATH, START, UNSEEN, WALL, walled_rows

MAX_PIXELS = 1 << 29

_TEXT_COLOURS = {PATH: "green", START: "magenta", GOAL: "magenta"}
_PIXEL_COLOURS = {WALL: "1d2b53", UNSEEN: "ffffff", PATH: "ffa300", START: "00a043", GOAL: "e0003c"}
_USUAL_SIDE, _LARGEST_USUAL_SCALE = 1200, 24  # pixels


def framed_rows(maze: Grid, marks: bytearray) -> list[bytes]:
    """Return the rows to draw, with the outer wall only if the maze has no border of its own."""
    rows = list(maze.inner_rows(marks))
    border = rows[0] + rows[-1] + bytes(row[side] for row in rows for side in (0, -1))
    return rows if set(border) == {WALL} else list(map(bytes, walled_rows(maze, marks)))


def as_blocks(rows: list[bytes], cell_width: int, colour: bool) -> Iterator[str]:
    table = [block[:cell_width] for block in BLOCKS]
    if colour:
        for mark, name in _TEXT_COLOURS.items():
            table[mark] = click.style(table[mark], fg="black", bg=name)
    return (row.decode().translate(table) + "\n" for row in rows)


def as_png(rows: list[bytes], scale: int | None) -> bytes:
    """Draw a marked maze as a PNG file. `scale` is the side of a cell, in pixels."""
    from multiprocessing.pool import ThreadPool

    width, height = len(rows[0]), len(rows)
    scale = scale or max(1, min(_LARGEST_USUAL_SCALE, _USUAL_SIDE // max(width, height)))
    if width * height * scale**2 > MAX_PIXELS:
        raise UserError(f"at --scale {scale} the image would have more than the limit of {MAX_PIXELS:,} pixels")
    with ThreadPool(1) as pool:  # Pillow can work for seconds without a look at Ctrl-C, so the main thread only waits
        return pool.apply(_encode_png, (rows, scale))


def _encode_png(rows: list[bytes], scale: int) -> bytes:
    from PIL import Image

    width, height = len(rows[0]), len(rows)
    image = Image.frombytes("P", (width, height), b"".join(rows))
    image.putpalette(bytes.fromhex("".join(_PIXEL_COLOURS.get(mark, "000000") for mark in range(len(BLOCKS)))))
    encoded = BytesIO()
    image.resize((width * scale, height * scale), Image.Resampling.NEAREST).save(encoded, "PNG")
    return encoded.getvalue()
