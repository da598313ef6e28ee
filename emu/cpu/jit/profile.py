"""Puts the work of `ProfileCounters.visit` into translated code, where it is a hundred times faster."""

import ctypes

from emu.cpu.jit.tcg import Condition, Emitter
from emu.cpu.profile_counters import COUNT_SIZE, Marking, Progress
from emu.cpu.unicorn_private import UnicornPrivate

_OFFSETS = {field[0]: getattr(Progress, field[0]).offset for field in Progress._fields_}


def emit_count(private: UnicornPrivate, progress: Progress, counts: int, marking: Marking, stack_segment: int) -> None:
    """Count the instruction that is about to be translated, before its tick. `counts` is the host's address."""
    emit = Emitter(private)
    state = emit.constant(ctypes.addressof(progress))
    arrival = emit.load(state, _OFFSETS["arrival"])
    count = arrival + counts
    emit.store(emit.load(count) + 1, count)
    emit.store(count, state, _OFFSETS["last_count"])
    emit.store(arrival, state, _OFFSETS["last_arrival"])
    emit.store(emit.load(ctypes.addressof(private.counter)), state, _OFFSETS["last_done"])
    emit.store(marking.tag * COUNT_SIZE, state, _OFFSETS["arrival"])
    if marking.measures_stack:
        lowest, sp = emit.load(state, _OFFSETS["lowest"]), emit.word("sp")
        lower = emit.choose(lowest, Condition.LESS, sp, lowest, sp)
        lowest = emit.choose(emit.segment("ss"), Condition.EQUAL, stack_segment, lower, lowest)
        emit.store(lowest, state, _OFFSETS["lowest"])
    emit.finish()
