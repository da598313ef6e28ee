"""Fills Unicorn's TLB, its cache of where each page of the guest's memory is, and how the page may be used.

Unicorn asks when the guest first uses a page, and again after the TLB has been flushed. We use that in three ways:

- Unicorn takes 40 times as long over a store to an executable page, in case it changes translated code. So a page
  is marked executable only if it is *slow*: if it has translated code or a write hook, and each store must be seen.
- The motherboard is told of each page's first use, and later uses cost nothing extra.
- Some pages may be *diverted* to a device, as the VGA's window is in a planar mode.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from unicorn import unicorn_const as uc

from emu.cpu import jit
from emu.cpu.unicorn_private import TlbEntry, TlbHook, UnicornPrivate
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE, overlap, pages_of
from emu.x86.decode import decode

if TYPE_CHECKING:
    from emu.cpu.core import Core

_DEVICE_MEMORY = 1 << 32  # where diverted pages lead; no address of the guest's reaches it


class DeviceMemory(Protocol):
    """A device that answers in place of memory. Offsets count from the start of the span, and no method may raise."""

    def load(self, offset: int, size: int) -> int: ...

    def store(self, offset: int, size: int, value: int) -> None: ...

    def store_bytes(self, offset: int, data: bytes | bytearray) -> None: ...


class Tlb:
    """Knows which pages are slow or diverted, and answers Unicorn when it asks about one."""

    def __init__(self, cpu: "Core", private: UnicornPrivate, first_use: Callable[[int, bool], bool]) -> None:
        self.code: dict[int, range] = {}  # for each page, the span from its first to its last translated byte
        self.watched: list[range] = []  # the spans of the write hooks
        self.diverted = range(0)
        self.device: DeviceMemory | None = None
        self.has_slow_stores = False  # whether any slow page has been made writable, as for a store to it
        self._cpu, self._private, self._first_use = cpu, private, first_use
        private.add_native_hook(uc.UC_HOOK_TLB_FILL, TlbHook(self._fill))

    def note_code(self, span: range) -> None:
        """Record that the code in `span` has been translated."""
        for page in pages_of(span):
            known = self.code.get(page, span)
            start, stop = min(known.start, span.start), max(known.stop, span.stop)
            self.code[page] = range(max(start, page), min(stop, page + PAGE_SIZE))

    def divert(self, span: range, device: DeviceMemory | None) -> None:
        """Send loads and stores in `span` to a device, or with None to memory. Each call must name the same pair."""
        diverted = span if device else range(0)
        if diverted == self.diverted:
            return
        if device and not self.device:
            self._private.map_device(_DEVICE_MEMORY, len(span), device.load, device.store)
            self.device = device
        self.diverted = diverted
        self._private.flush_tlb()

    def _fill(self, _: int, page: int, access: int, entry_address: int) -> bool:
        """Fill in the entry for a page that the guest is about to use. Return False if it may not use it."""
        entry, is_alias = TlbEntry.from_address(entry_address), page >= jit.ALIAS
        if is_alias:  # the JIT's second view of the same memory, in which no page is slow
            page -= jit.ALIAS
        entry.page = page
        if access == uc.UC_MEM_FETCH:  # an access that this does not permit will make Unicorn ask again
            entry.permissions = uc.UC_PROT_EXEC if page in self.diverted else uc.UC_PROT_EXEC | uc.UC_PROT_READ
            return True
        if page >= MEMORY_SIZE:
            return False
        self._cpu.mend_flags()
        if page in self.diverted:
            entry.page += _DEVICE_MEMORY - self.diverted.start
            entry.permissions = uc.UC_PROT_READ | uc.UC_PROT_WRITE
            return True
        try:
            may_write = self._first_use(page, access == uc.UC_MEM_WRITE)
        except BaseException as error:
            self._cpu.fail(error)
            return False
        is_slow = page in self.code or any(overlap(range(page, page + PAGE_SIZE), span) for span in self.watched)
        entry.permissions = uc.UC_PROT_READ
        if is_slow and not is_alias:
            entry.permissions |= uc.UC_PROT_EXEC
        if may_write:
            entry.permissions |= uc.UC_PROT_WRITE
            self.has_slow_stores |= is_slow
        if access == uc.UC_MEM_READ:
            self._mend_far_return()
        return True

    def _mend_far_return(self) -> None:
        """If a `retf` is running, redo its jump. It sets EIP before it pops CS, and a TLB fill puts EIP back."""
        self._cpu.fetch_regs()
        if decode(self._cpu.memory, self._cpu.regs.pc).mnemonic == "retf":
            self._private.mend_eip(self._cpu.word(self._cpu.regs.stack_top))
