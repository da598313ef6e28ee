"""The vector table, the BIOS's ROM that it points into, and the 8259 interrupt controller.

Reference: DOSBox, src/hardware/pic.cpp, and src/cpu/callback.cpp and src/ints/bios.cpp for the ROM.
Not emulated: the second controller, and changes to the first one's priorities or vector base.
"""

import struct
from array import array
from collections.abc import Callable
from functools import partial

from emu.cpu import NEVER
from emu.findings import Fault, Kind
from emu.pc.device import BIOS_DATA, MICROSECOND, Device, reads, service, writes
from emu.pc.printer import LPT1
from emu.pc.serial import COM1, COM2
from emu.pc.unsupported import missing_service
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.registers import Flag

ROM_SEGMENT = 0xF000
TIMER_IRQ, KEYBOARD_IRQ, MOUSE_IRQ = 0, 1, 5  # the mouse sits on the master controller, as a bus mouse did
FIRST_IRQ_VECTOR = 8
USER_TIMER_VECTOR = 0x1C

_HANDLER_SIZE = 16
_END_OF_INTERRUPT = b"\x50\xb0\x20\xe6\x20\x58"  # push ax; mov al, 20h; out 20h, al; pop ax
_HOST, _IRET = b"\xcc", b"\xcf"
_ROM_HANDLERS = {
    **dict.fromkeys(range(FIRST_IRQ_VECTOR, FIRST_IRQ_VECTOR + 8), _HOST + _END_OF_INTERRUPT + _IRET),
    # push ds; push dx; push ax; int 1Ch; mov al, 20h; out 20h, al; pop ax; pop dx; pop ds
    FIRST_IRQ_VECTOR + TIMER_IRQ: _HOST + bytes.fromhex("1e 52 50 cd1c b020 e620 58 5a 1f") + _IRET,
    USER_TIMER_VECTOR: _IRET,  # programs check for exactly this
    # pusha; push ds; push es; the host calls the program's handler; pop es; pop ds; popa
    FIRST_IRQ_VECTOR + MOUSE_IRQ: b"\x60\x1e\x06" + _HOST + b"\x07\x1f\x61" + _END_OF_INTERRUPT + _IRET,
}
_FIRST_USER_VECTOR = 0x60  # from here on they are empty, which programs test for
DEFAULT_VECTORS = [
    ROM_SEGMENT << 16 | number * _HANDLER_SIZE if number < _FIRST_USER_VECTOR else 0 for number in range(256)
]
_EQUIPMENT, _MEMORY_KB = BIOS_DATA + 0x10, BIOS_DATA + 0x13
# 4426h is a parallel port, two serial ports, 80-column colour, a mouse and an FPU.
_BIOS_WORDS = {BIOS_DATA: COM1, BIOS_DATA + 2: COM2, BIOS_DATA + 8: LPT1, _EQUIPMENT: 0x4426, _MEMORY_KB: 640}
_RESULT_FLAGS = Flag.CF | Flag.ZF
_ENTRY_WORK = 30
_RETRY = 7 * MICROSECOND + 607  # while interrupts are off; odd, so as not to keep step with a loop


class Vectors(Device):
    """Sends each interrupt to the program's handler if it has one, and otherwise to a Python service."""

    unsaved = ("table",)

    def power_on(self) -> None:
        self.table = memoryview(self.memory)[: 4 * 256].cast("I")  # each vector as one number
        self.table[:] = array("I", DEFAULT_VECTORS)
        for number in range(_FIRST_USER_VECTOR):
            code = _ROM_HANDLERS.get(number, _HOST + _IRET)
            address = linear(ROM_SEGMENT) + number * _HANDLER_SIZE
            self.memory[address : address + len(code)] = code
            if _HOST in code:
                self.machine.traps[address + code.index(_HOST)] = partial(self._serve_from_rom, number)
        for address, value in _BIOS_WORDS.items():
            self.cpu.set_word(address, value)

    def target(self, number: int) -> tuple[int, int]:
        """Return the segment and offset in a vector."""
        return divmod(self.table[number], SEGMENT_SIZE)

    def point(self, number: int, segment: int, offset: int) -> None:
        self.cpu.set_word(4 * number, offset)
        self.cpu.set_word(4 * number + 2, segment)

    def hooked(self, number: int) -> bool:
        """Return whether the program has changed a vector."""
        return self.table[number] != DEFAULT_VECTORS[number]

    def enter(self, number: int) -> None:
        """Push the flags and return address, and jump through the vector. Unicorn does not (its issue 632)."""
        regs = self.regs
        self.machine.charge(_ENTRY_WORK)
        self.machine.push(regs.flags, regs.cs, regs.ip)
        regs.flags &= ~(Flag.IF | Flag.TF)
        regs.cs, regs.ip = self.target(number)
        self.machine.handler_entered.emit(number)

    def serve(self, number: int) -> None:
        """Call the Python service for an interrupt and the function in AH."""
        services, function = self.machine.services, self.regs.ah
        handler = services.get((number, function)) or services.get((number, None))
        if not handler:
            raise missing_service(self.machine, number)
        handler()

    def _serve_from_rom(self, number: int) -> None:
        """Serve an interrupt that the program's handler has passed on to the ROM.

        The ROM's `iret` would undo the result flags, so they go on the stack.
        """
        if number in _ROM_HANDLERS:
            self.serve(number)
            return
        regs = self.regs
        stacked = linear(regs.ss, (regs.sp + 4) % SEGMENT_SIZE)
        flags = self.cpu.word(stacked)
        regs.flags = regs.flags & ~_RESULT_FLAGS | flags & _RESULT_FLAGS
        self.serve(number)
        self.cpu.set_word(stacked, flags & ~_RESULT_FLAGS | regs.flags & _RESULT_FLAGS)

    @service(0x00)
    def _divide_error(self) -> None:
        hint = "A word divisor divides DX:AX and a byte divisor AX. Is DX or AH left over from earlier?"
        raise Fault(Kind.DIVIDE_ERROR, "divide error: the divisor is 0, or the quotient does not fit", hint)

    @service(0x06)
    def _invalid_opcode(self) -> None:
        regs, read = self.regs, self.machine.read
        offset, segment = regs.ip, regs.cs
        if segment == ROM_SEGMENT:  # the program's handler has passed it on
            offset, segment = struct.unpack("<2H", read(regs.ss, regs.sp, 4))
        found = read(segment, offset, 2).hex(" ").upper()
        raise Fault(Kind.INVALID_OPCODE, f"invalid opcode {found}")

    @service(0x01)  # single step
    @service(0x03)  # breakpoint
    @service(0x04)  # overflow
    @service(0x0A)  # the IRQs that have no device
    @service(0x0B)
    @service(0x0C)
    @service(0x0E)
    @service(0x0F)
    @service(USER_TIMER_VECTOR)
    @service(0x28)  # DOS idle
    @service(0x2F)  # multiplex: no answer means that the driver asked for is not installed
    def _hook_point(self) -> None:
        """Do nothing, as a PC does for these interrupts unless a program has hooked them."""

    @service(0x11)
    def _equipment(self) -> None:
        self.regs.ax = self.cpu.word(_EQUIPMENT)

    @service(0x12)
    def _memory_size(self) -> None:
        self.regs.ax = self.cpu.word(_MEMORY_KB)

    @service(0x21, 0x25)
    def _set_vector(self) -> None:
        self.point(self.regs.al, self.regs.ds, self.regs.dx)

    @service(0x21, 0x35)
    def _get_vector(self) -> None:
        self.regs.es, self.regs.bx = self.target(self.regs.al)


def _most_urgent(irqs: int) -> int:
    """Return the lowest bit that is set, or 0. The lowest IRQ has priority."""
    return irqs & -irqs


class InterruptController(Device):
    """The 8259. `mask`, `requested` and `in_service` are its three registers, with a bit for each IRQ."""

    def power_on(self) -> None:
        self.mask = 0b1001_1000
        self.requested = 0
        self.in_service = 0
        self._reading_in_service = False

    def request(self, irq: int, shortcut: Callable[[], None] | None = None) -> None:
        """Raise an IRQ. If it could be taken now, a `shortcut` is called in place of the ROM's handler."""
        if shortcut and not (self.mask | self.in_service) & 1 << irq:
            shortcut()
            self.machine.halted = False
        else:
            self.requested |= 1 << irq
            self.due = self.machine.clock.now

    def is_serving(self, vector: int) -> bool:
        """Return whether this is the vector of an IRQ that has been taken, and not yet acknowledged."""
        irq = vector - FIRST_IRQ_VECTOR
        return irq >= 0 and bool(self.in_service >> irq & 1)

    def busy(self, irq: int) -> bool:
        """Return whether an IRQ is waiting to be taken, or has been taken and not yet acknowledged."""
        return bool((self.requested & ~self.mask | self.in_service) & 1 << irq)

    def fire(self) -> None:
        machine, bit = self.machine, _most_urgent(self.requested & ~self.mask)
        self.due = NEVER
        if not bit or 0 < _most_urgent(self.in_service) <= bit:
            return
        if not (machine.blocked or machine.halted or self.cpu.interruptible):  # the BIOS waits with IF set
            self.due = machine.clock.now + _RETRY
            return
        self.requested &= ~bit
        self.in_service |= bit
        machine.take_interrupt(FIRST_IRQ_VECTOR + bit.bit_length() - 1)

    def _reconsider(self) -> None:
        if self.requested:
            self.machine.schedule(self, 0)

    @writes(0x20)
    def _command(self, _: int, value: int) -> None:
        if value & 0x10:
            raise Fault(Kind.UNSUPPORTED_PORT, "reprogramming the interrupt controller is not emulated")
        if value & 0x08:
            if value & 0x02:  # choose the register that port 20h reads
                self._reading_in_service = bool(value & 1)
        elif value & 0x20:  # end of interrupt: a named one, or the one with the highest priority
            bit = 1 << (value & 7) if value & 0x40 else _most_urgent(self.in_service)
            self.in_service &= ~bit
            self._reconsider()

    @reads(0x20)
    def _status(self, _: int) -> int:
        return self.in_service if self._reading_in_service else self.requested

    @writes(0x21)
    def _set_mask(self, _: int, value: int) -> None:
        self.mask = value
        self._reconsider()

    @reads(0x21)
    def _get_mask(self, _: int) -> int:
        return self.mask
