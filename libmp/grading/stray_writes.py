"""Finds a routine's writes to memory that is not its to change.

To be quick, it compares only the *touched pages*: the twentieth of the memory that the routine's cases have used.
The CPU's pages are known exactly, but the host may write anywhere unseen. So a verdict that rests on these pages
holds only if the rest of the memory proves unchanged at the end.
"""

from collections.abc import Iterable, Iterator

from emu.pc.device import BIOS_DATA
from emu.pc.video import VIDEO_MEMORY
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE, linear, pages_of
from libmp.assignment.guest import Guest
from libmp.assignment.judges import Judge, mistake
from libmp.assignment.routines import Routine

_WHOLE_MEMORY = range(MEMORY_SIZE)
_BIOS_VARIABLES = range(BIOS_DATA, BIOS_DATA + 0x100)
_FONT_VECTOR = range(4 * 0x43, 4 * 0x44)  # which the BIOS changes with the video mode
_STRIDE = 256  # bytes to compare at once, in the search for the first that differs


class WriteChecker:
    """Compares memory before and after a call.

    A routine may change what it `writes`, the submission's own variables, and its stack.
    """

    def __init__(self, guest: Guest, routine: Routine, is_thorough: bool) -> None:
        """Work out what may be written, on a machine that is as every case will find it.

        If it `is_thorough`, every page counts as touched.
        """
        self._machine = guest.machine
        program = guest.machine.program
        self._shared = {name: guest.areas[name] for name in guest.addresses}
        self._own = _without(program.source_map.spans(of_data=True), list(self._shared.values()))
        self._stack = range(linear(program.stack[0], program.stack_floor), linear(*program.stack))
        self._writable = [
            *self._own,
            *(guest.areas[name] for name in routine.writes),
            _BIOS_VARIABLES,
            _FONT_VECTOR,
            self._stack,
        ]
        self._before = bytearray(guest.memory)
        self._has_seen_stray_write = False
        self._pages: set[int] = set()
        self._untouched = [_WHOLE_MEMORY]
        for span in [_WHOLE_MEMORY] if is_thorough else (*self._writable, *self._shared.values()):
            self.touch(span)

    def touch(self, span: range) -> None:
        """Note that some memory is in use. From now on its pages are compared, and are among the spans in `touched`."""
        pages = pages_of(span)
        if span and not self._pages.issuperset(pages):
            self._pages.update(pages)
            self._untouched = _without(self._untouched, [range(pages[0], pages[-1] + PAGE_SIZE)])
            self.touched = _without([_WHOLE_MEMORY], self._untouched)
            self._compared = _without(self.touched, self._writable)

    # The submission's own variables, which last from one call of a series to the next

    def own_values(self) -> list[bytes]:
        return [bytes(self._machine.memory[span.start : span.stop]) for span in self._own]

    def set_own_values(self, values: list[bytes]) -> None:
        for span, data in zip(self._own, values, strict=True):
            self._machine.cpu.write(span.start, data)

    def differences(self, first: list[bytes], second: list[bytes]) -> Iterator[int]:
        """Yield each address at which two results of `own_values` differ."""
        for span, old, new in zip(self._own, first, second, strict=True):
            if old != new:
                yield from (address for address, one, other in zip(span, old, new, strict=True) if one != other)

    # Stray writes

    def remember(self) -> None:
        """Copy the memory that must not change, at the routine's first instruction."""
        memory, before = memoryview(self._machine.memory), self._before
        for span in self._compared:
            before[span.start : span.stop] = memory[span.start : span.stop]

    def check(self, judge: Judge) -> None:
        """Raise a mistake for the first byte that has changed and should not have."""
        address = self._first_change(_without(self._compared, judge.writable()))
        if address is None:
            return
        self._has_seen_stray_write = True
        # Where there is a trap, the student never saw the old byte.
        old = "" if address in self._machine.traps else f"from 0x{self._before[address]:02X} "
        place = judge.describe_address(address) or self._describe(address)
        detail = f"{place} changed {old}to 0x{self._machine.memory[address]:02X}"
        raise mistake("wrote to memory that is not its to change", detail, written=address, is_stray_write=True)

    def were_touched_pages_enough(self) -> bool:
        """Return whether comparing only the touched pages has given the right verdicts.

        After a stray write they are in doubt too, since the judge may have made it, in a page that was not yet known.
        """
        return not self._untouched or (not self._has_seen_stray_write and self._first_change(self._untouched) is None)

    def _first_change(self, spans: list[range]) -> int | None:
        """Return the first address in these spans whose byte has changed since `remember`, if any has."""
        memory, before = self._machine.memory, memoryview(self._before)

        def is_changed(start: int, stop: int) -> bool:
            return not memory.startswith(before[start:stop], start)

        for span in spans:
            if is_changed(span.start, span.stop):
                start = next(at for at in span[::_STRIDE] if is_changed(at, min(at + _STRIDE, span.stop)))
                return next(at for at in range(start, span.stop) if memory[at] != before[at])
        return None

    def _describe(self, address: int) -> str:
        """Return what a report calls an address that should not have been written."""
        source_map = self._machine.program.source_map
        for name, span in self._shared.items():
            if address in span:
                return name if address == span.start else f"{name}+{address - span.start}"
        if source_map.is_code(address):
            return f"the code at {source_map.place(address)}"
        area = "memory"
        if address in VIDEO_MEMORY:
            area = "the screen"
        elif self._stack.stop <= address < linear(self._machine.program.stack[0], 0x10000):
            area = "the caller's stack"
        return f"{area} at address {address:05X}h"


def _without(spans: Iterable[range], holes: Iterable[range]) -> list[range]:
    """Return what is left of `spans`, which are in order and apart, once the `holes` are taken out."""
    remaining = []
    holes = sorted(filter(None, holes), key=lambda hole: hole.start)
    for span in spans:
        start = span.start
        for hole in holes:
            if hole.start < span.stop and start < hole.stop:
                remaining.append(range(start, hole.start))
                start = hole.stop
        remaining.append(range(start, span.stop))
    return list(filter(None, remaining))
