"""The buffer in which Unicorn keeps its translated code: its size, and two workarounds for Windows.

On Windows, Unicorn only reserves the buffer, and commits 4 MB more whenever a store into it raises an access violation.
"""

import ctypes
import faulthandler
import sys

SIZE = 16 << 20
# We flush it between runs at this size. Unicorn's own flush can lose an instruction's restart; see `restarts.py`.
NEARLY_FULL = SIZE - (1 << 20)

_MEM_COMMIT, _MEM_RESERVE, _PAGE_EXECUTE_READWRITE = 0x1000, 0x2000, 0x40


class _Region(ctypes.Structure):
    """Windows's MEMORY_BASIC_INFORMATION."""

    _fields_ = (
        ("start", ctypes.c_size_t),
        ("allocation_start", ctypes.c_size_t),
        ("allocation_protection", ctypes.c_uint32),
        ("size", ctypes.c_size_t),
        ("state", ctypes.c_uint32),
        ("protection", ctypes.c_uint32),
        ("type", ctypes.c_uint32),
    )


def hide_access_violations() -> None:
    """Switch off `faulthandler`, which under pytest would print each access violation as a crash (unicorn#2264)."""
    if sys.platform == "win32":
        faulthandler.disable()


def commit_buffer(size: int) -> None:
    """Search the process's memory for the buffer, an executable allocation of `size` bytes, and commit all of it.

    Unicorn's last 4 MB can pass the buffer's end. Windows refuses that, and the process dies (unicorn#2290).
    """
    if sys.platform == "win32":
        kernel32, region, address = ctypes.windll.kernel32, _Region(), 0
        while kernel32.VirtualQuery(ctypes.c_size_t(address), ctypes.byref(region), ctypes.sizeof(region)):
            address = region.start + region.size
            is_buffer = (
                region.allocation_protection == _PAGE_EXECUTE_READWRITE and address - region.allocation_start == size
            )
            if is_buffer and region.state == _MEM_RESERVE:
                start, length = ctypes.c_size_t(region.start), ctypes.c_size_t(region.size)
                kernel32.VirtualAlloc(start, length, _MEM_COMMIT, _PAGE_EXECUTE_READWRITE)
