"""Expands MASM's macros, repeats and text equates, and follows its conditional assembly."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from emu.syntax.conditions import Conditions
from emu.syntax.lexer import Token
from emu.syntax.masm.names import MACRO_LOCAL, LimitError, MasmError
from emu.syntax.statement import Statement, parse_masm

MAX_STATEMENTS = 50_000  # that the macros of one source expand to
MAX_CHARACTERS = 2 << 20
MAX_DEPTH = 32

_BLOCKS = frozenset({"macro", "rept", "repeat", "irp", "for", "irpc", "forc"})
_TESTS = ("", "e", "def", "ndef", "b", "nb", "idn", "idni", "dif", "difi")
_IFS = frozenset(f"if{test}" for test in _TESTS)
_CONDITIONALS = _IFS | {f"else{directive}" for directive in _IFS} | {"else", "endif"}
_PARAMETER_IN_STRING = re.compile(r"&(\w+)&?|(\w+)&")


@dataclass
class _Block:
    """A macro or a repeat: its first line, and the statements up to its ENDM."""

    header: Statement
    body: list[Statement] = field(default_factory=list)
    depth: int = 1  # of the blocks still open while it is read

    def add(self, statement: Statement) -> bool:
        """Take the next statement, and return whether that closed the block."""
        self.depth += (statement.mnemonic in _BLOCKS) - (statement.mnemonic == "endm")
        if self.depth:
            self.body.append(statement)
        return not self.depth


class Preprocessor:
    """Reads a source's statements in order, and yields each with its macros expanded.

    Unlike NASM's, this one decides the program's bytes, so it is exact, and raises MasmError where it cannot be.
    """

    def __init__(self, value_of: Callable[[Sequence[Token]], int], is_defined: Callable[[str], bool]) -> None:
        self._value_of, self._is_defined = value_of, is_defined
        self.macros: dict[str, _Block] = {}
        self.texts: dict[str, str] = {}  # the text equates
        self._open: _Block | None = None
        self._conditions = Conditions()
        self._calls = self._statements = self._characters = 0

    @property
    def unclosed(self) -> str:
        """The ENDM or ENDIF that the source still lacks, or ""."""
        return "ENDM" if self._open else "ENDIF" if self._conditions.depth else ""

    def learn_macros(self, statements: Iterable[Statement]) -> None:
        """Note each macro ahead of time, since emu8086 lets one be used above its definition."""
        block = None
        for statement in statements:
            if block and block.add(statement):
                self.macros.setdefault(_macro_name(block.header), block)
                block = None
            elif not block and statement.mnemonic == "macro":
                block = _Block(statement)

    def expand(self, statement: Statement, depth: int = 0) -> Iterator[Statement]:
        """Yield the statements that one expands to.

        The caller must define the names in each before it asks for the next, since a later IF may test them.
        """
        if self._open:
            if self._open.add(statement):
                block, self._open = self._open, None
                yield from self._close(block, depth)
        elif statement.mnemonic in _CONDITIONALS:
            self._follow_condition(statement)
        elif not statement.tokens or self._conditions.is_skipping:
            pass
        elif statement.mnemonic in _BLOCKS:
            self._open = _Block(statement)
        elif (statement := self._with_texts(statement)).mnemonic in self.macros:
            if statement.label:
                yield parse_masm(f"{statement.label.text}:")
            macro = self.macros[statement.mnemonic]
            yield from self._instance(macro.body, self._bind(macro.header, statement), depth)
        else:
            yield statement

    def _close(self, block: _Block, depth: int) -> Iterator[Statement]:
        """Finish a block at its ENDM: keep a macro for later, or yield the lines of a repeat."""
        header = block.header
        if header.mnemonic == "macro":
            self.macros[_macro_name(header)] = block
            return
        if header.label:
            yield parse_masm(f"{header.label.text}:")
        if header.mnemonic in ("rept", "repeat") and len(header.operands) == 1:
            for _ in range(self._value_of(self._with_texts(header).operands[0].tokens)):
                yield from self._instance(block.body, {}, depth)
        elif len(header.operands) == 2:
            text = _unwrapped(header.operands[1].text)
            items = [operand.text for operand in parse_masm(f"db {text}").operands]
            for value in text if header.mnemonic.endswith("c") else items:  # IRPC takes each character
                yield from self._instance(block.body, {header.operands[0].text.lower(): value}, depth)
        else:
            raise MasmError(f"{header.mnemonic.upper()} has the wrong number of operands")

    def _bind(self, header: Statement, call: Statement) -> dict[str, str]:
        """Return the text for each parameter of a macro."""
        parameters = [operand.tokens for operand in header.operands if operand.tokens]
        if parameters and not header.label:  # as in `MACRO name first, second`
            parameters[0] = parameters[0][1:]
        arguments = {}
        for index, (name, *rest) in enumerate(filter(None, parameters)):
            given = call.operands[index] if index < len(call.operands) else None
            if given and given.text.startswith("%"):
                arguments[name.key] = str(self._value_of(given.tokens[1:]))
            elif given and given.text:
                arguments[name.key] = _unwrapped(given.text)
            elif [token.key for token in rest] == [":", "req"]:
                raise MasmError(f"`{call.tokens[0].text}` needs a value for its `{name.text}`")
            else:
                has_default = [token.text for token in rest[:2]] == [":", "="]
                arguments[name.key] = _unwrapped(" ".join(token.text for token in rest[2:])) if has_default else ""
        return arguments

    def _instance(self, body: list[Statement], arguments: dict[str, str], depth: int) -> Iterator[Statement]:
        """Yield one expansion of a body, with these arguments, and with new names for its LOCAL ones."""
        if depth >= MAX_DEPTH:
            raise LimitError(f"macros nest more than {MAX_DEPTH} deep", "does one of them call itself?")
        self._calls += 1
        self._count("")
        prefix, conditions = f"{MACRO_LOCAL}{self._calls}_", self._conditions.depth
        for statement in body:
            if statement.mnemonic == "local" and not self._open:
                arguments |= {operand.text.lower(): prefix + operand.text for operand in statement.operands}
                continue
            for plain in self.expand(self._substituted(statement, arguments), depth + 1):
                if plain.mnemonic == "exitm":
                    self._conditions.close_to(conditions)
                    return
                yield plain

    def _count(self, text: str) -> None:
        """Count some expanded text against the limits."""
        self._statements += 1
        self._characters += len(text)
        if self._statements > MAX_STATEMENTS or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_STATEMENTS:,} lines or {MAX_CHARACTERS >> 20} MB"
            raise LimitError(f"the macros expand past the limit of {limit}")

    def _with_texts(self, statement: Statement) -> Statement:
        """Replace the text equates in a statement, and then those in their texts."""
        for _ in range(MAX_DEPTH):
            defines_text = statement.mnemonic in ("equ", "textequ")
            if not self.texts or not any(token.key in self.texts for token in statement.tokens[defines_text:]):
                return statement
            statement = self._substituted(statement, self.texts, first=defines_text)
        raise MasmError("a text equate stands for itself")

    def _substituted(self, statement: Statement, texts: dict[str, str], first: int = 0) -> Statement:
        """Replace some names by their texts. `&` joins one to its neighbour, and marks it inside a string."""
        parts, tokens = [], statement.tokens
        for index, token in enumerate(tokens[first:], first):
            neighbours = (*tokens[max(index - 1, 0) : index], *tokens[index + 1 : index + 2])
            if token.key in texts:
                text = texts[token.key]
            elif token.key[0] == "." and token.key[1:] in texts:
                text = "." + texts[token.key[1:]]
            elif token.text == "&" and any(other.key in texts for other in neighbours):
                text = ""
            elif token.is_string and "&" in token.text:
                text = _PARAMETER_IN_STRING.sub(
                    lambda name: texts.get((name[1] or name[2]).lower(), name[0]), token.text
                )
            else:
                continue
            self._count(text)
            parts.append((token, text))
        self._count(statement.text)
        return parse_masm(statement.replaced(parts)) if parts else statement

    def _follow_condition(self, statement: Statement) -> None:
        directive, conditions = statement.mnemonic, self._conditions
        if directive in _IFS:
            conditions.open()
        elif not conditions.depth:
            raise MasmError(f"this {directive.upper()} has no IF")
        if directive == "endif":
            conditions.close_to(conditions.depth - 1)
        else:
            conditions.branch(lambda: directive == "else" or self._holds(directive.partition("if")[2], statement))

    def _holds(self, test: str, statement: Statement) -> bool:
        """Return whether a condition is true. `test` is what follows IF, as in `ndef`."""
        texts = [_unwrapped(operand.text).strip() for operand in statement.operands] or [""]
        if test in ("def", "ndef"):
            name = texts[0].lower()
            return (self._is_defined(name) or name in self.texts) == (test == "def")
        if test in ("b", "nb"):
            return (not texts[0]) == (test == "b")
        if test in ("", "e"):
            tokens = [token for operand in self._with_texts(statement).operands for token in operand.tokens]
            return (self._value_of(tokens) == 0) == (test == "e")
        are_same = len({text.lower() if test.endswith("i") else text for text in texts}) == 1
        return are_same == test.startswith("idn")


def _macro_name(header: Statement) -> str:
    return header.label.key if header.label else "".join(token.key for token in header.tokens[1:2])


def _unwrapped(text: str) -> str:
    return text[1:-1] if text.startswith("<") and text.endswith(">") else text
