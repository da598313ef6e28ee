"""The size of a disk's sectors."""

from emu.toolchain.program import SECTOR_SIZE

__all__ = ["SECTOR_SIZE"]
