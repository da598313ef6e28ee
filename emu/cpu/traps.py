"""Trap and emulate: does the work of each instruction that Unicorn was shown a `ud2` for. See `errata.py`."""

from typing import TYPE_CHECKING

from emu.cpu import errata, rep, restarts
from emu.cpu.unicorn_private import UnicornPrivate
from emu.findings import Fault, Kind
from emu.x86.addresses import PAGE_SIZE, overlap
from emu.x86.decode import ADDRESS_SIZE, SYSTEM, Immediate, Instruction, decode
from emu.x86.flow import branch_target
from emu.x86.registers import Flag

if TYPE_CHECKING:
    from emu.cpu.core import Core, Motherboard

_SINGLE_STEP, _INVALID_OPCODE = 1, 6  # interrupts
_SHORT_REPS_TOLERATED = 50
_FIRST_PAGE = range(PAGE_SIZE)  # the motherboard must hear of each use of the vectors and the BIOS's variables


class Traps:
    """Runs in Python the instructions that Unicorn must not."""

    def __init__(self, cpu: "Core", private: UnicornPrivate, board: "Motherboard") -> None:
        self.bulk_passes = 0  # of a `rep`, done by the host
        self._cpu, self._private, self._board = cpu, private, board
        self._short_reps = 0  # in a row, at places where the first was long

    def serve(self) -> None:
        """Run the instruction at IP, which Unicorn has counted and then found invalid. The CPU's `regs` are current."""
        regs = self._cpu.regs
        instruction = decode(self._cpu.memory, regs.pc)
        if errata.is_invalid(instruction):
            self._board.interrupt(_INVALID_OPCODE)
        elif instruction.mnemonic in errata.CONDITIONAL_LOOPS:
            self._conditional_loop(instruction)
        elif rep.is_copy(instruction):
            self._copy(instruction)
        elif restarts.may_be_half_done(instruction):
            self._private.inhibit_interrupts()  # so that it runs alone
            self._cpu.start_afresh(instruction.address)
        elif instruction.mnemonic in errata.TIME_STAMPS:
            self._read_time_stamp(instruction)
        elif instruction.mnemonic == SYSTEM:
            raise _not_emulated(self._cpu.memory[instruction.address : instruction.end])
        else:
            if (instruction.mnemonic, instruction.operands) == ("int", (Immediate(_INVALID_OPCODE, 1),)):
                regs.ip += instruction.size  # Unicorn takes this one for an invalid opcode too
            self._board.interrupt(_INVALID_OPCODE)

    def _finish(self, instruction: Instruction, following: int) -> None:
        """Go on at the address `following`, as the CPU does at the end of any instruction."""
        regs = self._cpu.regs
        regs.ip += following - instruction.address
        self._private.allow_interrupts()
        if regs.flags & Flag.TF:
            self._board.interrupt(_SINGLE_STEP)

    def _conditional_loop(self, instruction: Instruction) -> None:
        """Run a `loope` or a `loopne`."""
        regs = self._cpu.regs
        counter = "ecx" if ADDRESS_SIZE in instruction.encoding.prefixes else "cx"
        setattr(regs, counter, getattr(regs, counter) - 1)
        is_taken = getattr(regs, counter) and bool(regs.flags & Flag.ZF) == (instruction.mnemonic == "loope")
        target = branch_target(instruction) if is_taken else None
        self._cpu.translator.hotness.trapped()
        self._cpu.count_callback()
        self._finish(instruction, instruction.end if target is None else target)

    def _read_time_stamp(self, instruction: Instruction) -> None:
        """Give the number of instructions run, so that a run can be repeated."""
        cpu, regs = self._cpu, self._cpu.regs
        cpu.note_time_dependence()
        regs.edx, regs.eax = divmod(cpu.ticks, 1 << 32)
        if instruction.mnemonic == "rdtscp":
            regs.ecx = 0
        self._finish(instruction, instruction.end)

    def _copy(self, instruction: Instruction) -> None:
        """Do many passes of a `rep` at once, or hand it back to Unicorn if it has become too short for that.

        One pass is already counted. As in Unicorn, finding CX at 0 counts as one more.
        """
        cpu, regs, counter = self._cpu, self._cpu.regs, self._private.counter
        if not regs.cx:
            regs.ip += instruction.size
            return
        ticks_left = counter.limit - counter.done + 1
        batch = rep.next_batch(instruction, regs, ticks_left)
        diverted = cpu.tlb.diverted
        device = cpu.tlb.device if batch.target.start in diverted and batch.target.stop <= diverted.stop else None
        worthwhile = rep.WORTHWHILE_TO_DEVICE if device else rep.WORTHWHILE
        self._short_reps = self._short_reps + 1 if regs.cx < worthwhile else 0
        is_too_short = batch.passes < min(regs.cx, ticks_left, worthwhile) or self._short_reps > _SHORT_REPS_TOLERATED
        if is_too_short or self._must_see_passes(batch, instruction, to_device=device is not None):
            self._short_reps = 0
            cpu.translator.untrapped_reps.add(instruction.address)
            cpu.forget_instruction(instruction.address)
            cpu.start_afresh(instruction.address)
            return
        data = rep.perform(instruction, batch, regs, cpu.memory)
        if device:
            device.store_bytes(batch.target.start - diverted.start, data)
        else:
            cpu.store(batch.target.start, data)
        self.bulk_passes += batch.passes
        has_ended = not regs.cx and batch.passes < ticks_left
        if has_ended:
            regs.ip += instruction.size
        counter.done += batch.passes if has_ended else batch.passes - 1

    def _must_see_passes(self, batch: rep.Batch, instruction: Instruction, to_device: bool) -> bool:
        """Return whether the batch touches memory whose every access somebody must hear of."""
        tlb = self._cpu.tlb
        unfit_targets = [_FIRST_PAGE, range(instruction.address, instruction.end), *tlb.watched]
        if not to_device:
            unfit_targets.append(tlb.diverted)
        if any(overlap(batch.source, span) for span in (_FIRST_PAGE, tlb.diverted)):
            return True
        return any(overlap(batch.target, span) for span in unfit_targets)


def _not_emulated(code: bytearray) -> Fault:
    message = f"system instruction {code.hex(' ').upper()} is not emulated"
    hint = "Programs run in real mode. There is no protected mode, and there are no debug or model-specific registers."
    return Fault(Kind.INVALID_OPCODE, message, hint)
