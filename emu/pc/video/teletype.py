"""The old home of `CR`, until the checks import it from `emu.pc.charset`."""

from emu.pc.charset import CR

__all__ = ["CR"]
