"""Works out which student each file in a course site's download belongs to, from the file's name.

docs/class.md lists each site's names, and where they were checked.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from emu.errors import UserError, read_limited

# A student chooses the end of a file's name, so each pattern takes the first place where it fits.
_CANVAS = re.compile(
    r"""(?P<student>
            (?:(?P<name>.*?)_)??
            (?P<late>LATE_|late_)?
            (?:anon_(?P<anonymous>[^\W_]+) | (?<=_)(?P<id>\d+))
        )
        _(?:(?P<attachment>\d+)_(?P<file>.+) | (?P<typed>text|link)\.html)""",
    re.S | re.X,
)
_MOODLE = re.compile(  # the default group has no number
    r"(?P<folder>(?P<student>(?P<name>.*?)(?:_(?P<id>\d+))?)_assignsubmission_(?P<plugin>[a-z]+))(?:_(?P<file>.*))?",
    re.S,
)
_BLACKBOARD = re.compile(  # the word "attempt" is in the course's language
    r"(?P<student>.+?_.+?)_[^\W\d_]+_(?P<time>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>.+))", re.S
)
_GITHUB = re.compile(r"(?P<slug>.+)(?:-submissions|_submissions_[\dT_]+)", re.S)
_RECEIPT_NAME = re.compile(r"[^:\n]+: *(?P<name>.*) \((?P<id>[^()\n]+)\)\s*$", re.M)
_RECEIPT_FILE = re.compile(r"^\s*Original filename: (?P<original>.+?)\s*\n\s*Filename: (?P<stored>.+?)\s*$", re.M)
_MAX_RECEIPT = 4 << 20
_SITES_WORDS = ("_assignsubmission_", "_attempt_")  # Moodle's and Blackboard's, which no name has by chance
_REPORT_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx", ".json", ".xml")  # the instructor's, beside a download


class Site(StrEnum):
    """A course site, from which a class's work is downloaded."""

    CANVAS = "Canvas"
    MOODLE = "Moodle"
    BLACKBOARD = "Blackboard"
    GITHUB = "GitHub Classroom"


@dataclass
class Student:
    """One student, or one team, as a download shows them."""

    site: Site
    id: str
    submission: str  # the name of their row in reports
    name: str
    feedback: tuple[str, ...]  # the path under which the site takes their page back
    assignment: str = ""  # the site's name for it
    late: bool = False
    anonymous: bool = False  # then the ID is in no roster
    handed_in: datetime | None = None
    folder: Path | None = None  # if the site gives them one
    files: list[tuple[str, Path]] = field(default_factory=list)  # otherwise each file's own name, the oldest first
    typed: bool = False  # they typed text or a link into the site
    entries: list[Path] = field(default_factory=list)  # all that is theirs in the download
    notes: list[str] = field(default_factory=list)


def students_in(folder: Path, entries: Sequence[Path]) -> list[Student]:
    """Return the students of a download, or none if the folder's entries are not named as a site names them.

    A student's own file may fit a site's pattern by chance, as a photo does that is named by its date and time. So the
    site is the one that explains the most entries. Unless a word of its own is in their names, it must explain more
    than it leaves.
    """
    plain = [entry for entry in entries if not entry.is_symlink() and (entry.is_file() or entry.is_dir())]
    plain = [entry for entry in plain if not _GITHUB.fullmatch(entry.name)]  # Classroom 50's numbers look like Canvas's
    readings = [_moodle(plain), _blackboard(plain), _canvas(plain), _github(folder, plain)]
    students = max(map(list, readings), key=lambda students: sum(len(student.entries) for student in students))
    explained = {entry for student in students for entry in student.entries}
    others = [entry for entry in plain if entry not in explained and entry.suffix.lower() not in _REPORT_SUFFIXES]
    has_sites_word = any(word in entry.name for entry in explained for word in _SITES_WORDS)
    return students if has_sites_word or len(explained) > len(others) else []


def is_named_by_a_site(name: str) -> bool:
    """Return whether any site could have given a file or folder this name."""
    return any(pattern.fullmatch(name) for pattern in (_CANVAS, _MOODLE, _BLACKBOARD, _GITHUB))


def _matches(pattern: re.Pattern[str], entries: Sequence[Path]) -> Iterator[tuple[re.Match[str], Path]]:
    return ((match, entry) for entry in entries if (match := pattern.fullmatch(entry.name)))


def _canvas(entries: Sequence[Path]) -> Iterator[Student]:
    """Yield the students of Canvas, whose files are named name[_LATE]_user_attachment_file."""
    uploads = defaultdict(list)
    for match, entry in _matches(_CANVAS, entries):
        uploads[match["id"] or f"anon_{match['anonymous']}"].append((match, entry))
    for own in uploads.values():
        # People also put two numbers in a name, as in ada_2027_01_mp4.asm. Those repeat, where Canvas's would not.
        is_one_upload = len(own) > 1 and len({match["attachment"] for match, _ in own}) == 1
        if len({match["name"] for match, _ in own}) > 1 or (is_one_upload and len(uploads) == 1):
            return
    for key, own in uploads.items():
        own.sort(key=lambda upload: int(upload[0]["attachment"] or 0))  # Canvas numbers uploads as they come
        last = own[-1][0]
        submission = f"{last['name']}_{key}" if last["name"] else key
        page = "_".join(filter(None, [last["student"], last["attachment"], "feedback.html"]))
        yield Student(
            Site.CANVAS,
            last["id"] or last["anonymous"],
            submission,
            last["name"] or submission,
            (page,),
            late=bool(last["late"]),
            anonymous=not last["id"],
            files=[(match["file"], entry) for match, entry in own if match["file"]],
            typed=any(match["typed"] for match, _ in own),
            entries=[entry for _, entry in own],
        )


def _moodle(entries: Sequence[Path]) -> Iterator[Student]:
    """Yield the students of Moodle. Each has a folder Name_number_assignsubmission_file, or files that start so."""
    students: dict[str, Student] = {}
    for match, entry in _matches(_MOODLE, entries):
        is_their_folder = entry.is_dir() and not match["file"]
        page = (entry.name if is_their_folder else f"{match['folder']}_", "feedback.html")
        student = students.setdefault(
            match["student"], Student(Site.MOODLE, match["id"] or match["name"], match["student"], match["name"], page)
        )
        student.entries.append(entry)
        if match["plugin"] != "file":
            student.typed = True
        elif is_their_folder:
            student.folder, student.feedback = entry, page
        elif match["file"]:
            student.files.append((match["file"], entry))
    yield from students.values()


def _blackboard(entries: Sequence[Path]) -> Iterator[Student]:
    """Yield the students of Blackboard, whose files are named Assignment_user_attempt_time_file.

    Each attempt also has a receipt, Assignment_user_attempt_time.txt, which gives the student's name and files.
    """
    attempts: dict[str, dict[str, list[tuple[str | None, Path]]]] = defaultdict(lambda: defaultdict(list))
    for match, entry in _matches(_BLACKBOARD, entries):
        attempts[match["student"]][match["time"]].append((match["file"], entry))
    renamed = {entry.name: entry for entry in entries if not _BLACKBOARD.fullmatch(entry.name)}
    title = min(attempts, default="").rpartition("_")[0]  # the assignment's: the start that all the names share
    while title and not all(key.startswith(f"{title}_") for key in attempts):
        title = title.rpartition("_")[0]

    for key, by_time in attempts.items():
        time = max(by_time)
        receipt = next((_read_receipt(entry) for file, entry in by_time[time] if not file), "")
        name = user = key.removeprefix(f"{title}_")
        if (heading := _RECEIPT_NAME.match(receipt)) and key.endswith(f"_{heading['id']}"):
            name, user = heading["name"], heading["id"]
        student = Student(Site.BLACKBOARD, user, user, name, (f"{key}_feedback.html",), key.removesuffix(f"_{user}"))
        student.entries = [entry for uploads in by_time.values() for _, entry in uploads]
        student.files = [(file, entry) for file, entry in by_time[time] if file]
        for listed in _RECEIPT_FILE.finditer(receipt.rpartition("\nFiles:")[2]):
            if entry_of_theirs := renamed.get(listed["stored"]):  # Blackboard replaces a name that it dislikes
                student.files.append((listed["original"], entry_of_theirs))
                student.entries.append(entry_of_theirs)
        student.typed = not student.files
        with suppress(ValueError):
            student.handed_in = datetime.strptime(time, "%Y-%m-%d-%H-%M-%S")
        if len(by_time) > 1:
            student.notes.append(f"This is the last of {len(by_time)} attempts.")
        yield student


def _read_receipt(path: Path) -> str:
    try:
        return read_limited(path, _MAX_RECEIPT).decode("utf-8-sig", "replace")
    except UserError:
        return ""  # the file's name tells nearly as much


def _github(folder: Path, entries: Sequence[Path]) -> Iterator[Student]:
    """Yield the students of GitHub Classroom or Classroom 50. Each has a folder, as in slug-submissions/slug-user/."""
    if not (match := _GITHUB.fullmatch(folder.resolve().name)):
        return
    for entry in entries:
        if entry.is_dir() and entry.name.startswith(f"{match['slug']}-"):
            user = entry.name.removeprefix(f"{match['slug']}-")
            yield Student(Site.GITHUB, user, entry.name, user, (f"{entry.name}.html",), folder=entry, entries=[entry])
