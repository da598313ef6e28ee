"""The console's commands, by the topics that `help` lists."""

from types import ModuleType

from emu.debug.console.command_table import Command, CommandTable, command
from emu.debug.console.commands import examine, help, info, moves, points, state
from emu.debug.console.debug_console import DebugConsole
from emu.errors import UserError
from emu.run.course import Course, Diagram


def command_table(course: Course) -> CommandTable:
    """Return every command, with one for the course's diagram."""
    return CommandTable(
        {
            "examining": _declared_in(examine, info, help),
            "moving": _declared_in(moves),
            "points": _declared_in(points),
            "state": _declared_in(state),
            "course": [_diagram_command(diagram)] if (diagram := course.diagram()) else [],
        }
    )


def _declared_in(*modules: ModuleType) -> list[Command]:
    return [value for module in modules for value in vars(module).values() if isinstance(value, Command)]


def _diagram_command(diagram: Diagram) -> Command:
    @command(diagram.name, summary=diagram.help)
    def show(console: DebugConsole, _: str) -> None:
        current = console.debugger.course.diagram()  # a reload makes a new course
        if not current:
            raise UserError(f"this program has no {diagram.name}")
        title, frame = current.draw(80, 25)
        console.show_frame(frame)
        console.say(current.caption.format(title))

    return show
