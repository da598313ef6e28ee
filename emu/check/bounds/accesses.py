"""Compares each access to memory with the variable that its address was made from, which its tag names."""

from math import inf

from emu.check.bounds.brackets import report_contents_as_address
from emu.check.bounds.overruns import OverrunChecker
from emu.check.bounds.segments import SegmentChecker
from emu.check.bounds.sizes import SizeChecker
from emu.check.bounds.tags import REGISTER_KEYS, Tag, Tags
from emu.check.skips import Region
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Callback, Instrumented
from emu.cpu.live import CX
from emu.findings import Kind
from emu.x86.addresses import signed
from emu.x86.decode import MemoryOperand
from emu.x86.registers import Registers


class AccessChecker(Checker):
    """Gives each memory operand a quick test, and passes a failure on to the check of segments, sizes or bounds."""

    def __init__(self, tracer: Tracer, tags: Tags, overruns: OverrunChecker, segments: SegmentChecker) -> None:
        self._tags, self._layout = tags, tags.layout
        self._overruns, self._segments, self._sizes = overruns, segments, SizeChecker(tracer, tags, overruns)
        super().__init__(tracer)

    def safe_repeats(self, loop: Region, before: Registers) -> float:
        """Return how often a loop can repeat what it has done since `before`, with every pointer still in its variable.

        A skip ends there, so the passes that might overrun are traced.
        """
        now, repeats = self.regs, inf
        for traced in loop.instructions:
            for operand in traced.memory:
                stride = signed(operand.offset(now) - operand.offset(before), 2)
                if stride and (tag := self._tag_of(traced, operand)):
                    reach, at = self._layout.reach(tag.variable), operand.address(now)
                    if at in reach or at - stride in reach:
                        room = reach.stop - at if stride > 0 else at - reach.start
                        repeats = min(repeats, room / abs(stride) - 1)
        return repeats

    def _tag_of(self, traced: Instrumented, operand: MemoryOperand) -> Tag | None:
        """Return the tag of the label in an operand's brackets, or else that of a register there."""
        tags = map(self._tags.of, operand.registers)
        return self._tags.named_by(traced.instruction).in_brackets or next(filter(None, tags), None)

    def instrument_values(self, traced: Instrumented) -> None:
        if traced.memory and self.source.map.is_code(traced.address):
            named = self._tags.named_by(traced.instruction).in_brackets
            for operand in traced.instruction.memory_operands:
                if named or operand.registers:
                    self.tracer.add_callback(traced, operand, self._quick_test(traced, operand, named))

    def _quick_test(self, traced: Instrumented, operand: MemoryOperand, named: Tag | None) -> Callback:
        """Return a test of whether the access is within its variable, and on one of its words if it has such."""
        tags, size = self._tags.by_key, operand.size
        keys = [] if named else [REGISTER_KEYS[register] for register in operand.registers]
        base, index = (keys[0], keys[-1]) if keys else (0, 0)  # with one register, they are the same
        walks_words = size == 2 and operand.registers and not traced.instruction.repeat

        def test(at: int) -> None:
            tag = named or tags.get(base) or tags.get(index)
            if not tag:
                return
            if not tag.start <= at <= tag.stop - size or (walks_words and at % 2 == tag.mid_word_parity):
                # Of two registers, one must be the address and the other a plain index, or nothing can be said.
                is_unclear = base != index and (tag.loaded_at or (base in tags and index in tags))
                if not is_unclear:
                    self._look_closer(traced, operand, tag, at)

        return test

    def _look_closer(self, traced: Instrumented, operand: MemoryOperand, tag: Tag, at: int) -> None:
        """Work out what is wrong, if anything, with an access that has failed the quick test."""
        instruction, variable = traced.instruction, tag.variable
        if instruction.repeat and not self.words[CX]:
            return
        is_in_its_segment = self.tracer.value_of(operand.segment) == variable.segment
        if tag.loaded_at:
            is_in_free_memory = at > variable.start and not self._overruns.victim_at(at)
            is_meant = operand.displacement or (is_in_free_memory and not variable.is_text)
            if is_in_its_segment and not is_meant and self.tracer.first_time(Kind.NOT_AN_ADDRESS, tag.loaded_at):
                report_contents_as_address(self, operand.registers[0], variable.name, tag.loaded_at)
        elif not is_in_its_segment:
            # In `movs` and `cmps`, an override is for SI alone.
            is_fixed = instruction.mnemonic in ("movs", "cmps") and operand.base == "di"
            is_overridden = instruction.overrides_segment and operand.segment != "ds" and not is_fixed
            self._segments.check(variable, operand.segment, at, is_overridden)
        elif not self._overruns.was_misused(variable):
            self._check_extent(traced, operand, tag, at)

    def _check_extent(self, traced: Instrumented, operand: MemoryOperand, tag: Tag, at: int) -> None:
        """Judge an access in the right segment that is too wide, out of step, or outside its variable."""
        variable, reach = tag.variable, self._layout.reach(tag.variable)
        is_mid_word = operand.size == 2 and at % 2 == tag.mid_word_parity
        is_within_reach = reach.start <= at <= reach.stop - operand.size
        if at == variable.start and variable.is_scalar:
            self._sizes.check_scalar(traced, operand, variable)
        elif is_mid_word and variable.start < at < variable.stop - 1:
            self._sizes.check_split_word(traced, operand, variable, at)
        elif is_within_reach and variable.is_scalar:
            self._sizes.note_high_half(traced, operand, variable, at)
        elif is_within_reach:  # it is in a neighbour that belongs with the variable, so let the quick test pass that
            tag.start, tag.stop = min(tag.start, at), reach.stop
        elif at >= variable.start:
            self._overruns.check_overrun(traced, operand, variable, at)
        elif operand.registers and (operand.displacement or not tag.begins_before):
            self._overruns.check_underrun(traced, operand, variable, at)
