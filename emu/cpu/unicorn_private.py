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

from unicorn import UC_CTL_IO_WRITE, UC_CTL_TLB_FLUSH, UC_HOOK_CODE, x86_const
from unicorn.unicorn_py3.unicorn import Uc, uclib

from emu.cpu import live
from emu.errors import HostError
from emu.x86.addresses import linear
from emu.x86.registers import LAYOUT, SEGMENTS, WIDE, Flag, Registers

_PLANTED_COUNT, _PLANTED_EXIT, _PLANTED_EAX = 0x5EED1234, 0x5EED5678, 0x5EED9ABC
_WORD = ctypes.sizeof(ctypes.c_size_t)

# In struct uc_struct
_ENGINE_SEARCHED = 0x1000  # it is longer than this
_CPU_IN_ENGINE = 440
_CPU_SEARCHED = 0x9000
_EXIT_TREE_AFTER_EXITS = 64 * 8
_PAGE_MAP_SHAPE = struct.pack("3i", 1024, 30, 2)  # v_l1_size, v_l1_shift and v_l2_levels
_TRANSLATOR_AFTER_SHAPE = 16
_PAGE_SHAPE = struct.pack("2I", 0x1000, 0xFFF)  # target_page_size and target_page_align
_NO_EXIT_REQUEST_AFTER_PAGE_SHAPE = 50
_CODE_HOOKS_BEFORE_COUNT_HOOK, _WRITE_HOOKS_BEFORE_COUNT_HOOK = 480, 264  # lists
_CODE_HOOK_TOTAL_BEFORE_COUNT_HOOK = 64

# In CPUState
_TRACE_STATE_BEFORE_ENGINE, _CLUSTER_BEFORE_ENGINE = 32, 20
_NO_CLUSTER = -1

# In TCGContext
_TRANSLATOR_SEARCHED = 128
_OPERATIONS_IN_TRANSLATOR, _LAST_CODE_IN_TRANSLATOR = 56, 64
_ENGINE_IN_TRANSLATOR = range(0x9800, 0xA000)
_REGISTERS_AFTER_ENGINE = 40
_RESTART_CFLAGS = 0xFF000001  # no cluster, and at most one instruction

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

# These two leave out their last arguments, and narrow the others, since each would cost a conversion.
InterruptHook = ctypes.CFUNCTYPE(None, ctypes.c_int8, ctypes.c_uint8)
InstructionHook = ctypes.CFUNCTYPE(None, ctypes.c_int8, ctypes.c_uint32)
InvalidHook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)
# Its second argument is a uc_tb, read as 16-bit words: the address in four, the instructions, the size.
BlockHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_uint16), ctypes.c_void_p, ctypes.c_void_p)
# Its last argument is a uc_tlb_entry.
TlbHook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_int, ctypes.c_void_p)
_LoadHook = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint)
_StoreHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint, ctypes.c_uint64)
# It is given a pointer to the address, and returns 0 to make that an exit.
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


class Counter(ctypes.Structure):
    """Unicorn's count of instructions in this run, and its limit: `emu_counter` and `emu_count`.

    It stops before the instruction that would take `done` past `limit`. Reading `done` dates any event exactly.
    Lowering `limit` stops cleanly between two instructions, which `emu_stop` does not do from a memory hook.
    """

    _fields_ = [("done", ctypes.c_size_t), ("limit", ctypes.c_size_t)]
    done: int
    limit: int
    LIMIT_OFFSET = _WORD


class CodeHooks(Enum):
    """The hooks that a translated instruction calls before it runs."""

    ALL = auto()
    COUNT = auto()  # only Unicorn's own, which counts instructions
    NONE = auto()


class TlbEntry(ctypes.Structure):
    """A uc_tlb_entry: where a page leads, and how it may be used."""

    _fields_ = [("page", ctypes.c_uint64), ("permissions", ctypes.c_int)]
    page: int
    permissions: int


def register_transfers(engine: Uc, regs: Registers) -> tuple[Callable[[], int], Callable[[], int]]:
    """Return functions that copy every register from the engine into `regs`, and back."""
    names = WIDE + SEGMENTS
    ids = (ctypes.c_int * len(names))(*(getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in names))
    places = (ctypes.c_void_p * len(names))(*(ctypes.addressof(regs) + LAYOUT[name][0] for name in names))
    handle = ctypes.byref(ctypes.c_char.from_address((engine._uch and engine._uch.value) or 0))  # the cheapest to pass
    arguments = handle, ctypes.byref(ids), ctypes.byref(places), len(names)
    return partial(library.uc_reg_read_batch, *arguments), partial(library.uc_reg_write_batch, *arguments)


class UnicornPrivate:
    """The private fields of a new engine, on which `memory` is mapped and still empty."""

    def __init__(self, engine: Uc, memory: bytearray) -> None:
        """Find each field, by running a few tiny programs whose effects on the fields are known."""
        self._engine = engine
        self.handle = (engine._uch and engine._uch.value) or 0
        self._hooks: list[object] = []  # Unicorn holds only their addresses
        untouched = engine.context_save()
        self._find_cpu_state()
        self._hidden_write_hooks = 0
        self._selected, self._whole_list = CodeHooks.ALL, (0, 1)

        # Unicorn reports new blocks only once some block has run to its end, which the jump also sees to.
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

        memory[0x20:0x24] = b"\xa2\x23\x00\xf4"  # mov [$+3], al; hlt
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
        self.live_registers, self.live_eip = eax, eax + _EIP_AFTER_EAX
        self._eip = ctypes.c_uint64.from_address(self.live_eip)
        self._cc_op = ctypes.c_uint32.from_address(eax + _CC_OP_AFTER_EAX)
        self._hflags = ctypes.c_uint32.from_address(eax + _HFLAGS_AFTER_EAX)
        # Blocks are looked up by `trace_dstate`, among other things, and Unicorn has no other use for it.
        own_engine = _find(cpu, eax - cpu, struct.pack("N", self.handle), "cpu.uc")
        self.block_key = ctypes.c_uint64.from_address(own_engine - _TRACE_STATE_BEFORE_ENGINE)
        cluster = ctypes.c_int32.from_address(own_engine - _CLUSTER_BEFORE_ENGINE)
        _require((self.block_key.value, cluster.value) == (0, _NO_CLUSTER), "trace_dstate")

    def _find_limits(self) -> None:
        """Find the count of instructions and the exits, from the values that the last run was given for them."""
        limit = _find(self.handle, _ENGINE_SEARCHED, struct.pack("N", _PLANTED_COUNT), "emu_count")
        self.counter = Counter.from_address(limit - _WORD)
        _require(self.counter.done == 2, "emu_counter")
        exits = _find(self.handle, _ENGINE_SEARCHED, struct.pack("Q", _PLANTED_EXIT), "exits")
        self._exit_tree = _pointer_at(exits + _EXIT_TREE_AFTER_EXITS)
        _require(self._exit_tree != 0 and _pointer_at(self._exit_tree) == 0, "ctl_exits")  # it has no root yet

    def _find_block_flags(self) -> None:
        """Find the translator, and in it the flags of the last block, which was a restart."""
        shape = _find(self.handle, _ENGINE_SEARCHED, _PAGE_MAP_SHAPE, "tcg_ctx")
        translator = self.translator = _pointer_at(shape + _TRANSLATOR_AFTER_SHAPE)
        cflags = _find(translator, _TRANSLATOR_SEARCHED, struct.pack("I", _RESTART_CFLAGS), "tb_cflags")
        self._cflags = ctypes.c_uint32.from_address(cflags)

    def _find_translation_controls(self) -> None:
        """Find the lists of hooks, and what else Unicorn consults or the JIT needs during a translation."""
        flag = _find(self.handle, _ENGINE_SEARCHED, _PAGE_SHAPE, "target_page_size") + _NO_EXIT_REQUEST_AFTER_PAGE_SHAPE
        _require(ctypes.string_at(flag, 2) == b"\0\1", "no_exit_request")  # init_done follows it
        self._no_exit_request = ctypes.c_bool.from_address(flag)
        count_hook_field = ctypes.addressof(self.counter) - _WORD
        self.count_hook = _pointer_at(count_hook_field)  # it stays for good, and first in the list
        self._code_hooks = ctypes.c_size_t.from_address(count_hook_field - _CODE_HOOKS_BEFORE_COUNT_HOOK)
        first_item = self._first_code_hook = self._code_hooks.value  # a list item: `next`, and then the hook
        _require(first_item != 0 and _pointer_at(first_item + _WORD) == self.count_hook, "hook")
        self._later_code_hooks = ctypes.c_size_t.from_address(first_item)
        self._code_hook_total = ctypes.c_int.from_address(count_hook_field - _CODE_HOOK_TOTAL_BEFORE_COUNT_HOOK)
        _require(self._code_hook_total.value == 1, "hooks_count")
        self._write_hooks = ctypes.c_size_t.from_address(count_hook_field - _WRITE_HOOKS_BEFORE_COUNT_HOOK)
        self._operations = ctypes.c_int.from_address(self.translator + _OPERATIONS_IN_TRANSLATOR)
        _require(0 < self._operations.value < 200, "nb_ops")
        self._last_code = ctypes.c_size_t.from_address(self.translator + _LAST_CODE_IN_TRANSLATOR)
        self._first_code = self._last_code.value
        near_engine = self.translator + _ENGINE_IN_TRANSLATOR.start
        engine = _find(near_engine, len(_ENGINE_IN_TRANSLATOR), struct.pack("N", self.handle), "tcg_ctx.uc")
        self.register_values = struct.unpack("8N", ctypes.string_at(engine + _REGISTERS_AFTER_ENGINE, 8 * _WORD))
        _require(len({after - before for before, after in pairwise(self.register_values)}) == 1, "cpu_regs")

    @property
    def live_pc(self) -> int:
        """The linear address of CS:IP, as Unicorn last stored it."""
        return linear(self.words[live.CS], self.words[_EIP_AFTER_EAX // 2])

    @property
    def buffer_used(self) -> int:
        """About how many bytes of the host's code came before the block that was last translated."""
        return self._last_code.value - self._first_code

    def block_is_single(self) -> bool:
        """Return whether the next instruction will be a block by itself."""
        return self.interrupts_inhibited() or bool(self.words[_EFLAGS_AFTER_EAX // 2] & Flag.TF)

    def select_code_hooks(self, wanted: CodeHooks) -> None:
        """Choose the hooks of the instructions translated from now on. ALL must be chosen again before any runs.

        Unicorn decides by its list of hooks, so that is cut short meanwhile.
        """
        self._no_exit_request.value = False
        if wanted is self._selected:
            return
        if self._selected is CodeHooks.ALL:
            self._whole_list = self._later_code_hooks.value, self._code_hook_total.value
        self._selected = wanted
        self._code_hooks.value = 0 if wanted is CodeHooks.NONE else self._first_code_hook
        later, total = self._whole_list if wanted is CodeHooks.ALL else (0, 1)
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

    def empty_tlb(self) -> None:
        self._engine.ctl(UC_CTL_TLB_FLUSH, UC_CTL_IO_WRITE)

    def speed_up_stores(self, address: int) -> None:
        """Let stores to this page take the fast path, until the TLB drops it. Only the JIT may call this."""
        library.tlb_set_dirty_x86_64(ctypes.c_size_t(self._cpu), ctypes.c_uint64(address))

    def block_has_begun(self) -> bool:
        """Return whether the block that is being translated has any operations yet."""
        return self._operations.value > 0

    def add_bare_hook(self, hook_type: int, native: object) -> None:
        """Add a hook without the binding's three layers of wrappers."""
        uclib.uc_hook_add(self._engine._uch, ctypes.byref(ctypes.c_size_t()), hook_type, native, None, 1, 0)
        self._hooks.append(native)

    def map_device(
        self, address: int, size: int, load: Callable[[int, int], int], store: Callable[[int, int, int], None]
    ) -> None:
        """Have functions answer the loads and stores at an address. This is `mmio_map` without its slow wrappers."""
        on_load = _LoadHook(lambda _, offset, width: load(offset, width))
        on_store = _StoreHook(lambda _, offset, width, value: store(offset, width, value))
        uclib.uc_mmio_map(self._engine._uch, address, size, on_load, None, on_store, None)
        self._hooks += on_load, on_store

    def hook_instructions(self, callback: Callable[[int, int], None]) -> Callable[[], object]:
        """Add a bare hook before every instruction. Return a function that removes it."""
        native, handle = InstructionHook(callback), ctypes.c_size_t()
        uclib.uc_hook_add(self._engine._uch, ctypes.byref(handle), UC_HOOK_CODE, native, None, 1, 0)
        self._hooks.append(native)

        def remove() -> None:
            uclib.uc_hook_del(self._engine._uch, handle)
            self._hooks.remove(native)

        return remove

    def hook_translation(self, callback: Callable[..., int]) -> None:
        """Call a `TranslationHook` just before each instruction is translated.

        Unicorn has no such hook, but it looks each address up in its tree of exits. The tree gets one
        node, and the callback takes the place of the function that compares keys.
        """
        self._engine.ctl_exits_enabled(True)
        self._engine.ctl_set_exits([0])
        _require(_pointer_at(self._exit_tree) != 0, "ctl_exits")
        native = TranslationHook(callback)
        ctypes.c_void_p.from_address(self._exit_tree + _WORD).value = ctypes.cast(native, ctypes.c_void_p).value
        self._hooks.append(native)

    def is_restart(self) -> bool:
        """Return whether the block just translated starts afresh a store that was about to change its own block."""
        return self._cflags.value == _RESTART_CFLAGS

    def mend_flags(self) -> None:
        """Undo what Unicorn does to the flags when it calls a hook in the middle of an instruction.

        Code with a hook works the flags out before each instruction. The hook's caller then puts back the
        earlier recipe (`cc_op`), whose operands are gone.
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
