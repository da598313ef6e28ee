"""Whole programs with one mistake each, and the places where a finding shows."""

from pathlib import Path

import pytest
from helpers import TESTS, mousetrap, mousetrap_json
from terminal import Terminal

import libmp
from emu.debug.debugger import Debugger
from emu.findings import Kind
from emu.pc.machine import Stop
from libmp.launch import LaunchOptions, launch

MISTAKES, CORRECT = Path(__file__).parent / "mistakes", Path(__file__).parent / "correct"
PUSH_WITHOUT_POP = MISTAKES / "push-without-pop.asm"
MAZE_HEAD = '%include "maze.def"\nextern _POS\nsegment code\n'
OUTSIDE = MAZE_HEAD + "Adv: mov si, [_POS]\nmov word [_POS], 5000\nmov di, si\nmov ah, 0\nret\n"

# The keys, and then the first finding's kind, line and words
FIRST_FINDINGS = {
    "argument-is-return-address": ("", "stack-frame", 8, "holds the return address"),
    "arguments-left": ("", "unmatched-return", 19, "leaves its arguments"),
    "below-the-screen": ("", "off-screen", 8, "row 25"),
    "call-far-dword": ("", "wrong-size", 10, "`dword`"),
    "chain-without-far": ("", "wrong-size", 17, "takes only the offset"),
    "handler-without-cs": ("", "wrong-segment", 12, "DS points at segment 6000h"),
    "late-after-delay": ("", "wrong-size", 8, "`lives`"),
    "late-in-handler": ("", "handler-changes-register", 19, "BX"),
    "late-in-old-code": ("", "overrun", 6, "`lives`"),
    "local-without-room": ("", "stack-frame", 12, "SI that line 11 saved"),
    "ret-without-count": ("", "stack-frame", 5, "5 calls"),
    "screen-segment": ("", "off-screen", 5, "0B80h"),
    "sum-as-digit": ("", "not-a-digit", 5, "88"),
    "word-used-as-dword": ("", "wrong-size", 6, "`step`"),
    "data-amid-code": ("", "running-data", 4, "spare"),
    "data-first": ("", "running-data", 2, "msg"),
    "dx-left-over": ("5<enter>", "divide-error", 33, "DX is left over from line 33"),
    "dx-left-over-traps": ("", "divide-error", 7, "DX is left over from line 2"),
    "falls-into-handler": ("", "unmatched-return", 8, "the main code ran into the handler"),
    "frame-not-left": ("", "unmatched-return", 33, "`ret` at line 51"),
    "handler-changes-bx": ("", "handler-changes-register", 21, "BX"),
    "loop-with-cx-0": ("0<enter>", "loop-from-zero", 9, "65,536"),
    "no-end-of-interrupt": ("a<esc>", "no-end-of-interrupt", 19, "20h to port 20h"),
    "push-without-pop": ("", "unmatched-return", 5, "never popped"),
    "pushes-zeros": ("", "stack-overflow", 5, "256 times"),
    "quotient-too-big": ("", "divide-error", 4, "does not fit AL"),
    "ret-for-iret": ("", "handler-return", 22, "`ret`"),
    "ret-without-4": ("", "unmatched-return", 17, "leaves its arguments"),
    "second-loop": ("", "loop-from-zero", 6, "from line 4"),
    "vector-left-hooked": ("", "left-hooked", 8, "1Ch"),
}
ENDLESS = ("no-end-of-interrupt", "second-loop")


@pytest.mark.parametrize("name", FIRST_FINDINGS)
def test_a_mistake_is_named_at_its_line(name):
    keys, kind, line, words = FIRST_FINDINGS[name]
    runner = launch(LaunchOptions([MISTAKES / f"{name}.asm"], keys=keys), timeout=60)
    findings = runner.session.inspector.findings
    if name in ENDLESS:
        runner.after_slice.subscribe(lambda: bool(runner.session.inspector.resolve()))
    runner.play()
    source_map = runner.session.machine.program.source_map
    assert (findings[0].kind, source_map.line_at(findings[0].address).number) == (kind, line)
    assert words in findings[0].message


@pytest.mark.parametrize("name", ["fact", "sort", "timer"])
def test_a_correct_program_has_no_finding(name):
    result = libmp.run(CORRECT / f"{name}.asm", keys="5<enter>")
    assert (result.status, result.findings) == ("exited", [])


@pytest.mark.parametrize("name", ["model", "bumping", "looking"])  # the main program of `iterative` never ends
def test_the_model_and_the_solutions_have_no_finding(name):
    files = [] if name == "model" else TESTS / f"solutions/{name}.asm"
    result = libmp.run(files, keys="<left>m1<up>vm2<up>g<down>tm3<up>q", maze="tiny", checks="all")
    assert (result.status, result.findings) == ("exited", [])


def test_run_prints_a_finding_once_and_carries_on():
    lines = mousetrap("run", PUSH_WITHOUT_POP, "--display", "none").stderr.splitlines()
    assert lines[0].startswith(f"{PUSH_WITHOUT_POP}:5: warning: the stack is unbalanced")
    assert lines[1:3] == ["     5 | f: push bx", "Every path through a routine must pop what it pushed."]
    assert not any("warning" in line for line in lines[1:])


def test_a_crash_leads_with_its_cause():
    text = mousetrap("run", MISTAKES / "frame-not-left.asm", "--display", "none", status=1).stderr
    assert text.index("frame-not-left.asm:33: warning") < text.index("frame-not-left.asm:51: bad return")


def test_the_json_lists_findings_unless_the_checks_are_off():
    [finding] = mousetrap_json("run", PUSH_WITHOUT_POP)["findings"]
    assert list(finding) == ["kind", "message", "hint", "file", "line"]
    assert mousetrap_json("run", PUSH_WITHOUT_POP, "--checks", "off")["findings"] == []


def test_a_run_checks_contracts_and_the_mouse(write):
    [finding] = libmp.run(write("a.asm", OUTSIDE), keys="<up><up>").findings
    assert (finding.line, "outside the maze" in finding.message) == (5, True)
    breaks = MAZE_HEAD + "AutoSolve: call LibAutoSolve\nmov bp, 7\nret\n"  # after hundreds of other calls
    [finding] = libmp.run(write("b.asm", breaks), keys="m3<up>").findings
    assert (finding.kind, finding.line) == ("broken-contract", 5)


def test_the_debugger_stops_before_the_mistake_and_can_go_on():
    debugger = Debugger(launch(LaunchOptions([PUSH_WITHOUT_POP]), timeout=20))
    assert debugger.run_on().kind is Kind.UNMATCHED_RETURN
    assert debugger.line.number == 7
    assert debugger.innermost_frame().pushed_by == debugger.locate("2")[0]
    assert debugger.run_on() is Stop.EXITED


def test_the_strip_shows_a_finding_and_f12_goes_there(write):
    with Terminal("run", write("a.asm", OUTSIDE), "--maze", "tiny", size=(40, 100)) as terminal:
        terminal.wait_for("MANUAL")
        terminal.press("<up>")
        terminal.wait_for("a.asm:5: Adv put the mouse outside", "F12 goes to that moment")
        terminal.press("<f12>")
        terminal.wait_for("(mousetrap)", "=>   5")


TWO_SLIPS = "org 100h\nmov word [a], 1\nmov word [b], 2\nmov ah, 8\nint 21h\nret\na: db 0\nb: db 0\nc: db 0\n"


def test_the_strip_counts_the_findings_and_the_debugger_reaches_each(write):
    with Terminal("run", write("a.asm", TWO_SLIPS), size=(40, 100)) as terminal:
        terminal.wait_for("a.asm:2: `a` is a byte", "Finding 1 of 2")
        terminal.press("<f12>")
        terminal.wait_for("(mousetrap)", "=>   2", "`finding 2` goes to a.asm:3")
        terminal.press("finding 2<enter>")
        terminal.wait_for("=>   3")


def test_the_debugger_lists_the_findings_and_goes_back_to_one(write):
    text = mousetrap("debug", write("a.asm", TWO_SLIPS), stdin="c\nc\nfinding\nfinding 1\nprint [a]\n").stdout
    assert " 2  a.asm:3: `b` is a byte" in text
    assert text.count("a.asm:2: `a` is a byte") == 3


def first_failure(path, routine):
    [report] = libmp.grade(path)
    return report["routines"][routine]["failures"][0]


def test_the_grader_names_the_line_that_relied_on_garbage():
    failure = first_failure(MISTAKES / "bh-never-cleared.asm", "Adv")
    assert failure["line"] == 7
    assert "BH, which Adv never set" in failure["message"]


def test_the_grader_lays_a_crash_at_a_forgotten_es(write):
    code = "ShowMaze: pusha\nmov di, .end\nmov word [di], 0FFFFh\njmp .end\n.end: popa\nret\n"
    failure = first_failure(write("a.asm", MAZE_HEAD + code), "ShowMaze")
    assert (failure["line"], failure["summary"]) == (6, "overwrote code")
    assert "`es:`" in failure["message"]


def graded_adv(write, *edits):
    source = (TESTS / "solutions/bumping.asm").read_text()
    for old, new in edits:
        source = source.replace(old, new, 1)
    return source.splitlines(), first_failure(write("a.asm", source), "Adv")


def test_the_grader_lays_a_result_that_was_popped_at_the_pop(write):
    edits = ("Adv:\n", "Adv:\npush ax\n"), ("ret                             ; from Adv", "pop ax ; here\nret")
    lines, failure = graded_adv(write, *edits)
    assert "this `pop` puts back the old AH" in failure["message"]
    assert lines[failure["line"] - 1].endswith("; here")


def test_pops_in_the_order_of_the_pushes_are_named(write):
    edits = (
        ("Adv:\n", "Adv:\npush cx\npush dx\n"),
        ("ret                             ; from Adv", "pop cx\npop dx\nret"),
    )
    assert "changed places with DX" in graded_adv(write, *edits)[1]["message"]
