"""Reports an access through a segment register that does not point where the program means it to."""

from functools import partial

from emu.check.bounds.data_layout import Block
from emu.check.tracer import Checker
from emu.check.trail import Instrumented
from emu.cpu.live import CS, DS, ES
from emu.findings import Kind
from emu.toolchain.program import MEMORY_TOP
from emu.x86.addresses import linear
from emu.x86.decode import MemoryOperand

VIDEO_SEGMENTS = range(0xA000, 0xC000)

_PSP_FIELDS = (0x5C, 0x6C, 0x80, 0x81, 0x82)  # the file control blocks and the command line, which programs do use


class SegmentChecker(Checker):
    """Finds a variable that is reached in the wrong segment, and a store for the screen that lands in the program."""

    def check(self, variable: Block, register: str, at: int, is_overridden: bool = False) -> None:
        """Judge an access through a register that does not hold the variable's segment.

        If the instruction names that register itself, as in `[es:name]`, this may well be meant.
        """
        program, segment = self.machine.program, self.tracer.value_of(register)
        if self.tracer.was_seen(register, segment, variable.segment) or variable.start <= at < variable.stop:
            return
        names = {value: name for name, value in reversed(program.source_map.segments.items())}
        is_inherited = register == "ds" and self._inherits_ds() and self.tracer.value_of("cs") == variable.segment
        if segment == program.psp_segment and program.disk is None:
            target = "the PSP"
        elif segment in names:
            target = f"segment `{names[segment]}`"
        elif not is_inherited and (is_overridden or self._may_have_a_copy(variable, register, segment)):
            return
        else:
            target = f"the screen ({segment:04X}h)" if segment in VIDEO_SEGMENTS else f"segment {segment:04X}h"

        own_segment, name = names.get(variable.segment), register.upper()
        if program.disk is not None and variable.segment and not segment:
            hint = "A boot sector is loaded at 7C00h: put `org 7C00h` on the first line."
        elif is_inherited:
            operand = f"[cs:{variable.name}]" if self.source.is_nasm else f"CS:{variable.name}"
            hint = f"In a handler, DS is whatever the interrupted code had there. Write `{operand}`."
        elif not own_segment:
            hint = f"Point {name} back at it first, with `push cs` and `pop {register}`."
        elif register in ("ss", "cs"):
            hint = "Reach it through DS. An address with BP in it uses SS, unless you write `ds:`."
        else:
            value = own_segment if self.source.is_nasm else f"SEG {variable.name}"
            hint = f"Point {name} at it first: `mov ax, {value}`, then `mov {register}, ax`."
        where = f"segment `{own_segment}`" if own_segment else "the program's segment"
        self.tracer.note_seen(register, segment, variable.segment)
        self.report(Kind.WRONG_SEGMENT, f"`{variable.name}` is in {where}, but {name} points at {target}", hint)

    def _inherits_ds(self) -> bool:
        """Return whether a hardware interrupt's handler is running, with the DS of the code that it interrupted."""
        handler = self.trail.since_interrupt()
        is_in_handler = bool(self.machine.pic.in_service) and len(handler) < len(self.trail)
        return is_in_handler and not any("ds" in entry.written for entry in handler[:-1])

    def _may_have_a_copy(self, variable: Block, register: str, segment: int) -> bool:
        """Return whether the variable's offset may mean something in a segment that is not the program's."""
        program, memory = self.machine.program, self.memory
        if program.load_segment + len(program.image) // 16 < segment < MEMORY_TOP:  # memory of its own choosing
            return True
        if segment in VIDEO_SEGMENTS and register == "es" and variable.offset == 0:
            return True  # one offset serves a buffer and the screen
        value = memory[variable.start : variable.stop]
        return any(value) and memory.startswith(value, linear(segment, variable.offset))

    # A store that goes into the program: `es:` is missing, or ES was never set

    def instrument_values(self, traced: Instrumented) -> None:
        match traced.instruction.mnemonic, traced.instruction.operands:
            case "mov" | "stos", [MemoryOperand(segment="ds" | "es", displacement=0, registers=[_]) as target, _]:
                names_ds = target.segment == "ds" and traced.instruction.overrides_segment
                if not names_ds and self.machine.program.disk is None:  # a boot sector has no PSP
                    traced.callbacks.append(partial(self._check_store, target))

    def _check_store(self, target: MemoryOperand, at: int) -> None:
        """Report a store through a plain number that lands in the program. Each line is judged only once."""
        words, psp = self.words, self.machine.program.psp_segment
        if target.segment == "es" and words[ES] == psp:
            hint = "For the screen, point ES at B800h, or at A000h in graphics."
        elif target.segment == "ds" and words[ES] in VIDEO_SEGMENTS and words[DS] == words[CS]:
            hint = "ES points at the screen. Is an `es:` missing?"
        else:
            return
        if not self.tracer.first_time(Kind.WRONG_SEGMENT, self.tracer.instruction.address):
            return
        register, in_psp = target.registers[0], at - linear(psp)
        is_own = self.source.map.line_at(at) or (0 <= in_psp < 0x100 and in_psp not in _PSP_FIELDS)
        if is_own and self._holds_plain_number(register):  # a program reaches its own memory by labels
            cause = f"{register.upper()} is a plain number, and {target.segment.upper()} points at the program"
            self.report(Kind.WRONG_SEGMENT, f"this stores into the program itself: {cause}", hint)

    def _holds_plain_number(self, register: str) -> bool:
        """Return whether a register was last cleared, or loaded with a number that is no label."""
        writer = self.trail.last_writer(register)
        if not writer or writer.constant_loaded is None:
            return False
        return writer.mnemonic != "mov" or self.source.loads_plain_number(writer)
