"""The options that several commands share: the assignment, how to assemble, and the PC's speed."""

from datetime import datetime
from math import inf
from pathlib import Path

import click

from emu.pc.machine import DOSBOX_MIPS, FAST_MIPS, UNTHROTTLED_MIPS, Setup
from emu.syntax.lexer import Dialect

assignment_option = click.option(
    "--assignment", metavar="FILE.py", type=Path, help="An instructor's assignment, in place of the maze."
)
dialect_option = click.option(
    "--dialect",
    type=click.Choice(Dialect, case_sensitive=False),
    help="The assembler that the source is for; masm covers TASM. Default: told from the file.",
)
include_option = click.option(
    "-I", "include_folders", metavar="DIR", multiple=True, type=Path, help="Look here for includes."
)
define_option = click.option("-D", "defines", metavar="NAME[=VALUE]", multiple=True, help="Define a macro.")

_NAMED_SPEEDS = {"max": inf, "dosbox": DOSBOX_MIPS}


def parse_speed(text: str) -> float:
    """Return the speed that a user has typed, in millions of instructions a second."""
    if text.lower() in _NAMED_SPEEDS:
        return _NAMED_SPEEDS[text.lower()]
    try:
        if 0.001 <= float(text) <= 100_000:
            return float(text)
    except ValueError:
        pass
    raise click.BadParameter("give `dosbox`, `max`, or millions of instructions a second from 0.001 to 100000")


def setup_for(speed: float | None, arguments: str, is_headless: bool, is_scripted: bool) -> Setup:
    """Return how to set the PC up. A scripted run always starts at the same time of day, so that it can be repeated."""
    fastest = FAST_MIPS if is_headless else UNTHROTTLED_MIPS  # `max` must still be a number, for the PC's clock
    return Setup(fastest if speed == inf else speed, arguments, Setup.boot_time if is_scripted else datetime.now())
