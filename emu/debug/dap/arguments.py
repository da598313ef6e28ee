"""A request's arguments, each checked as it is taken."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from emu.errors import UserError

Json = dict[str, Any]
Value = TypeVar("Value", str, int, bool, Json, list[Any])

_LARGEST_INTEGER = 2**53  # of the protocol
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_KINDS = {str: "a string", int: "a whole number", bool: "true or false", dict: "an object", list: "a list"}


class Arguments:
    """A request's arguments, to be taken by type. One with no default is required, and null counts as absent."""

    def __init__(self, values: object) -> None:
        if not isinstance(values, dict):
            raise UserError("the arguments must be an object")
        self.values: Json = {name: value for name, value in values.items() if value is not None}

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def text(self, name: str, default: str | None = None) -> str:
        return self._take(name, str, default)

    def choice(self, name: str, choices: Sequence[str], default: str | None = None) -> str:
        """Return an argument that must be one of some words, or else the default."""
        if (text := self.text(name, default)) not in (*choices, default):
            raise UserError(f"`{name}` is {', '.join(choices[:-1])} or {choices[-1]}, and not {text}")
        return text

    def integer(self, name: str, default: int | None = None) -> int:
        if abs(value := self._take(name, int, default)) > _LARGEST_INTEGER:
            raise UserError(f"`{name}` is too large")
        return value

    def count(self, name: str, default: int | None = None) -> int:
        if (value := self.integer(name, default)) < 0:
            raise UserError(f"`{name}` must not be negative")
        return value

    def number(self, name: str) -> float:
        value = self.values.get(name)
        return value if isinstance(value, float) else self.integer(name)

    def flag(self, name: str, default: bool = False) -> bool:
        return self._take(name, bool, default)

    def texts(self, name: str) -> list[str]:
        """Return an argument that may be one string or a list of them."""
        value = self.values.get(name, [])
        items = value if isinstance(value, list) else [value]
        return [Arguments({name: item}).text(name) for item in items]

    def nested(self, name: str) -> "Arguments":
        return Arguments(self._take(name, dict, {}))

    def each(self, name: str) -> list["Arguments"]:
        """Return the objects of an argument that is a list of them."""
        return [Arguments(item) for item in self._take(name, list, [])]

    def _take(self, name: str, kind: type[Value], default: Value | None) -> Value:
        value = self.values.get(name, default)
        if value is None:
            raise UserError(f"`{name}` is missing")
        if type(value) is not kind:
            raise UserError(f"`{name}` must be {_KINDS[kind]}")
        if isinstance(value, str) and _NOT_TEXT.search(value):
            raise UserError(f"`{name}` holds a NUL, or half of a character")
        return value
