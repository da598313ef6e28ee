"""Grades a class, and adds to each result its student, lateness, reasons for review and near copies."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice

from libmp.assignment.definition import Assignment
from libmp.classroom.copies import find_copies, indexes_in
from libmp.classroom.downloads import Entry
from libmp.grading.builder import coursework_of
from libmp.grading.grader import Settings
from libmp.grading.privacy import reworded, without_hidden_cases
from libmp.grading.reference import REFERENCE, STARTER
from libmp.grading.results import MODEL, Alike, Result
from libmp.grading.workers import grade_all
from libmp.submissions.parts import fitting_parts

_COPIES_NAMED = 5  # beside a routine


def grade_entries(
    entries: Sequence[Entry],
    settings: Settings,
    jobs: int | None,
    show_hidden: bool,
    due: datetime | None = None,
    on_graded: Callable[[], None] = lambda: None,
) -> list[Result]:
    """Grade a class, and return a result for each entry.

    The results still name temporary folders, so pass each through `lasting` or `for_the_student` before showing it.
    """
    submissions = [entry.submission for entry in entries]
    if settings.with_fingerprints or settings.with_costs:
        submissions.append(REFERENCE)
    finished = {}
    with closing(grade_all(submissions, settings, jobs or os.cpu_count() or 1)) as grading:
        for index, result in grading:
            finished[index] = result
            if index < len(entries):
                on_graded()
    results = [finished[index] for index in range(len(entries))]
    for entry, result in zip(entries, results, strict=True):
        if reason := _reason_to_review(entry, result):
            result.review.append(reason)
        if student := entry.student:
            result.student = student.id
            result.late = student.late or bool(due and student.handed_in and student.handed_in > due)
            result.notes += student.notes
    if reference := finished.get(len(entries)):
        _compare(results, reference)
    return results if show_hidden else [without_hidden_cases(result, settings.seed) for result in results]


def _reason_to_review(entry: Entry, result: Result) -> str:
    """Return why a person should look, or "". A 0 stands only if the work was found, and is wrong or not begun."""
    statuses = {verdict.status for verdict in result.routines.values()}
    student = entry.student
    if student and student.typed and not student.files and not student.folder:
        return "Only text or a link was handed in, and no file."
    if result.error:
        return result.error.partition("\n")[0]
    if statuses == {"missing"}:
        return "It has none of the routines."
    if statuses <= {"missing", "library"} and result.notes and not result.review:
        return f"No routine is written. {result.notes[0]}"
    return ""


def _compare(results: Sequence[Result], reference: Result) -> None:
    """Add to each result its near copies, the model's costs, and any doubt about a task that the starter passes."""
    if reference.error:
        for result in results:
            result.notes.append(f"It was not compared with the model, nor with other work. {reference.error}")
        return
    for result in results:
        for name, verdict in reference.routines.items():
            result.routines[name].models_cost = verdict.cost
            if verdict.doubt and result.routines[name].status == "passed":
                result.review.append(verdict.doubt)
    starter_fingerprint = reference.fingerprints.pop(STARTER, frozenset())
    names = [*(result.submission for result in results), MODEL]
    copies = find_copies([result.fingerprints for result in (*results, reference)], starter_fingerprint)
    for result, found in zip(results, copies, strict=False):
        result.similar = list(dict.fromkeys([*(names[index] for index in indexes_in(found.works)), *result.similar]))
        for works in dict.fromkeys(found.by_routine.values()):
            routines = [routine for routine, alike in found.by_routine.items() if alike == works]
            named = [names[index] for index in islice(indexes_in(works), _COPIES_NAMED)]
            result.alike.append(Alike(routines, named, works.bit_count() - len(named)))


def lasting(result: Result, entry: Entry) -> Result:
    """Return a result with the download's path in place of the temporary folder's, which will not last."""
    result = reworded(result, lambda text: text.replace(str(entry.submission.path), str(entry.shown)))
    folder = rf"(?<!\S){re.escape(str(entry.shown))}(?:[/\\]|: )"
    result.review = [re.sub(folder, "", reason) for reason in result.review]
    return result


def fitting_part(entries: Sequence[Entry], assignment: Assignment) -> tuple[str, list[str]]:
    """Return the part that the work fits best, and the others that it fits as well."""
    submissions = [entry.submission for entry in entries]
    paths = [one.path for one in submissions if not (one.class_folder and one.path.is_symlink())]
    fitting = fitting_parts(paths, coursework_of(assignment)) if paths else []
    part = fitting[-1] if fitting and assignment.part not in fitting else assignment.part
    return part, [other for other in fitting if other != part]
