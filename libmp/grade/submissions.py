"""Finding submissions among what a course site exports, and building one without trusting it."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from emu.errors import UserError
from emu.paths import is_inside
from emu.toolchain.build import assemble_module
from emu.toolchain.linker import select_members
from emu.toolchain.module import Module, Reference
from emu.toolchain.program import Program
from emu.toolchain.source import INCLUDE, Source, read_lines, words
from libmp.grade.harness import GRADER, STACK
from libmp.linking import COURSE_OPTIONS, link_maze_program
from libmp.routines import COURSE_ROUTINES

MAX_ZIP_BYTES = 32 << 20  # unpacked
MAX_FILES = 2_000
MAX_SOURCES = 40

_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


class Submission(NamedTuple):
    name: str
    path: Path
    class_folder: Path | None = None

    @property
    def argument(self) -> str:
        return f"./{self.path}" if str(self.path).startswith("-") else str(self.path)


class _Outline(NamedTuple):
    """What a glance at a source shows, without assembling it."""

    routines: set[str]
    includes: set[str]
    has_start: bool


def _outline(path: Path) -> _Outline:
    outline = _Outline(set(), set(), False)
    names = {name.lower(): name for name in COURSE_ROUTINES}
    with suppress(UserError):
        for text in read_lines(path):
            first = "".join(words(text)[:1]).lower()
            if first in names:
                outline.routines.add(names[first])
            elif first == "..start":
                outline = outline._replace(has_start=True)
            elif include := INCLUDE.match(text):
                outline.includes.add(re.split(r"[/\\]", include["name"])[-1].lower())
    return outline


def _is_clutter(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"


def _files(folder: Path, suffix: str) -> Iterator[Path]:
    """Links are not followed into folders, and never out of this one."""
    folders = [folder]
    entries = (entry for current in folders for entry in sorted(current.iterdir()) if not _is_clutter(entry))
    for entry in islice(entries, MAX_FILES):
        if entry.is_dir() and not entry.is_symlink():
            folders.append(entry)
        elif entry.suffix.lower() == suffix and entry.is_file() and is_inside(entry, folder):
            yield entry


def discover(path: Path) -> tuple[list[Submission], list[Path]]:
    """Return the submissions at `path`, and any files in a class that are none."""
    if not path.is_dir() or _is_one_submission(path):
        return [Submission(str(path), path)], []
    entries = [entry for entry in sorted(path.iterdir()) if not _is_clutter(entry)]
    others = {entry for entry in entries if not entry.is_dir() and entry.suffix.lower() not in (".asm", ".zip")}
    return [Submission(entry.name, entry, path) for entry in entries if entry not in others], sorted(others)


def _is_one_submission(folder: Path) -> bool:
    """One program, perhaps with parts that it includes; or nothing at all."""
    found = list(islice([*_files(folder, ".asm"), *_files(folder, ".zip")], MAX_SOURCES))
    outlines = {path: _outline(path) for path in found if path.suffix.lower() == ".asm"}
    mains = [path for path in outlines if path.parent == folder and _includes_the_rest(path, found, outlines)]
    return bool(mains) or not found


def _includes_the_rest(main: Path, files: list[Path], outlines: dict[Path, _Outline]) -> bool:
    """A file that merely includes a classmate's work does not make the two of them one submission."""
    included = {name for outline in outlines.values() for name in outline.includes}
    has_start = any(outline.has_start for path, outline in outlines.items() if path == main or not outline.routines)

    def is_part(path: Path) -> bool:
        if path not in outlines or path.name.lower() not in included:
            return False
        return not outlines[path].routines or (has_start and not outlines[path].has_start)

    return all(is_part(path) for path in files if path != main)


@dataclass
class Built:
    submission: Submission
    program: Program
    unpacked: str = ""  # the folder that a zip was unpacked in, which is gone

    def display_name(self, file: Path) -> str:
        return _without_unpacking(str(file), self.unpacked, self.submission)


def _without_unpacking(text: str, unpacked: str, submission: Submission) -> str:
    return text.replace(unpacked, str(submission.path)) if unpacked else text


def build_submission(submission: Submission, part: str) -> Built:
    path = submission.path
    if submission.class_folder and path.is_symlink():
        raise UserError("it is a link, and links in a class are not followed", path)
    if path.is_dir() and not any(_files(path, ".asm")) and len(zips := list(_files(path, ".zip"))) == 1:
        return build_submission(submission._replace(path=zips[0]), part)
    if path.is_dir():
        return Built(submission, _build_folder(path, part))
    if not path.is_file():
        raise UserError("it is not a file or a folder", path)
    if path.suffix.lower() != ".zip":  # beside its classmates, a file has no folder of its own
        return Built(submission, _link([path], [], None if submission.class_folder else path.parent))
    with TemporaryDirectory(prefix="mousetrap-") as unpacked:
        _unpack(path, unpacked)
        try:
            return Built(submission, _build_folder(Path(unpacked), part), unpacked)
        except UserError as error:
            raise UserError(_without_unpacking(str(error), unpacked, submission)) from None


def _unpack(path: Path, folder: str) -> None:
    """`extractall` makes no links and drops `..`, and it stops at each entry's declared size."""
    too_large = UserError(f"it passes the limit of {MAX_ZIP_BYTES >> 20} MB or {MAX_FILES:,} files", path)
    if path.stat().st_size > MAX_ZIP_BYTES:
        raise too_large
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_ZIP_BYTES:
                raise too_large
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise UserError("only stored and deflated zips are read", path)  # others unpack without limit
            for entry in entries:
                entry.filename = entry.filename.replace("\\", "/")  # as some Windows tools write them
                archive.extract(entry, folder)
    except _DAMAGED_ZIP:
        raise UserError("it is not a zip, or is damaged or encrypted", path) from None


def _build_folder(folder: Path, part: str) -> Program:
    sources = list(islice(_files(folder, ".asm"), MAX_SOURCES + 1))
    if not sources or len(sources) > MAX_SOURCES:
        raise UserError(f"it holds more than {MAX_SOURCES} .asm files" if sources else "it holds no .asm file", folder)
    outlines = {path: _outline(path) for path in sources}

    def routines(path: Path, seen: frozenset[Path] = frozenset()) -> set[str]:
        parts = [other for other in sources if other.name.lower() in outlines[path].includes and other not in seen]
        own = {name for name in outlines[path].routines if COURSE_ROUTINES[name].part == part}
        return own.union(*(routines(other, seen | set(parts)) for other in parts))

    included = {name for path, outline in outlines.items() for name in outline.includes - {path.name.lower()}}
    roots = [path for path in sources if path.name.lower() not in included] or sources
    chosen = [path for path in roots if routines(path)] or roots[:1]
    spare = [path for path in roots if path not in chosen]
    if sum(len(routines(path)) for path in chosen) > len(set().union(*map(routines, chosen))):
        named = [path for path in chosen if path.stem.lower() == part]
        if len(named) != 1:
            names = ", ".join(str(path.relative_to(folder)) for path in chosen)
            raise UserError(f"several files have the routines ({names}); keep one, or name it {part}.asm", folder)
        chosen = named
    return _link(chosen, spare, folder)


def _link(chosen: list[Path], spare: list[Path], readable_folder: Path | None) -> Program:
    """A spare file is linked only if it defines something that the others need."""
    options = replace(COURSE_OPTIONS, untrusted=True, readable_folder=readable_folder)
    modules = [assemble_module(Source(path, options)) for path in chosen]
    for path in spare:
        with suppress(UserError):
            modules.append(replace(assemble_module(Source(path, options)), from_library=True))
    modules = select_members(modules)
    _give_a_start(modules[0])
    program = link_maze_program(modules, [GRADER])
    if program.load_segment * 16 + len(program.image) > (STACK[0] - 0x2000) * 16:
        raise UserError("the program is too large to grade", chosen[0])
    return program


def _give_a_start(module: Module) -> None:
    """The linker wants one. The grader never uses it."""
    if not module.segments:
        raise UserError("it holds no code", module.file)
    code = next((entry.segment for entry in module.lines if not entry.is_data), module.segments[0])
    module.start = module.start or Reference(code, None, 0)
