"""Names the registers and variables that a loop's test looks at. That is for the message, and is no part of the proof.

It records one pass round the loop, and follows it backwards from the jump to the instructions that set its flags.
"""

from typing import NamedTuple

from emu.check.hang.speculation import SpeculativeRun
from emu.pc.machine import Machine
from emu.x86.decode import Instruction, MemoryOperand, Operand, Register
from emu.x86.effects import effects_of
from emu.x86.registers import GENERAL, LAYOUT, Registers, halves_of


class Tested(NamedTuple):
    """What a test looks at."""

    names: list[str]
    is_constant: bool  # whether a pass round the loop leaves all of it as it was


class _Bytes(NamedTuple):
    """Some bytes of the registers and of memory."""

    registers: set[int]  # as offsets in `Registers`
    addresses: set[int]

    def add(self, operand: Operand, regs: Registers) -> None:
        """Add those that hold an operand, and those of the registers that point to it."""
        if isinstance(operand, Register):
            self.registers.update(_offsets(operand.name))
        elif isinstance(operand, MemoryOperand):
            self.addresses.update(range(operand.address(regs), operand.address(regs) + operand.size))
            self.registers.update(*map(_offsets, (operand.segment, *operand.registers)))

    def values(self, machine: Machine) -> list[int]:
        return [*(bytes(machine.regs)[at] for at in self.registers), *(machine.memory[at] for at in self.addresses)]


def tested_by(ahead: SpeculativeRun, jump: int, length: int) -> Tested | None:
    """Return what the jump at an address looks at, in a loop whose every pass is the same `length` instructions.

    Return None if that is unknown.
    """
    machine = ahead.machine

    def note(address: int) -> tuple[Instruction, Registers]:
        machine.cpu.fetch_regs()
        return ahead.code[address], machine.regs.copy()

    with ahead.logging(note) as steps:
        ahead.run(length)
    addresses = [instruction.address for instruction, _ in steps]
    if jump not in addresses:
        return None
    after_jump = addresses.index(jump) + 1
    tested, unset_flags = _inputs_of_last(steps[after_jump:] + steps[:after_jump])  # the jump is now last
    if unset_flags and any(instruction.mnemonic in ("int", "int3") for instruction, _ in steps):
        return None  # a service may set them
    before = tested.values(machine)
    ahead.run(length)
    names = _names(machine, tested) + (["a flag that nothing in the loop sets"] if unset_flags else [])
    return Tested(names, tested.values(machine) == before)


def _inputs_of_last(steps: list[tuple[Instruction, Registers]]) -> tuple[_Bytes, int]:
    """Return what decides the jump that is the last of these steps, and any flags that it reads and none sets."""
    jump, regs = steps[-1]
    inputs, flags = _Bytes(set(), set()), effects_of(jump).flags_read
    for operand in effects_of(jump).decides:
        inputs.add(operand, regs)
    for instruction, regs in reversed(steps):
        effects = effects_of(instruction)
        if flags & effects.flags_written:
            flags = flags & ~effects.flags_written | effects.flags_read
            for operand in effects.reads:
                inputs.add(operand, regs)
    return inputs, flags


def _offsets(register: str) -> range:
    start, size = LAYOUT[register]
    return range(start, start + size)


def _names(machine: Machine, tested: _Bytes) -> list[str]:
    """Return the registers and variables that the bytes make up, as the source would name them."""
    names = []
    for name in GENERAL:
        parts = [name, *halves_of(name)]
        names += [part.upper() for part in parts if tested.registers.issuperset(_offsets(part))][:1]  # the widest
    for address in sorted(tested.addresses):
        if address - 1 not in tested.addresses:  # it is a variable's first byte
            names.append(f"[{machine.program.source_map.name(address) or f'{address:05X}h'}]")
    return names
