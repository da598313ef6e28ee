"""Counts how often each instruction runs. Where the JIT is available, translated code does the counting."""

import ctypes
from collections.abc import Callable, Iterator
from typing import NamedTuple

from emu.cpu import live
from emu.cpu.unicorn_private import UnicornPrivate

TAGS = 8
COUNT_SIZE = 8  # bytes

_Counts = ctypes.c_uint64 * TAGS


class Marking(NamedTuple):
    """How a client wants one instruction counted."""

    tag: int  # below TAGS. An instruction's runs are counted apart for each tag of the one before it
    measures_stack: bool


class Progress(ctypes.Structure):
    """What the counting of one instruction hands on to that of the next."""

    _fields_ = [(name, ctypes.c_uint64) for name in ("arrival", "last_count", "last_arrival", "last_done", "lowest")]
    arrival: int  # the last instruction's tag, as an offset in the next one's counts
    # These three are for `take_back`
    last_count: int  # the host's address of the count that was raised, or 0
    last_arrival: int
    last_done: int
    lowest: int  # SP


class ProfileCounters:
    """Counts the runs of each instruction, split by what kind of instruction came before it.

    The client gives each instruction a *tag* for its kind. So it can tell a call from a jump to the same place.
    """

    def __init__(
        self, private: UnicornPrivate, mark: Callable[[int], Marking], stack_segment: int, sp: int, uses_jit: bool
    ) -> None:
        self._uses_jit = uses_jit  # otherwise a hook must call `visit`
        self._private, self._mark, self._stack_segment = private, mark, stack_segment
        self._counts: dict[int, ctypes.Array[ctypes.c_uint64]] = {}
        self._markings: dict[int, Marking] = {}
        self._progress = Progress(lowest=sp)

    @property
    def lowest_stack_pointer(self) -> int:
        return self._progress.lowest

    def counts(self) -> Iterator[tuple[int, int, int]]:
        """Yield each instruction's address, a tag, and how often it ran after an instruction with that tag."""
        for address, counts in self._counts.items():
            yield from ((address, tag, count) for tag, count in enumerate(counts) if count)

    def before_translating(self, address: int) -> None:
        """Give an instruction its counts, and have the JIT emit the code that raises them."""
        counts = self._counts.setdefault(address, _Counts())
        marking = self._markings[address] = self._mark(address)
        if self._uses_jit:
            from emu.cpu.jit.profile import emit_count

            emit_count(self._private, self._progress, ctypes.addressof(counts), marking, self._stack_segment)

    def visit(self, _: object, address: int, *__: object) -> None:
        """Count one run of the instruction at `address`."""
        progress, words = self._progress, self._private.words
        counts, marking = self._counts[address], self._markings[address]
        counts[progress.arrival // COUNT_SIZE] += 1
        progress.last_count = ctypes.addressof(counts) + progress.arrival
        progress.last_arrival, progress.last_done = progress.arrival, self._private.counter.done - 1
        progress.arrival = marking.tag * COUNT_SIZE
        if marking.measures_stack and words[live.SS] == self._stack_segment:
            progress.lowest = min(progress.lowest, words[live.SP])

    def take_back(self) -> None:
        """Undo the last count, since that instruction will begin again."""
        progress = self._progress
        if progress.last_count:
            ctypes.c_uint64.from_address(progress.last_count).value -= 1
            progress.arrival, progress.last_count = progress.last_arrival, 0

    def after_run(self, ticks: int) -> None:
        """Undo the count of an instruction that the run stopped before."""
        if self._progress.last_done >= ticks:
            self.take_back()
        self._progress.last_count = 0
