"""The chain of calls, read from the stack.

Assembly has no frame pointers, so a stacked word counts as a return address if a `call` precedes it.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from emu.cpu import opcodes
from emu.library import RESUME, Library
from emu.machine import Machine

_UNKNOWN_STACK_DEPTH = 512
_LONGEST_CHAIN = 12


class Return(NamedTuple):
    address: int
    stack_pointer: int  # after the return
    call: int | None  # the address of the call; None if the library made it


class Frame(NamedTuple):
    routine: str
    address: int | None  # of the instruction under way; None in the library


def returns(machine: Machine) -> Iterator[Return]:
    """The innermost first."""
    regs, cpu, program = machine.regs, machine.cpu, machine.program
    source_map, resume = program.source_map, program.source_map.labels.get(RESUME)
    top = program.stack[1] or 0x10000
    if regs.ss != program.stack[0] or regs.sp > top:
        top = min(regs.sp + _UNKNOWN_STACK_DEPTH, 0x10000)

    def call_before(address: int) -> int | None:
        call = opcodes.call_before(machine.memory, address)
        line = source_map.line_at(address - 1)
        return None if line and (line.is_data or (line.end != address and call != line.address)) else call

    segment = regs.cs
    for offset in range(regs.sp, top - 1, 2):
        word, following = cpu.word(regs.ss * 16 + offset), cpu.word(regs.ss * 16 + offset + 2)
        near, far = segment * 16 + word, following * 16 + word
        if resume and near == resume.address:
            yield Return(near, offset + 2, None)
        elif (call := call_before(near)) is not None and machine.memory[call] != 0x9A:
            yield Return(near, offset + 2, call)
        elif (call := call_before(far)) is not None and machine.memory[call] != 0xE8:
            segment = following
            yield Return(far, offset + 4, call)


def backtrace(machine: Machine) -> list[Frame]:
    source_map, pc = machine.program.source_map, machine.regs.pc
    library = next((device for device in machine.devices if isinstance(device, Library)), None)
    waiting = {stack_pointer: name for name, stack_pointer in library.frames()} if library else {}
    frames = []
    current: Return | None = Return(pc, machine.regs.sp, pc)
    for outer in (*returns(machine), None):
        assert current
        address = current.call
        if address is None or machine.in_host_code(address):
            served = library.names.get(address or 0) if library else None
            name = waiting.get(current.stack_pointer) or served or _routine(machine, address or 0, outer)
            frames.append(Frame(name, None))
        else:
            frames.append(Frame(_routine(machine, address, outer), address))
        current = outer
    if not source_map.lines:
        return frames
    return [frame for frame in frames if frame.routine]


def _routine(machine: Machine, address: int, outer: Return | None) -> str:
    """Course code often has no local labels, so the target of the call names a routine best."""
    source_map = machine.program.source_map
    target = opcodes.call_target(machine.memory, outer.call) if outer and outer.call is not None else None
    label = source_map.label_before(address, local=False)
    if target is not None and target <= address and (name := source_map.name(target)):
        return name
    return label.name if label else f"{address:05X}h" if not source_map.lines else ""


def own_place(machine: Machine) -> int:
    """The address of the instruction under way, or of the call that led into the library."""
    if not machine.in_host_code(machine.regs.pc):
        return machine.regs.pc
    return next((found.call for found in returns(machine) if found.call is not None), machine.regs.pc)


def call_chain(machine: Machine) -> str:
    """`Adv < AutoAdv < AutoSolve x12 < ..start`"""
    runs = [(name, len(list(run))) for name, run in groupby(frame.routine for frame in backtrace(machine))]
    names = [name + f" x{count}" * (count > 1) for name, count in runs]
    return " < ".join(names if len(names) <= _LONGEST_CHAIN else [*names[:_LONGEST_CHAIN], "..."])
