"""The 8254 programmable interval timer (PIT), and port 61h, which joins its channel 2 to the speaker.

Channel 0 raises IRQ 0, and channel 1 refreshes the memory. No channel is stepped: its count and output are worked out
from the time at which it started.

Reference: DOSBox, src/hardware/timer.cpp, and keyboard.cpp for port 61h.
Not emulated: a new count waiting for the end of the current period. It starts at once.
"""

from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, Self

from emu.cpu import NEVER
from emu.pc.clock import to_bcd
from emu.pc.device import MICROSECOND, SECOND, Device, reads, service, writes
from emu.pc.interrupts import FIRST_IRQ_VECTOR, TIMER_IRQ, USER_TIMER_VECTOR

HERTZ = 1_193_182

_LOW, _HIGH, _BOTH = 1, 2, 3  # which bytes of a count are read and written
_READ_BACK = 3  # in place of a channel's number
_GATE, _SPEAKER_DATA, _REFRESH_TOGGLE, _OUTPUT = 0x01, 0x02, 0x10, 0x20  # the bits of port 61h
_REFRESH_PERIOD = 15 * MICROSECOND
_CHANGE_WORK = 35  # see `Machine.charge`


class _Mode(IntEnum):
    TERMINAL_COUNT = 0
    ONE_SHOT = 1
    RATE_GENERATOR = 2
    SQUARE_WAVE = 3
    SOFTWARE_STROBE = 4
    HARDWARE_STROBE = 5


_PERIODIC_MODES = _Mode.RATE_GENERATOR, _Mode.SQUARE_WAVE
_TRIGGERED_MODES = _Mode.ONE_SHOT, _Mode.HARDWARE_STROBE  # these start when the gate rises, and then ignore it


class Channel(NamedTuple):
    """One of the three counters."""

    control: int = 0x36  # its control word, without the channel's number
    divisor: int = 0x10000
    is_loaded: bool = True  # a count has been written since the control word
    started: int = 0
    stopped: int | None = None  # the time at which it stopped counting, if it has
    low_byte: int | None = None  # written, and waiting for the high byte
    unread: bytes = b""  # latched

    @property
    def access(self) -> int:
        return self.control >> 4 & 3

    @property
    def mode(self) -> int:
        mode = self.control >> 1 & 7
        return mode - 4 if mode > _Mode.HARDWARE_STROBE else mode  # 6 and 7 are 2 and 3 again

    @property
    def is_bcd(self) -> bool:
        return bool(self.control & 1)

    @property
    def modulus(self) -> int:
        return 10_000 if self.is_bcd else 0x10000

    @property
    def period(self) -> int:
        return self.divisor * SECOND // HERTZ

    def _pulses(self, now: int) -> int:
        """Return how many pulses of the clock it has counted."""
        return ((now if self.stopped is None else self.stopped) - self.started) * HERTZ // SECOND

    def reading(self, now: int) -> bytes:
        """Return the count, as a program reads it."""
        counted = self._pulses(now) * (2 if self.mode == _Mode.SQUARE_WAVE else 1)
        if self.mode in _PERIODIC_MODES:
            counted %= self.divisor
        count = (self.divisor - counted) % self.modulus
        both = (to_bcd(count) if self.is_bcd else count).to_bytes(2, "little")
        return {_LOW: both[:1], _HIGH: both[1:], _BOTH: both}[self.access]

    def output(self, now: int) -> bool:
        """Return the level of the OUT pin."""
        pulses = self._pulses(now)
        if self.mode == _Mode.TERMINAL_COUNT:
            return self.is_loaded and pulses >= self.divisor
        if not self.is_loaded or self.stopped is not None:
            return True
        if self.mode == _Mode.ONE_SHOT:
            return pulses >= self.divisor
        if self.mode == _Mode.RATE_GENERATOR:
            return pulses % self.divisor != self.divisor - 1
        if self.mode == _Mode.SQUARE_WAVE:
            return 2 * (pulses % self.divisor) < self.divisor
        return pulses != self.divisor

    def with_gate(self, is_high: bool, now: int) -> Self:
        """Return the channel as it is after its gate has risen or fallen."""
        if not is_high:
            return self if self.mode in _TRIGGERED_MODES else self._replace(stopped=now)
        if self.mode in (_Mode.TERMINAL_COUNT, _Mode.SOFTWARE_STROBE) and self.stopped is not None:
            return self._replace(started=self.started + now - self.stopped, stopped=None)  # it goes on from there
        return self._replace(started=now, stopped=None)


class Timer(Device):
    def power_on(self) -> None:
        # As the BIOS leaves them. Channel 2 has the pitch of its beep.
        self._channels = [Channel(), Channel(0x14, 18), Channel(divisor=1320, stopped=0)]
        self._port_61 = 0
        self.due = self._channels[0].period

    @property
    def hooked(self) -> bool:
        vectors = self.machine.vectors
        return vectors.hooked(FIRST_IRQ_VECTOR + TIMER_IRQ) or vectors.hooked(USER_TIMER_VECTOR)

    def fire(self) -> None:
        """Raise IRQ 0. With no handler of the program's, the BIOS's count is raised directly, which is quicker."""
        channel = self._channels[0]
        if channel.mode in _PERIODIC_MODES:
            period = channel.period
            periods = 1 + (self.machine.clock.now - self.due) // period  # a fast timer can be far behind
            self.due += periods * period
        else:
            periods, self.due = 1, NEVER
        self.machine.pic.request(TIMER_IRQ, None if self.hooked else partial(self._bios_handler, periods))

    @service(FIRST_IRQ_VECTOR + TIMER_IRQ)
    def _bios_handler(self, ticks: int = 1) -> None:
        self.machine.clock.count_timer_ticks(ticks)

    def _change(self, index: int, **changes: Any) -> None:
        self.machine.charge(_CHANGE_WORK)
        self._channels[index] = self._channels[index]._replace(**changes)

    def _latch(self, index: int) -> None:
        """Hold the count for the program to read, unless an earlier one is still held."""
        channel, clock = self._channels[index], self.machine.clock
        clock.spend(MICROSECOND)
        self._change(index, unread=channel.unread or channel.reading(clock.now))

    def _read_back(self, command: int) -> None:
        """Latch the count, the status or both, of each channel that the command names."""
        for index in (index for index in range(3) if command & 2 << index):
            if not command & 0x20:
                self._latch(index)
            if not command & 0x10:
                channel = self._channels[index]
                status = channel.output(self.machine.clock.now) << 7 | (not channel.is_loaded) << 6 | channel.control
                self._change(index, unread=bytes([status]) + channel.unread[-2:])

    @writes(0x43)
    def _control(self, _: int, value: int) -> None:
        index = value >> 6
        if index == _READ_BACK:
            self._read_back(value)
        elif value & 0x30:
            self._change(index, control=value & 0x3F, is_loaded=False, low_byte=None, unread=b"")
        else:
            self._latch(index)

    @writes(0x40, 0x41, 0x42)
    def _load(self, port: int, value: int) -> None:
        """Take a byte of a channel's count, and start the channel once it has the whole count."""
        index, now = port & 3, self.machine.clock.now
        channel = self._channels[index]
        if channel.access == _BOTH and channel.low_byte is None:
            self._change(index, low_byte=value)
            return
        count = value if channel.access == _LOW else value << 8 | (channel.low_byte or 0)
        if channel.is_bcd:
            count = sum((count >> 4 * digit & 15) * 10**digit for digit in range(4))
        awaits_gate = channel.mode in _TRIGGERED_MODES or (index == 2 and not self._port_61 & _GATE)
        stopped = now if awaits_gate else None
        self._change(
            index, divisor=count or channel.modulus, is_loaded=True, low_byte=None, started=now, stopped=stopped
        )
        if index == 0:
            self.machine.schedule(self, self._channels[0].period)
        elif index == 2:
            self._drive_speaker()

    @reads(0x40, 0x41, 0x42)
    def _read(self, port: int) -> int:
        self._latch(port & 3)
        unread = self._channels[port & 3].unread
        self._change(port & 3, unread=unread[1:])
        return unread[0]

    @writes(0x61)
    def _write_port_61(self, _: int, value: int) -> None:
        changed, self._port_61 = self._port_61 ^ value, value & 0x0F
        if changed & _GATE:
            self._channels[2] = self._channels[2].with_gate(bool(value & _GATE), self.machine.clock.now)
        if changed & (_GATE | _SPEAKER_DATA):
            self._drive_speaker()

    @reads(0x61)
    def _read_port_61(self, _: int) -> int:
        """Return the bits that were written, channel 2's output, and a bit that flips with each memory refresh."""
        self.machine.clock.spend(_REFRESH_PERIOD // 3)  # delay loops count the flips, and this keeps them cheap
        now = self.machine.clock.now
        refresh = _REFRESH_TOGGLE if now // _REFRESH_PERIOD % 2 else 0
        return self._port_61 | refresh | (_OUTPUT if self._channels[2].output(now) else 0)

    def _drive_speaker(self) -> None:
        """Tell the speaker what it gets, which is channel 2's output ANDed with a bit of port 61h."""
        channel, is_on = self._channels[2], bool(self._port_61 & _SPEAKER_DATA)
        if is_on and self._port_61 & _GATE and channel.mode in _PERIODIC_MODES:
            self.machine.speaker.play_tone(channel.period)
        else:
            self.machine.speaker.set_level(is_on)
