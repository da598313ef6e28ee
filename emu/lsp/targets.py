"""Works out which program a file is part of, from the editor's settings and from the files that include it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from emu.errors import UserError
from emu.lsp.positions import normal
from emu.syntax.lexer import Dialect
from emu.toolchain.source import Source, SourceOptions, read_lines

PROGRAM_SUFFIXES = (".asm", ".nasm")  # any other source is only ever included

_MAX_NEIGHBOURS = 200  # in one folder, among which to look for a file's includer
_MAX_INCLUDERS = 8  # in a chain


class Target(NamedTuple):
    """Files that are linked into one program, and the options that they are assembled with."""

    files: tuple[Path, ...]
    include_folders: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    dialect: Dialect | None = None  # by default, told from each file

    def options(self, usual: SourceOptions) -> SourceOptions:
        """Return some options with this program's own in place of theirs."""
        return replace(usual, include_folders=self.include_folders, defines=self.defines, dialect=self.dialect)


class Settings(NamedTuple):
    """What the editor says about a file: its assignment, the programs around it, and whether it is trusted."""

    assignment: Path | None = None
    targets: tuple[Target, ...] = ()  # those that the user has written down, as in launch.json
    confined_to: Path | None = None  # the folder, if it is not trusted


def read_settings(given: dict[str, Any], root: Path) -> Settings:
    """Read the editor's settings for a file. Their paths start from `root`."""

    def paths(names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(normal(root / name) for name in names)

    def target(program: dict[str, Any]) -> Target:
        dialect = next((dialect for dialect in Dialect if dialect == program.get("dialect")), None)
        folders, defines = paths(program.get("include", ())), tuple(program.get("define", ()))
        return Target(paths(program["files"]), folders, defines, dialect)

    if not given.get("trusted", True):
        return Settings(confined_to=root)
    assignment = normal(root / given["assignment"]) if given.get("assignment") else None
    return Settings(assignment, tuple(map(target, given.get("programs", ()))))


def target_of(path: Path, settings: Settings, options: SourceOptions) -> Target:
    """Return the program that a file is part of. Built alone, an include or a module would show false errors."""
    chain = [path]
    while len(chain) <= _MAX_INCLUDERS:
        if listed := next((target for target in settings.targets if chain[-1] in target.files), None):
            return listed
        includer = _includer(chain[-1], settings, options)
        if not includer or includer in chain:
            break
        chain.append(includer)
    return Target((chain[-1],))


def _includer(path: Path, settings: Settings, options: SourceOptions) -> Path | None:
    """Return a program that includes a file: one that is written down, or else one beside it or a folder above."""
    candidates = [(file, target) for target in settings.targets for file in target.files]
    for folder in (path.parent, path.parent.parent):
        if not settings.confined_to or folder.is_relative_to(settings.confined_to):
            candidates += [(file, Target((file,))) for file in _programs_in(folder, options)]
    for file, target in candidates:
        if file != path and file.suffix.lower() in PROGRAM_SUFFIXES and _mentions(file, path.name, options):
            source = read_source(file, target.options(options))
            if source and path.resolve() in map(Path.resolve, source.files):
                return file
    return None


def _programs_in(folder: Path, options: SourceOptions) -> list[Path]:
    """Return a folder's programs: the open ones first, and then the shortest names, so `main.asm` before a copy."""
    try:
        files = [file for file in folder.iterdir() if file.suffix.lower() in PROGRAM_SUFFIXES and file.is_file()]
    except OSError:
        return []
    return sorted(files, key=lambda file: (file.resolve() not in options.texts, len(file.name), file))[:_MAX_NEIGHBOURS]


def _mentions(file: Path, name: str, options: SourceOptions) -> bool:
    """Return whether a name is anywhere in a file. That is far quicker to tell than whether it is included."""
    try:
        return name.lower() in (options.texts.get(file.resolve()) or "\n".join(read_lines(file))).lower()
    except UserError:
        return False


def read_source(path: Path, options: SourceOptions) -> Source | None:
    """Return a file with its includes, or None if it cannot be read."""
    try:
        return Source(path, options)
    except UserError:
        return None
