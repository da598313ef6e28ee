"""What the editor's Variables view lists: registers, flags, the program's variables and the stack."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from emu.debug.debugger import Debugger
from emu.debug.disassembly import instruction_at
from emu.debug.preview import preview
from emu.debug.stack_layout import stack_slots
from emu.debug.value_formats import value_text
from emu.syntax.keywords import SIZE_NAMES
from emu.variables import Declaration, Item, VariableState
from emu.variables.text import item_readings, number_text, summary
from emu.x86.addresses import linear
from emu.x86.registers import GENERAL, LAYOUT, SEGMENTS

_REGISTERS = (*GENERAL, "sp", "ip", "cs", "ds", "es", "ss")
_USUAL_SEGMENTS = {"bx": "ds", "dx": "ds", "si": "ds", "di": "ds", "bp": "ss", "sp": "ss", "ip": "cs"}
_STACK_WORDS = 64
_FLAG_MEANINGS = {
    "cf": ("no carry", "carry"),
    "zf": ("not zero", "zero"),
    "sf": ("not negative", "negative"),
    "of": ("no overflow", "overflow"),
    "df": ("forwards", "backwards"),
    "if": ("interrupts off", "interrupts on"),
    "pf": ("odd parity", "even parity"),
    "af": ("no half carry", "half carry"),
    "tf": ("no trap", "trap"),
}


class VariableRow(NamedTuple):
    """One row of the Variables view, or the value of a watch."""

    name: str
    value: str
    expression: str = ""  # that stands for it in a watch, a data breakpoint or an assignment
    is_editable: bool = True
    address: int | None = None  # for the memory view
    parts: "Contents | None" = None


# What a scope or a row unfolds into: the rows that a function gives, or an array's items, which come in pages
Contents = Callable[[Debugger], list[VariableRow]] | Declaration


def rows_of(debugger: Debugger, contents: Contents, first: int = 0) -> Iterable[VariableRow]:
    """Return the rows of some contents as they are now, from the one of index `first` on."""
    if not isinstance(contents, Declaration):
        return contents(debugger)[first:]
    array = VariableState(contents, debugger.machine.memory)
    items = enumerate(array.items(first), first)
    return (_item(debugger, array, item, f"[{index}] {item.field}".strip()) for index, item in items)


def registers(debugger: Debugger, names: tuple[str, ...] = _REGISTERS) -> list[VariableRow]:
    return [_register(debugger, name) for name in names]


def _register(debugger: Debugger, name: str) -> VariableRow:
    """Return a register's row. It links to the memory that it would point to, and AX to DX unfold into halves."""
    regs = debugger.regs
    value = getattr(regs, name)
    if name in SEGMENTS:
        return VariableRow(name.upper(), f"0x{value:04X}", name, address=linear(value))
    row = VariableRow(name.upper(), value_text(debugger.course, name, value, LAYOUT[name][1]), name)
    if name in _USUAL_SEGMENTS:
        row = row._replace(address=linear(getattr(regs, _USUAL_SEGMENTS[name]), value))
    if name in ("ax", "bx", "cx", "dx"):
        high, low = f"{name[0]}h", f"{name[0]}l"
        row = row._replace(parts=partial(registers, names=(high, low)))
        if meaning := debugger.course.meaning(low, getattr(regs, low)):
            row = row._replace(value=f"{row.value} ({low.upper()}: {meaning})")
    return row


def flags(debugger: Debugger) -> list[VariableRow]:
    values = {name: debugger.regs.value_of(name) for name in _FLAG_MEANINGS}
    return [VariableRow(name.upper(), f"{bit} ({_FLAG_MEANINGS[name][bit]})", name) for name, bit in values.items()]


def variables(debugger: Debugger) -> list[VariableRow]:
    return [variable_row(debugger, variable) for variable in debugger.variable_table.read(debugger.machine.memory)]


def variable_row(debugger: Debugger, variable: VariableState) -> VariableRow:
    """Return the row of a variable. An array's unfolds into its items."""
    if variable.count == 1:
        return _item(debugger, variable, next(variable.items()), variable.name)
    pointer = _pointer(debugger, variable)
    return VariableRow(variable.name, summary(variable), pointer, False, variable.address, variable.declaration)


def _item(debugger: Debugger, variable: VariableState, item: Item, name: str) -> VariableRow:
    """Return the row of one number of a variable."""
    text = item_readings(variable, item)
    if isinstance(item.value, float) or item.size not in SIZE_NAMES:
        return VariableRow(name, text, is_editable=False, address=item.address)
    if item.size <= 2 and (meaning := debugger.course.meaning(item.address, item.value % 256**item.size)):
        text += f" ({meaning})"
    offset = item.address - variable.address
    expression = f"{SIZE_NAMES[item.size]} [{_pointer(debugger, variable)}{f'+{offset}' if offset else ''}]"
    return VariableRow(name, text, expression, address=item.address)


def _pointer(debugger: Debugger, variable: VariableState) -> str:
    """Return an expression for a variable's address. Its name will not do if another module has the same."""
    label = variable.declaration.label
    return label.name if debugger.source_map.labels.get(label.name) == label else f"{label.segment}:{label.offset}"


def stack(debugger: Debugger) -> list[VariableRow]:
    regs, rows = debugger.regs, []
    for slot in stack_slots(debugger.machine, _STACK_WORDS):
        text = number_text(slot.value, 2, signed=True) if slot.is_data else f"0x{slot.value:04X}"
        text += f" ({slot.meaning})" if slot.meaning else ""
        name, expression = f"[sp+{slot.offset - regs.sp}]", f"word [0x{regs.ss:04X}:0x{slot.offset:04X}]"
        rows.append(VariableRow(name, text, expression, address=linear(regs.ss, slot.offset)))
    return rows


def next_instruction(debugger: Debugger) -> list[VariableRow]:
    """Return one row, whose name is the next instruction and whose value is what that will do."""
    instruction = instruction_at(debugger.machine, debugger.regs.pc)
    return [VariableRow(str(instruction), preview(debugger.history).text, is_editable=False)]
