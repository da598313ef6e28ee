"""The dialog in which the user chooses a maze file to load."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from libmp.assets import MAZES, bundled_maze
from libmp.search.screen.curses_screen import Pane, Style, tail
from libmp.search.screen.dialog import Dialog

_LIST_TOP = 2  # under the folder and the typed name


class _Entry(NamedTuple):
    label: str
    path: Path


_BUNDLED = _Entry("[bundled mazes]", MAZES)


class FileDialog(Dialog):
    """A list of files to choose from. Typing narrows it, and a typed folder is listed in place of `folder`."""

    title, label = "Load Maze", "Name:"
    height = None
    keys = (
        ("Up Down", "choose"),
        ("Enter", "open"),
        ("Letters", "type a name"),
        ("Tab", "complete it"),
        ("Esc", "close"),
    )

    def __init__(self, folder: Path, load: Callable[[Path], None]) -> None:
        self._load = load
        self._page = 1
        self._enter(folder)

    def _enter(self, folder: Path) -> None:
        self.folder, self.text = folder.resolve(), ""
        self._list()

    def _list(self) -> None:
        """Fill the list with what matches the typed text."""
        typed_folder, typed_name = os.path.split(self.text)
        self._listed = self.folder / _expanded(typed_folder)
        self._selected = self._first = 0  # indexes into the entries; the second is at the top of the box
        self._chose, self._problem = False, ""
        self._entries: list[_Entry] = []
        if not self.text:
            self._entries.append(_Entry("../", self.folder.parent))
            if self.folder != MAZES:
                self._entries.append(_BUNDLED)
        try:
            self._entries += _matching(self._listed, typed_name)
        except OSError as error:
            self._problem = f"Cannot list it: {error.strerror}."

    def draw(self, pane: Pane) -> None:
        pane.put(0, 1, tail(str(self._listed), pane.area.width - 1), Style.FAINT)
        super().draw(pane)
        self._page = pane.area.height - _LIST_TOP
        self._first = max(self._selected - self._page + 1, min(self._first, self._selected))
        for index, entry in enumerate(self._entries[self._first : self._first + self._page], self._first):
            style = Style.SELECTED if index == self._selected else Style.PLAIN
            pane.put(_LIST_TOP + index - self._first, 0, f" {entry.label}".ljust(pane.area.width), style)
        if len(self._entries) > self._page:
            count = f" {self._selected + 1} of {len(self._entries)} "
            pane.put(-1, pane.area.width - len(count) - 1, count)
        if self._problem or not self._entries:
            pane.put(_LIST_TOP + len(self._entries), 1, self._problem or "No name here matches.", Style.ERROR)

    def press(self, key: str) -> None:
        count, page = len(self._entries), self._page
        moves = {"up": -1, "down": 1, "page-up": -page, "page-down": page, "home": -count, "end": count}
        if key in moves:
            self._selected = max(0, min(self._selected + moves[key], count - 1))
            self._chose = True
        elif key == "enter":
            self._open(self._choice())
        elif key == "tab" and self._entries and self._entries[self._selected] != _BUNDLED:
            typed_folder = self.text.removesuffix(os.path.split(self.text)[1])
            self.text = typed_folder + self._entries[self._selected].label
            self._list()
        else:
            super().press(key)
            self._list()

    def click(self, row: int) -> None:
        if row >= _LIST_TOP and (index := self._first + row - _LIST_TOP) < len(self._entries):
            self._open(self._entries[index].path)

    def _choice(self) -> Path:
        """Return the chosen path. A name typed in full wins, unless the user has gone on to choose from the list."""
        typed = self.folder / _expanded(self.text)
        if self.text and not self._chose:
            if typed.exists():
                return typed
            if not self._entries:
                return bundled_maze(Path(self.text)) or typed
        return self._entries[self._selected].path if self._entries else typed

    def _open(self, path: Path) -> None:
        if path.is_dir():
            self._enter(path)
        else:
            self.done = True
            self._load(path)


def _matching(folder: Path, typed: str) -> list[_Entry]:
    """List what matches the typed text. Folders come first. Hidden names are listed once their dot is typed."""
    with os.scandir(folder) as items:
        found = sorted(
            (not os.path.isdir(item), item.name.lower(), item.name)  # noqa: PTH112 (a bad link must not raise)
            for item in items
            if item.name.lower().startswith(typed.lower()) and (typed or not item.name.startswith("."))
        )
    return [_Entry(name if is_file else f"{name}/", folder / name) for is_file, _, name in found]


def _expanded(typed: str) -> Path:
    with suppress(RuntimeError):  # ~name, where there is no such user
        return Path(typed).expanduser()
    return Path(typed)
