"""Lets a store to a variable amid the code, or beside a watched one, run at full speed.

Unicorn checks every store to a *slow* page, which is one with translated code or a write hook (see `tlb.py`). So we map
all memory a second time, at `ALIAS`, where no page is slow. Each store looks up its bytes in a map, and goes to the
alias if they are *safe*: neither code nor watched. The low bits of `ALIAS` give a page and its alias different
entries in the TLB.
"""

import ctypes
import mmap

from emu.cpu.jit import ALIAS
from emu.cpu.jit.tcg import SIGNED_LOADS, Condition, Emitter, Opcode, Operation
from emu.cpu.tlb import Tlb
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE, pages_of

_SAFE, _NOT_SAFE = b"\xff", b"\0"  # the map has one for each address. Only those in a slow page are marked safe
_ALL_SAFE = (1 << 64) - 1  # what a sign-extending load of any number of _SAFE bytes gives


class StoreAliasing:
    """Keeps the map of safe bytes, and rewrites the stores that Unicorn has just translated to consult it."""

    def __init__(self, emit: Emitter, tlb: Tlb) -> None:
        self.stores_redirected = 0
        self._emit, self._tlb = emit, tlb
        # The system fills it with zeros only as it is used. The extra page is for reads that run past the end.
        self._map = mmap.mmap(-1, MEMORY_SIZE + PAGE_SIZE, access=mmap.ACCESS_COPY)
        self._map_address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
        self._slow_pages: set[int] = set()
        self._has_unaliased_code = False
        self._temps: list[int] = []
        self._bookmark: Operation | None = None

    @property
    def needs_retranslation(self) -> bool:
        """Whether to translate everything again. Aliasing costs a tenth of the speed, so it starts only when needed."""
        return self._has_unaliased_code and self._tlb.has_slow_stores

    # The map

    def reset(self) -> None:
        """Forget all code in the map, as every translation is being flushed."""
        self._has_unaliased_code = False
        while self._slow_pages:
            page = self._slow_pages.pop()
            self._fill(range(page, page + PAGE_SIZE), _NOT_SAFE)
        for span in self._tlb.watched:
            self.protect(span)

    def protect(self, span: range) -> None:
        """Keep stores to `span` out of the alias, since Unicorn must see them. The rest of a new slow page is safe."""
        for page in pages_of(span):
            if page not in self._slow_pages:
                self._slow_pages.add(page)
                self._fill(range(page, page + PAGE_SIZE), _SAFE)
        self._fill(range(span.start, min(span.stop, MEMORY_SIZE)), _NOT_SAFE)

    def _fill(self, span: range, entry: bytes) -> None:
        self._map[span.start : span.stop] = entry * len(span)

    # Changing the stores that Unicorn has translated

    def begin_block(self) -> None:
        self._temps, self._bookmark = [], None

    def before_instruction(self) -> bool:
        """Bookmark where an instruction's operations will start, and return whether its stores will be aliased."""
        if not self._tlb.has_slow_stores:
            self._has_unaliased_code = True
            return False
        self._temps = self._temps or [self._emit.variable(outlasts_branches=False).temp for _ in range(3)]
        self._bookmark = self._emit.bookmark(self._temps[0])
        return True

    def after_instruction(self) -> None:
        """Redirect the stores since the bookmark. Unicorn gives no chance to do so after a block's last instruction."""
        operation, self._bookmark = self._bookmark, None
        while operation and operation.following:
            operation = Operation.from_address(operation.following)
            if operation.opcode == Opcode.GUEST_STORE:
                self._redirect(operation)

    def _redirect(self, store: Operation) -> None:
        """Put before a store the code for `address += ALIAS if map[address] is all safe else 0`."""
        _, address, mode = store.arguments[:3]
        size = 1 << (mode >> 4 & 3)  # `mode` is a TCGMemOpIdx
        entries, all_safe, alias = self._temps
        for operation in (
            (Opcode.CONSTANT, entries, self._map_address),
            (Opcode.ADD, entries, entries, address),
            (SIGNED_LOADS[size], entries, entries, 0),
            (Opcode.CONSTANT, all_safe, _ALL_SAFE),
            (Opcode.CONSTANT, alias, ALIAS),
            (Opcode.ADD, alias, alias, address),
            (Opcode.CHOOSE, alias, entries, all_safe, alias, address, Condition.EQUAL),
        ):
            self._emit.insert(store, *operation)
        store.arguments[1] = alias
        self.stores_redirected += 1
