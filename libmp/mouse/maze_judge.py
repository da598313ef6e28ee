"""What the maze's judges share: the words for a case, and the picture of a failed walk."""

from collections.abc import Collection

from libmp import Case, Judge, mistake
from libmp.assignment.routines import FRAME
from libmp.maze.board import COLUMNS, HEADING_NAMES, MAZESIZE, ROWS, WALL, Board, position_text
from libmp.mouse.boards import board_of
from libmp.mouse.game import Game

_PICTURE_ROWS, _PICTURE_COLUMNS = 13, 60


class MazeJudge(Judge):
    """Knows the board of each case, and describes the case's inputs in the maze's terms."""

    guest: Game
    writes_unseen = False

    def begin(self, case: Case) -> None:
        super().begin(case)
        self.board = board_of(case)

    def describe_inputs(self, case: Case) -> str:
        parts = [f"{name.upper()}={value} ({self._meaning(name, value)})" for name, value in case.inputs.items()]
        if FRAME not in self.routine.writes:
            start = board_of(case).start
            parts.append(f"_POS={start} ({position_text(start)})")
        for name, value in case.variables.items():
            if name not in ("_MAZE", "_POS"):
                parts.append(f"{name}={','.join(map(str, value))}")
        return ", ".join(parts)

    def _meaning(self, register: str, value: int) -> str:
        meaning = self.routine.inputs[register]
        if meaning == "heading":
            return HEADING_NAMES[value]
        return position_text(value) if "position" in meaning else meaning


def cell_at(position: int) -> str:
    return f"({position_text(position)})" if position < MAZESIZE else f"0x{position:04X}, outside the maze"


def heading_text(value: int) -> str:
    return HEADING_NAMES[value] if value < 4 else f"{value}, which is no heading"


class MoveJudge(MazeJudge):
    """Keeps the mouse's track, and draws it for a failure."""

    legend = "", "S start   @ mouse", ". track   + junction", "E exit    X mouse in a wall"

    def begin(self, case: Case) -> None:
        super().begin(case)
        self.track: list[int] = []

    def picture(self) -> list[str]:
        return track_picture(self.board, self.track)

    def expect_position(self, register: str, meaning: str, accepted: Collection[int]) -> None:
        """Raise a mistake unless a register holds one of the accepted positions."""
        if (value := getattr(self.regs, register)) not in accepted:
            wanted = " or ".join(dict.fromkeys(map(cell_at, list(accepted)[:2])))
            detail = f"expected {meaning} {wanted}, and got {cell_at(value)}"
            raise mistake(f"returned the wrong {register.upper()}", detail, register)


def track_picture(board: Board, track: list[int]) -> list[str]:
    """Return the part of the maze around where the mouse ended."""
    cells, start = board
    end = next(position for position in reversed([start, *track]) if position < MAZESIZE)
    marks = dict.fromkeys(track, ".") | {start: "S", end: "X" if cells[end] == WALL else "@"}
    floor = [divmod(position, COLUMNS) for position, cell in enumerate(cells) if cell != WALL or position == end]

    def window(axis: int, centre: int, size: int, limit: int) -> range:
        low, high = max(0, min(cell[axis] for cell in floor) - 1), min(limit, max(cell[axis] for cell in floor) + 2)
        first = max(low, min(centre - size // 2, high - size))
        return range(first, min(high, first + size))

    def glyph(position: int) -> str:
        own, mark = "#E +++"[cells[position]], marks.get(position)
        return mark if mark and (mark != "." or own == " ") else own

    columns = window(1, end % COLUMNS, _PICTURE_COLUMNS, COLUMNS)
    rows = [
        f"{row:3} " + "".join(glyph(row * COLUMNS + column) for column in columns)
        for row in window(0, end // COLUMNS, _PICTURE_ROWS, ROWS)
    ]
    return [f"    col {columns.start}", *rows]
