"""Says which instructions Unicorn 2.1.4 gets wrong or aborts on, and what it is shown in their place.

Most become a `ud2`, so that the CPU traps when it reaches one, and `traps.py` does the instruction's work.
tests/emu/cpu/ has a case for each erratum.
"""

from emu.x86.decode import LOCK, LONGEST_INSTRUCTION, REP, SYSTEM, UNKNOWN, Instruction, MemoryOperand
from emu.x86.effects import SHIFTS

# When CX reaches 0, these leave their block without storing `cc_op`, which says how to work out the flags.
# That does no harm only if the block has left `cc_op` alone, and Unicorn's own counting never does.
CONDITIONAL_LOOPS = ("loope", "loopne")
TIME_STAMPS = ("rdtsc", "rdtscp")  # Unicorn would read the host's clock

_UD2, _IDLE_PREFIX = b"\x0f\x0b", b"\x26"
_LOCKABLE = {"add", "or", "adc", "sbb", "and", "sub", "xor", "inc", "dec", "not", "neg", "xchg", "xadd"}
_LOCKABLE |= {"bts", "btr", "btc", "cmpxchg", "cmpxchg8b"}
# Those that read and then write their first operand. To do an `and` or an `or` twice does no harm.
UPDATES = (_LOCKABLE | {*SHIFTS, "shld", "shrd"}) - {"and", "or"}
_OTHER_SUSPECTS = {UNKNOWN, SYSTEM, "test", *CONDITIONAL_LOOPS, *TIME_STAMPS}
# Among their invalid forms are a far call through a register, which aborts Unicorn, and `rdrand`.
_UNSAFE_GROUPS = (0xFF, 0xFC7)
_TEST_ALIAS = 0x08  # a bit in the ModR/M byte of opcodes F6h and F7h


def may_apply(instruction: Instruction) -> bool:
    """Return whether an instruction may need a trap or another spelling. It quickly rules out most."""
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
    size = instruction.size if instruction.mnemonic != UNKNOWN else len(instruction.encoding.prefixes) + 3
    return _UD2.rjust(min(size, LONGEST_INSTRUCTION), _IDLE_PREFIX)


def respelled(instruction: Instruction) -> bytes | None:
    """Return other first bytes for an instruction, if Unicorn gets only this spelling of it wrong."""
    prefixes, opcode, modrm = instruction.encoding
    if instruction.mnemonic == "neg" and LOCK in prefixes:
        # Its flags would come from the old value. With one CPU, an idle `rep` does as well as the `lock`.
        return prefixes.replace(bytes([LOCK]), bytes([REP]))
    if instruction.mnemonic == "test" and opcode in (0xF6, 0xF7) and modrm & _TEST_ALIAS:
        return prefixes + bytes([opcode, modrm & ~_TEST_ALIAS])  # real CPUs ignore that bit
    return None
