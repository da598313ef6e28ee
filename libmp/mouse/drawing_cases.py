"""The grading cases of MP3 and MP5. Each routine has a function for its single cases, and one for calls in a row."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

from emu.pc.video import HEIGHT, WIDTH
from libmp import Case
from libmp.assignment.cases import Rng
from libmp.maze.board import BACK, ENDPOS, HALL, JUNCTIONS, RIGHT, STEPS, WEST, Board
from libmp.mouse.boards import drawn, generated, maze_case, open_headings, positions, tour, with_marks
from libmp.mouse.game import MAX_DEPTH
from libmp.mouse.view3d import LEFT_WALL, RIGHT_WALL

_FLOORS = (HALL, ENDPOS, *JUNCTIONS)
_SIDES = (LEFT_WALL | RIGHT_WALL, 0, LEFT_WALL, RIGHT_WALL)
_DEPTHS = range(MAX_DEPTH + 1)


def _small(rng: Rng) -> Board:
    return with_marks(drawn("# # # #/S     E/# # # #", rng), rng)


def _anywhere(board: Board, rng: Rng) -> Board:
    return board._replace(start=rng.pick(list(positions(board, *_FLOORS))))


def show_maze(rng: Rng) -> Iterator[Case]:
    for _ in range(12):
        yield maze_case("a small maze", _anywhere(_small(rng), rng))
    for style in ("perfect", "looped", "rooms") * 2:
        yield maze_case(f"a {style} maze", _anywhere(with_marks(generated(23, 79, style, rng), rng), rng))


def show_maze_series(rng: Rng) -> Iterator[list[Case]]:
    board = _small(rng)
    first, *others = (maze_case("a small maze", _anywhere(with_marks(board, rng), rng)) for _ in range(4))
    yield [first, first, *others]


def _mode_and_rate(board: Board, mode: int, rate: int) -> Case:
    variables = {"mazemode": bytes([mode]), "mazedelay": bytes([rate])}
    return maze_case(f"mode {mode} at rate {rate}", board, variables=variables)


def show_mode(rng: Rng) -> Iterator[Case]:
    board = _small(rng)
    for rate, mode in product((16, 0, 1, 9, 10, 99, 100, 105, 127, 128, 200, 255, rng.roll(0, 255)), range(4)):
        yield _mode_and_rate(board, mode, rate)
    yield maze_case("the 3D view is on", board, variables={"VidMode": b"\1"})


def show_mode_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield calls in which the numbers grow shorter as well as longer, to show digits that are left over."""
    board = _small(rng)
    rates = rng.roll(100, 255), rng.roll(10, 99), rng.roll(1, 9), 0, rng.roll(100, 255), rng.roll(0, 9)
    first, *others = (_mode_and_rate(board, *pair) for pair in zip((2, 3, 1, 0, 3, 1), rates, strict=True))
    yield [first, first, *others, maze_case("the 3D view is on", board, variables={"VidMode": b"\1"}), first]


def update_text_screen(rng: Rng) -> Iterator[Case]:
    for _ in range(5):
        board = _small(rng)
        for old in positions(board, *_FLOORS):
            heading = rng.pick(open_headings(board.cells, old))
            new = old + STEPS[heading]
            yield maze_case("a step", board._replace(start=new), {"si": old, "di": new, "al": heading})
        for old, heading in zip(rng.some(positions(board, *_FLOORS), 4), range(4), strict=True):
            yield maze_case("a turn", board._replace(start=old), {"si": old, "di": old, "al": heading})
    yield maze_case("DI is not _POS", board, {"si": board.start, "di": next(positions(board, ENDPOS)), "al": WEST})


def update_text_screen_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield a walk over every kind of cell, with a turn before each step."""
    board = _small(rng)
    series = []
    for old, new in pairwise(tour(board.cells, board.start)):
        heading = STEPS.index(new - old)
        series.append(maze_case("a turn", board._replace(start=old), {"si": old, "di": old, "al": heading}))
        series.append(maze_case("a step", board._replace(start=new), {"si": old, "di": new, "al": heading}))
    yield series


def _shape(rng: Rng, width: int, height: int, margin: int = 0) -> dict[str, int]:
    x, y = rng.roll(margin, WIDTH - max(width, 2)), rng.roll(0, HEIGHT - max(height, 1))
    return {"dx": y * WIDTH + x, "cx": width, "bx": height, "al": rng.roll(1, 255)}


def _there_and_back(calls: list[Case]) -> list[Case]:
    """Return the first call twice, and then each both after and before its neighbours."""
    return [calls[0], *calls, *reversed(calls[:-1])]


def _box(board: Board, rng: Rng, width: int, height: int) -> Case:
    return maze_case(f"a box {width} wide and {height} high", board, _shape(rng, width, height))


def draw_box(rng: Rng) -> Iterator[Case]:
    board = _small(rng)
    sizes = [(2, 1), (4, 2), (2, 5), (6, 3), (0, 4), (4, 0), (40, 40), (256, 2), (WIDTH, 10), (WIDTH, HEIGHT)]
    for width, height in sizes + [(2 * rng.roll(1, 60), rng.roll(1, 60)) for _ in range(15)]:
        yield _box(board, rng, width, height)


def draw_box_series(rng: Rng) -> Iterator[list[Case]]:
    board = _small(rng)
    yield _there_and_back([_box(board, rng, *size) for size in [(40, 30), (6, 3), (0, 4), (4, 0), (2, 9)]])


def _trapezoid(board: Board, rng: Rng, width: int, height: int, side: str) -> Case:
    shape, any_but_0 = _shape(rng, width, height, margin=width), rng.pick((1, 1, 2, 0x80, 0xFF))
    inputs = shape | {"ah": any_but_0 if side == "right" else 0}
    return maze_case(f"a {side} trapezoid {width} wide and {height} high", board, inputs)


def draw_trap(rng: Rng) -> Iterator[Case]:
    board = _small(rng)
    sizes = [(4, 6), (4, 4), (6, 8), (8, 14), (20, 160), (30, 140), (40, 80)]
    sizes += [(width := 2 * rng.roll(2, 20), width + 2 * rng.roll(0, 30)) for _ in range(7)]
    for (width, height), side in product(sizes, ("left", "right")):
        yield _trapezoid(board, rng, width, height, side)


def draw_trap_series(rng: Rng) -> Iterator[list[Case]]:
    board = _small(rng)
    shapes = [(8, 14, "left"), (20, 60, "right"), (4, 4, "right"), (6, 8, "left")]
    yield _there_and_back([_trapezoid(board, rng, *shape) for shape in shapes])


def _view(rng: Rng, depth: int, floor: int | None = None, sides: int | None = None) -> dict[str, bytes]:
    """Return View3d and Side3d, with the given values at `depth`, and random ones elsewhere."""
    return {
        name: bytes(fixed if at == depth and fixed is not None else rng.pick(choices) for at in _DEPTHS)
        for name, fixed, choices in [("View3d", floor, _FLOORS), ("Side3d", sides, _SIDES)]
    }


def draw_back_wall(rng: Rng) -> Iterator[Case]:
    for depth in reversed(_DEPTHS):
        yield maze_case(f"depth {depth}", _small(rng), {"si": depth}, _view(rng, depth))


def depth_series(rng: Rng) -> Iterator[list[Case]]:
    board = _small(rng)
    depths = rng.roll(1, MAX_DEPTH - 1), MAX_DEPTH, 0
    yield _there_and_back([maze_case(f"depth {depth}", board, {"si": depth}, _view(rng, depth)) for depth in depths])


def _sides(board: Board, rng: Rng, depth: int, sides: int) -> Case:
    return maze_case(f"depth {depth}, Side3d holds {sides:02X}h", board, {"si": depth}, _view(rng, depth, sides=sides))


def draw_sides(rng: Rng) -> Iterator[Case]:
    board = _small(rng)
    for depth, sides in product(reversed(_DEPTHS), _SIDES):
        yield _sides(board, rng, depth, sides)


def draw_sides_series(rng: Rng) -> Iterator[list[Case]]:
    board, (one, other) = _small(rng), rng.some(_DEPTHS, 2)
    calls = [_sides(board, rng, one, sides) for sides in _SIDES]
    yield _there_and_back([*calls, _sides(board, rng, other, _SIDES[-1])])


def _floor(board: Board, rng: Rng, depth: int, floor: int) -> Case:
    return maze_case(f"depth {depth}, View3d holds {floor}", board, {"si": depth}, _view(rng, depth, floor))


def draw_floor_ceiling(rng: Rng) -> Iterator[Case]:
    board = _small(rng)
    for floor, depth in product(_FLOORS, reversed(_DEPTHS)):
        yield _floor(board, rng, depth, floor)


def draw_floor_ceiling_series(rng: Rng) -> Iterator[list[Case]]:
    board, (one, other) = _small(rng), rng.some(_DEPTHS[:-2], 2)  # the farthest crosses are too small to tell
    calls = [_floor(board, rng, one, floor) for floor in _FLOORS]
    yield _there_and_back([*calls, _floor(board, rng, other, _FLOORS[-1])])


def draw_gr_screen(rng: Rng) -> Iterator[Case]:
    for depth in _DEPTHS:
        yield maze_case(f"the farthest cell at depth {depth}", _small(rng), {"si": depth}, _view(rng, depth))


def _looking(rng: Rng, title: str, board: Board, heading: int) -> Case:
    return maze_case(title, board, {"di": board.start, "al": heading}, _view(rng, 0))


def update_gr_screen(rng: Rng) -> Iterator[Case]:
    looking = partial(_looking, rng)
    for heading in range(4):
        yield looking("a short corridor", _small(rng), heading)
    for length in (9, 10, 11, 14):
        board = with_marks(drawn(f"{'# ##' * 4}/{'S  E'.ljust(length).ljust(16, '#')}/{'## #' * 4}", rng), rng)
        yield looking(f"a corridor of {length} cells", board, open_headings(board.cells, board.start)[0])
    board = with_marks(generated(15, 41, "rooms", rng), rng)
    for heading in (*range(4), *range(4), *range(4)):
        yield looking("a maze with rooms", _anywhere(board, rng), heading)
    board = _small(rng)
    at_the_exit = board._replace(start=next(positions(board, ENDPOS)))
    inputs = {"di": board.start, "al": open_headings(board.cells, board.start)[0]}
    yield maze_case("DI is not _POS", at_the_exit, inputs, _view(rng, 0))


def update_gr_screen_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield a long view, a wall, the long view with other marks, and a short view from farther on."""
    board = with_marks(drawn("# ## ## ## #/S          E/## ## ## ###", rng), rng)
    heading = open_headings(board.cells, board.start)[0]
    farther = board._replace(start=board.start + 4 * STEPS[heading])
    views = [
        (board, heading),
        (board, heading + RIGHT & 3),
        (with_marks(board, rng), heading),
        (farther, heading ^ BACK),
    ]
    yield _there_and_back([_looking(rng, "a corridor", *view) for view in views])
