"""Reports a string instruction that goes backwards from the very start, as after a `std` with no `cld`."""

from functools import partial

from emu.check.bounds.data_layout import DataLayout
from emu.check.bounds.labels import Pointer
from emu.check.bounds.provenance import KEYS
from emu.check.bounds.segments import VIDEO_SEGMENTS
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import CX, INDEX
from emu.findings import Kind
from emu.x86.addresses import linear
from emu.x86.decode import STRING_MNEMONICS, Instruction, MemoryOperand

_WHOLE_SEGMENT = 0xFFFE  # bytes; to fill one, either direction will do
_SCREEN = "the screen"


class Directions(Checker):
    """Looks at each string instruction that runs after a `std`."""

    unsaved = ("_tags",)

    def __init__(self, tracer: Tracer, layout: DataLayout, tags: dict[int, Pointer]) -> None:
        self._std: int | None = None  # its address, if no `cld` has followed
        self._layout, self._tags = layout, tags
        super().__init__(tracer)
        tracer.instrumenting_values.subscribe(self._instrument)

    def forget(self) -> None:
        self._std = None

    def _instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic in ("std", "cld"):
            traced.callbacks.append(partial(self._note, traced.address if instruction.mnemonic == "std" else None))
        elif instruction.mnemonic in STRING_MNEMONICS:
            traced.callbacks.append(partial(self._check, instruction))

    def _note(self, std: int | None, _: int) -> None:
        self._std = std

    def _check(self, instruction: Instruction, _: int) -> None:
        tracer, std = self.tracer, self._std
        if not std:
            return
        for string in instruction.operands:
            name = self._left_at_its_start(instruction, string) if isinstance(string, MemoryOperand) else None
            if name and tracer.value_of("df") and tracer.is_first(Kind.WRONG_DIRECTION, std):
                what, place = name if name == _SCREEN else f"`{name}`", tracer.source.place(std, instruction.address)
                wording = f"this goes backwards from the start of {what}"
                cause = f"the `std` at {place} set the direction flag"
                hint = "Clear it with `cld` to go forwards, or else start from the last item."
                tracer.report(Kind.WRONG_DIRECTION, f"{wording}, since {cause}", hint, name)

    def _left_at_its_start(self, instruction: Instruction, string: MemoryOperand) -> str | None:
        """Return the name of the variable or screen at whose first item a walk began, if it goes on to a second.

        With no `rep`, that shows only when the next string instruction runs.
        """
        words, register = self.tracer.words, string.registers[0]
        segment, offset = words[INDEX[string.segment]], words[INDEX[register]]
        writers = (writer.mnemonic for writer in self.tracer.trail.writers(register))
        if not instruction.repeat:
            if next(writers, None) not in STRING_MNEMONICS:
                return None
            offset = (offset + string.size) % 0x10000
        elif not 1 < words[CX] < _WHOLE_SEGMENT // string.size or instruction.mnemonic in ("cmps", "scas"):
            return None
        if next(writers, None) not in ("mov", "lea", "xor"):
            return None
        pointer = self._tags.get(KEYS[register])
        if not pointer:
            return _SCREEN if segment in VIDEO_SEGMENTS and offset == 0 else None
        variable = pointer.variable
        is_at_start = linear(segment, offset) == variable.start == self._layout.reach(variable).start
        return variable.name if is_at_start and variable.declared and not variable.is_scalar else None
