"""The program segment prefix: the 256 bytes that DOS puts before a program.

Reference: DOSBox, src/dos/dos_classes.cpp.
"""

import re
import struct

from emu.errors import UserError

ENVIRONMENT_SEGMENT = 0x0E00
DOS_VERSION = 0x0005  # 5.0, with the major number in the low byte
DRIVE_C = 3  # where 0 is the current drive and 1 is A
FCB_OFFSETS = 0x5C, 0x6C
COMMAND_TAIL = 0x80
MAX_HANDLES = 20

MAX_COMMAND_LINE = 125
_HANDLE_TABLE = 0x18
_FILE_NAME = re.compile(rb'(?:([A-Z]):)?([^."/\\\[\]:|<>+]*(?:\.[^."/\\\[\]:|<>+]*)?)')


def build_psp(segment: int, top: int, arguments: str, exit_vectors: bytes) -> bytearray:
    """Return the PSP for a program whose memory ends at segment `top`.

    `exit_vectors` are those of INT 22h to 24h.
    """
    if len(arguments) > MAX_COMMAND_LINE:
        raise UserError(f"a DOS command line holds at most {MAX_COMMAND_LINE} characters")
    tail = (f" {arguments}" if arguments else "").encode("cp437", "replace")
    first, second, *_ = *re.findall(rb"[^\s,;=]+", tail.upper()), b"", b""
    fields = {
        0x00: b"\xcd\x20",  # int 20h, where a .com's `ret` lands
        0x02: struct.pack("<H", top),
        0x0A: exit_vectors,
        0x16: struct.pack("<H", segment),  # the parent: the first process is its own
        _HANDLE_TABLE: bytes([1, 1, 1, 0, 2]).ljust(MAX_HANDLES, b"\xff"),
        0x2C: struct.pack("<H", ENVIRONMENT_SEGMENT),
        0x32: struct.pack("<3H", MAX_HANDLES, _HANDLE_TABLE, segment),
        0x38: b"\xff" * 4,  # no previous PSP
        0x40: struct.pack("<H", DOS_VERSION),
        0x50: b"\xcd\x21\xcb",  # int 21h; retf
        FCB_OFFSETS[0]: _file_control_block(first),
        FCB_OFFSETS[1]: _file_control_block(second),
        COMMAND_TAIL: bytes([len(tail), *tail, 13]),
    }
    psp = bytearray(256)
    for offset, data in fields.items():
        psp[offset : offset + len(data)] = data
    return psp


def build_environment(program_name: str) -> bytes:
    return b"PATH=C:\\\0\0\x01\0C:\\" + program_name.upper().encode("cp437", "replace") + b"\0"


def _file_control_block(argument: bytes) -> bytes:
    """Return the start of an FCB: the drive, name and extension that the argument starts with."""
    letter, name = _FILE_NAME.findall(argument)[0]
    drive = letter[0] - ord("A") + 1 if letter else 0
    return bytes([drive]) + padded_name(name)


def padded_name(name: bytes) -> bytes:
    """Return a file's name as DOS keeps it: eight bytes and then three, with a `*` spelt out as `?`s."""
    stem, _, extension = name.partition(b".")
    return _padded(stem, 8) + _padded(extension, 3)


def _padded(part: bytes, size: int) -> bytes:
    start, star, _ = part.partition(b"*")
    return start[:size].ljust(size, b"?" if star else b" ")
