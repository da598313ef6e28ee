"""Says what each instruction reads and writes. tests/emu/x86/test_effects.py checks this against the CPU."""

from typing import NamedTuple

from emu.x86.decode import CONDITIONS, Immediate, Instruction, MemoryOperand, Operand, Register
from emu.x86.registers import FLAGS, LAYOUT, WIDE, Flag, share_bytes

Place = Register | MemoryOperand

STATUS = Flag.CF | Flag.PF | Flag.AF | Flag.ZF | Flag.SF | Flag.OF  # the flags that arithmetic sets
SHIFTS = ("shl", "shr", "sar", "rol", "ror", "rcl", "rcr")

_LESS = Flag.SF | Flag.OF
_TESTED_BY_PAIR = (Flag.OF, Flag.CF, Flag.ZF, Flag.CF | Flag.ZF, Flag.SF, Flag.PF, _LESS, _LESS | Flag.ZF)
_FLAGS_TESTED = {condition: _TESTED_BY_PAIR[index // 2] for index, condition in enumerate(CONDITIONS)}
_CONTROL_FLAGS = {"cld": Flag.DF, "std": Flag.DF, "cli": Flag.IF, "sti": Flag.IF}
_FAR_TRANSFERS = ("callf", "jmpf", "retf", "iret")
_OUTSIDE = Immediate(0, 1)  # stands for a value that comes from outside the operands


class Flow(NamedTuple):
    """A data flow: one result, and what it is made from. All of an instruction's flows read before any writes.

    The `rule` says which bits of the sources can affect each bit of the result. "copy", "and", "or", "xor" and those
    in SHIFTS are as their instructions. "widen" extends the sign, and "sign" gives only that extension. With "add",
    a bit affects itself and all higher ones, as in a subtraction or product too. With "mix", any bit may affect any.
    """

    rule: str
    sources: tuple[Operand, ...]
    target: Place | None  # None if only the flags are kept


class Effects(NamedTuple):
    flows: tuple[Flow, ...] = ()
    flags_read: int = 0
    flags_written: int = 0  # set from the first flow's result, or left undefined
    decides: tuple[Operand, ...] = ()  # inputs that decide what happens: they steer a jump or a divide, or go to a port
    steps: tuple[str, ...] = ()  # the registers that it implicitly counts up or down, such as SP for a push

    @property
    def reads(self) -> list[Place]:
        operands = (*(source for flow in self.flows for source in flow.sources), *self.decides)
        return [operand for operand in operands if not isinstance(operand, Immediate)]

    @property
    def writes(self) -> list[Place]:
        return [flow.target for flow in self.flows if flow.target]


REGISTERS = {name: Register(name, size) for name, (_, size) in LAYOUT.items()}
_AL, _AH, _AX, _CX, _SP, _BP, _FLAGS = (REGISTERS[name] for name in ("al", "ah", "ax", "cx", "sp", "bp", "flags"))
_HALVES = {1: (_AL, _AH), 2: (_AX, REGISTERS["dx"]), 4: (REGISTERS["eax"], REGISTERS["edx"])}  # of a product
_EAX, _EDX = _HALVES[4]


def _stack(offset: int, size: int) -> MemoryOperand:
    return MemoryOperand("ss", "sp", None, offset, size)


def _copy(source: Operand, target: Operand) -> Flow:
    return _flow("copy", target, source)


def _flow(rule: str, target: Operand | None, *sources: Operand) -> Flow:
    assert not isinstance(target, Immediate)
    return Flow(rule, sources, target)


def effects_of(instruction: Instruction) -> Effects:
    """Return what the instruction reads and writes. For an `int` or an UNKNOWN one, that is nothing."""
    effects = _of_move(instruction) or _of_arithmetic(instruction) or _of_rare(instruction) or _of_stack(instruction)
    effects = effects or _of_branch(instruction)
    if instruction.repeat:
        return effects._replace(steps=(*effects.steps, "cx"), decides=(*effects.decides, _CX))
    return effects


def writes(instruction: Instruction, register: str) -> bool:
    """Return whether the instruction writes this register or flag, even if with the value that it had."""
    effects = effects_of(instruction)
    written = [place.name for place in effects.writes if isinstance(place, Register)] + list(effects.steps)
    if instruction.mnemonic in _FAR_TRANSFERS:
        written.append("cs")
    flags = effects.flags_written | _CONTROL_FLAGS.get(instruction.mnemonic, 0)
    if "flags" in written:
        flags = 0xFF if instruction.mnemonic == "sahf" else 0xFFFF
    if register in FLAGS:
        return bool(flags & FLAGS[register])
    if flags:
        written.append("flags")
    return any(share_bytes(register, name) for name in [*written, "ip"])  # every instruction writes IP


def _string_steps(instruction: Instruction) -> tuple[str, ...]:
    return tuple(
        operand.base for operand in instruction.operands if isinstance(operand, MemoryOperand) and operand.base
    )


def _of_move(instruction: Instruction) -> Effects | None:
    match instruction.mnemonic, instruction.operands:
        case "mov" | "movzx" | "xlatb", [target, source]:
            return Effects((_copy(source, target),))
        case "movs" | "lods" | "stos", [target, source]:
            return Effects((_copy(source, target),), steps=_string_steps(instruction))
        case "movsx", [target, source]:
            return Effects((_flow("widen", target, source),))
        case "xchg", [first, second]:
            return Effects((_copy(first, second), _copy(second, first)))
        case "lea", [target, MemoryOperand() as address]:
            return Effects((_flow("add", target, *(REGISTERS[name] for name in address.registers)),))
        case "lds" | "les" | "lss" | "lfs" | "lgs" as name, [Register() as target, MemoryOperand() as pointer]:
            segment = pointer._replace(displacement=pointer.displacement + target.size, size=2)
            return Effects((_copy(pointer._replace(size=target.size), target), _copy(segment, REGISTERS[name[1:]])))
        case "lahf", []:
            return Effects((_copy(_FLAGS, _AH),))
        case "sahf", []:
            return Effects((_copy(_AH, _FLAGS),))
        case "in" | "ins", [target, port]:
            return Effects((_copy(_OUTSIDE, target),), decides=(port,), steps=_string_steps(instruction))
        case "out" | "outs", [port, value]:
            return Effects(decides=(port, value), steps=_string_steps(instruction))
    return None


def _of_arithmetic(instruction: Instruction) -> Effects | None:
    name = instruction.mnemonic
    carry_in = Flag.CF if name in ("adc", "sbb", "rcl", "rcr") else 0
    match name, instruction.operands:
        case "xor" | "sub" | "sbb" | "cmp", [target, source] if target == source:  # its old value does not matter
            return Effects((_flow("mix", None if name == "cmp" else target),), carry_in, STATUS)
        case "add" | "adc", [target, source] if target == source:
            shift = _flow("rcl" if carry_in else "shl", target, target, Immediate(1, 1))
            return Effects((shift,), carry_in, STATUS)
        case "add" | "adc" | "sub" | "sbb", [target, source]:
            return Effects((_flow("add", target, target, source),), carry_in, STATUS)
        case "and" | "or" | "xor", [target, source]:
            return Effects((_flow(name, target, target, source),), 0, STATUS)
        case "cmp" | "cmps" | "scas", [first, second]:
            steps = () if name == "cmp" else _string_steps(instruction)
            return Effects((_flow("add", None, first, second),), 0, STATUS, steps=steps)
        case "test", [first, second]:
            return Effects((_flow("and", None, first, second),), 0, STATUS)
        case "inc" | "dec" | "neg", [target]:
            return Effects((_flow("add", target, target),), 0, STATUS if name == "neg" else STATUS & ~Flag.CF)
        case "not", [target]:
            return Effects((_flow("xor", target, target),))
        case _, [target, count] if name in SHIFTS:
            written = Flag.CF | Flag.OF if name.startswith("r") else STATUS
            return Effects((_flow(name, target, target, count),), carry_in, written)
        case "mul" | "imul", [factor]:
            low, high = _HALVES[factor.size]
            return Effects((_flow("mix", high, low, factor), _flow("add", low, low, factor)), 0, STATUS)
        case "imul", [target, *_]:  # with two operands or three, the last two are multiplied
            return Effects((_flow("add", target, *instruction.operands[-2:]),), 0, STATUS)
        case "div" | "idiv", [divisor]:
            low, high = _HALVES[divisor.size]
            return Effects((_flow("mix", low), _flow("mix", high)), 0, STATUS, decides=(high, low, divisor))
        case "cbw", []:
            return Effects((_flow("sign", _AH, _AL) if instruction.width == 2 else _flow("widen", _EAX, _AX),))
        case "cwd", []:
            low, high = _HALVES[instruction.width]
            return Effects((_flow("sign", high, low),))
        case "daa" | "das", []:
            return Effects((_flow("mix", _AL, _AL),), Flag.AF | Flag.CF, STATUS)
        case "aaa" | "aas", []:
            low_digit = _flow("and", _AL, _AL, Immediate(0x0F, 1))
            return Effects((low_digit, _flow("add", _AH, _AH)), Flag.AF, Flag.AF | Flag.CF)
        case "aam", [_]:
            return Effects((_flow("mix", _AX, _AL),), 0, STATUS)
        case "aad", [_]:
            return Effects((_flow("mix", _AL, _AX), _copy(_OUTSIDE, _AH)), 0, STATUS)
        case "clc" | "stc" | "cmc", []:
            return Effects((_flow("mix", None),), Flag.CF if name == "cmc" else 0, Flag.CF)
        case _, [target] if name.startswith("set"):
            return Effects((_flow("mix", target),), _FLAGS_TESTED[name[3:]])
    return None


def _of_rare(instruction: Instruction) -> Effects | None:
    match instruction.mnemonic, instruction.operands:
        case "bt", [bits, number]:
            return Effects((_flow("mix", None, bits, number),), 0, STATUS & ~Flag.ZF)
        case "bts" | "btr" | "btc", [bits, number]:
            return Effects((_flow("mix", bits, bits, number),), 0, STATUS & ~Flag.ZF)
        case "bsf" | "bsr", [target, source]:
            return Effects((_flow("mix", target, source),), 0, STATUS)
        case "shld" | "shrd", [target, source, count]:
            return Effects((_flow("mix", target, target, source, count),), 0, STATUS)
        case "bswap", [Register(name)]:
            whole = REGISTERS["e" + name[-2:]]
            return Effects((_flow("mix", whole, whole),))
        case "xadd", [target, source]:
            return Effects((_flow("add", target, target, source), _copy(target, source)), 0, STATUS)
        case "cmpxchg", [target, source]:
            expected = _HALVES[target.size][0]
            return Effects((_flow("mix", target, target, expected, source), _copy(target, expected)), 0, STATUS)
        case "cmpxchg8b", [target]:
            store = _flow("mix", target, target, _EAX, _EDX, REGISTERS["ebx"], REGISTERS["ecx"])
            return Effects((store, _flow("mix", _EAX, target), _flow("mix", _EDX, target)), 0, Flag.ZF)
        case "salc", []:
            return Effects((_flow("mix", _AL),), Flag.CF)
        case "rdtsc", []:
            return Effects((_flow("mix", _EAX), _flow("mix", _EDX)))
        case "rdtscp", []:
            return Effects((_flow("mix", _EAX), _flow("mix", _EDX), _flow("mix", REGISTERS["ecx"])))
    return None


def _of_stack(instruction: Instruction) -> Effects | None:
    width = instruction.width
    general = [REGISTERS[name if width == 4 else name[1:]] for name in WIDE[:8]]  # in the order of `pusha`
    bp = REGISTERS["ebp" if width == 4 else "bp"]
    match instruction.mnemonic, instruction.operands:
        case "push", [source]:
            flows = [_copy(source, _stack(-width, width))]
        case "pop", [target]:
            flows = [_copy(_stack(0, width), target)]
        case "pushf", []:
            flows = [_copy(_FLAGS, _stack(-width, width))]
        case "popf", []:
            flows = [_copy(_stack(0, width), _FLAGS)]
        case "pusha", []:
            flows = [_copy(source, _stack(-width * slot, width)) for slot, source in enumerate(general, 1)]
        case "popa", []:
            slots = enumerate(reversed(general))
            flows = [_copy(_stack(width * slot, width), target) for slot, target in slots if "sp" not in target.name]
        case "enter", [_, _]:
            flows = [_copy(bp, _stack(-width, width)), _copy(_SP, _BP)]
        case "leave", []:
            flows = [_copy(MemoryOperand("ss", "bp", None, 0, width), bp)]
        case _:
            return None
    return Effects(tuple(flows), steps=("sp",))


def _of_branch(instruction: Instruction) -> Effects:
    name, operands = instruction.mnemonic, instruction.operands
    match name:
        case "call" | "callf":
            size = instruction.width if name == "call" else 2 * instruction.width
            return Effects((_copy(_OUTSIDE, _stack(-size, size)),), decides=operands, steps=("sp",))
        case "ret" | "retf":
            return Effects(steps=("sp",))
        case "iret":
            return Effects((_copy(_OUTSIDE, _FLAGS),), steps=("sp",))
        case "jmp" | "jmpf":
            return Effects(decides=operands)
        case "jcxz":
            return Effects(decides=(_CX,))
        case "loop" | "loope" | "loopne":
            return Effects(flags_read=0 if name == "loop" else Flag.ZF, decides=(_CX,), steps=("cx",))
    return Effects(flags_read=_FLAGS_TESTED[name[1:]] if name.startswith("j") else 0)
