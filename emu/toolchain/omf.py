"""Reads OMF objects and libraries (TIS Relocatable Object Module Format 1.1).

Checksums are ignored, because most course libraries have wrong ones. Lines and labels come from
the Borland comment records that `nasm -g` writes.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from emu.errors import UserError
from emu.syntax.keywords import RENAMED
from emu.toolchain.module import (
    Combine,
    External,
    Fixup,
    LineEntry,
    Location,
    Module,
    Reference,
    Segment,
    SegmentGroup,
    Symbol,
    Target,
)
from emu.x86.addresses import SEGMENT_SIZE, linear

MAX_TOTAL = 8 << 20  # of all the segments that one file declares

_THEADR, _LHEADR, _MODEND, _LIBRARY_HEADER, _LIBRARY_END = 0x80, 0x82, 0x8A, 0xF0, 0xF1
_TRANSLATOR_COMMENT, _LABELS_COMMENT, _FILE_COMMENT = 0x00, 0xE6, 0xE8
_IGNORED_RECORDS = (0x8E, 0xCC, 0xCE)  # TYPDEF, VERNUM, VENDEXT
_ALIGNMENTS = {1: 1, 2: 2, 3: 16, 4: 256, 5: 4, 6: 4096}
_COMBINES = {0: Combine.PRIVATE, 5: Combine.STACK, 6: Combine.COMMON}
_OFFSET, _BASE = Location(2), Location(0, has_segment=True)
_LOCATIONS = {0: Location(1), 1: _OFFSET, 2: _BASE, 3: Location(2, True), 5: _OFFSET, 9: Location(4), 13: Location(4)}

T = TypeVar("T")


class _Corrupt(Exception):
    """The file is damaged, or uses a part of the format that we do not read. The argument says how."""


class _Fields:
    """A cursor over the bytes of a record. It is true while any are left."""

    def __init__(self, data: bytes, wide: bool = False) -> None:
        self.data = data
        self.position = 0
        self.offset_size = 4 if wide else 2

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def take(self, size: int) -> bytes:
        self.position += size
        if self.position > len(self.data):
            raise _Corrupt("a record is cut short")
        return self.data[self.position - size : self.position]

    def number(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size), "little")

    def offset(self) -> int:
        return self.number(self.offset_size)

    def index(self) -> int:
        """Take an index into a list, which counts from 1 and has one byte or two."""
        first = self.number()
        return (first & 0x7F) << 8 | self.number() if first & 0x80 else first

    def name(self) -> str:
        return self.take(self.number()).decode("utf-8", "replace").replace(RENAMED, "")

    def pick(self, items: Sequence[T]) -> T:
        """Take an index, and return the item that it names."""
        return _item(items, self.index())

    def pick_optional(self, items: Sequence[T]) -> T | None:
        index = self.index()
        return _item(items, index) if index else None


def _item(items: Sequence[T], index: int) -> T:
    if not 1 <= index <= len(items):
        raise _Corrupt("a record refers to something undefined")
    return items[index - 1]


def read_modules(data: bytes, path: Path) -> list[Module]:
    """Return the one module of an object file, or all those of a library."""
    stream = _Fields(data)
    modules: list[Module] = []
    try:
        if data[:1] != bytes([_LIBRARY_HEADER]):
            return [_ModuleReader(path, MAX_TOTAL).read(stream)]
        stream.take(1)
        page_size = stream.position = stream.number(2) + 3
        room = MAX_TOTAL
        while data[stream.position : stream.position + 1] != bytes([_LIBRARY_END]):
            reader = _ModuleReader(path, room)
            modules.append(reader.read(stream))
            modules[-1].from_library = True
            room = reader.room
            stream.position += -stream.position % page_size
    except _Corrupt as error:
        raise UserError(f"not a usable OMF object or library: {error}", path) from None
    return modules


class _ModuleReader:
    """Reads one module, with a method for each kind of record."""

    def __init__(self, path: Path, room: int) -> None:
        self.module = Module(path)
        self.room = room  # the bytes that the file may still declare, so that a small file cannot fill the memory
        self.from_nasm = False
        self.names: list[str] = []
        self.groups: list[SegmentGroup] = []
        self.source_files: dict[int, Path] = {}
        self.source_file = path
        self.last_data: tuple[Segment, int] | None = None
        self.threads: dict[tuple[bool, int], Target | None] = {}  # frames and targets that later fixups refer to

    def read(self, stream: _Fields) -> Module:
        handlers: dict[int, Callable[[_Fields], None]] = {
            _THEADR: self._header,
            _LHEADR: self._header,
            0x88: self._comment,
            _MODEND: self._end,
            0x8C: self._externs,
            0x90: self._publics,
            0x94: self._line_numbers,
            0x96: self._names,
            0x98: self._segment,
            0x9A: self._group,
            0x9C: self._fixups,
            0xA0: self._data,
            0xA2: self._iterated_data,
            0xB0: self._commons,
        }
        if stream and stream.data[stream.position] not in (_THEADR, _LHEADR):
            raise _Corrupt("it has no module header")
        while True:
            record = stream.number()
            fields = _Fields(stream.take(stream.number(2))[:-1], wide=bool(record & 1))
            if record & ~1 in handlers:
                handlers[record & ~1](fields)
            elif record not in _IGNORED_RECORDS:
                raise _Corrupt(f"record type {record:02X}h is not supported")
            if record & ~1 == _MODEND:
                self.module.from_other_assembler = not self.from_nasm
                return self.module

    def _take_room(self, size: int, what: str) -> None:
        self.room -= size
        if size > SEGMENT_SIZE or self.room < 0:
            raise _Corrupt(f"{what} is too large for a 16-bit program")

    def _header(self, fields: _Fields) -> None:
        self.source_file = Path(fields.name())

    def _names(self, fields: _Fields) -> None:
        while fields:
            self.names.append(fields.name())

    def _segment(self, fields: _Fields) -> None:
        attributes = fields.number()
        fixed_address = None if attributes >> 5 else fields.number(2) * 16 + fields.number()
        size = fields.offset() + (SEGMENT_SIZE if attributes & 2 else 0)
        name, class_name = fields.pick(self.names), fields.pick_optional(self.names) or ""
        self._take_room(size, f"segment {name}")
        combine = _COMBINES.get(attributes >> 2 & 7, Combine.PUBLIC)
        alignment = _ALIGNMENTS.get(attributes >> 5, 16)
        name = "code" if name == "__NASMDEFSEG" else name  # a source with no SEGMENT line
        self.module.segments.append(Segment(name, bytearray(size), combine, alignment, class_name, fixed_address))

    def _group(self, fields: _Fields) -> None:
        group = SegmentGroup(fields.pick(self.names))
        self.groups.append(group)
        members = self.module.groups.setdefault(group.name, [])
        while fields:
            fields.take(1)
            members.append(fields.pick(self.module.segments))

    def _externs(self, fields: _Fields) -> None:
        while fields:
            self.module.externs.append(fields.name())
            fields.index()

    def _commons(self, fields: _Fields) -> None:
        def length() -> int:
            first = fields.number()
            return first if first <= 0x80 else fields.number({0x81: 2, 0x84: 3}.get(first, 4))

        while fields:
            name = fields.name()
            fields.index()
            size = length() * length() if fields.number() == 0x61 else length()
            self._take_room(size, f"common variable {name}")
            self.module.externs.append(name)
            self.module.commons[name] = size

    def _publics(self, fields: _Fields) -> None:
        group, segment = fields.pick_optional(self.groups), fields.pick_optional(self.module.segments)
        frame = 0 if segment else fields.number(2)
        while fields:
            name = fields.name()
            self.module.publics[name] = Symbol(segment, linear(frame) + fields.offset(), group)
            fields.index()

    def _data(self, fields: _Fields) -> None:
        self.last_data = fields.pick(self.module.segments), fields.offset()
        self._store(*self.last_data, fields.data[fields.position :])

    def _iterated_data(self, fields: _Fields) -> None:
        """Read an LIDATA record, which holds nested repeats such as MASM's DUP makes."""

        def block(depth: int) -> bytes:
            repeat, count = fields.offset(), fields.number(2)
            content = b"" if count else fields.take(fields.number())
            for _ in range(count if depth < 32 else 0):
                content += block(depth + 1)
                self.room -= len(content)
            if len(content) * repeat > SEGMENT_SIZE or self.room < 0:
                raise _Corrupt("repeated data overflows its segment")
            return content * repeat if content else b""

        self.last_data = None
        segment, offset = fields.pick(self.module.segments), fields.offset()
        while fields:
            data = block(0)
            self._store(segment, offset, data)
            offset += len(data)

    def _store(self, segment: Segment, offset: int, data: bytes) -> None:
        if offset + len(data) > len(segment.data):
            raise _Corrupt(f"data overflows segment {segment.name}")
        segment.data[offset : offset + len(data)] = data

    def _fixups(self, fields: _Fields) -> None:
        """Read a FIXUPP record, whose fixups apply to the data record before it."""
        while fields:
            first = fields.number()
            if not first & 0x80:
                is_frame, method = bool(first & 0x40), first >> 2 & 7
                datum = self._frame(fields, method) if is_frame else self._target(fields, method & 3)
                self.threads[is_frame, first & 3] = datum
                continue
            location = _LOCATIONS.get(first >> 2 & 15)
            if location is None or not self.last_data:
                raise _Corrupt("it has a kind of fixup that is not supported")
            segment, offset = self.last_data
            offset += (first & 3) << 8 | fields.number()
            if offset + location.offset_size + 2 * location.has_segment > len(segment.data):
                raise _Corrupt(f"a fixup lies outside segment {segment.name}")
            if location == _BASE and self._ends_far_branch(segment, offset):
                segment.data[offset : offset + 2] = bytes(2)  # NASM 2.16 wrongly repeats the offset here
            self.module.fixups.append(Fixup(segment, offset, location, not first & 0x40, self._reference(fields)))

    def _ends_far_branch(self, segment: Segment, offset: int) -> bool:
        """Return whether the word at `offset` is the segment in a `call far` or `jmp far`."""
        follows_offset = any(last[:3] == (segment, offset - 2, _OFFSET) for last in self.module.fixups[-1:])
        return follows_offset and segment.data[offset - 3] in b"\x9a\xea"

    def _reference(self, fields: _Fields) -> Reference:
        how = fields.number()
        frame = self.threads.get((True, how >> 4 & 3)) if how & 0x80 else self._frame(fields, how >> 4 & 7)
        target = self.threads.get((False, how & 3)) if how & 8 else self._target(fields, how & 3)
        if target is None:
            raise _Corrupt("a fixup has no target")
        return Reference(target, frame, 0 if how & 4 else fields.offset())

    def _frame(self, fields: _Fields, method: int) -> Target | None:
        if method == 4:  # the segment being patched
            return self.last_data[0] if self.last_data else None
        return None if method == 5 else self._target(fields, method)

    def _target(self, fields: _Fields, method: int) -> Target:
        match method:
            case 0:
                return fields.pick(self.module.segments)
            case 1:
                return fields.pick(self.groups)
            case 2:
                return External(fields.pick(self.module.externs))
        raise _Corrupt(f"fixup method {method} is not supported")

    def _end(self, fields: _Fields) -> None:
        if fields.number() & 0x40:
            self.module.start = self._reference(fields)

    def _line_numbers(self, fields: _Fields) -> None:
        fields.index()
        segment = fields.pick(self.module.segments)
        while fields:
            number = fields.number(2)
            self.module.lines.append(LineEntry(segment, fields.offset(), self.source_file, number))

    def _comment(self, fields: _Fields) -> None:
        _, kind = fields.take(2)
        if kind == _FILE_COMMENT:
            index = fields.index()
            if fields:
                self.source_files[index] = Path(fields.name())
            self.source_file = self.source_files.get(index, self.source_file)
        self.from_nasm |= kind == _TRANSLATOR_COMMENT and b"Netwide" in fields.data
        while kind == _LABELS_COMMENT and self.from_nasm and fields:  # compilers lay this record out otherwise
            name = fields.name()
            fields.take(2)  # the type, which is garbage for a label that nothing follows
            group, segment = fields.pick_optional(self.groups), fields.pick_optional(self.module.segments)
            name = "..start" if name == "start_of_program" else name
            self.module.labels[name] = Symbol(segment, fields.offset(), group)
