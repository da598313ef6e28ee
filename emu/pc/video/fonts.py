"""The VGA's fonts: those in its ROM, the one that text is shown in, and INT 10h function 11h, which changes them.

In a text mode the VGA holds the font itself. In a graphics mode the BIOS draws from the table that vector 43h points
to, and in the CGA's modes it takes the upper 128 characters from that of vector 1Fh.

Reference: DOSBox, src/ints/int10.cpp and int10_memory.cpp.
Not emulated: more than one block of 256 characters, and writing to the font's plane directly.
"""

from functools import cache
from pathlib import Path

from emu.pc.device import Device, service
from emu.pc.unsupported import unsupported
from emu.pc.video.modes import Layout, Mode
from emu.x86.addresses import linear

SLOT = 32  # the lines that the VGA keeps for each character of a text font

_ROM_SEGMENTS = {8: 0xC100, 16: 0xC200, 14: 0xC300}  # by height
_FIRST_PC_FONT = 0xFFA6E  # where every PC has the first 128 characters, 8 lines high
_UPPER_HALF_VECTOR, _FONT_VECTOR = 0x1F, 0x43
_HEIGHTS = range(8, SLOT + 1)
_LOAD_WORK = 600  # see `Machine.charge`


@cache
def font(height: int) -> bytes:
    """Return the ROM's font of 8, 14 or 16 lines: 256 glyphs, with a byte for each line."""
    if height == 14:
        return b"".join(font(16)[start + 1 : start + 15] for start in range(0, 256 * 16, 16))
    return (Path(__file__).parents[1] / "fonts" / f"8x{height}.bin").read_bytes()


@cache
def text_font(height: int) -> bytes:
    """Return a font of the ROM as the VGA holds it, with each character in a slot."""
    return _with_glyphs(bytes(256 * SLOT), 0, font(height), height)


def _with_glyphs(slots: bytes, first: int, glyphs: bytes, height: int) -> bytes:
    """Return a text font with some characters replaced, from `first` on."""
    changed, end = bytearray(slots), (first + len(glyphs) // height) * SLOT
    for line in range(height):
        changed[first * SLOT + line : end : SLOT] = glyphs[line::height]
    return bytes(changed)


class Fonts(Device):
    def power_on(self) -> None:
        self.text = text_font(16)
        for height, segment in _ROM_SEGMENTS.items():
            self.memory[linear(segment) : linear(segment, 256 * height)] = font(height)
        self.memory[_FIRST_PC_FONT : _FIRST_PC_FONT + 128 * 8] = font(8)[: 128 * 8]
        self.machine.vectors.point(_UPPER_HALF_VECTOR, _ROM_SEGMENTS[8], 128 * 8)

    def set_mode(self, mode: Mode) -> None:
        self.text = text_font(16)
        height = 8 if mode.layout is Layout.TEXT else mode.glyph_height
        self.machine.vectors.point(_FONT_VECTOR, _ROM_SEGMENTS[height], 0)

    def graphics_glyph(self, char: int) -> bytes:
        """Return the lines that the BIOS draws for a character in a graphics mode."""
        video, vector = self.machine.video, _FONT_VECTOR
        if video.layout is Layout.CGA and char >= 128:
            vector, char = _UPPER_HALF_VECTOR, char - 128
        segment, offset = self.machine.vectors.target(vector)
        return self.machine.read(segment, offset + char * video.glyph_height, video.glyph_height)

    @service(0x10, 0x11)
    def _font_service(self) -> None:
        regs, is_graphics = self.regs, self.machine.video.graphics
        match regs.al:
            case 0x00 | 0x10 if not is_graphics and regs.bh in _HEIGHTS:
                first = min(regs.dx, 256)
                glyphs = self.machine.read(regs.es, regs.bp, min(regs.cx, 256 - first) * regs.bh)
                self._load_text_font(first, glyphs, regs.bh)
            case 0x01 | 0x02 | 0x04 | 0x11 | 0x12 | 0x14 if not is_graphics:
                height = {1: 14, 2: 8, 4: 16}[regs.al & 15]
                self._load_text_font(0, font(height), height)
            case 0x03 if regs.bl == 0:
                pass  # it shows block 0, as always
            case 0x20:
                self.machine.vectors.point(_UPPER_HALF_VECTOR, regs.es, regs.bp)
            case 0x21 if is_graphics and regs.cx in _HEIGHTS:
                self._use_graphics_font(regs.es, regs.bp, regs.cx)
            case 0x22 | 0x23 | 0x24 if is_graphics:
                height = {0x22: 14, 0x23: 8, 0x24: 16}[regs.al]
                self._use_graphics_font(_ROM_SEGMENTS[height], 0, height)
            case 0x30:
                self._locate_font()
            case _:
                raise unsupported(f"INT 10h function AX={regs.ax:04X}h", "a font, with these values in this mode")

    def _load_text_font(self, first: int, glyphs: bytes, height: int) -> None:
        self.machine.charge(_LOAD_WORK)
        if self.regs.bl & 7 == 0:  # any other block is never shown
            self.text = _with_glyphs(self.text, first, glyphs, height)
        if self.regs.al & 0x10:
            self.machine.video.set_glyph_height(height)

    def _use_graphics_font(self, segment: int, offset: int, height: int) -> None:
        self.machine.vectors.point(_FONT_VECTOR, segment, offset)
        self.machine.video.set_glyph_height(height)

    def _locate_font(self) -> None:
        regs, video = self.regs, self.machine.video
        if regs.bh in (0, 1):
            regs.es, regs.bp = self.machine.vectors.target(_FONT_VECTOR if regs.bh else _UPPER_HALF_VECTOR)
        else:
            height = {2: 14, 5: 14, 6: 16, 7: 16}.get(regs.bh, 8)
            regs.es, regs.bp = _ROM_SEGMENTS[height], 128 * 8 if regs.bh == 4 else 0
        regs.cx, regs.dl = video.glyph_height, video.rows - 1
