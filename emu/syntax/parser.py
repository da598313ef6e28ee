"""The way into the source model: a reader for any dialect, and a function that parses the text of one file.

`emu.toolchain.source.Source` uses the same readers for a file with its includes.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from emu.syntax.dialects import detect_dialect
from emu.syntax.lexer import Dialect, split_lines
from emu.syntax.nasm_reader import NasmReader
from emu.syntax.symbols import ParsedSource

if TYPE_CHECKING:
    from emu.syntax.masm.reader import MasmReader


def reader_for(dialect: Dialect, defines: Sequence[str] = (), externs: Iterable[str] = ()) -> "NasmReader | MasmReader":
    """Return a reader for a dialect. Call its `read` with each line, and then its `finish`.

    `defines` are as on the command line: `NAME` or `NAME=value`. `externs` are the lower-case names of routines that
    MASM source may call without an EXTRN.
    """
    if dialect is Dialect.NASM:
        return NasmReader(defines)
    from emu.syntax.masm.reader import MasmReader

    return MasmReader(dialect, defines, externs)


def parse_source(text: str, file: Path = Path(), dialect: Dialect | None = None) -> ParsedSource:
    """Return the lines and symbols of a source, by default in the dialect that it shows. `file` is only its name."""
    lines = split_lines(text)
    reader = reader_for(dialect or detect_dialect(lines))
    for number, line in enumerate(lines, 1):
        reader.read(file, number, line)
    return reader.finish()
