"""Follows each traced instruction that moves SP, to keep `replay/call_stack.py` up to date and to find an overflow."""

from collections import Counter
from collections.abc import Callable
from itertools import islice, pairwise

from emu.check.skips import Skip
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Callback, Instrumented
from emu.cpu.live import BP, CS, INDEX, SP, SS
from emu.events import Event
from emu.findings import Finding, Kind
from emu.host.library import RESUME
from emu.replay.call_stack import CallStack, Removal, Role, StackItem
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Line
from emu.x86.addresses import linear, signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Register
from emu.x86.flow import RETURN_SIZES, arguments_popped, branch_target, call_target

_SMALLEST_STACK = 8  # bytes
_REPEATS = 8  # this many items from one line are a leak or a recursion, and not a stack that is too small
_DEEPEST_MATCH = 8  # items to look through for the push that a pop is meant for


class StackFollower(Checker):
    """Tells the call stack of each push, pop, call and return, and tells other checkers of the returns.

    Each event comes before its instruction has run.
    """

    def __init__(self, tracer: Tracer, stack: CallStack) -> None:
        super().__init__(tracer)
        self.stack = stack
        self.leaving = Event[[StackItem, Instruction]]()  # a return ends this frame, rightly or not
        self.unmatched_return = Event[[Instruction, int]]()  # a return to this address does not match the latest call
        self.skipping_caller = Event[[Instruction, Removal]]()  # a return ends an outer call, as the inner was removed
        self._floors = _stack_floors(self.machine.program)  # a push with SP at one of these overflows

    def forget(self) -> None:
        self.stack.resync()
        self.stack.interrupts.clear()

    def after_skip(self, skip: Skip) -> None:
        if "sp" in skip.region.written:
            self.stack.resync()

    def instrument(self, traced: Instrumented) -> None:
        if not traced.is_as_written and self.source.is_replaced(traced.instruction):
            traced.callbacks.append(lambda _: self.stack.forget())  # it may have been a push, so no pop is to blame
        elif callback := self._callback(traced.instruction):
            traced.callbacks.append(callback)

    def _callback(self, instruction: Instruction) -> Callback | None:
        """Return what follows an instruction's effect on the stack, or None if it has none."""
        width, words = instruction.width, self.words
        match instruction.mnemonic, instruction.operands:
            case "push", [Register(name)]:
                index = INDEX[name[-2:]]
                return self._pushing(instruction, width, Role.PUSH, lambda _: words[index])
            case "push", [Immediate(value)]:
                return self._pushing(instruction, width, Role.PUSH, lambda _: value & 0xFFFF)
            case "push", [MemoryOperand()]:
                return self._pushing(instruction, width, Role.PUSH, self.cpu.word)
            case "pushf" | "pusha" as mnemonic, _:
                return self._pushing(instruction, width * (8 if mnemonic == "pusha" else 1), Role.PUSH)
            case "call" | "callf" as mnemonic, _:
                size, end = width * (2 if mnemonic == "callf" else 1), instruction.end
                return self._pushing(instruction, size, Role.CALL, lambda _: end - words[CS] * 16)
            case "ret" | "retf" | "iret", _:
                return self._returning(instruction) if width == 2 else lambda _: self.stack.forget()
            case "pop" | "popf" | "popa" as mnemonic, _ if instruction.first_register not in ("sp", "esp", "ss"):
                return self._popping(instruction, width * (8 if mnemonic == "popa" else 1))
            case "add" | "sub" as mnemonic, [Register("sp" | "esp"), Immediate(value)]:
                rise = signed(value, 2) if mnemonic == "add" else -signed(value, 2)
                if rise < 0:
                    return self._pushing(instruction, -rise, Role.LOCALS)
                return self._moving(instruction, SP, rise)
            case "enter", [Immediate(size), Immediate(0)]:
                return self._pushing(instruction, width + size, Role.LOCALS)
            case "leave", _:
                return self._moving(instruction, BP, width)
            case "mov", [Register("sp" | "esp"), Register("bp" | "ebp")]:
                return self._moving(instruction, BP, 0)
            case "jmp" | "jmpf", _ if branch_target(instruction) is None:
                return self._on_indirect_jump
            case "cmp" | "test", _:
                return None
            case ("lss" | "enter", _) | (_, [Register("sp" | "esp" | "ss"), *_]) | ("xchg", [_, Register("sp")]):
                return self._on_stack_switch
        return None

    def _pushing(
        self, instruction: Instruction, size: int, role: Role, read: Callable[[int], int | None] = lambda _: None
    ) -> Callback:
        """Return the callback of an instruction that adds one item. `read` gives the item's first word."""
        stack, words, floors, pushed_by = self.stack, self.words, self._floors, instruction.address
        register = instruction.first_register if role is Role.PUSH else ""
        returns_to = instruction.end if role is Role.CALL else None

        def push(at: int) -> None:
            base, top = words[SS] * 16, stack.top
            slot = base + (words[SP] - size & 0xFFFF)
            if top and top.slot in floors and top.slot == base + words[SP]:
                self.tracer.found.emit(self.overflow_finding())
            while top and top.slot <= slot:  # SP has passed these unseen, so they are gone
                top = top.below
            stack.top = StackItem(slot, size, role, pushed_by, top, read(at), register, returns_to)

        return push

    def _popping(self, instruction: Instruction, size: int) -> Callback:
        """Return the callback of an instruction that takes `size` bytes off the stack."""
        stack, words, register = self.stack, self.words, instruction.first_register

        def pop(_: int) -> None:
            top, slot = stack.top, words[SS] * 16 + words[SP]
            if top and top.slot == slot and top.size == size and top.returns_to is None:
                stack.top = _without_push_of(register, top) if register not in ("", top.register) else top.below
            else:
                stack.release(slot + size, instruction.address)

        return pop

    def _moving(self, instruction: Instruction, register: int, distance: int) -> Callback:
        """Return the callback of an instruction that sets SP to a register (its index in `words`) plus a distance."""
        words = self.words
        return lambda _: self.stack.release(linear(words[SS], words[register] + distance), instruction.address)

    def _on_indirect_jump(self, _: int) -> None:
        self.stack.removal = None  # to pop a return address and jump to it is one way to return

    def _on_stack_switch(self, _: int) -> None:
        """Empty the record. It stays complete if the program only sets up a stack of its own before any call."""
        stack, frame = self.stack, self.stack.innermost_frame()
        stack.is_complete &= not frame or frame.is_outermost
        stack.top = stack.removal = None

    def _returning(self, ret: Instruction) -> Callback:
        """Return the callback of a `ret`, `retf` or `iret`."""
        stack, words, word = self.stack, self.words, self.cpu.word
        size, arguments = RETURN_SIZES[ret.mnemonic], arguments_popped(ret)

        def leave(_: int) -> None:
            frame, slot = stack.top, words[SS] * 16 + words[SP]
            target = (word(slot + 2) if size > 2 else words[CS]) * 16 + word(slot)
            if not (frame and frame.slot == slot and frame.returns_to == target and frame.size == size):
                self._follow_unmatched_return(ret, slot, target)
                return
            self.leaving.emit(frame, ret)
            if (removal := stack.removal) and removal.frame.slot < slot:
                stack.removal = None
                self.skipping_caller.emit(ret, removal)
            stack.top = frame.below
            if arguments:
                stack.release(frame.end + arguments, ret.address)
            if frame.pushed_by and (left := stack.top) and left.role is Role.PUSH and not left.left_by:
                stack.top = left._replace(left_by=(frame.pushed_by, ret.address))

        return leave

    def _follow_unmatched_return(self, ret: Instruction, slot: int, target: int) -> None:
        """Follow a return that does not find the latest frame just as it was made."""
        stack, frame, end = self.stack, self.stack.innermost_frame(), slot + RETURN_SIZES[ret.mnemonic]
        if frame and (frame.slot == slot or frame.returns_to == target):
            self.leaving.emit(frame, ret)
        if self.machine.in_host_code(ret.address):
            self._follow_library(slot, end, target)
            return
        self.unmatched_return.emit(ret, target)
        if stack.removal and stack.removal.frame.slot < slot:
            stack.removal = None
        if frame and frame is stack.top and frame.slot == slot:
            stack.top = frame.below
        stack.release(end + arguments_popped(ret), ret.address)

    def _follow_library(self, slot: int, end: int, target: int) -> None:
        """Follow the `ret` of a library stub, whose routine has moved SP. It pops from `slot` to `end`."""
        stack, top, following = self.stack, self.stack.top, self.cpu.word(end)
        resume = self.source.map.labels.get(RESUME)
        if top and top.returns_to == target and slot < top.slot:
            # It has pushed things for its caller, under the return address, as `rsave` does.
            stack.top = StackItem(end, top.slot - slot, Role.PUSH, top.pushed_by, top.below)
        elif resume and linear(self.words[CS], following) == resume.address and (not top or slot < top.slot):
            # It calls the program by returning to it, and the program is to come back to the RESUME stub.
            stack.top = StackItem(end, 2, Role.CALL, None, top, following, returns_to=resume.address)
        else:
            stack.release(end)  # it has popped things, as `rrest` does

    def overflow_finding(self) -> Finding:
        """Return the finding for a stack that is full, at the line that has put most on it."""
        items = [item for item in self.stack.items() if item.pushed_by and self.machine.in_own_code(item.pushed_by)]
        calls = Counter(item.pushed_by for item in items if item.role is Role.CALL)
        counts = Counter(item.pushed_by for item in items)
        # A recursion pushes as often as it calls. Its call is the line to name, so a call counts three times.
        address = max(counts, key=lambda one: counts[one] + 2 * calls[one], default=None)
        count = counts[address]
        if address is None or count < _REPEATS:
            address, wording, hint = None, "the stack is full", "Give the stack more room."
        elif address in calls:
            target = call_target(self.memory, address)
            name = target and self.source.map.name(target)
            wording = f"this call{f' of {name}' if name else ''} was made {count:,} times without returning"
            hint = "A routine must end with `ret`, and a recursion needs a case that stops it and room for its depth."
        else:
            wording = f"this line added to the stack {count:,} times, with nothing taken off"
            hint = "Check that the loop around it ends, and that whatever it pushes is popped."
        return self.finding(Kind.STACK_OVERFLOW, f"stack overflow: {wording}", hint, address)


def _stack_floors(program: Program) -> set[int]:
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


def _without_push_of(register: str, top: StackItem) -> StackItem | None:
    """Return the stack after `top` is popped into another register than the one that was pushed.

    If the routine has pushed that register too, the pop is taken to be meant for that push, and the later items each
    move down a place. So after `push ax`, `push bx` and `pop ax`, it is `push bx` that has no pop.
    """
    passed: list[StackItem] = []
    for item in islice(top.and_below(), _DEEPEST_MATCH):
        if item.size != top.size or item.returns_to is not None:
            break
        passed.append(item)
        if item.register == register:
            rest = item.below
            for lower, upper in pairwise(reversed(passed)):
                rest = upper._replace(slot=lower.slot, value=lower.value, below=rest)
            return rest
    return top.below
