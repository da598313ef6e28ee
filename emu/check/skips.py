"""Describes code that runs untraced for a while, so that the checkers can allow for what they did not see."""

from typing import NamedTuple

from emu.check.trail import OVERLAPPING, Instrumented
from emu.x86 import flow
from emu.x86.addresses import SEGMENT_SIZE, linear, signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Register
from emu.x86.registers import LAYOUT, Registers


class Region:
    """A set of instructions to skip, with a summary of all that they can do, in whatever order they run."""

    def __init__(self, instructions: list[Instrumented]) -> None:
        self.instructions = instructions
        self.addresses = frozenset(traced.address for traced in instructions)
        self.mnemonics = {traced.instruction.mnemonic for traced in instructions}
        self.is_as_written = all(traced.is_as_written for traced in instructions)
        self.writes_flags = any(traced.effects.flags_written for traced in instructions)
        self.written: set[str] = set()  # the registers that it changes in any way
        self.reloaded: set[str] = set()  # those that it does more to than count up or down
        self.popped: set[str] = set()  # those that it pops, and so may have saved and restored
        self.stores: set[MemoryOperand] = set()
        self.exits: dict[int, Instruction] = {}  # each address that it leads to, with the way there
        for traced in instructions:
            self._add(traced)

    def _add(self, traced: Instrumented) -> None:
        instruction, effects = traced.instruction, traced.effects
        self.exits |= dict.fromkeys(flow.successors(instruction), instruction)
        self.stores.update(place for place in effects.writes if isinstance(place, MemoryOperand))
        for name in traced.written:
            self.written |= OVERLAPPING[name]
            if instruction.mnemonic in ("pop", "popa"):
                self.popped |= OVERLAPPING[name]
            if name not in effects.steps and not _counts(instruction):
                self.reloaded |= OVERLAPPING[name]


def _counts(instruction: Instruction) -> bool:
    """Return whether an instruction only adds a constant to a 16-bit register, or subtracts one."""
    match instruction.mnemonic, instruction.operands:
        case ("inc" | "dec", [Register(size=2)]) | ("add" | "sub", [Register(size=2), Immediate()]):
            return True
    return False


class Skip(NamedTuple):
    """One stretch of a run that was not traced, in which only the instructions of a region ran."""

    region: Region
    tick: int  # when it began
    regs: Registers  # as they were then
    changed: frozenset[str] = frozenset()  # once it has ended, the registers that may hold something else than before

    def ended(self, now: Registers) -> "Skip":
        """Return this skip with its `changed` registers. One that was saved and restored is not among them."""
        differing = now.changed_since(self.regs, LAYOUT)
        return self._replace(changed=frozenset((self.region.written - self.region.popped).union(differing)))

    def has_only_moved(self, register: str) -> bool:
        """Return whether a register was counted up or down, as a pointer that walks an array is."""
        return register in self.region.written and register not in self.region.reloaded

    def written_by(self, store: MemoryOperand, now: Registers) -> range | None:
        """Return the addresses that a store may have written, or None if they could be anywhere."""
        if store.segment in self.region.written:
            return None
        base = linear(now.value_of(store.segment))
        if self.region.reloaded.isdisjoint(store.registers):
            first, last = store.offset(self.regs), store.offset(now)
            if last - first == signed(last - first, 2):  # if not, it may have gone round the other way
                return range(base + min(first, last), base + max(first, last) + store.size)
        return range(base, base + SEGMENT_SIZE)
