"""Works out which variables SI, DI and BX point into, whether they hold an address or an index."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from emu.debug.disassembly import labels_named
from emu.pc.machine import Machine
from emu.toolchain.sourcemap import Label
from emu.variables import VariableTable
from emu.x86.addresses import linear
from emu.x86.decode import MemoryOperand
from emu.x86.flow import straight_line

POINTERS = ("si", "di", "bx")

_NEARBY_LINES = 12  # on each side


class PointingRegister(NamedTuple):
    """A register, and the address of the item that it points to or picks as an index."""

    register: str
    address: int


class _Access(NamedTuple):
    """A memory operand near the running code."""

    registers: tuple[str, ...]
    labels: list[Label]


def pointers(machine: Machine, table: VariableTable, place: int) -> list[PointingRegister]:
    """Return each item of a variable that SI, DI or BX picks out.

    The code around `place` tells an index, as in `[array+bx]`, from an address, as in `[bx]`.
    """
    regs, found = machine.regs, []
    nearby = list(_nearby_accesses(machine, place))
    for register in POINTERS:
        value = regs.value_of(register)
        uses = [access for access in nearby if register in access.registers]
        if uses and uses[0].labels:
            arrays = {table.holding(label.address) for access in uses for label in access.labels}
            addresses = {array.span[value] for array in arrays if array and value < len(array.span)}
        elif uses and (item := _indexed_item(machine, table, register, uses[0])) is not None:
            addresses = {item}
        elif value or uses:  # one that nothing has set would point at a variable at offset 0
            segments = (regs.es, regs.ds) if register == "di" else (regs.ds,)
            held = [linear(segment, value) for segment in segments if table.holding(linear(segment, value))]
            addresses = set(held[:1])
        else:
            addresses = set()
        found += [PointingRegister(register, address) for address in sorted(addresses)]
    return found


def _indexed_item(machine: Machine, table: VariableTable, index: str, access: _Access) -> int | None:
    """Return the address that `[bx+si]` picks, if `index` is the smaller register and the other points at an array."""
    regs = machine.regs
    for base in set(access.registers).intersection(POINTERS) - {index}:
        start, distance = regs.value_of(base), regs.value_of(index)
        array = table.holding(linear(regs.ds, start))
        if array and distance < start and linear(regs.ds, start + distance) in array.span:
            return linear(regs.ds, start + distance)
    return None


def _nearby_accesses(machine: Machine, place: int) -> Iterator[_Access]:
    """Yield the memory operands of the lines around an address, the nearest first."""
    source_map = machine.program.source_map
    middle = bisect_left(source_map.lines, (place,))
    lines = source_map.lines[max(0, middle - _NEARBY_LINES) : middle + _NEARBY_LINES]
    for line in sorted((line for line in lines if not line.is_data), key=lambda line: abs(line.address - place)):
        labels = labels_named(source_map, line, in_brackets=True)
        for instruction in islice(straight_line(machine.memory, line.address, line.end), _NEARBY_LINES):
            for operand in instruction.operands:
                if isinstance(operand, MemoryOperand):
                    yield _Access(operand.registers, labels if operand.displacement or len(labels) == 1 else [])
