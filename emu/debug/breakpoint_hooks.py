"""The hooks that notice breakpoints and watchpoints, running forwards or in a replay."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from emu.debug.breakpoints import Point
from emu.debug.guest_memory import within_window
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.replay.last_write import register_signs
from emu.replay.reverse_search import CheckIn, Signs, latest
from emu.x86.addresses import little_endian
from emu.x86.decode import decode

_INT_SIZE = 2

Goals = dict[int, Callable[[], bool]]  # addresses that a command is making for, each with its own condition


class Hit(NamedTuple):
    """A moment at which a breakpoint, a watchpoint or a command's own goal was met."""

    tick: int  # the moment before the instruction concerned
    point: Point | None  # None for a goal
    old: bytes = b""
    new: bytes = b""

    @property
    def is_watch(self) -> bool:
        return bool(self.point and self.point.is_watch)


@dataclass
class Visits:
    """Where the hooks last looked, as (address, tick), so that resuming at a breakpoint does not hit it again."""

    instruction: tuple[int, int] | None = None
    interrupt: tuple[int, int] | None = None


class BreakpointHooks:
    """Watches the running machine for points and goals, and asks `on_hit` whether to stop at each hit."""

    def __init__(
        self, history: History, points: list[Point], goals: Goals, on_hit: Callable[[Hit], bool], visits: Visits
    ) -> None:
        self._history, self._machine = history, history.machine
        self._points = [point for point in points if point.enabled]
        self._by_address: dict[int, list[Point]] = defaultdict(list)
        for point in self._points:
            for address in point.addresses:
                self._by_address[address].append(point)
        self._goals, self._on_hit, self._visits = goals, on_hit, visits
        self.stop: Hit | None = None  # the first hit that `on_hit` has chosen to stop at
        self._values: dict[Point, bytes] = {}
        self.refresh()

    def refresh(self) -> None:
        """Read the watched values afresh. Call this after going to another moment."""
        self._values = {point: point.read(self._machine) for point in self._points if point.is_watch}

    @contextmanager
    def armed(self) -> Iterator[None]:
        """Keep the hooks set for as long as the `with` lasts."""
        machine, cpu = self._machine, self._machine.cpu
        with ExitStack() as hooks:
            if addresses := {*self._goals, *self._by_address}:
                hooks.enter_context(cpu.on_reaching(addresses, self._on_reach))
            for point in self._values:
                if point.span:
                    hooks.enter_context(cpu.on_write(point.span, self._on_write))
                else:
                    hooks.enter_context(cpu.on_instructions(self._on_instruction))
            if any(point.span and within_window(point.span) for point in self._values):
                hooks.enter_context(machine.planes.stored.subscribe(self._after_hidden_write))
            if any(point.interrupt is not None for point in self._points):
                hooks.enter_context(machine.before_interrupt.subscribe(self._on_interrupt))
                hooks.enter_context(machine.after_irq.subscribe(self._on_irq))
            if self._values:
                hooks.enter_context(machine.after_host_call.subscribe(self._after_hidden_write))
                hooks.enter_context(self._history.before_pin.subscribe(self._after_hidden_write))
                hooks.enter_context(self._history.after_pin.subscribe(self.refresh))
            yield

    def check_watches(self, tick: int) -> bool:
        """Report each watched value that has changed, as of this tick. Return whether to stop."""
        stop = False
        for point, old in self._values.items():
            if (new := point.read(self._machine)) != old:
                self._values[point] = new
                has_changed_mode = point.span and len(new) != len(old)  # the planes have come or gone
                if not has_changed_mode:
                    stop |= self._report([Hit(tick, point, old, new)])
        return stop

    def check_breakpoints(self, address: int, tick: int) -> bool:
        """Report each breakpoint that applies here, and then any goal. Return whether to stop."""
        if not self._is_new_visit(address, tick):
            return False
        stop = self._report([Hit(tick, point) for point in self._by_address.get(address, [])])
        return stop or (address in self._goals and self._goals[address]() and self._report([Hit(tick, None)]))

    def _is_new_visit(self, address: int, tick: int) -> bool:
        """Note that the program is at an address, and return whether it has only just come there."""
        last, self._visits.instruction = self._visits.instruction, (address, tick)
        if last == (address, tick - 1):
            return not decode(self._machine.memory, address).repeat  # all passes of a `rep` are one visit
        return last != (address, tick)

    def _report(self, hits: list[Hit]) -> bool:
        """Give `on_hit` each of the hits whose condition holds, and return whether to stop."""
        stops = [hit for hit in hits if (not hit.point or hit.point.applies()) and self._on_hit(hit)]
        self.stop = self.stop or next(iter(stops), None)
        return bool(stops)

    def _on_reach(self, address: int) -> None:
        self._machine.cpu.fetch_regs()
        if self.check_breakpoints(address, self._machine.cpu.ticks - 1):
            self._machine.pause(before=True)

    def _report_interrupt(self, number: int, tick: int) -> bool:
        return self._report([Hit(tick, point) for point in self._points if point.interrupt == number])

    def _on_interrupt(self, number: int) -> bool:
        address, tick = self._machine.regs.pc - _INT_SIZE, self._machine.cpu.ticks - 1
        last, self._visits.interrupt = self._visits.interrupt, (address, tick)
        return last != (address, tick) and self._report_interrupt(number, tick)

    def _on_irq(self, number: int) -> None:
        if self._report_interrupt(number, self._machine.cpu.ticks):
            self._machine.pause()

    def _on_write(self, address: int, size: int, value: int) -> None:
        """End the slice after a store that is about to change watched memory. The caller then checks the watches."""
        if not self._machine.memory.startswith(little_endian(value, size), address):
            self._machine.cpu.stop_within(0)

    def _on_instruction(self, _: int) -> None:
        self._machine.cpu.fetch_regs()
        this_tick = self._machine.cpu.ticks - 1
        if self.check_watches(this_tick - 1):  # the change is the previous instruction's
            self._machine.pause(before=True)

    def _after_hidden_write(self, *_: object) -> None:
        """Check the watches after a write that the CPU's hooks do not see: the host's, or one to the planes."""
        if self.check_watches(self._machine.cpu.ticks - 1):
            self._machine.pause()


def _signs(machine: Machine, points: list[Point], goals: Goals) -> Signs | None:
    """Return what a quick replay can look for in place of these points, or None if one of them needs the hooks."""
    addresses = {*goals, *(address for point in points for address in point.addresses)}
    watches = [point for point in points if point.is_watch]
    spans = [point.span for point in watches if point.span]
    registers = [point.expression.register for point in watches if point.expression and not point.span]
    if any(point.interrupt is not None for point in points) or not all(registers) or any(map(within_window, spans)):
        return None
    writers = [register_signs(machine, register).instruction for register in registers]
    return Signs(
        instruction=lambda address: address in addresses or any(writes and writes(address) for writes in writers),
        stores=spans,
        value=lambda: [point.read(machine) for point in watches],
    )


def last_hit(history: History, points: list[Point], goals: Goals, check_in: CheckIn) -> Hit | None:
    """Return the latest hit before now that is one to stop at. This moves the machine."""
    machine, points = history.machine, [point for point in points if point.enabled and not point.message]
    now, visits = machine.cpu.ticks, Visits()
    found: Hit | None = None

    def note(hit: Hit) -> bool:
        nonlocal found
        is_goal_at_a_point = not hit.point and found and found.tick == hit.tick
        if hit.tick < now and not is_goal_at_a_point and (not hit.point or hit.point.chooses(hit.tick)):
            found = hit
        return False

    def check_leap() -> None:
        """Check for a breakpoint where a `call` command was typed. That instruction never ran, so no hook saw it."""
        if history.leaps_from(machine.cpu.ticks - 1):
            point_hooks.check_breakpoints(machine.regs.pc, machine.cpu.ticks - 1)

    def search(window: range) -> Hit | None:
        """Replay a window of ticks with the hooks set, and return its last hit."""
        nonlocal found

        def after_slice() -> None:
            point_hooks.check_watches(machine.cpu.ticks - 1)
            check_in(window.stop)

        start, found = window.start, None
        visits.instruction = visits.interrupt = None
        if decode(machine.memory, machine.regs.pc).repeat and start > history.start:
            history.go_to(start - 1)  # which shows whether the `rep` begins here
        point_hooks.refresh()
        with history.before_pin.subscribe(check_leap):
            history.replay_to(window.stop, after_slice)
        return found if found and found.tick >= start else None

    if not goals and not points:
        return None
    point_hooks = BreakpointHooks(history, points, goals, note, visits)
    return latest(history, _signs(machine, points, goals), point_hooks.armed, search, check_in)
