"""Explains a divide error: the divisor is 0, the high half is left over, or the quotient is too large."""

from dataclasses import replace

from emu.check.blame import LOOK_BACK, culprit
from emu.check.flow.division import DIVISIONS, Division
from emu.check.program_source import ProgramSource, first_register
from emu.findings import Fault
from emu.replay.history import History
from emu.x86.decode import Instruction, MemoryOperand, decode


def explain_divide_error(history: History, fault: Fault) -> Fault:
    """Return a divide error with its values and its likely cause. The machine is just before the instruction."""
    machine = history.machine
    instruction, source = decode(machine.memory, fault.address), ProgramSource(machine)
    if instruction.mnemonic not in DIVISIONS:
        return replace(fault, hint="")
    division = Division.at(machine, instruction)
    halves = division.halves

    def origin_of(register: str) -> Instruction | None:
        address = culprit(history, replace(fault, suspect=register))
        return None if address == fault.address else decode(machine.memory, address)

    if first_register(instruction) == halves.high:
        wording = f"divide error: {halves.high.upper()} is the high half of the dividend, so it cannot be the divisor"
        return replace(fault, wording=wording, hint=f"This divides {halves.both}. Put the divisor in another register.")
    if not division.divisor:
        register = first_register(instruction)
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
    quotient = int(division.dividend / division.divisor)
    wording = (
        f"divide error: {division.dividend} / {division.divisor} is {quotient}, which does not fit {halves.low.upper()}"
    )
    if division.bits == 8:
        extension = "`cwd`" if division.is_signed else "`xor dx, dx`"
        hint = f"Divide by a word: put the divisor in a 16-bit register, and do {extension} first."
    elif division.bits == 16:
        hint = f"The dividend is {halves.both}: divide its high half first and then its low half, or use EAX."
    else:
        hint = f"The dividend is {halves.both}."
    if not division.is_signed and (as_idiv := division.as_signed()).is_extended:
        hint = f"If the dividend is meant as {as_idiv.dividend}, use `idiv`. If not, {hint[0].lower()}{hint[1:]}"
    return replace(fault, wording=wording, hint=hint)


def _sets_dividend(source: ProgramSource, writer: Instruction, division: Division) -> bool:
    """Return whether the instruction that gave the high half its value meant it as part of this dividend."""
    register = first_register(writer)
    if writer.mnemonic in ("mul", "imul", "adc", "sbb", "rcl", "lods", "cwd", "cbw"):
        return True
    if division.bits == 8:
        since = source.instructions(writer.end, division.instruction.address)
        if any(one.mnemonic == "mov" and first_register(one) == "al" for one in since):
            return False  # AL was loaded afresh
        return register in ("ax", "eax") or writer.mnemonic in ("xchg", "popa")
    between = list(source.instructions(writer.end, division.instruction.address))
    is_near = writer.address < division.instruction.address and len(between) < 4
    is_unused = not any(one.mnemonic in ("int", "call", "out", "in") for one in between)
    is_loaded = writer.mnemonic == "mov" and (
        isinstance(writer.operands[1], MemoryOperand) or (len(between) < 3 and source.loads_plain_number(writer))
    )
    return register == division.halves.high and is_loaded and is_near and is_unused
