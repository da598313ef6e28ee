"""Finds the modules and files that an assignment needs, since it must work on other computers."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple

from libmp.assignment.errors import AssignmentError, Place
from libmp.publishing.wheel import OUR_FOLDERS
from libmp.submissions.files import has_source_name


class FileRead(NamedTuple):
    """One opening of a data file by an assignment."""

    name: str  # of a file, from the assignment's folder
    line: int | None  # of the assignment


def check_imports(tree: ast.Module, path: Path) -> None:
    """Refuse an assignment that imports anything but the standard library and Mousetrap."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or "."]
        for module in modules:
            if module.partition(".")[0] not in (*sys.stdlib_module_names, *OUR_FOLDERS):
                message = f"it imports {module}, which students and Gradescope will not have"
                raise AssignmentError(message, Place(str(path), node.lineno), "use only the standard library and libmp")


@contextmanager
def files_read_by(path: Path) -> Iterator[list[FileRead]]:
    """Note the files that the assignment at `path` opens inside this block. The list is filled at the end."""
    opened: list[tuple[Path, int, int | None]] = []
    readings: list[FileRead] = []
    is_watching = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if is_watching and event == "open" and not isinstance(arguments[0], int) and not _is_our_reading():
            file, _, flags = arguments
            opened.append((Path(os.fsdecode(file)), flags, _line_being_run(path)))

    sys.addaudithook(note)  # it cannot be removed
    try:
        yield readings
    finally:
        is_watching = False
    for file, flags, line in opened:
        is_ours = any(map(file.resolve().is_relative_to, OUR_FOLDERS.values()))
        if file.is_file() and not is_ours and not file.samefile(path):
            readings.append(FileRead(_portable_name(file, flags, Place(str(path), line)), line))


def _portable_name(file: Path, flags: int, place: Place) -> str:
    """Return an opened file's path from the assignment's folder, or refuse a file that cannot go into the zips."""
    folder, found = Path(place.file).parent.resolve(), file.parent.resolve() / file.name
    if flags & (os.O_WRONLY | os.O_RDWR):
        raise AssignmentError(f"it writes the file {file}, and a published assignment may only read", place)
    if has_source_name(file):
        raise AssignmentError(f"it reads {file}, and no source goes into the zips, as it might be a solution", place)
    if not found.is_relative_to(folder):
        message = f"it reads {file}, which students and Gradescope will not have there"
        hint = f"keep it beside the assignment, and name it as `Path(__file__).with_name({file.name!r})`"
        raise AssignmentError(message, place, hint)
    return found.relative_to(folder).as_posix()


def _is_our_reading() -> bool:
    """Return whether a file is being opened to import a module, or to build the course's own library."""
    return any(frame.f_code.co_name in ("_find_and_load", "course_modules") for frame, _ in walk_stack(sys._getframe()))


def _line_being_run(path: Path) -> int | None:
    return next((line for frame, line in walk_stack(sys._getframe()) if frame.f_code.co_filename == str(path)), None)
