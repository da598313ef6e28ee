"""`mousetrap run`."""

import json
import os
import select
import stat
import sys
from time import perf_counter
from typing import Any

import click

from emu.display.events import Request
from emu.errors import printable
from emu.faults import Fault, Kind
from emu.machine import Stop
from emu.pc.charset import output_text
from emu.pc.console import STDERR, STDOUT, PipedInput
from emu.runner import Runner
from libmp.cli.launching import Launcher, launch_options
from libmp.session import MazeSession


@click.command()
@launch_options
def run(**options: Any) -> None:
    """Assemble and play a program, or with no FILE the bundled game.

    FILE is .asm, .obj and .lib files to link, or one .exe or .com.
    """
    launcher = Launcher(**options)
    if launcher.keys is None and (_stdin_is_redirected() or (launcher.headless and not sys.stdin.isatty())):
        launcher.stdin = PipedInput(lambda: _fetch_input(runner))
    runner = Runner(launcher.launch)
    is_filter = launcher.stdin and not isinstance(runner.session, MazeSession)
    with launcher.attached(runner, [] if is_filter else ["window", "terminal"]):
        can_debug = bool(runner.player) and sys.stdin.isatty() and not launcher.as_json
        runner.session.machine.stops_at_int3 = can_debug
        runner.output = None if runner.player or launcher.as_json else _write_output
        outcome = runner.play()
        crashed = isinstance(outcome, Fault) and outcome.kind is not Kind.TIMEOUT
        if can_debug and (crashed or outcome is Stop.INT3 or runner.request is Request.BREAK):
            from libmp.cli.debug import open_console

            open_console(runner, outcome)
            sys.exit(int(crashed))
    _report(runner, outcome, launcher.as_json)
    sys.exit(int(isinstance(outcome, Fault)))


def _stdin_is_redirected() -> bool:
    mode = os.fstat(0).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _fetch_input(runner: Runner) -> bytes:
    """A pipe that stays silent past the time limit counts as ended."""
    runner.flush()
    patience = min(max(0, runner.deadline - perf_counter()), 86400)
    ready = sys.platform == "win32" or select.select([0], [], [], patience)[0]
    return os.read(0, 1 << 16) if ready else b""


def _write_output(data: bytes, handle: int) -> None:
    """A pipe gets the program's own bytes. A terminal gets text that cannot drive it."""
    stream = sys.stdout if handle == STDOUT else sys.stderr
    if stream.isatty():
        data = output_text(data).encode()
    stream.buffer.write(data)
    stream.buffer.flush()


def _show_screen(rows: list[str], printed: str) -> None:
    """The screen is the result of a program that printed nothing. Beside DOS output, it is only a message."""
    if any(rows) and not printed:
        click.echo("\n".join(rows).rstrip())
    elif sys.stderr.isatty() and any(row not in printed for row in rows):
        click.echo("\n".join(["", "The screen at the end:", *rows]).rstrip(), err=True)


def _report(runner: Runner, outcome: Stop | Fault, as_json: bool) -> None:
    session = runner.session
    machine, frame = session.machine, session.machine.video.frame()
    if as_json:
        print(json.dumps(session.report(outcome)))
    else:
        runner.output = _write_output
        runner.flush()
        if not (frame.graphics or machine.console.written[STDERR]) and (outcome is Stop.EXITED or not runner.player):
            _show_screen([row.rstrip() for row in frame.text()], output_text(machine.console.transcript()))
    if isinstance(outcome, Fault):
        click.echo(printable(session.describe(outcome)), err=True)
    elif outcome is Stop.WAITING and not as_json:
        click.echo(session.news() or "The program is waiting for a key; see --keys.", err=True)
