"""Changes a register, a flag or memory, as `set` does."""

from collections.abc import Callable
from typing import NamedTuple

from emu.debug.expressions import linear_address, memory_at, parse
from emu.debug.guest_memory import read_number, write_bytes
from emu.errors import UserError
from emu.pc.machine import Machine
from emu.syntax.lexer import Dialect
from emu.x86.addresses import fits, little_endian


class Change(NamedTuple):
    """The value of a register, a flag or some memory, before and after something changed it."""

    subject: str | int  # a register's or flag's name, or an address
    size: int
    old: int
    new: int


def parse_edit(machine: Machine, target_text: str, value_text: str, dialect: Dialect) -> Callable[[], Change]:
    """Check an assignment, and return a function that makes it. Raise UserError if the value does not fit."""
    target, value = parse(target_text, machine, dialect), parse(value_text, machine, dialect).value()
    if target.label and not machine.program.source_map.is_code(target.label.address):
        target = memory_at(machine, target)  # `set _POS = 81` can mean only its contents
    if not (target.register or target.pointer):
        raise UserError(f"`{target_text.strip()}` is not a register, a flag or memory")
    if not fits(value, 8 * target.size):
        raise UserError(f"{value} does not fit in {target_text.strip()}")

    def assign() -> Change:
        old = target.value()
        if not target.pointer:
            machine.regs.set_value(target.register, value)
            return Change(target.register, target.size, old, target.value())
        address = linear_address(machine, target.pointer)
        write_bytes(machine, address, little_endian(value, target.size))
        return Change(address, target.size, old, read_number(machine, address, target.size))

    return assign
