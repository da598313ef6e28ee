"""Lets a store to a variable amid the code, or beside a watched one, run at full speed.

Unicorn slows every store to such a page. So the TLB shows all memory a second time, at `ALIAS`, where no page is
slow. Each store looks its bytes up in a map, and goes to the alias if they are *spare*: neither code nor watched.
The low part of `ALIAS` keeps a page and its alias from sharing an entry of the TLB.
"""

import ctypes
import mmap

from emu.cpu.jit import ALIAS
from emu.cpu.jit.tcg import SIGNED_LOADS, Condition, Emitter, Opcode, Operation
from emu.cpu.tlb import Tlb
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE, pages_of

_SPARE, _NOT_SPARE = b"\xff", b"\0"  # bytes of the map. Only a slow page has spare ones
_ALL_SPARE = (1 << 64) - 1  # as a signed load of any size gives it


class StoreAliasing:
    """Keeps the map of spare bytes, and rewrites the stores that Unicorn has just translated to consult it."""

    def __init__(self, emit: Emitter, tlb: Tlb) -> None:
        self.stores_redirected = 0
        self._emit, self._tlb = emit, tlb
        # The system fills it with zeros only as it is used. The extra page is for reads that run past the end.
        self._map = mmap.mmap(-1, MEMORY_SIZE + PAGE_SIZE, access=mmap.ACCESS_COPY)
        self._map_address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
        self._slow_pages: set[int] = set()
        self._has_left_some_out = False
        self._temps: list[int] = []
        self._bookmark: Operation | None = None

    @property
    def is_missed(self) -> bool:
        """Whether to translate everything again. Aliasing costs a tenth of the speed, so it starts only when needed."""
        return self._has_left_some_out and self._tlb.has_slow_stores

    # The map

    def forget(self) -> None:
        """Start the map afresh, as every translation is being dropped."""
        self._has_left_some_out = False
        while self._slow_pages:
            page = self._slow_pages.pop()
            self._mark(range(page, page + PAGE_SIZE), _NOT_SPARE)
        for span in self._tlb.watched:
            self.note_code(span)

    def note_code(self, span: range) -> None:
        """Record that Unicorn must see each store to `span`, and so that its pages are slow."""
        for page in pages_of(span):
            if page not in self._slow_pages:
                self._slow_pages.add(page)
                self._mark(range(page, page + PAGE_SIZE), _SPARE)
        self._mark(range(span.start, min(span.stop, MEMORY_SIZE)), _NOT_SPARE)

    def _mark(self, span: range, mark: bytes) -> None:
        self._map[span.start : span.stop] = mark * len(span)

    # Changing the stores that Unicorn has translated

    def begin_block(self) -> None:
        self._temps, self._bookmark = [], None

    def before_instruction(self) -> bool:
        """Mark where an instruction with 16-bit addresses starts, and return whether its stores will be aliased."""
        if not self._tlb.has_slow_stores:
            self._has_left_some_out = True
            return False
        self._temps = self._temps or [self._emit.reserve_temp() for _ in range(3)]
        self._bookmark = self._emit.bookmark(self._temps[0])
        return True

    def after_instruction(self) -> None:
        """Redirect the stores since the mark. There is no such moment after a block's last instruction."""
        operation, self._bookmark = self._bookmark, None
        while operation and operation.following:
            operation = Operation.from_address(operation.following)
            if operation.opcode == Opcode.GUEST_STORE:
                self._redirect(operation)

    def _redirect(self, store: Operation) -> None:
        """Put before a store the code for `address += ALIAS if map[address] is all spare else 0`."""
        _, address, kind = store.arguments[:3]
        size = 1 << (kind >> 4 & 3)
        marks, all_spare, alias = self._temps
        for operation in (
            (Opcode.CONSTANT, marks, self._map_address),
            (Opcode.ADD, marks, marks, address),
            (SIGNED_LOADS[size], marks, marks, 0),
            (Opcode.CONSTANT, all_spare, _ALL_SPARE),
            (Opcode.CONSTANT, alias, ALIAS),
            (Opcode.ADD, alias, alias, address),
            (Opcode.CHOOSE, alias, marks, all_spare, alias, address, Condition.EQUAL),
        ):
            self._emit.insert(store, *operation)
        store.arguments[1] = alias
        self.stores_redirected += 1
