"""Checks stack frames: that what a routine reaches through BP is an argument or a local."""

from collections import Counter
from functools import partial
from itertools import islice, takewhile

from emu.check.program_source import ProgramSource
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Instrumented
from emu.check.uninitialised.shadow import Shadow
from emu.cpu.live import BP, SP
from emu.findings import Finding, Kind
from emu.replay.call_stack import CallStack, Role, StackItem
from emu.x86.decode import Instruction, MemoryOperand, Register
from emu.x86.effects import effects_of
from emu.x86.flow import arguments_popped, is_return

_DEEPEST_FRAME = 16  # items of the stack to look through
_LARGEST_FRAME = 256  # bytes
_LEAKS_AT_EXIT, _LEAKS_BEFORE_EXIT = 2, 20  # calls that leave their arguments. Before the exit, they may yet be removed


def _bp_operands(instruction: Instruction) -> list[MemoryOperand]:
    """Return the operands of the form `[bp+n]`."""
    return [one for one in instruction.memory_operands if one.registers == ("bp",) and one.segment == "ss"]


def _sets_up_frame(instruction: Instruction) -> bool:
    """Return whether an instruction is `mov bp, sp`."""
    return instruction.mnemonic == "mov" and instruction.operands == (Register("bp", 2), Register("sp", 2))


def _runs_into_another(source: ProgramSource, body: list[Instruction]) -> bool:
    """Return whether a routine's instructions go on into a second routine, as they do when a `ret` is missing.

    The second is then in a frame that was not made for it, and its offsets from BP are not to blame.
    """
    return sum(map(_sets_up_frame, body)) > 1 or any(source.is_called(one.address) for one in body[1:])


def argument_bytes(source: ProgramSource, call: int, ret: int) -> int:
    """Return how many bytes of arguments a routine reads through BP, given the addresses of its `call` and `ret`."""
    body = list(source.instructions(source.routine_start(call, ret), ret))
    if _runs_into_another(source, body):
        return 0
    prologue = takewhile(lambda one: not _sets_up_frame(one), body)
    pushes = max(sum(one.mnemonic == "push" for one in prologue), 1)  # BP at least
    first_argument = 2 * pushes + (4 if source.instruction_at(call).mnemonic == "callf" else 2)
    ends = [operand.displacement + max(operand.size, 2) for one in body for operand in _bp_operands(one)]
    return max([first_argument, *ends]) - first_argument


class FrameChecker(StatefulChecker):
    """Looks up each `[bp+n]` and `[bp-n]` in the call stack."""

    def __init__(self, tracer: Tracer, stack: CallStack, shadow: Shadow) -> None:
        self._stack, self._shadow = stack, shadow
        self._overwritten: dict[int, tuple[str, Finding]] = {}  # by slot, each saved register that served as a local
        super().__init__(tracer)

    def after_skip(self, skip: Skip) -> None:
        self.forget()

    def forget(self) -> None:
        self._overwritten.clear()

    def instrument_values(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic == "pop" and isinstance(instruction.operands[0], Register):
            traced.callbacks.append(partial(self._on_pop, instruction.operands[0]))
        elif traced.memory and self.source.map.is_code(traced.address):
            for operand in _bp_operands(instruction):
                is_written = operand in traced.effects.writes
                if operand.displacement < 0 and is_written:
                    traced.callbacks.append(partial(self._check_local, operand))
                elif operand.displacement > 0 and not is_written:
                    traced.callbacks.append(partial(self._check_argument, operand))

    def _item_at(self, address: int) -> StackItem | None:
        """Return the item that holds an address, if it is near the top of the stack."""
        for item in islice(self._stack.items(), _DEEPEST_FRAME):
            if address < item.end:
                return item if address >= item.slot else None
        return None

    def _rest_of_routine(self) -> list[Instruction]:
        """Return the instructions from this one to the next return in memory."""
        body = []
        for instruction in self.source.instructions(self.tracer.instruction.address, len(self.memory)):
            body.append(instruction)
            if is_return(instruction):
                break
        return body

    def _check_argument(self, operand: MemoryOperand, at: int) -> None:
        """Report a read of the return address, in a routine that was given arguments."""
        frame = self._item_at(at)
        if not (frame and frame.role is Role.CALL and frame.pushed_by and frame.below):
            return
        source, here, argument = self.source, self.tracer.instruction, frame.below
        if argument.role is not Role.PUSH or not self.tracer.first_time(Kind.STACK_FRAME, here.address):
            return
        so_far = source.instructions(source.routine_start(frame.pushed_by, here.address), here.end)
        if frame is self._stack.innermost_frame() and _runs_into_another(source, list(so_far)):
            return
        body = self._rest_of_routine()
        has_data_after_call = not source.map.is_code(frame.returns_to or 0)
        changes_it = any(operand in effects_of(one).writes for one in body)
        is_pushed_last = argument.pushed_by and source.instruction_at(argument.pushed_by).end == frame.pushed_by
        pops_arguments = is_return(body[-1]) and body[-1].operands
        if (pops_arguments or is_pushed_last) and not (has_data_after_call or changes_it):
            first = operand.displacement + frame.end - at
            wording = f"`[bp+{operand.displacement}]` holds the return address, and not an argument"
            self.report(Kind.STACK_FRAME, wording, f"The argument that was pushed last is at `[bp+{first}]`.")

    def _check_local(self, operand: MemoryOperand, at: int) -> None:
        """Judge a store below BP, for which the routine should have made room."""
        tracer, words, depth = self.tracer, self.words, -operand.displacement
        name, top = f"`[bp-{depth}]`", tracer.stack_top
        hint = f"Make room for it with `sub sp, {depth + depth % 2}` straight after `mov bp, sp`."
        if at < top:
            if 0 <= words[BP] - words[SP] < _LARGEST_FRAME and tracer.first_time(Kind.STACK_FRAME, top, words[BP]):
                wording = f"the local {name} lies below SP, where any push, call or interrupt overwrites it"
                self.report(Kind.STACK_FRAME, wording, hint)
            return
        saved = self._item_at(at)
        # To change the saved AX is one way to return a result.
        if saved and saved.pushed_by and saved.register not in ("", "ax") and saved.slot not in self._overwritten:
            place = self.place(saved.pushed_by)
            wording = f"the local {name} lies on the {saved.register.upper()} that {place} saved, so that is lost"
            self._overwritten[saved.slot] = saved.register, self.finding(Kind.STACK_FRAME, wording, hint)

    def _on_pop(self, register: Register, slot: int) -> None:
        """Report a local that lay on a saved register, if that is popped and then used. A push may only make room."""
        if slot in self._overwritten:
            saved, finding = self._overwritten.pop(slot)
            if saved == register.name and self._reads_its_local(finding.address):
                self._shadow.report_if_used(register, finding)

    def _reads_its_local(self, store: int) -> bool:
        """Return whether the routine reads back what it stored. If not, it means to return it in that register."""
        local = _bp_operands(self.source.instruction_at(store))[0]
        body = self.source.instructions(store, self.tracer.instruction.address)
        return any(local in effects_of(one).reads and one.first_register for one in body)

    def leaked_arguments(self, has_exited: bool) -> list[Finding]:
        """Return the calls whose arguments have piled up on the stack. Call it when the run has ended."""
        source, findings = self.source, []
        for (call, ret), count in Counter(item.left_by for item in self._stack.items() if item.left_by).items():
            size, popped = argument_bytes(source, call, ret), arguments_popped(source.instruction_at(ret))
            if count >= (_LEAKS_AT_EXIT if has_exited else _LEAKS_BEFORE_EXIT) and not popped and size:
                wording = f"this call leaves its arguments on the stack, where those of {count} calls have piled up"
                hint = how_to_pop(source, call, ret, size)
                findings.append(Finding(Kind.STACK_FRAME, wording, hint, call, self.tracer.tick))
        return findings


def how_to_pop(source: ProgramSource, call: int, ret: int, size: int) -> str:
    """Return the hint for a call that leaves `size` bytes of arguments behind."""
    place = source.place(ret, call)
    return f"End the routine with `ret {size}` at {place}, or else remove them with `add sp` after the call."
