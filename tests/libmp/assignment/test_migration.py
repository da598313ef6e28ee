"""Assignment files of release 0.2 still load, and give the grades that it gave."""

import pytest
from helpers import TESTS, mousetrap_json

import libmp
from libmp.assignment.migration import _EXPORTS


@pytest.mark.parametrize(("body", "score"), [("add ax, ax", 10), ("inc ax", 0)])
def test_a_judge_of_its_own_keeps_its_grades(write, body, score):
    source = write("twice.asm", f"segment code\nTwice: {body}\nret")
    assert mousetrap_json("grade", source, "--assignment", TESTS / "labs/judge_of_0_2.py")[0]["score"] == score


def test_the_earlier_exports_can_be_imported_but_are_not_offered():
    assert all(getattr(libmp, name) for name in _EXPORTS)
    assert not set(_EXPORTS) & set(dir(libmp))


FRAMEWORK = """from libmp import Assignment, Framework, Variable
lab = Assignment(framework=Framework(variables={"step": Variable(bytes([3, 0]), is_essential=True)}))
@lab.routine(points=10, outputs=["ax"])
def Next(ax):
    return ax + 3
Next.cases({"ax": 1})
"""


def test_a_framework_record_still_supplies_its_variables(write):
    source = write("next.asm", "segment code\nNext: add ax, [step]\nret")
    assert mousetrap_json("grade", source, "--assignment", write("lab.py", FRAMEWORK))[0]["score"] == 10
