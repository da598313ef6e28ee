"""Commands about the calls that are under way."""

from emu.debug.console import views
from emu.debug.console.command_table import command
from emu.debug.console.debug_console import DebugConsole
from emu.errors import UserError
from emu.replay.backtrace import StackFrame, backtrace

_BACKTRACE_FRAMES = 100
_LINES_AROUND = 3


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
