"""Answers the checkers' questions about a program's source and code, so that they can tell an idiom from a slip."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from emu.pc.guards import may_start_instruction
from emu.pc.machine import Machine
from emu.syntax.keywords import JUMPS
from emu.syntax.lexer import Dialect
from emu.syntax.statement import Statement
from emu.syntax.symbols import SourceLine, full_name
from emu.x86.addresses import linear
from emu.x86.decode import Instruction, decode
from emu.x86.flow import call_target, straight_line

_LONGEST_ROUTINE = 4096  # bytes


@dataclass
class References:
    """The ways in which the source uses each name. Local labels are there under their full names."""

    used: set[str] = field(default_factory=set)
    as_values: set[str] = field(default_factory=set)  # used other than as the target of a jump or call
    called: set[str] = field(default_factory=set)  # used as the target of a call
    with_offsets: set[str] = field(default_factory=set)  # used as in `name + 1`
    # For `end - name` and `$ - name`: each line that has it, and what the name is taken from
    subtracted: dict[str, list[tuple[SourceLine, str]]] = field(default_factory=dict)

    def add(self, line: SourceLine, statement: Statement) -> None:
        """Take in one of the statements that a line stands for."""
        for operand in statement.operands:
            names = [full_name(name, line.scope) for name in operand.names]
            if not names:
                continue
            self.used.update(names)
            is_target = statement.mnemonic in JUMPS and not operand.is_memory
            if is_target and statement.mnemonic == "call":
                self.called.update(names)
            if not is_target and statement.mnemonic not in ("global", "extern"):
                self.as_values.update(names)
            tokens = operand.tokens
            for left, sign, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
                if sign.text == "+" and right.value is not None:
                    self.with_offsets.add(full_name(left.text, line.scope))
                elif sign.text == "-" and right.is_name:
                    uses = self.subtracted.setdefault(full_name(right.text, line.scope), [])
                    uses.append((line, full_name(left.text, line.scope)))


class ProgramSource:
    """The source of the program in a machine, beside what the machine's memory now holds."""

    def __init__(self, machine: Machine) -> None:
        self.map = machine.program.source_map
        self.is_nasm = machine.program.dialect is Dialect.NASM  # a hint must be in the student's own spelling
        self._memory, self._program = machine.memory, machine.program

    @cached_property
    def references(self) -> References:
        references = References()
        for parsed in self.map.parsed:
            for line in parsed.lines:
                for statement in line.expansion:
                    references.add(line, statement)
        return references

    def place(self, address: int, seen_from: int) -> str:
        """Return `line 41` for an address, or `file.asm:41` if `seen_from` is in another file."""
        line, here = self.map.line_at(address), self.map.line_at(seen_from)
        if line and here and line.file == here.file:
            return f"line {line.number}"
        return self.map.place(address)

    def is_address_taken(self, address: int) -> bool:
        """Return whether a label at an address is used as a value, and not only jumped to."""
        return any(label.name in self.references.as_values for label in self.map.labels_at(address))

    def is_called(self, address: int) -> bool:
        """Return whether the source calls a label at an address."""
        return any(label.name in self.references.called for label in self.map.labels_at(address))

    def statement_of(self, instruction: Instruction) -> Statement | None:
        """Return the statement that an instruction was assembled from, unless its line made several."""
        line = self.map.line_at(instruction.address)
        if not line or (line.address, line.end) != (instruction.address, instruction.end):
            return None
        return next((statement for statement in reversed(self.map.statements(line)) if statement.operation), None)

    def loads_plain_number(self, instruction: Instruction) -> bool:
        """Return whether an instruction's last operand is written as a number, with no name in it."""
        statement = self.statement_of(instruction)
        last = statement.operands[-1] if statement and statement.operands else None
        return bool(last and not (last.names or last.register or last.is_memory))

    # The code as it is now

    def as_loaded(self, address: int, size: int) -> bytes:
        """Return what some of the program's memory held at the start. What it only reserves is zeros."""
        start = address - linear(self._program.load_segment)
        return self._program.image[start : start + size].ljust(size, b"\0")

    def may_start_instruction(self, address: int) -> bool:
        return may_start_instruction(self.map, self._memory, address)

    def is_as_written(self, instruction: Instruction) -> bool:
        """Return whether an instruction is what its line says, and not data, changed code or another's middle."""
        line = self.map.line_at(instruction.address)
        if not line or instruction.mnemonic == "int3":  # which diverts a routine to the library's version
            return True
        offset = instruction.address - linear(self._program.load_segment)
        code = self._memory[instruction.address : instruction.end]
        is_unchanged = not 0 <= offset < len(self._program.image) or self._program.image.startswith(code, offset)
        return is_unchanged and not line.is_data and self.may_start_instruction(instruction.address)

    def is_garbled(self, address: int) -> bool:
        """Return whether the code at an address was overwritten, or is the middle of an instruction."""
        return self.map.is_code(address) and not self.is_as_written(self.instruction_at(address))

    def is_replaced(self, instruction: Instruction) -> bool:
        """Return whether a store has made another kind of instruction of one of the program's."""
        image, offset = self._program.image, instruction.address - linear(self._program.load_segment)
        is_own = 0 <= offset < len(image) and self.map.is_code(instruction.address)
        return is_own and instruction.mnemonic not in ("int3", decode(image, offset).mnemonic)

    def instruction_at(self, address: int) -> Instruction:
        return decode(self._memory, address)

    def instructions(self, start: int, stop: int) -> Iterator[Instruction]:
        """Yield the instructions from `start` up to `stop`, or up to any data."""
        instructions = straight_line(self._memory, start, min(stop, start + _LONGEST_ROUTINE))
        return takewhile(lambda instruction: self.map.is_code(instruction.address), instructions)

    def routine_start(self, call: int | None, inside: int) -> int:
        """Return where a routine starts: at the target of its `call`, or else at the label before a place inside it."""
        label = self.map.label_before(inside, local=False)
        return (call and call_target(self._memory, call)) or (label.address if label else inside)

    def lines_before(self, address: int) -> Iterator[Instruction]:
        """Yield the first instruction of each earlier line, the nearest first, back to any data."""
        while (line := self.map.line_at(address - 1)) and not line.is_data:
            address = line.address
            yield decode(self._memory, address)
