"""The editor's breakpoints. It may set them before there is a program, and they outlast each build."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from emu.debug.breakpoints import Point
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.edited_sources import SourceVersions, saved_text
from emu.debug.dap.editor import Editor
from emu.debug.dap.memory_requests import address_of, reference_to
from emu.debug.debugger import Debugger
from emu.errors import UserError

_DATA = "data breakpoint"


@dataclass
class EditorPoint:
    """A breakpoint as the editor asked for it. Two are equal if it asked for the same."""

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
    problem: str = field(default="", compare=False)


class EditorPoints:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._debugger: Debugger | None = None
        self._groups: dict[Path | str, list[EditorPoint]] = {}  # each request replaces one group
        self._texts: dict[Path, list[str] | None] = {}  # of each file when the editor gave its lines
        self._ids = count(1)

    def set_lines(self, arguments: Arguments) -> Json:
        file = self._editor.path(arguments.nested("source").text("path"))
        wanted = arguments.each("breakpoints")
        if "breakpoints" not in arguments and isinstance(lines := arguments.values.get("lines"), list):
            wanted = [Arguments({"line": line}) for line in lines]
        asked = [
            EditorPoint("breakpoint", *_options(one), file=file, line=self._editor.line_number(one.count("line")))
            for one in wanted
        ]
        if (text := saved_text(file)) != self._texts.get(file):  # the same number may mean another line
            self._replace(file.resolve(), [])
        self._texts[file] = text
        return self._replace(file.resolve(), asked)

    def set_functions(self, arguments: Arguments) -> Json:
        wanted = arguments.each("breakpoints")
        asked = [EditorPoint("function breakpoint", *_options(one), one.text("name").strip()) for one in wanted]
        return self._replace("functions", asked)

    def set_data(self, arguments: Arguments) -> Json:
        asked = []
        for one in arguments.each("breakpoints"):
            is_on_reads = one.text("accessType", "write") != "write"
            asked.append(EditorPoint(_DATA, *_options(one), one.text("dataId").strip(), is_on_reads=is_on_reads))
        return self._replace("data", asked)

    def set_instructions(self, arguments: Arguments) -> Json:
        asked = []
        for one in arguments.each("breakpoints"):
            segment, offset = divmod(address_of(one, "instructionReference"), 16)
            asked.append(EditorPoint("instruction breakpoint", *_options(one), f"*{segment}:{offset}"))
        return self._replace("instructions", asked)

    def asked_for(self, point: Point) -> EditorPoint | None:
        """Return the editor's breakpoint behind a point, or None for one that was set in the debug console."""
        return next((one for one in self._all() if one.point is point), None)

    def detach(self) -> None:
        for one in self._all():
            self._unbind(one)
        self._debugger = None

    def attach(self, debugger: Debugger) -> None:
        """Find each breakpoint in a new build, and tell the editor where it is."""
        self._debugger = debugger
        for described in self._bind_and_describe(self._all()):
            self._editor.tell("breakpoint", reason="changed", breakpoint=described)

    def _all(self) -> list[EditorPoint]:
        return [one for group in self._groups.values() for one in group]

    def _replace(self, group: Path | str, asked: list[EditorPoint]) -> Json:
        """Replace a group of breakpoints. The editor sends them all when one changes, so the rest keep their counts."""
        old = self._groups.get(group, [])
        new = self._groups[group] = [old.pop(old.index(one)) if one in old else one for one in asked]
        for one in old:
            self._unbind(one)
        for one in new:
            one.id = one.id or next(self._ids)
        return {"breakpoints": self._bind_and_describe(new)}

    def _is_bound(self, one: EditorPoint) -> bool:
        """Return whether the breakpoint still has its point, which `delete` in the debug console may have taken."""
        return bool(self._debugger and one.point in self._debugger.points)

    def _unbind(self, one: EditorPoint) -> None:
        if self._debugger and one.point and self._is_bound(one):
            self._debugger.points.remove(one.point)
        one.point = None

    def _bind_and_describe(self, group: list[EditorPoint]) -> list[Json]:
        if not self._debugger:
            return [self._unverified(one, "pending", "No program is launched yet.") for one in group]
        versions = SourceVersions(self._debugger.source_map, self._texts)
        for one in group:
            if not self._is_bound(one):
                _bind(one, self._debugger, versions)
        return [self._describe(one, self._debugger, versions) for one in group]

    def _describe(self, one: EditorPoint, debugger: Debugger, versions: SourceVersions) -> Json:
        if not one.point:
            return self._unverified(one, "failed", one.problem)
        described: Json = {"id": one.id, "verified": True}
        if one.point.addresses:
            address = one.point.addresses[0]
            described["instructionReference"] = reference_to(address)
            if line := debugger.source_map.line_at(address):
                described |= self._editor.place(one.file or line.file, versions.saved_number(line))
        return described

    def _unverified(self, one: EditorPoint, reason: str, message: str) -> Json:
        place = self._editor.place(one.file, one.line) if one.file else {}
        return {"id": one.id, "verified": False, "reason": reason, "message": message, **place}


def _options(wanted: Arguments) -> tuple[str, str, str]:
    return wanted.text("condition", "").strip(), wanted.text("hitCondition", "").strip(), wanted.text("logMessage", "")


def _bind(one: EditorPoint, debugger: Debugger, versions: SourceVersions) -> None:
    one.point = None
    if one.is_on_reads:
        one.problem = "only writes can be watched"
        return
    try:
        where = versions.built_place(one.file, one.line) if one.file else one.where
        one.point = debugger.add_point(where, one.condition, one.reason == _DATA, hits=one.hits, message=one.message)
    except UserError as error:
        one.problem = str(error)
