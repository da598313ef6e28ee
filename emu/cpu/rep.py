"""Does a long `rep stos` or `rep movs` as one copy of memory. Unicorn would move one element at a time."""

from typing import NamedTuple

from emu.x86.addresses import SEGMENT_SIZE, little_endian
from emu.x86.decode import REPNE, Instruction, MemoryOperand
from emu.x86.registers import Flag, Registers

# A *pass* moves one element. Unicorn does about this many in the time of a call into Python, so fewer are left to it.
FEWEST_PASSES = 1000
FEWEST_PASSES_TO_DEVICE = 20  # there, each of Unicorn's passes is itself a call into Python


class Batch(NamedTuple):
    """Some passes of a `rep`, with the linear addresses that they read and write."""

    passes: int
    source: range  # empty for `stos`
    target: range


def is_copy(instruction: Instruction) -> bool:
    """Return whether it is a `rep stos` or a `rep movs`."""
    return (
        instruction.repeat and instruction.mnemonic in ("stos", "movs") and REPNE not in instruction.encoding.prefixes
    )


def next_batch(instruction: Instruction, regs: Registers, most: int) -> Batch:
    """Return as many of the next `most` passes as one copy can do.

    No offset may wrap among them, and no pass may read what an earlier one wrote.
    """
    target, source = instruction.operands
    assert isinstance(target, MemoryOperand)
    width, backwards = target.size, regs.flags & Flag.DF

    def passes_before_wrap(offset: int) -> int:
        if offset + width > SEGMENT_SIZE:
            return 0
        return offset // width + 1 if backwards else (SEGMENT_SIZE - offset) // width

    def span(first: int, passes: int) -> range:
        start = first - (passes - 1) * width if backwards else first
        return range(start, start + passes * width)

    passes, first_target = min(most, regs.cx, passes_before_wrap(regs.di)), target.address(regs)
    if not isinstance(source, MemoryOperand):
        return Batch(passes, range(0), span(first_target, passes))
    passes, first_source = min(passes, passes_before_wrap(regs.si)), source.address(regs)
    lead = first_source - first_target if backwards else first_target - first_source
    if lead > 0:  # the target is ahead of the source, so the reads will come to what has been written
        passes = min(passes, lead // width)
    return Batch(passes, span(first_source, passes), span(first_target, passes))


def advance(instruction: Instruction, batch: Batch, regs: Registers, memory: bytearray) -> bytes | bytearray:
    """Move CX, SI and DI past the batch, and return the bytes that belong in its target."""
    distance = -len(batch.target) if regs.flags & Flag.DF else len(batch.target)
    regs.cx -= batch.passes
    regs.di += distance
    if instruction.mnemonic == "stos":
        return little_endian(regs.eax, instruction.operands[0].size) * batch.passes
    regs.si += distance
    return memory[batch.source.start : batch.source.stop]
