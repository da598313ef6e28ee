"""Draws the right of the screen: the credits, the menu, and the keys that work just now."""

from libmp.search.marks import DEAD_END, GOAL, PATH, SEARCHER, SEEN, START
from libmp.search.screen.curses_screen import Pane, Style
from libmp.search.screen.dialog import Keys
from libmp.search.screen.maze_view import appearance

CREDITS = ("Mousetrap Maze Search", "by the Mousetrap authors", "CSE 331 - fall 2004")
MENU = ("Options", "Load Maze", "Search", "My Search", "Quit")

_LEGEND = {START: "start", GOAL: "goal", SEARCHER: "searcher", SEEN: "seen", PATH: "path", DEAD_END: "dead end"}


def draw_credits(pane: Pane) -> None:
    for row, line in enumerate(CREDITS):
        pane.put(row, 2, line, Style.HEADING if row == 0 else Style.PLAIN)


def draw_menu(pane: Pane, active: str | None) -> None:
    pane.title("Menu")
    for row, name in enumerate(MENU):
        pane.put(row, 0, f" {row + 1} {name}".ljust(pane.area.width), Style.SELECTED if name == active else Style.PLAIN)


def draw_help(pane: Pane, keys: Keys, blocks: bool) -> None:
    pane.title("Keys")
    column = max(len(key) for key, _ in keys) + 3
    for row, (key, effect) in enumerate(keys):
        pane.put(row, 1, key, Style.HEADING)
        pane.put(row, column, effect)
    top = pane.area.height - len(_LEGEND) // 2
    if top >= len(keys):
        _draw_legend(pane, top, blocks)


def _draw_legend(pane: Pane, top: int, blocks: bool) -> None:
    """Draw what each mark means, in two columns."""
    for index, (mark, meaning) in enumerate(_LEGEND.items()):
        glyph, style = appearance(mark, blocks)
        row, column = top + index // 2, 1 + index % 2 * (pane.area.width // 2)
        pane.put(row, column, glyph, style)
        pane.put(row, column + len(glyph) + 1, meaning)
