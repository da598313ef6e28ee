"""An instruction with its checkers' callbacks, and the *trail*: the last thousand instructions that were traced.

A checker looks in the trail to find what set a register.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import islice, takewhile
from operator import attrgetter
from typing import NamedTuple

from emu.check.rules import GENERAL_REGISTERS
from emu.reference.services import Service
from emu.x86.decode import UNKNOWN, Instruction, MemoryOperand, Register
from emu.x86.effects import Effects, effects_of
from emu.x86.registers import LAYOUT, SEGMENTS, share_bytes

TRAIL_LENGTH = 1_000
TRACKED_REGISTERS = (*GENERAL_REGISTERS, *SEGMENTS)  # those that an `Unseen` entry may name; no two overlap
NO_INSTRUCTION = Instruction(0, 1, UNKNOWN)
# For each register, all that share a byte with it
OVERLAPPING = {name: frozenset(other for other in LAYOUT if share_bytes(name, other)) for name in LAYOUT}

# Called before an instruction runs, with the linear address of its first operand in memory, or 0 if it has none
Callback = Callable[[int], object]


@lru_cache(maxsize=4_096)  # the same instructions come again and again, within a program and across a class
def _analysis(instruction: Instruction) -> tuple[Effects, tuple[str, ...], list[MemoryOperand]]:
    """Return an instruction's effects, the registers that it writes, and the memory that it touches, the stack last."""
    effects = effects_of(instruction)
    written = (*(place.name for place in effects.writes if isinstance(place, Register)), *effects.steps)
    places = (place for place in (*effects.reads, *effects.writes) if isinstance(place, MemoryOperand))
    return effects, written, sorted(dict.fromkeys(places), key=lambda place: place.base == "sp")


class Instrumented:
    """One instruction, with the checkers' callbacks, which are made before each time that it runs."""

    def __init__(self, instruction: Instruction, code: bytearray, is_as_written: bool) -> None:
        self.instruction, self.address, self.code = instruction, instruction.address, code
        self.is_as_written = is_as_written  # if not, it is data that is being run, or code that was overwritten
        self.effects, self.written, self.memory = _analysis(instruction._replace(address=0))
        self.locate: Callable[[], int] | None = None  # gives the address for the callbacks
        self.callbacks: list[Callback] = []


class Unseen(NamedTuple):
    """An entry in the trail for work that was not traced: a service of DOS or the BIOS, or skipped code."""

    instruction: Instruction  # the service's `int`, or the instruction that led out of the skipped code
    written: Collection[str]  # the registers that it changed
    service: Service | None = None  # if it is one that `reference/services.toml` lists
    is_skip: bool = False


INTERRUPT = Unseen(NO_INSTRUCTION, ())  # the entry for a hardware interrupt


class Trail(deque[Instrumented | Unseen]):
    """What ran lately, in order. During a callback, the last entry is the instruction that is about to run."""

    @property
    def previous(self) -> Instruction | None:
        """The instruction before the present one."""
        return self[-2].instruction if len(self) > 1 else None

    def addresses(self, count: int) -> Iterator[int]:
        """Yield the addresses of the last `count` instructions."""
        return filter(None, map(attrgetter("instruction.address"), islice(reversed(self), count)))

    def writers(self, register: str) -> Iterator[Instruction]:
        """Yield what wrote any part of a register before this instruction, the latest first, as far as it is known."""
        names = OVERLAPPING[register]
        for entry in islice(reversed(self), 1, None):
            if not names.isdisjoint(entry.written):
                if isinstance(entry, Unseen) and entry.is_skip:
                    return
                yield entry.instruction

    def last_writer(self, register: str) -> Instruction | None:
        """Return the last instruction that wrote any part of a register, or None if that is not known."""
        return next(self.writers(register), None)

    def since_interrupt(self) -> list[Instrumented | Unseen]:
        """Return the entries since the last hardware interrupt. If that is not in the trail, return them all."""
        return list(takewhile(lambda entry: entry is not INTERRUPT, reversed(self)))[::-1]
