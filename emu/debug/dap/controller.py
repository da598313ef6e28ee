"""Launches, moves and restarts the program, and tells the editor where each movement ends."""

from collections.abc import Callable

from emu.debug.dap import stops
from emu.debug.dap.arguments import Arguments
from emu.debug.dap.editor import Editor
from emu.debug.dap.editor_breakpoints import EditorBreakpoints
from emu.debug.dap.inbox import Inbox
from emu.debug.dap.scopes import Scopes
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.display.interface import Display, FunctionKey
from emu.display.player import Player
from emu.errors import HostError, UserError
from emu.findings import Fault
from emu.pc.charset import output_text
from emu.pc.dos.console import STDERR
from emu.pc.machine import Stop
from emu.run.runner import Request, Runner
from emu.toolchain.linker import NoStartError

ENDINGS = ("disconnect", "terminate", "restart")  # requests after which the present run is of no interest

Launcher = Callable[[Arguments, bool], Runner]  # takes the arguments of `launch`, and whether it needs a main program

_ROUTINES_ALONE = "This file has no main program. To run a routine, type `call NAME ax=1` in the Debug Console."


class NotStoppedError(Exception):
    """The request cannot be served while the program runs."""


class Controller:
    """Controls the one program that an editor is debugging."""

    def __init__(
        self, launcher: Launcher, editor: Editor, inbox: Inbox, panel: Display, between_slices: Callable[[], bool]
    ) -> None:
        """Make a controller with no program. `between_slices` returns whether it has changed the breakpoints."""
        self._launcher, self._editor, self._inbox, self._panel = launcher, editor, inbox, panel
        self._between_slices = between_slices
        self.breakpoints = EditorBreakpoints(editor)
        self.scopes = Scopes(lambda: self.debugger)
        self.player: Player | None = None
        self.is_running = False
        self.has_stopped = False  # it has started, and is not running
        self._debugger: Debugger | None = None
        self._arguments = Arguments({})  # of the launch
        self._no_debug = self._stops_on_entry = False
        self._halt: Halt = None
        self._is_cut_short = False  # whether the program has stopped, with no word of that to the editor

    @property
    def is_launched(self) -> bool:
        return self._debugger is not None

    @property
    def debugger(self) -> Debugger:
        if not self._debugger:
            raise UserError("no program is launched")
        return self._debugger

    def stopped(self) -> stops.Stopped:
        """Return where the program has stopped. Raise an error if it is running, or has not started."""
        if self.is_running:
            raise NotStoppedError
        if not self.has_stopped:
            raise UserError("no program has started: that takes both `launch` and `configurationDone`")
        return stops.Stopped(self.debugger, self._halt)

    def interrupt(self, is_wanted: bool = True) -> None:
        """Ask the running program to stop, or take that back. Any thread may call this."""
        if debugger := self._debugger:
            debugger.runner.request = Request.BREAK if is_wanted else None

    # Building

    def launch(self, arguments: Arguments) -> None:
        """Build and load a program. If it does not build, the one before it stays."""
        display, no_debug = arguments.choice("display", ("panel", "window", "none"), "none"), arguments.flag("noDebug")
        stops_on_entry = arguments.flag("stopOnEntry") and not no_debug
        try:
            runner = self._launcher(arguments, True)
        except NoStartError:
            if no_debug:
                raise
            runner, stops_on_entry = self._launcher(arguments, False), True
            self._editor.say(_ROUTINES_ALONE, "important")
        self.close()
        debugger = Debugger(runner)
        if display == "window":
            from emu.display.window import Window

            self.player = Player(runner, Window(f"Mousetrap: {debugger.machine.program.file.name}"))
        elif display == "panel":
            self.player = Player(runner, self._panel)
        runner.output.subscribe(self._pass_on)
        runner.after_slice.subscribe(self._between_slices)
        debugger.logged.subscribe(lambda messages: self._editor.say("\n".join(messages)))
        debugger.progress.reported.subscribe(self._editor.show_progress)
        debugger.reports_running = False
        self._debugger, self._arguments = debugger, arguments
        self._no_debug, self._stops_on_entry = no_debug, stops_on_entry
        self._begin()

    def relaunch(self, arguments: Arguments) -> None:
        """Start the program afresh. With no arguments, the last ones hold."""
        if self._debugger and arguments.values in ({}, self._arguments.values):
            self.rebuild()
        else:
            self.launch(arguments if arguments.values else self._arguments)

    def rebuild(self) -> None:
        """Reassemble the program, with the same arguments."""
        self.debugger.reload()
        self._begin()

    def _begin(self) -> None:
        """Give the editor a new build's warnings and the course's introduction, and set its breakpoints."""
        debugger = self.debugger
        self.scopes.forget()
        self._editor.say_diagnostics(debugger.machine.program.warnings)
        if introduction := debugger.course.introduction():
            self._editor.say(introduction)
        self.breakpoints.detach()
        if self._no_debug:
            debugger.checking = debugger.machine.stops_at_int3 = False
        else:
            self.breakpoints.attach(debugger)

    def _pass_on(self, data: bytes, handle: int) -> None:
        self._editor.tell("output", category="stderr" if handle == STDERR else "stdout", output=output_text(data))

    def close(self) -> None:
        """Drop the program, if there is one, once its files are on its drive."""
        if self.player:
            self.player.display.close()
        if mount := self._debugger and self._debugger.runner.mount:
            try:
                mount.finish()
            except UserError as error:
                self._editor.say(str(error), "stderr")
            for note in mount.notes:
                self._editor.say(note)
        self.breakpoints.detach()
        self._debugger, self.player, self.has_stopped = None, None, False

    def terminate(self) -> None:
        self.close()
        self._editor.tell("terminated")

    # Moving

    def start(self) -> None:
        """Stop at the first instruction or run from it, as the launch asked."""
        if self._stops_on_entry:
            self.report(None, "entry")
        else:
            self.move(self._run_from_start)

    def _run_from_start(self) -> Halt:
        return self.debugger.breakpoint_here() or self.debugger.run_on()

    def move(self, movement: Callable[[], Halt]) -> None:
        """Make a movement, and tell the editor where it ends."""
        runner = self.debugger.runner
        self.is_running, self.has_stopped, self._halt = True, False, None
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
            self.is_running, self.has_stopped = False, True
        for request in self._inbox.take_all("pause"):  # the protocol has the reply come before the stop
            request.reply()
        if runner.request is Request.QUIT:
            self.terminate()
        elif halt is Stop.PAUSED and self._inbox.holds(ENDINGS):
            self._is_cut_short = True
        else:
            self.report(halt)

    def _try(self, movement: Callable[[], Halt]) -> Halt:
        """Make a movement, and put any error in the Debug Console, since the request has had its reply by now."""
        try:
            return movement()
        except (UserError, HostError) as error:
            self._editor.say(str(error), "stderr")
            return None

    def report(self, halt: Halt, usual_reason: str = "step") -> None:
        """Tell the editor that the program has stopped or ended. With no halt, the stop has the `usual_reason`."""
        self.scopes.forget()
        self.has_stopped, self._halt, self._is_cut_short = True, halt, False
        if halt is Stop.EXITED or (isinstance(halt, Fault) and self._no_debug):
            if self.player:
                self.player.show()
            stops.announce_ending(self.stopped(), self._editor, lists_findings=self._no_debug)
        else:
            stops.announce(self.stopped(), self._editor, self.breakpoints, usual_reason)

    def report_if_cut_short(self) -> None:
        """Tell the editor that the program has stopped, if a restart stopped it and then failed."""
        if self._is_cut_short and self._debugger:
            self.report(Stop.PAUSED)

    def attend_display(self) -> None:
        """Keep the display alive while the program is stopped, and act on its keys."""
        events = self.player.keep_alive("Stopped in the debugger.") if self.player else []
        if Request.QUIT in events:
            self.terminate()
        elif FunctionKey("f9") in events:
            self.debugger.runner.reload_requested = True
            self._editor.tell_continued()
            self.move(self.debugger.run_on)
