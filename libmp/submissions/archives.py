"""Opens the archives that hold a submission's work. "Zip" stands for a tar archive too."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from emu.errors import UserError
from libmp.submissions import extract
from libmp.submissions.files import files_under, is_archive, is_backup
from libmp.submissions.outlines import Coursework, Survey
from libmp.submissions.selection import work_in

MAX_NESTING = 2

_MAX_ZIPS_TRIED = 10
_OTHER_ARCHIVES = (".rar", ".7z", ".xz", ".bz2")


@dataclass
class Opened:
    """A submission, ready to be read."""

    survey: Survey
    notes: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)  # reasons why a person should look
    zips: dict[str, str] = field(default_factory=dict)  # a temporary folder -> the path that it stands for


def display_name(text: Path | str, zips: dict[str, str]) -> str:
    """Return a path or message with each zip's own path in place of the temporary folder that it was unpacked to."""
    for unpacked, path in reversed(zips.items()):  # the innermost first
        text = str(text).replace(unpacked, path)
    return str(text)


@contextmanager
def opened(path: Path, coursework: Coursework, wanted: set[str] | None = None) -> Iterator[Opened]:
    """Open a folder or zip for as long as the block lasts.

    A zip inside it counts as a folder if it adds work on a program, or on a `wanted` routine. By default all are.
    """
    wanted = set(coursework.routines) if wanted is None else wanted
    with ExitStack() as cleanup:
        unpacker = _Unpacker(coursework, wanted, cleanup)
        try:
            survey = unpacker.open(path, MAX_NESTING)
            review = unpacker.doubts
            if unpacker.unread and not work_in(survey, wanted).issuperset([*wanted, *coursework.programs]):
                review += unpacker.unread
            yield Opened(survey, unpacker.notes + unpacker.unread, review, unpacker.zips)
        except UserError as error:
            message = "\n".join([str(error), *unpacker.notes, *unpacker.unread])
            raise UserError(display_name(message, unpacker.zips)) from None


class _Unpacker:
    """Unpacks the zips of one submission, which share one limit on their size."""

    def __init__(self, coursework: Coursework, wanted: set[str], cleanup: ExitStack) -> None:
        self.notes: list[str] = []
        self.doubts: list[str] = []
        self.unread: list[str] = []  # why some archives, which might hold work, stayed shut
        self.zips: dict[str, str] = {}
        self._coursework, self._wanted, self._cleanup = coursework, wanted, cleanup
        self._allowance = extract.Allowance(extract.MAX_BYTES, extract.MAX_FILES)

    def open(self, path: Path, nesting_left: int) -> Survey:
        """Return a survey of a folder or zip, with those of the zips inside it that add work."""
        if not path.is_dir():
            if not nesting_left:
                raise UserError(f"zips may nest only {MAX_NESTING} deep", path)
            path, nesting_left = self._unpack(path), nesting_left - 1
        survey = Survey(path, self._coursework)
        files = list(files_under(path))
        unreadable = (file for file in files if file.suffix.lower() in _OTHER_ARCHIVES)
        self.unread += [f"Did not open {file}: only .zip, .tar and .tar.gz are read." for file in unreadable]
        zips = list(filter(is_archive, files))
        if not zips:
            return survey
        if len(zips) == 1 and not survey.sources:
            return self.open(zips[0], nesting_left)
        if len(zips) <= _MAX_ZIPS_TRIED:
            return self._with_zips(survey, zips, nesting_left)
        if not work_in(survey, self._wanted):
            raise UserError(f"it holds {len(zips)} zips; if this is a whole class, grade them in a folder", path)
        self.unread.append(f"Did not open the {len(zips)} zips in {path}, as they are too many.")
        return survey

    def _with_zips(self, outside: Survey, zips: list[Path], nesting_left: int) -> Survey:
        """Add the zips that have work of their own. If none has, the files are graded, and debugged, where they lie."""
        own_work, adding = work_in(outside, self._wanted), {}
        for file in zips:
            try:
                inside = self.open(file, nesting_left)
            except UserError as error:
                self.unread.append(str(error))
                continue
            work = work_in(inside, self._wanted)
            if work - own_work or not outside.sources:
                adding[file] = inside.folder
            elif work and not outside.has_all_of(inside):
                self.notes.append(f"Passed over {file}, as the work lies outside it.")
                if not is_backup(file.relative_to(outside.folder)):
                    self.doubts.append(f"Graded the files beside {file}, but it may be the one meant.")
        return Survey(self._joined(outside.folder, adding), self._coursework) if adding else outside

    def _joined(self, folder: Path, unpacked: dict[Path, Path]) -> Path:
        """Return a copy of the folder, in which each of these zips is a folder of the same name."""
        joined = self._stand_in_for(folder)
        for place, contents in {folder: folder, **unpacked}.items():
            for file in files_under(contents):
                if not is_archive(file):
                    extract.copy_file(file, joined / place.relative_to(folder) / file.relative_to(contents))
        return joined

    def _unpack(self, path: Path) -> Path:
        folder = self._stand_in_for(path)
        self._allowance.check(path, path.stat().st_size)
        with extract.members_of(path, self._allowance) as members:
            self._allowance.spend(path, sum(member.size for member in members), len(members))
            self.notes += extract.unpack(path, members, folder)
        return folder

    def _stand_in_for(self, path: Path) -> Path:
        """Make a temporary folder, which messages will call by this path."""
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="mousetrap-"))
        self.zips[folder] = str(path)
        return Path(folder)
