"""Works out whether a program has shown anything, and describes its final state if it has not."""

from itertools import islice
from textwrap import fill

from emu.errors import printable
from emu.pc.charset import output_text
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.variables import VariableTable
from emu.variables.text import number_text, summary
from emu.x86.decode import Immediate, Instruction, Register
from emu.x86.flow import straight_line

_REGISTERS = (("ax", "bx", "cx", "dx"), ("si", "di", "bp", "sp"))
_WIDTH = 80
_LONGEST_VALUE = 1000  # characters
_MOST_VARIABLES = 500
_LONGEST_EXIT = 6  # bytes, of two moves and the `int 21h`


def has_drawn(machine: Machine) -> bool:
    """Return whether the screen holds more than what was printed through DOS, which outlasts the window."""
    frame = machine.video.frame()
    if frame.graphics:
        return any(frame.data)
    printed = output_text(machine.console.transcript())
    has_paper = any(attribute >> 4 for attribute in set(frame.data[1::2]))
    return has_paper or any(row.rstrip() not in printed for row in frame.text())


def shows_nothing(machine: Machine) -> bool:
    """Return whether a program has given no sign of its result: no text, picture, sound, file or resident."""
    leaves_something = machine.prompt.is_showing or any(machine.drive.written_files())  # a resident, or files
    has_printed = any(machine.console.written.values()) or machine.speaker.was_used
    has_printed = has_printed or any(port.output for port in (*machine.serial_ports, machine.printer))
    return not (has_printed or leaves_something or machine.video.has_erased or has_drawn(machine))


def final_state(history: History) -> str:
    """Describe the variables and registers that a program ended with."""
    machine = history.machine
    variables = VariableTable(machine.program).read(machine.memory)
    indent = min(max((len(variable.name) for variable in variables), default=0), 20) + 2
    lines = [f"The program showed nothing. It ended with {'these variables and' if variables else 'these'} registers:"]
    for variable in variables[:_MOST_VARIABLES]:
        name, text = f"  {variable.name} ".ljust(indent + 2), summary(variable, _LONGEST_VALUE)
        if not variable.declaration.is_text:
            text = fill(text, _WIDTH, initial_indent=name, subsequent_indent=" " * (indent + 3))[len(name) :]
        lines.append(name + text)
    if len(variables) > _MOST_VARIABLES:
        lines.append(f"  and {len(variables) - _MOST_VARIABLES:,} more, which --json lists")
    for names in _REGISTERS:
        lines.append("  " + "  ".join(_register_text(name, machine.regs.value_of(name)) for name in names))
    if (ax := _ax_before_exit(history)) is not None:
        lines.append(f"  Before it was set for the exit, {_register_text('ax', ax)}")
    return printable("\n".join(lines))


def _register_text(name: str, value: int) -> str:
    return f"{name.upper()}=0x{value:04X} = {value if name in ('bp', 'sp') else number_text(value, 2)}"


def _ax_before_exit(history: History) -> int | None:
    """Return AX as it was before `mov ax, 4C00h` or `mov ah, 4Ch`, since the answer is often there."""
    tick = tick_before_exit(history)
    if tick >= history.machine.cpu.ticks - 1:
        return None
    with history.excursion():
        history.go_to(tick)
        return int(history.machine.regs.ax)


def tick_before_exit(history: History) -> int:
    """Return the moment before a program that has exited set up its exit call, as with `mov ax, 4C00h`."""
    machine, end = history.machine, history.machine.cpu.ticks
    with history.excursion():
        for tick in range(max(history.start, end - 3), end - 1):
            history.go_to(tick)
            if _only_exits(machine, count=end - tick):
                return tick
    return max(history.start, end - 1)


def _only_exits(machine: Machine, count: int) -> bool:
    """Return whether the next `count` instructions do nothing but set up DOS's exit call, and make it."""
    code = list(islice(straight_line(machine.memory, machine.regs.pc, machine.regs.pc + _LONGEST_EXIT), count))
    match [_part_in_exit(instruction) for instruction in code]:
        case ["ax" | "ah", "int"] | ["ah", "al", "int"]:
            return True
        case ["al", "ah", "int"]:  # where other code jumps in between the two, AL is a result and no exit code
            return not machine.program.source_map.labels_within(range(code[1].address, code[1].end))
    return False


def _part_in_exit(instruction: Instruction) -> str:
    """Return the register that an instruction sets for the exit call, "int" for the call itself, or else ""."""
    match instruction.mnemonic, *instruction.operands:
        case "mov", Register("ax"), Immediate(value) if value >> 8 == 0x4C:
            return "ax"
        case "mov", Register("ah"), Immediate(0x4C | 0x00):
            return "ah"
        case ("mov", Register("al"), Immediate()) | ("xor", Register("al"), Register("al")):
            return "al"
        case "int", Immediate(0x21):
            return "int"
    return ""
