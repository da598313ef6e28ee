"""The `help` command, which explains commands, instructions and services."""

from textwrap import dedent, fill

from emu.debug.console.command_table import Command, command
from emu.debug.console.debug_console import DebugConsole
from emu.errors import UserError, suggestion
from emu.reference.help_pages import page
from emu.reference.instructions import find_instruction, instructions
from emu.reference.topics import look_up

_WIDTH = 100


@command("help h", "[COMMAND | INSTRUCTION | int N [FUNCTION]]")
def help_(console: DebugConsole, topic: str) -> None:
    """List the commands, or explain a command, an instruction or a service.

    help watch     help jle     help int 21h     help int 21h 9
    """
    word = topic.lower().partition(" ")[0]
    if not word:
        _list_commands(console)
    elif word in console.commands.by_name:
        _explain(console, console.commands.by_name[word])
        if find_instruction(word):  # `call` is both
            console.say("")
            _show_page(console, topic)
    elif find_instruction(word) or word.startswith("int"):
        _show_page(console, topic)
    elif console.commands.matches(word):
        _explain(console, console.commands.find(word))
    else:
        known = [*console.commands.by_name, *instructions()]
        raise UserError(f"`{word}` is no command, nor an 8086 or 186 instruction{suggestion(word, known)}")


def _show_page(console: DebugConsole, topic: str) -> None:
    console.say_verbatim(page(look_up(topic), min(console.width - 1, _WIDTH)))


def _explain(console: DebugConsole, found: Command) -> None:
    summary, _, details = found.help.partition("\n")
    usage = f"{found.name} {found.arguments}".strip()
    console.say(f"{usage}   (also {', '.join(found.aliases)})" if found.aliases else usage)
    console.say(f"{summary}\n{dedent(details).strip()}".strip())


def _list_commands(console: DebugConsole) -> None:
    for topic, group in console.commands.topics.items():
        names = ", ".join("/".join((found.name, *found.aliases[:1])) for found in group)
        if group:
            console.say(
                fill(names, 78, initial_indent=topic.ljust(10), subsequent_indent=" " * 10, break_on_hyphens=False)
            )
    console.say("\n`help COMMAND` explains one, `help jle` an instruction, and `help int 21h 9` a service.")
    console.say("Enter repeats a step, and Tab completes.")
