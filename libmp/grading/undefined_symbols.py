"""Builds routines around the lines that use an undefined symbol, such as a main program's call of a missing helper."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from emu.syntax.keywords import INSTRUCTIONS
from emu.syntax.symbols import SourceLine, SymbolKind
from emu.toolchain.program import Program
from emu.toolchain.source import Source
from emu.x86 import flow
from emu.x86.addresses import linear

_DEAD_END = "jmp $"  # so that a routine which comes here by a computed jump cannot pass


def lines_with_undefined_symbols(sources: Sequence[Source], supplied: Collection[str]) -> list[SourceLine]:
    """Return the instructions that use a name which no source defines. `supplied` are in lower case."""
    symbols = (symbol for source in sources for symbol in source.parsed.symbols)
    known = {symbol.name.lower() for symbol in symbols if symbol.kind is not SymbolKind.EXTERN}.union(supplied)
    lines = (line for source in sources for line in source.lines if line.statement.mnemonic in INSTRUCTIONS)
    known |= {"dgroup", *(line.segment.lower() for source in sources for line in source.lines)}
    # A line of MASM that cannot be read has no expansion.
    return [
        line
        for line in lines
        if not known.issuperset(map(str.lower, (line if line.expansion else line.statement).names))
    ]


def texts_without(lines: Iterable[SourceLine], files: dict[Path, list[str]]) -> dict[Path, str]:
    """Return the text of each file with any of these lines, by its resolved path, with dead ends in their place."""
    texts: dict[Path, list[str]] = {}
    for line in lines:
        label = f"{line.statement.label.text}: " if line.statement.label else ""
        texts.setdefault(line.file, list(files[line.file]))[line.number - 1] = label + _DEAD_END
    return {path.resolve(): "\n".join(text) for path, text in texts.items()}


def routines_that_reach(lines: Iterable[SourceLine], program: Program, routines: Iterable[str]) -> list[str]:
    """Return the routines that can get to any of these lines, other than through another of the routines."""
    source_map, memory = program.source_map, bytes(linear(program.load_segment)) + program.image
    entries = {name: label.address for name in routines if (label := source_map.find(name))}
    places = {(line.file, line.number) for line in lines}

    def reaches(entry: int) -> bool:
        def may_enter(address: int) -> bool:
            return source_map.is_code(address) and (address == entry or address not in entries.values())

        reached = (
            source_map.line_at(one.address) for one in flow.reachable(memory, [entry], may_enter, into_calls=True)
        )
        return any(line and (line.file, line.number) in places for line in reached)

    return [name for name, entry in entries.items() if reaches(entry)]
