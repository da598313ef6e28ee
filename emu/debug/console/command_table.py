"""Declares the console's commands. Help, abbreviations and completion all come from the one declaration."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from emu.errors import UserError, suggestion

if TYPE_CHECKING:
    from emu.debug.console.debug_console import DebugConsole

Handler = Callable[["DebugConsole", str], None]  # is given the text after the command's name


class Command(NamedTuple):
    """One command of the console."""

    name: str
    aliases: tuple[str, ...]
    arguments: str
    help: str  # the first line is the summary
    handler: Handler
    repeats: bool  # whether Enter runs it again


def command(names: str, arguments: str = "", repeats: bool = False, summary: str = "") -> Callable[[Handler], Command]:
    """Make a Command of a handler, whose docstring is the help. `names` is the name and then its short forms."""
    name, *aliases = names.split()
    return lambda handler: Command(name, tuple(aliases), arguments, handler.__doc__ or summary, handler, repeats)


class CommandTable:
    """All the commands, by the topics that `help` lists."""

    def __init__(self, topics: Mapping[str, list[Command]]) -> None:
        self.topics = topics
        self.by_name = {found.name: found for commands in topics.values() for found in commands}

    def matches(self, word: str) -> list[Command]:
        """Return the command with this name or alias, or else all whose names begin so."""
        exact = [found for found in self.by_name.values() if word in (found.name, *found.aliases)]
        return exact or [found for name, found in self.by_name.items() if name.startswith(word)]

    def find(self, word: str) -> Command:
        """Return the command that a word names. As in gdb, any unambiguous prefix will do."""
        word = word.lower()
        matches = self.matches(word)
        if len(matches) > 1:
            raise UserError(f"`{word}` could be {' or '.join(found.name for found in matches)}")
        if not matches:
            raise UserError(f"there is no command `{word}`{suggestion(word, self.by_name) or '; try `help`'}")
        return matches[0]
