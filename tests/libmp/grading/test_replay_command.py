"""The command that opens a failed case is quoted once, however its names are changed on the way to a report."""

import sys
from pathlib import Path

import pytest

from libmp.grading.privacy import for_the_student
from libmp.grading.results import Failure, Replay, Result, Verdict
from libmp.submissions.discovery import Submission


@pytest.mark.parametrize(
    ("platform", "command"),
    [
        ("linux", """mousetrap debug "./-Ada's.asm" --case F-1 --assignment 'lab $1.py'"""),
        ("win32", """mousetrap debug "./-Ada's.asm" --case F-1 --assignment "lab `$1.py\""""),
    ],
)
def test_a_students_command_has_awkward_names_as_they_are(tmp_path, monkeypatch, platform, command):
    replay = Replay([str(tmp_path)], "F-1", None, Path("secret folder", "lab $1.py"))
    verdict = Verdict("failed", 1, failures=[Failure("", "", "F-1", replay=replay)], sources=["-Ada's.asm"])
    shown = for_the_student(Result("ada", {"F": verdict}), Submission("ada", tmp_path), seed=0)
    monkeypatch.setattr(sys, "platform", platform)
    assert str(shown.routines["F"].failures[0].replay) == command
