"""How much to check, and what a course adds to the checks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from emu.check.contracts import Contract
from emu.findings import Finding
from emu.x86.registers import HALVES

GENERAL_REGISTERS = (*HALVES, "si", "di", "bp")  # no two overlap
UNSET_AT_START = frozenset({*GENERAL_REGISTERS, "cf", "pf", "af", "zf", "sf"})  # DOS promises nothing of these


class Level(StrEnum):
    """The values of `--checks`."""

    OFF = "off"
    ON = "on"  # the whole run, but for hot code
    ALL = "all"


@dataclass(frozen=True)
class Rules:
    """What a course adds to the checks."""

    contracts: Sequence[Contract] = ()
    # Returns a finding if one of the course's variables is wrong, with that variable as its suspect. It is called
    # whenever a routine with a contract is called or returns.
    inspect: Callable[[], Finding | None] = lambda: None
    unset: Collection[str] | None = None  # the registers and flags that hold garbage, if not those of a fresh start
    given: Collection[str] = ()  # those that count as set, even if they are in `unset`
    budget: int = 300_000  # the instructions that may be traced at a stretch, at `Level.ON`
    routine: str = ""  # its name, if the run is of one routine
