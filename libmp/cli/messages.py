"""Writes our own messages and a program's output, so that the two never share a line."""

import os
import sys
from pathlib import Path
from typing import BinaryIO, TextIO

import click

from emu.errors import printable, wrap_words

_open_lines: set[TextIO] = set()  # the streams on which a program has stopped in mid-line


def write_output(data: bytes, stream: TextIO) -> None:
    """Write some of a program's output, and remember whether it ended its line."""
    stream.buffer.write(data)
    stream.buffer.flush()
    if data.endswith(b"\n"):
        _open_lines.discard(stream)
    elif data:
        _open_lines.add(stream)


def complain(*messages: str) -> None:
    """Write messages to standard error, each on a line of its own even where the program's output goes there too."""
    for message in map(printable, messages):
        if any(os.path.sameopenfile(stream.fileno(), sys.stderr.fileno()) for stream in _open_lines):
            click.echo(err=True)
        _open_lines.clear()
        if sys.stderr.isatty() and (width := os.get_terminal_size(sys.stderr.fileno()).columns):
            message = "\n".join(wrap_words(message, width))
        click.echo(message, err=True)


def print_json(value: object) -> None:
    import json  # most runs print none, and start sooner without it

    print(json.dumps(value))


def take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Return standard input and output for a protocol's use alone.

    Whatever else reads or prints, such as an assignment or a C library, then cannot spoil a message.
    """
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return incoming, outgoing
