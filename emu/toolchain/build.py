"""Turns the files that a user names into modules for the linker, or straight into a program."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from emu.errors import UserError, read_limited
from emu.paths import find_any_case
from emu.syntax.keywords import RENAMED
from emu.syntax.parser import parse_source
from emu.toolchain.diagnostic import AssemblyError, diagnostic_for
from emu.toolchain.executables import IMAGE_SUFFIXES, read_executable
from emu.toolchain.flat import is_flat
from emu.toolchain.linker import select_members
from emu.toolchain.module import LineEntry, Module, Reference, Symbol
from emu.toolchain.nasm import Assembly
from emu.toolchain.omf import read_modules
from emu.toolchain.program import MAX_IMAGE_BYTES, Program
from emu.toolchain.source import Source, SourceOptions, read_lines

MAX_BINARY_BYTES = 4 << 20

# What a file holds: modules for the linker, the source of a program that needs no linker, or a finished program
Code = list[Module] | Source | Program

_FOREIGN_WORDS = frozenset({"eax", "_start", "syscall", "printf", "_printf", "puts"})  # worth a closer look
_WINDOWS_WORDS = frozenset({"exitprocess", "msvcrt.dll"})  # even with a start address, which Windows's linkers take
_CONSTANT = r"(?m)^deflabel (\S+) := ffffffff:([\da-f]+)"


def read_inputs(paths: Sequence[Path], options: SourceOptions) -> Code:
    """Return the modules to link, or what `read_input` makes of the one file if that is a whole program."""
    modules = []
    for path in paths:
        path = find_any_case(path.parent, path.name) or path  # Makefiles and LIBMP1.LIB rarely agree
        if not os.path.lexists(path) and (meant := find_any_case(path.parent, f"{path.name}.asm")):
            raise UserError("there is no such file", path, hint=f"did you mean {meant}?")
        code = read_input(path, options)
        if isinstance(code, list):
            modules += code
        elif len(paths) > 1:
            raise UserError("it is a whole program, and cannot be linked with other files", path)
        else:
            return code
    chosen = select_members(modules)
    if not chosen:
        raise UserError("a library alone is not a program; name a source or object file too", paths[0])
    return chosen


def read_input(path: Path, options: SourceOptions) -> Code:
    """Return the modules in a file, or the program in an executable.

    The source of a .com program or a boot sector is returned as it is, for `assemble_flat`. No linker will see it, so
    whoever has a library for it must give it the addresses first.
    """
    suffix = ".asm" if options.untrusted else path.suffix.lower()  # only source is graded, whatever its name
    if suffix in (".exe", ".com", *IMAGE_SUFFIXES):
        limit = MAX_IMAGE_BYTES if suffix in IMAGE_SUFFIXES else MAX_BINARY_BYTES
        return read_executable(read_limited(path, limit), path)
    if suffix in (".obj", ".lib"):
        return [_with_sources(module) for module in read_modules(read_limited(path, MAX_BINARY_BYTES), path)]
    source = Source(path, options)
    return source if is_flat(source) else [assemble_module(source)]


def assemble_module(source: Source) -> Module:
    """Assemble a source that has segments into a module for the linker."""
    output = Assembly(source, "obj", "-g")
    (module,) = read_modules(output.files["output"], source.path)
    suspect_words = _WINDOWS_WORDS if module.start else _WINDOWS_WORDS | _FOREIGN_WORDS
    if not suspect_words.isdisjoint(map(str.lower, source.words)):
        from emu.toolchain.advice.foreign import other_system

        if foreign := other_system(source):
            raise AssemblyError([diagnostic_for(foreign)])
    module.lines = [
        LineEntry(entry.segment, entry.offset, line.origin.file, line.origin.number, source.holds_data(line))
        for entry in module.lines
        for line in output.input[entry.number - 1 : entry.number]
    ]
    module.sources, module.parsed = source.files, source.parsed
    module.warnings = output.warnings
    module.implicit_externs = output.implicit_externs
    module.constants = lambda: _constants(source)
    if source.translation:
        _export(module, source.translation.publics, source.translation.entry)
    return module


def _export(module: Module, publics: list[str], entry: str) -> None:
    """Apply MASM's PUBLIC and END to a module. They are not translated, since NASM would add a label for the start."""
    constants = module.constants() if set(publics) - set(module.labels) else {}
    known = {name: Symbol(None, value) for name, value in constants.items()} | module.labels
    module.publics = {name: known[name] for name in publics if name in known}
    module.from_other_assembler = not publics  # a module that exports something is no program by itself
    start = module.labels.get(entry)
    if start and start.segment:
        module.start = Reference(start.segment, start.group, start.offset)


def _constants(source: Source) -> dict[str, int]:
    """Return the values of a source's EQUs and STRUC fields, which only NASM's `dbg` format prints."""
    log = Assembly(source, "dbg").files["output"].decode("utf-8", "replace")
    return {
        name.replace(RENAMED, ""): int.from_bytes(bytes.fromhex(value), signed=True)
        for name, value in re.findall(_CONSTANT, log)
    }


def _with_sources(module: Module) -> Module:
    """Give an object the source files that lie beside it, and drop its line numbers for any others."""
    found = {file: find_any_case(module.file.parent, file.name) for file in {entry.file for entry in module.lines}}
    module.sources = {path: read_lines(path) for path in found.values() if path and path != module.file}
    parsed = {path: parse_source("\n".join(texts), path) for path, texts in module.sources.items()}
    module.lines = [
        entry._replace(file=path, is_data=line.is_data)
        for entry in module.lines
        if (path := found[entry.file]) in parsed and path
        for line in parsed[path].lines[entry.number - 1 : entry.number]
    ]
    return module
