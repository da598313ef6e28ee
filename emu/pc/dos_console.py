"""The old name of `emu.pc.dos.console`, until the debugger has moved to that."""

from emu.pc.dos.console import STDERR

__all__ = ["STDERR"]
