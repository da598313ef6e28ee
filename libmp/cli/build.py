"""The command `mousetrap build`, which assembles a program without running it."""

import json
import sys
from pathlib import Path

import click

from emu.errors import UserError
from emu.syntax.lexer import Dialect
from emu.toolchain.diagnostic import Diagnostic, diagnostics_of
from emu.toolchain.output_files import SUFFIXES, write
from libmp import make
from libmp.catalog import named_assignment
from libmp.cli.messages import complain
from libmp.cli.outputs import OutputFile, check_outputs_are_apart
from libmp.cli.shared_options import assignment_option, define_option, dialect_option, include_option
from libmp.cli.windows import expand_wildcards


def _known_kind(_: click.Context, __: click.Parameter, output: Path | None) -> Path | None:
    if output and output.suffix.lower() not in SUFFIXES:
        raise click.BadParameter(f"{output} must end in .com or .exe, or in .img for a boot sector")
    return output


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path, callback=expand_wildcards)
@click.option(
    "-o",
    "output",
    metavar="F.com|F.exe|F.img",
    type=OutputFile(*SUFFIXES),
    callback=_known_kind,
    help="Write the program for DOS, or a boot sector's disk image.",
)
@assignment_option
@click.option("--json", "as_json", is_flag=True, help="Print the errors and warnings as a list.")
@include_option
@define_option
@dialect_option
def build(
    files: tuple[Path, ...],
    output: Path | None,
    assignment: Path | None,
    as_json: bool,
    include_folders: tuple[Path, ...],
    defines: tuple[str, ...],
    dialect: Dialect | None,
) -> None:
    """Report a program's errors and warnings without running it, and write it for DOS."""
    check_outputs_are_apart(click.get_current_context())
    diagnostics: tuple[Diagnostic, ...] = ()
    try:
        named = named_assignment(assignment) if assignment else None
        program = make.build(files, include_folders, defines, assignment=named, dialect=dialect)
        diagnostics = program.warnings
        if output:
            make.check_stands_alone(program)
            if named and output.suffix.lower() == ".com":  # without the room that an assignment keeps for its library
                program = make.build(files, include_folders, defines, dialect=dialect)
            write(program, output)
    except UserError as error:
        diagnostics = (*diagnostics_of(error), *diagnostics)
    if as_json:
        click.echo(json.dumps([diagnostic.report() for diagnostic in diagnostics], indent=2))
    else:
        complain(*map(str, diagnostics))
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        sys.exit(2)
