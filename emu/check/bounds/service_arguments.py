"""Checks what a program hands to DOS and the BIOS: the function's number, and texts and buffers."""

from dataclasses import replace

from emu.check.bounds.accesses import not_an_address
from emu.check.bounds.data_layout import Block, DataLayout
from emu.check.bounds.labels import Pointer
from emu.check.bounds.overruns import Overruns
from emu.check.bounds.provenance import KEYS
from emu.check.bounds.segments import check_segment
from emu.check.host_calls import name_of
from emu.check.program_source import first_register
from emu.check.tracer import Tracer
from emu.check.uninitialised.checker import UninitialisedChecker
from emu.findings import Kind
from emu.reference.services import Service, Value
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import Immediate, MemoryOperand, Register

_DOS = 0x21
_LINE_BUFFER_HEAD = 2  # its size, and the length of what was typed
_FIRST_FILE_HANDLE = 5


class ServiceArguments:
    """Checks each service's arguments against what `reference/services.toml` says of them."""

    def __init__(
        self,
        tracer: Tracer,
        layout: DataLayout,
        tags: dict[int, Pointer],
        overruns: Overruns,
        uninitialised: UninitialisedChecker,
    ) -> None:
        self._tracer, self._layout, self._tags = tracer, layout, tags
        self._overruns, self._uninitialised = overruns, uninitialised
        self._machine, self._source_map = tracer.machine, tracer.source.map
        tracer.before_service.subscribe(self._check)

    def _check(self, service: Service) -> None:
        if not self._source_map.is_code(self._tracer.instruction.address):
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
        high, low = self._tracer.trail.last_writer("ah"), self._tracer.trail.last_writer("al")
        if not (high and low) or first_register(high) == "ah":  # then the 0 is meant
            return
        match low.mnemonic, *low.operands:
            case "mov", Register("ax" | "al" as register), Immediate(number) if (
                number and (_DOS, number) in self._machine.services
            ):
                load = self._source_map.place(low.address)
                where = "AL" if register == "al" else "AX, where it lands in AL"
                self._tracer.report(
                    Kind.WRONG_FUNCTION,
                    f"AH is 0, which ends the program: {load} put {number:02X}h in {where}",
                    f"DOS takes the function's number from AH: write `mov ah, {number:02X}h`.",
                )

    def _check_handler(self, register: str) -> None:
        """Report a vector that is set to `[handler]`, the first bytes of the handler's code."""
        load = self._tracer.trail.last_writer(register)
        statement = load and self._tracer.source.statement_of(load)
        if not (load and statement and load.mnemonic == "mov"):
            return
        operand = load.operands[1]
        if isinstance(operand, MemoryOperand) and not operand.registers:
            address = linear(self._machine.regs.cs, operand.displacement & 0xFFFF)
            for label in self._tracer.source.labels_at(address):
                if label.name in statement.names and self._source_map.is_code(address):
                    finding = not_an_address(self._tracer, register, label.name, load.address)
                    self._tracer.found.emit(replace(finding, is_root_cause=True))

    def _check_pointer(self, service: Service, value: Value) -> None:
        """Judge an argument that points to a text or a buffer."""
        tracer, regs = self._tracer, self._machine.regs
        segment_register, offset_register = value.registers
        segment, pointer = regs.value_of(segment_register), self._tags.get(KEYS[offset_register])
        start = linear(segment, regs.value_of(offset_register))
        if value.length(regs) == 0:
            return
        if pointer and pointer.loaded_at:
            if tracer.is_first(Kind.NOT_AN_ADDRESS, pointer.loaded_at):
                tracer.found.emit(not_an_address(tracer, offset_register, pointer.variable.name, pointer.loaded_at))
        elif pointer and segment != pointer.variable.segment:
            check_segment(tracer, pointer.variable, segment_register, start)
        else:
            is_open_ended = pointer is not None and not pointer.variable.declared
            variable = None if is_open_ended else self._layout.block_at(start)
            if value.terminator:
                self._check_text(service, variable, start, value.terminator)
            elif pointer and variable and start in self._layout.reach(pointer.variable):
                widest = max(variable, pointer.variable, key=lambda either: self._layout.reach(either).stop)
                self._check_buffer(service, value, widest, start)
            else:
                self._check_buffer(service, value, variable if pointer else None, start)

    def _check_text(self, service: Service, variable: Block | None, start: int, terminator: bytes) -> None:
        """Judge a text that the service reads up to its terminator."""
        limit = start + SEGMENT_SIZE
        end = self._machine.memory.find(terminator, start, limit)
        end = limit if end < 0 else end  # it has none
        # A buffer that is declared last may go on into free memory.
        if variable and variable.is_blank and end < limit and not self._overruns.victim_at(variable.stop):
            variable = None
        if variable and end >= variable.stop and end >= (stop := self._text_end(variable, end, terminator)):
            mark = "'$'" if terminator == b"$" else "0"
            victim = self._overruns.victim_at(stop) or "the memory after it"
            wording = f"the text in `{variable.name}` ({variable.line}) has no {mark}, so it runs on into {victim}"
            hint = f"End it with {mark}."
            if variable.is_text and variable.first_value.endswith(terminator):
                hint = f"It is declared with a {mark}, which the program has since overwritten."
            self._tracer.report(Kind.OVERRUN, wording, hint, variable.name)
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
        regs, memory, name = self._machine.regs, self._machine.memory, name_of(service)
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
                if self._tracer.is_first(start, length):  # the `int` is run again after each key
                    self._tracer.report(Kind.OVERRUN, f"{wording}: the rest {rest} {victim}", hint, variable.name)
                return
        is_for_file = service.number == _DOS and regs.bx >= _FIRST_FILE_HANDLE  # a record may have unused fields
        if value.points_to == "text" and not is_for_file:
            self._uninitialised.check_memory(f"the text for {name}", range(start, start + length))

    def _ends_a_declaration(self, address: int) -> bool:
        line = self._source_map.line_at(address - 1)
        return bool(line and line.is_data and line.end == address)
