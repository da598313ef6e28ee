"""A parsed source: its lines, and the table of the names that they define."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emu.syntax.expressions import constant_value
from emu.syntax.lexer import Dialect, Token
from emu.syntax.statement import Statement

if TYPE_CHECKING:
    from emu.syntax.masm.to_nasm import Translation


@dataclass(slots=True, eq=False)
class SourceLine:
    """One line of a file: the statement as it was typed, and the plain NASM statements that it expands to."""

    file: Path
    number: int  # from 1
    statement: Statement  # as typed, with true columns
    # The plain NASM statements that it stands for, once macros are expanded. Most lines stand for themselves.
    # A macro's definition, a preprocessor directive, and a line in a false %if stand for none.
    expansion: tuple[Statement, ...] = ()
    scope: str = ""  # the label that its local labels belong to
    segment: str = ""  # as the source names it; `.text` before the first is named, and "" in a structure
    dialect: Dialect = Dialect.NASM
    structure: "Symbol | None" = None  # the STRUC that it fills in an instance of, or reserves room for
    included: Path | None = None  # of an include whose file was found: that file, whose lines come next

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def words(self) -> list[str]:
        """The names and numbers that are typed on it."""
        return self.statement.words

    @property
    def names(self) -> list[str]:
        """The symbols that its operands use once macros are expanded, with local labels under their full names."""
        return [full_name(name, self.scope) for statement in self.expansion for name in statement.names]

    @property
    def is_data(self) -> bool:
        """Whether it lays down any data or padding, itself or through a macro."""
        return any(statement.is_data or statement.is_padding for statement in self.expansion or (self.statement,))


class SymbolKind(StrEnum):
    """What sort of thing a name stands for."""

    LABEL = "label"  # of code, or of nothing
    VARIABLE = "variable"  # a label of data
    CONSTANT = "constant"
    MACRO = "macro"
    EXTERN = "extern"
    SEGMENT = "segment"
    STRUCTURE = "structure"
    FIELD = "field"


@dataclass(slots=True, eq=False)
class Symbol:
    """A name that a source defines."""

    name: str  # a local label's is in full, as in `main.loop`
    kind: SymbolKind
    line: SourceLine
    token: Token | None  # where it is typed on that line; None if a macro supplies it
    item_size: int | None = None  # of a variable or field
    fields: list["Symbol"] = field(default_factory=list)  # of a structure


def full_name(name: str, scope: str) -> str:
    """Return a name as the assembler knows it: `.loop` under `main` is `main.loop`."""
    return scope + name if name.startswith(".") and not name.startswith("..") else name


class SymbolTable:
    """The symbols of one source, in the order of their first definitions."""

    def __init__(self, ignores_case: bool = False) -> None:
        self._ignores_case = ignores_case
        self._symbols: dict[str, Symbol] = {}

    def __iter__(self) -> Iterator[Symbol]:
        return iter(self._symbols.values())

    def _key(self, name: str) -> str:
        return name.lower() if self._ignores_case else name

    def define(self, symbol: Symbol) -> Symbol:
        """Add a symbol, unless its name is taken by more than an EXTERN. Return the symbol that then has the name."""
        known = self._symbols.get(self._key(symbol.name))
        if known and known.kind is not SymbolKind.EXTERN:
            return known
        self._symbols[self._key(symbol.name)] = symbol
        return symbol

    def find(self, name: str, scope: str = "") -> Symbol | None:
        """Return the symbol of a name, or None. `scope` is the label or PROC in which the name is used."""
        in_procedure = self._symbols.get(f"{scope}.{name}".lower()) if self._ignores_case else None
        return in_procedure or self._symbols.get(self._key(full_name(name, scope)))


class Problem(NamedTuple):
    """An error or a warning about a line, whether NASM found it or we did."""

    line: SourceLine | None  # None if it is about the whole source
    message: str
    hint: str = ""
    is_error: bool = True
    columns: tuple[int, int] | None = None  # of the wrong part of the line
    fixes: tuple[str, ...] = ()  # texts that could replace those columns


class InputLine(NamedTuple):
    """A line as NASM gets it, and the line of the source that it comes from."""

    text: str
    origin: SourceLine


@dataclass(eq=False)
class ParsedSource:
    """The model of a source and its includes: their lines, in the order of assembly, and their symbols."""

    dialect: Dialect
    lines: list[SourceLine] = field(default_factory=list)
    symbols: SymbolTable = field(default_factory=SymbolTable)
    constants: dict[str, int] = field(default_factory=dict)  # those whose values need no addresses
    translation: "Translation | None" = None  # of a source that is not NASM

    @property
    def statements(self) -> list[Statement]:
        """Every plain NASM statement that its lines expand to."""
        return [statement for line in self.lines for statement in line.expansion]

    @property
    def macros(self) -> list[str]:
        """The names of its macros."""
        return [symbol.name for symbol in self.symbols if symbol.kind is SymbolKind.MACRO]

    def add_constant(self, name: str, definition: Statement) -> None:
        """Add the value of an `equ` to `constants`, if it can be worked out from those before it."""
        value = constant_value(definition.operands[0].tokens, self.constants) if definition.operands else None
        if value is not None:
            self.constants[name] = value

    def references(self, symbol: Symbol) -> Iterator[tuple[SourceLine, Token]]:
        """Yield each place where a symbol's name is typed, its definition included."""
        for line in self.lines:
            for token in line.statement.tokens:
                if token.is_name and self.symbols.find(token.text, line.scope) is symbol:
                    yield line, token
