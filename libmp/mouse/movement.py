"""MP4: Adv, AutoAdv and AutoSolve. They move exactly as the 1996 library did, without its bugs."""

from functools import partial

from emu.host.library import Continuation, call
from libmp.assignment.routines import machine_routine
from libmp.maze.board import BACK, DECPOS, ENDPOS, FINPOS, HALL, LEFT, RIGHT, VISPOS, WALL
from libmp.mouse.game import Game

_MOVE = call("Delay"), call("Adv"), call("UpdateScreen")  # what AutoAdv calls for each move, or bump
_WALK = call("AutoAdv")
_SOLVE_TOWARDS = [call("AutoSolve", al=heading) for heading in range(4)]
_WHERE_IT_STOPPED = {"al": "final heading", "di": "final position", "si": "an earlier position"}
UNMARK = bytes.maketrans(bytes([VISPOS, FINPOS]), bytes([DECPOS, DECPOS]))
_FRAME_WORK, _SCAN_WORK = 4, 50  # see `Machine.charge`


@machine_routine(
    "Adv",
    inputs={"al": "heading"},
    outputs={"ah": "0 if it moved, 1 if a wall blocked it", "si": "old position", "di": "new position"},
    writes=("_POS",),
)
def adv(game: Game) -> None:
    """Move the mouse one cell, unless that cell is a wall."""
    regs = game.regs
    regs.si = here = game.position
    ahead = game.neighbour(here, regs.al)
    regs.ah = blocked = game.cell(ahead) == WALL
    regs.di = game.position = here if blocked else ahead


@machine_routine(
    "AutoAdv",
    inputs={"al": "heading"},
    outputs=_WHERE_IT_STOPPED,
    scratch=("ah",),
    writes=("_POS",),
)
def auto_adv(game: Game) -> Continuation:
    """Follow the corridor, round corners and out of dead ends, to a junction or the exit."""
    return *_MOVE, partial(_after_move, None)


def _after_move(first_move: tuple[int, int] | None, game: Game) -> Continuation | None:
    """Stop AutoAdv, or turn if need be and move again. It knows a full lap of a ring by its `first_move`."""
    regs = game.regs
    if game.cell(regs.di) != HALL:
        return None
    if regs.ah:
        for turn in (RIGHT, LEFT, BACK):
            if game.cell(game.neighbour(regs.di, regs.al + turn)) != WALL:
                regs.al = regs.al + turn & 3
                break
        else:
            return None
    elif first_move == (regs.di, regs.al):  # a full lap of a sealed corridor
        return None
    else:
        first_move = first_move or (regs.di, regs.al)
    return *_MOVE, partial(_after_move, first_move)


@machine_routine(
    "AutoSolve",
    inputs={"al": "heading"},
    outputs=_WHERE_IT_STOPPED,
    scratch=("ah",),
    writes=("_POS", "_MAZE"),
)
def auto_solve(game: Game) -> Continuation:
    """Find the exit by depth-first search, marking junctions VISPOS on arrival and FINPOS when done."""
    steps = _explore(game)
    if _is_outermost(game) and game.maze != _unmarked(game):
        steps += (_search_afresh,)
    return *steps, partial(_keep_ah, ah=game.regs.ah)


def _is_outermost(game: Game) -> bool:
    """Return whether this call of AutoSolve starts a search, and is not a recursive one."""
    for name, _ in game.library.frames():
        game.machine.charge(_FRAME_WORK)
        if name == "LibAutoSolve":
            return False
    return True


def _unmarked(game: Game) -> bytes:
    game.machine.charge(_SCAN_WORK)
    return game.maze.translate(UNMARK)


def _explore(game: Game) -> Continuation:
    return _WALK, partial(_arrive, origin=game.position)


def _is_over(game: Game) -> bool:
    """Return whether the mouse is at the exit, or a key has been pressed to stop the search."""
    return game.cell(game.regs.di) == ENDPOS or game.machine.keyboard.peek() is not None


def _arrive(game: Game, origin: int) -> Continuation | None:
    """Go on with AutoSolve where a walk from `origin` has stopped: explore a fresh junction, or else walk back."""
    regs = game.regs
    regs.si, heading, cell = origin, regs.al, game.cell(regs.di)
    if _is_over(game) or cell == HALL:  # only a sealed corridor stops the mouse on a hall
        return None
    if cell != DECPOS:
        return None if regs.di == origin else _retreat(game, heading)
    game.mark(regs.di, VISPOS)
    return _branch(game, heading, (0, RIGHT, LEFT))


def _branch(game: Game, heading: int, turns: tuple[int, ...]) -> Continuation:
    """Search from a junction by the first of these turns. With none left, mark it as finished and walk back."""
    if not turns:
        game.mark(game.regs.di, FINPOS)
        return _retreat(game, heading)
    return _SOLVE_TOWARDS[heading + turns[0] & 3], partial(_after_branch, heading=heading, turns=turns[1:])


def _after_branch(game: Game, heading: int, turns: tuple[int, ...]) -> Continuation | None:
    return None if _is_over(game) else _branch(game, heading, turns)


def _retreat(game: Game, heading: int) -> Continuation:
    game.regs.al = heading + BACK & 3
    return _WALK, _after_retreat


def _after_retreat(game: Game) -> Continuation | None:
    """Go on searching if the walk back has ended on a fresh junction, as one that passes the start can."""
    return _arrive(game, game.regs.si) if game.cell(game.regs.di) == DECPOS else None


def _search_afresh(game: Game) -> Continuation | None:
    """Clear the marks and search again, since those left by `v` or an interrupted search may have hidden the way."""
    if _is_over(game):
        return None
    game.maze = _unmarked(game)
    return _explore(game)


def _keep_ah(game: Game, ah: int) -> None:
    game.regs.ah = ah
