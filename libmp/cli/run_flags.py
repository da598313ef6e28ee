"""The options of `run` and `debug`, and how those become a running machine with a display."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import click

from emu.check.rules import Level
from emu.display.interface import Display
from emu.display.player import Player
from emu.errors import UserError
from emu.pc.dos.console import PipedInput
from emu.pc.machine import Setup
from emu.run.notes import port_notes, speaker_notes
from emu.run.runner import Request, Runner
from emu.run.saved_files import file_notes, save_files
from emu.run.session import Session
from emu.signals import end_cleanly_on
from emu.syntax.lexer import Dialect
from libmp.cli.messages import complain
from libmp.cli.options import assignment_option, dialect_option, mips_for, parse_speed
from libmp.cli.outputs import OutputFile, OutputFolder
from libmp.cli.windows import expand_wildcards
from libmp.launch import UNATTENDED_TIMEOUT, LaunchOptions, launch

if TYPE_CHECKING:  # Pillow is slow to load
    from emu.display.images import Recorder


_OPTIONS = [
    click.argument("files", metavar="[FILE]...", nargs=-1, type=Path, callback=expand_wildcards),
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
        type=click.Choice([level.value for level in Level]),
        default=Level.ON.value,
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
    click.option("-I", "include_folders", metavar="DIR", multiple=True, type=Path, help="Look here for includes."),
    click.option("-D", "defines", metavar="NAME[=VALUE]", multiple=True, help="Define a macro."),
    dialect_option,
]


def launch_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass
class RunFlags:
    """The options as they were typed."""

    files: tuple[Path, ...]
    assignment: Path | None
    maze: Path | None
    lib: tuple[str, ...]
    keys: str | None
    display: str | None
    speed: float | None
    timeout: float | None
    checks: str
    screenshot: Path | None
    record: tuple[Path, ...]
    mute: bool
    as_json: bool
    arguments: str
    residents: tuple[Path, ...]
    drive: Path | None
    save_files: Path | None
    include_folders: tuple[Path, ...]
    defines: tuple[str, ...]
    dialect: Dialect | None
    stdin: PipedInput | None = None

    @property
    def headless(self) -> bool:
        return self.display == "none" or (self.as_json and not self.display)

    def launch(self, case: str | None = None, needs_start: bool = True) -> Runner:
        scripted = self.headless or self.keys is not None or not sys.stdin.isatty()
        mips = mips_for(self.speed, self.headless)
        options = LaunchOptions(
            self.files,
            self.include_folders,
            self.defines,
            self.dialect,
            residents=self.residents,
            needs_start=needs_start,
            assignment=self.assignment,
            case=case,
            maze=self.maze,
            lib=self.lib,
            keys=self.keys or "",
            stdin=self.stdin,
            setup=Setup(mips, self.arguments, Setup.boot_time if scripted else datetime.now()),
            drive=self.drive,
            checks=Level(self.checks),
            record_path=self.as_json,
        )
        runner = launch(options)
        if case is None:
            for warning in runner.session.machine.program.warnings:
                complain(str(warning))
        return runner

    @contextmanager
    def attached(self, runner: Runner, displays: list[str], attended: bool = False) -> Iterator[Player | None]:
        """Give the runner the first of `displays` that works, and save the pictures and files at the end."""
        if self.display:
            displays = [self.display]
        elif self.as_json:
            displays = []
        display = self._open(runner.session, displays)
        player = runner.player = Player(display, self.mute) if display else None
        recorder = None
        if not all(map(_is_wav, self.record)):
            from emu.display.images import Recorder

            recorder = runner.recorder = Recorder()
        runner.timeout = self.timeout or (inf if display or attended else UNATTENDED_TIMEOUT)
        if display or attended:
            signal.signal(signal.SIGINT, lambda *_: setattr(runner, "request", Request.BREAK))
        else:
            end_cleanly_on("SIGINT")
        try:
            yield player
        finally:  # however the run ends, and whichever of these fails
            with ExitStack() as last_first:
                last_first.callback(self._save_files, runner)
                last_first.callback(self._tell_of_devices, runner, display)
                for path in self.record:
                    last_first.callback(_save_recording, runner, recorder, path)
                last_first.callback(self._save_screenshot, runner)
                if display:
                    display.close()

    def _open(self, session: Session, choices: list[str]) -> Display | None:
        has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        if "window" in choices and (self.display or _may_have_window()):
            from emu.display.window import Window

            try:
                return Window(f"Mousetrap: {session.machine.program.file.name}")
            except UserError:
                if self.display:
                    raise
        if "terminal" in choices and has_terminal:
            from emu.display.terminal import Terminal

            return Terminal()
        if self.display == "terminal":
            raise UserError("--display terminal needs a terminal for both input and output")
        return None

    def _save_screenshot(self, runner: Runner) -> None:
        if self.screenshot:
            from emu.display.images import save_screenshot

            save_screenshot(runner.session.machine.video.frame(), self.screenshot)

    def _tell_of_devices(self, runner: Runner, display: Display | None) -> None:
        was_heard = self.as_json or self.mute or any(map(_is_wav, self.record)) or bool(display and display.has_sound)
        for note in speaker_notes(runner.session.machine.speaker, was_heard):
            complain(note)
        for note in () if self.as_json else port_notes(runner.session.machine):
            complain(note)

    def _save_files(self, runner: Runner) -> None:
        drive = runner.session.machine.drive
        for note in file_notes(drive, are_saved=bool(self.save_files), is_mounted=bool(runner.mount)):
            complain(note)
        if runner.mount:
            try:
                runner.mount.finish()
            finally:
                for note in runner.mount.notes:
                    complain(note)
        for note in save_files(drive, self.save_files) if self.save_files else ():
            complain(note)


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"


def _save_recording(runner: Runner, recorder: "Recorder | None", path: Path) -> None:
    machine = runner.session.machine
    if _is_wav(path):
        from emu.display.wav import MAX_MINUTES, save_wav

        if not save_wav(machine, path):
            complain(f"{path}: the recording stops early, at its limit of {MAX_MINUTES} minutes")
    elif recorder:
        recorder.save(machine.video.frame(), machine.clock.now, path)
        if recorder.full:
            complain(f"{path}: the recording stops early, at its limit of 100 MB")


def _may_have_window() -> bool:
    """Return whether a window could open, which saves loading pygame where it is sure to fail."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
