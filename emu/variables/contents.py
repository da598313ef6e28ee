"""What the variables hold at one moment."""

import math
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from emu.toolchain.debug_info import Part
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Label
from emu.variables.display_hints import Declaration, declarations, top_bytes

Number = int | float
Value = Number | str | list[Number | None] | None

_FAR_BELOW_ZERO = re.compile(rb"[\x80-\xef]")  # as a top byte
_FLOAT_FORMATS = {4: "<f", 8: "<d"}
_FLOAT_DIGITS = {4: 7, 8: 17}


class Item(NamedTuple):
    """One number of a variable."""

    address: int
    size: int
    value: Number
    field: str  # in a STRUC


class VariableState:
    """A variable, with a copy of the bytes that it holds at one moment."""

    def __init__(self, declaration: Declaration, memory: bytes | bytearray) -> None:
        self.declaration = declaration
        self.data = bytes(memory[declaration.span.start : declaration.span.stop])
        self.name = declaration.label.name
        self.address = declaration.label.address
        self.count = declaration.length

    @cached_property
    def signed(self) -> bool:
        """Whether its numbers are shown as signed.

        Where the source does not tell, the contents decide: FFFDh is more likely -3, but 9D80h more likely 40320.
        """
        if self.declaration.signed is not None:
            return self.declaration.signed
        return not any(_FAR_BELOW_ZERO.search(top_bytes(self.data, part)) for part in self.declaration.parts)

    def items(self, first: int = 0) -> Iterator[Item]:
        """Yield its numbers, from the one of index `first` on."""
        for part in self.declaration.parts:
            for offset in range(part.offset, part.end, part.size)[first:]:
                yield Item(self.address + offset, part.size, self._number(part, offset), part.field)
            first = max(0, first - part.items)

    def index_at(self, address: int) -> int:
        """Return the index of the item that holds this address."""
        offset = address - self.address
        earlier = (part for part in self.declaration.parts if part.offset <= offset)
        return sum(min(part.items, (offset - part.offset) // part.size) for part in earlier)

    @property
    def values(self) -> list[Number]:
        return [item.value for item in self.items()]

    @property
    def value(self) -> Value:
        """Its value as `run --json` gives it: a number, a list, or the text of a string with its terminator."""
        if self.declaration.is_text and self.count > 1:
            return self.data.decode("cp437")
        numbers = [number if math.isfinite(number) else None for number in self.values]  # JSON has no NaN
        return numbers[0] if len(numbers) == 1 else numbers

    def _number(self, part: Part, offset: int) -> Number:
        if part.is_float:
            (number,) = struct.unpack_from(_FLOAT_FORMATS[part.size], self.data, offset)
            return float(f"{number:.{_FLOAT_DIGITS[part.size]}g}")
        return int.from_bytes(self.data[offset : offset + part.size], "little", signed=self.signed)


class VariableTable:
    """A program's variables, to look up by address or to read from memory."""

    def __init__(self, program: Program) -> None:
        self.declarations = declarations(program)
        self._starts = [declaration.label.address for declaration in self.declarations]

    def holding(self, address: int) -> Declaration | None:
        """Return the variable that an address lies in, if any."""
        index = bisect_right(self._starts, address) - 1
        return self.declarations[index] if index >= 0 and address in self.declarations[index].span else None

    def named(self, label: Label | None) -> Declaration | None:
        """Return the variable that starts at a label, if one does."""
        declaration = self.holding(label.address) if label else None
        return declaration if declaration and label and declaration.label.address == label.address else None

    def read(self, memory: bytes | bytearray) -> list[VariableState]:
        """Return every variable with what it holds in this memory."""
        return [VariableState(declaration, memory) for declaration in self.declarations]

    def values(self, memory: bytes | bytearray) -> dict[str, Value]:
        """Return each variable's value by its name, as `run --json` gives them."""
        return {variable.name: variable.value for variable in self.read(memory)}
