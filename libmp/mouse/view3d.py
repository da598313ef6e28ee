"""MP5: the mouse's-eye view, in mode 13h."""

from emu.host.library import Call, Continuation, call
from emu.pc.video import GRAPHICS_MEMORY, GRAPHICS_MEMORY_SIZE, WIDTH
from libmp.assignment.routines import FRAME, machine_routine
from libmp.maze.board import DECPOS, ENDPOS, FINPOS, LEFT, RIGHT, VISPOS, WALL
from libmp.mouse.game import MAX_DEPTH, Game

LEFT_WALL, RIGHT_WALL = 0x80, 0x40  # bits of Side3d

# Half the width, and the height, of each depth's near edge
_SIZES = 160, 140, 110, 86, 66, 50, 36, 24, 14, 6, 2
_CENTRE = 160
_ROWS_BEFORE_REPEAT = 1024  # rows this far apart wrap onto each other
_COLUMNS_BEFORE_REPEAT = 64  # and so many columns of that height cover the whole segment
_RUN_WORK, _ROW_PIXELS_PER_UNIT, _COLUMN_PIXELS_PER_UNIT = 12, 1000, 50  # see `Machine.charge`
_DEPTH_WORK = 60
_CEILING, _SIDE_WALL, _FLOOR, _FACING_WALL = 1, 4, 8, 12
_CROSS_COLOURS = {ENDPOS: 14, DECPOS: 1, VISPOS: 2, FINPOS: 4}
_SHAPE = {"dx": "320 * y + x", "cx": "width", "bx": "height", "al": "colour"}
_DEPTH = {"si": "depth"}


def _fill(game: Game, first: int, count: int, step: int, colour: int) -> None:
    """Paint a row or a column, wrapping within the segment as a 16-bit offset does."""
    while count > 0:
        first %= GRAPHICS_MEMORY_SIZE
        run = min(count, (GRAPHICS_MEMORY_SIZE - 1 - first) // step + 1)
        start = GRAPHICS_MEMORY + first
        game.memory[start : start + (run - 1) * step + 1 : step] = bytes((colour,)) * run
        game.machine.charge(_RUN_WORK + run // (_ROW_PIXELS_PER_UNIT if step == 1 else _COLUMN_PIXELS_PER_UNIT))
        first, count = first + run * step, count - run


def _rectangle(game: Game, corner: int, width: int, height: int, colour: int) -> None:
    height = min(height, _ROWS_BEFORE_REPEAT)
    if width < height:
        for x in range(width):
            _fill(game, corner + x, height, WIDTH, colour)
    else:
        for y in range(height):
            _fill(game, corner + y * WIDTH, width, 1, colour)


@machine_routine("DrawBox", inputs=_SHAPE, writes=(FRAME,))
def draw_box(game: Game) -> None:
    """Fill a rectangle, given its top left pixel."""
    regs = game.regs
    _rectangle(game, regs.dx, regs.cx, regs.bx, regs.al)


@machine_routine("DrawTrap", inputs={**_SHAPE, "ah": "0 for left, else right"}, writes=(FRAME,))
def draw_trap(game: Game) -> None:
    """Fill a side wall: a trapezoid whose rows widen by two pixels, up to the width, and narrow again."""
    regs = game.regs
    corner, height, colour, is_right = regs.dx, regs.bx, regs.al, regs.ah
    width = min(regs.cx, height + 1)
    if height >= _ROWS_BEFORE_REPEAT + _COLUMNS_BEFORE_REPEAT:
        width = min(width, _COLUMNS_BEFORE_REPEAT)
    for x in range(width):  # column x starts x // 2 rows in, and ends as far from the bottom
        inset = x // 2
        top = corner + inset * WIDTH + (1 - x if is_right else x)
        _fill(game, top, min(height - 2 * inset, _ROWS_BEFORE_REPEAT), WIDTH, colour)


def _depth(game: Game) -> int:
    return int(min(game.regs.si, MAX_DEPTH))


def _top(depth: int) -> int:
    """Return the y of the top of a depth's near edge."""
    return (_CENTRE - _SIZES[depth]) // 2


def _box(x: int, y: int, width: int, height: int, colour: int) -> Call:
    return call("DrawBox", dx=y * WIDTH + x, cx=width, bx=height, al=colour)


@machine_routine("DrawBackWall", inputs=_DEPTH, writes=(FRAME,))
def draw_back_wall(game: Game) -> Continuation:
    """Draw the wall that closes the far end of the cell at this depth."""
    far = _depth(game) + 1
    return (_box(_CENTRE - _SIZES[far], _top(far), 2 * _SIZES[far], _SIZES[far], _FACING_WALL),)


@machine_routine("DrawSides", inputs=_DEPTH, writes=(FRAME,))
def draw_sides(game: Game) -> Continuation:
    """Draw a wall or an opening on each side of the cell at this depth, as Side3d says."""
    depth = _depth(game)
    walls = game.byte("Side3d", depth)
    near, far = _SIZES[depth : depth + 2]

    def wall(x: int, is_right: int) -> Call:
        return call("DrawTrap", dx=_top(depth) * WIDTH + x, cx=near - far, bx=near, al=_SIDE_WALL, ah=is_right)

    def opening(x: int) -> Call:
        return _box(x, _top(depth + 1), near - far, far, _FACING_WALL)

    return (
        wall(_CENTRE - near, 0) if walls & LEFT_WALL else opening(_CENTRE - near),
        wall(_CENTRE + near - 2, 1) if walls & RIGHT_WALL else opening(_CENTRE + far),
    )


@machine_routine("DrawFloorCeiling", inputs=_DEPTH, writes=(FRAME,))
def draw_floor_ceiling(game: Game) -> Continuation:
    """Draw the floor and ceiling of the cell at this depth, and a cross if View3d has a junction or the exit."""
    depth = _depth(game)
    cell = game.byte("View3d", depth)
    near, far = _SIZES[depth : depth + 2]
    thickness, floor = (near - far) // 2, _top(depth + 1) + far

    def cross(game: Game) -> None:
        # Not through DrawBox, whose contract leaves out odd widths.
        _fill(game, floor * WIDTH + _CENTRE, thickness & ~1, WIDTH, _CROSS_COLOURS[cell])
        _fill(game, (floor + thickness // 2) * WIDTH + _CENTRE - near // 2, near, 1, _CROSS_COLOURS[cell])

    boxes = (
        _box(_CENTRE - near, floor, 2 * near, thickness, _FLOOR),
        _box(_CENTRE - near, _top(depth), 2 * near, thickness, _CEILING),
    )
    return (*boxes, cross) if cell in _CROSS_COLOURS else boxes


@machine_routine("DrawGrScreen", inputs={"si": "depth of the farthest cell"}, writes=(FRAME,))
def draw_gr_screen(game: Game) -> Continuation:
    """Draw the whole view from View3d and Side3d, from the back wall forwards."""
    farthest = _depth(game)
    layers = [call(name, si=depth) for depth in range(farthest, -1, -1) for name in ("DrawFloorCeiling", "DrawSides")]
    return call("DrawBackWall", si=farthest), *layers


@machine_routine(
    "UpdateGrScreen",
    inputs={"di": "position", "al": "heading"},
    writes=("View3d", "Side3d", FRAME),
)
def update_gr_screen(game: Game) -> Continuation:
    """Fill View3d and Side3d with the cells straight ahead, then draw them."""
    position, heading = game.regs.di, game.regs.al
    for depth in range(MAX_DEPTH + 1):
        game.machine.charge(_DEPTH_WORK)
        walls = 0
        for turn, wall in ((LEFT, LEFT_WALL), (RIGHT, RIGHT_WALL)):
            if game.cell(game.neighbour(position, heading + turn)) == WALL:
                walls |= wall
        game.set_byte("View3d", depth, game.cell(position))
        game.set_byte("Side3d", depth, walls)
        position = game.neighbour(position, heading)
        if game.cell(position) == WALL:
            break
    return (call("DrawGrScreen", si=depth),)
