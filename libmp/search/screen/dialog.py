"""The base class of the boxes that open over the maze, and the one that asks for a cell."""

from collections.abc import Callable

from libmp.maze.ends import Cell, parse_cell
from libmp.search.screen.curses_screen import Pane, Style, tail

Keys = tuple[tuple[str, str], ...]  # each with what it does


class Dialog:
    """A box that takes the keyboard. By itself it has one line, into which the user types."""

    title: str
    keys: Keys
    label = ""  # of that line
    text = ""  # what has been typed
    height: int | None = 1  # inside the box; None is all of the maze's
    takes_text = True  # so the menu's digits are typed, not obeyed
    done = False

    def draw(self, pane: Pane) -> None:
        row, column = min(1, pane.area.height - 1), len(self.label) + 2
        pane.put(row, 1, self.label, Style.HEADING)
        pane.put(row, column, tail(self.text + "_", pane.area.width - column))

    def press(self, key: str) -> None:
        if key == "backspace":
            self.text = self.text[:-1]
        elif key == "erase-line":
            self.text = ""
        elif len(key) == 1:
            self.text += key

    def click(self, row: int) -> None:
        """Act on a click. The row counts from inside the box."""


class CellDialog(Dialog):
    """Asks for a row and a column."""

    keys = (("Enter", "move it there"), ("Esc", "close"))
    label = "Row,column:"

    def __init__(self, title: str, accept: Callable[[Cell], None]) -> None:
        self.title, self._accept = title, accept

    def press(self, key: str) -> None:
        super().press(key)
        if key == "enter":
            self.done = True
            self._accept(parse_cell(self.text))
