"""Reads a Python function as a routine's signature: the register, stack slot or memory of each value."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from random import Random
from typing import Any, NamedTuple

from emu.errors import UserError, did_you_mean
from emu.x86.conventions import Convention
from emu.x86.registers import GENERAL, HALVES, LAYOUT, SEGMENTS, share_bytes
from libmp.assignment.errors import AssignmentError
from libmp.assignment.memory import Memory
from libmp.assignment.values import about, number_text, unsigned

_FLAGS = ("cf", "zf", "sf", "of", "pf", "af")
BITS = {
    **dict.fromkeys(GENERAL, 16),
    **dict.fromkeys(HALVES, 8),
    **{f"e{name}": 32 for name in GENERAL},
    **dict.fromkeys(_FLAGS, 1),
}
STACK = "stack"  # as an output: a word that the caller pushes before the arguments
OUTPUT_BITS = {**BITS, STACK: 16}
_CONVENTIONS = ("pascal", "c", "either")
_SCRATCH = (*GENERAL, "ds", "es", "df")
MAX_POINTED_BYTES = 0x4000  # in one case. They share a segment with the student's variables.


class Values(NamedTuple):
    """The numbers and the blocks of memory that a routine is given, or that it leaves."""

    numbers: Mapping[str, int]  # by parameter, or by output
    blocks: Mapping[str, bytes]  # by memory parameter


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return a function's parameters by name, and refuse any that a case cannot give."""
    if not inspect.isfunction(function):
        raise AssignmentError("this must be put on a function, as in `@lab.routine(points=10)` over a `def`")
    parameters = dict(inspect.signature(function).parameters)
    for name, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise AssignmentError(f"{function.__name__}: `{parameter}` must be a plain parameter, such as `{name}`")
    return parameters


def with_defaults(inputs: object, parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    """Return a case's values by parameter, with the function's defaults for those that it leaves out."""
    if not isinstance(inputs, Mapping):
        raise UserError(f"a case is a dict of the parameters, and this is {inputs!r}")
    for name in inputs:
        if name not in parameters:
            raise UserError(f"a case gives {name!r}, and the parameters are: {', '.join(parameters) or 'none'}")
    return {name: one.default for name, one in parameters.items() if one.default is not one.empty} | dict(inputs)


class Signature:
    """How a routine takes the parameters of the function that declares it, and returns its outputs."""

    def __init__(
        self,
        function: Callable[..., Any],
        outputs: Sequence[str],
        memory: Mapping[str, Memory],
        convention: str | None,
        far: bool,
        scratch: Sequence[str],
    ) -> None:
        self.parameters = parameters_of(function)
        self.function, self.name = function, function.__name__
        self.outputs = tuple(str(name).lower() for name in outputs)
        self.memory = dict(memory)
        self._check_memory()
        passed = [name for name in self.parameters if name not in memory or not memory[name].areas]
        self.registers = {name: name.lower() for name in passed if name.lower() in BITS}
        self.pointers = [name for name in passed if name in memory]
        self.numbers = [name for name in passed if name not in memory]
        on_stack = tuple(name for name in passed if name not in self.registers)
        kind = str(convention).lower()
        self.convention = Convention(
            bool(far), on_stack, kind in ("pascal", "either"), kind == "either", STACK in self.outputs
        )
        self.scratch = self._checked_scratch([str(name).lower() for name in scratch])
        self._check_stack(convention)
        self._check_registers()
        self.is_wide = any(OUTPUT_BITS[name] == 32 for name in (*self.outputs, *self.registers.values()))

    def _error(self, message: str, hint: str = "") -> AssignmentError:
        return AssignmentError(f"{self.name}: {message}", hint=hint)

    def _check_memory(self) -> None:
        for name, kind in self.memory.items():
            if name not in self.parameters:
                raise self._error(
                    f"`memory` names {name}, which is not a parameter", did_you_mean(name, self.parameters)
                )
            if not isinstance(kind, Memory):
                raise self._error(f"{name} must be String(), Bytes(n), Words(n) or TextScreen(), with the brackets")
            if isinstance(kind.count, str):
                if kind.count not in self.parameters or kind.count in self.memory:
                    hint = did_you_mean(kind.count, self.parameters)
                    raise self._error(f"the length of {name} is {kind.count}, which is not a number parameter", hint)
            elif kind.count is not None and not (isinstance(kind.count, int) and kind.count >= 0):
                raise self._error(f"the length of {name} must be a number or a parameter's name")

    def _check_stack(self, convention: str | None) -> None:
        if convention is not None and str(convention).lower() not in _CONVENTIONS:
            raise self._error(f'there is no convention {convention!r}; choose "pascal", "c" or "either"')
        for name in self.convention.parameters:
            if name.lower() in (*SEGMENTS, "sp"):
                raise self._error(f"{name} cannot be a parameter, since the grader sets it")
            if convention is None:
                raise self._error(f"{name} is not a register", 'for the stack, add convention="pascal" or "c"')

    def _checked_scratch(self, names: Sequence[str]) -> tuple[str, ...]:
        for name in names:
            if name not in (*BITS, *_SCRATCH, "all"):
                raise self._error(
                    f"`scratch` names {name}, which is no register", f'choose from {", ".join(_SCRATCH)} or "all"'
                )
        return _SCRATCH if "all" in names else tuple(names)

    def _check_registers(self) -> None:
        for name in self.outputs:
            if name not in OUTPUT_BITS:
                known = ", ".join([*GENERAL, *HALVES, *_FLAGS, STACK])
                raise self._error(
                    f"the output {name} is not a register or flag that can be one", f"choose from {known}"
                )
        for name in self.pointers:
            if self.bits(name) < 16:
                raise self._error(f"{name} is too small to hold an address")
        for registers in (self.outputs, self.registers.values()):
            if pair := _overlapping(registers):
                raise self._error(f"{pair[0]} and {pair[1]} overlap")

    def bits(self, parameter: str) -> int:
        return BITS.get(parameter.lower(), 16)

    def title(self, parameter: str) -> str:
        """Return a parameter's name as a report spells it."""
        return parameter.upper() if parameter in self.registers else parameter

    def arguments(self, inputs: object, random: Random) -> Values:
        """Return the arguments of a case. Memory may be left out, and so may the length of an array that is given."""
        given = with_defaults(inputs, self.parameters)
        for name, kind in self.memory.items():
            if isinstance(kind.count, str) and hasattr(given.get(name), "__len__"):
                given.setdefault(kind.count, len(given[name]))
        numbers, blocks = {}, {}
        for name in self.numbers:
            if name not in given:
                raise UserError(f"a case has no value for {name}")
            with about(name):
                numbers[name] = unsigned(given[name], self.bits(name))
        for name, kind in self.memory.items():
            with about(name):
                blocks[name] = kind.from_case(given.get(name), numbers, random)
        return Values(numbers, blocks)

    def decoded(self, values: Values) -> dict[str, Any]:
        """Return values by name, as an assignment's function takes them."""
        return {**values.numbers, **{name: self.memory[name].decode(data) for name, data in values.blocks.items()}}

    def evaluate(self, given: Values, call: Callable[..., Any] = operator.call) -> Values:
        """Run the function on these arguments, and return what it leaves. Results wrap, as they would in the CPU.

        `call` is given the work to do, and may put a limit on it.
        """
        arguments = self.decoded(given)
        numbers = self._output_values(call(partial(self.function, **arguments)))
        blocks = {}
        for name, kind in self.memory.items():
            with about(name):
                blocks[name] = kind.encode(arguments[name], given.blocks[name])
        return Values(numbers, blocks)

    def _output_values(self, returned: object) -> dict[str, int]:
        """Return the outputs by name. A None in a tuple leaves that output open."""
        if not self.outputs:
            if returned is not None:
                raise UserError(f"it returned {returned!r}, and has no `outputs`; memory is changed in place")
            return {}
        values = returned if isinstance(returned, tuple | list) else (returned,)
        if returned is None or len(values) != len(self.outputs):
            raise UserError(f"it returned {returned!r}, and its outputs are: {', '.join(self.outputs)}")
        numbers = {}
        for name, value in zip(self.outputs, values, strict=True):
            if isinstance(value, int):
                numbers[name] = value % (1 << OUTPUT_BITS[name])
            elif value is not None:
                raise UserError(f"it returned {value!r} for {name}, which is not a whole number")
        return numbers

    def describe(self, values: Values) -> str:
        """Return the arguments of a call, as a report shows them."""
        parts = []
        for name in self.parameters:
            if name in values.numbers:
                parts.append(f"{self.title(name)}={number_text(values.numbers[name], self.bits(name))}")
            elif shown := self.memory[name].show(values.blocks[name]):
                parts.append(f"{self.title(name)}={shown}")
        return ", ".join(parts)


def _overlapping(registers: Iterable[str]) -> tuple[str, str] | None:
    """Return two of these that share any bits, if two do."""
    for one, other in combinations(registers, 2):
        if one == other or (one in LAYOUT and other in LAYOUT and share_bytes(one, other)):
            return one, other
    return None


def output_title(name: str) -> str:
    """Return an output's name as a report spells it."""
    return "result on the stack" if name == STACK else name.upper()
