"""Shows memory: in the formats of `x` and `display`, and as the hex and text pane of `dump`."""

import re
from itertools import islice

from rich.text import Text

from emu.debug.console import views
from emu.debug.console.panes import CHANGED, QUIET, rule
from emu.debug.debugger import Debugger
from emu.debug.disassembly import disassemble
from emu.debug.evaluator import element_size, far_address, linear_address
from emu.debug.guest_memory import cell_text, is_planar, read_number, stored_bytes
from emu.debug.value_formats import item_text
from emu.errors import UserError, printable
from emu.x86.addresses import SEGMENT_SIZE, linear

MAX_ITEMS = 65_536

_UNITS = {"b": 1, "h": 2, "w": 2, "l": 4}
_DUMP_ROWS, _MOST_DUMP_ROWS = 4, 32
_WIDE_DUMP = 77  # the columns that 16 bytes take


def is_memory_format(text: str) -> bool:
    """Return whether a text starts with a format that only `x` takes, such as `/4dw`."""
    return bool(re.match(r"/\w*[0-9sipbhwl]", text))


def memory_rows(debugger: Debugger, text: str) -> list[Text]:
    """Return the rows that `x` prints for `/NFU ADDRESS`."""
    machine = debugger.machine
    match = re.fullmatch(r"(?:/([0-9]{0,9})([xdutcsipbhwl]{0,2})(?:\s+|$))?([^/].*)", text, re.S)
    if not match:
        raise UserError("usage: x/NFU ADDRESS, such as x/8xb _MAZE; see `help x`")
    letters, expression = match[2] or "", debugger.evaluate(match[3])
    style = next((letter for letter in letters if letter not in _UNITS), "x")
    usual_segment = "cs" if style == "i" and not expression.pointer else "ds"
    address = linear_address(machine, expression.pointer or expression, usual_segment)
    natural = element_size(debugger.source_map, expression.label) if expression.label else expression.size
    size = 1 if style == "c" else next((_UNITS[letter] for letter in letters if letter in _UNITS), natural)
    count = min(int(match[1] or 1), MAX_ITEMS)
    if style == "i":
        return views.instructions(debugger, islice(disassemble(machine, address), count), named=True)
    if style == "p":
        return [_planes_row(debugger, at) for at in range(address, address + count)]
    if style == "s":
        string = re.split(rb"[$\0]", machine.memory[address : address + 1000])[0]
        return [Text(printable(repr(string.decode("cp437"))))]
    step, end = size * _items_per_row(style, size), min(address + count * size, len(machine.memory))
    rows = []
    for start in range(address, end, step):
        values = (read_number(machine, at, size) for at in range(start, min(start + step, end), size))
        items = (item_text(value, size, style) for value in values)
        rows.append(_row(debugger, start, " ".join(items)))
    return rows


def dump_rows(debugger: Debugger, text: str, before: bytes, width: int) -> list[Text]:
    """Return the memory pane for `ADDRESS[, ROWS]`. Bytes that differ from the memory `before` stand out."""
    machine, (where, count) = debugger.machine, _split_rows(text)
    expression = debugger.evaluate(where)
    segment, offset = far_address(machine, expression.pointer or expression)  # `[x]` stands for x, as it does in `x`
    per_row = 16 if width >= _WIDE_DUMP else 8
    rows = [rule(printable(f"memory at {where}"), width)]
    for index in range(count):
        start = (offset + index * per_row) % SEGMENT_SIZE
        addresses = [linear(segment, (start + column) % SEGMENT_SIZE) for column in range(per_row)]
        digits, characters = Text(), Text()
        for column, address in enumerate(addresses):
            byte = read_number(machine, address, 1)
            style = CHANGED if before[address] != machine.memory[address] else ""
            digits.append("  " if column % 8 == 0 else " ").append(f"{byte:02X}", style)
            characters.append(chr(byte) if 32 <= byte < 127 else ".", style)
        rows.append(Text.assemble((f"{segment:04X}:{start:04X}", QUIET), digits, "  ", characters))
    return rows


def _split_rows(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.*?)\s*,\s*([0-9]{1,9})", text)
    where, count = (match[1], int(match[2])) if match else (text, _DUMP_ROWS)
    if not 1 <= count <= _MOST_DUMP_ROWS:
        raise UserError(f"the pane has 1 to {_MOST_DUMP_ROWS} rows; `x` shows more")
    return where, count


def _planes_row(debugger: Debugger, address: int) -> Text:
    span = range(address, address + 1)
    if not is_planar(debugger.machine, span):
        raise UserError("there are planes only in modes 0Dh and 12h, from 0A000h:0 to 0A000h:0FFFFh")
    return _row(debugger, address, cell_text(stored_bytes(debugger.machine, span)))


def _row(debugger: Debugger, address: int, contents: str) -> Text:
    name = f"{debugger.source_map.name(address) or f'{address:05X}h'}:"
    return Text(printable(f"{name:<15} {contents}"))


def _items_per_row(style: str, size: int) -> int:
    if style == "c":
        return 32
    return 4 if style == "t" or size == 4 else 8
