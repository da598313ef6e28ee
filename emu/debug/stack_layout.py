"""Works out what each word on the stack is for: a return address, a saved register, a parameter or a local.

The call stack gives the frames. What lies between them is found as gdb does, by reading each routine from its start to
where it has got to. Where that does not add up to the stack's real depth, as after pushes in a loop, the words go
unnamed.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from emu.pc.machine import Machine
from emu.replay.call_stack import Role, StackItem
from emu.replay.unwinder import open_frames, place_in_caller
from emu.x86 import flow
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Register, decode

_MOST_INSTRUCTIONS = 600  # read of one routine
_PUSHED_BY_PUSHA = ("AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI")


class StackSlot(NamedTuple):
    """One word of the stack."""

    offset: int  # in the stack segment
    value: int
    meaning: str  # such as `saved BP` or `parameter [bp+4]`; "" if it is not known

    @property
    def is_data(self) -> bool:
        """Whether its value is a number of the program's, and so worth showing in decimal."""
        return self.meaning.startswith(("parameter", "local", "pushed"))


class _Layout(NamedTuple):
    """What a routine has put on the stack so far."""

    words: tuple[str, ...] = ()  # the meaning of each, the first pushed first
    under_bp: int | None = None  # how many of them there were at its `mov bp, sp`
    in_prologue: bool = True  # it has only pushed and made its frame, so a register is pushed to be kept

    def push(self, words: list[str]) -> "_Layout":
        return self._replace(words=(*self.words, *words))

    def pop(self, count: int) -> "_Layout":
        words = self.words[: max(0, len(self.words) - count)]
        return _Layout(words, self.under_bp if len(words) >= (self.under_bp or 0) else None, in_prologue=False)


class _Routine(NamedTuple):
    """What a routine's code tells of how it uses the stack."""

    layouts: dict[int, _Layout]  # before each instruction, by its address
    from_bp: set[int]  # each N of its `[bp+N]` operands
    popped_by_return: int  # the N of its `ret N`


def stack_slots(machine: Machine, count: int) -> list[StackSlot]:
    """Return the top `count` words of the stack, from SP up."""
    regs, (first_segment, first_top) = machine.regs, machine.program.stack
    base = linear(regs.ss)
    end = base + (first_top if regs.ss == first_segment and first_top >= max(regs.sp, 1) else SEGMENT_SIZE)
    addresses = range(regs.stack_top, end, 2)[:count]
    meanings: dict[int, str] = {}
    read_routine = cache(lambda start: _read_routine(machine.memory, start))  # recursion repeats a routine
    place, low = regs.pc, regs.stack_top
    for frame in [*islice(open_frames(machine), count), None]:
        if low >= addresses.stop:
            break
        frame = frame or _graders_frame(machine, place, low)
        routine, pushed = read_routine(_start(machine, place, frame)), range(low, frame.slot if frame else end)
        for address, meaning in _meanings(machine, routine, place, pushed, frame):
            meanings.setdefault(address, meaning)  # what a caller pushed is first of all its callee's parameter
        if frame:
            place, low = place_in_caller(frame) or 0, frame.end
    return [StackSlot(address - base, machine.cpu.word(address), meanings.get(address, "")) for address in addresses]


def _meanings(
    machine: Machine, routine: _Routine, place: int, pushed: range, frame: StackItem | None
) -> Iterator[tuple[int, str]]:
    """Yield the address and meaning of what the routine at `place` has `pushed`, of its frame and of its parameters."""
    layout = routine.layouts.get(place, _Layout())
    words, depth = list(layout.words), len(pushed) // 2
    if len(words) != depth:
        words = [word for word in words if not word.startswith("pushed")][:depth] if frame else []
    base = None if layout.under_bp is None else pushed.stop - 2 * layout.under_bp

    def from_bp(address: int) -> str:
        return f" [bp{address - base:+}]" if base and base == linear(machine.regs.ss, machine.regs.bp) else ""

    for index, word in enumerate(words):
        address = pushed.stop - 2 * (index + 1)
        if word == "local" or (base and address < base and address - base in routine.from_bp):
            word = f"local{from_bp(address)}"
        yield address, word if frame else word.replace("saved", "pushed")  # a main program keeps nothing for a caller
    if frame and frame.role is Role.INTERRUPT:
        for index, name in enumerate(("IP", "CS", "flags")):
            yield frame.slot + 2 * index, f"interrupted {name}"
    elif frame:
        caller = "the library" if frame.pushed_by is None else machine.program.source_map.place(frame.pushed_by)
        yield from zip(range(frame.slot, frame.end, 2), (f"return to {caller}", "return segment"), strict=False)
        for address in range(frame.end, frame.end + _parameter_bytes(machine, routine, frame), 2):
            yield address, f"parameter{from_bp(address)}"


def _graders_frame(machine: Machine, place: int, low: int) -> StackItem | None:
    """Return the frame of a grading case, which starts in a routine that no `call` led to."""
    label = machine.program.source_map.label_before(place, local=False)
    layout = _read_routine(machine.memory, label.address).layouts.get(place) if label else None
    if not layout:
        return None
    slot = low + 2 * len(layout.words)
    address = linear(machine.regs.cs, machine.cpu.word(slot))
    return StackItem(slot, 2, Role.CALL, None, returns_to=address) if address in machine.traps else None


def _start(machine: Machine, place: int, frame: StackItem | None) -> int:
    """Return the first address of the routine that is at `place`."""
    if not frame:
        return linear(*machine.program.entry)
    if target := frame.handler or (frame.pushed_by and flow.call_target(machine.memory, frame.pushed_by)):
        return target
    label = machine.program.source_map.label_before(place, local=False)
    return label.address if label else place


def _parameter_bytes(machine: Machine, routine: _Routine, frame: StackItem) -> int:
    """Return the size of a call's parameters: what the routine or its caller removes, or else what BP reaches."""
    if routine.popped_by_return:
        return routine.popped_by_return
    following = decode(machine.memory, frame.returns_to or 0)
    match following.mnemonic, following.operands:
        case "add", [Register("sp"), Immediate(size)]:
            return size
    under_bp = next((layout.under_bp for layout in routine.layouts.values() if layout.under_bp is not None), None)
    return 0 if under_bp is None else max(routine.from_bp, default=0) + 1 - 2 * under_bp - frame.size


def _code(memory: bytearray, start: int) -> Iterator[Instruction]:
    return islice(flow.reachable(memory, [start], lambda _: True), _MOST_INSTRUCTIONS)


def _popped_by(memory: bytearray, start: int) -> int:
    """Return the N of the `ret N` that ends the routine which starts there."""
    return next((flow.arguments_popped(one) for one in _code(memory, start) if flow.is_return(one)), 0)


def _read_routine(memory: bytearray, start: int) -> _Routine:
    """Follow every path through a routine, and keep the layout with which each instruction is first reached."""
    layouts, from_bp = {start: _Layout()}, set[int]()
    for instruction in _code(memory, start):
        layout = _after(instruction, layouts[instruction.address])
        for operand in instruction.operands:
            if isinstance(operand, MemoryOperand) and (operand.segment, *operand.registers) == ("ss", "bp"):
                from_bp.add(operand.displacement)
        if flow.is_call(instruction) and layout.words and (target := flow.branch_target(instruction)):
            layout = layout.pop(_popped_by(memory, target) // 2)
        for address in flow.successors(instruction):
            layouts.setdefault(address, layout)
    return _Routine(layouts, from_bp, _popped_by(memory, start))


def _locals(size: int) -> list[str]:
    return ["local"] * (size % SEGMENT_SIZE // 2)


def _after(instruction: Instruction, layout: _Layout) -> _Layout:
    """Return the layout that an instruction leaves."""
    kept = "saved" if layout.in_prologue else "pushed"
    width, above_bp = instruction.width // 2, len(layout.words) - (layout.under_bp or 0)
    match instruction.mnemonic, instruction.operands:
        case "push", [Register(name)]:
            return layout.push([f"{kept} {name.upper()}"] * width)
        case "push", _:
            return layout.push(["pushed"] * width)._replace(in_prologue=False)
        case "pushf", _:
            return layout.push([f"{kept} flags"] * width)
        case "pusha", _:
            return layout.push([f"{kept} {name}" for name in _PUSHED_BY_PUSHA for _ in range(width)])
        case "pop" | "popf", _:
            return layout.pop(width)
        case "popa", _:
            return layout.pop(len(_PUSHED_BY_PUSHA) * width)
        case "sub", [Register("sp"), Immediate(size)]:
            return layout.push(_locals(size))
        case "add", [Register("sp"), Immediate(size)]:
            return layout.pop(size // 2)
        case "mov", [Register("bp"), Register("sp")]:
            return layout._replace(under_bp=len(layout.words))
        case "mov", [Register("sp"), Register("bp")]:
            return layout.pop(above_bp)
        case "mov", [Register("sp"), _]:
            return layout.pop(len(layout.words))
        case "enter", [Immediate(size), _]:
            framed = layout.push(["saved BP"])
            return framed._replace(under_bp=len(framed.words)).push(_locals(size))
        case "leave", _:
            return layout.pop(above_bp + 1)
    return layout._replace(in_prologue=False)
