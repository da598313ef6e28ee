"""The video BIOS, INT 10h. Functions 0Bh and 10h are with the palette, and 11h is with the fonts.

Reference: DOSBox, src/ints/int10.cpp and int10_char.cpp.
"""

import re

from emu.pc.charset import BACKSPACE, BELL, CR, LF, SPACE, TAB
from emu.pc.device import BIOS_DATA, Device, service
from emu.pc.unsupported import unsupported
from emu.pc.video import TEXT_MEMORY, TEXT_MEMORY_SIZE
from emu.pc.video.canvas import Strip
from emu.pc.video.vga import (
    KEEP_SCREEN,
    VIDEO_CONTROL,
)

_DEFAULT_INK = 15  # of the text that DOS prints in a graphics mode, as in DOSBox 0.74
_PLAIN = re.compile(rb"[^\a\b\t\n\r]+")  # characters that the teletype simply draws
_MOST_DRAWN = 8192  # two screens of 80 by 50. Of a longer text only the end is drawn, as the rest would scroll away

# See `Machine.charge`
_CELL_WORK, _GLYPH_LINE_WORK, _SCROLLED_ROW_WORK = 6, 6, 4
_CURSOR_WORK = 20


class VideoBios(Device):
    def _page(self) -> int:
        """Return the page that BH names."""
        return int(self.regs.bh % self.machine.video.pages)

    def _cell(self, page: int, row: int, column: int) -> int:
        """Return the address of a character in a text mode."""
        video = self.machine.video
        return TEXT_MEMORY + (page * video.page_size + (row * video.columns + column) * 2) % TEXT_MEMORY_SIZE

    def _put(self, page: int, row: int, column: int, chars: bytes, attributes: bytes | None) -> None:
        """Draw characters that fit in one row, without moving the cursor."""
        video = self.machine.video
        if video.graphics:
            self.machine.charge(_GLYPH_LINE_WORK * video.glyph_height * len(chars))
            for index, char in enumerate(chars):
                glyph = self.machine.fonts.graphics_glyph(char)
                video.canvas.draw(page, row, column + index, glyph, attributes[index] if attributes else _DEFAULT_INK)
            return
        start = self._cell(page, row, column)
        end = start + 2 * len(chars)
        self.memory[start:end:2] = chars
        if attributes:
            self.memory[start + 1 : end : 2] = attributes

    def teletype(self, page: int, text: bytes, attributes: bytes | None = None, expand_tabs: bool = False) -> None:
        """Print at the cursor, with an attribute for each character or else with those on the screen.

        The BIOS wraps and scrolls only when the cursor is exactly at an edge. Games that draw beyond one rely on it.
        """
        video = self.machine.video
        row, column = video.cursor(page)
        is_one_glyph = len(text) == 1 and text[0] >= SPACE  # by far the commonest
        if is_one_glyph and row < video.rows and column + 1 < video.columns:
            self.machine.charge(_CURSOR_WORK + _CELL_WORK)
            self._put(page, row, column, text, attributes)
            video.set_cursor(page, row, column + 1)
            return
        done, work = 0, _CURSOR_WORK
        while done < len(text):
            char, is_drawn = text[done], len(text) - done <= _MOST_DRAWN
            run = text[done : done + 1]
            if char == CR:
                column = 0
            elif char == LF:
                row += 1
            elif char == BACKSPACE:
                column = max(0, column - 1)
            elif char != BELL:
                if row < video.rows and (plain := _PLAIN.match(text, done, done + video.columns - column)):
                    run = plain[0]  # as much as fits in the row
                chars = b" " * (8 - column % 8) if char == TAB and expand_tabs else run
                if is_drawn and (row < video.rows or not video.graphics):
                    self._put(page, row, column, chars, attributes and attributes[done : done + len(run)])
                column = (column + len(chars)) % 256
            if column == video.columns:
                row, column = row + 1, 0
            if row == video.rows:
                row -= 1
                if is_drawn:  # the new row takes the attribute that is under the cursor
                    fill = 0 if video.graphics else self.memory[self._cell(page, row, column) + 1]
                    self._scroll(page, range(video.rows), range(video.columns), 1, fill)
            row, done, work = row % 256, done + len(run), work + _CELL_WORK
        video.set_cursor(page, row, column)
        self.machine.charge(work)

    def _scroll(self, page: int, rows: range, columns: range, up: int, fill: int) -> None:
        """Move the window's text `up` rows, or down if that is negative."""
        video = self.machine.video
        if video.graphics:
            strips = video.canvas.strips(page, columns, fill)
        else:
            blank = bytes([SPACE, fill]) * len(columns)
            strips = [Strip(self.memory, self._cell(page, 0, columns.start), video.columns * 2, blank, 1)]
        for strip in strips:
            height = strip.lines_in_a_row
            self._scroll_strip(strip, range(rows.start * height, rows.stop * height), up * height)

    def _scroll_strip(self, strip: Strip, lines: range, up: int) -> None:
        """Move a strip's `lines` by `up` lines, and fill what that leaves with blank ones."""
        memory, first, stride, blank, _ = strip
        if len(blank) == stride and 0 < up < len(lines):  # whole lines move as one, which console output needs
            start, end = first + lines.start * stride, first + lines.stop * stride
            memory[start:end] = memory[start + up * stride : end] + blank * up
            self.machine.charge(_CURSOR_WORK + len(lines))
            return
        self.machine.charge(_CURSOR_WORK + _SCROLLED_ROW_WORK * len(lines))
        for line in lines if up > 0 else reversed(lines):
            start, source = first + line * stride, first + (line + up) * stride
            memory[start : start + len(blank)] = memory[source : source + len(blank)] if line + up in lines else blank

    @service(0x10, 0x00)
    def _set_mode(self) -> None:
        self.machine.video.change_mode(self.regs.al & ~KEEP_SCREEN, clear=not self.regs.al & KEEP_SCREEN)

    @service(0x10, 0x01)
    def _set_cursor_shape(self) -> None:
        self.machine.video.set_cursor_shape(self.regs.ch, self.regs.cl)

    @service(0x10, 0x02)
    def _set_cursor(self) -> None:
        regs = self.regs
        self.machine.video.set_cursor(regs.bh & 7, regs.dh, regs.dl)

    @service(0x10, 0x03)
    def _get_cursor(self) -> None:
        self.regs.dh, self.regs.dl = self.machine.video.cursor(self.regs.bh & 7)
        self.regs.cx = self.cpu.word(BIOS_DATA + 0x60)

    @service(0x10, 0x05)
    def _show_page(self) -> None:
        self.machine.charge(_CURSOR_WORK)
        self.machine.video.show_page(self.regs.al % self.machine.video.pages)

    @service(0x10, 0x06, 0x07)
    def _scroll_window(self) -> None:
        regs, video = self.regs, self.machine.video
        rows = range(regs.ch, min(regs.dh + 1, video.rows))
        columns = range(regs.cl, min(regs.dl + 1, video.columns))
        distance = regs.al or video.rows  # 0 clears the window
        self._scroll(video.page, rows, columns, distance if regs.ah == 0x06 else -distance, regs.bh)

    @service(0x10, 0x08)
    def _read_cell(self) -> None:
        """Give the character at the cursor. In a graphics mode, that is the one whose glyph has the same pixels lit."""
        video, page = self.machine.video, self._page()
        row, column = video.cursor(page)
        if not video.graphics:
            self.regs.ax = self.cpu.word(self._cell(page, row, column))
            return
        self.machine.charge(256 * _CELL_WORK)
        lines, pixel = range(row * video.glyph_height, (row + 1) * video.glyph_height), video.canvas.pixel
        shape = bytes(sum(0x80 >> x for x in range(8) if pixel(page, column * 8 + x, y)) for y in lines)
        self.regs.ax = next((char for char in range(256) if self.machine.fonts.graphics_glyph(char) == shape), 0)

    @service(0x10, 0x09, 0x0A)
    def _write_cells(self) -> None:
        regs, video = self.regs, self.machine.video
        page = regs.bh % video.pages
        row, column = video.cursor(page)
        if video.graphics:
            first = row * video.columns + column
            for cell in range(first, min(first + regs.cx, video.rows * video.columns)):
                self._put(page, *divmod(cell, video.columns), bytes([regs.al]), bytes([regs.bl]))
            return
        start = self._cell(page, row, column)
        if regs.cx == 1:  # by far the commonest
            self.memory[start] = regs.al
            if regs.ah == 0x09:
                self.memory[start + 1] = regs.bl
        elif count := min(regs.cx, (TEXT_MEMORY + TEXT_MEMORY_SIZE - start) // 2):  # it runs on into the later pages
            self.machine.charge(_CURSOR_WORK + count // 60)
            self.memory[start : start + 2 * count : 2] = bytes([regs.al]) * count
            if regs.ah == 0x09:
                self.memory[start + 1 : start + 2 * count : 2] = bytes([regs.bl]) * count

    @service(0x10, 0x0C)
    def _write_pixel(self) -> None:
        regs, video = self.regs, self.machine.video
        video.canvas.plot(regs.bh % video.pages, regs.cx, regs.dx, regs.al)

    @service(0x10, 0x0D)
    def _read_pixel(self) -> None:
        regs, video = self.regs, self.machine.video
        regs.al = video.canvas.pixel(regs.bh % video.pages, regs.cx, regs.dx)

    @service(0x10, 0x0E)
    def _teletype(self) -> None:
        regs, video = self.regs, self.machine.video
        char = bytes([regs.al])
        self.machine.console.add_to_printout(char)
        self.teletype(video.page, char, bytes([regs.bl]) if video.graphics else None)

    @service(0x10, 0x0F)
    def _get_mode(self) -> None:
        video = self.machine.video
        self.regs.al = video.mode | self.memory[VIDEO_CONTROL] & KEEP_SCREEN
        self.regs.ah, self.regs.bh = video.columns, video.page

    @service(0x10, 0x12)
    def _alternate_select(self) -> None:
        regs = self.regs
        if regs.bl == 0x10:
            regs.bx, regs.cx = 0x0003, 0x0009  # colour, with 256 KB
        elif regs.bl == 0x30:
            regs.al = 0x12  # the scan lines are accepted, and text always has 400
        else:
            raise unsupported(f"INT 10h function AH=12h BL={regs.bl:02X}h")

    @service(0x10, 0x13)
    def _write_string(self) -> None:
        regs, video, page = self.regs, self.machine.video, self._page()
        moves_cursor, has_attributes = regs.al & 1, regs.al & 2
        if not regs.cx:
            return
        if has_attributes:
            pairs = self.machine.read(regs.es, regs.bp, 2 * regs.cx)
            text, attributes = pairs[::2], pairs[1::2]
        else:
            text, attributes = self.machine.read(regs.es, regs.bp, regs.cx), bytes([regs.bl]) * regs.cx
        before = video.cursor(page)
        video.set_cursor(page, regs.dh, regs.dl)
        self.teletype(page, text, attributes)
        if not moves_cursor:
            video.set_cursor(page, *before)

    @service(0x10, 0x1A)
    def _display_combination(self) -> None:
        self.regs.al, self.regs.bx = 0x1A, 0x0008  # a VGA with a colour monitor
