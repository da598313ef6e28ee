"""Gathers a source file and its includes, and makes NASM's input of them.

We follow includes ourselves, so that names match in any letter case, a BOM or Ctrl-Z does no harm,
and an untrusted source reads only what it may.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError, read_limited
from emu.paths import find_any_case, find_inside
from emu.syntax.dialects import detect_dialect
from emu.syntax.keywords import RENAMED
from emu.syntax.lexer import Dialect, split_lines, tokenize
from emu.syntax.masm import EMU8086_LIBRARY
from emu.syntax.parser import reader_for
from emu.syntax.statement import Statement, parse_statement
from emu.syntax.symbols import InputLine, SourceLine, SymbolKind

MAX_FILE_BYTES = 4 << 20
MAX_LINES = 65_000  # an object file numbers lines in 16 bits
MAX_INCLUDE_DEPTH = 32
MAX_INCBIN_BYTES = 1 << 20


class Advice(NamedTuple):
    """A course's own hint for one of NASM's errors."""

    nasm_says: str  # part of its message
    words: tuple[str, ...]  # in lower case; the line holds one of them
    hint: str


@dataclass(frozen=True)
class SourceOptions:
    """What a source may use besides its own text, such as include folders, and how far it is trusted."""

    include_folders: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    standard_includes: Mapping[str, Path] = field(default_factory=dict)  # by lower-case name
    implicit_externs: frozenset[str] = frozenset()  # lower-case names that need no EXTERN
    advice: tuple[Advice, ...] = ()
    dialect: Dialect | None = None  # None to tell it from the file
    untrusted: bool = False
    readable_folder: Path | None = None  # all that an untrusted source may include from
    texts: Mapping[Path, str] = field(default_factory=dict)  # an editor's unsaved text, by a file's resolved path


def read_lines(path: Path) -> list[str]:
    """Return a file's lines. Bytes that are not UTF-8, such as code page 437 in a string, survive as surrogates."""
    lines = split_lines(read_limited(path, MAX_FILE_BYTES).decode("utf-8-sig", "surrogateescape"))
    if any("\0" in line for line in lines):
        raise UserError("it holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text", path)
    return lines


class Source:
    """A source file with its includes in place. `parsed` is its model, and `input` has the lines for NASM."""

    def __init__(self, path: Path, options: SourceOptions) -> None:
        self.path = path
        self.options = options
        self.files: dict[Path, list[str]] = {}  # the text of each file that was read
        self.dialect = options.dialect or detect_dialect(self._lines_of(path))
        self._reader = reader_for(self.dialect, options.defines, options.implicit_externs)
        self._size = 0
        self.lines = self._reader.source.lines
        self._read(path, ())
        self.parsed = self._reader.finish()
        self.words = {word for line in self.lines for word in line.words}
        self.translation = self.parsed.translation
        if self.translation:
            self.input = self.translation.lines
        else:
            self.input = [InputLine(self._text_for_nasm(line), line) for line in self.lines]
        if len(self.input) > MAX_LINES:
            raise UserError(f"with its macros expanded, the source passes the limit of {MAX_LINES:,} lines", path)

    def resolve_externs(self, offsets: Mapping[str, int]) -> None:
        """Define some external names as these offsets, and drop every EXTERN, since a .com program has no linker."""
        self.input = [
            line._replace(text="") if parse_statement(line.text).mnemonic == "extern" else line for line in self.input
        ]
        if self.translation:
            symbols = ((self.parsed.symbols.find(name), offset) for name, offset in offsets.items())
            offsets = {one.name + RENAMED: offset for one, offset in symbols if one and one.kind is SymbolKind.EXTERN}
        self.input += [InputLine(f"{name} equ {offset}", self.lines[-1]) for name, offset in offsets.items()]

    def holds_data(self, line: InputLine) -> bool:
        """Return whether a line of NASM's input makes data, and not code."""
        if not self.translation:
            return line.origin.is_data
        statement = parse_statement(line.text.replace(RENAMED, ""))
        return statement.is_data or statement.is_padding

    def _lines_of(self, path: Path) -> list[str]:
        if path not in self.files:
            unsaved = self.options.texts.get(path.resolve()) if self.options.texts else None
            self.files[path] = read_lines(path) if unsaved is None else split_lines(unsaved.removeprefix("\ufeff"))
        return self.files[path]

    def _read(self, path: Path, including: tuple[Path, ...]) -> None:
        """Give the reader each line of a file and of its includes. `including` are the files that are still open."""
        including = (*including, path.resolve())
        directive = "%include" if self.dialect is Dialect.NASM else "include"
        for number, text in enumerate(self._lines_of(path), 1):
            line = self._reader.read(path, number, _with_plain_spaces(text) if "\xa0" in text else text)
            self._add_size(len(text), line)
            if line.statement.mnemonic == directive and (name := line.statement.included_file):
                line.included = self._find(name, path)  # a missing file is no error yet, as this may be in a false %if
            if line.included and len(including) > MAX_INCLUDE_DEPTH:
                raise UserError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep", path, number)
            if line.included and line.included.resolve() not in including:
                self._read(line.included, including)

    def _add_size(self, size: int, line: SourceLine) -> None:
        self._size += size
        if len(self.lines) > MAX_LINES or self._size > 2 * MAX_FILE_BYTES:
            limit = f"{MAX_LINES:,} lines or {MAX_FILE_BYTES >> 19} MB"
            raise UserError(f"with its includes, the source passes the limit of {limit}", line.file, line.number)

    def _text_for_nasm(self, line: SourceLine) -> str:
        """Return a line as NASM gets it. NASM opens no file that we have found: an `incbin` becomes its bytes."""
        statement = line.statement
        if line.included:
            return ""
        if statement.mnemonic in ("%macro", "%imacro"):
            return _unlisted(statement)
        if statement.mnemonic == "incbin" and statement.operation and not statement.times:
            name = statement.tokens[-1]
            is_whole_file = statement.tokens[-2:-1] == (statement.operation,) and name.is_closed_string
            if is_whole_file and (found := self._find(name.text[1:-1], line.file)):
                escaped = "".join(f"\\x{byte:02x}" for byte in read_limited(found, MAX_INCBIN_BYTES))
                self._add_size(len(escaped), line)
                return f"{line.text[: statement.operation.column]}db `{escaped}`"
        return line.text

    def _find(self, name: str, wanted_by: Path) -> Path | None:
        """Return the file that an include names, if it exists and the source may read it."""
        options = self.options
        for folder in (wanted_by.parent, self.path.parent, *options.include_folders):
            found = None
            if not options.untrusted:
                found = find_any_case(folder, name)
            elif options.readable_folder:
                found = find_inside(options.readable_folder, folder, name)
            if found:
                return found
        if self.dialect is Dialect.NASM:
            return options.standard_includes.get(name.lower())
        return EMU8086_LIBRARY if name.lower().rpartition("/")[2] == EMU8086_LIBRARY.name else None


def _with_plain_spaces(text: str) -> str:
    """Replace the no-break spaces that come with code pasted from a web page, except in strings."""
    characters = list(text.replace("\xa0", " "))
    for token in tokenize(text):
        if token.is_string:
            characters[token.column : token.end] = token.text
    return "".join(characters)


def _unlisted(definition: Statement) -> str:
    """Return a `%macro` line with `.nolist` added. NASM then gives the macro's code to the line that calls it."""
    count = definition.tokens[2:]
    if not count or any(".nolist" in token.key for token in count):
        return definition.text
    end = count[0].end
    for token in count[1:]:  # as in `1-3+`
        if token.column == end:
            end = token.end
    return f"{definition.text[:end]}.nolist{definition.text[end:]}"
