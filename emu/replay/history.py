"""Keeps the machine's past as checkpoints, and reaches any moment between them by running on from the one before.

A moment is named by its *tick*, the number of instructions run so far. What the machine does follows from its state
alone, so a replay repeats the run exactly. Whatever comes from outside (such as a key, or an edit in the debugger) is
recorded as a *pinned* checkpoint, which a replay restores on reaching its tick. A *leap* is a pin that takes a tick of
its own, as when the debugger's `call` moves IP.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from emu import signals
from emu.cpu import NEVER
from emu.events import Event
from emu.findings import Fault
from emu.pc.machine import Machine, Snapshot, Stop

BUDGET = 128 << 20  # bytes, for all the checkpoints of one history
# What a replay from one checkpoint to the next may cost, which bounds the wait for a step back. It is counted in plain
# instructions and not in seconds, so that how far back a history reaches is the same on every computer.
_SPACING = 3_000_000
_COST_OF_WORK, _COST_OF_TRACED_INSTRUCTION = 30, 200  # see `Machine.charge` for work
_OVERHEAD = 42 << 10  # the CPU context, the devices and the checks' state, as measured


class _Checkpoint(NamedTuple):
    tick: int
    snapshot: Snapshot
    pinned: bool
    size: int


def peek(snapshot: Snapshot, span: range) -> bytes:
    """Return what some memory held in a snapshot, without going back to it."""
    chunks = snapshot.cpu.chunks
    first, skipped = divmod(span.start, len(chunks[0]))
    last = span.stop // len(chunks[0])
    return b"".join(chunks[first : last + 1])[skipped : skipped + len(span)]


class History:
    """The past of one machine, from the moment at which this is made. Run the machine through `run`."""

    def __init__(self, machine: Machine, budget: int = BUDGET) -> None:
        self.machine = machine
        self.size = 0  # bytes
        self.dropped = False  # whether the oldest part has been given up
        # On either side of a change from outside, when a replay passes it
        self.before_pin: Event[[]] = Event()
        self.after_pin: Event[[]] = Event()
        self._budget = budget
        self._takes_checkpoints = True
        self._checkpoints: list[_Checkpoint] = []
        self._pins: list[int] = []  # the ticks of those that are pinned
        self._leaps: set[int] = set()  # the pins that no instruction leads to
        self._cost_since_checkpoint = 0
        self._add(pinned=False)

    @property
    def start(self) -> int:
        """The earliest tick that can be returned to."""
        return self._checkpoints[0].tick

    def run(self, until_tick: int = NEVER, until_time: int = NEVER, attended: bool = False) -> Stop | Fault | None:
        """Run one slice, as `Machine.run` does. Where the future has been recorded, it is replayed."""
        machine, before = self.machine, self.machine.cpu.ticks
        index = bisect_right(self._pins, before)
        pin = self._pins[index] if index < len(self._pins) else NEVER  # the next change from outside, if in a replay
        cost = self._cost_so_far()
        if self.leaps_from(before):
            machine.cpu.count_tick()
            outcome = None
        else:
            with signals.held:  # a pin may hold a key, so with one ahead, a wait for a key is not the end
                outcome = machine.run(min(until_tick, pin), until_time, attended or pin != NEVER)
        tick = machine.cpu.ticks
        self._cost_since_checkpoint += self._cost_so_far() - cost
        if isinstance(outcome, Fault):
            return outcome
        if tick == pin:
            self.before_pin.emit()
            machine.restore(self.checkpoint_before(tick))
            self.after_pin.emit()
        elif self._wants_checkpoint() and tick > before:
            self._add(pinned=False)
        return outcome

    def _cost_so_far(self) -> int:
        """Return what the run has cost the host so far, in the units of `_SPACING`."""
        cpu = self.machine.cpu
        return cpu.ticks + self.machine.work * _COST_OF_WORK + cpu.tracing.cost * _COST_OF_TRACED_INSTRUCTION

    def _wants_checkpoint(self) -> bool:
        is_new_moment = self.machine.cpu.ticks > self._checkpoints[-1].tick and not self.machine.blocked
        return self._takes_checkpoints and is_new_moment and self._cost_since_checkpoint > _SPACING

    def record_change(self) -> None:
        """Record a change that has just been made from outside. Any future recorded before it is dropped."""
        tick = self.machine.cpu.ticks
        was_leap = tick in self._leaps
        while self._checkpoints and self._checkpoints[-1].tick >= tick:
            self._remove(-1)
        self._add(pinned=True)
        if was_leap:
            self._leaps.add(tick)

    def record_leap(self) -> None:
        """Record a change from outside as a tick of its own, so that the moment before it can be returned to."""
        self.machine.cpu.count_tick()
        self.record_change()
        self._leaps.add(self.machine.cpu.ticks)

    def start_afresh(self) -> None:
        """Give up the past, and any recorded future. The history then starts here."""
        while self._checkpoints:
            self._remove(-1)
        self._add(pinned=False)
        self.dropped = True

    def leaps_from(self, tick: int) -> bool:
        """Return whether the step from this tick to the next is a leap, and not an instruction."""
        return tick + 1 in self._leaps

    def leaps_within(self, ticks: range) -> bool:
        """Return whether a leap starts at any of these ticks."""
        return any(leap - 1 in ticks for leap in self._leaps)

    def go_to(self, tick: int) -> None:
        """Put the machine in the state that it had at a tick."""
        self.machine.restore(self.checkpoint_before(tick))
        self.replay_to(tick)

    def replay_to(self, tick: int, give_up: Callable[[], bool | None] = lambda: False) -> bool:
        """Run on to a tick. `give_up` is asked after each slice; return False if it cut the replay short."""
        while self.machine.cpu.ticks < tick:
            outcome = self.run(tick, attended=True)
            if give_up():
                return False
            if outcome is Stop.EXITED or isinstance(outcome, Fault):
                break
        return True

    @contextmanager
    def excursion(self) -> Iterator[None]:
        """Let the machine be moved to other moments within a `with`, and put it back at this one afterwards."""
        now = self.machine.save()
        try:
            yield
        finally:
            self.machine.restore(now)

    @contextmanager
    def untraced(self) -> Iterator[None]:
        """Replay without the checks' tracer meanwhile, which is quicker. Restore a checkpoint afterwards.

        The checks' state is wrong in such a replay, so no checkpoint is taken of it.
        """
        self._takes_checkpoints = False
        try:
            with self.machine.cpu.tracing.suspended():
                yield
        finally:
            self._takes_checkpoints = True

    def checkpoint_before(self, tick: int) -> Snapshot:
        """Return the latest checkpoint at or before a tick, or else the first of all."""
        return self._checkpoints[max(0, self._count_until(tick) - 1)].snapshot

    def stretches_before(self, tick: int) -> Iterator[range]:
        """Yield the ticks before this one as ranges from one checkpoint to the next, the latest first."""
        for checkpoint in reversed(self._checkpoints[: self._count_until(tick - 1)]):
            yield range(checkpoint.tick, tick)
            tick = checkpoint.tick

    def _count_until(self, tick: int) -> int:
        """Return how many checkpoints are at or before a tick."""
        return bisect_right(self._checkpoints, tick, key=lambda checkpoint: checkpoint.tick)

    def _add(self, pinned: bool) -> None:
        """Take a checkpoint. Its size counts only the memory that it does not share with the one before."""
        snapshot, tick = self.machine.save(), self.machine.cpu.ticks
        earlier = self._checkpoints[-1].snapshot if self._checkpoints else snapshot
        fresh = [chunk for chunk, old in zip(snapshot.cpu.chunks, earlier.cpu.chunks, strict=True) if chunk is not old]
        shared = set(map(id, earlier.blocks))
        fresh += [block for block in snapshot.blocks if id(block) not in shared]
        size = _OVERHEAD + sum(map(len, fresh))
        self._checkpoints.append(_Checkpoint(tick, snapshot, pinned, size))
        if pinned:
            self._pins.append(tick)
        self.size += size
        self._cost_since_checkpoint = 0
        while self.size > self._budget and len(self._checkpoints) > 2:
            self._remove(0)
            self.dropped = True

    def _remove(self, end: int) -> None:
        """Drop the first checkpoint if `end` is 0, or the last if it is -1."""
        checkpoint = self._checkpoints.pop(end)
        if checkpoint.pinned:
            self._leaps.discard(self._pins.pop(end))
        self.size -= checkpoint.size
