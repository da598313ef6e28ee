"""`mousetrap debug`."""

import json
import sys
from collections.abc import Callable
from typing import Any

import click
from rich.console import Console as Screen

from emu.debug.console import Console
from emu.debug.engine import Debugger, Halt
from emu.debug.prompt import interact
from emu.faults import Fault
from emu.machine import Stop
from emu.runner import Runner
from emu.session import Session
from libmp.cli.launching import Launcher, launch_options
from libmp.debugging import course_for


@click.command()
@launch_options
@click.option("--case", metavar="ID", help="Open a grading case, at the routine's first instruction.")
def debug(case: str | None, **options: Any) -> None:
    """Step through a program, forwards and backwards. Type `help` for the commands.

    Commands may be piped in.
    """
    launcher = Launcher(**options)
    launch: Callable[[Session | None], Session] = launcher.launch
    greeting = "Type `help` for the commands, and `continue` to run."
    if case:
        from libmp.grade.replay import case_launcher

        launch, greeting = case_launcher(launcher.files, case)
    runner, attended = Runner(launch), sys.stdin.isatty()
    with launcher.attached(runner, ["window", "terminal"] if attended and not case else [], attended):
        halt = open_console(runner, None, greeting if attended or case else "", launcher.as_json)
    if launcher.as_json:
        print(json.dumps(runner.session.report(halt if isinstance(halt, Fault | Stop) else Stop.WAITING)))


def open_console(runner: Runner, halt: Halt, greeting: str = "", to_stderr: bool = False) -> Halt:
    """Return why the program last stopped."""
    plain = None if sys.stdin.isatty() else False
    screen = Screen(highlight=False, stderr=to_stderr, force_terminal=plain)
    console = Console(Debugger(runner, course_for), screen)
    if greeting:
        console.say(greeting)
    console.stopped(halt)
    interact(console)
    return console.last_halt
