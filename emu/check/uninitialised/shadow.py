"""The shadow of the registers and memory: which bits hold nothing that the program put there, and why.

Each byte of memory or of a register is a *cell*. A cell that has unset bits has a *mark*, which says which they are and
where they came from. `checker.py` moves the marks along with the values.
"""

import zlib
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from emu.check.bounds.data_layout import DataLayout
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.findings import Finding, Kind
from emu.x86.addresses import MEMORY_SIZE, SEGMENT_SIZE, linear
from emu.x86.decode import Register
from emu.x86.registers import FLAGS, LAYOUT, halves_of

# The registers' cells are numbered on from the addresses of memory.
_FIRST_REGISTER = MEMORY_SIZE + 16
CELLS = {name: range(_FIRST_REGISTER + at, _FIRST_REGISTER + at + size) for name, (at, size) in LAYOUT.items()}
FLAGS_CELL = CELLS["flags"].start
CELLS["flags"] = range(FLAGS_CELL, FLAGS_CELL + 1)  # OF, in the other byte, always counts as set
CELLS |= dict.fromkeys(("sp", "ss", "cs"), range(0))  # and so do these

ALL_BITS = -1  # as a mask, for any number of cells

_REGISTER_BYTES = max(offset + size for offset, size in LAYOUT.values())
# The smallest register that holds each cell of a register
_REGISTER_OF = {cell: name for name in sorted(LAYOUT, key=lambda name: -LAYOUT[name][1]) for cell in CELLS[name]}
_MOST_MARKS = 2_000  # each checkpoint has a copy


class Cause(Enum):
    """Why a value counts as never set."""

    START = auto()  # a register or a flag has not been written since the start
    RESERVED = auto()  # a variable is only reserved, as by `resb`
    LOCAL = auto()  # `sub sp` or `enter` has only made room for it
    OLD_LOOP = auto()  # CX is the 0 that a caller's `loop` happened to leave
    BAD_LOAD = auto()  # another checker has found it to come from the wrong place


class Origin(NamedTuple):
    """Where a value that was never set comes from, and what has happened to it since."""

    cause: Cause
    name: str = ""  # "BH", "CF", or a variable's
    whole: str = ""  # "BX", of which "BH" is a half
    made_at: int = 0  # the address of the variable's line, or of the `sub sp`, the `loop` or the load
    first_use: int = 0  # the instruction that first did more than save it
    popped_at: int = 0  # the `pop` that took it for a routine's result
    finding: Finding | None = None  # what to report if a bad load is used

    @property
    def is_high_half(self) -> bool:
        return self.name in ("AH", "BH", "CH", "DH")

    def has_same_source(self, other: "Origin") -> bool:
        """Return whether both come from the same register, variable or stack frame."""
        if self.made_at or other.made_at:
            return self.made_at == other.made_at
        return (self.whole or self.name) == (other.whole or other.name)


class Mark(NamedTuple):
    """What is known of a cell, or of several, that is not wholly set. The mask has a 1 for each unset bit."""

    mask: int
    origin: Origin


def keys_within(table: Mapping[int, object], span: range) -> list[int]:
    """Return the keys of a table that lie in a span. It goes through whichever of the two is smaller."""
    if len(span) < len(table):
        return list(filter(table.__contains__, span))
    return list(filter(span.__contains__, table))


class Shadow(StatefulChecker):
    """Keeps the marks. Reserved memory can be large, so until that is written it has a byte map instead of marks."""

    unsaved = ("unwritten",)
    in_place = ("marks",)

    def __init__(self, tracer: Tracer, layout: DataLayout, registers: Iterable[str], with_reserved: bool) -> None:
        """Start with these `registers` unset and, `with_reserved`, the memory that the source only reserves."""
        self.marks: dict[int, Mark] = {}
        self.unwritten = bytearray(_FIRST_REGISTER)  # 1 for a byte of `resb` that nothing has written
        self._layout = layout
        reserved = _reserved(tracer, layout) if with_reserved else []
        self._reserved = range(reserved[0].start, reserved[-1].stop) if reserved else range(0)
        for span in reserved:
            self.unwritten[span.start : span.stop] = b"\1" * len(span)
        for name in registers:
            self._unset_register(name)
        super().__init__(tracer)
        tracer.host_stored.subscribe(self.count_as_set)
        tracer.host_set.subscribe(self._on_host_set)
        tracer.lost_track.subscribe(self.forget)
        tracer.found.subscribe(self._on_found)

    def _unset_register(self, name: str) -> None:
        """Mark a register or a flag as unset at the start. The upper half of its 32-bit register goes with it."""
        if name in FLAGS:
            if FLAGS[name] <= 0xFF:
                old = self.marks.get(FLAGS_CELL)
                origin = Origin(Cause.START, "the flags" if old else name.upper())
                self.marks[FLAGS_CELL] = Mark(FLAGS[name] | (old.mask if old else 0), origin)
        elif halves_of(name):
            for half in halves_of(name):
                self._unset_register(half)
        else:
            whole = f"{name[0]}x" if LAYOUT[name][1] == 1 else name
            self.marks |= dict.fromkeys(CELLS[name], Mark(0xFF, Origin(Cause.START, name.upper(), whole.upper())))
            if not name.endswith("l") and f"e{whole}" in CELLS:
                upper = Origin(Cause.START, f"the upper half of E{whole.upper()}", f"E{whole.upper()}")
                self.marks |= dict.fromkeys(CELLS[f"e{whole}"][2:], Mark(0xFF, upper))

    def mark_at(self, cell: int) -> Mark | None:
        """Return a cell's mark, or None if it is wholly set."""
        # Reserved memory is loaded as zeros. Anything else was written by a host routine, behind the CPU's back.
        if cell < MEMORY_SIZE and self.unwritten[cell] and not self.memory[cell]:
            return Mark(0xFF, Origin(Cause.RESERVED, self._item_at(cell), made_at=self._line_around(cell).start))
        return self.marks.get(cell)

    def _item_at(self, address: int) -> str:
        """Return a name for a byte of memory, such as "`count`" or "byte 3 of `name`"."""
        variable = self._layout.block_at(address)
        if not variable:
            return "memory"
        if variable.size <= max(variable.item_size, 2):
            return f"`{variable.name}`"
        return f"byte {address - variable.start} of `{variable.name}`"

    def _line_around(self, address: int) -> range:
        line = self.source.map.line_at(address)
        return range(line.address, line.end) if line else range(0)

    def read(self, cells: Iterable[int]) -> Mark | None:
        """Return the mark of some cells, taken as one little-endian number."""
        mask, origin = 0, None
        for position, cell in enumerate(cells):
            if mark := self.mark_at(cell):
                mask |= mark.mask << 8 * position
                if origin is None:
                    origin = mark.origin
                elif origin.whole and origin.name != mark.origin.name and origin.has_same_source(mark.origin):
                    origin = origin._replace(name=origin.whole)
        return Mark(mask, origin) if origin else None

    def first_unset(self, span: range) -> int | None:
        """Return the first address in `span` that is not wholly set, or None."""
        unwritten = self.unwritten.find(1, span.start, span.stop)
        if unwritten >= 0:
            return unwritten
        return min(keys_within(self.marks, span), default=None)

    def put(self, cell: int, mark: Mark | None) -> None:
        """Give a cell a mark, or with None count it as set."""
        if cell < MEMORY_SIZE:
            self.unwritten[cell] = 0
        if mark and (cell >= MEMORY_SIZE or len(self.marks) < _MOST_MARKS):
            self.marks[cell] = mark
        else:
            self.marks.pop(cell, None)

    def write(self, cells: Iterable[int], mask: int, origin: Origin) -> None:
        """Mark some cells, taken as one little-endian number."""
        for cell in cells:
            self.put(cell, Mark(mask & 0xFF, origin) if mask & 0xFF else None)
            mask >>= 8

    def report_if_used(self, register: Register, finding: Finding, good_bytes: int = 0) -> None:
        """Have a finding reported if what the present instruction loads is ever used, but for its first good bytes."""
        origin = Origin(Cause.BAD_LOAD, made_at=finding.address, finding=finding)
        self.write(CELLS[register.name], ALL_BITS << 8 * good_bytes, origin)

    def write_flags(self, written: int, mark: Mark | None) -> None:
        """Give the flags in `written` their bits of a mark, and leave the others as they are."""
        old = self.marks.get(FLAGS_CELL)
        kept = old.mask & ~written if old else 0
        if mark and mark.mask & written:
            self.marks[FLAGS_CELL] = Mark(kept | mark.mask & written, mark.origin)
        else:
            self.put(FLAGS_CELL, Mark(kept, old.origin) if old and kept else None)

    def count_as_set(self, cells: range) -> None:
        """Count some cells as set."""
        if cells.start < MEMORY_SIZE:
            self.unwritten[cells.start : cells.stop] = bytes(len(cells))
        for cell in keys_within(self.marks, cells):
            del self.marks[cell]

    def count_source_as_set(self, origin: Origin) -> None:
        """Count all that came from the same place as set, so that it is reported only once."""
        for cell in [cell for cell, mark in self.marks.items() if mark.origin.has_same_source(origin)]:
            del self.marks[cell]
        if origin.cause is Cause.RESERVED:
            self.count_as_set(self._line_around(origin.made_at))

    def _on_host_set(self, registers: set[str], maybe_others: bool) -> None:
        if maybe_others:
            self.count_as_set(range(_FIRST_REGISTER, _FIRST_REGISTER + _REGISTER_BYTES))
            return
        for name in registers:
            if name in FLAGS:
                self.write_flags(FLAGS[name], None)
            else:
                for cell in CELLS.get(name, ()):
                    self.marks.pop(cell, None)

    def _on_found(self, finding: Finding) -> None:
        if finding.kind is Kind.WRONG_SEGMENT:  # it is now using other memory than it means to
            self.forget()

    def after_skip(self, skip: Skip) -> None:
        """Count whatever the skipped code may have written as set."""
        for cell in [cell for cell in self.marks if cell >= _FIRST_REGISTER]:
            is_written = skip.region.writes_flags if cell == FLAGS_CELL else _REGISTER_OF[cell] in skip.changed
            if is_written:
                del self.marks[cell]
        for store in skip.region.stores:
            if store.base in ("sp", "bp") and store.segment == "ss":
                self._count_stack_as_set(skip, is_push=store.base == "sp")
            elif span := skip.written_by(store, self.regs):
                self.count_as_set(span)
            else:
                self._count_memory_as_set()
                return

    def _count_stack_as_set(self, skip: Skip, is_push: bool) -> None:
        """Count as set the part of the stack that a skip may have written.

        A loop pushes only below where it began, unless it returns from its routine.
        """
        now, before = self.regs.stack_top, skip.regs.stack_top
        self.count_as_set(range(now, max(now, before)))
        if not is_push or "ret" in skip.region.mnemonics:
            for cell in keys_within(self.marks, range(now, linear(self.regs.ss, SEGMENT_SIZE))):
                del self.marks[cell]

    def forget(self) -> None:
        self.marks.clear()
        self._count_memory_as_set()

    def _count_memory_as_set(self) -> None:
        for cell in keys_within(self.marks, range(MEMORY_SIZE)):
            del self.marks[cell]
        self.count_as_set(self._reserved)
        self._reserved = range(0)  # so that checkpoints need no copy of it

    def save(self) -> dict[str, Any]:
        reserved = self.unwritten[self._reserved.start : self._reserved.stop]
        return super().save() | {"unwritten": zlib.compress(reserved, level=1)}

    def restore(self, state: dict[str, Any]) -> None:
        self.unwritten[self._reserved.start : self._reserved.stop] = bytes(len(self._reserved))
        super().restore(state)
        self.unwritten[self._reserved.start : self._reserved.stop] = zlib.decompress(state["unwritten"])


def _reserved(tracer: Tracer, layout: DataLayout) -> list[range]:
    """Return the memory that has a name but no first value. A stack is left out, and so is what the host has filled."""
    top, memory = linear(*tracer.machine.program.stack), tracer.machine.memory
    declarations = (block.declared for block in layout.blocks if block.declared and block.stop != top)
    own = (one for one in declarations if one.directives[0].line.file.suffix)  # the linker's lines have no file
    spans = (span for variable in own for span in variable.reserved)
    return [span for span in spans if memory.count(0, span.start, span.stop) == len(span)]
