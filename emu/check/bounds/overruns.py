"""Reports an access that leaves its variable for another."""

from emu.check.bounds.data_layout import Block, DataLayout
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.check.uninitialised.shadow import Shadow
from emu.findings import Finding, Kind
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Register, decode
from emu.x86.registers import halves_of

_LONGEST_HEADER = 4  # bytes that may be declared in front of a buffer, such as its size


def verb_for(traced: Instrumented, operand: MemoryOperand) -> str:
    """Return "reads" or "writes", for a message about an operand."""
    return "writes" if operand in traced.effects.writes else "reads"


def is_masked(load: Instruction, memory: bytearray) -> bool:
    """Return whether the next instruction throws away the high half of the register that this one loads."""
    target = load.operands[0]
    if load.mnemonic not in ("mov", "lods") or not isinstance(target, Register):
        return False
    following = decode(memory, load.end)
    sets_high_half = following.first_register in halves_of(target.name)[1:]
    match following.mnemonic, following.operands:
        case "and", [register, Immediate(mask)] if register == target:
            return mask < 1 << 4 * target.size
        case "cbw", _:
            return target.name == "ax"
    return sets_high_half and (following.mnemonic == "mov" or following.constant_loaded == 0)


class OverrunChecker(Checker):
    """Judges the accesses that `AccessChecker` finds beyond their variables' reach (see `data_layout.py`)."""

    def __init__(self, tracer: Tracer, layout: DataLayout, shadow: Shadow) -> None:
        super().__init__(tracer)
        self._layout, self._shadow = layout, shadow
        tracer.found.subscribe(lambda finding: tracer.note_seen("misused", finding.variable))

    def was_misused(self, variable: Block) -> bool:
        """Return whether a variable has had a finding about its size or bounds already. One is enough."""
        return self.tracer.was_seen("misused", variable.name)

    def victim_at(self, address: int) -> str:
        """Return what a stray access would hit, or "" in free memory, which a program may use as it likes."""
        if variable := self._layout.block_at(address):
            return f"`{variable.name}`"
        line = self.source.map.line_at(address)
        return f"the code at {line}" if line and not line.is_data else ""

    def check_overrun(self, traced: Instrumented, operand: MemoryOperand, variable: Block, at: int) -> None:
        """Judge an access that ends past its variable."""
        last, stop = at + operand.size - 1, self._layout.reach(variable).stop
        if last < stop:
            return
        is_read, victim = operand not in traced.effects.writes, self.victim_at(max(at, stop))
        may_start_buffer = variable.size <= _LONGEST_HEADER or variable.is_blank  # which goes on in free memory
        if not victim and is_read and not may_start_buffer and not self.memory[last]:
            victim = "empty memory"
        if not victim:
            return
        if is_read and variable.is_text and max(self.text_end(variable, last), self._list_end(variable)) > last:
            return
        is_rounded_up = traced.instruction.mnemonic == "movs" or is_masked(traced.instruction, self.memory)
        if is_read and at < stop and (is_rounded_up or variable.is_text):  # of a text, only the first byte is wanted
            return
        wording = f"this {verb_for(traced, operand)} past the end of `{variable.name}`, into {victim}"
        hint = f"{_extent(variable)} Check the count or the index, or make it larger."
        if at < stop and 0 < variable.item_size < operand.size:
            hint = f"Its items are smaller than the {operand.size} bytes that this takes: use a register of their size."
        elif is_read and variable.is_text:
            hint = f"{_extent(variable)} Check the count, or that it ends in the 0 or '$' that the loop looks for."
        finding = self.finding(Kind.OVERRUN, wording, hint, variable=variable.name)
        self._report_if_used(traced, operand, finding, good_bytes=max(stop - at, 0))

    def check_underrun(self, traced: Instrumented, operand: MemoryOperand, variable: Block, at: int) -> None:
        """Judge an access that starts before its variable."""
        if at < self._layout.reach(variable).start and (victim := self.victim_at(at)):
            wording = f"this {verb_for(traced, operand)} before the start of `{variable.name}`, in {victim}"
            hint = f"{_extent(variable)} Check the count or the index."
            self._report_if_used(traced, operand, self.finding(Kind.OVERRUN, wording, hint, variable=variable.name))

    def _report_if_used(
        self, traced: Instrumented, operand: MemoryOperand, finding: Finding, good_bytes: int = 0
    ) -> None:
        """Report a load only once its value is used, since a loop may well load an item before it tests for the end.

        The first `good_bytes` of the value lie within the variable, and may be used.
        """
        target = traced.instruction.operands[0]
        if traced.instruction.mnemonic in ("mov", "lods") and isinstance(target, Register) and operand.registers:
            self._shadow.report_if_used(target, finding, good_bytes)
        else:
            self.tracer.found.emit(finding)

    def _list_end(self, text: Block) -> int:
        """Return the end of a list of texts, which each have their end mark, and whose labels nothing uses."""
        while (following := text.following) and text.initial_bytes.endswith((b"\0", b"$")):
            if self._layout.is_used(following) or not following.is_text:
                break
            text = following
        return text.stop

    def text_end(self, variable: Block, limit: int) -> int:
        """Return how far a text that starts in this variable may go on, looking no further than `limit`.

        A text may go on into a field that the program fills in, or into further lines whose labels nothing uses.
        """

        def is_field(part: Block) -> bool:
            """Return whether it is something that the program fills in."""
            return part.is_blank or not self.memory.startswith(part.initial_bytes, part.start)

        last = variable
        while (following := last.following) and following.start <= limit and following.item_size <= 1:
            text = self.memory[last.start : last.stop]
            if b"$" in text or text.endswith(b"\0"):
                break
            is_continued = is_field(last) or (text.endswith((b"\r", b"\n")) and following.name[-1].isdigit())
            is_inner_field = last is not variable and is_field(last)
            if not (is_field(following) or is_inner_field or (is_continued and not self._layout.is_used(following))):
                break
            last = following
        return max(last.stop, self._layout.stated_end(variable))


def _extent(variable: Block) -> str:
    """Return a sentence that gives a variable's size."""
    if variable.size == 1:
        return f"`{variable.name}` has 1 byte."
    item_size = variable.item_size
    items = f" ({variable.size // item_size} of {item_size} bytes each)" if 1 < item_size < variable.size else ""
    return f"`{variable.name}` has {variable.size} bytes{items}, at offsets 0 to {variable.size - 1}."
