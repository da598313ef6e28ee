"""Checks that a maze has a start and a goal, and puts in those that the user gives."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emu.errors import UserError
from libmp.maze.grid import HASHES, OPEN, Grid, Origin

Cell = tuple[int, int]


def parse_cell(text: str) -> Cell:
    """Read a row and a column, such as `4,5`. Brackets are allowed, so that a cell can be pasted from a path."""
    if match := re.fullmatch(r"[\s(\[]*+([0-9]{1,18})[\s,]++([0-9]{1,18})[\s)\]]*+", text):
        return int(match[1]), int(match[2])
    raise UserError(f"{text!r} is not a row and a column, such as 4,5")


def require_ends(maze: Grid, path: Path, advice: str = "") -> int:
    """Return the start, or raise a UserError if the maze has no start or no goal."""
    if maze.start is not None and maze.goals:
        return maze.start
    alphabet, line, _ = maze.origin or Origin(HASHES, line=1)
    lack, marks = ("start", alphabet.starts) if maze.start is None else ("goal (no exit)", alphabet.goals)
    remedy = f"mark a cell with {chr(marks[0])}" if marks else "a Moving AI map cannot mark one"
    raise UserError(f"the maze that begins here has no {lack}: {remedy}{advice}", path, line, 1)


def with_ends(maze: Grid, start: Cell | None = None, goals: Sequence[Cell] = ()) -> Grid:
    """Return the maze with whichever of these are given in place of its own."""
    if start:
        maze = replace(maze, start=_open_position(maze, start, "start"))
    if goals:
        positions = {_open_position(maze, goal, "goal") for goal in goals}
        maze = replace(maze, goals=tuple(sorted(positions)))
    return maze


def with_corner_ends(maze: Grid) -> Grid:
    """Return the maze with its first open cell as the start and its last as the goal, where it has none."""
    if OPEN not in maze.cells:
        return maze
    return replace(maze, start=maze.start or maze.cells.index(OPEN), goals=maze.goals or (maze.cells.rindex(OPEN),))


def as_options(maze: Grid, other: Grid) -> str:
    """Return the `--start` and `--goal` options for those ends of a maze that the other lacks."""
    ends = [("--start", maze.start)] if maze.start and maze.start != other.start else []
    ends += [("--goal", goal) for goal in sorted(set(maze.goals) - set(other.goals))]
    return " ".join("{} {},{}".format(option, *maze.coordinates(position)) for option, position in ends)


def _open_position(maze: Grid, cell: Cell, name: str) -> int:
    """Return a cell's position, or raise a UserError if it is outside the maze or is a wall."""
    row, column = cell
    if not (1 <= row <= maze.rows and 1 <= column <= maze.columns):
        limits = f"rows run from 1 to {maze.rows}, and columns from 1 to {maze.columns}"
        raise UserError(f"the {name} {row},{column} is outside the maze: {limits}")
    position = maze.position(row, column)
    if maze.cells[position] != OPEN:
        # Of the open cells just before and after it in reading order, name the nearer.
        beside = [maze.cells.find(OPEN, position), maze.cells.rfind(OPEN, 0, position)]
        cells = [maze.coordinates(found) for found in beside if found != -1]
        nearest = min(cells, key=lambda other: abs(other[0] - row) + abs(other[1] - column), default=None)
        advice = "; {},{} is open".format(*nearest) if nearest else ""
        raise UserError(f"the {name} {row},{column} is a wall{advice}")
    return position
