"""The options that the user can set, and the dialog in which they are set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from typing import Any, NamedTuple

from libmp.search.screen.curses_screen import Pane, Style
from libmp.search.screen.dialog import Dialog
from libmp.search.searcher import DIRECTIONS, Searcher
from libmp.search.shortest import AStar, BreadthFirst

DELAYS = (0, 1 / 1000, 1 / 250, 1 / 60, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # seconds


@dataclass
class Options:
    order: str
    my_search: type[Searcher]
    colour: bool
    delay: float = 1 / 4
    blocks: bool = False


def delay_text(delay: float) -> str:
    return f"{Fraction(delay).limit_denominator()} s" if delay else "none"


class _Setting(NamedTuple):
    label: str
    field: str  # of Options
    values: Sequence[Any]
    describe: Callable[[Any], str]


_ORDERS = ["".join(order) for order in permutations(DIRECTIONS)]
_SETTINGS = (
    _Setting("Delay", "delay", DELAYS, delay_text),
    _Setting("Colour", "colour", (True, False), lambda on: "on" if on else "off"),
    _Setting("Cells", "blocks", (False, True), lambda blocks: "solid blocks" if blocks else "characters"),
    _Setting("Order", "order", _ORDERS, lambda order: " ".join(DIRECTIONS[letter] for letter in order)),
    _Setting("My Search", "my_search", (BreadthFirst, AStar), lambda algorithm: algorithm.name),
)
_CHANGES = {"left": -1, "right": 1, " ": 1}
_MOVES = {"up": -1, "down": 1, "tab": 1}


class OptionsDialog(Dialog):
    """Lists the options, and steps the chosen one through its values."""

    title = "Options"
    keys = (("Up Down", "choose"), ("Left Right", "change"), ("r l u d", "try first"), ("Enter Esc", "close"))
    height = len(_SETTINGS)
    takes_text = False

    def __init__(self, options: Options) -> None:
        self._options = options
        self._selected = 0

    def draw(self, pane: Pane) -> None:
        for row, setting in enumerate(_SETTINGS):
            value = setting.describe(getattr(self._options, setting.field))
            line = f"{setting.label:<10}< {value} >".ljust(pane.area.width)
            pane.put(row, 0, f" {line}", Style.SELECTED if row == self._selected else Style.PLAIN)

    def press(self, key: str) -> None:
        if key in _MOVES:
            self._selected = (self._selected + _MOVES[key]) % len(_SETTINGS)
        elif key in _CHANGES:
            self._change(_CHANGES[key])
        elif (letter := key.upper()) in DIRECTIONS:
            self._options.order = letter + self._options.order.replace(letter, "")
        self.done = key == "enter"

    def click(self, row: int) -> None:
        self._selected = row
        self._change(1)

    def _change(self, by: int) -> None:
        setting = _SETTINGS[self._selected]
        current = setting.values.index(getattr(self._options, setting.field))
        chosen = (current + by) % len(setting.values)
        setattr(self._options, setting.field, setting.values[chosen])
