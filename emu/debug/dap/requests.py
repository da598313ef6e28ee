"""Carries out each request of the protocol."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from emu.debug.dap import memory_requests
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.controller import Controller
from emu.debug.dap.editor import THREAD, Editor
from emu.debug.dap.scopes import evaluate, watchable
from emu.debug.dap.stops import Stopped
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.stepping import Stride
from emu.errors import UserError

if TYPE_CHECKING:  # rich is slow to load
    from emu.debug.dap.repl import Repl

CAPABILITIES = {
    "supportsCompletionsRequest": True,
    "supportsConditionalBreakpoints": True,
    "supportsConfigurationDoneRequest": True,
    "supportsDataBreakpoints": True,
    "supportsDelayedStackTraceLoading": True,
    "supportsDisassembleRequest": True,
    "supportsEvaluateForHovers": True,
    "supportsExceptionInfoRequest": True,
    "supportsFunctionBreakpoints": True,
    "supportsHitConditionalBreakpoints": True,
    "supportsInstructionBreakpoints": True,
    "supportsLogPoints": True,
    "supportsReadMemoryRequest": True,
    "supportsRestartRequest": True,
    "supportsSetExpression": True,
    "supportsSetVariable": True,
    "supportsStepBack": True,
    "supportsSteppingGranularity": True,
    "supportsTerminateRequest": True,
    "supportsWriteMemoryRequest": True,
}


class NotStopped(Exception):
    """The request cannot be served while the program runs."""


class Reply(NamedTuple):
    body: Json | None = None
    then: Callable[[], None] | None = None  # what follows the reply, such as a movement


class Requests:
    def __init__(self, editor: Editor, controller: Controller) -> None:
        self._editor, self._controller = editor, controller
        self._is_configured = False
        self._console: Repl | None = None

    def handlers(self) -> dict[str, Callable[[Arguments], Reply]]:
        controller, points, scopes = self._controller, self._controller.points, self._controller.scopes
        return {
            "initialize": self._initialize,
            "launch": self._launch,
            "configurationDone": self._configuration_done,
            "restart": self._restart,
            "terminate": lambda _: Reply(then=controller.terminate),
            "setBreakpoints": lambda given: Reply(points.set_lines(given)),
            "setFunctionBreakpoints": lambda given: Reply(points.set_functions(given)),
            "setDataBreakpoints": lambda given: Reply(points.set_data(given)),
            "setInstructionBreakpoints": lambda given: Reply(points.set_instructions(given)),
            "setExceptionBreakpoints": lambda _: Reply(),
            "dataBreakpointInfo": lambda given: Reply(watchable(controller.debugger, scopes, given)),
            "continue": lambda _: self._move(self._stopped_debugger().run_on, {"allThreadsContinued": True}),
            "reverseContinue": lambda _: self._move(self._stopped_debugger().run_back),
            "next": lambda given: self._step(given, Stride.LINE_OVER_CALLS, Stride.INSTRUCTION_OVER_CALLS),
            "stepIn": lambda given: self._step(given, Stride.LINE, Stride.INSTRUCTION),
            "stepOut": self._step_out,
            "stepBack": self._step_back,
            "pause": lambda _: Reply(),  # one that finds the program running is answered as that stops
            "threads": lambda _: Reply({"threads": [{"id": THREAD, "name": "PC"}]}),
            "stackTrace": lambda given: Reply(self._stop().stack_trace(given)),
            "exceptionInfo": lambda _: Reply(self._stop().exception_info()),
            "scopes": self._scopes,
            "variables": lambda given: Reply(scopes.variables(given)),
            "setVariable": lambda given: self._changed(scopes.set_variable(self._stopped_debugger(), given)),
            "setExpression": self._set_expression,
            "evaluate": self._evaluate,
            "completions": self._completions,
            "readMemory": lambda given: Reply(memory_requests.read_memory(controller.debugger, given)),
            "writeMemory": lambda given: self._changed(memory_requests.write_memory(self._stopped_debugger(), given)),
            "disassemble": lambda given: Reply(memory_requests.disassemble(controller.debugger, self._editor, given)),
        }

    def _stop(self) -> Stopped:
        if self._controller.running:
            raise NotStopped
        if not self._controller.stop:
            raise UserError("no program has started: that takes both `launch` and `configurationDone`")
        return self._controller.stop

    def _stopped_debugger(self) -> Debugger:
        self._stop()
        return self._controller.debugger

    # Starting

    def _initialize(self, arguments: Arguments) -> Reply:
        self._editor.introduce(arguments)
        return Reply(CAPABILITIES, lambda: self._editor.tell("initialized"))

    def _launch(self, arguments: Arguments) -> Reply:
        if self._controller.debuggee:
            raise UserError("a program is launched already; `restart` starts it afresh")
        self._controller.launch(arguments)
        return Reply(then=self._controller.start if self._is_configured else None)

    def _configuration_done(self, _: Arguments) -> Reply:
        starts, self._is_configured = self._controller.debuggee and not self._is_configured, True
        return Reply(then=self._controller.start if starts else None)

    def _restart(self, arguments: Arguments) -> Reply:
        def start() -> None:
            self._controller.tell_continued()
            self._controller.start()

        self._controller.relaunch(arguments.nested("arguments"))
        return Reply(then=start if self._is_configured else None)

    # Moving

    def _move(self, movement: Callable[[], Halt], body: Json | None = None) -> Reply:
        return Reply(body, lambda: self._controller.move(movement))

    def _step(self, arguments: Arguments, by_line: Stride, by_instruction: Stride) -> Reply:
        self._stop()
        stride = by_instruction if _is_by_instruction(arguments) else by_line
        return Reply(then=lambda: self._controller.step(stride))

    def _step_out(self, _: Arguments) -> Reply:
        debugger = self._stopped_debugger()
        if not debugger.innermost_frame():
            raise UserError("there is no caller to return to")
        return self._move(debugger.finish)

    def _step_back(self, arguments: Arguments) -> Reply:
        self._stop()
        by_instruction = _is_by_instruction(arguments)
        return Reply(then=lambda: self._controller.step_back(by_instruction))

    # Looking and changing

    def _scopes(self, arguments: Arguments) -> Reply:
        if not 0 < arguments.integer("frameId") <= len(self._stop().frames):
            raise UserError("there is no such frame")
        return Reply(self._controller.scopes.scopes(self._controller.debugger))

    def _set_expression(self, arguments: Arguments) -> Reply:
        debugger, text = self._stopped_debugger(), arguments.text("expression")
        return self._changed(self._controller.scopes.set_expression(debugger, text, arguments.text("value")))

    def _changed(self, body: Json) -> Reply:
        """Reply, and then have the editor refresh its views, since one change may show in several of them."""

        def invalidate() -> None:
            if self._editor.takes_invalidated:
                self._editor.tell("invalidated", areas=["stacks", "variables"])

        self._stop().forget_frames()
        return Reply(body, invalidate)

    def _evaluate(self, arguments: Arguments) -> Reply:
        debugger, text = self._controller.debugger, arguments.text("expression").strip()
        context = arguments.text("context", "")
        if context == "repl" and self._repl().is_command(text):
            return self._command(self._repl(), text)
        return Reply(evaluate(debugger, self._controller.scopes, text, context))

    def _command(self, repl: "Repl", line: str) -> Reply:
        controller = self._controller

        def movement() -> Halt:
            if printed := repl.run(line):
                self._editor.say(printed)
            return repl.last_halt

        def move() -> None:
            controller.tell_continued()
            controller.move(movement)

        if repl.needs_stop(line):
            self._stop()
        if repl.moves(line):
            return Reply({"result": "", "variablesReference": 0}, move)
        body = {"result": repl.run(line), "variablesReference": 0}
        if repl.done:
            return Reply(body, controller.terminate)
        if repl.has_moved:  # a script did it
            return Reply(body, lambda: controller.report(repl.last_halt))
        return self._changed(body) if repl.changes(line) and controller.stop else Reply(body)

    def _completions(self, arguments: Arguments) -> Reply:
        cursor = max(0, arguments.count("column") - self._editor.first_column)
        return Reply(self._repl().complete(arguments.text("text")[:cursor]))

    def _repl(self) -> "Repl":
        from emu.debug.dap.repl import Repl

        if not self._console or self._console.debugger is not self._controller.debugger:
            self._console = Repl(self._controller.debugger, self._controller.rebuild)
        return self._console


def _is_by_instruction(arguments: Arguments) -> bool:
    return arguments.text("granularity", "line") == "instruction"
