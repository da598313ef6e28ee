"""Reports a number over 9 that is made into one digit by adding '0', and then printed."""

from functools import partial
from itertools import islice
from typing import NamedTuple

from emu.check.program_source import first_register
from emu.check.tracer import Checker, Tracer
from emu.check.trail import OVERLAPPING, Instrumented, Trail, Unseen
from emu.check.uninitialised.shadow import CELLS, Shadow
from emu.findings import JUNK_MAKERS, Finding, Kind
from emu.pc.charset import CR
from emu.pc.video import VIDEO_MEMORY
from emu.reference.services import Service
from emu.x86.decode import Immediate, MemoryOperand, Register

_ZERO = ord("0")
_SOON = 20  # instructions from the addition to the printing
_HEXADECIMAL_STEPS = (7, 39)  # from ':' to 'A' and to 'a'
# The services that print one character, with the register that holds it
_PRINTERS = {(0x21, 0x02): "dl", (0x21, 0x06): "dl", (0x10, 0x09): "al", (0x10, 0x0A): "al", (0x10, 0x0E): "al"}
_OVERWRITERS_OF_AL = ("INT 21h AH=02h", "INT 21h AH=09h")
_HOW_TO_PRINT = (
    "Print it a digit at a time. With the number in AX and 10 in BX, repeat `xor dx, dx`, `div bx` and `push dx` until "
    "AX is 0. Then pop each remainder into DX, add '0' to DL, and print that."
)


class _Suspect(NamedTuple):
    """A character that was meant as a digit, with what to report if it is printed."""

    character: int
    finding: Finding


class Digits(Checker):
    """Remembers the last addition of '0' that made no digit, until something is printed."""

    def __init__(self, tracer: Tracer, shadow: Shadow) -> None:
        self._shadow = shadow
        self._suspect: _Suspect | None = None
        self._has_junk = False  # a large number may then have another cause, and our advice would mislead
        super().__init__(tracer)
        tracer.found.subscribe(self._on_finding)
        tracer.instrumenting_values.subscribe(self._instrument)
        tracer.before_service.subscribe(self._on_service)

    def forget(self) -> None:
        self._suspect = None

    def _instrument(self, traced: Instrumented) -> None:
        match traced.instruction.mnemonic, traced.instruction.operands:
            case "add", [Register("al" | "bl" | "cl" | "dl" | "ax" | "bx" | "cx" | "dx" as name), Immediate(0x30)]:
                traced.callbacks.append(partial(self._on_add, name))
            case "sub", [Register(name), Immediate(0x30)] if name[1] in "lhx":
                traced.callbacks.append(lambda _: self._on_subtract(self.tracer.value_of(name) & 0xFF))
            case "sub", [MemoryOperand(), Immediate(0x30)]:
                traced.callbacks.append(lambda at: self._on_subtract(self.memory[at]))
            case "add" | "sub", [Register(first, 1), Register(second, 1)]:
                traced.callbacks.append(partial(self._on_arithmetic, first, second))
            case "cmp", [Register(), Immediate(value)] if value >= _ZERO:
                traced.callbacks.append(lambda _: self.forget())  # it looks at the character before it prints it
            case "mov" | "stos", [MemoryOperand(), Register(name)] if name[1] in "lx":
                traced.callbacks.append(partial(self._on_store, f"{name[0]}l"))

    def _on_finding(self, finding: Finding) -> None:
        self._has_junk |= finding.kind in JUNK_MAKERS

    def _on_subtract(self, character: int) -> None:
        """Note a key such as Enter that is taken for a digit."""
        self._has_junk |= character - _ZERO not in range(10)

    def _on_arithmetic(self, first: str, second: str, _: int) -> None:
        """Note a digit's character that is added to Enter's, or subtracted."""
        low, high = sorted(map(self.tracer.value_of, (first, second)))
        self._has_junk |= low == CR and high - _ZERO in range(10)

    def _on_add(self, register: str, _: int) -> None:
        """Suspect an addition of '0' to a number over 9, with the advice that fits that number."""
        number = self.tracer.value_of(f"{register[0]}l")
        is_unset = CELLS[register].start in self._shadow.marks  # which is the real mistake, and has its own finding
        if number <= 9 or self._has_junk or is_unset or self._is_hexadecimal_letter(register):
            return
        wording = f"this adds '0' to {number}, and the result is printed as a digit: that works only for 0 to 9"
        hint = _HOW_TO_PRINT
        if printer := _printer_behind(self.tracer.trail, f"{register[0]}l"):
            place = self.tracer.source.place(printer, self.tracer.instruction.address)
            wording = f"this makes a digit of the wrong number, since the `int 21h` at {place} overwrote AL"
            hint = "DOS leaves a character in AL when it prints. Keep the number in another register, or push it first."
        elif number - _ZERO in range(10):
            hint = f"{number} is the character '{chr(number)}' already. Subtract '0' from a digit that was typed."
        elif number >= 256 - 9:
            wording = wording.replace(str(number), str(number - 256))
            hint = "For a negative number, print '-' first, and then make it positive with `neg`."
        elif number - 2 * _ZERO in range(19):
            hint = f"If it is the sum of two typed digits, subtract '0' from each first. If not: {hint}"
        self._suspect = _Suspect(number + _ZERO & 0xFF, self.tracer.finding(Kind.NOT_A_DIGIT, wording, hint))

    def _is_hexadecimal_letter(self, register: str) -> bool:
        """Return whether the number has just been moved on to 'A' or 'a', as it is for a hexadecimal digit."""
        writer = self.tracer.trail.last_writer(register)
        match writer and first_register(writer) and (writer.mnemonic, *writer.operands[1:]):
            case "add", Immediate(step):
                return step in _HEXADECIMAL_STEPS
        return False

    def _on_service(self, service: Service) -> None:
        if self._suspect and (register := _PRINTERS.get((service.number, self.regs.ah))):
            self._on_print(register)

    def _on_store(self, register: str, at: int) -> None:
        if self._suspect and at in VIDEO_MEMORY and not self.machine.video.graphics:
            self._on_print(register)

    def _on_print(self, register: str) -> None:
        """Report the suspect if it is the character in this register, which is about to be shown."""
        suspect, self._suspect = self._suspect, None
        is_recent = suspect and self.tracer.tick - suspect.finding.tick <= _SOON
        if suspect and is_recent and self.tracer.value_of(register) == suspect.character:
            self.tracer.found.emit(suspect.finding)


def _printer_behind(trail: Trail, register: str) -> int | None:
    """Return the address of a call that printed, if a byte register's value was computed from what it left in AL."""
    sources = {register}
    for entry in islice(reversed(trail), 1, None):
        written = {name for name in sources if not OVERLAPPING[name].isdisjoint(entry.written)}
        sources -= written
        if isinstance(entry, Unseen):
            if "al" in written and entry.service and entry.service.name in _OVERWRITERS_OF_AL:
                return entry.instruction.address
        elif written and entry.instruction.mnemonic != "xchg":
            read = (one.name for one in entry.effects.reads if isinstance(one, Register))
            sources.update(f"{name[-2]}l" if name.endswith("x") else name for name in read)
    return None
