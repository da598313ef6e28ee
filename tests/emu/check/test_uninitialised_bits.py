"""Which bits count as unset, against the CPU."""

import random

import pytest
from helpers import program_from

from emu.check.uninitialised.bits import Bits, result_of
from emu.pc.machine import Machine
from emu.x86.effects import SHIFTS


@pytest.mark.parametrize("rule", ["add", "and", "or", "xor", *SHIFTS])
def test_the_bits_that_count_as_unset_are_those_that_the_cpu_lets_vary(rule):
    machine = Machine(program_from(f"org 100h\n{rule} al, cl"))
    regs, generator = machine.regs, random.Random(4)
    for _ in range(30):
        value, unset, other = generator.randrange(256), generator.randrange(1, 256), generator.randrange(1, 8)
        results = set()
        for garbage in {number & unset for number in range(256)}:
            regs.ip, regs.al, regs.cl, regs.flags = 0x100, value & ~unset | garbage, other, 2
            machine.cpu.run(1)
            results.add(regs.al)
        varying = 0
        for result in results:
            varying |= result ^ min(results)
        mask, _ = result_of(rule, [Bits(unset, 1, value), Bits(0, 1, other)], 1, 0)
        assert mask & varying == varying if rule == "add" else mask == varying  # a carry may stop short
