"""Reports a finished search as text or JSON. Both come in pieces, as a path can have millions of cells."""

import json
from collections.abc import Iterable, Iterator

from libmp.maze.grid import Grid
from libmp.search.marks import as_characters, walled_rows
from libmp.search.searcher import Searcher

TRAPPED = "Trapped: there is no path from the start to a goal."


def path_pieces(maze: Grid, positions: Iterable[int]) -> Iterator[str]:
    """Yield each position as text, such as `(4,5)`."""
    return (f"({row},{column})" for row, column in map(maze.coordinates, positions))


def as_text(searcher: Searcher) -> Iterator[str]:
    """Yield the marked maze, the statistics and the path."""
    for row in walled_rows(searcher.maze, searcher.marks):
        yield as_characters(row) + "\n"
    yield f"\n{searcher.title} ({searcher.name}): {', '.join(statistics(searcher))}\n"
    yield "Path: " if searcher.found else TRAPPED
    yield from path_pieces(searcher.maze, searcher.path)
    yield "\n"


def statistics(searcher: Searcher) -> list[str]:
    """Return a search's figures, the most telling first."""
    figures = [f"visited {searcher.visited}", f"steps {searcher.steps}"]
    if searcher.found:
        return [f"path {len(searcher.path)}", *figures]
    if searcher.finished:
        return ["no path", *figures]
    return figures


def as_json(searcher: Searcher) -> Iterator[str]:
    """Yield the pieces of the object that `--json` prints."""
    maze = searcher.maze
    summary = {
        "found": searcher.found,
        "algorithm": searcher.name,
        "visited": searcher.visited,
        "steps": searcher.steps,
    }
    yield json.dumps(summary).removesuffix("}") + ', "path": ['
    for index, (row, column) in enumerate(map(maze.coordinates, searcher.path)):
        yield f"{', ' if index else ''}[{row}, {column}]"
    yield '], "grid": ['
    for index, marks in enumerate(maze.inner_rows(searcher.marks)):
        yield f"{', ' if index else ''}{json.dumps(as_characters(marks))}"
    yield "]}\n"
