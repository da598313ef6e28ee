"""Reports a string instruction that goes backwards from the very start, as after a `std` with no `cld`."""

from functools import partial

from emu.check.bounds.data_layout import Block
from emu.check.bounds.segments import VIDEO_SEGMENTS
from emu.check.bounds.tags import Tags
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import CX
from emu.findings import Kind
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import STRING_MNEMONICS, Instruction, MemoryOperand

_WHOLE_SEGMENT = 0xFFFE  # bytes; to fill one, either direction will do


class DirectionChecker(StatefulChecker):
    """Looks at each string instruction that runs after a `std`."""

    def __init__(self, tracer: Tracer, tags: Tags) -> None:
        self._std: int | None = None  # the address of the last `std`, if no `cld` has followed
        self._tags = tags
        super().__init__(tracer)

    def forget(self) -> None:
        self._std = None

    def instrument_values(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic in ("std", "cld"):
            traced.callbacks.append(partial(self._note, traced.address if instruction.mnemonic == "std" else None))
        elif instruction.mnemonic in STRING_MNEMONICS:
            traced.callbacks.append(partial(self._check, instruction))

    def _note(self, std: int | None, _: int) -> None:
        self._std = std

    def _check(self, instruction: Instruction, _: int) -> None:
        """Report a string instruction that goes backwards from the start of a variable, or of the screen."""
        if not self._std:
            return
        for string in instruction.memory_operands:
            start = self._start_of_walk(instruction, string)
            if start is None:
                continue
            segment, tag = self.tracer.value_of(string.segment), self._tags.of(string.registers[0])
            if not tag and segment in VIDEO_SEGMENTS and start == 0:
                self._report(self._std, "the screen")
            elif tag and self._is_start_of_array(linear(segment, start), tag.variable):
                self._report(self._std, f"`{tag.variable.name}`", tag.variable.name)

    def _start_of_walk(self, instruction: Instruction, string: MemoryOperand) -> int | None:
        """Return the offset that SI or DI was loaded with, if a walk from there is now going on to a second item."""
        register = string.registers[0]
        offset = self.tracer.value_of(register)
        writers = (writer.mnemonic for writer in self.trail.writers(register))  # the latest first
        if instruction.repeat:
            may_stop_early = instruction.mnemonic in ("cmps", "scas")
            goes_on = 1 < self.words[CX] < _WHOLE_SEGMENT // string.size and not may_stop_early
        else:  # this is the second step, if one string instruction has moved the register since it was loaded
            goes_on = next(writers, None) in STRING_MNEMONICS
            offset = (offset + string.size) % SEGMENT_SIZE
        return offset if goes_on and next(writers, None) in ("mov", "lea", "xor") else None

    def _is_start_of_array(self, address: int, variable: Block) -> bool:
        is_array = variable.declared is not None and not variable.is_scalar
        return is_array and address == variable.start == self._tags.layout.reach(variable).start

    def _report(self, std: int, what: str, variable: str = "") -> None:
        if self.tracer.value_of("df") and self.tracer.first_time(Kind.WRONG_DIRECTION, std):
            cause = f"the `std` at {self.place(std)} set the direction flag"
            wording = f"this goes backwards from the start of {what}, since {cause}"
            hint = "Clear it with `cld` to go forwards, or else start from the last item."
            self.report(Kind.WRONG_DIRECTION, wording, hint, variable=variable)
