"""MP3: the routines that draw in text mode."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emu.pc.video import TEXT_MEMORY
from libmp.maze.board import MAZESIZE
from libmp.routines.declaration import routine

if TYPE_CHECKING:
    from libmp.game import Game

SCREEN = ("text screen",)
MODE_COLUMN, RATE_COLUMN = 36, 65

_CHARACTERS = b"\xdbE +++".ljust(256, b"?")  # by cell value
_ATTRIBUTES = b"\x0c\x0e\x00\x01\x02\x04".ljust(256, b"\x07")
_ARROWS = b"\x1e\x10\x1f\x11"
_SMILEY = b"\x02"
_MOUSE, _BANNER, _HELP = 0x0A, 0x1E, 0x03
_MODE_NAMES = (b" MANUAL ", b" TURBO  ", b"AUTOADV ", b"AUTOSLV ")
_HELP_ROWS = (
    b" \x18 go   \x19 back   \x1b \x1a turn   m0 manual   m1 turbo   m2 auto-advance   m3 solve",
    b" + slower   - faster   v mark junction   g 3D view   t text view   q quit",
)


def _put(game: Game, cell: int, text: bytes, attribute: int | bytes) -> None:
    start = TEXT_MEMORY + cell * 2 % 0x10000
    game.memory[start : start + 2 * len(text) : 2] = text
    game.memory[start + 1 : start + 2 * len(text) : 2] = (
        attribute if isinstance(attribute, bytes) else bytes([attribute]) * len(text)
    )


def _paint(game: Game, position: int, cells: bytes) -> None:
    _put(game, position, cells.translate(_CHARACTERS), cells.translate(_ATTRIBUTES))


@routine("ShowMaze", part="mp3", points=10, writes=SCREEN)
def show_maze(game: Game) -> None:
    """Paint the whole maze, a smiley at _POS, and two rows of key help."""
    _paint(game, 0, game.maze)
    _put(game, game.position, _SMILEY, _MOUSE)
    _put(game, MAZESIZE, b"".join(row.ljust(80) for row in _HELP_ROWS), _HELP)


@routine("ShowMode", part="mp3", points=5, writes=SCREEN)
def show_mode(game: Game) -> None:
    """Write the mode and the rate over the top wall, unless the 3D view is on."""
    if not game.byte("VidMode"):
        _put(game, MODE_COLUMN, _MODE_NAMES[game.byte("mazemode") & 3], _BANNER)
        _put(game, RATE_COLUMN, b"RATE:%3d" % game.byte("mazedelay"), _BANNER)


@routine(
    "UpdateTextScreen",
    part="mp3",
    points=7,
    inputs={"si": "old position", "di": "new position", "al": "heading"},
    writes=SCREEN,
)
def update_text_screen(game: Game) -> None:
    """Repaint the cell that the mouse left, then draw the mouse as an arrow."""
    regs = game.regs
    _paint(game, regs.si, bytes([game.cell(regs.si)]))
    _put(game, regs.di, _ARROWS[regs.al & 3 :][:1], _MOUSE)
