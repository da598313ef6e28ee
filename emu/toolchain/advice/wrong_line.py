"""The input and the output of a rule of advice: a line that NASM has refused, and an explanation of it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from emu.syntax.expressions import ExpressionError, constant_value, parse_expression
from emu.syntax.keywords import NASM_OPERATORS, REGISTER_SIZES
from emu.syntax.lexer import Dialect, Token, tokenize
from emu.syntax.statement import Operand, parse_statement
from emu.syntax.symbols import SourceLine, Symbol, SymbolKind
from emu.toolchain.source import Source

_LINES_AHEAD = 30  # in which to look for a register's next use


class Explanation(NamedTuple):
    """Why a line is wrong, and what to write instead."""

    cause: str  # it makes sense without `fixes`
    fixes: tuple[str, ...] = ()  # alternatives, each of one or more lines that replace the line's code
    culprit: Token | Operand | None = None  # what to underline; by default, whatever the first fix changes
    message: str = ""  # in place of NASM's, where that misleads
    replaces_comment: bool = False  # the fixes do, since it was not meant as one


class _MasmOperand(Operand):
    """An operand as it is typed in MASM, which reports the size and the kind that its NASM translation has."""

    translation: Operand

    @property
    def value(self) -> str:
        return self.text  # a `ptr` is part of what it means

    @property
    def is_memory(self) -> bool:
        return self.translation.is_memory

    @property
    def size(self) -> int | None:
        return self.translation.size


class WrongLine:
    """A line that NASM has refused, or a correction of one that may have a further mistake."""

    def __init__(self, source: Source, line: SourceLine, nasm_says: str = "", text: str | None = None) -> None:
        self.source, self.line, self.nasm_says = source, line, nasm_says
        self.macros = frozenset(map(str.lower, source.parsed.macros))
        self.statement = statement = parse_statement(line.text if text is None else text, line.dialect, self.macros)
        self.tokens, self.mnemonic, self.operands = statement.tokens, statement.mnemonic, statement.operands
        self.keys = [token.key for token in self.tokens]
        self.code = statement.code
        self.verb = statement.operation.text if statement.operation else ""  # the mnemonic as typed

    @property
    def is_nasm(self) -> bool:
        return self.line.dialect is Dialect.NASM

    def read_as_masm(self) -> bool:
        """Make each operand of a MASM line report the size and the kind of its translation.

        Return False, and change nothing, if the line was translated to some other instruction.
        """
        meant = [statement for statement in self.line.expansion if statement.operation]
        if len(meant) != 1 or (meant[0].mnemonic, len(meant[0].operands)) != (self.mnemonic, len(self.operands)):
            return False
        operands = [_MasmOperand(*operand) for operand in self.operands]
        for operand, translation in zip(operands, meant[0].operands, strict=True):
            operand.translation = translation
        self.operands = tuple(operands)
        return True

    def corrected(self, code: str) -> "WrongLine":
        """Return the same line with other code on it."""
        return WrongLine(self.source, self.line, text=code)

    # Reading it

    @cached_property
    def lead(self) -> str:
        """The label and prefixes before the operation, as typed."""
        first = self.statement.operation or next(iter(self.operands), None)
        return self.statement.text[self.tokens[0].column : first.column] if first else self.code

    @property
    def rest(self) -> str:
        """The operands, as typed."""
        return self.code[len(self.lead) + len(self.verb) :].strip()

    def text(self, start: int, stop: int | None = None) -> str:
        """Return `tokens[start:stop]` as typed."""
        tokens = self.tokens[start:stop]
        return self.statement.text[tokens[0].column : tokens[-1].end] if tokens else ""

    # Correcting it

    def replacing(self, part: slice | Token | Operand, text: str) -> str:
        """Return the line's code with `text` in place of some of its tokens."""
        first, last = (self.tokens[part][0], self.tokens[part][-1]) if isinstance(part, slice) else (part, part)
        whole = self.statement.text
        after = whole[last.end : self.tokens[-1].end]
        before = whole[: first.column]
        return (before + text + (after.lstrip() if not text and before[-1:].isspace() else after)).strip()

    def written(self, *operands: Operand | str, verb: str = "", before: Sequence[str] = ()) -> str:
        """Return the statement with these operands, after the lines `before`. Its label stays in front of them all."""
        after_verb = self.code[len(self.lead) + len(self.verb) :]
        gap = after_verb.removesuffix(self.rest) or " "
        texts = (operand if isinstance(operand, str) else operand.text for operand in operands)
        return self.lead + "\n".join([*before, f"{verb or self.verb}{gap}{', '.join(texts)}".strip()])

    def with_operand(self, old: Operand, new: str, *before: str) -> str:
        """Return the statement with one operand changed, after the lines `before`."""
        return self.written(*(new if operand is old else operand for operand in self.operands), before=before)

    # The rest of its source

    def symbol(self, name: str) -> Symbol | None:
        return self.source.parsed.symbols.find(name, self.line.scope)

    def kind_of(self, name: str) -> SymbolKind | None:
        symbol = self.symbol(name)
        return symbol.kind if symbol else None

    def is_known(self, word: str) -> bool:
        """Return whether a word can stand in an operand: a register, an operator, a number or a defined name."""
        key = word.lower()
        is_built_in = key in REGISTER_SIZES or key in NASM_OPERATORS or is_number(word)
        return is_built_in or self.symbol(word) is not None or key in self.source.options.implicit_externs

    def is_typed_elsewhere(self, word: str) -> bool:
        return any(word in other.words for other in self.source.lines if other is not self.line)

    def value_of(self, operand: Operand) -> int | None:
        """Return the value of an operand that is a constant."""
        return constant_value(operand.value_tokens, self.source.parsed.constants)

    def variable_in(self, operand: Operand) -> Symbol | None:
        """Return the one variable that an operand names. With two, or with `$`, it may be a length, and has none."""
        variables = [name for name in operand.names if self.kind_of(name) is SymbolKind.VARIABLE]
        return self.symbol(variables[0]) if len(variables) == 1 and "$" not in operand.value else None

    def spare(self, size: int) -> str:
        """Return a general register of that size which a fix may borrow."""
        word = self.spare_among("ax", "bx", "dx", "cx") or "dx"
        return {1: f"{word[0]}l", 4: f"e{word}"}.get(size, word)

    def spare_among(self, *registers: str) -> str:
        """Return a register that the line does not mention, and if possible one that the next lines do not need."""
        unmentioned = [name for name in registers if _parts_of(name).isdisjoint(self.keys)]
        return min(unmentioned, key=self._is_read_below, default="")

    def _is_read_below(self, register: str) -> bool:
        """Return whether the next lines seem to use a register's present value."""
        parts, lines = _parts_of(register), self.source.lines
        start = lines.index(self.line) + 1
        for statement in (other.statement for other in lines[start : start + _LINES_AHEAD]):
            if mentions := sum(token.key in parts for token in statement.tokens):
                registers = [operand.register for operand in statement.operands if operand.register in parts]
                if statement.mnemonic in ("xor", "sub") and len(registers) == 2:  # which clears it
                    return False
                is_load = statement.mnemonic in ("mov", "movzx", "lea", "pop") and mentions == 1
                return not (is_load and statement.operands[0].register in parts)
        return False


Rule = Callable[[WrongLine], Explanation | None]


def _parts_of(register: str) -> set[str]:
    """Return the names that overlap a 16-bit register."""
    halves = {f"{register[0]}l", f"{register[0]}h"} if register.endswith("x") else set()
    return {register, f"e{register}"} | halves


def is_number(word: str) -> bool:
    """Return whether a word is a well-formed integer."""
    tokens = tokenize(word)
    return len(tokens) == 1 and tokens[0].value is not None


def with_value(operand: Operand, value: str) -> str:
    """Return an operand's text with another value after its qualifiers, such as `word`."""
    return operand.text.removesuffix(operand.value) + value


def is_constant(operand: Operand) -> bool:
    """Return whether an operand is neither a register nor a place in memory."""
    return not operand.register and not operand.is_memory


def is_operand(tokens: Sequence[Token]) -> bool:
    """Return whether tokens have the form of one operand, such as `word [es:di+2]`, whatever their names mean."""
    if any(token.is_string and not token.is_closed_string for token in tokens):
        return False
    operators = NASM_OPERATORS - {"$", "$$", "?"}
    plain = [token._replace(key="+") if token.key == ":" else token for token in tokens if token.key not in operators]
    try:
        parse_expression(plain)
    except ExpressionError:
        return False
    return True
