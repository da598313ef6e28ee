"""Runs one routine out of turn, for `call` and for the Python API, and works out what it changed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from emu.check.contracts import find_breach
from emu.check.hang.detector import HangDetector
from emu.debug.evaluator import Change, parse, parse_edit
from emu.debug.execution import Halt
from emu.debug.places import locate
from emu.errors import UserError
from emu.findings import Fault, Finding
from emu.pc.machine import Machine, Snapshot
from emu.pc.video import VIDEO_MEMORY
from emu.replay.history import peek
from emu.run.course import Course
from emu.run.runner import Runner
from emu.syntax.lexer import Dialect
from emu.variables import VariableTable
from emu.x86.addresses import fits, linear
from emu.x86.conventions import Convention
from emu.x86.registers import LAYOUT, Registers

_COMPARED_REGISTERS = ("al", "ah", "bx", "cx", "dx", "si", "di", "bp", "ds", "es")
Inputs = Iterable[tuple[str, str]]  # each a target and its value, as typed


class Returned(NamedTuple):
    """A call that came back."""

    entry: Snapshot  # the machine at its first instruction
    regs: Registers  # as it returned them
    result: int | None = None  # of a routine that leaves it on the stack


class Unfinished(NamedTuple):
    """A call that did not return, and was undone."""

    halt: Halt
    exit_code: int | None
    address: int  # where it had got to


class Caller:
    """Calls routines from where the program is stopped. Close it before the program goes on from there.

    Making one drops all translated code, so a client that makes many calls should keep the same one.
    """

    def __init__(self, runner: Runner, dialect: Dialect = Dialect.NASM) -> None:
        self._runner, self._session, self._dialect = runner, runner.session, dialect
        self._machine, self._regs = runner.session.machine, runner.session.machine.regs
        self._entry_stack_pointer: int | None = None  # while a routine runs
        self._has_returned = False
        self.close = self._machine.cpu.on_arrival(self._regs.pc, self._on_arrival).close

    def call(self, routine: str, inputs: Inputs, arguments: Sequence[str], before: Snapshot) -> Returned | Unfinished:
        """Run a routine, past any breakpoints, after assigning the `inputs`. `before` is the machine as it is now.

        A target may be a parameter on the stack. `arguments` give those in order, without their names.
        As in gdb, memory stays changed and the registers are put back. The client must record that in the history.
        """
        machine, regs, history = self._machine, self._regs, self._session.history
        result_slot = self._enter(routine, inputs, arguments)
        history.record_leap()
        entry = history.checkpoint_before(machine.cpu.ticks)
        self._entry_stack_pointer, self._has_returned = regs.sp, False
        try:
            outcome = self._runner.run(hang_detector=HangDetector(history, self._runner.must_stop, needs_test=False))
            self._entry_stack_pointer = None  # a diagnosis replays the call
            if self._has_returned:
                return Returned(entry, regs.copy(), machine.cpu.word(result_slot) if result_slot else None)
            halt = self._session.diagnose(outcome) if isinstance(outcome, Fault) else outcome
            return Unfinished(halt, machine.process.exit_code, regs.pc)
        finally:
            if self._has_returned:
                regs.load(before.cpu.regs)
            else:
                machine.restore(before)

    def _enter(self, routine: str, inputs: Inputs, arguments: Sequence[str]) -> int | None:
        """Put the machine at the routine's first instruction, and return the address of any result on the stack.

        If something is wrong with the call, UserError is raised before anything has changed.
        """
        machine, regs, course = self._machine, self._regs, self._session.course
        address = locate(machine, routine)[0]
        convention = course.convention(address)
        if arguments and not course.contracts():  # nothing declares them, so they are pushed as given
            convention = Convention(parameters=tuple(map(str, range(len(arguments)))), is_pascal=True)
        words, others = self._stack_words(routine, convention, inputs, arguments)
        edits = [parse_edit(machine, target, value, self._dialect) for target, value in others]
        label = machine.program.source_map.label_before(address)
        segment = label.segment if label and convention.far else regs.cs
        if not 0 <= address - linear(segment) < 0x10000 or machine.process.exit_code is not None:
            raise UserError(f"{routine} cannot be called from here; `restart` first")

        machine.blocked = None  # a waiting instruction starts afresh
        self._session.inspector.forget()
        course.prepare_call(address)
        for assign in edits:
            assign()
        for word in (*([0] if convention.has_result else []), *words, *([regs.cs] if convention.far else []), regs.ip):
            regs.sp -= 2
            machine.cpu.set_word(regs.stack_top, word)
        regs.cs, regs.ip = segment, address - linear(segment)
        return regs.stack_top + convention.result_offset if convention.has_result else None

    def _stack_words(
        self, routine: str, convention: Convention, inputs: Inputs, arguments: Sequence[str]
    ) -> tuple[list[int], Inputs]:
        """Return the words to push, and the inputs that are not among them."""
        names = [name.lower() for name in convention.parameters]
        given, others = dict(zip(names, arguments, strict=False)), []
        for target, value in inputs:
            if target.strip().lower() in names:
                given[target.strip().lower()] = value
            else:
                others.append((target, value))
        if len(given) < len(names) or len(arguments) > len(names):
            wanted = ", ".join(convention.parameters) or "nothing that is known of"
            raise UserError(f"on the stack, {routine} takes {wanted}; give each input as NAME=VALUE")
        words = [parse(given[name.lower()], self._machine, self._dialect).value() for name in convention.pushed]
        for word in words:
            if not fits(word, 16):
                raise UserError(f"{word} does not fit in a word on the stack")
        return words, others

    def _on_arrival(self) -> None:
        """Pause at the return address, unless the routine is only passing by, with that address still on the stack."""
        if self._entry_stack_pointer is not None and 0 < (self._regs.sp - self._entry_stack_pointer) % 0x10000 < 0x8000:
            self._has_returned = True
            self._machine.pause()


class CallEffects(NamedTuple):
    """What a routine did when `call` ran it."""

    instructions: int
    registers: list[Change]
    variables: list[Change]
    drew: bool
    breaches: list[Finding]


def effects_of_call(call: Returned, course: Course, table: VariableTable, planes_before: bytes) -> CallEffects:
    """Compare the machine after a call with the machine at its start."""
    machine, entry = course.machine, call.entry
    contracts = (contract for contract in course.contracts() if contract.address == entry.cpu.regs.pc)
    breaches = (find_breach(contract, entry.cpu.regs, call.regs) for contract in contracts)
    results = [] if call.result is None else [Change("stack", 2, 0, call.result)]
    is_screen_same = machine.memory.startswith(peek(entry, VIDEO_MEMORY), VIDEO_MEMORY.start)
    return CallEffects(
        instructions=machine.cpu.ticks - entry.cpu.ticks,
        registers=[*_changed_registers(entry.cpu.regs, call.regs), *results],
        variables=_changed_variables(machine, table, entry),
        drew=not is_screen_same or machine.planes.data != planes_before,
        breaches=[breach for breach in breaches if breach],
    )


def _changed_registers(old: Registers, new: Registers) -> list[Change]:
    compared = (Change(name, LAYOUT[name][1], old.value_of(name), new.value_of(name)) for name in _COMPARED_REGISTERS)
    return [change for change in compared if change.old != change.new]


def _changed_variables(machine: Machine, table: VariableTable, entry: Snapshot) -> list[Change]:
    """Return a change for each item of a variable that differs. The stack's own memory is left out."""
    program, old, new = machine.program, peek(entry, range(len(machine.memory))), machine.memory
    scratch = range(linear(program.stack[0]), entry.cpu.regs.stack_top + 2)
    if program.stack[0] == program.psp_segment:  # a .com's variables share the stack's segment
        scratch = range(0)
    changes = []
    for declaration in table.declarations:
        span = declaration.span
        if span.start in scratch or old[span.start : span.stop] == new[span.start : span.stop]:
            continue
        for part in declaration.parts:
            for address in span[part.offset : part.end : part.size]:
                before, after = (int.from_bytes(data[address : address + part.size], "little") for data in (old, new))
                if before != after:
                    changes.append(Change(address, part.size, before, after))
    return changes
