"""A stop, in the protocol's terms: why it came, and the calls that are under way."""

from functools import cached_property

from emu.debug.breakpoint_hooks import Hit
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.editor import THREAD, Editor
from emu.debug.dap.editor_points import EditorPoints
from emu.debug.dap.memory_requests import reference_to
from emu.debug.debugger import Debugger
from emu.debug.execution import Edge, Halt
from emu.debug.stop_reasons import describe
from emu.errors import UserError
from emu.findings import Fault, Finding
from emu.pc.machine import Stop
from emu.replay.backtrace import StackFrame, backtrace


class Stopped:
    def __init__(self, debugger: Debugger, editor: Editor, halt: Halt) -> None:
        self._debugger, self._editor, self._halt = debugger, editor, halt
        self.finding = halt if isinstance(halt, Finding) else None

    def announce(self, points: EditorPoints, usual_reason: str) -> None:
        halt, editor = self._halt, self._editor
        body: Json = {"reason": usual_reason, "threadId": THREAD, "allThreadsStopped": True}
        text = describe(self._debugger, halt)
        match halt:
            case Finding():
                body |= {"reason": "exception", "description": halt.message, "text": text}
                editor.say(text, "stderr", **self._place(halt.address))
            case Hit(point=point) if point:
                body["reason"] = "data breakpoint" if halt.is_watch else "breakpoint"
                if asked := points.asked_for(point):
                    body |= {"reason": asked.reason, "hitBreakpointIds": [asked.id]}
                if halt.is_watch:
                    editor.say(text)
            case Stop.PAUSED:
                body["reason"] = "pause"
                if self._debugger.is_at_prompt:
                    editor.say(text)
            case Stop.WAITING:
                awaited = self._debugger.machine.scripted_input.awaited
                body |= {"reason": "pause", "description": f"Waiting for {awaited}", "text": text}
                editor.say(f"{self._debugger.course.news()}\n{text}".strip())
            case Stop.INT3:
                body |= {"reason": "breakpoint", "description": "Paused on int3", "text": text}
            case Edge.START_OF_HISTORY:
                body |= {"reason": "entry", "text": text}
                editor.say(text)
        editor.tell("stopped", **body)

    def exception_info(self) -> Json:
        finding = self.finding
        if not finding:
            raise UserError("the program has not stopped at a finding or a crash")
        return {
            "exceptionId": finding.kind,
            "description": f"{finding.message}\n{finding.hint}".strip(),
            "breakMode": "unhandled" if isinstance(finding, Fault) else "always",
            "details": {"message": finding.message, "typeName": finding.kind},
        }

    @cached_property
    def frames(self) -> list[StackFrame]:
        """The backtrace. If a finding's cause is an earlier line than the machine is at, that line goes on top."""
        debugger, source_map = self._debugger, self._debugger.source_map
        frames = backtrace(debugger.machine)
        frames = frames or [StackFrame(source_map.place(debugger.regs.pc), debugger.regs.pc)]
        cause = source_map.line_at(self.finding.address) if self.finding else None
        if cause and (frames[0].address is None or source_map.line_at(frames[0].address) != cause):
            return [StackFrame("The cause", cause.address), *frames]
        return frames

    def forget_frames(self) -> None:
        vars(self).pop("frames", None)

    def stack_trace(self, arguments: Arguments) -> Json:
        first, levels = arguments.count("startFrame", 0), arguments.count("levels", 0)
        numbered = list(enumerate(self.frames, 1))[first:]
        shown = [self._frame(*pair) for pair in numbered[: levels or None]]
        return {"stackFrames": shown, "totalFrames": len(self.frames)}

    def _frame(self, number: int, frame: StackFrame) -> Json:
        described = {"id": number, "name": frame.title, "line": 0, "column": 0}
        if frame.address is None:
            return described | {"presentationHint": "subtle"}
        return described | {"instructionPointerReference": reference_to(frame.address)} | self._place(frame.address)

    def _place(self, address: int) -> Json:
        line = self._debugger.source_map.line_at(address)
        return self._editor.place(line.file, line.number) | {"column": self._editor.first_column} if line else {}
