"""The linker, which joins object modules into a program. It orders and combines segments as TLINK does.

Each module has a *share* of a segment, and the shares of one name lie side by side. A *frame* is the value that a
segment register must hold to reach an address. The program is linked for the place where it will be loaded.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError, did_you_mean, nearest
from emu.syntax.lexer import Dialect
from emu.toolchain.diagnostic import AssemblyError, Diagnostic, quote
from emu.toolchain.module import (
    Combine,
    External,
    Fixup,
    LineEntry,
    Module,
    Reference,
    Segment,
    SegmentGroup,
    Symbol,
    Target,
)
from emu.toolchain.program import (
    COM_ORIGIN,
    COM_STACK,
    LOAD_SEGMENT,
    MEMORY_TOP,
    PSP_PARAGRAPHS,
    Program,
    padding_to_split,
)
from emu.toolchain.sourcemap import Label, Line, SourceMap
from emu.x86.addresses import PAGE_SIZE, SEGMENT_SIZE, linear, little_endian
from emu.x86.decode import INT3

DEFAULT_STACK = 4096


class _Place(NamedTuple):
    """Where something lies in the linked program."""

    frame: int  # a segment register's value
    address: int  # linear
    is_fixed: bool = False  # whether it stays there wherever the program is loaded


class NoStartError(UserError):
    """The program has no first instruction. It may be a file of routines alone."""


def select_members(modules: list[Module]) -> list[Module]:
    """Return the modules to link: every object, and those members of libraries that something needs."""
    chosen = [module for module in modules if not module.from_library]
    defined = {name.lower() for module in chosen for name in module.publics}
    suppliers = {name.lower(): module for module in reversed(modules) for name in module.publics}
    for module in chosen:  # the list grows as members bring needs of their own
        for name in map(str.lower, module.externs):
            if name in suppliers and name not in defined:
                chosen.append(suppliers[name])
                defined.update(map(str.lower, suppliers[name].publics))
    needed = set(chosen)
    return sorted((module for module in modules if module in needed), key=lambda module: module.from_library)


def link(modules: list[Module], extra_stack: int = 0, hints: Mapping[str, str] | None = None) -> Program:
    """Link modules into a program.

    `extra_stack` bytes go below the program's own stack. `hints` are for undefined symbols, by lower-case name.
    """
    return _Linker(modules, extra_stack, hints or {}).program()


class _Linker:
    """One link. Creating it lays the segments out, and `program` then fills in the addresses."""

    def __init__(self, modules: list[Module], extra_stack: int, hints: Mapping[str, str]) -> None:
        self.hints = hints
        self.file = modules[0].file
        self.modules = [*modules, self._additions(modules)]
        self.lines = {share: lines for module in self.modules for share, lines in _lines_by_segment(module).items()}
        self.publics = self._collect_publics()
        self.places: dict[Segment, _Place] = {}
        self.guards: list[int] = []
        self.relocations: list[int] = []
        self.stack = (0, 0)
        self.image = bytearray()
        for shares in self._combined_segments():
            self._place(shares, extra_stack)

    def _additions(self, modules: list[Module]) -> Module:
        """Return a module with room for common variables, and a stack if the program has none."""
        module = Module(self.file)
        if not any(share.combine == Combine.STACK for other in modules for share in other.segments):
            module.segments.append(Segment("stack", bytearray(DEFAULT_STACK), Combine.STACK))
        defined = {name for other in modules for name in other.publics}
        commons = Segment("c_common", bytearray())
        for name, size in sorted((item for other in modules for item in other.commons.items()), reverse=True):
            if name not in defined and name not in module.publics:  # the largest of a name comes first
                module.publics[name] = Symbol(commons, len(commons.data))
                commons.data += bytes(size)
        if module.publics:
            module.segments.append(commons)
        return module

    def _collect_publics(self) -> dict[str, Symbol]:
        """Return the public symbols of all the modules, each under its own name and in lower case too."""
        owners: dict[str, Module] = {}
        for module in self.modules:
            for name, symbol in module.publics.items():
                if owners.setdefault(name, module) is not module and not module.from_library:
                    hint = "rename one, or keep one and declare it `extern` elsewhere"
                    raise self._error(module, symbol, f"{name} is also defined in {owners[name].file}", hint)
        publics = {name: module.publics[name] for name, module in owners.items()}
        return {name.lower(): symbol for name, symbol in publics.items()} | publics

    # Layout

    def _combined_segments(self) -> list[list[Segment]]:
        """Return the shares of each segment, with the segments of one class together. Fixed ones are only placed."""
        combined: dict[object, list[Segment]] = {}
        for module in self.modules:
            for share in module.segments:
                if share.fixed_address is not None:
                    self.places[share] = _Place(share.fixed_address >> 4, share.fixed_address, is_fixed=True)
                else:
                    key = share if share.combine == Combine.PRIVATE else share.name.lower()
                    combined.setdefault(key, []).append(share)
        classes = [shares[0].class_name for shares in combined.values()]
        return sorted(combined.values(), key=lambda shares: classes.index(shares[0].class_name))

    def _place(self, shares: list[Segment], extra_stack: int) -> None:
        """Add the shares of one segment to the image. An `int3` after each share's code stops a run past its end."""
        is_stack = not self.stack[0] and any(share.combine == Combine.STACK for share in shares)
        size = 0
        if is_stack:
            room = SEGMENT_SIZE - sum(len(share.data) for share in shares)
            size = max(0, min(extra_stack, room))
        offsets, guards = [], []
        for share in shares:
            offsets.append(0 if share.combine == Combine.COMMON else size + -size % share.alignment)
            size = max(size, offsets[-1] + len(share.data))
            if self._code_span(share) and size < SEGMENT_SIZE:
                guards.append(size)
                size += 1
        if size > SEGMENT_SIZE:
            raise UserError(f"segment {shares[0].name} has {size:,} bytes, and the limit is 65,536", self.file)

        self.image += bytes(self._gap_before(shares[0]))
        start = linear(LOAD_SEGMENT) + len(self.image)
        if start + size > linear(MEMORY_TOP):
            raise UserError("the program does not fit in the PC's 640 KB", self.file)
        data = bytearray(size)
        for share, offset in zip(shares, offsets, strict=True):
            self.places[share] = _Place(start >> 4, start + offset)
            data[offset : offset + len(share.data)] = share.data
        for offset in guards:
            data[offset] = INT3
            self.guards.append(start + offset)
        self.image += data
        if is_stack:
            self.stack = start >> 4, size & 0xFFFF

    def _gap_before(self, share: Segment) -> int:
        """Return the padding before a segment. Outside a group it gets pages of its own, which runs faster."""
        grouped = any(share in members[1:] for module in self.modules for members in module.groups.values())
        if grouped or len(self.places) > 32:
            return -len(self.image) % max(16, share.alignment)
        gap = -len(self.image) % PAGE_SIZE
        if (code := self._code_span(share)) and share.alignment <= 16:
            starts = (module.start for module in self.modules if module.start and module.start.target is share)
            gap += padding_to_split(code, len(share.data), next((start.displacement for start in starts), -1))
        return gap

    def _code_span(self, share: Segment) -> range:
        """Return the offsets in a share from its first instruction to its last, as far as its source lines tell."""
        code = [line for line in self.lines.get(share, ()) if not line.is_data]
        return range(code[0].address, code[-1].end) if code else range(0)

    # Addresses

    def _resolve(self, target: Target) -> _Place:
        match target:
            case External(name):
                return self._symbol(self.publics.get(name) or self.publics[name.lower()])
            case SegmentGroup(name):
                members = [share for module in self.modules for share in module.groups.get(name, ())]
                frame = min((self.places[share].frame for share in members), default=0)
                return _Place(frame, linear(frame))
        return self.places[target]

    def _symbol(self, symbol: Symbol) -> _Place:
        home = self.places[symbol.segment] if symbol.segment else _Place(0, 0, is_fixed=True)
        frame = self._resolve(symbol.group).frame if symbol.group else home.frame
        return _Place(frame, home.address + symbol.offset, home.is_fixed)

    def _follow(self, reference: Reference, module: Module, fixup: Fixup | None = None) -> tuple[_Place, int]:
        """Return what a reference counts from, and the linear address that it points to."""
        for target in (reference.target, reference.frame):
            if isinstance(target, External) and target.name.lower() not in self.publics:
                raise self._undefined(module, target.name, fixup)
        address = self._resolve(reference.target).address + reference.displacement
        return self._resolve(reference.frame or reference.target), address

    def _patch(self, module: Module, fixup: Fixup) -> None:
        """Put the offset that a fixup asks for into the image, and then the segment, if it asks for that."""
        base, address = self._follow(fixup.reference, module, fixup)
        here = self.places[fixup.segment].address + fixup.offset
        size, has_segment = fixup.location
        self._add(here, size, address - (here + size if fixup.self_relative else linear(base.frame)))
        if has_segment:
            self._add(here + size, 2, base.frame)
            if not base.is_fixed:
                self.relocations.append(here + size - linear(LOAD_SEGMENT))

    def _add(self, address: int, size: int, value: int) -> None:
        """Add a value to the number that is stored at an address."""
        start = address - linear(LOAD_SEGMENT)
        total = int.from_bytes(self.image[start : start + size], "little") + value
        self.image[start : start + size] = little_endian(total, size)

    def _undefined(self, module: Module, name: str, fixup: Fixup | None) -> UserError:
        """Return the error for an external name that no module makes public."""
        owner = next((other for other in self.modules if name in other.labels), None)
        known = {known for other in self.modules for known in (*other.publics, *other.labels)}
        if owner:
            hint = f"{owner.file} has it, but not as GLOBAL: add `global {name}` there"
        else:
            hint = did_you_mean(name, nearest(name, known)) or self.hints.get(name.lower(), "")
        hint = hint or "define it, or name the file that has it on the command line too"
        return self._error(module, fixup, f"undefined symbol {name}", hint)

    def _error(self, module: Module, place: Fixup | Symbol | None, message: str, hint: str) -> AssemblyError:
        """Return an error at the source line of a fixup or a symbol, or else at its module's file."""
        for line in self.lines.get(place.segment, ()) if place and place.segment else ():
            if place and line.address <= place.offset < line.end:
                text = quote("".join(module.sources.get(line.file, ())[line.number - 1 : line.number]))
                return AssemblyError([Diagnostic("error", line.file, line.number, message, hint, text)])
        return AssemblyError([Diagnostic("error", module.file, None, message, hint)])

    def program(self) -> Program:
        for module in self.modules:
            for fixup in module.fixups:
                if fixup.segment.fixed_address is None:
                    self._patch(module, fixup)
        targets = {fixup.reference.target for module in self.modules for fixup in module.fixups}
        program = Program(
            self.file,
            bytes(self.image),
            self._entry(),
            self.stack,
            source_map=self._source_map(),
            end_guards=tuple(self.guards),
            warnings=tuple(warning for module in self.modules for warning in module.warnings),
            relocations=tuple(self.relocations),
            imports=frozenset(target.name for target in targets if isinstance(target, External)),
            dialect=self.modules[0].parsed.dialect if self.modules[0].parsed else Dialect.NASM,
        )
        return self._as_com(program) or program

    def _as_com(self, program: Program) -> Program | None:
        """Return the program as a .com if it is laid out as one, with `resb 100h` before `..start` and no stack."""
        segment, offset = program.entry
        psp = (segment - LOAD_SEGMENT) * 16
        has_own_stack = not any(share.combine == Combine.STACK for share in self.modules[-1].segments)
        if has_own_stack or offset != COM_ORIGIN or any(self.image[: psp + COM_ORIGIN]):
            return None
        start = psp + COM_ORIGIN
        return replace(
            program,
            image=program.image[start:],
            load_segment=segment + PSP_PARAGRAPHS,
            stack=(segment, COM_STACK),
            relocations=tuple(offset - start for offset in program.relocations),
        )

    def _entry(self) -> tuple[int, int]:
        """Return the CS and IP at which the program starts."""
        for module in self.modules:
            if module.start:
                base, address = self._follow(module.start, module)
                return base.frame, (address - linear(base.frame)) & 0xFFFF
        if code := self._first_foreign_code():
            frame, address, _ = self.places[code]
            starts_as_com = len(code.data) > COM_ORIGIN and not any(code.data[:COM_ORIGIN])
            return frame, address - linear(frame) + (COM_ORIGIN if starts_as_com else 0)
        hint = "put `org 100h` on the first line, or a `..start:` label before the first instruction"
        raise NoStartError("nothing says where to start", self.file, hint=hint)

    def _first_foreign_code(self) -> Segment | None:
        """Return the first code segment from another assembler, where MASM starts a program if END has no label."""
        for module in self.modules:
            if module.from_other_assembler and not module.from_library:
                filled = [share for share in module.segments if any(share.data) and share.fixed_address is None]
                code = [share for share in filled if re.search("code|text|cseg", share.class_name + share.name, re.I)]
                code = code or [share for share in filled if self._code_span(share)] or filled[-1:]
                if code:
                    return code[0]
        return None

    def _source_map(self) -> SourceMap:
        labels: list[Label] = []
        sources: dict[Path, list[str]] = {}
        modules = self.modules
        for module in modules:
            sources |= module.sources
            for name, symbol in (module.labels | module.publics).items():
                if symbol.segment:
                    frame, address, _ = self._symbol(symbol)
                    labels.append(Label(name, frame, address - linear(frame)))
        lines = [line.moved(self.places[share].address) for share, own in self.lines.items() for line in own]
        segments = {share.name: place.frame for share, place in self.places.items()}
        segments |= {name: self._resolve(SegmentGroup(name)).frame for module in modules for name in module.groups}
        return SourceMap(
            labels,
            lines,
            sources,
            lambda: {name: value for module in modules for name, value in module.constants().items()},
            segments,
            [module.parsed for module in modules if module.parsed],
        )


def _lines_by_segment(module: Module) -> dict[Segment, list[Line]]:
    """Return each segment's lines in order, at their offsets in it."""
    entries: dict[Segment, list[LineEntry]] = {}
    for entry in sorted(module.lines, key=lambda entry: entry.offset):
        entries.setdefault(entry.segment, []).append(entry)
    lines = {}
    for share, own in entries.items():
        ends = [*(entry.offset for entry in own[1:]), len(share.data)]
        lines[share] = [
            Line(entry.offset, end, entry.file, entry.number, entry.is_data)
            for entry, end in zip(own, ends, strict=True)
        ]
    return lines
