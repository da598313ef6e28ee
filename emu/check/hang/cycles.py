"""Finds that the registers and memory come back to an earlier state, even after millions of instructions.

Comparing the state at each instruction would be too slow, so we use Shanks's method of baby steps and giant steps.
First we make a *note*, a short summary of the state, at each of N instructions in a row. The state after them is the
*landmark*. Then we run on at full speed, N instructions at a time. If the run is a cycle, one of those strides must end
at a noted state, from which we know how far it is to the landmark. The proof is a full comparison with the landmark.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from math import isqrt
from operator import itemgetter

from emu.check.hang.speculation import SpeculativeRun
from emu.pc.device import Device
from emu.pc.video import VIDEO_MEMORY
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE

_EFFORT_WITHOUT_NOTES, _EFFORT_OF_NOTES = 60_000, 100_000  # see `SpeculativeRun.effort`
_FEWEST_NOTES, _MOST_NOTES = 1_200, 5_000
_SHORT_RUN = 400  # instructions
_FEWEST_PASSES = 3  # among the notes, for a loop to count as keeping to one path
_NOTED_BYTES = 16  # of memory, in each note
_GENERAL_REGISTERS = slice(32)  # of `Cpu.words`
_BELOW_SCREEN = range(0x500, VIDEO_MEMORY.start)  # without the BIOS's variables, where printing moves the cursor
_ABOVE_SCREEN = range(VIDEO_MEMORY.stop, MEMORY_SIZE)


class CycleFinder:
    """Searches for a return to the landmark, whose state is in `regs` and `memory`."""

    def __init__(self, ahead: SpeculativeRun, effort: int) -> None:
        """Run ahead to take the notes, and save the landmark. `ahead.code` then lists only what runs after that.

        `effort` is what the search may take: the more of it, the longer the best stride.
        """
        self._ahead, self._machine = ahead, ahead.machine
        # A counter may be in memory. The first address is there only because `itemgetter` needs at least one.
        self._read_busy_bytes = itemgetter(_BELOW_SCREEN.start, *self._changing_bytes())
        with ahead.logging(self._note) as notes:
            count, limit = min(max(2 * isqrt(effort), _FEWEST_NOTES), _MOST_NOTES), ahead.effort + _EFFORT_OF_NOTES
            while len(notes) < count and ahead.effort < limit:
                ahead.run(_SHORT_RUN)
            self._leave_library()
        ahead.reset_code()
        self.path = [address for address, *_ in notes]  # the instructions that led to the landmark
        self.pass_length = _period(self.path)
        self._distances = {note: len(notes) - index for index, note in enumerate(notes)}
        self.regs, self.memory = self._machine.regs.copy(), bytes(self._machine.memory)
        self._library_state = self._state_of_library()

    def _changing_bytes(self) -> list[int]:
        """Run a little way, and return the addresses of a few bytes that changed.

        This comes before the notes, as it is cheap, and most programs soon wait for input and so end the attempt.
        """
        ahead, memory = self._ahead, self._machine.memory
        before, count = bytes(memory), _SHORT_RUN
        while ahead.effort < _EFFORT_WITHOUT_NOTES:
            ahead.run(count)
            count += count // 2
        return list(islice(_differences(before, memory), _NOTED_BYTES))

    def _note(self, address: int) -> tuple[int, bytes, Hashable]:
        """Return a short summary of the state: the address, the general registers, and a few busy bytes of memory."""
        machine = self._machine
        return address, machine.cpu.words[_GENERAL_REGISTERS].tobytes(), self._read_busy_bytes(machine.memory)

    def _leave_library(self) -> None:
        """Run on until no routine of a Python library is under way, since its state is not in the guest's memory."""
        for _ in range(_SHORT_RUN):
            if not self._is_in_library():
                return
            self._ahead.run(7)  # a prime, so as not to keep step with the loop and always land in the library

    def _is_in_library(self) -> bool:
        return bool(self._ahead.library and any(self._ahead.library.frames()))

    def _state_of_library(self) -> object:
        """Return what the library's routines keep outside the guest's memory, which must repeat too."""
        library = self._ahead.library
        return library.context.save() if library and isinstance(library.context, Device) else None

    def state_repeats(self, effort: int, give_up: Callable[[], bool] = lambda: False) -> bool:
        """Run on for at most this much effort, and return whether the landmark's state came back."""
        ahead, limit = self._ahead, self._ahead.effort + effort
        while ahead.effort < limit and not give_up():
            # From a state that was noted, go straight to where the landmark should be. Otherwise take a giant step.
            ahead.run(self._distances.get(self._note(self._machine.regs.pc), len(self.path)))
            if bytes(self._machine.regs) == bytes(self.regs) and self._has_same_memory():
                return not self._is_in_library() and self._state_of_library() == self._library_state
        return False

    def _has_same_memory(self) -> bool:
        """Compare the memory with the landmark's. The screen counts only if the loop might read it."""
        memory, before = self._machine.memory, memoryview(self.memory)
        for span in _BELOW_SCREEN, _ABOVE_SCREEN:
            if not memory.startswith(before[span.start : span.stop], span.start):
                return False
        if not self._ahead.may_read_screen():
            return True
        return memory == self.memory and not self._machine.planes.in_use


def _period(path: list[int]) -> int | None:
    """Return the length of one pass, if the path is the same pass over and over."""
    for length in range(1, len(path) // _FEWEST_PASSES):
        if path[length] == path[0] and path[length:] == path[:-length]:
            return length
    return None


def _differences(before: bytes, after: bytearray) -> Iterator[int]:
    """Yield each address below the screen whose byte has changed."""
    for start in _BELOW_SCREEN[::PAGE_SIZE]:
        page = range(start, min(start + PAGE_SIZE, _BELOW_SCREEN.stop))
        if not after.startswith(before[page.start : page.stop], start):
            yield from (address for address in page if before[address] != after[address])
