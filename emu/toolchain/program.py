"""A program that is ready to load, with its addresses already fixed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from emu.errors import UserError
from emu.syntax.lexer import Dialect
from emu.toolchain.diagnostic import Diagnostic
from emu.toolchain.sourcemap import SourceMap
from emu.x86.addresses import PAGE_SIZE, linear, little_endian

LOAD_SEGMENT = 0x1000
MEMORY_TOP = 0xA000  # the segment where conventional memory ends
PSP_PARAGRAPHS = 0x10
COM_ORIGIN, COM_STACK = 0x100, 0xFFFE
SECTOR_SIZE = 512
MAX_IMAGE_BYTES = 32 << 20  # of a disk


@dataclass
class Program:
    """A program's image, and how to start it. The image goes at `load_segment`, just above its PSP."""

    file: Path
    image: bytes
    entry: tuple[int, int]  # CS, IP
    stack: tuple[int, int]  # SS, SP
    load_segment: int = LOAD_SEGMENT
    stack_floor: int = 0  # the offset below which the stack has overflowed
    source_map: SourceMap = field(default_factory=SourceMap)
    end_guards: tuple[int, ...] = ()  # addresses of an `int3` just past each module's code
    warnings: tuple[Diagnostic, ...] = ()
    relocations: tuple[int, ...] = ()  # offsets in `image` of the words that hold one of its own segments
    imports: frozenset[str] = frozenset()  # the names that one module takes from another
    disk: bytes | None = None  # of a boot program: the whole disk, whose first sector is `image`
    dialect: Dialect = Dialect.NASM  # of its main source

    def __post_init__(self) -> None:
        if self.load_segment < MEMORY_TOP < self.load_segment + (len(self.image) + 15) // 16:
            raise UserError("the program does not fit in the PC's 640 KB", self.file)

    @property
    def psp_segment(self) -> int:
        return self.load_segment - PSP_PARAGRAPHS

    @property
    def is_com(self) -> bool:
        return self.entry == (self.psp_segment, COM_ORIGIN) and self.stack == (self.psp_segment, COM_STACK)

    @property
    def is_bin(self) -> bool:
        """Whether it is emu8086's kind with no `org 100h`, which starts with DS and ES at its code."""
        return self.dialect is Dialect.EMU8086 and self.entry[0] == self.stack[0] == self.load_segment

    def loaded_byte(self, address: int) -> int:
        """Return what is at a linear address before anything has run or been patched."""
        return (self.disk or self.image)[address - linear(self.load_segment)]


def relocated(image: bytes, relocations: Iterable[int], paragraphs: int) -> bytes:
    """Return an image that is moved by so many paragraphs. `relocations` say where it names a segment."""
    moved = bytearray(image)
    for at in relocations:
        moved[at : at + 2] = little_endian(int.from_bytes(moved[at : at + 2], "little") + paragraphs, 2)
    return bytes(moved)


def padding_to_split(code: range, size: int, entry: int) -> int:
    """Return how far past a page's start to put a segment, so that its variables and code get different pages.

    A store to a page that holds running code is some fifteen times slower. Segments move in steps
    of 16 bytes, so the split may leave a few instructions among the variables: those that run once.
    """
    if code.start > 0:
        split = code.start + 15 if entry == code.start else code.start
    else:
        split = code.stop if code.stop < size else 0
    return -(split & ~15) % PAGE_SIZE
