"""Lets a client follow a run instruction by instruction, and leave chosen instructions to run at full speed.

Whether an instruction is traced is fixed when it is translated. So each set of untraced instructions is given a number,
its *key*, under which Unicorn caches separate translations. Going back to an earlier set then translates nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from unicorn import UC_HOOK_CODE

from emu.cpu.unicorn_private import InstructionHook, UnicornPrivate

NEVER = 1 << 62  # a tick that no run reaches

_MOST_KEYS = 1000


class Follower(Protocol):
    """A client that is called before each traced instruction."""

    def on_instruction(self, engine: int, address: int, /) -> None:
        """Handle an instruction that is about to run. Unicorn calls this directly, so pass any error to `Cpu.fail`."""

    def on_translating(self, address: int) -> None:
        """Forget what is known of the instruction at `address`, which is being translated and may have changed."""

    def on_repeat(self, address: int) -> None:
        """Prepare for the last `on_instruction` to come again: the instruction is restarted, and runs only once."""


class Tracing:
    """Holds the followers, the set of instructions that they leave untraced, and an alarm at which to change that."""

    def __init__(self, private: UnicornPrivate, forget_code: Callable[[], None]) -> None:
        self.followers: list[Follower] = []
        self.hooked: dict[Follower, Callable[[], object]] = {}  # those that Unicorn calls, and how to unhook each
        self.untraced = self.next_untraced = frozenset[int]()  # the next one takes over in `prepare`
        self.alarm: tuple[int, Callable[[], None]] | None = None  # a tick, and what to call then
        self.cost = 0  # of all the tracing so far, in traced instructions
        self._is_suspended = False  # if so, no alarm rings, not even one that a client has set meanwhile
        self._private, self._forget_code = private, forget_code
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
        """Set aside the present followers, their untraced set and their alarm, until the `with` ends."""
        saved = self.followers, self.next_untraced, self.alarm, self._is_suspended
        self.unhook()
        self.followers, self.next_untraced, self.alarm, self._is_suspended = [], frozenset(), None, True
        try:
            yield
        finally:
            self.followers, self.next_untraced, self.alarm, self._is_suspended = saved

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
        """Hook any new followers, and select the translations for the untraced set. Call it before starting Unicorn."""
        if len(self.hooked) != len(self.followers):
            self.unhook()
            self.hooked = {follower: self._hook(follower, has_other_hooks) for follower in self.followers}
            self._forget_code()
        if len(self._keys) > _MOST_KEYS:
            self._keys.clear()
            self._forget_code()
        self.untraced = self.next_untraced if self.followers else frozenset()
        self._private.block_key.value = self._keys.setdefault(self.untraced, len(self._keys))

    def _hook(self, follower: Follower, has_other_hooks: bool) -> Callable[[], object]:
        """Hook a follower, and return the function that unhooks it."""

        def if_traced(engine: int, address: int) -> None:
            if address not in self.untraced:
                follower.on_instruction(engine, address)

        # An instruction with another hook, such as a breakpoint's, calls ours too, even if it is untraced.
        callback = if_traced if has_other_hooks else follower.on_instruction
        return self._private.add_native_hook(UC_HOOK_CODE, InstructionHook(callback))

    def unhook(self) -> None:
        """Remove the followers' hooks. `prepare` adds those that are still wanted."""
        if self.hooked:
            for remove in self.hooked.values():
                remove()
            self.hooked = {}
            self._forget_code()
