"""The judge for MP3 and MP5, whose routines must leave the picture that the library's version does."""

from emu.pc.video import WIDTH
from libmp import Case, Guest, Routine, mistake
from libmp.assignment.memory import cell_text
from libmp.assignment.routines import FRAME, TEXT_SCREEN
from libmp.maze.board import COLUMNS, MAZESIZE
from libmp.mouse.maze_judge import MazeJudge

# What is there beforehand, so that anything left undrawn, or drawn needlessly, shows
_OLD_CELL, _OLD_PIXEL = b"\xb0\x08", 200


class DrawingJudge(MazeJudge):
    """Compares the screen that a routine leaves with the one that the library's version has left."""

    needs_reference_run = True

    def __init__(self, guest: Guest, routine: Routine) -> None:
        super().__init__(guest, routine)
        self.is_graphics = FRAME in routine.writes
        area = guest.areas[FRAME if self.is_graphics else TEXT_SCREEN]
        old = bytes([_OLD_PIXEL]) if self.is_graphics else _OLD_CELL
        self.memory[area.start : area.stop] = old * (len(area) // len(old))
        self._old, self._row_size = old, WIDTH if self.is_graphics else 2 * COLUMNS
        self._judged = area if self.is_graphics else area[: 2 * MAZESIZE]  # the last two rows are the student's own

    def reference_result(self) -> bytes:
        return bytes(self.memory[self._judged.start : self._judged.stop])

    def outline(self) -> list[tuple[int, int]]:
        """Return the outline of what is drawn, or should be, as the row and column of both ends of each row."""
        ends, unit = [], len(self._old)
        for picture in (self.case.expected, self.reference_result()):
            for row, start in enumerate(range(0, len(picture), self._row_size)):
                data = picture[start : start + self._row_size]
                if rest := data.lstrip(self._old):
                    ends += [(row, (len(data) - len(rest)) // unit), (row, (len(data.rstrip(self._old)) - 1) // unit)]
        return ends

    def describe_expected(self, case: Case) -> str:
        return f"the picture that {self.routine.library_name} draws"

    def budget(self) -> int:
        return 4_000_000 if self.is_graphics else 1_000_000

    def finish(self) -> None:
        actual, expected = self.reference_result(), self.case.expected
        if actual == expected:
            return
        wrong = [at for at, pair in enumerate(zip(actual, expected, strict=True)) if pair[0] != pair[1]]
        if not self.is_graphics:
            wrong = [at for at in wrong if not (_is_blank(actual, at) and _is_blank(expected, at))]
        if not wrong:
            return
        first, address = wrong[0], self._judged[wrong[0]]
        if self.is_graphics:
            wanted, found = (
                "untouched" if data[first] == _OLD_PIXEL else f"colour {data[first]}" for data in (expected, actual)
            )
            pixel = f"x={first % WIDTH}, y={first // WIDTH}"
            detail = f"the first of {len(wrong):,} is at {pixel}, which should be {wanted} and is {found}"
            raise mistake("drew a wrong pixel", detail, written=address, frames=(expected, actual))
        wanted, found = (_cell_text(data[first & ~1 :][:2]) for data in (expected, actual))
        row, column = divmod(first // 2, COLUMNS)
        detail = f"row {row}, col {column} should be {wanted}, and is {found}"
        raise mistake("drew a wrong cell", detail, written=address, frames=(expected, actual))


def _is_blank(screen: bytes, at: int) -> bool:
    """Return whether a cell is a space on black, which looks the same in any ink."""
    return screen[at & ~1] == ord(" ") and screen[at | 1] < 0x10


def _cell_text(cell: bytes) -> str:
    return "untouched" if cell == _OLD_CELL else cell_text(cell)
