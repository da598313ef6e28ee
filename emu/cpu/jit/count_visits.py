"""Puts the work of `ProfileCounters.visit` into translated code, where it is a hundred times faster."""

import ctypes

from emu.cpu.jit.tcg import Condition, Emitter
from emu.cpu.profile_counters import COUNT_SIZE, Marking, Progress
from emu.cpu.unicorn_private import UnicornPrivate


def emit_count(private: UnicornPrivate, progress: Progress, counts: int, marking: Marking, stack_segment: int) -> None:
    """Emit the counting of the instruction that is about to be translated. `counts` points to its array of counts."""
    emit = Emitter(private)
    state = emit.constant(ctypes.addressof(progress))
    tag_offset = emit.load(state, Progress.tag_offset.offset)
    pointer = tag_offset + counts
    emit.store(emit.load(pointer) + 1, pointer)
    emit.store(pointer, state, Progress.undo_pointer.offset)
    emit.store(tag_offset, state, Progress.undo_tag_offset.offset)
    emit.store(emit.load(ctypes.addressof(private.counter)), state, Progress.undo_done.offset)
    emit.store(marking.tag * COUNT_SIZE, state, Progress.tag_offset.offset)
    if marking.measures_stack:
        lowest, sp = emit.load(state, Progress.lowest_sp.offset), emit.word("sp")
        minimum = emit.choose(lowest, Condition.LESS, sp, then=lowest, otherwise=sp)
        lowest = emit.choose(emit.segment("ss"), Condition.EQUAL, stack_segment, then=minimum, otherwise=lowest)
        emit.store(lowest, state, Progress.lowest_sp.offset)
    emit.free_temps()
