"""The judges of MP4. They accept whatever the handout allows, and not only what our library does."""

from emu.pc.video import TEXT_MEMORY, TEXT_MEMORY_SIZE
from libmp import Case, Guest, Routine, mistake
from libmp.maze.board import (
    BACK,
    COLUMNS,
    DECPOS,
    ENDPOS,
    FINPOS,
    HALL,
    STEPS,
    VISPOS,
    WALL,
    cell_name,
)
from libmp.maze.grid import reachable
from libmp.mouse.boards import board_of, open_headings, positions
from libmp.mouse.maze_judge import MoveJudge, cell_at, heading_text
from libmp.mouse.movement import UNMARK
from libmp.mouse.walk_judge import MAX_PASSES, WalkJudge, corridor


class AdvJudge(MoveJudge):
    """Checks one step, or one bump into a wall."""

    def __init__(self, guest: Guest, routine: Routine) -> None:
        super().__init__(guest, routine)
        for name in ("Delay", "UpdateScreen", "UpdateTextScreen"):  # it need not call these, but it may
            guest.replace_body(name, lambda _: None)

    def describe_expected(self, case: Case) -> str:
        (cells, start), heading = board_of(case), case.inputs["al"]
        ahead = start + STEPS[heading]
        if cells[ahead] == WALL:
            return f"a wall is ahead, so the mouse stays at {cell_at(start)}, and AH=1"
        return f"the mouse moves to {cell_at(ahead)}, and AH=0"

    def budget(self) -> int:
        return 20_000

    def finish(self) -> None:
        (cells, start), heading, regs = self.board, self.case.inputs["al"], self.regs
        ahead, position = start + STEPS[heading], self.guest.position
        blocked = cells[ahead] == WALL
        end = start if blocked else ahead
        self.track = [start, position]
        if position == start:  # a wrong start explains a missing move
            self.expect_position("si", "the old position", [start])
        if position != end:
            if position == ahead:
                summary = "moved into a wall"
            elif position != start:
                summary = "moved to the wrong cell"
            elif regs.di == ahead:
                summary = "did not store the new position in _POS"
            else:
                summary = f"did not move onto {cell_name(cells[ahead])}"
            move = f"heading {heading_text(heading)} from {cell_at(start)}"
            detail = f"{move}, _POS should be {cell_at(end)}, and is {cell_at(position)}"
            raise mistake(summary, detail, written=self.guest.addresses["_POS"])
        if regs.ah != blocked:
            move = "a move that a wall blocked" if blocked else "a valid move"
            raise mistake("returned the wrong AH", f"expected {blocked:d} after {move}, and got {regs.ah}", "ah")
        self.expect_position("si", "the old position", [start])
        self.expect_position("di", "the new position", [end])


class AutoAdvJudge(WalkJudge):
    """Checks a walk along a corridor, against each route that the handout allows."""

    def describe_expected(self, case: Case) -> str:
        (cells, start), heading = board_of(case), case.inputs["al"]
        if heading not in open_headings(cells, start):
            return "a wall is ahead, so the mouse turns to follow a corridor, or may stay if it is on a junction"
        if route := corridor(cells, start, heading):
            return f"the mouse walks to {cell_at(route[-1])}, and each move is drawn and delayed"
        return "the corridor has no junction, and the routine returns all the same"

    def begin(self, case: Case) -> None:
        super().begin(case)
        (cells, start), heading = self.board, case.inputs["al"]
        ways = open_headings(cells, start)
        self._routes = [corridor(cells, start, way) for way in ([heading] if heading in ways else ways)]
        self._sealed = not all(self._routes)
        if heading not in ways and cells[start] != HALL:  # blocked at a junction, it may stay or turn
            self._routes.append([start])

    def check_move(self, here: int, position: int, passes: int) -> None:
        if self._sealed:
            if passes > MAX_PASSES:
                raise mistake("never ends", "there is no junction to stop at, so the mouse goes round for ever")
            return
        index, cell = len(self.track) - 1, self.board.cells[here]
        route = self._routes[0]
        self._routes = [one for one in self._routes if index < len(one) and one[index] == position]
        if self._routes:
            return
        if index == len(route):
            place = "the exit" if cell == ENDPOS else f"a {cell_name(cell)} junction"
            raise mistake(f"did not stop at {place}", f"it walked on from {cell_at(here)}")
        summary = "turned back in mid-corridor" if self.track[-3:-2] == [position] else "went the wrong way"
        detail = f"from {cell_at(here)} it should go to {cell_at(route[index])}, and went to {cell_at(position)}"
        raise mistake(summary, detail)

    def check_arrow(self, here: int) -> None:
        """Check that the arrow points the way that the mouse went. With a wall ahead, it may already have turned."""
        heading, drawn = self.last_heading(), self.regs.al
        if drawn != heading and self.board.cells[here + STEPS[heading]] != WALL:
            detail = f"the mouse went {heading_text(heading)} to {cell_at(here)}, and AL is {heading_text(drawn)}"
            raise mistake("called UpdateScreen with the wrong AL", detail)

    def finish(self) -> None:
        self.confirm_move()
        track, cells = self.track, self.board.cells
        if not self._sealed and track not in self._routes:
            if self.has_probed and len(track) == 1:
                self.expect_drawn(self._routes[0][1])
            ways = open_headings(cells, track[-1])
            if len(track) == 1:
                summary = "did not leave its starting cell"
            elif len(ways) == 1:
                summary = "stopped in a dead end"
            elif ways[0] ^ ways[1] == BACK:
                summary = "stopped in mid-corridor"
            else:
                summary = "stopped at a corner"
            detail = f"it returned at {cell_at(track[-1])}, and should go on to {cell_at(self._routes[0][-1])}"
            raise mistake(summary, detail)
        earlier_positions = [track[0], *track[-2:-1]]
        if self._sealed:
            earlier_positions.append(track[-1])
        self.check_outputs(earlier_positions, any_heading=self._sealed or len(track) == 1)


class AutoSolveJudge(WalkJudge):
    """Checks that a search reaches the exit, or every junction if there is none, and leaves the right marks."""

    direct_calls = "Delay", "Adv", "UpdateScreen"  # LibAutoAdv makes nearly all the moves of a search

    def writable(self) -> list[range]:
        return [range(TEXT_MEMORY, TEXT_MEMORY + TEXT_MEMORY_SIZE)]  # the handout lets it colour junctions

    def describe_expected(self, case: Case) -> str:
        if case.key_waiting:
            return "a key is waiting, so the search stops early"
        if board_of(case).solvable:
            return "the mouse walks to the exit, and marks the junctions that it passes"
        return "there is no way out, so the mouse visits every junction, and marks it FINPOS"

    def check_move(self, here: int, position: int, passes: int) -> None:
        if self.board.cells[here] == ENDPOS:
            raise mistake("did not stop at the exit", f"it reached {cell_at(here)} and walked on")
        if passes > MAX_PASSES:
            rule = "junctions must be marked, and marked ones not explored"
            detail = f"it has passed {cell_at(position)} {passes} times; {rule}"
            raise mistake("explores the same corridors again and again, and may never end", detail)

    def finish(self) -> None:
        self.confirm_move()
        (cells, start), end = self.board, self.track[-1]
        region = reachable(cells, COLUMNS, start)
        solvable, solved = any(cells[position] == ENDPOS for position in region), cells[end] == ENDPOS
        if self.case.key_waiting:
            if solved:
                raise mistake("ignores the keyboard", "a key press could stop the search, as it does in the library")
            return
        if solvable and not solved:
            raise mistake("did not reach the exit", f"there is a way, but it gave up at {cell_at(end)}")
        self.check_outputs(self.track, any_heading=not solved)
        if not self.case.advice:
            self._check_marks(region, solved)

    def _check_marks(self, region: set[int], solved: bool) -> None:
        """Check that the search has changed only junctions, and has given each the mark that its track calls for."""
        cells, after, visited = self.board.cells, self.guest.maze, set(self.track)
        route = _without_detours(self.track) if solved else set()
        is_route_known = not (solved and _has_loops(cells, region))  # with loops, the track does not tell it

        def complain(position: int, summary: str, expected: str) -> None:
            detail = f"{cell_at(position)} should be {expected}, and is {cell_name(after[position])}"
            raise mistake(summary, detail, written=self.guest.addresses["_MAZE"] + position)

        unmarked = after.translate(UNMARK)
        if unmarked != cells:
            position = next(at for at, value in enumerate(unmarked) if value != cells[at])
            expected = "a junction" if cells[position] == DECPOS else "left alone"
            complain(position, "wrote a wrong value in _MAZE", expected)
        for position in positions(self.board, DECPOS):
            mark = after[position]
            if position not in visited:
                if position in region and not solved:
                    raise mistake("gave up with part of the maze unexplored", f"it never came to {cell_at(position)}")
                if mark != DECPOS:
                    complain(position, "marked a junction that it never visited", "DECPOS")
            elif mark == DECPOS:
                complain(position, "did not mark a junction that it visited", "VISPOS or FINPOS")
            elif is_route_known and position in route and mark != VISPOS:
                complain(position, "marked a junction on the way to the exit as finished", "VISPOS")
            elif is_route_known and position not in route and mark != FINPOS:
                complain(position, "did not mark an exhausted junction FINPOS", "FINPOS")


def _has_loops(cells: bytes, region: set[int]) -> bool:
    """Return whether a region has a loop. A tree has one link fewer than it has cells."""
    links = sum(cells[position + step] != WALL for position in region for step in (1, COLUMNS))
    return links >= len(region)


def _without_detours(track: list[int]) -> set[int]:
    """Return the one way from a track's first cell to its last, in a maze with no loops."""
    route: list[int] = []
    for position in track:
        if route[-2:-1] == [position]:
            route.pop()
        else:
            route.append(position)
    return set(route)
