"""The `forbid` option: the names that it takes, and the search for those instructions in a submission."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from emu.pc.machine import Machine
from emu.reference.instructions import instructions
from emu.x86 import flow
from emu.x86.decode import LONGEST_INSTRUCTION, Instruction
from emu.x86.format import plain_instructions

_MAX_INSTRUCTIONS = 50_000
# By opcode: Capstone gives these the names of their 32-bit forms, or a suffix.
_SHORT_FORMS = {0x98: "cbw", 0x99: "cwd", 0x60: "pusha", 0x61: "popa", 0x9C: "pushf", 0x9D: "popf"}
_NASM_NAMES = {"lcall": "call", "ljmp": "jmp", "pushal": "pushad", "popal": "popad"}
# The manual has the 8086 and 186. These came with the 386 and later.
_LATER = "movzx movsx bt bts btr btc bsf bsr shld shrd bswap cdq cwde xadd cmpxchg popcnt pushad popad lss lfs lgs"
_STRING_OPERATIONS = ("movs", "lods", "stos", "cmps", "scas")
_REPEATS = ("rep", "repe", "repz", "repne", "repnz")


@cache
def known_mnemonics() -> frozenset[str]:
    """Return every name that `forbid` takes."""
    sized = [name + size for name in _STRING_OPERATIONS for size in ("", "b", "w", "d")]
    return frozenset([*instructions(), *_LATER.split(), *sized, *_REPEATS])


def _spellings_of(name: str) -> set[str]:
    """Return the mnemonics that one name forbids.

    `jz` is also `je`, `movs` is `movsb` and `movsw`, and `rep` is any repeat. But `mul` is not `imul`.
    """
    if name in _STRING_OPERATIONS:
        return {name + size for size in "bwd"}
    if name == "rep":
        return set(_REPEATS)
    entry = instructions().get(name)
    if entry and name not in entry.variants:
        return {entry.name, *entry.aliases}
    return {name}


def find_forbidden(machine: Machine, block_starts: Iterable[int], forbidden: Iterable[str]) -> tuple[str, int] | None:
    """Return the name and address of the first forbidden instruction that can be reached, or None.

    From all the code that ran, this follows the branches that were not taken too. The machine code decides,
    so neither a macro nor `db` hides anything. Routines that the library stands in for are not entered.
    """
    names = {spelling: name for name in forbidden for spelling in _spellings_of(name)}
    for instruction in sorted(_reached(machine, block_starts)):
        for word in _words_of(machine.memory[instruction.address : instruction.address + LONGEST_INSTRUCTION]):
            if word in names:
                return names[word], instruction.address
    return None


def _words_of(code: bytearray) -> list[str]:
    """Return the first instruction's prefixes and mnemonic, as a student would write them."""
    if code[0] in _SHORT_FORMS:
        return [_SHORT_FORMS[code[0]]]
    text = next(plain_instructions(bytes(code)), None)
    return [_NASM_NAMES.get(word, word) for word in text.mnemonic.split()] if text else []


def _reached(machine: Machine, block_starts: Iterable[int]) -> Iterator[Instruction]:
    """Yield each of the submission's instructions that has run, or that a branch from one could reach."""
    source_map, memory = machine.program.source_map, machine.memory
    has_run = set[int]()  # so it is code, even where it was written with `db`

    def is_code(address: int) -> bool:
        is_own = source_map.is_code(address) or (address in has_run and source_map.line_at(address) is not None)
        return is_own and not machine.in_host_code(address)

    starts = sorted(block_starts)
    for start in starts:
        for instruction in flow.straight_line(memory, start, len(memory)):
            has_run.add(instruction.address)
            ends_block = flow.is_branch(instruction) or instruction.mnemonic.startswith("int")
            if ends_block or instruction.end in has_run or not is_code(instruction.address):
                break
    return islice(flow.reachable(memory, starts, is_code, into_calls=True), _MAX_INSTRUCTIONS)
