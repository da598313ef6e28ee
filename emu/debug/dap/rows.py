"""What the editor's Variables view lists: registers, flags, the program's variables and the stack."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from emu.debug.debugger import Debugger
from emu.debug.disassembly import disassemble
from emu.debug.preview import preview
from emu.debug.stack_layout import StackSlot, stack_slots
from emu.debug.value_formats import value_text
from emu.variables import Item, VariableState
from emu.variables.contents import read_variable
from emu.variables.text import number_text, radix_text, summary
from emu.x86.addresses import linear
from emu.x86.registers import FLAGS, LAYOUT, SEGMENTS

_REGISTERS = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "cs", "ds", "es", "ss")
_USUAL_SEGMENTS = {"bx": "ds", "dx": "ds", "si": "ds", "di": "ds", "bp": "ss", "sp": "ss", "ip": "cs"}
_STACK_WORDS = 64
_SIZE_WORDS = {1: "byte", 2: "word", 4: "dword"}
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
    name: str
    value: str
    expression: str = ""  # that stands for it in a watch, a data breakpoint or an assignment
    is_editable: bool = True
    address: int | None = None  # for the memory view
    parts: "Rows | None" = None
    length: int = 0  # of an array, whose items the editor pages through


Rows = Callable[[int], Iterator[VariableRow]]  # from the row of this index on


def registers(debugger: Debugger, names: tuple[str, ...] = _REGISTERS) -> Rows:
    return lambda first: (_register(debugger, name) for name in names[first:])


def _register(debugger: Debugger, name: str) -> VariableRow:
    regs = debugger.regs
    value = getattr(regs, name)
    if name in SEGMENTS:
        return VariableRow(name.upper(), f"0x{value:04X}", name, address=linear(value))
    row = VariableRow(name.upper(), value_text(debugger.course, name, value, LAYOUT[name][1]), name)
    if name in _USUAL_SEGMENTS:
        row = row._replace(address=linear(getattr(regs, _USUAL_SEGMENTS[name]), value))
    if name in ("ax", "bx", "cx", "dx"):
        high, low = f"{name[0]}h", f"{name[0]}l"
        row = row._replace(parts=registers(debugger, (high, low)))
        if meaning := debugger.course.meaning(low, getattr(regs, low)):
            row = row._replace(value=f"{row.value} ({low.upper()}: {meaning})")
    return row


def flags(debugger: Debugger) -> Rows:
    def row(name: str) -> VariableRow:
        value = int(bool(debugger.regs.flags & FLAGS[name]))
        return VariableRow(name.upper(), f"{value} ({_FLAG_MEANINGS[name][value]})", name)

    return lambda first: map(row, list(_FLAG_MEANINGS)[first:])


def variables(debugger: Debugger) -> Rows:
    return lambda first: (
        variable_row(debugger, variable) for variable in debugger.variable_table.read(debugger.machine.memory)[first:]
    )


def variable_row(debugger: Debugger, variable: VariableState) -> VariableRow:
    if variable.count == 1:
        item = next(variable.items())
        row = _item(debugger, variable, item, variable.name)
        return row._replace(value=_with_meaning(debugger, item, summary(variable)))

    def items(first: int) -> Iterator[VariableRow]:
        now = read_variable(variable.declaration, debugger.machine.memory)  # an item may have been set since
        for index, item in enumerate(now.items(first), first):
            yield _item(debugger, now, item, f"[{index}] {item.field}".strip())

    return VariableRow(
        variable.name, summary(variable), _pointer(debugger, variable), False, variable.address, items, variable.count
    )


def _item(debugger: Debugger, variable: VariableState, item: Item, name: str) -> VariableRow:
    if isinstance(item.value, float) or item.size not in _SIZE_WORDS:
        return VariableRow(name, str(item.value), is_editable=False, address=item.address)
    text = number_text(item.value, item.size, variable.signed)
    if variable.declaration.radix != 10 and not variable.declaration.is_text:
        text = f"{radix_text(item.value, item.size, variable.declaration.radix)} = {text}"
    if variable.declaration.is_text and 32 <= item.value < 127:
        text += f" {chr(item.value)!r}"
    offset = item.address - variable.address
    expression = f"{_SIZE_WORDS[item.size]} [{_pointer(debugger, variable)}{f'+{offset}' if offset else ''}]"
    return VariableRow(name, _with_meaning(debugger, item, text), expression, address=item.address)


def _with_meaning(debugger: Debugger, item: Item, text: str) -> str:
    meaning = debugger.course.meaning(item.address, int(item.value) % 256**item.size) if item.size <= 2 else ""
    return f"{text} ({meaning})" if meaning else text


def _pointer(debugger: Debugger, variable: VariableState) -> str:
    """Return an expression for a variable's address. Its name will not do if another module has the same."""
    label = variable.declaration.label
    return label.name if debugger.source_map.labels.get(label.name) == label else f"{label.segment}:{label.offset}"


def stack(debugger: Debugger) -> Rows:
    def row(slot: StackSlot) -> VariableRow:
        segment = debugger.regs.ss
        text = number_text(slot.value, 2, signed=True) if slot.is_data else f"0x{slot.value:04X}"
        expression = f"word [0x{segment:04X}:0x{slot.offset:04X}]"
        name = f"[sp+{slot.offset - debugger.regs.sp}]"
        return VariableRow(
            name, f"{text} ({slot.meaning})" if slot.meaning else text, expression, address=linear(segment, slot.offset)
        )

    return lambda first: map(row, stack_slots(debugger.machine, _STACK_WORDS)[first:])


def next_instruction(debugger: Debugger) -> Rows:
    def row() -> VariableRow:
        instruction = next(disassemble(debugger.machine, debugger.regs.pc))
        return VariableRow(
            f"{instruction.mnemonic} {instruction.operands}".strip(), preview(debugger.history).text, is_editable=False
        )

    return lambda first: iter([row()][first:])
