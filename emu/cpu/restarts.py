"""Deals with a store that changes the very block of code that is running.

Unicorn notices such a store in the middle of its instruction. It discards the block's translation, and *restarts* the
instruction in a new block. Usually the only harm is that the instruction is counted twice, which we undo. But two
kinds have done part of their work by then, and would do it again:

- `rcl` and `rcr` have changed the carry.
- An *update* (read-modify-write) such as `inc word [v]` is stored a byte at a time if it is not aligned. When `v` is a
  byte just before the block, which is a common slip, that byte has been updated already.

So where one of these may store into its block, it is run *alone*: as a block by itself, which is discarded before it
runs, and so cannot be restarted. If one is restarted all the same, the run ends in a fault, never in a wrong result.
"""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from emu.cpu import errata, live
from emu.findings import Fault, Kind
from emu.x86.addresses import linear
from emu.x86.decode import Instruction, MemoryOperand

if TYPE_CHECKING:
    from emu.cpu.core import Core

# Running alone is slow, so a rotate is trusted after this many runs in which the program has changed no code.
_RUNS_BEFORE_TRUST = 8


def may_be_half_done(instruction: Instruction) -> bool:
    """Return whether it is one of the two kinds that a restart can spoil."""
    return _rotates_memory_with_carry(instruction) or _multibyte_update(instruction) is not None


def must_start_block(instruction: Instruction) -> bool:
    """Return whether it is an update through a pointer, which on some run may store into any code before it."""
    target = _multibyte_update(instruction)
    return target is not None and bool(target.registers)


class Restarts:
    """Says which instructions must run alone, and puts things right after a restart."""

    def __init__(self, cpu: "Core", blocks: Mapping[int, bytearray]) -> None:
        """`blocks` is kept up to date with the code of each translated block, by its address."""
        self.runs_alone = Counter[int]()  # how often each address has, since the program last changed its code
        self._cpu, self._blocks = cpu, blocks

    def must_run_alone(self, instruction: Instruction, block_start: int) -> bool:
        """Return whether an instruction may store into its block, and could not be restarted if it did."""
        if _rotates_memory_with_carry(instruction) and self.runs_alone[instruction.address] < _RUNS_BEFORE_TRUST:
            return True
        target = _multibyte_update(instruction)
        if not target:
            return False
        if target.registers:
            self._cpu.fetch_regs()
        offset = target.offset(self._cpu.regs)
        # Does the operand straddle the block's start? Try each segment, as the block may copy one to another.
        addresses = (linear(self._cpu.words[segment], offset) for segment in (live.CS, live.DS, live.ES, live.SS))
        return any(address < block_start < address + target.size for address in addresses)

    def on_restart(self, instruction: Instruction) -> None:
        """Undo the first attempt at an instruction that Unicorn is restarting, or fail if it cannot be undone."""
        cpu = self._cpu
        cpu.uncount_instruction(instruction.address)
        cpu.mend_flags()
        cpu.forget_instruction(instruction.address)  # we notice a restart only when it is translated
        if _rotates_memory_with_carry(instruction) or self._has_stored_before_block(instruction):
            message = "this instruction changes the code that is running, in a way that is not emulated"
            hint = "If it is meant to change a variable, check the variable's size, and move it away from the code."
            cpu.fail_before_block(Fault(Kind.BAD_ADDRESS, message, hint), instruction.address)

    def _has_stored_before_block(self, instruction: Instruction) -> bool:
        """Return whether it is an unaligned update whose operand straddles the start of the instruction's block."""
        target = _multibyte_update(instruction)
        if not target:
            return False
        self._cpu.fetch_regs()
        first = target.address(self._cpu.regs)
        is_aligned = first % target.size == 0  # and so is stored all at once
        starts = () if is_aligned else range(first + 1, first + target.size)
        return any(0 <= instruction.address - start < len(self._blocks.get(start, b"")) for start in starts)


def _multibyte_update(instruction: Instruction) -> MemoryOperand | None:
    """Return the operand of an instruction that reads and then writes two or more bytes of memory."""
    if instruction.mnemonic in errata.UPDATES:
        target = instruction.operands[0]
        if isinstance(target, MemoryOperand) and target.size > 1:
            return target
    return None


def _rotates_memory_with_carry(instruction: Instruction) -> bool:
    return instruction.mnemonic in ("rcl", "rcr") and isinstance(instruction.operands[0], MemoryOperand)
