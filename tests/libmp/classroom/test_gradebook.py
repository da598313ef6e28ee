"""The right grade in the right cell, and nothing else changed."""

import csv
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from course_sites import blackboard_roster, canvas_roster, csv_of, moodle_roster, people, zip_of
from helpers import COURSE
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import UserError
from libmp.classroom.downloads import Entry, gathered
from libmp.classroom.gradebook import KEPT, NO_GRADE, NO_ROW, REPLACED, Gradebook
from libmp.classroom.layouts import Site, Student
from libmp.classroom.sheet import read_sheet
from libmp.grading.results import Result, Verdict
from libmp.submissions.discovery import Submission

TWO = people(1)


def entry(site, student_id, name="", **more):
    student = Student(site, student_id, f"{name}_{student_id}", name, (), **more)
    return Entry(Submission(student.submission, Path(name)), Path(name), student)


def plain(name):
    return Entry(Submission(name, Path(name)), Path(name))


ANN = entry(Site.CANVAS, "100")


@pytest.fixture
def fill(write):
    """Each submission has 35 of 50."""

    def fill(roster, *entries, column=None, status="failed", earlier=None, regrade=False):
        path = write("roster.csv", csv_of(roster) if isinstance(roster, list) else roster)
        verdicts = {"A": Verdict("passed", 35), "B": Verdict(status, 15)}
        results = [Result(one.submission.name, verdicts) for one in entries]
        if earlier:
            write("out.csv", csv_of(earlier) if isinstance(earlier, list) else earlier)
        return Gradebook(path, path.with_name("out.csv"), entries, column, "mp4", regrade).fill(results)

    return fill


def column_of(filled, index):
    return [row[index] for row in csv.reader(io.StringIO(filled.data.decode(), newline=""))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("top", ["", "sep={}\r\n", "Grades, spring\n\n"])
@pytest.mark.parametrize(
    ("dialect", "mark"),
    [({}, "."), ({"delimiter": ";"}, ","), ({"delimiter": "\t", "quoting": csv.QUOTE_ALL}, "."), ({}, ",")],
)
def test_a_roster_that_has_been_through_excel(fill, encoding, top, dialect, mark):
    def saved(rows):
        cells = [[cell.replace(".", mark) for cell in row] for row in rows]
        return (top.format(dialect.get("delimiter", ",")) + csv_of(cells, **dialect)).encode(encoding)

    rows = canvas_roster(TWO, "12.50")
    roster = saved(rows)
    rows[3][6] = "8.75"
    assert fill(roster, ANN).data == saved(rows)


@pytest.mark.parametrize(
    ("points", "grade"), [("50", "35"), ("100.00", "70"), ("3.33", "2.33"), ("1,000.00", "700"), ("1,000", "700")]
)
def test_the_grade_is_scaled(fill, points, grade):
    assert column_of(fill(canvas_roster(TWO, points), ANN), 6)[3:] == [grade, ""]


def test_with_no_maximum_the_score_is_as_earned(fill):
    filled = fill(canvas_roster(TWO, "0.00"), ANN)
    assert filled.maximum is None and column_of(filled, 6)[3] == "35"


def test_our_failure_is_left_blank(fill):
    filled = fill(canvas_roster(TWO), ANN, status="ungraded")
    assert column_of(filled, 6)[3] == "" and filled.remarks[NO_GRADE][0].text == "the grader failed"


def graded_roster(*grades):
    rows = canvas_roster(people(len(grades) - 1))
    for row, grade in zip(rows[3:], grades, strict=True):
        row[6] = grade
    return rows


@pytest.mark.parametrize("typed_in", ["roster", "gradebook"])
@pytest.mark.parametrize(("regrade", "title", "cells"), [(False, KEPT, ["3", "0"]), (True, REPLACED, ["7", "7"])])
def test_a_typed_grade_is_replaced_only_on_request_and_its_student_is_named(fill, typed_in, regrade, title, cells):
    typed, empty = graded_roster("EX", "3", "0", "7", "", 'see "me", soon'), graded_roster(*[""] * 6)
    roster, earlier = (typed, empty) if typed_in == "roster" else (empty, typed)
    everyone = [entry(Site.CANVAS, str(number)) for number in range(100, 105)]
    filled = fill(roster, *everyone, earlier=earlier, regrade=regrade)
    assert column_of(filled, 6)[3:] == ["EX", *cells, "7", "7", 'see "me", soon']
    assert [one.who[-5:] for one in filled.remarks[title]] == ["(101)", "(102)"]


def test_a_grade_changed_on_the_site_outlasts_the_graders_own_earlier_one(fill):
    filled = fill(graded_roster("9", ""), ANN, earlier=graded_roster("7", ""))
    assert column_of(filled, 6)[3] == "9" and filled.remarks[KEPT][0].text == "kept 9; the grader gives 7"


def test_a_gradebook_that_has_been_through_excel_keeps_its_grades(fill):
    earlier = "Name;ID;MP4\r\nBo;8;2,5\r\nAnn;7;35\r\n".encode("utf-16")
    filled = fill("ID,Name,MP4\n007,Ann,\n008,Bo,\n", plain("007.asm"), earlier=earlier)
    assert filled.data == b"ID,Name,MP4\n007,Ann,35\n008,Bo,2.5\n"


@pytest.mark.parametrize(
    ("earlier", "words"),
    [("ID,MP3,MP4\n7,12,\n", "7: 12 under 'MP3'"), ("ID,MP4\n9,4\n", "9: 4 under 'MP4'"), ("a,b\n1,2", "not a grade")],
)
def test_a_gradebook_with_more_to_lose_is_refused(fill, earlier, words):
    with pytest.raises(UserError, match=words):
        fill("ID,MP3,MP4\n7,,\n", plain("7.asm"), earlier=earlier)
    assert fill("ID,MP3,MP4\n7,,\n", plain("7.asm"), earlier=earlier, regrade=True).entered == 1


def test_what_the_site_works_out_for_itself_may_change_between_runs(fill):
    earlier = graded_roster("7", "")
    earlier[3][7] = "12.34"
    assert fill(graded_roster("", ""), ANN, earlier=earlier).entered == 1


@pytest.mark.parametrize(
    ("headings", "filled"),
    [
        ("Lab3,MP4", "ID,Lab3,MP4\n7,,35"),
        ("Grade,mp_4", "ID,Grade,mp_4\n7,,35"),
        ("MP40,MP 4 marks", "ID,MP40,MP 4 marks\n7,,35"),
        ("Name,Lab3", "ID,Name,Lab3,mp4\n7,,,35"),
    ],
)
def test_the_column_of_a_plain_list_is_found_or_added(fill, headings, filled):
    assert fill(f"ID,{headings}\n7,,", plain("7.asm")).data.decode() == filled


@pytest.mark.parametrize(
    ("ids", "names", "graded"),
    [
        ("22L-1234 22L-1235 02", "22L-1234_A_02.zip", "22L-1234"),
        ("22L-1234 1234", "Ann_22l1234.zip", "22L-1234"),
        ("ann-lee bo lee", "cs-lab5-ann-lee cs-lab5-bo", "ann-lee bo"),
        ("ann bo", "ann_lab5.asm bo_lab5.asm", "ann bo"),
        ("ann bo cy", "ann_lee.asm bo.asm", "bo"),
        ("annlee 12 123 bo", "ann_lee.asm 1_2.asm 22L-0123.asm bo.asm", "bo"),
        ("1 2 4", "lab_4_ada.asm 2.asm", "2"),
        ("1234 5678 9012", "1234_and_5678.zip 9012.zip", "9012"),
    ],
)
def test_a_name_that_holds_the_id(fill, ids, names, graded):
    roster = [["ID", "MP4"], *([one, ""] for one in ids.split())]
    filled = fill(roster, *map(plain, names.split()))
    assert [one for one, cell in zip(ids.split(), column_of(filled, 1)[1:], strict=True) if cell] == graded.split()


def test_a_row_whose_empty_end_was_trimmed(fill):
    filled = fill("Username,x,MP4 [Total Pts: 10] |3\nann\nbo", entry(Site.BLACKBOARD, "ANN"))
    assert filled.data == b"Username,x,MP4 [Total Pts: 10] |3\nann,,7\nbo"


@pytest.mark.parametrize(
    ("headings", "column", "chosen"),
    [
        (["MP4 quiz (11)", "mp 4 (12)"], None, 6),
        (["MP40 (11)", "MP4: the maze (12)"], None, 6),
        (["MP3 (11)", "MP4 (12)"], "mp3", 5),
        (["Lab (11)", "Lab (12)"], "Lab (12)", 6),
        (["Lab (11)", "Lab (12)"], "12", 6),
        (["Lab 1.1 (11)", "Lab 11 (13)"], "lab 1.1", 5),
        (["Lab (11)", "Lab (12)"], "Lab", "2 columns"),
        (["Lab (11)", "Maze (12)"], None, "--column"),
        (["MP4 quiz (11)", "Maze (12)"], None, "--column"),
        (["MP3 (11)", "MP4 (12)"], "ID", "does not hold grades"),
        (["MP3 (11)", "MP4 (12)"], "Current Score", "not a number"),
    ],
)
def test_which_column(fill, headings, column, chosen):
    rows = canvas_roster(TWO)
    rows[0][5:7] = headings
    if isinstance(chosen, int):
        assert fill(rows, ANN, column=column).heading == rows[0][chosen]
    else:
        with pytest.raises(UserError, match=chosen):
            fill(rows, ANN, column=column)


@pytest.mark.parametrize(
    ("roster", "student", "words"),
    [
        (canvas_roster(TWO), entry(Site.MOODLE, "100"), "from Canvas"),
        (blackboard_roster(TWO), ANN, "from Blackboard"),
        ("ID,Grade\n100,", ANN, "not an export of Canvas"),
        (canvas_roster(TWO), entry(Site.CANVAS, "007"), "none of the submissions"),
        (canvas_roster(TWO), entry(Site.CANVAS, "100", anonymous=True), "Canvas hides"),
        (canvas_roster([]), ANN, "no students"),
        ([*canvas_roster(TWO), ["Lee", "Bo", "5", *"abcdef"]], ANN, "csv:6: .* more cells"),
        (moodle_roster(TWO, "Good"), entry(Site.MOODLE, "100"), "csv:2: .* not a number"),
        (canvas_roster(TWO)[::3], ANN, "no row of Points Possible"),
        (moodle_roster(TWO, ""), entry(Site.MOODLE, "100"), "csv:2: .* not a number"),
        (csv_of(canvas_roster(TWO)) + '"Lee,5\nBo,6', ANN, "csv:6: a quote"),
        ("", ANN, "identifies students"),
        (b"PK\x03\x04", ANN, "save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_roster_is_refused(fill, roster, student, words):
    with pytest.raises(UserError, match=words):
        fill(roster, student, column="MP3" if "Blackboard" in words else None)


def test_two_submissions_for_a_row_or_two_rows_for_a_submission_get_nothing(fill):
    rows = canvas_roster(people(3))
    rows[5][1] = "101"
    filled = fill(rows, ANN, ANN, entry(Site.CANVAS, "101"), entry(Site.CANVAS, "103"), entry(Site.CANVAS, "9"))
    assert column_of(filled, 6)[3:] == ["", "", "", "7"]
    assert len(filled.remarks[NO_GRADE]) == 3 and [one.who for one in filled.remarks[NO_ROW]] == ["_9"]


def test_excel_drops_the_zeros_of_a_username(fill):
    filled = fill("Username,MP4 |3\n42,\n7,\n07,\n", entry(Site.BLACKBOARD, "0042"), entry(Site.BLACKBOARD, "07"))
    assert column_of(filled, 1)[1:] == ["35", "", "35"]


def test_a_moodle_teams_number_is_not_a_participants(fill):
    rows = [[*row, team] for row, team in zip(moodle_roster(people(2)), ["Group", "Red", "A_B", "A_B"], strict=True)]
    assert column_of(fill(rows, entry(Site.MOODLE, "100", "A B")), 3)[1:] == ["", "7", "7"]


def test_moodles_default_group_has_no_number(fill, write):
    teams = ["Group", "Red", "Default group", "Default group"]
    rows = [[*row, team] for row, team in zip(moodle_roster(people(2)), teams, strict=True)]
    files = {f"{name}_assignsubmission_file/mp4.asm": "" for name in ("Default group", "Red_5")}
    with gathered([write("s.zip", zip_of(files))], COURSE) as found:
        assert column_of(fill(rows, *found.entries), 3)[1:] == ["7", "7", "7"]


def test_classroom_50(fill, write):
    files = {"cs-lab_submissions_2027_01_04_T_10_00_00/" + name: "" for name in ("cs-lab-bo-li/mp4.asm", "scores.csv")}
    with gathered([write("s.zip", zip_of(files))], COURSE) as found:
        filled = fill("username,first_name,github_id\nli,Li,1\nbo-li,Bo,2\n", *found.entries)
    assert filled.data == b"username,first_name,github_id,mp4\nli,Li,1,\nbo-li,Bo,2,35\n"


def test_a_teams_name_may_have_been_through_macos(fill):
    rows = [[*row, team] for row, team in zip(moodle_roster(TWO), ["Group", "Red", "\xc9lan"], strict=True)]
    assert column_of(fill(rows, entry(Site.MOODLE, "100", "E\u0301lan")), 3)[1:] == ["", "7"]


def test_a_guess_replaces_no_grade_that_is_a_word(fill):
    roster = "Student,ID,Essay (1)\nPoints Possible,,10\nAnn,100,{}\n"
    with pytest.raises(UserError, match="--column"):
        fill(roster.format("B+"), ANN)
    assert fill(roster.format("B+"), ANN, column="Essay", regrade=True).entered == 1
    assert fill(roster.format("0.00"), ANN).heading == "Essay (1)"


def test_a_moodle_name_that_belies_its_number(fill):
    filled = fill(moodle_roster(TWO), entry(Site.MOODLE, "100", TWO[1].name))
    assert column_of(filled, 3)[1:] == ["", ""] and "its name another's" in filled.remarks[NO_GRADE][0].text


def test_a_list_of_the_instructors_own(fill):
    own = Entry(Submission("student1.asm", Path("student1.asm")), Path("student1.asm"))
    assert (
        fill("ID,Grade,Quiz\nstudent1,,10\nstudent2,,9\n", own).data == b"ID,Grade,Quiz\nstudent1,35,10\nstudent2,,9\n"
    )


def test_moodle_in_german(fill):
    roster = 'ID,Vollständiger Name,Bewertung,Bestwertung\nTeilnehmer/in100,Ann,,"12,50"\n'
    assert column_of(fill(roster, entry(Site.MOODLE, "100", "Ann"), column="Bewertung"), 2)[1] == "8,75"


@given(st.text('a1,;" \r\n', max_size=40), st.integers(0, 2))
def test_any_text_keeps_every_other_cell(body, column):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "a.csv"
        path.write_bytes(f"x,y,z\n{body}".encode())
        try:
            sheet = read_sheet(path, lambda row: True)
        except UserError as error:
            assert "quote" in str(error)
            return
    rows = list(csv.reader(io.StringIO(sheet.text, newline="")))
    cells = {index: "1,5" for index, row in enumerate(rows) if row}
    for index in cells:
        rows[index] += [""] * (column + 1 - len(rows[index]))
        rows[index][column] = "1,5"
    assert list(csv.reader(io.StringIO(sheet.changed(column, cells).decode(), newline=""))) == rows
