"""The VGA: its mode, cursor and colours, the picture that it shows, and the ports of its CRTC, DAC and attributes.

Reference: DOSBox, src/hardware/vga_crtc.cpp, vga_attr.cpp and vga_dac.cpp.
Not emulated: the monochrome modes, mode X, and any register's value that would change the picture's shape.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from emu.pc.device import BIOS_DATA, MICROSECOND, SECOND, Device, reads, writes
from emu.pc.unsupported import unsupported, unsupported_register
from emu.pc.video import (
    GRAPHICS_MEMORY,
    GRAPHICS_MEMORY_SIZE,
    GRAPHICS_MODE,
    HEIGHT,
    TEXT_MEMORY,
    TEXT_MEMORY_SIZE,
    WIDTH,
    palette,
)
from emu.pc.video.canvas import CGA_MEMORY, CGA_MEMORY_SIZE, Canvas, CgaCanvas, PackedCanvas, PlanarCanvas
from emu.pc.video.frame import Frame
from emu.pc.video.modes import MODES, Layout
from emu.pc.video.planes import to_pixels

if TYPE_CHECKING:
    from emu.pc.machine import Machine

BLANK = b" \x07"
DAC_SIZE = 3 * 256
VIDEO_CONTROL, KEEP_SCREEN = BIOS_DATA + 0x87, 0x80  # the bit is also in the number of a mode to set
CGA_COLOURS = BIOS_DATA + 0x66  # the BIOS's copy of the CGA's colour register

_CURSORS = BIOS_DATA + 0x50  # a column and a row for each page
_MODE_CONTROL, _BLINK_BIT = BIOS_DATA + 0x65, 0x20  # the BIOS's copy of the CGA's register
_ATTRIBUTE_MODE, _ATTRIBUTE_BORDER, _PLANE_ENABLE, _PANNING = range(0x10, 0x14)  # after the 16 palette registers
_ATTRIBUTE_BLINK = 0x08
_MODE_SET_WORK, _GRAPHICS_CLEARING_WORK = 150, 3000
_CURSOR_SHAPE, _START, _CURSOR = 0x0A, 0x0C, 0x0E  # pairs of CRTC registers, high byte first
_MAX_SCAN_LINE, _RETRACE_END = 0x09, 0x11
_PROTECTED_REGISTERS, _PROTECT = range(8), 0x80  # the bit is in _RETRACE_END
_REFRESH = SECOND // 70
_RETRACE = _REFRESH // 12
_STATUS_READ_COST = 16 * MICROSECOND  # half a scan line
_POLL_GAP = 100 * MICROSECOND  # reads of the status that are no further apart than this belong to one wait
_LONGEST_DRAWING = SECOND // 10


def _next_retrace(time: int) -> int:
    return time + _REFRESH - (time + _RETRACE) % _REFRESH


class Video(Device):
    unsaved = ("canvas", "_cga_canvas", "_canvases")

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._cga_canvas = CgaCanvas(self)
        self._canvases: dict[Layout, Canvas] = {
            Layout.TEXT: PackedCanvas(self),  # a pixel drawn in a text mode is never seen
            Layout.CGA: self._cga_canvas,
            Layout.PLANAR: PlanarCanvas(self),
            Layout.PACKED: PackedCanvas(self),
        }
        self._crtc_index = self._dac_write = self._dac_read = 0
        self._in_blanking = self._dac_is_reading = self._attribute_is_selected = False
        self._attribute_index = 0
        self._polled_at = self._polling_since = self._met_retrace_at = -SECOND
        self.cpu.set_word(BIOS_DATA + 0x63, 0x3D4)
        self.memory[BIOS_DATA + 0x88 : BIOS_DATA + 0x8B] = b"\x09\x51\x0b"  # a colour VGA, with 400 lines
        self.has_erased = False  # whether a program's change of mode has wiped anything off the screen
        self.set_mode(3)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.canvas = self._canvases[self.layout]

    def set_mode(self, number: int, clear: bool = True) -> None:
        if number not in MODES:
            raise unsupported(f"INT 10h video mode {number:02X}h")
        self.machine.charge(_MODE_SET_WORK)
        self.mode, mode = number, MODES[number]
        self.layout, self.columns, self.lines = mode.layout, mode.columns, mode.lines
        self.graphics, self.planar = mode.layout is not Layout.TEXT, mode.layout is Layout.PLANAR
        self.canvas = self._canvases[mode.layout]  # what the BIOS draws on
        self.dac, self.palette_registers, self._crtc = mode.dac, mode.palette, bytearray(mode.crtc)
        self.machine.planes.set_mode(mode, clear)
        self.machine.fonts.set_mode(mode)
        self.border, self._pixel_mask = 0, 0xFF
        self.memory[_MODE_CONTROL], self.memory[CGA_COLOURS] = mode.cga_control, 0x3F if number == 6 else 0x30
        self.memory[VIDEO_CONTROL] = 0x60 if clear else 0x60 | KEEP_SCREEN  # 60h is 256 KB of memory
        self.blinks = True
        if clear:
            self.machine.charge(_GRAPHICS_CLEARING_WORK if self.graphics else 0)
            self._clear()
        self.memory[BIOS_DATA + 0x49] = number
        self.cpu.set_word(BIOS_DATA + 0x4A, self.columns)
        self.memory[_CURSORS : _CURSORS + 16] = bytes(16)
        self.set_glyph_height(mode.glyph_height)
        self.show_page(0)

    def _clear(self) -> None:
        if self.layout in (Layout.PLANAR, Layout.PACKED):
            self.memory[GRAPHICS_MEMORY : GRAPHICS_MEMORY + GRAPHICS_MEMORY_SIZE] = bytes(GRAPHICS_MEMORY_SIZE)
        else:
            word = bytes(2) if self.graphics else BLANK
            self.memory[TEXT_MEMORY : TEXT_MEMORY + TEXT_MEMORY_SIZE] = word * (TEXT_MEMORY_SIZE // 2)

    def change_mode(self, mode: int, clear: bool) -> None:
        """Set a mode for the program, and note whether that wiped anything off the screen."""
        shown = bytes(self.visible_memory())
        if shown.strip(b"\0") if self.graphics else shown[::2].strip(b"\0 "):
            self.has_erased = True
        self.set_mode(mode, clear)

    def set_blinking(self, blinks: bool) -> None:
        self.blinks = blinks
        self.memory[_MODE_CONTROL] = self.memory[_MODE_CONTROL] & ~_BLINK_BIT | (_BLINK_BIT if blinks else 0)

    def set_glyph_height(self, height: int) -> None:
        """Set the lines of a character, and with them the number of rows."""
        self.glyph_height, self.rows = height, self.lines // height
        if self.layout is Layout.CGA:
            self.page_size = CGA_MEMORY_SIZE
        else:
            self.page_size = 1 << (self.columns * (self.lines if self.planar else self.rows * 2)).bit_length()
        self.pages = GRAPHICS_MEMORY_SIZE // self.page_size if self.planar else 1  # that a program may name
        if not self.graphics:
            self.pages = 8  # which wrap in the memory
            self._crtc[_MAX_SCAN_LINE] = self._crtc[_MAX_SCAN_LINE] & 0xE0 | height - 1
        self.cpu.set_word(BIOS_DATA + 0x4C, min(self.page_size, 0xA000))
        self.memory[BIOS_DATA + 0x84] = self.rows - 1
        self.memory[BIOS_DATA + 0x85] = height
        self.set_cursor_shape(6, 7)

    def show_page(self, page: int) -> None:
        self.page = self.memory[BIOS_DATA + 0x62] = page
        offset = page * self.page_size % (GRAPHICS_MEMORY_SIZE if self.planar else TEXT_MEMORY_SIZE)
        self.cpu.set_word(BIOS_DATA + 0x4E, offset)
        self._set_pair(_START, offset if self.planar else offset // 2)
        self.set_cursor(page, *self.cursor(page))

    def cursor(self, page: int) -> tuple[int, int]:
        address = _CURSORS + 2 * page
        return self.memory[address + 1], self.memory[address]

    def set_cursor(self, page: int, row: int, column: int) -> None:
        address, crtc = _CURSORS + 2 * page, self._crtc
        self.memory[address], self.memory[address + 1] = column & 0xFF, row & 0xFF
        if page == self.page:  # as `_pair` and `_set_pair`, whose calls would add a fifth to INT 10h function 2
            cell = (crtc[_START] << 8) + crtc[_START + 1] + row * self.columns + column
            crtc[_CURSOR], crtc[_CURSOR + 1] = cell >> 8 & 0xFF, cell & 0xFF

    def set_cursor_shape(self, first: int, last: int) -> None:
        """Set the cursor's first and last lines. Programs give those of an 8-line cell, which are scaled."""
        self.cpu.set_word(BIOS_DATA + 0x60, first << 8 | last)
        height = self.glyph_height
        if height > 8 and (first, last) == (6, 7):
            first, last = height - 3, height - 2
        elif height > 8 and first <= last < 8:
            first, last = (first + 1) * height // 8 - 1 if first else 0, (last + 1) * height // 8 - 1
        if not self.graphics:
            self._set_pair(_CURSOR_SHAPE, first << 8 | last)

    def set_colours(self, first_byte: int, levels: bytes) -> None:
        """Write levels into the DAC. After the last colour comes the first again."""
        while levels:
            part, levels = levels[: DAC_SIZE - first_byte], levels[DAC_SIZE - first_byte :]
            self.dac = self.dac[:first_byte] + part.translate(palette.TO_6_BITS) + self.dac[first_byte + len(part) :]
            first_byte = 0

    def set_palette_register(self, index: int, colour: int) -> None:
        registers = bytearray(self.palette_registers)
        registers[index] = colour & 63
        self.palette_registers = bytes(registers)

    def _pair(self, index: int) -> int:
        return self._crtc[index] << 8 | self._crtc[index + 1]

    def _set_pair(self, index: int, value: int) -> None:
        self._crtc[index : index + 2] = divmod(value & 0xFFFF, 256)

    def visible_memory(self) -> bytearray:
        if self.planar:
            return self.machine.planes.span(self._pair(_START), self.columns * self.lines)
        if self.layout is Layout.CGA:
            return self.memory[CGA_MEMORY : CGA_MEMORY + CGA_MEMORY_SIZE]
        if self.graphics:
            return self.memory[GRAPHICS_MEMORY : GRAPHICS_MEMORY + WIDTH * HEIGHT]
        start = TEXT_MEMORY + self._pair(_START) * 2 % TEXT_MEMORY_SIZE
        return self.memory[start : start + self.columns * self.rows * 2]

    def frame(self) -> Frame:
        data, dac = bytes(self.visible_memory()), self.dac.translate(palette.TO_8_BITS)
        if self._pixel_mask != 0xFF:
            starts = (3 * (index & self._pixel_mask) for index in range(256))
            dac = b"".join(dac[start : start + 3] for start in starts)
        pointer = self.machine.mouse.pointer
        if self.mode == GRAPHICS_MODE:
            return Frame(True, self.columns, self.rows, data, dac, pointer=pointer)
        colours = b"".join(dac[3 * index : 3 * index + 3] for index in self.palette_registers)
        if self.graphics:
            pixels = to_pixels(data) if self.planar else self._cga_canvas.picture()
            return Frame(True, self.columns, self.rows, pixels, colours, pointer=pointer)
        row, column = divmod(self._pair(_CURSOR) - self._pair(_START), self.columns)
        first, last = self._crtc[_CURSOR_SHAPE : _CURSOR_SHAPE + 2]
        lines = range(first & 0x3F, min(last & 0x1F, self.glyph_height - 1) + 1)  # bit 5 hides it
        cursor = (row, column, lines) if lines and 0 <= row < self.rows else None
        font = self.machine.fonts.text
        return Frame(
            False, self.columns, self.rows, data, colours, cursor, self.blinks, pointer, font, self.glyph_height
        )

    @reads(0x3DA)
    def _status(self, _: int) -> int:
        clock = self.machine.clock
        clock.spend(_STATUS_READ_COST)
        self._in_blanking, self._attribute_is_selected = not self._in_blanking, False
        now, before = clock.now, self._polled_at
        self._polled_at = now
        if now - before > _POLL_GAP:
            self._polling_since = now
        elif _next_retrace(before) <= now and now - self._polling_since >= 2 * _POLL_GAP:  # a look cannot miss it
            self._met_retrace_at = now
        if now % _REFRESH >= _REFRESH - _RETRACE:
            return 0x09
        return 0x01 if self._in_blanking else 0x00

    def half_drawn_until(self) -> int | None:
        """Return when to look at the screen again, if a program that keeps time with the retrace may be drawing.

        On a monitor it stays ahead of the beam, so a display that showed its picture now would add flicker.
        """
        now = self.machine.clock.now
        awaits_retrace = now - self._polled_at <= _POLL_GAP and _next_retrace(now) - now <= _POLL_GAP
        if awaits_retrace or now - self._met_retrace_at > _LONGEST_DRAWING:
            return None
        return _next_retrace(now + _POLL_GAP) - _POLL_GAP // 2

    @writes(0x3C0)
    def _write_attribute(self, port: int, value: int) -> None:
        """Take an attribute register's index or value, which come in turn. Reading 3DAh asks for an index."""
        self._attribute_is_selected = not self._attribute_is_selected
        index = self._attribute_index & 0x1F
        if self._attribute_is_selected:
            self._attribute_index = value
        elif index < 16:
            self.set_palette_register(index, value)
        elif index == _ATTRIBUTE_BORDER:
            self.border = value
        elif index == _ATTRIBUTE_MODE and not self.graphics:
            self.set_blinking(bool(value & _ATTRIBUTE_BLINK))
        elif value != self._read_attribute(port):
            raise unsupported_register(port, index, self.mode)

    @reads(0x3C0)
    def _selected_attribute(self, _: int) -> int:
        return self._attribute_index

    @reads(0x3C1)
    def _read_attribute(self, _: int) -> int:
        index = self._attribute_index & 0x1F
        if index < 16:
            return self.palette_registers[index]
        if index == _ATTRIBUTE_MODE and self.graphics:
            return 0x41 if self.mode == GRAPHICS_MODE else 0x01
        if index == _ATTRIBUTE_MODE:
            return 0x04 | _ATTRIBUTE_BLINK if self.blinks else 0x04
        if index == _PANNING:
            return 0 if self.graphics else 8  # which is none, for characters 9 pixels wide
        return {_ATTRIBUTE_BORDER: self.border, _PLANE_ENABLE: 0x0F}.get(index, 0)

    @writes(0x3C6)
    def _set_pixel_mask(self, _: int, value: int) -> None:
        self._pixel_mask = value

    @reads(0x3C6)
    def _get_pixel_mask(self, _: int) -> int:
        return self._pixel_mask

    @reads(0x3C7)
    def _dac_state(self, _: int) -> int:
        return 3 if self._dac_is_reading else 0

    @reads(0x3C8)
    def _colour_to_write(self, _: int) -> int:
        return self._dac_write // 3

    @writes(0x3C7)
    def _select_colour_to_read(self, _: int, value: int) -> None:
        self._dac_read, self._dac_is_reading = value * 3, True

    @writes(0x3C8)
    def _select_colour_to_write(self, _: int, value: int) -> None:
        self._dac_write, self._dac_is_reading = value * 3, False

    @writes(0x3C9)
    def _write_level(self, _: int, value: int) -> None:
        self.set_colours(self._dac_write, bytes([value]))
        self._dac_write = (self._dac_write + 1) % DAC_SIZE

    @reads(0x3C9)
    def _read_level(self, _: int) -> int:
        level, self._dac_read = self.dac[self._dac_read], (self._dac_read + 1) % DAC_SIZE
        return level

    @writes(0x3D4)
    def _select_register(self, _: int, value: int) -> None:
        self._crtc_index = value

    @reads(0x3D4)
    def _selected_register(self, _: int) -> int:
        return self._crtc_index

    @writes(0x3D5)
    def _write_register(self, port: int, value: int) -> None:
        index, crtc = self._crtc_index, self._crtc
        if index >= len(crtc) or (index in _PROTECTED_REGISTERS and crtc[_RETRACE_END] & _PROTECT):
            return
        is_emulated = index in (_CURSOR_SHAPE, _CURSOR_SHAPE + 1, _CURSOR, _CURSOR + 1, _RETRACE_END)
        if index in (_START, _START + 1):
            is_emulated = self.layout in (Layout.TEXT, Layout.PLANAR)
        if value != crtc[index] and not is_emulated:
            raise unsupported_register(port, index, self.mode)
        crtc[index] = value

    @reads(0x3D5)
    def _read_register(self, _: int) -> int:
        return self._crtc[self._crtc_index] if self._crtc_index < len(self._crtc) else 0

    @reads(0x3CC)
    def _read_miscellaneous(self, _: int) -> int:
        return MODES[self.mode].miscellaneous

    @writes(0x3C2)
    def _write_miscellaneous(self, port: int, value: int) -> None:
        if value != MODES[self.mode].miscellaneous:
            raise unsupported_register(port, 0, self.mode)
