"""Makes the common instructions faster, by emitting inline code for what Unicorn would do with calls.

To count an instruction, Unicorn works out the flags and makes two calls. It makes another after each load
and store, to ask whether to stop, and a `loop` leaves the translated code altogether. We replace those parts,
and Unicorn still translates the instruction's real work. The code is emitted as QEMU's operations; see `tcg.py`.
"""

import ctypes

from emu.cpu import live
from emu.cpu.jit.store_aliasing import StoreAliasing
from emu.cpu.jit.tcg import Condition, Emitter, RunTimeValue
from emu.cpu.tlb import Tlb
from emu.cpu.unicorn_private import CodeHooks, InstructionCounter, UnicornPrivate
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import ADDRESS_SIZE, LOCK, LOOP, NEAR_CALL, NEAR_JUMP, SHORT_JUMP, Instruction
from emu.x86.flow import FLAG_JUMPS, LOOPS

# These use no port, need no helper function to reach memory, and set no flag before their last load or store.
_INLINABLE = {
    *("mov", "movzx", "movsx", "xchg", "lea", "lds", "les", "xlatb", "nop", "cbw", "cwd"),
    *("add", "adc", "sub", "sbb", "cmp", "inc", "dec", "neg", "mul", "imul", "div", "idiv"),
    *("and", "or", "xor", "not", "test", "shl", "shr", "sar", "rol", "ror"),
    *("push", "pop", "pusha", "popa", "movs", "stos", "lods", "cmps", "scas", "clc", "stc", "cmc", "cld", "std"),
    *("call", "ret", "jmp", "jcxz", *FLAG_JUMPS, *LOOPS),
}


class Inliner:
    """Emits our own code for each common instruction, just before Unicorn translates it."""

    def __init__(self, private: UnicornPrivate, tlb: Tlb) -> None:
        self.loops_inlined = 0
        self._private, self._emit = private, Emitter(private)
        self.aliasing = StoreAliasing(self._emit, tlb)
        self._base_count: RunTimeValue | None = None  # Unicorn's count of instructions, when we last loaded it
        self._since_base = 0  # the instructions inlined since then

    def begin_block(self) -> None:
        self._base_count = None
        self.aliasing.begin_block()

    def can_translate(self, instruction: Instruction) -> bool:
        """Return whether the instruction is one that may be inlined."""
        prefixes = instruction.encoding.prefixes
        return instruction.mnemonic in _INLINABLE and ADDRESS_SIZE not in prefixes and LOCK not in prefixes

    def translate(self, instruction: Instruction, follows_inlined: bool) -> bytes | None:
        """Emit our part of the instruction. Return another opcode for Unicorn to translate, if it needs one."""
        private, (prefixes, opcode, _) = self._private, instruction.encoding
        private.select_code_hooks(CodeHooks.NONE)
        self._count(follows_inlined)
        private.omit_exit_checks()
        next_ip = instruction.end - linear(private.words[live.CS])
        is_plain = not prefixes and next_ip < SEGMENT_SIZE  # IP does not wrap
        if opcode == LOOP and is_plain and not private.next_runs_alone():
            return self._loop(next_ip)
        aliases_stores = self.aliasing.before_instruction()
        if aliases_stores and opcode == NEAR_CALL and is_plain:
            return self._call(next_ip)
        return None

    def _count(self, follows_inlined: bool) -> None:
        """Emit the counting of one instruction, which calls Unicorn only when the count has passed its limit.

        Consecutive instructions share one load of the count. If each loaded it, each would wait for the last's store.
        """
        emit = self._emit
        counter = emit.constant(ctypes.addressof(self._private.counter))
        self._base_count = self._base_count or emit.variable(outlasts_branches=True)
        if not follows_inlined:
            emit.assign(self._base_count, emit.load(counter))
            self._since_base = 0
        self._since_base += 1
        count = self._base_count + self._since_base
        emit.store(count, counter)
        with emit.skippable() as skip_if:
            skip_if(count, Condition.AT_MOST, emit.load(counter, InstructionCounter.LIMIT_OFFSET))
            emit.stop_at_limit()
        emit.free_temps()

    def _call(self, next_ip: int) -> bytes:
        """Push the return address, and leave Unicorn a plain jump. A block's last store cannot be aliased otherwise."""
        self._emit.push(next_ip)
        self._emit.free_temps()
        self.aliasing.after_instruction()
        return bytes([NEAR_JUMP])

    def _loop(self, next_ip: int) -> bytes:
        """Count CX down and leave the loop at 0. Unicorn gets a plain jump, which it chains to its target."""
        emit = self._emit
        self.loops_inlined += 1
        emit.add_to_word("cx", -1)
        with emit.skippable() as skip_if:
            skip_if(emit.word("cx"), Condition.UNEQUAL, 0)
            emit.jump(next_ip)
        emit.free_temps()
        return bytes([SHORT_JUMP])
