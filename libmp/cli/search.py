"""The command `mousetrap search`, which runs the Maze Search."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from emu.errors import UserError
from libmp.assets import DEFAULT_MAZE, find_maze
from libmp.maze.ends import Cell, as_options, parse_cell, require_ends, with_corner_ends, with_ends
from libmp.maze.grid import Grid
from libmp.maze.reader import read_maze
from libmp.search import report
from libmp.search.backtracking import Backtracking
from libmp.search.searcher import BATCH, DIRECTIONS, HANDOUT_ORDER, Searcher
from libmp.search.shortest import AStar, BreadthFirst

SLOW_CELLS = 2_000_000  # from here on, work takes long enough to deserve a sign of life

_NO_CURSES = (
    "The result is printed, as the Maze Search's screen needs curses, which this Python lacks.\n"
    "On Windows, install it with: python -m pip install windows-curses"
)

_Command = TypeVar("_Command", bound=Callable[..., None])


def _cell(text: str) -> Cell:
    try:
        return parse_cell(text)
    except UserError as error:
        raise click.BadParameter(str(error)) from None


def end_options(command: _Command) -> _Command:
    """Add the options --start and --goal to a command."""
    start = click.option("--start", type=_cell, metavar="R,C", help="Start at this row and column, counted from 1.")
    goal = click.option(
        "--goal", "goals", type=_cell, metavar="R,C", multiple=True, help="End here. Repeat it for several goals."
    )
    return start(goal(command))


def _check_order(_context: click.Context, _parameter: click.Parameter, order: str) -> str:
    if sorted(order.upper()) != sorted(DIRECTIONS):
        raise click.BadParameter(f"give each of R, L, U and D once, as in {HANDOUT_ORDER}")
    return order.upper()


@click.command()
@click.argument("path", metavar="[MAZE]", type=click.Path(path_type=Path), default=DEFAULT_MAZE)
@click.option("--shortest", is_flag=True, help="Run My Search, which finds a shortest path breadth-first.")
@click.option("--astar", is_flag=True, help="Run My Search with A*.")
@end_options
@click.option(
    "--order",
    metavar=HANDOUT_ORDER,
    default=HANDOUT_ORDER,
    callback=_check_order,
    help="The order in which to try right, left, up and down.",
)
@click.option("--print", "as_text", is_flag=True, help="Print the marked maze and the path, even in a terminal.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def search(
    path: Path,
    shortest: bool,
    astar: bool,
    start: Cell | None,
    goals: tuple[Cell, ...],
    order: str,
    as_text: bool,
    as_json: bool,
) -> None:
    """Watch a search find its way through a maze of any size.

    MAZE is a file, or the name of a bundled maze. Without a terminal, the marked maze and the path are printed.
    """
    path = find_maze(path)
    maze = with_ends(read_maze(path), start, goals)
    require_ends_or_advise(maze, path)
    my_search = AStar if astar else BreadthFirst
    is_mine = astar or shortest
    wants_screen = not (as_text or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    try:
        if wants_screen and _open_screen(maze, path, order, my_search, is_mine):
            return
        lacks_curses = False
    except ImportError:
        lacks_curses = True
    searcher = run_with_progress(my_search(maze, order) if is_mine else Backtracking(maze, order))
    sys.stdout.writelines(report.as_json(searcher) if as_json else report.as_text(searcher))
    sys.stdout.flush()
    if lacks_curses:
        click.echo(_NO_CURSES, err=True)


def require_ends_or_advise(maze: Grid, path: Path) -> None:
    """Refuse a maze that lacks a start or an end, and name cells that would work."""
    options = as_options(with_corner_ends(maze), maze)
    require_ends(maze, path, f"; to search it as it is, add for example {options}" if options else "")


def run_with_progress(searcher: Searcher) -> Searcher:
    """Run a search to its end, with a progress bar if the maze is large."""
    hidden = len(searcher.marks) < SLOW_CELLS or not sys.stderr.isatty()
    with click.progressbar(length=searcher.open_cells, label="Searching", file=sys.stderr, hidden=hidden) as bar:
        while not searcher.finished:
            searcher.advance(BATCH)
            bar.update(searcher.visited - bar.pos)
        bar.update(searcher.open_cells - bar.pos)
    return searcher


def _open_screen(maze: Grid, path: Path, order: str, my_search: type[Searcher], at_once: bool) -> bool:
    """Run the screen until the user quits, or return False if this terminal cannot show it."""
    from libmp.search.screen.app import App
    from libmp.search.screen.curses_screen import is_usable, take_over
    from libmp.search.screen.options import Options

    if not is_usable():
        return False
    options = Options(order, my_search, colour=not os.environ.get("NO_COLOR"))
    take_over(lambda canvas: App(canvas, maze, path, options).run(my_search if at_once else None))
    return True
