"""The pages, and the panels that show a wrong screen."""

import re
import shutil
import subprocess
from html import unescape
from urllib.parse import unquote

import pytest
from course_sites import WRONG, zip_of
from helpers import mousetrap
from lab_helpers import verdict_on
from mistakes import CORRECT, source_of

from libmp.assets import ASM
from libmp.classroom.pages import student_page
from libmp.classroom.panels import compare
from libmp.grading.results import UNBUILT, Failure, Result, Verdict
from libmp.grading.text_report import commonest_mistakes
from libmp.maze.board import Board
from libmp.mouse.maze_judge import track_picture

MARKUP = "<img src=x onerror=document.title='run'>"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    files = {
        "Ann_1_assignsubmission_file/mp4.asm": source_of("autoadv_passes_the_exit"),
        f"{MARKUP}_2_assignsubmission_file/{MARKUP}.asm": WRONG.replace("std", f"std ; </pre>{MARKUP}"),
        "../../#Cy?_3_assignsubmission_file/mp4.asm": f"%error {MARKUP}",
        "Di_4_assignsubmission_file/mp4.asm": CORRECT,
    }
    (folder / "s.zip").write_bytes(zip_of(files))
    mousetrap("grade", folder / "s.zip", "--feedback", folder / "back", "--seed", "31337")
    assert sorted(path.name for path in folder.iterdir()) == ["back", "s.zip"]
    return folder / "back"


def page_of(pages, number):
    return next(pages.glob(f"*_{number}_assignsubmission_file/feedback.html"))


def test_a_page_has_the_failing_line_and_the_maze(pages):
    page = page_of(pages, 1).read_text(encoding="utf-8")
    line, text = re.search(r'culprit" data-line="(\d+)"><mark>(.*?)</mark>', page).groups()
    assert unescape(text) == source_of("autoadv_passes_the_exit").splitlines()[int(line) - 1]
    assert f"mp4.asm:{line}" in page and 'class="mouse"' in page and "<b>35</b>/50" in page


def test_a_page_has_the_line_that_does_not_assemble(pages):
    assert f"1 | %error {MARKUP}" in unescape(page_of(pages, 3).read_text(encoding="utf-8"))


def test_a_page_is_whole_and_tells_no_secret(pages):
    for number in range(1, 5):
        page = page_of(pages, number).read_text(encoding="utf-8")
        secrets = "31337", "--case", "server", "s.zip", "mousetrap-", str(ASM), "imilar", "<img", "http:", "https:"
        assert [secret for secret in secrets if secret in page] == []


def test_the_index_leads_to_every_page_and_starts_with_review(pages):
    index = (pages / "index.html").read_text(encoding="utf-8")
    links = [pages / unquote(link) for link in re.findall(r'href="(.*?)"', index)]
    assert links[0] == page_of(pages, 3) and set(links) == {page_of(pages, number) for number in range(1, 5)}
    assert "Adv left the direction flag set" in index and "<img" not in index


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_in_a_browser_names_and_code_stay_text(pages, tmp_path):
    command = [CHROMIUM, "--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}"]
    shown = subprocess.run([*command, "--dump-dom", page_of(pages, 2).as_uri()], capture_output=True, timeout=120)
    page = shown.stdout.decode()
    assert "<img" not in page and "<title>MP4: _img" in page and "std ; &lt;/pre&gt;&lt;img" in page


def test_a_plain_class_shows_no_folder_of_the_instructors(write, tmp_path):
    write("private/index.asm", WRONG)
    write("private/index/mp4.asm", "")
    mousetrap("grade", "private", "--feedback", "back", cwd=tmp_path)
    students = list((tmp_path / "back").glob("index~*.html"))
    assert len(students) == 2 and not any("private" in page.read_text(encoding="utf-8") for page in students)


NAMES = ["李\u3000明", "علی\u200cرضا", "Ann\xa0Lee", "Ann\xa0Lee"]


@pytest.fixture(scope="module")
def other_pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    sources = [
        WRONG.encode().replace(b"std", b"std ; Pr\xfcfung"),
        '%include "maze.def"\nsegment code\nAdv: mov si, [_POS]\nlea di, [si + 1]\nmov [_POS], di\nmov ah, 0\nret',
        CORRECT,
        "mov al, bx",
    ]
    files = {f"{name}_{number}_assignsubmission_file/mp4.asm": sources[number] for number, name in enumerate(NAMES)}
    files["Bo_4_assignsubmission_file/mp4.asm"] = sources[1].replace("si + 1", "si").replace("mov ah, 0", "mov ah, 1")
    (folder / "s.zip").write_bytes(zip_of(files))
    mousetrap("grade", folder / "s.zip", "--feedback", folder / "back")
    pages = [page_of(folder / "back", number) for number in range(5)]
    return [page.read_text(encoding="utf-8") for page in (*pages, folder / "back/index.html")]


def test_names_and_comments_are_shown_as_they_were_typed(other_pages):
    assert all(f"<h1>{name}</h1>" in page for name, page in zip(NAMES, other_pages, strict=False))
    assert "Prüfung" in other_pages[0]


def test_a_name_from_the_roster_stays_text():
    page = student_page("MP4", MARKUP, Result("", {}), is_under_review=False)
    assert "<img" not in page and "<h1>&lt;img" in page


def test_the_picture_is_headed_as_the_students_result():
    cells = bytearray(23 * 80)
    cells[81] = 2
    picture = track_picture(Board(bytes(cells), 81), [81, 82])
    failure = Failure("", "", expected="it stays", picture=picture)
    page = student_page("", "", Result("", {"Adv": Verdict("failed", 1, failures=[failure])}), is_under_review=False)
    assert page.index("it stays") < page.index("What your code did") < page.index('<rect class="wall" x="2" y="1"')


def test_a_student_under_review_is_shown_no_zero(other_pages):
    assert "No score yet" in other_pages[3] and 'class="score"' not in other_pages[3]
    assert "<b>0</b>/50" in other_pages[4]


def test_the_index_tells_namesakes_apart_and_names_the_routines_that_match(other_pages):
    index = re.sub("<.*?>", "", other_pages[-1])
    assert re.search(r"AutoSolve like Ann\xa0Lee \(2\)", index) and "4graded, of 5 handed in" in index


def test_an_excerpt_has_each_line_that_the_message_blames(write):
    lab = "@lab.routine(points=1, outputs=['ax'])\ndef F(ax):\n    return ax\nF.cases({'ax': 5})"
    source = (
        "segment code\nF: push bx\nmov ax, bx\nadd ax, ax\njz .on\n.on:\n" + "nop\n" * 30 + "mov bx, 1\npop ax\nret"
    )
    (failure, *_) = verdict_on(write, lab, source).failures
    named = set(map(int, re.findall(r"work.asm:(\d+)", failure.message)))
    assert len(named | {failure.line}) > 1 and named <= failure.excerpts[0].lines.keys()


def test_one_error_counts_once_among_the_commonest_mistakes():
    unbuilt = Verdict("failed", 1, failures=[Failure(UNBUILT, "")])
    assert commonest_mistakes([Result("", {"A": unbuilt, "B": unbuilt})]) == [(UNBUILT, 1)]


def test_a_wrong_text_screen_gets_panels(write, tmp_path):
    source = '%include "maze.def"\nsegment code\nShowMaze: nop\nret'
    mousetrap("grade", write("mp3.asm", source), "--feedback", tmp_path / "back")
    page = (tmp_path / "back/mp3.html").read_text(encoding="utf-8")
    assert (
        re.findall(r'<img src="data:image/png[^"]+" alt="(\w+)"', page)[:6] == ["Expected", "Yours", "Difference"] * 2
    )


@pytest.mark.parametrize(("x", "y"), [(0, 0), (160, 100), (319, 199), (5, 203)])
def test_the_close_up_holds_the_wrong_pixel(x, y):
    actual = bytearray(0x10000)
    actual[y * 320 + x] = 15
    panels = compare(bytes(0x10000), bytes(actual))
    assert panels.summary == "1 pixel differs" and panels.close[1].width == 24
    assert (1, (255, 255, 255)) in panels.close[1].getcolors()
    assert [len(image.getcolors()) for image in panels.close] == [1, 2, 2]
