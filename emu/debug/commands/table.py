"""Each command is declared once. Help, abbreviations and completion all come from the declaration."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from emu.errors import UserError, suggestion

if TYPE_CHECKING:
    from emu.debug.console import Console

Handler = Callable[["Console", str], None]


class Command(NamedTuple):
    name: str
    aliases: tuple[str, ...]
    arguments: str
    help: str  # the first line is the summary
    handler: Handler
    repeats: bool  # whether Enter runs it again
    topic: str


COMMANDS: dict[str, Command] = {}


def command(names: str, arguments: str = "", repeats: bool = False, topic: str = "") -> Callable[[Handler], Handler]:
    """`names` is the name and then its short forms. The handler's docstring is the help."""

    def declare(handler: Handler) -> Handler:
        (name, *aliases), module = names.split(), handler.__module__.rpartition(".")[2]
        COMMANDS[name] = Command(
            name, tuple(aliases), arguments, handler.__doc__ or "", handler, repeats, topic or module
        )
        return handler

    return declare


def find_command(word: str) -> Command:
    """As in gdb, any unambiguous prefix will do."""
    word = word.lower()
    exact = [found for found in COMMANDS.values() if word in (found.name, *found.aliases)]
    matches = exact or [found for name, found in COMMANDS.items() if name.startswith(word)]
    if len(matches) > 1:
        raise UserError(f"`{word}` could be {' or '.join(found.name for found in matches)}")
    if not matches:
        raise UserError(f"there is no command `{word}`{suggestion(word, COMMANDS) or '; try `help`'}")
    return matches[0]
