"""A scenario: a task whose Python function drives a whole program, and says what must hold."""

import builtins
import dis
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

from emu.errors import UserError, did_you_mean, shortened
from emu.pc.keys import parse_script
from libmp.assignment.cases import Case, Rng, seeded
from libmp.assignment.errors import AssignmentError, Place, instructors_code
from libmp.assignment.pc import Pc
from libmp.assignment.signature import parameters_of, with_defaults
from libmp.assignment.tasks import NameUse, ProgramTask
from libmp.assignment.values import items_of

_LONGEST_VALUE = 160  # characters of an input, in a report
_STEPS_THAT_RUN = ("run", "press", "wait", "call")
_STEPS = ("set", "write", *_STEPS_THAT_RUN, "expect")
_LOOKS = ("value", "read", "status", "resident", "output", "screen", "attributes", "pixel", "palette", "sounds")
_OFFERED = (*_STEPS, *_LOOKS, "files")
_MOST_STEPS_REHEARSED = 100_000


class Rehearsed(NamedTuple):
    """What a rehearsal has found out about a case. It is the case's `expected`."""

    uses: list[NameUse]
    is_complete: bool  # the function ran to its end, so `expect` is all that it checks


class ScenarioTask(ProgramTask):
    """A task whose function is given a PC with the student's program, and the parameters of a case."""

    def __init__(self, function: Callable[..., Any], file: str, part: str) -> None:
        parameters = parameters_of(function)
        super().__init__(function, file, part)
        if not parameters:
            raise self._error("a scenario's first parameter is the PC", f"write `def {self.name}(pc):`")
        if sys.flags.optimize:
            raise self._error("Python's -O option switches its asserts off", "run without -O or PYTHONOPTIMIZE")
        self._pc_name, *names = parameters
        self._parameters = {name: parameters[name] for name in names}

    def play(self, pc: object, case: Case) -> None:
        """Run the function on a case. Whatever it takes from the `random` module is the same each time."""
        with seeded(self.name):
            self.function(pc, **deepcopy(dict(case.inputs)))

    def check(self) -> None:
        takes_nothing = all(one.default is not one.empty for one in self._parameters.values())
        if takes_nothing and not self.groups and self.withheld_points is None:
            self.cases({})
            self.groups[0] = self.groups[0]._replace(place=self.place)
        self._check_names()
        super().check()

    def visible_uses(self) -> list[NameUse]:
        seed = next(iter(self._cases_by_seed), 0)  # any will do, and a worker has only the grader's
        cases = (case for case in self.cases_for(seed) if not self.groups[case.group].hidden)
        return [use for case in cases if case.expected for use in case.expected.uses]

    def answer_to(self, case: Case) -> Hashable | None:
        if not (self._parameters and case.expected and case.expected.is_complete):
            return None
        return repr([use for use in case.expected.uses if use.step == "expect"])

    def describe_inputs(self, case: Case) -> str:
        return ", ".join(f"{name}={shortened(repr(value), _LONGEST_VALUE)}" for name, value in case.inputs.items())

    def _case(self, inputs: Any, rng: Rng) -> Case:
        given = with_defaults(inputs, self._parameters)
        for name in self._parameters:
            if name not in given:
                raise UserError(f"a case has no value for {name}")
        case = Case("", given)
        return case._replace(expected=self._rehearse(case))

    def _rehearse(self, case: Case) -> Rehearsed:
        """Rehearse a case: play it with no program, up to its first look at the PC.

        That shows a mistake in the function before anybody is graded, and the labels that the starter needs.
        """
        rehearsal = _Rehearsal()
        subject = ", with ".join(filter(None, [self.name, self.describe_inputs(case)]))
        with instructors_code(self.function_place, subject), suppress(_NeedsProgram):
            self.play(rehearsal, case)
            if not any(use.step in ("expect", "call") for use in rehearsal.uses):
                raise UserError("it checks nothing, so every program would pass; use `expect` or `assert`")
            if "set" in rehearsal.steps and rehearsal.steps.keys().isdisjoint(_STEPS_THAT_RUN):
                raise UserError("it never runs the program; add `pc.run()`")
            return Rehearsed(rehearsal.uses, is_complete=True)
        return Rehearsed(rehearsal.uses, is_complete=False)

    def _check_names(self) -> None:
        """Look for a misspelt name anywhere in the function, since a rehearsal ends at its first look at the PC."""
        known = {*self.function.__globals__, *dir(builtins)}
        for code in _code_within(self.function.__code__):
            for before, instruction in pairwise(dis.get_instructions(code)):
                name, line = instruction.argval, instruction.positions.lineno if instruction.positions else None
                place = Place(code.co_filename, line)
                is_of_pc = before.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and before.argval == self._pc_name
                if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and is_of_pc and name not in _OFFERED:
                    hint = did_you_mean(name, _OFFERED) or f"it has: {', '.join(_OFFERED)}"
                    raise AssignmentError(f"{self.name}: the PC has no `{name}`", place, hint)
                if instruction.opname == "LOAD_GLOBAL" and name not in known:
                    raise AssignmentError(
                        f"{self.name}: the name {name} is not defined", place, did_you_mean(name, known)
                    )


def _code_within(code: CodeType) -> Iterator[CodeType]:
    """Yield a function's code, and that of each function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


class _NeedsProgram(BaseException):
    """Ends a rehearsal. A scenario's own `except Exception` must not catch it."""


class _Unknown:
    """Stands in for a call's result, or for the drive. Files may be put in it, and any look ends the rehearsal."""

    def __setitem__(self, name: str, data: bytes | str) -> None:
        items_of(data)

    def __getattr__(self, *_: object) -> Any:
        raise _NeedsProgram

    __getitem__ = __delitem__ = __contains__ = __iter__ = __len__ = __eq__ = __getattr__


class _Rehearsal:
    """Stands in for the PC. It checks and notes each step, up to the first look at what the program has done."""

    def __init__(self) -> None:
        self.uses: list[NameUse] = []
        self.steps = Counter[str]()

    def __getattr__(self, name: str) -> Any:
        if name == "files":
            return _Unknown()
        if name not in _STEPS:
            raise _NeedsProgram
        return lambda *arguments, **named: self._step(name, arguments, named)

    def _step(self, step: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> _Unknown:
        """Check one step's arguments, as the real PC would, and note any name that it uses."""
        self.steps[step] += 1
        if self.steps.total() > _MOST_STEPS_REHEARSED:
            raise _NeedsProgram
        try:
            given = signature(getattr(Pc, step)).bind(None, *arguments, **named).arguments
            if step == "press":
                parse_script(given["script"])
            elif step == "call":
                self.uses.append(NameUse(step, given["routine"], [], 0))
            elif step in ("set", "expect"):
                value, size = given["value"], given.get("size")
                is_text = isinstance(value, str | bytes | bytearray)
                item_size = size or (1 if is_text else 2)
                self.uses.append(NameUse(step, given["name"], items_of(value, size), item_size, is_text))
        except (TypeError, UserError) as error:
            raise UserError(f"`{step}`: {error}") from None
        return _Unknown()
