"""The interrupt services: which registers choose each one, and which it reads and returns."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from emu.x86.registers import Registers

Form = Literal["unsigned", "signed", "hex", "bcd", "character"]
Use = Literal["always", "in text", "in graphics", "never"]  # "never": a PC takes it, and we have no use for it
Target = Literal[
    "dollar text",  # read up to a '$'
    "file name",  # read up to a 0
    "text",  # read, for a known length
    "bytes",  # the same, but not fit to show as text
    "room",  # written, for at most a known length
    "line buffer",  # byte 0 is read, and gives the room after byte 1
    "code",  # called later
    "place",  # only remembered
]

_SERVICE_START = re.compile(r'\n(?=\[services\."[^"]+"\])')


class Value(NamedTuple):
    """One input or output of a service."""

    place: str  # "DL", the flag "CF", the pair "CX:DX" or the pointer "DS:DX"
    meaning: str
    choices: dict[int, str]  # what particular values mean
    form: Form = "unsigned"  # how it is best shown
    points_to: Target | None = None
    counted_by: str | None = None  # the register that counts the items pointed at
    size: int | None = None  # the bytes of an item, or of the whole if nothing counts them
    used: Use = "always"
    when: str | None = None  # an output is returned only if, say, "CF=1"

    @property
    def registers(self) -> tuple[str, ...]:
        """Its registers as `Registers` names them, with the segment or high word first. A flag has none."""
        if self.place in ("CF", "ZF"):
            return ()
        return tuple(self.place.lower().split(":"))

    @property
    def terminator(self) -> bytes | None:
        """The byte that ends the text which it points to, if its length is given in that way."""
        return {"dollar text": b"$", "file name": b"\0"}.get(self.points_to or "")

    def length(self, regs: Registers) -> int | None:
        """Return how many bytes a pointer covers, or None if the registers alone do not tell."""
        if self.counted_by is None:
            return self.size
        return int(getattr(regs, self.counted_by.lower())) * (self.size or 1)


class Service(NamedTuple):
    """One function of the BIOS or DOS, as services.toml describes it."""

    number: int
    selector: dict[str, int]  # the register values that choose it, the function first: {"AH": 0x10, "AL": 3}
    title: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    note: str = ""
    trap: str = ""

    @property
    def name(self) -> str:
        """The service's name, such as "INT 21h AH=09h", which `look_up` accepts."""
        choices = [f"{register}={value:02X}h" for register, value in self.selector.items()]
        return " ".join([f"INT {self.number:02X}h", *choices])

    def reads(self, graphics: bool) -> set[str]:
        """Return the registers that decide what it does, in a graphics or a text mode."""
        uses = ("always", "in graphics" if graphics else "in text")
        inputs = {register for value in self.inputs if value.used in uses for register in value.registers}
        return inputs | {register.lower() for register in self.selector}

    @property
    def writes(self) -> set[str]:
        """The registers that it may change."""
        return {register for value in self.outputs for register in value.registers}


class Interrupt(NamedTuple):
    """An interrupt with its services, or with those of them that fit a question such as `int 10h 11h`."""

    number: int
    title: str
    services: tuple[Service, ...]


def _value(place: str, entry: str | dict[str, Any]) -> Value:
    if isinstance(entry, str):
        return Value(place, entry, {})
    choices = {int(number, 16): meaning for number, meaning in entry.pop("choices", {}).items()}
    return Value(place, choices=choices, **entry)


@cache
def _tables() -> dict[str, str]:
    """Return the text of each service's table in services.toml by its key, and the top of the file under "".

    Each is parsed only when it is asked for, since parsing them all would add 11 ms to every run.
    """
    head, *tables = _SERVICE_START.split(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {"": head} | {table.split('"', 2)[1]: table for table in tables}


def _parse(key: str) -> dict[str, Any]:
    import tomllib  # it is slow to load, and a run with no checks never asks

    return tomllib.loads(_tables()[key])


@cache
def _service(key: str) -> Service:
    entry = _parse(key)["services"][key]
    number, *conditions = key.split()
    selector = {register: int(value, 16) for register, value in (condition.split("=") for condition in conditions)}
    inputs = tuple(_value(*item) for item in entry.pop("in", {}).items())
    outputs = tuple(_value(*item) for item in entry.pop("out", {}).items())
    return Service(int(number, 16), selector, inputs=inputs, outputs=outputs, **entry)


@cache
def interrupts() -> dict[int, Interrupt]:
    """Return every interrupt that has services, by its number."""
    titles = _parse("")["groups"]
    by_number: dict[int, list[Service]] = {}
    for service in map(_service, filter(None, _tables())):
        by_number.setdefault(service.number, []).append(service)
    return {
        number: Interrupt(number, titles.get(f"{number:02X}", services[0].title), tuple(services))
        for number, services in by_number.items()
    }


@cache
def _candidates(number: int, ah: int) -> list[Service]:
    """Return the services that an interrupt and AH may choose, the most particular first."""
    keys = [key for key in _tables() if key.startswith(f"{number:02X}")]
    keys = [key for key in keys if f"AH={ah:02X}" in key] or [key for key in keys if "AH=" not in key]
    return sorted(map(_service, keys), key=lambda service: -len(service.selector))


def find_service(number: int, regs: Registers) -> Service | None:
    """Return the service that `int number` calls with these registers, unless the program has hooked it."""
    for service in _candidates(number, regs.ah):
        if all(getattr(regs, register.lower()) == value for register, value in service.selector.items()):
            return service
    return None
