"""Offers the words that can stand where the cursor is."""

from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind as Kind

from emu.lsp.project import Project, operations
from emu.reference.instructions import instructions
from emu.syntax.keywords import JUMPS, MASM_DIRECTIVES, NASM_DIRECTIVES, REGISTER_SIZES, SIZE_NAMES
from emu.syntax.lexer import Dialect, TokenKind
from emu.syntax.symbols import SourceLine, SymbolKind
from emu.toolchain.source import Source

_KINDS = {
    SymbolKind.LABEL: Kind.Function,
    SymbolKind.VARIABLE: Kind.Variable,
    SymbolKind.CONSTANT: Kind.Constant,
    SymbolKind.MACRO: Kind.Snippet,
    SymbolKind.EXTERN: Kind.Reference,
    SymbolKind.SEGMENT: Kind.Module,
    SymbolKind.STRUCTURE: Kind.Struct,
    SymbolKind.FIELD: Kind.Field,
}
_NASM_OPERAND_WORDS = tuple(SIZE_NAMES.values())
_MASM_OPERAND_WORDS = *_NASM_OPERAND_WORDS, "ptr", "offset", "dup", "@data"


class Completion(NamedTuple):
    """A word to offer, with the icon and the note that the editor shows beside it."""

    text: str
    kind: Kind
    detail: str = ""


def completions(project: Project, source: Source, line: SourceLine, column: int) -> tuple[int, list[Completion]]:
    """Return the column at which the word being typed starts, and the words that it may become."""
    statement = line.statement
    typed = next((token for token in statement.tokens if token.column < column <= token.end), None)
    is_in_comment = statement.comment and statement.comment.column < column
    if is_in_comment or (typed and typed.kind in (TokenKind.STRING, TokenKind.NUMBER)):
        return column, []
    start = typed.column if typed and typed.is_name else column
    if statement.has_colon and typed == statement.label:
        return start, []
    word = line.text[start:column]
    words = _operands(project, source, line) if _is_in_operands(source, line, start) else _operations(source)
    found = [one for one in words if one.text.lower().lstrip("._").startswith(word.lower().lstrip("._"))]
    if word.isupper():  # follow the student's habit
        found = [one._replace(text=one.text.upper()) if one.kind is Kind.Keyword else one for one in found]
    # People press Tab between an instruction and its operands, and an open list would take that key.
    is_finished = any(one.text == word for one in found)
    return start, [] if is_finished else found


def _is_in_operands(source: Source, line: SourceLine, column: int) -> bool:
    statement = line.statement
    if not statement.operation or statement.operation.end > column:
        return False
    # In `count d`, the first word is not yet known to be a label, so the second is no operand.
    first = source.parsed.symbols.find(statement.operation.text)
    is_macro = first is not None and first.kind is SymbolKind.MACRO
    return statement.mnemonic in operations(line.dialect) or is_macro or len(statement.tokens) > 2


def _operations(source: Source) -> Iterator[Completion]:
    """Yield the instructions, directives and macros."""
    directives = NASM_DIRECTIVES if source.dialect is Dialect.NASM else MASM_DIRECTIVES
    yield from (Completion(name, Kind.Keyword, entry.title) for name, entry in instructions().items())
    yield from (Completion(name, Kind.Keyword, "directive") for name in sorted(directives))
    yield from (Completion(name, _KINDS[SymbolKind.MACRO], "macro") for name in source.parsed.macros)


def _operands(project: Project, source: Source, line: SourceLine) -> Iterator[Completion]:
    """Yield the registers and names that can be operands on a line. A jump takes only labels."""
    mnemonic = line.statement.mnemonic
    wants_label = mnemonic in JUMPS
    if not wants_label or mnemonic in ("jmp", "call"):
        registers = (name for name, size in REGISTER_SIZES.items() if size <= 2)
        yield from (Completion(name, Kind.Keyword, "register") for name in registers)
        words = _NASM_OPERAND_WORDS if source.dialect is Dialect.NASM else _MASM_OPERAND_WORDS
        yield from (Completion(word, Kind.Keyword) for word in words)
    for symbol in source.parsed.symbols:
        name = symbol.token.text if symbol.token and symbol.name.startswith(f"{line.scope}.") else symbol.name
        is_others_local = name.startswith("..") or (symbol.kind is SymbolKind.LABEL and "." in name[1:])
        fits = not wants_label or symbol.kind in (SymbolKind.LABEL, SymbolKind.EXTERN)
        if fits and not is_others_local and name.lower() not in project.contracts:
            yield Completion(name, _KINDS[symbol.kind], symbol.kind.value)
    for name, contract in project.contracts.values():
        own = source.parsed.symbols.find(name)
        if not (wants_label and own and own.kind is SymbolKind.VARIABLE):
            yield Completion(name, _KINDS[own.kind] if own else Kind.Reference, contract.partition("\n")[0])
