"""How each variable is best shown: as text or numbers, signed or not, and in which base.

Assembly declares only sizes, so the rest is guessed from how the source writes and uses the variable.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from emu.syntax.keywords import SEGMENT_REGISTERS
from emu.syntax.statement import Operand, Statement
from emu.toolchain.debug_info import Part, Variable, variables
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Label
from emu.x86.addresses import linear

_SIGNED_INSTRUCTIONS = frozenset({"neg", "not", "sbb", "imul", "idiv", "movsx", "fist", "fistp"})


class Declaration(NamedTuple):
    """A variable's place and type, with the guesses that decide how it is shown."""

    label: Label
    parts: tuple[Part, ...]
    is_text: bool  # bytes, written with quotes
    signed: bool | None  # None where the source does not tell
    radix: int  # that its values are written in
    is_blank: bool  # it starts as zeros, so only its contents can tell what it is for
    is_far_pointer: bool = False

    @property
    def length(self) -> int:
        """How many items it has."""
        return sum(part.items for part in self.parts)

    @property
    def span(self) -> range:
        """Its linear addresses."""
        return range(self.label.address, self.label.address + self.parts[-1].end)


def declarations(program: Program) -> list[Declaration]:
    """Return the variables that a user would look at, in the order of their addresses."""
    statements = [plain for parsed in program.source_map.parsed for plain in parsed.statements]
    may_go_negative = any(map(_may_make_negative, statements))
    far_pointers = {name.lower() for statement in statements for name in _far_pointers(statement)}
    found = (
        _declaration(program, variable, may_go_negative, far_pointers)
        for variable in variables(program.source_map)
        if not variable.name.startswith("..@")  # those are private to a macro
    )
    return [declaration for declaration in found if not _is_stack(program, declaration)]


def top_bytes(data: bytes, part: Part) -> bytes:
    """Return the byte of each item that holds its sign."""
    return data[part.offset + part.size - 1 : part.end : part.size]


def _declaration(program: Program, variable: Variable, may_go_negative: bool, far_pointers: set[str]) -> Declaration:
    """Return the guesses for one variable. `may_go_negative` is whether the program ever makes a negative number."""
    label, parts = variable.label, variable.parts
    values = [value for _, statement in variable.directives if not statement.reserves for value in statement.operands]
    start = label.address - linear(program.load_segment)
    first_data = program.image[start : start + parts[-1].end]
    is_text = variable.has_string and all(part.size == 1 and not part.field for part in parts)
    signed = None
    if any(map(_is_negative, values)):
        signed = True
    elif is_text or not may_go_negative or not all(top_bytes(first_data, part).isascii() for part in parts):
        signed = False
    is_far_pointer = parts == (Part(0, 4, 1),) and label.name.lower() in far_pointers
    return Declaration(label, parts, is_text, signed, _radix(values), not any(first_data), is_far_pointer)


def _radix(values: list[Operand]) -> int:
    """Return the base that most of the numbers are written in. Zeros are left out, unless there is nothing else."""
    numbers = [token for value in values for token in value.tokens if token.radix]
    telling = [token for token in numbers if token.value] or numbers
    counts = Counter(token.radix or 10 for token in telling)
    return max(counts, key=lambda radix: (counts[radix], radix != 10), default=10)


def _is_stack(program: Program, declaration: Declaration) -> bool:
    return declaration.is_blank and declaration.span.stop == linear(*program.stack)


def _is_negative(operand: Operand) -> bool:
    """Return whether a value starts with a minus sign, as in `-1`, `dw -1` after `at`, and `3 dup (-1)`."""
    keys = ["(", *(token.key for token in operand.value_tokens)]
    return any(key == "-" and before in ("(", "db", "dw", "dd") for before, key in pairwise(keys))


def _may_make_negative(statement: Statement) -> bool:
    """Return whether a statement has a negative number, or is a likely way to get one."""
    operands = statement.operands
    if statement.mnemonic in _SIGNED_INSTRUCTIONS or any(operand.value.startswith("-") for operand in operands):
        return True
    if statement.mnemonic == "dec":
        return any(operand.is_memory for operand in operands)
    if statement.mnemonic == "sub" and len(operands) == 2:  # but not to make room, a zero, or a digit's value
        target, amount = operands
        takes_digit = any(token.is_string or token.value == ord("0") for token in amount.tokens[:1])
        return target.register != "sp" and target.text.lower() != amount.text.lower() and not takes_digit
    return False


def _far_pointers(statement: Statement) -> Iterator[str]:
    """Yield the names that a statement uses as a segment and an offset."""
    stores_segment = bool(statement.operands) and statement.operands[-1].register in SEGMENT_REGISTERS
    for operand in statement.operands:
        is_upper_half = stores_segment and operand.text.replace(" ", "").endswith("+2]")
        if is_upper_half or statement.mnemonic in ("lds", "les") or "far" in operand.qualifiers:
            yield from operand.names
