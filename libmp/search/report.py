"""A finished search as text or JSON. Both come in pieces, as a path can have millions of cells."""

import json
from collections.abc import Iterator, Sequence

from libmp.maze.grid import Maze
from libmp.search.marks import as_characters, walled_rows
from libmp.search.searcher import Searcher

TRAPPED = "Trapped: there is no path from the start to a goal."

_CELLS_PER_PIECE = 10_000


def path_text(maze: Maze, positions: Sequence[int]) -> str:
    return "".join(f"({row},{column})" for row, column in map(maze.coordinates, positions))


def as_text(searcher: Searcher) -> Iterator[str]:
    for row in walled_rows(searcher.maze, searcher.marks):
        yield as_characters(row) + "\n"
    yield f"\n{searcher.title} ({searcher.name}): {', '.join(statistics(searcher))}\n"
    yield "Path: " if searcher.found else TRAPPED
    for piece in _pieces(searcher.path):
        yield path_text(searcher.maze, piece)
    yield "\n"


def statistics(searcher: Searcher) -> list[str]:
    """The most telling comes first."""
    outcome = f"path {len(searcher.path)}" if searcher.found else "no path"
    return [outcome] * searcher.finished + [f"visited {searcher.visited}", f"steps {searcher.steps}"]


def as_json(searcher: Searcher) -> Iterator[str]:
    maze = searcher.maze
    summary = {
        "found": searcher.found,
        "algorithm": searcher.name,
        "visited": searcher.visited,
        "steps": searcher.steps,
    }
    yield json.dumps(summary).removesuffix("}") + ', "path": ['
    for index, piece in enumerate(_pieces(searcher.path)):
        yield ", " * bool(index) + json.dumps(list(map(maze.coordinates, piece)))[1:-1]
    yield '], "grid": ['
    for index, row in enumerate(maze.inner_rows(searcher.marks)):
        yield ", " * bool(index) + json.dumps(as_characters(row))
    yield "]}\n"


def _pieces(path: Sequence[int]) -> Iterator[Sequence[int]]:
    return (path[first : first + _CELLS_PER_PIECE] for first in range(0, len(path), _CELLS_PER_PIECE))
