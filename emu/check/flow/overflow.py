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
    items = [item for item in stack.items() if item.pushed_by and tracer.machine.in_own_code(item.pushed_by)]
    calls = Counter(item.pushed_by for item in items if item.role is Role.CALL)
    counts = Counter(item.pushed_by for item in items)
    # A recursion pushes as often as it calls. Its call is the line to name, so a call counts three times.
    address = max(counts, key=lambda one: counts[one] + 2 * calls[one], default=None)
    count = counts[address]
    if address is None or count < _REPEATS:
        address, wording, hint = tracer.instruction.address, "the stack is full", "Give the stack more room."
    elif address in calls:
        target = call_target(tracer.machine.memory, address)
        name = target and tracer.source.map.name(target)
        wording = f"this call{f' of {name}' if name else ''} was made {count:,} times without returning"
        hint = "A routine must end with `ret`, and a recursion needs a case that stops it and room for its depth."
    else:
        wording = f"this line added to the stack {count:,} times, with nothing taken off"
        hint = "Check that the loop around it ends, and that whatever it pushes is popped."
    return Finding(Kind.STACK_OVERFLOW, f"stack overflow: {wording}", hint, address, tracer.tick)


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
