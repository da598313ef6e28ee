"""The console's commands. Importing a module adds its commands to the table."""

from emu.debug.commands import examining, moving, points, state
from emu.debug.commands.table import COMMANDS, command, find_command

__all__ = ["COMMANDS", "command", "examining", "find_command", "moving", "points", "state"]
