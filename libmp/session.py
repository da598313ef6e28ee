"""A launch of a maze program: its status strip, swap keys and results."""

from collections.abc import Iterable
from typing import Any

from emu.cpu import NEVER
from emu.errors import UserError
from emu.faults import Fault
from emu.machine import Stop
from emu.session import Session, Span
from libmp.game import Game
from libmp.maze.board import COLUMNS, ENDPOS, HEADING_NAMES, MAZESIZE, Board
from libmp.routines import COURSE_ROUTINES
from libmp.tracker import Tracker

_KEY, _NAME, _ASSEMBLY, _LIBRARY = 0x87, 0x8F, 0x8A, 0x8E
_PAGE_KEY = "f8"


def _of_part(*parts: str) -> list[str]:
    return [name for part in parts for name, routine in COURSE_ROUTINES.items() if routine.part == part]


_PAGES = {"3D routines": _of_part("mp4", "mp3"), "the others": _of_part("mp5")}  # by what F8 leads to


class MazeSession(Session):
    def __init__(self, game: Game, board: Board, library: Iterable[str], record_path: bool = False) -> None:
        self.game = game
        self._solvable = board.solvable
        self._page = 0
        _check_room(game)
        game.load(board)
        # The handout's key loop draws from SI and DI before it has set them.
        game.regs.si = game.regs.di = board.start
        game.machine.typist.patient = True  # AutoSolve polls the keyboard, and is not waiting
        for name in library:
            game.swap(name, to_library=True)
        self.tracker = game.machine.plug(Tracker(game, record_path))
        super().__init__(game.machine)

    def status_rows(self) -> list[list[Span]]:
        other_page, names = list(_PAGES.items())[self._page]
        rows: list[list[Span]] = [[], []]
        for index, name in enumerate(names):
            supplier = ("lib ", _LIBRARY) if self._runs_library(name) else ("asm ", _ASSEMBLY)
            rows[index >= (len(names) + 1) // 2] += [(f" F{index + 1} ", _KEY), (f"{name} ", _NAME), supplier]
        rows[self._page].append((f" F8 {other_page}" if self._page == 0 else " F8 back", _KEY))
        return rows

    def _runs_library(self, name: str) -> bool:
        """Also true of a starter's stub, which is assembly only in name."""
        entry, twin = self.game.entries[name], self.machine.program.source_map.find(f"Lib{name}")
        calls_twin = twin and (entry + 3 + self.machine.cpu.word(entry + 1) - twin.address) % 0x10000 == 0
        return self.game.uses_library(name) or bool(calls_twin and self.machine.memory[entry] in b"\xe8\xe9")

    def hotkey(self, name: str) -> bool:
        routines = {f"f{index}": routine for index, routine in enumerate(list(_PAGES.values())[self._page], 1)}
        if name == _PAGE_KEY:
            self._page ^= 1
        elif name in routines:
            self.game.swap(routines[name], to_library=not self.game.uses_library(routines[name]))
        return name == _PAGE_KEY or name in routines

    def news(self) -> str:
        game, blocked = self.game, self.machine.blocked
        if game.position < MAZESIZE and game.cell(game.position) == ENDPOS:
            return "The mouse has reached the exit.  F9 starts again, q quits."
        if not self._solvable and self.tracker.calls["AutoSolve"] and blocked and blocked.until == NEVER:
            return "There is no way out of this maze.  F9 starts again, q quits."
        return ""

    def report(self, outcome: Stop | Fault) -> dict[str, Any]:
        return super().report(outcome) | {
            "path": [divmod(position, COLUMNS) for position in self.tracker.path],
            "end": divmod(self.game.position, COLUMNS),
            "facing": HEADING_NAMES[self.tracker.heading][0],
            "library_calls": self.game.library_calls(),
            "draws": self.tracker.calls["UpdateScreen"],
            "delays": self.tracker.calls["Delay"],
        }


def _check_room(game: Game) -> None:
    """Loading the maze must not overwrite whatever follows a variable that is too small."""
    source_map = game.machine.program.source_map
    for name, size in {"_MAZE": MAZESIZE, "_POS": 2}.items():
        address = game.addresses[name]
        label, line = source_map.find(name), source_map.line_at(address)
        if label and line and len(source_map.extent(label)) < size:
            message = f"{name} has room for {len(source_map.extent(label))} bytes, and needs {size}"
            raise UserError(message, line.file, line.number)
