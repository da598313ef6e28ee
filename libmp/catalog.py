"""Finds the assignment that a command or a call names, or else the maze, and the files that it hands out."""

import warnings
from functools import partial
from os import PathLike
from pathlib import Path

from emu.errors import UserError, read_limited
from libmp.assets import MAZES
from libmp.assignment.cases import seeded
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError, Place, instructors_code

AssignmentName = Assignment | str | PathLike[str]

_MAX_FILE_BYTES = 16 << 20


def named_assignment(name: AssignmentName) -> Assignment:
    """Return a finished assignment, from its file or from the object itself."""
    if not isinstance(name, Assignment):
        return _load(Path(name))
    return name if name.is_frozen else name.variant().finish()


def assignment_to_grade(name: AssignmentName | None, part: str | None = None) -> Assignment:
    """Return the named assignment, or else the maze, with one of its parts chosen."""
    if name is not None:
        return named_assignment(name).for_part(part)
    from libmp.mouse import MP4

    return MP4.for_part(part)


def handout(assignment: Assignment) -> dict[str, bytes]:
    """Return the files that a student starts with, by path. The assignment's `file` must be its path from there."""
    from libmp.assignment.starter import starter_files

    files = {name: text.encode() for name, text in starter_files(assignment).items()}
    if "_MAZE" in assignment.framework.variables:
        files |= {f"mazes/{maze.name}": maze.read_bytes() for maze in sorted(MAZES.glob("*.dta"))}
    return files


def _load(path: Path) -> Assignment:
    """Run a file, and return the one finished Assignment that it makes.

    It is code, so this is only for a file that the user has named.
    Neither its folder nor the current one is added to Python's path, and no cache is written.
    """
    import runpy  # which the maze does not need

    if path.suffix.lower() != ".py":
        raise UserError("an assignment is a Python file, whose name ends in .py", path)
    read_limited(path, _MAX_FILE_BYTES)  # it says why, if the file cannot be read
    with instructors_code(Place(str(path))), seeded("assignment"), warnings.catch_warnings():
        warnings.filterwarnings("error", "assertion is always true")  # `assert (test, "why")` would pass everybody
        names = runpy.run_path(str(path), run_name="assignment")
    found = list({id(value): value for value in names.values() if isinstance(value, Assignment)}.values())
    own = [assignment for assignment in found if not assignment.is_frozen] or found
    if not own:
        raise UserError("it makes no Assignment", path, hint="begin with `lab = Assignment()`")
    if len(own) > 1:
        place = own[1].place if own[1].place.file == str(path) else Place(str(path))
        raise AssignmentError("a file must make one Assignment, and this makes more", place)
    assignment = own[0].variant() if own[0].is_frozen else own[0]  # a frozen one is only imported
    assignment.file = path
    return assignment.finish(partial(_load, path))
