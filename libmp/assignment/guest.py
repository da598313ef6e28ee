"""A running program with an assignment's library attached: who supplies each routine, and what the two share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from emu.check.contracts import Contract
from emu.errors import UserError, suggestion
from emu.host.library import RESUME, STUB, HostRoutine, Library
from emu.pc.device import Device
from emu.pc.machine import Machine
from emu.pc.video import GRAPHICS_MEMORY, TEXT_MEMORY
from emu.run.course import Course, Span
from emu.toolchain.program import Program
from emu.toolchain.source import Advice
from emu.x86 import flow
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.conventions import NEAR, Convention
from emu.x86.decode import decode
from libmp.assignment.lib291 import LIB291
from libmp.assignment.routines import FRAME, VIDEO_AREAS, Body, Routine, Variable
from libmp.maze.board import Board

if TYPE_CHECKING:
    from libmp.assignment.definition import Assignment
    from libmp.assignment.judges import Judge

# Labels around the spare part of the data segment, where a caller in Python puts strings and arrays
ROOM, ROOM_END = "..room", "..room_end"
GRADER = "..grader"  # the stub that a routine returns to when it is called alone

_KEY, _NAME, _ASSEMBLY, _LIBRARY = 0x87, 0x8F, 0x8A, 0x8E  # colour attributes in the status bar
_PAGE_KEY = "f8"
_KEYS_ON_A_PAGE, _ROW_WIDTH = 7, 70


class Guest(Device, Course):
    """A running program, with the library of its assignment. Library routines and judges are given one.

    It is also the run's `Course`, which gives the display its swap keys, and the checks each routine's contract.
    As a `Device`, it is saved in each checkpoint, with whatever the library's routines keep in its attributes.

    Where the routines are part of a larger program, such as the maze game, a subclass describes that program in the
    class attributes below. That subclass is the assignment's `framework`.
    """

    unsaved: ClassVar[tuple[str, ...]] = ("assigned", "routines", "entries", "addresses", "areas", "page", "_stubs")

    variables: ClassVar[Mapping[str, Variable]] = {}  # that the program shares with the library
    supplied: ClassVar[Sequence[Routine]] = ()  # by the library, to a program that leaves them out
    includes: ClassVar[Mapping[str, Path]] = {}  # that any source may name, by lower-case name
    advice: ClassVar[tuple[Advice, ...]] = ()  # on NASM's errors
    main: ClassVar[Mapping[str, Path]] = {}  # sources for a file of routines alone, each unless it has this label
    extra_stack = 0  # bytes
    model: ClassVar[Path | None] = None  # a program with every routine written
    model_files: ClassVar[Sequence[Path]] = ()  # copies of these earn nothing
    starter: ClassVar[Callable[["Assignment"], str] | None] = None  # writes one, in place of the usual one

    def __init__(self, machine: Machine, assigned: Sequence[Routine]) -> None:
        """Plug in the library. It has each `assigned` routine under a name such as LibAdv, and any other by its own."""
        super().__init__(machine)
        source_map = machine.program.source_map
        self.assigned = [routine.name for routine in assigned]
        self.routines = {routine.name: routine for routine in (*LIB291, *self.supplied, *assigned)}
        labels = {name: label for name in self.routines if (label := source_map.find(name))}
        self.entries = {name: label.address for name, label in labels.items()}
        self.addresses = {name: label.address for name in self.variables if (label := source_map.find(name))}
        self.areas = {name: range(at, at + len(self.variables[name].initial)) for name, at in self.addresses.items()}
        self.areas |= VIDEO_AREAS
        self.library = machine.plug(Library(machine, self, {name: label.offset for name, label in labels.items()}))
        self.page = 0  # of the swap keys

        self._stubs: dict[int, str] = {}  # address -> routine
        for name, routine in self.routines.items():
            for label in filter(None, (source_map.find(name), source_map.find(routine.library_name))):
                if self.memory.startswith(STUB, label.address) and not source_map.line_at(label.address):
                    self._stubs[label.address] = name
                    self.library.serve(label.address, self._host_routine(name))

    def start(self, maze: Path | Board | None, record_path: bool) -> None:
        """Get ready for an ordinary run, with the user's options for a maze."""

    def start_case(self, judge: "Judge") -> bool:
        """Get ready to show the grading case that a judge has begun. Return whether it has a picture to show."""
        return not VIDEO_AREAS.keys().isdisjoint(judge.routine.writes)

    # Who supplies each routine

    def is_own(self, name: str) -> bool:
        """Return whether the program has a routine of this name."""
        return name in self.entries and self.entries[name] not in self._stubs

    def uses_library(self, name: str) -> bool:
        """Return whether a call of this routine goes straight to the library."""
        return not self.is_own(name) or self.entries[name] in self.library.swapped

    def runs_library(self, name: str) -> bool:
        """Return whether the library does a routine's work, as it also does behind a starter's `call LibAdv`."""
        label = self.machine.program.source_map.find(name)
        if not label or self.uses_library(name):
            return True
        first, base = decode(self.memory, label.address), linear(label.segment)
        target = None if flow.is_conditional(first) else flow.branch_target(first)
        return target is not None and self._stubs.get(base + (target - base) % SEGMENT_SIZE) == name

    def swap_routine(self, name: str, to_library: bool) -> None:
        """Have the library stand in for the program's own routine, or stop it from doing so."""
        if self.is_own(name) and to_library:
            self.library.swap_in(self.entries[name], self._host_routine(name))
        elif self.is_own(name):
            self.library.swap_out(self.entries[name])

    @property
    def swapped(self) -> list[str]:
        """The program's own routines that the library stands in for."""
        return [name for name, address in self.entries.items() if address in self.library.swapped]

    def replace_body(self, name: str, body: Body) -> None:
        """Run a judge's function in place of a library routine. Do this before the routine is swapped."""
        self.routines[name] = self.routines[name]._replace(body=body)
        for address, served in self._stubs.items():
            if served == name:
                self.library.serve(address, self._host_routine(name))

    def call_directly(self, names: Iterable[str]) -> None:
        """Have the library call its own versions of just these routines without the CPU, where no debugger can see."""
        self.library.direct = {name: self._host_routine(name) for name in names if self.uses_library(name)}

    def library_calls(self) -> dict[str, int]:
        """Return how often the library's version of each assigned routine has run."""
        calls = self.library.calls
        return {name: count for name in self.assigned if (count := calls.get(self.routines[name].library_name))}

    def _host_routine(self, name: str) -> HostRoutine:
        routine = self.routines[name]
        title = routine.library_name if name in self.assigned else name
        return HostRoutine(title, routine.body, routine.may_change, self._convention_of(name), routine.arguments)

    def _convention_of(self, name: str) -> Convention:
        """Return a routine's calling convention. Where either side may pop, it is the one that the program follows."""
        convention = self.routines[name].convention
        if not convention.may_leave_arguments:
            return convention
        code = flow.reachable(self.memory, [self.entries[name]], self.machine.program.source_map.is_code)
        has_plain_return = any(flow.is_return(instruction) and not instruction.operands for instruction in code)
        return convention.leaving_arguments if has_plain_return else convention

    # What a routine can count on

    def contract(self, name: str) -> Contract:
        """Return what a routine must keep, and how it must return."""
        return Contract.allowing(name, self.entries[name], self.routines[name].may_change, self._convention_of(name))

    def point_segments(self, routine: Routine | None) -> None:
        """Set DS and ES as the routine's caller would, where the assignment or the way of linking settles that."""
        essential = [name for name, variable in self.variables.items() if variable.is_essential]
        if label := next(filter(None, map(self.machine.program.source_map.find, [*essential, ROOM])), None):
            self.regs.ds = self.regs.es = label.segment
        if routine and routine.has_es_at_screen:
            self.regs.es = TEXT_MEMORY >> 4
        if routine and FRAME in routine.writes:
            self.regs.es = GRAPHICS_MEMORY >> 4

    def isolate(self) -> None:
        """Undo any effect of the submission's other code and data, before the grader calls one routine alone."""

    # Shared memory

    def byte(self, variable: str, index: int = 0) -> int:
        return self.memory[self.addresses[variable] + index]

    def set_byte(self, variable: str, index: int, value: int) -> None:
        self.memory[self.addresses[variable] + index] = value

    def read_areas(self, names: Iterable[str]) -> bytes:
        """Return the bytes of these shared variables or screens, one after another."""
        return b"".join(self.memory[self.areas[name].start : self.areas[name].stop] for name in names)

    def write_areas(self, names: Iterable[str], data: bytes) -> None:
        """Fill these shared variables or screens, one after another."""
        for name in names:
            span = self.areas[name]
            self.cpu.write(span.start, data[: len(span)])
            data = data[len(span) :]

    # For the report and the display

    def report(self) -> dict[str, Any]:
        return {"library_calls": self.library_calls()}

    def pages(self) -> list[tuple[list[str], str]]:
        """Return the routines on each page of swap keys, and what F8 leads to from there."""
        return pages_of(self.assigned)

    def status_rows(self) -> list[list[Span]]:
        pages = self.pages()
        names, next_page = pages[self.page]

        def key_spans(name: str) -> list[Span]:
            supplier = ("lib ", _LIBRARY) if self.runs_library(name) else ("asm ", _ASSEMBLY)
            return [(f" F{names.index(name) + 1} ", _KEY), (f"{name} ", _NAME), supplier]

        rows = [[span for name in row for span in key_spans(name)] for row in _in_two_rows(names)]
        if len(pages) > 1:
            rows[self.page % 2].append((f" F8 {next_page}", _KEY))
        return rows if names else []

    def hotkey(self, name: str) -> bool:
        pages = self.pages()
        routines = {f"f{index}": routine for index, routine in enumerate(pages[self.page][0], 1)}
        if name == _PAGE_KEY and len(pages) > 1:
            self.page = (self.page + 1) % len(pages)
            return True
        if name in routines:
            self.swap_routine(routines[name], to_library=not self.uses_library(routines[name]))
        return name in routines

    # For the checks and the debugger

    def contracts(self) -> list[Contract]:
        return [self.contract(name) for name, one in self.routines.items() if one not in LIB291 and self.is_own(name)]

    def _routine_at(self, address: int) -> Routine | None:
        names = (name for name, entry in self.entries.items() if entry == address)
        return self.routines.get(next(names, self._stubs.get(address, "")))

    def convention(self, address: int) -> Convention:
        routine = self._routine_at(address)
        return routine.convention if routine else NEAR

    def prepare_call(self, address: int) -> None:
        super().prepare_call(address)
        routine = self._routine_at(address)
        if routine and routine not in LIB291:
            self.regs.es = self.regs.ds
        self.point_segments(routine)

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        if not self.assigned:
            return super().swap(names, to_library)
        routines = routine_names(names, self.assigned)
        absent = [name for name in routines if not self.is_own(name)]
        if absent and not to_library and "all" not in names:
            raise UserError(f"the program has no {absent[0]} of its own")
        for name in routines:
            self.swap_routine(name, to_library)
        return {name: self.runs_library(name) for name in routines or self.assigned}


def has_library(program: Program) -> bool:
    """Return whether a program was linked with any of our library."""
    return RESUME in program.source_map.labels


def routine_names(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """Return the routines that a user has named, in their proper spelling. `all` stands for every one."""
    spellings = {"all": list(known)} | {f"{lib}{name.lower()}": [name] for lib in ("lib", "") for name in known}
    found = []
    for name in filter(None, map(str.strip, names)):
        if name.lower() not in spellings:
            advice = suggestion(name, known) or f"; choose from {', '.join(known)} or all"
            raise UserError(f"there is no routine {name}{advice}")
        found += spellings[name.lower()]
    return found


def pages_of(names: list[str]) -> list[tuple[list[str], str]]:
    """Split routines into pages whose swap keys fit the status bar, as `Guest.pages` returns them."""
    pages: list[list[str]] = [[]]
    for name in names:
        longer = [*pages[-1], name]
        widths = [sum(len(f" F1 {one} asm ") for one in row) for row in _in_two_rows(longer)]
        if pages[-1] and (len(longer) > _KEYS_ON_A_PAGE or max(widths) > _ROW_WIDTH):
            pages.append([])
        pages[-1].append(name)
    return [(page, "more") for page in pages]


def _in_two_rows(names: list[str]) -> tuple[list[str], list[str]]:
    half = (len(names) + 1) // 2
    return names[:half], names[half:]
