"""How the BIOS draws pixels and characters in the graphics modes. Each layout of the video memory has a class.

Reference: DOSBox, src/ints/int10_put_pixel.cpp and int10_char.cpp.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from emu.pc.video import GRAPHICS_MEMORY, TEXT_MEMORY, WIDTH
from emu.pc.video.planes import CELL_SIZE, EVERY_PLANE, PLANE_SIZE, SOLID

CGA_MEMORY, CGA_MEMORY_SIZE = TEXT_MEMORY, 0x4000

_CGA_LINE, _ODD_LINES = 80, 0x2000  # the bytes of a line, and where the odd lines start
_CGA_LINES = 200
_XOR = 0x80  # in a colour, except in mode 13h


class Strip(NamedTuple):
    """Some columns of the screen, as the bytes that a scroll moves."""

    memory: bytearray
    first: int
    stride: int  # from one line to the next
    blank: bytes  # an empty line
    lines_in_a_row: int


@dataclass
class _Geometry:
    """What each canvas knows of its mode. A `row` and a `column` count characters, and `x` and `y` pixels."""

    _memory: bytearray
    _columns: int
    _height: int  # of a character
    _page_size: int


@lru_cache(maxsize=4096)
def _packed_glyph(glyph: bytes, colour: int) -> tuple[bytes, ...]:
    return tuple(bytes(colour if bits & 0x80 >> x else 0 for x in range(8)) for bits in glyph)


class PackedCanvas(_Geometry):
    """Mode 13h, which has a byte for each pixel and one page."""

    def pixel(self, page: int, x: int, y: int) -> int:
        return self._memory[GRAPHICS_MEMORY + (y * WIDTH + x) % PLANE_SIZE]

    def plot(self, page: int, x: int, y: int, colour: int) -> None:
        self._memory[GRAPHICS_MEMORY + (y * WIDTH + x) % PLANE_SIZE] = colour

    def draw(self, page: int, row: int, column: int, glyph: bytes, colour: int) -> None:
        start = GRAPHICS_MEMORY + (row * self._height * WIDTH + column * 8) % PLANE_SIZE
        for pixels in _packed_glyph(glyph, colour):
            self._memory[start : start + 8] = pixels
            start += WIDTH

    def strips(self, page: int, columns: range, colour: int) -> list[Strip]:
        blank = bytes([colour]) * 8 * len(columns)
        return [Strip(self._memory, GRAPHICS_MEMORY + columns.start * 8, WIDTH, blank, self._height)]


@cache
def _cga_pixels(depth: int) -> tuple[bytes, ...]:
    """Return, for each value of a byte, its pixels of `depth` bits."""
    shifts = range(8 - depth, -1, -depth)
    return tuple(bytes(byte >> shift & (1 << depth) - 1 for shift in shifts) for byte in range(256))


@lru_cache(maxsize=1024)
def _cga_glyph_line(bits: int, colour: int, depth: int) -> int:
    return sum(colour << depth * x for x in range(8) if bits >> x & 1)


class CgaCanvas(_Geometry):
    """Modes 4 and 5, which have two bits for each pixel, and mode 6, which has one. There is one page."""

    @property
    def _depth(self) -> int:
        """The bits of a pixel, which is also the bytes of a character's width."""
        return _CGA_LINE // self._columns

    def _address(self, y: int, offset: int) -> int:
        return CGA_MEMORY + (y % 2 * _ODD_LINES + y // 2 * _CGA_LINE + offset) % CGA_MEMORY_SIZE

    def _pixels(self, start: int, count: int) -> bytes:
        return b"".join(map(_cga_pixels(self._depth).__getitem__, self._memory[start : start + count]))

    def picture(self) -> bytes:
        """Return the whole screen, with a byte for each pixel."""
        return b"".join(self._pixels(self._address(y, 0), _CGA_LINE) for y in range(_CGA_LINES))

    def pixel(self, page: int, x: int, y: int) -> int:
        offset, index = divmod(x, 8 // self._depth)
        return self._pixels(self._address(y, offset), 1)[index]

    def plot(self, page: int, x: int, y: int, colour: int) -> None:
        depth = self._depth
        offset, bit = divmod(x * depth, 8)
        address, shift, mask = self._address(y, offset), 8 - depth - bit, (1 << depth) - 1
        if not colour & _XOR:
            self._memory[address] &= ~(mask << shift)
        self._memory[address] ^= (colour & mask) << shift

    def draw(self, page: int, row: int, column: int, glyph: bytes, colour: int) -> None:
        depth, memory = self._depth, self._memory
        for y, bits in enumerate(glyph, row * self._height):
            start = self._address(y, column * depth)
            line = _cga_glyph_line(bits, colour & (1 << depth) - 1, depth)
            if colour & _XOR:
                line ^= int.from_bytes(memory[start : start + depth])
            memory[start : start + depth] = line.to_bytes(depth)

    def strips(self, page: int, columns: range, colour: int) -> list[Strip]:
        depth, height = self._depth, self._height
        blank = _cga_glyph_line(0xFF, colour & (1 << depth) - 1, depth).to_bytes(depth) * len(columns)
        starts = (self._address(y, columns.start * depth) for y in (0, 1))
        return [Strip(self._memory, start, _CGA_LINE, blank, height // 2) for start in starts]


class PlanarCanvas(_Geometry):
    """The 16-colour modes, with a cell for each eight pixels. The plane registers neither affect it nor change."""

    @cached_property
    def _cells(self) -> memoryview:
        return memoryview(self._memory).cast("I")

    def _address(self, page: int, column: int, y: int) -> int:
        return (page * self._page_size + y * self._columns + column) % PLANE_SIZE

    def _paint(self, address: int, bits: int, colour: int, replaced_bits: int) -> None:
        cells, ink = self._cells, bits * EVERY_PLANE & SOLID[colour & 15]
        if colour & _XOR:
            cells[address] ^= ink
        else:
            cells[address] = cells[address] & ~(replaced_bits * EVERY_PLANE) | ink

    def pixel(self, page: int, x: int, y: int) -> int:
        bits = self._cells[self._address(page, x // 8, y)] >> 7 - x % 8
        return sum((bits >> 8 * plane & 1) << plane for plane in range(4))

    def plot(self, page: int, x: int, y: int, colour: int) -> None:
        bit = 0x80 >> x % 8
        self._paint(self._address(page, x // 8, y), bit, colour, bit)

    def draw(self, page: int, row: int, column: int, glyph: bytes, colour: int) -> None:
        for y, bits in enumerate(glyph, row * self._height):
            self._paint(self._address(page, column, y), bits, colour, 0xFF)

    def strips(self, page: int, columns: range, colour: int) -> list[Strip]:
        blank = SOLID[colour & 15].to_bytes(CELL_SIZE, "little") * len(columns)
        first = self._address(page, columns.start, 0) * CELL_SIZE
        return [Strip(self._memory, first, self._columns * CELL_SIZE, blank, self._height)]


Canvas = PackedCanvas | CgaCanvas | PlanarCanvas
