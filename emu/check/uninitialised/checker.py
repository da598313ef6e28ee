"""Reports a value that was never set, at the place where it decides something. To copy or save one is fine.

`shadow.py` keeps a *mark* for each byte, or *cell*, of a register or of memory that has unset bits.
"""

from itertools import chain, islice, repeat, takewhile

from emu.check.host_calls import name_of
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.check.uninitialised.bits import Bits, result_of
from emu.check.uninitialised.fast_paths import callback_for
from emu.check.uninitialised.shadow import ALL_BITS, CELLS, FLAGS_CELL, Cause, Mark, Origin, Shadow
from emu.cpu.live import CX
from emu.findings import Kind
from emu.pc.video import VIDEO_MEMORY
from emu.reference.services import Service
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Operand, Register, operand_value
from emu.x86.effects import REGISTERS, Flow
from emu.x86.registers import FLAGS

_DELAY_PORT = 0x80  # whatever is sent there only passes time
_DEBUGGING_VECTORS = (1, 3)  # single step, and breakpoint
_LARGEST_FRAME = 512  # bytes of locals that are followed
_EXITS = ("INT 21h AH=4Ch", "INT 21h AH=31h")  # nobody misses the exit code in AL
_SAVES = ("push", "pop", "pusha", "popa", "pushf", "popf", "enter", "leave")
_DECISIONS = {
    **dict.fromkeys(("div", "idiv"), "this divide"),
    **dict.fromkeys(("in", "out", "ins", "outs"), "this use of a port"),
    **dict.fromkeys(("call", "callf"), "this call"),
    **dict.fromkeys(("loop", "loope", "loopne"), "this loop"),
}


class UninitialisedChecker(Checker):
    """Moves the shadow's marks along with the values, and reports a mark that reaches a decision."""

    def __init__(self, tracer: Tracer, shadow: Shadow, routine: str = "") -> None:
        """Start checking. `routine` is the name of the one that is run alone, if one is."""
        super().__init__(tracer)
        self._shadow, self._routine = shadow, routine
        # The cells that each service reads, by its number, its title and whether the mode is a graphics one
        self._service_inputs: dict[tuple[int, str, bool], list[int]] = {}
        tracer.before_service.subscribe(self._check_service)
        tracer.subscriptions.enter_context(self.machine.handler_entered.subscribe(self._on_interrupt))

    def check_output(self, name: str) -> None:
        """Report a register or a flag that is a routine's result, if it is unset."""
        mark = self._flags(FLAGS[name]) if name in FLAGS else self._shadow.read(CELLS[name])
        if not (mark and name not in FLAGS and self._report_restored(name, mark)):
            self._report_use(f"the result in {name.upper()}", mark)

    def _report_restored(self, name: str, mark: Mark) -> bool:
        """Report a routine that set its result, and then popped the register's old value. Return whether it did."""
        writers, origin = list(islice(self.trail.writers(name), 2)), mark.origin
        is_from_entry = name.upper() in (origin.name, origin.whole) and not origin.first_use
        if not (is_from_entry and len(writers) == 2 and writers[0].mnemonic.startswith("pop")):
            return False
        pop = writers[0]
        wording = f"this `{pop.mnemonic}` puts back the old {name.upper()}, which is the routine's result"
        hint = (
            f"Save and restore only what the routine must keep, or else set {name.upper()} after the `{pop.mnemonic}`."
        )
        self.report(Kind.NEVER_SET, wording, hint, pop.address)
        return True

    def check_memory(self, what: str, span: range) -> None:
        """Report any unset byte in memory that a service is about to use."""
        cell = self._shadow.first_unset(span)
        if cell is not None:
            self._report_use(what, self._shadow.mark_at(cell))

    def instrument_values(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic == "out" and instruction.operands[0] == Immediate(_DELAY_PORT, 1):
            return
        if instruction.mnemonic == "inc" and instruction.operands == (REGISTERS["cx"],):
            traced.callbacks.append(lambda _: self._check_counter())
        if callback := callback_for(traced, self._shadow, self._follow):
            traced.callbacks.append(callback)
        if size := _room_for_locals(instruction):
            traced.callbacks.append(lambda _: self._make_room(instruction, size))

    def _on_interrupt(self, number: int) -> None:
        """Count everything as set in a single-step or breakpoint handler, since those show every register."""
        if number in _DEBUGGING_VECTORS:
            self._shadow.forget()

    def _check_counter(self) -> None:
        """Mark CX as unset if a routine counts up from the 0 that some caller's `loop` happened to leave there."""
        writer = None if self.words[CX] else self.trail.last_writer("cx")
        if not writer or writer.mnemonic != "loop":
            return
        depth = 0  # of the calls that were made since, and have not returned
        for traced in takewhile(lambda traced: traced.instruction is not writer, reversed(self.trail)):
            depth += {"call": 1, "ret": -1}.get(traced.instruction.mnemonic, 0)
        if depth > 0 and self.source.map.is_code(writer.address):
            self._shadow.write(CELLS["cx"], ALL_BITS, Origin(Cause.OLD_LOOP, "CX", "CX", writer.address))

    def _make_room(self, instruction: Instruction, size: int) -> None:
        """Mark as unset the local variables that an instruction is about to make room for."""
        top = self.tracer.stack_top - (instruction.width if instruction.mnemonic == "enter" else 0)
        cells = range(max(top - min(size, _LARGEST_FRAME), 0), top)
        self._shadow.write(cells, ALL_BITS, Origin(Cause.LOCAL, made_at=instruction.address))

    # Following an instruction that touches something unset

    def _follow(self, traced: Instrumented) -> None:
        """Check what an instruction decides by, and pass the marks of its inputs on to its outputs."""
        instruction, effects, shadow = traced.instruction, traced.effects, self._shadow
        if instruction.repeat:
            self._report_use("the count of this `rep`", shadow.read(CELLS["cx"]))
            if not self.words[CX]:
                return
        for place in traced.memory:
            for name in (*place.registers, place.segment):
                self._report_use("this address", shadow.read(CELLS[name]))
        what = _DECISIONS.get(instruction.mnemonic, "this jump")
        for operand in effects.decides:
            self._report_use(what, shadow.read(self._cells(operand)))
        if not effects.flows:
            self._report_use(what, self._flags(effects.flags_read))
        results = [self._result(traced, flow) for flow in effects.flows]  # each reads before any is written
        for flow, (marks, _) in zip(effects.flows, results, strict=True):
            for cell, mark in zip(self._cells(flow.target), chain(marks, repeat(None)), strict=False):
                shadow.put(cell, mark)
        if effects.flags_written and results:
            shadow.write_flags(effects.flags_written, results[0][1])

    def _result(self, traced: Instrumented, flow: Flow) -> tuple[list[Mark | None], Mark | None]:
        """Return the mark of each byte of a flow's result, and the mark of the flags."""
        targets = self._cells(flow.target)
        if flow.rule != "copy":
            result, flags = self._compute(traced, flow)
            return [result and _byte(result, index) for index in range(len(targets))], flags
        sources = self._cells(flow.sources[0])
        if targets.start in VIDEO_MEMORY:
            self._report_use("what this puts on the screen", self._shadow.read(sources))
        marks = [self._shadow.mark_at(cell) for cell in sources]
        if traced.instruction.mnemonic not in _SAVES:
            marks = [] if self._report_bad_load(marks) else [mark and self._used(mark) for mark in marks]
        return marks, None

    def _compute(self, traced: Instrumented, flow: Flow) -> tuple[Mark | None, Mark | None]:
        """Return the marks of an arithmetical or logical result, and of the flags."""
        marks = [self._shadow.read(self._cells(source)) for source in flow.sources]
        flags_in = self._flags(traced.effects.flags_read)
        is_in_place = isinstance(flow.target, Register) and flow.sources[:1] == (flow.target,)
        if self._report_bad_load(marks[1:] if is_in_place else marks):  # adjusting a loaded item is not yet using it
            return self._compute(traced, flow)  # that mark is gone now
        first = next(filter(None, (*marks, flags_in)), None)
        if not first:
            return None, None
        self.cpu.fetch_regs()
        sources = [
            Bits(mark.mask if mark else 0, source.size, operand_value(source, self.regs, self.memory))
            for source, mark in zip(flow.sources, marks, strict=True)
        ]
        sized = flow.target or (flow.sources[0] if flow.sources else None)
        mask, flags = result_of(flow.rule, sources, sized.size if sized else 1, flags_in.mask if flags_in else 0)
        origin = self._used(first).origin
        return Mark(mask, origin), Mark(flags, origin)

    def _report_bad_load(self, marks: list[Mark | None]) -> bool:
        """Report a value among these that `Shadow.report_if_used` has marked. Return whether there was one."""
        bad_load = next((mark for mark in marks if mark and mark.origin.finding), None)
        self._report_use("", bad_load)
        return bad_load is not None

    def _used(self, mark: Mark) -> Mark:
        """Return a mark that names this instruction as its first use, unless it has one."""
        if mark.origin.first_use or mark.origin.finding:
            return mark
        return Mark(mark.mask, mark.origin._replace(first_use=self.tracer.instruction.address))

    def _cells(self, operand: Operand | None) -> range:
        """Return the cells of a register or of memory. A constant has none."""
        if isinstance(operand, MemoryOperand):
            start = self.tracer.locator(operand)()
            return range(start, start + operand.size)
        return CELLS[operand.name] if isinstance(operand, Register) else range(0)

    def _flags(self, read: int) -> Mark | None:
        """Return the mark of those flags that are in the mask `read`."""
        mark = self._shadow.marks.get(FLAGS_CELL)
        return Mark(mark.mask & read, mark.origin) if mark and mark.mask & read else None

    def _check_service(self, service: Service) -> None:
        """Report an unset register among those that choose a service or are its arguments."""
        graphics = self.machine.video.graphics
        key = service.number, service.title, graphics
        if key not in self._service_inputs:
            self._service_inputs[key] = [cell for name in service.reads(graphics) for cell in CELLS[name]]
        if self._shadow.marks.keys().isdisjoint(self._service_inputs[key]):
            return
        for name in service.selector:
            self._report_use(
                f"which function of INT {service.number:02X}h this is", self._shadow.read(CELLS[name.lower()])
            )
        for name in sorted(service.reads(graphics)):
            mark = self._shadow.read(CELLS[name])
            if mark and not (name == "al" and name_of(service) in _EXITS and not mark.origin.first_use):
                self._report_use(name_of(service), mark)

    # Reporting

    def _report_use(self, what: str, mark: Mark | None) -> None:
        """Report that `what` depends on something unset, if there is a mark."""
        if not mark:
            return
        origin, here = mark.origin, self.tracer.instruction.address
        low_is_set = origin.is_high_half and CELLS[origin.whole.lower()].start not in self._shadow.marks
        self._shadow.count_source_as_set(origin)
        if origin.finding:
            self.tracer.found.emit(origin.finding)
            return
        if not self.source.map.is_code(here):
            return
        cause, hint = self._explain(origin, low_is_set)
        if origin.first_use not in (0, here) and self.source.map.is_code(origin.first_use):
            cause += f" (it is first used at {self.source.map.place(origin.first_use)})"
        self.report(Kind.NEVER_SET, f"{what} depends on {cause}", hint)

    def _explain(self, origin: Origin, low_is_set: bool) -> tuple[str, str]:
        """Return what was never set, and a hint. `low_is_set` matters for a register's high half."""
        place = self.source.map.place
        if origin.popped_at:
            cause = f"the {origin.name} that was pushed unset before a call, and popped at {place(origin.popped_at)}"
            hint = "If the push made room for a result, the routine stored none there: check its offset from BP."
        elif origin.cause is Cause.START:
            cause = f"{origin.name}, which {self._routine or 'the program'} never set"
            hint = "Set it first: until then it holds whatever was left there."
            if low_is_set:
                hint = f"Set all of {origin.whole} first: writing {origin.name[0]}L leaves {origin.name} as it was."
            elif origin.is_high_half:
                hint = f"Set it first: all of {origin.whole} holds whatever was left there."
            if not (self.source.is_nasm or self._routine):
                hint += " Only emu8086 starts registers at 0: if the file is for that, pass `--dialect emu8086`."
        elif origin.cause is Cause.OLD_LOOP:
            cause = f"CX, which this routine never set: it is left over from the `loop` at {place(origin.made_at)}"
            hint = "Clear it before counting: another caller may leave something else there."
        elif origin.cause is Cause.RESERVED:
            cause = f"{origin.name}, which was never set: {place(origin.made_at)} only reserves it"
            hint = "Store a value in it first, or declare it with one, as in `dw 0`."
            if origin.name.startswith("byte "):
                hint = "If only the items before it are in use, check the count or the index. If not, give it a value."
        else:
            cause = f"a local variable that was never set after {place(origin.made_at)} made room for it"
            hint = "Store a value in it first: the stack holds whatever was left there."
        return cause, hint


def _byte(mark: Mark, index: int) -> Mark | None:
    """Return the part of a mark that is about one byte."""
    mask = mark.mask >> 8 * index & 0xFF
    return Mark(mask, mark.origin) if mask else None


def _room_for_locals(instruction: Instruction) -> int:
    """Return how many bytes an instruction takes on the stack without filling them."""
    match instruction.mnemonic, instruction.operands:
        case ("sub", [Register("sp"), Immediate(size)]) | ("enter", [Immediate(size), Immediate(0)]) if size < 0x8000:
            return size
    return 0
