"""The program that an open file is part of: its sources, parsed with the editor's unsaved text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from emu.errors import HostError, UserError
from emu.lsp.targets import PROGRAM_SUFFIXES, Target, read_source
from emu.syntax.keywords import MASM_WORDS, NASM_WORDS
from emu.syntax.lexer import Dialect, Token
from emu.syntax.symbols import SourceLine, Symbol, SymbolKind
from emu.toolchain.debug_info import Variable, variables
from emu.toolchain.diagnostic import Diagnostic, diagnostics_of
from emu.toolchain.program import Program
from emu.toolchain.source import Source, SourceOptions


class Library(Protocol):
    """What a course adds to the programs that are written for it."""

    @property
    def options(self) -> SourceOptions:
        """Its includes, and the names that need no EXTERN."""

    def build(self, files: Sequence[Path], options: SourceOptions) -> Program:
        """Assemble and link a program, or raise UserError."""

    def contracts(self, sources: Sequence[Source]) -> Mapping[str, str]:
        """Return what each of the course's names means, as lines of text."""


class Build(NamedTuple):
    """What building a program has told: its errors, and by name what only the assembler can work out."""

    diagnostics: tuple[Diagnostic, ...] = ()
    variables: Mapping[str, Variable] = {}
    constants: Mapping[str, int] = {}


class Occurrence(NamedTuple):
    """A token, with the line, the source and the program that it is typed in."""

    project: "Project"
    source: Source
    line: SourceLine
    token: Token

    @property
    def symbol(self) -> Symbol | None:
        """The symbol that it names. Where an instruction stands, `loop` is one even if a label has that name."""
        statement = self.line.statement
        found = self.source.parsed.symbols.find(self.token.text, self.line.scope) if self.token.is_name else None
        is_keyword = self.token.key in operations(self.line.dialect)
        is_operation = is_keyword and (self.token == statement.operation or self.token in statement.prefixes)
        return None if found and is_operation and found.kind is not SymbolKind.MACRO else found


def operations(dialect: Dialect) -> frozenset[str]:
    """Return a dialect's instructions and directives."""
    return NASM_WORDS if dialect is Dialect.NASM else MASM_WORDS


class Project:
    """One program as it stands in the editor. Any edit of its files replaces it with a new Project."""

    def __init__(self, target: Target, library: Library, options: SourceOptions) -> None:
        self.target, self.library = target, library
        self.options = target.options(options)
        self.built: Build | None = None  # set after the next pause in typing

    @cached_property
    def sources(self) -> list[Source]:
        """Its source files, parsed. One that cannot be read is left out, and the build reports it."""
        paths = (path for path in self.target.files if path.suffix.lower() not in (".obj", ".lib", ".com", ".exe"))
        return [source for path in paths if (source := read_source(path, self.options))]

    @cached_property
    def contracts(self) -> dict[str, tuple[str, str]]:
        """The course's names with their meanings, by the name in lower case."""
        return {name.lower(): (name, text) for name, text in self.library.contracts(self.sources).items()}

    def depends_on(self, path: Path) -> bool:
        """Return whether an edit of a file may change the program."""
        files = [*self.target.files, *(file for source in self.sources for file in source.files)]
        return not self.sources or path.resolve() in map(Path.resolve, files)

    def build(self) -> Build:
        """Assemble and link it. This takes a while, and may run in any thread."""
        main = self.target.files[0]
        if main.suffix.lower() not in PROGRAM_SUFFIXES or (self.sources and not self.sources[0].words):
            return Build()  # an include that nothing includes, or a file that is still empty
        try:
            program = self.library.build(self.target.files, self.options)
            constants = program.source_map.constants if self._has_unknown_constants() else {}
        except UserError as error:
            return Build(diagnostics_of(error))
        except HostError as error:
            return Build((Diagnostic("error", main, None, str(error)),))
        return Build(program.warnings, {one.name: one for one in variables(program.source_map)}, constants)

    def _has_unknown_constants(self) -> bool:
        """Return whether it is worth running NASM again for a constant such as `length equ $-text`."""
        return any(
            symbol.kind in (SymbolKind.CONSTANT, SymbolKind.FIELD) and symbol.name not in source.parsed.constants
            for source in self.sources
            for symbol in source.parsed.symbols
        )

    def machine_code(self, texts: Mapping[Path, str]) -> bytes | None:
        """Return what the program assembles to with other text in some files, or None if it does not."""
        options = replace(self.options, texts={**self.options.texts, **texts})
        try:
            return bytes(self.library.build(self.target.files, options).image)
        except (UserError, HostError):
            return None

    def lines_of(self, path: Path) -> Iterator[tuple[Source, SourceLine]]:
        """Yield the lines of one file, from the first source that has it."""
        for source in self.sources:
            if own := next((file for file in source.files if file.resolve() == path.resolve()), None):
                lines = (line for line in source.lines if line.file == own)
                yield from ((source, line) for line in islice(lines, len(source.files[own])))
                return

    def line_at(self, path: Path, number: int) -> tuple[Source, SourceLine] | None:
        return next(((source, line) for source, line in self.lines_of(path) if line.number == number), None)
