"""The command `mousetrap run`, which assembles and plays a program."""

import os
import signal
import stat
import sys
from contextlib import suppress
from itertools import islice
from typing import Any

import click

from emu import signals
from emu.errors import printable
from emu.findings import Fault, Finding, Kind
from emu.pc.charset import output_text
from emu.pc.dos.console import STDERR, STDOUT, PipedInput
from emu.pc.machine import Machine, Stop
from emu.pc.scripted_input import A_KEY
from emu.run.final_state import final_state, shows_nothing
from emu.run.report import describe_fault, describe_finding, report
from emu.run.runner import Request, Runner
from libmp.cli.messages import complain, print_json, write_output
from libmp.cli.run_flags import RunFlags, launch_options

_FINDINGS_NAMED = 3
_INPUT_POLL_INTERVAL = 0.02


@click.command()
@launch_options
@click.option("--case", metavar="ID", help="Play a grading case, slowly enough to watch.")
def run(**options: Any) -> None:
    """Assemble and play a program, or with no FILE the bundled game.

    FILE is .asm, .obj and .lib files to link, or one .exe, .com or disk image.
    """
    flags = RunFlags(**options)
    if flags.options.case is not None:
        sys.exit(_run_case(flags))
    is_piped = not flags.has_script and (_stdin_is_redirected() or (flags.is_headless and not sys.stdin.isatty()))
    runner: Runner = flags.launch(stdin=PipedInput(lambda: _fetch_input(runner)) if is_piped else None)
    is_filter = is_piped and runner.session.machine.console.stdin
    with flags.attached(runner, [] if is_filter else ["window", "terminal"]) as player:
        can_debug = bool(player) and sys.stdin.isatty() and not flags.as_json
        runner.session.machine.stops_at_int3 = can_debug
        if not (player or flags.as_json):
            runner.output.subscribe(_write_output)
            runner.session.inspector.found.subscribe(lambda found: complain(describe_finding(runner.session, found)))
        is_watched = not (flags.has_script or flags.as_json)  # after a script, nobody may be there to press a key
        outcome = player.play_and_pause() if player and is_watched else runner.play()
        crashed = isinstance(outcome, Fault) and outcome.kind is not Kind.TIMEOUT
        if can_debug and (crashed or outcome is Stop.INT3 or runner.request is Request.BREAK):
            from libmp.cli.debug import open_console

            shown = player.status_bar.notice if player and runner.request is Request.BREAK else None
            if shown and shown.tick < runner.session.history.start:
                shown = None
            if shown:
                runner.session.history.go_to(shown.tick)
            _tell_findings(runner, shown or outcome)
            open_console(runner, player, shown or outcome, _about_findings(runner, shown))
            sys.exit(int(crashed))
    _report(runner, outcome, flags.as_json)
    sys.exit(int(isinstance(outcome, Fault)))


def _about_findings(runner: Runner, shown: Finding | None) -> str:
    """Return what tells the user how to reach the findings that the debugger has not opened at."""
    findings = runner.session.inspector.findings
    if all(finding is shown for finding in findings):
        return ""
    places = (runner.session.machine.program.source_map.place(finding.address) for finding in findings)
    commands = (f"`finding {number}` goes to {place}" for number, place in enumerate(places, 1))
    return f"{', '.join(islice(commands, _FINDINGS_NAMED))}. `finding` lists them all."


def _run_case(flags: RunFlags) -> int:
    """Play a grading case, and return the exit status."""
    from libmp.cli.case_option import case_course, in_slow_motion, launch_case, play_case

    runner = launch_case(flags)
    if not flags.as_json:
        click.echo(printable(runner.session.course.introduction()))
    with flags.attached(runner, ["window", "terminal"] if case_course(runner).has_picture else []) as player:
        watcher = in_slow_motion(runner, player)
        outcome = play_case(runner, watcher)
        if runner.request is Request.BREAK and sys.stdin.isatty() and not flags.as_json:
            from libmp.cli.debug import open_console

            open_console(runner, watcher, outcome)
            return int(isinstance(outcome, Fault))
    if flags.as_json:
        print_json(report(runner.session, outcome))
    _tell_findings(runner, outcome)
    if isinstance(outcome, Fault):
        complain(describe_fault(runner.session, outcome))
    elif not flags.as_json:
        click.echo(runner.session.course.news() or "The case was stopped before its end.")
    return int(isinstance(outcome, Fault))


def _stdin_is_redirected() -> bool:
    mode = os.fstat(0).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _fetch_input(runner: Runner) -> bytes:
    """Return more piped input.

    Another thread reads, so that a silent pipe holds up neither the time limit nor a signal.
    """
    from queue import Empty, SimpleQueue
    from threading import Thread

    runner.flush()
    arrivals = SimpleQueue[bytes]()
    Thread(target=lambda: arrivals.put(_read_stdin()), daemon=True).start()
    while True:
        with suppress(Empty):
            return arrivals.get(timeout=_INPUT_POLL_INTERVAL)
        signals.held.raise_waiting()
        if runner.request:  # Ctrl-C, and with no terminal there is no debugger to open
            raise signals.Terminated(signal.SIGINT)
        if runner.must_stop():
            raise runner.time_limit_fault("It is waiting for standard input, which is a pipe that has stayed silent.")


def _read_stdin() -> bytes:
    try:
        return os.read(0, 1 << 16)
    except OSError:  # `nohup` leaves a standard input that cannot be read
        return b""


def _write_output(data: bytes, handle: int) -> None:
    """Pass on a program's output: its own bytes to a pipe, and to a terminal text that cannot drive it."""
    stream = sys.stdout if handle == STDOUT else sys.stderr
    if stream.isatty():
        data = output_text(data).encode()
    write_output(data, stream)


def _show_screen(rows: list[str], printed: str, has_shown_output: bool) -> None:
    """Show the last screen: as the result if there has been no other, and otherwise only as a message."""
    if not has_shown_output and printed.count("\n") >= len(rows):  # the BIOS has scrolled some of it away
        click.echo(printed.rstrip())
    elif not has_shown_output and any(rows):
        click.echo("\n".join(rows).rstrip())
    elif sys.stderr.isatty() and any(row not in printed for row in rows):
        click.echo("\n".join(["", "The screen at the end:", *rows]).rstrip(), err=True)


def _screen_says_it_all(machine: Machine) -> bool:
    """Return whether the screen holds all that was printed, in its order, among what was typed or drawn."""
    frame, console = machine.video.frame(), machine.console
    if frame.graphics or console.written[STDERR]:
        return False
    shown = iter("".join(frame.text()))
    return all(char in shown for char in output_text(console.printout()) if not char.isspace())


def _tell_findings(runner: Runner, told_next: Stop | Finding) -> None:
    """Print the run's findings, which a display has only shown in passing."""
    for finding in runner.session.inspector.findings:
        if not (isinstance(told_next, Finding) and told_next.message == finding.message):
            complain(describe_finding(runner.session, finding))


def _show_output(runner: Runner, outcome: Stop | Fault) -> None:
    """Print what is left to show of a run's output. Without a display, it has been passed on as it came."""
    machine, frame = runner.session.machine, runner.session.machine.video.frame()
    # The screen is better where it will do: without the echo of what was typed, prompts and answers run together.
    if runner.player and not (outcome is Stop.EXITED and sys.stdout.isatty() and _screen_says_it_all(machine)):
        runner.output.subscribe(_write_output)
    runner.flush()
    if runner.player:
        _tell_findings(runner, outcome)
    if not (frame.graphics or machine.console.written[STDERR]) and (outcome is Stop.EXITED or not runner.player):
        rows = [row.rstrip() for row in frame.text()]
        _show_screen(rows, output_text(machine.console.printout()), runner.has_passed_on_output)


def _report(runner: Runner, outcome: Stop | Fault, as_json: bool) -> None:
    """Print how a run has ended: its output or JSON, and then any fault, or what it is waiting for."""
    session = runner.session
    machine = session.machine
    if as_json:
        print_json(report(session, outcome))
    else:
        _show_output(runner, outcome)
        if outcome is Stop.EXITED and shows_nothing(machine):
            click.echo(final_state(session.history), err=True)
    if isinstance(outcome, Fault):
        complain(describe_fault(session, outcome))
    elif outcome is Stop.WAITING and not as_json:
        awaited = machine.scripted_input.awaited
        if awaited == A_KEY:
            awaited = "more than was piped to it" if machine.console.has_used_up_input else "a key; see --keys"
        complain(session.course.news() or f"The program is waiting for {awaited}.")
