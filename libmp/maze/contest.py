"""Reads the two formats of micromouse contests: a drawing in text, and the numbers of the mms simulator.

Both have thin walls between square cells. Each cell, wall and post becomes one block of the `Grid`.
"""

import re
from collections.abc import Sequence

from libmp.maze.grid import MICROMOUSE, Grid
from libmp.maze.lines import FormatError, MazeLine, build, check_characters, filled, indent_of
from libmp.maze.tabs import expand_tabs

FIRST_LINE = re.compile(rb"\s*+[oO+](?:---|   |\t)[oO+]")  # of a drawing
CELL_LINE = re.compile(rb"\s*+([0-9]{1,9})[\s,;]++([0-9]{1,9})" + 4 * rb"[\s,;]++([01])" + rb"[\s,;]*+")  # of numbers

# Each matches as much of a line as is right, so the match ends at the first mistake.
_POSTS = re.compile(rb"(?=[oO+])(?:[oO+ ](?:---|   ))*+(?:[oO+ ](?:--?|  ?)?)?|")
_CELLS = re.compile(rb"(?:[| ] [ SsGg] )*+(?:[| ](?: [ SsGg]?)?)?")
_POSTS_EXPECTED = "a row of posts should be here: o or +, with --- or three spaces between"
_CELLS_EXPECTED = "a row of cells should be here: | under the posts, and S or G midway between them"
# The step to the cell on the north, east, south and west, and what that cell calls the wall between the two
_NEIGHBOURS = ((0, 1, "south"), (1, 0, "west"), (0, -1, "north"), (-1, 0, "east"))


def parse_drawing(lines: Sequence[MazeLine]) -> Grid:
    """Read rows of posts and `---` walls, with rows of cells and `|` walls between them."""
    drawn = filled(expand_tabs(lines))
    margin = min(indent_of(line.text) for line in drawn)
    check_characters([MazeLine(number, b" " * margin + text[margin:]) for number, text in drawn], MICROMOUSE)
    width = len(drawn[0].text) - margin
    width += (1 - width) % 4  # up to a whole cell, so that a row cut short is noticed
    rows: list[MazeLine] = []
    for number, indented in drawn:
        text = indented[margin:]
        cells_are_due = len(rows) % 2 == 1
        if cells_are_due and FIRST_LINE.match(text) and number > rows[-1].number + 1:
            rows.append(MazeLine(number - 1, b""))  # cells with no walls at all
        _check_row(MazeLine(number, text), margin, width, has_posts=len(rows) % 2 == 0)
        rows.append(MazeLine(number, text[::2]))
    if len(rows) % 2 == 0 or len(rows) < 3:
        raise FormatError("the last row of posts is missing", rows[-1].number + 1)
    return _with_contest_ends(build(rows, width // 2 + 1, MICROMOUSE))


def _check_row(line: MazeLine, margin: int, width: int, has_posts: bool) -> None:
    """Refuse a row of a drawing at its first wrong character, or if it is not as wide as the maze."""
    pattern, expected = (_POSTS, _POSTS_EXPECTED) if has_posts else (_CELLS, _CELLS_EXPECTED)
    match = pattern.match(line.text)
    if match and match.end() < len(line.text):
        raise FormatError(expected, line.number, margin + match.end() + 1)
    if len(line.text) > width or (has_posts and len(line.text) < width):
        message = f"this row is {len(line.text)} characters long, but the maze is {width} wide"
        raise FormatError(message, line.number, margin + min(len(line.text), width) + 1)


def parse_numbers(lines: Sequence[MazeLine]) -> Grid:
    """Read a line `X Y N E S W` for each cell. 0 0 is the bottom left cell, and a 1 is a wall on that side."""
    lines = filled(lines)
    line_of: dict[tuple[int, int], int] = {}  # by a cell's X and Y
    walls: dict[tuple[int, int], int] = {}  # by twice the X and Y of the middle of each side
    for number, text in lines:
        if not (match := CELL_LINE.fullmatch(text)):
            raise FormatError("a cell should be here: X, Y, and 0 or 1 for each of north, east, south and west", number)
        x, y, *sides = map(int, match.groups())
        if line_of.setdefault((x, y), number) != number:
            raise FormatError(f"a second line for cell {x} {y}; the first is line {line_of[x, y]}", number)
        for (right, up, its_side), has_wall in zip(_NEIGHBOURS, sides, strict=True):
            if walls.setdefault((2 * x + right, 2 * y + up), has_wall) != has_wall:
                message = f"cell {x + right} {y + up} disagrees with line {number} about its {its_side} wall"
                raise FormatError(message, line_of[x + right, y + up])
    width, height = (max(values) + 1 for values in zip(*line_of, strict=True))
    if missing := next(((x, y) for x in range(width) for y in range(height) if (x, y) not in line_of), None):
        message = "there is no line for cell {} {}, though X goes up to {} and Y to {}"
        raise FormatError(message.format(*missing, width - 1, height - 1), lines[0].number)

    blocks = walls | {(2 * x, 2 * y): 0 for x, y in line_of}  # the rest are posts
    across, down = range(-1, 2 * width), reversed(range(-1, 2 * height))
    rows = [MazeLine(lines[0].number, bytes(b" o"[blocks.get((x, y), 1)] for x in across)) for y in down]
    return _with_contest_ends(build(rows, len(across), MICROMOUSE))


def _with_contest_ends(maze: Grid) -> Grid:
    """Put the start in the bottom left cell and the goals in the middle ones, where the file marks none."""

    def middle(blocks: int) -> set[int]:
        """Return the one or two middle rows or columns. Cell 0 is block 2, cell 1 is block 4, and so on."""
        cells = blocks // 2
        return {2 * cell + 2 for cell in ((cells - 1) // 2, cells // 2)}

    maze.start = maze.start or maze.position(maze.rows - 1, 2)
    centre = {maze.position(row, column) for row in middle(maze.rows) for column in middle(maze.columns)}
    maze.goals = maze.goals or tuple(sorted(centre - {maze.start}))
    return maze
