"""Works out where each part of the screen goes."""

from typing import NamedTuple

MIN_ROWS, MIN_COLUMNS = 12, 60

_SIDE_WIDTH = 27
_CREDITS_HEIGHT, _MENU_HEIGHT = 3, 7
_MENU_END = _CREDITS_HEIGHT + _MENU_HEIGHT
_FULL_MAZE_HEIGHT = 22  # twenty rows and a box


class Area(NamedTuple):
    """A rectangle on the screen, in rows and columns."""

    top: int
    left: int
    height: int
    width: int

    @property
    def inside(self) -> "Area":
        """Return what a box around this area leaves."""
        return Area(self.top + 1, self.left + 1, self.height - 2, self.width - 2)

    def holds(self, row: int, column: int) -> bool:
        return 0 <= row - self.top < self.height and 0 <= column - self.left < self.width


class Layout(NamedTuple):
    maze: Area
    credits: Area
    menu: Area
    help: Area
    statistics: Area
    results: Area


def arrange(rows: int, columns: int, results_wanted: int) -> Layout:
    """Divide the screen among its parts. The maze gives up rows if the results want more lines than usual.

    In a short terminal the statistics lie on the maze's bottom edge, so that 24 rows hold 20 of the maze.
    """
    if rows > _FULL_MAZE_HEIGHT + 3:
        statistics_rows, statistics_left = 1, 0
        usual_results = max(3, rows // 6)
    else:
        statistics_rows, statistics_left = 0, 1  # clear of the box's corner
        usual_results = max(2, rows - _FULL_MAZE_HEIGHT)
    upper = max(_MENU_END, rows - statistics_rows - max(usual_results, results_wanted))
    side = columns - _SIDE_WIDTH
    results_top = upper + statistics_rows
    return Layout(
        maze=Area(0, 0, upper, side),
        credits=Area(0, side, _CREDITS_HEIGHT, _SIDE_WIDTH),
        menu=Area(_CREDITS_HEIGHT, side, _MENU_HEIGHT, _SIDE_WIDTH),
        help=Area(_MENU_END, side, upper - _MENU_END, _SIDE_WIDTH),
        statistics=Area(results_top - 1, statistics_left, 1, columns - 2),
        results=Area(results_top, 0, rows - results_top, columns),
    )
