"""Disassembles the program, with its own names in place of numbers."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from emu.pc.machine import Machine
from emu.toolchain.sourcemap import Label, Line, SourceMap
from emu.x86.addresses import linear
from emu.x86.decode import LONGEST_INSTRUCTION, Instruction, decode
from emu.x86.flow import branch_target
from emu.x86.format import InstructionText, plain_instructions

# These take Capstone's text apart.
_NUMBER = re.compile(r"-?(?:0x[\da-f]+|\d)")
_BRACKETS = re.compile(r"(?:(\ws):)?\[([^\]]*)\]")
_NEAR_LABEL = 0x100  # how far before a variable a displacement may lie, as in `[array+di-2]`


def code_at(machine: Machine, address: int, size: int) -> bytes:
    """Return some bytes of code, with the program's own first byte where the host's trap has replaced that."""
    code = machine.memory[address : address + size]
    if address in machine.traps and machine.program.source_map.is_code(address):
        code[0] = machine.program.loaded_byte(address)
    return bytes(code)


def decode_at(machine: Machine, address: int) -> Instruction:
    """Decode the program's own instruction at an address, even if the host's trap has replaced its first byte."""
    return decode(code_at(machine, address, LONGEST_INSTRUCTION), 0)._replace(address=address)


def instruction_at(machine: Machine, address: int) -> InstructionText:
    """Return the instruction at an address as text, with the program's names in place of numbers."""
    source_map, code = machine.program.source_map, code_at(machine, address, LONGEST_INSTRUCTION)
    text = (next(plain_instructions(code), None) or data_byte(machine, address))._replace(address=address)
    distance = branch_target(decode(code, 0))
    if distance is None:
        return text._replace(operands=_with_names(source_map, text))
    base = linear(segment_of(machine, address))
    offset = (address - base + distance) % 0x10000
    name = source_map.name(base + offset) or f"{offset:#x}"
    if name.startswith("..@"):  # NASM calls a macro's own label `..@7.again`
        name = name[3:].split(".", 1)[-1]
    return text._replace(operands=name)


def data_byte(machine: Machine, address: int) -> InstructionText:
    """Return the byte at an address as a `db`."""
    return InstructionText(address, 1, "db", f"{machine.memory[address]:#04x}")


def segment_of(machine: Machine, address: int) -> int:
    """Return the segment to show an address in: its label's, or else CS if that reaches it."""
    if label := machine.program.source_map.label_before(address):
        return label.segment
    return machine.regs.cs if 0 <= address - linear(machine.regs.cs) < 0x10000 else address >> 4


def disassemble(machine: Machine, address: int) -> Iterator[InstructionText]:
    """Yield the instructions from an address to the end of memory."""
    while address < len(machine.memory):
        instruction = instruction_at(machine, address)
        yield instruction
        address += instruction.size


def _with_names(source_map: SourceMap, instruction: InstructionText) -> str:
    """Return an instruction's operands, with the labels that its line names in place of their numbers.

    Only the source can tell `[_MAZE+di]` from `[di+2]`, when _MAZE is at offset 2.
    """
    line = source_map.line_at(instruction.address)
    inside, outside = (labels_named(source_map, line, in_brackets) if line else [] for in_brackets in (True, False))
    is_macro = bool(line and line.end - line.address > instruction.size)

    def memory_operand(match: re.Match[str]) -> str:
        terms = match[2].replace(" - ", " + -").split(" + ")
        displacement = int(terms.pop(), 0) if _NUMBER.fullmatch(terms[-1]) else 0
        label = min(inside, key=lambda label: abs(_distance(label, displacement)), default=None)
        if label and is_macro and displacement % 0x10000 != label.offset:  # it may be another instruction's
            label = None
        if label:
            terms, displacement = [label.name, *terms], _distance(label, displacement)
        number = f"{displacement:+}" if label or abs(displacement) < 0x100 else f"{displacement:+#x}"
        address = "+".join(terms) + (number if displacement else "") if terms else f"{displacement:#x}"
        return f"[{match[1]}:{address}]" if match[1] else f"[{address}]"

    operands = _BRACKETS.sub(memory_operand, instruction.operands.replace(" ptr ", " ")).split(", ")
    if _NUMBER.fullmatch(operands[-1]):
        offset = int(operands[-1], 0) % 0x10000
        named = (label.name for label in outside if label.offset == offset)
        operands[-1] = next(named, operands[-1])
    return ", ".join(operands)


def labels_named(source_map: SourceMap, line: Line, in_brackets: bool) -> list[Label]:
    """Return the labels that a line's memory operands name, or else those that its other operands do."""
    operands = (operand for statement in source_map.statements(line) for operand in statement.operands)
    names = (name for operand in operands if operand.is_memory == in_brackets for name in operand.names)
    scope = source_map.source_line(line).scope
    return [label for name in names if (label := source_map.find(name) or source_map.find(scope + name))]


def _distance(label: Label, displacement: int) -> int:
    """Return how far a displacement lies past a label, which is negative if it lies just before it."""
    return (displacement - label.offset + _NEAR_LABEL) % 0x10000 - _NEAR_LABEL


def listing(machine: Machine, address: int, rows: range) -> list[InstructionText | None]:
    """Return instructions on both sides of an address. Row 0 is at it, and row -1 before it.

    A row outside memory is None.
    """
    found: dict[int, InstructionText] = {}
    if rows.start < 0:
        start = max(0, address + rows.start * LONGEST_INSTRUCTION)
        before = list(takewhile(lambda one: one.address < address, _walk(machine, start, address)))
        found.update(enumerate(before, -len(before)))
    found.update(enumerate(islice(_walk(machine, address, address), max(0, rows.stop))))
    return [found.get(row) for row in rows]


def _walk(machine: Machine, address: int, anchor: int) -> Iterator[InstructionText]:
    """Yield instructions, none of which runs over `anchor` or into another source line. Data is shown as data."""
    source_map = machine.program.source_map
    while address < len(machine.memory):
        instruction, line = instruction_at(machine, address), source_map.line_at(address)
        end = address + instruction.size
        overruns = address < anchor < end or source_map.line_at(end - 1) != line
        if overruns or (line and line.is_data and address != machine.regs.pc):
            instruction = data_byte(machine, address)
        yield instruction
        address += instruction.size
