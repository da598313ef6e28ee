"""The commands `mousetrap maze new`, `convert` and `show`, which work on maze files."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from random import randrange

import click

from emu.errors import UserError
from emu.writing import write_file
from libmp.assets import find_maze
from libmp.cli.messages import complain
from libmp.cli.search import SLOW_CELLS, end_options, require_ends_or_advise, run_with_progress
from libmp.maze.ends import Cell, as_options, with_ends
from libmp.maze.generator import STYLES, generate
from libmp.maze.grid import Grid
from libmp.maze.reader import MAX_LINES, parse_maze, read_maze
from libmp.maze.writer import WRITERS
from libmp.search.marks import PATH, fresh_marks
from libmp.search.pictures import as_blocks, as_png, framed_rows
from libmp.search.report import TRAPPED
from libmp.search.shortest import BreadthFirst

_FORMAT_OF_SUFFIX = {".txt": "digits", ".map": "movingai"}
_MAX_NEW_ROWS = MAX_LINES - 4  # leaves room for the longest header
_OUTPUT = click.Path(dir_okay=False, path_type=Path)

_source = click.argument("source", metavar="MAZE", type=click.Path(path_type=Path))
_target = click.argument("target", metavar="[FILE]", type=_OUTPUT, required=False)
_force = click.option("--force", is_flag=True, help="Replace the file if it exists.")
_format = click.option(
    "--format",
    "format_name",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="By default digits for a .txt file, movingai for a .map file, and otherwise hashes.",
)


def _parse_size(_context: click.Context, _parameter: click.Parameter, size: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,18})(?:[xX,]([0-9]{1,18}))?", size)):
        raise click.BadParameter("give rows and columns, as in 23x79, or one number for a square")
    if int(match[1]) > _MAX_NEW_ROWS:
        raise click.BadParameter(f"the limit is {_MAX_NEW_ROWS:,} rows")
    return int(match[1]), int(match[2] or match[1])


@click.group()
def maze() -> None:
    """Make, convert and show maze files."""


@maze.command()
@_target
@click.option(
    "--size",
    metavar="ROWSxCOLUMNS",
    default="23x79",
    show_default=True,
    callback=_parse_size,
    help="With the walls. One number makes a square.",
)
@click.option(
    "--style", type=click.Choice(STYLES), default=STYLES[0], show_default=True, help="A perfect maze has one route."
)
@click.option("--seed", type=int, help="The same seed gives the same maze. By default a new one is picked and named.")
@_format
@_force
def new(
    target: Path | None, size: tuple[int, int], style: str, seed: int | None, format_name: str | None, force: bool
) -> None:
    """Generate a maze, and write it to FILE or print it."""
    _check_target(target, force)
    chosen_seed = randrange(1_000_000) if seed is None else seed
    if size[0] * size[1] >= SLOW_CELLS and sys.stderr.isatty():
        complain("Generating...")
    _save_maze(generate(*size, style, chosen_seed), target, format_name, force)
    if seed is None:
        complain(f"--seed {chosen_seed} makes this maze again.")


@maze.command()
@_source
@_target
@_format
@end_options
@_force
def convert(
    source: Path, target: Path | None, format_name: str | None, start: Cell | None, goals: tuple[Cell, ...], force: bool
) -> None:
    """Write MAZE in another format, to FILE or the screen."""
    _check_target(target, force)
    _save_maze(with_ends(read_maze(find_maze(source)), start, goals), target, format_name, force)


@maze.command()
@_source
@click.option("--png", metavar="F.png", type=_OUTPUT, help="Write an image.")
@click.option("--path/--no-path", "with_path", default=None, help="Draw a shortest path. An image has it by default.")
@click.option("--scale", metavar="N", type=click.IntRange(min=1), help="Pixels per cell in the image.")
@end_options
@_force
def show(
    source: Path,
    png: Path | None,
    with_path: bool | None,
    scale: int | None,
    start: Cell | None,
    goals: tuple[Cell, ...],
    force: bool,
) -> None:
    """Draw MAZE in the terminal, or as an image."""
    if scale and not png:
        raise click.UsageError("--scale goes with --png")
    _check_target(png, force)
    source = find_maze(source)
    shown = with_ends(read_maze(source), start, goals)
    marks = fresh_marks(shown)
    if with_path is None and png:
        with_path = bool(shown.start and shown.goals)
        if not with_path:
            complain("No path is drawn, as the maze lacks a start or a goal; see --start and --goal.")
    if with_path:
        require_ends_or_advise(shown, source)
        searcher = run_with_progress(BreadthFirst(shown))
        for position in searcher.path[1:-1]:
            marks[position] = PATH
        if not searcher.found:
            complain(TRAPPED)
    rows = framed_rows(shown, marks)
    if png:
        _write(as_png(rows, scale), png, force)
    else:
        _print_blocks(rows)


def _print_blocks(rows: list[bytes]) -> None:
    room, is_terminal = shutil.get_terminal_size().columns, sys.stdout.isatty()
    cell_width = 2 if 2 * len(rows[0]) <= room else 1
    sys.stdout.writelines(as_blocks(rows, cell_width, colour=is_terminal and not os.environ.get("NO_COLOR")))
    sys.stdout.flush()
    if is_terminal and len(rows[0]) > room:
        complain("The maze is wider than this terminal. `mousetrap search` scrolls it, and --png draws it whole.")


def _save_maze(saved: Grid, target: Path | None, format_name: str | None, force: bool) -> None:
    format_name = format_name or _FORMAT_OF_SUFFIX.get(target.suffix.lower() if target else "", "hashes")
    if saved.start in saved.goals:
        raise UserError("a file cannot mark one cell as both the start and a goal")
    text = WRITERS[format_name](saved)
    losses = list(_losses(saved, parse_maze(text, target or Path(format_name))))
    _write(text, target, force)
    for loss in losses:
        complain(loss)


def _losses(before: Grid, after: Grid) -> Iterator[str]:
    """Yield a sentence for each thing that a conversion has changed. `after` is what reading the new file gives."""
    if before.origin and before.origin.unread:
        yield f"Not carried over: {' and '.join(before.origin.unread)}."
    if lost := as_options(before, after):
        yield f"This format cannot mark a start or goal. To search the maze, add {lost}"
    if gained := as_options(after, before):
        yield f"In this format the contest's rules fill in what is not marked: {gained}"


def _check_target(target: Path | None, force: bool) -> None:
    """Refuse a file that cannot be written, before the work, which can take a while."""
    if target and target.exists() and not force:
        raise UserError("it exists already; --force replaces it", target)
    if target and not target.parent.is_dir():
        raise UserError(f"there is no folder {target.parent}", target)


def _write(data: bytes, target: Path | None, force: bool) -> None:
    if target:
        write_file(target, data, replace=force)
    else:
        click.echo(data, nl=False)
