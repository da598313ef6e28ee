"""Launches, moves and restarts the program, and tells the editor where each movement ends."""

from collections.abc import Callable

from emu.debug.dap.arguments import Arguments
from emu.debug.dap.debuggee import Debuggee, Launcher, LaunchSettings
from emu.debug.dap.editor import THREAD, Editor
from emu.debug.dap.editor_points import EditorPoints
from emu.debug.dap.inbox import Inbox
from emu.debug.dap.panel import Panel
from emu.debug.dap.scopes import Scopes
from emu.debug.dap.stops import Stopped
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.stepping import Stride
from emu.errors import HostError, UserError
from emu.findings import Fault
from emu.pc.machine import Stop
from emu.run.runner import Request
from emu.toolchain.linker import NoStartError

ENDINGS = ("disconnect", "terminate", "restart")  # requests after which the present run is of no interest

_ROUTINES_ALONE = "This file has no main program. To run a routine, type `call NAME ax=1` in the Debug Console."
_CRASH_STATUS = 1


class Controller:
    """Controls the execution of the one program that an editor is debugging."""

    def __init__(self, launcher: Launcher, editor: Editor, inbox: Inbox, panel: Panel) -> None:
        self.points = EditorPoints(editor)
        self.scopes = Scopes()
        self.debuggee: Debuggee | None = None
        self.stop: Stopped | None = None  # None until the program starts, and while it runs
        self.running = False
        self.between_slices: Callable[[], bool] = lambda: False  # returns whether the breakpoints have changed
        self._launcher, self._editor, self._inbox, self._panel = launcher, editor, inbox, panel
        self._arguments = Arguments({})
        self._strides: list[Stride] = []  # of the steps just taken
        self._is_cut_short = False  # whether the program has stopped, with no word of that to the editor

    @property
    def debugger(self) -> Debugger:
        if not self.debuggee:
            raise UserError("no program is launched")
        return self.debuggee.debugger

    def interrupt(self) -> None:
        """Ask the running program to stop. Any thread may call this."""
        if debuggee := self.debuggee:
            debuggee.debugger.runner.request = Request.BREAK

    # Building

    def relaunch(self, arguments: Arguments) -> None:
        """Start the program afresh. With no arguments, the last ones hold."""
        if self.debuggee and arguments.values in ({}, self._arguments.values):
            self.rebuild()
        else:
            self.launch(arguments if arguments.values else self._arguments)

    def launch(self, arguments: Arguments) -> None:
        """Build and load a program. If it does not build, the one before it stays."""
        settings = LaunchSettings.read(arguments)
        try:
            runner = self._launcher(arguments, True)
        except NoStartError:
            if settings.no_debug:
                raise
            runner, settings = self._launcher(arguments, False), settings._replace(stop_on_entry=True)
            self._editor.say(_ROUTINES_ALONE, "important")
        self.close()
        self.debuggee, self._arguments = Debuggee(runner, settings, self._editor, self._panel), arguments
        runner.after_slice.subscribe(lambda: self.running and self.between_slices())
        self.debugger.reports_running = False
        self.debugger.progress.reported.subscribe(self._editor.show_progress)
        self._begin(self.debuggee)

    def rebuild(self) -> None:
        assert self.debuggee
        self.debugger.reload()
        self._begin(self.debuggee)

    def _begin(self, debuggee: Debuggee) -> None:
        self._strides.clear()
        self.scopes.forget()
        debuggee.greet()
        self.points.detach()
        if not debuggee.settings.no_debug:
            self.points.attach(debuggee.debugger)

    def close(self) -> None:
        if self.debuggee:
            self.debuggee.close()
        self.points.detach()
        self.debuggee = self.stop = None

    # Moving

    def start(self) -> None:
        assert self.debuggee
        if self.debuggee.settings.stop_on_entry:
            self.report(None, "entry")
        else:
            self.move(self._run_from_start)

    def _run_from_start(self) -> Halt:
        return self.debugger.breakpoint_here() or self.debugger.run_on()

    def step(self, stride: Stride) -> None:
        strides = [*self._strides, stride]
        self.move(lambda: self.debugger.step(stride))
        self._strides = strides

    def step_back(self, by_instruction: bool) -> None:
        """Undo the last step, of whatever kind, since an editor has only one button for that."""
        *strides, last = self._strides or [Stride.LINE_OVER_CALLS]
        stride = Stride.INSTRUCTION if by_instruction and last.by_line else last
        self.move(lambda: self.debugger.step_back(stride))
        self._strides = strides

    def move(self, movement: Callable[[], Halt]) -> None:
        """Make a movement, and tell the editor where it ends."""
        runner = self.debugger.runner
        self._strides, self.stop, self.running = [], None, True
        self.scopes.forget()
        runner.request = None
        if self._inbox.holds(["pause"]):
            self.interrupt()
        try:
            with runner.time_limit():
                halt = self._try(movement)
            while runner.reload_if_asked(self.rebuild):
                halt = self._try(self._run_from_start)
        finally:
            self.running = False
            self.stop = Stopped(self.debugger, self._editor, None)
        for request in self._inbox.take_all("pause"):  # the protocol has the reply come before the stop
            self._editor.respond(request)
        if runner.request is Request.QUIT:
            self.terminate()
        elif halt is Stop.PAUSED and self._inbox.holds(ENDINGS):
            self._is_cut_short = True
        else:
            self.report(halt)

    def report_if_cut_short(self) -> None:
        """Tell the editor that the program has stopped, if a restart stopped it and then failed."""
        if self._is_cut_short and self.debuggee:
            self.report(Stop.PAUSED)

    def _try(self, movement: Callable[[], Halt]) -> Halt:
        """Make a movement, and put any error in the debug console, since the request has had its reply by now."""
        try:
            return movement()
        except (UserError, HostError) as error:
            self._editor.say(str(error), "stderr")
            return None

    def report(self, halt: Halt, usual_reason: str = "step") -> None:
        assert self.debuggee
        debugger = self.debugger
        self.scopes.forget()
        self.stop, self._is_cut_short = Stopped(debugger, self._editor, halt), False
        if halt is Stop.EXITED or (isinstance(halt, Fault) and self.debuggee.settings.no_debug):
            self.debuggee.show_ending(halt)
            status = debugger.machine.process.exit_code
            self._editor.tell("exited", exitCode=_CRASH_STATUS if status is None else status)
            self._editor.tell("terminated")
        else:
            self.stop.announce(self.points, usual_reason)

    def tell_continued(self) -> None:
        """Tell the editor of a movement that it did not ask for as such."""
        self._editor.tell("continued", threadId=THREAD, allThreadsContinued=True)

    def terminate(self) -> None:
        self.close()
        self._editor.tell("terminated")

    def attend_display(self) -> None:
        """Keep the display alive while the program is stopped, and act on its keys."""
        assert self.debuggee
        match self.debuggee.attend_while_stopped():
            case Request.QUIT:
                self.terminate()
            case Request.RELOAD:
                self.debugger.runner.reload_requested = True
                self.tell_continued()
                self.move(self.debugger.run_on)
