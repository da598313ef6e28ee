"""The command `mousetrap lsp`, which serves an editor as its language server."""

import click

from emu.signals import end_cleanly_on
from libmp.cli.messages import take_standard_streams


@click.command()
def lsp() -> None:
    """Serve an editor with the Language Server Protocol, on standard input and output."""
    from libmp.vscode.language_server import make_server  # pygls is slow to load, and `--help` has no need of it

    end_cleanly_on("SIGINT")
    make_server().start_io(*take_standard_streams())
