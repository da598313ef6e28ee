"""Takes a line of source apart: `label: prefix operation operand, operand ; comment`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from emu.syntax import keywords
from emu.syntax.lexer import Dialect, Token, TokenKind, tokenize

_NASM_PREFIXES = keywords.PREFIXES | keywords.SEGMENT_REGISTERS | {"o16", "o32", "a16", "a32"}
_NASM_CLOSERS = {"(": ")", "{": "}"}
_MASM_CLOSERS = _NASM_CLOSERS | {"<": ">"}


class Operand(NamedTuple):
    """One operand of a statement, which is whatever stands between two commas. It may be empty."""

    tokens: tuple[Token, ...]
    text: str
    column: int

    @property
    def end(self) -> int:
        return self.column + len(self.text)

    @property
    def qualifiers(self) -> list[str]:
        """The words such as `word` and `far` that the operand starts with, in lower case."""
        return [token.key for token in self.tokens[: len(self.tokens) - len(self.value_tokens)]]

    @property
    def value_tokens(self) -> tuple[Token, ...]:
        """The tokens after the qualifiers."""
        for index, token in enumerate(self.tokens):
            if token.key not in keywords.QUALIFIERS:
                return self.tokens[index:]
        return ()

    @property
    def value(self) -> str:
        """The text after the qualifiers."""
        tokens = self.value_tokens
        return self.text[tokens[0].column - self.column :] if tokens else ""

    @property
    def register(self) -> str:
        """The register that is the whole operand, in lower case, or "" if it is no register."""
        name = self.value.lower()
        return name if name in keywords.REGISTER_SIZES else ""

    @property
    def is_memory(self) -> bool:
        """Whether the operand has brackets, which in NASM make it a place in memory."""
        return any(token.text == "[" for token in self.tokens)

    @property
    def size(self) -> int | None:
        """The operand's size in bytes, if it is a register or has a word such as `byte`."""
        stated = (keywords.SIZES[word] for word in self.qualifiers if word in keywords.SIZES)
        return keywords.REGISTER_SIZES.get(self.register) or next(stated, None)

    @property
    def names(self) -> list[str]:
        """The symbols that it uses, as typed: its names other than registers, `$` and operators."""
        return [token.text for token in self.tokens if is_symbol(token)]


@dataclass(slots=True, eq=False)
class Statement:
    """One line of source, split into its label, operation and operands. Equal lines share one, so never change it."""

    text: str
    tokens: tuple[Token, ...]  # all but the comment
    comment: Token | None
    label: Token | None
    prefixes: tuple[Token, ...]  # such as `rep`
    times: tuple[Token, ...]  # the count after `times`
    operation: Token | None  # an instruction, a directive, or a macro's name
    mnemonic: str  # the operation in lower case, or ""
    operands: tuple[Operand, ...]
    words: list[str]  # the text of each name and number

    @property
    def code(self) -> str:
        """The text without its comment and the blanks at its ends."""
        return self.text[self.tokens[0].column : self.tokens[-1].end] if self.tokens else ""

    @property
    def has_colon(self) -> bool:
        """Whether it has a label, and a colon follows that."""
        return self.label is not None and len(self.tokens) > 1 and self.tokens[1].text == ":"

    @property
    def names(self) -> list[str]:
        """The symbols that its operands and its count use, as typed."""
        counted = [token.text for token in self.times if is_symbol(token)]
        return counted + [name for operand in self.operands for name in operand.names]

    @property
    def is_data(self) -> bool:
        """Whether it defines data, or reserves room for some."""
        return self.mnemonic in keywords.DATA_DIRECTIVES

    @property
    def item_size(self) -> int | None:
        """The bytes in each item of a directive such as `dw` or `resw`."""
        return keywords.DATA_SIZES.get(self.mnemonic)

    @property
    def reserves(self) -> bool:
        """Whether it makes room and gives it no value, as `resb 4` and `db ?` do."""
        is_unknown = bool(self.operands) and all(operand.text == "?" for operand in self.operands)
        return self.mnemonic in keywords.RESERVE_SIZES or (self.is_data and is_unknown)

    @property
    def is_padding(self) -> bool:
        """Whether it only fills up to an address, as `align 2` and `times 510-($-$$) db 0` do."""
        return self.mnemonic in ("align", "alignb") or (self.is_data and "$$" in self.words)

    @property
    def included_file(self) -> str | None:
        """The name of the file that an `%include`, or MASM's `include`, asks for."""
        if self.mnemonic in ("%include", "include") and len(self.tokens) == 2 and self.tokens[1].is_closed_string:
            return self.tokens[1].text[1:-1]
        if self.mnemonic == "include" and len(self.operands) == 1:
            return self.operands[0].text.strip("<>").replace("\\", "/")
        return None

    def replaced(self, parts: Iterable[tuple[Token | Operand, str]]) -> str:
        """Return its text with a new text in place of each of these parts, which are in order from left to right."""
        pieces, position = [], 0
        for part, text in parts:
            pieces += [self.text[position : part.column], text]
            position = part.end
        return "".join(pieces) + self.text[position:]


def is_symbol(token: Token) -> bool:
    """Return whether a token in an operand can be a name of the program's own."""
    return token.is_name and token.key not in keywords.REGISTER_SIZES and token.key not in keywords.NASM_OPERATORS


@lru_cache(maxsize=1 << 13)
def parse_statement(text: str, dialect: Dialect = Dialect.NASM, macros: frozenset[str] = frozenset()) -> Statement:
    """Take one line apart. `macros` has the known macros in lower case, so that a call is not taken for a label."""
    tokens = tokenize(text, dialect)
    comment = tokens.pop() if tokens and tokens[-1].kind is TokenKind.COMMENT else None
    rest = tokens
    label = None
    is_nasm = dialect is Dialect.NASM
    if is_nasm and len(rest) > 1 and rest[0].text == "[" and rest[1].key in keywords.NASM_DIRECTIVES:
        rest = rest[1:-1] if rest[-1].text == "]" else rest[1:]  # as in `[org 100h]`
    elif _starts_with_label(rest, macros) if is_nasm else _starts_with_masm_label(rest, macros):
        label, *rest = rest
        while rest and rest[0].text == ":":  # MASM writes two for a label that other PROCs may use
            del rest[0]

    times: list[Token] = []
    if is_nasm and rest and rest[0].key == "times":
        end = next((at for at in range(2, len(rest)) if _is_operation(rest[at], macros)), len(rest))
        times, rest = rest[1:end], rest[end:]
    if not is_nasm and len(rest) > 2 and rest[0].key in keywords.SEGMENT_REGISTERS and rest[1].text == ":":
        rest = [rest[0], *rest[2:]]  # as in `es: lodsb`
    start = 0
    while start + 1 < len(rest) and rest[start].key in _NASM_PREFIXES and rest[start + 1].is_name:
        start += 1
    prefixes = tuple(rest[:start])
    operation = rest[start] if start < len(rest) and (rest[start].is_name or rest[start].text == "=") else None
    operands = split_operands(text, rest[start + 1 :] if operation else rest[start:], dialect)
    words = [token.text for token in tokens if token.kind is TokenKind.NAME or token.kind is TokenKind.NUMBER]
    mnemonic = operation.key if operation else ""
    return Statement(text, tuple(tokens), comment, label, prefixes, tuple(times), operation, mnemonic, operands, words)


def parse_masm(text: str) -> Statement:
    """Take one line of MASM, TASM or emu8086 source apart."""
    return parse_statement(text, Dialect.MASM)


def _is_operation(token: Token, macros: frozenset[str]) -> bool:
    return token.key in keywords.NASM_WORDS or token.key in macros


def _starts_with_label(tokens: list[Token], macros: frozenset[str]) -> bool:
    """Return whether the first token of a NASM line is a label. NASM needs no colon after one."""
    if not tokens or not tokens[0].is_name:
        return False
    first = tokens[0]
    if len(tokens) > 1 and tokens[1].text == ":":
        return first.key not in keywords.SEGMENT_REGISTERS
    is_directive = first.text[0] == "%" and first.text[1].isalpha()
    if is_directive or first.key in _NASM_PREFIXES:
        return False
    if len(tokens) > 1 and (tokens[1].key in keywords.DATA_SIZES or tokens[1].key == "equ"):
        return first.key not in macros and first.key != "times"
    return not _is_operation(first, macros) and (len(tokens) == 1 or _is_operation(tokens[1], macros))


def _starts_with_masm_label(tokens: list[Token], structures: frozenset[str]) -> bool:
    """Return whether the first token of a MASM line is a label, or the name that a directive defines."""
    if len(tokens) < 2 or not tokens[0].is_name:
        return False
    first, second = tokens[0].key, tokens[1].key
    if second == ":":
        return first not in ("cs", "ds", "es", "ss")
    if len(tokens) > 2 and (second in keywords.DEFINE_SIZES or second in ("=", "equ", "label", "group", "record")):
        return second in keywords.DEFINE_SIZES or tokens[2].text != ","  # even `end` and `label` may name variables
    if second in keywords.MASM_NAMING_DIRECTIVES - {"label", "group", "record"}:
        return first not in ("title", "comment", "end")
    is_type = second in keywords.MASM_TYPES or second in structures
    return is_type and len(tokens) > 2 and tokens[2].key != "ptr" and first not in keywords.MASM_WORDS


def split_operands(text: str, tokens: Sequence[Token], dialect: Dialect = Dialect.NASM) -> tuple[Operand, ...]:
    """Split some tokens of the line `text` at each comma that is outside parentheses and the like."""
    if not tokens:
        return ()
    closers = _NASM_CLOSERS if dialect is Dialect.NASM else _MASM_CLOSERS
    operands, start, awaited = [], 0, []
    for index, token in enumerate(tokens):
        if token.kind is not TokenKind.PUNCTUATION:
            continue
        if token.text in closers:
            awaited.append(closers[token.text])
        elif awaited and token.text == awaited[-1]:
            awaited.pop()
        elif token.text == "," and not awaited:
            operands.append(_operand(text, tokens[start:index], token.column))
            start = index + 1
    return (*operands, _operand(text, tokens[start:], tokens[-1].end))


def _operand(text: str, tokens: Sequence[Token], column_if_empty: int) -> Operand:
    if not tokens:
        return Operand((), "", column_if_empty)
    return Operand(tuple(tokens), text[tokens[0].column : tokens[-1].end], tokens[0].column)
