"""Reports a variable that is reached through a segment register which does not point at it."""

from emu.check.bounds.data_layout import Block
from emu.check.tracer import Tracer
from emu.findings import Kind
from emu.toolchain.program import MEMORY_TOP
from emu.x86.addresses import linear

VIDEO_SEGMENTS = range(0xA000, 0xC000)


def check_segment(tracer: Tracer, variable: Block, register: str, at: int, is_chosen: bool = False) -> None:
    """Judge an access through a register that does not hold the variable's segment.

    If the register `is_chosen` by an override, that may well be meant.
    """
    program, segment = tracer.machine.program, tracer.value_of(register)
    if tracer.was_reported(register, segment, variable.segment) or variable.start <= at < variable.stop:
        return
    names = {value: name for name, value in reversed(program.source_map.segments.items())}
    is_inherited = register == "ds" and _inherits_ds(tracer) and tracer.value_of("cs") == variable.segment
    if segment == program.psp_segment and program.disk is None:
        target = "the PSP"
    elif segment in names:
        target = f"segment `{names[segment]}`"
    elif not is_inherited and (is_chosen or _may_have_a_copy(tracer, variable, register, segment)):
        return
    else:
        target = f"the screen ({segment:04X}h)" if segment in VIDEO_SEGMENTS else f"segment {segment:04X}h"

    home, name = names.get(variable.segment), register.upper()
    if program.disk is not None and variable.segment and not segment:
        hint = "A boot sector is loaded at 7C00h: put `org 7C00h` on the first line."
    elif is_inherited:
        operand = f"[cs:{variable.name}]" if tracer.source.is_nasm else f"CS:{variable.name}"
        hint = f"In a handler, DS is whatever the interrupted code had there. Write `{operand}`."
    elif not home:
        hint = f"Point {name} back at it first, with `push cs` and `pop {register}`."
    elif register in ("ss", "cs"):
        hint = "Reach it through DS. An address with BP in it uses SS, unless you write `ds:`."
    else:
        value = home if tracer.source.is_nasm else f"SEG {variable.name}"
        hint = f"Point {name} at it first: `mov ax, {value}`, then `mov {register}, ax`."
    where = f"segment `{home}`" if home else "the program's segment"
    tracer.is_first(register, segment, variable.segment)
    tracer.report(Kind.WRONG_SEGMENT, f"`{variable.name}` is in {where}, but {name} points at {target}", hint)


def _inherits_ds(tracer: Tracer) -> bool:
    """Return whether a hardware interrupt's handler is running, with the DS of the code that it interrupted."""
    handler = tracer.trail.since_interrupt()
    is_in_handler = bool(tracer.machine.pic.in_service) and len(handler) < len(tracer.trail)
    return is_in_handler and not any("ds" in entry.written for entry in handler[:-1])


def _may_have_a_copy(tracer: Tracer, variable: Block, register: str, segment: int) -> bool:
    """Return whether the variable's offset may mean something in a segment that is not the program's."""
    program, memory = tracer.machine.program, tracer.machine.memory
    if program.load_segment + len(program.image) // 16 < segment < MEMORY_TOP:  # memory of its own choosing
        return True
    if segment in VIDEO_SEGMENTS and register == "es" and variable.offset == 0:
        return True  # one offset serves a buffer and the screen
    value = memory[variable.start : variable.stop]
    return any(value) and memory.startswith(value, linear(segment, variable.offset))
