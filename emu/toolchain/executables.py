"""Makes a `Program` of each kind of file that needs no linker: an `.exe`, a `.com`, or a disk that boots."""

import struct
from pathlib import Path

from emu.errors import UserError
from emu.toolchain.diagnostic import Diagnostic
from emu.toolchain.program import (
    COM_ORIGIN,
    COM_STACK,
    LOAD_SEGMENT,
    MAX_IMAGE_BYTES,
    MEMORY_TOP,
    PSP_PARAGRAPHS,
    SECTOR_SIZE,
    Program,
    padding_to_split,
    relocated,
)
from emu.x86 import flow
from emu.x86.addresses import PAGE_SIZE, SEGMENT_SIZE, linear
from emu.x86.decode import decode

IMAGE_SUFFIXES = (".bin", ".img", ".ima", ".flp")
BOOT_ADDRESS = 0x7C00
NO_SIGNATURE = "the first sector does not end in the boot signature, 55h AAh"
ADD_SIGNATURE = "end it with `times 510-($-$$) db 0` and `dw 0AA55h`"

_BIOS_STACK = 0x6F00
MZ_HEADER = struct.Struct("<2s13H")


def read_executable(data: bytes, path: Path) -> Program:
    """Return the program in a disk image or a DOS executable. As in DOS, the content tells an .exe from a .com."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        if not has_signature(data):
            raise UserError(f"not a bootable image: {NO_SIGNATURE}", path, hint="name a DOS program .com")
        return boot_program(data, path)
    if data[:2] in (b"MZ", b"ZM"):
        return _read_exe(data, path)
    if path.suffix.lower() == ".exe":
        raise UserError("not a DOS executable: it does not begin with MZ", path)
    return com_program(data, path, range(len(data)))


def has_signature(image: bytes) -> bool:
    """Return whether the first sector ends in the two bytes that a BIOS looks for."""
    return image[SECTOR_SIZE - 2 : SECTOR_SIZE] == b"\x55\xaa"


def boot_program(data: bytes, path: Path) -> Program:
    """Return the program that boots from these sectors, with a warning if they lack the signature."""
    if not 0 < len(data) <= MAX_IMAGE_BYTES:
        raise UserError(f"a disk holds 1 byte to {MAX_IMAGE_BYTES >> 20} MB, and this has {len(data):,} bytes", path)
    disk = data + bytes(-len(data) % SECTOR_SIZE)
    program = Program(path, disk[:SECTOR_SIZE], (0, BOOT_ADDRESS), (0, _BIOS_STACK), BOOT_ADDRESS // 16, disk=disk)
    if not has_signature(disk):
        message = f"{NO_SIGNATURE}, so a real PC would not boot it"
        program.warnings = (Diagnostic("warning", path, None, message, ADD_SIGNATURE),)
    return program


def com_program(image: bytes, path: Path, code: range) -> Program:
    """Return the program for a `.com` image. `code` is the part that holds instructions, as far as is known."""
    if not 0 < len(image) <= COM_STACK - COM_ORIGIN:
        raise UserError(f"a .com program holds 1 to 65,278 bytes, and this has {len(image):,}", path)
    entry = _first_jump(image)
    if entry in code:  # the custom is to jump over the variables
        code = range(max(entry, code.start), code.stop)
    load_segment = LOAD_SEGMENT + padding_to_split(code, len(image), entry) // 16
    segment = load_segment - PSP_PARAGRAPHS
    image_end = linear(load_segment) + len(image)
    floor = image_end + -image_end % PAGE_SIZE + PAGE_SIZE - linear(segment)  # leaves one page as a guard
    return Program(
        path,
        image,
        (segment, COM_ORIGIN),
        (segment, COM_STACK),
        load_segment,
        stack_floor=floor if floor < COM_STACK - PAGE_SIZE else 0,
    )


def _first_jump(image: bytes) -> int:
    """Return the offset in an image that its first instruction jumps to, or 0 if that is no `jmp`."""
    first = decode(image, 0)
    return (flow.branch_target(first) or 0) % SEGMENT_SIZE if flow.is_jump(first) else 0


def _read_exe(data: bytes, path: Path) -> Program:
    """Return the program in an MZ file, with its relocations applied for `LOAD_SEGMENT`."""

    def corrupt(cause: str) -> UserError:
        return UserError(f"not a usable DOS executable: {cause}", path)

    if len(data) < MZ_HEADER.size:
        raise corrupt("its header is cut short")
    _, last_page, pages, count, header, extra, _, ss, sp, _, ip, cs, table, _ = MZ_HEADER.unpack_from(data)
    new_header = int.from_bytes(data[0x3C:0x40], "little")
    if table >= 0x40 and data[new_header : new_header + 4] == b"PE\0\0":
        raise corrupt("it is a Windows program")
    end = pages * 512 - (-last_page % 512)
    if end > len(data) or table + 4 * count > len(data):
        raise corrupt(f"it is cut short at {len(data):,} bytes")
    image = data[header * 16 : max(end, 0)]
    if not image:
        raise corrupt("its header leaves no room for code")
    if LOAD_SEGMENT + len(image) // 16 + extra > MEMORY_TOP:
        raise corrupt("it needs more memory than the PC has")
    entries = struct.iter_unpack("<2H", data[table : table + 4 * count])
    relocations = tuple(linear(segment, offset) for offset, segment in entries)
    if any(at + 2 > len(image) for at in relocations):
        raise corrupt("a relocation lies outside it")
    entry, stack = ((cs + LOAD_SEGMENT) & 0xFFFF, ip), ((ss + LOAD_SEGMENT) & 0xFFFF, sp)
    return Program(path, relocated(image, relocations, LOAD_SEGMENT), entry, stack, relocations=relocations)
