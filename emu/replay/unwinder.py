"""Finds the frame of each call and interrupt that is under way.

The `CallStack` has recorded most of them. The rest are found by scanning the stack, as a debugger must where there are
no frame pointers. A word counts as a return address if a `call` comes just before the place that it points to, and if
the routine which that call enters can reach the code that is running inside it.
"""

from collections.abc import Iterator
from functools import cache

from emu.host.library import RESUME
from emu.pc.machine import Machine
from emu.replay.call_stack import CallStack, Role, StackItem
from emu.x86 import flow
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import decode

_UNKNOWN_STACK_DEPTH = 512  # bytes to scan of a stack that the program has set up itself
_LONGEST_ROUTINE = 2_000  # instructions
_CALL_SIZES = {"call": 2, "callf": 4}  # the bytes that each pushes


def open_frames(machine: Machine) -> Iterator[StackItem]:
    """Yield the frame of each call and interrupt that is under way, the innermost first."""
    return _Unwinder(machine).frames()


def place_in_caller(frame: StackItem) -> int | None:
    """Return the address of the `call` or `int`, or of the instruction that was interrupted. None is the library."""
    return frame.returns_to if frame.role is Role.INTERRUPT and frame.pushed_by is None else frame.pushed_by


class _Unwinder:
    """Walks the stack from SP upwards. Each frame that it meets takes it out of one routine, and into its caller."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._source_map = machine, machine.program.source_map
        resume = self._source_map.labels.get(RESUME)
        self._resume = resume.address if resume else None  # where a routine returns to if the library has called it
        # The instruction under way in the routine that the walk has got to, and that routine's segment
        self._place: int | None = machine.regs.pc
        self._code_segment = machine.regs.cs
        # A deep stack holds the same few addresses over and over.
        self._call_before, self._body = cache(self._find_call_before), cache(self._find_body)

    def frames(self) -> Iterator[StackItem]:
        """Yield the recorded frames, and those that a scan finds in the gaps between the recorded items."""
        scanned_to = self._machine.regs.stack_top
        for item in self._known_items():
            yield from self._scan(scanned_to, item.slot)
            scanned_to = item.end
            if item.role is Role.INTERRUPT and not self._is_being_handled(item):
                scanned_to = item.slot
            elif item.returns_to and (item.returns_to == self._resume or place_in_caller(item)):
                yield self._leave(item)
        yield from self._scan(scanned_to, self._stack_end())

    def _known_items(self) -> Iterator[StackItem]:
        """Yield the recorded items that need no scan: frames, locals, and pushes of a known value."""
        for record in self._machine.devices:
            if isinstance(record, CallStack) and (top := record.surviving_top(self._machine.regs.stack_top)):
                # A return address that was popped may have been pushed again, so that push is scanned too.
                popped = record.removal and record.removal.frame.value
                for item in top.and_below():
                    if item.role is not Role.PUSH or item.value not in (None, popped):
                        yield item

    def _stack_end(self) -> int:
        """Return the address at which the stack is empty. For one that the program set up, this is a guess."""
        regs, (segment, top) = self._machine.regs, self._machine.program.stack
        top = top or SEGMENT_SIZE
        if regs.ss != segment or regs.sp > top:
            top = min(regs.sp + _UNKNOWN_STACK_DEPTH, SEGMENT_SIZE)
        return linear(regs.ss, top)

    def _leave(self, frame: StackItem) -> StackItem:
        """Move on to the routine that a frame returns to, and return the frame."""
        self._place = place_in_caller(frame)
        if frame.size > 2:  # a far call or an interrupt, which saved CS
            self._code_segment = self._machine.cpu.word(frame.slot + 2)
        return frame

    def _is_being_handled(self, interrupt: StackItem) -> bool:
        """Return False for an interrupt that ended untraced, and whose old frame lies among some routine's locals."""
        machine = self._machine
        assert interrupt.handler is not None and interrupt.vector is not None
        if not machine.in_host_code(interrupt.handler):
            return self._reaches(interrupt.handler)
        return machine.pic.is_serving(interrupt.vector) or machine.in_host_code(self._place or 0)

    def _scan(self, start: int, stop: int) -> Iterator[StackItem]:
        """Yield a frame for each word in a part of the stack that passes for a near or a far return address."""
        cpu, memory = self._machine.cpu, self._machine.memory
        for slot in range(start, stop - 1, 2):
            near = linear(self._code_segment, cpu.word(slot))
            if near == self._resume:
                yield self._leave(StackItem(slot, 2, Role.CALL, None, returns_to=near))
                continue
            for size, address in ((2, near), (4, cpu.far_target(slot))):
                call = self._call_before(address, size)
                if call is not None and self._reaches(flow.call_target(memory, call)):
                    yield self._leave(StackItem(slot, size, Role.CALL, call, returns_to=address))
                    break

    def _find_call_before(self, address: int, size: int) -> int | None:
        """Return the address of the `call` that would push a return address of this value and size, if there is one."""
        memory, line = self._machine.memory, self._source_map.line_at(address - 1)
        call = flow.call_before(memory, address)
        if call is None or _CALL_SIZES[decode(memory, call).mnemonic] != size:
            return None
        if not line:
            return call
        # Those bytes may be data, or the end of another instruction.
        ends = (instruction.end for instruction in flow.straight_line(memory, line.address, line.end))
        return call if not line.is_data and address in ends else None

    def _reaches(self, routine: int | None) -> bool:
        """Return whether the walk might be inside the routine that starts at an address. When in doubt, it might."""
        if routine is None or self._place is None or self._machine.in_host_code(self._place):
            return True
        body = self._body(routine)
        return body is None or self._place in body

    def _find_body(self, start: int) -> set[int] | None:
        """Return the addresses that a routine can reach without a call, or None if it might go anywhere."""
        body, previous = set[int](), ""
        for instruction in flow.reachable(self._machine.memory, [start], lambda _: True):
            body.add(instruction.address)
            is_indirect = instruction.mnemonic == "jmp" and flow.branch_target(instruction) is None
            jumps_by_return = (previous, instruction.mnemonic) == ("push", "ret")
            line = self._source_map.line_at(instruction.address)
            has_text_after_call = previous == "call" and line and line.is_data
            if is_indirect or jumps_by_return or has_text_after_call or len(body) >= _LONGEST_ROUTINE:
                return None
            previous = instruction.mnemonic
        return body
