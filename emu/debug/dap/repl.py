"""The editor's debug console, which takes the commands of our own."""

import re
from collections.abc import Callable
from contextlib import suppress
from io import StringIO

from rich.console import Console as Screen

from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.views import Moment
from emu.debug.dap.arguments import Json
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.expressions import symbols
from emu.errors import UserError

_WIDTH, _HEIGHT = 100, 30
_TIME_LIMIT = 10  # seconds; the editor offers no way to pause a `call` or a `who`
_NEED_NO_STOP = ("keys", "print", "x", "screen", "help")
_COMMAND = re.compile(r"([\w-]*)\s*(.*)", re.S)


class Repl(DebugConsole):
    """A console whose output goes to the editor. The editor shows each stop itself, so this only notes it."""

    def __init__(self, debugger: Debugger, rebuild: Callable[[], None]) -> None:
        self._printed = StringIO()
        screen = Screen(file=self._printed, width=_WIDTH, height=_HEIGHT, highlight=False, force_terminal=False)
        super().__init__(debugger, screen, command_table(debugger.course))
        self._rebuild = rebuild
        self.has_moved = False

    def _listen(self) -> None:
        """Subscribe to nothing, since the editor is sent the program's output and the logpoints' messages already."""

    def stopped(self, halt: Halt) -> None:
        self.last_halt, self.listed, self.frame_index, self.has_moved = halt, None, 0, True

    def reload(self) -> None:
        self._rebuild()

    def is_command(self, line: str) -> bool:
        """Return whether a line is a command. `si`, or a variable `n`, is a value: the editor has buttons to step."""
        word = _split(line)[0].lower()
        with suppress(UserError):
            self.debugger.evaluate(line)
            return word in self.commands.by_name
        is_operand = not word or re.match(r"\s*[-+*&|^<>=!:.\[]", line[len(word) :]) or word[0].isdigit()
        with suppress(UserError):
            self.commands.find(word)
            return True
        return not is_operand

    def moves(self, line: str) -> bool:
        return self.commands.find(_split(line)[0]) in self.commands.topics["moving"]

    def changes(self, line: str) -> bool:
        return self.commands.find(_split(line)[0]) in self.commands.topics["state"]

    def needs_stop(self, line: str) -> bool:
        return self.commands.find(_split(line)[0]).name not in _NEED_NO_STOP

    def run(self, line: str) -> str:
        """Return what the command printed. Unlike `execute`, this raises the user's errors."""
        (word, rest), runner = _split(line), self.debugger.runner
        usual_limit, self.has_moved = runner.timeout, False
        self.previous_stop = Moment.of(self.debugger)  # the editor marks what has changed
        self._printed.seek(0)
        self._printed.truncate()
        if not self.moves(line):
            runner.timeout = min(usual_limit, _TIME_LIMIT)
        try:
            with runner.time_limit():
                self.commands.find(word).handler(self, rest)
        finally:
            runner.timeout = usual_limit
        return self._printed.getvalue().rstrip("\n")

    def complete(self, before_cursor: str) -> Json:
        targets = [{"label": name, "type": "variable"} for name in dict.fromkeys(symbols(self.debugger.machine))]
        if " " not in before_cursor.lstrip():
            targets = [{"label": name, "type": "keyword"} for name in self.commands.by_name] + targets
        typed = re.split(r"[^\w.$?@#]", before_cursor)[-1].lower()
        return {"targets": [target for target in targets if target["label"].lower().startswith(typed)]}


def _split(line: str) -> tuple[str, str]:
    match = _COMMAND.fullmatch(line)
    assert match  # anything does
    return match[1], match[2]
