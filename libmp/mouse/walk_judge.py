"""The base of the judges that follow the mouse, move by move."""

from libmp import Case, Guest, Routine, mistake
from libmp.maze.board import (
    BACK,
    DECPOS,
    HALL,
    LEFT,
    MAZESIZE,
    RIGHT,
    STEPS,
    WALL,
)
from libmp.mouse.maze_judge import MoveJudge, cell_at, heading_text

MAX_PASSES = 8  # over one step; depth-first search needs four, or six if it also tries the way it came
_MAX_IDLE_CALLS = 200  # of Delay and UpdateScreen, without a move
_MOVE_WORK = 100  # each write to _POS calls the judge


class WalkJudge(MoveJudge):
    """Checks each move as it is made: one step, drawn, and delayed."""

    def __init__(self, guest: Guest, routine: Routine) -> None:
        super().__init__(guest, routine)
        self.guest.follow(self.on_move)
        guest.replace_body("Delay", self.on_delay)
        guest.replace_body("UpdateScreen", self.on_draw)
        guest.replace_body("UpdateTextScreen", self.on_draw)
        self.machine.services[0x15, 0x86] = self.on_delay

    def begin(self, case: Case) -> None:
        super().begin(case)
        self.track = [self.board.start]
        self._entry_di = self.regs.di
        self._drawn_at = self.board.start
        self._delayed = True
        self._unseen: int | None = None  # a move that may yet be taken back
        self.has_probed = False
        self._idle_calls = 0
        self._passes: dict[int, int] = {}
        cells = self.board.cells
        self._budget = 100_000 + 2_000 * (MAZESIZE - cells.count(WALL)) + 20_000 * cells.count(DECPOS)

    def budget(self) -> int:
        return self._budget

    def on_delay(self, _: Guest | None = None) -> None:
        self.confirm_move()
        self._delayed = True
        self._note_call()

    def on_draw(self, _: Guest) -> None:
        """Stand in for UpdateScreen, and check that its arguments say where the mouse was and is."""
        self.confirm_move()
        regs, here = self.regs, self.track[-1]
        if regs.di != here:
            detail = f"the mouse is at {cell_at(here)}, and DI is {cell_at(regs.di)}"
            raise mistake("called UpdateScreen with the wrong DI", detail)
        if self._drawn_at not in (regs.si, here) or regs.si >= MAZESIZE:
            detail = f"the old mouse to erase is at {cell_at(self._drawn_at)}, and SI is {cell_at(regs.si)}"
            raise mistake("called UpdateScreen with the wrong SI", detail)
        if regs.al > 3:
            raise mistake("called UpdateScreen with the wrong AL", f"it is {heading_text(regs.al)}")
        if self._drawn_at != here:
            self.check_arrow(here)
        self._drawn_at = here
        self._note_call()

    def check_arrow(self, here: int) -> None:
        """Check the heading in AL, as a move is drawn for the first time."""

    def last_heading(self) -> int:
        track = self.track
        return STEPS.index(track[-1] - track[-2]) if len(track) > 1 else self.case.inputs["al"]

    def _note_call(self) -> None:
        self._idle_calls += 1
        if self._idle_calls > _MAX_IDLE_CALLS:
            detail = f"the mouse is stuck at {cell_at(self.track[-1])}, and goes on drawing or delaying without a move"
            raise mistake("never ends", detail)

    def on_move(self, position: int) -> None:
        """Note a write to _POS. A step that is undone before anyone sees it is only a way of looking."""
        self.machine.charge(_MOVE_WORK)
        if self._unseen is not None and position == self.track[-1]:
            self._unseen, self.has_probed = None, True
        elif position != self._unseen:
            self.confirm_move()
            self._unseen = position if position != self.track[-1] else None

    def confirm_move(self) -> None:
        """Check the last step and add it to the track, now that it can no longer be taken back."""
        if self._unseen is None:
            return
        track, cells, position, self._unseen = self.track, self.board.cells, self._unseen, None
        here, written = track[-1], self.guest.addresses["_POS"]
        track.append(position)
        if position - here not in STEPS:
            detail = f"it must walk, but _POS went from {cell_at(here)} to {cell_at(position)}"
            raise mistake("made the mouse jump", detail, written=written)
        if cells[position] == WALL:
            raise mistake("moved into a wall", f"at {cell_at(position)}", written=written)
        self.expect_drawn(here)
        if not self._delayed and cells[here] == HALL:
            raise mistake("did not call Delay between two moves", f"before and after {cell_at(here)}")
        self._delayed, self._idle_calls = False, 0
        passes = self._passes[here + position] = self._passes.get(here + position, 0) + 1  # the sum names the step
        self.check_move(here, position, passes)

    def check_move(self, here: int, position: int, passes: int) -> None:
        """Check a step from `here` to `position`, which the mouse has now taken `passes` times."""
        raise NotImplementedError

    def expect_drawn(self, position: int) -> None:
        if self._drawn_at != position:
            raise mistake("did not draw a move with UpdateScreen", f"the move to {cell_at(position)} was never shown")

    def check_outputs(self, earlier_positions: list[int], any_heading: bool) -> None:
        """Check that the last move was drawn, and that DI, SI and AL say where the walk ended."""
        track, regs = self.track, self.regs
        self.expect_drawn(track[-1])
        self.expect_position("di", "the final position", track[-1:])
        self.expect_position("si", "an earlier position, such as", [*earlier_positions, self._entry_di])
        heading = self.last_heading()
        if regs.al > 3 or not (any_heading or regs.al == heading):
            detail = f"expected the final heading, {heading_text(heading)}, and got {heading_text(regs.al)}"
            raise mistake("returned the wrong AL", detail, "al")


def corridor(cells: bytes, start: int, heading: int) -> list[int]:
    """Return the one way from `start` to a junction or the exit, or nothing if the corridor is sealed."""
    position = start + STEPS[heading]
    path = [start, position]
    while cells[position] == HALL:
        if cells[position + STEPS[heading]] == WALL:
            turned = (heading + turn & 3 for turn in (RIGHT, LEFT, BACK))
            heading = next(way for way in turned if cells[position + STEPS[way]] != WALL)
        position += STEPS[heading]
        if position == path[1] and path[-1] == start:
            return []
        path.append(position)
    return path
