"""Serves an editor's requests, one at a time. While the program runs, it serves them between slices.

The protocol is specified in microsoft/debug-adapter-protocol.
"""

import traceback
from collections.abc import Callable
from time import perf_counter
from typing import IO, TYPE_CHECKING

from emu.debug.dap import memory_requests, stops
from emu.debug.dap.arguments import Json
from emu.debug.dap.controller import ENDINGS, Controller, Launcher, NotStoppedError
from emu.debug.dap.editor import THREAD, Editor, EditorRequest
from emu.debug.dap.inbox import Inbox
from emu.debug.dap.panel import Panel
from emu.debug.stepping import Stride
from emu.errors import HostError, UserError
from emu.pc.machine import Machine
from emu.toolchain.diagnostic import diagnostics_of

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

_INPUT = "mousetrap/input"
_INTERRUPTIONS = ("pause", *ENDINGS)
_REDRAW_INTERVAL = 0.02  # seconds
_SHORT_MOVEMENT = 0.05  # seconds; a request that comes during one waits for its end

# Returns the body of the reply. One that has more to do after the reply, such as a movement, sends that itself.
_Handler = Callable[[EditorRequest], Json | None]


class Adapter:
    """The debug adapter for one editor."""

    def __init__(self, launcher: Launcher, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._editor = Editor(outgoing)
        self._inbox = Inbox(self._editor)
        self._panel: Panel = Panel(self._editor, self._serve_input, self._running_machine)
        self._controller = Controller(launcher, self._editor, self._inbox, self._panel, self._serve_while_running)
        self._handlers = self._handlers_by_command()
        self._console: Repl | None = None
        self._is_configured = False
        self._served_at = 0.0
        self._inbox.listen(incoming, self._on_arrival)

    def _handlers_by_command(self) -> dict[str, _Handler]:
        controller, editor, points = self._controller, self._editor, self._controller.breakpoints
        return {
            "initialize": self._initialize,
            "launch": self._launch,
            "configurationDone": self._configuration_done,
            "restart": self._restart,
            "terminate": self._terminate,
            "setBreakpoints": points.set_lines,
            "setFunctionBreakpoints": points.set_functions,
            "setDataBreakpoints": points.set_data,
            "setInstructionBreakpoints": points.set_instructions,
            "setExceptionBreakpoints": lambda _: None,
            "dataBreakpointInfo": lambda request: controller.scopes.watchable(request),
            **dict.fromkeys(("continue", "reverseContinue", "next", "stepIn", "stepOut", "stepBack"), self._move),
            "pause": lambda _: None,  # one that finds the program running is answered as that stops
            "threads": lambda _: {"threads": [{"id": THREAD, "name": "PC"}]},
            "stackTrace": lambda request: stops.stack_trace(controller.stopped(), editor, request),
            "exceptionInfo": lambda _: stops.exception_info(controller.stopped()),
            "scopes": self._scopes,
            "variables": lambda request: controller.scopes.variables(request),
            "setVariable": lambda request: self._change(request, lambda: controller.scopes.set_variable(request)),
            "setExpression": lambda request: self._change(request, lambda: controller.scopes.set_expression(request)),
            "evaluate": self._evaluate,
            "completions": lambda request: self._repl().completions(request),
            "readMemory": lambda request: memory_requests.read_memory(controller.debugger, request),
            "writeMemory": self._write_memory,
            "disassemble": lambda request: memory_requests.disassemble(controller.debugger, editor, request),
            _INPUT: self._panel.receive,
        }

    def serve(self) -> None:
        """Answer requests until the editor disconnects, or goes away."""
        controller = self._controller
        try:
            while True:
                request = self._inbox.next(_REDRAW_INTERVAL if controller.has_stopped and controller.player else None)
                if not request:
                    controller.attend_display()
                elif request.command == "disconnect":
                    request.reply()
                    return
                else:
                    controller.interrupt(False)
                    self._served_at = perf_counter()
                    self._serve(request)
        finally:
            controller.close()

    def _on_arrival(self, request: EditorRequest) -> None:
        """Interrupt the program as soon as a request asks for that. This runs in the thread that reads them."""
        if request.command in _INTERRUPTIONS:
            self._controller.interrupt()

    def _serve_while_running(self) -> bool:
        """Serve the requests that are waiting, and return whether they have changed the breakpoints."""
        if not self._controller.is_running or perf_counter() - self._served_at < _SHORT_MOVEMENT:
            return False
        points = list(self._controller.debugger.points)
        while request := self._inbox.next(0, unless=_INTERRUPTIONS):
            self._serve(request)
        if self._inbox.holds(_INTERRUPTIONS):
            self._controller.interrupt()
        return points != self._controller.debugger.points

    def _running_machine(self) -> Machine | None:
        return self._controller.debugger.machine if self._controller.is_running else None

    def _serve_input(self) -> None:
        for request in self._inbox.take_all(_INPUT):
            self._serve(request)

    def _serve(self, request: EditorRequest) -> None:
        """Have a request's handler carry it out, and see that it gets one answer."""
        try:
            if request.problem or request.command not in self._handlers:
                raise UserError(request.problem or f"the request `{request.command}` is not supported")
            request.reply(self._handlers[request.command](request))
        except ConnectionError:  # the editor has gone
            raise
        except Exception as error:
            if request.is_answered:  # so the editor is waiting for a stop, which will not come
                self._editor.say(_own_failure(error), "important")
                self._controller.terminate()
            else:
                self._refuse(request, error)

    def _refuse(self, request: EditorRequest, error: Exception) -> None:
        """Tell the editor why a request has failed. A build's errors also go to the Debug Console, with their lines."""
        if isinstance(error, OSError):
            error = UserError(error.strerror or str(error), error.filename)
        if isinstance(error, NotStoppedError):
            request.refuse("The program is running: pause it first.", code="notStopped")
        elif not isinstance(error, UserError | HostError):
            request.refuse(_own_failure(error), show=True)
        elif request.command in ("launch", "restart"):
            diagnostics = diagnostics_of(error) if isinstance(error, UserError) and error.line is not None else ()
            self._editor.say_diagnostics(diagnostics)
            request.refuse(str(error), show=not diagnostics)
            self._controller.report_if_cut_short()
        else:
            request.refuse(str(error))

    # Starting and moving

    def _initialize(self, request: EditorRequest) -> None:
        self._editor.introduce(request)
        request.reply(CAPABILITIES)
        self._editor.tell("initialized")

    def _launch(self, request: EditorRequest) -> None:
        if self._controller.is_launched:
            raise UserError("a program is launched already; `restart` starts it afresh")
        self._controller.launch(request)
        request.reply()
        if self._is_configured:
            self._controller.start()

    def _configuration_done(self, request: EditorRequest) -> None:
        was_configured, self._is_configured = self._is_configured, True
        request.reply()
        if self._controller.is_launched and not was_configured:
            self._controller.start()

    def _restart(self, request: EditorRequest) -> None:
        self._controller.relaunch(request.nested("arguments"))
        request.reply()
        if self._is_configured:
            self._editor.tell_continued()
            self._controller.start()

    def _terminate(self, request: EditorRequest) -> None:
        request.reply()
        self._controller.terminate()

    def _move(self, request: EditorRequest) -> None:
        """Serve a request that steps or continues. The reply comes first, and a `stopped` event when it ends."""
        debugger = self._controller.stopped().debugger
        by_line = request.text("granularity", "line") != "instruction"
        if request.command == "stepOut" and not debugger.innermost_frame():
            raise UserError("there is no caller to return to")
        last = debugger.last_stride() or Stride.LINE_OVER_CALLS  # an editor has one button to undo any kind of step
        movement = {
            "continue": debugger.run_on,
            "reverseContinue": debugger.run_back,
            "next": lambda: debugger.step(Stride.LINE_OVER_CALLS if by_line else Stride.INSTRUCTION_OVER_CALLS),
            "stepIn": lambda: debugger.step(Stride.LINE if by_line else Stride.INSTRUCTION),
            "stepOut": debugger.finish,
            "stepBack": lambda: debugger.step_back(Stride.INSTRUCTION if last.by_line and not by_line else last),
        }[request.command]
        request.reply({"allThreadsContinued": True} if request.command == "continue" else None)
        self._controller.move(movement)

    # Looking and changing

    def _scopes(self, request: EditorRequest) -> Json:
        if not 0 < request.integer("frameId") <= len(self._controller.stopped().frames()):
            raise UserError("there is no such frame")
        return self._controller.scopes.scopes()

    def _change(self, request: EditorRequest, make_change: Callable[[], Json]) -> None:
        """Make a change to the stopped program, and reply with what that returns."""
        self._controller.stopped()
        request.reply(make_change())
        self._editor.invalidate()

    def _write_memory(self, request: EditorRequest) -> None:
        self._change(request, lambda: memory_requests.write_memory(self._controller.debugger, request))

    def _evaluate(self, request: EditorRequest) -> None:
        text, context = request.text("expression").strip(), request.text("context", "")
        if context == "repl" and self._repl().is_command(text):
            self._repl().serve(request, text)
        else:
            request.reply(self._controller.scopes.evaluate(text, is_hover=context == "hover"))

    def _repl(self) -> "Repl":
        from emu.debug.dap.repl import Repl

        if not self._console or self._console.debugger is not self._controller.debugger:
            self._console = Repl(self._controller, self._editor)
        return self._console


def _own_failure(error: Exception) -> str:
    traceback.print_exception(error)
    return f"Mousetrap itself has failed: {error!r}"
