"""Reads NASM source into lines and symbols."""

from collections.abc import Sequence
from pathlib import Path

from emu.syntax.expressions import constant_value
from emu.syntax.lexer import Dialect
from emu.syntax.nasm_macros import DEFINE_DIRECTIVES, MACRO_DIRECTIVES, Preprocessor
from emu.syntax.statement import Statement, parse_statement
from emu.syntax.symbols import ParsedSource, SourceLine, Symbol, SymbolKind, full_name


class NasmReader:
    """Takes a NASM source's lines one at a time, and builds the model of it, `source`."""

    def __init__(self, defines: Sequence[str] = ()) -> None:
        self.source = ParsedSource(Dialect.NASM)
        self._preprocessor = Preprocessor(self.source.constants)
        self._continued: list[SourceLine] = []  # lines that end in a backslash, which joins each to the next
        self._scope, self._segment = "", ".text"
        self._structure: Symbol | None = None  # the one being defined
        self._instance: Symbol | None = None  # the one being filled in
        self._bare_labels: list[Symbol] = []  # those whose code or data is still to come
        for define in defines:
            self._preprocessor.expand(parse_statement(f"%define {define.replace('=', ' ', 1)}"))

    def read(self, file: Path, number: int, text: str) -> SourceLine:
        """Add one line, and return it."""
        macros = self._preprocessor.macro_names
        line = SourceLine(file, number, parse_statement(text, Dialect.NASM, macros), (), self._scope, self._segment)
        self.source.lines.append(line)
        if text.endswith("\\"):
            self._continued.append(line)
            return line
        parts, self._continued = [*self._continued, line], []
        statement = line.statement
        if len(parts) > 1:
            statement = parse_statement("".join(part.text.removesuffix("\\") for part in parts), macros=macros)
        if not self._preprocessor.is_in_macro:
            self._define_macro(parts[0], statement)
        expansion = tuple(self._preprocessor.expand(statement))
        for plain in expansion:
            self._follow(parts[0], plain)
        for part in parts:  # NASM's versions differ in which of them they give the code to
            part.expansion, part.scope = expansion, self._scope
            part.segment = "" if self._structure else self._segment
        return line

    def finish(self) -> ParsedSource:
        """Return the source. NASM's is read in one pass, so nothing is left to do."""
        return self.source

    def _define(self, name: str, kind: SymbolKind, line: SourceLine) -> Symbol:
        token = next((token for token in line.statement.tokens if token.text == name), None)
        return self.source.symbols.define(Symbol(full_name(name, self._scope), kind, line, token))

    def _define_macro(self, line: SourceLine, statement: Statement) -> None:
        """Add a symbol for the name that a `%define`, `%assign` or `%macro` line defines."""
        directive = statement.mnemonic
        if (directive in DEFINE_DIRECTIVES or directive in MACRO_DIRECTIVES) and len(statement.tokens) > 1:
            _, name, *body = statement.tokens
            if directive in MACRO_DIRECTIVES:
                kind = SymbolKind.MACRO
            elif [token.text for token in body] == [name.text]:  # it only settles the letter case of a library's name
                kind = SymbolKind.EXTERN
            elif directive.endswith("assign") or constant_value(body, {}) is not None:
                kind = SymbolKind.CONSTANT
            else:
                kind = SymbolKind.MACRO
            self._define(name.text, kind, line)

    def _follow(self, line: SourceLine, statement: Statement) -> None:
        """Add the symbols that a statement defines, and follow its change of segment. Its macros are expanded."""
        directive = statement.mnemonic
        if statement.label:
            self._define_label(statement.label.text, line, statement)
        if directive in ("extern", "common", "segment", "section", "group", "struc"):
            self._declare(line, directive, [operand.tokens[0].text for operand in statement.operands if operand.tokens])
        elif directive == "endstruc":
            self._structure = None
        elif directive == "absolute":
            self._segment = ""
        if statement.is_data and not statement.is_padding:
            self._follow_data(line, statement)
        if directive and directive != "equ":
            self._bare_labels = []

    def _follow_data(self, line: SourceLine, statement: Statement) -> None:
        """Make variables of the labels that stand before some data, and note the structure that the data fills."""
        for symbol in self._bare_labels:
            symbol.kind = SymbolKind.FIELD if self._structure else SymbolKind.VARIABLE
            symbol.item_size = statement.item_size
        if self._structure:
            self._structure.fields += self._bare_labels
        if statement.mnemonic == "istruc" and statement.operands:
            self._instance = self.source.symbols.find(statement.operands[0].text)
        sized = (word.removesuffix("_size") for word in statement.words if word.endswith("_size"))
        structure = self._instance or self.source.symbols.find(next(sized, ""))
        if structure and structure.kind is SymbolKind.STRUCTURE:
            line.structure = structure
        if statement.mnemonic == "iend":
            self._instance = None

    def _define_label(self, name: str, line: SourceLine, statement: Statement) -> None:
        if statement.mnemonic == "equ":
            self.source.add_constant(self._define(name, SymbolKind.CONSTANT, line).name, statement)
            return
        if not name.startswith("."):
            self._scope = name
        symbol = self._define(name, SymbolKind.LABEL, line)
        if symbol.kind is SymbolKind.LABEL and symbol.line is line:
            self._bare_labels.append(symbol)

    def _declare(self, line: SourceLine, directive: str, names: list[str]) -> None:
        """Add the names that an `extern`, `common`, `struc`, `segment` or `group` line declares."""
        if directive in ("extern", "common"):
            for name in names:
                self._define(name, SymbolKind.EXTERN, line)
        elif names and directive == "struc":
            self._scope = names[0]
            self._structure = self._define(names[0], SymbolKind.STRUCTURE, line)
            self._define(f"{names[0]}_size", SymbolKind.CONSTANT, line)
        elif names:
            if directive != "group":
                self._segment = names[0]
            token = next((token for token in line.statement.tokens if token.text == names[0]), None)
            self.source.symbols.define(Symbol(names[0], SymbolKind.SEGMENT, line, token))
