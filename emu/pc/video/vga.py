"""The VGA: its mode, pages and cursor, the picture that it shows, and the ports of its CRT controller (CRTC).

Reference: DOSBox, src/hardware/vga_crtc.cpp.
Not emulated: the monochrome modes, mode X, and any register's value that would change the picture's shape.
"""

from emu.pc.device import BIOS_DATA, MICROSECOND, SECOND, Device, reads, writes
from emu.pc.unsupported import unsupported, unsupported_register
from emu.pc.video import (
    GRAPHICS_MEMORY,
    GRAPHICS_MEMORY_SIZE,
    HEIGHT,
    TEXT_MEMORY,
    TEXT_MEMORY_SIZE,
    WIDTH,
)
from emu.pc.video.canvas import CGA_MEMORY, CGA_MEMORY_SIZE, Canvas, CgaCanvas, PackedCanvas, PlanarCanvas
from emu.pc.video.frame import Frame
from emu.pc.video.modes import MODES, Layout
from emu.pc.video.planes import to_pixels

BLANK = b" \x07"
VIDEO_CONTROL, KEEP_SCREEN = BIOS_DATA + 0x87, 0x80  # the bit is also in the number of a mode to set

_CURSORS = BIOS_DATA + 0x50  # a column and a row for each page
_MODE_SET_WORK, _GRAPHICS_CLEARING_WORK = 150, 3000
_CURSOR_SHAPE, _START, _CURSOR = 0x0A, 0x0C, 0x0E  # pairs of CRTC registers, high byte first
_MAX_SCAN_LINE, _RETRACE_END = 0x09, 0x11
_PROTECTED_REGISTERS, _PROTECT = range(8), 0x80  # the bit is in _RETRACE_END
_REFRESH = SECOND // 70
_RETRACE = _REFRESH // 12
_STATUS_READ_COST = 16 * MICROSECOND  # half a scan line
_POLL_GAP = 100 * MICROSECOND  # reads of the status that are no further apart than this belong to one wait
_LONGEST_DRAWING = SECOND // 10
_CANVASES: dict[Layout, type[Canvas]] = {
    Layout.TEXT: PackedCanvas,  # a pixel drawn in a text mode is never seen
    Layout.CGA: CgaCanvas,
    Layout.PLANAR: PlanarCanvas,
    Layout.PACKED: PackedCanvas,
}


def _next_retrace(time: int) -> int:
    return time + _REFRESH - (time + _RETRACE) % _REFRESH


class Video(Device):
    def power_on(self) -> None:
        self._crtc_index, self._in_blanking = 0, False
        self._polled_at = self._polling_since = self._met_retrace_at = -SECOND
        self.cpu.set_word(BIOS_DATA + 0x63, 0x3D4)
        self.memory[BIOS_DATA + 0x88 : BIOS_DATA + 0x8B] = b"\x09\x51\x0b"  # a colour VGA, with 400 lines
        self.has_erased = False  # whether a program's change of mode has wiped anything off the screen
        self.set_mode(3)

    def set_mode(self, number: int, clear: bool = True) -> None:
        if number not in MODES:
            raise unsupported(f"INT 10h video mode {number:02X}h")
        self.machine.charge(_MODE_SET_WORK)
        self.mode, mode = number, MODES[number]
        self.layout, self.columns, self.lines = mode.layout, mode.columns, mode.lines
        self.graphics, self.planar = mode.layout is not Layout.TEXT, mode.layout is Layout.PLANAR
        self._crtc = bytearray(mode.crtc)
        self.machine.planes.set_mode(mode, clear)
        self.machine.fonts.set_mode(mode)
        self.machine.palette.set_mode(mode)
        self.memory[VIDEO_CONTROL] = 0x60 if clear else 0x60 | KEEP_SCREEN  # 60h is 256 KB of memory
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

    def set_glyph_height(self, height: int) -> None:
        """Set the lines of a character, and with them the number of rows."""
        self.glyph_height, self.rows = height, self.lines // height
        if self.layout is Layout.CGA:
            self.page_size = CGA_MEMORY_SIZE
        else:
            self.page_size = 1 << (self.columns * (self.lines if self.planar else self.rows * 2)).bit_length()
        memory = self.machine.planes.data if self.planar else self.memory
        self.canvas: Canvas = _CANVASES[self.layout](memory, self.columns, height, self.page_size)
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

    def _pair(self, index: int) -> int:
        return self._crtc[index] << 8 | self._crtc[index + 1]

    def _set_pair(self, index: int, value: int) -> None:
        self._crtc[index : index + 2] = divmod(value & 0xFFFF, 256)

    def visible_memory(self) -> bytearray:
        """Return a copy of the part of the video memory that is on the screen."""
        if self.planar:
            return self.machine.planes.span(self._pair(_START), self.columns * self.lines)
        if self.layout is Layout.CGA:
            return self.memory[CGA_MEMORY : CGA_MEMORY + CGA_MEMORY_SIZE]
        if self.graphics:
            return self.memory[GRAPHICS_MEMORY : GRAPHICS_MEMORY + WIDTH * HEIGHT]
        start = TEXT_MEMORY + self._pair(_START) * 2 % TEXT_MEMORY_SIZE
        return self.memory[start : start + self.columns * self.rows * 2]

    def frame(self) -> Frame:
        """Return the picture that the monitor shows."""
        machine, data = self.machine, bytes(self.visible_memory())
        if isinstance(self.canvas, CgaCanvas):
            data = self.canvas.picture()
        elif self.planar:
            data = to_pixels(data)
        colours, pointer = machine.palette.colours(), machine.mouse.pointer
        if self.graphics:
            return Frame(True, self.columns, self.rows, data, colours, pointer=pointer)
        row, column = divmod(self._pair(_CURSOR) - self._pair(_START), self.columns)
        first, last = self._crtc[_CURSOR_SHAPE : _CURSOR_SHAPE + 2]
        lines = range(first & 0x3F, min(last & 0x1F, self.glyph_height - 1) + 1)  # bit 5 hides it
        cursor = (row, column, lines) if lines and 0 <= row < self.rows else None
        blinks, font = machine.palette.blinks, machine.fonts.text
        return Frame(False, self.columns, self.rows, data, colours, cursor, blinks, pointer, font, self.glyph_height)

    @reads(0x3DA)
    def _status(self, _: int) -> int:
        """Say whether the beam is in a retrace, and note whether the program is waiting for that."""
        clock = self.machine.clock
        clock.spend(_STATUS_READ_COST)
        self._in_blanking, self.machine.palette.wants_index = not self._in_blanking, True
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
        """Return when to look at the screen again if the program may be halfway through a picture, or else None.

        That is so between the retraces that it waits for. On a monitor it would stay ahead of the beam, so a display
        that showed its picture now would add flicker.
        """
        now = self.machine.clock.now
        awaits_retrace = now - self._polled_at <= _POLL_GAP and _next_retrace(now) - now <= _POLL_GAP
        if awaits_retrace or now - self._met_retrace_at > _LONGEST_DRAWING:
            return None
        return _next_retrace(now + _POLL_GAP) - _POLL_GAP // 2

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
