"""The right file and everyone, and reports that are safe to write and to hand on."""

import csv
import json
import os
import shutil
import warnings
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner
from helpers import COURSE, mousetrap, mousetrap_json, settings_for, starter
from hypothesis import given
from hypothesis import strategies as st
from mistakes import CORRECT, source_of

from emu.errors import HostError, UserError
from libmp.assets import ASM, GAME
from libmp.classroom.downloads import gathered
from libmp.classroom.feedback import write_pictures
from libmp.cli import grade as grade_command
from libmp.grading.grader import grade, ungraded
from libmp.grading.results import Failure, Result, Verdict
from libmp.submissions.archives import opened
from libmp.submissions.discovery import Submission
from libmp.submissions.outlines import Coursework, Survey
from libmp.submissions.parts import fitting_parts
from libmp.submissions.selection import choose_routines

MP3, MP4, MP5 = map(starter, ("mp3", "mp4", "mp5"))
MODEL = {path.relative_to(ASM).as_posix(): path.read_text() for path in ASM.rglob("*.*")}
HEAD = '%include "maze.def"\nsegment code\n'
WRONG = source_of("adv_sets_df")


def begun(source, *routines):
    """A starter with some work in these routines."""
    for name in routines:
        stub = f"call    Lib{name}\n"
        source = source.replace(stub, "nop\n") if stub in source else f"{source}{name}: nop\nret\n"
    return source


def model_under(folder, edit=str):
    return {f"{folder}/{name}": edit(text) for name, text in MODEL.items()}


@pytest.fixture
def folder(write, tmp_path):
    def folder(files, name="me"):
        for path, content in files.items():
            write(f"{name}/{path}", content)
        return tmp_path / name

    return folder


def zipped(path, files):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            with archive.open(zipfile.ZipInfo(name), "w") as entry:
                entry.write(content if isinstance(content, bytes) else content.encode())
    return path


def graded(path, part="mp4"):
    return grade(Submission(path.name, path), settings_for(part))


def names(*paths):
    with gathered(paths, COURSE) as found:
        return [entry.submission.name for entry in found.entries]


# The model


@pytest.mark.parametrize(
    "files",
    [
        {"mp4.asm": MP4, **model_under("asm")},
        {"mp4.asm": MP4, **model_under("ref", lambda text: text.replace("\n", "\r\n"))},
        {"mp4.asm": MP4, **model_under("ref", lambda text: "; by Ada\n" + text.replace("        ", "\t"))},
        {"mp4.asm": MP4, **MODEL},
        {"mp4.asm": MP4, "solution.asm": MODEL["model/mp4.asm"]},
        {"work.asm": MP4, **model_under("asm")},
        {"mp4.asm": HEAD + '%include "asm/model/mp4.asm"', **model_under("asm")},
        {"mp4.asm": HEAD + '%include "mine.inc"', "mine.inc": MODEL["model/mp4.asm"]},
        {"mp4.asm": MP4, **{f"ref/{number}.asm": text for number, text in enumerate(MODEL.values())}},
        MODEL,
    ],
)
def test_a_copy_of_the_model_earns_nothing(folder, tmp_path, files):
    path = folder(files)
    assert names(path) == [str(path)]
    for submission in (path, zipped(tmp_path / "me.zip", files)):
        result = graded(submission)
        assert (result.score, result.error) == (0, "")
        assert "model earns nothing" in result.notes[0]


def test_a_named_file_earns_nothing_by_including_the_model(folder):
    result = graded(folder({"a.asm": HEAD + '%include "m.asm"', "m.asm": MODEL["model/mp4.asm"]}) / "a.asm")
    assert result.score == 0 and "m.asm" in result.notes[0]


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ({"mp4.asm": WRONG, **model_under("asm")}, 35),
        ({"mp4.asm": HEAD + MODEL["model/mp4.asm"]}, 50),
        ({"mp4.asm": CORRECT + '%if 0\n%include "asm/model/mp4.asm"\n%endif', **model_under("asm")}, 50),
        ({"mp4.asm": CORRECT + '%include "asm/model/mp3.asm"', **model_under("asm")}, 50),
        ({**MODEL, "model/mp4.asm": MODEL["model/mp4.asm"].replace("BACK", "ABOUT")}, 50),
    ],
)
def test_the_students_own_work_is_graded_beside_the_model(folder, files, score):
    assert graded(folder(files)).score == score


def test_the_bundled_game_is_still_graded(tmp_path):
    for arguments in ([], [GAME], [ASM]):
        (result,) = mousetrap_json("grade", *arguments, cwd=tmp_path)
        assert (result["score"], result["notes"]) == (50, [])


# The work


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"mp4.asm": MP4, "solution.asm": CORRECT}, "solution.asm"),
        ({"mp4.asm": MP4, "work/deep/a.asm": CORRECT}, "work/deep/a.asm"),
        ({"mp4.asm": begun(MP4, "Adv"), "mp4 (1).asm": CORRECT}, "mp4 (1).asm"),
        ({"mp4.asm": begun(MP4, "Adv"), "old/mp4.asm": CORRECT}, "mp4.asm"),
        ({"mp3.asm": begun(MP4, "ShowMaze"), "lab.asm": CORRECT}, "lab.asm"),
        ({"mp4.asm": MP4, "mp4.asm.txt": CORRECT}, "mp4.asm.txt"),
        ({"mp4.asm": MP4, "mine.txt": CORRECT}, "mine.txt"),
        ({"mp4.asm": begun(MP4, "Adv"), "report.txt": CORRECT}, "mp4.asm"),
        ({"MP4.S": CORRECT, "notes.txt": "Adv moves the mouse"}, "MP4.S"),
        ({"mp4.asm": MP4, "main.asm": '%include "R.inc"', "r.inc": CORRECT}, "main.asm"),
        ({"mp4.asm": CORRECT, "a/main.asm": '%include "mp4.asm"', "a/mp4.asm": MP4}, "mp4.asm"),
        ({"a.asm": MP4, "b.asm": MP4}, "a.asm"),
    ],
)
def test_the_work_is_found_by_its_content(folder, files, chosen):
    path = folder(files)
    assert choose_routines(Survey(path, COURSE), "mp4", ["Adv"]).graded == {"Adv": path / chosen}


def test_two_students_in_one_submission_are_not_guessed_between(folder):
    result = graded(folder({"ada/mp4.asm": begun(MP4, "Adv"), "ben/mp4.asm": CORRECT}))
    assert "several files have the routines" in result.error


def test_a_source_that_cannot_be_read_is_named(folder):
    result = graded(folder({"mp4.asm": MP4, "mine.asm": CORRECT.encode("utf-16")}))
    assert "mine.asm" in result.notes[0] and "UTF-16" in result.notes[0]


def test_finding_the_work_needs_no_maze(folder):
    course = Coursework({"lab2": ["Gcd"]})
    path = folder({"lab2.asm": "Gcd: call LibGcd\nret", "mine.asm": "gcd:\nxchg ax, bx\nret"})
    assert choose_routines(Survey(path, course), "lab2", ["Gcd"]).graded == {"Gcd": path / "mine.asm"}


def test_work_in_a_zip_beats_the_starter_beside_it(folder):
    path = folder({"mp4.asm": MP4})
    zipped(path / "pictures.zip", {"a.png": ""})
    zipped(path / "work.zip", {"a.asm": CORRECT})
    result = graded(path)
    assert result.score == 50 and f"passed over {path / 'mp4.asm'}" in " ".join(result.notes)


def test_thousands_of_other_files_hide_nothing(folder, tmp_path):
    files = {f"a{number}.txt": "" for number in range(2100)} | {"z/mp4.asm": CORRECT}
    assert graded(folder(files)).score == graded(zipped(tmp_path / "a.zip", files)).score == 50


@pytest.mark.parametrize(("code", "words"), [("ret", "no such routines"), ("Adv: ret", "`segment code`")])
def test_a_com_program_is_told_what_it_lacks(write, code, words):
    result = graded(write("a.asm", f"org 100h\n{code}"))
    assert result.score == 0 and words in result.error


@pytest.mark.parametrize("name", ["", "..", "x" * 300, "mp4.asm/under", "d/" * 1500 + "a"], ids=len)
def test_a_zip_entry_with_an_impossible_name_gets_a_message(tmp_path, name):
    result = graded(zipped(tmp_path / "a.zip", {"mp4.asm": CORRECT, name: "x"}))
    assert result.score == 50 and "whose name no file can have" in result.notes[0]


def test_a_zip_with_only_a_nameless_entry_or_a_name_twice(tmp_path):
    result = graded(zipped(tmp_path / "a.zip", {"": CORRECT}))
    assert result.score == 0 and "whose name no file can have" in result.error
    result = graded(zipped(tmp_path / "b.zip", [("a.asm", MP4), ("a.asm", CORRECT)]))
    assert result.score == 50 and "more than once" in result.notes[0]


@given(
    st.lists(st.text("a./\\\0: é", max_size=6), max_size=4),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=3),
)
def test_any_zip_is_opened_or_refused_with_a_message(entries, damage):
    with TemporaryDirectory() as name:
        path = zipped(Path(name) / "a.zip", dict.fromkeys(entries, "x"))
        data = bytearray(path.read_bytes())
        for place, byte in damage:
            data[place % len(data)] = byte
        path.write_bytes(data)
        try:
            with opened(path, COURSE, {"Adv"}) as submission:
                assert submission.survey.sources == []
        except UserError as error:
            assert str(error).startswith(str(path))
        assert list(path.parent.iterdir()) == [path]


def test_nested_zips_share_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("libmp.submissions.extract.MAX_BYTES", 10_000)
    inner = zipped(tmp_path / "inner.zip", {"mp4.asm": CORRECT, "pad": bytes(4000)})
    assert graded(inner).score == 50
    assert "limit" in graded(zipped(tmp_path / "outer.zip", {"inner.zip": inner.read_bytes()})).error


# Everyone


@pytest.mark.parametrize(
    "files",
    [
        {"mp4.asm": MP4, "mp5.asm": MP5, "mazes/a.dta": ""},
        {"mp3.asm": MP3, "mp4.asm": CORRECT, "mp5.asm": MP5, "mp4 (1).asm": WRONG, "mp4-old.asm": WRONG},
        {"mp4.asm": MP4, "solution.asm": CORRECT},
        {"mp3.asm": begun(MP3, "ShowMaze"), "lab.asm": begun(MP4, "ShowMaze", "Adv")},
        {"mp4.asm": CORRECT, "old/mp4.asm": WRONG, "scratch.asm": "nop"},
        {"mp4.asm": '%include "adv.asm"', "adv.asm": CORRECT},
        {"mp4.asm.txt": CORRECT},
        {"mp4.asm": CORRECT, "backup.asm": WRONG, "old.asm": WRONG},
    ],
)
def test_one_students_folder(folder, files):
    path = folder(files)
    assert names(path) == [str(path)]


@pytest.mark.parametrize(
    "files",
    [
        {"ada.asm": MP4, "ben.asm": CORRECT},
        {"ada.asm": CORRECT, "mp4.asm.txt": CORRECT},
        {"ada.asm": CORRECT, "ben.asm": MODEL["model/mp4.asm"]},
        {"ada.asm": CORRECT, "ben.asm": WRONG, "mp4.asm": MP4},
        {"mp4.asm": MP4, "mp4_ada.asm": CORRECT, "mp4_ben.asm": WRONG},
        {"ada/mp4.asm": CORRECT, "mp4.asm": MP4},
        {"ada/a.pdf": "", "ben/b.pdf": ""},
    ],
)
def test_a_small_class(folder, files):
    assert names(folder(files)) == [name.partition("/")[0] for name in files]


def test_an_includer_hides_nobody(folder):
    results = mousetrap_json("grade", folder({"good.asm": CORRECT, "cheat.asm": '%include "good.asm"'}))
    assert [(result["submission"], result["score"]) for result in results] == [("cheat.asm", 0), ("good.asm", 50)]


def test_a_class_of_thousands(folder):
    assert len(names(folder({f"{number}/mp4.asm": "" for number in range(2100)}))) == 2100


def test_every_stray_file_is_named(folder):
    strays = {f"student{number}.pdf": "" for number in range(12)}
    shown = mousetrap("grade", folder({"ada/mp4.asm": CORRECT, "zoe_mp4.asm.txt": CORRECT, **strays}))
    assert all(name in shown.stderr for name in strays)
    assert "zoe_mp4.asm.txt" in shown.stdout and "2 have full marks" in shown.stdout


def test_rows_can_be_told_apart(folder):
    first = folder({"ada/mp4.asm": "", "ben/mp4.asm": ""}, "s1")
    second = folder({"ada/mp4.asm": ""}, "s2")
    assert names(first, second, first) == [str(first / "ada"), "ben", str(second / "ada")]


def test_a_folder_made_by_init_twice(tmp_path):
    for part in ("mp4", "mp5"):
        mousetrap("init", ".", "--part", part, cwd=tmp_path)
    (tmp_path / "mp4.asm").write_text(CORRECT)
    assert [result["score"] for result in mousetrap_json("grade", cwd=tmp_path)] == [50]


# The part


@pytest.mark.parametrize(
    ("files", "parts"),
    [
        ({"a.asm": MP3}, "mp3"),
        ({"a.asm": MP5}, "mp5"),
        ({"a.asm": begun(MP5, "Adv")}, "mp4"),
        ({"mp3.asm": CORRECT}, "mp4"),
        ({"mp5.asm": begun(MP5, "Adv", "ShowMaze", "DrawBox")}, "mp5"),
        ({"a.asm": begun(MP5, "Adv", "DrawBox")}, "mp4 mp5"),
        ({"mp4.asm": MP4, "mp5.asm": begun(MP5, "DrawBox")}, "mp5"),
        ({"mp3.asm": MP3, **model_under("asm")}, "mp3"),
        ({"a.asm": "nop"}, ""),
    ],
)
def test_the_parts_that_fit(folder, tmp_path, files, parts):
    for path in (folder(files), zipped(tmp_path / "a.zip", files)):
        assert fitting_parts([path], COURSE) == parts.split()


def test_a_class_gets_one_part(folder):
    mp3 = HEAD + MODEL["model/mp3.asm"]
    path = folder({"ada.asm": mp3, "ben/lab.asm": mp3, "cy.asm": CORRECT})
    assert [(one["score"], one["max_score"]) for one in mousetrap_json("grade", path)] == [(22, 22), (22, 22), (0, 22)]


# Gradescope


def gradescope(path, *options):
    mousetrap("grade", path.name, "--gradescope", "r.json", *options, cwd=path.parent)
    return (path.parent / "r.json").read_text()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"mp4.asm": WRONG, "old/mp4.asm": WRONG}, "Graded mp4.asm, and passed over old"),
        ({"mp4.asm": CORRECT.replace("mov bh, 0", "movzx ebx, bl")}, "Advice"),
        ({"mp4.asm": "mov al, bx"}, '"mp4.asm:1: error'),
        ({"mp4.asm": "WALL equ 9\n" + CORRECT}, "maze.def"),
        ({"a.pdf": ""}, "your submission: it holds no .asm file"),
    ],
)
def test_gradescope_gets_no_seed_and_no_path(folder, tmp_path, files, words):
    text = gradescope(folder(files, "upload"), "--seed", "31337")
    assert words in text
    assert [secret for secret in ("31337", "upload", tmp_path.name, str(ASM), "--case") if secret in text] == []


def test_gradescope_gives_a_replay_that_works_at_home(folder):
    assert "mousetrap debug mp4.asm --case Adv-1" in gradescope(folder({"mp4.asm": WRONG}))


def test_a_student_cannot_choose_gradescopes_part(folder):
    assert json.loads(gradescope(folder({"mp3.asm": HEAD + MODEL["model/mp3.asm"]})))["score"] == 0


# Our own trouble


def test_without_nasm_nothing_is_graded(write, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    shown = mousetrap("grade", write("a.asm", CORRECT), "--gradescope", tmp_path / "r.json", status=2)
    assert "NASM" in shown.stderr and not shown.stdout and not (tmp_path / "r.json").exists()


def test_our_failure_is_no_score_in_any_report(folder, tmp_path, monkeypatch):
    def fail_on_ada(submissions, settings, _):
        for index, one in enumerate(submissions):
            yield index, ungraded(one, settings, "/srv/x broke") if "ada" in one.name else grade(one, settings)

    def run(*arguments):
        result = CliRunner().invoke(grade_command.grade, list(map(str, arguments)))
        assert isinstance(result.exception, HostError) and "ada.asm" in str(result.exception)
        return result.stdout

    monkeypatch.setattr("libmp.classroom.class_grader.grade_all", fail_on_ada)
    path = folder({"ada.asm": CORRECT, "ben.asm": CORRECT})
    assert "The mean is 50.0" in run(path, "--csv", tmp_path / "g.csv", "--junit", tmp_path / "g.xml")
    assert [row["score"] for row in csv.DictReader((tmp_path / "g.csv").read_text().splitlines())] == ["", "50"]
    assert 'errors="3"' in (tmp_path / "g.xml").read_text()
    assert [result["score"] for result in json.loads(run(path, "--json"))] == [None, 50]
    assert "No score" in run(path / "ada.asm", "--gradescope", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert not {"score", "tests"} & report.keys() and "/srv" not in report["output"]


# Where reports go

OUTPUTS = [
    ("grade", "--csv", ".csv"),
    ("grade", "--junit", ".xml"),
    ("grade", "--gradescope", ".json"),
    ("run", "--screenshot", ".png"),
    ("run", "--record", ".gif"),
]


@pytest.mark.posix
@pytest.mark.parametrize(("command", "option", "suffix"), OUTPUTS)
def test_an_output_never_replaces_a_source(write, tmp_path, command, option, suffix):
    source = write("a.asm", CORRECT)
    (tmp_path / f"soft{suffix}").symlink_to(source)
    os.link(source, tmp_path / f"hard{suffix}")
    misnamed = shutil.copy(source, tmp_path / f"input{suffix}")
    for name in ("soft", "hard", "input"):
        assert not mousetrap(command, misnamed, option, tmp_path / f"{name}{suffix}", status=2).stdout
    assert source.read_text() == misnamed.read_text() == CORRECT


@pytest.mark.posix
@pytest.mark.parametrize(
    "options",
    [
        ["--csv", "x" * 300 + ".csv"],
        ["--csv", "nowhere.csv"],
        ["--csv", "g", "--junit", "g"],
        ["--pictures", "a.asm/p"],
        ["--pictures", "nowhere.csv"],
    ],
)
def test_a_report_that_cannot_be_written_is_refused_first(write, tmp_path, options):
    write("a.asm", CORRECT)
    (tmp_path / "nowhere.csv").symlink_to("missing/g.csv")
    assert not mousetrap("grade", "a.asm", *options, cwd=tmp_path, status=2).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.asm", "nowhere.csv"]


@pytest.mark.posix
def test_pictures_replace_neither_each_other_nor_a_links_target(write, tmp_path):
    failure = Failure("", "", "DrawBox-1", frames=(bytes(64000), bytes(64000)))
    results = [Result(name, {"DrawBox": Verdict("failed", 7, failures=[failure])}) for name in ("a b", "a_b")]
    (tmp_path / "a_b.DrawBox-1.png").symlink_to(write("a.asm", CORRECT))
    assert len(set(write_pictures(results, tmp_path))) == 2
    assert (tmp_path / "a.asm").read_text() == CORRECT


def test_a_tangle_of_includes_is_searched_once(folder, monkeypatch):
    searches = []
    monkeypatch.setattr(
        "libmp.submissions.outlines.find_any_case", lambda *place: searches.append(place) or Path(*place)
    )
    tangle = "".join(f'%include "{number}.asm"\n' for number in range(30))
    assert len(Survey(folder({f"{number}.asm": tangle for number in range(30)}), COURSE).mains) == 30
    assert len(searches) == 30
