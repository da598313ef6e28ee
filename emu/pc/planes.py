"""The old name of `emu.pc.video.planes`, until the debugger has moved to that."""

from emu.pc.video.planes import CELL_SIZE, WINDOW, to_pixels

__all__ = ["CELL_SIZE", "WINDOW", "to_pixels"]
