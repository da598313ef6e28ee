"""Lets a client follow a run instruction by instruction, and leave chosen instructions to run at full speed.

Whether an instruction calls back is decided when it is translated. Each set of untraced instructions has
translations of its own, which Unicorn tells apart by a key, so going back to an earlier set translates nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from emu.cpu.unicorn_private import UnicornPrivate

NEVER = 1 << 62  # a tick that no run reaches

_MOST_KEYS = 1000


class Follower(Protocol):
    """A client that hears of each traced instruction."""

    def on_instruction(self, engine: int, address: int, /) -> None:
        """Hear that an instruction is about to run. Unicorn calls this directly, so pass any error to `Cpu.fail`."""

    def on_translating(self, address: int) -> None:
        """Hear that the instruction at `address` may have changed."""

    def on_repeat(self, address: int) -> None:
        """Hear that the next `on_instruction` will be for the same execution as the last."""


class Tracing:
    """Holds the followers, the set of instructions that they leave untraced, and an alarm at which to change that."""

    def __init__(self, private: UnicornPrivate, hooks_changed: Callable[[], None]) -> None:
        self.followers: list[Follower] = []
        self.hooked: dict[Follower, Callable[[], object]] = {}  # each with the function that unhooks it
        self.untraced = self.next_untraced = frozenset[int]()  # the next takes over when Unicorn is next started
        self.alarm: tuple[int, Callable[[], None]] | None = None  # a tick, and what to call then
        self.cost = 0  # of all the tracing so far, in traced instructions
        self._is_suspended = False  # if so, no alarm rings: a restore may have set one again
        self._private, self._hooks_changed = private, hooks_changed
        self._keys: dict[frozenset[int], int] = {}

    def add(self, follower: Follower) -> ExitStack:
        """Add a follower, until the result is closed."""
        self.followers.append(follower)
        removal = ExitStack()
        removal.callback(self.unhook)
        removal.callback(self.followers.remove, follower)
        return removal

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Set aside the present followers, with their untraced set and their alarm."""
        saved = self.followers, self.next_untraced, self.alarm
        self.unhook()
        self.followers, self.next_untraced, self.alarm = [], frozenset(), None
        was_suspended, self._is_suspended = self._is_suspended, True
        try:
            yield
        finally:
            self._is_suspended = was_suspended
            self.followers, self.next_untraced, self.alarm = saved

    def is_traced(self, address: int) -> bool:
        return bool(self.hooked) and address not in self.untraced

    @property
    def alarm_tick(self) -> int:
        return self.alarm[0] if self.alarm and not self._is_suspended else NEVER

    def ring_alarm(self, tick: int) -> None:
        """Call the alarm's function if it is due."""
        while self.alarm and self.alarm_tick <= tick:
            (_, callback), self.alarm = self.alarm, None
            callback()

    def prepare(self, has_other_hooks: bool) -> None:
        """Set the hooks and the key, before Unicorn is started."""
        if len(self.hooked) != len(self.followers):
            self.unhook()
            self.hooked = {follower: self._hook(follower, has_other_hooks) for follower in self.followers}
            self._hooks_changed()
        if len(self._keys) > _MOST_KEYS:
            self._keys.clear()
            self._hooks_changed()
        self.untraced = self.next_untraced if self.followers else frozenset()
        self._private.block_key.value = self._keys.setdefault(self.untraced, len(self._keys))

    def _hook(self, follower: Follower, has_other_hooks: bool) -> Callable[[], object]:
        """Hook a follower, and return the function that unhooks it."""

        def if_traced(engine: int, address: int) -> None:
            if address not in self.untraced:
                follower.on_instruction(engine, address)

        # An instruction that calls one code hook, such as a breakpoint's, calls them all.
        return self._private.hook_instructions(if_traced if has_other_hooks else follower.on_instruction)

    def unhook(self) -> None:
        """Remove the followers' hooks. `prepare` adds those that are still wanted."""
        if self.hooked:
            for remove in self.hooked.values():
                remove()
            self.hooked = {}
            self._hooks_changed()
