"""Builds the files that a user names into a program, with whichever library it wants."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emu.errors import UserError
from emu.host.library import STUB
from emu.syntax.lexer import Dialect
from emu.toolchain.build import read_inputs
from emu.toolchain.flat import assemble_flat
from emu.toolchain.program import Program
from emu.toolchain.source import Source, SourceOptions
from emu.x86.addresses import linear
from libmp.assignment.definition import Assignment
from libmp.assignment.link import Use, give_a_start, link_program, source_options
from libmp.mouse.course import INCLUDE_IT
from libmp.mouse.maze_assignment import MAZE_GAME, is_maze_program

COURSE_OPTIONS = source_options(MAZE_GAME)


def build(
    paths: Sequence[Path],
    include_folders: Sequence[Path] = (),
    defines: Sequence[str] = (),
    needs_start: bool = True,
    assignment: Assignment | None = None,
    dialect: Dialect | None = None,
) -> Program:
    """Build a program. With no assignment, a maze program gets the maze's library, and any other LIB291 alone."""
    options = source_options(assignment) if assignment else COURSE_OPTIONS
    options = replace(options, include_folders=tuple(include_folders), defines=tuple(defines), dialect=dialect)
    return build_with(paths, options, needs_start, assignment)


def build_with(
    paths: Sequence[Path], options: SourceOptions, needs_start: bool = True, assignment: Assignment | None = None
) -> Program:
    """Build a program as `build` does, from options that are ready made."""
    use = Use.RUN if needs_start else Use.CALL
    if assignment:
        from libmp.submissions.files import stem_of  # its patterns are slow to compile

        if needs_start and any(stem_of(paths[0]) == stem_of(Path(task.file)) for task in assignment.program_tasks):
            use = Use.TASK
    code = read_inputs(paths, options)
    if assignment:
        return link_program(code, assignment, use)
    if not isinstance(code, list):
        return assemble_flat(code) if isinstance(code, Source) else code
    if is_maze_program(code):
        return link_program(code, MAZE_GAME, Use.RUN)
    if not needs_start and not any(module.start for module in code):
        give_a_start(code[0])
    hints = dict.fromkeys(map(str.lower, MAZE_GAME.tasks), f"if you mean the maze library's, {INCLUDE_IT}")
    return link_program(code, Assignment("LIB291"), Use.TASK, hints=hints)


def check_stands_alone(program: Program) -> None:
    """Refuse a program that needs our library, and so cannot run outside Mousetrap."""
    source_map = program.source_map

    def is_stub(name: str) -> bool:
        label = source_map.find(name)
        if not label or source_map.line_at(label.address):
            return False
        return program.image.startswith(STUB, label.address - linear(program.load_segment))

    if needed := sorted(filter(is_stub, program.imports or _words_used(program))):
        message = f"it needs Mousetrap's Python library for {', '.join(needed)}, so DOS cannot run it"
        raise UserError(message, program.file, hint="use `mousetrap run`, or write those routines yourself")


def _words_used(program: Program) -> set[str]:
    """Return the names that a .com source uses. It is not linked, so only its lines tell."""
    source_map = program.source_map
    return {name for line in source_map.lines for statement in source_map.statements(line) for name in statement.names}
