"""Draws the bottom of the screen: both searches' statistics, and under them the path."""

from libmp.search.report import path_pieces
from libmp.search.screen.curses_screen import Pane, Style
from libmp.search.searcher import Searcher

_LABEL = "Path: "
_SCROLL_HINT = "PgUp PgDn Tab"


class Results:
    """The statistics of the searches so far, and how far the path is scrolled."""

    def __init__(self) -> None:
        self.statistics: dict[str, list[str]] = {}  # by the search's title
        self.enlarged = False
        self._first_line = 0
        self._page = 1

    def scroll(self, lines: int = 0, pages: int = 0) -> None:
        self._first_line = max(0, self._first_line + lines + pages * self._page)

    def toggle_size(self) -> None:
        self.enlarged = not self.enlarged

    def rewind(self) -> None:
        self._first_line, self.enlarged = 0, False

    def draw_statistics(self, pane: Pane) -> None:
        """Draw both searches' figures on one line, dropping figures from the end until they fit."""
        searches = sorted(self.statistics.items(), reverse=True)
        for kept in range(max(map(len, self.statistics.values()), default=0), 0, -1):
            line = " | ".join(f"{title}: {', '.join(figures[:kept])}" for title, figures in searches)
            if len(line) + 2 <= pane.area.width or kept == 1:
                pane.put(0, 0, f" {line} " if pane.area.left else line, Style.HEADING)
                return

    def draw_path(self, pane: Pane, searcher: Searcher) -> None:
        """Draw the path. Every line holds the same number of cells, so any line of a huge path is found at once."""
        maze, path, height = searcher.maze, searcher.path, pane.area.height
        widest = len(f"({maze.rows},{maze.columns})")
        per_line = max(1, (pane.area.width - len(_LABEL)) // widest)
        scrolls = len(path) > per_line * height
        hint_width = max(len(_SCROLL_HINT), len(f"{len(path)} of {len(path)}"))
        if scrolls:
            per_line = max(1, (pane.area.width - len(_LABEL) - hint_width - 1) // widest)
        self._page = height
        self._first_line = max(0, min(self._first_line, (len(path) - 1) // per_line + 1 - height))
        pane.put(0, 0, _LABEL, Style.HEADING)
        for row in range(height):
            first = (self._first_line + row) * per_line
            pane.put(row, len(_LABEL), "".join(path_pieces(maze, path[first : first + per_line])))
        if scrolls:
            last_shown = min(len(path), (self._first_line + height) * per_line)
            for row, hint in enumerate((f"{last_shown} of {len(path)}", _SCROLL_HINT)):
                pane.put(row, pane.area.width - len(hint), hint, Style.FAINT)
