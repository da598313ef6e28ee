"""The object that drives a program from Python: what `libmp.load` returns, and what a scenario is given."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache, wraps
from math import ceil
from typing import Any, ParamSpec, TypeVar, cast

from emu.check.hang.detector import HangDetector
from emu.debug.calls import Caller, Unfinished
from emu.debug.evaluator import linear_address, parse
from emu.debug.guest_memory import read_bytes, write_bytes
from emu.errors import UserError
from emu.findings import Fault
from emu.pc.charset import output_text
from emu.pc.device import MILLISECOND
from emu.pc.keys import parse_script
from emu.pc.machine import Stop
from emu.pc.video.frame import Frame
from emu.run.final_state import tick_before_exit
from emu.run.runner import Runner
from emu.syntax.lexer import tokenize
from emu.x86.addresses import MEMORY_SIZE
from emu.x86.registers import FLAGS, LAYOUT, Registers
from libmp.assignment.call_arguments import CallArguments, expression_of
from libmp.assignment.judges import mistake
from libmp.assignment.pc_files import DriveFiles
from libmp.assignment.pc_values import Target, Unmet, with_last_writer
from libmp.assignment.values import Data, items_of
from libmp.records import ReturnedRegisters, SoundRecord

MAX_WAIT_MS = 120_000

_MS_FOR_A_KEY = 750  # the longest that scripted input takes to find a program waiting

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _short_traceback(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Leave our own frames out of a method's errors, so that pytest shows the user's line."""

    @wraps(method)
    def wrapper(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        __tracebackhide__ = True
        try:
            return method(*arguments, **named)
        except (UserError, Fault, Unmet) as error:
            raise error.with_traceback(None) from None

    return wrapper


@lru_cache(maxsize=256)
def _names_a_register(expression: str) -> bool:
    return any(token.key in LAYOUT or token.key in FLAGS for token in tokenize(expression))


class Recording(Enum):
    """How much of its run a PC records, so that it can be replayed."""

    NONE = auto()  # which is quickest
    SINCE_LAST_CALL = auto()  # so that memory does not grow with the number of calls
    ALL = auto()


class RecordingNeeded(BaseException):
    """A step needs the past, and the PC has not recorded it. A scenario's own `except` must not catch this."""


class Pc:
    """A PC with a program loaded, and not yet started.

    A place or a register's value may be a number, or an expression as in the debugger, such as "table+2".
    """

    def __init__(self, runner: Runner, recording: Recording = Recording.SINCE_LAST_CALL, explains: bool = True) -> None:
        """Drive a runner's machine. If it `explains`, a failure is traced to its line, which needs a recording."""
        self._runner, self._session = runner, runner.session
        self._machine, self._history = runner.session.machine, runner.session.history
        self._recording, self._explains = recording, explains
        self._caller: Caller | None = None
        self._left: tuple[int, Registers] | None = None  # a tick and the registers then, after a call or an exit
        self._views: dict[str, Any] = {}  # of the screen as it is now, since a test may look at each pixel in turn
        self._has_started = self._is_changed = self._is_waiting = False
        # For the grader
        self.steps = self.steps_after_exit = 0  # runs, waits and keys
        self.doubt = ""  # why a person should look, though every `expect` has held
        self.time_given = 0  # the emulated millisecond until which the program may idle, for the waits and keys so far
        self.has_shown_screen = False

    # Changing the PC

    @_short_traceback
    def set(self, name: str, value: Data, size: int | None = None) -> None:
        """Set a variable or a register. A number takes the declared size or `size` bytes. A list fills the items."""
        Target(self._machine, name, size).store(value)
        if name.lower() in (*LAYOUT, *FLAGS):
            self._left = None
            self._session.inspector.forget()  # or the checks would take it for one that was never set
        self._note_change()

    @_short_traceback
    def write(self, place: int | str, data: bytes | str) -> None:
        """Write bytes to memory. Text is written in the PC's character set, with no terminator added."""
        data = bytes(items_of(data))
        write_bytes(self._machine, self._span(place, len(data)).start, data)
        self._note_change()

    @property
    def files(self) -> DriveFiles:
        """The drive, as a dict of upper-case names to bytes. What is put in it never reaches the real disk."""
        return DriveFiles(self._machine, self._note_change)

    @files.setter
    def files(self, files: Mapping[str, bytes | str]) -> None:
        for name, data in files.items():
            self.files[name] = data

    def _note_change(self) -> None:
        self._is_changed = True
        self._views.clear()

    # Running

    @_short_traceback
    def run(self) -> None:
        """Run until the program exits, stays resident or waits for a key. A crash raises Fault."""
        was_resident = self.resident

        def has_installed_itself() -> bool:
            is_left_to_its_handler = self._machine.timer.hooked and self._machine.endings.is_parked()
            return is_left_to_its_handler or (self.resident and not was_resident)

        self._run_until_waiting(or_until=has_installed_itself)

    @_short_traceback
    def press(self, script: str) -> None:
        """Press the keys of a key script, and then run as `run` does."""
        strokes = parse_script(script)
        if self.status == "exited":
            raise Unmet(mistake("ended too soon", f"it had exited before the keys {script!r} could be pressed"))
        if strokes and self._has_started and strokes[0].after_ms is None:
            strokes = (strokes[0]._replace(after_ms=0), *strokes[1:])
        scripted_input = self._machine.scripted_input
        for stroke in strokes:
            if self.status != "exited":
                scripted_input.add((stroke,))
                self._give_time(_MS_FOR_A_KEY + (stroke.after_ms or 0))
                self._run_until(lambda: scripted_input.finished)
        self._give_time(_MS_FOR_A_KEY)
        self._run_until_waiting(
            or_until=lambda: self._machine.endings.is_parked() and not self._machine.keyboard.hooked
        )

    @_short_traceback
    def wait(self, ms: float) -> None:
        """Let the program run for so many emulated milliseconds, or until it exits."""
        if not isinstance(ms, int | float) or not 0 <= ms <= MAX_WAIT_MS:
            raise UserError(f"`wait` takes milliseconds from 0 to {MAX_WAIT_MS:,}, and this is {ms!r}")
        machine, course = self._machine, self._session.course
        self._give_time(ms)
        self._start_running()
        end = machine.clock.now + round(ms * MILLISECOND)
        with self._runner.time_limit():
            while True:
                if machine.cpu.ticks >= course.tick_limit:
                    raise self._explained(course.overrun())
                if machine.clock.now >= end or self.status == "exited":
                    break
                outcome = self._history.run(course.tick_limit, end, attended=True)
                if isinstance(outcome, Fault):
                    raise self._explained(outcome)
                if self._runner.must_stop():
                    raise self._explained(self._runner.time_limit_fault())
        self._is_waiting = machine.waits_for_key or machine.scripted_input.in_input_loop

    def _run_until_waiting(self, or_until: Callable[[], bool]) -> None:
        """Run until the program is ready for a key, or the condition holds."""
        scripted_input = self._machine.scripted_input
        scripted_input.note_activity()  # so that a program that polls is given time afresh
        self._run_until(lambda: scripted_input.finds_program_ready or or_until())

    def _run_until(self, has_arrived: Callable[[], bool]) -> None:
        """Run until the condition holds, or the program exits or is blocked with no key on its way."""
        runner = self._runner
        self._is_changed = True  # in its scripted input
        self._start_running()
        with runner.after_slice.subscribe(has_arrived):
            outcome = runner.run(hang_detector=HangDetector(self._history, runner.must_stop))
        if isinstance(outcome, Fault):
            raise self._explained(outcome)
        self._is_waiting = True

    def _start_running(self) -> None:
        """Count a step of the test, and record what the test has changed, before the program runs on."""
        self.steps += 1
        if self.status == "exited":
            self.steps_after_exit += 1
            return
        self.close()
        if self._is_changed and self._recording is not Recording.NONE:
            self._history.record_change()
        self._has_started, self._is_changed, self._left = True, False, None
        self._views.clear()

    def _require_recording(self) -> None:
        if self._recording is Recording.NONE:
            raise RecordingNeeded

    def _give_time(self, ms: float) -> None:
        """Note that the program may now idle for so many more milliseconds, without spending its budget."""
        self.time_given = self._machine.clock.now // MILLISECOND + ceil(ms) + 1

    @_short_traceback
    def call(self, routine: str, /, *arguments: Data, **inputs: Data) -> ReturnedRegisters:
        """Set registers and flags, run one routine, and return them all. One that does not return raises Fault.

        `arguments` are pushed first, in that order.
        An assignment's routine takes its stack parameters, by name or in order, and bytes or a list for one
        that is in memory. What it leaves there is in the result's `memory`.
        """
        machine, history = self._machine, self._history
        self._require_recording()
        if routine.isidentifier():
            parse(routine, machine)  # so that a missing label is told from any other mistake
        passed = CallArguments(self._session.course, routine, arguments, inputs)
        by_name = [(name, expression_of(value)) for name, value in passed.by_name.items()]
        in_order = [expression_of(value) for value in passed.in_order]
        if self._recording is Recording.ALL:
            history.record_change()
        else:
            history.start_afresh()
        self._caller = self._caller or Caller(self._runner)
        result = self._caller.call(routine, by_name, in_order, history.checkpoint_before(machine.cpu.ticks))
        self._is_changed, self._left = True, None
        self._views.clear()
        if isinstance(result, Unfinished):
            raise self._not_returned(routine, result)
        self._left = machine.cpu.ticks, result.regs
        if self._recording is Recording.ALL:
            history.record_leap()
        return ReturnedRegisters(
            {name: result.regs.value_of(name) for name in (*LAYOUT, *FLAGS)}, memory=passed.left(), stack=result.result
        )

    def close(self) -> None:
        """Remove the hook that `call` has set, since it would slow a run."""
        if self._caller:
            self._caller.close()
            self._caller = None

    def _not_returned(self, routine: str, call: Unfinished) -> Fault:
        if isinstance(call.halt, Fault):
            return self._with_notes(call.halt)
        reason = "it ended the program" if call.halt is Stop.EXITED else "it waits for a key"
        fault = mistake(f"did not return from {routine}", reason)
        return self._with_notes(replace(fault, address=call.address, routine="the program"))

    def _explained(self, fault: Fault) -> Fault:
        return self._with_notes(self._session.diagnose(fault)) if self._explains else fault

    def _with_notes(self, fault: Fault) -> Fault:
        """Return a fault with its source line and its hint as notes, which a traceback shows."""
        fault = replace(fault, hint=fault.hint.replace("--timeout", "`timeout` of `load`"))
        source_map = self._machine.program.source_map
        if line := source_map.line_at(fault.address):
            fault.add_note(f"{line.file}:{line.number}: {source_map.text(line).strip()}")
        if fault.hint:
            fault.add_note(fault.hint)
        return fault

    # Looking at the PC

    @_short_traceback
    def expect(self, name: str, value: Data, size: int | None = None) -> None:
        """Assert that a variable or a register holds a value, given as for `set`. Numbers wrap at their size."""
        with self._registers_as_left(name) as tick:
            target = Target(self._machine, name, size)
            fault = target.mismatch(value)
        if not fault:
            self.doubt = self.doubt or target.doubt_of_match(value)
            return
        if self._explains:
            fault = with_last_writer(self._history, replace(fault, tick=tick))
        error = Unmet(fault)
        error.__notes__ = getattr(self._with_notes(fault), "__notes__", [])
        raise error

    @_short_traceback
    def value(self, expression: str) -> int:
        """Return the value of an expression, such as "ax", "[count]" for a variable, or "count" for its address."""
        with self._registers_as_left(expression):
            return parse(expression, self._machine).value()

    @_short_traceback
    def read(self, place: int | str, count: int) -> bytes:
        """Return `count` bytes of memory."""
        return read_bytes(self._machine, self._span(place, count))

    @property
    def status(self) -> str:
        """The program's state: "exited", "waiting" for a key, or "running"."""
        if self._machine.process.exit_code is not None:
            return "exited"
        return "waiting" if self._is_waiting else "running"

    @property
    def resident(self) -> bool:
        """Whether the program has ended and stayed in memory."""
        return self._machine.prompt.is_showing

    @property
    def output(self) -> str:
        """All that has been printed through DOS."""
        return output_text(self._machine.console.transcript())

    @property
    def screen(self) -> list[str]:
        """The rows of the text screen."""
        return self._view("screen", self._frame(graphics=False).text)

    @property
    def attributes(self) -> list[list[int]]:
        """The colour attribute of each cell of the text screen, by row and then column."""
        frame = self._frame(graphics=False)
        return self._view("attributes", lambda: [list(frame.row(row)[1::2]) for row in range(frame.rows)])

    def pixel(self, x: int, y: int) -> int:
        """Return the colour number of a pixel, in a graphics mode."""
        frame = self._frame(graphics=True)
        width, height = frame.size
        if not (0 <= x < width and 0 <= y < height):
            raise Unmet(mistake("is in the wrong video mode", f"its {width} by {height} pixels have none at {x}, {y}"))
        return frame.data[y * width + x]

    @property
    def palette(self) -> list[tuple[int, ...]]:
        """The red, green and blue of each of the VGA's 256 colours, from 0 to 63."""
        dac = self._machine.palette.dac
        return [tuple(dac[start : start + 3]) for start in range(0, len(dac), 3)]

    @property
    def sounds(self) -> list[SoundRecord]:
        """The notes that the speaker has played, each with `hz`, and `start` and `length` in milliseconds."""
        return [SoundRecord(sound._asdict()) for sound in self._machine.speaker.sounds()]

    def _view(self, name: str, make: Callable[[], Result]) -> Result:
        """Return a view of the screen, which is made once and kept until the PC changes."""
        if name not in self._views:
            self._views[name] = make()
        return cast(Result, self._views[name])

    def _frame(self, graphics: bool) -> Frame:
        """Return the screen, or fail the test if it is in the wrong kind of mode."""
        self.has_shown_screen = True
        machine = self._machine
        frame = self._view("frame", machine.video.frame)
        if frame.graphics != graphics:
            wanted = "a graphics mode" if graphics else "a text mode"
            detail = f"the screen should be in {wanted}, and is in mode {machine.video.mode:02X}h"
            raise Unmet(mistake("is in the wrong video mode", detail))
        return frame

    def _span(self, place: int | str, count: int) -> range:
        with self._registers_as_left(expression_of(place)):
            first = linear_address(self._machine, parse(expression_of(place), self._machine))
        if not 0 <= count <= MEMORY_SIZE - first:
            raise UserError(f"{count:,} bytes at {place} do not fit in the PC's memory")
        return range(first, first + count)

    @contextmanager
    def _registers_as_left(self, expression: str) -> Iterator[int]:
        """Put back the registers that a test means, for as long as the block lasts, and yield the tick of that moment.

        They are those that a call returned, or those from before the program set up its exit. The latter take a replay,
        so only if `expression` names a register. Before the start, DS points to the program's variables.
        """
        machine, regs = self._machine, self._machine.regs
        real, tick = regs.copy(), machine.cpu.ticks
        if self.status == "exited" and not self._left and _names_a_register(expression):
            self._require_recording()
            with self._history.excursion():
                self._history.go_to(tick_before_exit(self._history))
                self._left = machine.cpu.ticks, regs.copy()
        if self._left:
            tick = self._left[0]
            regs.load(self._left[1])
        elif not self._has_started:
            self._session.course.prepare_call(regs.pc)
        try:
            yield tick
        finally:
            regs.load(real)
