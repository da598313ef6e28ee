"""Assembles sources that need no linker: `.com` programs, which have `org 100h`, and boot sectors.

NASM's flat format has no debug records, so labels come from its map file and lines from its listing.
"""

import re
from itertools import pairwise

from emu.errors import UserError
from emu.syntax.keywords import RENAMED
from emu.syntax.statement import Statement
from emu.syntax.symbols import InputLine, Problem, SourceLine
from emu.toolchain.diagnostic import AssemblyError, diagnostic_for
from emu.toolchain.executables import (
    ADD_SIGNATURE,
    BOOT_ADDRESS,
    NO_SIGNATURE,
    boot_program,
    com_program,
    has_signature,
)
from emu.toolchain.nasm import Assembly
from emu.toolchain.program import COM_ORIGIN, COM_STACK, LOAD_SEGMENT, SECTOR_SIZE, Program
from emu.toolchain.source import Source
from emu.toolchain.sourcemap import Label, Line, SourceMap
from emu.x86.addresses import linear
from emu.x86.decode import INT3

_SECTION = r"(?m)^ +([\dA-F]+) +[\dA-F]+ +[\dA-F]+ +([\dA-F]+) +(?:progbits|nobits) +(\S+)"
_LABEL = r"(?m)^ +[\dA-F]+ +([\dA-F]+) +(\S+)\s*$"
_CONSTANT = r"(?m)^([\dA-F]{8,}) +(\S+)\s*$"
_ORIGIN = r"Program origin -+\s+([\dA-F]+)"
_LISTED = r"(?m)^ *(\d+) ([\dA-F]{8}) "


def is_flat(source: Source) -> bool:
    """Return whether a source is a .com program or a boot sector."""
    if source.translation:
        return source.translation.is_flat
    return _org_line(source) is not None or _is_laid_out_to_boot(source)


def _org_line(source: Source) -> SourceLine | None:
    return next((line for line in source.lines if line.statement.mnemonic == "org" and not line.statement.label), None)


def _is_laid_out_to_boot(source: Source) -> bool:
    """Return whether a source that has no `org` is a boot sector: it pads itself by `$$`, or ends in the signature."""
    if "..start" in map(str.lower, source.words):
        return False
    statements = [line.statement for line in source.lines if line.words]
    if "$$" in source.words:
        pads = any(statement.times and _numbers(statement)[:1] == [SECTOR_SIZE - 2] for statement in statements)
        if pads or any(_has_signature(_numbers(statement)) for statement in statements):
            return True
    endings = (statements[-1:], statements[-2:])  # the signature's bytes may have a line each
    return any(
        all(statement.is_data and not statement.times for statement in ending)
        and _has_signature([number for statement in ending for number in _numbers(statement)])
        for ending in endings
    )


def _numbers(statement: Statement) -> list[int]:
    return [value for token in statement.tokens if (value := token.value) is not None]


def _has_signature(numbers: list[int]) -> bool:
    return 0xAA55 in numbers or numbers[-2:] == [0x55, 0xAA]


def assemble_flat(source: Source) -> Program:
    """Assemble a .com program or a boot sector."""
    output = Assembly(source, "bin", "-l", "listing")
    listing, layout = (output.files.get(name, b"").decode("utf-8", "replace") for name in ("listing", "map"))
    layout = layout.replace(RENAMED, "")
    origin = next((int(origin, 16) for origin in re.findall(_ORIGIN, layout)), 0)
    image, lines = output.files["output"], _lines(source, output.input, listing, layout)
    ends_in_code = bool(source.translation and lines) and not max(lines).is_data and origin != BOOT_ADDRESS
    if ends_in_code:
        image += bytes([INT3])  # as the linker does, to catch a program that runs past its last instruction
    if source.translation and origin not in (COM_ORIGIN, BOOT_ADDRESS):
        program, segment = _bin_program(bytes(origin) + image, origin, source), LOAD_SEGMENT
    elif origin == COM_ORIGIN:
        code = [line for line in lines if not line.is_data]
        span = range(min(code).address - COM_ORIGIN, max(code).end - COM_ORIGIN) if code else range(0)
        program = com_program(image, source.path, span)
        segment = program.psp_segment
    elif origin == BOOT_ADDRESS or has_signature(image):
        program = boot_program(image, source.path)
        segment = max(BOOT_ADDRESS - origin, 0) // 16
    elif org := _org_line(source):
        message = f"only `org 100h` can run, as a .com program, or `org 7C00h`, as a boot sector; this is {origin:X}h"
        hint = "write `org 100h`: without the h, a number is decimal" if origin == 100 else "write `org 100h`"
        raise AssemblyError([diagnostic_for(Problem(org, message, hint))])
    else:
        raise UserError(NO_SIGNATURE, source.path, hint=ADD_SIGNATURE)
    constants = {name: int(value, 16) for value, name in re.findall(_CONSTANT, layout)}
    program.source_map = SourceMap(
        [Label(name, segment, int(offset, 16)) for offset, name in re.findall(_LABEL, layout)],
        [line.moved(linear(segment)) for line in lines],
        source.files,
        constants.copy,
        parsed=[source.parsed],
    )
    if source.translation and (start := program.source_map.labels.get(source.translation.entry)):
        program.entry = start.segment, start.offset
    program.dialect = source.dialect
    program.end_guards = (linear(segment, origin + len(image) - 1),) if ends_in_code else ()
    program.warnings += tuple(output.warnings)
    return program


def _bin_program(image: bytes, origin: int, source: Source) -> Program:
    """Return the program that emu8086 makes of a source with no `org 100h`. All its segment registers are alike."""
    if not origin < len(image) <= COM_STACK:
        raise UserError(f"a program holds 1 to {COM_STACK:,} bytes, and this has {len(image) - origin:,}", source.path)
    return Program(source.path, image, (LOAD_SEGMENT, origin), (LOAD_SEGMENT, COM_STACK))


def _lines(source: Source, lines: list[InputLine], listing: str, layout: str) -> list[Line]:
    """Return the addresses of each line, from NASM's listing and its map, `layout`.

    The listing gives offsets within sections that it does not name, so we follow the sections through the input.
    """
    sections, section = [], ".text"
    for text, origin in lines:
        if not source.translation:
            section = origin.segment
        elif text.startswith("section "):
            section = text.split()[1]
        sections.append(section)
    listed = [(int(offset, 16), int(number) - 1) for number, offset in re.findall(_LISTED, listing)]
    placed = []
    for start, size, name in re.findall(_SECTION, layout):
        base = int(start, 16)
        entries = sorted(entry for entry in listed if sections[entry[1] : entry[1] + 1] == [name])
        for (offset, index), (end, _) in pairwise([*entries, (int(size, 16), 0)]):
            origin, is_data = lines[index].origin, source.holds_data(lines[index])
            placed.append(Line(base + offset, base + end, origin.file, origin.number, is_data))
    return placed
