"""The serial ports COM1 and COM2, each a 16450 UART, and INT 14h.

What a program sends is kept, and takes no time. The other end never sends, so a byte arrives only in loopback mode.

Reference: DOSBox, src/hardware/serialport/serialport.cpp, and src/ints/bios.cpp for INT 14h.
Not emulated: FIFOs, and the interrupts for line errors and for the modem's signals.
"""

from collections.abc import Callable, Iterator
from typing import Any

from emu.pc.device import MILLISECOND, SECOND, Blocked, Device, OutputDevice, reads, service, writes

COM1, COM2 = 0x3F8, 0x2F8

_DATA, _IER, _IIR, _LCR, _MCR, _LSR, _MSR, _SCRATCH = range(8)  # the registers, from the port's base
_ON_RECEIVING, _ON_SENDING = 0x01, 0x02  # in IER
_NO_INTERRUPT, _SENT, _RECEIVED = 0x01, 0x02, 0x04  # the values of IIR
_DLAB = 0x80  # in LCR: the first two registers are then the baud rate's divisor
_DTR, _RTS, _OUT1, _OUT2, _LOOPBACK = 0x01, 0x02, 0x04, 0x08, 0x10  # in MCR
_DATA_READY, _OVERRUN, _TRANSMITTER_EMPTY, _TIMED_OUT = 0x01, 0x02, 0x60, 0x80  # in LSR; the last is the BIOS's
_CTS, _DSR, _RI, _DCD = 0x10, 0x20, 0x40, 0x80  # in MSR
_LOOPED_SIGNALS = {_RTS: _CTS, _DTR: _DSR, _OUT1: _RI, _OUT2: _DCD}
_BAUD_RATES, _FASTEST_BAUD = (110, 150, 300, 600, 1200, 2400, 4800, 9600), 115_200
_STATUS_READS_IN_A_WAIT = 4  # a program that is sending reads fewer between two bytes


class Uart(OutputDevice):
    name, _base, _irq = "COM1", COM1, 4

    def power_on(self) -> None:
        super().power_on()
        self._registers = bytearray(8)
        self._registers[_LSR] = _TRANSMITTER_EMPTY
        self._divisor = bytearray([_FASTEST_BAUD // 9600, 0])
        self._has_sent = False  # and the program has not yet been told
        self._interrupts = False
        self._status_reads = 0

    def declared(self, role: str) -> Iterator[tuple[Any, Callable[..., Any]]]:
        """Yield each port with its method. They are declared as offsets from the base."""
        return ((self._base + offset, method) for offset, method in super().declared(role))

    def set_up(self, baud: int, line_control: int) -> None:
        self._divisor[:] = (_FASTEST_BAUD // baud).to_bytes(2, "little")
        self._registers[_LCR] = line_control

    def transmit(self, data: bytes) -> None:
        """Send bytes to the other end, or in loopback mode to the port's own receiver."""
        registers = self._registers
        if not registers[_MCR] & _LOOPBACK:
            self.send(data)
        elif data:
            is_overrun = registers[_LSR] & _DATA_READY or len(data) > 1
            registers[_DATA] = data[-1]
            registers[_LSR] |= _DATA_READY | (_OVERRUN if is_overrun else 0)
        self._has_sent = self._interrupts = False
        self._update_interrupt()
        self._has_sent, self._status_reads = True, 0
        self._update_interrupt()

    @property
    def has_byte(self) -> bool:
        return bool(self._registers[_LSR] & _DATA_READY)

    def receive(self) -> int:
        self._registers[_LSR] &= ~_DATA_READY
        self._status_reads = 0
        self._update_interrupt()
        return self._registers[_DATA]

    def note_waiting(self) -> None:
        self.machine.scripted_input.note_poll(awaited=f"input on {self.name}")

    def _count_status_read(self) -> None:
        """Take a program that keeps reading the status, and sends nothing, to be waiting for input."""
        self._status_reads += 1
        if self._status_reads > _STATUS_READS_IN_A_WAIT and not self.has_byte:
            self.note_waiting()

    @reads(_LSR)
    def line_status(self, _: int = 0) -> int:
        self._count_status_read()
        status = self._registers[_LSR]
        self._registers[_LSR] &= ~_OVERRUN
        return status

    @reads(_MSR)
    def modem_status(self, _: int = 0) -> int:
        self._count_status_read()
        control = self._registers[_MCR]
        if control & _LOOPBACK:
            return sum(signal for bit, signal in _LOOPED_SIGNALS.items() if control & bit)
        return _CTS | _DSR | _DCD

    def _cause(self) -> int:
        """Return the most urgent reason to interrupt."""
        enabled = self._registers[_IER]
        if enabled & _ON_RECEIVING and self.has_byte:
            return _RECEIVED
        return _SENT if enabled & _ON_SENDING and self._has_sent else _NO_INTERRUPT

    def _update_interrupt(self) -> None:
        """Request the IRQ if the line has just risen. On a PC, OUT2 connects it."""
        was_high = self._interrupts
        self._interrupts = self._cause() != _NO_INTERRUPT and bool(self._registers[_MCR] & _OUT2)
        if self._interrupts and not was_high:
            self.machine.pic.request(self._irq)
            self.machine.schedule(self.machine.pic, 0)

    @reads(_IIR)
    def _identify_interrupt(self, _: int) -> int:
        cause = self._cause()
        if cause == _SENT:
            self._has_sent = False
            self._update_interrupt()
        return cause

    @reads(_DATA, _IER, _LCR, _MCR, _SCRATCH)
    def _read(self, port: int) -> int:
        index = port - self._base
        if index <= _IER and self._registers[_LCR] & _DLAB:
            return self._divisor[index]
        return self.receive() if index == _DATA else self._registers[index]

    @writes(_DATA, _IER, _LCR, _MCR, _SCRATCH)
    def _write(self, port: int, value: int) -> None:
        index = port - self._base
        if index <= _IER and self._registers[_LCR] & _DLAB:
            self._divisor[index] = value
        elif index == _DATA:
            self.transmit(bytes([value]))
        else:
            if index == _IER and value & ~self._registers[_IER] & _ON_SENDING:
                self._has_sent = True  # the transmitter is empty already
            self._registers[index] = value & {_IER: 0x0F, _MCR: 0x1F}.get(index, 0xFF)
            self._update_interrupt()


class SecondUart(Uart):
    name, _base, _irq = "COM2", COM2, 3


class SerialServices(Device):
    """What the BIOS and DOS do with the serial ports."""

    @service(0x14, 0x00, 0x01, 0x02, 0x03)
    def _bios(self) -> None:
        regs, function = self.regs, self.regs.ah
        if regs.dx >= len(self.machine.serial_ports):
            regs.ah = _TIMED_OUT
            return
        uart = self.machine.serial_ports[regs.dx]
        if function == 0x00:
            uart.set_up(_BAUD_RATES[regs.al >> 5], regs.al & 0x1F)
        if function == 0x01:
            uart.transmit(bytes([regs.al]))
            regs.ah = _TRANSMITTER_EMPTY
        elif function != 0x02:
            regs.ah, regs.al = uart.line_status(), uart.modem_status()
        elif uart.has_byte:
            regs.ah, regs.al = uart.line_status() & _OVERRUN, uart.receive()
        else:
            uart.note_waiting()
            self.machine.clock.sleep(SECOND)
            regs.ah = _TIMED_OUT | _TRANSMITTER_EMPTY

    @service(0x21, 0x03)
    def _dos_read(self) -> None:
        uart = self.machine.serial_ports[0]
        if not uart.has_byte:
            uart.note_waiting()
            raise Blocked(self.machine.clock.now + 10 * MILLISECOND)
        self.regs.al = uart.receive()

    @service(0x21, 0x04)
    def _dos_write(self) -> None:
        self.machine.serial_ports[0].transmit(bytes([self.regs.dl]))
