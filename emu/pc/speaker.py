"""The PC speaker. It keeps a log of its signal, from which come a list of the sounds played and their samples.

A program makes a tone with the timer's channel 2, or moves the cone itself through bit 1 of port 61h.

Reference: DOSBox, src/hardware/pcspeaker.cpp.
Not emulated: samples played as the widths of the timer's one-shot pulses, the bell character, and sound cards.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

from emu.pc.device import MICROSECOND, MILLISECOND, SECOND, Device, writes

SAMPLE_RATE = 48_000
SILENCE = 128  # samples are unsigned bytes

_AMPLITUDE = 48
_STEPS = _AMPLITUDE  # of time, in one sample. Each that a pulse covers adds 1 to the sample, which smooths the edges
_OFF, _ON = 0, 1  # signals that hold the cone still. Any other signal is the period of a tone
_AUDIBLE_PERIODS = range(SECOND // 20_000, SECOND // 18)
_SHORTEST_TONE = 100 * MICROSECOND  # a program that turns the speaker on before it sets the pitch makes a shorter one
_PITCH_TOLERANCE = 0.03  # half a semitone
_MAX_CHANGES = 10_000_000  # which take 120 MB
_SOUND_CARDS = {0x226: "Sound Blaster", 0x22C: "Sound Blaster", 0x388: "AdLib"}  # by a port that programs write


class Sound(NamedTuple):
    """A note that was played. Its times are in emulated milliseconds."""

    hz: float
    start: float
    length: float

    @classmethod
    def of(cls, period: float, start: int, end: int) -> Self:
        return cls(round(SECOND / period, 1), round(start / MILLISECOND, 1), round((end - start) / MILLISECOND, 1))


class Speaker(Device):
    unsaved = ("_times", "_signals")

    def power_on(self) -> None:
        # Each change of the signal. Only the first `_count` are the past, so a checkpoint need not copy them.
        self._times, self._signals = array("q", [0]), array("i", [_OFF])
        self._count = 1
        self.missing_cards: frozenset[str] = frozenset()  # the sound cards that the program has tried

    def play_tone(self, period: int) -> None:
        self._log(period if period in _AUDIBLE_PERIODS else _OFF)

    def set_level(self, is_on: bool) -> None:
        self._log(_ON if is_on else _OFF)

    def _log(self, signal: int) -> None:
        at = self._count
        if signal != self._signals[at - 1] and at < _MAX_CHANGES:
            self._times[at : at + 1] = array("q", [self.machine.clock.now])
            self._signals[at : at + 1] = array("i", [signal])
            self._count += 1

    @writes(*_SOUND_CARDS)
    def _write_to_absent_card(self, port: int, _: int) -> None:
        self.missing_cards |= {_SOUND_CARDS[port]}

    @property
    def was_used(self) -> bool:
        return self._count > 1

    @property
    def plays_tone(self) -> bool:
        return self._signals[self._count - 1] in _AUDIBLE_PERIODS

    def has_sounded_since(self, time: int) -> bool:
        return self.plays_tone or (self.was_used and self._times[self._count - 1] >= time)

    def _stretches(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Yield the start, end and signal of each stretch of steady signal that overlaps these times."""
        for index in range(bisect_right(self._times, start, hi=self._count) - 1, self._count):
            if self._times[index] > end:
                return
            until = self._times[index + 1] if index + 1 < self._count else end
            yield self._times[index], min(until, end), self._signals[index]

    def sounds(self) -> list[Sound]:
        """Return the notes played so far, in order."""
        if not self.was_used:
            return []
        now = self.machine.clock.now
        tones, pushes = [], []
        for start, end, signal in self._stretches(0, now):
            if signal == _ON:
                pushes.append(start)
            elif signal != _OFF and (end - start >= _SHORTEST_TONE or end == now):
                tones.append(Sound.of(signal, start, end))
        return sorted([*tones, *_notes_in(pushes)], key=lambda sound: sound.start)

    def samples(self, start: int, end: int) -> bytes:
        """Return the sound between two times. Those of adjoining times join exactly."""
        first = _position(start)
        wave = _Wave(_position(end) // _STEPS - first // _STEPS, first - first % _STEPS)
        start -= SECOND // SAMPLE_RATE + 1  # the first sample begins a little earlier
        for since, until, signal in self._stretches(max(0, start), end):
            if signal == _ON:
                wave.add_pulse(since, until)
            elif signal != _OFF:
                for rise in range(since + max(0, start - since) // signal * signal, until, signal):
                    wave.add_pulse(rise, min(rise + signal // 2, until))
        return bytes(wave.samples)


def _notes_in(pushes: list[int]) -> Iterator[Sound]:
    """Yield a note for each run of three or more evenly spaced times at which the cone was pushed out."""
    first, cycles = 0, 0
    for previous, time in pairwise([*pushes, -1]):
        if cycles:
            period = (previous - first) / cycles
            if abs(time - previous - period) <= _PITCH_TOLERANCE * period:
                cycles += 1
                continue
            if cycles > 1:
                yield Sound.of(period, first, previous)
        first, cycles = previous, int(time - previous in _AUDIBLE_PERIODS)


def _position(time: int) -> int:
    """Return a time as a number of `_STEPS`, the parts into which a sample is divided."""
    return time * SAMPLE_RATE * _STEPS // SECOND


class _Wave:
    """Samples that start silent, and to which pulses are added."""

    def __init__(self, length: int, origin: int) -> None:
        self.samples = bytearray([SILENCE]) * length
        self._origin = origin

    def add_pulse(self, rise: int, fall: int) -> None:
        samples = self.samples
        start = max(0, _position(rise) - self._origin)
        end = min(len(samples) * _STEPS, _position(fall) - self._origin)
        if start >= end:
            return
        first, last = start // _STEPS, (end - 1) // _STEPS
        samples[first + 1 : last] = bytes([SILENCE + _AMPLITUDE]) * (last - first - 1)
        for index in {first, last}:
            samples[index] += min(end, (index + 1) * _STEPS) - max(start, index * _STEPS)
