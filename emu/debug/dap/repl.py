"""The editor's Debug Console, which takes the commands of our own console."""

import re
from contextlib import suppress
from io import StringIO
from math import inf

from rich.console import Console as Screen

from emu.debug.console.command_table import Command
from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.views import Moment
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.controller import Controller
from emu.debug.dap.editor import Editor, EditorRequest
from emu.debug.evaluator import symbols
from emu.debug.execution import Halt
from emu.errors import UserError

_WIDTH, _HEIGHT = 100, 30
_TIME_LIMIT = 10  # seconds; the editor offers no way to pause a `call` or a `who`
_NEED_NO_STOP = ("keys", "print", "x", "screen", "help")
_COMMAND = re.compile(r"([\w-]*)\s*(.*)", re.S)


class Repl(DebugConsole):
    """A console whose output goes to the editor. The editor shows each stop itself, so this only notes it."""

    def __init__(self, controller: Controller, editor: Editor) -> None:
        self._controller, self._editor, self._printed = controller, editor, StringIO()
        screen = Screen(file=self._printed, width=_WIDTH, height=_HEIGHT, highlight=False, force_terminal=False)
        super().__init__(controller.debugger, screen, command_table(controller.debugger.course))
        self._has_moved = False

    def _listen(self) -> None:
        """Subscribe to nothing, since the editor is sent the program's output and the logpoints' messages already."""

    def stopped(self, halt: Halt) -> None:
        self.last_halt, self.listed, self.frame_index, self._has_moved = halt, None, 0, True

    def reload(self) -> None:
        self._controller.rebuild()

    def is_command(self, line: str) -> bool:
        """Return whether a line is a command, and not an expression.

        A word that could be either, such as `si` or a variable `n`, is an expression, since there are buttons to step.
        """
        word = _split(line)[0].lower()
        with suppress(UserError):
            self.debugger.evaluate(line)
            return word in self.commands.by_name
        is_operand = not word or re.match(r"\s*[-+*&|^<>=!:.\[]", line[len(word) :]) or word[0].isdigit()
        with suppress(UserError):
            self.commands.find(word)
            return True
        return not is_operand

    def serve(self, request: EditorRequest, line: str) -> None:
        """Run a command, and reply with what it prints. One that moves the program gets an empty reply first."""
        (word, text), controller = _split(line), self._controller
        command = self.commands.find(word)

        def movement() -> Halt:
            if printed := self._run(command, text):
                self._editor.say(printed)
            return self.last_halt

        if command.name not in _NEED_NO_STOP:
            controller.stopped()
        if command in self.commands.topics["moving"]:
            request.reply({"result": "", "variablesReference": 0})
            self._editor.tell_continued()
            controller.move(movement)
            return
        request.reply({"result": self._run(command, text, _TIME_LIMIT), "variablesReference": 0})
        if self.done:
            controller.terminate()
        elif self._has_moved:  # a script did it
            controller.report(self.last_halt)
        elif command in self.commands.topics["state"] and controller.has_stopped:
            self._editor.invalidate()

    def _run(self, command: Command, text: str, seconds: float = inf) -> str:
        """Run a command for at most so long, and return what it printed. Unlike `execute`, this raises its errors."""
        runner = self.debugger.runner
        usual_limit, self._has_moved = runner.timeout, False
        self.previous_stop = Moment.of(self.debugger)  # the editor marks what has changed
        self._printed.seek(0)
        self._printed.truncate()
        runner.timeout = min(usual_limit, seconds)
        try:
            with runner.time_limit():
                command.handler(self, text)
        finally:
            runner.timeout = usual_limit
        return self._printed.getvalue().rstrip("\n")

    def completions(self, arguments: Arguments) -> Json:
        """Answer `completions` with the names, and at the start of a line the commands, that fit what is typed."""
        before_cursor = arguments.text("text")[: max(0, arguments.count("column") - self._editor.first_column)]
        targets = [{"label": name, "type": "variable"} for name in dict.fromkeys(symbols(self.debugger.machine))]
        if " " not in before_cursor.lstrip():
            targets = [{"label": name, "type": "keyword"} for name in self.commands.by_name] + targets
        typed = re.split(r"[^\w.$?@#]", before_cursor)[-1].lower()
        return {"targets": [target for target in targets if target["label"].lower().startswith(typed)]}


def _split(line: str) -> tuple[str, str]:
    match = _COMMAND.fullmatch(line)
    assert match  # anything does
    return match[1], match[2]
