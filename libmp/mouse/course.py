"""Adds the maze to a run: its pages of swap keys, news, results and pictures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from emu.check.rules import Rules
from emu.findings import Finding, Kind
from emu.pc.dos.console import PipedInput
from emu.pc.machine import FAST_MIPS
from emu.pc.video import HEIGHT, WIDTH
from emu.pc.video.frame import Frame
from emu.run.course import Diagram, Span
from libmp import Guest, Judge, Routine
from libmp.assets import DEFAULT_MAZE, find_maze
from libmp.assignment.course import AssignmentCourse
from libmp.assignment.tasks import RoutineTask
from libmp.maze.board import (
    COLUMNS,
    ENDPOS,
    HEADING_NAMES,
    MAZESIZE,
    ROWS,
    WALL,
    Board,
    cell_name,
    position_text,
    read_board,
)
from libmp.mouse.close_ups import close_up, cut_out, magnified, with_footprints, with_tiles
from libmp.mouse.drawing_judge import DrawingJudge
from libmp.mouse.game import Game
from libmp.mouse.text import maze_cells
from libmp.mouse.tracker import Tracker

_CHECKED_AT_A_STRETCH = 70_000  # instructions: a whole solve in text, but only the start of one in 3D
_MORE_KEYS = (
    "m0 manual   m1 turbo   m2 auto-advance   m3 solve   v mark junction",
    "+ slower   - faster   g 3D view   t text view",
)
_TEXT_PAGE, _GRAPHICS_PAGE = 0, 1
_TEXT_SCREEN_SIZE = 2 * 25 * COLUMNS  # a routine may have changed the mode


class MazeCourse(AssignmentCourse):
    """A run of a maze program."""

    mips = FAST_MIPS  # the handout's delay loop takes 2 ms for 65,535 passes
    guest_type = Game
    tracker: Tracker

    def __init__(self, guest: Guest, tasks: Sequence[RoutineTask]) -> None:
        super().__init__(guest, tasks)
        assert isinstance(guest, Game)
        self.game = guest
        self._judge: Judge | None = None  # of a grading case
        self._solvable = True
        self._page_is_for_graphics = False  # the view that the page of keys last followed

    def start(self, maze: Path | Board | None, stdin: PipedInput | None, record_path: bool) -> None:
        """Load the maze. The game is played with keys, so piped input plays no part."""
        game, board = self.game, maze if isinstance(maze, Board) else read_board(find_maze(maze or DEFAULT_MAZE))
        self._solvable, self.more_keys = board.solvable, _MORE_KEYS
        game.load(board)
        # The handout's key loop draws from SI and DI before it has set them.
        game.regs.si = game.regs.di = board.start
        game.machine.scripted_input.polls_while_busy = True  # AutoSolve polls the keyboard, and is not waiting
        self.tracker = game.machine.plug(Tracker(game, record_path))

    def start_case(self, judge: Judge) -> None:
        self._judge = judge
        self.tracker = self.machine.plug(Tracker(self.game, record_path=True))
        self.tracker.heading = judge.case.inputs.get("al", 0) & 3
        self._floor = [divmod(position, COLUMNS) for position, cell in enumerate(self.game.maze) if cell != WALL]

    def pages(self) -> list[tuple[list[str], str]]:
        """Return the pages of swap keys: the text view's, the 3D view's, and then any that a variant adds."""
        text_page = ["Adv", "AutoAdv", "AutoSolve", "ShowMaze", "ShowMode", "UpdateTextScreen"]
        graphics_page = [name for name in self.names if name.startswith("Draw") or name == "UpdateGrScreen"][:7]
        added = [name for name in self.names if name not in (*text_page, *graphics_page)]
        if not added:
            return [(text_page, "3D routines"), (graphics_page, "back")]
        return [(text_page, "3D routines"), (graphics_page, "more"), *((page, "more") for page in self.paged(added))]

    def _follow_view(self) -> None:
        if self._page_is_for_graphics != self.machine.video.graphics:
            self._page_is_for_graphics = self.machine.video.graphics
            self.page = _GRAPHICS_PAGE if self._page_is_for_graphics else _TEXT_PAGE

    def status_rows(self) -> list[list[Span]]:
        self._follow_view()
        return super().status_rows()

    def hotkey(self, name: str) -> bool:
        self._follow_view()
        return super().hotkey(name)

    def has_picture_of(self, routine: Routine) -> bool:
        return True

    def picture(self) -> Frame:
        frame, judge = super().picture(), self._judge
        if not judge:
            return with_tiles(frame)
        if not isinstance(judge, DrawingJudge):  # a routine that moves draws nothing for the grader
            return with_tiles(close_up(with_footprints(self._cells(), self.tracker.path), self._floor))
        outline = judge.outline()  # and no tiles, since its true colours are what is judged
        if not outline or len(frame.data) != (WIDTH * HEIGHT if judge.is_graphics else _TEXT_SCREEN_SIZE):
            return frame
        return magnified(frame, outline) if frame.graphics else close_up(frame.data, outline)

    def _cells(self) -> bytes:
        return maze_cells(self.game.maze, self.game.position, self.tracker.heading)

    def news(self) -> str:
        game = self.game
        if game.position < MAZESIZE and game.cell(game.position) == ENDPOS:
            return "The mouse has reached the exit."
        if not self._solvable and self.tracker.calls["AutoSolve"] and self.machine.waits_for_key:
            return "There is no way out."
        return ""

    def report(self) -> dict[str, Any]:
        return {
            "path": [list(divmod(position, COLUMNS)) for position in self.tracker.path],
            "end": list(divmod(self.game.position, COLUMNS)),
            "facing": HEADING_NAMES[self.tracker.heading][0],
            "library_calls": self.game.library_calls(),
            "draws": self.tracker.calls["UpdateScreen"],
            "delays": self.tracker.calls["Delay"],
        }

    def rules(self) -> Rules:
        return replace(super().rules(), given=("si", "di"), budget=_CHECKED_AT_A_STRETCH)

    def inspect(self) -> Finding | None:
        position, address = self.game.position, self.game.addresses["_POS"]
        if position < MAZESIZE and self.game.cell(position) != WALL:
            return None
        where = "in a wall" if position < MAZESIZE else "outside the maze"
        return Finding(
            Kind.MISTAKE,
            f"put the mouse {where}, by setting _POS to 0x{position:04X} ({position_text(position)})",
            "Work out the new position, and test that cell, before storing it.",
            suspect=range(address, address + 2),
        )

    def meaning(self, subject: str | int, value: int) -> str:
        addresses = self.game.addresses
        if subject in ("si", "di", addresses["_POS"]) and value < MAZESIZE:
            return f"{position_text(value)}, {cell_name(self.game.cell(value))}"
        if subject == "al" and value < len(HEADING_NAMES):
            return HEADING_NAMES[value]
        if isinstance(subject, int) and 0 <= subject - addresses["_MAZE"] < MAZESIZE:
            return cell_name(value)
        return ""

    def panel(self, columns: int, rows: int) -> tuple[str, Frame]:
        position = self.game.position
        frame = cut_out(self._cells(), divmod(position, COLUMNS), min(rows, ROWS), min(columns, COLUMNS))
        return position_text(position), with_tiles(frame)

    def diagrams(self) -> list[Diagram]:
        def draw() -> tuple[Frame, str]:
            title, frame = self.panel(COLUMNS, ROWS)
            return frame, f"The mouse is at {title}."

        return [Diagram("maze", "Show _MAZE and _POS as they are in memory, whatever is on the screen.", draw)]
