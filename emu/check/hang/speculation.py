"""Runs the CPU ahead with no input and with time standing still, and then puts everything back.

A speculative run gives up as soon as anything but the registers and memory could decide what the program does. So
whatever it sees is what the real run would do too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from emu import signals
from emu.cpu import NEVER
from emu.events import Event
from emu.findings import Fault
from emu.host.library import HostRoutine, library_of
from emu.pc.interrupts import FIRST_IRQ_VECTOR, MOUSE_IRQ, ROM_SEGMENT, TIMER_IRQ
from emu.pc.machine import Machine
from emu.pc.video import VIDEO_MEMORY
from emu.x86.addresses import linear
from emu.x86.decode import UNKNOWN, Instruction, Register, decode
from emu.x86.effects import effects_of
from emu.x86.registers import SEGMENTS, Flag

# Effort is counted in instructions, of which about 150 run in a microsecond.
_EFFORT_OF_WORK = 12  # see `Machine.charge`
_EFFORT_OF_STARTING = 3_000

_WATCHED_CALLS = 1_000  # the screen is compared after each of this many services, as it may change and change back
_WRITE_TO_HANDLE = (0x21, 0x40)
# By interrupt and AH. These only print, draw or wait, and so a loop learns nothing from them.
_OUTPUT_SERVICES = {
    *((0x10, function) for function in (0x00, 0x01, 0x02, 0x05, 0x06, 0x07, 0x09, 0x0A, 0x0C, 0x0E, 0x13)),
    *((0x21, function) for function in (0x02, 0x06, 0x09)),
    *((0x29, function) for function in range(256)),
    (0x15, 0x86),
    _WRITE_TO_HANDLE,
}
# These use state that lies outside the registers and memory. The FPU's instructions are all unknown.
_UNPROVABLE = (UNKNOWN, "in", "out", "ins", "outs")
_MAY_ENABLE_INTERRUPTS = ("sti", "popf", "iret", "int", "int3")  # the BIOS enables them while it waits

Entry = TypeVar("Entry")


class Inconclusive(Exception):
    """The program ended, or did something that its registers and memory alone do not decide."""


def _only_prints(routine: HostRoutine) -> bool:
    """Return whether a library routine takes arguments and gives nothing back."""
    fills_buffer = any(argument.points_to == "room" for argument in routine.arguments)
    return bool(routine.arguments) and not (routine.outputs or fills_buffer)


class _Log(Generic[Entry]):
    """Follows the CPU, and keeps a note on each instruction."""

    def __init__(self, note: Callable[[int], Entry]) -> None:
        self.entries: list[Entry] = []
        self._note = note

    def on_instruction(self, _: int, address: int) -> None:
        self.entries.append(self._note(address))

    def on_translating(self, address: int) -> None:
        """Do nothing, as the log keeps nothing that depends on the code."""

    def on_repeat(self, address: int) -> None:
        del self.entries[-1:]


class SpeculativeRun:
    """A run ahead of the present. Make one with `speculate`. Any method that runs the CPU may raise Inconclusive."""

    def __init__(self, machine: Machine, must_stop: Callable[[], bool]) -> None:
        self.machine = machine
        self.library = library_of(machine)
        self.code: dict[int, Instruction] = {}  # by address, each instruction that has run since `reset_code`
        self.handled_irqs = _handled_irqs(machine)
        self.interrupts_may_be_on = bool(machine.regs.flags & Flag.IF)  # at any moment so far
        self.has_changed_screen = False
        self._host_calls = 0
        self._must_stop = must_stop
        self._first_tick, self._first_work, self._runs = machine.cpu.ticks, machine.work, 0
        self._time_dependences = machine.cpu.time_dependences  # this rises at each poll or look at the time
        self._screen, self._written = bytes(machine.video.visible_memory()), dict(machine.console.written)
        self._is_provable = True  # until the code does something whose effects are not all in registers and memory

    @property
    def effort(self) -> int:
        """What this run has cost so far, in instructions."""
        ticks, work = self.machine.cpu.ticks - self._first_tick, self.machine.work - self._first_work
        return ticks + _EFFORT_OF_WORK * work + _EFFORT_OF_STARTING * self._runs

    @property
    def has_printed(self) -> bool:
        return self.machine.console.written != self._written

    def may_reach_screen(self) -> bool:
        """Return whether `code` might address the screen's memory itself, and not through a service."""
        if any(linear(self.machine.regs.value_of(name), 0xFFFF) >= VIDEO_MEMORY.start for name in SEGMENTS):
            return True
        written = (place for instruction in self.code.values() for place in effects_of(instruction).writes)
        return any(isinstance(place, Register) and place.name in SEGMENTS for place in written)

    def may_read_screen(self) -> bool:
        """Return whether `code` might learn what is on the screen, by itself or through a library routine."""
        routines = self.library.routines if self.library else {}
        called = (routines.get(address) for address, one in self.code.items() if one.mnemonic == "int3")
        return not all(map(_only_prints, filter(None, called))) or self.may_reach_screen()

    def run(self, count: int) -> None:
        """Run exactly `count` instructions."""
        machine, cpu = self.machine, self.machine.cpu
        end = cpu.ticks + count
        while cpu.ticks < end:
            self._runs += 1
            try:
                has_halted = cpu.run(end - cpu.ticks)  # and then goes on, as if an interrupt had come
            except Fault:
                raise Inconclusive from None
            signals.held.raise_waiting()
            self._look_at_screen()
            has_ended = machine.process.exit_code is not None or (has_halted and not machine.regs.flags & Flag.IF)
            wants_input = machine.blocked or cpu.time_dependences != self._time_dependences
            if has_ended or wants_input or not self._is_provable or self._may_be_interrupted() or self._must_stop():
                raise Inconclusive

    def _may_be_interrupted(self) -> bool:
        """Return whether a handler of the program's might have run by now, had time been passing.

        No port has been used, so the interrupt controller is as it was at the start.
        """
        pic = self.machine.pic
        for irq in self.handled_irqs:
            is_masked = pic.mask & (1 << irq)
            is_held_up = pic.in_service & ((2 << irq) - 1)  # by an unacknowledged IRQ with this number or a lower one
            if not (is_masked or is_held_up):
                return self.interrupts_may_be_on
        return False

    @contextmanager
    def logging(self, note: Callable[[int], Entry]) -> Iterator[list[Entry]]:
        """Give a list that gets a note on each instruction. `note` is called with its address, before it runs."""
        log = _Log(note)
        with self.machine.cpu.follow(log):
            yield log.entries

    def reset_code(self) -> None:
        """Empty `code`. Each instruction is listed as it is translated again, which costs nothing while it runs."""
        self.code = {}
        self.machine.cpu.forget_code()  # this flushes the TLB too, so a look at the BIOS's variables is noticed again

    @contextmanager
    def intercepting(self) -> Iterator[None]:
        """Observe the machine in place of everyone else, since what happens here is not part of the run."""
        machine = self.machine
        with (
            machine.cpu.unobserved(),
            _only_observers(machine.before_interrupt, self._before_interrupt),
            _only_observers(machine.after_host_call, self._after_host_call),
            _only_observers(machine.cpu.translating, self._on_translating),
            _only_observers(machine.cpu.host_wrote),
            _only_observers(machine.drive.changed),  # standard output may be a file
        ):
            yield

    def _on_translating(self, address: int) -> None:
        """List an instruction that is about to run for the first time, and see whether it rules out a proof."""
        instruction = decode(self.machine.memory, address)
        is_rewritten = self.code.setdefault(address, instruction) != instruction
        if is_rewritten or instruction.mnemonic in _UNPROVABLE or address >= linear(ROM_SEGMENT):
            self._is_provable = False
        if instruction.mnemonic in _MAY_ENABLE_INTERRUPTS:
            self.interrupts_may_be_on = True

    def _before_interrupt(self, number: int) -> None:
        """Give up at any service that does more than print, draw or wait."""
        regs = self.machine.regs
        service = number, regs.ah
        is_to_a_file = service == _WRITE_TO_HANDLE and not self.machine.files.is_console(regs.bx)
        if (service not in _OUTPUT_SERVICES or is_to_a_file) and not self.machine.vectors.hooked(number):
            raise Inconclusive

    def _after_host_call(self) -> None:
        self._host_calls += 1
        if self._host_calls < _WATCHED_CALLS:
            self._look_at_screen()

    def _look_at_screen(self) -> None:
        self.has_changed_screen = self.has_changed_screen or self.machine.video.visible_memory() != self._screen


@contextmanager
def speculate(machine: Machine, must_stop: Callable[[], bool]) -> Iterator[SpeculativeRun]:
    """Give a speculative run from the present moment, and come back to that moment afterwards."""
    now = machine.save()
    machine.blocked, machine.console.stdin, machine.clock.skips_sleeps = None, None, True
    machine.keyboard.flush()
    machine.work = -NEVER  # so that the host's work never reaches the limit that cuts a run short
    ahead = SpeculativeRun(machine, must_stop)
    try:
        with signals.held, ahead.intercepting():
            ahead.reset_code()
            yield ahead
    finally:
        machine.restore(now)


def _handled_irqs(machine: Machine) -> set[int]:
    """Return the hardware interrupts that would run some of the program's own code."""
    irqs = {irq for irq in range(8) if machine.vectors.hooked(FIRST_IRQ_VECTOR + irq)}
    if machine.timer.hooked:  # perhaps through INT 1Ch
        irqs.add(TIMER_IRQ)
    if machine.mouse.hooked:  # through the driver
        irqs.add(MOUSE_IRQ)
    return irqs


@contextmanager
def _only_observers(event: Event[Any], *observers: Callable[..., object]) -> Iterator[None]:
    """Give an event these observers in place of its own, until the `with` ends."""
    others, event.observers = event.observers, observers
    try:
        yield
    finally:
        event.observers = others
