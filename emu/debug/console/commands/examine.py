"""Commands that look and change nothing."""

import re
from itertools import islice, takewhile

from emu.debug.console import views
from emu.debug.console.command_table import command
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.memory_views import dump_rows, memory_rows
from emu.debug.disassembly import disassemble
from emu.errors import UserError, counted
from emu.replay.backtrace import own_place

_LIST_LINES = 15
_MOST_INSTRUCTIONS = 500
_BYTES_WITHOUT_SOURCE = 48  # to disassemble, where no label says how far


@command("print p", "EXPR")
def print_(console: DebugConsole, text: str) -> None:
    """Show a value in hex and decimal. Expressions are NASM's.

    print di / 80     print byte [_MAZE+di]     print [es:0]     print/t al
    A label is its address, and [label] its contents.
    """
    console.say(console.value_of(text))


@command("display", "[/NFU] EXPR")
def display(console: DebugConsole, text: str) -> None:
    """Show a value at each stop, or memory as `x` does.

    display ax     display/t al     display array
    display/10dw si     display/s si     display/3i $
    """
    number = max(console.displays, default=0) + 1
    console.show(console.display_rows(number, text))
    console.displays[number] = text


@command("undisplay", "[N...]")
def undisplay(console: DebugConsole, numbers: str) -> None:
    """Stop showing these values, or all of them."""
    kept = {number: text for number, text in console.displays.items() if numbers and str(number) not in numbers.split()}
    if numbers and kept == console.displays:
        raise UserError(f"there is no display {numbers}")
    console.displays = kept


@command("x", "[/NFU] ADDRESS")
def examine(console: DebugConsole, text: str) -> None:
    """Show memory: N items in format F, of unit U.

    F is x (hex), d (signed), u (unsigned), t (binary), c (characters),
    s (string), i (instructions) or p (planes and pixels, in a 16-colour mode).
    U is b (byte), w (word) or l (dword).
    x/4dw Movement     x/16xb 0B800h:0     x/8xw sp
    """
    console.show(memory_rows(console.debugger, text))


@command("dump", "[ADDRESS[, ROWS] | off]")
def dump(console: DebugConsole, text: str) -> None:
    """Keep a pane of memory in view at each stop, in hex and as text.

    dump array     dump ds:100h, 8     dump es:di     dump off
    The address is worked out again at each stop, so `dump si` follows SI.
    Alone, it starts at the first variable.
    """
    if text.lower() == "off":
        console.dump = ""
        return
    debugger = console.debugger
    first = next((declaration.label for declaration in debugger.variable_table.declarations), None)
    text = text or console.dump or (first.name if first else "ds:0")
    console.show(dump_rows(debugger, text, console.previous_stop.memory, console.width))
    console.dump = text


@command("list l", "[PLACE | FIRST,LAST]", repeats=True)
def list_(console: DebugConsole, place: str) -> None:
    """Show the source around a place, or carry on from the last listing."""
    debugger = console.debugger
    if lines := re.fullmatch(r"([0-9]{1,9})\s*,\s*([0-9]{1,9})", place):
        first, last = max(1, int(lines[1])), int(lines[2])
        here = debugger.source_map.line_at(own_place(debugger.machine))
        file = console.listed[0] if console.listed else here and here.file
        console.show(views.source(debugger, file, first, max(0, last - first + 1)) if file else [])
        return
    if place or not console.listed:
        line = debugger.source_map.line_at(debugger.locate(place)[0] if place else own_place(debugger.machine))
        if not line:
            raise UserError("there is no source for that; try `disassemble`")
        console.listed = line.file, max(1, line.number - _LIST_LINES // 2)
    file, first = console.listed
    console.show(views.source(debugger, file, first, _LIST_LINES))
    console.listed = file, first + _LIST_LINES


@command("disassemble disas", "[/r] [PLACE]")
def disassemble_(console: DebugConsole, text: str) -> None:
    """Show the instructions of a routine, and with /r their bytes."""
    debugger, source_map = console.debugger, console.debugger.source_map
    option, _, rest = text.partition(" ")
    with_bytes = option.startswith("/")
    if with_bytes and option not in ("/r", "/b"):
        raise UserError("the only option is /r, which shows the bytes")
    place = rest.strip() if with_bytes else text
    address = debugger.locate(place)[0] if place else own_place(debugger.machine)
    label = source_map.label_before(address, local=False)
    extent = range(address, address + _BYTES_WITHOUT_SOURCE)
    if label and source_map.line_at(address):
        extent = source_map.extent(label)
    start = address if place else extent.start
    code = takewhile(lambda one: one.address < extent.stop, disassemble(debugger.machine, start))
    console.show(views.instructions(debugger, islice(code, _MOST_INSTRUCTIONS), named=True, with_bytes=with_bytes))


@command("who", "REGISTER|ADDRESS")
def who(console: DebugConsole, subject: str) -> None:
    """Name the line that last wrote a register, a flag or memory.

    who bx     who _POS     who byte [_MAZE+di]
    """
    debugger, start = console.debugger, console.debugger.history.start
    writer = debugger.who(subject)
    if not writer:
        since = f"in the last {debugger.tick - start:,} instructions" if start else "since the program started"
        console.say(f"Nothing has written {subject} {since}.")
        return
    ago = f"{counted(debugger.tick - writer.tick, 'instruction')} ago"
    if writer.routine is None:
        console.say(f"{subject} was last changed from this console, {ago}.")
    else:
        place = debugger.source_map.place(writer.address)
        console.say(f"{subject} was last written by {writer.routine} at {place}, {ago}.")
        if line := debugger.source_map.line_at(writer.address):
            console.show(views.source(debugger, line.file, line.number, 1))


@command("screen")
def screen(console: DebugConsole, _: str) -> None:
    """Show the program's screen."""
    console.show_frame(console.debugger.machine.video.frame())


@command("profile")
def profile_(console: DebugConsole, _: str) -> None:
    """Count the instructions and calls of each routine so far, and find the deepest stack."""
    debugger = console.debugger
    result, ticks = debugger.profile()
    console.say(f"{'routine':<24}{'calls':>10}{'instructions':>14}")
    for name in sorted(result.instructions | result.calls, key=lambda name: -result.instructions[name]):
        console.say(f"{name:<24}{result.calls[name]:>10,}{result.instructions[name]:>14,}")
    console.say(f"{'total':<34}{result.instructions.total():>14,}")
    depth = (debugger.machine.program.stack[1] - result.lowest_stack_pointer) % 0x10000
    extent = ""
    if ticks.stop < debugger.tick:
        cause = "Interrupted" if debugger.runner.request else "Stopped at the time limit"
        extent = f" {cause}: this covers only steps {ticks.start:,} to {ticks.stop:,} of {debugger.tick:,}."
    elif ticks.start:
        extent = f" This covers the last {len(ticks):,} steps."
    console.say(f"The deepest stack was {depth} bytes.{extent}")
