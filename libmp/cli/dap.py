"""The command `mousetrap dap`, which serves an editor's debugger."""

import os
from contextlib import suppress
from math import inf
from pathlib import Path

import click

from emu.check.rules import Level
from emu.debug.dap.adapter import Adapter
from emu.debug.dap.arguments import Arguments
from emu.errors import UserError
from emu.run.runner import Runner
from emu.signals import end_cleanly_on
from emu.syntax.lexer import Dialect
from libmp.cli.messages import take_standard_streams
from libmp.cli.shared_options import parse_speed, setup_for
from libmp.launch import LaunchOptions, launch

_DECIDED_BY_A_CASE = ("maze", "lib", "keys", "speed", "args", "include", "define", "resident", "drive")


@click.command()
def dap() -> None:
    """Serve an editor with the Debug Adapter Protocol, on standard input and output."""
    end_cleanly_on("SIGINT")
    incoming, outgoing = take_standard_streams()
    with suppress(ConnectionError), outgoing:  # the editor has gone
        Adapter(_launch, incoming, outgoing).serve()


def _launch(arguments: Arguments, needs_start: bool) -> Runner:
    """Start the program that an editor's `launch` request describes."""
    try:
        os.chdir(arguments.text("cwd", "."))
    except OSError as error:
        raise UserError(f"`cwd` cannot be entered: {error.strerror}", error.filename) from None
    if "case" in arguments:
        for name in _DECIDED_BY_A_CASE:
            if arguments.values.get(name):
                raise UserError(f"`{name}` cannot go with `case`: a case is built and run as `grade` does it")
    timeout = arguments.number("timeout") if "timeout" in arguments else inf
    if not timeout > 0:
        raise UserError("`timeout` must be more than 0")
    try:
        speed = parse_speed(str(arguments.values["speed"])) if "speed" in arguments else None
    except click.BadParameter as error:
        raise UserError(f"`speed`: {error.message}") from None
    is_headless = arguments.text("display", "none") == "none"
    dialect, checks = arguments.choice("dialect", list(Dialect), ""), arguments.choice("checks", list(Level), "")
    options = LaunchOptions(
        program=[Path(name) for name in arguments.texts("program")],
        include_folders=[Path(name) for name in arguments.texts("include")],
        defines=arguments.texts("define"),
        dialect=Dialect(dialect) if dialect else None,
        needs_start=needs_start,
        assignment=_path(arguments, "assignment"),
        case=arguments.text("case") if "case" in arguments else None,
        maze=_path(arguments, "maze"),
        lib=arguments.texts("lib"),
        keys=arguments.text("keys", ""),
        residents=[Path(name) for name in arguments.texts("resident")],
        drive=_path(arguments, "drive"),
        setup=setup_for(speed, " ".join(arguments.texts("args")), is_headless, is_headless or "keys" in arguments),
        checks=Level(checks or (Level.OFF if arguments.flag("noDebug") else Level.ON)),
    )
    return launch(options, timeout)


def _path(arguments: Arguments, name: str) -> Path | None:
    return Path(text) if (text := arguments.text(name, "")) else None
