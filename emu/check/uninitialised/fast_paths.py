"""Makes the callbacks that keep the marks of `shadow.py` up to date, and deals quickly with the usual cases.

Nearly every instruction reads only what is set, or merely saves a register. Only the others need `follow`, from
`checker.py`, which works out each bit of each result, and takes ten times as long.
"""

from collections.abc import Callable, Iterable

from emu.check.trail import Callback, Instrumented
from emu.check.uninitialised.shadow import CELLS, FLAGS_CELL, Cause, Shadow
from emu.x86.decode import MemoryOperand, Operand, Register


def callback_for(traced: Instrumented, shadow: Shadow, follow: Callable[[Instrumented], None]) -> Callback | None:
    """Return the callback for an instruction, or None if it touches nothing that the shadow covers."""
    match traced.instruction.mnemonic, traced.instruction.operands:
        case "push", [Register(name, 2)] if CELLS[name] and traced.instruction.width == 2:
            return _pushing(shadow, CELLS[name])
        case "pop", [Register(name, 2)] if CELLS[name] and traced.instruction.width == 2:
            return _popping(shadow, name)

    effects, marks, unwritten = traced.effects, shadow.marks, shadow.unwritten
    inputs, outputs = _cells_of(effects.reads), _cells_of(effects.writes)
    inputs.update(cell for place in traced.memory for name in (*place.registers, place.segment) for cell in CELLS[name])
    if effects.flags_read:
        inputs.add(FLAGS_CELL)
    cells = tuple(inputs | outputs | ({FLAGS_CELL} if effects.flags_written else set()))
    all_set = marks.keys().isdisjoint  # whether none of some cells has a mark

    def on_registers(_: int) -> None:
        if all_set(cells):
            return
        if not all_set(inputs):
            follow(traced)
            return
        for cell in outputs:
            marks.pop(cell, None)
        if effects.flags_written:
            shadow.write_flags(effects.flags_written, None)

    if not traced.memory:
        return on_registers if cells else None
    if len(traced.memory) == 1 and traced.memory[0].size <= 2:
        last = traced.memory[0].size - 1

        def on_byte_or_word(at: int) -> None:
            if at in marks or at + last in marks or unwritten[at] or unwritten[at + last]:
                follow(traced)
            elif not all_set(cells):
                on_registers(at)

        return on_byte_or_word
    places = [(shadow.tracer.locator(place), place.size) for place in _joined(traced.memory)]

    def on_several(at: int) -> None:
        for locate, size in places:
            start = locate()
            if unwritten.find(1, start, start + size) >= 0 or not all_set(range(start, start + size)):
                follow(traced)
                return
        on_registers(at)

    return on_several


def _joined(places: list[MemoryOperand]) -> list[MemoryOperand]:
    """Return these places, with the eight slots of `pusha` or `popa` as one."""
    if len(places) <= 2:
        return places
    return [min(places, key=lambda place: place.displacement)._replace(size=8 * places[0].size)]


def _cells_of(operands: Iterable[Operand]) -> set[int]:
    """Return the cells of the registers among some operands."""
    return {cell for operand in operands if isinstance(operand, Register) for cell in CELLS[operand.name]}


def _pushing(shadow: Shadow, cells: range) -> Callback:
    """Return the callback for a `push` of a register, which programs do all the time, whether it is set or not."""
    low, high = cells
    marks, unwritten = shadow.marks, shadow.unwritten

    def push(at: int) -> None:
        if low in marks or high in marks or at in marks or at + 1 in marks or unwritten[at] or unwritten[at + 1]:
            shadow.put(at, marks.get(low))
            shadow.put(at + 1, marks.get(high))

    return push


def _popping(shadow: Shadow, register: str) -> Callback:
    """Return the callback for a `pop` of a register, which moves the marks off the stack."""
    low, high = CELLS[register]
    whole, marks = register.upper(), shadow.marks

    def pop(at: int) -> None:
        if at in marks:
            marks[low] = marks.pop(at)
        elif low in marks:
            del marks[low]
        if at + 1 in marks:
            marks[high] = marks.pop(at + 1)
        elif high in marks:
            del marks[high]
        if low in marks and marks[low].origin.whole != whole:
            _note_result_slot(shadow, CELLS[register])

    return pop


def _note_result_slot(shadow: Shadow, cells: range) -> None:
    """Note that a register pushed before a call, and popped into another after it, only made room for a result."""
    mark, previous = shadow.read(cells), shadow.tracer.trail.previous
    follows_return = previous and previous.mnemonic == "ret"
    if mark and mark.origin.cause is Cause.START and not mark.origin.first_use and follows_return:
        shadow.write(cells, mark.mask, mark.origin._replace(popped_at=shadow.tracer.instruction.address))
