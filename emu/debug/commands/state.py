"""Commands that change the program's state, or the console's."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from emu.cpu import little_endian
from emu.debug.breakpoints import locate
from emu.debug.commands.table import command
from emu.debug.contracts import find_breach
from emu.debug.expressions import FLAGS, Expression, element_size, linear_address, read
from emu.debug.reasons import describe
from emu.debug.values import value_text
from emu.errors import UserError
from emu.machine import Snapshot
from emu.pc.keys import parse_script
from emu.pc.video import GRAPHICS_MEMORY, TEXT_MEMORY, TEXT_MEMORY_SIZE
from emu.toolchain.source import read_lines

if TYPE_CHECKING:
    from emu.debug.console import Console

_SHOWN_REGISTERS = ("al", "ah", "bx", "cx", "dx", "si", "di", "bp", "ds", "es")
_MAX_SHOWN_CHANGES = 10
_VIDEO_END = TEXT_MEMORY + TEXT_MEMORY_SIZE


def _assignment(console: Console, text: str) -> tuple[Expression, int]:
    target_text, equals, value_text = text.partition("=")
    if not equals:
        raise UserError(f"expected TARGET=VALUE, such as al=1 or byte [si]=0, and not `{text}`")
    machine, target, value = (
        console.debugger.machine,
        console.evaluate(target_text),
        console.evaluate(value_text).value(),
    )
    is_variable = target.label and not machine.program.source_map.is_code(target.label.address)
    if target.label and is_variable and not target.address:  # `set _POS = 81` can mean only its contents
        address = linear_address(machine, target)
        target = target._replace(address=lambda: address, size=element_size(machine.program.source_map, target.label))
    if not (target.register or target.address):
        raise UserError(f"`{target_text.strip()}` is not a register, a flag or memory")
    if not -(256**target.size) // 2 <= value < 256**target.size:
        raise UserError(f"{value} does not fit in {target_text.strip()}")
    return target, value


def _assign(console: Console, target: Expression, value: int) -> None:
    machine = console.debugger.machine
    if target.address:
        machine.cpu.write(target.address(), little_endian(value, target.size))
    elif target.register in FLAGS:
        machine.regs.set_flag(FLAGS[target.register], bool(value))
    else:
        setattr(machine.regs, target.register, value)


@command("set", "TARGET = EXPR")
def set_(console: Console, text: str) -> None:
    """Change a register, a flag or memory. `set checks off` turns off the contract checks.

    set al = EAST     set [_POS] = 81     set zf = 1
    Going back past this moment undoes the change.
    """
    if switch := re.fullmatch(r"checks?\s+(on|off)", text, re.I):
        console.debugger.checking = switch[1].lower() == "on"
        return
    target, value = _assignment(console, re.sub(r"^var(iable)?\s+", "", text))
    _assign(console, target, value)
    console.debugger.record_change(to_registers=bool(target.register))


@command("keys", "SCRIPT")
def keys(console: Console, script: str) -> None:
    """Queue keys for the program, as --keys does: keys m3<up>"""
    if not script:
        raise UserError("usage: keys SCRIPT, such as keys m3<up>")
    quoted = re.fullmatch(r"""(['"])(.+)\1""", script)
    console.debugger.machine.typist.add(parse_script(quoted[2] if quoted else script))
    console.debugger.history.record_change()


@command("call", "ROUTINE [REG=EXPR...]")
def call(console: Console, text: str) -> None:
    """Run one routine and show what it changed: call Adv al=EAST

    As in gdb, memory stays changed and the registers are put back. Breakpoints are passed.
    """
    debugger = console.debugger
    machine, regs = debugger.machine, debugger.regs
    name, *inputs = re.split(r"[\s,]+(?=\$?\w+\s*=)", text)
    address, assignments = locate(machine, name)[0], [_assignment(console, one) for one in inputs]
    if not 0 <= address - regs.cs * 16 < 0x10000 or machine.process.exit_code is not None:
        raise UserError(f"{name} cannot be called from here; `restart` first")

    original, snapshot = regs.copy(), machine.save()
    debugger.course.prepare_call(address)
    for assignment in assignments:
        _assign(console, *assignment)
    regs.sp -= 2
    machine.cpu.set_word(regs.stack_top, regs.ip)
    regs.ip = address - regs.cs * 16
    debugger.record_change()
    before = machine.save()
    halt = debugger.resume({original.pc: lambda: regs.sp >= original.sp}, unhindered=True)
    if halt:
        console.say(f"{describe(debugger, halt)}\n{name} did not return, so the call is undone.")
        machine.restore(snapshot)
    else:
        _show_changes(console, name, address, before)
        regs.load(original)
    debugger.record_change()


def _show_changes(console: Console, name: str, address: int, before: Snapshot) -> None:
    debugger, old_regs, old_memory = console.debugger, before.cpu.regs, b"".join(before.cpu.chunks)
    machine, source_map = debugger.machine, debugger.source_map
    console.say(f"{name} returned after {debugger.tick - before.cpu.ticks:,} instructions.")

    def show(title: str, subject: str | int, old: int, new: int, size: int) -> None:
        console.say(
            f"  {title}: {value_text(debugger, subject, old, size)} -> {value_text(debugger, subject, new, size)}"
        )

    for register in _SHOWN_REGISTERS:
        old, new = getattr(old_regs, register), getattr(machine.regs, register)
        if old != new:
            show(register.upper(), register, old, new, 1 if register in ("al", "ah") else 2)
    stack = range(machine.program.stack[0] * 16, old_regs.stack_top + 2)
    variables = (line for line in source_map.lines if line.is_data and line.address not in stack)
    changed = [at for line in variables for at in range(line.address, line.end) if machine.memory[at] != old_memory[at]]
    elements = {}
    for at in changed:
        label = source_map.label_before(at)
        size = element_size(source_map, label) if label else 1
        elements[at - (at - label.address) % size if label else at] = size
    for at, size in list(elements.items())[:_MAX_SHOWN_CHANGES]:
        show(
            f"[{source_map.name(at)}]",
            at,
            int.from_bytes(old_memory[at : at + size], "little"),
            read(machine, at, size),
            size,
        )
    if len(elements) > _MAX_SHOWN_CHANGES:
        console.say(f"  and {len(elements) - _MAX_SHOWN_CHANGES} more places in memory")
    if machine.memory[GRAPHICS_MEMORY:_VIDEO_END] != old_memory[GRAPHICS_MEMORY:_VIDEO_END]:
        console.say("  It drew on the screen; see `screen`.")
    for contract in debugger.course.contracts():
        if contract.address == address and (breach := find_breach(contract, old_regs, machine.regs)):
            console.say(breach.describe(""), "bold red")


@command("source", "FILE")
def source(console: Console, name: str) -> None:
    """Run the commands in a file."""
    if not name:
        raise UserError("usage: source FILE")
    console.run_script(read_lines(Path(name)))


@command("quit q exit")
def quit_(console: Console, _: str) -> None:
    """Leave the debugger."""
    console.done = True
