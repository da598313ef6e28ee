"""Translates everyday instructions into faster code than Unicorn's own.

To count an instruction, Unicorn works out the flags and makes two calls. It makes another after each load
and store, to ask whether to stop, and a `loop` leaves the translated code altogether. This does all that inline.
"""

import ctypes

from emu.cpu import live
from emu.cpu.jit.store_aliasing import StoreAliasing
from emu.cpu.jit.tcg import Condition, Emitter, RunTimeValue
from emu.cpu.tlb import Tlb
from emu.cpu.unicorn_private import CodeHooks, Counter, UnicornPrivate
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import ADDRESS_SIZE, LOCK, Instruction
from emu.x86.flow import FLAG_JUMPS, LOOPS
from emu.x86.opcodes import LOOP, NEAR_CALL, NEAR_JUMP, SHORT_JUMP

# These reach no port, use memory without a helper function, and leave the flags alone until they have.
_EVERYDAY = {
    *("mov", "movzx", "movsx", "xchg", "lea", "lds", "les", "xlatb", "nop", "cbw", "cwd"),
    *("add", "adc", "sub", "sbb", "cmp", "inc", "dec", "neg", "mul", "imul", "div", "idiv"),
    *("and", "or", "xor", "not", "test", "shl", "shr", "sar", "rol", "ror"),
    *("push", "pop", "pusha", "popa", "movs", "stos", "lods", "cmps", "scas", "clc", "stc", "cmc", "cld", "std"),
    *("call", "ret", "jmp", "jcxz", *FLAG_JUMPS, *LOOPS),
}


class Inliner:
    """Emits our own code for each everyday instruction, just before Unicorn translates it."""

    def __init__(self, private: UnicornPrivate, tlb: Tlb) -> None:
        self.loops_inlined = 0
        self._private, self._emit = private, Emitter(private)
        self.aliasing = StoreAliasing(self._emit, tlb)
        self._first_count: RunTimeValue | None = None  # the count before the present row of inlined instructions
        self._in_a_row = 0

    def begin_block(self) -> None:
        self._first_count = None
        self.aliasing.begin_block()

    def can_translate(self, instruction: Instruction) -> bool:
        """Return whether it is an everyday instruction."""
        prefixes = instruction.encoding.prefixes
        return instruction.mnemonic in _EVERYDAY and ADDRESS_SIZE not in prefixes and LOCK not in prefixes

    def translate(self, instruction: Instruction, follows_inlined: bool) -> bytes | None:
        """Emit our part of the instruction. Return the first bytes of what Unicorn is to translate, if they differ."""
        private, (prefixes, opcode, _) = self._private, instruction.encoding
        private.select_code_hooks(CodeHooks.NONE)
        self._count(follows_inlined)
        private.omit_exit_checks()
        following = instruction.end - linear(private.words[live.CS])
        is_plain = not prefixes and following < SEGMENT_SIZE
        if opcode == LOOP and is_plain and not private.block_is_single():
            return self._loop(following)
        if self.aliasing.before_instruction() and opcode == NEAR_CALL and is_plain:
            return self._call(following)
        return None

    def _count(self, follows_inlined: bool) -> None:
        """Emit the counting of one instruction, which calls Unicorn only when the count has passed its limit.

        The count is read once for a row of instructions. If each read it, each would wait for the last one's store.
        """
        emit = self._emit
        counter = emit.constant(ctypes.addressof(self._private.counter))
        self._first_count = self._first_count or emit.variable()
        if not follows_inlined:
            emit.assign(self._first_count, emit.load(counter))
            self._in_a_row = 0
        self._in_a_row += 1
        count = self._first_count + self._in_a_row
        emit.store(count, counter)
        with emit.section() as skip_if:
            skip_if(count, Condition.AT_MOST, emit.load(counter, Counter.LIMIT_OFFSET))
            emit.stop_at_limit()
        emit.finish()

    def _call(self, following: int) -> bytes:
        """Push the return address, and leave Unicorn a plain jump. A block's last store cannot be aliased otherwise."""
        self._emit.push(following)
        self._emit.finish()
        self.aliasing.after_instruction()
        return bytes([NEAR_JUMP])

    def _loop(self, following: int) -> bytes:
        """Count CX down and leave the loop at 0. Unicorn gets a plain jump, which it chains to its target."""
        emit = self._emit
        self.loops_inlined += 1
        emit.add_to_word("cx", -1)
        with emit.section() as skip_if:
            skip_if(emit.word("cx"), Condition.UNEQUAL, 0)
            emit.jump(following)
        emit.finish()
        return bytes([SHORT_JUMP])
