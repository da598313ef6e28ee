"""Sets and compares variables and registers by name, for `Pc.set` and `Pc.expect`."""

from dataclasses import replace

from emu.check.blame import culprit
from emu.debug.evaluator import address_of, linear_address, parse
from emu.debug.guest_memory import read_bytes, write_bytes
from emu.errors import UserError, some_of
from emu.findings import Fault
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.replay.last_write import actor_at, last_memory_write
from emu.toolchain.debug_info import variable_at
from emu.x86.addresses import MEMORY_SIZE, fits, little_endian, signed
from emu.x86.registers import FLAGS
from libmp.assignment.judges import mistake
from libmp.assignment.values import Data, items_of, number_text, quoted

_WORD = 2


class Unmet(AssertionError):
    """The error of a test whose program has not done what was asked. Its `fault` says what is wrong."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(f"the program {fault.message}")
        self.fault = fault


class Target:
    """A register, a flag, or memory that is named by a label or an expression."""

    def __init__(self, machine: Machine, name: str, size: int | None) -> None:
        self._machine, self._given_size = machine, size
        # In an expression, `flags` and `ip` are registers. Here, a variable of that name comes first.
        label = machine.program.source_map.labels.get(name)
        expression = address_of(label) if label else parse(name, machine)
        self._register, self._size = expression.register, expression.size
        self._name = name.upper() if self._register else name
        # A summary shows for a hidden case too, so it leaves out any index.
        self._subject = expression.label.name if expression.label else self._name if self._register else "memory"
        if self._register:
            return
        if expression.is_constant and name.isidentifier():
            raise Unmet(mistake(f"has no variable {name}", "it is a constant, which takes no memory"))
        self._address = linear_address(machine, expression.pointer or expression)
        self._room = MEMORY_SIZE - self._address
        if variable := variable_at(machine.program.source_map, expression.label):
            self._size, self._room = variable.parts[0].size, variable.span.stop - self._address

    def store(self, value: Data) -> None:
        """Set it to a value. One that is too large is the student's failure only where the student chose the size."""
        doubt = f"The variable {self._subject} has no room for a case's data, though the code may be right."
        items, size = self._layout(value, doubt)
        bits = self._bits(size)
        if too_large := self._too_large(items, size):
            if self._register or self._given_size:
                raise UserError(f"{too_large[0]} does not fit in {self._name}")
            detail = f"{too_large[0]} does not fit in the {bits} bits that it is declared with"
            raise Unmet(mistake(f"declares {self._subject} too small", detail))
        if self._register:
            self._machine.regs.set_value(self._register, items[0] % (1 << bits))
        else:
            write_bytes(self._machine, self._address, b"".join(little_endian(item, size) for item in items))

    def mismatch(self, value: Data) -> Fault | None:
        """Return a fault that says how it differs from a value, or None if it holds that value."""
        items, size = self._layout(value)
        wanted, found = [item % (1 << self._bits(size)) for item in items], self._items(len(items), size)
        if found == wanted:
            return None
        first = next(index for index, item in enumerate(wanted) if found[index] != item)
        if isinstance(value, int):
            detail = f"expected {number_text(wanted[0], self._bits(size))}, and got "
            detail += number_text(found[0], self._bits(size))
        elif isinstance(value, str | bytes | bytearray):
            detail = f"expected {quoted(bytes(wanted))}, and got {quoted(bytes(found))}"
        else:
            if min(items) < 0:
                wanted, found = ([signed(item, size) for item in one] for one in (wanted, found))
            detail = f"expected [{some_of(wanted)}], and got [{some_of(found)}]"
            detail += f"; item {first} should be {wanted[first]}, and is {found[first]}"
        if self._name.lower() != self._subject.lower():
            detail = f"at {self._name}, {detail}"
        fault = mistake(f"left the wrong value in {self._subject}", detail, self._register)
        if self._register:
            return fault
        start = self._address + first * size
        return replace(fault, suspect=range(start, start + size))

    def doubt_of_match(self, value: Data) -> str:
        """Return a reason for review if the value has matched in a variable that is too small to hold it whole."""
        if self._register or self._given_size or not self._too_large(*self._layout(value)):
            return ""
        return f"The variable {self._subject} is too small for a case's answer, so only its low part was compared."

    def _too_large(self, items: list[int], size: int) -> list[int]:
        return [item for item in items if not fits(item, self._bits(size))]

    def _layout(self, value: Data, doubt: str = "") -> tuple[list[int], int]:
        """Return a value's items, and the bytes that each takes here.

        A variable with no room for them fails the test, with `doubt` as the reason for review.
        """
        items = items_of(value, self._given_size)
        if self._register:
            if len(items) != 1:
                raise UserError(f"{self._name} holds one number, and this is {value!r}")
            return items, self._size
        size = 1 if isinstance(value, str | bytes | bytearray) else self._given_size or self._size or _WORD
        if len(items) * size > self._room:
            detail = f"it has room for {max(0, self._room)} bytes, and needs {len(items) * size}"
            raise Unmet(mistake(f"declares {self._subject} too small", detail, doubt=doubt))
        return items, size

    def _bits(self, size: int) -> int:
        return 1 if self._register in FLAGS else 8 * size

    def _items(self, count: int, size: int) -> list[int]:
        if self._register:
            return [self._machine.regs.value_of(self._register)]
        data = read_bytes(self._machine, range(self._address, self._address + count * size))
        return [int.from_bytes(data[start : start + size], "little") for start in range(0, len(data), size)]


def with_last_writer(history: History, fault: Fault) -> Fault:
    """Return a mismatch, placed at the instruction that last wrote the value or saying that none did."""
    if not isinstance(fault.suspect, range):
        return replace(fault, address=culprit(history, fault))
    write = last_memory_write(history, fault.suspect)
    if write and not write.from_outside:
        return replace(fault, address=actor_at(history, write.tick)[1])
    return replace(fault, wording=f"{fault.wording}. The program never wrote it")
