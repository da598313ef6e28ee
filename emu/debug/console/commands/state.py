"""Commands that change the program's state, or the console's."""

import re
from pathlib import Path

from emu.check.rules import Level
from emu.debug.calls import CallEffects, Unfinished
from emu.debug.console.command_table import command
from emu.debug.console.debug_console import DebugConsole
from emu.debug.stop_reasons import describe_unfinished
from emu.debug.value_formats import value_text
from emu.errors import UserError
from emu.toolchain.source import read_lines

_MAX_SHOWN_CHANGES = 10


def _split_assignment(text: str) -> tuple[str, str]:
    target, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"expected TARGET=VALUE, such as al=1 or byte [si]=0, and not `{text}`")
    return target, value


@command("set", "TARGET = EXPR")
def set_(console: DebugConsole, text: str) -> None:
    """Change a register, a flag or memory. `set checks` takes on, off or all.

    set al = EAST     set [_POS] = 81     set zf = 1
    Going back past this moment undoes the change.
    With `off`, no mistake stops the program. `all` checks every pass of every loop, which is slow.
    """
    if switch := re.fullmatch(r"checks?\s+(on|off|all)", text, re.I):
        console.debugger.set_checks(Level(switch[1].lower()))
        return
    console.debugger.assign(*_split_assignment(re.sub(r"^var(iable)?\s+", "", text)))


@command("keys", "SCRIPT")
def keys(console: DebugConsole, script: str) -> None:
    """Queue keys for the program, as --keys does: keys m3<up>"""
    if not script:
        raise UserError("usage: keys SCRIPT, such as keys m3<up>")
    quoted = re.fullmatch(r"""(['"])(.+)\1""", script)
    console.debugger.queue_keys(quoted[2] if quoted else script)


@command("use", "lib|asm NAME...")
def use(console: DebugConsole, text: str) -> None:
    """Run the library's version of a routine, or the program's. Alone, it lists who supplies each."""
    supplier, *names = text.lower().replace(",", " ").split() or [""]
    if text and (supplier not in ("lib", "asm") or not names):
        raise UserError("usage: use lib NAME, or use asm NAME")
    for name, is_library in console.debugger.swap(names, to_library=supplier == "lib").items():
        console.say(f"{name}: {'library' if is_library else 'assembly'}")


@command("call", "ROUTINE [EXPR...] [REG=EXPR...]")
def call(console: DebugConsole, text: str) -> None:
    """Run one routine and show what it changed: call Adv al=EAST

    Values with no name are pushed first, in that order: call Sort table, 3
    With --assignment, arguments on the stack go by name or in order: call Sort array=table count=3
    As in gdb, memory stays changed and the registers are put back. Breakpoints are passed.
    """
    head, *inputs = re.split(r"[\s,]+(?=\$?\w+\s*=)", text)
    name, arguments = head, list[str]()
    if listed := re.fullmatch(r"([\w.]+)(?:\s*\((.*)\)|\s+([^\s+*/].*))", head.strip()):
        values = (listed[2] or listed[3] or "").strip()
        name, arguments = listed[1], values.split(",") if "," in values else values.split()
    result = console.debugger.call(name, map(_split_assignment, inputs), arguments)
    if isinstance(result, Unfinished):
        console.say(f"{describe_unfinished(console.debugger, result)}\n{name} did not return, so the call is undone.")
    else:
        _show_effects(console, name, result)


def _show_effects(console: DebugConsole, name: str, result: CallEffects) -> None:
    debugger = console.debugger
    console.say(f"{name} returned after {result.instructions:,} instructions.")
    for change in result.registers + result.variables[:_MAX_SHOWN_CHANGES]:
        subject = change.subject
        title = subject.upper() if isinstance(subject, str) else f"[{debugger.source_map.name(subject)}]"
        old, new = (value_text(debugger.course, subject, value, change.size) for value in (change.old, change.new))
        console.say(f"  {title}: {old} -> {new}")
    if len(result.variables) > _MAX_SHOWN_CHANGES:
        console.say(f"  and {len(result.variables) - _MAX_SHOWN_CHANGES:,} more places in memory")
    if result.drew:
        console.say("  It drew on the screen; see `screen`.")
    for breach in result.breaches:
        console.say(f"{breach.message}.", "bold red")


@command("source", "FILE")
def source(console: DebugConsole, name: str) -> None:
    """Run the commands in a file."""
    if not name:
        raise UserError("usage: source FILE")
    console.run_script(read_lines(Path(name)))


@command("quit q exit")
def quit_(console: DebugConsole, _: str) -> None:
    """Leave the debugger."""
    console.done = True
