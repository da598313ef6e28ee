"""Control flow: where an instruction may lead, and what can be reached from it. Addresses are linear."""

from collections.abc import Callable, Iterable, Iterator

from emu.x86.decode import CONDITIONS, UNKNOWN, Immediate, Instruction, decode
from emu.x86.registers import Flag, Registers

JUMPS = ("jmp", "jmpf")
RETURN_SIZES = {"ret": 2, "retf": 4, "iret": 6}  # the bytes that each takes off the stack, besides any arguments
FLAG_JUMPS = tuple(f"j{condition}" for condition in CONDITIONS)
LOOPS = ("loop", "loope", "loopne")

_CONDITIONAL = {*FLAG_JUMPS, *LOOPS, "jcxz"}
# The bytes of a call, likeliest first: `call label`, a far one, and then the indirect ones
_CALL_SIZES = (3, 5, 2, 4)
_SEGMENT_OVERRIDES = b"\x26\x2e\x36"  # ES, CS and SS


def is_call(instruction: Instruction) -> bool:
    return instruction.mnemonic in ("call", "callf")


def is_jump(instruction: Instruction) -> bool:
    """Return whether it is an unconditional jump."""
    return instruction.mnemonic in JUMPS


def is_return(instruction: Instruction) -> bool:
    return instruction.mnemonic in RETURN_SIZES


def arguments_popped(ret: Instruction) -> int:
    """Return the N of `ret N`, which is 0 for a plain return."""
    match ret.operands:
        case [Immediate(count)]:
            return count
    return 0


def is_conditional(instruction: Instruction) -> bool:
    """Return whether it is a conditional jump or a loop instruction."""
    return instruction.mnemonic in _CONDITIONAL


def is_branch(instruction: Instruction) -> bool:
    """Return whether it is a call, jump, loop or return of any kind."""
    return is_call(instruction) or is_jump(instruction) or is_return(instruction) or is_conditional(instruction)


def falls_through(instruction: Instruction) -> bool:
    """Return whether the next instruction in memory may run after it, as it does after a call has returned."""
    has_no_size = instruction.mnemonic == UNKNOWN and instruction.size == 1
    return not (is_jump(instruction) or is_return(instruction) or has_no_size)


def branch_target(instruction: Instruction) -> int | None:
    """Return where a direct near jump, call or loop leads, or None for any other instruction."""
    match instruction.operands:
        case [Immediate(distance)] if is_branch(instruction) and not is_return(instruction):
            return instruction.end + distance
    return None


def successors(instruction: Instruction, into_calls: bool = False) -> list[int]:
    """Return where execution may go on, the next instruction first. A return or an indirect jump gives nothing."""
    target = branch_target(instruction) if into_calls or not is_call(instruction) else None
    following = [instruction.end] if falls_through(instruction) else []
    return following if target is None else [*following, target]


def straight_line(memory: bytes | bytearray, start: int, stop: int) -> Iterator[Instruction]:
    """Yield the instructions that start in this stretch of memory, one after another, whatever they do."""
    while start < stop:
        instruction = decode(memory, start)
        yield instruction
        start = instruction.end


def reachable(
    memory: bytes | bytearray, starts: Iterable[int], may_enter: Callable[[int], bool], into_calls: bool = False
) -> Iterator[Instruction]:
    """Yield, once each, the instructions reachable from `starts` through addresses for which `may_enter` is true.

    It goes straight on for as long as it can, and then takes each branch in the order met.
    """
    waiting, seen = list(starts), set[int]()
    for address in waiting:  # the list grows as branches are met
        while address not in seen and address >= 0 and may_enter(address):
            seen.add(address)
            instruction = decode(memory, address)
            yield instruction
            if not (following := successors(instruction, into_calls)):
                break
            address, *branches = following
            waiting += branches


def call_before(memory: bytes | bytearray, address: int) -> int | None:
    """Return the address of the `call` that would return to `address`, if there is one."""
    calls = (decode(memory, address - size) for size in _CALL_SIZES if size <= address)
    for call in calls:
        if is_call(call) and call.end == address and not call.encoding.prefixes:
            is_indirect = not isinstance(call.operands[0], Immediate)
            has_override = is_indirect and memory[call.address - 1] in _SEGMENT_OVERRIDES
            return call.address - 1 if has_override else call.address
    return None


def call_target(memory: bytes | bytearray, address: int) -> int | None:
    """Return where the direct near `call` at `address` leads, or None if there is no such call."""
    instruction = decode(memory, address)
    return branch_target(instruction) if is_call(instruction) else None


def will_jump(mnemonic: str, regs: Registers) -> bool | None:
    """Return whether a conditional jump or loop is taken with these registers, or None for any other mnemonic."""
    carry, parity, zero, sign, overflow = (
        bool(regs.flags & bit) for bit in (Flag.CF, Flag.PF, Flag.ZF, Flag.SF, Flag.OF)
    )
    if mnemonic in FLAG_JUMPS:  # they come in pairs, such as `jo` and `jno`, whose second jumps if the first does not
        pair, is_second = divmod(FLAG_JUMPS.index(mnemonic), 2)
        less = sign != overflow
        first_jumps = (overflow, carry, zero, carry or zero, sign, parity, less, less or zero)[pair]
        return not first_jumps if is_second else first_jumps
    goes_on = regs.cx != 1
    loops = {"loop": goes_on, "loope": goes_on and zero, "loopne": goes_on and not zero}
    return (loops | {"jcxz": not regs.cx, "jecxz": not regs.ecx}).get(mnemonic)
