"""Says what the next instruction will do: the memory that it uses, why it jumps, or what it asks of DOS."""

from typing import NamedTuple

from emu.debug.disassembly import instruction_at
from emu.debug.guest_memory import cell_text, is_planar, read_number, stored_bytes
from emu.pc.machine import Machine
from emu.reference.instructions import find_instruction
from emu.reference.services import Value, find_service
from emu.replay.history import History
from emu.syntax.expressions import BINARY
from emu.variables.text import number_text, quoted
from emu.x86.addresses import linear, signed
from emu.x86.decode import Immediate, MemoryOperand, Operand, Register, decode
from emu.x86.flow import will_jump

_LOOK_BACK = 12  # instructions, for the one that set the flags
_LONGEST_TEXT = 60
_COMPARISONS = ("cmp", "sub", "cmps", "scas")
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


class Preview(NamedTuple):
    """What the next instruction will do."""

    text: str  # one line
    addresses: list[int]  # of its memory operands


class _FlagSetter(NamedTuple):
    """An instruction that has set the flags."""

    text: str
    compared: list[int]  # the operands of a comparison, as they were before it ran; empty for any other instruction
    size: int


def preview(history: History) -> Preview:
    """Return what the instruction at CS:IP will do. The history tells why a conditional jump goes as it does."""
    machine, regs = history.machine, history.machine.regs
    if machine.in_host_code(regs.pc):
        return Preview("", [])
    instruction, name = decode(machine.memory, regs.pc), instruction_at(machine, regs.pc).mnemonic
    operands = () if instruction.mnemonic == "lea" else instruction.operands
    memory = [operand for operand in operands if isinstance(operand, MemoryOperand)]
    if (taken := will_jump(name, regs)) is not None:
        title, details = "jumps" if taken else "does not jump", [_jump_reason(history, name, taken)]
    elif instruction.mnemonic == "int":
        title, details = _service_call(machine, _value(machine, operands[0]))
    else:
        entry = find_instruction(name.split()[-1])
        title, details = entry.title if entry else "", [_memory_text(machine, operand) for operand in memory]
    return Preview(": ".join(filter(None, (title, ", ".join(details)))), [operand.address(regs) for operand in memory])


def _value(machine: Machine, operand: Operand) -> int:
    match operand:
        case Register(name):
            return machine.regs.value_of(name)
        case Immediate(value):
            return value
        case _:
            return read_number(machine, operand.address(machine.regs), operand.size)


def _memory_text(machine: Machine, operand: MemoryOperand) -> str:
    """Return where a memory operand is and what it holds, as in `[array+4] holds 72 'H'`."""
    source_map, regs = machine.program.source_map, machine.regs
    offset, address = operand.offset(regs), operand.address(regs)
    name = f"{regs.value_of(operand.segment):04X}:{offset:04X}"
    if operand.segment == "ss" and abs(offset - regs.bp) < 0x100:
        name = f"bp{offset - regs.bp:+}"
    elif source_map.line_at(address):
        name = source_map.name(address) or name
    if is_planar(machine, first_byte := range(address, address + 1)):
        return f"[{name}] holds {cell_text(stored_bytes(machine, first_byte))}"
    value = _value(machine, operand)
    character = f" {chr(value)!r}" if operand.size == 1 and 32 <= value < 127 else ""
    return f"[{name}] holds {number_text(value, operand.size)}{character}"


# Jumps


def _jump_reason(history: History, mnemonic: str, taken: bool) -> str:
    """Return why a conditional jump is taken or not, such as `65533 > 200, unsigned (signed, -3 <= 200)`."""
    regs, entry = history.machine.regs, find_instruction(mnemonic)
    if not entry or mnemonic == "jcxz":
        return f"CX = {regs.cx}"
    flags = " ".join(f"{name}={regs.value_of(name.lower())}" for name in entry.flags.reads)
    if mnemonic.startswith("loop"):
        return f"CX goes from {regs.cx} to {(regs.cx - 1) % 0x10000}" + (f", and {flags}" if flags else "")
    setter = _flag_setter(history, entry.flags.reads)
    if not setter:
        return flags
    if not entry.relation or not setter.compared:
        return f"{flags}, from `{setter.text}`"
    relation = entry.relation if taken else _OPPOSITES[entry.relation]
    used, other = ("signed", "unsigned") if entry.signed else ("unsigned", "signed")
    readings = {"unsigned": setter.compared, "signed": [signed(value, setter.size) for value in setter.compared]}
    reason = f"{readings[used][0]} {relation.replace('!=', '≠')} {readings[used][1]}"
    if entry.signed is None:
        return reason
    first, second = readings[other]
    if BINARY[relation](first, second):
        return f"{reason}, {used}"
    return f"{reason}, {used} ({other}, {first} {_OPPOSITES[relation]} {second})"


def _flag_setter(history: History, flags: tuple[str, ...]) -> _FlagSetter | None:
    """Find the last instruction to set any of these flags. It is replayed, as its operands may have changed."""
    machine, now, setter = history.machine, history.machine.cpu.ticks, None
    changed_from_outside: set[int] = set()  # ticks
    with history.excursion(), history.after_pin.subscribe(lambda: changed_from_outside.add(machine.cpu.ticks)):
        history.go_to(max(history.start, now - _LOOK_BACK))
        for tick in range(machine.cpu.ticks, now):
            instruction, printed = decode(machine.memory, machine.regs.pc), instruction_at(machine, machine.regs.pc)
            operands = instruction.operands if instruction.mnemonic in _COMPARISONS else ()
            size = operands[0].size if operands else 0
            compared = [_value(machine, operand) % 256**size for operand in operands]
            is_idle = instruction.repeat and not machine.regs.cx
            history.replay_to(tick + 1)
            entry = find_instruction(instruction.mnemonic)
            is_service = instruction.mnemonic.startswith("int")  # which may return a flag
            if not entry or is_service or tick + 1 in changed_from_outside:
                setter = None
            elif not is_idle and set(flags) & {name for effect in entry.flags[1:] for name in effect}:
                setter = _FlagSetter(str(printed), compared, size)
    return setter


# Services


def _service_call(machine: Machine, number: int) -> tuple[str, list[str]]:
    """Return what `int number` will do, and the inputs that it will take."""
    regs = machine.regs
    if machine.vectors.hooked(number):
        handler = linear(*machine.vectors.target(number))
        source_map = machine.program.source_map
        return f"Call the program's handler, {source_map.name(handler) or source_map.place(handler)}", []
    service = find_service(number, regs)
    if not service:
        is_served = (number, regs.ah) in machine.services or (number, None) in machine.services
        return "" if is_served else f"No service is emulated for this with AH={regs.ah:02X}h", []
    used = service.reads(machine.video.graphics)
    inputs = [_input_text(machine, value) for value in service.inputs if used.issuperset(value.registers)]
    return service.title, inputs


def _input_text(machine: Machine, value: Value) -> str:
    """Return one input of a service with its meaning, such as `DL = 7 (character)`."""
    parts = [machine.regs.value_of(name) for name in value.registers or [value.place.lower()]]
    if value.points_to:
        return _pointer_text(machine, value, parts[0], parts[-1])
    number, size = parts[-1], 1 if value.place[-1] in "HL" else 2
    if len(parts) == 2:
        number, size = parts[0] << 16 | number, 4
    if number in value.choices:
        return f"{value.place} = {number:02X}h ({value.choices[number]})"
    match value.form:
        case "character":
            text = quoted(bytes([number % 256]))
        case "hex" | "bcd":
            text = f"{number:0{2 * size}X}h"
        case _:
            text = number_text(number, size, value.form == "signed")
    return f"{value.place} = {text} ({value.meaning.partition(',')[0].partition(':')[0].removeprefix('the ')})"


def _pointer_text(machine: Machine, value: Value, segment: int, offset: int) -> str:
    """Return the text that a service's pointer leads to, or else the name of its address."""
    address = linear(segment, offset)
    data = bytes(machine.memory[address : linear(segment, 0x10000)])
    if value.terminator:
        data = data.partition(value.terminator)[0]
    elif value.points_to == "text":
        data = data[: value.length(machine.regs)]
    else:
        name = machine.program.source_map.name(address) or f"{segment:04X}:{offset:04X}"
        room = f", with room for {data[0]}" if value.points_to == "line buffer" else ""
        return f"{value.place} = {name}{room}"
    return quoted(data[:_LONGEST_TEXT]) + (f"… ({len(data):,} bytes)" if len(data) > _LONGEST_TEXT else "")
