"""The maze on a display: its tiles, the status bar's page, and a grading case played slowly."""

import pytest
from helpers import ROOT, mousetrap, mousetrap_json

from emu.display import slow_motion
from emu.display.interface import FunctionKey, KeyDown
from emu.display.player import Player
from emu.findings import Fault
from emu.pc.keys import NAMED
from emu.pc.machine import Stop
from libmp.cli.case_option import in_slow_motion, play_case
from libmp.launch import LaunchOptions, launch

TURNING = ROOT / "docs/examples/turning.asm"
LAB = """
from libmp import Assignment
lab = Assignment()

@lab.routine(points=1, outputs=["ax"])
def Twice(ax):
    return 2 * ax
Twice.cases({"ax": 4})

@lab.program("echo.asm", points=1)
def Echo(stdin):
    return stdin
Echo.cases({"stdin": "x"})
"""


class Viewer:
    """A display that keeps what it is shown. At the end, it presses each of these keys."""

    key_help, is_separate = "", True

    def __init__(self, *keys):
        self.frames, self.status_bars, self._keys = [], [], [*keys, KeyDown(NAMED["esc"])]

    def show(self, frame, status_bar, urgent):
        self.frames.append(frame)
        self.status_bars.append(" ".join(" ".join(status_bar.text()).split()))

    def poll(self):
        return [self._keys.pop(0)] if "plays it again" in self.status_bars[-1] else []


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(slow_motion, "_FIRST_PAUSE", 0)
    monkeypatch.setattr(slow_motion, "FRAME_TIME", 0)


def watch(case, *files, keys=()):
    runner, viewer = launch(LaunchOptions(files, case=case), timeout=60), Viewer(*keys)
    return play_case(runner, in_slow_motion(runner, Player(runner, viewer))), viewer, runner.session


def cells(frame):
    return {frame.data[at : at + 2] for at in range(0, len(frame.data), 2)}


def played(keys):
    runner = launch(LaunchOptions(keys=keys))
    runner.play()
    return runner.session


def test_junctions_and_the_mouse_become_tiles_only_on_the_display():
    session = played("<left>")
    true, shown = session.machine.video.frame(), session.course.picture()
    assert shown.text() == true.text()
    assert cells(true) - cells(shown) == {b"+\x01", b"\x11\x0a"}
    assert cells(shown) - cells(true) == {b"+\x9f", b"\x11\xf0"}


@pytest.mark.parametrize(("keys", "name"), [("", "Adv"), ("g", "DrawBox"), ("gt", "Adv")])
def test_the_strip_follows_the_view_and_f8_still_turns_it(keys, name):
    course = played(keys).course
    assert course.status_rows()[0][1][0] == f"{name} "
    course.hotkey("f8")
    assert course.status_rows()[0][1][0] != f"{name} "


def test_a_case_shows_each_move_close_up_and_runs_as_it_does_unwatched():
    outcome, viewer, session = watch("AutoSolve-12")
    unwatched = launch(LaunchOptions(case="AutoSolve-12"))
    assert outcome is unwatched.play() is Stop.EXITED
    assert session.machine.cpu.ticks == unwatched.session.machine.cpu.ticks
    assert {frame.columns for frame in viewer.frames} < {20, 40}
    places = {frame.data[1::2].index(0xF0) for frame in viewer.frames}
    assert len(places) == len(set(map(tuple, session.course.report()["path"])))
    assert "It expects: the mouse walks to the exit" in viewer.status_bars[0]
    assert "passes AutoSolve-12" in viewer.status_bars[-1]


def test_a_failure_stays_on_the_strip_and_f9_plays_it_again():
    outcome, viewer, _ = watch("AutoAdv-9", TURNING, keys=[FunctionKey("f9")])
    assert isinstance(outcome, Fault)
    assert sum("which is no heading" in status_bar for status_bar in viewer.status_bars) == 2


def test_a_small_drawing_is_magnified():
    _, viewer, session = watch("DrawBox-2")
    inputs = session.course.case.inputs
    assert viewer.frames[-1].data.count(inputs["al"]) == 64 * inputs["cx"] * inputs["bx"]
    assert watch("UpdateTextScreen-2")[1].frames[-1].columns == 20


def test_run_says_first_what_a_case_expects_and_exits_with_its_verdict():
    failed = mousetrap("run", TURNING, "--case", "AutoAdv-9", status=1)
    assert failed.stdout.startswith("Case AutoAdv-9")
    assert "It expects: " in failed.stdout
    assert "which is no heading" in failed.stderr
    assert mousetrap("run", "--case", "Adv-1").stdout.endswith("passes Adv-1.\n")
    assert mousetrap_json("run", TURNING, "--case", "AutoAdv-9", status=1)["fault"]["line"] == 10
    assert "cannot go with --case" in mousetrap("run", "--case", "Adv-1", "--keys", "q", status=2).stderr


@pytest.mark.parametrize(
    ("name", "source", "case", "status", "text"),
    [
        ("a.asm", "Twice: add ax, ax\nret", "Twice-1", 0, "passes Twice-1"),
        ("a.asm", "Twice: nop\n.more: jmp .more", "Twice-1", 1, "never ends"),
        ("a.asm", "Twice: mov ah, 0\nint 16h\nret", "Twice-1", 1, "Twice waits for a key"),
        ("echo.asm", "org 100h\nmov ah, 2\nmov dl, 120\nint 21h\nret", "Echo-1", 0, "passes Echo-1"),
        ("echo.asm", "org 100h\nret", "Echo-1", 1, "Echo printed the wrong output"),
    ],
)
def test_the_cases_of_any_assignment(write, name, source, case, status, text):
    result = mousetrap("run", write(name, source), "--assignment", write("lab.py", LAB), "--case", case, status=status)
    assert text in result.stdout + result.stderr
