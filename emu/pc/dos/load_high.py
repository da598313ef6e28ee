"""Moves resident programs above 640 KB, as DOS's LOADHIGH does, so that the main program loses no memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from emu.errors import UserError
from emu.pc.interrupts import ROM_SEGMENT
from emu.toolchain.program import LOAD_SEGMENT, Program, relocated
from emu.toolchain.sourcemap import SourceMap
from emu.x86.addresses import PAGE_SIZE

SEGMENT_PARAGRAPHS = 0x1000

_FIRST_SEGMENT = 0xC400  # above the fonts
_PAGE_PARAGRAPHS = PAGE_SIZE // 16
_SPARE_PARAGRAPHS = 0x400  # past each image, for variables that it does not hold


def load_high(programs: Sequence[Program]) -> list[Program]:
    """Return the programs, moved to follow one another above 640 KB.

    They move by whole pages, which keeps code and variables apart.
    """
    loaded, segment = [], _FIRST_SEGMENT
    for program in programs:
        if program.disk is not None:
            raise UserError("a boot sector runs without DOS, so it cannot stay resident", program.file)
        moved = _moved(program, segment - LOAD_SEGMENT)
        image_end = moved.load_segment + len(moved.image) // 16
        end = max([image_end, *(line.end // 16 for line in moved.source_map.lines)])
        if max(end, moved.psp_segment + SEGMENT_PARAGRAPHS) >= ROM_SEGMENT:
            raise UserError("there is no room for it: resident programs share 176 KB", program.file)
        loaded.append(moved)
        segment = end + _SPARE_PARAGRAPHS + -end % _PAGE_PARAGRAPHS
    return loaded


def _moved(program: Program, paragraphs: int) -> Program:
    return replace(
        program,
        image=relocated(program.image, program.relocations, paragraphs),
        entry=(program.entry[0] + paragraphs & 0xFFFF, program.entry[1]),
        stack=(program.stack[0] + paragraphs & 0xFFFF, program.stack[1]),
        load_segment=program.load_segment + paragraphs,
        end_guards=tuple(address + paragraphs * 16 for address in program.end_guards),
        source_map=program.source_map.moved(paragraphs),
    )


def with_sources_of(program: Program, residents: Sequence[Program]) -> Program:
    """Return the program with the residents' labels and lines added. Of two with one name, its own wins."""
    if not residents:
        return program
    if program.disk is not None:
        raise UserError("a boot sector runs without DOS, so nothing can be resident under it", program.file)
    return replace(
        program,
        source_map=reduce(SourceMap.merged_with, (each.source_map for each in (program, *residents))),
        warnings=tuple(warning for each in (*residents, program) for warning in each.warnings),
    )
