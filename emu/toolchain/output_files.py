"""Writes a program as a file that DOS, or a PC's BIOS, can load."""

import re
import struct
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from emu.errors import UserError, read_limited
from emu.toolchain.executables import IMAGE_SUFFIXES, MZ_HEADER, has_signature, read_executable
from emu.toolchain.program import COM_ORIGIN, COM_STACK, MAX_IMAGE_BYTES, SECTOR_SIZE, Program, relocated
from emu.writing import write_file
from emu.x86.addresses import linear

SUFFIXES = (".com", ".exe", *IMAGE_SUFFIXES)

_MAX_RELOCATIONS = 0xFFFF
_ALL_MEMORY = 0xFFFF
_SMALLEST_FLOPPY = 160 << 10
_NOT_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]|\xcd\x21|\xcd\x20$")  # control codes; calls of DOS


def write(program: Program, path: Path) -> None:
    """Write a program as the kind of file that the suffix of `path` names. Only an earlier build is replaced."""
    data = _file_of(program, path.suffix.lower())
    if path.is_file() and (old := read_limited(path, MAX_IMAGE_BYTES)) and old != data:
        if not _is_same_kind(old, path):
            raise UserError(f"it exists and does not hold a {path.suffix} program, so it is left alone", path)
        if program.disk is not None and _holds_more(old, data):
            message = "it is a disk that holds more than this program, so it is left alone"
            raise UserError(message, path, hint="name another output, or delete it if it is only an earlier build")
    write_file(path, data)


def _is_same_kind(old: bytes, path: Path) -> bool:
    """Return whether a file that exists holds the kind of program that its suffix names."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return len(old) % SECTOR_SIZE == 0 and (has_signature(old) or len(old) == SECTOR_SIZE)
    try:
        read_executable(old, path)
    except UserError:
        return False
    # A .com has no mark of its own, so it is told from text by what it holds.
    return bool(_NOT_IN_TEXT.search(old)) and not old.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def _holds_more(old: bytes, new: bytes) -> bool:
    """Return whether `old` is a whole disk with data, such as files, past the sectors that `new` fills."""
    filled = len(new.rstrip(b"\0"))
    filled += -filled % SECTOR_SIZE
    return len(old) >= _SMALLEST_FLOPPY and len(old.rstrip(b"\0")) > filled


def _file_of(program: Program, suffix: str) -> bytes:
    """Return the bytes of the file, or raise UserError if the program cannot be a file of that kind."""
    if program.disk is not None:
        if suffix not in IMAGE_SUFFIXES:
            raise UserError("a boot sector is not a DOS program", program.file, hint="name the output .img")
        return program.disk
    if program.is_bin:
        raise UserError(
            "it has no segments and no ORG, so DOS could not run it", program.file, hint="start it with `org 100h`"
        )
    fits_com = program.is_com and not program.relocations
    if suffix in IMAGE_SUFFIXES:
        hint = f"name the output {'.com' if fits_com else '.exe'}"
        raise UserError("it is a DOS program, not a boot sector", program.file, hint=hint)
    if suffix == ".exe":
        return _exe(program)
    if not fits_com or len(program.image) > COM_STACK - COM_ORIGIN:
        message = "a .com program is one segment that starts at 100h, and this is not"
        raise UserError(message, program.file, hint="name the output .exe, or write the program with `org 100h`")
    return program.image


def _exe(program: Program) -> bytes:
    """Return a program as an MZ file: a header, the table of relocations, and the image as if loaded at 0."""
    if len(program.relocations) > _MAX_RELOCATIONS:
        raise UserError(f"an .exe holds at most {_MAX_RELOCATIONS:,} references to segments", program.file)
    base = program.load_segment
    image = relocated(program.image, program.relocations, -base)
    if program.is_com:  # its last `ret` needs the zero that DOS leaves on a .com program's stack
        image = image.ljust(COM_STACK + 2 - COM_ORIGIN, b"\0")
    table = b"".join(struct.pack("<2H", at % 16, at // 16) for at in program.relocations)
    table += bytes(-(MZ_HEADER.size + len(table)) % 16)
    header_size = MZ_HEADER.size + len(table)
    size = header_size + len(image)
    (cs, ip), (ss, sp) = program.entry, program.stack
    past_image = linear(ss - base, sp or 0x10000) - len(image)
    header = MZ_HEADER.pack(
        b"MZ",
        size % 512,
        (size + 511) // 512,
        len(program.relocations),
        header_size // 16,
        max(past_image + 15, 0) // 16,
        _ALL_MEMORY,
        (ss - base) & 0xFFFF,
        sp,
        0,  # the checksum, which DOS ignores
        ip,
        (cs - base) & 0xFFFF,
        MZ_HEADER.size,
        0,  # not an overlay
    )
    return header + table + image
