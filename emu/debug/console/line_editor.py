"""Reads the console's commands, from a person or a pipe, while any window goes on drawing."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from queue import Empty, SimpleQueue
from threading import Thread

from emu import signals
from emu.debug.console.debug_console import DebugConsole
from emu.debug.evaluator import symbols
from emu.display.interface import FunctionKey
from emu.run.runner import Request

PROMPT = "(mousetrap) "

_PAUSED = "Stopped in the debugger. Type `continue` there, or F9 to start afresh."
_REDRAW_INTERVAL = 0.02

_Answer = Callable[[str], None]  # ends the prompt as if this line had been typed


def interact(console: DebugConsole) -> None:
    """Read commands and run them, until one quits or the input ends."""
    read, answer = _line_editor(console) if sys.stdin.isatty() and sys.stdout.isatty() else (_read_piped, None)
    while not console.done:
        line = _next_line(console, read, answer)
        if line is None:
            return
        console.debugger.runner.request = None
        console.execute(line if line.strip() or not answer else console.repeatable)


def _read_piped() -> str | None:
    """Read a line of standard input with no buffer: a thread blocked in a buffered read keeps Python alive."""
    with FileIO(0, closefd=False) as stdin:
        return stdin.readline().decode("utf-8-sig", "replace") or None


def _line_editor(console: DebugConsole) -> tuple[Callable[[], str | None], _Answer]:
    """Return a function that prompts for a line, with completion, and one that answers the prompt from outside."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import DynamicCompleter, WordCompleter
    from prompt_toolkit.shortcuts import CompleteStyle

    def completer() -> WordCompleter:
        is_argument = " " in session.default_buffer.document.text_before_cursor.lstrip()
        files = [file.name for file in console.debugger.source_map.sources]
        words = [*symbols(console.debugger.machine), *files] if is_argument else list(console.commands.by_name)
        return WordCompleter(words, ignore_case=True, pattern=re.compile(r"[\w.]+" if is_argument else r"[\w-]+"))

    with signals.held:  # it has a bare `except`, which would swallow one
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

    def answer(line: str) -> None:
        app = session.app
        if loop := app.loop:
            with suppress(RuntimeError):  # the prompt has just ended by itself
                loop.call_soon_threadsafe(lambda: app.is_done or not app.is_running or app.exit(result=line))

    return read, answer


def _next_line(console: DebugConsole, read: Callable[[], str | None], answer: _Answer | None) -> str | None:
    """Wait for the next line while any window goes on drawing. Return None when there will be no more.

    The line is read in another thread, because SDL needs the main one, and signals are raised in it. Inside the line
    editor, a signal's exception may be swallowed, or leave the terminal half set up.
    """
    runner, player = console.debugger.runner, console.player
    lines = SimpleQueue[str | None]()

    def read_line() -> None:
        line = None
        try:
            line = read()
        finally:
            lines.put(line)  # input that fails has ended

    reader = Thread(target=read_line, daemon=True)
    try:
        with signals.held:  # the prompt may be up before `start` returns
            reader.start()
        while True:
            if player and player.display.is_separate:
                events = player.keep_alive(_PAUSED)
                if Request.QUIT in events or runner.request is Request.QUIT:
                    return None
                if FunctionKey("f9") in events and answer:
                    runner.reload_requested = True
                    answer("continue")
            with suppress(Empty):
                return lines.get(timeout=_REDRAW_INTERVAL)
    finally:
        while answer and reader.is_alive():  # the line editor must give the terminal back
            answer("quit")
            reader.join(_REDRAW_INTERVAL)
