"""Checks an assignment, and writes its two zips."""

import ast
import os
import secrets
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.writing import write_files
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError, Place
from libmp.assignment.link import course_modules
from libmp.catalog import assignment_to_grade, handout
from libmp.publishing import proofs
from libmp.publishing.dependencies import FileRead, check_imports, files_read_by
from libmp.publishing.gradescope import autograder_files
from libmp.publishing.students_copy import students_copy
from libmp.vscode.lab_settings import SETTINGS, settings_text
from libmp.zips import comment_of, unzipped, zipped

_PRACTICE_SEED = 0


class Published(NamedTuple):
    """What `publish` has written."""

    assignment: Assignment
    student: Path
    autograder: Path
    seed: int
    students_data: list[str]  # the files that the students' copy reads


def publish(path: Path, solution: Path, folder: Path, part: str | None = None) -> Published:
    """Write the students' zip and the autograder's into `folder`, if every check passes."""
    assignment, readings = _load(path, part, _PRACTICE_SEED)
    tree = ast.parse(path.read_bytes())
    check_imports(tree, path)
    student, autograder = folder / "student.zip", folder / "autograder.zip"
    mark = f"Published by Mousetrap from {path.name}, part {assignment.part}."
    for output in (student, autograder):
        if os.path.lexists(output) and not comment_of(output).startswith(mark):
            raise UserError(f"it exists and was not published from {path.name}, so it is left alone", output)
    seed = _seed(comment_of(autograder))
    with files_read_by(path) as secret_readings:
        assignment.make_cases(seed)
    library = _course_library(assignment, path.parent.resolve(), solution)
    data = library | _data_files([*readings, *secret_readings], path, solution)
    with unzipped({path.name: path.read_bytes(), **data}) as elsewhere:
        try:
            _load(elsewhere / path.name, assignment.part, seed)  # as Gradescope will
        except AssignmentError as error:
            raise UserError(str(error).replace(str(elsewhere / path.name), str(path))) from None

    proofs.prove_full_marks(solution, assignment, _PRACTICE_SEED)
    proofs.prove_full_marks(solution, assignment, seed, f" with --seed {seed}")
    for each_seed in (_PRACTICE_SEED, seed):
        proofs.prove_no_marks_for_nothing(assignment, each_seed)
    proofs.prove_room_in_the_starter(assignment, seed)

    text = students_copy(tree, assignment, path).encode()
    with unzipped({path.name: text, **data}) as elsewhere:
        copy, copys_readings = _load_copy(elsewhere, path, assignment.part)
        _refuse_shared_files(readings, copys_readings, path)
        students_data = {name: data[name] for name, _ in copys_readings} | library
        for name in data.keys() - students_data.keys():  # the copy must work with only what students get
            (elsewhere / name).unlink()
        proofs.prove_same_but_for_hidden(copy, assignment, _PRACTICE_SEED)
        proofs.prove_full_marks(solution, copy, _PRACTICE_SEED, " on the visible cases alone")
    copy.file = Path(path.name)
    files = {path.name: text, **handout(copy), SETTINGS.as_posix(): settings_text(copy.part, path.name).encode()}

    student_zip = zipped(_joined(files, students_data, path), mark)
    autograder_zip = zipped(_joined(autograder_files(assignment, path, seed), data, path), f"{mark} Seed: {seed}")
    proofs.prove_no_marks_for_a_constant(assignment, seed)
    folder.mkdir(parents=True, exist_ok=True)
    write_files({student: student_zip, autograder: autograder_zip})
    return Published(assignment, student, autograder, seed, list(students_data))


def _load(path: Path, part: str | None, seed: int) -> tuple[Assignment, list[FileRead]]:
    """Load an assignment and make its cases. Return it, with the files that it has read."""
    with files_read_by(path) as readings:
        assignment = assignment_to_grade(path, part)
        assignment.make_cases(seed)
    return assignment, readings


def _load_copy(folder: Path, original: Path, part: str) -> tuple[Assignment, list[FileRead]]:
    """Load the students' copy from a temporary folder, and report any mistake as the original's."""
    try:
        return _load(folder / original.name, part, _PRACTICE_SEED)
    except AssignmentError as error:
        cause = str(error).replace(f"{folder}{os.sep}", "the copy of ")
        raise UserError(f"it does not work without its hidden cases: {cause}", original) from None


def _seed(earlier_comment: str) -> int:
    """Return the earlier zip's seed, so that mending a hint changes nobody's grade, or else a new secret one."""
    earlier = earlier_comment.rpartition("Seed: ")[2]
    return int(earlier) if earlier.isdecimal() else 10**17 + secrets.randbelow(9 * 10**17)


def _data_files(readings: list[FileRead], path: Path, solution: Path) -> dict[str, bytes]:
    """Return the contents of the files that the assignment at `path` has read."""
    for name, line in readings:
        if solution.samefile(path.parent / name):
            raise AssignmentError("it reads the solution, which goes into neither zip", Place(str(path), line))
    return {name: (path.parent / name).read_bytes() for name, _ in readings}


def _course_library(assignment: Assignment, folder: Path, solution: Path) -> dict[str, bytes]:
    """Return the files that the assignment names with `link`, and those that they include. Everybody gets them."""
    included = (path for module in course_modules(assignment.link) for path in module.sources)
    files = {}
    for path in map(Path.resolve, (*assignment.link, *included)):
        if not path.is_relative_to(folder):
            raise AssignmentError(f"`link` needs {path}, which is outside the assignment's folder", assignment.place)
        if solution.samefile(path):
            raise AssignmentError("`link` names the solution, which goes into neither zip", assignment.place)
        files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _refuse_shared_files(readings: list[FileRead], copys_readings: list[FileRead], path: Path) -> None:
    """Refuse a file that students would get, if the original opens it more often. It may hold hidden cases too."""
    uses, copys_uses = (Counter(name for name, _ in each) for each in (readings, copys_readings))
    for name, line in readings:
        if 0 < copys_uses[name] < uses[name]:
            message = f"the students' copy needs {name}, and so does a part that is left out, such as hidden cases"
            hint = "give the hidden cases a file of their own, and read any other file once, at the top"
            raise AssignmentError(message, Place(str(path), line), hint)


def _joined(ours: dict[str, bytes], data: dict[str, bytes], path: Path) -> dict[str, bytes]:
    """Return our files and the assignment's data together, if no two of them have one name."""
    for name in data:
        if name in ours and ours[name] != data[name]:
            raise UserError(f"it reads {name}, and the zips have another file of that name; rename it", path)
    return ours | data
