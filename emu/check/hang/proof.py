"""Proves that a loop never ends, by running ahead and finding that all the registers and memory repeat.

That holds only if nothing from outside can end the loop. So we give up on a loop that reads a key, the mouse, the
time, a file or a port, or if any interrupt handler of the program's could run beside it.
"""

from collections.abc import Callable
from contextlib import suppress

from emu.check.hang.cycles import CycleFinder
from emu.check.hang.speculation import Inconclusive, SpeculativeRun, speculate
from emu.check.hang.verdict import verdict
from emu.findings import Fault
from emu.pc.machine import Machine

_MOST_PASSES = 2 * 0x10000  # after which any 16-bit counter is back where it was, and so is a running total of one
_MOST_EFFORT = 400_000_000


def prove_endless(machine: Machine, effort: int, tried: set[int], must_stop: Callable[[], bool]) -> Fault | None:
    """Return a fault if the run is in a loop that never ends. The machine is left as it was.

    The fault's tick is left unknown. `effort` is about how many instructions may be run. A loop that keeps to one path
    is given far more, but only once: its addresses are then added to `tried`.
    """
    with suppress(Inconclusive), speculate(machine, must_stop) as ahead:
        cycles = CycleFinder(ahead, effort)
        if cycles.state_repeats(effort) or _repeats_on_one_path(ahead, cycles, tried):
            return verdict(ahead, cycles.pass_length)
    return None


def _repeats_on_one_path(ahead: SpeculativeRun, cycles: CycleFinder, tried: set[int]) -> bool:
    """Follow a loop for as long as it keeps to one path, until its counters have wrapped. Return whether it repeats.

    A stuck loop often steps a register that its test ignores, and so repeats only when that has gone all the way round.
    """
    path = set(cycles.path)
    if not cycles.pass_length or path <= tried:
        return False
    tried.update(path)
    cpu = ahead.machine.cpu
    end = cpu.ticks + _MOST_PASSES * cycles.pass_length + len(cycles.path)
    return cycles.state_repeats(_MOST_EFFORT, give_up=lambda: cpu.ticks > end or not ahead.code.keys() <= path)
