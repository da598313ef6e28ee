"""The MC146818 real-time clock and its battery-backed memory, at ports 70h and 71h.

Reference: DOSBox, src/hardware/cmos.cpp.
Not emulated: its interrupt, IRQ 8.
"""

from emu.findings import Fault, Kind
from emu.pc.clock import from_bcd, to_bcd
from emu.pc.device import Device, reads, writes

_SECOND, _MINUTE, _HOUR, _WEEKDAY, _DAY, _MONTH, _YEAR, _CENTURY = 0, 2, 4, 6, 7, 8, 9, 0x32
_FIELDS = {_SECOND: "second", _MINUTE: "minute", _HOUR: "hour", _DAY: "day", _MONTH: "month"}
_CALENDAR = (*_FIELDS, _WEEKDAY, _YEAR, _CENTURY)
_STATUS_A, _STATUS_B, _STATUS_C, _STATUS_D = range(0x0A, 0x0E)
_UPDATING = 0x80  # in A
_24_HOURS, _BINARY, _INTERRUPTS = 0x02, 0x04, 0x70  # in B
_UPDATED = 0x10  # in C
_AFTERNOON = 0x80
_UPDATE_STARTS = 1_000_000 - 2228  # microseconds into each second
# A good battery, a 1.44 MB drive, a VGA and an FPU, and 640 KB
_AT_POWER_ON = {_STATUS_A: 0x26, _STATUS_B: _24_HOURS, _STATUS_D: 0x80, 0x10: 0x40, 0x14: 0x03, 0x15: 0x80, 0x16: 0x02}


class Cmos(Device):
    def power_on(self) -> None:
        self._registers = bytearray(_AT_POWER_ON.get(index, 0) for index in range(128))
        self._index = 0
        self._second_last_seen = 0

    @writes(0x70)
    def _select(self, _: int, value: int) -> None:
        self._index = value & 0x7F  # bit 7 masks the NMI

    @reads(0x71)
    def _read(self, _: int) -> int:
        index, clock = self._index, self.machine.clock
        if index in _CALENDAR:
            return self._read_calendar(index)
        if index == _STATUS_A and clock.read_calendar().microsecond >= _UPDATE_STARTS:
            return self._registers[index] | _UPDATING
        if index == _STATUS_C:
            before, self._second_last_seen = self._second_last_seen, clock.read_calendar().second
            return 0 if before == self._second_last_seen else _UPDATED
        return self._registers[index]

    def _read_calendar(self, index: int) -> int:
        now, status = self.machine.clock.read_calendar(), self._registers[_STATUS_B]
        others = {_WEEKDAY: now.isoweekday() % 7 + 1, _YEAR: now.year % 100, _CENTURY: now.year // 100}
        value, flag = others[index] if index in others else int(getattr(now, _FIELDS[index])), 0
        if index == _HOUR and not status & _24_HOURS:
            value, flag = value % 12 or 12, _AFTERNOON if value >= 12 else 0
        return flag | (value if status & _BINARY else to_bcd(value))

    @writes(0x71)
    def _write(self, _: int, value: int) -> None:
        index = self._index
        if index == _STATUS_B and value & _INTERRUPTS:
            message = "unsupported port: the CMOS clock's interrupt, IRQ 8, is not emulated"
            raise Fault(Kind.UNSUPPORTED_PORT, message, "The timer's, IRQ 0, is.")
        if index in _CALENDAR:
            self._write_calendar(index, value)
        elif index == _STATUS_A:
            self._registers[index] = value & ~_UPDATING
        elif index != _STATUS_D:
            self._registers[index] = value

    def _write_calendar(self, index: int, byte: int) -> None:
        clock, status = self.machine.clock, self._registers[_STATUS_B]
        is_12_hour = index == _HOUR and not status & _24_HOURS
        digits = byte & ~_AFTERNOON if is_12_hour else byte
        value = digits if status & _BINARY else from_bcd(digits)
        if is_12_hour:
            value = value % 12 + (12 if byte & _AFTERNOON else 0)
        century, year = divmod(clock.read_calendar().year, 100)
        if index in _FIELDS:
            clock.set_calendar(**{_FIELDS[index]: value})
        elif index == _YEAR:
            clock.set_calendar(year=century * 100 + value)
        elif index == _CENTURY:
            clock.set_calendar(year=value * 100 + year)
