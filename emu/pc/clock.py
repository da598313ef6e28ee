"""Emulated time, and the BIOS and DOS calls that read it or wait for it.

Time is instructions run plus time skipped while idle, so a run never depends on the host's speed.

Reference: DOSBox, src/dos/dos.cpp, for how DOS makes its time of day from the BIOS's ticks.
"""

from datetime import datetime, timedelta
from math import ceil
from typing import Any

from emu.cpu import NEVER
from emu.pc.device import BIOS_DATA, MICROSECOND, Blocked, Device, service
from emu.x86.registers import Flag

POLL_COST = 20 * MICROSECOND  # about what a BIOS call took; it also keeps polling loops cheap for the host
TICKS_PER_DAY = 0x1800B0

_HUNDREDTHS_PER_DAY = 24 * 60 * 60 * 100
_TICK_COUNT = BIOS_DATA + 0x6C
_MIDNIGHT_FLAG = BIOS_DATA + 0x70
_MAX_SLEEPS = 32
_YEARS = range(1900, 2100)
_CALENDAR_WORK = 30


def to_bcd(value: int) -> int:
    """Return the number whose hex digits are the decimal digits of `value`, as 21h is for 21."""
    return int(str(value), 16)


def from_bcd(byte: int) -> int:
    return (byte >> 4) * 10 + (byte & 15)


class Clock(Device):
    """The machine's time since it started, in nanoseconds, and its calendar."""

    unsaved = ("_bios_ticks",)

    def power_on(self) -> None:
        self.mips, self._picoseconds_per_tick = 1.0, 1_000_000  # until `set_speed`
        self._boot_time = self.machine.setup.boot_time
        self.skipped = 0  # the time that has passed with no instruction running
        self.reading_time = POLL_COST  # how long it takes a program to read the clock
        self.skips_sleeps = False  # for a look ahead, in which time stands still
        self._sleeps: dict[int, int] = {}  # by stack address, as an interrupt handler may sleep too
        self._bios_ticks = memoryview(self.memory)[_TICK_COUNT : _TICK_COUNT + 4].cast("I")  # its one item is the count
        self._count_ticks_from(self._boot_time)

    @property
    def now(self) -> int:
        self.cpu.note_time_dependence()
        return self.cpu.ticks * self._picoseconds_per_tick // 1000 + self.skipped

    def set_speed(self, mips: float) -> None:
        """Change the CPU's speed from now on, without changing the time. Call it between slices."""
        before = self.now
        self.mips, self._picoseconds_per_tick = mips, max(1, round(1_000_000 / mips))
        self.skipped += before - self.now

    def ticks_until(self, time: int) -> int:
        """Return how many instructions the CPU must run for the clock to reach `time`."""
        return max(0, -((self.skipped - time) * 1000 // self._picoseconds_per_tick) - self.cpu.ticks)

    def spend(self, duration: int) -> None:
        """Let time pass inside a service, and end the slice if that makes something due."""
        self.cpu.note_time_dependence()
        self.skipped += duration
        self.cpu.stop_within(self.ticks_until(self.machine.slice_end))

    def sleep(self, duration: int) -> None:
        """Make a service wait. If a device falls due first, raise Blocked; the retry waits for what is left."""
        if self.skips_sleeps:
            return
        now, caller = self.now, self.regs.stack_top
        until = self._sleeps.pop(caller, now + duration)
        if until > max(now, self.machine.next_event):
            self._sleeps[caller] = until
            if len(self._sleeps) > _MAX_SLEEPS:  # handlers that never returned have abandoned the oldest
                del self._sleeps[next(iter(self._sleeps))]
            raise Blocked(until)
        self.spend(max(0, until - now))

    def count_timer_ticks(self, ticks: int) -> None:
        """Add to the BIOS's count of timer interrupts, which starts again at midnight."""
        count = min(self._bios_ticks[0], TICKS_PER_DAY - 1) + ticks
        if count >= TICKS_PER_DAY:
            count, self.memory[_MIDNIGHT_FLAG] = count % TICKS_PER_DAY, 1
        self._bios_ticks[0] = count

    def _count_ticks_from(self, time: datetime) -> None:
        hundredths = (time.hour * 3600 + time.minute * 60 + time.second) * 100 + time.microsecond // 10_000
        self._bios_ticks[0] = min(ceil(hundredths * TICKS_PER_DAY / _HUNDREDTHS_PER_DAY), TICKS_PER_DAY - 1)

    def _poll_ticks(self) -> int:
        """Return the tick count to a program, which may be waiting for it with interrupts off.

        The BIOS turns them on meanwhile, so any that are due come first.
        """
        if self.machine.pic.due != NEVER and not self.regs.flags & Flag.IF:
            raise Blocked(self.machine.pic.due)
        self.spend(self.reading_time)
        return self._bios_ticks[0]

    def read_calendar(self) -> datetime:
        """Return the date and time to a program, which takes a little time."""
        self.spend(self.reading_time)
        self.machine.charge(_CALENDAR_WORK)
        return self._boot_time + timedelta(microseconds=self.now // MICROSECOND)

    def set_calendar(self, **fields: Any) -> bool:
        """Change these fields of the date and time, and return whether they were valid. DOS and the CMOS share them."""
        now = self.read_calendar()
        try:
            new = now.replace(**fields)
        except ValueError:
            return False
        if new.year not in _YEARS:
            return False
        self._boot_time += new - now
        return True

    @service(0x15, 0x86)
    def _wait(self) -> None:
        self.sleep((self.regs.cx << 16 | self.regs.dx) * MICROSECOND)
        self.regs.set_flag(Flag.CF, False)

    @service(0x1A, 0x00)
    def _get_ticks(self) -> None:
        self.regs.cx, self.regs.dx = divmod(self._poll_ticks(), 0x10000)
        self.regs.al, self.memory[_MIDNIGHT_FLAG] = self.memory[_MIDNIGHT_FLAG], 0

    @service(0x1A, 0x01)
    def _set_ticks(self) -> None:
        self._bios_ticks[0] = self.regs.cx << 16 | self.regs.dx

    @service(0x1A, 0x02, 0x04)
    def _get_real_time_clock(self) -> None:
        now, regs = self.read_calendar(), self.regs
        time = now.hour, now.minute, now.second, 0
        date = *divmod(now.year, 100), now.month, now.day
        regs.ch, regs.cl, regs.dh, regs.dl = map(to_bcd, time if regs.ah == 2 else date)
        regs.set_flag(Flag.CF, False)

    @service(0x1A, 0x03, 0x05)
    def _set_real_time_clock(self) -> None:
        regs = self.regs
        first, second, third = map(from_bcd, (regs.ch, regs.cl, regs.dh))
        if regs.ah == 3:
            self.set_calendar(hour=first, minute=second, second=third)
        else:
            self.set_calendar(year=first * 100 + second, month=third, day=from_bcd(regs.dl))
        regs.set_flag(Flag.CF, False)

    @service(0x21, 0x2B)
    def _set_date(self) -> None:
        regs = self.regs
        regs.al = 0 if regs.cx >= 1980 and self.set_calendar(year=regs.cx, month=regs.dh, day=regs.dl) else 0xFF

    @service(0x21, 0x2D)
    def _set_time(self) -> None:
        regs = self.regs
        is_valid = self.set_calendar(hour=regs.ch, minute=regs.cl, second=regs.dh, microsecond=regs.dl * 10_000)
        regs.al = 0 if is_valid else 0xFF
        if is_valid:
            self._count_ticks_from(self.read_calendar())

    @service(0x21, 0x2A)
    def _get_date(self) -> None:
        now, regs = self.read_calendar(), self.regs
        regs.cx, regs.dh, regs.dl, regs.al = now.year, now.month, now.day, now.isoweekday() % 7

    @service(0x21, 0x2C)
    def _get_time(self) -> None:
        """Give the time of day, from the BIOS's ticks. Games rely on it changing only 18.2 times a second."""
        regs = self.regs
        seconds, regs.dl = divmod(self._poll_ticks() % TICKS_PER_DAY * _HUNDREDTHS_PER_DAY // TICKS_PER_DAY, 100)
        minutes, regs.dh = divmod(seconds, 60)
        regs.ch, regs.cl = divmod(minutes, 60)
