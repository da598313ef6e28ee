"""Commands that say where the program is: `info` with its topics, and those about the calls that are under way."""

from emu.debug.console import views
from emu.debug.console.command_table import command
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.variable_views import variable_rows
from emu.debug.stop_reasons import point_text
from emu.errors import UserError, suggestion
from emu.replay.backtrace import StackFrame, backtrace

_STACK_WORDS = 32
_TOPICS = "breakpoints watchpoints registers stack symbols history line frame variables vectors".split()  # noqa: SIM905
_BACKTRACE_FRAMES = 100
_LINES_AROUND = 3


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


@command("backtrace bt where", "[N]")
def backtrace_(console: DebugConsole, count: str) -> None:
    """Show the chain of calls, the innermost first."""
    frames = backtrace(console.debugger.machine)
    limit = max(0, console.number(count)) if count else _BACKTRACE_FRAMES
    rows = [_frame_text(console, index, frame) for index, frame in enumerate(frames[:limit])]
    console.say_verbatim("\n".join(rows))
    if len(frames) > limit:
        console.say(f"and {len(frames) - limit:,} more; `backtrace {len(frames)}` shows them all")


@command("frame f context", "[N]")
def frame_(console: DebugConsole, number: str) -> None:
    """Show the whole view again, or the source of a frame of the backtrace."""
    if number:
        show_frame_source(console, console.number(number))
    else:
        console.show_context("")


@command("up", "[N]", repeats=True)
def up(console: DebugConsole, count: str) -> None:
    """Show the source of the frame that called the one last shown."""
    show_frame_source(console, console.frame_index + console.number(count or "1"))


@command("down", "[N]", repeats=True)
def down(console: DebugConsole, count: str) -> None:
    """Show the source of the frame that the one last shown called."""
    show_frame_source(console, console.frame_index - console.number(count or "1"))


def show_frame_source(console: DebugConsole, index: int) -> None:
    """Print one row of the backtrace with the source around it, and have `up` and `down` count from there."""
    debugger = console.debugger
    frames = backtrace(debugger.machine)
    if index not in range(len(frames)):
        raise UserError(f"the frames are 0 to {len(frames) - 1}")
    console.frame_index = index
    console.say(_frame_text(console, index, frames[index]))
    if line := debugger.source_map.line_at(frames[index].address or 0):
        console.show(views.source(debugger, line.file, max(1, line.number - _LINES_AROUND), 2 * _LINES_AROUND + 1))


def _frame_text(console: DebugConsole, index: int, frame: StackFrame) -> str:
    title = f"#{index:<2} {frame.title}"
    line = console.debugger.source_map.line_at(frame.address or 0)
    return f"{title} at {line}" if line else title
