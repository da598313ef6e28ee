"""Reports a `ret` that does not match its call, at the push, pop or missing `ret n` behind it.

Many such returns are meant: a jump through a table, text after a call, a switch of tasks. What might be either is
deferred, and is reported only if a crash follows.
"""

from emu.check.flow.frames import argument_bytes, how_to_pop
from emu.check.flow.stack import StackFollower
from emu.check.tracer import Checker, Tracer
from emu.check.trail import OVERLAPPING
from emu.cpu.live import CS
from emu.findings import Finding, Kind
from emu.replay.call_stack import Removal, Role, StackItem
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import Instruction, decode
from emu.x86.flow import RETURN_SIZES, branch_target, call_before, is_call, is_return

_LONGEST_INLINE_DATA = 2048  # bytes after a call that its routine skips


class ReturnChecker(Checker):
    """Judges each return that does not simply end the latest call."""

    def __init__(self, tracer: Tracer, follower: StackFollower) -> None:
        super().__init__(tracer)
        self._stack = follower.stack
        self._report, self._defer = tracer.found.emit, tracer.deferred.emit
        self._exit = linear(self.machine.program.psp_segment)  # where a .com program's last `ret` leads
        follower.unmatched_return.subscribe(self._on_unmatched_return)
        follower.skipping_caller.subscribe(self._on_return_to_outer_caller)

    def _on_unmatched_return(self, ret: Instruction, target: int) -> None:
        """Sort out a return to `target` by what it finds on the stack: a frame, nothing, or something else."""
        stack, slot, removal = self._stack, self.tracer.stack_top, self._stack.removal
        item = stack.top if stack.top and stack.top.slot == slot else None
        has_no_caller = stack.is_complete and not stack.top
        if not self.machine.in_own_code(ret.address):
            return
        if removal and self._is_put_back(removal.frame, target):
            stack.removal = None
        elif item and item.returns_to is not None:
            self._check_frame(ret, item, target)
        elif has_no_caller and not removal and slot == linear(*self.machine.program.stack):
            self._report(self._no_caller(ret))  # the stack is empty, wherever that happens to lead
        elif self._looks_meant(target):
            return
        elif removal and (removal.frame.slot < slot or not stack.top):  # its return address was popped
            self._report(self._removed(ret, removal, target))
        elif removal and removal.frame.is_outermost:  # the way back to DOS was popped, which is often harmless
            self._defer(self._removed(ret, removal, target))
        elif item:
            self._check_leftover(ret, item, target)
        elif has_no_caller and not self.source.may_start_instruction(target):
            self._defer(self._no_caller(ret))

    def _is_put_back(self, frame: StackItem, target: int) -> bool:
        """Return whether the target is a removed frame's return address, perhaps moved past text after the call."""
        distance = target - (frame.returns_to or 0)
        return distance == 0 or (0 < distance < _LONGEST_INLINE_DATA and self.source.may_start_instruction(target))

    def _looks_meant(self, target: int) -> bool:
        """Return whether the target is a label whose address the program takes, or the place after some call."""
        if not self.source.may_start_instruction(target):
            return False
        return self.source.is_address_taken(target) or call_before(self.memory, target) is not None

    def _check_frame(self, ret: Instruction, frame: StackItem, target: int) -> None:
        """Judge a `ret` that finds its call's slot, but is of another size or finds another address there."""
        size = RETURN_SIZES[ret.mnemonic]
        has_more_below = frame.below and frame.below.role is Role.PUSH  # as after `pushf` or `push cs`
        if frame.role is Role.INTERRUPT and size < frame.size and not (ret.mnemonic == "retf" and ret.operands):
            ending = f"this interrupt handler ends with `{ret.mnemonic}`"
            wording = f"{ending}, which leaves part of the interrupt on the stack"
            self.report(Kind.HANDLER_RETURN, wording, "A handler ends with `iret`.")
        elif size > frame.size and not has_more_below:
            is_called = frame.pushed_by or (frame.role is Role.CALL and frame.returns_to != self._exit)
            self._report(self._wrong_size(ret, frame) if is_called else self._no_caller(ret))
        elif size < frame.size and frame.role is Role.CALL and not ret.operands:
            self._report(self._wrong_size(ret, frame))
        elif target != frame.returns_to and not self.source.may_start_instruction(target):
            wording = f"this overwrites a return address, so {self._outcome(ret, target, ret.address)}"
            hint = "Check the address that it writes to."
            self._defer(self.finding(Kind.UNMATCHED_RETURN, wording, hint, suspect=range(frame.slot, frame.slot + 2)))

    def _wrong_size(self, ret: Instruction, frame: StackItem) -> Finding:
        """Return the finding for a `ret` after a far call, or a `retf` after a near one."""
        reach, right = ("far", "retf") if frame.size > 2 else ("near", "ret")
        call = self.place(frame.pushed_by) if frame.pushed_by else "its caller"
        wording = f"this `{ret.mnemonic}` ends a routine that {call} entered with a {reach} `call`"
        return self.finding(Kind.UNMATCHED_RETURN, wording, f"A {reach} call needs `{right}`.")

    def _no_caller(self, ret: Instruction) -> Finding:
        """Return the finding for a return in the main code."""
        label = self.source.map.label_before(ret.address, local=False)
        if ret.mnemonic == "iret":
            name = f" {label.name}" if label else ""
            wording = f"the main code ran into the handler{name}: this `iret` has no interrupt to return from"
            hint = "End the main code before the handler, with `mov ax, 4C00h` and `int 21h`."
        else:
            wording = f"this `{ret.mnemonic}` has no call to return from"
            hint = "End the main code with `mov ax, 4C00h` and `int 21h`, before any routine that follows it."
        return self.finding(Kind.UNMATCHED_RETURN, wording, hint)

    # Something is left on the stack

    def _check_leftover(self, ret: Instruction, item: StackItem, target: int) -> None:
        """Judge a `ret` that takes a pushed value for its address. It is deferred if it may be meant as a jump."""
        frame = self._stack.innermost_frame()
        if frame and frame.returns_to == target:
            return
        finding = self._leftover(ret, item, target) if frame or not self._stack.is_complete else self._no_caller(ret)
        push = decode(self.memory, item.pushed_by) if item.pushed_by else None
        is_exit = target == self._exit  # as any 0 is: a pushed constant may mean that, but a register is only saved
        is_jump = push and push.end == ret.address and not (is_exit and item.register)
        is_same_kind = frame and frame.size == RETURN_SIZES[ret.mnemonic]
        is_pushed_exit = is_exit and not (item.register or item.left_by or item.role is Role.LOCALS)
        if is_jump or is_pushed_exit or not is_same_kind or not push:
            self._defer(finding)
        else:
            self._report(finding)

    def _leftover(self, ret: Instruction, item: StackItem, target: int) -> Finding:
        """Return the finding for an item that lies where a `ret` looks for its address."""
        address = item.pushed_by or ret.address
        if item.left_by and (size := argument_bytes(self.source, *item.left_by)):
            address, cause = item.left_by[0], "this call leaves its arguments on the stack"
            hint = how_to_pop(self.source, *item.left_by, size)
        elif item.role is Role.LOCALS and item.pushed_by:
            cause = "the room that this makes on the stack is never given back"
            hint = "Leave the frame with `mov sp, bp` and `pop bp`, or with `leave`."
        else:
            cause, hint = "what this pushes is never popped", "Every path through a routine must pop what it pushed."
        outcome = f"{self._outcome(ret, target, address)} and not back to its caller"
        wording = f"the stack is unbalanced: {cause}, so {outcome}"
        suspect = None if item.pushed_by else range(item.slot, item.slot + 2)  # a replay will find who pushed it
        return self.finding(Kind.UNMATCHED_RETURN, wording, hint, address, suspect=suspect)

    # Too much is taken off the stack

    def _on_return_to_outer_caller(self, ret: Instruction, removal: Removal) -> None:
        """Judge a `ret` that leaves two routines at once, because the inner one's return address was removed."""
        remover = self.source.instruction_at(removal.by)
        is_mistake = is_return(remover) or self._is_extra_pop(remover, removal.frame, ret)
        if is_mistake and self.machine.in_own_code(ret.address):
            self._report(self._removed(ret, removal, None))

    def _is_extra_pop(self, remover: Instruction, frame: StackItem, ret: Instruction) -> bool:
        """Return whether an instruction removed a frame by mistake, and not as a way to leave two routines.

        It did if it is among the last pops before its routine's only exit, and its register is one that was used.
        """
        source, register = self.source, remover.first_register
        ending = list(source.instructions(remover.address, ret.address))
        if not ending or not all(one.mnemonic.startswith("pop") for one in ending):
            return False
        body = list(source.instructions(source.routine_start(frame.pushed_by, ret.address), remover.address))
        is_used = not register or any(one.first_register in OVERLAPPING[register] for one in body)
        jumps = (branch_target(one) or 0 for one in body if not is_call(one))
        has_other_exit = any(map(is_return, body)) or any(target > ret.address for target in jumps)
        return is_used and not has_other_exit

    def _removed(self, ret: Instruction, removal: Removal, target: int | None) -> Finding:
        """Return the finding for whatever took a return address off the stack, so that `ret` goes to `target`."""
        mnemonic = decode(self.memory, removal.by).mnemonic
        if mnemonic in RETURN_SIZES:
            hint = "The number after `ret` must be the bytes of arguments that the caller pushed."
        elif mnemonic.startswith("pop"):
            hint = "A routine may pop only what it has pushed itself; it reads its arguments through BP."
        else:
            hint = "A routine may take off the stack only what it has put there itself."
        cause = f"this takes a return address off the stack, so {self._outcome(ret, target, removal.by)}"
        return self.finding(Kind.UNMATCHED_RETURN, f"the stack is unbalanced: {cause}", hint, removal.by)

    def _outcome(self, ret: Instruction, target: int | None, seen_from: int) -> str:
        """Return words such as "the `ret` at line 9 goes to 0FF0h". With no `target`, it skips its caller."""
        subject = f"the `{ret.mnemonic}` at {self.source.place(ret.address, seen_from)}"
        if target is None:
            return f"{subject} skips its caller"
        return f"{subject} goes to {(target - linear(self.words[CS])) % SEGMENT_SIZE:04X}h"
