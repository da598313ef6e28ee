"""A task on what a whole program prints, declared by a function from its input to its answer."""

from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

from libmp.assignment.cases import Case, Rng
from libmp.assignment.errors import AssignmentError, instructors_code
from libmp.assignment.signature import parameters_of, with_defaults
from libmp.assignment.tasks import ProgramTask
from libmp.assignment.values import about, quoted, to_bytes

_MATCHES = ("words", "exact")


class OutputTask(ProgramTask):
    """A case's inputs are `stdin` and `args`, and it expects the answer, all as bytes."""

    def __init__(self, function: Callable[..., Any], file: str, match: str, part: str) -> None:
        self._parameters = parameters_of(function)
        super().__init__(function, file, part)
        self.is_exact = match == "exact"
        if match not in _MATCHES:
            raise self._error(f'there is no match {match!r}; choose "words" or "exact"')
        for name in self._parameters:
            if name not in ("stdin", "args"):
                raise self._error(f"a program takes stdin and args, and not {name}", "a `scenario` may take any")

    def answer_to(self, case: Case) -> bytes | None:
        return case.expected.rstrip() if self._parameters else None

    def literals(self) -> Iterator[str]:
        """Yield the strings that the assignment spells out, among which are an answer's fixed words."""
        return _strings_in(self.function)

    def describe_inputs(self, case: Case) -> str:
        return ", ".join(f"{name}={quoted(value)}" for name, value in case.inputs.items())

    def _check_cases(self, cases: Sequence[Case]) -> None:
        if not self.is_exact and not any(case.expected.strip() for case in cases):
            message = f"{self.name} returns no text in any case, so every program would pass"
            raise AssignmentError(message, self.function_place, "return what the program should print")

    def _case(self, inputs: Any, rng: Rng) -> Case:
        given = dict.fromkeys(self._parameters, "") | with_defaults(inputs, self._parameters)
        encoded = {}
        for name, value in given.items():
            with about(name):
                encoded[name] = to_bytes(value)
        case = Case("", encoded)
        with instructors_code(self.function_place, f"{self.name}, with {self.describe_inputs(case) or 'no input'}"):
            returned = self.function(**given)
            with about("what it returns"):
                return case._replace(expected=to_bytes(str(returned) if type(returned) is int else returned))


def _strings_in(function: Callable[..., Any]) -> Iterator[str]:
    """Yield the strings that a function holds, or that are in the tables and functions that it names."""
    values: list[Any] = [function.__code__, *(cell.cell_contents for cell in function.__closure__ or ())]
    seen = {id(function.__doc__)}
    for value in values:  # it grows
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, str | bytes):
            yield value if isinstance(value, str) else value.decode("cp437")
        elif isinstance(value, CodeType):
            values += [*value.co_consts, *map(function.__globals__.get, value.co_names)]
        elif isinstance(value, FunctionType):
            values.append(value.__code__)
            seen.add(id(value.__doc__))
        elif isinstance(value, dict):
            values += [*value, *value.values()]
        elif isinstance(value, list | tuple | set | frozenset):
            values += value
