"""A grading case, the groups that cases come in, and the seeded random numbers that make them."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from random import Random
from typing import Any, NamedTuple, TypeVar

from libmp.assignment.errors import Place

T = TypeVar("T")


class Case(NamedTuple):
    """One call of a routine, or one run of a program."""

    title: str
    inputs: Mapping[str, Any] = {}  # by register or parameter; other registers hold garbage
    variables: Mapping[str, bytes] = {}  # shared ones
    expected: Any = None  # whatever the judge needs to know
    advice: bool = False  # the assignment leaves it open, so it is not scored
    typical: bool = False  # the one to compare with the model on; by default the last
    key_waiting: bool = False
    foreign_es: bool = False  # a routine may rely on ES, so this checks only that it is kept
    wide: bool = False  # FS, GS and the high halves of the 32-bit registers hold garbage too, and must be kept
    earlier_calls: int = 0  # so many cases before this one run first, and leave the submission's variables to it
    group: int = 0  # an index into its task's groups


class CaseId(NamedTuple):
    """The name of one case, such as `Gcd-3@7`, which reports print and `--case` takes."""

    routine: str  # or a whole program
    number: int  # from 1
    seed: int = 0

    def __str__(self) -> str:
        name = f"{self.routine}-{self.number}"
        return f"{name}@{self.seed}" if self.seed else name

    @property
    def previous(self) -> "CaseId":
        return self._replace(number=self.number - 1)


class Rng:
    """Seeded random numbers for cases. It uses `Random.random` alone, whose sequence never changes."""

    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        self._fraction = self.random.random

    def roll(self, low: int, high: int) -> int:
        """Return a whole number from `low` to `high`, both included."""
        return low + int(self._fraction() * (high - low + 1))

    def pick(self, items: Sequence[T]) -> T:
        return items[self.roll(0, len(items) - 1)]

    def some(self, items: Iterable[T], count: int) -> list[T]:
        """Return up to `count` of the items, in a random order."""
        return sorted(items, key=lambda _: self._fraction())[:count]


@contextmanager
def seeded(key: str) -> Iterator[None]:
    """Seed the `random` module for a while. An assignment may use it, and a replay must get the same cases."""
    state = random.getstate()
    random.seed(key)
    try:
        yield
    finally:
        random.setstate(state)


CaseMaker = Callable[[Rng], Iterable[Case]]  # the simplest first, so that the first failure is the smallest
SeriesMaker = Callable[[Rng], Iterable[Sequence[Case]]]  # each call finds the variables as the last left them


class Group(NamedTuple):
    """A group of cases, whose points are earned only if all of them pass."""

    make: CaseMaker
    series: SeriesMaker | None  # with none, some of the cases are repeated in a row
    points: int | None
    hint: str
    hidden: bool
    place: Place
