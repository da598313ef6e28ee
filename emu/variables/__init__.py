"""A program's variables as values, for `run --json`, the debugger and editors."""

from emu.variables.contents import Item, VariableState, VariableTable
from emu.variables.display_hints import Declaration

__all__ = ["Declaration", "Item", "VariableState", "VariableTable"]
