"""LIB291, the course's general library. Pointers are relative to DS."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from emu.reference.services import Value
from emu.x86.addresses import SEGMENT_SIZE, signed
from libmp.assignment.routines import machine_routine

if TYPE_CHECKING:
    from libmp.assignment.guest import Guest

_SAVED_BY_RSAVE = ("ax", "bx", "cx", "dx", "bp", "si", "di", "ds", "es")
_GOOD, _NO_DIGIT, _TOO_MANY_DIGITS, _TOO_LARGE, _TOO_NEGATIVE = range(5)
_NUMBER = re.compile(rb" *([+-]?)([0-9]{0,6})")
_SHORT_TEXT, _LONGEST_NUMBER = 100, 7
_REGISTERS_WORK, _SPACES_PER_UNIT = 50, 100  # see `Machine.charge`


@machine_routine("kbdin", outputs={"al": "the character"})
def kbdin(guest: Guest) -> None:
    """Wait for a key. An arrow gives 0, and its scan code on the next call."""
    guest.regs.al = guest.machine.console.read_char()


@machine_routine("kbdine", outputs={"al": "the character"})
def kbdine(guest: Guest) -> None:
    """Wait for a key, and show it."""
    guest.regs.al = guest.machine.console.read_char(echo=True)


@machine_routine("dspout", inputs={"dl": "the character"}, arguments=(Value("DL", "", {}),))
def dspout(guest: Guest) -> None:
    """Print a character."""
    guest.machine.console.write(bytes([guest.regs.dl]))


@machine_routine("dspmsg", inputs={"dx": "the string"}, arguments=(Value("DS:DX", "", {}, points_to="dollar text"),))
def dspmsg(guest: Guest) -> None:
    """Print a string that ends in `$`."""
    guest.machine.console.write_string(guest.regs.ds, guest.regs.dx)


@machine_routine("dosxit", inputs={"al": "exit code"})
def dosxit(guest: Guest) -> None:
    """End the program."""
    guest.machine.process.exit(guest.regs.al)


@machine_routine(
    "binasc",
    inputs={"ax": "the number", "bx": "7 bytes"},
    outputs={"bx": "first character", "cl": "length"},
    arguments=(Value("AX", "", {}), Value("DS:BX", "", {}, points_to="room", size=7)),
)
def binasc(guest: Guest) -> None:
    """Write a signed number in decimal, right-aligned in six bytes and followed by `$`."""
    regs = guest.regs
    digits = b"%d" % signed(regs.ax, 2)
    guest.machine.write(regs.ds, regs.bx, digits.rjust(6) + b"$")
    regs.bx, regs.cl = regs.bx + 6 - len(digits), len(digits)


@machine_routine(
    "ascbin",
    inputs={"bx": "the text"},
    outputs={"ax": "the number", "bx": "where it stopped", "dl": "status"},
    arguments=(Value("DS:BX", "", {}, points_to="bytes", size=1),),
)
def ascbin(guest: Guest) -> None:
    """Read a signed decimal. The status is 0, or 1 for no digit, 2 for a sixth, 3 too large, 4 too negative."""
    regs = guest.regs
    text = guest.machine.read(regs.ds, regs.bx, _SHORT_TEXT)
    if text.startswith(b" " * (_SHORT_TEXT - _LONGEST_NUMBER)):
        text = guest.machine.read(regs.ds, regs.bx, SEGMENT_SIZE)
    match = _NUMBER.match(text)
    assert match  # every part of the pattern is optional
    regs.ax, used, regs.dl = _parse_digits(match[2], negative=match[1] == b"-")
    guest.machine.charge(match.end() // _SPACES_PER_UNIT)
    regs.bx += match.start(2) + used


def _parse_digits(digits: bytes, negative: bool) -> tuple[int, int, int]:
    """Return the value, the digits used and the status. After an error the value is not negated, as in the original."""
    value = 0
    for index, digit in enumerate(digits):
        if index == 5:
            return value, index, _TOO_MANY_DIGITS
        value *= 10
        if value <= 0x7FFF:
            value += digit - ord("0")
        if value > 0x7FFF:
            if negative and value & 0xFFFF == 0x8000 and index + 1 == len(digits):
                return value, index, _GOOD
            return value, index, _TOO_NEGATIVE if negative else _TOO_LARGE
    return -value if negative else value, len(digits), _GOOD if digits else _NO_DIGIT


@machine_routine("rsave", outputs={"sp": "18 lower"})
def rsave(guest: Guest) -> None:
    """Push AX, BX, CX, DX, BP, SI, DI, DS and ES."""
    return_address = guest.machine.pop()
    guest.machine.charge(_REGISTERS_WORK)
    guest.machine.push(*(getattr(guest.regs, name) for name in _SAVED_BY_RSAVE), return_address)


@machine_routine("rrest", outputs={"sp": "18 higher"}, scratch=_SAVED_BY_RSAVE)
def rrest(guest: Guest) -> None:
    """Pop what rsave pushed."""
    return_address = guest.machine.pop()
    guest.machine.charge(_REGISTERS_WORK)
    for name in reversed(_SAVED_BY_RSAVE):
        setattr(guest.regs, name, guest.machine.pop())
    guest.machine.push(return_address)


LIB291 = kbdin, kbdine, dspout, dspmsg, dosxit, binasc, ascbin, rsave, rrest
