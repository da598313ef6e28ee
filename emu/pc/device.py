"""What every part of the PC has in common, and how it declares its interrupts and ports."""

from __future__ import annotations

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from emu.cpu import NEVER
from emu.findings import Fault, Kind

if TYPE_CHECKING:
    from emu.pc.machine import Machine

MICROSECOND = 1_000  # emulated time is in nanoseconds
MILLISECOND = 1_000_000
SECOND = 1_000_000_000

BIOS_DATA = 0x400
MAX_OUTPUT = 16 << 20

Method = TypeVar("Method", bound=Callable[..., Any])
SomeDevice = TypeVar("SomeDevice", bound="Device")


class Blocked(Exception):
    """Says that a service must wait. Its instruction is run again later, so raise this before any change."""

    def __init__(self, until: int = NEVER) -> None:
        self.until = until  # NEVER means until a key comes


class Device:
    """A part of the machine whose attributes are saved in each checkpoint.

    Containers are copied, to any depth. Any other value, a named tuple included, is shared with the
    checkpoint, so it must be immutable or another device.
    """

    # Attributes that checkpoints leave alone: constant tables, caches, and logs that are only written at a
    # position which is saved. A subclass adds to its parents' names.
    unsaved: ClassVar[tuple[str, ...]] = ("machine", "cpu", "regs", "memory")

    def __init_subclass__(cls) -> None:
        cls.unsaved = tuple({name for parent in cls.__mro__ for name in vars(parent).get("unsaved", ())})

    def __init__(self, machine: Machine) -> None:
        # `save` calls `vars`, after which CPython finds attributes slowly, unless the object has a plain dict.
        self.__dict__ = dict(vars(self))
        self.machine = machine
        self.cpu = machine.cpu
        self.regs = machine.cpu.regs
        self.memory = machine.cpu.memory
        self.due = NEVER  # the emulated time at which to call `fire`
        self.power_on()

    def power_on(self) -> None:
        """Give the device its first state. The devices that were plugged in before it are ready."""

    def fire(self) -> None:
        """Act, now that the clock has reached `due`, and set when to do so next. The CPU is between instructions."""
        self.due = NEVER

    def save(self) -> dict[str, Any]:
        """Return the device's state, for a checkpoint.

        The grader restores a checkpoint for every case, so the values are sorted by what that takes: a shared one needs
        no copy, a flat container a shallow one, and a nested container a deep one.
        """
        shared, flat, nested = {}, {}, {}
        for name, value in vars(self).items():
            if name in self.unsaved:
                continue
            if not _is_container(type(value)):
                shared[name] = value
            elif _holds_containers(value):
                nested[name] = _copied(value)
            elif isinstance(value, tuple):
                shared[name] = value
            else:
                flat[name] = copy(value)
        return {"shared": shared, "flat": flat, "nested": nested, "count": len(vars(self))}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a state that `save` returned. An attribute that was first set since then is deleted."""
        attributes = vars(self)
        attributes.update(state["shared"])
        for name, container in state["flat"].items():
            attributes[name] = copy(container)
        for name, container in state["nested"].items():
            attributes[name] = _copied(container)
        if len(attributes) > state["count"]:
            for name in set(attributes).difference(state["shared"], state["flat"], state["nested"], self.unsaved):
                del attributes[name]

    def blocks(self) -> Iterator[bytes]:
        """Yield the large values that its last saved state holds, so that a history can count its memory."""
        return iter(())

    def declared(self, role: str) -> Iterator[tuple[Any, Callable[..., Any]]]:
        """Yield each service or port that the device "serves", "reads" or "writes", with its method.

        A subclass's come last, and so replace its parents'.
        """
        return ((key, getattr(self, name)) for key, name in _declarations(type(self).__mro__, role))


class OutputDevice(Device):
    """A device that keeps what the program sends to it, for the user to see afterwards."""

    unsaved = ("_log",)
    name: str

    def power_on(self) -> None:
        self._log = bytearray()
        self._length = 0  # of the log's part that is in the past, so that a checkpoint need not copy it

    @property
    def output(self) -> bytes:
        return bytes(self._log[: self._length])

    def send(self, data: bytes) -> None:
        if self._length > MAX_OUTPUT:
            raise Fault(Kind.TIMEOUT, f"the program passed the limit of {MAX_OUTPUT >> 20} MB of output to {self.name}")
        self._log[self._length : self._length + len(data)] = data
        self._length += len(data)


@cache
def _declarations(classes: tuple[type, ...], role: str) -> list[tuple[Any, str]]:
    members = (member for owner in reversed(classes[:-1]) for member in vars(owner).items())
    return [(key, name) for name, member in members for key in getattr(member, role, ())]


def _can_hold_state(kind: type) -> bool:
    return kind is tuple or issubclass(kind, dict | list | set | deque | bytearray | array)


_is_container: Callable[[type], bool] = cache(_can_hold_state)  # it is asked for every attribute of every checkpoint


def _holds_containers(container: Any) -> bool:
    if isinstance(container, (set, bytearray, array)):  # these cannot hold anything mutable
        return False
    return any(map(_is_container, set(map(type, container.values() if isinstance(container, dict) else container))))


def _copied(container: Any) -> Any:
    """Return a copy of a container and of those inside it. Unlike `deepcopy`, it shares every other value."""
    if not _holds_containers(container):
        return copy(container)
    if isinstance(container, tuple):
        return tuple(_copied(list(container)))
    duplicate = copy(container)
    for key, item in container.items() if isinstance(container, dict) else enumerate(container):
        if _is_container(type(item)):
            duplicate[key] = _copied(item)
    return duplicate


def _declare(role: str, keys: list[Any]) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        setattr(method, role, [*getattr(method, role, ()), *keys])
        return method

    return mark


def service(number: int, *functions: int) -> Callable[[Method], Method]:
    """Serve interrupt `number` for these values of AH, or for any AH if none is given."""
    return _declare("serves", [(number, function) for function in functions or [None]])


def reads(*ports: int) -> Callable[[Method], Method]:
    """Answer reads of these ports. The method is given the port, and returns a byte."""
    return _declare("reads", list(ports))


def writes(*ports: int) -> Callable[[Method], Method]:
    """Take writes to these ports. The method is given the port and a byte."""
    return _declare("writes", list(ports))
