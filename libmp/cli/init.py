"""The command `mousetrap init`, which writes a student's starter files."""

import os
from pathlib import Path

import click

from emu.errors import UserError, printable
from emu.shell import command_line
from emu.writing import write_files
from libmp.catalog import assignment_to_grade, handout
from libmp.cli.shared_options import assignment_option
from libmp.vscode.lab_settings import write_settings


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@assignment_option
@click.option("--part", metavar="mp3|mp4|mp5", help="Default: mp4.")
def init(folder: Path, assignment: Path | None, part: str | None) -> None:
    """Write a student's starter files and, for the maze, some mazes."""
    chosen = assignment_to_grade(assignment, part)
    chosen.make_cases(seed=0)
    if assignment:
        chosen.file = _path_from(folder, assignment)
    files = {folder / name: data for name, data in handout(chosen).items()}
    sources = [path for path in files if path.suffix.lower() == ".asm"]
    for source in sources:
        if os.path.lexists(source):
            raise UserError("it already exists, and is left alone", source)
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    # A maze that is already there is the user's.
    write_files({path: data for path, data in files.items() if not os.path.lexists(path)}, replace=False)
    write_settings(folder, chosen.part, assignment)
    written = [*sources, *{path.parent for path in files if path.suffix == ".dta"}]
    command = ["mousetrap", "run", str(sources[0])]
    if assignment:
        command += ["--assignment", str(assignment)]
    click.echo(printable(f"Wrote {' and '.join(map(str, written))}. Next: {command_line(command)}"))


def _path_from(folder: Path, file: Path) -> Path:
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve()))
    except ValueError:  # Windows has no way from one drive to another
        return file.resolve()
