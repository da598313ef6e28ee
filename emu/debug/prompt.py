"""Reads the console's commands, from a person or a pipe, while any window goes on drawing."""

import re
import sys
from collections.abc import Callable
from io import FileIO
from queue import Empty, SimpleQueue
from threading import Thread

from emu.debug.commands import COMMANDS
from emu.debug.console import Console
from emu.debug.expressions import symbols
from emu.display.events import Request

PROMPT = "(mousetrap) "

_PAUSED = "Stopped in the debugger. Type `continue` there to go on."
_REDRAW_INTERVAL = 0.02


def interact(console: Console) -> None:
    read, cancel = _line_editor(console) if sys.stdin.isatty() and sys.stdout.isatty() else (_read_piped, None)
    while not console.done:
        player = console.debugger.runner.player
        line = _while_drawing(console, read, cancel) if player and player.display.is_separate else read()
        if line is None:
            return
        console.debugger.runner.request = None
        console.execute(line if line.strip() or not cancel else console.repeatable)


def _read_piped() -> str | None:
    """Unbuffered, because a thread that is blocked in a buffered read stops Python from exiting."""
    with FileIO(0, closefd=False) as stdin:
        return stdin.readline().decode("utf-8-sig", "replace") or None


def _line_editor(console: Console) -> tuple[Callable[[], str | None], Callable[[], None]]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import DynamicCompleter, WordCompleter
    from prompt_toolkit.shortcuts import CompleteStyle

    def completer() -> WordCompleter:
        is_argument = " " in session.default_buffer.document.text_before_cursor.lstrip()
        files = [file.name for file in console.debugger.source_map.sources]
        words = [*symbols(console.debugger.machine), *files] if is_argument else list(COMMANDS)
        return WordCompleter(words, ignore_case=True, pattern=re.compile(r"[\w.]+" if is_argument else r"[\w-]+"))

    session: PromptSession[str] = PromptSession(
        PROMPT, completer=DynamicCompleter(completer), complete_style=CompleteStyle.READLINE_LIKE
    )

    def read() -> str | None:
        try:
            return session.prompt()
        except KeyboardInterrupt:
            return "#"  # abandon the line
        except EOFError:
            return None

    def cancel() -> None:
        if session.app.loop:
            session.app.loop.call_soon_threadsafe(lambda: session.app.exit(exception=EOFError))

    return read, cancel


def _while_drawing(console: Console, read: Callable[[], str | None], cancel: Callable[[], None] | None) -> str | None:
    """SDL needs the main thread, so the reading happens in another."""
    runner, lines = console.debugger.runner, SimpleQueue[str | None]()
    reader = Thread(target=lambda: lines.put(read()), daemon=True)
    reader.start()
    while runner.player and runner.player.keep_alive(runner.session, _PAUSED) and runner.request is not Request.QUIT:
        try:
            return lines.get(timeout=_REDRAW_INTERVAL)
        except Empty:
            continue
    if cancel:
        cancel()
        reader.join(1)
    return None
