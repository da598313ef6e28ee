"""`mousetrap grade`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from emu.errors import UserError
from libmp.assets import GAME
from libmp.cli.outputs import OutputFile
from libmp.grade import exports
from libmp.grade.grader import Settings
from libmp.grade.results import Result
from libmp.grade.submissions import Submission, discover
from libmp.grade.text_report import class_report, one_line, student_report
from libmp.grade.workers import grade_all
from libmp.routines import PARTS


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--part", type=click.Choice(PARTS, case_sensitive=False), default="mp4", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--csv", type=OutputFile(".csv"), help="Write a row for each submission.")
@click.option("--junit", type=OutputFile(".xml"), help="Write JUnit XML.")
@click.option("--gradescope", type=OutputFile(".json"), help="Write Gradescope's results.json for one submission.")
@click.option(
    "--pictures", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Save wrong 3D frames."
)
@click.option("--jobs", metavar="N", type=click.IntRange(1, 256), help="Default: one for each core.")
@click.option("--seed", metavar="N", type=int, default=0, help="Another seed gives other cases.")
def grade(
    paths: tuple[Path, ...],
    part: str,
    as_json: bool,
    csv: Path | None,
    junit: Path | None,
    gradescope: Path | None,
    pictures: Path | None,
    jobs: int | None,
    seed: int,
) -> None:
    """Grade each routine of a submission, or of a whole class.

    A PATH is an .asm file, a folder or zip that holds one, or a folder of those. With none, this grades
    the current folder if it has an .asm file, and otherwise the bundled model.
    """
    paths = paths or (Path() if any(Path().glob("*.[aA][sS][mM]")) else GAME,)
    if gradescope and len(paths) > 1:
        raise UserError("--gradescope takes one submission")
    submissions = [Submission(str(paths[0]), paths[0])] if gradescope else _gather(paths)
    settings = Settings(part, seed, with_costs=len(submissions) == 1 and not as_json)
    finished = _with_progress(grade_all(submissions, settings, jobs or os.cpu_count() or 1), len(submissions))
    results = [result for _, result in sorted(finished, key=lambda pair: pair[0])]

    if csv:
        exports.write_csv(results, csv)
    if junit:
        exports.write_junit(results, junit)
    if gradescope:
        exports.write_gradescope(results[0], gradescope)
    if as_json:
        print(exports.as_json(results))
    else:
        click.echo("\n".join(student_report(results[0]) if len(results) == 1 else class_report(results)))
    for result in results if pictures else ():
        for path in exports.write_pictures(result, pictures or Path()):
            click.echo(f"Saved {path}: expected, actual and their difference.", err=True)


def _gather(paths: Iterable[Path]) -> list[Submission]:
    submissions = []
    for path in paths:
        found, others = discover(path)
        submissions += found
        if others:
            names = ", ".join(one_line(other.name) for other in others[:10]) + ", ..." * (len(others) > 10)
            click.echo(f"Not graded, as they are not .asm or .zip files: {names}", err=True)
    return submissions


def _with_progress(results: Iterable[tuple[int, Result]], total: int) -> Iterable[tuple[int, Result]]:
    if total == 1 or not sys.stderr.isatty():
        yield from results
        return
    with click.progressbar(results, total, "Grading", show_pos=True, file=sys.stderr) as bar:
        yield from bar
