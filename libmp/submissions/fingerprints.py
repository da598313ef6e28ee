"""Takes a routine's fingerprint: its code without comments, labels, layout and the choice of registers.

It is taken from the machine code, so neither macros nor the spelling of numbers and jumps change it.
The files that every student was `given` are left out.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from zlib import crc32

from emu.toolchain.program import Program
from emu.toolchain.sourcemap import Line
from emu.x86 import flow
from emu.x86.addresses import linear
from emu.x86.decode import Instruction, MemoryOperand, Register

Fingerprint = frozenset[int]  # a checksum for each run of instructions
RUN_LENGTH = 3

_MAX_INSTRUCTIONS = 5_000  # of one routine
_MAX_LINE_BYTES = 512  # `times` can make far more
_ROUTINE_WORK = re.compile(r"push|pop|nop|i?ret")  # every routine has these, whoever wrote it
_REGISTER = re.compile(r"\b(?:e?[a-d]x|e?[sd]i|e?bp|[a-d][lh])\b")


def routine_fingerprints(
    program: Program, names: Iterable[str], others: Collection[str] = (), given: Collection[Path] = ()
) -> dict[str, Fingerprint]:
    """Return the fingerprint of each of the named routines.

    It takes in the helpers that a routine calls, but not the other named routines, nor those in `others`.
    """
    source_map = program.source_map
    labels = {name: label.address for name in (*names, *others) if (label := source_map.find(name))}
    code = _Code(program, {address: name for name, address in labels.items()}, given)
    return {name: _fingerprint(code.reached_from(labels[name])) for name in names if name in labels}


def program_fingerprint(program: Program, given: Collection[Path] = ()) -> Fingerprint:
    """Return the fingerprint of all the code in a whole program or a starter."""
    code = _Code(program, {}, given)
    return _fingerprint(code.texts[address] for address in sorted(code.texts))


def _fingerprint(texts: Iterable[str]) -> Fingerprint:
    counted = list(filter(None, texts))
    runs = ("\n".join(counted[first : first + RUN_LENGTH]) for first in range(len(counted) - RUN_LENGTH + 1))
    return frozenset(crc32(_with_registers_numbered(run).encode()) for run in runs)


def _with_registers_numbered(run: str) -> str:
    """Replace each register by a number, in the order in which they first appear."""
    numbers: dict[str, int] = {}
    return _REGISTER.sub(lambda register: f"r{numbers.setdefault(register[0], len(numbers))}", run)


def _text_of(instruction: Instruction, names_a_label: bool) -> str:
    """Return an instruction as text, leaving out any label's address, since that changes with the layout."""
    has_memory = any(isinstance(operand, MemoryOperand) for operand in instruction.operands)
    parts: list[object] = [instruction.mnemonic, instruction.repeat]
    for operand in instruction.operands:
        if isinstance(operand, Register):
            parts.append(operand.name)
        elif isinstance(operand, MemoryOperand):
            parts += "[", operand.size, *operand.registers, 0 if names_a_label else operand.displacement, "]"
        elif has_memory or not names_a_label:
            parts.append(operand.value)
    return " ".join(map(str, parts))


class _Code:
    """The text of each instruction that has a source line, by address. It is empty for one that does not count."""

    def __init__(self, program: Program, routines: dict[int, str], given: Collection[Path]) -> None:
        self._program, self._routines = program, routines
        self._memory = bytes(linear(program.load_segment)) + program.image
        self._label_names = {name.lower().rpartition(".")[2] for name in program.source_map.labels}
        self.texts: dict[int, str] = {}
        for line in program.source_map.lines:
            if not line.is_data and line.file not in given and len(self.texts) < 4 * _MAX_INSTRUCTIONS:
                self.texts.update(self._texts_of(line))

    def _texts_of(self, line: Line) -> Iterator[tuple[int, str]]:
        names = (name for statement in self._program.source_map.statements(line) for name in statement.names)
        names_a_label = any(name.lower().rpartition(".")[2] in self._label_names for name in names)
        stop = min(line.end, line.address + _MAX_LINE_BYTES, len(self._memory))
        for instruction in flow.straight_line(self._memory, line.address, stop):
            if (target := flow.branch_target(instruction)) is not None:
                text = f"{instruction.mnemonic} {self._routines.get(target, '')}"
            else:
                text = _text_of(instruction, names_a_label)
            yield instruction.address, "" if _ROUTINE_WORK.match(text) else text

    def reached_from(self, entry: int) -> Iterator[str]:
        """Yield the text of each instruction that `entry` leads to, in an order that layout does not change."""

        def may_enter(address: int) -> bool:
            return address in self.texts and (address == entry or address not in self._routines)

        reached = flow.reachable(self._memory, [entry], may_enter, into_calls=True)
        return (self.texts[instruction.address] for instruction in islice(reached, _MAX_INSTRUCTIONS))
