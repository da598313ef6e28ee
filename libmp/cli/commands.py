"""Chooses and runs a subcommand. Its module is imported only when it is used, for a quick start."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from emu.errors import HostError, UserError
from emu.signals import end_cleanly_on
from libmp.cli.messages import complain
from libmp.cli.windows import correct_isatty

_COMMANDS = ("run", "debug", "build", "grade", "init", "publish", "search", "maze", "dap", "lsp", "vscode")


class _Commands(click.Group):
    """The group of subcommands, each of which is the function of its name in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"libmp.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0].lower().endswith(".asm"):
            raise UserError("a command comes first", hint=f"try `mousetrap run {args[0]}`")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mousetrap")
def mousetrap() -> None:
    """Learn, teach and grade 16-bit x86 assembly by guiding a mouse through a maze."""


def _open_closed_streams() -> None:
    """Open the null device for a standard stream that is closed, or the next file opened would take its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115


def run_command() -> None:
    """Run the command that the arguments name, and turn an error of the user's or the host's into a message."""
    end_cleanly_on("SIGTERM", "SIGHUP")
    _open_closed_streams()
    correct_isatty()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        mousetrap(windows_expand_args=False)
    except (UserError, HostError) as error:
        complain(str(error))
        sys.exit(2)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        complain(f"{place}{error.strerror or error}")
        sys.exit(2)
