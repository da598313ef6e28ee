"""Questions about what has already happened, answered by replaying it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from emu.cpu import little_endian
from emu.cpu.registers import LAYOUT
from emu.debug.breakpoints import Goals, Hit, Point, Scanner
from emu.debug.callstack import backtrace, own_place
from emu.debug.disassembly import registers_written
from emu.debug.expressions import Expression
from emu.history import History

REGISTER_SEARCH_LIMIT = 2_000_000  # instructions; each costs a call into Python


@contextmanager
def excursion(history: History) -> Iterator[None]:
    """Come back to this moment afterwards."""
    now = history.machine.save()
    try:
        yield
    finally:
        history.machine.restore(now)


def last_hit(history: History, points: list[Point], goals: Goals, give_up: Callable[[], bool]) -> Hit | None:
    """The latest hit before now. The machine is left at the start of the last stretch searched."""
    machine, hits = history.machine, list[Hit]()

    def note(hit: Hit) -> bool:
        hits[:] = [hit] if hit.tick < now else hits
        return False

    now = machine.cpu.ticks
    scanner = Scanner(history, points, goals, note)
    with scanner.armed():
        for stretch in history.stretches_before(now):
            history.go_to(stretch.start)
            scanner.refresh()
            history.replay_to(stretch.stop, lambda: scanner.check_watches(machine.cpu.ticks - 1))
            if hits or give_up():
                history.go_to(stretch.start)
                break
    return hits[0] if hits else None


def last_memory_write(history: History, span: range) -> tuple[int, bool] | None:
    """The tick of the last write, and whether it came from outside the program."""
    machine, cpu = history.machine, history.machine.cpu
    found: list[tuple[int, bool]] = []
    known = bytearray()

    def compare(tick: int, from_outside: bool) -> None:
        if not machine.memory.startswith(known, span.start):
            known[:] = machine.memory[span.start : span.stop]
            found.append((tick, from_outside))

    def on_write(address: int, size: int, value: int) -> None:
        found[:] = [(cpu.ticks - 1, False)]
        for at, byte in enumerate(little_endian(value, size), address):
            if at in span:
                known[at - span.start] = byte

    with excursion(history), cpu.on_write(span, on_write):
        for stretch in history.stretches_before(cpu.ticks):
            history.go_to(stretch.start)
            known[:] = machine.memory[span.start : span.stop]
            machine.after_host_call = lambda: compare(cpu.ticks - 1, False)
            history.on_pin = lambda: compare(cpu.ticks, True)
            history.replay_to(stretch.stop)
            machine.after_host_call = history.on_pin = None
            if found:
                break
    return found[-1] if found else None


def last_register_write(history: History, register: Expression) -> tuple[int, bool] | None:
    """As `last_memory_write`, within the last REGISTER_SEARCH_LIMIT instructions."""
    machine, cpu = history.machine, history.machine.cpu
    offset, size = LAYOUT.get(register.register, (0, 0))
    overlapping = {
        name for name, (start, length) in LAYOUT.items() if start < offset + size and offset < start + length
    }
    writers: dict[int, bool] = {}
    found: list[tuple[int, bool]] = []
    value = 0

    def compare(tick: int, from_outside: bool) -> None:
        nonlocal value
        if register.value() != value:
            value = register.value()
            found[:] = [(tick, from_outside)]

    def observe(address: int) -> None:
        cpu.fetch_regs()
        compare(cpu.ticks - 2, False)
        if address not in writers:
            writers[address] = not overlapping.isdisjoint(registers_written(machine, address))
        if writers[address]:  # even if the value stays the same
            found[:] = [(cpu.ticks - 1, False)]

    end, window = cpu.ticks, 256
    earliest = max(history.start, end - REGISTER_SEARCH_LIMIT)
    with excursion(history):
        while end > earliest and not found:
            start = max(earliest, end - window)
            history.go_to(start)
            value = register.value()
            history.before_pin = lambda: compare(cpu.ticks - 1, False)
            history.on_pin = lambda: compare(cpu.ticks, True)
            with cpu.on_instructions(observe):
                history.replay_to(end)
            history.before_pin = history.on_pin = None
            compare(end - 1, False)
            end, window = start, window * 4
    return found[0] if found else None


def actor_at(history: History, tick: int) -> tuple[str, int]:
    """The routine that was running, and the address of the program's own instruction under way."""
    with excursion(history):
        history.go_to(tick)
        frames = backtrace(history.machine)
        return frames[0].routine if frames else "the program", own_place(history.machine)
