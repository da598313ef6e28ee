"""Checks an assignment, and writes its two zips."""

import ast
import os
import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.writing import write_files
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError, Place
from libmp.assignment.link import course_modules
from libmp.catalog import assignment_to_grade, handout
from libmp.publishing import proofs
from libmp.publishing.dependencies import FileRead, check_imports, files_read_by, unzipped
from libmp.publishing.gradescope import autograder_files
from libmp.publishing.students_copy import students_copy
from libmp.vscode.lab_settings import SETTINGS, settings_text
from libmp.zips import comment_of, zipped

_PRACTICE_SEED = 0


class Published(NamedTuple):
    """What `publish` has written."""

    assignment: Assignment
    student: Path
    autograder: Path
    seed: int
    students_data: list[str]  # the files that the students' copy reads


class _Loaded(NamedTuple):
    path: Path
    assignment: Assignment
    readings: list[FileRead]


def publish(path: Path, solution: Path, folder: Path, part: str | None = None) -> Published:
    """Write the students' zip and the autograder's into `folder`, if every proof holds."""
    original = _load(path, part, _PRACTICE_SEED)
    assignment, tree = original.assignment, ast.parse(path.read_bytes())
    check_imports(tree, path)
    student, autograder = folder / "student.zip", folder / "autograder.zip"
    mark = f"Published by Mousetrap from {path.name}, part {assignment.part}."
    for output in (student, autograder):
        if os.path.lexists(output) and not comment_of(output).startswith(mark):
            raise UserError(f"it exists and was not published from {path.name}, so it is left alone", output)
    seed = _seed(comment_of(autograder))
    data = _data_for_gradescope(original, seed, solution)

    proofs.prove_full_marks(solution, assignment, _PRACTICE_SEED)
    proofs.prove_full_marks(solution, assignment, seed, f" with --seed {seed}")
    for each_seed in (_PRACTICE_SEED, seed):
        proofs.prove_no_marks_for_nothing(assignment, each_seed)
    proofs.prove_room_in_the_starter(assignment, seed)
    text = students_copy(tree, assignment, path).encode()
    students_data = _data_for_students(text, data, original)
    student_files = _student_files(text, students_data, original, solution)

    student_zip = zipped(_joined(student_files, students_data, path), mark)
    autograder_zip = zipped(_joined(autograder_files(assignment, path, seed), data, path), f"{mark} Seed: {seed}")
    proofs.prove_no_marks_for_a_constant(assignment, seed)
    folder.mkdir(parents=True, exist_ok=True)
    write_files({student: student_zip, autograder: autograder_zip})
    return Published(assignment, student, autograder, seed, list(students_data))


def _load(path: Path, part: str | None, seed: int) -> _Loaded:
    with files_read_by(path) as readings:
        assignment = assignment_to_grade(path, part)
        assignment.make_cases(seed)
    return _Loaded(path, assignment, readings)


def _seed(earlier_comment: str) -> int:
    """Return the earlier zip's seed, so that mending a hint changes nobody's grade, or else a new secret one."""
    earlier = earlier_comment.rpartition("Seed: ")[2]
    return int(earlier) if earlier.isdecimal() else 10**17 + secrets.randbelow(9 * 10**17)


def _data_for_gradescope(original: _Loaded, seed: int, solution: Path) -> dict[str, bytes]:
    """Return every file that the assignment reads, after checking that it finds them in another folder."""
    path = original.path
    with files_read_by(path) as readings:
        original.assignment.make_cases(seed)
    data = _course_library(original, solution)
    for name, line in (*original.readings, *readings):
        if solution.samefile(path.parent / name):
            raise AssignmentError("it reads the solution, which goes into neither zip", Place(str(path), line))
        data[name] = (path.parent / name).read_bytes()
    with unzipped({path.name: path.read_bytes(), **data}) as folder:
        try:
            _load(folder / path.name, original.assignment.part, seed)
        except AssignmentError as error:
            raise UserError(str(error).replace(str(folder / path.name), str(path))) from None
    return data


def _course_library(original: _Loaded, solution: Path | None = None) -> dict[str, bytes]:
    """Return the files that the assignment names with `link`, and those that they include. Everybody gets them."""
    assignment, folder = original.assignment, original.path.parent.resolve()
    included = (path for module in course_modules(assignment.link) for path in module.sources)
    files = {}
    for path in map(Path.resolve, (*assignment.link, *included)):
        if not path.is_relative_to(folder):
            raise AssignmentError(f"`link` needs {path}, which is outside the assignment's folder", assignment.place)
        if solution and solution.samefile(path):
            raise AssignmentError("`link` names the solution, which goes into neither zip", assignment.place)
        files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _data_for_students(text: bytes, data: Mapping[str, bytes], original: _Loaded) -> dict[str, bytes]:
    """Return the files that the students' copy reads.

    One that the original opens more often than the copy does may hold hidden cases too, and is refused.
    """
    with unzipped({original.path.name: text, **data}) as folder:
        uses = Counter(reading.name for reading in _load_copy(folder, original).readings)
    all_uses = Counter(reading.name for reading in original.readings)
    for name, line in original.readings:
        if 0 < uses[name] < all_uses[name]:
            message = f"the students' copy needs {name}, and so does a part that is left out, such as hidden cases"
            hint = "give the hidden cases a file of their own, and read any other file once, at the top"
            raise AssignmentError(message, Place(str(original.path), line), hint)
    return {name: data[name] for name in (*uses, *_course_library(original))}


def _student_files(text: bytes, data: Mapping[str, bytes], original: _Loaded, solution: Path) -> dict[str, bytes]:
    """Return the students' copy with the starters and settings, after trying it as a student would."""
    name = original.path.name
    with unzipped({name: text, **data}) as folder:
        copy = _load_copy(folder, original).assignment
        proofs.prove_same_but_for_hidden(copy, original.assignment, _PRACTICE_SEED)
        proofs.prove_full_marks(solution, copy, _PRACTICE_SEED, " on the visible cases alone")
    copy.file = Path(name)
    return {name: text, **handout(copy), SETTINGS.as_posix(): settings_text(copy.part, name).encode()}


def _load_copy(folder: Path, original: _Loaded) -> _Loaded:
    try:
        return _load(folder / original.path.name, original.assignment.part, _PRACTICE_SEED)
    except AssignmentError as error:
        cause = str(error).replace(f"{folder}{os.sep}", "the copy of ")
        raise UserError(f"it does not work without its hidden cases: {cause}", original.path) from None


def _joined(ours: dict[str, bytes], data: dict[str, bytes], path: Path) -> dict[str, bytes]:
    for name in data:
        if name in ours and ours[name] != data[name]:
            raise UserError(f"it reads {name}, and the zips have another file of that name; rename it", path)
    return ours | data
