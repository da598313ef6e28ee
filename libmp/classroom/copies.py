"""Finds near copies among the fingerprints of a class's routines. They are for a person to judge."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from libmp.submissions.fingerprints import RUN_LENGTH, Fingerprint

LONG = 20  # instructions. One routine of this length makes a copy,
SHORT = 12  # and so do two of this. Below it, honest answers agree.
ALIKE = 0.8  # the share of the longer routine's runs that the other has too


class Copies(NamedTuple):
    """The near copies of one work. Each field is a bit set: a number in which bit N stands for work N."""

    works: int
    by_routine: dict[str, int]  # those of them in which the routine is alike


def find_copies(works: Sequence[Mapping[str, Fingerprint]], starter: Fingerprint = frozenset()) -> list[Copies]:
    """Return the near copies of each work. A work is its routines' fingerprints, by name."""
    # A thousand copies of one file make half a million pairs. So equal fingerprints are compared once, and the
    # results are kept as bit sets.
    by_routine: list[dict[str, int]] = [{} for _ in works]
    alike_so_far = [0] * len(works)  # for each work, those that share a routine with it
    copies = [0] * len(works)
    for routine in dict.fromkeys(name for work in works for name in work):
        authors: dict[Fingerprint, list[int]] = defaultdict(list)
        for index, work in enumerate(works):
            own = work.get(routine, frozenset()) - starter
            if _length(own) >= SHORT:
                authors[own].append(index)
        fingerprints = sorted(authors, key=len)
        bits = [sum(1 << index for index in authors[fingerprint]) for fingerprint in fingerprints]
        alike = list(bits)
        for one, other in _alike_pairs(fingerprints):
            alike[one] |= bits[other]
            alike[other] |= bits[one]
        long_ones = sum(
            own for fingerprint, own in zip(fingerprints, bits, strict=True) if _length(fingerprint) >= LONG
        )
        for fingerprint, others in zip(fingerprints, alike, strict=True):
            for index in authors[fingerprint]:
                copies[index] |= others & alike_so_far[index]
                if _length(fingerprint) >= LONG:
                    copies[index] |= others & long_ones
                alike_so_far[index] |= others
                by_routine[index][routine] = others
    copies = [others & ~(1 << index) for index, others in enumerate(copies)]
    return [
        Copies(others, {routine: alike & others for routine, alike in routines.items() if alike & others})
        for others, routines in zip(copies, by_routine, strict=True)
    ]


def _length(fingerprint: Fingerprint) -> int:
    return len(fingerprint) + RUN_LENGTH - 1


def indexes_in(bits: int) -> Iterator[int]:
    """Yield the index of each work in a set."""
    return (index for index, digit in enumerate(reversed(f"{bits:b}")) if digit == "1")


def _alike_pairs(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Yield the indexes of each two fingerprints that are alike. They must come shortest first.

    Two that are alike share one of their rarest runs, so few need to be compared.
    """
    uses = Counter(run for fingerprint in fingerprints for run in fingerprint)
    holders: dict[int, list[int]] = defaultdict(list)
    for index, fingerprint in enumerate(fingerprints):
        needed = ceil(ALIKE * len(fingerprint))
        rarest = sorted(fingerprint, key=lambda run: (uses[run], run))[: len(fingerprint) - needed + 1]
        for other in {other for run in rarest for other in holders[run]}:
            if len(fingerprint & fingerprints[other]) >= needed:
                yield index, other
        for run in rarest:
            holders[run].append(index)
