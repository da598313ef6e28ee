"""Limits how much of a run is traced. Tracing takes a microsecond an instruction, 100 times as long as running.

Each traced instruction spends one *credit*. Instructions that are skipped, and so run untraced, earn credit, and so
does sleep. Most programs never run out, because `hot_loops.py` skips their delay, polling and copying loops. When the
credit does run out, as in a long computation, all the code that has run lately is skipped until more has been earned.

Any other instruction ends a skip, so new code is always traced, even into debt. All limits are counts of instructions
(ticks), so every computer finds the same.
"""

from math import inf
from typing import Any

from emu.check.skips import Region, Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import TRAIL_LENGTH
from emu.cpu import NEVER
from emu.pc.device import MICROSECOND

SKIP_COST = 120  # credits: to begin and end a skip takes as long as to trace this many instructions
SLEEP_PER_CREDIT = 30 * MICROSECOND

_TICKS_PER_CREDIT = 50  # for code that waits or does I/O. Such a program keeps time, so it has some to spare
_COMPUTING_TICKS_PER_CREDIT = 1_000  # for other code, whose user is waiting for the result
_LONGEST_WAITING_LOOP = 8  # instructions
_INPUT_AND_OUTPUT = {"int", "int3", "in", "out", "hlt"}

_CREDIT_PER_SKIP = 20_000  # a skip ends when it has earned this much, so that even the hottest code is sampled
_DEEPEST_DEBT = _CREDIT_PER_SKIP // 2
_REVIEW_IN_DEBT = 200  # instructions to trace after other code has ended a skip
_RESUMES_ALLOWED = 16  # times that other code may end a skip while in debt, before that code is skipped too


def _ticks_per_credit(region: Region) -> int:
    """Return how many instructions of a region must run untraced to earn one credit."""
    only_waits = len(region.addresses) <= _LONGEST_WAITING_LOOP and all(one.base == "sp" for one in region.stores)
    has_time = only_waits or not _INPUT_AND_OUTPUT.isdisjoint(region.mnemonics)
    return _TICKS_PER_CREDIT if has_time else _COMPUTING_TICKS_PER_CREDIT


class Budget(StatefulChecker):
    """Keeps the account of credit. It has the CPU call it at a set tick: to review the account, or to end a skip."""

    def __init__(self, tracer: Tracer, credit: int) -> None:
        """Start with this much credit, which is also the most that can be saved up."""
        machine = tracer.machine
        self.last_resume = 0  # the tick at which the latest skip ended
        self._credit = self._most_credit = credit
        self._counted_ticks, self._counted_sleep = machine.cpu.ticks, machine.clock.skipped
        self._unreviewed = 0  # instructions traced since the last review
        self._recent: frozenset[int] = frozenset()  # the addresses traced since half the credit was spent
        self._hot: frozenset[int] = frozenset()  # those of them that are skipped while in debt
        self._resumes = 0  # how often a skip of those has ended
        self._alarm = machine.cpu.ticks + TRAIL_LENGTH
        super().__init__(tracer)
        self._set_alarm(self._alarm)
        tracer.subscriptions.callback(self._set_alarm, NEVER)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._set_alarm(self._alarm)

    def skip(self, region: Region, ticks: float = inf) -> None:
        """Let a region run untraced, for at most so many ticks."""
        self._update_credit()
        self.tracer.skip(region)
        self._set_alarm(self.cpu.ticks + int(min(ticks, _CREDIT_PER_SKIP * _ticks_per_credit(region))))

    def _set_alarm(self, tick: int) -> None:
        self._alarm = tick
        self.cpu.set_alarm(tick, self.tracer.resume if self.tracer.is_skipping else self._review)

    def _update_credit(self, skip: Skip | None = None) -> None:
        """Bring the account up to date. The instructions since the last call ran in `skip`, or else were traced."""
        ticks, sleep = self.cpu.ticks - self._counted_ticks, self.machine.clock.skipped - self._counted_sleep
        self._counted_ticks += ticks
        self._counted_sleep += sleep
        earned = sleep // SLEEP_PER_CREDIT
        if skip:
            earned += ticks // _ticks_per_credit(skip.region) - SKIP_COST
        else:
            earned -= ticks
            self._unreviewed += ticks
        self._credit = max(-_DEEPEST_DEBT, min(self._credit + earned, self._most_credit))

    def after_skip(self, skip: Skip) -> None:
        self.last_resume = self.cpu.ticks
        self._update_credit(skip)
        if skip.region.addresses == self._hot:
            self._resumes += 1
        self._plan_review()

    def _plan_review(self) -> None:
        """Set the alarm for the next review, which must come while the trail still holds all that was traced."""
        period = _REVIEW_IN_DEBT if self._credit < 0 else TRAIL_LENGTH
        self._set_alarm(self.cpu.ticks + max(period - self._unreviewed, 1))

    def _review(self) -> None:
        """Note what code has been traced, and skip it if the credit has run out."""
        self._update_credit()
        if self._credit > self._most_credit // 2:
            self._recent = self._hot = frozenset()
        else:
            self._recent = self._recent.union(self.trail.addresses(self._unreviewed))
        self._unreviewed = 0
        if self._credit >= 0 or self.tracer.traces_all:
            self._resumes = 0
            self._plan_review()
            return
        if not self._hot or self._resumes > _RESUMES_ALLOWED:
            self._hot, self._resumes = self._recent, 0
        self.skip(self.tracer.region(self._hot))
