"""The grader's short cuts must change no verdict."""

import pytest
from helpers import settings_for
from mistakes import CORRECT, MISTAKES, source_of

from libmp.assignment.cases import CaseId
from libmp.grading import grader
from libmp.grading.builder import build_submission
from libmp.grading.routine_harness import RoutineHarness
from libmp.mouse import MP4
from libmp.submissions.discovery import Submission


def search(write, source, number, direct, own=()):
    """Return how often the CPU called the host in a case of AutoSolve, and all else that came of it."""
    path, calls = write("mp4.asm", source), []
    program = build_submission(Submission(path.name, path), MP4).programs["AutoSolve"]
    harness = RoutineHarness(program, MP4, MP4.tasks["AutoSolve"], own)
    if not direct:
        harness.guest.call_directly(())
    harness.prepare(CaseId("AutoSolve", number, 0))
    with harness.machine.after_host_call.subscribe(lambda: calls.append(None)):
        fault = harness.run()
    return len(calls), (fault and fault.message, harness.judge.track, harness.guest.maze, harness.guest.library.calls)


@pytest.mark.parametrize("name", [name for name in MISTAKES if name.startswith("autosolve")])
def test_a_wrong_search_ends_the_same_with_direct_calls(write, name):
    assert search(write, source_of(name), 37, direct=True)[1] == search(write, source_of(name), 37, direct=False)[1]


def test_direct_calls_spare_the_cpu_but_never_the_submissions_own_routine(write):
    direct, indirect = (search(write, CORRECT, 61, direct) for direct in (True, False))
    assert direct[1] == indirect[1] and direct[0] < indirect[0] / 5
    assert "LibAdv" not in search(write, CORRECT, 61, direct=True, own=["Adv"])[1][3]


def graded(write, monkeypatch, source):
    """Return Adv's verdict, and whether each harness was thorough."""
    kinds = []

    def make_harness(program, assignment, task, own, is_thorough):
        kinds.append(is_thorough)
        return RoutineHarness(program, assignment, task, own, is_thorough)

    monkeypatch.setattr(grader, "RoutineHarness", make_harness)
    return grader.grade(Submission("a", write("mp4.asm", source)), settings_for()).routines["Adv"], kinds


def test_a_tidy_routine_is_judged_on_its_touched_pages_alone(write, monkeypatch):
    verdict, kinds = graded(write, monkeypatch, CORRECT)
    assert (verdict.status, kinds) == ("passed", [False] * 3)


STRAY_WRITES = {
    "by the CPU, undone by the next call": "push ds\npush 6000h\npop ds\nnot byte [0]\npop ds",
    "by DOS": "pusha\nmov ah, 2\nmov dl, '!'\nint 21h\npopa",
    "by the BIOS, in one kind of case": "cmp al, 3\njne .not\npusha\nmov ax, 0E21h\nxor bx, bx\nint 10h\npopa\n.not:",
    "by a long rep": "pusha\npush es\npush 5000h\npop es\nmov al, 1\nmov cx, 9000\nrep stosb\npop es\npopa",
    "on a stack of its own": "mov [cs:.sp], sp\npush 6000h\npop ss\npushf\npopf\n"
    "mov sp, 9000h\nmov ss, sp\nmov sp, [cs:.sp]\njmp .on\n.sp: dw 0\n.on:",
}


@pytest.mark.parametrize("way", STRAY_WRITES)
def test_a_write_outside_the_touched_pages_is_caught(write, monkeypatch, way):
    verdict, kinds = graded(write, monkeypatch, CORRECT.replace("Adv:", f"Adv:\n{STRAY_WRITES[way]}\n", 1))
    assert verdict.failures[0].summary == "wrote to memory that is not its to change"
    assert kinds[:2] == [False, True]
