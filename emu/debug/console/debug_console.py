"""The debugger's console: it runs commands, and prints what they find."""

import re
from collections.abc import Iterable
from math import ceil
from pathlib import Path

from rich.console import Console as Screen
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from emu.debug.console import views
from emu.debug.console.command_table import CommandTable
from emu.debug.console.memory_views import dump_rows, is_memory_format, memory_rows
from emu.debug.console.panes import QUIET
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.stop_reasons import describe, point_name
from emu.debug.value_formats import expression_text, split_format
from emu.display.player import Player
from emu.errors import HostError, UserError, printable, wrap_words
from emu.findings import Finding
from emu.pc.charset import output_text
from emu.pc.machine import Stop
from emu.pc.video.frame import Frame
from emu.run.final_state import final_state, shows_nothing
from emu.run.runner import Request
from emu.variables.text import summary

MAX_SCRIPT_DEPTH = 8

_ROWS_PER_PRINT = 50  # each print has a cost of its own, but a long one grows slower with every span
_ROWS_KEPT_ABOVE = 5  # of what the program has just printed, which a stop must not push off the screen
_SHADES = " ░▒▓█"
_SHADED_COLUMNS = 80
_CLEAR_LINE = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))


class DebugConsole:
    """Runs typed commands on a debugger, and prints the view at each stop."""

    def __init__(
        self, debugger: Debugger, screen: Screen, commands: CommandTable, player: Player | None = None
    ) -> None:
        self.player = player
        self.debugger = debugger
        self.commands = commands
        self.done = False
        self.last_halt: Halt = None
        self.listed: tuple[Path, int] | None = None  # where `list` carries on
        self.frame_index = 0  # where `up` and `down` count from
        self.displays: dict[int, str] = {}  # expressions to show at each stop
        self.dump = ""  # the arguments of `dump`, while its pane is open
        self.repeatable = ""  # what Enter runs
        self._screen = screen
        self.previous_stop = self._this_stop = views.Moment.of(debugger)  # what changes are shown against
        self._greeting = ""
        self._script_depth = 0
        self._output = bytearray()
        self._held_messages: list[str] = []
        self._lines_passed_on = 0  # since the last stop
        self._listen()

    def _listen(self) -> None:
        self.debugger.runner.passes_on_all_text = True
        self.debugger.runner.output.subscribe(lambda data, _: self._output.extend(data))
        self.debugger.logged.subscribe(self._log)
        self.debugger.progress.reported.subscribe(self._show_progress)

    def _log(self, messages: list[str]) -> None:
        if self.player and not self.player.display.is_separate:  # the program has the terminal until it stops
            self._held_messages += messages
        else:
            self._pass_on("\n".join(messages))

    def _pass_on(self, text: str) -> None:
        """Print the program's output, or a logpoint's."""
        self.debugger.progress.clear()
        self.say_verbatim(text)
        self._lines_passed_on += text.count("\n") + 1

    def execute(self, line: str) -> None:
        """Run one command line, and print any error in it."""
        match = re.match(r"\s*([\w-]+|[^\s#;]+)\s*(.*?)\s*$", line, re.S)
        if not match:
            return
        self.repeatable = ""
        runner = self.debugger.runner
        if self.player:
            self.player.error = ""
        try:
            command = self.commands.find(match[1])
            with runner.time_limit():
                runner.restart_time_limit()  # each command of a script has its own
                command.handler(self, match[2])
            if command.repeats:
                self.repeatable = command.name if command.name == "list" else line
        except (UserError, HostError) as error:
            self.say(str(error), "red")
        if runner.request is Request.QUIT:
            self.done = True
        runner.request = None

    def run_script(self, lines: Iterable[str]) -> None:
        """Run each line as a command, until one quits."""
        if self._script_depth >= MAX_SCRIPT_DEPTH:
            raise UserError(f"scripts nest more than {MAX_SCRIPT_DEPTH} deep")
        self._script_depth += 1
        for line in lines:
            if not self.done:
                self.execute(line)
        self._script_depth -= 1

    def number(self, text: str) -> int:
        """Return the value of an expression."""
        return self.debugger.evaluate(text).value()

    def reload(self) -> None:
        """Reassemble and restart, and print any warnings."""
        for point in self.debugger.reload():
            self.say(f"{point_name(point)}, {point.where}, no longer exists.", "red")
        for warning in self.debugger.machine.program.warnings:
            self.say(str(warning))
        self.previous_stop = self._this_stop = views.Moment.of(self.debugger)

    def greet(self, text: str) -> None:
        """Print a greeting. In a terminal it is held until the first stop, whose view would push it off the top."""
        if self._screen.is_terminal:
            self._greeting = text
        elif text:
            self.say(text)

    def stopped(self, halt: Halt) -> None:
        """Show where a movement has ended, and why."""
        debugger, runner = self.debugger, self.debugger.runner
        while runner.reload_if_asked(self.reload):
            halt = debugger.run_on()
        if self.player:
            self.player.display.suspend()
        self.last_halt, self.listed, self.frame_index = halt, None, 0
        self.previous_stop, self._this_stop = self._this_stop, views.Moment.of(debugger)
        if self._held_messages:
            self._pass_on("\n".join(self._held_messages))
            self._held_messages.clear()
        if self._output:
            self._pass_on(output_text(self._output).rstrip("\n"))
            self._output.clear()
        reason = describe(debugger, halt)
        if halt in (Stop.WAITING, Stop.EXITED) and (news := debugger.course.news()):
            reason = f"{news}\n{reason}"
        reason, self._greeting = "\n".join(filter(None, (self._greeting, reason))), ""
        if debugger.is_at_prompt:  # there is no code of the program's to show
            self.show(views.vectors(debugger))
        elif halt is not Stop.EXITED:
            self.show_context(reason)
        elif shows_nothing(debugger.machine):
            self.say_verbatim(final_state(debugger.history))
        self._lines_passed_on = 0
        self.show(self._display_rows())
        if reason:
            self.say(reason, "bold red" if isinstance(halt, Finding) else "bold")
        if self.player and not self.player.error and isinstance(halt, Finding):
            self.player.error = f"{reason.splitlines()[0]}\nThe debugger has it in the terminal. F9 starts afresh."

    def value_of(self, text: str) -> str:
        """Return an expression's value as `print` shows it. The text may begin with a format, as in `/t al`."""
        style, typed = split_format(text)
        expression = self.debugger.evaluate(typed)
        shown = expression_text(self.debugger.course, expression, style)
        variable = self.debugger.variable_named(expression)
        if variable and not expression.pointer:  # in NASM, its name is its address
            return f"{shown} (an address; [{typed}] is its contents)\n{variable.name} holds {summary(variable)}"
        return summary(variable) if variable and variable.count > 1 else shown

    def announce_running(self) -> None:
        """Say that the program is running, if it runs in a window of its own."""
        player = self.player
        if player and player.display.is_separate and self._screen.is_terminal:
            self.say("Running. F12 in the window, or Ctrl-C here, stops it.")

    def display_rows(self, number: int, text: str) -> list[Text]:
        """Return the rows of one `display`.

        It is shown as by `x` if its format has a count, a unit, `s`, `i` or `p`, and otherwise as by `print`.
        """
        if not is_memory_format(text):
            variable = self.debugger.variable_named(self.debugger.evaluate(split_format(text)[1]))
            return [Text(printable(f"{number}: {text}: {summary(variable) if variable else self.value_of(text)}"))]
        return [Text(printable(f"{number}: x{text}")), *memory_rows(self.debugger, text)]

    def _display_rows(self) -> list[Text]:
        rows = []
        for number, text in self.displays.items():
            try:
                rows += self.display_rows(number, text)
            except UserError as error:
                rows.append(Text(printable(f"{number}: {text}: {error}")))
        return rows

    @property
    def width(self) -> int:
        return self._screen.width if self._screen.is_terminal else 80

    def show_context(self, reason: str) -> None:
        """Print the whole view, with room for the program's latest output above it and the reason below."""
        width, height = self.width, self._screen.height if self._screen.is_terminal else 24
        reason_rows = len(wrap_words(reason, width)) if reason else 0
        below = reason_rows + len(self._display_rows()) + 1
        above = min(self._lines_passed_on, _ROWS_KEPT_ABOVE) if self._screen.is_terminal else 0
        self.show(views.context(self.debugger, self.previous_stop, width, height - above - below, self._dump_rows()))

    def _dump_rows(self) -> list[Text]:
        try:
            return dump_rows(self.debugger, self.dump, self.previous_stop.memory, self.width) if self.dump else []
        except UserError as error:  # as when a reload has taken its label away
            return [Text(printable(f"dump {self.dump}: {error}"))]

    def _show_progress(self, text: str) -> None:
        """Replace the line of progress in a terminal, or with "" clear it."""
        if self._screen.is_terminal:
            self._screen.control(_CLEAR_LINE)
            self._screen.print(Text(text and f"{text}. Ctrl-C stops it.", QUIET), end="", soft_wrap=True)

    def say(self, text: str, style: str = "") -> None:
        """Print a sentence, wrapped between words in a terminal."""
        if self._screen.is_terminal:
            text = "\n".join(wrap_words(printable(text), self._screen.width))
        self.say_verbatim(text, style)

    def say_verbatim(self, text: str, style: str = "") -> None:
        """Print text with its own line breaks only."""
        self._screen.print(Text(printable(text), style), soft_wrap=True)

    def show(self, rows: list[Text]) -> None:
        """Print styled rows."""
        if not self._screen.is_terminal:
            for row in rows:
                row.rstrip()
        for first in range(0, len(rows), _ROWS_PER_PRINT):
            self._screen.print(Text("\n").join(rows[first : first + _ROWS_PER_PRINT]), soft_wrap=True)

    def show_frame(self, frame: Frame) -> None:
        """Print a picture of the screen, in colour if the terminal has any, and otherwise in shades."""
        width, height = self._screen.size
        if self._screen.color_system or not frame.graphics:
            self.show(views.picture(frame, max(width, 80), height - 1))
            return
        levels = sorted(set(frame.data), key=lambda index: sum(frame.colours[3 * index : 3 * index + 3]))
        shades = {index: _SHADES[ceil(rank * 4 / max(1, len(levels) - 1))] for rank, index in enumerate(levels)}
        pixels_wide, pixels_high = frame.size
        across = pixels_wide // _SHADED_COLUMNS
        down = 2 * across  # a character is twice as tall as it is wide
        for y in range(down // 2, pixels_high, down):
            row = frame.data[y * pixels_wide : (y + 1) * pixels_wide]
            self.say_verbatim("".join(shades[pixel] for pixel in row[across // 2 :: across]).rstrip())
