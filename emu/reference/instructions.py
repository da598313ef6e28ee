"""The instructions of the 8086 and 186, with `movzx` and `movsx`."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class Flags(NamedTuple):
    """What an instruction has to do with the flags, each named as in `Flag`."""

    reads: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()  # according to the result
    clears: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    undefined: tuple[str, ...] = ()  # may change, and mean nothing afterwards


class InstructionEntry(NamedTuple):
    """One instruction, as instructions.toml describes it."""

    name: str
    title: str
    action: str
    trap: str
    examples: tuple[str, ...]
    flags: Flags
    aliases: tuple[str, ...]  # other names for the same machine code
    variants: tuple[str, ...]  # relatives that share the entry, such as `movsw`
    operands: str = "none"
    cpu: int = 8086  # the first to have it
    relation: str | None = None  # a jump after `cmp a, b` is taken if "a RELATION b"
    signed: bool | None = None  # how that jump reads a and b, if it matters


def _instruction(name: str, entry: dict[str, Any]) -> InstructionEntry:
    flags = Flags(**{effect: tuple(names.split()) for effect, names in entry.pop("flags", {}).items()})
    for field in ("examples", "aliases", "variants"):
        entry[field] = tuple(entry.get(field, ()))
    return InstructionEntry(name, flags=flags, **entry)


@cache
def instructions() -> dict[str, InstructionEntry]:
    """Return every entry, under each of its names."""
    import tomllib  # it is slow to load, and most runs never ask

    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    entries = [_instruction(name, entry) for name, entry in tables.items()]
    return {name: entry for entry in entries for name in (entry.name, *entry.aliases, *entry.variants)}


def find_instruction(name: str) -> InstructionEntry | None:
    return instructions().get(name.lower())
