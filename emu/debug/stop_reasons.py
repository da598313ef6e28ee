"""Says in words why the program stopped."""

from emu.debug.breakpoint_hooks import Hit
from emu.debug.breakpoints import Point
from emu.debug.calls import Unfinished
from emu.debug.debugger import Debugger
from emu.debug.execution import Edge, Halt
from emu.debug.guest_memory import cell_text
from emu.debug.value_formats import value_text
from emu.findings import Finding
from emu.pc.machine import Stop
from emu.pc.scripted_input import A_KEY
from emu.pc.video.planes import CELL_SIZE
from emu.replay import last_write


def point_name(point: Point) -> str:
    """Return a point's kind and number, such as `Breakpoint 2`."""
    if point.message_text:
        return f"Logpoint {point.number}"
    return f"{'Watchpoint' if point.is_watch else 'Breakpoint'} {point.number}"


def point_text(debugger: Debugger, point: Point) -> str:
    """Return a point's name with its place, its condition and any message."""
    place = debugger.source_map.place(point.addresses[0]) if point.addresses else point.where
    name = debugger.source_map.name(point.addresses[0]) if point.addresses else ""
    where = f"{name} at {place}" if name and name != place else place
    condition = f" if {point.condition_text}" if point.condition_text else ""
    hits = f", at hit {point.hit_rule.text}" if point.hit_rule else ""
    message = f": {point.message_text}" if point.message_text else ""
    return f"{point_name(point)}, {where}{condition}{hits}{message}"


def describe(debugger: Debugger, halt: Halt) -> str:
    """Return why the machine has stopped where it is, or "" if it only did as it was asked."""
    if halt is Stop.PAUSED and debugger.is_at_prompt:
        return (
            "The program has stayed resident, and DOS is idle at its prompt. Only the program's handlers run now. "
            "To stop in one, type `break NAME` and `continue`."
        )
    return _describe(debugger, halt, debugger.machine.process.exit_code, debugger.regs.pc)


def describe_unfinished(debugger: Debugger, call: Unfinished) -> str:
    """Return why a routine that `call` ran did not come back."""
    if call.halt is Stop.WAITING and debugger.machine.scripted_input.awaited == A_KEY:
        return "It is waiting for a key. Give it some with `keys` before the call."
    return _describe(debugger, call.halt, call.exit_code, call.address)


def _describe(debugger: Debugger, halt: Halt, exit_code: int | None, pc: int) -> str:
    """Return a halt in words. The exit code and the place are given, since a `call` that failed has been undone."""
    match halt:
        case Finding(message=message, hint=hint, address=address):
            return f"{debugger.source_map.place(address)}: {message}\n{hint}".strip()
        case Hit(point=Point() as point):
            return point_text(debugger, point) + (_change(debugger, halt, point) if point.is_watch else "")
        case Stop.EXITED:
            return f"The program has exited with code {exit_code}."
        case Stop.WAITING if (awaited := debugger.machine.scripted_input.awaited) != A_KEY:
            return f"The program is waiting for {awaited}, where nothing is attached."
        case Stop.WAITING:
            return "The program is waiting for a key. Press some with `keys`, then `continue`."
        case Stop.INT3:
            return f"Stopped by int3 at {debugger.source_map.place(pc - 1)}."
        case Stop.PAUSED:
            return "Interrupted."
        case Edge.START_OF_HISTORY if debugger.history.dropped:
            return "This is as far back as the history goes: its oldest part was dropped to save memory."
        case Edge.START_OF_HISTORY:
            return "This is the start of the program."
    return ""


def _change(debugger: Debugger, hit: Hit, point: Point) -> str:
    """Describe the write that a watchpoint met. Of a long variable, only the first byte that differs is told."""
    span, element = point.span, ""

    def text(subject: str | int, data: bytes) -> str:
        return value_text(debugger.course, subject, int.from_bytes(data, "little"), len(data) or 2)

    if not span or len(hit.old) == len(span) <= 4:
        before, after = (text(span.start if span else point.where.lower(), data) for data in (hit.old, hit.new))
    else:
        index = next(index for index, (old, new) in enumerate(zip(hit.old, hit.new, strict=True)) if old != new)
        if len(hit.old) == len(span):
            before, after = (text(span[index], data[index : index + 1]) for data in (hit.old, hit.new))
            element = f" ([{debugger.source_map.name(span[index])}])"
        else:
            before, after = (cell_text(data[index - index % CELL_SIZE :]) for data in (hit.old, hit.new))
    routine, address = last_write.actor_at(debugger.history, hit.tick)
    return f"{element}, written by {routine} at {debugger.source_map.place(address)}\n  old: {before}\n  new: {after}"
