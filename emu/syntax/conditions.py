"""Follows conditional assembly, which is `%if` in NASM and `IF` in MASM, to tell which lines are assembled."""

from collections.abc import Callable


class Conditions:
    """The conditions that are open at one line of a source, from the outermost in."""

    def __init__(self) -> None:
        # For each: whether its present branch is skipped, and whether all its further branches will be
        self._open: list[tuple[bool, bool]] = []

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def is_skipping(self) -> bool:
        return bool(self._open) and self._open[-1][0]

    def open(self) -> None:
        """Start a condition. Inside a branch that is skipped, all its own branches are skipped too."""
        self._open.append((True, self.is_skipping))

    def branch(self, test: Callable[[], bool | None]) -> None:
        """Start a branch. If its test cannot be decided and gives None, it is read, and so are those after it."""
        is_settled = self._open[-1][1]
        holds = False if is_settled else test()
        self._open[-1] = holds is False, is_settled or holds is True

    def close_to(self, depth: int) -> None:
        """End conditions until only that many are open."""
        del self._open[depth:]
