"""Moves through the program by lines, instructions and routines, forwards and backwards."""

from enum import Enum
from itertools import islice
from typing import NamedTuple

from emu.debug.breakpoint_hooks import Goals, Hit
from emu.debug.disassembly import decode_at
from emu.debug.execution import Edge, Execution, Halt
from emu.debug.places import is_same_line, line_start
from emu.errors import UserError
from emu.replay.call_stack import INTERRUPT_FRAME, Role, StackItem
from emu.replay.unwinder import open_frames
from emu.toolchain.sourcemap import Line
from emu.x86 import flow
from emu.x86.decode import decode

_LONGEST_HANDLER = 5_000  # instructions to search for an `iret`
_LINES_AFTER_A_LOOP = 100  # where `until` expects to come out


class Stride(Enum):
    """How far one step goes."""

    INSTRUCTION = False, False
    INSTRUCTION_OVER_CALLS = False, True
    LINE = True, False
    LINE_OVER_CALLS = True, True

    def __init__(self, by_line: bool, over_calls: bool) -> None:
        self.by_line, self.over_calls = by_line, over_calls


class _Step(NamedTuple):
    stride: Stride
    start: int  # ticks
    end: int


class Stepper(Execution):
    """The part of the debugger that knows lines and calls. It turns each step into goals for `Execution` to run to."""

    def _attach(self) -> None:
        super()._attach()
        self._trail: list[_Step] = []  # steps taken, so that each can be undone exactly

    def innermost_frame(self) -> StackItem | None:
        """Return the frame of the call or interrupt that led to the running routine, if there is one."""
        return next(open_frames(self.machine), None)

    def step(self, stride: Stride) -> Halt:
        """Run one line or instruction. A library routine, a `rep` and a passing interrupt are part of one step."""
        self._leave_this_stop()
        start, line = self.tick, self.line
        halt = self._step_instruction(stride)
        while not halt and stride.by_line and line and self._is_mid_line(line):
            halt = self._step_instruction(stride)
        if isinstance(halt, Hit) and halt.is_watch:
            self._leave_host_code(unhindered=True)
        if self.tick > start:
            self._trail.append(_Step(stride, start, self.tick))
        return halt or self.breakpoint_here()

    def _is_mid_line(self, line: Line) -> bool:
        """Return whether the machine is still in this line's macro, or in code that has no source."""
        return not self.line or (is_same_line(self.line, line) and not self._is_at_start_of_line())

    def _step_instruction(self, stride: Stride) -> Halt:
        """Run one instruction, and then on through any `rep`, interrupt or call that belongs to the same step."""
        regs, memory, before = self.regs, self.machine.memory, self.regs.copy()
        following = decode_at(self.machine, before.pc).end
        is_call, in_service = flow.is_call(decode(memory, before.pc)), self.machine.pic.in_service
        halt = self.resume(until_tick=self.tick + 1)
        if halt:
            return halt
        interrupted = self.machine.pic.in_service & ~in_service
        entered = is_call or (regs.sp == before.sp - INTERRUPT_FRAME and regs.pc != following)
        if interrupted and stride is not Stride.INSTRUCTION:
            return self.resume(self._return_goal(before.pc, before.stack_top)) or self._step_instruction(stride)
        if not interrupted and (regs.pc == before.pc and decode(memory, regs.pc).repeat):
            return self.resume({following: lambda: True})
        if not interrupted and entered and self._steps_over(stride):
            return self.resume(self._return_goal(following, before.stack_top))
        return self._leave_host_code()

    def _steps_over(self, stride: Stride) -> bool:
        """Return whether the routine that has just been entered is to count as one step."""
        lacks_source = stride.by_line and bool(self.source_map.lines) and not self.line
        return stride.over_calls or lacks_source or self.machine.in_host_code(self.regs.pc)

    def _return_goal(self, address: int, stack_top: int) -> Goals:
        """Return a goal at an address, which is passed while the stack is deeper, as in a recursive call."""
        return {address: lambda: self.regs.stack_top >= stack_top}

    def finish(self) -> Halt:
        """Run until this routine has returned. In an interrupt handler, run to its `iret` first."""
        frame = self.innermost_frame()
        if not frame:
            raise UserError("there is no caller to return to")
        return self._run_to(self._iret_goals() if frame.role is Role.INTERRUPT else {})

    def _iret_goals(self) -> Goals:
        """Return a goal at each `iret` of the running handler, since one that switches tasks may never return."""
        machine = self.machine

        def depth() -> int:
            return sum(frame.role is Role.INTERRUPT for frame in open_frames(machine))

        start, own_depth = self.regs.pc, depth()
        code = flow.reachable(machine.memory, [start], lambda address: not machine.in_host_code(address))
        irets = (one.address for one in islice(code, _LONGEST_HANDLER) if one.mnemonic == "iret")
        return {address: lambda: depth() <= own_depth for address in irets if address != start}

    def until(self, addresses: tuple[int, ...]) -> Halt:
        """Run to one of the addresses, or until this routine returns."""
        return self._run_to(dict.fromkeys(addresses, lambda: True))

    def leave_loop(self) -> Halt:
        """Step over calls. If that jumps back, run on to a later line, or until this routine returns."""
        start, stack_pointer = self.regs.pc, self.regs.sp
        is_return = flow.is_return(decode(self.machine.memory, start))
        if (halt := self.step(Stride.LINE_OVER_CALLS)) or self.regs.pc > start or is_return:
            return halt
        later = [line.address for line in self.source_map.lines if line.address > start and not line.is_data]
        later = later[:_LINES_AFTER_A_LOOP] or [decode_at(self.machine, start).end]
        return self._run_to(dict.fromkeys(later, lambda: bool(self.regs.sp >= stack_pointer)))

    def _run_to(self, goals: Goals) -> Halt:
        """Run to one of the goals, or until this routine returns."""
        if (frame := self.innermost_frame()) and frame.returns_to:
            goals = self._return_goal(frame.returns_to, frame.end) | goals
        self._leave_this_stop()
        return self.resume(goals) or self._leave_host_code() or self.breakpoint_here()

    # Backwards

    def finish_back(self) -> Halt:
        """Go back to the call of this routine, or to just before the interrupt that it is handling."""
        frame = next((frame for frame in open_frames(self.machine) if frame.pushed_by or frame.handler), None)
        if frame and frame.role is Role.CALL and frame.pushed_by:
            return self._rewind(self._return_goal(frame.pushed_by, frame.end), self.points)
        if not (frame and frame.handler):
            raise UserError("there is no call to go back to")
        is_at_entry = (self.regs.pc, self.regs.stack_top) == (frame.handler, frame.slot)
        if not is_at_entry and (halt := self._rewind(self._return_goal(frame.handler, frame.slot), self.points)):
            return halt
        self.history.go_to(self.tick - 1)
        self._back_out_of_host_code()
        return None

    def last_stride(self) -> Stride | None:
        """Return the kind of step that led to the present moment, or None if it was reached in some other way."""
        while self._trail and self._trail[-1].end > self.tick:
            self._trail.pop()
        return self._trail[-1].stride if self._trail and self._trail[-1].end == self.tick else None

    def step_back(self, stride: Stride) -> Halt:
        """Undo one line or instruction."""
        if stride is self.last_stride() and self._trail[-1].start >= self.history.start:
            self.history.go_to(self._trail.pop().start)
            return None
        halt = self._unstep_instruction(stride)
        while not halt and stride.by_line and not self._is_at_start_of_line():
            halt = self.repeat(lambda: self._unstep_instruction(stride))
        return halt

    def _is_at_start_of_line(self) -> bool:
        """Return whether a line starts here. With no source at all, each instruction is a line."""
        return line_start(self.source_map, self.line) == self.regs.pc if self.line else not self.source_map.lines

    def _unstep_instruction(self, stride: Stride) -> Halt:
        """Undo one instruction, with any `rep` or call that belongs to the same step."""
        machine, regs, after, now = self.machine, self.regs, self.regs.copy(), self.tick
        if now <= self.history.start:
            return Edge.START_OF_HISTORY
        self.history.go_to(now - 1)
        call = flow.call_before(machine.memory, after.pc)
        if call is not None and flow.is_return(decode(machine.memory, regs.pc)) and self._steps_over(stride):
            at_call = self._return_goal(call, regs.stack_top + 2)  # not the SP after the return, which a `ret 4` raises
            return self._rewind(at_call, self.points if stride.over_calls else [])
        if decode(machine.memory, regs.pc).repeat:
            address = regs.pc
            self.history.replay_to(now)
            return self._rewind({address: lambda: True}, [])
        self._back_out_of_host_code()
        return None
