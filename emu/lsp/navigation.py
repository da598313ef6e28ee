"""Finds where a name is defined and used, renames it, and outlines a file."""

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types as lsp

from emu.errors import UserError
from emu.lsp.positions import Positions
from emu.lsp.project import Occurrence, Project, operations
from emu.syntax.keywords import MASM_OPERATORS, NASM_OPERATORS, REGISTER_SIZES
from emu.syntax.lexer import Dialect, tokenize
from emu.syntax.masm import EMU8086_LIBRARY
from emu.syntax.symbols import SourceLine, Symbol, SymbolKind
from emu.toolchain.source import Source

_OUTLINE_KINDS = {
    SymbolKind.LABEL: lsp.SymbolKind.Function,
    SymbolKind.VARIABLE: lsp.SymbolKind.Variable,
    SymbolKind.CONSTANT: lsp.SymbolKind.Constant,
    SymbolKind.MACRO: lsp.SymbolKind.Operator,
    SymbolKind.STRUCTURE: lsp.SymbolKind.Struct,
    SymbolKind.FIELD: lsp.SymbolKind.Field,
}


def definition(use: Occurrence) -> tuple[Source, Symbol] | None:
    """Return the symbol that a name stands for. For an EXTERN, that is the one in the module that defines it."""
    linked = list(_linked_symbols(use))
    return min(linked, key=lambda found: found[1].kind is SymbolKind.EXTERN, default=None)


def top_of_include(use: Occurrence) -> SourceLine | None:
    """Return the first line of the file that a line includes."""
    lines = use.source.lines
    following = lines[lines.index(use.line) + 1 :] if use.line.statement.included_file else []
    return next((line for line in following[:1] if line.number == 1), None)


def references(use: Occurrence) -> list[Occurrence]:
    """Return every place where a name's symbol is typed, its definition included."""
    typed = (
        Occurrence(use.project, source, line, token)
        for source, symbol in _linked_symbols(use)
        for line, token in source.parsed.references(symbol)
    )
    return list({_place(found): found for found in typed if found.symbol}.values())


def _place(found: Occurrence) -> tuple[Path, int, int]:
    """Return an occurrence's file, line and column, by which those of a file that is included twice count once."""
    return found.line.file, found.line.number, found.token.column


def _linked_symbols(use: Occurrence) -> Iterator[tuple[Source, Symbol]]:
    """Yield a name's symbol in its own source, and in each module that shares it."""
    project, own = use.project, use.symbol
    if own:
        yield use.source, own
    name = own.name if own else use.token.text
    for source in project.sources:
        other = source.parsed.symbols.find(name) if source is not use.source else None
        if other and _is_shared(project, source, other) and (not own or _is_shared(project, use.source, own)):
            yield source, other
        elif other and own and (other.line.file, other.line.number) == (own.line.file, own.line.number):
            yield source, other  # both modules include its definition


def _is_shared(project: Project, source: Source, symbol: Symbol) -> bool:
    """Return whether other modules can see a symbol: it is GLOBAL, EXTERN or one of the course's names."""
    if symbol.kind is SymbolKind.EXTERN or symbol.name.lower() in project.contracts:
        return True
    return any(one.mnemonic == "global" and symbol.name in one.names for one in source.parsed.statements)


def check_renamable(use: Occurrence) -> Symbol:
    """Return the symbol that a name stands for, or raise UserError if the user may not rename it."""
    name = use.token.text
    if use.token.key in use.project.contracts:
        raise UserError(f"`{name}` is one of the course's names, and the library and the grader look for it")
    found = definition(use)
    if not found or found[1].kind is SymbolKind.EXTERN:
        raise UserError(f"`{name}` is not defined in this program")
    symbol = found[1]
    if symbol.line.file in (*use.project.options.standard_includes.values(), EMU8086_LIBRARY):
        raise UserError(f"`{name}` is defined in {symbol.line.file.name}, which is not your file")
    if not symbol.token or symbol.kind is SymbolKind.SEGMENT or symbol.name.startswith(".."):
        raise UserError(f"`{name}` cannot be renamed, as its name means something to the assembler")
    return symbol


def rename(use: Occurrence, new: str) -> list[tuple[Occurrence, str]]:
    """Return each token to change, with its new text. Raise UserError if the program would change its meaning."""
    project, symbol = use.project, check_renamable(use)
    assert symbol.token
    old = symbol.token.text
    if old.startswith("."):
        new = f".{new.rpartition('.')[2]}"  # a label stays local, whichever way its new name is typed
    elif new.startswith("."):
        raise UserError("a name that begins with a dot is local to the label above it, and this one is not")
    dialect = use.source.dialect
    tokens = tokenize(new, dialect)
    if len(tokens) != 1 or tokens[0].text != new or not tokens[0].is_name or new[0] in "%$" or new == ".":
        raise UserError(f"`{new}` cannot be a name: begin with a letter, and use letters, digits and `_`")
    operators = NASM_OPERATORS if dialect is Dialect.NASM else MASM_OPERATORS
    if new.lower() in {*operations(dialect), *operators, *REGISTER_SIZES, *project.contracts}:
        raise UserError(f"`{new}` is a word of the assembler's or the course's own")
    full = symbol.name.removesuffix(old) + new
    for source, linked in _linked_symbols(use):
        if (taken := source.parsed.symbols.find(full)) and taken is not linked:
            raise UserError(f"`{new}` is already defined, at {taken.line.file.name}:{taken.line.number}")
    # A local label may be typed in full, as `main.loop`, so only its end changes.
    edits = [(found, found.token.text[: -len(old)] + new) for found in references(use)]
    edits += [(found, new + found.token.text[len(old) :]) for found in _names_built_on(use)]
    # A macro can build a name from pieces, and so use it where it is not typed.
    if (before := project.machine_code({})) and project.machine_code(_texts_after(edits)) != before:
        raise UserError(f"`{old}` cannot be renamed to `{new}`: the program would no longer assemble to the same code")
    return edits


def _texts_after(edits: list[tuple[Occurrence, str]]) -> dict[Path, str]:
    files: dict[Path, list[str]] = {}
    for (_, source, line, token), text in sorted(edits, key=lambda edit: -edit[0].token.column):
        lines = files.setdefault(line.file.resolve(), list(source.files[line.file]))
        lines[line.number - 1] = lines[line.number - 1][: token.column] + text + lines[line.number - 1][token.end :]
    return {path: "\n".join(lines) for path, lines in files.items()}


def _names_built_on(use: Occurrence) -> list[Occurrence]:
    """Return the tokens whose names start with a symbol's, as `main.loop` and a structure's `point_size` do."""
    found = {}
    for source, symbol in _linked_symbols(use) if use.source.dialect is Dialect.NASM else ():
        size = f"{symbol.name}_size" if symbol.kind is SymbolKind.STRUCTURE else None
        for line in source.lines:
            for token in line.statement.tokens:
                other = Occurrence(use.project, source, line, token)
                is_local = token.text.startswith(f"{symbol.name}.") and (local := other.symbol) and local.token
                if token.text == size or (is_local and is_local.text.startswith(".")):
                    found[_place(other)] = other
    return list(found.values())


def outline(project: Project, path: Path, positions: Positions) -> list[lsp.DocumentSymbol]:
    """Return the symbols that a file defines, in order, with each local label under its owner."""
    lines = list(project.lines_of(path))
    symbols = lines[0][0].parsed.symbols if lines else ()
    by_line = {symbol.line: symbol for symbol in symbols if symbol.token and symbol.kind in _OUTLINE_KINDS}
    entries: list[lsp.DocumentSymbol] = []
    owner = None  # the name of the last entry
    for _, line in lines:
        whole_line = positions.range(line, 0, len(line.text))
        if (symbol := by_line.get(line)) and symbol.token:
            name = positions.of_token(line, symbol.token)
            entry = lsp.DocumentSymbol(symbol.token.text, _OUTLINE_KINDS[symbol.kind], whole_line, name, children=[])
            if symbol.name.startswith(f"{owner}.") or (symbol.kind is SymbolKind.LABEL and line.scope == owner):
                entries[-1].children = [*(entries[-1].children or ()), entry]
            else:
                entries.append(entry)
                owner = symbol.name
        if entries and line.statement.tokens:
            entries[-1].range.end = whole_line.end
    return entries
