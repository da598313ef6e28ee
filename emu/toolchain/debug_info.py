"""Works out the type and the extent of each variable, from where the build put it and how the source declares it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from emu.syntax.expressions import constant_value
from emu.syntax.keywords import RESERVE_SIZES
from emu.syntax.statement import Statement
from emu.syntax.symbols import full_name
from emu.toolchain.sourcemap import Label, Line, SourceMap


class Part(NamedTuple):
    """A stretch of a variable whose items have one size, such as an array of words or one field of a structure."""

    offset: int  # from the variable's start
    size: int
    items: int
    field: str = ""  # in a STRUC
    is_float: bool = False

    @property
    def end(self) -> int:
        return self.offset + self.size * self.items


class Directive(NamedTuple):
    """One data directive such as `dw`, with its macros expanded, and the memory that it fills."""

    line: Line  # with the addresses of this directive alone
    statement: Statement


class Variable(NamedTuple):
    """A label on data, with all the data up to the next label, instruction or padding."""

    label: Label
    directives: tuple[Directive, ...]
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        return self.label.name

    @property
    def span(self) -> range:
        """The variable's linear addresses."""
        return range(self.label.address, self.directives[-1].line.end)

    @property
    def item_size(self) -> int:
        """The size of the variable's items, or 0 if its directives differ in that or declare none."""
        sizes = {directive.statement.item_size or 0 for directive in self.directives}
        return sizes.pop() if len(sizes) == 1 else 0

    @property
    def has_string(self) -> bool:
        """Whether any of its values is written in quotes."""
        return any(token.is_string for directive in self.directives for token in directive.statement.tokens)

    @property
    def holds_addresses(self) -> bool:
        """Whether any of its values is written with a name, and so may be an address."""
        values = (directive.statement for directive in self.directives if not directive.statement.reserves)
        return any(operand.names for statement in values for operand in statement.operands)

    @property
    def reserved(self) -> list[range]:
        """The addresses that were given no value, as by `resb`."""
        return [range(line.address, line.end) for line, statement in self.directives if statement.reserves]


@lru_cache(maxsize=4)
def variables(source_map: SourceMap) -> list[Variable]:
    """Return a program's variables in the order of their addresses. Those private to a macro start with `..@`."""
    found: list[tuple[Label, list[Directive]]] = []
    for line in (line for line in source_map.lines if line.is_data):
        for label, directive in _directives(source_map, line):
            if label:
                found.append((label, [directive]))
            elif found and _continues(source_map, found[-1][1][-1].line, directive.line):
                found[-1][1].append(directive)
    return [
        Variable(label, tuple(directives), _structure_parts(source_map, directives) or _plain_parts(directives))
        for label, directives in found
    ]


def variable_at(source_map: SourceMap, label: Label | None) -> Variable | None:
    """Return the variable that starts at a label, if one does."""
    if not label:
        return None
    declared = variables(source_map)
    index = bisect_left(declared, label.address, key=lambda variable: variable.label.address)
    return declared[index] if index < len(declared) and declared[index].label.address == label.address else None


def _continues(source_map: SourceMap, last: Line, line: Line) -> bool:
    is_same_segment = source_map.source_line(last).segment == source_map.source_line(line).segment
    return line.address == last.end and line.file == last.file and is_same_segment


def _directives(source_map: SourceMap, line: Line) -> Iterator[tuple[Label | None, Directive]]:
    """Yield each data directive of a line with the addresses that it fills, and with its label if it has one."""
    groups = _split_at_labels(source_map, line)
    stops = [address for address, _, _ in groups[1:]]
    for (address, label, statements), stop in zip(groups, [*stops, line.end], strict=True):
        for count, statement in enumerate(statements, 1):
            if not statement.is_data or statement.is_padding:
                break
            size = None if count == len(statements) else _size(statement, source_map.known_constants)
            end = stop if size is None else min(address + size, stop)
            if end > address:
                yield label, Directive(line._replace(address=address, end=end), statement)
                address, label = end, None


def _split_at_labels(source_map: SourceMap, line: Line) -> list[tuple[int, Label | None, list[Statement]]]:
    """Group a line's statements by the labels among them, each with its address. Only a macro has several."""
    scope = source_map.source_line(line).scope
    labels = source_map.labels_within(range(line.address, line.end))
    by_name = {_without_call_number(label.name): label for label in labels}
    first = source_map.label_before(line.address)
    groups: list[tuple[int, Label | None, list[Statement]]] = [
        (line.address, first if first and first.address == line.address else None, [])
    ]
    for statement in source_map.statements(line):
        label = by_name.get(_without_call_number(full_name(statement.label.text, scope))) if statement.label else None
        if label and label.address >= groups[-1][0]:
            groups.append((label.address, label, []))
        if statement.operation and statement.mnemonic not in ("equ", "istruc", "section", "segment", "global"):
            groups[-1][2].append(statement)
    return groups


def _without_call_number(name: str) -> str:
    """Return `..@x` for `..@12.x`, which is a macro's `%%x`. Our numbers for a macro's calls differ from NASM's."""
    return "..@" + name.split(".", 3)[-1] if name.startswith("..@") else name


def _size(statement: Statement, constants: Mapping[str, int]) -> int | None:
    """Return the bytes that a data directive takes, or None if only the assembler can tell."""
    item_size = statement.item_size
    repeats = constant_value(statement.times, constants) if statement.times else 1
    if not item_size or repeats is None or "dup" in map(str.lower, statement.words):
        return None
    if statement.mnemonic in RESERVE_SIZES:
        count = constant_value(statement.operands[0].tokens, constants) if statement.operands else None
        return None if count is None else repeats * count * item_size
    size = 0
    for operand in statement.operands:
        if operand.text.startswith("`"):  # it may hold escapes
            return None
        is_string = len(operand.tokens) == 1 and operand.tokens[0].is_string
        length = len(operand.text.encode("utf-8", "surrogateescape")) - 2 if is_string else 1
        size += length + -length % item_size
    return repeats * size


def _part(start: int, end: int, size: int, field: str = "", is_float: bool = False) -> Part:
    if (end - start) % size:
        return Part(start, 1, end - start, field)
    return Part(start, size, (end - start) // size, field, is_float and size in (4, 8))


def _plain_parts(directives: Sequence[Directive]) -> tuple[Part, ...]:
    base, parts = directives[0].line.address, []
    for line, statement in directives:
        is_float = any(token.is_float for token in statement.tokens)
        parts.append(_part(line.address - base, line.end - base, statement.item_size or 1, is_float=is_float))
    runs = (list(run) for _, run in groupby(parts, key=lambda part: (part.size, part.is_float)))
    return tuple(run[0]._replace(items=sum(part.items for part in run)) for run in runs)


def _structure_parts(source_map: SourceMap, directives: Sequence[Directive]) -> tuple[Part, ...]:
    """Return a part for each field, if the directives are an ISTRUC or room for structures: `resb 3 * point_size`."""
    structure = source_map.source_line(directives[0].line).structure
    if not structure:
        return ()
    offsets, length = source_map.constants, directives[-1].line.end - directives[0].line.address
    size = offsets.get(f"{structure.name}_size", 0)
    fields = [field for field in structure.fields if field.name in offsets]
    if not size or length % size or not fields or offsets[fields[0].name]:
        return ()
    bounds = list(pairwise([*(offsets[field.name] for field in fields), size]))
    return tuple(
        _part(base + start, base + end, field.item_size or 1, field.name.removeprefix(f"{structure.name}."))
        for base in range(0, length, size)
        for field, (start, end) in zip(fields, bounds, strict=True)
        if end > start
    )
