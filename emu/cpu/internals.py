"""The few things that we need from Unicorn 2.1.4 and that its API does not offer.

Each field is found by planting a known value and looking for it, so a build with another layout
is refused at start-up. tests/test_cpu.py holds a test for each workaround.
"""

import ctypes
from collections.abc import Callable
from functools import partial

from unicorn import x86_const
from unicorn.unicorn_py3.unicorn import Uc, uclib

from emu.cpu.registers import LAYOUT, SEGMENTS, WIDE, Registers

_PLANTED = 0x5EED1234
_ENGINE_WORDS = 256  # struct uc_struct is longer than this

# In CPUX86State: 16 registers, then eip, eflags, cc_dst, cc_src and cc_src2, all of 8 bytes.
_CC_OP_AFTER_EAX = 21 * 8
_CC_OP_EFLAGS = 1
_HFLAGS_AFTER_CC_OP = 8
_HF_INHIBIT_IRQ = 8

# The same library without argument conversion or release of the GIL: a call costs a fifth as much.
_direct = ctypes.PyDLL(uclib._name)


class Counter(ctypes.Structure):
    """`emu_counter` and `emu_count`. Unicorn stops before the instruction that takes `done` past `limit`.

    Reading `done` dates any event exactly. Lowering `limit` stops cleanly between two instructions,
    which `emu_stop` does not do from a memory hook.
    """

    _fields_ = [("done", ctypes.c_size_t), ("limit", ctypes.c_size_t)]
    done: int
    limit: int


def find_counter(engine: Uc, run_briefly: Callable[[int], None]) -> Counter:
    run_briefly(_PLANTED)
    words = (ctypes.c_size_t * _ENGINE_WORDS).from_address((engine._uch and engine._uch.value) or 0)
    return Counter.from_buffer(words, (words[:].index(_PLANTED) - 1) * ctypes.sizeof(ctypes.c_size_t))


def register_transfers(engine: Uc, regs: Registers) -> tuple[Callable[[], int], Callable[[], int]]:
    """Return functions that copy every register from the engine into `regs`, and back."""
    names = WIDE + SEGMENTS
    ids = (ctypes.c_int * len(names))(*(getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in names))
    places = (ctypes.c_void_p * len(names))(*(ctypes.addressof(regs) + LAYOUT[name][0] for name in names))
    arguments = engine._uch, ctypes.byref(ids), ctypes.byref(places), len(names)
    return partial(_direct.uc_reg_read_batch, *arguments), partial(_direct.uc_reg_write_batch, *arguments)


InterruptHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p)
# Its second argument is a uc_tb, read as 16-bit words: the address in four, the instructions, the size.
BlockHook = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_uint16), ctypes.c_void_p, ctypes.c_void_p)


def add_bare_hook(engine: Uc, hook_type: int, native: object) -> object:
    """Add a hook without the binding's three layers of wrappers. The caller must keep the result alive."""
    uclib.uc_hook_add(engine._uch, ctypes.byref(ctypes.c_size_t()), hook_type, native, None, 1, 0)
    return native


class HiddenState:
    """QEMU's own fields, reached through a saved context."""

    def __init__(self, engine: Uc) -> None:
        engine.reg_write(x86_const.UC_X86_REG_EAX, _PLANTED)
        self._context = engine.context_save()
        self._save = partial(_direct.uc_context_save, engine._uch, self._context.context)
        self._restore = partial(_direct.uc_context_restore, engine._uch, self._context.context)
        address = self._context.context.value or 0
        saved = ctypes.string_at(address, self._context.size)
        cc_op = address + saved.index(_PLANTED.to_bytes(4, "little")) + _CC_OP_AFTER_EAX
        self._cc_op = ctypes.c_uint32.from_address(cc_op)
        self._hflags = ctypes.c_uint32.from_address(cc_op + _HFLAGS_AFTER_CC_OP)

    def mend_flags(self) -> None:
        """Undo what Unicorn does to the flags when it calls a hook in the middle of a counted instruction.

        Counted code works the flags out before each instruction. The hook's caller then puts back the
        earlier recipe (`cc_op`), whose operands are gone.
        """
        self._save()
        self._cc_op.value = _CC_OP_EFLAGS
        self._restore()

    def interrupts_inhibited(self) -> bool:
        """Whether the last instruction was `sti` or loaded SS."""
        self._save()
        return bool(self._hflags.value & _HF_INHIBIT_IRQ)
