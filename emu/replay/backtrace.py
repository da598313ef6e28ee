"""Names the routines that are under way, as a debugger's `backtrace` shows them. `unwinder.py` finds their frames."""

from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from emu.host.library import library_of
from emu.pc.interrupts import ROM_SEGMENT
from emu.pc.machine import Machine
from emu.replay.unwinder import open_frames, place_in_caller
from emu.x86 import flow
from emu.x86.addresses import linear

UNLABELLED = "the program"  # stands for a routine's name where no label precedes the code
PROMPT = "DOS's prompt"  # where a resident program leaves the PC

_LONGEST_CHAIN = 12  # routines on one line


class StackFrame(NamedTuple):
    """One row of a backtrace."""

    routine: str
    address: int | None  # of the instruction under way; None in the library or the BIOS
    vector: int | None = None  # of the interrupt that the routine is handling

    @property
    def title(self) -> str:
        """The routine's name, with a note if it is an interrupt handler or the library's."""
        if self.vector is not None:
            return f"{self.routine} (INT {self.vector:02X}h)"
        return f"{self.routine} (library)" if self.address is None and self.routine != PROMPT else self.routine


def backtrace(machine: Machine) -> list[StackFrame]:
    """Return the routines that are under way, the innermost first."""
    library = library_of(machine)
    # The library's routines that have called the program back, by where SP stood
    waiting = {linear(machine.regs.ss, offset): name for name, offset in library.frames()} if library else {}
    name_of = cache(partial(_routine_name, machine))
    rows = []
    place: int | None = machine.regs.pc
    stack_top = machine.regs.stack_top
    for frame in (*open_frames(machine), None):
        call, handler, vector = (frame.pushed_by, frame.handler, frame.vector) if frame else (None, None, None)
        is_in_host_code = place is None or machine.in_host_code(place)
        name = waiting.get(stack_top) if is_in_host_code else None
        if not name and place is not None:
            name = name_of(place, call, handler)
        if name:
            rows.append(StackFrame(name, None if is_in_host_code else place, vector))
        if frame:
            place, stack_top = place_in_caller(frame), frame.end
    return rows


def _routine_name(machine: Machine, place: int, call: int | None, handler: int | None) -> str:
    """Return the name of the routine at `place`, which was entered by this `call` or at this interrupt `handler`.

    Where it was entered names it better than the label before `place` does, since students seldom make labels local.
    """
    source_map, library = machine.program.source_map, library_of(machine)
    if library and place in library.names:
        return library.names[place]
    if place >= linear(ROM_SEGMENT):
        return PROMPT if machine.prompt.is_showing and call is None and handler is None else "the BIOS"
    target = handler or (None if call is None else flow.call_target(machine.memory, call))
    if target is not None and target <= place and (name := source_map.name(target)):
        return name
    label = source_map.label_before(place, local=False)
    if label and call is not None and target is None and source_map.label_before(call, local=False) == label:
        label = source_map.label_before(place)  # the routine has called a part of itself, through a table
    if label:
        return label.name
    if not source_map.lines:
        return f"{place:05X}h"
    return UNLABELLED if source_map.is_code(place) else ""


def own_place(machine: Machine) -> int:
    """Return the address of the instruction under way, or of the program's that led into the library or the BIOS."""
    if not machine.in_host_code(machine.regs.pc):
        return machine.regs.pc
    return innermost_call(machine) or machine.regs.pc


def innermost_call(machine: Machine) -> int | None:
    """Return the address of the program's own latest `call` that has not returned, or of the interrupted code."""
    places = map(place_in_caller, open_frames(machine))
    return next((place for place in places if place is not None and not machine.in_host_code(place)), None)


def call_chain(frames: list[StackFrame]) -> str:
    """Return a backtrace on one line, such as `Adv < AutoAdv < AutoSolve x12 < ..start`."""
    titles = (frame.routine if frame.vector is None else frame.title for frame in frames)
    runs = [(title, len(list(run))) for title, run in groupby(titles)]
    names = [f"{title} x{count}" if count > 1 else title for title, count in runs]
    return " < ".join(names if len(names) <= _LONGEST_CHAIN else [*names[:_LONGEST_CHAIN], "..."])
