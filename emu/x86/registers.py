"""The register file, as a C structure that Unicorn fills and reads in one call."""

import ctypes
from collections.abc import Iterable
from typing import Any


class Flag:
    """The bits of FLAGS. They are plain integers, because enum arithmetic is too slow to do at each `int`."""

    CF = 0x0001
    PF = 0x0004
    AF = 0x0010
    ZF = 0x0040
    SF = 0x0080
    TF = 0x0100
    IF = 0x0200
    DF = 0x0400
    OF = 0x0800


FLAGS = {name.lower(): bit for name, bit in vars(Flag).items() if name.isupper()}  # such as "cf": 1
WIDE = ("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eflags", "eip")  # the 32-bit registers
GENERAL = ("ax", "bx", "cx", "dx", "si", "di", "bp")  # the words that a program may use as it likes, so not SP
HALVES = ("al", "ah", "bl", "bh", "cl", "ch", "dl", "dh")
SEGMENTS = ("es", "cs", "ss", "ds", "fs", "gs")
_CTYPES = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32}

# Register name -> (offset in the structure, size in bytes)
LAYOUT = {
    **{name: (4 * index, 4) for index, name in enumerate(WIDE)},
    **{name[1:]: (4 * index, 2) for index, name in enumerate(WIDE)},
    **{f"{name[1]}l": (4 * index, 1) for index, name in enumerate(WIDE[:4])},
    **{f"{name[1]}h": (4 * index + 1, 1) for index, name in enumerate(WIDE[:4])},
    **{name: (4 * len(WIDE) + 2 * index, 2) for index, name in enumerate(SEGMENTS)},
}


def halves_of(name: str) -> tuple[str, ...]:
    """Return ("al", "ah") for "ax", and so on. A register other than AX to DX has none."""
    return (f"{name[0]}l", f"{name[0]}h") if name in GENERAL[:4] else ()


def share_bytes(one: str, other: str) -> bool:
    """Return whether two registers overlap, as `ax` and `ah` do."""
    (start, size), (other_start, other_size) = LAYOUT[one], LAYOUT[other]
    return start < other_start + other_size and other_start < start + size


def _member(name: str, offset: int, size: int) -> tuple[str, Any]:
    """Return a member for the union `Registers`: a structure that holds one register, after padding to its offset."""
    fields = [(f"_before_{name}", ctypes.c_uint8 * offset), (name, _CTYPES[size])]
    return f"_{name}", type(name, (ctypes.Structure,), {"_fields_": fields})


class Registers(ctypes.Union):
    """The registers, with an attribute for each name in LAYOUT. `al` is part of `ax`, and values wrap."""

    _anonymous_ = [f"_{name}" for name in LAYOUT]  # noqa: RUF012
    _fields_ = [_member(name, *place) for name, place in LAYOUT.items()]
    cs: int
    ip: int
    ss: int
    sp: int

    @property
    def pc(self) -> int:
        """The linear address of CS:IP."""
        return (self.cs << 4) + self.ip

    @property
    def stack_top(self) -> int:
        """The linear address of SS:SP."""
        return (self.ss << 4) + self.sp

    def value_of(self, name: str) -> int:
        """Return the value of a register, or of a flag such as `cf`."""
        if name in FLAGS:
            return 1 if self.flags & FLAGS[name] else 0
        return int(getattr(self, name))

    def set_value(self, name: str, value: int) -> None:
        """Set a register, or a flag such as `cf`."""
        if name in FLAGS:
            self.set_flag(FLAGS[name], bool(value))
        else:
            setattr(self, name, value)

    def set_flag(self, flag: int, on: bool) -> None:
        self.flags: int = self.flags | flag if on else self.flags & ~flag

    def changed_since(self, before: "Registers", names: Iterable[str]) -> list[str]:
        """Return those of some registers that held something else before."""
        return [name for name in names if getattr(self, name) != getattr(before, name)]

    def copy(self) -> "Registers":
        return Registers.from_buffer_copy(self)

    def load(self, other: "Registers") -> None:
        memoryview(self).cast("B")[:] = bytes(other)
