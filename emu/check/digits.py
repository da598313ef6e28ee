"""Reports a number over 9 that is made into one digit by adding '0', and then printed."""

from functools import partial
from itertools import islice
from typing import NamedTuple

from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import OVERLAPPING, Instrumented, Trail, Unseen
from emu.check.uninitialised.shadow import CELLS, Shadow
from emu.findings import JUNK_MAKERS, Finding, Kind
from emu.pc.charset import CR
from emu.pc.video import VIDEO_MEMORY
from emu.reference.services import Service
from emu.x86.addresses import signed
from emu.x86.decode import Immediate, Instruction, MemoryOperand, Register
from emu.x86.registers import HALVES

_ZERO = ord("0")
_SOON = 20  # instructions from the addition to the printing
_HEXADECIMAL_STEPS = (7, 39)  # from ':' to 'A' and to 'a'
# The services that print one character, with the register that holds it
_PRINTERS = {(0x21, 0x02): "dl", (0x21, 0x06): "dl", (0x10, 0x09): "al", (0x10, 0x0A): "al", (0x10, 0x0E): "al"}
_LOW_BYTE = {name: f"{name[0]}l" for name in ("al", "bl", "cl", "dl", "ax", "bx", "cx", "dx")}
_OVERWRITERS_OF_AL = ("INT 21h AH=02h", "INT 21h AH=09h")
_HOW_TO_PRINT = (
    "Print it a digit at a time. With the number in AX and 10 in BX, repeat `xor dx, dx`, `div bx` and `push dx` until "
    "AX is 0. Then pop each remainder into DX, add '0' to DL, and print that."
)


class _Suspect(NamedTuple):
    """A character that was meant as a digit, with what to report if it is printed."""

    character: int
    finding: Finding


class DigitChecker(StatefulChecker):
    """Remembers the last addition of '0' that made no digit, until something is printed."""

    def __init__(self, tracer: Tracer, shadow: Shadow) -> None:
        self._shadow = shadow
        self._suspect: _Suspect | None = None
        self._has_other_cause = False  # an earlier mistake has made numbers wrong, so our advice would mislead
        super().__init__(tracer)
        tracer.found.subscribe(self._on_finding)
        tracer.before_service.subscribe(self._on_service)

    def forget(self) -> None:
        self._suspect = None

    def instrument_values(self, traced: Instrumented) -> None:
        match traced.instruction.mnemonic, traced.instruction.operands:
            case "add", [Register(name), Immediate(0x30)] if name in _LOW_BYTE:
                traced.callbacks.append(partial(self._on_add, name))
            case "sub", [Register(name), Immediate(0x30)] if name in (*_LOW_BYTE, *HALVES):
                traced.callbacks.append(lambda _: self._on_subtract(self.tracer.value_of(name) & 0xFF))
            case "sub", [MemoryOperand(), Immediate(0x30)]:
                traced.callbacks.append(lambda at: self._on_subtract(self.memory[at]))
            case "add" | "sub", [Register(first, 1), Register(second, 1)]:
                traced.callbacks.append(partial(self._on_arithmetic, first, second))
            case "cmp", [Register(), Immediate(value)] if value >= _ZERO:
                traced.callbacks.append(lambda _: self.forget())  # it looks at the character before it prints it
            case "mov" | "stos", [MemoryOperand(), Register(name)] if name in _LOW_BYTE:
                traced.callbacks.append(partial(self._on_store, _LOW_BYTE[name]))

    def _on_finding(self, finding: Finding) -> None:
        self._has_other_cause |= finding.kind in JUNK_MAKERS

    def _on_subtract(self, character: int) -> None:
        """Note another cause of wrong numbers: '0' is subtracted from a key that is no digit, such as Enter."""
        self._has_other_cause |= character - _ZERO not in range(10)

    def _on_arithmetic(self, first: str, second: str, _: int) -> None:
        """Note another cause of wrong numbers: a digit's character and Enter's are added or subtracted."""
        low, high = sorted(map(self.tracer.value_of, (first, second)))
        self._has_other_cause |= low == CR and high - _ZERO in range(10)

    def _on_add(self, register: str, _: int) -> None:
        """Suspect an addition of '0' to a number over 9, with the advice that fits that number."""
        number = self.tracer.value_of(_LOW_BYTE[register])
        is_unset = CELLS[register].start in self._shadow.marks  # which is the real mistake, and has its own finding
        if number <= 9 or self._has_other_cause or is_unset or self._is_hexadecimal_letter(register):
            return
        is_negative = signed(number, 1) in range(-9, 0)
        shown = signed(number, 1) if is_negative else number
        wording = f"this adds '0' to {shown}, and the result is printed as a digit: that works only for 0 to 9"
        hint = _HOW_TO_PRINT
        if printer := _print_that_overwrote(self.trail, _LOW_BYTE[register]):
            wording = (
                f"this makes a digit of the wrong number, since the `int 21h` at {self.place(printer)} overwrote AL"
            )
            hint = "DOS leaves a character in AL when it prints. Keep the number in another register, or push it first."
        elif number - _ZERO in range(10):
            hint = f"{number} is the character '{chr(number)}' already. Subtract '0' from a digit that was typed."
        elif is_negative:
            hint = "For a negative number, print '-' first, and then make it positive with `neg`."
        self._suspect = _Suspect((number + _ZERO) % 256, self.finding(Kind.NOT_A_DIGIT, wording, hint))

    def _is_hexadecimal_letter(self, register: str) -> bool:
        """Return whether the number has just been moved on to 'A' or 'a', as it is for a hexadecimal digit."""
        match self.trail.last_writer(register):
            case Instruction(mnemonic="add", operands=[Register(), Immediate(step)]):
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


def _print_that_overwrote(trail: Trail, register: str) -> int | None:
    """Return the address of a call that printed, if a byte register's value was computed from what it left in AL."""
    sources = {register}  # the registers that the value was made from, at the point that we have gone back to
    for entry in islice(reversed(trail), 1, None):
        written = {name for name in sources if not OVERLAPPING[name].isdisjoint(entry.written)}
        sources -= written
        if isinstance(entry, Unseen):
            if "al" in written and entry.service and entry.service.name in _OVERWRITERS_OF_AL:
                return entry.instruction.address
        elif written and entry.instruction.mnemonic != "xchg":
            read = (one.name for one in entry.effects.reads if isinstance(one, Register))
            sources.update(_LOW_BYTE.get(name.removeprefix("e"), name) for name in read)
    return None
