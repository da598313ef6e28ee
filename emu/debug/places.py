"""Finds the addresses of a place that the user names, and follows a line when its file is edited."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from emu.debug.evaluator import linear_address, parse
from emu.errors import UserError, suggestion
from emu.pc.machine import Machine
from emu.toolchain.sourcemap import Line, SourceMap

_FILE_AND_LINE = re.compile(r"(?:(.*\.\w+):)?([0-9]{1,9})")
_LONGEST_EXACT_COMPARISON = 500  # lines


def locate(machine: Machine, where: str) -> tuple[int, ...]:
    """Return the addresses of a label, `file:line`, a line of the current file, or `*address`."""
    source_map = machine.program.source_map
    match = _FILE_AND_LINE.fullmatch(where)
    if not (match and source_map.lines):
        return (linear_address(machine, parse(where.removeprefix("*"), machine), "cs"),)
    here = source_map.line_at(machine.regs.pc)
    file = _source_named(source_map, match[1] or str(here.file if here else machine.program.file))
    lines = [
        line for line in source_map.lines if line.number >= int(match[2]) and line.file == file and not line.is_data
    ]
    if not lines:
        raise UserError(f"{file.name} has no code at or after line {match[2]}")
    number = min(line.number for line in lines)  # a macro or an include may repeat that line
    return tuple(dict.fromkeys(line_start(source_map, line) for line in lines if line.number == number))


def is_same_line(one: Line, other: Line) -> bool:
    return (one.file, one.number) == (other.file, other.number)


def line_start(source_map: SourceMap, line: Line) -> int:
    """Return the address of a source line's first instruction. A macro may cut its line up, with data in between."""
    start, piece = line.address, line
    while (before := source_map.line_at(piece.address - 1)) and is_same_line(before, line):
        start, piece = start if before.is_data else before.address, before
    return start


def _source_named(source_map: SourceMap, name: str) -> Path:
    tail = name.replace("\\", "/").lower()
    files = [file for file in source_map.sources if f"/{file.resolve().as_posix()}".lower().endswith(f"/{tail}")]
    files = files or [file for file in source_map.sources if file.name.lower() == tail.rpartition("/")[2]]
    if not files:
        raise UserError(f"there is no file {name}{suggestion(name, (file.name for file in source_map.sources))}")
    return files[0]


def moved_line(old: list[str], new: list[str], number: int) -> int:
    """Return the number that a line of a file's old text has in its new text."""
    for start, end, new_start, new_end in _matching_stretches(tuple(old), tuple(new)):
        if start < number <= end:
            return min(new_start + number - start, max(new_end, new_start + 1))
    return number + len(new) - len(old)


@lru_cache(maxsize=4)
def _matching_stretches(old: tuple[str, ...], new: tuple[str, ...]) -> list[tuple[int, ...]]:
    """Return the start and end of each stretch of old lines up to the last change, and those of what it has become."""
    # Comparing takes the square of the time, so the ends that are the same are left out of it.
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    stretches = SequenceMatcher(None, old, new, autojunk=len(new) > _LONGEST_EXACT_COMPARISON).get_opcodes()
    return [(-1, head, -1, head), *(tuple(head + index for index in stretch[1:]) for stretch in stretches)]


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    differences = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
