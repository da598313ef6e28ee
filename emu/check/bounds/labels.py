"""Works out from the source which variable an instruction names, since its machine code holds only a number."""

from functools import cache, lru_cache
from typing import NamedTuple

from emu.check.bounds.data_layout import Block, DataLayout
from emu.check.program_source import ProgramSource, first_register
from emu.toolchain.sourcemap import Line
from emu.x86.addresses import signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand
from emu.x86.flow import branch_target, is_call

_NO_OFFSET = {"seg", "wrt", ">>", "/", "//", "$$"}  # with one of these, a label gives no address
_KEPT = 4_096  # instructions. A program that rewrites itself can make any number
_NEAR = 0x100  # how far outside a variable its label plus a constant may lie


class Pointer:
    """The tag on an address: the variable that it was made from."""

    def __init__(self, variable: Block, begins_before: bool = False, loaded_at: int = 0) -> None:
        self.variable = variable
        self.begins_before = begins_before  # as `table - 2` does, so whatever lies before is meant too
        self.loaded_at = loaded_at  # if set, it is no address: this instruction loaded the variable's contents
        # An access needs no closer look if it lies from `start` up to `stop`, and is not at an address of `odd_parity`.
        self.start, self.stop = (0, 0) if loaded_at else (variable.start, variable.stop)
        self.odd_parity = (variable.start + 1) % 2 if variable.holds_words else None


class Named(NamedTuple):
    """The variables that one instruction names. For `mov [head], list`, they are `head` and `list`."""

    in_brackets: Pointer | None = None
    immediate: Pointer | None = None


class Labels:
    """Matches the names on each line of code with the operands of the instructions that it became."""

    def __init__(self, source: ProgramSource, layout: DataLayout) -> None:
        self._map, self._layout = source.map, layout
        self.named_by, self._variables_on = lru_cache(_KEPT)(self._find_named), cache(self._find_variables)

    def _find_named(self, instruction: Instruction) -> Named:
        """Return the variables that an instruction names. `named_by` is this, with a cache."""
        line = self._map.line_at(instruction.address)
        if not line or (branch_target(instruction) is not None and not is_call(instruction)):
            return Named()
        in_brackets = immediate = None
        for operand in instruction.operands:
            if isinstance(operand, MemoryOperand):
                in_brackets = self._pointer(instruction, line, operand.displacement & 0xFFFF, True) or in_brackets
            elif isinstance(operand, Immediate) and operand.size >= 2:
                immediate = self._pointer(instruction, line, operand.value, False)
        return Named(in_brackets, immediate)

    def _pointer(self, instruction: Instruction, line: Line, value: int, is_in_brackets: bool) -> Pointer | None:
        """Return the tag for a number in an instruction, if exactly one variable on its line can have given it."""
        variables = self._variables_on(line, is_in_brackets)
        if (line.address, line.end) != (instruction.address, instruction.end):
            # The line is a macro, so only their values tell which name went into which instruction. A 0 proves little.
            if not value and first_register(instruction) not in ("dx", "si", "di", "bp"):
                return None
            variables = {variable for variable in variables if variable.offset == value}
        if len(variables) != 1:
            return None
        [variable] = variables
        distance = signed(value - variable.offset, 2)
        return Pointer(variable, begins_before=distance < 0) if -_NEAR <= distance <= variable.size + _NEAR else None

    def _find_variables(self, line: Line, are_in_brackets: bool) -> set[Block]:
        """Return the variables that a line names in brackets, or else those that it names outside them."""
        variables = set[Block]()
        for statement in self._map.statements(line):
            for operand in statement.operands:
                if operand.is_memory == are_in_brackets and _NO_OFFSET.isdisjoint(one.key for one in operand.tokens):
                    variables.update(filter(None, (self._layout.named(name, line) for name in operand.names)))
        return variables
