"""The CPU as its clients see it: `Core`, which runs code, with hooks that call back when the code does something.

Add a hook only between runs. Each method that adds one returns an ExitStack, and closing that removes the hook.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager

from unicorn import unicorn_const as uc

from emu.cpu import jit
from emu.cpu.core import Core, Motherboard
from emu.cpu.profile_counters import Marking, ProfileCounters
from emu.cpu.tracing import Follower
from emu.x86.addresses import MEMORY_SIZE

_LONGEST_STORE = 8  # bytes, by the FPU


class Cpu(Core):
    """An x86 CPU in real mode with its memory, which can be run, saved, restored and watched."""

    def __init__(self, board: Motherboard) -> None:
        super().__init__(board)
        self._is_observed = True

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        """Silence the hooks and the present followers until the `with` ends. This is for a run that will be undone."""
        self._is_observed = False
        try:
            with self.tracing.suspended():
                yield
        finally:
            self._is_observed = True

    # Tracing

    def follow(self, follower: Follower) -> ExitStack:
        """Call the follower before each instruction. This is several times faster than `on_instructions`."""
        return self.tracing.add(follower)

    def set_untraced(self, addresses: frozenset[int]) -> None:
        """Run the instructions at these addresses at full speed, unseen by any follower, from the next one on.

        A hook may call this. It is not part of a snapshot.
        """
        self.tracing.next_untraced = addresses
        self._limit_unicorn(0)

    def set_alarm(self, tick: int, callback: Callable[[], None]) -> None:
        """Call back once, between instructions and with `regs` current, when `ticks` has reached `tick`.

        It replaces any earlier alarm. A hook may call this. It is not part of a snapshot.
        """
        self.tracing.alarm = tick, callback
        self._limit_unicorn(max(tick - self.ticks, 0))

    # Hooks

    def _hook(self, kind: int, callback: Callable[..., None], span: range, reach_before: int = 0) -> ExitStack:
        """Add one of Unicorn's hooks, and note its span for the translator. Closing the result removes it.

        Unicorn matches a store by its first byte, so a write hook must start `reach_before` bytes before its span.
        """
        removal = ExitStack()
        self.tracing.unhook()  # so that followers come last, and are skipped if this hook stops the run
        handle = self._engine.hook_add(kind, callback, begin=max(span.start - reach_before, 0), end=span[-1])
        spans = {
            uc.UC_HOOK_CODE: self.translator.hooked_code,
            uc.UC_HOOK_BLOCK: self.translator.hooked_blocks,
            uc.UC_HOOK_MEM_WRITE: self.tlb.watched,
        }[kind]
        spans.append(span)
        self.forget_code()  # hooks miss code that is already translated (Unicorn's issue 2200)
        removal.callback(self.forget_code)
        removal.callback(spans.remove, span)
        removal.callback(self._engine.hook_del, handle)
        return removal

    def on_instructions(self, callback: Callable[[int], None], span: range = range(MEMORY_SIZE)) -> ExitStack:
        """Call back with the address of each instruction in `span`, before it runs but after `ticks` has counted it."""

        def hook(_: object, address: int, *__: object) -> None:
            is_rerun = self._rerun_tick and self._rerun_tick == self.ticks
            if self._is_observed and not is_rerun:
                callback(address)
                self.count_callback()

        return self._hook(uc.UC_HOOK_CODE, hook, span)

    def on_reaching(self, addresses: Collection[int], callback: Callable[[int], None]) -> ExitStack:
        """Call back before the instruction at each of these addresses."""
        removal = ExitStack()
        for address in set(addresses):
            removal.enter_context(self.on_instructions(callback, range(address, address + 1)))
        return removal

    def on_arrival(self, address: int, callback: Callable[[], None]) -> ExitStack:
        """Call back, with `regs` current, when a call, jump or return lands on `address`.

        It also fires when a run resumes there, so to count arrivals, compare `ticks`.
        """
        counter = self._counter

        def hook(*_: object) -> None:
            if self._is_observed and counter.done < counter.limit:  # at the limit, the block will not run yet
                self.fetch_regs()
                callback()
                if counter.done:  # counting may end the run, which must first have made some progress
                    self.count_callback()

        return self._hook(uc.UC_HOOK_BLOCK, hook, range(address, address + 1))

    def on_write(self, span: range, callback: Callable[[int, int, int], None]) -> ExitStack:
        """Call back with (address, size, value) just before the guest writes any byte of `span`."""

        def hook(_: object, __: int, address: int, size: int, value: int, ___: object) -> None:
            self.mend_flags()
            self.count_callback()
            if address + size > span.start:
                if self._is_observed:
                    self._call_or_fail(callback, address, size, value)
            elif self.translator.inliner:
                # A near miss. Unicorn leaves a page slow after a store that a hook covers, even in the JIT's alias.
                self._private.speed_up_stores(jit.ALIAS + address)

        return self._hook(uc.UC_HOOK_MEM_WRITE, hook, span, reach_before=_LONGEST_STORE - 1)

    @contextmanager
    def profile_counters(self, mark: Callable[[int], Marking], uses_jit: bool) -> Iterator[ProfileCounters]:
        """Count how often each instruction runs, until the `with` ends. This cannot be nested."""
        counters = ProfileCounters(self._private, mark, self.regs.ss, self.regs.sp, uses_jit)
        self.translator.profile_counters = counters
        self.forget_code()
        try:
            with ExitStack() if uses_jit else self._hook(uc.UC_HOOK_CODE, counters.visit, range(MEMORY_SIZE)):
                yield counters
        finally:
            self.translator.profile_counters = None
            self.forget_code()
