"""Variables as people read them: `-3 (65533)`, `[5, 8, 13]`, `"Hello", 13, 10, "$"` and `{x: 3, y: 4}`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from emu.variables.contents import Item, VariableState

ELLIPSIS = "…"

_PRINTABLE = range(0x20, 0x7F)
_SHORTEST_REPEAT = 12  # equal items in a row that are written once, with their number
# The two bytes in front are those of DOS's line buffer.
_LIKE_TEXT = re.compile(rb"(?s:..)??(?=[ -~]*?[A-Za-z\d]{2})[ -~\r\n]{3,}\0*")


class Piece(NamedTuple):
    """The text for some of a variable's bytes, with the punctuation around it."""

    before: str
    text: str
    after: str
    span: range  # addresses

    def __str__(self) -> str:
        return self.before + self.text + self.after


def number_text(value: int, size: int, signed: bool = False) -> str:
    """Return a number with its other reading, if it has one: `-3 (65533)` or `40320 (-25216)`."""
    unsigned = value % 256**size
    if unsigned < 256**size // 2:
        return str(unsigned)
    negative = unsigned - 256**size
    return f"{negative} ({unsigned})" if signed else f"{unsigned} ({negative})"


def quoted(data: bytes | bytearray) -> str:
    """Return bytes as the operands of a `db`."""
    runs = re.findall(rb"[ -~]+|.", data, re.S)
    return ", ".join(f'"{run.decode()}"' if run[0] in _PRINTABLE else str(run[0]) for run in runs) or '""'


def guessed_text(variable: VariableState) -> str:
    """Return a buffer as text if it looks like text, or else "". It is a guess, so it goes beside the numbers."""
    declaration = variable.declaration
    if declaration.is_blank and len(declaration.parts) == 1 and declaration.parts[0].size == 1:
        data = variable.data.rstrip(b"\0")[:200]
        if _LIKE_TEXT.fullmatch(data):
            return quoted(data)
    return ""


def pieces(variable: VariableState, first: int = 0, keep_apart: tuple[int, ...] = ()) -> Iterator[Piece]:
    """Return the text of a variable in pieces, from its item of index `first` on.

    A long run of equal items is one piece, but an item at an address of `keep_apart` always has its own.
    """
    if variable.count == 1:
        return iter([Piece("", item_readings(variable, next(variable.items())), "", variable.declaration.span)])
    if variable.declaration.is_text:
        return _characters(variable, first, keep_apart)
    if variable.declaration.parts[0].field:
        return _fields(variable, first)
    return _elements(variable, first, keep_apart)


def summary(variable: VariableState, width: int = 200) -> str:
    """Return a variable's value on one line, cut short after about `width` characters."""
    text = guessed_text(variable)
    line = f"{text} = " if text else ""
    for piece in pieces(variable):
        if len(line) > width:
            return f"{line}{ELLIPSIS} ({variable.count:,} in all)"
        line += str(piece)
    return line


def item_readings(variable: VariableState, item: Item) -> str:
    """Return one number of a variable in each reading that may be meant, as in `0xFF = 255 (-1)` and `65 'A'`."""
    if isinstance(item.value, float):
        return str(item.value)
    if variable.declaration.is_far_pointer:
        segment, offset = divmod(int.from_bytes(variable.data, "little"), 0x10000)
        return f"{segment:04X}:{offset:04X}"
    text = number_text(item.value, item.size, variable.signed)
    if variable.declaration.radix != 10 and not variable.declaration.is_text:
        return f"{_radix_text(item.value, item.size, variable.declaration.radix)} = {text}"
    could_be_character = variable.declaration.is_text or (variable.declaration.is_blank and item.size == 1)
    return f"{text} {chr(item.value)!r}" if could_be_character and item.value in _PRINTABLE else text


def _radix_text(value: int, size: int, radix: int) -> str:
    """Return a number in base 2, 8 or 16, such as `0b00001111`, `0o17` or `0x0F`."""
    forms = {2: f"0b{{:0{8 * size}b}}", 8: "0o{:o}", 16: f"0x{{:0{2 * size}X}}"}
    return forms[radix].format(value % 256**size)


def _plain(variable: VariableState, item: Item) -> str:
    declaration = variable.declaration
    if declaration.radix == 10 or declaration.signed or isinstance(item.value, float):
        return str(item.value)
    return _radix_text(item.value, item.size, declaration.radix)


def _repeats(variable: VariableState, first: int, keep_apart: tuple[int, ...]) -> Iterator[tuple[Item, int]]:
    """Yield each item with the number of equal ones that it stands for, which is 1 unless there are many in a row."""
    items = variable.items(first)
    while item := next(items, None):
        count = _equal_items(variable, item, keep_apart) if len(variable.declaration.parts) == 1 else 1
        if count < _SHORTEST_REPEAT:
            yield item, 1
        else:
            yield item, count
            items = variable.items(variable.index_at(item.address) + count)


def _equal_items(variable: VariableState, item: Item, keep_apart: tuple[int, ...]) -> int:
    """Return how many items in a row equal this one, up to the next address of `keep_apart`."""
    start = item.address - variable.address
    unit = variable.data[start : start + item.size]
    if not variable.data.startswith(unit * _SHORTEST_REPEAT, start):  # the usual case, which needs no pattern
        return 1
    stops = [address - variable.address for address in keep_apart if address >= item.address]
    run = re.compile(b"(?:%s)*+" % re.escape(unit)).match(variable.data, start, min([len(variable.data), *stops]))
    return len(run[0]) // item.size if run else 1


def _span(item: Item, count: int = 1) -> range:
    return range(item.address, item.address + count * item.size)


def _times(text: str, count: int) -> str:
    return f"{text} ({count:,} times)" if count > 1 else text


def _elements(variable: VariableState, first: int, keep_apart: tuple[int, ...]) -> Iterator[Piece]:
    """Yield the pieces of an array, as in `[5, 8, 0 (20 times)]`."""
    whole = variable.declaration.span
    for item, count in _repeats(variable, first, keep_apart):
        span = _span(item, count)
        before = "[" if span.start == whole.start else ""
        yield Piece(before, _times(_plain(variable, item), count), "]" if span.stop == whole.stop else ", ", span)


def _characters(variable: VariableState, first: int, keep_apart: tuple[int, ...]) -> Iterator[Piece]:
    """Yield the pieces of a string, as in `"Hi", 13, 10`."""

    def is_in_quotes(run: tuple[Item, int] | None) -> bool:
        return run is not None and run[0].value in _PRINTABLE and run[1] == 1

    runs = _repeats(variable, first, keep_apart)
    previous, run = None, next(runs)
    for following in chain(runs, [None]):
        item, count = run
        text, comma = quoted(bytes([int(item.value) % 256])), ", " if following else ""
        if is_in_quotes(run):
            before = "" if is_in_quotes(previous) else '"'
            yield Piece(before, text[1:-1], "" if is_in_quotes(following) else '"' + comma, _span(item))
        else:
            yield Piece("", _times(text, count), comma, _span(item, count))
        previous, run = run, following or run


def _fields(variable: VariableState, first: int) -> Iterator[Piece]:
    """Yield the pieces of one or more structures, as in `{x: 3, y: [4, 5]}`."""
    parts, start = variable.declaration.parts, variable.address
    for item in variable.items(first):
        offset, before, after = item.address - start, "", ""
        part = parts[bisect_right(parts, offset, key=lambda part: part.offset) - 1]
        if offset == part.offset:
            before = ("{" if part.field == parts[0].field else "") + f"{part.field}: " + ("[" if part.items > 1 else "")
        if offset + item.size == part.end:
            after = ("]" if part.items > 1 else "") + ("}" if part.field == parts[-1].field else "")
        if offset + item.size < parts[-1].end:
            after += ", "
        yield Piece(before, _plain(variable, item), after, _span(item))
