"""`libmp.grade`, which grades a submission or a class from Python."""

from collections.abc import Iterable

from emu.errors import UserError
from emu.toolchain.nasm import find_nasm
from libmp.api.programs import FileName, paths_of
from libmp.catalog import AssignmentName, assignment_to_grade
from libmp.classroom.class_grader import fitting_part, grade_entries, lasting
from libmp.classroom.downloads import gathered
from libmp.grading.builder import coursework_of
from libmp.grading.exports import as_record
from libmp.grading.grader import Settings
from libmp.records import Report


def grade(
    paths: FileName | Iterable[FileName],
    *,
    assignment: AssignmentName | None = None,
    part: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    show_hidden: bool = False,
) -> list[Report]:
    """Grade a submission or a class, as `mousetrap grade --json` does."""
    if jobs is not None and jobs < 1:
        raise UserError("jobs must be 1 or more")
    find_nasm()
    chosen = assignment_to_grade(assignment, part)
    chosen.make_cases(seed)
    with gathered(paths_of(paths), coursework_of(chosen)) as found:
        if part is None and assignment is None:
            chosen = chosen.for_part(fitting_part(found.entries, chosen)[0])
        settings = Settings(chosen, seed, with_fingerprints=True)
        results = grade_entries(found.entries, settings, jobs, show_hidden) if found.entries else []
        return [as_record(lasting(*pair)) for pair in zip(results, found.entries, strict=True)]
