"""The machine's state as styled text: the pieces of the screen that is shown at each stop."""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from emu.debug.console.panes import CHANGED, CURRENT, MARK, QUIET, RULE, beside, fit, rule
from emu.debug.console.variable_views import variable_panel
from emu.debug.debugger import Debugger
from emu.debug.disassembly import code_at, disassemble, segment_of
from emu.debug.preview import preview
from emu.debug.stack_layout import stack_slots
from emu.display.cells import coloured_rows
from emu.errors import printable
from emu.pc.interrupts import FIRST_IRQ_VECTOR
from emu.pc.video.frame import Frame
from emu.reference.services import interrupts
from emu.replay.backtrace import backtrace, call_chain, own_place
from emu.syntax.lexer import TokenKind, tokenize
from emu.variables.text import number_text
from emu.x86.addresses import linear
from emu.x86.flow import will_jump
from emu.x86.format import InstructionText
from emu.x86.registers import FLAGS, GENERAL, Registers

_GENERAL = (*GENERAL, "sp")
_POINTERS = ("cs", "ip", "ds", "es", "ss")
_RULES = 2  # above the source and the instructions
_REGISTER_WIDTH, _WIDE_REGISTER_WIDTH = 10, 15  # the wide one holds `40320 (-25216)`
_BYTES_WIDTH, _PURPOSE_WIDTH = 18, 32
_FIRST_ROM_SEGMENT = 0xC000
_UNSERVED_VECTORS = {0x1B: "Ctrl-Break", 0x23: "Ctrl-C"}  # the reference has no entry for these


class Moment(NamedTuple):
    """The registers and memory at an earlier stop, kept so that a view can mark what has changed since."""

    regs: Registers
    memory: bytes

    @classmethod
    def of(cls, debugger: Debugger) -> "Moment":
        return cls(debugger.regs.copy(), bytes(debugger.machine.memory))


def picture(frame: Frame, columns: int, rows: int) -> list[Text]:
    """Return a screen's picture, drawn with coloured characters."""
    return [
        Text.assemble(*((text, f"#{ink} on #{paper}") for text, ink, paper in row))
        for row in coloured_rows(frame, columns, rows)
    ]


def source(debugger: Debugger, file: Path, first: int, count: int) -> list[Text]:
    """Return some lines of a file, with marks for the present line and for breakpoints."""
    source_map = debugger.source_map
    current = source_map.line_at(own_place(debugger.machine))
    marked = [source_map.line_at(address) for point in debugger.points for address in point.addresses]
    rows = []
    for number, text in enumerate(source_map.sources[file][first - 1 : first - 1 + count], first):
        is_current = bool(current and (current.file, current.number) == (file, number))
        has_point = any(line and (line.file, line.number) == (file, number) for line in marked)
        shown = printable(text.expandtabs().rstrip())
        end = next((token.column for token in tokenize(shown) if token.kind is TokenKind.COMMENT), len(shown))
        margin = Text.assemble(("*" if has_point else " ", "red"), ("=>" if is_current else "  ", CURRENT))
        body = (shown[:end], CURRENT if is_current else ""), (shown[end:], QUIET)
        rows.append(Text.assemble(margin, (f"{number:4} ", QUIET), *body))
    return rows


def instructions(
    debugger: Debugger, code: Iterable[InstructionText], named: bool = False, with_bytes: bool = False
) -> list[Text]:
    """Return a row for each instruction. `named` adds the name of its address, and `with_bytes` its machine code."""
    return [_instruction(debugger, decoded, named, with_bytes) for decoded in code]


def _instruction(debugger: Debugger, decoded: InstructionText, named: bool, with_bytes: bool) -> Text:
    machine, is_current = debugger.machine, decoded.address == debugger.regs.pc
    offset = decoded.address - linear(segment_of(machine, decoded.address))
    name = f"{debugger.source_map.name(decoded.address):<22} " if named else ""
    if with_bytes:
        code = code_at(machine, decoded.address, decoded.size)
        name += f"{code.hex(' ').upper():<{_BYTES_WIDTH}} "
    taken = will_jump(decoded.mnemonic, debugger.regs) if is_current else None
    return Text.assemble(
        ("=> " if is_current else "   ", CURRENT),
        (f"{offset:04X}  {name}", QUIET),
        (f"{decoded.mnemonic:<5} {decoded.operands}".rstrip(), CURRENT if is_current else ""),
        ({True: "  (taken)", False: "  (not taken)", None: ""}[taken], CHANGED),
    )


def _decimal(name: str, value: int, room: int) -> str:
    """Return a register in decimal: with its negative reading too if that fits, or else in the likelier one."""
    both = str(value) if name in ("bp", "sp") else number_text(value, 2)
    choices = both, f"{value}/{value - 0x10000}", str(value - 0x10000 if value >= 0xF000 else value)
    return next(choice for choice in choices if len(choice) <= room)


def registers(debugger: Debugger, before: Registers, width: int) -> list[Text]:
    """Return the rows of registers and flags. Those that differ from `before` stand out."""
    regs, course = debugger.regs, debugger.course
    room = (_WIDE_REGISTER_WIDTH if width >= len(_GENERAL) * _WIDE_REGISTER_WIDTH else _REGISTER_WIDTH) - 1

    def shown(name: str, text: str) -> Text:
        changed = name != "ip" and getattr(regs, name) != getattr(before, name)
        return Text(text, CHANGED if changed else "")

    def flag(name: str, bit: int) -> Text:
        style = "" if regs.flags & bit else QUIET
        if (regs.flags ^ before.flags) & bit:
            style = CHANGED
        return Text(name.upper(), style) + ("=1" if regs.flags & bit else "=0")

    def meaningful(name: str, digits: str) -> list[Text]:
        meaning = course.meaning(name, getattr(regs, name))
        return [shown(name, f"{name.upper()}={digits} ({meaning})")] if meaning else []

    flags = [flag(name, bit) for name, bit in FLAGS.items()]
    pointers = [shown(name, f"{name.upper()}={getattr(regs, name):04X}") for name in _POINTERS]
    general = [shown(name, f"{name.upper()}=0x{getattr(regs, name):04X}".rjust(room)) for name in _GENERAL]
    decimal = [shown(name, _decimal(name, getattr(regs, name), room).rjust(room)) for name in _GENERAL]
    meanings = [*meaningful("al", str(regs.al)), *meaningful("di", f"0x{regs.di:04X}")]
    meanings += meaningful("si", f"0x{regs.si:04X}")
    if len(Text(" ").join(meanings)) > width:
        meanings.pop()
    fits_one_row = len(Text(" ").join(pointers + flags)) <= width
    rows = [general, decimal, *([pointers + flags] if fits_one_row else [pointers, flags]), meanings]
    return [Text(" ").join(row) for row in rows if row]


def stack(debugger: Debugger, count: int) -> list[Text]:
    """Return a row for each of the top words of the stack."""
    rows = [
        Text.assemble(
            ("BP→" if slot.offset == debugger.regs.bp else "   ", MARK),
            (f"{slot.offset:04X} ", QUIET),
            f"{slot.value:04X} ",
            (printable(slot.meaning), "cyan"),
            f" = {number_text(slot.value, 2)}" if slot.is_data else "",
        )
        for slot in stack_slots(debugger.machine, count)
    ]
    return rows or [Text("(empty)", QUIET)]


def vectors(debugger: Debugger) -> list[Text]:
    """Return a row for each interrupt vector that the program has changed."""
    machine, source_map, rows = debugger.machine, debugger.source_map, []
    for number in filter(machine.vectors.hooked, range(256)):
        segment, offset = machine.vectors.target(number)
        if segment >= _FIRST_ROM_SEGMENT:  # the BIOS keeps its fonts' addresses in vectors
            continue
        line = source_map.line_at(linear(segment, offset))
        handler = f"{source_map.name(linear(segment, offset))} at {line}" if line else ""
        is_irq = FIRST_IRQ_VECTOR <= number < FIRST_IRQ_VECTOR + 8
        if is_irq and machine.pic.mask >> number - FIRST_IRQ_VECTOR & 1:
            handler += " (masked at port 21h)"
        purpose = interrupts()[number].title if number in interrupts() else _UNSERVED_VECTORS.get(number, "")
        rows.append(
            Text(printable(f"INT {number:02X}h  {purpose:<{_PURPOSE_WIDTH}} {segment:04X}:{offset:04X}  {handler}"))
        )
    return rows or [Text("The program has hooked no interrupt.")]


def _side_panel(debugger: Debugger, before: Moment, used: list[int], width: int, rows: int) -> tuple[list[Text], int]:
    """Return the pane beside the source, and its width. It is the course's picture, or else the variables."""
    columns = min(max(24, width - 80), 80)
    if diagram := debugger.course.diagram():
        title, frame = diagram.draw(columns, rows)
        return [rule(title, columns), *picture(frame, columns, rows)], columns
    columns = min(width * 9 // 20, 80)
    variables = variable_panel(debugger, before.memory, used, columns, rows)
    return [rule("variables", columns), *variables] if variables else [], columns


def context(debugger: Debugger, before: Moment, width: int, height: int, dump: Sequence[Text] = ()) -> list[Text]:
    """Return the view that each stop shows, in `width` by `height`. `dump` is the memory pane's rows, if it is open."""
    machine, source_map = debugger.machine, debugger.source_map
    place, (prediction, used) = own_place(machine), preview(debugger.history)
    below = [*dump, rule("registers", width), *registers(debugger, before.regs, width)]
    if len(frames := backtrace(machine)) > 1:
        below.append(Text.assemble(("calls ", RULE), call_chain(frames)))
    if prediction:
        below.append(Text.assemble(("next  ", RULE), printable(prediction)))
    line = source_map.line_at(place)
    room = max(6, height - _RULES - len(below))
    code_rows = min(max(3, room * 2 // 5), 12) if line else room
    source_rows = min(room - code_rows, 30)
    rows: list[Text] = []
    if line:
        first = max(1, min(line.number - source_rows // 2, len(source_map.sources[line.file]) - source_rows + 1))
        right, columns = _side_panel(debugger, before, used, width, source_rows)
        heading = rule(printable(str(line)), width - columns - 1 if right else width)
        rows += beside([heading, *source(debugger, line.file, first, source_rows)], right, width, columns)
    following: Iterable[InstructionText] = islice(disassemble(machine, place), code_rows)
    if source_map.is_code(place):  # the variables that come after it are no instructions
        following = takewhile(lambda one: source_map.is_code(one.address), following)
    title = source_map.name(place) or f"{machine.regs.cs:04X}:{machine.regs.ip:04X}"
    columns = min(width * 9 // 20, 80)
    right = [rule("stack", columns), *stack(debugger, code_rows)]
    rows += beside([rule(title, width - columns - 1), *instructions(debugger, following)], right, width, columns)
    return [fit(row, width) for row in rows + below]
