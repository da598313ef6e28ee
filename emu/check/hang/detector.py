"""Decides when to try to prove a run endless: soon enough for one that is stuck, seldom enough for one that is not.

The schedule counts instructions and the host's work, and never reads the wall clock. So a program that prints in an
endless loop is stopped at the same character on every computer.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

from emu import signals
from emu.cpu import NEVER
from emu.findings import Fault
from emu.pc.machine import SLICE_WORK
from emu.replay.history import History

INTERRUPTS_ARE_OFF = (
    "Interrupts are off, so no handler can run. Is an `sti` missing? "
    "A task that `iret` starts needs IF, 200h, in the flags that it is given."
)

# The ticks before each attempt, and how far it may run ahead (see `SpeculativeRun.effort`). The last is repeated.
# Most stuck runs are reported within a second. One that is not stuck spends about a twentieth of its time on this.
_ATTEMPTS = ((1_000_000, 300_000), (16_000_000, 1_000_000), (150_000_000, 10_000_000), (600_000_000, 30_000_000))
_TICKS_PER_WORK = 32  # the host's work (see `Machine.charge`) also brings an attempt nearer, at this rate


class HangDetector:
    """Tries now and then to prove that a run is in an endless loop.

    The runner stops at `due_tick`, asks `is_due` after each *slice* (a call of `Machine.run`), and if so calls `check`.
    """

    def __init__(self, history: History, must_stop: Callable[[], bool], needs_test: bool = False) -> None:
        """Watch a run from now on. With `needs_test`, a loop with no test at all, such as `jmp $`, is left alone."""
        self._history, self._machine, self._must_stop = history, history.machine, must_stop
        self._needs_test = needs_test
        self._attempt = 0  # an index in _ATTEMPTS
        self._tried: set[int] = set()  # see `prove_endless`
        self._schedule()

    def _schedule(self) -> None:
        """Set when the next attempt is due, and note how often the program has polled for input so far."""
        machine, (gap, _) = self._machine, _ATTEMPTS[self._attempt]
        self._polls = machine.scripted_input.polls
        self.due_tick = machine.cpu.ticks + gap
        # A slice always ends where the work passes a multiple of SLICE_WORK, however else the run is cut up.
        self._due_work = ceil((machine.work + gap // _TICKS_PER_WORK) / SLICE_WORK) * SLICE_WORK

    def is_due(self) -> bool:
        return self._machine.cpu.ticks >= self.due_tick or self._machine.work >= self._due_work

    def check(self) -> Fault | None:
        """Try for a proof. If there is one, run on to the test that never changes and return the fault."""
        machine = self._machine
        wants_input = machine.scripted_input.polls != self._polls or machine.waits_for_key
        # In a replay, a recorded key or edit may yet end the loop.
        is_replaying = self._history.checkpoint_before(NEVER).cpu.ticks > machine.cpu.ticks
        fault = None if wants_input or is_replaying else self._attempt_proof()
        self._schedule()
        if not fault or (self._needs_test and not fault.has_test):
            return None
        self._run_to(fault.address)
        return replace(fault, tick=machine.cpu.ticks)

    def _attempt_proof(self) -> Fault | None:
        from emu.check.hang.proof import prove_endless  # most runs end sooner than it would load

        _, effort = _ATTEMPTS[self._attempt]
        self._attempt = min(self._attempt + 1, len(_ATTEMPTS) - 1)
        return prove_endless(self._machine, effort, self._tried, self._must_stop)

    def _run_to(self, address: int) -> None:
        """Run to an address, or to a `hlt` on the way, since nothing may ever wake the CPU from that."""
        machine = self._machine
        with signals.held, machine.cpu.on_reaching([address], lambda _: machine.pause(before=True)):
            while not (machine.halted or self._must_stop() or machine.run()):
                pass
