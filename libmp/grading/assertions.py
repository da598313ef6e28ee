"""Words a scenario's failed `assert`, with the values on both sides of its comparison."""

import ast
import linecache
import re
from contextlib import suppress
from traceback import walk_tb
from types import FrameType
from typing import Any

from emu.errors import shortened, some_of

_LONGEST_VALUE = 200  # characters
_MOST_MEMBERS = 5
_SIGNS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_WITH_EFFECTS = (".call", ".run", ".press", ".wait", ".set", ".write", ".pop", "next")


def describe_assertion(error: AssertionError) -> str:
    """Return the assert's message, or else its test, and then what was compared."""
    frame, line = list(walk_tb(error.__traceback__))[-1]
    test = _test_at(frame.f_code.co_filename, line)
    text = str(error).rstrip(".") or (f"`{ast.unparse(test)}` should hold" if test else "a check failed")
    with suppress(Exception):  # the values are only a help, and the failure stands without them
        if test and (values := _compared(test, frame)):
            return f"{text}; {values}"
    return text


def _test_at(file: str, line: int) -> ast.expr | None:
    linecache.checkcache(file)
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or line):
            return node.test
    return None


def _compared(test: ast.expr, frame: FrameType) -> str:
    """Evaluate each side of a comparison again, unless that might change something."""
    calls = [ast.unparse(node.func) for node in ast.walk(test) if isinstance(node, ast.Call)]
    if not isinstance(test, ast.Compare) or any(call.endswith(_WITH_EFFECTS) for call in calls):
        return ""
    names = frame.f_globals | dict(frame.f_locals)
    values = [eval(ast.unparse(side), names) for side in (test.left, *test.comparators)]
    is_long = max(len(repr(value)) for value in values) > _LONGEST_VALUE
    if is_long and len(values) == 2 and isinstance(test.ops[0], ast.Eq):
        first, second = (f"`{ast.unparse(side)}`" for side in (test.left, *test.comparators))
        if difference := _difference(first, values[0], second, values[1]):
            return difference
    signs = [_SIGNS[type(operator)] for operator in test.ops]
    rest = "".join(f" {sign} {_shown(value)}" for sign, value in zip(signs, values[1:], strict=True))
    return f"it came to {_shown(values[0])}{rest}"


def _difference(left_name: str, left: Any, right_name: str, right: Any) -> str:
    """Say where two sets or sequences differ."""
    if isinstance(left, set) and isinstance(right, set):
        parts = (("lacks", right - left), ("also has", left - right))
        return f"{left_name} " + ", and ".join(f"{verb} {_members(members)}" for verb, members in parts if members)
    if not isinstance(left, list | tuple | bytes | str) or type(left) is not type(right):
        return ""
    for index, (one, other) in enumerate(zip(left, right, strict=False)):
        if one != other:
            return f"at index {index}, {left_name} has {_shown(one)} and {right_name} has {_shown(other)}"
    return f"{left_name} has length {len(left):,} and {right_name} has length {len(right):,}"


def _members(members: set[Any]) -> str:
    return some_of(list(map(repr, sorted(members))), _MOST_MEMBERS)


def _shown(value: object) -> str:
    return shortened(re.sub(" {12,}", " ... ", repr(value)), _LONGEST_VALUE)  # a screen is mostly blank
