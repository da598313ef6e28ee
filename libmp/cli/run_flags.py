"""Declares the options that `run` and `debug` share, and turns them into a running machine with a display."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from emu.check.rules import Level
from emu.errors import UserError
from emu.run.mount import save_files
from emu.run.report import file_notes, port_notes, speaker_notes
from emu.run.runner import Request, Runner, Session
from emu.signals import end_cleanly_on
from libmp.cli.messages import complain
from libmp.cli.outputs import OutputFile, OutputFolder, check_outputs_are_apart
from libmp.cli.shared_options import (
    assignment_option,
    define_option,
    dialect_option,
    include_option,
    parse_speed,
    setup_for,
)
from libmp.cli.windows import expand_wildcards
from libmp.launch import UNATTENDED_TIMEOUT, LaunchOptions, launch

if TYPE_CHECKING:  # a run with no display starts sooner without these
    from emu.display.capture import Recorder
    from emu.display.interface import Display
    from emu.display.player import Player


_OPTIONS = [
    click.argument("program", metavar="[FILE]...", nargs=-1, type=Path, callback=expand_wildcards),
    assignment_option,
    click.option("--maze", metavar="F", type=Path, help="A maze file, or the name of a bundled one."),
    click.option("--lib", metavar="NAMES", multiple=True, help="Routines to take from the library, or `all`."),
    click.option("--keys", metavar="SCRIPT", help='Keys to press, such as "m3<up>".'),
    click.option("--display", type=click.Choice(["window", "terminal", "none"]), help="Default: the best there is."),
    click.option("--speed", metavar="MIPS|dosbox|max", type=parse_speed, help="Default: dosbox, or 33 for the maze."),
    click.option(
        "--timeout",
        metavar="S",
        type=click.FloatRange(0, min_open=True),
        help=f"Stop after S real seconds. Default: {UNATTENDED_TIMEOUT} when nobody is watching.",
    ),
    click.option(
        "--checks",
        type=click.Choice(Level, case_sensitive=False),
        default=Level.ON,
        help="Name mistakes as the program runs. `on` passes over much of a busy loop, and `all` is slower.",
    ),
    click.option("--screenshot", type=OutputFile(".png"), help="Save the last screen."),
    click.option(
        "--record",
        multiple=True,
        type=OutputFile(".gif", ".wav"),
        help="Save the run as an animation, or its sound. It may be repeated.",
    ),
    click.option("--mute", is_flag=True, help="Keep the speaker silent."),
    click.option("--json", "as_json", is_flag=True, help="Print the final state, and use no display."),
    click.option("--args", "arguments", metavar="TEXT", default="", help="The program's DOS command line."),
    click.option("--resident", "residents", metavar="FILE", multiple=True, type=Path, help="Run this program first."),
    click.option("--drive", metavar="DIR", type=Path, help="Make this folder drive C, and really change its files."),
    click.option("--save-files", metavar="DIR", type=OutputFolder(), help="Copy what the program writes to here."),
    include_option,
    define_option,
    dialect_option,
]


def launch_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `run` and `debug` share to a command."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class RunFlags:
    """The options as they were typed. Those that say what to run have the names of `LaunchOptions`, and go there."""

    def __init__(
        self,
        display: str | None,
        timeout: float | None,
        screenshot: Path | None,
        record: tuple[Path, ...],
        mute: bool,
        as_json: bool,
        save_files: Path | None,
        speed: float | None,
        arguments: str,
        keys: str | None,
        **launching: Any,
    ) -> None:
        check_outputs_are_apart(click.get_current_context())
        self._display = display or ("none" if as_json else None)
        self._timeout, self._mute = timeout, mute
        self._screenshot, self._recordings, self._files_folder = screenshot, record, save_files
        self.as_json, self.has_script, self.is_headless = as_json, keys is not None, self._display == "none"
        is_scripted = self.is_headless or self.has_script or not sys.stdin.isatty()
        setup = setup_for(speed, arguments, self.is_headless, is_scripted)
        self.options = LaunchOptions(keys=keys or "", setup=setup, record_path=as_json, **launching)

    def launch(self, **changes: Any) -> Runner:
        """Start the program, with these changes to its options, and print the assembler's warnings."""
        runner = launch(self.options._replace(**changes))
        if self.options.case is None:
            complain(*map(str, runner.session.machine.program.warnings))
        return runner

    @contextmanager
    def attached(self, runner: Runner, displays: list[str], attended: bool = False) -> Iterator["Player | None"]:
        """Give the runner the first of `displays` that works, and save the pictures and files at the end."""
        player = recorder = None
        if display := self._open(runner.session, [self._display] if self._display else displays):
            from emu.display.player import Player

            player = Player(runner, display, self._mute)
        if not all(map(_is_wav, self._recordings)):
            from emu.display.capture import Recorder

            recorder = Recorder()
            runner.recorder = recorder.attend
        runner.timeout = self._timeout or (inf if display or attended else UNATTENDED_TIMEOUT)
        if display or attended:
            signal.signal(signal.SIGINT, lambda *_: setattr(runner, "request", Request.BREAK))
        else:
            end_cleanly_on("SIGINT")
        try:
            yield player
        finally:  # however the run ends, and whichever of these fails
            with ExitStack() as last_first:
                last_first.callback(_save_files, runner, self._files_folder)
                last_first.callback(self._tell_of_devices, runner, bool(display and display.has_sound))
                for path in self._recordings:
                    last_first.callback(_save_recording, runner, recorder, path)
                if self._screenshot:
                    last_first.callback(_save_screenshot, runner, self._screenshot)
                if display:
                    display.close()

    def _open(self, session: Session, choices: list[str]) -> "Display | None":
        """Open the first display that works. One that the user has named must work."""
        if "window" in choices and (self._display or _may_have_window()):
            from emu.display.window import Window

            try:
                return Window(f"Mousetrap: {session.machine.program.file.name}")
            except UserError:
                if self._display:
                    raise
        if "terminal" in choices and sys.stdin.isatty() and sys.stdout.isatty():
            from emu.display.terminal import Terminal

            return Terminal()
        if self._display == "terminal":
            raise UserError("--display terminal needs a terminal for both input and output")
        return None

    def _tell_of_devices(self, runner: Runner, had_sound: bool) -> None:
        """Say what went to the speaker, the printer and the serial ports, if the user could not hear or see it."""
        was_heard = had_sound or self.as_json or self._mute or any(map(_is_wav, self._recordings))
        complain(*speaker_notes(runner.session.machine.speaker, was_heard))
        if not self.as_json:
            complain(*port_notes(runner.session.machine))


def _save_screenshot(runner: Runner, path: Path) -> None:
    from emu.display.capture import save_screenshot

    save_screenshot(runner.session.machine.video.frame(), path)


def _save_files(runner: Runner, folder: Path | None) -> None:
    """Copy the files that the program wrote to `--drive` and `--save-files`, or say that they were not kept."""
    drive = runner.session.machine.drive
    complain(*file_notes(drive, are_saved=bool(folder), is_mounted=bool(runner.mount)))
    if runner.mount:
        try:
            runner.mount.finish()
        finally:
            complain(*runner.mount.notes)
    for note in save_files(drive, folder) if folder else ():
        complain(note)


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"


def _save_recording(runner: Runner, recorder: "Recorder | None", path: Path) -> None:
    """Save the run's sound or its animation, according to the file's suffix."""
    machine = runner.session.machine
    if _is_wav(path):
        from emu.display.capture import MAX_MINUTES, save_wav

        if not save_wav(machine, path):
            complain(f"{path}: the recording stops early, at its limit of {MAX_MINUTES} minutes")
    elif recorder:
        recorder.save(machine.video.frame(), machine.clock.now, path)
        if recorder.full:
            complain(f"{path}: the recording stops early, at its limit of 100 MB")


def _may_have_window() -> bool:
    """Return whether a window could open, which saves loading pygame where it is sure to fail."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
