"""The grading cases of MP4. Each routine has a function for its single cases, and one for its calls in a row."""

from collections.abc import Iterator
from itertools import pairwise, product

from libmp import Case
from libmp.assignment.cases import Rng
from libmp.maze.board import (
    BACK,
    CELL_NAMES,
    COLUMNS,
    DECPOS,
    ENDPOS,
    FINPOS,
    HALL,
    JUNCTIONS,
    MAZESIZE,
    ROWS,
    STEPS,
    WALL,
    Board,
)
from libmp.maze.grid import reachable
from libmp.mouse.boards import (
    changed,
    dead_ends,
    drawn,
    generated,
    maze_case,
    open_headings,
    positions,
    tour,
    with_marks,
)

_CORRIDORS = {
    "a straight corridor": " ### /     / ### ",
    "a dead end": " ##/   / ##",
    "the exit ahead": " ####/   E / ####",
    "a corner": " ###/   #/ # #/## #/#   ",
    "adjacent junctions": " # ##/     /# # #",
    "bends and a dead end": " #   /   # / ### /##   ",
    "a loop": "#   /  # /#   ",
    "the exit round a corner": " ###/    / ## /#E  ",
    "a room": "    /    /    ",
}
_PUZZLES = {
    "a corridor to the exit": "S  E",
    "a bend before the exit": "S  /## /E  ",
    "one junction": "#  E/# ##/S   ",
    "a crossroads": "## ##/## ##/S    /## ##/##E##",
    "the exit straight on": "## ##/S   E/## ##",
    "a branch to back out of": "S    #/## # #/E  #  /#### #/###   ",
    "adjacent junctions": "# # ##/S    E/## # #",
    "an exit in mid-corridor": "S  E  /# ### /# ##  ",
    "a loop": "S     /# ### /#     /### ##/E   ##",
    "an exit inside a ring": "S      /# #### /# # E# /# # ## /#      ",
    "two ways between junctions": "##   ####/S  #     /##   # ##/######  E",
    "a room": "S    #/#    #/#    #/### ##/E   ##",
    "no way out": "# #/S  /# #",
    "no way out, with a loop": "S    /# # #/#    /## ##",
    "no way out of a room": "S    /#    /#    /#    ",
}
_TWO_PARTS = (  # the exit can be reached from the left one alone
    "S    ## # #/# # ##     /# #  ### ##/### ###   #/E    ### ##",
    "S    ##    /# ## ### # /#    ###   /## ###### #/E   ####   ",
)
_SEALED = {"a sealed ring": "S  / # /   ", "a sealed corridor": "S   "}


def adv(rng: Rng) -> Iterator[Case]:
    corners = [COLUMNS * row + column for row in (2, ROWS - 3) for column in (2, COLUMNS - 3)]
    floors = (HALL, *JUNCTIONS, ENDPOS)
    for underfoot, ahead, heading in product(floors, (HALL, WALL, *JUNCTIONS, ENDPOS), range(4)):
        start = rng.pick([*corners, *[COLUMNS * rng.roll(2, ROWS - 3) + rng.roll(2, COLUMNS - 3)] * 8])
        # The other sides are the opposite of the one ahead, so that looking the wrong way shows.
        around = {start + step: WALL if ahead != WALL else HALL for step in STEPS}
        cells = around | {start: underfoot, start + STEPS[heading]: ahead}
        title = f"on {CELL_NAMES[underfoot]}, with {CELL_NAMES[ahead]} ahead"
        yield maze_case(title, changed(Board(bytes(MAZESIZE), start), cells), {"al": heading})


def adv_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield a walk round a small maze and over its exit, with bumps on the way."""
    board = with_marks(drawn("S  #/# ##/#  E", rng), rng)
    series = []
    for here, there in pairwise(tour(board.cells, board.start)):
        ways = open_headings(board.cells, here)
        walls = [heading for heading in range(4) if heading not in ways]
        for heading in [*rng.some(walls, 1 + here % 2), STEPS.index(there - here)]:
            ahead = CELL_NAMES[board.cells[here + STEPS[heading]]]
            series.append(maze_case(f"a walk, with {ahead} ahead", board._replace(start=here), {"al": heading}))
    yield series


def _departures(board: Board) -> list[tuple[int, int]]:
    """Return each start and heading from which AutoAdv may be called: every junction and dead end, every way."""
    return list(product([*positions(board, *JUNCTIONS), *dead_ends(board)], range(4)))


def _open_departures(board: Board) -> list[tuple[int, int]]:
    return [(start, heading) for start, heading in _departures(board) if heading in open_headings(board.cells, start)]


def auto_adv(rng: Rng) -> Iterator[Case]:
    for title, picture in _CORRIDORS.items():
        for marked in (False, True, True):
            board = with_marks(drawn(picture, rng), rng) if marked else drawn(picture, rng)
            for start, heading in rng.some(_departures(board), 5) if marked else _open_departures(board)[:6]:
                yield maze_case(title, board._replace(start=start), {"al": heading})
    for rows, columns, style, count in [(9, 15, "looped", 25), (23, 79, "rooms", 15), (23, 79, "perfect", 15)]:
        board = with_marks(generated(rows, columns, style, rng), rng)
        for start, heading in rng.some(_departures(board), count):
            yield maze_case(f"a {style} maze", board._replace(start=start), {"al": heading})
    yield _setting_out("a very long corridor", _serpentine(rng))

    for heading in range(4):
        yield maze_case("a start in mid-corridor", drawn(" #####/   S  / #####", rng), {"al": heading}, advice=True)
    for title, picture in _SEALED.items():
        yield maze_case(title, drawn(picture, rng), {"al": rng.roll(0, 3)}, advice=True)


def auto_adv_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield one walk twice, every way out of each junction and dead end, a few into walls, and the first again."""
    board = with_marks(drawn("S   #/# # #/#   E/## ##", rng), rng)
    first = _setting_out("a small maze", board)
    ways = _open_departures(board)
    blocked = [way for way in _departures(board) if way not in ways]
    chosen = rng.some([*ways, *rng.some(blocked, 3)], len(ways) + 3)
    others = [maze_case(first.title, board._replace(start=start), {"al": heading}) for start, heading in chosen]
    yield [first, first, *others, first]


def _serpentine(rng: Rng) -> Board:
    """Return a corridor of more than 255 steps, in case a byte counts them."""
    rows = [" " * 64, "#" * 63 + " ", " " * 64, " " + "#" * 63, " " * 64, "#" * 63 + " ", "E" + " " * 63]
    return drawn("S" + "/".join(rows)[1:], rng)


def _comb(rng: Rng) -> Board:
    """Return a maze in which any search has more than 255 junctions open at once, each with a short dead end."""
    teeth = "# " * 35
    eastward = [f" {teeth}####", " " * 75, f"##{teeth}## ", "#" * 74 + " "]
    rows = [*eastward, *(row[::-1] for row in eastward)] * 2
    return drawn("S" + "/".join(rows)[1:], rng)


def _setting_out(title: str, board: Board) -> Case:
    """Return a case that starts in a dead end, facing the way out."""
    return maze_case(title, board, {"al": open_headings(board.cells, board.start)[0]})


def auto_solve(rng: Rng) -> Iterator[Case]:
    for title, picture in _PUZZLES.items():
        for _ in range(4):
            yield _setting_out(title, drawn(picture, rng))._replace(typical=title == "no way out, with a loop")
    sizes = [(7, 11), (9, 15)]
    for (rows, columns), style in [
        *product(sizes, ("perfect", "looped", "rooms")),
        ((23, 79), "perfect"),
        ((23, 79), "rooms"),
    ]:
        starts: list[int] = []
        while not starts:
            board = generated(rows, columns, style, rng)
            starts = dead_ends(board)
        board = board._replace(start=rng.pick(starts))
        yield _setting_out(f"a {style} maze", board)
        if rows < ROWS and DECPOS in board.cells:
            no_exit = changed(board, dict.fromkeys(positions(board, ENDPOS), HALL))  # it was in a corner
            yield _setting_out(f"a {style} maze with no way out", no_exit)
    yield _setting_out("a long chain of junctions with no way out", _comb(rng))

    board = drawn(_PUZZLES["one junction"], rng)
    yield maze_case(
        "a start that faces a wall", board, {"al": open_headings(board.cells, board.start)[0] ^ BACK}, advice=True
    )
    for heading in range(4):
        yield maze_case("a start in mid-corridor", drawn(" ### #/  S   / ###E#", rng), {"al": heading}, advice=True)
    for title, picture in _SEALED.items():
        yield maze_case(title, drawn(picture, rng), {"al": rng.roll(0, 3)}, advice=True)
    board = drawn(_PUZZLES["a branch to back out of"], rng)
    marked = changed(board, dict.fromkeys(positions(board, DECPOS), FINPOS))
    yield _setting_out("marks left by an earlier search", marked)._replace(advice=True)
    yield _setting_out("a key waiting", drawn(_PUZZLES["a loop"], rng))._replace(advice=True, key_waiting=True)


def auto_solve_series(rng: Rng) -> Iterator[list[Case]]:
    """Yield searches that succeed and fail in every order. Each starts with every junction blue."""
    orders = (True, True, False, False, True), (False, True, False)
    for picture, order in zip(_TWO_PARTS, orders, strict=True):
        board = drawn(picture, rng)
        with_exit = reachable(board.cells, COLUMNS, board.start)
        sealed_off = [position for position in dead_ends(board) if position not in with_exit]
        yield [
            _setting_out("a search with a way out", board)
            if solvable
            else _setting_out("a search with no way out", board._replace(start=rng.pick(sealed_off)))
            for solvable in order
        ]
