"""Calls the checkers before each instruction of a run, as Valgrind calls its tools.

When an instruction is first reached, it is *instrumented*: the tracer decodes it, and each checker adds the callbacks
that it needs. From then on, the tracer only makes those callbacks. That is still slow, so `budget.py` has it *skip* hot
code: a region of instructions runs with no hook until any other is reached, and the checkers then catch up.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, ClassVar

from emu.check.program_source import ProgramSource
from emu.check.skips import Region, Skip
from emu.check.trail import (
    INTERRUPT,
    NO_INSTRUCTION,
    TRACKED_REGISTERS,
    TRAIL_LENGTH,
    Callback,
    Instrumented,
    Trail,
    Unseen,
)
from emu.cpu import Cpu
from emu.cpu.live import CX, INDEX, SP, SS
from emu.events import Event
from emu.findings import Finding, Kind
from emu.pc.device import Device
from emu.pc.machine import Machine
from emu.pc.video import VIDEO_MEMORY
from emu.reference.services import Service
from emu.replay.call_stack import INTERRUPT_FRAME
from emu.x86.decode import UNKNOWN, Instruction, MemoryOperand, decode
from emu.x86.effects import Place
from emu.x86.registers import Registers

_REGIONS_KEPT = 500
_SCREEN_PASSES = 256  # of a `rep` within video memory, one in so many is checked


class Checker:
    """Watches a run through its tracer. A subclass overrides whichever of the empty methods it needs."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.source, self.trail = tracer, tracer.source, tracer.trail
        self.machine: Machine = tracer.machine
        self.cpu: Cpu = self.machine.cpu
        self.memory: bytearray = self.cpu.memory
        self.words = self.cpu.words  # the registers, by the indexes in `cpu/live.py`. They are always current
        self.regs: Registers = self.cpu.regs  # the same by name. In a callback, they are stale until `cpu.fetch_regs()`
        tracer.checkers.append(self)
        tracer.resumed.subscribe(self.after_skip)

    def instrument(self, traced: Instrumented) -> None:
        """Add callbacks to an instruction that has been reached for the first time."""

    def instrument_values(self, traced: Instrumented) -> None:
        """Add callbacks that check values. They are made only for an instruction that is as it was assembled."""

    def after_skip(self, skip: Skip) -> None:
        """Drop whatever some untraced code may have made stale."""

    def forget(self) -> None:
        """Drop all that is known so far, and assume that all was well."""

    def finding(self, kind: Kind, wording: str, hint: str, address: int | None = None, **fields: Any) -> Finding:
        """Return a finding at this moment. It is about the present instruction, unless another `address` is given."""
        return Finding(kind, wording, hint, address or self.tracer.instruction.address, self.tracer.tick, **fields)

    def report(self, kind: Kind, wording: str, hint: str, address: int | None = None, **fields: Any) -> None:
        """Make a finding, and report it at once."""
        self.tracer.found.emit(self.finding(kind, wording, hint, address, **fields))

    def place(self, address: int) -> str:
        """Return words such as "line 4" for an address, to go in a finding about the present instruction."""
        return self.source.place(address, self.tracer.instruction.address)


class StatefulChecker(Checker, Device):
    """A checker that remembers things. Its attributes are saved in checkpoints, so a replay finds the same again.

    To go back replaces them. A container that is named in `in_place` is refilled instead, so a callback may keep it.
    """

    unsaved: ClassVar[tuple[str, ...]] = ("tracer", "source", "trail", "words")
    in_place: ClassVar[tuple[str, ...]] = ()

    def __init__(self, tracer: Tracer) -> None:
        """Join the machine. Set the attributes before calling this, since it saves the state to start with."""
        Device.__init__(self, tracer.machine)
        Checker.__init__(self, tracer)
        tracer.machine.plug(self)
        tracer.subscriptions.callback(tracer.machine.devices.pop, self, None)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.unsaved += cls.in_place

    def save(self) -> dict[str, Any]:
        return {"attributes": super().save()} | {name: getattr(self, name).copy() for name in self.in_place}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state["attributes"])
        for name in self.in_place:
            container = getattr(self, name)
            container.clear()
            refill = container.update if isinstance(container, dict) else container.extend
            refill(state[name])


class _TracerState(StatefulChecker):
    """The part of the tracer that goes back in time."""

    in_place = ("trail",)

    def __init__(self, tracer: Tracer) -> None:
        self.seen: frozenset[Hashable] = frozenset()  # see `Tracer.was_seen`
        self.skip: Skip | None = None
        super().__init__(tracer)

    def forget(self) -> None:
        self.trail.clear()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.tracer.choose_hooks()


class Tracer:
    """Traces a machine from its present tick on. Make its checkers before the machine next runs."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.source = machine, ProgramSource(machine)
        self.words = machine.cpu.words
        self.trail = Trail(maxlen=TRAIL_LENGTH)
        self.subscriptions = ExitStack()  # to the machine's events; `close` ends them

        self.lost_track = Event[[]]()  # data or overwritten code has run, so nothing is known of values any more
        self.skipping, self.resumed = Event[[Skip]](), Event[[Skip]]()
        # `host_calls.py` emits these, for DOS, the BIOS and the library.
        self.before_service = Event[[Service]]()
        self.host_set = Event[[set[str], bool]]()  # the registers that it set, and whether there may be others
        self.host_stored = Event[[range]]()
        # The checkers emit these.
        self.found = Event[[Finding]]()
        self.deferred = Event[[Finding]]()  # it may be an idiom, so it is reported only if a crash follows

        self.checkers: list[Checker] = []
        self.traces_all = False
        self.region = lru_cache(_REGIONS_KEPT)(self._make_region)
        self._instrumented: dict[int, Instrumented] = {}
        self._state = _TracerState(self)
        self.on_instruction = self._make_hook()
        self.subscriptions.enter_context(machine.cpu.follow(self))
        self.subscriptions.enter_context(machine.after_irq.subscribe(self._after_irq))

    def close(self) -> None:
        """Leave the machine as if it had never been traced."""
        self.subscriptions.close()
        self.machine.cpu.set_untraced(frozenset())

    def forget(self) -> None:
        """Have every checker start afresh, because the machine was changed from outside."""
        self.resume()
        for checker in self.checkers:
            checker.forget()

    # For a callback

    @property
    def tick(self) -> int:
        """How many instructions ran before the present one."""
        return self.machine.cpu.ticks - 1

    @property
    def instruction(self) -> Instruction:
        """The present instruction, which is the one that was traced last."""
        return self.trail[-1].instruction

    @property
    def stack_top(self) -> int:
        """The linear address of SS:SP, before the present instruction runs."""
        return self.words[SS] * 16 + self.words[SP]

    def value_of(self, register: str) -> int:
        """Return what a register or a flag holds, before the present instruction runs."""
        if register in INDEX:
            return self.words[INDEX[register]]
        self.machine.cpu.fetch_regs()
        return self.machine.regs.value_of(register)

    # A mistake is named here by any values that tell it from others, such as its kind and its variable. That lets a
    # checker report it once, and not at each line that it affects.

    def was_seen(self, *mistake: Hashable) -> bool:
        return mistake in self._state.seen

    def note_seen(self, *mistake: Hashable) -> None:
        self._state.seen |= {mistake}

    def first_time(self, *mistake: Hashable) -> bool:
        """Note a mistake as seen, and return whether it was new."""
        if self.was_seen(*mistake):
            return False
        self.note_seen(*mistake)
        return True

    # Instrumenting

    def _instrument(self, address: int) -> Instrumented:
        """Decode the instruction at an address, and let each checker add its callbacks."""
        instruction = decode(self.machine.memory, address)
        is_as_written = instruction.mnemonic != UNKNOWN and self.source.is_as_written(instruction)
        traced = Instrumented(instruction, self.machine.memory[address : instruction.end], is_as_written)
        if traced.memory:
            traced.locate = self.locator(traced.memory[0])
        for checker in self.checkers:
            checker.instrument(traced)
        count = len(traced.callbacks)
        if is_as_written:
            for checker in self.checkers:
                checker.instrument_values(traced)
        else:
            traced.callbacks.append(lambda _: self.lost_track.emit())
        if instruction.repeat:
            traced.callbacks[count:] = [self._each_pass(traced, traced.callbacks[count:])]
        self._instrumented[address] = traced
        return traced

    def _each_pass(self, rep: Instrumented, callbacks: list[Callback]) -> Callback:
        """Return one callback for a `rep`, which makes the value checks of those passes that can teach them anything.

        The CPU comes back once more after the last pass, to find CX at 0. And video memory holds no variables, so
        there it is enough to check the first pass, the last, and a few between.
        """
        words, trail, locate_other = self.words, self.trail, self.locator(rep.memory[-1])

        def each_pass(at: int) -> None:
            is_first = len(trail) < 2 or trail[-2] is not rep
            is_on_screen = at in VIDEO_MEMORY and locate_other() in VIDEO_MEMORY
            is_due = words[CX] % _SCREEN_PASSES == 1 if is_on_screen else words[CX] > 0
            if is_first or is_due:
                for callback in callbacks:
                    callback(at)

        return each_pass

    def locator(self, memory: MemoryOperand) -> Callable[[], int]:
        """Return a function that gives an operand's linear address, for use in a callback."""
        words, segment, displacement = self.words, INDEX[memory.segment], memory.displacement
        match [INDEX.get(name) for name in memory.registers]:
            case []:
                offset = displacement & 0xFFFF
                return lambda: words[segment] * 16 + offset
            case [int(base)]:
                return lambda: words[segment] * 16 + (words[base] + displacement & 0xFFFF)
            case [int(base), int(index)]:
                return lambda: words[segment] * 16 + (words[base] + words[index] + displacement & 0xFFFF)

        def locate() -> int:  # by 32-bit registers, which `words` does not have
            self.machine.cpu.fetch_regs()
            return memory.address(self.machine.regs)

        return locate

    def add_callback(self, traced: Instrumented, operand: Place, callback: Callback) -> None:
        """Add a callback that is given the address of this operand, if that is in memory, even if it is the second."""
        if not isinstance(operand, MemoryOperand) or operand.base == traced.memory[0].base:
            traced.callbacks.append(callback)
        else:
            locate = self.locator(operand)
            traced.callbacks.append(lambda _: callback(locate()))

    # Skipping

    @property
    def is_skipping(self) -> bool:
        return self._state.skip is not None

    def _make_region(self, addresses: frozenset[int]) -> Region:
        return Region([self._instrumented.get(at) or self._instrument(at) for at in sorted(addresses)])

    def skip(self, region: Region) -> None:
        """Let a region run untraced from the next instruction on, until one outside it is reached."""
        self._state.skip = Skip(region, self.machine.cpu.ticks, self.machine.regs.copy())
        self.choose_hooks()
        self.skipping.emit(self._state.skip)

    def resume(self, address: int = 0) -> None:
        """End any skip, at the instruction at `address`, and let the checkers catch up. `regs` must be current."""
        if not self._state.skip:
            return
        skip, self._state.skip = self._state.skip.ended(self.machine.regs), None
        self.choose_hooks()
        way_out = skip.region.exits.get(address, NO_INSTRUCTION)
        self.trail.append(Unseen(way_out, skip.changed.intersection(TRACKED_REGISTERS), is_skip=True))
        if not skip.region.is_as_written:
            self.lost_track.emit()
        self.resumed.emit(skip)

    def trace_all(self, traces_all: bool) -> None:
        """Choose whether to trace even hot code. This is no part of a checkpoint, so it holds for replays too."""
        self.traces_all = traces_all
        self.choose_hooks()

    def choose_hooks(self) -> None:
        """Tell the CPU which instructions need no hook."""
        skip = self._state.skip
        self.machine.cpu.set_untraced(skip.region.addresses if skip and not self.traces_all else frozenset())

    # What the CPU calls

    def _make_hook(self) -> Callable[[int, int], None]:
        """Return `on_instruction`. It is a closure, since looking up attributes would cost a tenth of the speed."""
        state, cpu, instrumented, remember = self._state, self.machine.cpu, self._instrumented, self.trail.append

        def on_instruction(_: int, address: int) -> None:
            try:
                if state.skip:
                    if address in state.skip.region.addresses and not self.traces_all:
                        return
                    cpu.fetch_regs()
                    self.resume(address)
                traced = instrumented.get(address) or self._instrument(address)
                remember(traced)
                locate = traced.locate
                at = locate() if locate else 0
                for callback in traced.callbacks:
                    callback(at)
            except BaseException as error:
                cpu.fail(error)

        return on_instruction

    def on_translating(self, address: int) -> None:
        """Drop what is known of an instruction whose bytes have changed."""
        traced = self._instrumented.get(address)
        if traced and not self.machine.memory.startswith(traced.code, address):
            del self._instrumented[address]
            self.region.cache_clear()

    def on_repeat(self, address: int) -> None:
        """Have the next `on_instruction` at this address do nothing, since the CPU is starting the same one afresh."""
        if not self.is_skipping and (traced := self._instrumented.get(address)):
            callbacks = traced.callbacks

            def put_back(_: int) -> None:
                traced.callbacks = callbacks
                self.trail.pop()

            traced.callbacks = [put_back]

    def _after_irq(self, _: int) -> None:
        """Note a hardware interrupt in the trail. It ends a skip, unless its handler is being skipped too."""
        skip, regs = self._state.skip, self.machine.regs
        if skip and regs.pc not in skip.region.addresses:
            self.resume()
        if not self.is_skipping:
            self.trail.append(INTERRUPT)
        self.host_stored.emit(range(regs.stack_top, regs.stack_top + INTERRUPT_FRAME))
