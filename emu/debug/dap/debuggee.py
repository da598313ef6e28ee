"""The launched program, with its display and its output."""

from collections.abc import Callable
from typing import NamedTuple

from emu.debug.dap.arguments import Arguments
from emu.debug.dap.editor import Editor
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.debug.stop_reasons import describe
from emu.display.interface import Display, FunctionKey
from emu.display.player import Player
from emu.errors import UserError
from emu.pc.charset import output_text
from emu.pc.dos.console import STDERR
from emu.pc.machine import Stop
from emu.run.final_state import final_state, shows_nothing
from emu.run.notes import port_notes, speaker_notes
from emu.run.runner import Request, Runner
from emu.run.saved_files import file_notes
from emu.toolchain.diagnostic import Diagnostic

Launcher = Callable[[Arguments, bool], Runner]  # takes the arguments of `launch`, and whether it needs a main program

_STOPPED_NOTE = "Stopped in the debugger."


class LaunchSettings(NamedTuple):
    """What the adapter itself takes from the arguments of `launch`."""

    stop_on_entry: bool
    no_debug: bool
    display: str

    @classmethod
    def read(cls, arguments: Arguments) -> "LaunchSettings":
        display, no_debug = arguments.text("display", "none"), arguments.flag("noDebug")
        if display not in ("panel", "window", "none"):
            raise UserError(f"`display` is panel, window or none, and not {display}")
        return cls(arguments.flag("stopOnEntry") and not no_debug, no_debug, display)


class Debuggee:
    def __init__(self, runner: Runner, settings: LaunchSettings, editor: Editor, panel: Display) -> None:
        self.debugger = Debugger(runner)
        self.settings = settings
        self.player: Player | None = None
        self._editor = editor
        if settings.display == "panel":
            self.player = Player(panel)
        elif settings.display == "window":
            from emu.display.window import Window

            title = f"Mousetrap: {self.debugger.machine.program.file.name}"
            self.player = Player(Window(title))
        runner.player = self.player
        runner.output.subscribe(self._pass_on)
        self.debugger.logged.subscribe(lambda messages: editor.say("\n".join(messages)))

    def greet(self) -> None:
        """Tell the editor of a new build's warnings, and give the course's introduction."""
        debugger = self.debugger
        if self.settings.no_debug:
            debugger.checking = debugger.machine.stops_at_int3 = False
        report_diagnostics(self._editor, debugger.machine.program.warnings)
        if introduction := debugger.course.introduction():
            self._editor.say(introduction)

    def _pass_on(self, data: bytes, handle: int) -> None:
        self._editor.tell("output", category="stderr" if handle == STDERR else "stdout", output=output_text(data))

    def attend_while_stopped(self) -> Request | None:
        """Draw, and keep keys for later. Return what the person at the display asks for."""
        events = self.player.keep_alive(self.debugger.session, _STOPPED_NOTE) if self.player else []
        if Request.QUIT in events:
            return Request.QUIT
        return Request.RELOAD if FunctionKey("f9") in events else None

    def show_ending(self, halt: Halt) -> None:
        debugger, say = self.debugger, self._editor.say
        if self.settings.no_debug:  # it has not stopped at them
            debugger.inspector.resolve(has_ended=True)
            for finding in debugger.inspector.findings:
                line = debugger.source_map.line_at(finding.address)
                place = self._editor.place(line.file, line.number) if line else {}
                say(describe(debugger, finding), "stderr", **place)
        if news := debugger.course.news():
            say(news)
        elif halt is Stop.EXITED and shows_nothing(debugger.machine):
            say(final_state(debugger.history))
        for note in file_notes(debugger.machine.drive, are_saved=False, is_mounted=bool(debugger.runner.mount)):
            say(note)
        was_heard = bool(self.player)
        for note in (*speaker_notes(debugger.machine.speaker, was_heard), *port_notes(debugger.machine)):
            say(note)
        say(describe(debugger, halt))
        if self.player:
            self.player.show(debugger.session)

    def close(self) -> None:
        if self.player:
            self.player.display.close()
        if mount := self.debugger.runner.mount:
            try:
                mount.finish()
            except UserError as error:
                self._editor.say(str(error), "stderr")
            for note in mount.notes:
                self._editor.say(note)


def report_diagnostics(editor: Editor, diagnostics: tuple[Diagnostic, ...]) -> None:
    for diagnostic in diagnostics:
        place = editor.place(diagnostic.file, diagnostic.line) if diagnostic.file and diagnostic.line else {}
        editor.say(str(diagnostic), "stderr" if diagnostic.severity == "error" else "console", **place)
