"""Links a program with an assignment's library: stubs for its routines, and any variables that are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path

from emu.errors import UserError, read_limited
from emu.host.library import RESUME, STUB, add_stubs
from emu.pc.video import GRAPHICS_MEMORY
from emu.syntax.symbols import SymbolKind
from emu.toolchain.build import MAX_BINARY_BYTES, Code, assemble_module, read_input
from emu.toolchain.flat import assemble_flat
from emu.toolchain.linker import link, select_members
from emu.toolchain.module import Combine, LineEntry, Module, Reference, Segment, Symbol
from emu.toolchain.omf import read_modules
from emu.toolchain.program import COM_ORIGIN, Program
from emu.toolchain.source import Source, SourceOptions
from emu.toolchain.sourcemap import Label, SourceMap
from emu.x86.addresses import PAGE_SIZE, linear
from libmp.assignment.definition import Assignment
from libmp.assignment.guest import GRADER, ROOM, ROOM_END, has_library
from libmp.assignment.lib291 import LIB291
from libmp.assignment.lint import lint
from libmp.assignment.routines import Variable

SUPPLIED = Path("(library)")

_LARGEST_JOINED = 0xA000  # bytes of segments that are made into one, which leaves room for a case's data
_ROOM_END = 0xFE00  # a little is left for alignment
_EXIT = bytes([0xB8, 0x00, 0x4C, 0xCD, 0x21])  # mov ax, 4C00h; int 21h
# Where a .com program's stubs go: the last page, since a store to a page of code is slow. The stack is below it.
_STUBS = 0xF000
_ONLY_INCLUDED = (".inc", ".mac", ".def")


class Use(Enum):
    """What a program is linked for."""

    RUN = "run"  # the assignment's routines, from their main program; with none, they are lent one
    CALL = "call"  # the same routines, each called alone, with no main program to set DS
    TASK = "task"  # a whole program, which gets the assignment's routines only if it asks for one


def source_options(assignment: Assignment) -> SourceOptions:
    """Return the includes, the names and the advice that an assignment gives to each source."""
    framework = assignment.framework
    names = frozenset(map(str.lower, assignment.shared_names))
    includes = {**framework.includes, **{path.name.lower(): path for path in assignment.link}}
    return SourceOptions(standard_includes=includes, implicit_externs=names, advice=framework.advice)


def wanted_names(modules: Sequence[Module]) -> set[str]:
    """Return, in lower case, the names that these modules use and none of them makes public."""
    return {name.lower() for module in modules for name in module.externs} - _public_names(modules)


def _public_names(modules: Sequence[Module]) -> set[str]:
    return {name.lower() for module in modules for name in module.publics}


def defined_names(modules: Sequence[Module]) -> set[str]:
    """Return, in lower case, the labels of these modules, public or not."""
    return _public_names(modules) | {name.lower() for module in modules for name in module.labels}


def link_program(
    code: Code,
    assignment: Assignment,
    use: Use,
    labels: Mapping[str, str] | None = None,
    hints: Mapping[str, str] | None = None,
) -> Program:
    """Make a program of what `read_inputs` has read, with as much of the library as its use calls for.

    `labels` has the student's own label for a routine that lacks the right one. `hints` are for undefined symbols.
    """
    if isinstance(code, Program):
        return code
    stubs = [*assignment.stub_names, *([GRADER] if use is Use.CALL else []), RESUME]
    if isinstance(code, Source):
        program = _assemble_com(code, assignment, use, stubs, labels or {})
    else:
        modules = _with_course_library(code, assignment, use)
        beyond_lib291 = {name.lower() for name in assignment.shared_names} - {routine.name for routine in LIB291}
        if use is Use.TASK and wanted_names(modules).isdisjoint(beyond_lib291):
            return _link_with_lib291(modules, hints)
        program = _link_with_library(modules, assignment, use, stubs, labels or {})
    if has_library(program):
        _check_variables(program, assignment.framework.variables)
    return program


def _link_with_lib291(modules: list[Module], hints: Mapping[str, str] | None) -> Program:
    """Link a program with only those routines of LIB291 that it uses, and so perhaps with no library at all."""
    wanted = wanted_names(modules)
    if stubs := [routine.name for routine in LIB291 if routine.name in wanted]:
        modules.append(Module(modules[0].file, [segment := _share_of(_start_segment(modules))]))
        add_stubs(modules[-1], segment, [*stubs, RESUME])
    return link(modules, hints=hints)


def _link_with_library(
    modules: list[Module], assignment: Assignment, use: Use, stubs: Sequence[str], labels: Mapping[str, str]
) -> Program:
    """Link a program with the assignment's whole library, and with a main program if it needs one."""
    framework, has_start = assignment.framework, any(module.start for module in modules)
    for module in modules:
        module.labels |= {name: module.labels[label] for name, label in labels.items() if label in module.labels}
    if use is Use.RUN and not has_start and not any(module.from_other_assembler for module in modules):
        modules += _main_program_for(modules, assignment)
        use = Use.RUN if framework.main else Use.CALL
    elif use is Use.CALL and not has_start:
        give_a_start(modules[0])
    if use is Use.CALL and not framework.variables:  # if it has any, they settle where DS points
        _join_segments(modules)
    shared = set(map(str.lower, assignment.shared_names))
    for module in modules:  # these are shared whether or not they were declared GLOBAL
        private = shared - _public_names(modules)
        module.publics |= {name: symbol for name, symbol in module.labels.items() if name.lower() in private}
    library = _Library(modules, assignment, stubs)
    if use is Use.CALL and (not framework.variables or any(task.needs_room for task in assignment.routine_tasks)):
        library.add_room()
    program = link([*modules, library.module], framework.extra_stack)
    program.warnings += tuple(lint(program, assignment))
    return program


def _with_course_library(modules: list[Module], assignment: Assignment, use: Use) -> list[Module]:
    """Add the members of the course's own library that are needed, and its main program if there is no other."""
    if not assignment.link:
        return list(modules)
    members = course_modules(assignment.link)
    needs_start = use is not Use.CALL and not any(module.start for module in modules)
    for member in members:
        if member.start and needs_start:
            member.from_library = needs_start = False
        else:
            member.start = None
    return select_members([*modules, *members])


def give_a_start(module: Module) -> None:
    """Make a module's first code its start. The linker wants one, even if its routines are only to be called."""
    module.start = Reference(_code_segment(module), None, 0)


def _code_segment(module: Module) -> Segment:
    if not module.segments:
        raise UserError("it holds no code", module.file)
    return next((entry.segment for entry in module.lines if not entry.is_data), module.segments[0])


def _main_program_for(modules: list[Module], assignment: Assignment) -> list[Module]:
    """Return the assignment's main program for a file of routines alone, or else one that only exits."""
    if main := assignment.framework.main:
        paths = [path for label, path in main.items() if label.lower() not in defined_names(modules)]
        return [assemble_module(Source(path, source_options(assignment))) for path in paths]
    code = _share_of(_code_segment(modules[0]))
    code.data += _EXIT
    lines, sources = [LineEntry(code, 0, SUPPLIED, 1)], {SUPPLIED: ["; no main program"]}
    return [Module(modules[0].file, [code], start=Reference(code, None, 0), lines=lines, sources=sources)]


def _join_segments(modules: list[Module]) -> None:
    """Make one segment of the code and the data, so that DS reaches both. A stack or a large buffer is left out."""
    by_name: dict[str, list[Segment]] = {}
    for module in modules:
        for share in module.segments:
            if share.combine in (Combine.PUBLIC, Combine.PRIVATE) and share.fixed_address is None:
                by_name.setdefault(share.name.lower(), []).append(share)
    code_lines = (entry for module in modules for entry in module.lines if not entry.is_data)
    home = next((entry.segment.name.lower() for entry in code_lines), "")
    if home not in by_name:
        return
    sizes = {name: sum(len(share.data) for share in shares) for name, shares in by_name.items()}
    total = 0
    for name in sorted(sizes, key=lambda name: (name != home, sizes[name])):
        total += sizes[name]
        if total <= _LARGEST_JOINED:
            for share in by_name[name]:
                share.name, share.combine = by_name[home][0].name, Combine.PUBLIC


class _Library:
    """Makes the module with the stubs and the variables that a program leaves out.

    Calls of the library are near, so its segments are joined to the program's own.
    """

    def __init__(self, modules: list[Module], assignment: Assignment, stubs: Sequence[str]) -> None:
        self._modules, self._assignment = modules, assignment
        self._defined = defined_names(modules)
        homes = (self._home(task.name) for task in assignment.routine_tasks)
        self._code = _share_of(next(filter(None, homes), _start_segment(modules)))
        homes = (self._home(name) for name, variable in assignment.framework.variables.items() if variable.is_essential)
        self._data = _share_of(next(filter(None, homes), self._code))
        self.module = Module(modules[0].file, [self._code])
        self._add_stubs(stubs)
        self._add_variables()

    def _home(self, name: str) -> Segment | None:
        """Return the segment in which the program defines a public name, if it does."""
        publics = (item for module in self._modules for item in module.publics.items())
        return next((symbol.segment for known, symbol in publics if known.lower() == name.lower()), None)

    def _add_stubs(self, names: Sequence[str]) -> None:
        """Add a stub for each name that is not defined. A far routine's goes in that routine's own segment."""
        homes = {task.routine.library_name: self._home(task.name) for task in self._assignment.routine_tasks}
        for name in names:
            if name.lower() in self._defined:
                continue
            share, home = self._code, homes.get(name)
            if home and home.name.lower() != share.name.lower():
                share = _share_of(home)
                self.module.segments.append(share)
            add_stubs(self.module, share, [name])

    def _add_variables(self) -> None:
        """Add each shared variable that the program leaves out."""
        data, module = self._data, self.module
        module.segments.append(data)
        for name, (initial, holds_words, _) in self._assignment.framework.variables.items():
            if name.lower() in self._defined:
                continue
            listing = module.sources.setdefault(SUPPLIED, [])  # so that the debugger knows each one's size and type
            listing.append(f"{name}: resw {len(initial) // 2}" if holds_words else f"{name}: resb {len(initial)}")
            module.lines.append(LineEntry(data, len(data.data), SUPPLIED, len(listing), is_data=True))
            module.publics[name] = Symbol(data, len(data.data))
            data.data += initial

    def add_room(self) -> None:
        """Add all that is left of the data segment, as room for the strings and arrays of a case."""
        room = _share_of(self._data)
        shares = (share for module in (*self._modules, self.module) for share in module.segments)
        used = sum(len(share.data) + share.alignment for share in shares if share.name.lower() == room.name.lower())
        room.data += bytes(max(0, _ROOM_END - used))
        self.module.segments.append(room)
        self.module.publics |= {ROOM: Symbol(room, 0), ROOM_END: Symbol(room, len(room.data))}


def _start_segment(modules: list[Module]) -> Segment | None:
    targets = (module.start.target for module in modules if module.start)
    return next((target for target in targets if isinstance(target, Segment)), None)


def _share_of(segment: Segment | None) -> Segment:
    """Return an empty segment that the linker will join to this one."""
    if segment and segment.combine == Combine.PRIVATE:
        segment.combine = Combine.PUBLIC
    return Segment(segment.name if segment else "code", bytearray())


def _check_variables(program: Program, variables: Mapping[str, Variable]) -> None:
    """Refuse a shared variable that the library could not use safely, as it is too small or outside the program."""
    source_map = program.source_map
    for name, variable in variables.items():
        if not (label := source_map.find(name)):
            continue
        line = source_map.line_at(label.address)
        if variable.is_essential and line and (room := len(source_map.extent(label))) < len(variable.initial):
            message = f"{name} has room for {room} bytes, and needs {len(variable.initial)}"
            raise UserError(message, line.file, line.number)
        if not linear(program.load_segment) <= label.address < GRAPHICS_MEMORY:  # an index could pass memory's end
            raise UserError(f"{name} lies outside the program; declare it in the code segment", program.file)


def _assemble_com(
    source: Source, assignment: Assignment, use: Use, stubs: Sequence[str], labels: Mapping[str, str]
) -> Program:
    """Assemble a source with `org 100h`. No linker sees it, so the stubs, if it needs any, lie at fixed offsets."""
    if unlinked := _undefined_names(source, assignment.linked_names):
        message = f"a .com source is not linked, so it cannot use {', '.join(unlinked)} from the course's library"
        hint = "`%include` the library's source, or use `segment code` and `..start:`"
        raise UserError(message, source.path, hint=hint)
    has_routines = use is not Use.TASK and assignment.routine_tasks and not assignment.framework.variables
    if not has_routines and not _undefined_names(source, assignment.stub_names):
        return assemble_flat(source)
    offsets = {name: _STUBS + len(STUB) * index for index, name in enumerate(stubs)}
    externs = {typed: offsets[name] for typed, name in _undefined_names(source, stubs).items()}
    source.resolve_externs(externs)
    program = assemble_flat(source)
    if not program.is_com:
        return program
    segment, old = program.psp_segment, program.source_map
    end = max([COM_ORIGIN + len(program.image), *(line.end - linear(segment) for line in old.lines)])
    if end > _STUBS - 2 * PAGE_SIZE:
        raise UserError("the program leaves no room for the assignment's library", source.path)
    added = [found._replace(name=name) for name, label in labels.items() if (found := old.find(label))]
    added += [
        Label(name, segment, offset) for name, offset in offsets.items() if not (old.find(name) or name in labels)
    ]
    added += [Label(ROOM, segment, end), Label(ROOM_END, segment, _STUBS)]
    for name in externs:
        old.constants.pop(name, None)  # NASM was given it as a constant, but it is a label
    return replace(
        program,
        image=program.image.ljust(_STUBS - COM_ORIGIN, b"\0") + STUB * len(offsets),
        stack=(segment, _STUBS - 2),
        source_map=old.merged_with(SourceMap(added)),
    )


def _undefined_names(source: Source, names: Sequence[str]) -> dict[str, str]:
    """Return those of `names` that the source uses or declares and does not define, by the spelling that it has."""
    defined = {symbol.name.lower() for symbol in source.parsed.symbols if symbol.kind is not SymbolKind.EXTERN}
    wanted = {name.lower(): name for name in names if name.lower() not in defined}
    return {typed: wanted[typed.lower()] for line in source.lines for typed in line.names if typed.lower() in wanted}


def course_modules(paths: Sequence[Path]) -> list[Module]:
    """Read the course's own files, which `Assignment(link=...)` names, as the members of a library.

    Linking changes a module, so each call reads them afresh.
    """
    modules: list[Module] = []
    for path in paths:
        if not path.is_file():
            raise UserError("there is no such file", path)
        if path.suffix.lower() in (".obj", ".lib"):
            modules += (replace(one, lines=[]) for one in read_modules(read_limited(path, MAX_BINARY_BYTES), path))
        elif path.suffix.lower() not in _ONLY_INCLUDED:
            built = read_input(path, SourceOptions())
            if not isinstance(built, list):
                raise UserError("it is a whole program, and cannot be linked with a student's", path)
            modules += built
    return [replace(module, from_library=True) for module in modules]
