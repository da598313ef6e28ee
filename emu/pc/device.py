"""What every part of the PC has in common, and how it declares its interrupts and ports."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from emu.cpu import NEVER

if TYPE_CHECKING:
    from emu.machine import Machine

MICROSECOND = 1_000  # emulated time is in nanoseconds
MILLISECOND = 1_000_000
SECOND = 1_000_000_000

BIOS_DATA = 0x400

Method = TypeVar("Method", bound=Callable[..., Any])


class Blocked(Exception):
    """The instruction must wait. It is run again later, so raise this before changing anything."""

    def __init__(self, until: int = NEVER) -> None:
        self.until = until  # NEVER means until a key comes


class Device:
    """A part of the machine whose attributes are saved in each checkpoint.

    Lists and dicts are copied one level deep, and everything else is shared. So any other attribute
    must be immutable, or a log that is only written at a position which is itself an attribute.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.cpu = machine.cpu
        self.regs = machine.cpu.regs
        self.memory = machine.cpu.memory
        self.due = NEVER

    def fire(self) -> None:
        """Called between two instructions once the clock reaches `due`, which it must move on."""
        self.due = NEVER

    def save(self) -> dict[str, Any]:
        return _copied(vars(self))

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(_copied(state))

    def declared(self, role: str) -> Iterator[tuple[Any, Callable[..., Any]]]:
        for name, member in vars(type(self)).items():
            for key in getattr(member, role, ()):
                yield key, getattr(self, name)


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value.copy() if type(value) in (list, dict) else value for name, value in state.items()}


def _declare(role: str, keys: list[Any]) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        setattr(method, role, [*getattr(method, role, ()), *keys])
        return method

    return mark


def service(number: int, *functions: int) -> Callable[[Method], Method]:
    """Serve interrupt `number` for these values of AH, or for any AH if none is given."""
    return _declare("serves", [(number, function) for function in functions or [None]])


def reads(*ports: int) -> Callable[[Method], Method]:
    return _declare("reads", list(ports))


def writes(*ports: int) -> Callable[[Method], Method]:
    return _declare("writes", list(ports))
