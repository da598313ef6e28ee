"""Passes Python's values to a routine and back, for `Pc.call`."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from emu.errors import UserError
from emu.run.course import Course
from emu.x86.addresses import linear
from libmp.assignment.guest import ROOM, ROOM_END, Guest
from libmp.assignment.memory import Memory
from libmp.assignment.values import Data, about

_SPARE = 0x400  # bytes after each argument in memory, for a string that grows


def expression_of(value: Data) -> str:
    """Return a number or an expression as the debugger takes it."""
    if not isinstance(value, int | str):
        raise UserError(f"{value!r} is not a number or an expression; `write` it into a variable, and pass its name")
    return value if isinstance(value, str) else f"{value:d}"


class CallArguments:
    """The arguments of one call. Making them writes any bytes and lists to memory, and puts their addresses in place.

    `by_name` and `in_order` are then what the debugger's `call` takes.
    """

    def __init__(self, course: Course, routine: str, arguments: Sequence[Data], inputs: Mapping[str, Data]) -> None:
        self.by_name = dict(inputs)
        self.in_order = () if course.contracts() else arguments  # with no assignment, they are pushed as given
        self._pointers: dict[str, int] = {}
        self._kinds: Mapping[str, Memory] = {}  # of the parameters that are in memory
        on_stack: Sequence[str] = ()
        if isinstance(course, Guest):
            self._guest = course
            for known in course.routines.values():
                if known.signature and routine.lower() in (known.name.lower(), known.library_name.lower()):
                    self._kinds, on_stack = known.signature.memory, known.convention.parameters
        if len(arguments) > len(on_stack) and not self.in_order:
            message = f"{routine} is known to take {len(on_stack)} arguments on the stack; give registers by name"
            raise UserError(message)
        self.by_name |= dict(zip(on_stack, arguments, strict=False))
        with about(routine):
            self._write(self._encoded())

    def _encoded(self) -> dict[str, bytes]:
        """Return the bytes of each argument that was given as data, and fill in any length that was left out."""
        given: dict[str, Any] = {name: self.by_name.get(name, 0) for name in self._kinds}
        given = {name: value for name, value in given.items() if not isinstance(value, int | str)}
        for name, value in given.items():
            count = self._kinds[name].count
            if isinstance(count, str) and not isinstance(self.by_name.setdefault(count, len(value)), int):
                raise UserError(f"{count} must be a number, as it is the length of {name}")
        self._numbers = {name: value for name, value in self.by_name.items() if isinstance(value, int)}
        for name, value in given.items():
            with about(name):
                given[name] = self._kinds[name].from_case(value, self._numbers, Random(0))
        return given

    def _write(self, blocks: Mapping[str, bytes]) -> None:
        """Write each argument to its screen or shared variables, or else to the spare part of the data segment."""
        used = 0
        for name, data in blocks.items():
            if areas := self._kinds[name].areas:
                del self.by_name[name]
                self._guest.write_areas(areas, data)
                continue
            labels = self._guest.machine.program.source_map.labels
            room, offset = labels[ROOM], labels[ROOM].offset + used
            used += len(data) + _SPARE
            if room.offset + used > labels[ROOM_END].offset:
                raise UserError(f"there is no room for {name} in the data segment")
            self.by_name[name] = self._pointers[name] = offset
            self._guest.cpu.write(linear(room.segment, offset), data)

    def left(self) -> dict[str, Any]:
        """Return each parameter that was passed in memory, as the call has left it."""
        values = {}
        for name, kind in self._kinds.items():
            if kind.areas:
                values[name] = kind.decode(self._guest.read_areas(kind.areas))
            elif name in self._pointers:
                machine = self._guest.machine
                segment = machine.program.source_map.labels[ROOM].segment
                values[name] = kind.decode(kind.read(machine, segment, self._pointers[name], self._numbers))
        return values
