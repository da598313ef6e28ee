"""Reports a `ret` that does not match its call, at the push, pop or missing `ret n` behind it.

Many such returns are meant: a jump through a table, text after a call, a switch of tasks. What might be either is
deferred, and is reported only if a crash follows.
"""

from dataclasses import replace

from emu.check.flow.frames import argument_bytes, how_to_pop
from emu.check.flow.stack import StackFollower
from emu.check.program_source import first_register
from emu.check.tracer import Tracer
from emu.check.trail import OVERLAPPING
from emu.cpu.live import CS, SP, SS
from emu.findings import Finding, Kind
from emu.replay.call_stack import Removal, Role, StackItem
from emu.x86.addresses import linear
from emu.x86.decode import Instruction, decode
from emu.x86.flow import RETURN_SIZES, branch_target, call_before, is_call, is_return

_LONGEST_INLINE_DATA = 2048  # bytes after a call that its routine skips


class ReturnChecker:
    """Judges each return that does not simply end the latest call."""

    def __init__(self, tracer: Tracer, follower: StackFollower) -> None:
        self._tracer, self._machine, self._source, self._stack = tracer, tracer.machine, tracer.source, follower.stack
        self._report, self._defer = tracer.found.emit, tracer.suspected.emit
        self._exit = linear(self._machine.program.psp_segment)  # where a .com program's last `ret` leads
        follower.odd_return.subscribe(self._on_odd_return)
        follower.skipping_caller.subscribe(self._on_return_to_outer_caller)

    def _on_odd_return(self, ret: Instruction, target: int) -> None:
        """Sort out a return to `target` by what it finds on the stack: a frame, nothing, or something else."""
        stack, words = self._stack, self._tracer.words
        slot, removal = linear(words[SS], words[SP]), stack.removal
        item = stack.top if stack.top and stack.top.slot == slot else None
        has_no_caller = stack.is_complete and not stack.top
        if not self._machine.in_own_code(ret.address):
            return
        if removal and self._is_put_back(removal.frame, target):
            stack.removal = None
        elif item and item.returns_to is not None:
            self._check_frame(ret, item, target)
        elif has_no_caller and not removal and slot == linear(*self._machine.program.stack):
            self._report(self._no_caller(ret))  # the stack is empty, wherever that happens to lead
        elif self._looks_meant(target):
            return
        elif removal and (removal.frame.slot < slot or not stack.top):  # its return address was popped
            self._report(self._removed(ret, removal, f"goes to {self._offset(target)}"))
        elif removal and removal.frame.is_outermost:  # the way back to DOS was popped, which is often harmless
            self._defer(self._removed(ret, removal, f"goes to {self._offset(target)}"))
        elif item:
            self._check_leftover(ret, item, target)
        elif has_no_caller and not self._source.may_start_instruction(target):
            self._defer(self._no_caller(ret))

    def _is_put_back(self, frame: StackItem, target: int) -> bool:
        """Return whether the target is a removed frame's return address, perhaps moved past text after the call."""
        distance = target - (frame.returns_to or 0)
        return distance == 0 or (0 < distance < _LONGEST_INLINE_DATA and self._source.may_start_instruction(target))

    def _looks_meant(self, target: int) -> bool:
        """Return whether the target is a label whose address the program takes, or the place after some call."""
        source = self._source
        if not source.may_start_instruction(target):
            return False
        return source.is_address_taken(target) or call_before(self._machine.memory, target) is not None

    def _check_frame(self, ret: Instruction, frame: StackItem, target: int) -> None:
        """Judge a `ret` that finds its call's slot, but is of another size or finds another address there."""
        size = RETURN_SIZES[ret.mnemonic]
        has_more_below = frame.below and frame.below.role is Role.PUSH  # as after `pushf` or `push cs`
        if frame.role is Role.INTERRUPT and size < frame.size and not (ret.mnemonic == "retf" and ret.operands):
            ending = f"this interrupt handler ends with `{ret.mnemonic}`"
            wording = f"{ending}, which leaves part of the interrupt on the stack"
            self._tracer.report(Kind.HANDLER_RETURN, wording, "A handler ends with `iret`.")
        elif size > frame.size and not has_more_below:
            is_called = frame.maker or (frame.role is Role.CALL and frame.returns_to != self._exit)
            self._report(self._wrong_size(ret, frame) if is_called else self._no_caller(ret))
        elif size < frame.size and frame.role is Role.CALL and not ret.operands:
            self._report(self._wrong_size(ret, frame))
        elif target != frame.returns_to and not self._source.may_start_instruction(target):
            outcome = f"{self._the(ret, ret.address)} goes to {self._offset(target)}"
            hint = "Check the address that it writes to."
            finding = self._finding(ret.address, f"this overwrites a return address, so {outcome}", hint)
            self._defer(replace(finding, suspect=range(frame.slot, frame.slot + 2)))

    def _wrong_size(self, ret: Instruction, frame: StackItem) -> Finding:
        """Return the finding for a `ret` after a far call, or a `retf` after a near one."""
        reach, right = ("far", "retf") if frame.size > 2 else ("near", "ret")
        call = self._source.place(frame.maker, ret.address) if frame.maker else "its caller"
        wording = f"this `{ret.mnemonic}` ends a routine that {call} entered with a {reach} `call`"
        return self._finding(ret.address, wording, f"A {reach} call needs `{right}`.")

    def _no_caller(self, ret: Instruction) -> Finding:
        """Return the finding for a return in the main code."""
        label = self._source.map.label_before(ret.address, local=False)
        if ret.mnemonic == "iret":
            name = f" {label.name}" if label else ""
            wording = f"the main code ran into the handler{name}: this `iret` has no interrupt to return from"
            hint = "End the main code before the handler, with `mov ax, 4C00h` and `int 21h`."
        else:
            wording = f"this `{ret.mnemonic}` has no call to return from"
            hint = "End the main code with `mov ax, 4C00h` and `int 21h`, before any routine that follows it."
        return self._finding(ret.address, wording, hint)

    # Something is left on the stack

    def _check_leftover(self, ret: Instruction, item: StackItem, target: int) -> None:
        """Judge a `ret` that takes a pushed value for its address. It is deferred if it may be meant as a jump."""
        frame = self._stack.innermost_frame()
        if frame and frame.returns_to == target:
            return
        finding = self._leftover(ret, item, target) if frame or not self._stack.is_complete else self._no_caller(ret)
        maker = decode(self._machine.memory, item.maker) if item.maker else None
        is_exit = target == self._exit
        is_jump = maker and maker.end == ret.address and not (is_exit and item.register)
        is_same_kind = frame and frame.size == RETURN_SIZES[ret.mnemonic]
        is_pushed_exit = is_exit and not (item.register or item.outlasted or item.role is Role.ROOM)
        if is_jump or is_pushed_exit or not is_same_kind or not maker:
            self._defer(finding)
        else:
            self._report(finding)

    def _leftover(self, ret: Instruction, item: StackItem, target: int) -> Finding:
        """Return the finding for an item that lies where a `ret` looks for its address."""
        address = item.maker or ret.address
        if item.outlasted and (size := argument_bytes(self._source, *item.outlasted)):
            address, deed = item.outlasted[0], "this call leaves its arguments on the stack"
            hint = how_to_pop(self._source, *item.outlasted, size)
        elif item.role is Role.ROOM and item.maker:
            deed = "the room that this makes on the stack is never given back"
            hint = "Leave the frame with `mov sp, bp` and `pop bp`, or with `leave`."
        else:
            deed, hint = "what this pushes is never popped", "Every path through a routine must pop what it pushed."
        outcome = f"{self._the(ret, address)} goes to {self._offset(target)} and not back to its caller"
        finding = self._finding(address, f"the stack is unbalanced: {deed}, so {outcome}", hint)
        return finding if item.maker else replace(finding, suspect=range(item.slot, item.slot + 2))

    # Too much is taken off the stack

    def _on_return_to_outer_caller(self, ret: Instruction, removal: Removal) -> None:
        """Judge a `ret` that leaves two routines at once, because the inner one's return address was removed."""
        remover = self._source.instruction_at(removal.by)
        is_mistake = is_return(remover) or self._is_extra_pop(remover, removal.frame, ret)
        if is_mistake and self._machine.in_own_code(ret.address):
            self._report(self._removed(ret, removal, "skips its caller"))

    def _is_extra_pop(self, remover: Instruction, frame: StackItem, ret: Instruction) -> bool:
        """Return whether an instruction removed a frame by mistake, and not as a way to leave two routines.

        It did if it is among the last pops before its routine's only exit, and its register is one that was used.
        """
        source, register = self._source, first_register(remover)
        ending = list(source.instructions(remover.address, ret.address))
        if not ending or not all(one.mnemonic.startswith("pop") for one in ending):
            return False
        body = list(source.instructions(source.routine_start(frame.maker, ret.address), remover.address))
        is_used = not register or any(first_register(one) in OVERLAPPING[register] for one in body)
        jumps = (branch_target(one) or 0 for one in body if not is_call(one))
        has_other_exit = any(map(is_return, body)) or any(target > ret.address for target in jumps)
        return is_used and not has_other_exit

    def _removed(self, ret: Instruction, removal: Removal, outcome: str) -> Finding:
        """Return the finding for whatever took a return address off the stack, with the `outcome` for this `ret`."""
        mnemonic = decode(self._machine.memory, removal.by).mnemonic
        if mnemonic in RETURN_SIZES:
            hint = "The number after `ret` must be the bytes of arguments that the caller pushed."
        elif mnemonic.startswith("pop"):
            hint = "A routine may pop only what it has pushed itself; it reads its arguments through BP."
        else:
            hint = "A routine may take off the stack only what it has put there itself."
        deed = f"this takes a return address off the stack, so {self._the(ret, removal.by)} {outcome}"
        return self._finding(removal.by, f"the stack is unbalanced: {deed}", hint)

    def _the(self, ret: Instruction, seen_from: int) -> str:
        """Return words such as "the `ret` at line 9", for a finding at the address `seen_from`."""
        return f"the `{ret.mnemonic}` at {self._source.place(ret.address, seen_from)}"

    def _offset(self, target: int) -> str:
        """Return an address as an offset in the code segment, such as "0FF0h"."""
        return f"{target - linear(self._tracer.words[CS]) & 0xFFFF:04X}h"

    def _finding(self, address: int, wording: str, hint: str) -> Finding:
        return Finding(Kind.UNMATCHED_RETURN, wording, hint, address, self._tracer.tick)
