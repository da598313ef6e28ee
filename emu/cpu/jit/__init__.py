"""Our JIT: Unicorn already compiles guest code for the host, and this adds to its output to make long runs faster.

It is optional, and results are the same without it. `MOUSETRAP_JIT=off` switches it off.
"""

import os
from functools import cache

from emu.cpu.unicorn_private import library

ALIAS = (1 << 33) + 0x70000  # where the TLB shows all memory a second time; see `store_aliasing.py`

# Heat is measured in ticks, that is, in instructions run.
_TRANSLATION_COST = 2_000  # of one instruction
_TRAP_COST = 500
_HOT, _MOST_HEAT = 300_000, 30_000_000


class Hotness:
    """Says whether a program is worth the JIT, which makes its code quicker to run but slower to translate.

    A program gains heat as it runs, and loses it as it is translated. One that keeps rewriting itself goes cold.
    """

    def __init__(self) -> None:
        self._heat = 0

    @property
    def is_hot(self) -> bool:
        return self._heat > _HOT

    @property
    def is_cold(self) -> bool:
        return self._heat == -_MOST_HEAT

    def ran(self, ticks: int) -> None:
        self._heat = max(min(self._heat + ticks, _MOST_HEAT), -_MOST_HEAT)

    def trapped(self) -> None:
        """Count an instruction that Python has just run, and that the JIT would not have left to it."""
        self._heat += _TRAP_COST

    def translated(self, instructions: int) -> None:
        self._heat -= instructions * _TRANSLATION_COST


@cache
def is_available() -> bool:
    """Return whether the JIT is wanted, and works on this host. The first call tests it."""
    if os.environ.get("MOUSETRAP_JIT", "").strip().lower() == "off":
        return False
    if not hasattr(library, "tcg_gen_op3_x86_64"):  # Unicorn's library for Windows exports no code generator
        return False
    from emu.cpu.jit.self_test import passes

    return passes()
