"""One source for each question, labels of the student's own, and main programs that do not build."""

import shlex

import pytest
from course_sites import zip_of
from helpers import mousetrap, mousetrap_json
from lab_helpers import HEAD

import libmp

LAB = """
@lab.routine(points=10, outputs=["ax"])
def Double(ax):
    return 2 * ax
Double.cases({"ax": 3}, {"ax": 500})

@lab.routine(points=5, outputs=["ax"])
def TimesFour(ax):
    return 4 * ax
TimesFour.cases({"ax": 3}, {"ax": 500})
"""
DOUBLE, FOUR = "Double: add ax, ax\nret", "TimesFour: shl ax, 2\nret"
WRONG = "TimesFour: shl ax, 3\nret"


def com(routines, main=""):
    label = routines.rsplit(":", 1)[0].split()[-1]
    return f"[org 0x100]\njmp start\n{routines}\nstart: call {label}\n{main}\nmov ax, 0x4c00\nint 0x21"


def exe(routines, main=""):
    return f"segment code\n{routines}\n..start: {main}\nmov ax, 4C00h\nint 21h"


@pytest.fixture
def graded(write, tmp_path):
    def graded(files, zipped=False):
        if zipped:
            write("me.zip", zip_of(files))
        for name, text in files.items():
            write(f"me/{name}", text)
        path = tmp_path / ("me.zip" if zipped else "me")
        return libmp.grade(path, assignment=write("lab5.py", HEAD + LAB), jobs=1)

    return graded


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        {"Q1.asm": com(DOUBLE), "Q2.asm": com(FOUR)},
        {"twice.asm": com(DOUBLE), "more.asm": exe(FOUR)},
        {"a.asm": exe(DOUBLE), "b.asm": exe(FOUR)},
        {"22L-1234_Task1.asm": com(DOUBLE), "22L-1234_Task2.asm": com(DOUBLE + "\n" + FOUR)},
        {"question 1/main.asm": com(DOUBLE), "question 2/main.asm": com(DOUBLE + "\n" + FOUR)},
        {"Q1.asm": com(DOUBLE), "Q2.asm": com(FOUR), "Q2 old.asm": com(WRONG), "Q3.asm": com("Other: ret")},
        {"lab5.asm": com(DOUBLE + "\n" + FOUR), "backup.asm": com(WRONG), "old.asm": com(DOUBLE + "\n" + WRONG)},
        {"t1.asm": com(DOUBLE), "t2.asm": com(FOUR), "t3.asm": com("Other: ret")},
        {"Task1.asm": com(DOUBLE), "task2b.asm": com(FOUR), "q1_alternative.asm": com("Other: ret")},
        {"work.asm": com(DOUBLE + "\n" + FOUR), "backup.asm": com(WRONG)},
        {"22L-1234_Q1/a.asm": com(DOUBLE), "22L-1234_Q2/a.asm": com(FOUR)},
        {"doubling.asm": com(DOUBLE), "and again.asm": com(DOUBLE + "\n" + FOUR)},
        {"my double.asm": com("twice: add ax, ax\nret"), "shifts.asm": com("quad: shl ax, 2\nret")},
        {"twice.asm": com(DOUBLE), "more.asm": com(FOUR), **{f"try {x}.asm": com("Other: ret") for x in "abcdef"}},
    ],
    ids=",".join,
)
def test_one_students_files_earn_full_marks(graded, files, zipped):
    assert [(result.score, result.review) for result in graded(files, zipped)] == [(15, [])]


@pytest.mark.parametrize(
    "names",
    [
        ("ada_Q1.asm", "ben_Q1.asm"),
        ("ada.asm", "ben.asm"),
        ("1.asm", "2.asm"),
        ("22L-1234.asm", "22L-1235.asm"),
        ("lab5_01.asm", "lab5_02.asm"),
        ("lab5-01/a.asm", "lab5-02/a.asm"),
        ("ada_Q1/a.asm", "ben_Q1/a.asm"),
        ("a.lee/a.asm", "a.chen/a.asm"),
    ],
    ids=",".join,
)
def test_two_students_with_the_same_question_are_a_class(graded, names):
    assert [result.score for result in graded(dict.fromkeys(names, com(DOUBLE)))] == [10, 10]


def test_two_students_who_wrote_a_routine_differently_are_a_class(graded):
    files = {"ada.asm": com(DOUBLE), "ben.asm": com("Double: shl ax, 1\nret\n" + FOUR)}
    assert [result.score for result in graded(files)] == [10, 15]


@pytest.mark.parametrize(("code", "scores"), [("mov al, '1'\nint 29h", [1, 1]), ("", [1])])
def test_a_named_zip_beside_a_named_file_is_a_classmates_unless_it_is_the_starter(write, code, scores):
    lab = write("lab.py", HEAD + "@lab.program('one.asm', points=1)\ndef One():\n    return '1'\nOne.cases({})")
    write("class/cy.zip", zip_of({"one.asm": f"org 100h\n{code}\nmov ax, 4C00h\nint 21h"}))
    folder = write("class/ann.asm", "org 100h\nmov al, 49\nint 29h\nret").parent
    assert [result.score for result in libmp.grade(folder, assignment=lab, jobs=1)] == scores


def test_descriptive_names_with_none_of_the_labels_are_one_student_for_review(graded):
    (result,) = graded({f"{name}.asm": com(f"{name}_it: inc ax\nret") for name in ("scroll", "search", "swap")})
    assert result.score == 0 and "may be it" in result.review[0]


def test_a_question_that_does_not_assemble_costs_only_itself(graded):
    (result,) = graded({"Q1.asm": com(DOUBLE), "Q2.asm": com(FOUR, "mov al, bx")})
    assert result.score == 10 and "Q2.asm:6" in result.review[0]


def test_another_version_asks_for_review_only_if_the_graded_one_fails(graded):
    files = {"lab5.asm": com(DOUBLE + "\n" + FOUR), "lab5 (1).asm": com(DOUBLE + "\n" + WRONG)}
    assert graded(files)[0].review == []
    (result,) = graded(dict(zip(files, reversed(files.values()), strict=True)))
    assert result.score == 10 and "lab5 (1).asm may be the one meant" in result.review[0]


@pytest.mark.parametrize("form", [com, exe])
@pytest.mark.parametrize("label", ["times_four", "TimesFuor", "my_timesfour_proc"])
def test_a_near_spelling_is_graded_with_a_note(graded, form, label):
    (result,) = graded({"lab5.asm": form(DOUBLE + "\n" + FOUR.replace("TimesFour", label))})
    assert (result.score, result.review) == (15, []) and f"no label TimesFour, so `{label}`" in result.notes[0]


@pytest.mark.parametrize("form", [com, exe])
def test_each_questions_only_routine_is_graded(graded, form):
    with_helper = "help: add ax, ax\nret\nquad: call help\ncall help\nret"
    (result,) = graded({"Q1.asm": form("twice: add ax, ax\nret"), "Q2.asm": form(with_helper)})
    assert (result.score, result.review, len(result.notes)) == (15, [], 2)


@pytest.mark.parametrize("stem", ["t", "LAB5_", ""])
def test_a_bare_number_tells_the_question_and_a_chore_is_not_the_routine(graded, stem):
    first = com("clrscr: ret\ntwice: add ax, ax\nret", "call clrscr")
    files = {f"ann/{stem}1.asm": first, f"ann/{stem}2.asm": com("quad: shl ax, 2\nret")}
    assert graded(files)[0].score == 15


@pytest.mark.parametrize(
    ("names", "score", "review"),
    [(["Task 1", "Task 2"], 2, []), (["q1", "mine"], 2, []), (["one", "other"], 0, ["q1", "q2"])],
)
@pytest.mark.parametrize("end", ["end main", "end"])
def test_masm_programs_under_other_names_are_graded_or_reviewed(write, names, score, review, end):
    task = "@lab.program('q{0}.asm', points=1)\ndef Q{0}():\n    return '{0}'\nQ{0}.cases({{}})\n"
    masm = ".model small\n.stack\n.code\nmain: mov al, '{}'\nint 29h\nmov ah, 4Ch\nint 21h\n"
    paths = [write(f"class/ann/{name}.asm", masm.format(number) + end) for number, name in enumerate(names, 1)]
    (result,) = libmp.grade(paths[0].parents[1], assignment=write("lab.py", HEAD + task.format(1) + task.format(2)))
    assert result.score == score
    assert all(f"{name}.asm" in " ".join(result.review) for name in review)
    assert bool(result.review) == bool(review)


def test_a_guessed_routine_that_fails_is_reviewed(graded):
    (result,) = graded({"Q1.asm": com(DOUBLE), "Q2.asm": com("show: inc ax\nret")})
    assert result.score == 10 and "no label TimesFour, so `show`" in result.review[0]


def test_one_routine_among_others_is_not_taken_for_a_missing_one_but_reviewed(graded):
    (result,) = graded({"lab5.asm": com(DOUBLE + "\nshow: inc ax\nret", "call Double")})
    assert result.routines["TimesFour"].status == "missing" and "`show` in lab5.asm may be it" in result.review[0]
    assert graded({"lab5.asm": com(DOUBLE + "\nclrscr: ret", "call Double")})[0].review == []


@pytest.mark.parametrize("form", [com, exe])
@pytest.mark.parametrize("main", ["call clrscr", "extern clrscr\nagain: call clrscr\njmp again", "mov ax, [nothing]"])
def test_an_undefined_symbol_in_the_main_program_costs_nothing(graded, form, main):
    (result,) = graded({"lab5.asm": form(DOUBLE + "\n" + FOUR, main)})
    assert (result.score, result.review) == (15, []) and "cannot be built" in result.notes[-1]


def test_an_undefined_symbol_costs_nothing_in_a_class_that_is_named_by_a_relative_path(write, tmp_path, monkeypatch):
    for student in ("ann", "bo"):
        write(f"class/{student}/lab5.asm", com(DOUBLE + "\n" + FOUR, "call clrscr"))
    monkeypatch.chdir(tmp_path)
    results = libmp.grade("class", assignment=write("lab5.py", HEAD + LAB), jobs=1)
    assert [result.score for result in results] == [15, 15]


@pytest.mark.parametrize("form", [com, exe])
def test_an_undefined_symbol_costs_a_routine_that_can_reach_it(graded, form):
    rarely = "TimesFour: shl ax, 2\njnc .done\ncall oops\n.done: ret\noops: call complain\nret"
    (result,) = graded({"lab5.asm": form(DOUBLE + "\n" + rarely)})
    assert result.score == 10 and "complain" in result.routines["TimesFour"].failures[0].message


def test_the_command_on_a_page_opens_the_file_that_was_graded(write, tmp_path):
    write("class/ann/src/Q2.asm", com(WRONG.replace("TimesFour", "quad")))
    write("class/ann/lab5.py", HEAD + LAB)
    mousetrap_json(
        "grade", "class", "--assignment", "class/ann/lab5.py", "--feedback", "back", "--dialect", "nasm", cwd=tmp_path
    )
    page = (tmp_path / "back/ann.html").read_text(encoding="utf-8")
    command = page.partition('command">')[2].partition("<")[0]
    assert command == "mousetrap debug src/Q2.asm --case TimesFour-1 --dialect nasm --assignment lab5.py"
    write("class/ann/lab5.asm", com(FOUR))
    shown = mousetrap(*shlex.split(command)[1:], stdin="continue\n", cwd=tmp_path / "class/ann")
    assert "expected 12, and got 24" in " ".join(shown.stdout.split())


def test_masm_sources_are_found_in_the_same_way(graded):
    masm = ".model small\n.stack 100h\n.code\nmain proc\ncall {0}\n{1}\nmov ah, 4Ch\nint 21h\nmain endp\n"
    masm += "{0} proc\n{2}\nret\n{0} endp\nend main"
    files = {
        "Q1.asm": masm.format("twice", "", "add ax, ax"),
        "Q2.asm": masm.format("TIMES_FOUR", "call cls", "shl ax, 2"),
    }
    assert [(result.score, result.review) for result in graded(files)] == [(15, [])]


@pytest.mark.parametrize(("stem", "first"), [("task", "twice: add ax, ax\nret"), ("lab5", DOUBLE)])
def test_the_numbers_of_questions_are_not_taken_for_canvass(graded, stem, first):
    files = {f"ann_1_10_{stem}-1.asm": com(first), f"ann_1_11_{stem}-2.asm": com(FOUR)}
    assert [(result.student, result.score) for result in graded(files)] == [("1", 15)]


def test_a_zip_of_routines_under_other_labels_counts_beside_a_source(graded):
    files = {
        "ann_1_10_notes.asm": "; see the zip",
        "ann_1_11_work.zip": zip_of({"Q1.asm": com("twice: add ax, ax\nret")}),
    }
    assert graded(files)[0].score == 10


@pytest.mark.parametrize("form", [com, exe])
@pytest.mark.parametrize(("code", "score"), [("add ax, ax", 3), ("inc ax", 0)])
def test_a_scenario_calls_the_files_only_routine(write, form, code, score):
    scenario = '@lab.scenario("q.asm", points=3)\ndef Q(pc):\n    assert pc.call("Double", ax=4).ax == 8'
    (result,) = libmp.grade(write("q.asm", form(f"twice: {code}\nret")), assignment=write("lab.py", HEAD + scenario))
    assert (result.score, bool(result.review)) == (score, not score) and "so `twice`" in result.notes[0]
