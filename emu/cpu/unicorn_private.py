"""Reaches the few fields of Unicorn 2.1.4 that we need, and that its API does not offer.

Each field is found by planting a known value and looking for it, or is tried on a few instructions,
so a build with another layout is refused at start-up. tests/emu/cpu/ holds a test for each workaround.
"""

import ctypes
import struct
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from itertools import pairwise

from unicorn import UC_CTL_IO_WRITE, UC_CTL_TLB_FLUSH, x86_const
from unicorn.unicorn_py3.unicorn import Uc, uclib

from emu.cpu import live
from emu.errors import HostError
from emu.x86.addresses import linear
from emu.x86.registers import LAYOUT, SEGMENTS, WIDE, Flag, Registers

_PLANTED_COUNT, _PLANTED_EXIT, _PLANTED_EAX = 0x5EED1234, 0x5EED5678, 0x5EED9ABC
_POINTER_SIZE = ctypes.sizeof(ctypes.c_size_t)

# Distances in bytes: X_IN_Y from the start of a structure, and X_AFTER_Y or X_BEFORE_Y from another of its fields.
# In struct uc_struct, the engine
_ENGINE_SEARCHED = 0x1000  # how far to search it, which is less than its size
_CPU_IN_ENGINE = 440
_CPU_SEARCHED = 0x9000
_EXIT_TREE_AFTER_EXITS = 64 * 8
_PAGE_MAP_SHAPE = struct.pack("3i", 1024, 30, 2)  # v_l1_size, v_l1_shift and v_l2_levels
_TCG_CONTEXT_AFTER_SHAPE = 16
_PAGE_SHAPE = struct.pack("2I", 0x1000, 0xFFF)  # target_page_size and target_page_align
_NO_EXIT_REQUEST_AFTER_PAGE_SHAPE = 50
_CODE_HOOKS_BEFORE_COUNT_HOOK, _WRITE_HOOKS_BEFORE_COUNT_HOOK = 480, 264  # lists
_CODE_HOOK_TOTAL_BEFORE_COUNT_HOOK = 64

# In CPUState
_TRACE_STATE_BEFORE_ENGINE, _CLUSTER_BEFORE_ENGINE = 32, 20
_NO_CLUSTER = -1

# In TCGContext, the state of QEMU's code generator
_TCG_CONTEXT_SEARCHED = 128
_NB_OPS_IN_TCG_CONTEXT, _CODE_BUF_IN_TCG_CONTEXT = 56, 64
_ENGINE_IN_TCG_CONTEXT = range(0x9800, 0xA000)
_REGISTERS_AFTER_ENGINE = 40
_RESTART_CFLAGS = 0xFF000001  # the flags of a block that is a restart: no cluster, and at most one instruction

# In CPUX86State: 16 registers, then eip, eflags, cc_dst, cc_src and cc_src2, all of 8 bytes.
_EIP_AFTER_EAX = 16 * 8
_EFLAGS_AFTER_EAX = 17 * 8
_CC_OP_AFTER_EAX = 21 * 8
_HFLAGS_AFTER_EAX = 22 * 8
_SEGMENTS_END_AFTER_EAX = 23 * 8 + 6 * 24
_CC_OP_EFLAGS, _CC_OP_LOGICW = 1, 23
_HF_INHIBIT_IRQ = 8

# The same library without argument conversion or release of the GIL: a call costs a fifth as much.
library = ctypes.PyDLL(uclib._name)

# The C types of hooks. The first two omit and narrow some arguments, since each would cost a conversion.
InterruptHook = ctypes.CFUNCTYPE(None, ctypes.c_int8, ctypes.c_uint8)
InstructionHook = ctypes.CFUNCTYPE(None, ctypes.c_int8, ctypes.c_uint32)
InvalidHook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)
# Its second argument is a uc_tb, read as 16-bit words: four for the address, the number of instructions, and the size.
BlockHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_uint16), ctypes.c_void_p, ctypes.c_void_p)
# Its last argument is a uc_tlb_entry.
TlbHook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_int, ctypes.c_void_p)
_LoadHook = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint)
_StoreHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint, ctypes.c_uint64)
# It is given a pointer to the address, and returns 0 to make that an *exit*, where a run stops.
TranslationHook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_uint64), ctypes.c_void_p, ctypes.c_void_p)


def _require(holds: bool, field: str) -> None:
    if not holds:
        raise HostError(
            f"this build of Unicorn is not laid out as Mousetrap expects (its `{field}` was not found). "
            "Install the published one: pip install --force-reinstall --only-binary unicorn unicorn==2.1.4"
        )


def _find(start: int, size: int, value: bytes, field: str) -> int:
    offset = ctypes.string_at(start, size).find(value)
    _require(offset >= 0, field)
    return start + offset


def _pointer_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


class InstructionCounter(ctypes.Structure):
    """Unicorn's count of instructions in this run, and its limit: `emu_counter` and `emu_count`.

    It stops before the instruction that would take `done` past `limit`. So `done` gives any event's exact tick.
    Lowering `limit` stops cleanly between two instructions, which `emu_stop` does not do from a memory hook.
    """

    _fields_ = [("done", ctypes.c_size_t), ("limit", ctypes.c_size_t)]
    done: int
    limit: int
    LIMIT_OFFSET = _POINTER_SIZE


class CodeHooks(Enum):
    """The hooks that a translated instruction calls before it runs."""

    ALL = auto()
    COUNT = auto()  # only Unicorn's own, which counts instructions
    NONE = auto()


class TlbEntry(ctypes.Structure):
    """A uc_tlb_entry: where a page leads, and how it may be used."""

    _fields_ = [("page", ctypes.c_uint64), ("permissions", ctypes.c_int)]


class UnicornPrivate:
    """Finds the private fields of one engine, and reads and writes them."""

    def __init__(self, engine: Uc, memory: bytearray) -> None:
        """Find each field, by running tiny programs with known effects. `memory` must be mapped, and still empty."""
        self._engine = engine
        self.handle = (engine._uch and engine._uch.value) or 0
        self._callbacks: list[object] = []  # kept alive here, as Unicorn holds only their addresses
        untouched = engine.context_save()
        self._find_cpu_state()
        self._hidden_write_hooks = 0
        self._selected, self._saved_hooks = CodeHooks.ALL, (0, 1)

        # The jump has a second use: Unicorn calls a BlockHook only once some block has run to its end.
        memory[0x00:0x03] = b"\xeb\x00\xf4"  # jmp $+2; hlt
        engine.emu_start(0x00, _PLANTED_EXIT, count=_PLANTED_COUNT)
        self._find_limits()

        memory[0x10:0x14] = b"\xfb\x21\xc0\xf4"  # sti; and ax, ax; hlt
        engine.emu_start(0x10, _PLANTED_EXIT, count=1)
        _require(self.interrupts_inhibited(), "hflags")
        engine.emu_start(0x11, _PLANTED_EXIT, count=1)
        _require(not self.interrupts_inhibited(), "hflags")
        _require(self._cc_op.value == _CC_OP_LOGICW, "cc_op")
        _require(self._eip.value == 0x13, "eip")
        engine.context_restore(untouched)

        memory[0x20:0x24] = b"\xa2\x23\x00\xf4"  # mov [$+3], al; hlt. It stores into its own block, and is restarted
        engine.emu_start(0x20, _PLANTED_EXIT, count=1)
        self._find_block_flags()
        self._find_translation_controls()

        memory[0x30] = 0xF4  # hlt
        engine.emu_start(0x30, _PLANTED_EXIT, count=1)
        _require(0 < self.buffer_used < 0x1000, "code_buf")

        memory[:0x40] = bytes(0x40)
        engine.context_restore(untouched)
        self.counter.done = 0

    def _find_cpu_state(self) -> None:
        """Find the registers, and the state that Unicorn keeps beside them, from a value planted in EAX."""
        engine = self._engine
        engine.reg_write(x86_const.UC_X86_REG_EAX, _PLANTED_EAX)
        cpu = self._cpu = _pointer_at(self.handle + _CPU_IN_ENGINE)
        eax = _find(cpu, _CPU_SEARCHED, struct.pack("Q", _PLANTED_EAX), "cpu")
        state = (ctypes.c_char * _SEGMENTS_END_AFTER_EAX).from_address(eax)
        self.words = memoryview(state).cast("B").cast("H").toreadonly()
        self.registers_pointer, self.eip_pointer = eax, eax + _EIP_AFTER_EAX
        self._eip = ctypes.c_uint64.from_address(self.eip_pointer)
        self._cc_op = ctypes.c_uint32.from_address(eax + _CC_OP_AFTER_EAX)
        self._hflags = ctypes.c_uint32.from_address(eax + _HFLAGS_AFTER_EAX)
        # `trace_dstate` is part of the key by which translated blocks are cached. Unicorn never sets it, so we can.
        own_engine = _find(cpu, eax - cpu, struct.pack("N", self.handle), "cpu.uc")
        self.block_key = ctypes.c_uint64.from_address(own_engine - _TRACE_STATE_BEFORE_ENGINE)
        cluster = ctypes.c_int32.from_address(own_engine - _CLUSTER_BEFORE_ENGINE)
        _require((self.block_key.value, cluster.value) == (0, _NO_CLUSTER), "trace_dstate")

    def _find_limits(self) -> None:
        """Find the count of instructions and the exits, from the values that the last run was given for them."""
        limit = _find(self.handle, _ENGINE_SEARCHED, struct.pack("N", _PLANTED_COUNT), "emu_count")
        self.counter = InstructionCounter.from_address(limit - _POINTER_SIZE)
        _require(self.counter.done == 2, "emu_counter")
        exits = _find(self.handle, _ENGINE_SEARCHED, struct.pack("Q", _PLANTED_EXIT), "exits")
        self._exit_tree = _pointer_at(exits + _EXIT_TREE_AFTER_EXITS)
        _require(self._exit_tree != 0 and _pointer_at(self._exit_tree) == 0, "ctl_exits")  # it has no root yet

    def _find_block_flags(self) -> None:
        """Find the TCGContext, and in it the flags of the last block, which was a restart."""
        shape = _find(self.handle, _ENGINE_SEARCHED, _PAGE_MAP_SHAPE, "tcg_ctx")
        self.tcg_context = _pointer_at(shape + _TCG_CONTEXT_AFTER_SHAPE)
        cflags = _find(self.tcg_context, _TCG_CONTEXT_SEARCHED, struct.pack("I", _RESTART_CFLAGS), "tb_cflags")
        self._cflags = ctypes.c_uint32.from_address(cflags)

    def _find_translation_controls(self) -> None:
        """Find the lists of hooks, and what else Unicorn consults or the JIT needs during a translation."""
        flag = _find(self.handle, _ENGINE_SEARCHED, _PAGE_SHAPE, "target_page_size") + _NO_EXIT_REQUEST_AFTER_PAGE_SHAPE
        _require(ctypes.string_at(flag, 2) == b"\0\1", "no_exit_request")  # init_done follows it
        self._no_exit_request = ctypes.c_bool.from_address(flag)
        count_hook_field = ctypes.addressof(self.counter) - _POINTER_SIZE
        self.count_hook = _pointer_at(count_hook_field)  # Unicorn's own, which counts. It stays first in the list
        self._code_hooks = ctypes.c_size_t.from_address(count_hook_field - _CODE_HOOKS_BEFORE_COUNT_HOOK)
        first_item = self._first_code_hook = self._code_hooks.value  # a list item: `next`, and then the hook
        _require(first_item != 0 and _pointer_at(first_item + _POINTER_SIZE) == self.count_hook, "hook")
        self._later_code_hooks = ctypes.c_size_t.from_address(first_item)
        self._code_hook_total = ctypes.c_int.from_address(count_hook_field - _CODE_HOOK_TOTAL_BEFORE_COUNT_HOOK)
        _require(self._code_hook_total.value == 1, "hooks_count")
        self._write_hooks = ctypes.c_size_t.from_address(count_hook_field - _WRITE_HOOKS_BEFORE_COUNT_HOOK)
        self._operations = ctypes.c_int.from_address(self.tcg_context + _NB_OPS_IN_TCG_CONTEXT)
        _require(0 < self._operations.value < 200, "nb_ops")
        self._last_code = ctypes.c_size_t.from_address(self.tcg_context + _CODE_BUF_IN_TCG_CONTEXT)
        self._first_code = self._last_code.value
        near_engine = self.tcg_context + _ENGINE_IN_TCG_CONTEXT.start
        engine = _find(near_engine, len(_ENGINE_IN_TCG_CONTEXT), struct.pack("N", self.handle), "tcg_ctx.uc")
        # The TCGv of each general register: how TCG's operations refer to it
        self.register_handles = list((ctypes.c_size_t * 8).from_address(engine + _REGISTERS_AFTER_ENGINE))
        _require(len({after - before for before, after in pairwise(self.register_handles)}) == 1, "cpu_regs")

    def register_transfers(self, regs: Registers) -> tuple[Callable[[], int], Callable[[], int]]:
        """Return functions that copy every register from the engine into `regs`, and back."""
        names = WIDE + SEGMENTS
        ids = (ctypes.c_int * len(names))(*(getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in names))
        places = (ctypes.c_void_p * len(names))(*(ctypes.addressof(regs) + LAYOUT[name][0] for name in names))
        handle = ctypes.byref(ctypes.c_char.from_address(self.handle))  # ctypes passes this form the fastest
        arguments = handle, ctypes.byref(ids), ctypes.byref(places), len(names)
        return partial(library.uc_reg_read_batch, *arguments), partial(library.uc_reg_write_batch, *arguments)

    @property
    def live_pc(self) -> int:
        """The linear address of CS:IP, as Unicorn last stored it."""
        return linear(self.words[live.CS], self.words[_EIP_AFTER_EAX // 2])

    @property
    def buffer_used(self) -> int:
        """About how many bytes of the host's code came before the block that was last translated."""
        return self._last_code.value - self._first_code

    def next_runs_alone(self) -> bool:
        """Return whether Unicorn will translate the next instruction as a block by itself."""
        return self.interrupts_inhibited() or bool(self.words[_EFLAGS_AFTER_EAX // 2] & Flag.TF)

    def select_code_hooks(self, wanted: CodeHooks) -> None:
        """Choose the hooks of the instructions translated from now on. ALL must be chosen again before any runs.

        Unicorn goes by its linked list of code hooks, so we unlink the unwanted ones, and later link them again.
        """
        self._no_exit_request.value = False
        if wanted is self._selected:
            return
        if self._selected is CodeHooks.ALL:
            self._saved_hooks = self._later_code_hooks.value, self._code_hook_total.value
        self._selected = wanted
        self._code_hooks.value = 0 if wanted is CodeHooks.NONE else self._first_code_hook
        later, total = self._saved_hooks if wanted is CodeHooks.ALL else (0, 1)
        self._later_code_hooks.value, self._code_hook_total.value = later, total

    def omit_exit_checks(self) -> None:
        """Leave out the call that asks whether to stop after each load and store, until hooks are next selected."""
        self._no_exit_request.value = True

    def hide_write_hooks(self) -> None:
        """Hide the write hooks during a translation. If Unicorn saw one, it would slow every load and store."""
        if self._write_hooks.value:
            self._hidden_write_hooks, self._write_hooks.value = self._write_hooks.value, 0

    def reveal_write_hooks(self) -> None:
        if self._hidden_write_hooks:
            self._write_hooks.value, self._hidden_write_hooks = self._hidden_write_hooks, 0

    def flush_tlb(self) -> None:
        self._engine.ctl(UC_CTL_TLB_FLUSH, UC_CTL_IO_WRITE)

    def speed_up_stores(self, address: int) -> None:
        """Let stores to this page take the fast path, until the TLB drops it. Only the JIT may call this."""
        library.tlb_set_dirty_x86_64(ctypes.c_size_t(self._cpu), ctypes.c_uint64(address))

    def block_has_begun(self) -> bool:
        """Return whether the block that is being translated has any operations yet."""
        return self._operations.value > 0

    def add_native_hook(self, hook_type: int, native: object) -> Callable[[], None]:
        """Hook every address with a C function, avoiding the binding's slow wrappers. Return what removes the hook."""
        handle, begin, end = ctypes.c_size_t(), 1, 0  # to Unicorn, a span that ends before it begins is everything
        uclib.uc_hook_add(self._engine._uch, ctypes.byref(handle), hook_type, native, None, begin, end)
        self._callbacks.append(native)

        def remove() -> None:
            uclib.uc_hook_del(self._engine._uch, handle)
            self._callbacks.remove(native)

        return remove

    def map_device(
        self, address: int, size: int, load: Callable[[int, int], int], store: Callable[[int, int, int], None]
    ) -> None:
        """Have functions answer the loads and stores at an address. This is `mmio_map` without its slow wrappers."""
        on_load = _LoadHook(lambda _, offset, width: load(offset, width))
        on_store = _StoreHook(lambda _, offset, width, value: store(offset, width, value))
        uclib.uc_mmio_map(self._engine._uch, address, size, on_load, None, on_store, None)
        self._callbacks += on_load, on_store

    def hook_translation(self, callback: Callable[..., int]) -> None:
        """Call a `TranslationHook` just before each instruction is translated.

        Unicorn has no such hook, but it looks up each instruction's address in a search tree of exits.
        We give the tree one node, and put the callback in place of the tree's function for comparing keys.
        """
        self._engine.ctl_exits_enabled(True)
        self._engine.ctl_set_exits([0])
        _require(_pointer_at(self._exit_tree) != 0, "ctl_exits")
        native = TranslationHook(callback)
        ctypes.c_void_p.from_address(self._exit_tree + _POINTER_SIZE).value = ctypes.cast(native, ctypes.c_void_p).value
        self._callbacks.append(native)

    def is_restart(self) -> bool:
        """Return whether the block just translated restarts a store that hit its own block. See `restarts.py`."""
        return self._cflags.value == _RESTART_CFLAGS

    def mend_flags(self) -> None:
        """Undo what Unicorn does to the flags when it calls a hook in the middle of an instruction.

        QEMU works the flags out lazily, from the last operation (`cc_op`) and its operands. Before an instruction with
        a hook, Unicorn replaces those operands with the finished flags. In mid-instruction it then restores the old
        `cc_op`, which no longer fits them. So we set `cc_op` back to "finished".
        """
        self._cc_op.value = _CC_OP_EFLAGS

    def mend_eip(self, eip: int) -> None:
        """Set EIP in the middle of an instruction. Writing the register would abandon the instruction."""
        self._eip.value = eip

    def interrupts_inhibited(self) -> bool:
        """Return whether the last instruction was `sti` or loaded SS. The next is then a block by itself."""
        return bool(self._hflags.value & _HF_INHIBIT_IRQ)

    def inhibit_interrupts(self) -> None:
        self._hflags.value |= _HF_INHIBIT_IRQ

    def allow_interrupts(self) -> None:
        self._hflags.value &= ~_HF_INHIBIT_IRQ
