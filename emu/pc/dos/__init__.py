"""DOS 5. Each file serves one group of its functions, and this one says how they report an error."""

from collections.abc import Callable
from enum import IntEnum

from emu.pc.device import SomeDevice, service
from emu.x86.registers import Flag

DOS_INTERRUPTS = range(0x21, 0x30)


class DosError(IntEnum):
    """The codes that DOS returns in AX, with the carry flag set."""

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


class Refused(Exception):
    """Ends a `dos_function` with an error code."""

    def __init__(self, error: DosError) -> None:
        self.error = error


def dos_function(*functions: int) -> Callable[[Callable[[SomeDevice], int | None]], Callable[[SomeDevice], None]]:
    """Serve functions of INT 21h that may fail. The method returns the value for AX, if any, or raises `Refused`."""

    def declare(method: Callable[[SomeDevice], int | None]) -> Callable[[SomeDevice], None]:
        @service(0x21, *functions)
        def serve(device: SomeDevice) -> None:
            try:
                result = method(device)
            except Refused as refusal:
                result = refusal.error
            device.regs.set_flag(Flag.CF, isinstance(result, DosError))
            if result is not None:
                device.regs.ax = result

        return serve

    return declare
