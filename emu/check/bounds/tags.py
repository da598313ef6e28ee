"""The *tag* of an address, which names the variable that it was made from.

Machine code holds only numbers, so a tag starts from the source: `mov si, list` gives SI one that names `list`.
`provenance.py` moves the tags along with the addresses, and the other files here check each access against its tag.
"""

from functools import cache, lru_cache
from typing import NamedTuple

from emu.check.bounds.data_layout import Block, DataLayout
from emu.check.program_source import ProgramSource
from emu.check.trail import OVERLAPPING
from emu.toolchain.sourcemap import Line
from emu.x86.addresses import signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand
from emu.x86.flow import branch_target, is_call
from emu.x86.registers import WIDE

# Tags are kept by *key*. A word of memory has its address as its key. EAX to EDI have -1 to -8, and so do their parts.
REGISTER_KEYS = {part: -number for number, whole in enumerate(WIDE[:8], 1) for part in OVERLAPPING[whole]}

_NOT_AN_OFFSET = {"seg", "wrt", ">>", "/", "//", "$$"}  # with one of these operators, a label gives no address
_CACHED = 4_096  # instructions. A program that rewrites itself can make any number
_MARGIN = 0x100  # how far outside a variable its label plus a constant may lie


class Tag:
    """What is known of a value: the variable that it is an address in, or else that it is the contents of."""

    def __init__(self, variable: Block, begins_before: bool = False, loaded_at: int = 0) -> None:
        self.variable = variable
        self.begins_before = begins_before  # as `table - 2` does, so whatever lies before is meant too
        self.loaded_at = loaded_at  # if it is the contents, the address of the instruction that loaded them
        # An access needs no closer look if it lies from `start` up to `stop`, and is not in the middle of a word.
        self.start, self.stop = (0, 0) if loaded_at else (variable.start, variable.stop)
        self.mid_word_parity = (variable.start + 1) % 2 if variable.holds_words else None


class Named(NamedTuple):
    """The variables that one instruction names. For `mov [head], list`, they are `head` and `list`."""

    in_brackets: Tag | None = None
    immediate: Tag | None = None


class Tags:
    """The tags that registers and memory have now, and those that each instruction's operands start with."""

    def __init__(self, source: ProgramSource, layout: DataLayout) -> None:
        self.by_key: dict[int, Tag] = {}
        self.layout, self._map = layout, source.map
        self.named_by, self._variables_on = lru_cache(_CACHED)(self._find_named), cache(self._find_variables)

    def of(self, register: str) -> Tag | None:
        return self.by_key.get(REGISTER_KEYS[register])

    def _find_named(self, instruction: Instruction) -> Named:
        """Return the variables that an instruction names. `named_by` is this, with a cache."""
        line = self._map.line_at(instruction.address)
        if not line or (branch_target(instruction) is not None and not is_call(instruction)):
            return Named()
        in_brackets = immediate = None
        for operand in instruction.operands:
            if isinstance(operand, MemoryOperand):
                offset = operand.displacement & 0xFFFF
                in_brackets = self._tag(instruction, line, offset, is_in_brackets=True) or in_brackets
            elif isinstance(operand, Immediate) and operand.size >= 2:
                immediate = self._tag(instruction, line, operand.value, is_in_brackets=False)
        return Named(in_brackets, immediate)

    def _tag(self, instruction: Instruction, line: Line, value: int, is_in_brackets: bool) -> Tag | None:
        """Return the tag for a number in an instruction, if exactly one variable on its line can have given it."""
        variables = self._variables_on(line, is_in_brackets)
        if (line.address, line.end) != (instruction.address, instruction.end):
            # The line is a macro, so only their values tell which name went into which instruction. A 0 proves little.
            if not value and instruction.first_register not in ("dx", "si", "di", "bp"):
                return None
            variables = {variable for variable in variables if variable.offset == value}
        if len(variables) != 1:
            return None
        [variable] = variables
        distance = signed(value - variable.offset, 2)
        return Tag(variable, begins_before=distance < 0) if -_MARGIN <= distance <= variable.size + _MARGIN else None

    def _find_variables(self, line: Line, are_in_brackets: bool) -> set[Block]:
        """Return the variables that a line names in brackets, or else those that it names outside them."""
        variables = set[Block]()
        for statement in self._map.statements(line):
            for operand in statement.operands:
                is_offset = _NOT_AN_OFFSET.isdisjoint(token.key for token in operand.tokens)
                if is_offset and operand.is_memory == are_in_brackets:
                    variables.update(filter(None, (self.layout.named(name, line) for name in operand.names)))
        return variables
