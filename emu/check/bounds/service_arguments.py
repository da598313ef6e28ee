"""Checks what a program hands to DOS and the BIOS: the function's number, and texts and buffers."""

from emu.check.bounds.brackets import report_contents_as_address
from emu.check.bounds.data_layout import Block
from emu.check.bounds.overruns import OverrunChecker
from emu.check.bounds.segments import SegmentChecker
from emu.check.bounds.tags import Tags
from emu.check.host_calls import name_of
from emu.check.tracer import Checker, Tracer
from emu.check.uninitialised.checker import UninitialisedChecker
from emu.findings import Kind
from emu.reference.services import Service, Value
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import MemoryOperand

_DOS = 0x21
_LINE_BUFFER_HEAD = 2  # its size, and the length of what was typed
_FIRST_FILE_HANDLE = 5


class ServiceChecker(Checker):
    """Checks each service's arguments against what `reference/services.toml` says of them."""

    def __init__(
        self,
        tracer: Tracer,
        tags: Tags,
        overruns: OverrunChecker,
        segments: SegmentChecker,
        uninitialised: UninitialisedChecker,
    ) -> None:
        super().__init__(tracer)
        self._tags, self._layout = tags, tags.layout
        self._overruns, self._segments, self._uninitialised = overruns, segments, uninitialised
        tracer.before_service.subscribe(self._check)

    def _check(self, service: Service) -> None:
        if not self.source.map.is_code(self.tracer.instruction.address):
            return
        if service.number == _DOS and service.selector == {"AH": 0}:
            self._check_function()
        for value in service.inputs:
            if value.points_to == "code":
                self._check_handler(value.registers[1])
            elif value.points_to not in (None, "place") and value.used != "never":
                self._check_pointer(service, value)

    def _check_function(self) -> None:
        """Report DOS's function 0 if the number of another was put in AL."""
        high, low = self.trail.last_writer("ah"), self.trail.last_writer("al")
        if not (high and low) or high.first_register == "ah":  # then the 0 is meant
            return
        number = low.constant_loaded
        if number and low.first_register in ("ax", "al") and (_DOS, number) in self.machine.services:
            where = "AL" if low.first_register == "al" else "AX, where it lands in AL"
            cause = f"{self.source.map.place(low.address)} put {number:02X}h in {where}"
            hint = f"DOS takes the function's number from AH: write `mov ah, {number:02X}h`."
            self.report(Kind.WRONG_FUNCTION, f"AH is 0, which ends the program: {cause}", hint)

    def _check_handler(self, register: str) -> None:
        """Report a vector that is set to `[handler]`, the first bytes of the handler's code."""
        load = self.trail.last_writer(register)
        statement = load and self.source.statement_of(load)
        if not (load and statement and load.mnemonic == "mov"):
            return
        operand = load.operands[1]
        if isinstance(operand, MemoryOperand) and not operand.registers:
            address = linear(self.regs.cs, operand.displacement & 0xFFFF)
            for label in self.source.map.labels_at(address):
                if label.name in statement.names and self.source.map.is_code(address):
                    report_contents_as_address(self, register, label.name, load.address, is_root_cause=True)

    def _check_pointer(self, service: Service, value: Value) -> None:
        """Judge an argument that points to a text or a buffer."""
        tracer, regs = self.tracer, self.regs
        segment_register, offset_register = value.registers
        segment, tag = regs.value_of(segment_register), self._tags.of(offset_register)
        start = linear(segment, regs.value_of(offset_register))
        if value.length(regs) == 0:
            return
        if tag and tag.loaded_at:
            if tracer.first_time(Kind.NOT_AN_ADDRESS, tag.loaded_at):
                report_contents_as_address(self, offset_register, tag.variable.name, tag.loaded_at)
        elif tag and segment != tag.variable.segment:
            self._segments.check(tag.variable, segment_register, start)
        else:
            is_open_ended = tag is not None and not tag.variable.declared  # its label only marks a place
            variable = None if is_open_ended else self._layout.block_at(start)
            if value.terminator:
                self._check_text(service, variable, start, value.terminator)
            elif tag and variable and start in self._layout.reach(tag.variable):
                widest = max(variable, tag.variable, key=lambda either: self._layout.reach(either).stop)
                self._check_buffer(service, value, widest, start)
            else:
                self._check_buffer(service, value, None, start)

    def _check_text(self, service: Service, variable: Block | None, start: int, terminator: bytes) -> None:
        """Judge a text that the service reads up to its terminator."""
        limit = start + SEGMENT_SIZE
        end = self.memory.find(terminator, start, limit)
        end = limit if end < 0 else end  # it has none
        # A buffer that is declared last may go on into free memory.
        if variable and variable.is_blank and end < limit and not self._overruns.victim_at(variable.stop):
            variable = None
        if variable and end >= variable.stop and end >= (stop := self._text_end(variable, end, terminator)):
            mark = "'$'" if terminator == b"$" else "0"
            victim = self._overruns.victim_at(stop) or "the memory after it"
            wording = f"the text in `{variable.name}` ({variable.line}) has no {mark}, so it runs on into {victim}"
            hint = f"End it with {mark}."
            if variable.is_text and variable.initial_bytes.endswith(terminator):
                hint = f"It is declared with a {mark}, which the program has since overwritten."
            self.report(Kind.OVERRUN, wording, hint, variable=variable.name)
        else:
            self._uninitialised.check_memory(f"the text for {name_of(service)}", range(start, end + 1))

    def _text_end(self, variable: Block, end: int, terminator: bytes) -> int:
        """Return how far a text may go on. A file's name does not go on into room that is only reserved."""
        following = variable.following and variable.following.declared
        is_before_room = following and following.reserved and following.reserved[0].start == end == variable.stop
        if terminator == b"\0" and is_before_room:
            return variable.stop
        return self._overruns.text_end(variable, end)

    def _check_buffer(self, service: Service, value: Value, variable: Block | None, start: int) -> None:
        """Judge memory of a known length, which the service reads or fills."""
        regs, memory, name = self.regs, self.memory, name_of(service)
        length = value.length(regs) or 0
        hint = f"Check {value.counted_by}, or make it larger." if value.counted_by else f"Give it {length} bytes."
        if value.points_to == "line buffer":
            self._uninitialised.check_memory(f"the size of the buffer for {name}", range(start, start + 1))
            length = _LINE_BUFFER_HEAD + memory[start] if memory[start] else 0
            hint = f"Its first byte, {memory[start]}, promises DOS that much room after the second."
        is_read = value.points_to in ("text", "bytes")
        if variable:
            stop = self._layout.reach(variable).stop
            if is_read and not value.counted_by and self._ends_a_declaration(start + length):
                return  # a record with named fields
            if is_read:
                stop = max(stop, self._overruns.text_end(variable, start + length))
            if start + length > stop and (victim := self._overruns.victim_at(stop)):
                verb, rest = ("reads", "comes from") if is_read else ("may write", "goes into")
                wording = f"{name} {verb} {length} bytes, but `{variable.name}` has {stop - start}"
                if stop > variable.stop:
                    wording += ", counting what follows it"
                if self.tracer.first_time(start, length):  # the `int` is run again after each key
                    self.report(Kind.OVERRUN, f"{wording}: the rest {rest} {victim}", hint, variable=variable.name)
                return
        is_for_file = service.number == _DOS and regs.bx >= _FIRST_FILE_HANDLE  # a record may have unused fields
        if value.points_to == "text" and not is_for_file:
            self._uninitialised.check_memory(f"the text for {name}", range(start, start + length))

    def _ends_a_declaration(self, address: int) -> bool:
        line = self.source.map.line_at(address - 1)
        return bool(line and line.is_data and line.end == address)
