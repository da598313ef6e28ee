"""The editor's breakpoints. It may set them before there is a program, and they outlast each build."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from emu.debug.breakpoints import Point
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.editor import Editor
from emu.debug.dap.memory_requests import address_of, reference_to
from emu.debug.debugger import Debugger
from emu.debug.places import moved_line
from emu.errors import UserError
from emu.toolchain.source import read_lines

_DATA = "data breakpoint"


@dataclass
class EditorBreakpoint:
    """A breakpoint as the editor asked for it. Two are equal if their places and options are."""

    reason: str  # the protocol's name for a stop here
    condition: str
    hits: str
    message: str
    where: str = ""  # or else a line of a file
    file: Path | None = None
    line: int = 0
    is_on_reads: bool = False

    id: int = field(default=0, compare=False)
    point: Point | None = field(default=None, compare=False)


class EditorBreakpoints:
    """Answers the requests that set breakpoints, and keeps a point in the debugger for each.

    A file may be edited while its program runs, so line numbers are mapped between the editor's text and the build's.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._debugger: Debugger | None = None
        self._groups: dict[Path | str, list[EditorBreakpoint]] = {}  # each request replaces one group
        self._texts: dict[Path, list[str] | None] = {}  # of each file when the editor gave its lines
        self._ids = count(1)

    def set_lines(self, arguments: Arguments) -> Json:
        """Answer `setBreakpoints`, which gives all the breakpoints of one file."""
        file = self._editor.path(arguments.nested("source").text("path"))
        asked = [
            EditorBreakpoint("breakpoint", *_options(one), file=file, line=self._editor.line_number(one.count("line")))
            for one in arguments.each("breakpoints")
        ]
        if (text := _saved_text(file)) != self._texts.get(file):  # the same number may mean another line
            self._replace(file.resolve(), [])
        self._texts[file] = text
        return self._replace(file.resolve(), asked)

    def set_functions(self, arguments: Arguments) -> Json:
        wanted = arguments.each("breakpoints")
        asked = [EditorBreakpoint("function breakpoint", *_options(one), one.text("name").strip()) for one in wanted]
        return self._replace("functions", asked)

    def set_data(self, arguments: Arguments) -> Json:
        asked = []
        for one in arguments.each("breakpoints"):
            is_on_reads = one.text("accessType", "write") != "write"
            asked.append(EditorBreakpoint(_DATA, *_options(one), one.text("dataId").strip(), is_on_reads=is_on_reads))
        return self._replace("data", asked)

    def set_instructions(self, arguments: Arguments) -> Json:
        asked = []
        for one in arguments.each("breakpoints"):
            segment, offset = divmod(address_of(one, "instructionReference"), 16)
            asked.append(EditorBreakpoint("instruction breakpoint", *_options(one), f"*{segment}:{offset}"))
        return self._replace("instructions", asked)

    def asked_for(self, point: Point) -> EditorBreakpoint | None:
        """Return the editor's breakpoint behind a point, or None for one that was set in the Debug Console."""
        return next((one for one in self._all() if one.point is point), None)

    def detach(self) -> None:
        """Take every breakpoint out of the debugger."""
        for one in self._all():
            self._unbind(one)
        self._debugger = None

    def attach(self, debugger: Debugger) -> None:
        """Find each breakpoint in a new build, and tell the editor where it is."""
        self._debugger = debugger
        for described in map(self._bind_and_describe, self._all()):
            self._editor.tell("breakpoint", reason="changed", breakpoint=described)

    def _all(self) -> list[EditorBreakpoint]:
        return [one for group in self._groups.values() for one in group]

    def _replace(self, group: Path | str, asked: list[EditorBreakpoint]) -> Json:
        """Replace a group of breakpoints, and return the reply. Those that are unchanged keep their hit counts."""
        old = self._groups.get(group, [])
        new = self._groups[group] = [old.pop(old.index(one)) if one in old else one for one in asked]
        for one in old:
            self._unbind(one)
        for one in new:
            one.id = one.id or next(self._ids)
        return {"breakpoints": [self._bind_and_describe(one) for one in new]}

    def _unbind(self, one: EditorBreakpoint) -> None:
        if self._debugger and one.point in self._debugger.points:  # `delete` in the Debug Console may have taken it
            self._debugger.points.remove(one.point)
        one.point = None

    def _bind_and_describe(self, one: EditorBreakpoint) -> Json:
        """Give a breakpoint a point if it has none, and return what the protocol says of it."""
        debugger = self._debugger
        unverified = {"id": one.id, "verified": False, **(self._editor.place(one.file, one.line) if one.file else {})}
        if not debugger:
            return unverified | {"reason": "pending", "message": "No program is launched yet."}
        try:
            one.point = one.point if one.point in debugger.points else self._add_point(one, debugger)
        except UserError as error:
            return unverified | {"reason": "failed", "message": str(error)}
        described: Json = {"id": one.id, "verified": True}
        for address in one.point.addresses[:1]:
            described["instructionReference"] = reference_to(address)
            if line := debugger.source_map.line_at(address):
                built = debugger.source_map.sources[line.file]
                number = moved_line(built, _saved_text(line.file) or built, line.number)
                described |= self._editor.place(one.file or line.file, number)
        return described

    def _add_point(self, one: EditorBreakpoint, debugger: Debugger) -> Point:
        """Set a breakpoint in the debugger, or raise UserError if it does not fit the program."""
        if one.is_on_reads:
            raise UserError("only writes can be watched")
        where, built = one.where, debugger.source_map.sources
        if one.file:
            file = next((file for file in built if _is_same_file(file, one.file)), None)
            if not file:
                raise UserError(f"{one.file.name} is not a part of this program")
            where = f"{file.resolve()}:{moved_line(self._texts[one.file] or built[file], built[file], one.line)}"
        return debugger.add_point(where, one.condition, one.reason == _DATA, hits=one.hits, message=one.message)


def _options(wanted: Arguments) -> tuple[str, str, str]:
    return wanted.text("condition", "").strip(), wanted.text("hitCondition", "").strip(), wanted.text("logMessage", "")


def _saved_text(file: Path) -> list[str] | None:
    try:
        return read_lines(file) if file.is_file() else None
    except (UserError, OSError):
        return None


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False
