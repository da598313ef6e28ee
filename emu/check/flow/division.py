"""Explains a divide error, and reports a division that only gives a wrong quotient.

The usual cause of both is a high half left over from earlier, as when `div bx` has no `xor dx, dx` before it.
"""

from dataclasses import replace
from typing import NamedTuple

from emu.check.blame import LOOK_BACK, culprit
from emu.check.program_source import ProgramSource
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker
from emu.check.trail import Instrumented, Unseen
from emu.findings import Fault, Finding, Kind
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.x86.addresses import signed
from emu.x86.decode import Instruction, decode, operand_value

_DIVISIONS = ("div", "idiv")
_NEAR_A_SERVICE = 16  # how many bytes before its `int` a service's argument may be loaded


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
        halves, divisor = _HALVES[operand.size], operand_value(operand, regs, machine.memory)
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
    def quotient(self) -> int:
        """The quotient, rounded towards 0 as the CPU does it, however large."""
        size = abs(self.dividend) // abs(self.divisor)
        return size if (self.dividend < 0) == (self.divisor < 0) else -size

    @property
    def is_extended(self) -> bool:
        """Whether the high half is only 0 or the sign of the low one, and so adds nothing to it."""
        return not self.high or self.dividend == self._number(self.low, self.bits)

    def _number(self, value: int, bits: int) -> int:
        return signed(value, bits // 8) if self.is_signed else value

    def left_over(self, origin: str, tick: int) -> Finding:
        """Return the finding that the high half is left over. `origin` is such as "from line 4"."""
        halves = self.halves
        low = f"{halves.low.upper()} = {self._number(self.low, self.bits)}"
        division = f"{halves.both} = {self.dividend} by {self.divisor}"
        wording = f"{halves.high.upper()} is left over {origin}, so this divides {division}, and not {low} alone"
        remedy = f"Clear it with `xor {halves.high}, {halves.high}`"
        if self.is_signed:
            remedy = f"Extend the sign with `{halves.extension}`"
        hint = f"{remedy} before each `{self.instruction.mnemonic}`."
        return Finding(Kind.DIVIDE_ERROR, wording, hint, self.instruction.address, tick)


class DivisionChecker(StatefulChecker):
    """Finds the divisions that raise no error, and only give a wrong quotient."""

    _last_divisor: int | None = None

    def after_skip(self, skip: Skip) -> None:
        self.forget()

    def forget(self) -> None:
        self._last_divisor = None

    def instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic in _DIVISIONS and self.machine.in_own_code(instruction.address):
            traced.callbacks.append(lambda _: self._check(instruction))

    def _check(self, instruction: Instruction) -> None:
        self.cpu.fetch_regs()
        division = Division.at(self.machine, instruction)
        limit = 2 ** (division.bits - 1) if division.is_signed else 2**division.bits
        fits = division.divisor and abs(division.quotient) < limit
        if fits and not division.is_extended:  # otherwise the error that follows is explained
            writer = self.trail.last_writer(division.halves.high)
            if writer and self._is_left_over(division, writer):
                origin = f"from {self.place(writer.address)}"
                self.tracer.found.emit(division.left_over(origin, self.tracer.tick))
        self._last_divisor = division.raw_divisor

    def _is_left_over(self, division: Division, writer: Instruction) -> bool:
        """Return whether `writer` set the high half for something else than this division.

        Long division keeps a remainder too, but it has one divisor, and brings down a new low half.
        """
        low_writer = self.trail.last_writer(division.halves.low)
        has_old_quotient = low_writer is not None and low_writer.mnemonic in _DIVISIONS
        is_same_size = bool(writer.operands) and writer.operands[0].size == division.bits // 8
        if writer.mnemonic in _DIVISIONS:
            return is_same_size and (has_old_quotient or self._last_divisor not in (None, division.raw_divisor))
        # It may have been the argument of the latest service, if that lies between the two.
        is_constant = writer.mnemonic == "mov" and writer.constant_loaded is not None
        if not (is_constant and writer.first_register in ("ah", "dx", "dl")):
            return False
        service = next((entry for entry in reversed(self.trail) if isinstance(entry, Unseen) and entry.service), None)
        limit = min(division.instruction.address, writer.address + _NEAR_A_SERVICE)
        return service is not None and writer.address < service.instruction.address < limit


def explain_divide_error(history: History, fault: Fault) -> Fault:
    """Return a divide error with its values and its likely cause. The machine is just before the instruction."""
    machine = history.machine
    instruction, source = decode(machine.memory, fault.address), ProgramSource(machine)
    if instruction.mnemonic not in _DIVISIONS:
        return replace(fault, hint="")
    division = Division.at(machine, instruction)
    halves = division.halves

    def origin_of(register: str) -> Instruction | None:
        """Return the instruction that gave a register its value, if a replay finds it."""
        address = culprit(history, replace(fault, suspect=register))
        return None if address == fault.address else decode(machine.memory, address)

    if instruction.first_register == halves.high:
        wording = f"divide error: {halves.high.upper()} is the high half of the dividend, so it cannot be the divisor"
        return replace(fault, wording=wording, hint=f"This divides {halves.both}. Put the divisor in another register.")
    if not division.divisor:
        register = instruction.first_register
        origin = origin_of(register) if register else None
        name = f", {register.upper()}," if register else ""
        since = f" since {source.place(origin.address, fault.address)}" if origin else ""
        wording = f"divide error: this divides {division.dividend} by zero: the divisor{name} is 0{since}"
        return replace(fault, wording=wording, hint="Test the divisor before dividing.")
    if not division.is_extended and machine.program.source_map.lines:
        origin = origin_of(halves.high)
        if not (origin and _sets_dividend(source, origin, division)):
            where = "from the start" if fault.tick < LOOK_BACK else "from earlier"
            if origin:
                where = f"from {source.place(origin.address, fault.address)}"
            finding = division.left_over(where, fault.tick)
            return replace(fault, wording=f"divide error: {finding.message}", hint=finding.hint)
    result = f"{division.dividend} / {division.divisor} is {division.quotient}"
    wording = f"divide error: {result}, which does not fit {halves.low.upper()}"
    return replace(fault, wording=wording, hint=_hint_for_large_quotient(division))


def _hint_for_large_quotient(division: Division) -> str:
    halves = division.halves
    if division.bits == 8:
        extension = "`cwd`" if division.is_signed else "`xor dx, dx`"
        hint = f"Divide by a word: put the divisor in a 16-bit register, and do {extension} first."
    elif division.bits == 16:
        hint = f"The dividend is {halves.both}: divide its high half first and then its low half, or use EAX."
    else:
        hint = f"The dividend is {halves.both}."
    as_idiv = division._replace(instruction=division.instruction._replace(mnemonic="idiv"))
    if not division.is_signed and as_idiv.is_extended:
        hint = f"If the dividend is meant as {as_idiv.dividend}, use `idiv`. If not, {hint[0].lower()}{hint[1:]}"
    return hint


def _sets_dividend(source: ProgramSource, writer: Instruction, division: Division) -> bool:
    """Return whether the instruction that gave the high half its value meant it as part of this dividend."""
    if writer.mnemonic in ("mul", "imul", "adc", "sbb", "rcl", "lods", "cwd", "cbw"):
        return True
    between = list(source.instructions(writer.end, division.instruction.address))
    if division.bits == 8:
        reloads_al = any(one.mnemonic == "mov" and one.first_register == "al" for one in between)
        return not reloads_al and (writer.first_register in ("ax", "eax") or writer.mnemonic in ("xchg", "popa"))
    is_load = writer.mnemonic == "mov" and writer.first_register == division.halves.high
    is_for_something_else = any(one.mnemonic in ("int", "call", "out", "in") for one in between)
    if not is_load or is_for_something_else or writer.address >= division.instruction.address:
        return False
    # The load must come just before the division, with only that of the low half and the divisor between.
    if writer.memory_operands:
        return len(between) <= 3
    return len(between) <= 2 and source.loads_plain_number(writer)
