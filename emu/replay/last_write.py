"""Finds the instruction that last wrote some memory or a register, by replaying the past."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from emu.pc.machine import Machine
from emu.replay.backtrace import UNLABELLED, backtrace, own_place
from emu.replay.history import History, peek
from emu.replay.reverse_search import CheckIn, Hooks, Signs, latest
from emu.x86.addresses import little_endian
from emu.x86.decode import LONGEST_INSTRUCTION, UNKNOWN, decode
from emu.x86.effects import writes

Value = TypeVar("Value")


class Write(NamedTuple):
    """The moment of a write, and whether the program made it."""

    tick: int
    from_outside: bool  # the user made it, and not the program


class WriteSearch(Generic[Value]):
    """Replays the past in search of the last write to one value, which `read` gives.

    The caller's hooks call `note_write` at each write by the program, so that counts even if it changes nothing. A
    write by a service or by the user passes no hook. It is found by comparing, and so must change the value.
    """

    def __init__(self, history: History, read: Callable[[], Value], check_in: CheckIn) -> None:
        self._history, self._machine, self._read, self._check_in = history, history.machine, read, check_in
        self.known = read()  # the value as of the last write that was noted
        self._found: Write | None = None

    def run(self, signs: Signs | None, hooks: Hooks) -> Write | None:
        """Return the last write, or None if the history has none. The machine is left where it was."""
        with self._history.excursion():
            return latest(self._history, signs, hooks, self._search, self._check_in)

    def note_write(self) -> None:
        """Note that the instruction under way writes the value."""
        self._found = Write(self._machine.cpu.ticks - 1, from_outside=False)

    def compare(self, ticks_ago: int = 1, from_outside: bool = False) -> None:
        """Note a write so many ticks ago, if the value is no longer what it was."""
        if (value := self._read()) != self.known:
            self.known, self._found = value, Write(self._machine.cpu.ticks - ticks_ago, from_outside)

    def _search(self, window: range) -> Write | None:
        self.known, self._found = self._read(), None
        with (
            self._machine.after_host_call.subscribe(self.compare),
            self._history.before_pin.subscribe(self.compare),
            self._history.after_pin.subscribe(lambda: self.compare(ticks_ago=0, from_outside=True)),
        ):
            self._history.replay_to(window.stop, lambda: self._check_in(window.stop))
        self.compare()
        return self._found


def last_memory_write(history: History, span: range, check_in: CheckIn = lambda _: None) -> Write | None:
    """Return the last write to any byte of a span, or None if the history has none."""
    machine = history.machine

    def contents() -> bytearray:
        return machine.memory[span.start : span.stop]

    def before_store(address: int, size: int, value: int) -> None:
        search.note_write()
        for at, byte in enumerate(little_endian(value, size), address):
            if at in span:
                search.known[at - span.start] = byte

    search = WriteSearch(history, contents, check_in)
    return search.run(Signs(stores=[span], value=contents), lambda: machine.cpu.on_write(span, before_store))


def last_change(history: History, span: range) -> Write | None:
    """Return the write that gave a span its present value.

    This is quicker than `last_memory_write`, since it replays none of the latest stretches that all began with that
    value.
    """
    value = history.machine.memory[span.start : span.stop]
    for stretch in history.stretches_before(history.machine.cpu.ticks):
        if peek(history.checkpoint_before(stretch.start), span) != value:
            with history.excursion():
                if stretch.stop < history.machine.cpu.ticks:
                    history.go_to(stretch.stop)
                return last_memory_write(history, span)
    return None


def _writes(machine: Machine, address: int, register: str) -> bool | None:
    """Return whether the instruction at an address writes a register, or None if the instruction is unknown."""
    return _code_writes(bytes(machine.memory[address : address + LONGEST_INSTRUCTION]), register)


@lru_cache(maxsize=1 << 14)
def _code_writes(code: bytes, register: str) -> bool | None:
    instruction = decode(code, 0)
    return None if instruction.mnemonic == UNKNOWN else writes(instruction, register)


def register_signs(machine: Machine, register: str) -> Signs:
    """Return the signs of a write to a register: an instruction that may write it, or a change by the host."""
    return Signs(
        instruction=lambda address: _writes(machine, address, register) is not False,
        value=lambda: machine.regs.value_of(register),
    )


def last_register_write(history: History, register: str, check_in: CheckIn) -> Write | None:
    """Return the last write to a register or a flag, or None if the history has none."""
    machine = history.machine

    def before_instruction(address: int) -> None:
        machine.cpu.fetch_regs()
        search.compare(ticks_ago=2)  # any change is the previous instruction's, and this one is counted already
        if _writes(machine, address, register):
            search.note_write()

    search = WriteSearch(history, lambda: machine.regs.value_of(register), check_in)
    return search.run(register_signs(machine, register), lambda: machine.cpu.on_instructions(before_instruction))


def actor_at(history: History, tick: int) -> tuple[str, int]:
    """Return the routine that was running at a tick, and the address of the program's own instruction under way."""
    with history.excursion():
        history.go_to(tick)
        frames = backtrace(history.machine)
        return frames[0].routine if frames else UNLABELLED, own_place(history.machine)
