"""Finds the latest moment at which something happened, such as a write or the hit of a breakpoint.

The exact search needs hooks that call into Python, which are a hundred times slower than the program. So the past is
first replayed in search of cheap *signs* of the event, one *stretch* between two checkpoints at a time, the latest
first. The hooks are kept for the few hundred instructions before the last sign.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import NamedTuple, TypeVar

from emu.replay.history import History

_WINDOW = 500  # instructions that are not worth ruling out
_SHORT_PAST = 5_000  # instructions; so few are simply searched with the hooks
_FALSE_ALARMS_TOLERATED = 3  # signs that lead to nothing, before the rest of the past is searched with the hooks

Found = TypeVar("Found")
Hooks = Callable[[], AbstractContextManager[object]]  # sets the exact search's hooks, for as long as a `with` lasts
# Called between slices, with the tick back to which the search has got. It may raise, to give the search up.
CheckIn = Callable[[int], None]


class Signs(NamedTuple):
    """The things to look for that cost no hook on instructions. The event cannot happen without one of them."""

    instruction: Callable[[int], bool] | None = None  # the program reaches an address that this accepts
    stores: Sequence[range] = ()  # it writes to this memory
    value: Callable[[], object] = lambda: None  # the host or the user changes this


class SignFinder:
    """Tells whether a piece of the past shows any of the signs. It may raise a false alarm, but misses none."""

    def __init__(self, history: History, signs: Signs) -> None:
        self._history, self._cpu, self._signs = history, history.machine.cpu, signs
        # Unicorn translates code just before it first runs, so translation shows at no cost what has been reached.
        self._translated: set[int] = set()  # the addresses of those that are signs
        self._value: object = None
        self._has_changed = False

    def _on_translating(self, address: int) -> None:
        if self._signs.instruction and self._signs.instruction(address):
            self._translated.add(address)

    def _compare(self, *_: int) -> None:
        if self._signs.value() != self._value:
            self._has_changed = True

    def last_sign(self, end: int, check_in: CheckIn) -> range | None:
        """Return the ticks from a checkpoint to just after the last sign before `end`, or None if there is no sign."""
        history, machine = self._history, self._history.machine

        def shows_sign(piece: range) -> bool:
            history.go_to(piece.start)  # before there are hooks to slow it
            with self._watching_stores():
                return self._replay(piece, check_in)

        # First find the latest stretch that shows a sign, and then the place within it.
        with ExitStack() as subscriptions:
            subscriptions.enter_context(self._cpu.translating.subscribe(self._on_translating))
            for event in (machine.after_host_call, machine.after_irq, history.before_pin, history.after_pin):
                subscriptions.enter_context(event.subscribe(self._compare))
            self._cpu.forget_code()  # so that whatever runs is translated again, and heard of
            with self._watching_stores():
                for stretch in history.stretches_before(end):
                    history.go_to(stretch.start)
                    if self._replay(stretch, check_in):
                        break
                else:
                    return None
            return range(stretch.start, _narrowed(stretch, shows_sign).stop)

    def _watching_stores(self) -> ExitStack:
        hooks = ExitStack()
        for span in self._signs.stores:
            hooks.enter_context(self._cpu.on_write(span, self._on_store))
        return hooks

    def _on_store(self, *_: int) -> None:
        self._has_changed = True
        self._cpu.stop_within(0)

    def _replay(self, piece: range, check_in: CheckIn) -> bool:
        """Replay a piece from its start, where the machine must be, and return whether it shows a sign."""
        while self._translated:
            self._cpu.forget_instruction(self._translated.pop())
        self._value, self._has_changed = self._signs.value(), self._history.leaps_within(piece)

        def is_settled() -> bool:
            check_in(piece.stop)
            return self._has_changed or bool(self._translated)

        self._history.replay_to(piece.stop, give_up=is_settled)
        self._compare()
        return is_settled()


def _narrowed(piece: range, shows_sign: Callable[[range], bool]) -> range:
    """Return the last short window of a piece that shows a sign, by halving it."""
    later = piece[-_WINDOW:]  # the end is tried first, since a frequent sign will be there
    while len(piece) > _WINDOW:
        piece = later if shows_sign(later) else range(piece.start, later.start)
        later = piece[len(piece) // 2 :]
    return piece


def _windows(stretch: range) -> Iterator[range]:
    """Yield a stretch in growing pieces, the latest first, so that the work depends on how far back the answer is."""
    size = _WINDOW
    while stretch:
        yield stretch[-size:]
        stretch, size = stretch[:-size], size * 4


def latest(
    history: History,
    signs: Signs | None,
    hooks: Hooks,
    search: Callable[[range], Found | None],
    check_in: CheckIn,
) -> Found | None:
    """Return the latest thing that `search` finds in the past, or None. This moves the machine.

    `search` is called with the `hooks` set and the machine at the start of a window of ticks. It replays the window,
    and returns the last find in it. With no `signs`, nothing can be ruled out, and all the past is searched that way.
    """

    def search_closely(stretch: range) -> Found | None:
        for window in _windows(stretch):
            history.go_to(window.start)  # before there are hooks to slow it
            with hooks():
                if found := search(window):
                    return found
        return None

    end = history.machine.cpu.ticks
    for _ in range(_FALSE_ALARMS_TOLERATED):
        if end - history.start <= _SHORT_PAST:
            break
        suspect = SignFinder(history, signs).last_sign(end, check_in) if signs else next(history.stretches_before(end))
        if not suspect:
            return None
        if found := search_closely(suspect):
            return found
        end = suspect.start

    # What is left is short, or its signs have proved useless.
    with hooks():
        for stretch in history.stretches_before(end):
            history.go_to(stretch.start)
            if found := search(stretch):
                return found
    return None
