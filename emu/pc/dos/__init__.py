"""What DOS's services have in common."""

from enum import IntEnum

from emu.pc.device import Device
from emu.x86.registers import Flag

DOS_INTERRUPTS = range(0x21, 0x30)


class DosError(IntEnum):
    BAD_FUNCTION = 1
    NOT_FOUND = 2
    BAD_PATH = 3
    TOO_MANY_FILES = 4
    ACCESS_DENIED = 5
    BAD_HANDLE = 6
    BLOCKS_DESTROYED = 7
    NO_MEMORY = 8
    BAD_BLOCK = 9
    BAD_ACCESS_MODE = 12
    BAD_DRIVE = 15
    CURRENT_FOLDER = 16
    NO_MORE_FILES = 18
    EXISTS = 80


class DosService(Device):
    def finish(self, result: int | None = None) -> None:
        """Return as DOS does: AX is the result, or with CF set an error code."""
        self.regs.set_flag(Flag.CF, isinstance(result, DosError))
        if result is not None:
            self.regs.ax = result
