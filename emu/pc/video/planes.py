"""The VGA's four bit planes, which the 16-colour modes put behind A000, and the registers that reach them.

Each address holds a byte of every plane. The four are kept as one 32-bit cell, with plane 0 lowest, so that the VGA's
logic works on all of them at once.

Reference: DOSBox, src/hardware/vga_memory.cpp.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from emu.cpu.snapshot import empty_chunks, restore_chunks, save_chunks
from emu.events import Event
from emu.pc.device import Device, reads, writes
from emu.pc.unsupported import unsupported_register
from emu.pc.video import GRAPHICS_MEMORY
from emu.pc.video.modes import Layout, Mode

PLANE_SIZE, CELL_SIZE = 0x10000, 4
WINDOW = range(GRAPHICS_MEMORY, GRAPHICS_MEMORY + PLANE_SIZE)
EVERY_PLANE = 0x01010101  # multiplies a byte into a cell
# A colour as a cell: FF in each plane whose bit it has
SOLID = tuple(sum(0xFF << 8 * plane for plane in range(4) if colour >> plane & 1) for colour in range(16))

_SEQUENCER, _GRAPHICS = 0x3C4, 0x3CE  # index ports; the data port follows each
_RESET, _CLOCKING, _MAP_MASK = range(3)
_SET_RESET, _ENABLE_SET_RESET, _COMPARE, _ROTATE, _READ_MAP, _MODE, _, _CARE, _BIT_MASK = range(9)
_AND, _OR, _XOR = 1, 2, 3
_COMPARING_READS = 0x08
_ACCESS_WORK, _CLEARING_WORK, _BYTES_PER_WORK = 20, 3000, 10  # see `Machine.charge`

# The bits of each register that a program may change, in any mode and in a planar one
_HARMLESS_BITS = {_SEQUENCER: [0xFF, 0x20, 0xF0, 0, 0], _GRAPHICS: [0xFF, 0xF0, 0xFF, 0, 0, 0, 0, 0xFF, 0]}
_PLANAR_BITS = {_SEQUENCER: [0xFF, 0x29, 0xFF, 0xFF, 0], _GRAPHICS: [0xFF] * 5 + [0x0B, 0, 0xFF, 0xFF]}


class Planes(Device):
    unsaved = ("data", "cells", "stored")

    def power_on(self) -> None:
        self.data = bytearray(PLANE_SIZE * CELL_SIZE)
        self.cells = memoryview(self.data).cast("I")
        self.in_use = False
        self.stored: Event[[range]] = Event()  # with the offsets in the window
        self._chunks = empty_chunks(len(self.data))
        self._selected = {_SEQUENCER: 0, _GRAPHICS: 0}
        self._latches = 0

    def set_mode(self, mode: Mode, clear: bool) -> None:
        was_in_use, self.in_use = self.in_use, mode.layout is Layout.PLANAR
        self._registers = {_SEQUENCER: mode.sequencer, _GRAPHICS: mode.graphics}
        if self.in_use and (clear or not was_in_use):
            self.machine.charge(_CLEARING_WORK)
            self.data[:] = bytes(len(self.data))
        self._connect()

    def _connect(self) -> None:
        """Have the CPU call `load` and `store` for the window's addresses, or treat them as plain memory again."""
        self.cpu.divert(WINDOW, self if self.in_use else None)

    def save(self) -> dict[str, Any]:
        if self.in_use:
            self._chunks = save_chunks(self.data, self._chunks)
        return super().save()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if self.in_use:
            restore_chunks(self.data, self._chunks)
        self._connect()

    def blocks(self) -> Iterator[bytes]:
        return iter(self._chunks if self.in_use else ())

    def span(self, start: int, count: int) -> bytearray:
        """Return the bytes of `count` cells. After the last cell comes the first again."""
        data = self.data[start * CELL_SIZE : (start + count) * CELL_SIZE]
        return data + self.data[: count * CELL_SIZE - len(data)]

    # What the CPU sees

    def peek(self, offset: int) -> int:
        """Return the byte that the CPU would read, without loading the latches."""
        graphics, cell = self._registers[_GRAPHICS], self.cells[offset]
        if graphics[_MODE] & _COMPARING_READS:  # a bit is set where the pixel has the colour
            differs = (cell ^ SOLID[graphics[_COMPARE] & 15]) & SOLID[graphics[_CARE] & 15]
            return ~(differs | differs >> 8 | differs >> 16 | differs >> 24) & 0xFF
        return cell >> 8 * (graphics[_READ_MAP] & 3) & 0xFF

    def load(self, offset: int, size: int) -> int:
        self.machine.charge(_ACCESS_WORK)
        self._latches = self.cells[offset + size - 1]
        if size == 1:  # nearly always, as a load is mostly for the latches
            return self.peek(offset)
        return int.from_bytes(map(self.peek, range(offset, offset + size)), "little")

    def store(self, offset: int, size: int, value: int) -> None:
        self.machine.charge(_ACCESS_WORK)
        cells, enabled = self.cells, SOLID[self._registers[_SEQUENCER][_MAP_MASK] & 15]
        for address in range(offset, offset + size):
            new = _written(self._registers[_GRAPHICS], self._latches, value & 0xFF)
            cells[address] = cells[address] & ~enabled | new & enabled
            value >>= 8
        if self.stored.observers:
            self.stored.emit(range(offset, offset + size))

    def store_bytes(self, offset: int, data: bytes | bytearray) -> None:
        """Store many bytes at once, as `store` would one by one. They must fit in the window."""
        if not data:
            return
        self.machine.charge(_ACCESS_WORK + len(data) // _BYTES_PER_WORK)
        tables = _written_tables(self._registers[_GRAPHICS], self._latches)
        start, end = offset * CELL_SIZE, (offset + len(data)) * CELL_SIZE
        for plane, table in enumerate(tables):
            if self._registers[_SEQUENCER][_MAP_MASK] >> plane & 1:
                self.data[start + plane : end : CELL_SIZE] = data.translate(table)
        if self.stored.observers:
            self.stored.emit(range(offset, offset + len(data)))

    @writes(_SEQUENCER, _GRAPHICS)
    def _select_register(self, port: int, value: int) -> None:
        self._selected[port] = value

    @reads(_SEQUENCER, _GRAPHICS)
    def _selected_register(self, port: int) -> int:
        return self._selected[port]

    @reads(_SEQUENCER + 1, _GRAPHICS + 1)
    def _read_register(self, port: int) -> int:
        registers, index = self._registers[port - 1], self._selected[port - 1]
        return registers[index] if index < len(registers) else 0

    @writes(_SEQUENCER + 1, _GRAPHICS + 1)
    def _write_register(self, port: int, value: int) -> None:
        registers, index = self._registers[port - 1], self._selected[port - 1]
        if index >= len(registers):  # a VGA has none there
            return
        changeable = (_PLANAR_BITS if self.in_use else _HARMLESS_BITS)[port - 1][index]
        if (value ^ registers[index]) & ~changeable:
            raise unsupported_register(port, index, self.machine.video.mode)
        self._registers[port - 1] = registers[:index] + bytes([value]) + registers[index + 1 :]


@lru_cache(maxsize=1024)
def _written(graphics: bytes, latches: int, byte: int) -> int:
    """Return the cell that the graphics controller makes of a byte from the CPU."""
    function, rotation = graphics[_ROTATE] >> 3 & 3, graphics[_ROTATE] & 7
    rotated = (byte >> rotation | byte << 8 - rotation) & 0xFF
    colour, mask = SOLID[graphics[_SET_RESET] & 15], graphics[_BIT_MASK]
    match graphics[_MODE] & 3:
        case 0:
            from_colour = SOLID[graphics[_ENABLE_SET_RESET] & 15]
            cell = rotated * EVERY_PLANE & ~from_colour | colour & from_colour
        case 1:
            return latches
        case 2:
            cell = SOLID[byte & 15]
        case _:
            cell, mask = colour, mask & rotated
    if function == _AND:
        cell &= latches
    elif function == _OR:
        cell |= latches
    elif function == _XOR:
        cell ^= latches
    return cell & mask * EVERY_PLANE | latches & ~(mask * EVERY_PLANE)


@lru_cache(maxsize=64)
def _written_tables(graphics: bytes, latches: int) -> list[bytes]:
    """Return, for each plane, a table of what it gets for each of the 256 bytes."""
    cells = b"".join(_written(graphics, latches, byte).to_bytes(CELL_SIZE, "little") for byte in range(256))
    return [cells[plane::CELL_SIZE] for plane in range(4)]


@lru_cache(maxsize=1)
def to_pixels(cells: bytes) -> bytes:
    """Return cells as a byte for each pixel. Large integers do the work, as a loop would take 0.3 s a frame."""
    count = len(cells) // CELL_SIZE
    planes = [int.from_bytes(cells[plane::CELL_SIZE]) for plane in range(4)]
    lowest_bits = int.from_bytes(b"\x01" * count)
    pixels = bytearray(8 * count)
    for x in range(8):
        colours = sum((bits >> 7 - x & lowest_bits) << plane for plane, bits in enumerate(planes))
        pixels[x::8] = colours.to_bytes(count)
    return bytes(pixels)
