"""Says which label and source line each address belongs to."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from emu.syntax.parser import parse_source
from emu.syntax.statement import Statement, parse_statement
from emu.syntax.symbols import ParsedSource, SourceLine
from emu.x86.addresses import linear


class Label(NamedTuple):
    """A name for an address, with the segment that the program reaches it through."""

    name: str
    segment: int
    offset: int

    @property
    def address(self) -> int:
        return linear(self.segment, self.offset)

    @property
    def is_local(self) -> bool:
        return "." in self.name and self.name != "..start"


class Line(NamedTuple):
    """The addresses that one line of source fills."""

    address: int
    end: int
    file: Path
    number: int
    is_data: bool

    def __str__(self) -> str:
        return f"{self.file.name}:{self.number}"

    def moved(self, distance: int) -> "Line":
        return Line(self.address + distance, self.end + distance, self.file, self.number, self.is_data)


class SourceMap:
    """A program's labels and lines, with the source that they came from. All addresses are linear."""

    def __init__(
        self,
        labels: Iterable[Label] = (),
        lines: Iterable[Line] = (),
        sources: dict[Path, list[str]] | None = None,
        constants: Callable[[], dict[str, int]] = dict,
        segments: dict[str, int] | None = None,
        parsed: Iterable[ParsedSource] = (),
    ) -> None:
        self._all_labels = labels = list(labels)
        self.labels = {label.name: label for label in reversed(labels)}  # the first of a name wins
        self.lines = _joined(sorted(line for line in lines if line.end > line.address))
        self.sources = sources or {}
        self.segments = segments or {}  # a segment's or group's name -> the value for a segment register
        self._constants = constants
        self._parsed = list(parsed)
        self._any_case = {label.name.lower(): label for label in reversed(labels)}
        self._line_starts = [line.address for line in self.lines]
        # Of labels that share an address, the last outer one names what follows.
        self._ordered = sorted(labels, key=lambda label: (label.address, not label.is_local))
        self._outer = [label for label in self._ordered if not label.is_local]

    def moved(self, paragraphs: int) -> "SourceMap":
        """Return the map of the same program, loaded so many paragraphs higher."""
        return SourceMap(
            [label._replace(segment=label.segment + paragraphs) for label in self._all_labels],
            [line.moved(linear(paragraphs)) for line in self.lines],
            self.sources,
            lambda: self.constants,
            {name: segment + paragraphs for name, segment in self.segments.items()},
            self._parsed,
        )

    def merged_with(self, other: "SourceMap") -> "SourceMap":
        """Return a map with another's labels, lines and constants too. Of two with one name, this map's wins."""
        return SourceMap(
            self._all_labels + other._all_labels,
            self.lines + other.lines,
            other.sources | self.sources,
            lambda: other.constants | self.constants,
            self.segments,
            self._parsed + other._parsed,
        )

    @cached_property
    def constants(self) -> dict[str, int]:
        """The value of each `equ` and each field of a structure. Its first use may cost a run of NASM."""
        return self._constants()

    @cached_property
    def known_constants(self) -> dict[str, int]:
        """The constants whose values follow from the source alone, and so cost no run of NASM."""
        return {name: value for parsed in self.parsed for name, value in parsed.constants.items()}

    @cached_property
    def parsed(self) -> list[ParsedSource]:
        """The model of each source. A file that the build did not read, such as an object's source, is parsed now."""
        known = {line.file for parsed in self._parsed for line in parsed.lines}
        others = [parse_source("\n".join(lines), file) for file, lines in self.sources.items() if file not in known]
        return [*self._parsed, *others]

    @cached_property
    def _source_lines(self) -> dict[Path, dict[int, SourceLine]]:
        by_file: dict[Path, dict[int, SourceLine]] = {}
        for parsed in self.parsed:
            for file, lines in groupby(parsed.lines, key=lambda line: line.file):
                by_file.setdefault(file, {}).update((line.number, line) for line in lines)
        return by_file

    def source_line(self, line: Line) -> SourceLine:
        """Return a line as it was parsed."""
        found = self._source_lines.get(line.file, {}).get(line.number)
        return found or SourceLine(line.file, line.number, parse_statement(""))

    def statements(self, line: Line) -> tuple[Statement, ...]:
        """Return the plain NASM statements that a line expands to."""
        parsed = self.source_line(line)
        return parsed.expansion or (parsed.statement,)

    def labels_within(self, span: range) -> list[Label]:
        """Return the labels at these addresses, in order."""
        first, end = (bisect_left(self._ordered, at, key=lambda label: label.address) for at in (span.start, span.stop))
        return self._ordered[first:end]

    def labels_at(self, address: int) -> list[Label]:
        """Return the labels at one address."""
        return self.labels_within(range(address, address + 1))

    def find(self, name: str) -> Label | None:
        """Return the label of that name, in another letter case if need be."""
        return self.labels.get(name) or self._any_case.get(name.lower())

    def add_alias(self, name: str, label: Label) -> None:
        """Let a label be found under another name too. Its address keeps the name that it has."""
        self.labels[name] = self._any_case[name.lower()] = label._replace(name=name)

    def line_at(self, address: int) -> Line | None:
        """Return the line whose code or data holds an address."""
        index = bisect_right(self._line_starts, address) - 1
        return self.lines[index] if index >= 0 and address < self.lines[index].end else None

    def is_code(self, address: int) -> bool:
        line = self.line_at(address)
        return line is not None and not line.is_data

    def text(self, line: Line) -> str:
        """Return a line as it was typed."""
        return "".join(self.sources[line.file][line.number - 1 : line.number])

    def label_before(self, address: int, *, local: bool = True) -> Label | None:
        """Return the last label at or before an address, within reach of its segment."""
        labels = self._ordered if local else self._outer
        index = bisect_right(labels, address, key=lambda label: label.address) - 1
        return labels[index] if index >= 0 and address < labels[index].segment * 16 + 0x10000 else None

    def name(self, address: int) -> str:
        """Return an address as a label and a distance from it, such as `Adv` or `_MAZE+81`, or "" if no label fits."""
        label = self.label_before(address)
        if label and label.name.startswith("..@") and label.address != address:  # it is private to a macro
            label = self.label_before(address, local=False)
        if not label or (address != label.address and self.lines and not self._in_source(label, address)):
            return ""
        return label.name + (f"+{address - label.address}" if address > label.address else "")

    def _in_source(self, label: Label, address: int) -> bool:
        return bool(self.line_at(label.address) and self.line_at(address))

    def place(self, address: int) -> str:
        """Return where an address is: `mp4.asm:41`, or failing that a label or the bare address."""
        return str(self.line_at(address) or self.name(address) or f"address {address:05X}h")

    def extent(self, label: Label) -> range:
        """Return the addresses from a label up to the next one that is not local to it."""
        index = bisect_right(self._outer, label.address, key=lambda other: other.address)
        last = self.lines[-1].end if self.lines else label.address + 1
        return range(label.address, self._outer[index].address if index < len(self._outer) else last)

    def spans(self, *, of_data: bool) -> list[range]:
        """Return each unbroken stretch of the program's data, or of its instructions."""
        spans: list[range] = []
        for line in self.lines:
            if line.is_data == of_data:
                start = spans.pop().start if spans and spans[-1].stop == line.address else line.address
                spans.append(range(start, line.end))
        return spans


def _joined(pieces: list[Line]) -> list[Line]:
    """Join the pieces that one line has. NASM cuts long data up, and a line of MASM may become several."""
    lines: list[Line] = []
    for piece in pieces:
        last = lines[-1] if lines else None
        if last and last.end == piece.address and last[2:] == piece[2:]:
            lines[-1] = last._replace(end=piece.end)
        else:
            lines.append(piece)
    return lines
