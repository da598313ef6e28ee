"""Trap and emulate: runs in Python the instructions that Unicorn gets wrong (`errata.py`) or is slow at (`rep.py`).

The translator shows Unicorn a `ud2` in place of each. That raises an invalid opcode, which brings us here.
"""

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
_MOST_SHORT_COPIES = 50  # in a row, before a `rep` that was long when it was translated is left to Unicorn
_FIRST_PAGE = range(PAGE_SIZE)  # the motherboard must be told of any use of the vectors and the BIOS's variables


class Traps:
    """Runs in Python the instructions that Unicorn must not."""

    def __init__(self, cpu: "Core", private: UnicornPrivate, board: "Motherboard") -> None:
        self.bulk_passes = 0  # of a `rep`, done by the host
        self._cpu, self._private, self._board = cpu, private, board
        self._short_copies = 0  # in a row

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
            self._private.inhibit_interrupts()  # Unicorn then translates it as a block by itself; see `restarts.py`
            self._cpu.uncount_instruction(instruction.address)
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
        """Run `rdtsc` or `rdtscp`. They give the number of instructions run, so that a run can be repeated."""
        cpu, regs = self._cpu, self._cpu.regs
        cpu.note_time_dependence()
        regs.edx, regs.eax = divmod(cpu.ticks, 1 << 32)
        if instruction.mnemonic == "rdtscp":
            regs.ecx = 0
        self._finish(instruction, instruction.end)

    def _copy(self, instruction: Instruction) -> None:
        """Do many passes of a `rep` at once, or hand it back to Unicorn if it has become too short for that.

        The count must come out as Unicorn's would: a tick for each pass, and one for finding CX at 0.
        """
        cpu, regs, counter = self._cpu, self._cpu.regs, self._private.counter
        if not regs.cx:
            regs.ip += instruction.size
            return
        ticks_left = counter.limit - counter.done + 1  # the trap itself has been counted as one
        batch = rep.next_batch(instruction, regs, ticks_left)
        diverted = cpu.tlb.diverted
        device = cpu.tlb.device if batch.target.start in diverted and batch.target.stop <= diverted.stop else None
        fewest = rep.FEWEST_PASSES_TO_DEVICE if device else rep.FEWEST_PASSES
        self._short_copies = self._short_copies + 1 if regs.cx < fewest else 0
        is_cut_short = batch.passes < min(regs.cx, ticks_left, fewest)  # by a wrap or an overlap
        is_too_short = is_cut_short or self._short_copies > _MOST_SHORT_COPIES
        if is_too_short or self._is_watched(batch, instruction, to_device=device is not None):
            self._short_copies = 0
            cpu.translator.short_reps.add(instruction.address)
            cpu.forget_instruction(instruction.address)
            cpu.uncount_instruction(instruction.address)
            return
        data = rep.advance(instruction, batch, regs, cpu.memory)
        if device:
            device.store_bytes(batch.target.start - diverted.start, data)
        else:
            cpu.store(batch.target.start, data)
        self.bulk_passes += batch.passes
        counter.done += batch.passes - 1
        if not regs.cx and batch.passes < ticks_left:  # a tick is left in which to find CX at 0
            counter.done += 1
            regs.ip += instruction.size

    def _is_watched(self, batch: rep.Batch, instruction: Instruction, to_device: bool) -> bool:
        """Return whether the batch touches memory where a hook, a device or Unicorn must see each access."""
        tlb = self._cpu.tlb
        watched = [_FIRST_PAGE, range(instruction.address, instruction.end), *tlb.watched]
        if not to_device:
            watched.append(tlb.diverted)
        if any(overlap(batch.source, span) for span in (_FIRST_PAGE, tlb.diverted)):
            return True
        return any(overlap(batch.target, span) for span in watched)


def _not_emulated(code: bytearray) -> Fault:
    message = f"system instruction {code.hex(' ').upper()} is not emulated"
    hint = "Programs run in real mode. There is no protected mode, and there are no debug or model-specific registers."
    return Fault(Kind.INVALID_OPCODE, message, hint)
