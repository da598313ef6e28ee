"""Compares each access to memory with the variable that its address was made from, and sorts out those that miss it."""

from math import inf

from emu.check.bounds.data_layout import DataLayout
from emu.check.bounds.labels import Labels, Pointer
from emu.check.bounds.overruns import Overruns
from emu.check.bounds.provenance import KEYS
from emu.check.bounds.segments import check_segment
from emu.check.bounds.sizes import Sizes
from emu.check.skips import Region
from emu.check.tracer import Tracer
from emu.check.trail import Callback, Instrumented
from emu.cpu.live import CX
from emu.findings import Finding, Kind
from emu.x86.addresses import signed
from emu.x86.decode import MemoryOperand
from emu.x86.registers import Registers


class Accesses:
    """Gives each memory operand a quick test, and passes a failure on to the check of segments, sizes or bounds."""

    def __init__(
        self, tracer: Tracer, layout: DataLayout, labels: Labels, tags: dict[int, Pointer], overruns: Overruns
    ) -> None:
        self._tracer, self._layout, self._labels, self._tags = tracer, layout, labels, tags
        self._overruns, self._sizes = overruns, Sizes(tracer, layout, labels, overruns)
        tracer.instrumenting_values.subscribe(self._instrument)

    def horizon(self, loop: Region, before: Registers) -> float:
        """Return how often a loop can repeat what it has done since `before`, with every pointer still in its variable.

        A skip ends there, so the passes that might overrun are traced.
        """
        now, repeats = self._tracer.machine.regs, inf
        for traced in loop.instructions:
            for operand in traced.memory:
                stride = signed(operand.offset(now) - operand.offset(before), 2)
                if stride and (pointer := self._pointer_of(traced, operand)):
                    reach, at = self._layout.reach(pointer.variable), operand.address(now)
                    if at in reach or at - stride in reach:
                        room = reach.stop - at if stride > 0 else at - reach.start
                        repeats = min(repeats, room / abs(stride) - 1)
        return repeats

    def _pointer_of(self, traced: Instrumented, operand: MemoryOperand) -> Pointer | None:
        """Return the tag of the label in an operand's brackets, or else that of a register there."""
        tags = (self._tags.get(KEYS[register]) for register in operand.registers)
        return self._labels.named_by(traced.instruction).in_brackets or next(filter(None, tags), None)

    def _instrument(self, traced: Instrumented) -> None:
        if traced.memory and self._tracer.source.map.is_code(traced.address):
            named = self._labels.named_by(traced.instruction).in_brackets
            for operand in traced.instruction.operands:
                if isinstance(operand, MemoryOperand) and (named or operand.registers):
                    self._tracer.add_callback(traced, operand, self._quick_test(traced, operand, named))

    def _quick_test(self, traced: Instrumented, operand: MemoryOperand, named: Pointer | None) -> Callback:
        """Return a test of whether the access is within its variable, and on one of its words if it has such."""
        tags, size = self._tags, operand.size
        keys = [] if named else [KEYS[register] for register in operand.registers]
        base, index = (keys[0], keys[-1]) if keys else (0, 0)
        walks_words = size == 2 and operand.registers and not traced.instruction.repeat

        def test(at: int) -> None:
            pointer = named or tags.get(base) or tags.get(index)
            if not pointer:
                return
            if not pointer.start <= at <= pointer.stop - size or (walks_words and at & 1 == pointer.odd_parity):
                # Of two registers, one must be the address and the other a plain index, or nothing can be said.
                is_unclear = base != index and (pointer.loaded_at or (base in tags and index in tags))
                if not is_unclear:
                    self._look_closer(traced, operand, pointer, at)

        return test

    def _look_closer(self, traced: Instrumented, operand: MemoryOperand, pointer: Pointer, at: int) -> None:
        """Work out what is wrong, if anything, with an access that has failed the quick test."""
        tracer, instruction, variable = self._tracer, traced.instruction, pointer.variable
        if instruction.repeat and not tracer.words[CX]:
            return
        is_in_its_segment = tracer.value_of(operand.segment) == variable.segment
        if pointer.loaded_at:
            is_in_free_memory = at > variable.start and not self._overruns.victim_at(at)
            is_meant = operand.displacement or (is_in_free_memory and not variable.is_text)
            if is_in_its_segment and not is_meant and tracer.is_first(Kind.NOT_AN_ADDRESS, pointer.loaded_at):
                tracer.found.emit(not_an_address(tracer, operand.registers[0], variable.name, pointer.loaded_at))
        elif not is_in_its_segment:
            is_implied = instruction.mnemonic in ("movs", "cmps") and operand.base == "di"
            is_chosen = instruction.overrides_segment and operand.segment != "ds" and not is_implied
            check_segment(tracer, variable, operand.segment, at, is_chosen)
        elif self._overruns.was_misused(variable):
            return
        elif at == variable.start and variable.is_scalar:
            self._sizes.check_scalar(traced, operand, variable)
        elif variable.start < at < variable.stop - 1 and operand.size == 2 and at & 1 == pointer.odd_parity:
            self._sizes.check_split_word(traced, operand, variable, at)
        elif at in (reach := self._layout.reach(variable)) and at + operand.size <= reach.stop:
            if variable.is_scalar:
                self._sizes.note_spill(traced, operand, variable, at)
            else:  # it is in a neighbour that belongs with the variable, so let the quick test pass that from now on
                pointer.start, pointer.stop = min(pointer.start, at), reach.stop
        elif at >= variable.start:
            self._overruns.check_overrun(traced, operand, variable, at)
        elif operand.registers and (operand.displacement or not pointer.begins_before):
            self._overruns.check_underrun(traced, operand, variable, at)


def not_an_address(tracer: Tracer, register: str, name: str, loaded_at: int) -> Finding:
    """Return the finding for a register that was loaded with `[name]`, and is now used as an address."""
    load = tracer.source.map.place(loaded_at)
    wording = f"{register.upper()} holds the contents of `{name}`, loaded at {load}, and not its address"
    hint = f"Leave out the brackets: `{name}` is the address, and `[{name}]` what is stored there."
    if not tracer.source.is_nasm:
        hint = f"Write `OFFSET {name}` for the address: `{name}` alone is what is stored there."
    return tracer.finding(Kind.NOT_AN_ADDRESS, wording, hint)
