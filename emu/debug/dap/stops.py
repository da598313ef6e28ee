"""Tells the editor of a stop, in the protocol's terms: why it came, and which calls are under way."""

from typing import NamedTuple

from emu.debug.breakpoint_hooks import Hit
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.editor import THREAD, Editor
from emu.debug.dap.editor_breakpoints import EditorBreakpoints
from emu.debug.dap.memory_requests import reference_to
from emu.debug.debugger import Debugger
from emu.debug.execution import Edge, Halt
from emu.debug.stop_reasons import describe
from emu.errors import UserError
from emu.findings import Fault, Finding
from emu.pc.machine import Stop
from emu.replay.backtrace import StackFrame, backtrace
from emu.run.final_state import final_state, shows_nothing
from emu.run.report import file_notes, port_notes, speaker_notes

_CRASH_STATUS = 1


class Stopped(NamedTuple):
    """A program that has stopped, and the reason."""

    debugger: Debugger
    halt: Halt

    def frames(self) -> list[StackFrame]:
        """Return the backtrace. If a finding's cause is an earlier line than the machine is at, that goes on top."""
        source_map, pc = self.debugger.source_map, self.debugger.regs.pc
        frames = backtrace(self.debugger.machine) or [StackFrame(source_map.place(pc), pc)]
        cause = source_map.line_at(self.halt.address) if isinstance(self.halt, Finding) else None
        if cause and (frames[0].address is None or source_map.line_at(frames[0].address) != cause):
            return [StackFrame("The cause", cause.address), *frames]
        return frames


def announce(stop: Stopped, editor: Editor, breakpoints: EditorBreakpoints, usual_reason: str) -> None:
    """Send the `stopped` event, with a line in the Debug Console if the editor would not show why."""
    debugger, halt = stop
    body: Json = {"reason": usual_reason, "threadId": THREAD, "allThreadsStopped": True}
    text = describe(debugger, halt)
    match halt:
        case Finding():
            body |= {"reason": "exception", "description": halt.message, "text": text}
            editor.say(text, "stderr", **_place(debugger, editor, halt.address))
        case Hit(point=point) if point:
            body["reason"] = "data breakpoint" if halt.is_watch else "breakpoint"
            if asked := breakpoints.asked_for(point):
                body |= {"reason": asked.reason, "hitBreakpointIds": [asked.id]}
            if halt.is_watch:
                editor.say(text)
        case Stop.PAUSED:
            body["reason"] = "pause"
            if debugger.is_at_prompt:
                editor.say(text)
        case Stop.WAITING:
            awaited = debugger.machine.scripted_input.awaited
            body |= {"reason": "pause", "description": f"Waiting for {awaited}", "text": text}
            editor.say(f"{debugger.course.news()}\n{text}".strip())
        case Stop.INT3:
            body |= {"reason": "breakpoint", "description": "Paused on int3", "text": text}
        case Edge.START_OF_HISTORY:
            body |= {"reason": "entry", "text": text}
            editor.say(text)
    editor.tell("stopped", **body)


def announce_ending(stop: Stopped, editor: Editor, lists_findings: bool) -> None:
    """Say in the Debug Console what `mousetrap run` would say at the end, and send `exited` and `terminated`."""
    debugger, machine, runner = stop.debugger, stop.debugger.machine, stop.debugger.runner
    if lists_findings:
        debugger.inspector.resolve(has_ended=True)
        for finding in debugger.inspector.findings:
            editor.say(describe(debugger, finding), "stderr", **_place(debugger, editor, finding.address))
    if news := debugger.course.news():
        editor.say(news)
    elif stop.halt is Stop.EXITED and shows_nothing(machine):
        editor.say(final_state(debugger.history))
    files = file_notes(machine.drive, are_saved=False, is_mounted=bool(runner.mount))
    for note in (*files, *speaker_notes(machine.speaker, was_heard=bool(runner.player)), *port_notes(machine)):
        editor.say(note)
    editor.say(describe(*stop))
    editor.tell("exited", exitCode=_CRASH_STATUS if machine.process.exit_code is None else machine.process.exit_code)
    editor.tell("terminated")


def exception_info(stop: Stopped) -> Json:
    """Answer `exceptionInfo`. A finding or a crash is what the protocol calls an exception."""
    finding = stop.halt
    if not isinstance(finding, Finding):
        raise UserError("the program has not stopped at a finding or a crash")
    return {
        "exceptionId": finding.kind,
        "description": f"{finding.message}\n{finding.hint}".strip(),
        "breakMode": "unhandled" if isinstance(finding, Fault) else "always",
        "details": {"message": finding.message, "typeName": finding.kind},
    }


def stack_trace(stop: Stopped, editor: Editor, arguments: Arguments) -> Json:
    """Answer `stackTrace`. A frame's ID is its place in the backtrace, from 1."""
    frames, first, levels = stop.frames(), arguments.count("startFrame", 0), arguments.count("levels", 0)
    shown = []
    for number, frame in enumerate(frames[first:][: levels or None], first + 1):
        described: Json = {"id": number, "name": frame.title, "line": 0, "column": 0}
        if frame.address is None:
            described["presentationHint"] = "subtle"
        else:
            described["instructionPointerReference"] = reference_to(frame.address)
            described |= _place(stop.debugger, editor, frame.address)
        shown.append(described)
    return {"stackFrames": shown, "totalFrames": len(frames)}


def _place(debugger: Debugger, editor: Editor, address: int) -> Json:
    line = debugger.source_map.line_at(address)
    return editor.place(line.file, line.number) | {"column": editor.first_column} if line else {}
