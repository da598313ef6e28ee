"""The command `mousetrap grade`, which grades a submission or a class, and writes the reports."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from emu.errors import HostError, UserError, counted
from emu.syntax.lexer import Dialect
from emu.toolchain.nasm import find_nasm
from emu.writing import write_file
from libmp.assignment.definition import Assignment
from libmp.catalog import assignment_to_grade
from libmp.classroom.class_grader import fitting_part, grade_entries, lasting
from libmp.classroom.downloads import Entry, gathered
from libmp.cli.outputs import OutputFile, OutputFolder, OutputFolderOrZip, check_outputs_are_apart
from libmp.cli.shared_options import assignment_option, dialect_option
from libmp.cli.windows import expand_wildcards
from libmp.grading import exports
from libmp.grading.builder import coursework_of
from libmp.grading.grader import Settings
from libmp.grading.results import Result
from libmp.grading.text_report import class_report, one_line, student_report
from libmp.submissions.discovery import Submission
from libmp.submissions.files import entries_of, has_source_name

if TYPE_CHECKING:
    from libmp.classroom.gradebook import Filled


@dataclass
class _Options:
    """The options of `grade`, as they were typed."""

    paths: tuple[Path, ...]
    assignment: Path | None
    dialect: Dialect | None
    part: str | None
    as_json: bool
    csv: Path | None
    junit: Path | None
    gradescope: Path | None
    pictures: Path | None
    roster: Path | None
    gradebook: Path | None
    column: str | None
    regrade: bool
    feedback: Path | None
    due: datetime | None
    jobs: int | None
    seed: int
    show_hidden: bool


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path), callback=expand_wildcards)
@assignment_option
@dialect_option
@click.option("--part", metavar="mp3|mp4|mp5", help="Default: the one that the work fits, or else mp4.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--csv", type=OutputFile(".csv"), help="Write a row for each submission.")
@click.option("--junit", type=OutputFile(".xml"), help="Write JUnit XML.")
@click.option("--gradescope", type=OutputFile(".json"), help="Write Gradescope's results.json for one submission.")
@click.option("--pictures", metavar="DIR", type=OutputFolder(), help="Save each wrong screen, beside the right one.")
@click.option(
    "--roster",
    metavar="EXPORT.csv",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The course site's gradebook export, or Moodle's grading worksheet.",
)
@click.option("--gradebook", type=OutputFile(".csv"), help="Write the roster, with the grades in one column.")
@click.option("--column", metavar="NAME", help="That column, if the roster has several that it could be.")
@click.option("--regrade", is_flag=True, help="Replace grades that are already in the roster or the gradebook.")
@click.option("--feedback", metavar="DIR|F.zip", type=OutputFolderOrZip(), help="Write a page for each student.")
@click.option(
    "--due",
    metavar="'YYYY-MM-DD HH:MM'",
    type=click.DateTime(["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"]),
    help="Mark later attempts as late, in a download from Blackboard.",
)
@click.option("--jobs", metavar="N", type=click.IntRange(1, 256), help="Default: one for each core.")
@click.option("--seed", metavar="N", type=int, default=0, help="Another seed gives other cases.")
@click.option("--show-hidden", is_flag=True, help="Show hidden cases in full, in the reports that are yours.")
def grade(**given: Any) -> None:
    """Grade each routine of a submission, or of a whole class.

    A PATH is an .asm file, a folder or zip that holds one, a folder of those, or a download from Canvas, Moodle,
    Blackboard or GitHub Classroom. With none, this grades the current folder if it has an .asm file, and otherwise
    the maze's model.
    """
    options = _Options(**given)
    if bool(options.roster) != bool(options.gradebook):
        raise click.UsageError("--roster and --gradebook go together: the site's export, and the copy to fill")
    if (options.column is not None or options.regrade) and not options.roster:
        raise click.UsageError(f"{'--regrade' if options.regrade else '--column'} needs --roster and --gradebook")
    check_outputs_are_apart(click.get_current_context())
    find_nasm()
    assignment = assignment_to_grade(options.assignment, options.part)
    assignment.make_cases(options.seed)
    model = assignment.framework.model
    paths = options.paths or (model if model and not any(map(has_source_name, entries_of(Path()))) else Path(),)
    if options.gradescope:
        # The part is not looked for, or a student could hand in another, for its points.
        _grade([_gradescope_entry(paths)], assignment, options)
        return
    with gathered(paths, coursework_of(assignment)) as found:
        _tell(*found.notes)
        if found.strays:
            _tell("Not graded, as they are not sources or .zip files:", *(f"  {path}" for path in found.strays))
        if not options.part and not options.assignment:
            assignment = assignment.for_part(_find_part(found.entries, assignment))
        _grade(found.entries, assignment, options)


def _grade(entries: list[Entry], assignment: Assignment, options: _Options) -> None:
    """Grade the submissions, and write each report. The roster and the feedback's place are checked first."""
    if options.due and not any(entry.student and entry.student.handed_in for entry in entries):
        raise click.UsageError("--due needs a download from Blackboard, as no other has the times")
    entries = [entry._replace(submission=entry.submission._replace(dialect=options.dialect)) for entry in entries]
    gradebook = feedback = None
    if options.roster and options.gradebook:
        from libmp.classroom.gradebook import Gradebook

        gradebook = Gradebook(
            options.roster, options.gradebook, entries, options.column, assignment.part, options.regrade
        )
    if options.feedback:
        from libmp.classroom.feedback import Feedback

        feedback = Feedback(options.feedback, entries)

    is_class = len(entries) > 1
    with_fingerprints = bool(is_class or options.as_json or options.csv or feedback)
    settings = Settings(
        assignment, options.seed, with_costs=not is_class and not options.as_json, with_fingerprints=with_fingerprints
    )
    is_quiet = not is_class or not sys.stderr.isatty()
    with click.progressbar(entries, label="Grading", show_pos=True, file=sys.stderr, hidden=is_quiet) as bar:
        graded = grade_entries(entries, settings, options.jobs, options.show_hidden, options.due, lambda: bar.update(1))
    filled = gradebook.fill(graded) if gradebook else None
    results = list(map(lasting, graded, entries))

    submission = entries[0].submission
    troubles = [
        *_write(options.csv, lambda path: exports.write_csv(results, path)),
        *_write(options.junit, lambda path: exports.write_junit(results, path)),
        *_write(options.gradescope, lambda path: exports.write_gradescope(graded[0], submission, options.seed, path)),
    ]
    if options.as_json:
        print(exports.as_json(results))
    else:
        click.echo("\n".join(class_report(results) if is_class else student_report(results[0])))
    statuses = {verdict.status for result in results for verdict in result.routines.values()}
    if statuses == {"missing"} and not options.assignment and not all(result.error for result in results):
        _tell("This graded the maze's routines. For another lab, name its file with --assignment.")
    if filled:
        troubles += _write(options.gradebook, lambda path: _save_gradebook(filled, path))
    if feedback:
        title = assignment.part.upper()
        troubles += _write(options.feedback, lambda _: _tell(*feedback.write(title, graded, options.seed, filled)))
    troubles += _write(options.pictures, lambda folder: _save_pictures(results, folder))
    troubles += [f"{result.submission}: {result.error}" for result in results if result.score is None]
    if troubles:
        raise HostError("\n".join(troubles))


def _tell(*lines: str) -> None:
    for line in lines:
        click.echo(one_line(line), err=True)


def _gradescope_entry(paths: tuple[Path, ...]) -> Entry:
    if len(paths) > 1:
        raise UserError("--gradescope takes one submission")
    if not paths[0].exists():
        raise UserError("it does not exist", paths[0])
    return Entry(Submission(str(paths[0]), paths[0].absolute()), paths[0].absolute())


def _find_part(entries: list[Entry], assignment: Assignment) -> str:
    """Return the part of the maze that the work fits, and tell the user unless it is the usual one."""
    part, others = fitting_part(entries, assignment)
    if others:
        click.echo(f"Grading {part}. For the routines of {' or '.join(others)}, use --part.", err=True)
    elif part != assignment.part:
        click.echo(f"Grading {part}, the part that the work fits best.", err=True)
    return part


def _write(path: Path | None, writer: Callable[[Path], None]) -> list[str]:
    """Write a report if it was asked for. Trouble is returned and not raised, so that the others are still tried."""
    try:
        if path:
            writer(path)
    except OSError as error:
        return [f"{path} could not be written: {error.strerror or error}"]
    return []


def _save_gradebook(filled: "Filled", path: Path) -> None:
    write_file(path, filled.data)
    scale = (
        f"out of {filled.maximum.normalize():f}" if filled.maximum else "as earned, since the roster gives no maximum"
    )
    _tell("", f"Saved {path}: {counted(filled.entered, 'grade')} in {filled.heading!r}, {scale}.")
    for title, remarks in filled.remarks.items():
        _tell(f"{title}:", *(f"  {who}: {text}" for who, text in remarks))


def _save_pictures(results: list[Result], folder: Path) -> None:
    from libmp.classroom.feedback import write_pictures

    for path in write_pictures(results, folder):
        _tell(f"Saved {path}.")
