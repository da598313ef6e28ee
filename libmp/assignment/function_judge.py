"""The judge of a routine that a Python function declares. The routine must give the function's results."""

from collections.abc import Callable
from typing import NamedTuple

from emu.findings import Fault
from emu.x86.addresses import linear
from emu.x86.registers import FLAGS
from libmp.assignment.cases import Case, Rng
from libmp.assignment.guest import ROOM, ROOM_END, Guest
from libmp.assignment.judges import DEFAULT_BUDGET, Judge, mistake
from libmp.assignment.memory import Bytes, String, Words
from libmp.assignment.routines import TEXT_SCREEN, Routine
from libmp.assignment.signature import OUTPUT_BITS, STACK, Values, output_title
from libmp.assignment.values import number_text

# A guard is the bytes on one side of a string or an array. The cases take these in turn, so that a routine which reads
# too far is misled by one: very negative, small, lower-case letters (and very positive), near the top, and capitals.
# None is a NUL. Each end of each parameter gets a different one, so that copying or swapping too far shows too.
GUARDS = tuple(bytes(first + 7 * index % 10 for index in range(32)) for first in (0x80, 0x01, 0x71, 0xF5, 0x41))
_GUARD_SIZE = len(GUARDS[0])
# Two of the calls in a row, by `earlier_calls`. The first repeats the case before it, so it can try another guard.
_REPEATED_CALL, _LAST_CALL = 2, 4
_STACK_POISON = bytes(range(0x90, 0xD0)) * 2  # where local variables will be
# For memory that is nobody's, where a stray write of 0 would otherwise not show. It is no instruction.
POISON = b"\xfe"
_CLEAR_AFTER_CODE = 0x500  # a routine is seen to run off the end once it has run a whole block of zeros
_SIGN_BOUNDARY = 0x8000
_BUDGET_PER_SQUARED_BYTE = 10  # room for a clumsy sort

Check = Callable[[Values, Values], str | None]  # from what was given and what was left, to a complaint


class JudgedCall(NamedTuple):
    """What a case gives a routine, and what the function makes of it. This is the case's `expected`."""

    given: Values
    result: Values

    def room_for(self, name: str) -> int:
        """Return the bytes that a parameter in memory needs, before the call or after it."""
        return max(len(self.given.blocks[name]), len(self.result.blocks[name]))


def free_offsets(guest: Guest) -> range:
    """Return the part of the data segment where strings and arrays may be put."""
    program = guest.machine.program
    first, last = program.source_map.labels[ROOM], program.source_map.labels[ROOM_END]
    if program.stack[0] == first.segment:  # the stack is in the room too
        return range(first.offset, program.stack_floor - 0x1000)
    return range(first.offset, last.offset)


class FunctionJudge(Judge):
    """Lays out a case's arguments between guards, and compares what the routine leaves with the function's result."""

    unsaved = ("_signature", "_check")
    writes_unseen = False

    def __init__(self, guest: Guest, routine: Routine, check: Check | None = None) -> None:
        super().__init__(guest, routine)
        assert routine.signature
        self._signature, self._check = routine.signature, check
        self._spans: dict[str, range] = {}  # of what each pointer points to
        self._entry_values: dict[str, int] = {}  # of the outputs
        self._result_address = 0  # of the one on the stack
        if room := self.machine.program.source_map.labels.get(ROOM):
            self.cpu.write(room.address + _CLEAR_AFTER_CODE, POISON * len(free_offsets(guest)[_CLEAR_AFTER_CODE:]))

    def place_inputs(self, case: Case, rng: Rng, number: int) -> None:
        call, signature, regs = case.expected, self._signature, self.regs
        for name, value in call.result.numbers.items():
            if name in FLAGS:  # right and wrong in turn, so that leaving it alone shows, and so does `cmc`
                regs.set_value(name, value ^ number & 1)
        for name, kind in signature.memory.items():
            if kind.areas:
                self.guest.write_areas(kind.areas, call.given.blocks[name])
        passed = {**call.given.numbers, **self._place_blocks(case, rng, number)}
        if signature.pointers and not case.foreign_es and not self.routine.has_es_at_screen:
            regs.es = regs.ds
        for name, register in signature.registers.items():
            regs.set_value(register, passed[name])
        self.cpu.write(regs.stack_top - len(_STACK_POISON), _STACK_POISON)
        if signature.convention.has_result:
            self.machine.push(rng.roll(0x2000, 0xFFFF))
            self._result_address = regs.stack_top
        self.machine.push(*(passed[name] for name in signature.convention.pushed))
        self._entry_values = self._outputs()

    def _place_blocks(self, case: Case, rng: Rng, number: int) -> dict[str, int]:
        """Put each string and array at a random place between guards, and return its offset."""
        call: JudgedCall = case.expected
        names = rng.some(self._signature.pointers, len(self._signature.pointers))
        if not names:
            return {}
        free = free_offsets(self.guest)
        needed = sum(call.room_for(name) + 2 * _GUARD_SIZE for name in names)
        # A signed comparison of addresses would otherwise pass with one seed, and fail with another.
        end = min(free.stop, _SIGN_BOUNDARY) if free.start + needed <= _SIGN_BOUNDARY else free.stop
        gap = max(0, end - free.start - needed) // len(names)
        pointers, offset = {}, free.start
        for name in names:
            offset += rng.roll(0, gap)
            room = call.room_for(name)
            turn = number + 2 * self._signature.pointers.index(name)
            decoy = self._decoy(case, name)
            before, after = decoy or GUARDS[(turn + 1) % len(GUARDS)], decoy or GUARDS[turn % len(GUARDS)]
            if not decoy:
                before, after = self._lookalikes(case, name, number, before, after)
            contents = call.given.blocks[name].ljust(room, after[:1])
            self.cpu.write(linear(self.regs.ds, offset), before + contents + after)
            pointers[name] = offset + _GUARD_SIZE
            start = linear(self.regs.ds, pointers[name])
            self._spans[name] = range(start, start + room)
            offset += room + 2 * _GUARD_SIZE
        return pointers

    def _lookalikes(self, case: Case, name: str, number: int, before: bytes, after: bytes) -> tuple[bytes, bytes]:
        """Return the guards before and after a parameter, which in some cases are changed to look like more of it.

        A routine that compares each element with its neighbour is misled only by a copy of the first or the last,
        and one that looks for the ends of words only by a space.
        """
        kind, data = self._signature.memory[name], case.expected.given.blocks[name]
        is_array = isinstance(kind, Bytes | Words)
        size = kind.size if isinstance(kind, Bytes | Words) else 1
        turn = None if case.earlier_calls else number % 3
        if any(data[:size]) and (turn == 1 or case.earlier_calls == _LAST_CALL):
            before = data[:size] * (_GUARD_SIZE // size)
        if is_array and turn == 1 and any(data[-size:]):
            after = data[-size:] * (_GUARD_SIZE // size)
        if isinstance(kind, String) and turn == 2:
            before = b" " * _GUARD_SIZE
        return before, after

    def _decoy(self, case: Case, name: str) -> bytes | None:
        """Return a guard that is full of the value being sought, or of 0, for an array that the routine only reads.

        A search or a count that reads too far then gets a wrong result. Return None where the usual guards serve.
        """
        given, result = case.expected
        kind = self._signature.memory[name]
        if not isinstance(kind, Bytes | Words) or not result.numbers or given.blocks != result.blocks:
            return None  # it may well write that value, which would then not show
        if case.earlier_calls == _REPEATED_CALL:
            return bytes(_GUARD_SIZE)
        counts = [other.count for other in self._signature.memory.values()]
        sought = next((value for other, value in given.numbers.items() if other not in counts), 0)
        element = sought.to_bytes(4, "little")[: kind.size]
        if case.earlier_calls or not any(element):
            return None
        return element * (_GUARD_SIZE // kind.size)

    def budget(self) -> int:
        size = sum(map(len, self._spans.values()))
        return DEFAULT_BUDGET + _BUDGET_PER_SQUARED_BYTE * size * size

    def writable(self) -> list[range]:
        return list(self._spans.values())

    def finish(self) -> None:
        given, expected = self.case.expected
        actual = self._left()
        if self._check:
            self._check_string_ends(actual)
            if complaint := self._check(given, actual):
                raise self._wrong_output(next(iter(self._signature.outputs), ""), "gave a wrong result", complaint)
            return
        for name, value in expected.numbers.items():
            if actual.numbers[name] != value:
                wanted, found = (
                    number_text(value, OUTPUT_BITS[name]),
                    number_text(actual.numbers[name], OUTPUT_BITS[name]),
                )
                detail = f"expected {wanted}, and got {found}"
                if actual.numbers[name] == self._entry_values[name]:
                    detail += ", which it held at the call"
                raise self._wrong_output(name, f"returned the wrong {output_title(name)}", detail)
        for name, data in expected.blocks.items():
            if actual.blocks[name] != data:
                self._complain_of_block(name, data, actual.blocks[name])

    def _check_string_ends(self, actual: Values) -> None:
        """Check that each string is terminated. A custom judge gets them without their ends, so it cannot tell."""
        for name, data in actual.blocks.items():
            kind = self._signature.memory[name]
            if isinstance(kind, String) and not data.endswith(kind.end):
                raise mistake(f"left {self._name_of(name)} with no {kind.end_name}", written=self._spans[name][-1])

    def _left(self) -> Values:
        """Return the outputs and the memory as the routine has left them."""
        blocks = {}
        for name, kind in self._signature.memory.items():
            if kind.areas:
                blocks[name] = self.guest.read_areas(kind.areas)
            else:
                blocks[name] = kind.trimmed(bytes(self.memory[self._spans[name].start : self._spans[name].stop]))
        return Values(self._outputs(), blocks)

    def _outputs(self) -> dict[str, int]:
        names = self._signature.outputs
        return {
            name: self.cpu.word(self._result_address) if name == STACK else self.regs.value_of(name) for name in names
        }

    def _wrong_output(self, name: str, summary: str, detail: str) -> Fault:
        """Return a mistake that blames the line which last wrote this output."""
        return (
            mistake(summary, detail, written=self._result_address) if name == STACK else mistake(summary, detail, name)
        )

    def _complain_of_block(self, name: str, expected: bytes, actual: bytes) -> None:
        """Raise the mistake of a wrong string, array or screen, and blame the last write of its first wrong byte."""
        kind = self._signature.memory[name]
        first = next(at for at, pair in enumerate(zip(expected, actual, strict=False)) if pair[0] != pair[1])
        spans = [self.guest.areas[area] for area in kind.areas] or [self._spans[name]]
        address = [address for span in spans for address in span][first]
        detail = kind.difference(expected, actual, first)
        if kind.areas == (TEXT_SCREEN,):
            raise mistake("drew a wrong cell", detail, written=address, frames=(expected, actual))
        raise mistake(f"left the wrong contents in {self._name_of(name)}", detail, written=address)

    def _name_of(self, name: str) -> str:
        if name in self._signature.registers:
            return f"the {self._signature.memory[name].noun} at {name.upper()}"
        return name

    def describe_inputs(self, case: Case) -> str:
        return self._signature.describe(case.expected.given)

    def describe_expected(self, case: Case) -> str:
        given, result = case.expected
        parts = [
            f"{output_title(name)}={number_text(value, OUTPUT_BITS[name])}" for name, value in result.numbers.items()
        ]
        for name, data in result.blocks.items():
            shown = self._signature.memory[name].show(data)
            if data == given.blocks[name]:
                parts.append(f"{self._name_of(name)} unchanged")
            else:
                parts.append(f"{self._name_of(name)} = {shown}" if shown else f"{name} redrawn")
        text = ", ".join(parts)
        return f"for example {text}" if self._check else text

    def surroundings(self) -> dict[str, range]:
        places = {}
        for name, span in self._spans.items():
            places[f"past the end of {self._name_of(name)}"] = range(span.stop, span.stop + _GUARD_SIZE)
            places[f"before the start of {self._name_of(name)}"] = range(span.start - _GUARD_SIZE, span.start)
        return places

    def describe_address(self, address: int) -> str:
        for name, span in self._spans.items():
            if 0 <= address - span.stop < _GUARD_SIZE:
                return f"byte {address - span.stop + 1} past the end of {self._name_of(name)}"
            if 0 < span.start - address <= _GUARD_SIZE:
                return f"byte {span.start - address} before the start of {self._name_of(name)}"
        return ""
