"""Follows the mouse through a run."""

from array import array
from functools import partial

from emu.pc.device import Device
from libmp.maze.board import NORTH
from libmp.mouse.game import Game

MAX_PATH = 1_000_000  # a full search takes under 10,000 steps


class Tracker(Device):
    """Notes the mouse's heading and path, and how often the game draws and delays, for `run --json` and pictures."""

    unsaved = ("_path",)

    def __init__(self, game: Game, record_path: bool) -> None:
        super().__init__(game.machine)
        self.heading = NORTH  # as last drawn
        self.calls = dict.fromkeys(("UpdateScreen", "Delay", "AutoSolve"), 0)
        self._path = array("H", [game.position])
        self._length = 1
        self._game, self._drawn_at = game, game.position
        self._last_arrival = -1
        for name in (*self.calls, "UpdateTextScreen", "UpdateGrScreen"):
            self.cpu.on_arrival(game.entries[name], partial(self._on_call, name))
        if record_path:  # it needs a write hook, which slows every load and store
            game.follow(self._on_move)

    @property
    def path(self) -> list[int]:
        return self._path[: self._length].tolist()

    def _on_call(self, name: str) -> None:
        if name in self.calls and self.cpu.ticks != self._last_arrival:
            self._last_arrival = self.cpu.ticks
            self.calls[name] += 1
        if name.startswith("Update"):
            self.heading = self.regs.al & 3
            if self._game.position != self._drawn_at:  # in 3D, a big room looks the same from many cells
                self._drawn_at = self._game.position
                self.machine.scripted_input.note_activity()

    def _on_move(self, position: int) -> None:
        if position != self._path[self._length - 1] and self._length < MAX_PATH:
            self._path[self._length : self._length + 1] = array("H", [position])
            self._length += 1
