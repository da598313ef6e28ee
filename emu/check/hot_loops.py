"""Skips the loops in which a program spends nearly all its time, such as those that wait, poll or copy.

A loop's first passes are always traced. After them, a few passes are traced each time that it is entered, as a
*sample*. The sample's instructions then run untraced, until the loop ends or a pointer is about to leave its variable.
"""

from collections import Counter
from functools import partial
from typing import NamedTuple

from emu.check.bounds.accesses import AccessChecker
from emu.check.budget import SKIP_COST, SLEEP_PER_CREDIT, Budget
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import TRAIL_LENGTH, Instrumented
from emu.cpu.live import CX
from emu.x86 import flow
from emu.x86.registers import Registers

_FIRST_PASSES = 300  # enough for a loop over every value of a byte
_SAMPLED_PASSES = 3  # at least
_SHORTEST_SAMPLE, _LONGEST_SAMPLE = 8, TRAIL_LENGTH // 2  # instructions


class _Sample(NamedTuple):
    """How things stood when a sample began."""

    tick: int
    passes: int
    slept: int
    regs: Registers


class HotLoops(StatefulChecker):
    """Counts each loop's passes. A loop is known by the address of its backward jump, or of its `rep`."""

    def __init__(self, tracer: Tracer, budget: Budget, accesses: AccessChecker) -> None:
        self._budget, self._accesses = budget, accesses
        self._passes: dict[int, int] = {}
        self._samples: dict[int, _Sample] = {}  # those under way
        self._sample_lengths: dict[int, int] = {}  # the fewest instructions that each loop's sample must have
        self._skipped_loop: int | None = None  # the one that is being skipped now
        super().__init__(tracer)

    def instrument(self, traced: Instrumented) -> None:
        instruction, target = traced.instruction, flow.branch_target(traced.instruction)
        words, on_pass = self.words, partial(self._on_pass, traced.address)
        if instruction.repeat:
            traced.callbacks.append(lambda at: on_pass(at) if words[CX] > SKIP_COST else None)
        elif target is not None and target <= traced.address and not flow.is_call(instruction):
            traced.callbacks.append(on_pass)

    def _on_pass(self, loop: int, _: int) -> None:
        """Count one pass of a loop. Once it is hot, start a sample, or end one and try to skip the rest."""
        passes = self._passes[loop] = self._passes.get(loop, 0) + 1
        if passes < _FIRST_PASSES or self.tracer.traces_all:
            return
        now, sample = self.cpu.ticks, self._samples.get(loop)
        if sample and now - sample.tick <= TRAIL_LENGTH:
            is_short = now - sample.tick < self._sample_lengths.get(loop, _SHORTEST_SAMPLE)
            if is_short or passes - sample.passes < _SAMPLED_PASSES:
                return
            self._try_to_skip(loop, sample)
        self.cpu.fetch_regs()
        self._samples[loop] = _Sample(now, passes, self.machine.clock.skipped, self.regs.copy())

    def _try_to_skip(self, loop: int, sample: _Sample) -> None:
        """Skip the instructions that a sample ran repeatedly, for as long as no pointer can leave its variable."""
        self.cpu.fetch_regs()
        length = self.cpu.ticks - sample.tick
        is_paid_by_sleep = self.machine.clock.skipped - sample.slept >= length * SLEEP_PER_CREDIT
        moves_stack = self.regs.sp != sample.regs.sp  # a loop that fills or drains the stack soon ends
        if is_paid_by_sleep or moves_stack:
            return
        # What ran only once is no part of the loop, or a rare part, and stays traced.
        runs = Counter(self.trail.addresses(length))
        region = self.tracer.region(frozenset(address for address, count in runs.items() if count > 1))
        ticks = self._accesses.safe_repeats(region, sample.regs) * length
        if ticks > SKIP_COST:
            self._skipped_loop = loop
            self._budget.skip(region, ticks)

    def after_skip(self, skip: Skip) -> None:
        """Lengthen the loop's sample if its skip was too short to pay, and otherwise shorten it.

        Such a skip was cut short by a branch or by the loop's end, which a longer sample takes in.
        """
        self._samples.clear()
        loop, self._skipped_loop = self._skipped_loop, None
        if loop is not None:
            length = self._sample_lengths.get(loop, _SHORTEST_SAMPLE)
            length = length // 2 if self.cpu.ticks - skip.tick > SKIP_COST else length * 2
            self._sample_lengths[loop] = max(_SHORTEST_SAMPLE, min(length, _LONGEST_SAMPLE))
