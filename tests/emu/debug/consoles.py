"""Consoles for tests."""

import io

from helpers import (
    maze_runner,
    program_from,
    runner_for,
    skeleton,
)
from rich.console import Console as Screen

from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.debugger import Debugger
from emu.replay.backtrace import backtrace
from libmp.assets import MAZES
from libmp.maze.board import read_board

TINY = read_board(MAZES / "tiny.dta")


class Session:
    """A console whose commands return what they print."""

    def __init__(self, runner):
        self.output = io.StringIO()
        self.debugger = Debugger(runner)
        self.console = DebugConsole(
            self.debugger, Screen(file=self.output, width=80), command_table(runner.session.course)
        )

    def __call__(self, *commands):
        for command in commands:
            start = self.output.tell()
            self.console.execute(command)
        return self.output.getvalue()[start:]

    @property
    def line(self):
        return self.debugger.source_map.text(self.debugger.line).strip()

    def value(self, text):
        return self.console.number(text)


def game(keys="m3<up>", library=(), source=None):
    return Session(maze_runner(TINY, keys, library, source and program_from(source)))


def plain(*arguments, keys="", **options):
    return Session(runner_for(program_from(skeleton(*arguments, **options)), keys))


def com(code):
    return Session(runner_for(program_from(f"org 100h\n{code}")))


def routines(debug):
    return [frame.routine for frame in backtrace(debug.debugger.machine)]
