"""Warns of slips in an assignment's program that assemble without complaint, and then fail far from their cause."""

from collections.abc import Iterator
from itertools import pairwise

from emu.toolchain.diagnostic import Diagnostic
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Line
from libmp.assignment.definition import Assignment

_ENDINGS = {"ret", "retn", "retf", "iret", "jmp", "int"}


def lint(program: Program, assignment: Assignment) -> list[Diagnostic]:
    """Return the warnings on a program that has been linked with an assignment's library."""
    warnings = list(_missing_returns(program, [task.name for task in assignment.routine_tasks]))
    essential = [name for name, variable in assignment.framework.variables.items() if variable.is_essential]
    if essential:
        warnings += _stray_variables(program, essential[0])
    return warnings


def _missing_returns(program: Program, routines: list[str]) -> Iterator[Diagnostic]:
    """Warn of each line of code that runs straight on into one of these routines, or into data."""
    source_map = program.source_map
    entries = {label.address: name for name in routines if (label := source_map.find(name))}

    def is_ending(line: Line) -> bool:
        statements = source_map.statements(line)
        return not statements or any(one.mnemonic in _ENDINGS or "dosxit" in one.code.lower() for one in statements)

    for line, following in pairwise(source_map.lines):
        # Not the line's `is_data`, which is also true of padding, and of a macro that jumps over its own string
        first = next((statement for statement in source_map.statements(following) if statement.mnemonic), None)
        is_variable = first and first.is_data and not first.is_padding
        ahead = entries.get(following.address)
        if not ahead and is_variable:
            ahead = "data"
        if ahead and line.end == following.address and not line.is_data and not is_ending(line):
            yield Diagnostic(
                "warning", line.file, line.number, f"this line runs on into {ahead}", "is a `ret` missing?"
            )


def _stray_variables(program: Program, anchor: str) -> Iterator[Diagnostic]:
    """Warn of a variable outside the segment of `anchor`, which is where DS points."""
    source_map, shared = program.source_map, program.source_map.find(anchor)
    for label in source_map.labels.values():
        line = source_map.line_at(label.address)
        if shared and line and line.is_data and label.segment not in (shared.segment, program.stack[0]):
            yield Diagnostic(
                "warning", line.file, line.number, f"{label.name} is outside the segment that DS points to"
            )
            return
