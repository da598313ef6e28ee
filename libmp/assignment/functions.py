"""A routine that a Python function declares. The function gives each case's result, and is the library's version."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from types import SimpleNamespace
from typing import Any

from emu.errors import UserError
from emu.findings import Fault, Kind
from emu.x86.addresses import SEGMENT_SIZE, linear
from libmp.assignment.cases import Case, Rng
from libmp.assignment.errors import AssignmentError, instructors_code, place_of
from libmp.assignment.function_judge import Check, FunctionJudge, JudgedCall
from libmp.assignment.guest import Guest
from libmp.assignment.routines import Routine
from libmp.assignment.signature import MAX_POINTED_BYTES, STACK, Signature, Values, parameters_of
from libmp.assignment.tasks import RoutineTask, purpose_of

Function = Callable[..., Any]
# A program may pass anything, and the function need not end in good time for all of it.
_MAX_STEPS = 3_000_000  # lines of Python
_CALL_WORK, _STEP_WORK, _BYTES_PER_WORK = 300, 4, 3  # see `Machine.charge`


class FunctionTask(RoutineTask):
    """A task on a routine, whose Python function gives the right result of each case."""

    foreign_es_title = "ES pointing elsewhere"

    def __init__(self, signature: Signature, part: str) -> None:
        memory = signature.memory
        inputs = dict.fromkeys(signature.numbers, "")
        inputs |= {name: f"the address of {memory[name].describe()}" for name in signature.pointers}
        routine = Routine(
            signature.name,
            partial(_run_as_library_routine, signature),
            purpose_of(signature.function),
            {name: inputs[name] for name in signature.parameters if name in inputs},
            dict.fromkeys(signature.outputs, ""),
            writes=tuple(area for kind in memory.values() for area in kind.areas),
            convention=signature.convention,
            scratch=signature.scratch,
            loads_es=not all(kind.is_at_es for kind in memory.values()),
            signature=signature,
        )
        super().__init__(routine, part, FunctionJudge)
        self.signature = signature
        self.needs_room, self.relies_on_es = bool(signature.pointers), bool(memory)
        self._check: Check | None = None

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Call the function, so that it can call itself, and the assignment's other functions can call it."""
        return self.signature.function(*arguments, **named)

    def judge(self, function: Function) -> Function:
        """Set a judge, for where several results are right. `function(given, result)` returns a complaint, or None."""
        parameters_of(function)
        signature = self.signature

        def check(given: Values, left: Values) -> str | None:
            before, after = SimpleNamespace(**signature.decoded(given)), SimpleNamespace(**signature.decoded(left))
            with instructors_code(place_of(function), f"the judge of {signature.name}"):
                complaint = function(before, after)
                if complaint is not None and not isinstance(complaint, str):
                    raise UserError(f"it returned {complaint!r}, and must return a complaint in words, or None")
            return complaint

        self.judged_by(partial(FunctionJudge, check=check))
        self._check = check
        return function

    def _check_cases(self, cases: Sequence[Case]) -> None:
        """Refuse cases that a bare `ret` would pass, as after `si = si.upper()`, which changes no memory."""
        signature, place = self.signature, place_of(self.signature.function)
        if signature.outputs or self.make_judge is not FunctionJudge:
            return
        if signature.memory and all(case.expected.given.blocks == case.expected.result.blocks for case in cases):
            message = f"{self.name} has no outputs, and changes its memory in no case"
            raise AssignmentError(message, place, "change it in place, as in `si[:] = si.upper()`")
        if not signature.memory and "print" in signature.function.__code__.co_names:
            message = f"{self.name} has no outputs, and what it prints is not graded"
            raise AssignmentError(message, place, "make it a `program` or a `scenario`")

    def answer_to(self, case: Case) -> tuple[object, ...] | None:
        if self.make_judge is not FunctionJudge or not self.signature.parameters:
            return None
        given, result = case.expected
        if given.blocks != result.blocks:
            return None
        return tuple(result.numbers.items())

    def _check_case(self, case: object) -> Case:
        checked = super()._check_case(case)
        if self.make_judge is FunctionJudge and not isinstance(checked.expected, JudgedCall):
            raise UserError("`made_cases` is for a judge of your own; give it one with `judged_by`, or use `cases`")
        return checked

    def _case(self, inputs: Any, rng: Rng) -> Case:
        signature = self.signature
        given = signature.arguments(inputs, rng.random)
        with instructors_code(place_of(signature.function), f"{self.name}, with {signature.describe(given)}"):
            call = JudgedCall(given, signature.evaluate(given))
            left = call.result._replace(numbers=dict.fromkeys(signature.outputs, 0) | dict(call.result.numbers))
            if self._check and (complaint := self._check(given, left)):
                raise UserError(f"its judge refuses the function's own result: {complaint}")
        if sum(map(call.room_for, signature.pointers)) > MAX_POINTED_BYTES:
            raise UserError(f"the data of a case may come to {MAX_POINTED_BYTES:,} bytes")
        return Case("", given.numbers, expected=call, wide=signature.is_wide)


def _run_as_library_routine(signature: Signature, guest: Guest) -> None:
    """Take a call's arguments from the machine, run the Python function on them, and put its results back."""
    machine, regs = guest.machine, guest.regs
    passed = _passed(signature, guest)
    numbers = {name: passed[name] for name in signature.numbers}
    try:
        given = Values(numbers, _blocks(signature, guest, passed))
        result = signature.evaluate(given, partial(_within_steps, guest))
    except (Exception, SystemExit) as error:
        shown = ", ".join(f"{signature.title(name)}={value}" for name, value in passed.items())
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        name = f"Lib{signature.name}"
        hint = "Check what it is passed against its contract."
        wording = f"{name} cannot take {shown or 'this'} ({cause})"
        raise Fault(Kind.BAD_ARGUMENT, wording, hint, library_name=name) from None
    for name, data in result.blocks.items():
        if data == given.blocks[name]:
            continue
        if name in signature.pointers:
            machine.write(regs.ds, passed[name], data)
        else:
            guest.write_areas(signature.memory[name].areas, data)
    for name, value in result.numbers.items():
        if name == STACK:
            guest.cpu.set_word(_above_stack_pointer(guest, signature.convention.result_offset), value)
        else:
            regs.set_value(name, value)


def _above_stack_pointer(guest: Guest, distance: int) -> int:
    return linear(guest.regs.ss, (guest.regs.sp + distance) % SEGMENT_SIZE)


def _passed(signature: Signature, guest: Guest) -> dict[str, int]:
    """Return the numbers and the pointers that the routine was called with."""
    regs, convention = guest.regs, signature.convention
    passed = {name: regs.value_of(register) for name, register in signature.registers.items()}
    for name in convention.parameters:
        passed[name] = guest.cpu.word(_above_stack_pointer(guest, convention.offset_of(name)))
    return passed


def _blocks(signature: Signature, guest: Guest, passed: Mapping[str, int]) -> dict[str, bytes]:
    """Return the bytes of each parameter that is in memory."""
    blocks = {}
    for name, kind in signature.memory.items():
        if kind.areas:
            blocks[name] = guest.read_areas(kind.areas)
        else:
            blocks[name] = kind.read(guest.machine, guest.regs.ds, passed[name], passed)
        guest.machine.charge(len(blocks[name]) // _BYTES_PER_WORK)
    return blocks


def _within_steps(guest: Guest, work: Callable[[], object]) -> object:
    """Call `work`, and stop it if it takes too long. This counts lines of Python, so that every computer agrees."""
    steps = 0

    def count(*_: Any) -> Any:
        nonlocal steps
        steps += 1
        if steps > _MAX_STEPS:
            raise UserError("it would take too long")
        return count

    tracer = sys.gettrace()
    with redirect_stdout(sys.stderr):
        sys.settrace(count)
        try:
            result = work()
        finally:
            sys.settrace(tracer)
    guest.machine.charge(_CALL_WORK + _STEP_WORK * steps)
    return result
