"""Whose each file of a download is."""

import gzip
import io
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from course_sites import LAYOUTS, STARTER, WRONG, download, people, tar_of, zip_of
from helpers import COURSE
from hypothesis import given
from hypothesis import strategies as st
from mistakes import CORRECT

from emu.errors import UserError
from libmp.classroom.canvas_names import own_names
from libmp.classroom.downloads import gathered
from libmp.submissions.archives import opened
from libmp.submissions.files import files_under


def students(path):
    with gathered([path], COURSE) as found:
        return {
            entry.student.id if entry.student else entry.submission.name: (
                entry.student,
                {file.name for file in files_under(entry.submission.path)} if entry.submission.path.is_dir() else None,
            )
            for entry in found.entries
        }


@pytest.mark.parametrize("form", ["zip", "folder", "zip of a folder", "zip in a folder", "tar"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_class_of_150_however_it_is_packed(write, tmp_path, name, form):
    everyone = people(150)
    files = download(name, everyone)
    if form == "folder":
        for file, content in (files | {"roster.csv": "", ".DS_Store": ""}).items():
            write(f"in/{file}", content)
    elif form == "zip of a folder":
        write("in/a.zip", zip_of({f"CS 291\\{file}": content for file, content in files.items()}))
    else:
        write(*(("in/a.tgz", tar_of(files)) if form == "tar" else ("in/a.zip", zip_of(files))))
    path = tmp_path / "in"
    found = students(path if form in ("folder", "zip in a folder") else next(path.iterdir()))
    assert {key: names - {"README.md"} for key, (_, names) in found.items()} == {
        LAYOUTS[name].id.format(person.number): set(person.kind.files) for person in everyone[:-1]
    }


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("lee_ann_12_34_5_6_a.asm", ("12", False, False, "5_6_a.asm")),
        ("lee_ann_late_12_34_a.asm", ("12", True, False, "a.asm")),
        ("slate_12_34_LATE_7_8_a.asm", ("12", False, False, "LATE_7_8_a.asm")),
        ("team7_12_34_a.asm", ("12", False, False, "a.asm")),
        ("2027_12_34_a.asm", ("12", False, False, "a.asm")),
        ("_12_34_a.asm", ("12", False, False, "a.asm")),
        ("anon_x7Kq2_34_a.asm", ("x7Kq2", False, True, "a.asm")),
        ("LATE_anon_12345_34_a.asm", ("12345", True, True, "a.asm")),
        ("cannon_anon_x7Kq2_34_a.asm", ("x7Kq2", False, True, "a.asm")),
        ("shannon_12_34_5_a.asm", ("12", False, False, "5_a.asm")),
        ("ann_12_34_Bo_9_assignsubmission_file_a.asm", ("12", False, False, "Bo_9_assignsubmission_file_a.asm")),
    ],
)
def test_canvas_names(write, file, expected):
    found = students(write("s.zip", zip_of({file: "", "zed_1_2_a.asm": "", "zoe_3_4_a.asm": ""})))
    student, (name,) = found[expected[0]]
    assert (student.id, student.late, student.anonymous, name) == expected


@pytest.mark.parametrize(
    "names",
    [
        ["ada_2027_01_mp4.asm", "ben_2027_01_mp4.asm"],
        ["lab_4_2_ada.asm", "lab_4_2_ben.asm"],
        ["ada.asm", "ben.asm", "cy_1_2_final.asm"],
        ["ada.asm", "my_mp4_saved_2027-01-04-10-00-00_x.asm"],
    ],
)
def test_numbers_in_plain_names_are_not_ids(write, tmp_path, names):
    for name in names:
        write(f"class/{name}", CORRECT)
    assert students(tmp_path / "class") == dict.fromkeys(names, (None, None))


def test_photos_that_are_named_by_their_time_do_not_make_a_download(write):
    photos = ["img_20270102_101112_1.jpg", "img_20270102_101113_1.jpg"]
    path = write("ada.zip", zip_of({"mp4.asm": CORRECT} | dict.fromkeys([*photos, "report.pdf", "mp4.lst"], "")))
    assert students(path) == {str(path): (None, None)}


@pytest.mark.parametrize("name", ["Ann_1_assignsubmission_file/mp4.asm", "MP4_1_attempt_2027-01-02-10-00-00_mp4.asm"])
def test_a_download_of_one_late_student_with_work_that_came_by_mail(write, name):
    assert sorted(students(write("late.zip", zip_of({name: CORRECT, "bo.asm": CORRECT})))) == ["1", "bo.asm"]


def test_blackboard_without_receipts_in_dutch_and_with_a_renamed_file(write):
    time = "poging_2027-01-02-10-00-00"
    receipt = "Naam: Bo (bo)\n\nFiles:\n\tOriginal filename: é.asm\n\tFilename: 4f2a.asm\n"
    files = {f"Lab_4_a_lee_{time}_a.asm": "", f"Lab_4_bo_{time}.txt": receipt, "4f2a.asm": ""}
    found = students(write("s.zip", zip_of(files)))
    assert {key: names for key, (_, names) in found.items()} == {"a_lee": {"a.asm"}, "bo": {"é.asm"}}


def test_a_name_that_starts_with_a_dot_is_not_hidden(write):
    files = {f"{name}_assignsubmission_file/mp4.asm": "" for name in (". Sukarno_1", "Bo_2", "._Bo_3")}
    assert sorted(students(write("s.zip", zip_of(files)))) == ["1", "2"]


def test_a_number_that_the_assignment_asks_for_is_not_canvass():
    files = [(name, Path(name)) for name in ("ex-1.asm", "ex-2.asm", "ex-3-1.asm")]
    asked_for = ["ex-1.asm", "ex-2.asm", "ex-3.asm"]
    assert [name for name, _ in own_names(files, asked_for)] == asked_for


@pytest.mark.parametrize("start", ["ann_1_{}_", "Ann_1_assignsubmission_file_"])
def test_an_upload_that_the_instructor_unzipped_stays_with_the_others(write, tmp_path, start):
    write(f"class/{start.format(10)}work/src/mp4.asm", CORRECT)
    write(f"class/{start.format(11)}notes.txt", "")
    assert students(tmp_path / "class")["1"][1] == {"mp4.asm", "notes.txt"}


def test_work_added_to_a_download_gets_a_row(write):
    files = download("moodle", people(2)) | {"by-mail.asm": CORRECT, "list.pdf": ""}
    with gathered([write("s.zip", zip_of(files))], COURSE) as found:
        assert [entry.submission.name for entry in found.entries][2:] == ["by-mail.asm"]
        assert [path.name for path in found.strays] == ["list.pdf"]


@pytest.mark.parametrize(
    "files",
    [
        {"mp4.asm": STARTER, "solution.asm": CORRECT},
        {"mp4/mp4.asm": CORRECT, "mp5/mp5.asm": CORRECT, "old/mp4.asm": WRONG},
        {"src/mp4.asm": CORRECT, "tests/try.asm": "nop"},
    ],
)
def test_one_students_zip_is_not_a_class(write, files):
    path = write("me.zip", zip_of(files))
    assert list(students(path)) == [str(path)]


def test_a_huge_file_is_not_unpacked_and_costs_nobody_else(write):
    path = write("s.zip", zip_of({"a_1_1_film.mov": b"x" * (5 << 20), "a_1_2_mp4.asm": CORRECT}))
    with gathered([path], COURSE) as found:
        folder = found.entries[0].submission.path
        assert b"x" not in (folder / "film.mov").read_bytes() and (folder / "mp4.asm").read_text() == CORRECT


def test_a_download_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr("libmp.classroom.downloads.MAX_BYTES", 1 << 20)
    with pytest.raises(UserError, match="limit of 1 MB"):
        students(write("s.zip", zip_of({f"a{number}_{number}_1_a.asm": bytes(1 << 19) for number in range(3)})))


def test_a_tar_shares_the_limit_of_the_zip_around_it(write, monkeypatch):
    monkeypatch.setattr("libmp.submissions.extract.MAX_BYTES", 100_000)
    path = write("a.zip", zip_of({"pad": bytes(60_000), "a.tgz": tar_of({"mp4.asm": CORRECT, "pad": bytes(60_000)})}))
    with pytest.raises(UserError, match="limit"), opened(path, COURSE, {"Adv"}):
        pass


def test_a_tar_gives_only_plain_files_inside_its_folder(write):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        link = tarfile.TarInfo("link.asm")
        link.type, link.linkname = tarfile.SYMTYPE, str(write("other.asm", CORRECT))
        for entry in (link, tarfile.TarInfo("../../up.asm"), tarfile.TarInfo("/root.asm")):
            archive.addfile(entry)
    with opened(write("a.tar", stream.getvalue()), COURSE, {"Adv"}) as found:
        assert sorted(path.name for path in found.survey.folder.iterdir()) == ["root.asm", "up.asm"]


@given(
    st.sampled_from(list(LAYOUTS)),
    st.booleans(),
    st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), max_size=3),
    st.text("a_1./\\: ", max_size=12),
)
def test_any_download_is_opened_or_refused_with_a_message(layout, is_tar, damage, extra):
    files = download(layout, people(2)) | {f"x{extra}": ""}
    data = bytearray(gzip.decompress(tar_of(files)) if is_tar else zip_of(files))
    for place, byte in damage:
        data[place % len(data)] = byte
    with TemporaryDirectory() as folder:
        path = Path(folder) / ("s.tar" if is_tar else "s.zip")
        path.write_bytes(data)
        try:
            assert students(path)
        except UserError as error:
            assert str(error).startswith(str(path))
        assert list(path.parent.iterdir()) == [path]
