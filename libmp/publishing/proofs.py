"""Checks what must hold before an assignment is handed out. Each proof raises a UserError if it fails."""

import re
from collections import Counter
from contextlib import closing
from pathlib import Path

from click import unstyle

from emu.errors import HostError, UserError
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError
from libmp.assignment.scenarios import ScenarioTask
from libmp.assignment.starter import starter_files
from libmp.assignment.tasks import ProgramTask, RoutineTask, Task
from libmp.grading.grader import Settings
from libmp.grading.results import Result
from libmp.grading.text_report import student_report
from libmp.grading.workers import grade_all
from libmp.submissions.discovery import Submission
from libmp.zips import unzipped

_ADDRESS = re.compile(r" at 0x[\da-fA-F]+")  # in the repr of an object


def prove_full_marks(solution: Path, assignment: Assignment, seed: int, occasion: str = "") -> None:
    """Refuse a solution that loses any points. `occasion` goes into the message."""
    result = _graded(solution, assignment, seed)
    if any(verdict.status != "passed" for verdict in result.routines.values()):
        _, *report = student_report(result)
        lead = f"the solution does not earn full marks{occasion}, so nothing is published"
        raise UserError(unstyle("\n".join([lead, *report])), solution)


def prove_no_marks_for_nothing(assignment: Assignment, seed: int) -> None:
    """Refuse cases in which the starter, or code that only returns, earns points."""
    for subject, files in (("the starter", starter_files(assignment)), ("a bare `ret`", _idle_files(assignment))):
        with unzipped({name: text.encode() for name, text in files.items()}) as folder:
            result = _graded(folder, assignment, seed)
        for task in assignment.graded:
            verdict = result.routines[task.name]
            if result.error or verdict.status == "missing":
                raise AssignmentError(f"{task.name}: {subject} cannot be built: {result.error}", task.place)
            if verdict.points:
                earned = (group for group, judged in zip(task.groups, verdict.groups, strict=False) if judged.points)
                place = next((group.place for group in earned), task.place)
                message = f"{task.name}: {subject} earns {verdict.points} of its {task.points} points"
                raise AssignmentError(message, place, "add a case in which doing nothing is wrong")


def prove_no_marks_for_a_constant(assignment: Assignment, seed: int) -> None:
    """Refuse cases that a student could pass by always giving an answer that they have seen."""
    for task in assignment.graded:
        cases = [case for case in task.cases_for(seed) if not case.advice]
        answers = [(case.group, task.answer_to(case)) for case in cases]
        seen = {answer for index, answer in answers if not task.groups[index].hidden}
        # A program's group with points must stand alone. A routine's may be one edge case, so its cases count as one.
        by_group = task.has_partial_credit and isinstance(task, ProgramTask)
        for index, group in enumerate(task.groups if by_group else task.groups[:1]):
            wanted = {answer for own, answer in answers if own == index or not by_group}
            if len(wanted) == 1 and None not in wanted and wanted <= seen and (group.points or not by_group):
                problem = "these cases all have one answer, so giving it every time would earn their points"
                raise AssignmentError(f"{task.name}: {problem}", group.place, "add a case with another answer")


def prove_room_in_the_starter(assignment: Assignment, seed: int) -> None:
    """Refuse a case whose data would not fit in a variable of the starter, which knows only the visible cases."""
    tasks = [task for task in assignment.graded if isinstance(task, ScenarioTask)]
    room = Counter[tuple[str, str]]()
    for task in tasks:
        for use in task.visible_uses():
            room[task.file, use.name] = max(room[task.file, use.name], use.room)
    for task in tasks:
        for case in task.cases_for(seed):
            for use in case.expected.uses:
                if 0 < room[task.file, use.name] < len(use.items):
                    message = f"{task.name}: a case has {len(use.items)} items for {use.name}"
                    message += f", and the starter has room for {room[task.file, use.name]}"
                    raise AssignmentError(message, task.groups[case.group].place, "add a visible case that is as long")


def prove_same_but_for_hidden(copy: Assignment, assignment: Assignment, seed: int) -> None:
    """Refuse a students' copy that has hidden cases, or other visible ones than the assignment has."""
    for task in assignment.tasks.values():
        published = copy.tasks.get(task.name)
        if published and any(group.hidden for group in published.groups):
            raise AssignmentError(f"{task.name}: its hidden cases could not be taken out", task.place)
        if not published or _visible(published, seed) != _visible(task, seed):
            message = f"{task.name}: its visible cases come out differently in the students' copy"
            hint = "they must not depend on the hidden ones, or on any chance but the `random` of `random_cases`"
            raise AssignmentError(message, task.place, hint)


def _visible(task: Task, seed: int) -> str:
    """Return a text that is equal for two tasks if students would see the same rules and cases."""
    groups = [(group.points, group.hint) for group in task.groups if not group.hidden]
    cases = [case._replace(group=0) for case in task.cases_for(seed) if not task.groups[case.group].hidden]
    rules = task.purpose, task.full_points, task.budget, task.forbidden, task.recursive
    return _ADDRESS.sub("", repr([rules, groups, cases]))


def _idle_files(assignment: Assignment) -> dict[str, str]:
    """Return sources in which each program and routine returns at once, as its convention asks."""
    files = {task.file: "org 100h\nret\n" for task in assignment.graded if isinstance(task, ProgramTask)}
    routines = [task.routine for task in assignment.graded if isinstance(task, RoutineTask)]
    if routines:
        lines = [f"{routine.name}: {routine.convention.return_instruction}\n" for routine in routines]
        files[f"{assignment.part}.asm"] = "".join(["segment code\n", *lines])
    return files


def _graded(path: Path, assignment: Assignment, seed: int) -> Result:
    assignment.make_cases(seed)
    with closing(grade_all([Submission(str(path), path)], Settings(assignment, seed), 1)) as results:
        [(_, result)] = results
    if result.score is None:
        raise HostError(result.error)
    return result
