"""The debugger. Its operations return values and do no I/O, so that any client can show them.

Places and expressions are given as text, as a user types them. A bad one raises UserError.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from emu.check.rules import Level
from emu.debug.breakpoints import HitRule, Point
from emu.debug.calls import CallEffects, Caller, Inputs, Unfinished, effects_of_call
from emu.debug.evaluator import Change, Expression, linear_address, memory_span, parse, parse_edit
from emu.debug.guest_memory import is_planar, last_planar_write, write_bytes
from emu.debug.places import locate, moved_line
from emu.debug.pointers import PointingRegister, pointers
from emu.debug.stepping import Stepper
from emu.errors import UserError
from emu.pc.keys import parse_script
from emu.replay import last_write
from emu.replay.backtrace import own_place
from emu.replay.profile import Profile, profile
from emu.run.runner import Runner
from emu.variables import VariableState, VariableTable


class Writer(NamedTuple):
    """Who made a write, and when."""

    tick: int
    routine: str | None = None  # None if the user made the change
    address: int = 0  # of the program's instruction


class Debugger(Stepper):
    """The whole debugger. Beside stepping, it sets points, changes the machine, and answers questions on the past."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self._points_made = 0

    def _attach(self) -> None:
        super()._attach()
        self.variable_table = VariableTable(self.machine.program)

    def evaluate(self, text: str) -> Expression:
        """Parse an expression in the program's own dialect."""
        return parse(text, self.machine, self.machine.program.dialect)

    def locate(self, place: str) -> tuple[int, ...]:
        """Return the addresses of a label, a line or `*address`."""
        return locate(self.machine, place)

    def variable_named(self, expression: Expression) -> VariableState | None:
        """Return the variable that an expression is just the name of, with its present contents."""
        declaration = self.variable_table.named(expression.lone_label)
        return VariableState(declaration, self.machine.memory) if declaration else None

    def pointers(self) -> list[PointingRegister]:
        """Return where SI, DI and BX point, or index, among the variables."""
        return pointers(self.machine, self.variable_table, own_place(self.machine))

    # Breakpoints and watchpoints

    def add_point(
        self,
        where: str,
        condition: str = "",
        is_watch: bool = False,
        temporary: bool = False,
        hits: str = "",
        message: str = "",
    ) -> Point:
        """Set a breakpoint or watchpoint, or with a `message` a logpoint. `hits` is as `HitRule` takes it."""
        hit_rule = HitRule(hits) if hits else None
        point = Point(self._points_made + 1, where, condition, message, is_watch, temporary, hit_rule=hit_rule)
        point.bind(self.machine, self.variable_table)
        self.points.append(point)
        self._points_made += 1
        return point

    def set_condition(self, point: Point, condition: str) -> None:
        """Give a point a new condition, or with "" none."""
        point.condition = self.evaluate(condition) if condition else None
        point.condition_text = condition

    def ignore(self, point: Point, count: int) -> None:
        """Let the program pass a point's next hits."""
        point.hit_rule = HitRule(f"> {count}") if count > 0 else None

    # Changing things

    def reload(self) -> list[Point]:
        """Reassemble and restart. Points follow their lines, and those that no longer fit are dropped and returned."""
        old_map, level = self.source_map, self.inspector.level
        self.runner.reload()
        self._attach()
        if level not in (self.inspector.level, Level.OFF):  # as `set checks` left it
            self.set_checks(level)
        lost = []
        for point in self.points:
            line = old_map.line_at(point.addresses[0]) if point.addresses else None
            if line and point.where.rpartition(":")[2].isdigit():
                old, new = old_map.sources[line.file], self.source_map.sources.get(line.file, [])
                point.where = f"{line.file}:{moved_line(old, new, line.number)}"
            try:
                point.bind(self.machine, self.variable_table)
            except UserError:
                lost.append(point)
        self.points = [point for point in self.points if point not in lost]
        return lost

    def assign(self, target: str, value: str) -> Change:
        """Change a register, a flag or memory."""
        change = parse_edit(self.machine, target, value, self.machine.program.dialect)()
        if isinstance(change.subject, str):  # no routine is to blame for a register that the user has set
            self.inspector.forget_open_calls()
        self._record_change()
        return change

    def set_checks(self, level: Level) -> None:
        """Choose how much is checked from here on. With `Level.OFF`, no finding stops the program."""
        starts_checks = level is not Level.OFF and not self.inspector.checkers
        self.inspector.set_level(level)
        self.checking = level is not Level.OFF
        if starts_checks:  # so that a replay finds the checks as they are now
            self.history.record_change()

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        """Change who supplies these routines, and return for each whether the library does."""
        suppliers = self.course.swap(names, to_library)
        if names:
            self.history.record_change()
        return suppliers

    def write(self, address: int, data: bytes) -> None:
        """Change memory at a linear address."""
        write_bytes(self.machine, address, data)
        self._record_change()

    def queue_keys(self, script: str) -> None:
        """Give the program the keys of a key script."""
        self.machine.scripted_input.add(parse_script(script))
        self.history.record_change()

    def call(self, routine: str, inputs: Inputs = (), arguments: Sequence[str] = ()) -> CallEffects | Unfinished:
        """Run one routine out of turn, and return what it changed. See `Caller.call`."""
        planes_before = bytes(self.machine.planes.data)
        reporting = self.runner.after_slice.subscribe(self._report_running)
        with reporting, self._operation(), closing(Caller(self.runner, self.machine.program.dialect)) as caller:
            result = caller.call(routine, inputs, arguments, self.machine.save())
        self._record_change()
        if isinstance(result, Unfinished):
            return result
        return effects_of_call(result, self.course, self.variable_table, planes_before)

    def _record_change(self) -> None:
        self.machine.blocked = None  # a waiting instruction starts afresh
        self.inspector.forget()
        self.history.record_change()

    # Questions about the past

    def who(self, subject: str) -> Writer | None:
        """Return who last wrote a register, a flag or memory, or None if the history holds no write to it."""
        history, expression = self.history, self.evaluate(subject)
        with history.excursion(), self._search() as check_in:
            if expression.register:
                write = last_write.last_register_write(history, expression.register, check_in)
            else:
                address = linear_address(self.machine, expression)
                span = memory_span(self.machine, expression) or range(address, address + 1)
                search = last_planar_write if is_planar(self.machine, span) else last_write.last_memory_write
                write = search(history, span, check_in)
        if not write:
            return None
        return (
            Writer(write.tick) if write.from_outside else Writer(write.tick, *last_write.actor_at(history, write.tick))
        )

    def profile(self) -> tuple[Profile, range]:
        """Count each routine's instructions and calls, and return that with the ticks that it covers.

        Those are the whole history, unless the user or the time limit stops the counting.
        """
        history, past = self.history, range(self.history.start, self.tick)

        def must_stop() -> bool:
            self.progress.report(f"Counting: {(self.tick - past.start) / max(len(past), 1):.0%} of the past")
            return self.runner.must_stop()

        with self._operation(), history.excursion(), history.untraced():
            history.go_to(past.start)
            result = profile(self.machine, lambda: history.replay_to(past.stop, give_up=must_stop))
            return result, range(past.start, self.tick)
