"""Says which instructions Unicorn 2.1.4 gets wrong or aborts on, and what it is shown in their place.

Most become a `ud2`, so that the CPU traps when it reaches one, and `traps.py` does the instruction's work.
tests/emu/cpu/ has a case for each erratum.
"""

from emu.x86.decode import LOCK, LONGEST_INSTRUCTION, REP, SYSTEM, UNKNOWN, Instruction, MemoryOperand
from emu.x86.effects import SHIFTS

# QEMU works out the flags lazily, from `cc_op`: the last operation that set them. When CX reaches 0, these two leave
# their block without storing `cc_op`, which spoils the flags if the block has changed it, as Unicorn's counting does.
CONDITIONAL_LOOPS = ("loope", "loopne")
TIME_STAMPS = ("rdtsc", "rdtscp")  # Unicorn would read the host's clock

_UD2, _PADDING = b"\x0f\x0b", b"\x26"  # an `es` prefix changes nothing
_LOCKABLE = {"add", "or", "adc", "sbb", "and", "sub", "xor", "inc", "dec", "not", "neg", "xchg", "xadd"}
_LOCKABLE |= {"bts", "btr", "btc", "cmpxchg", "cmpxchg8b"}
# Read-modify-write instructions that give a wrong result if done twice, which `and` and `or` do not; see `restarts.py`
UPDATES = (_LOCKABLE | {*SHIFTS, "shld", "shrd"}) - {"and", "or"}
_OTHER_SUSPECTS = {UNKNOWN, SYSTEM, "test", *CONDITIONAL_LOOPS, *TIME_STAMPS}
# Opcodes whose invalid forms include a far call through a register, which aborts Unicorn, and `rdrand`.
_UNSAFE_GROUPS = (0xFF, 0xFC7)
_TEST_ALIAS = 0x08  # with this bit in its ModR/M byte, opcode F6h or F7h is an undocumented spelling of `test`


def may_apply(instruction: Instruction) -> bool:
    """Return whether an instruction may need a trap or another spelling. This is a quick filter for the other tests."""
    if instruction.mnemonic in UPDATES:
        return isinstance(instruction.operands[0], MemoryOperand) or bool(instruction.encoding.prefixes)
    return instruction.mnemonic in _OTHER_SUSPECTS or bool(instruction.encoding.prefixes)


def is_invalid(instruction: Instruction) -> bool:
    """Return whether it is an invalid instruction that Unicorn would not refuse properly."""
    if LOCK in instruction.encoding.prefixes:
        return instruction.mnemonic not in _LOCKABLE or not isinstance(instruction.operands[0], MemoryOperand)
    return instruction.mnemonic == UNKNOWN and instruction.encoding.opcode in _UNSAFE_GROUPS


def always_traps(instruction: Instruction) -> bool:
    """Return whether Unicorn must never be shown this instruction."""
    return instruction.mnemonic in (SYSTEM, *TIME_STAMPS) or is_invalid(instruction)


def trap_for(instruction: Instruction) -> bytes:
    """Return a `ud2` as long as the instruction, so that a store to any of its bytes drops the translation."""
    size = instruction.size
    if instruction.mnemonic == UNKNOWN:  # cover a two-byte opcode and its ModR/M byte
        size = len(instruction.encoding.prefixes) + 3
    return _UD2.rjust(min(size, LONGEST_INSTRUCTION), _PADDING)


def respelled(instruction: Instruction) -> bytes | None:
    """Return other first bytes for an instruction, if Unicorn gets only this spelling of it wrong."""
    prefixes, opcode, modrm = instruction.encoding
    if instruction.mnemonic == "neg" and LOCK in prefixes:
        # Its flags would come from the old value. With one CPU, an idle `rep` does as well as the `lock`.
        return prefixes.replace(bytes([LOCK]), bytes([REP]))
    if instruction.mnemonic == "test" and opcode in (0xF6, 0xF7) and modrm & _TEST_ALIAS:
        return prefixes + bytes([opcode, modrm & ~_TEST_ALIAS])  # real CPUs ignore that bit
    return None
