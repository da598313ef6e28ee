"""Adds an assignment to a run: swap keys, contracts and calling conventions."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from emu.check.contracts import Contract
from emu.errors import UserError, suggestion
from emu.pc.dos.console import PipedInput
from emu.run.course import Course, Span
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.conventions import NEAR, Convention
from emu.x86.decode import decode
from emu.x86.flow import branch_target, is_conditional
from libmp.assignment.guest import Guest
from libmp.assignment.judges import Judge
from libmp.assignment.lib291 import LIB291
from libmp.assignment.routines import VIDEO_AREAS, Routine
from libmp.assignment.tasks import RoutineTask
from libmp.maze.board import Board

NOT_A_MAZE_PROGRAM = "--maze and --lib are for maze programs, and this has no _MAZE or _POS"

_KEY, _NAME, _ASSEMBLY, _LIBRARY = 0x87, 0x8F, 0x8A, 0x8E
_PAGE_KEY = "f8"
_KEYS_ON_A_PAGE, _ROW_WIDTH = 7, 70


def routine_names(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """Spell a user's routine names properly. `all` stands for every one."""
    spellings = {"all": list(known)} | {f"{lib}{name.lower()}": [name] for lib in ("lib", "") for name in known}
    found = []
    for name in filter(None, map(str.strip, names)):
        if name.lower() not in spellings:
            advice = suggestion(name, known) or f"; choose from {', '.join(known)} or all"
            raise UserError(f"there is no routine {name}{advice}")
        found += spellings[name.lower()]
    return found


def contract_of(guest: Guest, routine: Routine) -> Contract:
    return Contract.allowing(
        routine.name, guest.entries[routine.name], routine.may_change, guest.way_back(routine.name)
    )


class AssignmentCourse(Course):
    """A run of a program that has an assignment's library. It is ready after `start` or `start_case`."""

    guest_type = Guest  # what its library routines are called with

    def __init__(self, guest: Guest, tasks: Sequence[RoutineTask]) -> None:
        super().__init__(guest.machine)
        self.guest, self.tasks = guest, tasks
        self.names = [task.name for task in tasks]
        self.page = 0

    def start(self, maze: Path | Board | None, stdin: PipedInput | None, record_path: bool) -> None:
        """Get ready for an ordinary run, with what the user has asked for."""
        if maze:
            raise UserError(NOT_A_MAZE_PROGRAM, self.machine.program.file)
        self.machine.console.stdin = stdin

    def start_case(self, judge: Judge) -> None:
        """Get ready to show a grading case. The machine is at its first instruction."""

    def use_library(self, names: Sequence[str], previous: Course | None) -> None:
        """Have the library supply these routines or, after a reload, those that it supplied in the `previous` run."""
        if names and not self.names:
            raise UserError(NOT_A_MAZE_PROGRAM, self.machine.program.file)
        if isinstance(previous, AssignmentCourse):
            names = [name for name in previous.guest.swapped if name in self.names]
        for name in routine_names(names, self.names):
            self.guest.swap(name, to_library=True)

    def report(self) -> dict[str, Any]:
        return {"library_calls": self.guest.library_calls()}

    # For the display

    def pages(self) -> list[tuple[list[str], str]]:
        """Return the routines on each page of swap keys, and what F8 leads to from there."""
        return [(names, "more") for names in self.paged(self.names)]

    @staticmethod
    def paged(names: list[str]) -> list[list[str]]:
        """Split routines into pages whose keys fit the status bar."""
        pages: list[list[str]] = [[]]
        for name in names:
            longer = [*pages[-1], name]
            widths = [sum(len(f" F1 {one} asm ") for one in row) for row in _in_two_rows(longer)]
            if pages[-1] and (len(longer) > _KEYS_ON_A_PAGE or max(widths) > _ROW_WIDTH):
                pages.append([])
            pages[-1].append(name)
        return pages

    def has_picture_of(self, routine: Routine) -> bool:
        """Return whether a display would have anything to show of this routine's cases."""
        return not set(VIDEO_AREAS).isdisjoint(routine.writes)

    def status_rows(self) -> list[list[Span]]:
        pages = self.pages()
        names, next_page = pages[self.page]
        rows = [[span for name in row for span in self._key_spans(names, name)] for row in _in_two_rows(names)]
        if len(pages) > 1:
            rows[self.page % 2].append((f" F8 {next_page}", _KEY))
        return rows if names else []

    def _key_spans(self, page: list[str], name: str) -> list[Span]:
        supplier = ("lib ", _LIBRARY) if self.runs_library(name) else ("asm ", _ASSEMBLY)
        return [(f" F{page.index(name) + 1} ", _KEY), (f"{name} ", _NAME), supplier]

    def runs_library(self, name: str) -> bool:
        """Return whether the library does a routine's work, as it does behind a starter's stub."""
        guest = self.guest
        return guest.uses_library(name) or guest.stubs.get(self._first_target(name)) == name

    def _first_target(self, name: str) -> int:
        """Return where the routine's first instruction calls or jumps to."""
        label = self.machine.program.source_map.find(name)
        assert label  # it is the program's own
        first = decode(self.machine.memory, label.address)
        target = (not is_conditional(first) and branch_target(first)) or label.address
        return linear(label.segment, (target - linear(label.segment)) % SEGMENT_SIZE)

    def hotkey(self, name: str) -> bool:
        pages = self.pages()
        routines = {f"f{index}": routine for index, routine in enumerate(pages[self.page][0], 1)}
        if name == _PAGE_KEY and len(pages) > 1:
            self.page = (self.page + 1) % len(pages)
            return True
        if name in routines:
            self.guest.swap(routines[name], to_library=not self.guest.uses_library(routines[name]))
        return name in routines

    # For the checks and the debugger

    def contracts(self) -> list[Contract]:
        routines = (routine for routine in self.guest.routines.values() if routine not in LIB291)
        return [contract_of(self.guest, routine) for routine in routines if self.guest.is_own(routine.name)]

    def routine_at(self, address: int) -> Routine | None:
        guest = self.guest
        names = (name for name, entry in guest.entries.items() if entry == address)
        return guest.routines.get(next(names, guest.stubs.get(address, "")))

    def convention(self, address: int) -> Convention:
        routine = self.routine_at(address)
        return routine.convention if routine else NEAR

    def prepare_call(self, address: int) -> None:
        super().prepare_call(address)
        routine = self.routine_at(address)
        if routine and routine not in LIB291:
            self.machine.regs.es = self.machine.regs.ds
        self.guest.point_segments(routine)

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        if not self.names:
            return super().swap(names, to_library)
        routines = routine_names(names, self.names)
        absent = [name for name in routines if not self.guest.is_own(name)]
        if absent and not to_library and "all" not in names:
            raise UserError(f"the program has no {absent[0]} of its own")
        for name in routines:
            self.guest.swap(name, to_library)
        return {name: self.runs_library(name) for name in routines or self.names}


def _in_two_rows(names: list[str]) -> tuple[list[str], list[str]]:
    half = (len(names) + 1) // 2
    return names[:half], names[half:]
