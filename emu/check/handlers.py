"""Checks that a hardware interrupt's handler keeps every register, acknowledges the interrupt, and is unhooked."""

from functools import partial
from typing import NamedTuple

from emu.check.contracts import KEPT
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import OVERLAPPING, Instrumented, Unseen
from emu.findings import Finding, Kind
from emu.pc.device import MILLISECOND
from emu.pc.interrupts import FIRST_IRQ_VECTOR, KEYBOARD_IRQ, TIMER_IRQ, USER_TIMER_VECTOR
from emu.pc.machine import Machine
from emu.replay import last_write
from emu.replay.call_stack import CallStack
from emu.replay.history import History
from emu.x86.addresses import linear
from emu.x86.decode import Instruction, MemoryOperand, decode
from emu.x86.flow import call_before
from emu.x86.registers import Flag, Registers

_CHECKED_VECTORS = (FIRST_IRQ_VECTOR + TIMER_IRQ, FIRST_IRQ_VECTOR + KEYBOARD_IRQ)
_GRACE_PERIOD = 200 * MILLISECOND  # for the main code to do what the handler has left undone
_SAVED_FLAGS = 4  # their offset in an interrupt's frame
# The vectors that go on being called once a program has ended. DOS itself puts back 22h to 24h.
_LIVE_VECTORS = (*range(0x08, 0x11), 0x13, 0x16, 0x1B, USER_TIMER_VECTOR, 0x21, 0x28, 0x2F)


class _Omission(NamedTuple):
    """What a handler has left undone. It is a mistake if it is still undone at a certain time."""

    finding: Finding
    vector: int
    due: int


class HandlerChecker(StatefulChecker):
    """Compares the machine at a handler's `iret` with what it was when the interrupt came."""

    def __init__(self, tracer: Tracer, stack: CallStack) -> None:
        self._stack = stack
        self._omission: _Omission | None = None
        super().__init__(tracer)
        tracer.subscriptions.enter_context(self.machine.after_irq.subscribe(self._on_irq))

    def overdue(self, has_ended: bool) -> Finding | None:
        """Return the finding for a handler after which no more interrupts can come, once that is clear."""
        omission = self._omission
        if not omission or not (has_ended or self.machine.clock.now >= omission.due):
            return None
        if omission.finding.kind is Kind.INTERRUPTS_OFF:
            return None if self.regs.flags & Flag.IF or self.machine.process.exit_code is not None else omission.finding
        return omission.finding if self.machine.pic.is_serving(omission.vector) else None

    def _on_irq(self, vector: int) -> None:
        """Drop an omission once its interrupt has come again after all."""
        if self._omission and self._omission.vector == vector:
            self._omission = None

    def instrument(self, traced: Instrumented) -> None:
        if traced.instruction.mnemonic in ("iret", "retf"):
            traced.callbacks.append(partial(self._on_return, traced.instruction))

    def _on_return(self, instruction: Instruction, _: int) -> None:
        """Judge a return that ends a timer's or keyboard's interrupt, or that starts another task."""
        slot = self.tracer.stack_top
        frame = self._stack.interrupts.pop(slot, None)
        if frame and self._stack.is_unchanged(frame):
            if frame.regs and frame.vector in _CHECKED_VECTORS and not frame.pushed_by:
                self._judge(frame.vector, frame.regs)
        elif instruction.mnemonic == "iret" and not self.cpu.word(slot + _SAVED_FLAGS) & Flag.IF:
            self._check_new_task(self.cpu.far_target(slot))

    def _judge(self, vector: int, before: Registers) -> None:
        """Report a handler that has changed a register. Note one that has not acknowledged its interrupt."""
        self.cpu.fetch_regs()
        changed, is_unacknowledged = self.regs.changed_since(before, KEPT), self.machine.pic.is_serving(vector)
        if not (changed or is_unacknowledged):
            return
        entries = self.trail.since_interrupt()
        handler = [entry for entry in entries if self.machine.in_own_code(entry.instruction.address)]
        if not handler or any(_edits_frame(entry.instruction) for entry in handler):
            return
        end = handler[-1].instruction.address
        if changed:
            *others, last = (name.upper() for name in changed)
            names = f"{', '.join(others)} and {last}" if others else last
            wording = f"this interrupt handler changes {names} under the code that it interrupted"
            hint = "Push every register that a handler uses, and pop it before `iret`."
            summary = f"changes registers in interrupt {vector:02X}h"
            # The trail may not reach back to the start of a long handler. A replay then finds the line.
            culprit = _first_unsaved_writer(handler, changed[0]) if len(entries) < len(self.trail) else None
            suspect = None if culprit else changed[0]
            self.report(Kind.HANDLER_CHANGES_REGISTER, wording, hint, culprit or end, summary=summary, suspect=suspect)
        if is_unacknowledged:
            wording = "this handler returns without sending 20h to port 20h, so its interrupt never comes again"
            hint = "Acknowledge the interrupt before `iret`, with `mov al, 20h` and `out 20h, al`."
            self._note_omission(self.finding(Kind.NO_END_OF_INTERRUPT, wording, hint, end), vector)

    def _check_new_task(self, target: int) -> None:
        """Judge an `iret` that leaves interrupts off, and does not go back to where an interrupt came."""
        follows_a_call = call_before(self.memory, target) or decode(self.memory, target - 2).mnemonic == "int"
        if self.machine.timer.hooked and self.machine.in_own_code(target) and not follows_a_call:
            name = self.source.map.name(target) or "other code"
            wording = f"this `iret` starts {name} with interrupts off, so the timer never comes again"
            hint = "Give a new task the flags 0200h, in which the interrupt flag is set."
            self._note_omission(self.finding(Kind.INTERRUPTS_OFF, wording, hint), FIRST_IRQ_VECTOR + TIMER_IRQ)

    def _note_omission(self, finding: Finding, vector: int) -> None:
        self._omission = _Omission(finding, vector, self.machine.clock.now + _GRACE_PERIOD)


def _edits_frame(instruction: Instruction) -> bool:
    """Return whether an instruction stores to `[bp+n]`, as a scheduler does to swap in another task's registers."""
    match instruction.mnemonic, instruction.operands:
        case "mov" | "xchg" | "pop", [MemoryOperand(base="bp", displacement=above), *_]:
            return above > 0
    return False


def _first_unsaved_writer(handler: list[Instrumented | Unseen], register: str) -> int | None:
    """Return the address of the first instruction that wrote a register while it was not saved on the stack."""
    first: int | None = None
    saved: list[int | None] = []  # what `first` was at each push, and so is again after the pop
    for entry in handler:
        mnemonic, operand = entry.instruction.mnemonic, entry.instruction.first_register
        if mnemonic == "pusha" or (mnemonic == "push" and operand in OVERLAPPING[register]):
            saved.append(first)
        elif not OVERLAPPING[register].isdisjoint(entry.written):
            first = saved.pop() if saved and mnemonic.startswith("pop") else first or entry.instruction.address
    return first


# These two are looked for once a run has ended


def left_hooked(history: History) -> list[Finding]:
    """Return a finding for each vector that still leads into a program that has exited."""
    machine, findings = history.machine, []
    program = machine.program
    start = linear(program.load_segment)
    for vector in _LIVE_VECTORS:
        handler = machine.cpu.far_target(4 * vector)
        if start <= handler < start + len(program.image) and machine.in_own_code(handler):
            write = last_write.last_change(history, range(4 * vector, 4 * vector + 4))
            address = last_write.actor_at(history, write.tick)[1] if write else handler
            name = program.source_map.name(handler) or "the program"
            wording = f"interrupt {vector:02X}h is still hooked to {name} when the program exits"
            hint = "Save the old vector, and put it back before the exit: DOS frees the handler's memory."
            findings.append(Finding(Kind.LEFT_HOOKED, wording, hint, address, machine.cpu.ticks - 1))
    return findings


def kept_too_little(machine: Machine) -> list[Finding]:
    """Return a finding for each resident program that has not kept its handlers. DOS would reuse their memory."""
    findings = []
    for stay in machine.process.stays:
        program = machine.process.programs[stay.program_index]
        start = linear(program.psp_segment)
        dropped = [line for line in program.source_map.lines if line.end > start + stay.kept_bytes and not line.is_data]
        endings = [line for line in dropped if _ends_a_handler(decode(machine.memory, line.address))]
        if endings and machine.in_own_code(stay.address):
            last = endings[-1]
            wording = (
                f"this keeps {stay.kept_bytes} bytes resident, but a handler needs {last.end - start}, up to {last}"
            )
            hint = "DOS reuses the rest. Count from the PSP, and add 15 before dividing by 16."
            findings.append(Finding(Kind.KEPT_TOO_LITTLE, wording, hint, stay.address, stay.tick))
    return findings


def _ends_a_handler(instruction: Instruction) -> bool:
    """Return whether an instruction is `iret`, or `jmp far [cs:old]`."""
    return instruction.mnemonic == "iret" or (instruction.mnemonic == "jmpf" and instruction.overrides_segment)
