"""Opens what the instructor named, zipped or not, and gives each student's files a folder of their own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from emu.errors import HostError, UserError
from libmp.classroom.canvas_names import own_names
from libmp.classroom.layouts import Site, Student, is_named_by_a_site, students_in
from libmp.submissions.discovery import Submission, discover
from libmp.submissions.extract import Allowance, copy_file, members_of, safe_parts, unpack
from libmp.submissions.files import entries_of, files_under, has_name_of_work, is_archive, may_be_work, stem_of
from libmp.submissions.outlines import Coursework

MAX_BYTES = 2 << 30  # of a whole download, unpacked
MAX_FILES = 200_000

_WRAPPERS = 3  # folders around a download, as unpacking and packing it again makes
INDEX = "index.html"  # the instructor's page of the feedback
MARK = b'<meta name="generator" content="Mousetrap feedback">'  # in each page's head, and as a zip's comment

_SEARCHED = 400  # bytes of a file, for the mark


class Entry(NamedTuple):
    """One submission of a class, and whose it is."""

    submission: Submission  # its path may be a temporary folder
    shown: Path  # a path that lasts, and that `gathered` takes
    student: Student | None = None


@dataclass
class Gathered:
    """The submissions in some paths, and what there is to say of the rest."""

    entries: list[Entry] = field(default_factory=list)
    strays: list[Path] = field(default_factory=list)  # not graded, though each might be somebody's
    notes: list[str] = field(default_factory=list)


@contextmanager
def gathered(paths: Sequence[Path], coursework: Coursework) -> Iterator[Gathered]:
    """Open the submissions in these paths, for as long as the block lasts.

    Each path is a submission, a class, a course site's download, or DOWNLOAD/NAME for one student in a download.
    """
    entries: dict[Path, Entry] = {}
    everything = Gathered()
    with ExitStack() as cleanup:
        opener = _Opener(coursework, cleanup)
        for path in paths:
            try:
                found = opener.open(path, is_alone=len(paths) == 1)
            except OSError as error:
                raise HostError(f"{error.filename or path}: {error.strerror}") from None
            for entry in found.entries:
                entries.setdefault(entry.shown.absolute(), entry)
            everything.strays += found.strays
            everything.notes += found.notes
        if paths and not entries:
            raise UserError("it holds no submission", paths[0])
        uses = Counter(entry.submission.name for entry in entries.values())
        for submission, shown, student in entries.values():
            name = str(shown) if uses[submission.name] > 1 else submission.name  # no two rows may have one name
            everything.entries.append(Entry(submission._replace(name=name), shown, student))
        yield everything


class _Opener:
    """Opens paths, and unpacks what it must into temporary folders."""

    def __init__(self, coursework: Coursework, cleanup: ExitStack) -> None:
        self._coursework, self._cleanup = coursework, cleanup

    def open(self, path: Path, is_alone: bool) -> Gathered:
        """Return the submissions in one path. Only an archive that is named alone may be a class without a site."""
        if path.exists():
            return self._download(path, is_alone) or self._plain(path, path)
        download = next((parent for parent in path.parents if parent.exists()), path)
        everyone = self._download(download, is_alone=download.is_file()) or Gathered()
        if wanted := [entry for entry in everyone.entries if entry.shown == path]:
            return Gathered(wanted)
        raise UserError("it does not exist", path)

    def _download(self, path: Path, is_alone: bool) -> Gathered | None:
        """Open a path if it is a site's download or a zipped class, perhaps inside folders that hold nothing else."""
        inner, students = _class_folder(path)
        if students:
            return self._of_students(students, inner, inner)
        if not (inner.is_file() and is_archive(inner)):
            return None
        is_alone = is_alone and inner == path
        if not (contents := self._unpack_if_a_class(inner, is_alone)):
            return None
        folder, notes = contents
        unpacked, students = _class_folder(folder)
        shown = inner / unpacked.relative_to(folder)
        if students:
            found = self._of_students(students, unpacked, shown)
        elif is_alone and unpacked.is_dir():
            found = self._plain(unpacked, shown, was_zipped=True)
        else:
            return None
        found.notes = notes
        return found if any(entry.submission.class_folder for entry in found.entries) else None

    def _unpack_if_a_class(self, path: Path, is_alone: bool) -> tuple[Path, list[str]] | None:
        """Unpack an archive if the names in it could be those of a class. Return its folder, and any notes on it."""
        name = path.name[: len(stem_of(path))]  # which the folder takes, as GitHub's says whose the entries are
        allowance, is_from_a_site = Allowance(MAX_BYTES, MAX_FILES), False
        try:
            with members_of(path, allowance) as members:
                is_from_a_site = any(map(is_named_by_a_site, {name, *(part for one in members for part in one.parts)}))
                works = sum(has_name_of_work(Path(member.name)) for member in members)
                if not is_from_a_site and not (is_alone and works > 1):
                    return None
                allowance.spend(path, sum(member.size for member in members if member.is_usable), len(members))
                folder = self._new_folder().joinpath(*safe_parts(name))
                return folder, unpack(path, members, folder)
        except UserError:
            if is_from_a_site or is_alone:
                raise
            return None  # it may be one student's, whose row will say that it is damaged

    def _plain(self, path: Path, shown: Path, was_zipped: bool = False) -> Gathered:
        """Return the submissions in a path that no site has made."""
        submissions, strays = discover(path, self._coursework, was_zipped)
        own = (one for one in submissions if not (one.class_folder and is_feedback(one.path)))
        entries = [Entry(one, shown / one.path.relative_to(path)) for one in own]
        return Gathered(entries, [shown / stray.name for stray in strays])

    def _of_students(self, students: list[Student], folder: Path, shown: Path) -> Gathered:
        """Return a submission for each student of a download, and for any other work that lies in it."""
        found = Gathered()
        for student in students:
            submission = Submission(student.submission, student.folder or self._folder_for(student), folder)
            place = shown / (student.folder.name if student.folder else student.submission)
            found.entries.append(Entry(submission, place, student))
        taken = {entry for student in students for entry in student.entries}
        for entry in entries_of(folder):
            if entry in taken or is_feedback(entry):
                continue
            if may_be_work(entry):  # such as work that came by mail
                found.entries.append(Entry(Submission(entry.name, entry, folder), shown / entry.name))
            else:
                found.strays.append(shown / entry.name)
        return found

    def _folder_for(self, student: Student) -> Path:
        """Copy a student's uploads into a new folder, under the names that the student gave them."""
        folder = self._new_folder()
        files = own_names(student.files, self._coursework.programs) if student.site is Site.CANVAS else student.files
        for name, path in files:
            parts = safe_parts(name)
            if not parts or not _copy(path, folder / parts[-1]):
                student.notes.append(f"Left out {name!r}, as no file can have that name.")
        return folder

    def _new_folder(self) -> Path:
        return Path(self._cleanup.enter_context(TemporaryDirectory(prefix="mousetrap-")))


def _class_folder(path: Path) -> tuple[Path, list[Student]]:
    """Go down through folders that hold only one thing. Return where that ends, and any students that a site names."""
    for _ in range(_WRAPPERS + 1):
        try:
            entries = [entry for entry in entries_of(path) if not is_feedback(entry)]
        except OSError:
            break  # it is a file, or else grading it will say what is wrong
        if students := students_in(path, entries):
            return path, students
        inside = list(filter(may_be_work, entries))
        if len(inside) != 1 or inside[0].is_symlink():
            break
        path = inside[0]
    return path, []


def _copy(path: Path, target: Path) -> bool:
    """Copy an upload, and return whether all of it could be. It is a folder if the instructor has unzipped it."""
    if path.is_file():
        return copy_file(path, target)
    copied = [copy_file(file, target / file.relative_to(path)) for file in files_under(path)]
    return all(copied)


def is_feedback(path: Path) -> bool:
    """Return whether a path is one of our pages, a zip of them, or a folder of nothing else.

    Feedback from an earlier run may be replaced, and must not be graded as work.
    """
    try:
        if path.is_dir():
            files = (file for file in path.rglob("[!.]*") if file.is_file())
            return is_feedback(path / INDEX) and all(file.suffix in (".html", ".png") for file in files)
        if path.suffix.lower() not in (".html", ".zip") or not path.is_file():
            return False
        with path.open("rb") as stream:
            if path.suffix.lower() == ".zip":
                stream.seek(max(0, path.stat().st_size - len(MARK)))
            return MARK in stream.read(_SEARCHED)
    except OSError:
        return False
