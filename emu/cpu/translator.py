"""Steers Unicorn as it translates the guest's code into the host's.

Unicorn translates a *block* at a time, which is the instructions up to the next jump, and keeps the result for the
next time that the block runs. We are called before it reads each instruction, and decide three things:

1. Which hooks the instruction calls. So a breakpoint costs the other instructions nothing.
2. Whether the JIT adds operations of its own. Such an instruction is *inlined*.
3. What Unicorn reads. Other bytes can be put in memory for just that long: a `ud2`, which *traps* to `traps.py` when
   it is reached, or a jump to the same place, which *cuts* the block so that the instruction starts the next one.
"""

from typing import TYPE_CHECKING, Any

from unicorn import unicorn_const as uc
from unicorn.unicorn_py3.unicorn import Uc

from emu.cpu import code_buffer, errata, jit, live, rep, restarts
from emu.cpu.profile_counters import ProfileCounters
from emu.cpu.unicorn_private import BlockHook, CodeHooks, UnicornPrivate
from emu.x86.addresses import MEMORY_SIZE, SEGMENT_SIZE, linear
from emu.x86.decode import LONGEST_INSTRUCTION, Instruction, decode
from emu.x86.flow import LOOPS

if TYPE_CHECKING:
    from emu.cpu.core import Core
    from emu.cpu.jit.inline import Inliner

_JUMP_TO_ITSELF = b"\xeb\xfe"  # no endless loop, since the real instruction is back in memory before this runs


class Translator:
    """Holds the two hooks that Unicorn calls as it translates: before each instruction, and after each block."""

    def __init__(self, cpu: "Core", engine: Uc, private: UnicornPrivate) -> None:
        self._cpu, self._engine, self._private, self._memory = cpu, engine, private, cpu.memory
        self.hotness = jit.Hotness()
        self.inliner: Inliner | None = None  # while the JIT is in use
        self.hooked_code: list[range] = []  # the spans of clients' hooks on instructions
        self.hooked_blocks: list[range] = []  # and of those on blocks, which have one address each
        self.profile_counters: ProfileCounters | None = None
        self.short_reps: set[int] = set()  # the address of each `rep` that `traps.py` has handed back to Unicorn
        self.wraps: set[int] = set()  # each address past a segment's end at which we have made Unicorn stop
        self._blocks: dict[int, bytearray] = {}  # the code of each, by address, as it was last translated
        self.restarts = restarts.Restarts(cpu, self._blocks)
        self._is_stale, self._is_buffer_full = True, False  # either has the translations flushed before the next run

        # Of the block that is being translated
        self._start = self._segment_end = 0
        self._cut: int | None = None  # the address at which we cut it
        self._last_was_inlined = self._runs_alone = False
        self._replaced: tuple[int, bytearray] | None = None  # an address, and the bytes that belong there

        private.add_native_hook(uc.UC_HOOK_EDGE_GENERATED, BlockHook(self._on_block))
        private.hook_translation(self._on_instruction)

    # Between runs

    def forget_code(self) -> None:
        """Flush every translation before the next run. Pages then count as data until they are run from again."""
        self._is_stale = True

    def before_run(self) -> None:
        """Switch the JIT on for a hot program or off for a cold one, and flush the translations if need be."""
        if self.inliner and self.hotness.is_cold:
            self.inliner, self._is_stale = None, True
        elif not self.inliner and self.hotness.is_hot and jit.is_available():
            self.start_jit()
        if self._is_stale or (self.inliner and self.inliner.aliasing.needs_retranslation):
            self._is_stale = False
            self.short_reps.clear()
            self._blocks.clear()
            self._cpu.tlb.code.clear()
            if self.inliner:
                self.inliner.aliasing.reset()
            self._engine.ctl_flush_tb()
            self._private.flush_tlb()
        elif self._is_buffer_full:
            self._engine.ctl_flush_tb()
        self._is_buffer_full = False

    def start_jit(self) -> None:
        from emu.cpu.jit.inline import Inliner  # most runs are too short to need it

        self.inliner, self._is_stale = Inliner(self._private, self._cpu.tlb), True

    def after_run(self, ticks: int) -> None:
        self._end_block()  # in case a translation was cut short
        self.hotness.ran(ticks)
        if self.profile_counters:
            self.profile_counters.after_run(ticks)

    # An instruction

    def is_inlined(self, address: int) -> bool:
        """Return whether the JIT translates the instruction at `address`."""
        if not self.inliner or self._is_hooked(address) or self._has_block_hook(address):
            return False
        return self.inliner.can_translate(decode(self._memory, address))

    def _is_hooked(self, address: int) -> bool:
        """Return whether the instruction at `address` is traced, or has a client's hook."""
        if self.hooked_code and any(address in span for span in self.hooked_code):
            return True
        return self._cpu.tracing.is_traced(address)

    def _has_block_hook(self, address: int) -> bool:
        return bool(self.hooked_blocks) and range(address, address + 1) in self.hooked_blocks

    def _on_instruction(self, pointer: Any, _: int, __: int) -> bool:
        """Prepare an instruction that Unicorn is about to translate. Return False to have the run stop before it.

        Unicorn asks about a block's first instruction twice: before the block has begun, and again within it.
        """
        address, private = pointer[0], self._private
        if self._replaced:
            self._put_back()
        has_begun = private.block_has_begun()
        if not has_begun:
            self._begin_block(address)
        if 0 <= address - self._segment_end < LONGEST_INSTRUCTION:  # the last instruction took IP past FFFFh
            self.wraps.add(address)
            return False  # Unicorn would carry on there, but IP wraps when the next run starts
        if address >= MEMORY_SIZE:  # a 32-bit jump may lead anywhere
            private.select_code_hooks(CodeHooks.ALL)
        elif has_begun:
            for follower in self._cpu.tracing.hooked:
                follower.on_translating(address)
            if self._cpu.translating.observers:
                self._cpu.translating.emit(address)
            self._translate(decode(self._memory, address))
        return True

    def _translate(self, instruction: Instruction) -> None:
        """Choose one instruction's hooks, and any bytes that Unicorn is to read in its place."""
        address, private, inliner = instruction.address, self._private, self.inliner
        is_hooked = self._is_hooked(address)
        is_inlined = inliner is not None and self.is_inlined(address)
        if inliner:
            inliner.aliasing.after_instruction()
        if address != self._start and self._must_start_block(instruction, is_inlined, is_hooked):
            self._cut = address
            private.select_code_hooks(CodeHooks.NONE)  # so that our jump is not counted
            self._replace(address, _JUMP_TO_ITSELF)
            return
        if self.profile_counters:
            self.profile_counters.before_translating(address)
        replacement = None
        if errata.may_apply(instruction):
            traps = self._must_trap(instruction, is_inlined, is_hooked)
            replacement = errata.trap_for(instruction) if traps else errata.respelled(instruction)
        if inliner and is_inlined:
            replacement = inliner.translate(instruction, self._last_was_inlined) or replacement
        else:
            has_other_hooks = self.hooked_code or self._cpu.tracing.hooked
            private.select_code_hooks(CodeHooks.COUNT if has_other_hooks and not is_hooked else CodeHooks.ALL)
        self._last_was_inlined = is_inlined
        if replacement:
            self._replace(address, replacement)

    def _must_start_block(self, instruction: Instruction, is_inlined: bool, is_hooked: bool) -> bool:
        """Return whether the block must be cut before this instruction."""
        if self._has_block_hook(instruction.address):  # the hook would take our jump for one of the program's
            return False
        # Inlined code puts off storing the flags until its block ends. An inlined `loop` and a hook need them stored.
        needs_flags = (is_inlined and instruction.mnemonic in LOOPS) or (is_hooked and self._last_was_inlined)
        return needs_flags or restarts.must_start_block(instruction)

    def _must_trap(self, instruction: Instruction, is_inlined: bool, is_hooked: bool) -> bool:
        """Return whether Unicorn must leave this instruction to `traps.py`."""
        if errata.always_traps(instruction):
            return True
        if instruction.mnemonic in errata.CONDITIONAL_LOOPS:
            return not is_inlined
        if instruction.repeat:
            return not is_hooked and self._is_long_copy(instruction)
        if self.restarts.must_run_alone(instruction, self._start):
            # At first it traps. The trap inhibits interrupts, so Unicorn translates it again, as a block by itself.
            self._runs_alone = self._private.interrupts_inhibited()
            return not self._runs_alone
        return False

    def _is_long_copy(self, instruction: Instruction) -> bool:
        """Return whether a `rep` is worth doing as one copy. We know CX only at a block's start, as on pass two."""
        words, address = self._private.words, instruction.address
        if address != self._start or address in self.short_reps or not rep.is_copy(instruction):
            return False
        if self._private.next_runs_alone() or instruction.end >= self._segment_end:
            return False
        to_device = linear(words[live.ES], words[live.DI]) in self._cpu.tlb.diverted
        return words[live.CX] >= (rep.FEWEST_PASSES_TO_DEVICE if to_device else rep.FEWEST_PASSES)

    def _replace(self, address: int, code: bytes) -> None:
        """Put other bytes in memory for Unicorn to read. `_put_back` undoes that before anything runs."""
        original = self._memory[address : address + len(code)]
        self._replaced = address, original
        self._memory[address : address + len(original)] = code[: len(original)]

    def _put_back(self) -> None:
        if self._replaced:
            (address, original), self._replaced = self._replaced, None
            self._memory[address : address + len(original)] = original

    # A block

    def _begin_block(self, address: int) -> None:
        self._start, self._segment_end = address, linear(self._private.words[live.CS], SEGMENT_SIZE)
        self._cut, self._last_was_inlined, self._runs_alone = None, False, False
        self._private.hide_write_hooks()  # even if none is set: Unicorn lists a deleted one until the next run ends
        if self.inliner:
            self.inliner.begin_block()

    def _end_block(self) -> None:
        self._put_back()
        self._private.select_code_hooks(CodeHooks.ALL)
        self._private.reveal_write_hooks()

    def _on_block(self, _: int, description: Any, *__: int) -> None:
        """Record a block that has just been translated, and is about to run. `BlockHook` explains `description`."""
        low, high, _, _, instructions, size = description[:6]
        start = high << 16 | low
        block = range(start, self._cut or start + size)
        self._end_block()
        if not block:  # `_on_instruction` returned False for its first instruction
            return
        self.hotness.translated(instructions)
        if self._private.is_restart():
            self.restarts.on_restart(decode(self._memory, start))
            return
        self._record(block)
        if self._private.buffer_used > code_buffer.NEARLY_FULL:
            self._is_buffer_full = True
            self._cpu.stop_within(1)  # this block may be the run's first, and a run must make progress
        if self._runs_alone:  # discard it now. It still runs this once, but no store can restart it
            self.restarts.runs_alone[start] += 1
            self._cpu.forget_instruction(start)

    def _record(self, block: range) -> None:
        """Record a block as translated. If its code is new, the motherboard may refuse to let it run."""
        start = block.start
        code, known = self._memory[start : block.stop], self._blocks.get(start)
        if known and self.restarts.runs_alone and not self._memory.startswith(known, start):
            self.restarts.runs_alone.clear()  # the program changes its code, so no rotate is trusted any more
        if known and len(known) == len(code):  # it covers no new bytes
            self._blocks[start] = code
            if not self._runs_alone:
                self._cpu.on_retranslation()
            return
        self._cpu.tlb.note_code(block)
        if self.inliner:
            self.inliner.aliasing.protect(block)
        if self._cpu.on_new_block(start):
            self._blocks[start] = code
        else:
            self._cpu.forget_instruction(start)  # so that a replay meets the fault again
