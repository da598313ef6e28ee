"""Adds the maze to a program: the rest of the game, its pages of swap keys, its news, results and pictures."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from emu.check.rules import Rules
from emu.findings import Finding, Kind
from emu.pc.machine import FAST_MIPS
from emu.pc.video import HEIGHT, WIDTH
from emu.pc.video.frame import Frame
from emu.run.course import Diagram, Span
from emu.toolchain.source import Advice
from libmp import Assignment, Judge
from libmp.assets import ASM, DEFAULT_MAZE, GAME, find_maze
from libmp.assignment.guest import pages_of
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
from libmp.mouse.game import Game, delay, show_lib_use, update_screen
from libmp.mouse.text_view import maze_cells
from libmp.mouse.tracker import Tracker

INCLUDE_IT = 'put `%include "maze.def"` at the top'

_GAME_FILES = "support", "keyloop", "start"  # which the starter includes
_CHECKED_AT_A_STRETCH = 70_000  # instructions: a whole solve in text, but only the start of one in 3D
_MORE_KEYS = (
    "m0 manual   m1 turbo   m2 auto-advance   m3 solve   v mark junction",
    "+ slower   - faster   g 3D view   t text view",
)
_TEXT_PAGE, _GRAPHICS_PAGE = 0, 1
_TEXT_SCREEN_SIZE = 2 * 25 * COLUMNS  # a routine may have changed the mode


def _starter(assignment: Assignment) -> str:
    from libmp.mouse.starter import starter  # a run has no use for it

    return starter(assignment)


class MazeCourse(Game):
    """The maze's framework: the game that its routines are part of, and what the display and the debugger show."""

    supplied = delay, update_screen, show_lib_use
    includes = {"maze.def": ASM / "maze.def"} | {f"maze/{name}.asm": ASM / f"{name}.asm" for name in _GAME_FILES}
    advice = (Advice("instruction expected", ("tmode", "gmode"), f"TMODE and GMODE are macros: {INCLUDE_IT}"),)
    main: ClassVar = {"..start": ASM / "start.asm", "_MazeManual": ASM / "keyloop.asm"}
    extra_stack = 16 << 10  # a search of one open room nests 1,600 deep, and the skeleton's stack has 512 bytes
    model = GAME
    model_files = tuple(ASM / "model" / f"mp{number}.asm" for number in (3, 4, 5))
    starter = _starter
    mips = FAST_MIPS  # the handout's delay loop takes 2 ms for 65,535 passes

    unsaved = ("tracker", "more_keys", "_judge", "_floor", "_solvable", "_page_is_for_graphics")

    tracker: Tracker
    _judge: Judge | None = None  # of a grading case
    _solvable = True
    _page_is_for_graphics = False  # the view that the page of keys last followed

    def start(self, maze: Path | Board | None, record_path: bool) -> None:
        """Load the maze, and start to follow the mouse."""
        board = maze if isinstance(maze, Board) else read_board(find_maze(maze or DEFAULT_MAZE))
        self.maze, self.position = board
        self._solvable, self.more_keys = board.solvable, _MORE_KEYS
        self.regs.si = self.regs.di = board.start  # the handout's key loop draws from these before it has set them
        self.machine.console.stdin = None  # the game is played with keys
        self.machine.scripted_input.polls_while_busy = True  # AutoSolve polls the keyboard, and is not waiting
        self.tracker = self.machine.plug(Tracker(self, record_path))

    def start_case(self, judge: Judge) -> bool:
        self._judge = judge
        self.tracker = self.machine.plug(Tracker(self, record_path=True))
        self.tracker.heading = judge.case.inputs.get("al", 0) & 3
        self._floor = [divmod(position, COLUMNS) for position, cell in enumerate(self.maze) if cell != WALL]
        return True

    def pages(self) -> list[tuple[list[str], str]]:
        """Return the pages of swap keys: the text view's, the 3D view's, and then any that a variant adds."""
        text_page = ["Adv", "AutoAdv", "AutoSolve", "ShowMaze", "ShowMode", "UpdateTextScreen"]
        graphics_page = [name for name in self.assigned if name.startswith("Draw") or name == "UpdateGrScreen"][:7]
        added = [name for name in self.assigned if name not in (*text_page, *graphics_page)]
        if not added:
            return [(text_page, "3D routines"), (graphics_page, "back")]
        return [(text_page, "3D routines"), (graphics_page, "more"), *pages_of(added)]

    def _follow_view(self) -> None:
        """Turn to the page of keys for the view that is on the screen, whenever that changes."""
        if self._page_is_for_graphics != self.machine.video.graphics:
            self._page_is_for_graphics = self.machine.video.graphics
            self.page = _GRAPHICS_PAGE if self._page_is_for_graphics else _TEXT_PAGE

    def status_rows(self) -> list[list[Span]]:
        self._follow_view()
        return super().status_rows()

    def hotkey(self, name: str) -> bool:
        self._follow_view()
        return super().hotkey(name)

    def picture(self) -> Frame:
        """Return the screen with the mouse made easy to see or, in a grading case, a close-up of what matters."""
        frame, judge = super().picture(), self._judge
        if not judge:
            return with_tiles(frame)
        from libmp.mouse.drawing_judge import DrawingJudge  # a run has no use for the judges

        if not isinstance(judge, DrawingJudge):  # a routine that moves draws nothing for the grader
            return with_tiles(close_up(with_footprints(self._cells(), self.tracker.path), self._floor))
        outline = judge.outline()  # and no tiles, since its true colours are what is judged
        if not outline or len(frame.data) != (WIDTH * HEIGHT if judge.is_graphics else _TEXT_SCREEN_SIZE):
            return frame
        return magnified(frame, outline) if frame.graphics else close_up(frame.data, outline)

    def _cells(self) -> bytes:
        return maze_cells(self.maze, self.position, self.tracker.heading)

    def news(self) -> str:
        if self.position < MAZESIZE and self.cell(self.position) == ENDPOS:
            return "The mouse has reached the exit."
        if not self._solvable and self.tracker.calls["AutoSolve"] and self.machine.waits_for_key:
            return "There is no way out."
        return ""

    def report(self) -> dict[str, Any]:
        return {
            "path": [list(divmod(position, COLUMNS)) for position in self.tracker.path],
            "end": list(divmod(self.position, COLUMNS)),
            "facing": HEADING_NAMES[self.tracker.heading][0],
            **super().report(),
            "draws": self.tracker.calls["UpdateScreen"],
            "delays": self.tracker.calls["Delay"],
        }

    def rules(self) -> Rules:
        return replace(super().rules(), inspect=self._inspect, given=("si", "di"), budget=_CHECKED_AT_A_STRETCH)

    def _inspect(self) -> Finding | None:
        """Return a finding if _POS has put the mouse in a wall, or outside the maze."""
        position, address = self.position, self.addresses["_POS"]
        if position < MAZESIZE and self.cell(position) != WALL:
            return None
        where = "in a wall" if position < MAZESIZE else "outside the maze"
        return Finding(
            Kind.MISTAKE,
            f"put the mouse {where}, by setting _POS to 0x{position:04X} ({position_text(position)})",
            "Work out the new position, and test that cell, before storing it.",
            suspect=range(address, address + 2),
        )

    def meaning(self, subject: str | int, value: int) -> str:
        if subject in ("si", "di", self.addresses["_POS"]) and value < MAZESIZE:
            return f"{position_text(value)}, {cell_name(self.cell(value))}"
        if subject == "al" and value < len(HEADING_NAMES):
            return HEADING_NAMES[value]
        if isinstance(subject, int) and 0 <= subject - self.addresses["_MAZE"] < MAZESIZE:
            return cell_name(value)
        return ""

    def _draw_maze(self, columns: int, rows: int) -> tuple[str, Frame]:
        position = self.position
        frame = cut_out(self._cells(), divmod(position, COLUMNS), min(rows, ROWS), min(columns, COLUMNS))
        return position_text(position), with_tiles(frame)

    def diagram(self) -> Diagram:
        summary = "Show _MAZE and _POS as they are in memory, whatever is on the screen."
        return Diagram("maze", summary, "The mouse is at {}.", self._draw_maze)
