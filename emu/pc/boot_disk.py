"""What a PC that starts from a boot sector has in place of DOS: its disk, through INT 13h, and a way to restart.

Reference: DOSBox, src/ints/bios_disk.cpp.
"""

import struct
from collections.abc import Iterator

from emu.findings import Fault, Kind
from emu.pc.device import Device, service
from emu.pc.dos import DOS_INTERRUPTS
from emu.pc.dos.drive import Contents
from emu.toolchain.program import SECTOR_SIZE
from emu.x86.decode import INT3
from emu.x86.registers import Flag

_FLOPPY, _HARD_DISK = 0x00, 0x80  # programs name either, so both are the image
# Cylinders, heads and sectors. A floppy of any other size is taken for one of 1.44 MB.
_FLOPPY_SHAPES = {720: (40, 2, 9), 1440: (80, 2, 9), 2400: (80, 2, 15), 5760: (80, 2, 36)}
_USUAL_FLOPPY, _HARD_DISK_SHAPE = (80, 2, 18), (20, 16, 63)
_BAD_COMMAND, _NO_SUCH_SECTOR, _NOT_READY = 0x01, 0x04, 0x80
_MAX_SECTORS = 128  # in one transfer
_REQUEST = struct.Struct("<2x3HQ")  # the count, the buffer's offset and segment, the first sector
_RESET_ADDRESS = 0xFFFF0


class Boot(Device):
    def power_on(self) -> None:
        machine, image = self.machine, self.machine.program.disk or b""
        self._disk = Contents.of(image)
        self._floppy_shape = _FLOPPY_SHAPES.get(len(image) // SECTOR_SIZE, _USUAL_FLOPPY)
        for key in [key for key in machine.services if key[0] in DOS_INTERRUPTS]:
            del machine.services[key]
        self.memory[_RESET_ADDRESS] = INT3
        machine.traps[_RESET_ADDRESS] = self._restart
        self.regs.ax, self.regs.dl = 0xAA55, _FLOPPY

    def blocks(self) -> Iterator[bytes]:
        return iter(self._disk.blocks)

    @service(0x18)
    @service(0x19)
    def _restart(self) -> None:
        self.machine.process.exit(0)

    @service(0x21)
    @service(0x27)
    def _no_dos(self) -> None:
        hint = "Use the BIOS: INT 10h function 0Eh prints, and INT 16h reads a key. End with `jmp $`."
        raise Fault(Kind.UNSUPPORTED_INTERRUPT, "this interrupt is DOS's, and a boot sector runs without DOS", hint)

    def _finish(self, status: int = 0) -> None:
        self.regs.ah = status
        self.regs.set_flag(Flag.CF, status != 0)

    def _shape(self) -> tuple[int, int, int] | None:
        """Return the cylinders, heads and sectors of the drive that DL names, or None if there is no such drive."""
        return {_FLOPPY: self._floppy_shape, _HARD_DISK: _HARD_DISK_SHAPE}.get(self.regs.dl)

    def _transfer(self, first: int, count: int, segment: int, offset: int, writing: bool) -> int:
        """Read or write sectors, and return the BIOS's status. Past the image's end, the disk is blank."""
        shape = self._shape()
        if not shape:
            return _NOT_READY
        if not 0 < count <= _MAX_SECTORS:
            return _BAD_COMMAND
        position, size = first * SECTOR_SIZE, count * SECTOR_SIZE
        if first + count > max(shape[0] * shape[1] * shape[2], self._disk.size // SECTOR_SIZE):
            return _NO_SUCH_SECTOR
        if writing:
            self._disk = self._disk.written(position, self.machine.read(segment, offset, size))
        else:
            self.machine.write(segment, offset, self._disk.read(position, size).ljust(size, b"\0"))
        return 0

    @service(0x13, 0x00)
    def _reset(self) -> None:
        self._finish(0 if self._shape() else _NOT_READY)

    @service(0x13, 0x02, 0x03)
    def _transfer_by_position(self) -> None:
        regs = self.regs
        _, heads, sectors = self._shape() or _USUAL_FLOPPY
        cylinder, sector = (regs.cl >> 6) << 8 | regs.ch, regs.cl & 63
        status = _NO_SUCH_SECTOR
        if 1 <= sector <= sectors and regs.dh < heads:
            first = (cylinder * heads + regs.dh) * sectors + sector - 1
            status = self._transfer(first, regs.al, regs.es, regs.bx, writing=regs.ah == 0x03)
        if status:
            regs.al = 0
        self._finish(status)

    @service(0x13, 0x08)
    def _geometry(self) -> None:
        regs, shape = self.regs, self._shape()
        if not shape:
            self._finish(_NOT_READY)
            return
        cylinders, heads, sectors = shape
        if regs.dl == _FLOPPY:
            regs.bx = 4  # a 1.44 MB drive
        regs.al, regs.ch, regs.cl, regs.dh, regs.dl = 0, cylinders - 1, sectors, heads - 1, 1
        self._finish()

    @service(0x13, 0x41)
    def _has_extensions(self) -> None:
        self._finish(0 if self._shape() else _BAD_COMMAND)
        if self._shape():
            self.regs.ah, self.regs.bx, self.regs.cx = 0x01, 0xAA55, 1

    @service(0x13, 0x42, 0x43)
    def _transfer_by_number(self) -> None:
        regs = self.regs
        count, offset, segment, first = _REQUEST.unpack(self.machine.read(regs.ds, regs.si, _REQUEST.size))
        self._finish(self._transfer(first, count, segment, offset, writing=regs.ah == 0x43))
