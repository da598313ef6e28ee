"""The VGA's colours: its attribute controller, its DAC, and INT 10h functions 0Bh and 10h, which set them.

The DAC holds 256 colours, each as 6-bit red, green and blue. In mode 13h a pixel names one of those. In any other mode
it names one of the attribute controller's 16 palette registers, which names the DAC's colour.

Reference: DOSBox, src/hardware/vga_attr.cpp and vga_dac.cpp, and src/ints/int10_pal.cpp.
"""

from emu.pc.device import BIOS_DATA, Device, reads, service, writes
from emu.pc.unsupported import unsupported, unsupported_register
from emu.pc.video.modes import CGA_REGISTERS, GRAPHICS_DAC, Layout, Mode

_DAC_SIZE = 3 * 256
_TO_6_BITS = bytes(level & 63 for level in range(256))
_TO_8_BITS = bytes(level << 2 | level >> 4 for level in _TO_6_BITS)
_MODE, _BORDER, _PLANE_ENABLE, _PANNING = range(0x10, 0x14)  # the attribute registers that follow the palette's 16
_BLINK = 0x08  # in _MODE
_CGA_CONTROL, _CGA_COLOURS = BIOS_DATA + 0x65, BIOS_DATA + 0x66  # the BIOS's copies of the CGA's two registers
_CGA_BLINK = 0x20  # in _CGA_CONTROL
_SERVICE_WORK = 20  # see `Machine.charge`

STANDARD_COLOURS = GRAPHICS_DAC.translate(_TO_8_BITS)  # those of mode 13h, of which text has the first 16


class Palette(Device):
    def power_on(self) -> None:
        self.wants_index = True  # port 3C0h takes an index and a value in turn, and reading 3DAh starts that again
        self._index = 0
        self._dac_write = self._dac_read = 0  # the next byte of each
        self._dac_is_reading = False

    def set_mode(self, mode: Mode) -> None:
        self.dac, self._registers = bytearray(mode.dac), bytearray(mode.palette)
        self.blinks, self._border, self._pixel_mask = True, 0, 0xFF
        self.memory[_CGA_CONTROL] = mode.cga_control
        self.memory[_CGA_COLOURS] = 0x3F if mode.layout is Layout.CGA and mode.columns == 80 else 0x30

    def colours(self) -> bytes:
        """Return the 8-bit red, green and blue of each value that a pixel can have."""
        dac, is_direct = self.dac.translate(_TO_8_BITS), self.machine.video.layout is Layout.PACKED
        if is_direct and self._pixel_mask == 0xFF:
            return bytes(dac)
        starts = (3 * (index & self._pixel_mask) for index in (range(256) if is_direct else self._registers))
        return b"".join(dac[start : start + 3] for start in starts)

    def _set_colours(self, start: int, levels: bytes) -> None:
        """Write levels into the DAC, from its byte at `start`. After the last colour comes the first again."""
        while levels:
            part, levels = levels[: _DAC_SIZE - start], levels[_DAC_SIZE - start :]
            self.dac[start : start + len(part)] = part.translate(_TO_6_BITS)
            start = 0

    def _set_blinking(self, blinks: bool) -> None:
        self.blinks = blinks
        self.memory[_CGA_CONTROL] = self.memory[_CGA_CONTROL] & ~_CGA_BLINK | (_CGA_BLINK if blinks else 0)

    # The attribute controller

    @writes(0x3C0)
    def _write_attribute(self, port: int, value: int) -> None:
        is_index, self.wants_index = self.wants_index, not self.wants_index
        video, index = self.machine.video, self._index & 0x1F
        if is_index:
            self._index = value
        elif index < 16:
            self._registers[index] = value & 63
        elif index == _BORDER:
            self._border = value
        elif index == _MODE and not video.graphics:
            self._set_blinking(bool(value & _BLINK))
        elif value != self._read_attribute(port):
            raise unsupported_register(port, index, video.mode)

    @reads(0x3C0)
    def _selected_attribute(self, _: int) -> int:
        return self._index

    @reads(0x3C1)
    def _read_attribute(self, _: int) -> int:
        video, index = self.machine.video, self._index & 0x1F
        if index < 16:
            return self._registers[index]
        if video.graphics:
            others = {_MODE: 0x41 if video.layout is Layout.PACKED else 0x01}
        else:  # a panning of 8 is none, for characters that are 9 pixels wide
            others = {_MODE: 0x04 | _BLINK if self.blinks else 0x04, _PANNING: 8}
        return {_BORDER: self._border, _PLANE_ENABLE: 0x0F, **others}.get(index, 0)

    # The DAC

    @writes(0x3C6, 0x3C7, 0x3C8, 0x3C9)
    def _write_dac(self, port: int, value: int) -> None:
        match port:
            case 0x3C6:
                self._pixel_mask = value
            case 0x3C7:
                self._dac_read, self._dac_is_reading = value * 3, True
            case 0x3C8:
                self._dac_write, self._dac_is_reading = value * 3, False
            case 0x3C9:
                self.dac[self._dac_write] = value & 63
                self._dac_write = (self._dac_write + 1) % _DAC_SIZE

    @reads(0x3C6, 0x3C7, 0x3C8)
    def _read_dac_state(self, port: int) -> int:
        return {0x3C6: self._pixel_mask, 0x3C7: 3 if self._dac_is_reading else 0, 0x3C8: self._dac_write // 3}[port]

    @reads(0x3C9)
    def _read_level(self, _: int) -> int:
        level, self._dac_read = self.dac[self._dac_read], (self._dac_read + 1) % _DAC_SIZE
        return level

    # The BIOS

    @service(0x10, 0x0B)
    def _set_cga_colours(self) -> None:
        """Set the background's colour, or choose one of the CGA's two palettes."""
        regs, video = self.regs, self.machine.video
        if regs.bh == 0:
            self.memory[_CGA_COLOURS] = self.memory[_CGA_COLOURS] & 0xE0 | regs.bl & 0x1F
            self._border = CGA_REGISTERS[regs.bl & 15]
            if video.graphics:
                self._registers[0] = self._border
        else:
            self.memory[_CGA_COLOURS] = self.memory[_CGA_COLOURS] & ~0x20 | (regs.bl & 1) << 5
        if video.layout is Layout.CGA and video.columns == 40:
            bright, with_blue = self.memory[_CGA_COLOURS] & 0x10, self.memory[_CGA_COLOURS] >> 5 & 1
            for colour in (1, 2, 3):
                self._registers[colour] = bright | colour << 1 | with_blue

    @service(0x10, 0x10)
    def _palette_service(self) -> None:
        regs = self.regs
        first = regs.bl * 3
        self.machine.charge(_SERVICE_WORK)
        match regs.al:
            case 0x00 if regs.bl < 16:
                self._registers[regs.bl] = regs.bh & 63
            case 0x00 | 0x01:
                if regs.al == 0x01 or regs.bl == _BORDER:
                    self._border = regs.bh
            case 0x02:
                table = self.machine.read(regs.es, regs.dx, 17)
                self._registers[:], self._border = table[:16].translate(_TO_6_BITS), table[16]
            case 0x03:
                self._set_blinking(bool(regs.bl & 1))
            case 0x07 if regs.bl < 16:
                regs.bh = self._registers[regs.bl]
            case 0x08:
                regs.bh = self._border
            case 0x09:
                self.machine.write(regs.es, regs.dx, self._registers + bytes([self._border]))
            case 0x10:
                self._set_colours(first, bytes([regs.dh, regs.ch, regs.cl]))
            case 0x12:
                self.machine.charge(regs.cx // 4)
                self._set_colours(first, self.machine.read(regs.es, regs.dx, regs.cx * 3))
            case 0x15:
                regs.dh, regs.ch, regs.cl = self.dac[first : first + 3]
            case 0x17:
                end = first + regs.cx * 3
                laps = end // _DAC_SIZE + 1  # after the last colour comes the first again
                self.machine.write(regs.es, regs.dx, (self.dac * laps)[first:end])
            case _:
                raise unsupported(f"INT 10h function AX={regs.ax:04X}h")
