"""MP3: the routines that draw in text mode."""

from emu.pc.video import TEXT_MEMORY
from libmp.assignment.routines import TEXT_SCREEN, machine_routine
from libmp.maze.board import MAZESIZE
from libmp.mouse.game import Game

MODE_COLUMN, RATE_COLUMN = 36, 65

_PUT_WORK, _BYTES_PER_UNIT = 30, 20  # see `Machine.charge`
_CHARACTERS = b"\xdbE +++".ljust(256, b"?")  # by cell value
_ATTRIBUTES = b"\x0c\x0e\x00\x01\x02\x04".ljust(256, b"\x07")
_ARROWS = b"\x1e\x10\x1f\x11"
_SMILEY = 0x02
_MOUSE, _BANNER, _HELP = b"\x0a", b"\x1e", b"\x03"
_MODE_NAMES = (b" MANUAL ", b" TURBO  ", b"AUTOADV ", b"AUTOSLV ")
_HELP_ROWS = (
    b" \x18 go   \x19 back   \x1b \x1a turn   q quit",
    b" To watch the mouse solve the maze, press m, 3 and \x18",
)


def _cells(text: bytes, attributes: bytes) -> bytearray:
    cells = bytearray(2 * len(text))
    cells[::2], cells[1::2] = text, attributes.ljust(len(text), attributes[:1])
    return cells


def _floor(values: bytes) -> bytearray:
    return _cells(values.translate(_CHARACTERS), values.translate(_ATTRIBUTES))


def maze_cells(maze: bytes, position: int, heading: int | None) -> bytes:
    """Return the maze as screen cells. With no heading, the mouse is a smiley."""
    cells = _floor(maze)
    if position < MAZESIZE:
        cells[2 * position : 2 * position + 2] = _mouse(heading)
    return bytes(cells)


def _mouse(heading: int | None) -> bytes:
    return bytes([_SMILEY if heading is None else _ARROWS[heading & 3]]) + _MOUSE


def _put(game: Game, position: int, cells: bytes | bytearray) -> None:
    start = TEXT_MEMORY + position * 2 % 0x10000
    game.memory[start : start + len(cells)] = cells
    game.machine.charge(_PUT_WORK + len(cells) // _BYTES_PER_UNIT)


@machine_routine("ShowMaze", writes=(TEXT_SCREEN,))
def show_maze(game: Game) -> None:
    """Paint the whole maze, a smiley at _POS, and two rows of key help."""
    _put(game, 0, maze_cells(game.maze, game.position, None))
    _put(game, MAZESIZE, _cells(b"".join(row.ljust(80) for row in _HELP_ROWS), _HELP))


@machine_routine("ShowMode", writes=(TEXT_SCREEN,))
def show_mode(game: Game) -> None:
    """Write the mode and the rate over the top wall, unless the 3D view is on."""
    if not game.byte("VidMode"):
        _put(game, MODE_COLUMN, _cells(_MODE_NAMES[game.byte("mazemode") & 3], _BANNER))
        _put(game, RATE_COLUMN, _cells(b"RATE:%3d" % game.byte("mazedelay"), _BANNER))


@machine_routine(
    "UpdateTextScreen",
    inputs={"si": "old position", "di": "new position", "al": "heading"},
    writes=(TEXT_SCREEN,),
)
def update_text_screen(game: Game) -> None:
    """Repaint the cell that the mouse left, then draw the mouse as an arrow."""
    regs = game.regs
    _put(game, regs.si, _floor(bytes([game.cell(regs.si)])))
    _put(game, regs.di, _mouse(regs.al))
