"""Measures a routine's cost, and the *reference*: the model's costs, and the fingerprints of the course's own code.

Submissions are compared with the reference. A worker measures it beside them, as if it were grading one more.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from emu.errors import UserError
from emu.replay.profile import profile
from libmp.assignment.cases import CaseId
from libmp.assignment.definition import Assignment
from libmp.assignment.link import Use, course_modules, link_program
from libmp.assignment.starter import starter_files
from libmp.assignment.tasks import RoutineTask, Task
from libmp.grading.builder import build_submission
from libmp.grading.results import MODEL, Cost, Result, Verdict
from libmp.grading.routine_harness import RoutineHarness
from libmp.submissions.discovery import Submission
from libmp.submissions.fingerprints import Fingerprint, program_fingerprint, routine_fingerprints
from libmp.zips import unzipped

REFERENCE = Submission("(the model and the starter)", Path())
STARTER = "(starter)"  # among the fingerprints, where no routine can have this name
_CASES_COMPARED = 5


def cost_of(harness: RoutineHarness, seed: int) -> Cost | None:
    """Measure a right routine on a few of its cases, or return None if all of them are hidden.

    The cost has their instructions together, and the deepest stack of any.
    """
    case_ids = _compared(harness.task, seed)
    if not case_ids:
        return None
    for case_id in case_ids:  # whatever a case needs run beforehand is run here, uncounted, and remembered
        harness.prepare(case_id)

    def run_all() -> None:
        for case_id in case_ids:
            harness.prepare(case_id)
            harness.run()

    result = profile(harness.machine, run_all)  # one for all, since each profile translates the code afresh
    stack_bytes = harness.machine.program.stack[1] - result.lowest_stack_pointer
    return Cost(len(case_ids), result.instructions.total(), stack_bytes)


def _compared(task: Task, seed: int) -> list[CaseId]:
    """Return the few visible cases to measure, spread evenly up to the typical one. Later ones take too long."""
    numbers = []
    for number, case in enumerate(task.cases_for(seed), 1):
        if case.foreign_es or task.groups[case.group].hidden:
            break
        if not case.advice:
            numbers.append((case.typical, number))
    ordinary = [number for _, number in numbers if number <= max(numbers)[1]]
    step = max(1, len(ordinary) // _CASES_COMPARED)
    return [CaseId(task.name, number, seed) for number in ordinary[::-step][:_CASES_COMPARED]]


def measure_reference(assignment: Assignment, seed: int, with_costs: bool, with_fingerprints: bool) -> Result:
    """Return the model's costs and the fingerprints, in the form of one more submission's result."""
    reference = Result(REFERENCE.name, {})
    tasks = [task for task in assignment.graded if isinstance(task, RoutineTask)]
    if with_fingerprints:
        starters = _starters_fingerprint(assignment) if tasks else frozenset()
        reference.fingerprints[STARTER] = starters | _librarys_fingerprint(assignment)
    if not assignment.framework.model:
        return reference
    model = build_submission(Submission(MODEL, assignment.framework.model), assignment)
    if with_fingerprints:
        reference.fingerprints |= model.fingerprints()
    if with_costs:
        for task in tasks:
            harness = RoutineHarness(model.programs[task.name], assignment, task)
            if harness.guest.is_own(task.name):
                reference.routines[task.name] = Verdict("passed", task.points, cost=cost_of(harness, seed))
    return reference


def starter_folder(assignment: Assignment) -> AbstractContextManager[Path]:
    """Return a temporary folder that holds the untouched starters, for use in a `with`."""
    return unzipped({name: text.encode() for name, text in starter_files(assignment).items()})


def _starters_fingerprint(assignment: Assignment) -> Fingerprint:
    with starter_folder(assignment) as folder:
        path = folder / f"{assignment.part}.asm"
        program, *_ = build_submission(Submission(path.name, path), assignment).programs.values()
    return program_fingerprint(program)


def _librarys_fingerprint(assignment: Assignment) -> Fingerprint:
    """Return the fingerprint of the course's own sources, which students may have pasted into theirs."""
    modules = [
        replace(module, from_library=False, start=None) for module in course_modules(assignment.link) if module.lines
    ]
    if not modules:
        return frozenset()
    try:
        program = link_program(modules, assignment, Use.CALL)
    except UserError:  # it needs something of each student's
        return frozenset()
    return program_fingerprint(program).union(*routine_fingerprints(program, assignment.linked_names).values())
