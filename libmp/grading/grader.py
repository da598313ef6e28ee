"""Grades one submission, or opens one of its cases for a person to look into."""

from collections.abc import Sequence
from pathlib import Path
from traceback import extract_tb
from typing import TYPE_CHECKING, NamedTuple

from emu.check.rules import Level
from emu.errors import HostError, UserError
from emu.syntax.dialects import is_nasm_directive
from emu.syntax.lexer import Dialect
from emu.syntax.symbols import SymbolKind
from emu.toolchain.program import Program
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError
from libmp.assignment.tasks import ProgramTask, RoutineTask, Task
from libmp.grading.builder import Built, build_files, build_submission
from libmp.grading.failures import excerpts_for
from libmp.grading.harness import Harness
from libmp.grading.privacy import reworded
from libmp.grading.reference import REFERENCE, STARTER, cost_of, measure_reference, starter_folder
from libmp.grading.results import MODEL, UNBUILT, Failure, Replay, Result, Status, Verdict
from libmp.grading.routine_harness import RoutineHarness
from libmp.grading.verdicts import TestRun
from libmp.submissions.discovery import Submission
from libmp.submissions.files import is_archive

if TYPE_CHECKING:
    from emu.run.runner import Session


class Settings(NamedTuple):
    """What all the submissions of one `grade` command are graded with."""

    assignment: Assignment
    seed: int = 0
    with_costs: bool = False
    with_fingerprints: bool = False  # for finding near copies


def _all_alike(settings: Settings, status: Status) -> dict[str, Verdict]:
    return {task.name: Verdict(status, task.points) for task in settings.assignment.graded}


def ungraded(submission: Submission, settings: Settings, trouble: str) -> Result:
    """Return a result with no score, for when the grader or the assignment has failed."""
    error = f"Not graded, through no fault of the submission: {trouble}"
    return Result(submission.name, _all_alike(settings, "ungraded"), error)


def grade(submission: Submission, settings: Settings) -> Result:
    """Build a submission and run all its cases. A failure of our own gives no score, and raises nothing."""
    try:
        if submission == REFERENCE:
            reference = measure_reference(*settings)
            reference.routines |= _passed_by_the_starter(settings)
            return reference
        return _Grader(settings).grade(submission)
    except (HostError, OSError, AssignmentError) as error:
        return ungraded(submission, settings, str(error))
    except Exception as error:
        frames = extract_tb(error.__traceback__)
        in_assignment = [frame for frame in frames if frame.filename == str(settings.assignment.file)]
        place, author = (in_assignment[-1], "the assignment") if in_assignment else (frames[-1], "Mousetrap")
        trouble = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {error}"
        return ungraded(submission, settings, f"an error in {author} ({trouble})")


def _passed_by_the_starter(settings: Settings) -> dict[str, Verdict]:
    """Return the verdict on each whole program that the untouched starter passes, with a doubt that says so."""
    # A students' copy lacks the hidden cases, which may be the ones that the starter fails.
    tasks = [one for one in settings.assignment.graded if isinstance(one, ProgramTask) and one.withheld_points is None]
    if not tasks:
        return {}
    with starter_folder(settings.assignment) as folder:
        verdicts = grade(Submission(STARTER, folder), Settings(settings.assignment, settings.seed)).routines
    passed = {task.name: verdicts[task.name] for task in tasks if verdicts[task.name].status == "passed"}
    for name, verdict in passed.items():
        verdict.doubt = f"Even the starter passes {name}. Does the assignment lack an `assert`?"
    return passed


class _Grader:
    """Grades one submission. Its tasks share the record of which of them have run away."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._assignment = settings, settings.assignment
        self._runaways: set[str] = set()

    def grade(self, submission: Submission) -> Result:
        assignment = self._assignment
        try:
            built = build_submission(submission, assignment)
        except UserError as error:
            return Result(submission.name, _all_alike(self._settings, "missing"), str(error))
        verdicts = self._verdicts(built)
        doubts, review = built.doubts | self._dialect_doubts(built, verdicts), []
        for name, verdict in verdicts.items():
            review += [verdict.doubt, doubts.get(name, "") if verdict.status != "passed" else ""]
            if name in built.programs:
                _add_sources(verdict, assignment.tasks[name], built)
        result = Result(submission.name, verdicts)
        result.notes = [*built.notes, *_other_parts(built, verdicts), *_withheld(assignment)]
        result.review = list(dict.fromkeys(filter(None, [*built.review, *review])))
        result.similar = [MODEL] if built.copies_model else []
        result.fingerprints = built.fingerprints() if self._settings.with_fingerprints else {}
        return reworded(result, built.display_name)

    def _verdicts(self, built: Built) -> dict[str, Verdict]:
        """Return the verdict on each task, whether or not it was built."""
        verdicts = {task.name: _unbuilt(task, built) for task in self._assignment.graded}
        verdicts |= self._routine_verdicts(built)
        for task in self._assignment.program_tasks:
            if task.name in built.programs:
                verdicts[task.name] = self._test(_program_harness(built, task))
            if task.name in verdicts:
                verdicts[task.name].file = task.file
        return verdicts

    def _test(self, harness: Harness) -> Verdict:
        harness.runaways = self._runaways
        return TestRun(harness, self._settings.seed).verdict()

    def _routine_verdicts(self, built: Built) -> dict[str, Verdict]:
        """Return the verdict on each routine that was built.

        A contract may leave small things open, and a routine may rely on how its author's other routines settle them.
        So one that fails with the library standing in is tried again with those of the submission's that work.
        Two routines that recurse through each other pass in that way too.
        """
        assignment = self._assignment
        tasks = [task for task in assignment.graded if isinstance(task, RoutineTask) and task.name in built.programs]
        untried: dict[str, set[str]] = {}  # by routine: those that it called, and has only had the library's of

        def judge(task: RoutineTask, own: tuple[str, ...], is_thorough: bool = False) -> Verdict:
            kept = (*own, *built.relabelled)  # a label that was only guessed at may be some other routine's helper
            harness = RoutineHarness(built.programs[task.name], assignment, task, kept, is_thorough)
            verdict = self._test(harness) if harness.guest.is_own(task.name) else Verdict("missing", task.points)
            if not harness.was_thorough_enough():
                return judge(task, own, is_thorough=True)
            if self._settings.with_costs and verdict.status == "passed" and not own:
                verdict.cost = cost_of(harness, self._settings.seed)
            called = {other.name for other in tasks if other.routine.library_name in harness.library_calls}
            untried[task.name] = called.difference(own) if verdict.status == "failed" else set()
            return verdict

        def working() -> tuple[str, ...]:
            return tuple(name for name, verdict in verdicts.items() if verdict.works)

        verdicts = {task.name: judge(task, ()) for task in tasks}
        while retried := next((task for task in tasks if untried[task.name].intersection(working())), None):
            old, new = verdicts[retried.name], judge(retried, working())
            if new.status != "failed" or (new.points or 0) > (old.points or 0):
                verdicts[retried.name] = new
        return verdicts

    def _dialect_doubts(self, built: Built, verdicts: dict[str, Verdict]) -> dict[str, str]:
        """Return a reason for review for each failed task that does better when it is read as emu8086's.

        A file may be valid in two dialects, with two meanings, and only the instructor knows which was taught.
        """
        failed = {name: verdicts[name] for name in built.programs if verdicts[name].status == "failed"}
        if built.submission.dialect or not any(_may_be_emu8086(built.programs[name]) for name in failed):
            return {}
        other = self.grade(built.submission._replace(dialect=Dialect.EMU8086)).routines
        return {
            name: f"{name} was read as {built.programs[name].dialect.name}, and does better with --dialect emu8086"
            for name, verdict in failed.items()
            if (other[name].points or 0) > (verdict.points or 0) or (other[name].doubt and not verdict.doubt)
        }


def _program_harness(built: Built, task: ProgramTask) -> Harness:
    from libmp.grading.program_harness import harness_for  # the maze has none, and should start quickly

    return harness_for(built.programs[task.name], built.assignment, task)


def _add_sources(verdict: Verdict, task: Task, built: Built) -> None:
    """Add what a class's reports need to know of a task's source, since they cannot read that later."""
    program, submission = built.programs[task.name], built.submission
    verdict.start, verdict.sources = _start_of(task, program), built.sources[task.name]
    for failure in (*verdict.failures, *verdict.advice):
        failure.excerpts = excerpts_for(failure, program)
        if failure.case:
            failure.replay = Replay([str(submission.path)], failure.case, submission.dialect, built.assignment.file)


def _start_of(task: Task, program: Program) -> tuple[str, int] | None:
    """Return the file and line of a routine's label, or the top of a whole program."""
    if isinstance(task, ProgramTask):
        return str(program.file), 1
    label = program.source_map.find(task.name)
    symbols = (parsed.symbols.find(label.name) for parsed in program.source_map.parsed if label)
    line = next((symbol.line for symbol in symbols if symbol and symbol.kind is SymbolKind.LABEL), None)
    return (str(line.file), line.number) if line else None


def _may_be_emu8086(program: Program) -> bool:
    """Return whether a program's source has nothing in it that rules out emu8086's dialect."""
    if program.dialect is not Dialect.NASM:
        return program.dialect is Dialect.MASM
    return not any(is_nasm_directive(line.statement) for source in program.source_map.parsed for line in source.lines)


def _withheld(assignment: Assignment) -> list[str]:
    """Return a note on the hidden cases, if this is the students' copy of an assignment that has some."""
    tasks = [task for task in assignment.tasks_of_part if task.withheld_points is not None]
    if not tasks:
        return []
    note = f"Your instructor's grader also has hidden cases for {', '.join(task.name for task in tasks)}."
    if points := sum(task.withheld_points or 0 for task in tasks):
        note += f" Points that only they can earn: {points}."
    return [note]


def _unbuilt(task: Task, built: Built) -> Verdict:
    """Return the verdict on a task whose file is missing or does not assemble."""
    if error := built.errors.get(task.name):
        return Verdict("failed", task.points, failures=[Failure(UNBUILT, error)])
    return Verdict("missing", task.points)


def _other_parts(built: Built, verdicts: dict[str, Verdict]) -> list[str]:
    """Return a note if the submission has written nothing of this part, but has routines of another."""
    assignment, routines = built.assignment, built.assignment.routine_tasks
    program = next((built.programs[task.name] for task in routines if task.name in built.programs), None)
    if not program or any(verdict.status not in ("missing", "library") for verdict in verdicts.values()):
        return []
    labels = {task: program.source_map.find(task.name) for task in routines}
    parts = {task.part for task, label in labels.items() if label and program.source_map.line_at(label.address)}
    latest = max(parts, key=assignment.parts.index, default=assignment.part)
    return [] if latest == assignment.part else [f"It has routines of {latest}: for those, use --part {latest}."]


def start_case(
    paths: Sequence[Path], text: str, assignment: Assignment, checks: Level, dialect: Dialect | None = None
) -> "Session":
    """Build a submission as the grader does, and return a session of the case that `text` names."""
    case_id, paths = assignment.case_id(text), paths or [assignment.framework.model or Path()]
    task, submission = assignment.tasks[case_id.routine], Submission(str(paths[0]), paths[0], dialect=dialect)
    assignment = assignment.for_part(task.part)
    if all(path.is_file() and not is_archive(path) for path in paths):
        built = build_files(submission, paths, assignment, [task])
    elif len(paths) == 1:
        built = build_submission(submission, assignment)
    else:
        raise UserError("--case takes one submission: a folder, a zip, or the sources of one program")
    if task.name in built.errors:
        raise UserError(built.display_name(built.errors[task.name]))
    program = built.programs.get(task.name)
    if program and isinstance(task, ProgramTask):
        return _program_harness(built, task).open_session(case_id, checks)
    if program and isinstance(task, RoutineTask):
        harness = RoutineHarness(program, assignment, task, built.relabelled)
        if harness.guest.is_own(task.name):
            return harness.open_session(case_id, checks)
    raise UserError(f"it has no {task.file if isinstance(task, ProgramTask) else task.name}", paths[0])
