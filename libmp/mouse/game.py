"""The maze program as its library routines see it, and the library's versions of its helper routines."""

import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from ctypes import c_int16, c_uint16
from typing import ClassVar, cast

from emu.events import Event
from emu.host.library import Continuation, call
from emu.pc.device import MILLISECOND
from emu.pc.machine import Machine
from emu.pc.video import GRAPHICS_MEMORY, GRAPHICS_MODE, TEXT_MEMORY
from emu.x86.addresses import little_endian
from libmp import Guest, Routine
from libmp.assignment.routines import FRAME, Variable, machine_routine
from libmp.maze.board import MAZESIZE, STEPS

MAX_DEPTH = 9  # of the farthest cell that the 3D view shows
_LISTING_ORDER = (  # the original's; any other routine follows
    *("ShowMaze", "ShowMode", "Adv", "AutoAdv", "AutoSolve", "UpdateTextScreen"),
    *("DrawTrap", "DrawBox", "DrawFloorCeiling", "DrawSides", "DrawBackWall"),
)


class Game(Guest):
    """A running maze program, with its maze and its mouse."""

    variables: ClassVar = {
        "_MAZE": Variable(bytes(MAZESIZE), is_essential=True),
        "_POS": Variable(bytes(2), holds_words=True, is_essential=True),
        "Movement": Variable(struct.pack("<4h", *STEPS), holds_words=True),
        "mazemode": Variable(b"\0"),
        "mazedelay": Variable(b"\x10"),
        "VidMode": Variable(b"\0"),
        "View3d": Variable(bytes(MAX_DEPTH + 1)),
        "Side3d": Variable(bytes(MAX_DEPTH + 1)),
    }

    def __init__(self, machine: Machine, assigned: Sequence[Routine]) -> None:
        super().__init__(machine, assigned)
        self.moved = Event[[int]]()  # the library has written _POS
        self._maze, self._pos, movement = (self.addresses.get(name, 0) for name in ("_MAZE", "_POS", "Movement"))
        # Views of the guest's memory, which are several times quicker than assembling bytes
        self._position = c_uint16.from_buffer(self.memory, self._pos)
        self.steps = cast(Sequence[int], (c_int16 * 4).from_buffer(self.memory, movement))

    def isolate(self) -> None:
        self.steps = STEPS  # and not the submission's Movement
        for variable in ("mazemode", "VidMode"):
            self.set_byte(variable, 0, 0)

    def point_segments(self, routine: Routine | None) -> None:
        """Set DS and ES as the key loop has them. A 3D routine gets its video mode too."""
        super().point_segments(routine)
        video = self.machine.video
        if routine and FRAME in routine.writes and not video.graphics:
            video.set_mode(GRAPHICS_MODE)
            self.set_byte("VidMode", 0, 1)
        self.regs.es = (GRAPHICS_MEMORY if video.graphics else TEXT_MEMORY) >> 4

    def follow(self, on_move: Callable[[int], None]) -> ExitStack:
        """Call `on_move` with each value that the program or the library is about to store in _POS."""

        def on_write(address: int, size: int, value: int) -> None:
            window = self.memory[self._pos - 3 : self._pos + 10]
            at = address - self._pos + 3
            window[at : at + size] = little_endian(value, size)
            on_move(window[3] | window[4] << 8)

        following = self.cpu.on_write(range(self._pos, self._pos + 2), on_write)
        following.enter_context(self.moved.subscribe(on_move))
        return following

    @property
    def maze(self) -> bytes:
        return bytes(self.memory[self._maze : self._maze + MAZESIZE])

    @maze.setter
    def maze(self, cells: bytes) -> None:
        self.memory[self._maze : self._maze + MAZESIZE] = cells

    @property
    def position(self) -> int:
        return self._position.value

    @position.setter
    def position(self, position: int) -> None:
        self._position.value = position
        if self.moved.observers:  # asking first keeps LibAdv cheap
            self.moved.emit(position)

    def cell(self, position: int) -> int:
        return self.memory[self._maze + position]

    def mark(self, position: int, value: int) -> None:
        self.memory[self._maze + position] = value

    def neighbour(self, position: int, heading: int) -> int:
        """Return the position one step on, as the program's own Movement table has it."""
        return position + self.steps[heading & 3] & 0xFFFF


@machine_routine("Delay")
def delay(game: Game) -> None:
    """Wait 2 ms for each unit of mazedelay."""
    game.machine.clock.sleep(2 * MILLISECOND * game.byte("mazedelay"))


@machine_routine("UpdateScreen", inputs={"si": "old position", "di": "new position", "al": "heading"})
def update_screen(game: Game) -> Continuation:
    """Show a move, through UpdateTextScreen or UpdateGrScreen as VidMode says."""
    return (call("UpdateGrScreen" if game.byte("VidMode") else "UpdateTextScreen"),)


def _rank(name: str) -> int:
    return (*_LISTING_ORDER, name).index(name)


@machine_routine("ShowLibUse")
def show_lib_use(game: Game) -> None:
    """Clear the screen and list the library routines that have run."""
    used = [f"-{name} " for name in sorted(game.library_calls(), key=_rank)] or ["(All Original Code)"]
    game.machine.video.set_mode(3)
    game.machine.console.write("\r\n".join(["LIBMP4 Calls: ", *used, "", ""]).encode())
