"""Works out which bits of a result rest on bits that were never set. A mask has a 1 for each such bit."""

from collections.abc import Sequence
from typing import NamedTuple

from emu.x86.addresses import signed
from emu.x86.effects import SHIFTS
from emu.x86.registers import Flag

_COUNT_MASK = 0x1F  # the CPU takes a shift's count modulo 32


class Bits(NamedTuple):
    """One input of an operation, with the mask of its unset bits."""

    unset: int
    size: int
    value: int  # only `and`, `or` and the shifts look at it


def result_of(rule: str, sources: Sequence[Bits], size: int, flags_in: int) -> tuple[int, int]:
    """Return the masks of a result of `size` bytes, and of the flags.

    `rule` is the kind of operation, as in `x86/effects.py`. `flags_in` is the mask of the flags that it reads.
    """
    every_bit = (1 << 8 * size) - 1
    either = 0
    for source in sources:
        either |= source.unset
    mask, carry_is_unset = either, False
    if rule in ("and", "or"):  # a 0 that is set decides an `and`, and a 1 an `or`
        for source in sources:
            deciding = source.value if rule == "or" else ~source.value
            mask &= ~(deciding & ~source.unset)
    elif rule in SHIFTS and not sources[1].unset & _COUNT_MASK:
        mask, carry_is_unset = _shifted(rule, sources[0], sources[1].value & _COUNT_MASK, bool(flags_in))
    elif rule not in ("copy", "xor"):
        mask = _spread(rule, either, sources, flags_in) & every_bit
        carry_is_unset = bool(mask)
    mask &= every_bit
    return mask, _flags(mask, size, carry_is_unset)


def _spread(rule: str, unset: int, sources: Sequence[Bits], flags_in: int) -> int:
    """Return the mask of a result in which one unset bit affects others. -1 is the mask of all bits."""
    if rule == "widen":  # the sign is copied upwards
        return signed(unset, sources[0].size)
    if rule == "sign":  # the result is nothing but copies of the sign
        return -1 if signed(unset, sources[0].size) < 0 else 0
    if rule == "add" and not flags_in:  # a carry spreads upwards: this is all bits from the lowest unset one up
        return unset | -unset
    return -1 if unset or flags_in else 0


def _flags(mask: int, size: int, carry_is_unset: bool) -> int:
    """Return the mask of the flags that a result with this mask leaves unset."""
    flags = Flag.CF if carry_is_unset else 0
    if mask:
        flags |= Flag.ZF
    if mask >> 8 * size - 1:
        flags |= Flag.SF
    if mask & 0xFF:
        flags |= Flag.PF
    if mask & 0x0F:
        flags |= Flag.AF
    return flags


def _shifted(rule: str, source: Bits, count: int, carry: bool) -> tuple[int, bool]:
    """Return the mask after a shift or rotation, and whether the carry is unset. It moves just as the value does."""
    mask, top = source.unset, 1 << 8 * source.size - 1
    for _ in range(count):
        if rule in ("shl", "rol", "rcl"):
            leaving = bool(mask & top)
            mask = (mask & ~top) << 1
            if (rule == "rol" and leaving) or (rule == "rcl" and carry):
                mask |= 1
        else:
            leaving, sign = bool(mask & 1), mask & top
            mask >>= 1
            if (rule == "ror" and leaving) or (rule == "rcr" and carry) or (rule == "sar" and sign):
                mask |= top
        carry = leaving
    return mask, carry
