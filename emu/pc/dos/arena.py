"""DOS's memory blocks. As on a PC, each is described by the paragraph before it, in the guest's own memory.

Reference: DOSBox, src/dos/dos_memory.cpp.
"""

import struct

from emu.pc.device import Device
from emu.pc.dos import DosError, Refused, dos_function
from emu.pc.dos.psp import ENVIRONMENT_SEGMENT

_HEADER = struct.Struct("<cHH")  # a signature, the owner's PSP, the size in paragraphs
_MORE_FOLLOW, _LAST = b"M", b"Z"
_FREE = 0
_BLOCK_WORK = 8  # see `Machine.charge`


class Arena(Device):
    """The chain of blocks that starts at the running program's PSP."""

    _psp = _top = 0

    def give(self, psp: int, top: int) -> None:
        """Give a program that is starting all the memory up to `top`."""
        self._psp, self._top = psp, top
        self._describe(psp, psp, top - psp)

    def _describe(self, segment: int, owner: int, size: int) -> None:
        signature = _LAST if segment + size == self._top else _MORE_FOLLOW
        self.machine.write(segment - 1, 0, _HEADER.pack(signature, owner, size))

    def _blocks(self) -> dict[int, tuple[int, int]]:
        """Return each block's owner and size by its segment. Free blocks that are neighbours count as one."""
        blocks: dict[int, tuple[int, int]] = {}
        segment, free_start = self._psp, None
        while segment <= self._top:
            self.machine.charge(_BLOCK_WORK)
            signature, owner, size = _HEADER.unpack_from(self.memory, (segment - 1) * 16)
            end = segment + size
            if signature not in (_MORE_FOLLOW, _LAST) or end > self._top:
                break
            free_start = (free_start or segment) if owner == _FREE else None
            start = free_start or segment
            blocks[start] = owner, end - start
            if signature == _LAST:
                return blocks
            segment = end + 1
        raise Refused(DosError.BLOCKS_DESTROYED)  # a header has been overwritten

    def _take(self, segment: int, size: int, room: int) -> None:
        """Give the program `size` of the `room` paragraphs at a segment, and leave the rest free."""
        self._describe(segment, self._psp, size)
        if size < room:
            self._describe(segment + size + 1, _FREE, room - size - 1)

    @dos_function(0x48)
    def _allocate(self) -> int:
        gaps = {segment: size for segment, (owner, size) in self._blocks().items() if owner == _FREE}
        for segment, room in gaps.items():
            if room >= self.regs.bx:
                self._take(segment, self.regs.bx, room)
                return segment
        self.regs.bx = max(gaps.values(), default=0)
        raise Refused(DosError.NO_MEMORY)

    @dos_function(0x49)
    def _free(self) -> None:
        segment = self.regs.es
        owner, size = self._blocks().get(segment, (_FREE, 0))
        if owner != _FREE:
            self._describe(segment, _FREE, size)
        elif segment != ENVIRONMENT_SEGMENT:
            raise Refused(DosError.BAD_BLOCK)

    @dos_function(0x4A)
    def _resize(self) -> None:
        blocks, segment, wanted = self._blocks(), self.regs.es, self.regs.bx
        owner, room = blocks.get(segment, (_FREE, 0))
        if owner == _FREE:
            raise Refused(DosError.BAD_BLOCK)
        next_owner, next_size = blocks.get(segment + room + 1, (None, 0))
        if next_owner == _FREE:
            room += 1 + next_size
        self.regs.bx = min(wanted, room)  # a block that cannot grow enough still grows as far as it can
        self._take(segment, self.regs.bx, room)
        if wanted > room:
            raise Refused(DosError.NO_MEMORY)
