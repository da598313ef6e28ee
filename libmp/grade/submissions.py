"""Finding submissions among what a course site exports, and the files to grade in each."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.paths import is_inside
from emu.toolchain.source import INCLUDE, read_lines
from emu.toolchain.statements import words
from libmp.routines import COURSE_ROUTINES, PARTS

MAX_FILES = 2_000
MAX_SOURCES = 40

_FEW = 4
_UNZIP = "if this is a whole class, unzip it and grade the folder"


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


def files_under(folder: Path, suffix: str) -> Iterator[Path]:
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
    found = list(islice([*files_under(folder, ".asm"), *files_under(folder, ".zip")], MAX_SOURCES))
    outlines = {path: _outline(path) for path in found if path.suffix.lower() == ".asm"}
    mains = [path for path in outlines if path.parent == folder and _owns_the_rest(path, found, outlines)]
    return bool(mains) or not found


def _owns_the_rest(main: Path, files: list[Path], outlines: dict[Path, _Outline]) -> bool:
    """A file that merely includes a classmate's work does not make the two of them one submission."""
    included = {name for outline in outlines.values() for name in outline.includes}
    has_start = any(outline.has_start for path, outline in outlines.items() if path == main or not outline.routines)

    def is_part(path: Path) -> bool:
        whole_program = outlines[path].routines and (outlines[path].has_start or not has_start)
        return path.name.lower() in included and not whole_program

    def is_leftover(path: Path) -> bool:
        """A scratch file or a backup beside mp4.asm."""
        is_beside = path.parent == main.parent and _has_course_name(main) and len(files) <= _FEW
        return is_beside and (not outlines[path].routines or path.stem.lower().startswith(main.stem.lower()))

    return all(path in outlines and (is_part(path) or is_leftover(path)) for path in files if path != main)


class Choice(NamedTuple):
    graded: list[Path]
    spare: list[Path]  # linked only if they define something that the others need
    passed_over: list[Path]  # other copies of the same routines


def choose_sources(folder: Path, part: str) -> Choice:
    sources = list(islice(files_under(folder, ".asm"), MAX_SOURCES + 1))
    if not sources or len(sources) > MAX_SOURCES:
        problem = f"it holds more than {MAX_SOURCES} .asm files; {_UNZIP}" if sources else "it holds no .asm file"
        raise UserError(problem, folder)
    outlines = {path: _outline(path) for path in sources}

    def routines(path: Path, seen: frozenset[Path] = frozenset()) -> set[str]:
        parts = [other for other in sources if other.name.lower() in outlines[path].includes and other not in seen]
        own = {name for name in outlines[path].routines if COURSE_ROUTINES[name].part == part}
        return own.union(*(routines(other, seen | set(parts)) for other in parts))

    def rank(path: Path) -> tuple[int, bool, bool]:
        return len(path.parts), path.stem.lower() != part, not _has_course_name(path)

    included = {name for path, outline in outlines.items() for name in outline.includes - {path.name.lower()}}
    roots = [path for path in sources if path.name.lower() not in included] or sources
    candidates = sorted((path for path in roots if routines(path)), key=rank) or roots[:1]
    spare = [path for path in roots if path not in candidates]
    if sum(len(routines(path)) for path in candidates) == len(set().union(*map(routines, candidates))):
        return Choice(candidates, spare, [])
    if rank(candidates[0]) == rank(candidates[1]):
        names = ", ".join(str(path.relative_to(folder)) for path in candidates[:5])
        raise UserError(f"several files have the routines ({names}); keep one, or {_UNZIP}", folder)
    return Choice(candidates[:1], spare, candidates[1:])


def _has_course_name(path: Path) -> bool:
    return path.stem.lower() in PARTS
