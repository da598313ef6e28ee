"""Says where a stack is full, and which line filled it."""

from collections import Counter
from itertools import pairwise

from emu.check.tracer import Tracer
from emu.findings import Finding, Kind
from emu.replay.call_stack import CallStack, Role
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Line
from emu.x86.addresses import linear
from emu.x86.flow import call_target

_SMALLEST_STACK = 8  # bytes
_REPEATS = 8  # this many items from one line are a leak or a recursion, and not a stack that is too small


def overflow_finding(tracer: Tracer, stack: CallStack) -> Finding:
    """Return the finding for a stack that is full, at the line that has put most on it."""
    items = [item for item in stack.items() if item.maker and tracer.machine.in_own_code(item.maker)]
    calls = Counter(item.maker for item in items if item.role is Role.CALL)
    makers = Counter(item.maker for item in items)
    # A recursion pushes as often as it calls, and its call is the line to name.
    maker, count = max(makers.items(), key=lambda pair: pair[1] + 2 * calls[pair[0]], default=(None, 0))
    if maker is None or count < _REPEATS:
        return tracer.finding(Kind.STACK_OVERFLOW, "stack overflow: the stack is full", "Give the stack more room.")
    if maker in calls:
        target = call_target(tracer.machine.memory, maker)
        name = target and tracer.source.map.name(target)
        wording = f"this call{f' of {name}' if name else ''} was made {count:,} times without returning"
        hint = "A routine must end with `ret`, and a recursion needs a case that stops it and room for its depth."
    else:
        wording = f"this line added to the stack {count:,} times, with nothing taken off"
        hint = "Check that the loop around it ends, and that whatever it pushes is popped."
    return Finding(Kind.STACK_OVERFLOW, f"stack overflow: {wording}", hint, maker, tracer.tick)


def stack_floors(program: Program) -> set[int]:
    """Return the addresses at which a stack would be full.

    One is the start of the program's stack. Since it may set up another, so is that of any reserved block which has
    something just before it. Each comes with the address after it, for a stack at odd addresses.
    """
    source_map = program.source_map
    floors = {linear(program.stack[0], program.stack_floor)}
    labelled = {label.address for label in source_map.labels.values()}

    def is_room(line: Line) -> bool:
        return line.is_data and any(one.reserves or one.times for one in source_map.statements(line))

    for before, line in pairwise(source_map.lines):
        is_block = before.end == line.address and line.end - line.address >= _SMALLEST_STACK and is_room(line)
        if is_block and (line.address in labelled or not is_room(before)):
            floors.add(line.address)
    return floors | {floor + 1 for floor in floors}
