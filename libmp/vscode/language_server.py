"""The language server, with what a course adds to it: an assignment's library and contracts, and the mazes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from emu.lsp.positions import path_of
from emu.lsp.project import Project
from emu.lsp.server import Server
from emu.syntax.symbols import SymbolKind
from emu.toolchain.program import Program
from emu.toolchain.source import Source, SourceOptions
from libmp.assets import MAZES
from libmp.assignment.definition import Assignment
from libmp.assignment.lib291 import LIB291
from libmp.assignment.link import source_options
from libmp.assignment.routines import Routine
from libmp.assignment.starter import routine_stub
from libmp.catalog import named_assignment
from libmp.make import build_with
from libmp.mouse.maze_assignment import MAZE_GAME
from libmp.mouse.starter import CONTRACTS


def make_server() -> Server:
    """Return the language server, with the extension's own request added."""
    server = Server(CourseLibrary)

    @server.feature("mousetrap/program")
    def how_to_run(params: Any) -> dict[str, Any]:
        """Tell the extension how to run the program that a document is part of."""
        path = path_of(params.textDocument.uri)
        project = server.files.project(path)
        files, include_folders, defines, dialect = project.target
        return {
            "files": list(map(str, files)),
            "options": {"include": list(map(str, include_folders)), "define": defines, "dialect": dialect or ""},
            "mazes": sorted(file.stem for file in MAZES.glob("*.dta")) if _uses_maze(project.sources) else [],
            "case": _case_to_open(project, path, getattr(params, "line", 0) + 1),
        }

    return server


def _case_to_open(project: Project, path: Path, line_number: int) -> str | None:
    """Return the first case of the routine at a line, if the file has no main program that would call it."""
    assert isinstance(project.library, CourseLibrary)
    assignment = project.library.named
    statements = [statement for source in project.sources for statement in source.parsed.statements]
    has_main = any(statement.mnemonic == "org" or "..start" in statement.words for statement in statements)
    if not assignment or assignment.framework.main or has_main:
        return None
    names = {task.name.lower(): task.name for task in assignment.routine_tasks}
    lines = [line for _, line in project.lines_of(path) if line.scope.lower() in names]
    nearest = min(lines, key=lambda line: (line.number > line_number, abs(line.number - line_number)), default=None)
    return f"{names[nearest.scope.lower()]}-1" if nearest else None


class CourseLibrary:
    """The `Library` of an assignment. With none, a maze program gets the maze's, and any other LIB291 alone."""

    def __init__(self, assignment: Path | None) -> None:
        self.named = named_assignment(assignment) if assignment else None
        self._assignment = self.named or MAZE_GAME
        self.options = source_options(self._assignment)

    def build(self, files: Sequence[Path], options: SourceOptions) -> Program:
        return build_with(files, options, assignment=self.named, needs_start=self.named is not None)

    def contracts(self, sources: Sequence[Source]) -> Mapping[str, str]:
        lib291 = {routine.name: _short_contract(routine) for routine in LIB291 if not _defines(sources, routine.name)}
        return lib291 | self._contracts if self.named or _uses_maze(sources) else lib291

    @cached_property
    def _contracts(self) -> dict[str, str]:
        return dict(_contracts_of(self._assignment))


def _uses_maze(sources: Sequence[Source]) -> bool:
    """Return whether a program looks like one of the maze's. It need not assemble."""
    return any(
        any(file.name.lower() == "maze.def" for file in source.files)
        or {"_maze", "_pos"} <= set(map(str.lower, source.words))
        for source in sources
    )


def _defines(sources: Sequence[Source], name: str) -> bool:
    symbols = (source.parsed.symbols.find(name) for source in sources)
    return any(symbol and symbol.kind is not SymbolKind.EXTERN for symbol in symbols)


def _contracts_of(assignment: Assignment) -> Iterator[tuple[str, str]]:
    """Yield each name that an assignment gives a meaning, with that meaning."""
    is_maze = assignment.framework is MAZE_GAME.framework
    for task in assignment.routine_tasks:
        stub = routine_stub(task, CONTRACTS.get(task.name, ()) if is_maze else ())
        contract = "\n".join(line[2:] for line in stub if line.startswith(";"))
        yield task.name, contract
        yield task.routine.library_name, f"The library's own {task.name}.\n\n{contract}"
    for routine in assignment.framework.supplied:
        yield routine.name, _short_contract(routine)
    for name in assignment.framework.variables:
        yield name, "The program shares this variable with the library."


def _short_contract(routine: Routine) -> str:
    def registers(meanings: Mapping[str, str]) -> str:
        return "; ".join(f"{name.upper()} = {meaning}" for name, meaning in meanings.items()) or "nothing"

    return f"{routine.name}. {routine.purpose}\n  In:  {registers(routine.inputs)}\n  Out: {registers(routine.outputs)}"
