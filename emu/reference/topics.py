"""Finds the reference's entry for what someone types after `help`."""

import re
from collections.abc import Collection

from emu.errors import UserError, suggestion
from emu.reference.instructions import InstructionEntry, find_instruction, instructions
from emu.reference.services import Interrupt, Service, interrupts

_INTERRUPT = re.compile(r"int(?:\s+|(?=\d\w))(.+)")  # `int21h` too, but `int3` is an instruction
_FILLER = re.compile(r"\b(?:[abcd][hlx]\s*=|ah\b|function\b)|[,/]")
_NUMBER = re.compile(r"(?:0x)?([0-9a-f]{1,5})h?")


def look_up(topic: str) -> InstructionEntry | Service | Interrupt:
    """Return the entry for a topic such as `jle`, `int 21h` or `int 21h 9`, or raise UserError.

    Numbers are in hex, with or without the h.
    """
    topic = " ".join(topic.lower().split())
    if match := _INTERRUPT.fullmatch(topic):
        words = _FILLER.sub(" ", match[1]).split() or [match[1]]
        return _look_up_service(*words)
    name = topic.partition(" ")[0]
    if instruction := find_instruction(name):
        return instruction
    raise UserError(f"no help on {name!r}, which is not an 8086 or 186 instruction{suggestion(name, instructions())}")


def _digits(word: str) -> str:
    if match := _NUMBER.fullmatch(word):
        return match[1]
    raise UserError(f"{word!r} is not the number of an interrupt or a function; write it as in `int 21h 9`")


def _value(word: str) -> int:
    return int(_digits(word), 16)


def _look_up_service(interrupt: str, *functions: str) -> Service | Interrupt:
    """Return the service that these numbers choose, in the order of its registers, or all that they leave open."""
    number = _value(interrupt)
    if number not in interrupts():
        nearest = _nearest(interrupt, interrupts())
        raise UserError(f"no help on int {number:02X}h, which is not emulated; did you mean int {nearest:02X}h?")
    services = interrupts()[number].services

    if functions and len(_digits(functions[0])) >= 4 and "AH" in services[0].selector:
        ah, al = divmod(_value(functions[0]), 0x100)  # all of AX, as in `int 21h 4C00h`
        functions = (f"{ah:x}h", f"{al:x}h", *functions[1:])

    asked = f"int {number:02X}h"
    for depth, word in enumerate(functions):
        value = _value(word)
        particular = [service for service in services if len(service.selector) > depth]
        general = tuple(service for service in services if len(service.selector) == depth)
        chosen = tuple(service for service in particular if _choice(service, depth) == value)
        if not chosen and general:
            services = general  # the value is an ordinary input, such as the mode in `int 10h 0 13h`
            break
        if not chosen:
            nearest = _nearest(word, {_choice(service, depth) for service in particular})
            raise UserError(
                f"no help on {asked} {value:02X}h, which is not emulated; did you mean {asked} {nearest:02X}h?"
            )
        services, asked = chosen, f"{asked} {value:02X}h"
    return services[0] if len(services) == 1 else interrupts()[number]._replace(services=services)


def _choice(service: Service, depth: int) -> int:
    return list(service.selector.values())[depth]


def _nearest(word: str, known: Collection[int]) -> int:
    """Return the known number that was most likely meant by one that is not known."""
    if word.isdecimal() and int(word) in known:  # with no h, it may have been meant as decimal
        return int(word)
    return min(sorted(known), key=lambda number: abs(number - _value(word)))
