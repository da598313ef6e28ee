"""Draws the part of the maze that is in view. The time that takes does not depend on the maze's size."""

from itertools import groupby, islice

from libmp.maze.grid import Grid
from libmp.search.marks import BLOCKS, CHARACTERS, PATH, SEARCHER, START, WALL, fresh_marks
from libmp.search.screen.curses_screen import Pane, Style, tail
from libmp.search.searcher import Searcher

# By mark, as CHARACTERS and BLOCKS are
_STYLES = (Style.WALL, Style.END, Style.DEAD_END, Style.PATH, Style.END, Style.SEEN, Style.FAINT, Style.SEARCHER)
_LONGEST_TRAIL = 5000  # cells traced back from the searcher in each frame


def appearance(mark: int, blocks: bool) -> tuple[str, Style]:
    """Return the text and style in which a mark is drawn."""
    if not blocks:
        return CHARACTERS[mark], _STYLES[mark]
    return BLOCKS[mark], Style.BLOCK if mark == WALL else _STYLES[mark]


class MazeView:
    """The part of the maze on show. `top` and `left` are its first row and column, where 0 is the outer wall."""

    def __init__(self, maze: Grid, name: str) -> None:
        self.maze, self.name = maze, name
        self.top = self.left = 0
        self.height = self.width = 1
        self._clean_marks = fresh_marks(maze)
        self._cell_width = 1

    def fit(self, pane: Pane, blocks: bool) -> None:
        self._cell_width = len(appearance(WALL, blocks)[0])
        self.height, self.width = pane.area.height, pane.area.width // self._cell_width
        self.scroll(0, 0)

    def scroll(self, down: int, right: int) -> None:
        self.top = max(0, min(self.top + down, self.maze.rows + 2 - self.height))
        self.left = max(0, min(self.left + right, self.maze.stride - self.width))

    def centre_on(self, position: int) -> None:
        row, column = self.maze.coordinates(position)
        self.scroll(row - self.height // 2 - self.top, column - self.width // 2 - self.left)

    def centre_on_click(self, row: int, column: int) -> None:
        """Scroll the clicked cell to the middle. The place counts from inside the box."""
        self.scroll(row - self.height // 2, column // self._cell_width - self.width // 2)

    def follow(self, position: int) -> None:
        """Centre on a position if it is out of view."""
        row, column = self.maze.coordinates(position)
        if not (0 <= row - self.top < self.height and 0 <= column - self.left < self.width):
            self.centre_on(position)

    def draw(self, pane: Pane, searcher: Searcher | None, blocks: bool) -> None:
        maze = self.maze
        marks = searcher.marks if searcher else self._clean_marks
        bottom, right = min(self.top + self.height, maze.rows + 2), min(self.left + self.width, maze.stride)
        rows = {
            row: marks[maze.position(row, self.left) : maze.position(row, right)] for row in range(self.top, bottom)
        }
        if searcher and not searcher.finished:
            overlay = dict.fromkeys(islice(searcher.unmarked_trail(), _LONGEST_TRAIL), PATH) | {searcher.here: SEARCHER}
            for position, mark in overlay.items():
                row, column = maze.coordinates(position)
                if row in rows and self.left <= column < right and marks[position] != START:
                    rows[row][column - self.left] = mark
        for line, cells in enumerate(rows.values()):
            column = 0
            for mark, run in groupby(cells):
                glyph, style = appearance(mark, blocks)
                text = glyph * len(list(run))
                pane.put(line, column, text, style)
                column += len(text)
        self._draw_title(pane, bottom, right)

    def _draw_title(self, pane: Pane, bottom: int, right: int) -> None:
        """Write the maze's name and size on its box and, if there is room, the cells that are in view."""
        maze = self.maze
        shown = ""
        if (bottom - self.top) * (right - self.left) < len(maze.cells):
            first = f"({max(1, self.top)},{max(1, self.left)})"
            shown = f" {first}-({min(maze.rows, bottom - 1)},{min(maze.columns, right - 1)}) "
        size = f" {maze.rows}x{maze.columns}"
        room = pane.area.width - len(size) - 4
        if room - len(shown) > min(len(self.name), 10):
            room -= len(shown) + 1
            pane.put(-1, pane.area.width - len(shown) - 1, shown)
        pane.title(tail(self.name, room) + size)
