"""Snapshots of the CPU and of a memory. Memory is saved in chunks, so that snapshots can share the unchanged ones.

`startswith` is used here because it compares part of a bytearray without copying it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from emu.x86.registers import Registers

CHUNK_SIZE = 0x4000

Chunks = tuple[bytes, ...]


class CpuState(NamedTuple):
    ticks: int
    regs: Registers
    context: Any  # Unicorn's, with the FPU and the hidden flags
    chunks: Chunks


def empty_chunks(size: int) -> Chunks:
    return (bytes(CHUNK_SIZE),) * (size // CHUNK_SIZE)


def save_chunks(memory: bytearray, earlier: Chunks) -> Chunks:
    """Return a copy of the memory, made of the `earlier` chunks wherever they still match."""
    return tuple(
        chunk if memory.startswith(chunk, start) else bytes(memory[start : start + CHUNK_SIZE])
        for start, chunk in zip(range(0, len(memory), CHUNK_SIZE), earlier, strict=True)
    )


def restore_chunks(memory: bytearray, chunks: Chunks, changed: Iterable[range] | None = None) -> None:
    """Put the chunks back. A caller who knows that the memory differs only in `changed` saves a pass over the rest."""
    for span in [range(len(memory))] if changed is None else changed:
        for start in range(span.start & -CHUNK_SIZE, span.stop, CHUNK_SIZE):
            chunk = chunks[start // CHUNK_SIZE]
            if not memory.startswith(chunk, start):
                memory[start : start + CHUNK_SIZE] = chunk
