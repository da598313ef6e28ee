"""Finds the tests in a loop that could have ended it. They choose the line to blame, and are no part of the proof."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from emu.pc.machine import Machine
from emu.x86.decode import Immediate, Instruction, Register, decode
from emu.x86.flow import FLAG_JUMPS, is_conditional, is_return, successors, will_jump
from emu.x86.registers import Flag, Registers

_TESTED_FLAGS = (Flag.CF, Flag.PF, Flag.ZF, Flag.SF, Flag.OF)
# Registers with every combination of those
_ALL_FLAGS = [Registers(flags=sum(bits)) for bits in product(*((0, flag) for flag in _TESTED_FLAGS))]
_LONGEST_WALK = 2_000  # instructions


class Test(NamedTuple):
    """A conditional jump that always goes the same way. The fields are ordered so that `max` picks the one to blame."""

    leaves: bool  # whether the other way would end the loop, and not merely join it again
    is_outermost: bool  # whether it is in the loop's own routine, and not in one that this calls
    address: int


def outermost(code: Mapping[int, Instruction]) -> set[int]:
    """Return the addresses of the loop's own code. Whatever leads to a return is in a routine that the loop calls."""
    predecessors: dict[int, list[int]] = {}
    for address, instruction in code.items():
        for successor in successors(instruction):
            predecessors.setdefault(successor, []).append(address)
    outer = set(code)
    returning = [address for address, instruction in code.items() if not successors(instruction)]
    while returning:
        if (address := returning.pop()) in outer:
            outer.remove(address)
            returning += predecessors.get(address, [])
    return outer


def unchanging_tests(machine: Machine, code: Mapping[int, Instruction]) -> Iterator[Test]:
    """Yield each conditional jump that has a way which the loop never takes. `code` is all that the loop runs."""
    outer = outermost(code)
    certain = {_always_taken(machine, instruction) for instruction in code.values()}
    for address, instruction in code.items():
        if is_conditional(instruction):
            for other_way in set(successors(instruction)) - code.keys():
                is_impossible = address in certain and other_way == instruction.end
                if not is_impossible:
                    yield Test(address in outer and _leaves(machine, other_way, outer), address in outer, address)


def _always_taken(machine: Machine, jump: Instruction) -> int | None:
    """If the jumps from this one on cover every case, as `je` and then `jne` do, return the last one's address."""
    cases = _ALL_FLAGS
    while jump.mnemonic in FLAG_JUMPS:
        cases = [regs for regs in cases if not will_jump(jump.mnemonic, regs)]
        if not cases:
            return jump.address
        jump = decode(machine.memory, jump.end)
    return None


def _leaves(machine: Machine, start: int, loop: set[int]) -> bool:
    """Return whether the code at `start` may return or exit, or cannot come back to the loop."""
    waiting, seen, certain, may_come_back = [start], set[int](), set[int | None](), False
    while waiting and len(seen) < _LONGEST_WALK:
        address = waiting.pop()
        if address in loop:
            may_come_back = True
        elif address not in seen:
            seen.add(address)
            instruction = decode(machine.memory, address)
            if is_return(instruction) or _starts_exit(instruction):
                return True
            is_data = machine.program.source_map.lines and not machine.in_own_code(address)
            if not is_data:
                certain.add(_always_taken(machine, instruction))
                ways = successors(instruction)
                waiting += ways[-1:] if address in certain else ways  # the last way is the jump's target
                may_come_back = may_come_back or not ways  # an indirect jump may lead anywhere
    return not (may_come_back or waiting)  # if some are still waiting, the walk was too long to tell


def _starts_exit(instruction: Instruction) -> bool:
    """Return whether it is `int 20h`, or sets AH to 4Ch, the number of DOS's exit function."""
    match instruction.mnemonic, instruction.operands:
        case ("int", [Immediate(0x20)]) | ("mov", [Register("ah"), Immediate(0x4C)]):
            return True
        case "mov", [Register("ax"), Immediate(value)]:
            return value >> 8 == 0x4C
    return False
