"""From source to a solved maze, library calls, the 3D view, and the window."""

import json
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from threading import Timer
from time import perf_counter

import pygame

from bench.harness import MOUSETRAP, Row, check, run_command, timed
from bench.programs import program_from, runner_for
from bench.rivals import HEADLESS, dosbox_start_and_quit
from emu.display.player import FRAME_TIME, Player
from emu.display.window import Window
from emu.pc.machine import Stop
from emu.pc.video.frame import Frame
from emu.replay.profile import profile
from libmp.assets import DEFAULT_MAZE, GAME
from libmp.make import build
from libmp.maze.board import COLUMNS, ENDPOS, read_board

# The course's own maze is not ours to ship. Without it, the bundled one is used.
_COURSE_MAZE = Path(__file__).parent.parent.parent / "shared/data/public-mazes/course-1996.dta"
_MAZE = _COURSE_MAZE if _COURSE_MAZE.exists() else DEFAULT_MAZE
_ORIGINAL_INSTRUCTIONS = 3_767_431
_RATE_0 = "-" * 16
_CALLS = 400_000


def measure() -> Iterator[Row]:
    yield from _commands()
    yield from _host_calls()
    yield from _instructions()
    yield from _window()


def _solve(keys: str, *options: str) -> tuple[float, float, int]:
    finished = run_command(MOUSETRAP, "run", "--json", "--maze", _MAZE, "--keys", keys, *options, repeats=7)
    report = json.loads(finished.stdout)
    solved = read_board(_MAZE).cells[report["end"][0] * COLUMNS + report["end"][1]] == ENDPOS
    check(solved == keys.endswith("<up>"), "the mouse did not reach the exit")
    return finished.seconds, finished.peak_mb, report["draws"]


def _commands() -> Iterator[Row]:
    dosbox = dosbox_start_and_quit()

    def against_dosbox(work: str, seconds: float) -> Row:
        other = f"{seconds / dosbox:.2f} of DOSBox's start and quit ({dosbox:.2f} s)"
        return Row(work, f"{seconds:.3f} s", other, "0.5", 2 * seconds <= dosbox)

    seconds, peak_mb, _ = _solve("m3<up>")
    yield against_dosbox(f"Source to solved {_MAZE.name}", seconds)
    yield Row("  its peak memory", f"{peak_mb:.0f} MB", "", "100 MB", peak_mb < 100)
    yield against_dosbox("  with the library", _solve("m3<up>", "--lib", "all")[0])
    window = run_command(MOUSETRAP, "run", "--display", "window", "--keys", "q", repeats=7, env=HEADLESS)
    yield against_dosbox("Source to first frame, then quit", window.seconds)
    for supplier, options in {"assembly": (), "library": ("--lib", "all")}.items():
        seconds, _, frames = _solve(f"{_RATE_0}gm3<up>", *options)
        rate = frames / (seconds - _solve(f"{_RATE_0}gm3", *options)[0])
        yield Row(f"3D solve, {supplier}", f"{rate:,.0f} frames/s", "", "1,000", rate >= 1000)


def _host_calls() -> Iterator[Row]:
    for work, call in {"Call of LibAdv": "call LibAdv", "Call of DOS (get version)": "mov ah, 30h\nint 21h"}.items():
        program = program_from(
            f'%include "maze.def"\nsegment code\n_POS: dw 0\n..start: push cs\npop ds\nmov ebp, {_CALLS}\n'
            f"again: mov al, bl\nxor bl, 2\n{call}\ndec ebp\njnz again\ncall dosxit"
        )
        runners = [runner_for(program, read_board(DEFAULT_MAZE) if "Adv" in work else None) for _ in range(3)]
        seconds = min(timed(lambda: check(runner.play() is Stop.EXITED, work), 1) for runner in runners)  # noqa: B023
        cost = seconds / _CALLS * 1e6
        yield Row(f"{work}, round trip", f"{cost:.2f} µs", "", "2.8 µs", cost <= 2.8)


def _instructions() -> Iterator[Row]:
    if _MAZE == _COURSE_MAZE:
        runner = runner_for(build([GAME]), read_board(_MAZE), f"{_RATE_0}gm3<up>")
        total = profile(runner.session.machine, runner.run).instructions.total()
        share = total / _ORIGINAL_INSTRUCTIONS
        yield Row("3D solve, instructions", f"{total:,}", f"{share:.0%} of the original's", "67%", share <= 2 / 3)


def _window() -> Iterator[Row]:
    """On the real display if there is one, and otherwise on SDL's dummy driver."""
    if not os.environ.get("DISPLAY"):
        os.environ.update(HEADLESS)
    shown: list[tuple[float, Frame]] = []

    class TimedWindow(Window):
        def show(self, frame: Frame, status_bar: Frame, urgent: bool) -> None:
            super().show(frame, status_bar, urgent)
            shown.append((perf_counter(), frame))

    window = TimedWindow("bench")
    runner = runner_for(build([GAME]), read_board(_MAZE), "-" * 12 + "gm3<up>")  # 8 ms a step
    Player(runner, window)
    runner.timeout = 2
    runner.run()
    rate = (len(shown) - 11) / (shown[-1][0] - shown[10][0])
    yield Row(f"3D in the window ({pygame.display.get_driver()})", f"{rate:.0f} frames/s", "", "60", rate >= 59)

    runner = runner_for(build([GAME]), read_board(_MAZE))
    Player(runner, window)
    runner.timeout = 2.5
    presses: list[float] = []

    def press() -> None:
        presses.append(perf_counter())
        for kind in (pygame.KEYDOWN, pygame.KEYUP):
            pygame.event.post(pygame.event.Event(kind, key=pygame.K_LEFT, unicode="", mod=0))

    for index in range(1, 21):
        Timer(0.2 + index * 0.103, press).start()
    runner.run()
    changes = [time for (_, before), (time, frame) in pairwise(shown) if frame != before]
    delays = [min(time for time in changes if time > pressed) - pressed for pressed in presses]
    worst = f"the slowest of {len(delays)}: {max(delays) * 1000:.1f} ms"
    yield Row(
        "A key press to its pixels", f"{median(delays) * 1000:.1f} ms", worst, "16.7 ms", max(delays) <= FRAME_TIME
    )
