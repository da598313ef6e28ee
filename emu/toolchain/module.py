"""The parts of an object module, as the OMF reader makes them and the linker takes them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from emu.syntax.symbols import ParsedSource
from emu.toolchain.diagnostic import Diagnostic


class Combine(IntEnum):
    """How the linker joins segments of one name."""

    PRIVATE = 0
    PUBLIC = 2
    STACK = 5
    COMMON = 6


@dataclass(eq=False)
class Segment:
    """One module's share of a segment. The linker joins the shares that have one name."""

    name: str
    data: bytearray
    combine: Combine = Combine.PUBLIC
    alignment: int = 1
    class_name: str = ""
    fixed_address: int | None = None  # SEGMENT ... ABSOLUTE


class SegmentGroup(NamedTuple):
    """Segments that are reached through one value of a segment register."""

    name: str


class External(NamedTuple):
    """A name that another module defines."""

    name: str


Target = Segment | SegmentGroup | External


class Symbol(NamedTuple):
    """The place that a label or a public name stands for, or the value of a public constant."""

    segment: Segment | None  # None for a constant
    offset: int
    group: SegmentGroup | None = None


class Reference(NamedTuple):
    """An address that is known only once the modules are linked."""

    target: Target
    frame: Target | None  # what offsets count from; None for the target's own segment
    displacement: int


class Location(NamedTuple):
    """What a fixup fills in: an offset, a segment, or an offset and then a segment."""

    offset_size: int  # in bytes
    has_segment: bool = False


class Fixup(NamedTuple):
    """A place in a segment where the linker must put an address."""

    segment: Segment
    offset: int
    location: Location
    self_relative: bool  # the offset counts from the end of the place, as that of a near `call` does
    reference: Reference


class LineEntry(NamedTuple):
    """Where the code or data of a source line starts."""

    segment: Segment
    offset: int
    file: Path
    number: int
    is_data: bool = False


@dataclass(eq=False)
class Module:
    """The code, data and names that one source or object file brings to the link."""

    file: Path
    segments: list[Segment] = field(default_factory=list)
    groups: dict[str, list[Segment]] = field(default_factory=dict)
    publics: dict[str, Symbol] = field(default_factory=dict)
    externs: list[str] = field(default_factory=list)
    implicit_externs: list[str] = field(default_factory=list)  # those of `externs` that the source did not declare
    commons: dict[str, int] = field(default_factory=dict)  # name -> size
    fixups: list[Fixup] = field(default_factory=list)
    start: Reference | None = None
    from_library: bool = False
    from_other_assembler: bool = False  # it is not NASM's, so with no `start` it starts at its first code

    labels: dict[str, Symbol] = field(default_factory=dict)  # every label, public or not
    lines: list[LineEntry] = field(default_factory=list)
    sources: dict[Path, list[str]] = field(default_factory=dict)
    parsed: ParsedSource | None = None
    constants: Callable[[], dict[str, int]] = dict  # costs a second run of NASM, so it waits to be asked
    warnings: list[Diagnostic] = field(default_factory=list)
