"""Finds near copies among the fingerprints of a class's routines. They are for a person to judge."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from libmp.submissions.fingerprints import RUN_LENGTH, Fingerprint

LONG = 20  # instructions. One routine of this length makes a copy,
SHORT = 12  # and so do two of this. Below it, honest answers agree.
ALIKE = 0.8  # the share of the longer routine's runs that the other has too

Copies = dict[int, list[str]]  # the index of each near copy of one work, in order, and the routines that are alike


def find_copies(works: Sequence[Mapping[str, Fingerprint]], starter: Fingerprint = frozenset()) -> list[Copies]:
    """Return the near copies of each work. A work is its routines' fingerprints, by name."""
    alike: dict[tuple[int, int], list[str]] = defaultdict(list)  # the routines in which two works are alike
    with_a_long_one = set()
    for routine in dict.fromkeys(name for work in works for name in work):
        own = [work.get(routine, frozenset()) - starter for work in works]
        for shorter, longer in _alike_pairs(own):
            pair = min(shorter, longer), max(shorter, longer)
            alike[pair].append(routine)
            if _length(own[shorter]) >= LONG:
                with_a_long_one.add(pair)
    copies: list[Copies] = [{} for _ in works]
    for (one, other), routines in sorted(alike.items()):
        if len(routines) > 1 or (one, other) in with_a_long_one:
            copies[one][other] = copies[other][one] = routines
    return copies


def _length(fingerprint: Fingerprint) -> int:
    return len(fingerprint) + RUN_LENGTH - 1


def _alike_pairs(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Yield the indexes of each two fingerprints that are alike and long enough to count, the shorter first.

    Two that are alike must share one of their rarest runs, so few pairs need to be compared.
    """
    uses = Counter(run for fingerprint in fingerprints for run in fingerprint)
    holders: dict[int, list[int]] = defaultdict(list)
    for index, fingerprint in sorted(enumerate(fingerprints), key=lambda item: len(item[1])):
        if _length(fingerprint) < SHORT:
            continue
        needed = ceil(ALIKE * len(fingerprint))
        rarest = sorted(fingerprint, key=lambda run: (uses[run], run))[: len(fingerprint) - needed + 1]
        for other in {other for run in rarest for other in holders[run]}:
            if len(fingerprint & fingerprints[other]) >= needed:
                yield other, index
        for run in rarest:
            holders[run].append(index)
