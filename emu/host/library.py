"""Runs library routines in Python, which the guest calls like its own and which may call the guest back.

Each is a stub of `int3; ret` in the program's code segment. A routine that needs the guest's help returns a
*continuation*: a tuple of guest calls and further Python steps, each of which may return a continuation in turn.
Continuations are immutable, so, unlike generators, they can be saved in a checkpoint at any depth. The guest's stack
holds one return address for each call, and Python never recurses.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from emu.findings import Fault, Kind
from emu.pc.device import Device
from emu.pc.guards import stack_overflow
from emu.pc.machine import Machine
from emu.reference.services import Value
from emu.toolchain.module import Module, Segment, Symbol
from emu.x86.conventions import NEAR, Convention
from emu.x86.decode import INT3, RET

STUB = bytes([INT3, RET])
RESUME = "..resume"  # the stub that callbacks return to

_MAX_DEPTH = 0x4000  # more callbacks than a whole segment of stack can hold
_STEP_WORK = 50  # see `Machine.charge`; a routine that does much charges for that itself


class Call(NamedTuple):
    """A step that calls the guest's routine of this name, with these registers set."""

    name: str
    inputs: tuple[tuple[str, int], ...] = ()


def call(name: str, **inputs: int) -> Call:
    """Return the step that calls the guest's routine `name`, with these values in registers."""
    return Call(name, tuple(inputs.items()))


Step = Call | Callable[[Any], "Continuation | None"]
Continuation = tuple[Step, ...]


class HostRoutine(NamedTuple):
    """A routine that is written in Python."""

    name: str
    body: Callable[[Any], Continuation | None]
    outputs: tuple[str, ...] = ()  # of a routine that calls back; every other register is put back
    convention: Convention = NEAR  # one that calls back must be near, with nothing on the stack
    arguments: tuple[Value, ...] = ()  # those that the checks look at, as they do at a service's


class _WaitingCall(NamedTuple):
    """A host routine that is waiting for the guest to return from a callback."""

    routine: HostRoutine
    stack_segment: int
    stack_pointer: int
    depth: int
    saved: bytes
    continuation: Continuation
    caller: "_WaitingCall | None"


def add_stubs(module: Module, segment: Segment, names: Iterable[str]) -> None:
    """Add a stub for each name to the segment. A program with a library needs one for RESUME too."""
    for name in names:
        module.publics[name] = Symbol(segment, len(segment.data))
        segment.data += STUB


class Library(Device):
    """Serves the guest's calls of host routines. Each routine's body and steps are called with `context`."""

    unsaved = ("routines", "context", "direct", "_callees")

    def __init__(self, machine: Machine, context: object, callees: Mapping[str, int]) -> None:
        super().__init__(machine)
        self.calls: dict[str, int] = {}
        self.names: dict[int, str] = {}  # by the address served
        self.routines: dict[int, HostRoutine] = {}  # likewise; all that have ever been served
        self.context = context
        # By name, the callbacks to make without the CPU, which is quicker. None of them may call back in turn.
        self.direct: dict[str, HostRoutine] = {}
        self._callees = callees  # name -> offset in the code segment
        self._frame: _WaitingCall | None = None
        self.swapped: dict[int, int] = {}  # by address, the first byte of each routine that is swapped out
        self._resume = machine.program.source_map.labels[RESUME]
        machine.traps[self._resume.address] = self._on_resume

    def serve(self, address: int, routine: HostRoutine) -> None:
        """Run `routine` whenever the guest reaches the `int3` at `address`."""
        regs, body, context, name = self.regs, routine.body, self.context, routine.name
        is_near, is_stub = routine.convention == NEAR, address not in self.swapped

        def enter() -> None:
            try:
                continuation = body(context)
            except Fault:  # a call that is refused counts, but not one that waits, since that is made again
                self.calls[name] = self.calls.get(name, 0) + 1
                raise
            self.calls[name] = self.calls.get(name, 0) + 1
            if not is_near:
                self._return(routine.convention)
            elif not is_stub:  # no `ret` follows the `int3`, so RESUME lends its own, where that is in reach
                if continuation or regs.cs == self._resume.segment:
                    regs.ip = self._resume.offset + 1
                else:
                    self._return(NEAR)
            if continuation:
                self._follow(routine, bytes(regs), continuation)

        self.machine.traps[address] = enter
        self.names[address], self.routines[address] = name, routine

    def swap_in(self, address: int, routine: HostRoutine) -> None:
        """Serve calls of the program's own routine. Only one byte is patched, so this is safe even while it runs."""
        self.swapped.setdefault(address, self.memory[address])
        self.cpu.write(address, bytes([INT3]))
        self.serve(address, routine)

    def swap_out(self, address: int) -> None:
        """Undo `swap_in`."""
        if address in self.swapped:
            self.cpu.write(address, bytes([self.swapped.pop(address)]))
            del self.machine.traps[address]

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a checkpoint. Its swaps' bytes come back with the memory, but their traps must be set again."""
        before = self.swapped
        super().restore(state)
        for address in before.keys() - self.swapped.keys():
            del self.machine.traps[address]
        for address in self.swapped.keys() - before.keys():
            self.serve(address, self.routines[address])

    def _return(self, convention: Convention) -> None:
        """Return to the caller, where the plain `ret` of a stub will not do."""
        self.regs.ip = self.machine.pop()
        if convention.far:
            self.regs.cs = self.machine.pop()
        self.regs.sp += convention.popped

    def frames(self) -> Iterable[tuple[str, int]]:
        """Yield the name and SP of each routine that is waiting for a callback, the innermost first."""
        frame = self._frame
        while frame:
            yield frame.routine.name, frame.stack_pointer
            frame = frame.caller

    def _on_resume(self) -> None:
        """Go on with the routine whose callback has just returned."""
        frame, stack_pointer = self._frame, self.regs.sp
        while frame and frame.stack_pointer < stack_pointer and frame.caller:
            frame = frame.caller  # the guest has unwound past these
        if not frame or frame.stack_pointer != stack_pointer:
            raise Fault(Kind.BAD_RETURN, "bad return: a routine came back to the library with SP changed")
        self._frame = frame.caller
        self._follow(frame.routine, frame.saved, frame.continuation)

    def _await_callback(self, routine: HostRoutine, saved: bytes, continuation: Continuation) -> None:
        """Note what a routine has left to do, for when the callback that it is about to make returns."""
        regs, caller = self.regs, self._frame
        while caller and caller.stack_segment == regs.ss and caller.stack_pointer <= regs.sp:
            caller = caller.caller  # the guest jumped out of its callback, and has reused that stack
        depth = caller.depth + 1 if caller else 1
        if depth > _MAX_DEPTH:
            raise stack_overflow()
        self._frame = _WaitingCall(routine, regs.ss, regs.sp, depth, saved, continuation, caller)

    def _follow(self, routine: HostRoutine, saved: bytes, continuation: Continuation) -> None:
        """Take the continuation's steps up to its next callback. At its end, put the `saved` registers back."""
        machine, regs, context, calls = self.machine, self.regs, self.context, self.calls
        while continuation:
            machine.work += _STEP_WORK  # `Machine.interrupt` then ends the slice, if that is due
            step, continuation = continuation[0], continuation[1:]
            if isinstance(step, Call):
                for register, value in step.inputs:
                    setattr(regs, register, value)
                if callee := self.direct.get(step.name):
                    calls[callee.name] = calls.get(callee.name, 0) + 1
                    callee.body(context)
                    continue
                self._await_callback(routine, saved, continuation)
                machine.push(self._resume.offset, self._callees[step.name])  # the stub's `ret` makes the call
                return
            continuation = (step(context) or ()) + continuation
        before = type(regs).from_buffer_copy(saved)
        for register in routine.outputs:
            setattr(before, register, getattr(regs, register))
        before.ip = regs.ip
        regs.load(before)


def library_of(machine: Machine) -> Library | None:
    return next((device for device in machine.devices if isinstance(device, Library)), None)
