"""The kinds of data that a routine works on in memory. Each turns bytes into a Python value, and back."""

import struct
from collections.abc import Mapping
from random import Random
from typing import Any

from emu.errors import UserError, some_of
from emu.pc.charset import GLYPHS
from emu.pc.machine import Machine
from emu.x86.addresses import SEGMENT_SIZE
from libmp.assignment.errors import AssignmentError
from libmp.assignment.routines import SCREEN_CELLS, TEXT_SCREEN
from libmp.assignment.values import quoted, to_bytes, unsigned

_COLUMNS = 80


class Memory:
    """The base of the kinds of parameter that are data in memory, such as a string or an array.

    Where a method takes `numbers`, those are the routine's other parameters, one of which may be a length.
    """

    noun = "data"
    areas: tuple[str, ...] = ()  # the shared variables or screen that it lies in, in a row; with none, it is a pointer
    count: int | str | None = None  # of its elements, or the parameter that gives that
    is_at_es = True  # if it is on the screen

    def from_case(self, value: Any, numbers: Mapping[str, int], random: Random) -> bytes:
        """Return its bytes before the call. `value` is None if the case leaves it out."""
        raise NotImplementedError

    def read(self, machine: Machine, segment: int, offset: int, numbers: Mapping[str, int]) -> bytes:
        """Return the bytes that a pointer points to."""
        raise NotImplementedError

    def decode(self, data: bytes) -> Any:
        """Return a value for the function to change in place."""
        raise NotImplementedError

    def encode(self, value: Any, before: bytes) -> bytes:
        """Return its bytes, once the function has changed it."""
        raise NotImplementedError

    def trimmed(self, data: bytes) -> bytes:
        """Return the bytes that hold its value, out of all the room that it was given."""
        return data

    def describe(self) -> str:
        """Return what it is, for the routine's contract."""
        return self.noun

    def show(self, data: bytes) -> str:
        """Return its value for a report, or "" if it is too large to show."""
        raise NotImplementedError

    def difference(self, expected: bytes, actual: bytes, first: int) -> str:
        """Return what is wrong with it, in words. `first` is the offset of the first byte that differs."""
        return f"expected {self.show(expected)}, and got {self.show(actual)}"


class String(Memory):
    """Text that ends in a NUL, or in `end`. The function gets a bytearray without that, and may change its length."""

    noun = "string"

    def __init__(self, end: str | bytes = "\0") -> None:
        self.end = to_bytes(end)
        if len(self.end) != 1:
            raise AssignmentError(f'a String ends in one character, such as end="$", and this is {end!r}')
        self.end_name = "NUL" if self.end == b"\0" else quoted(self.end)

    def from_case(self, value: Any, numbers: Mapping[str, int], random: Random) -> bytes:
        return self.encode(to_bytes(b"" if value is None else value), b"")

    def read(self, machine: Machine, segment: int, offset: int, numbers: Mapping[str, int]) -> bytes:
        for size in (0x100, SEGMENT_SIZE):
            if self.end in (data := machine.read(segment, offset, size)):
                return self.trimmed(data)
        raise UserError(f"the string has no {self.end_name}")

    def decode(self, data: bytes) -> bytearray:
        return bytearray(data.removesuffix(self.end))

    def encode(self, value: Any, before: bytes) -> bytes:
        if self.end in bytes(value):
            raise UserError(f"a String cannot hold a {self.end_name}, and gets the last one by itself")
        return bytes(value) + self.end

    def trimmed(self, data: bytes) -> bytes:
        text, end, _ = data.partition(self.end)
        return text + end

    def describe(self) -> str:
        return f"a string that ends in a {self.end_name}"

    def show(self, data: bytes) -> str:
        return quoted(data[:-1]) if data.endswith(self.end) else f"{quoted(data)}, with no {self.end_name}"


class _Array(Memory):
    """An array of numbers, whose subclasses give the size of an element."""

    noun = "array"
    count: int | str
    size: int  # of an element
    code: str  # for `struct`

    def __init__(self, count: int | str, signed: bool = False) -> None:
        """Make an array of `count` elements, which is a number or the name of a parameter."""
        self.count, self.signed = count, signed

    def _length(self, numbers: Mapping[str, int]) -> int:
        return numbers[self.count] if isinstance(self.count, str) else self.count

    def _pack(self, values: list[int]) -> bytes:
        return struct.pack(f"<{len(values)}{self.code}", *values)

    def from_case(self, value: Any, numbers: Mapping[str, int], random: Random) -> bytes:
        length = self._length(numbers)
        if value is None:
            return random.randbytes(length * self.size)
        if isinstance(value, str):
            value = to_bytes(value)
        if not isinstance(value, list | tuple | range | bytes | bytearray):
            raise UserError(f"it must be a list of numbers, and is {value!r}")
        if len(value) != length:
            raise UserError(f"its length is {len(value)}, and should be {length}")
        return self._pack([unsigned(item, 8 * self.size) for item in value])

    def read(self, machine: Machine, segment: int, offset: int, numbers: Mapping[str, int]) -> bytes:
        if self._length(numbers) * self.size > SEGMENT_SIZE:
            raise UserError("the array is larger than a segment")
        return machine.read(segment, offset, self._length(numbers) * self.size)

    def decode(self, data: bytes) -> list[int]:
        return list(struct.unpack(f"<{len(data) // self.size}{self.code.lower() if self.signed else self.code}", data))

    def encode(self, value: Any, before: bytes) -> bytes:
        if len(value) * self.size != len(before):
            raise UserError(f"the function changed its length from {len(before) // self.size} to {len(value)}")
        mask = (1 << 8 * self.size) - 1
        try:
            return self._pack([item & mask for item in value])
        except TypeError:
            raise UserError("the function put something in it that is not a whole number") from None

    def describe(self) -> str:
        unit = "bytes" if self.size == 1 else "words"
        return f"{self.count} signed {unit}" if self.signed else f"{self.count} {unit}"

    def show(self, data: bytes) -> str:
        return f"[{some_of(self.decode(data))}]"

    def difference(self, expected: bytes, actual: bytes, first: int) -> str:
        index = first // self.size
        element = f"element {index} should be {self.decode(expected)[index]}, and is {self.decode(actual)[index]}"
        return f"{super().difference(expected, actual, first)}; {element}"


class Bytes(_Array):
    """An array of bytes. The function gets a list of numbers."""

    size, code = 1, "B"


class Words(_Array):
    """An array of words. The function gets a list of numbers."""

    size, code = 2, "H"


class TextScreen(Words):
    """The 2,000 cells of the screen, each a word. Unless a case gives them, they hold random letters and colours."""

    noun = "screen"
    areas = (TEXT_SCREEN,)

    def __init__(self, es: bool = True) -> None:
        """Declare the screen. Without `es`, ES does not point at the screen, and loading it is part of the work."""
        super().__init__(SCREEN_CELLS)
        self.is_at_es = bool(es)

    def from_case(self, value: Any, numbers: Mapping[str, int], random: Random) -> bytes:
        if value is not None:
            return super().from_case(value, numbers, random)
        cells = bytearray(2 * SCREEN_CELLS)
        cells[::2] = random.choices(range(ord(" "), ord("~") + 1), k=SCREEN_CELLS)
        cells[1::2] = random.choices(range(1, 9), k=SCREEN_CELLS)  # dim, so that what is drawn stands out
        return bytes(cells)

    def describe(self) -> str:
        return "the text screen, which ES points to" if self.is_at_es else "the text screen"

    def show(self, data: bytes) -> str:
        return ""

    def difference(self, expected: bytes, actual: bytes, first: int) -> str:
        cell = first // 2
        row, column = divmod(cell, _COLUMNS)
        wanted, found = (cell_text(data[2 * cell : 2 * cell + 2]) for data in (expected, actual))
        return f"row {row}, col {column} (cell {cell}) should be {wanted}, and is {found}"


def cell_text(cell: bytes) -> str:
    """Describe one cell of the text screen."""
    return f"'{GLYPHS[cell[0]]}' ({cell[0]:02X}h) in attribute {cell[1]:02X}h"
