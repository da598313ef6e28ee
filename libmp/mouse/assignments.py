"""What an instructor imports from the maze course: MP3, MP4 and MP5, and the maze as a parameter for a variant."""

from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from emu.errors import UserError
from libmp import Assignment
from libmp.assets import find_maze
from libmp.assignment.cases import Rng
from libmp.assignment.memory import Memory
from libmp.maze.board import MAZESIZE, Board, cell_name, position_text, read_board
from libmp.mouse import drawing_cases as drawing
from libmp.mouse import movement_cases as movement
from libmp.mouse.boards import generated, with_marks
from libmp.mouse.drawing_judge import DrawingJudge
from libmp.mouse.maze_assignment import MAZE_GAME
from libmp.mouse.movement_judges import AdvJudge, AutoAdvJudge, AutoSolveJudge


class Cells(bytearray):
    """The bytes of _MAZE, with _POS as `position`, as an assignment's function gets them. It may change either."""

    position = 0


def random_maze(random: Random, rows: int = 9, columns: int = 15, style: str = "looped", marks: bool = False) -> Board:
    """Return a maze for a case. With `marks`, junctions are DECPOS, VISPOS or FINPOS at random."""
    rng = Rng(str(random.random()))
    board = generated(rows, columns, style, rng)
    return with_marks(board, rng) if marks else board


class Maze(Memory):
    """_MAZE and _POS as a parameter. A case gives a `random_maze`, a bundled maze's name, or nothing."""

    noun = "maze"
    areas = "_MAZE", "_POS"

    def from_case(self, value: Any, numbers: Mapping[str, int], random: Random) -> bytes:
        board = random_maze(random) if value is None else value
        if isinstance(board, str | Path):
            board = read_board(find_maze(Path(board)))
        if not isinstance(board, Board):
            raise UserError(f"it must be a `random_maze`, or a maze's name or file, and is {value!r}")
        return board.cells + board.start.to_bytes(2, "little")

    def decode(self, data: bytes) -> Cells:
        cells = Cells(data[:MAZESIZE])
        cells.position = int.from_bytes(data[MAZESIZE:], "little")
        return cells

    def encode(self, value: Any, before: bytes) -> bytes:
        if len(value) != MAZESIZE:
            raise UserError("the function changed the number of cells")
        return bytes(value) + int(value.position % 0x10000).to_bytes(2, "little")

    def describe(self) -> str:
        return "_MAZE and _POS"

    def show(self, data: bytes) -> str:
        return f"(_POS at {position_text(self.decode(data).position)})"

    def difference(self, expected: bytes, actual: bytes, first: int) -> str:
        if first >= MAZESIZE:
            wanted, found = (position_text(self.decode(data).position) for data in (expected, actual))
            return f"_POS should be {wanted}, and is {found}"
        return f"{position_text(first)} should be {cell_name(expected[first])}, and is {cell_name(actual[first])}"


def _mp4() -> Assignment:
    """Return the maze's assignment, with a judge and cases for each routine."""
    lab = MAZE_GAME.variant(part="mp4")
    # The calls of a series share their walls, as those of one game do, so a routine may remember them.
    for name, judge, cases, series in [
        ("Adv", AdvJudge, movement.adv, movement.adv_series),
        ("AutoAdv", AutoAdvJudge, movement.auto_adv, movement.auto_adv_series),
        ("AutoSolve", AutoSolveJudge, movement.auto_solve, movement.auto_solve_series),
        ("ShowMaze", DrawingJudge, drawing.show_maze, drawing.show_maze_series),
        ("ShowMode", DrawingJudge, drawing.show_mode, drawing.show_mode_series),
        ("UpdateTextScreen", DrawingJudge, drawing.update_text_screen, drawing.update_text_screen_series),
        ("DrawBox", DrawingJudge, drawing.draw_box, drawing.draw_box_series),
        ("DrawTrap", DrawingJudge, drawing.draw_trap, drawing.draw_trap_series),
        ("DrawBackWall", DrawingJudge, drawing.draw_back_wall, drawing.depth_series),
        ("DrawSides", DrawingJudge, drawing.draw_sides, drawing.draw_sides_series),
        ("DrawFloorCeiling", DrawingJudge, drawing.draw_floor_ceiling, drawing.draw_floor_ceiling_series),
        ("DrawGrScreen", DrawingJudge, drawing.draw_gr_screen, drawing.depth_series),
        ("UpdateGrScreen", DrawingJudge, drawing.update_gr_screen, drawing.update_gr_screen_series),
    ]:
        lab[name].judged_by(judge)
        lab[name].made_cases(cases, series)
    return lab.finish(origin=_mp4)


MP4 = _mp4()
MP3, MP5 = MP4.for_part("mp3"), MP4.for_part("mp5")
