"""Turns the values that an instructor writes into the PC's bytes and numbers, and words values for reports."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from emu.errors import UserError, counted
from emu.x86.addresses import fits

Data = int | str | bytes | bytearray | Sequence[int]

_LONGEST_QUOTE = 120  # characters


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put a subject, such as a parameter's name, before any complaint about a value."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from None


def to_bytes(text: object) -> bytes:
    """Return text in the PC's character set, or bytes as they are."""
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    if not isinstance(text, str):
        raise UserError(f"it must be text or bytes, and is {text!r}")
    try:
        return text.encode("cp437")
    except UnicodeEncodeError as error:
        raise UserError(f"the PC has no character {text[error.start]!r}") from None


def items_of(value: Data, size: int | None = None) -> list[int]:
    """Return a number, a list, text or bytes as a list of numbers. Refuse any other value, and a bad item `size`."""
    if size is not None and not (isinstance(size, int) and size > 0):
        raise UserError(f"`size` is a number of bytes, and this is {size!r}")
    if isinstance(value, str | bytes | bytearray):
        return list(to_bytes(value))
    items: list[Any] = list(value) if isinstance(value, Sequence) else [value]
    if not all(isinstance(item, int) for item in items):
        raise UserError(f"a value must be a whole number, a list of them, text or bytes, and this is {value!r}")
    return items


def unsigned(value: object, bits: int) -> int:
    """Return a signed or unsigned number as unsigned, and refuse one that does not fit."""
    if not isinstance(value, int):
        raise UserError(f"it must be a whole number, and is {value!r}")
    if not fits(value, bits):
        raise UserError(f"{value} does not fit in {counted(bits, 'bit')}")
    return value % (1 << bits)


def number_text(value: int, bits: int) -> str:
    """Return a number in decimal, and a larger one also in hexadecimal and as signed, since it may be meant so."""
    if value >> bits - 1 and bits > 1:
        return f"{value} (0x{value:X}, or {value - (1 << bits)})"
    return str(value) if value < 0x100 else f"{value} (0x{value:0{bits // 4}X})"


def quoted(text: str | bytes) -> str:
    """Return text in quotes, cut short if it is long."""
    shown = repr(text[:_LONGEST_QUOTE]).removeprefix("b")
    return shown if len(text) <= _LONGEST_QUOTE else f"{shown}... ({len(text):,} characters)"
