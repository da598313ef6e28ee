"""The `info` command, and its topics."""

from emu.debug.console import views
from emu.debug.console.command_table import command
from emu.debug.console.commands.frames import show_frame_source
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.variable_views import variable_rows
from emu.debug.stop_reasons import point_text
from emu.errors import UserError, suggestion

_STACK_WORDS = 32
_TOPICS = "breakpoints watchpoints registers stack symbols history line frame variables vectors".split()  # noqa: SIM905


@command("info i", "TOPIC")
def info(console: DebugConsole, text: str) -> None:
    """Show the breakpoints, watchpoints, registers, stack, symbols, variables, vectors, history or line.

    `info variables NAME...` shows only those. `info vectors` lists the interrupts that are hooked.
    """
    word, *names = text.lower().split() or [""]
    debugger, before = console.debugger, console.previous_stop
    match next((topic for topic in _TOPICS if word and topic.startswith(word)), None):
        case "breakpoints" | "watchpoints":
            for point in debugger.points:
                state = "" if point.enabled else "  (disabled)"
                console.say(f"{point_text(debugger, point)}  (hits: {point.hits}){state}")
            if not debugger.points:
                console.say("There are no breakpoints or watchpoints.")
        case "registers":
            console.show(views.registers(debugger, before.regs, console.width))
        case "stack":
            console.show(views.stack(debugger, _STACK_WORDS))
        case "symbols":
            labels = sorted(debugger.source_map.labels.values(), key=lambda label: label.address)
            rows = [f"{label.segment:04X}:{label.offset:04X}  {label.name}" for label in labels]
            console.say_verbatim("\n".join(rows) or "The program has no labels.")
        case "history":
            lost = "; its oldest part has been dropped" if debugger.history.dropped else ""
            extent = f"starts at {debugger.history.start:,} and takes {debugger.history.size >> 20} MB"
            console.say(f"At instruction {debugger.tick:,}. The history {extent}{lost}.")
        case "line" | "frame":
            show_frame_source(console, 0)
        case "variables":
            console.show(variable_rows(debugger, before.memory, names, console.width))
        case "vectors":
            console.show(views.vectors(debugger))
        case _:
            raise UserError(f"no such topic{suggestion(word, _TOPICS) or '; choose from ' + ', '.join(_TOPICS)}")
