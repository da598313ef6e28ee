"""Reports a division whose high half is left over from earlier, as when `div bx` has no `xor dx, dx` before it."""

from itertools import islice
from typing import NamedTuple

from emu.check.program_source import first_register
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented, Unseen
from emu.findings import Finding, Kind
from emu.pc.machine import Machine
from emu.x86.addresses import signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand

DIVISIONS = ("div", "idiv")
_NEAR_A_SERVICE = 16  # bytes before its `int`


class Halves(NamedTuple):
    """Where a dividend is, for one size of divisor."""

    high: str
    low: str
    both: str
    extension: str  # the instruction that copies the sign into the high half


_HALVES = {
    1: Halves("ah", "al", "AX", "cbw"),
    2: Halves("dx", "ax", "DX:AX", "cwd"),
    4: Halves("edx", "eax", "EDX:EAX", "cdq"),
}


class Division(NamedTuple):
    """One execution of `div` or `idiv`, with its operands as unsigned numbers."""

    instruction: Instruction
    high: int
    low: int
    raw_divisor: int

    @classmethod
    def at(cls, machine: Machine, instruction: Instruction) -> "Division":
        """Return the division that is about to run. `machine.regs` must be current."""
        regs, operand = machine.regs, instruction.operands[0]
        if isinstance(operand, MemoryOperand):
            start = operand.address(regs)
            divisor = int.from_bytes(machine.memory[start : start + operand.size], "little")
        else:
            divisor = regs.value_of(first_register(instruction))
        halves = _HALVES[operand.size]
        return cls(instruction, regs.value_of(halves.high), regs.value_of(halves.low), divisor)

    @property
    def bits(self) -> int:
        return 8 * self.instruction.operands[0].size

    @property
    def halves(self) -> Halves:
        return _HALVES[self.bits // 8]

    @property
    def is_signed(self) -> bool:
        return self.instruction.mnemonic == "idiv"

    @property
    def dividend(self) -> int:
        return self._number(self.high << self.bits | self.low, 2 * self.bits)

    @property
    def divisor(self) -> int:
        return self._number(self.raw_divisor, self.bits)

    @property
    def is_extended(self) -> bool:
        """Whether the high half adds nothing to the low one."""
        return not self.high or self.dividend == self._number(self.low, self.bits)

    def as_signed(self) -> "Division":
        """Return the same division as `idiv` would do it."""
        return self._replace(instruction=self.instruction._replace(mnemonic="idiv"))

    def _number(self, value: int, bits: int) -> int:
        return signed(value, bits // 8) if self.is_signed else value

    def left_over(self, origin: str, tick: int) -> Finding:
        """Return the finding that the high half is left over. `origin` is such as "from line 4"."""
        halves = self.halves
        high = halves.high
        low = f"{halves.low.upper()} = {self._number(self.low, self.bits)}"
        division = f"{halves.both} = {self.dividend} by {self.divisor}"
        wording = f"{high.upper()} is left over {origin}, so this divides {division}, and not {low} alone"
        remedy = (
            f"Extend the sign with `{halves.extension}`" if self.is_signed else f"Clear it with `xor {high}, {high}`"
        )
        hint = f"{remedy} before each `{self.instruction.mnemonic}`."
        return Finding(Kind.DIVIDE_ERROR, wording, hint, self.instruction.address, tick)


class LeftoverChecker(Checker):
    """Finds the divisions that raise no error, and only give a wrong quotient."""

    def __init__(self, tracer: Tracer) -> None:
        self._last_divisor: int | None = None
        super().__init__(tracer)
        tracer.instrumenting.subscribe(self._instrument)
        tracer.resumed.subscribe(lambda _: self.forget())

    def forget(self) -> None:
        self._last_divisor = None

    def _instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic in DIVISIONS and self.machine.in_own_code(instruction.address):
            traced.callbacks.append(lambda _: self._check(instruction))

    def _check(self, instruction: Instruction) -> None:
        self.cpu.fetch_regs()
        division = Division.at(self.machine, instruction)
        fits = division.divisor and abs(division.dividend // division.divisor) < 1 << division.bits - division.is_signed
        if fits and not division.is_extended:  # otherwise the error that follows is explained
            writer = self.tracer.trail.last_writer(division.halves.high)
            if writer and self._is_left_over(division, writer):
                origin = f"from {self.tracer.source.place(writer.address, instruction.address)}"
                self.tracer.found.emit(division.left_over(origin, self.tracer.tick))
        self._last_divisor = division.raw_divisor

    def _is_left_over(self, division: Division, writer: Instruction) -> bool:
        """Return whether `writer` set the high half for something else than this division.

        Long division keeps a remainder too, but it has one divisor, and brings down a new low half.
        """
        low_writer = self.tracer.trail.last_writer(division.halves.low)
        has_old_quotient = low_writer is not None and low_writer.mnemonic in DIVISIONS
        is_same_size = bool(writer.operands) and writer.operands[0].size == division.bits // 8
        if writer.mnemonic in DIVISIONS:
            return is_same_size and (has_old_quotient or self._last_divisor not in (None, division.raw_divisor))
        if has_old_quotient and low_writer == division.instruction and writer.mnemonic in ("add", "or"):
            return True  # the remainder was made a digit
        # It may have been the argument of a service that lies between the two.
        register = first_register(writer)
        is_constant = writer.mnemonic == "mov" and isinstance(writer.operands[1], Immediate)
        if not (register == "dl" or (is_constant and register in ("ah", "dx"))):
            return False
        services = (entry for entry in reversed(self.tracer.trail) if isinstance(entry, Unseen) and entry.service)
        limit = min(division.instruction.address, writer.address + _NEAR_A_SERVICE)
        return any(writer.address < service.instruction.address < limit for service in islice(services, 1))
