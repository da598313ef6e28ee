"""The parallel port LPT1, with a printer that is always ready, and INT 17h.

Reference: SeaBIOS, src/serial.c.
Not emulated: the port's interrupt.
"""

from emu.pc.device import OutputDevice, reads, service, writes

LPT1 = 0x378

_DATA, _STATUS, _CONTROL = range(LPT1, LPT1 + 3)
_STROBE = 0x01  # in the control register
_PORT_READY = 0xDF  # not busy, selected, with paper and no error
_BIOS_READY, _BIOS_TIMED_OUT = 0x90, 0x01


class Printer(OutputDevice):
    name = "LPT1"

    def power_on(self) -> None:
        super().power_on()
        self._latches = {_DATA: 0, _CONTROL: 0x0C}

    @reads(_DATA, _CONTROL)
    def _read_latch(self, port: int) -> int:
        return self._latches[port]

    @writes(_DATA, _CONTROL)
    def _write_latch(self, port: int, value: int) -> None:
        if port == _CONTROL and value & ~self._latches[_CONTROL] & _STROBE:
            self.send(bytes([self._latches[_DATA]]))
        self._latches[port] = value

    @reads(_STATUS)
    def _status(self, _: int) -> int:
        return _PORT_READY

    @service(0x17, 0x00, 0x01, 0x02)
    def _bios(self) -> None:
        regs = self.regs
        if regs.ah == 0x00 and regs.dx == 0:
            self.send(bytes([regs.al]))
        regs.ah = _BIOS_READY if regs.dx == 0 else _BIOS_TIMED_OUT

    @service(0x21, 0x05)
    def _dos_write(self) -> None:
        self.send(bytes([self.regs.dl]))
