"""The command `mousetrap debug`, which opens the debugger's console."""

import sys
from typing import Any

import click
from rich.console import Console as Screen

from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.line_editor import interact
from emu.debug.debugger import Debugger
from emu.debug.execution import Halt
from emu.display.player import Player
from emu.findings import Fault
from emu.pc.machine import Stop
from emu.run.report import report
from emu.run.runner import Runner
from emu.toolchain.linker import NoStartError
from libmp.cli.case_option import case_course, in_slow_motion, launch_case
from libmp.cli.messages import print_json
from libmp.cli.run_flags import RunFlags, launch_options

_ROUTINES_ALONE = (
    "With no `org 100h` or `..start:`, there is no main program. `call NAME ax=1` runs a routine. "
    "To step through that call, then type `break NAME` and `reverse-continue`."
)


@click.command()
@launch_options
@click.option("--case", metavar="ID", help="Open a grading case, at the routine's first instruction.")
def debug(**options: Any) -> None:
    """Step through a program, forwards and backwards. Type `help` for the commands.

    Commands may be piped in.
    """
    flags, attended = RunFlags(**options), sys.stdin.isatty()
    is_a_case = flags.options.case is not None
    try:
        runner = launch_case(flags) if is_a_case else flags.launch()
        greeting = runner.session.course.introduction()
    except NoStartError:
        runner, greeting = flags.launch(needs_start=False), _ROUTINES_ALONE
    if attended and not greeting:
        greeting = "Type `help` for the commands, and `continue` to run."
    displays = ["window", "terminal"] if attended else []
    if is_a_case:  # in the terminal, a case is seen beside the source
        displays = displays[:1] if case_course(runner).has_picture else []
    with flags.attached(runner, displays, attended) as player:
        player = in_slow_motion(runner, player) if is_a_case else player
        halt = open_console(runner, player, None, greeting, flags.as_json)
    if flags.as_json:
        print_json(report(runner.session, halt if isinstance(halt, Fault | Stop) else Stop.WAITING))


def open_console(
    runner: Runner, player: Player | None, halt: Halt, greeting: str = "", to_stderr: bool = False
) -> Halt:
    """Run the debugger's console until the user quits, and return why the program last stopped."""
    plain = None if sys.stdin.isatty() else False
    screen = Screen(highlight=False, stderr=to_stderr, force_terminal=plain)
    console = DebugConsole(Debugger(runner), screen, command_table(runner.session.course), player)
    console.greet(greeting)
    console.stopped(halt)
    interact(console)
    return console.last_halt
