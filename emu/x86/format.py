"""Writes an instruction as text. This module alone imports Capstone."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple


class InstructionText(NamedTuple):
    address: int
    size: int
    mnemonic: str
    operands: str

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".strip()


@cache
def _capstone() -> Any:
    import capstone  # the grader shares code with the debugger, and need not wait for this

    return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_16)


def plain_instructions(code: bytes) -> Iterator[InstructionText]:
    """Yield each instruction's text, with numbers in place of names, as if the code were at address 0."""
    return map(InstructionText._make, _capstone().disasm_lite(code, 0))
