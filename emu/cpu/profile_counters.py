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

    tag: int  # its kind, as a number below TAGS; see `ProfileCounters`
    measures_stack: bool  # whether SP, just before it runs, counts towards `lowest_stack_pointer`


class Progress(ctypes.Structure):
    """What the counting of one instruction hands on to the next, in a C structure so that translated code can too."""

    _fields_ = (
        ("tag_offset", ctypes.c_uint64),  # the last instruction's tag times COUNT_SIZE: which count the next one raises
        ("undo_pointer", ctypes.c_uint64),  # the host's address of the count that was last raised, or 0
        ("undo_tag_offset", ctypes.c_uint64),  # `tag_offset` before that
        ("undo_done", ctypes.c_uint64),  # and how many instructions Unicorn had run by then
        ("lowest_sp", ctypes.c_uint64),
    )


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
        self._progress = Progress(lowest_sp=sp)

    @property
    def lowest_stack_pointer(self) -> int:
        return int(self._progress.lowest_sp)

    def counts(self) -> Iterator[tuple[int, int, int]]:
        """Yield each instruction's address, a tag, and how often it ran after an instruction with that tag."""
        for address, counts in self._counts.items():
            yield from ((address, tag, count) for tag, count in enumerate(counts) if count)

    def before_translating(self, address: int) -> None:
        """Give an instruction its counts, and have the JIT emit the code that raises them."""
        counts = self._counts.setdefault(address, _Counts())
        marking = self._markings[address] = self._mark(address)
        if self._uses_jit:
            from emu.cpu.jit.count_visits import emit_count

            emit_count(self._private, self._progress, ctypes.addressof(counts), marking, self._stack_segment)

    def visit(self, _: object, address: int, *__: object) -> None:
        """Count one run of the instruction at `address`. This is the hook that does the work when the JIT does not."""
        progress, words = self._progress, self._private.words
        counts, marking = self._counts[address], self._markings[address]
        counts[progress.tag_offset // COUNT_SIZE] += 1
        progress.undo_pointer = ctypes.addressof(counts) + progress.tag_offset
        progress.undo_tag_offset, progress.undo_done = progress.tag_offset, self._private.counter.done - 1
        progress.tag_offset = marking.tag * COUNT_SIZE
        if marking.measures_stack and words[live.SS] == self._stack_segment:
            progress.lowest_sp = min(progress.lowest_sp, words[live.SP])

    def undo_count(self) -> None:
        """Undo the last count, since that instruction will begin again."""
        progress = self._progress
        if progress.undo_pointer:
            ctypes.c_uint64.from_address(progress.undo_pointer).value -= 1
            progress.tag_offset, progress.undo_pointer = progress.undo_tag_offset, 0

    def after_run(self, ticks: int) -> None:
        """Undo the last count if Unicorn, having run `ticks` instructions, stopped before running that one."""
        if self._progress.undo_done >= ticks:
            self.undo_count()
        self._progress.undo_pointer = 0
