"""Requests that wait to be served. A thread reads them, so that `pause` is heard while the program runs."""

from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from threading import Condition, Thread
from typing import IO

from emu.debug.dap.arguments import Json
from emu.debug.dap.editor import Editor, EditorRequest
from emu.debug.dap.framing import Malformed, read_messages

# A reply must name a request by its number. No editor gets this far, so none will take it for another's.
UNNUMBERED = 2**31 - 1


class Inbox:
    """The queue of requests. The end of the editor's input is queued as a `disconnect`."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._requests: deque[EditorRequest] = deque()
        self._changed = Condition()

    def listen(self, stream: IO[bytes], on_arrival: Callable[[EditorRequest], None]) -> None:
        """Start the thread that reads requests. It calls `on_arrival` with each, before that can be taken."""

        def add(request: EditorRequest) -> None:
            with self._changed:
                on_arrival(request)
                self._requests.append(request)
                self._changed.notify()

        def read() -> None:
            with suppress(OSError):
                for message in read_messages(stream):
                    add(_request(self._editor, message))
            gone = EditorRequest(self._editor, 0, "disconnect", {})
            gone.is_answered = True  # nobody is there to read a reply
            add(gone)

        Thread(target=read, daemon=True).start()

    def next(self, timeout: float | None, unless: Collection[str] = ()) -> EditorRequest | None:
        """Return the oldest request, if one comes in time and its command is not in `unless`."""
        with self._changed:
            if self._changed.wait_for(lambda: self._requests, timeout) and self._requests[0].command not in unless:
                return self._requests.popleft()
        return None

    def holds(self, commands: Collection[str]) -> bool:
        """Return whether a request with one of these commands is waiting."""
        with self._changed:
            return any(request.command in commands for request in self._requests)

    def take_all(self, command: str) -> list[EditorRequest]:
        """Take every waiting request of one command, out of turn."""
        with self._changed:
            taken = [request for request in self._requests if request.command == command]
            self._requests = deque(request for request in self._requests if request.command != command)
            return taken


def _request(editor: Editor, message: Json | Malformed) -> EditorRequest:
    """Return the request in a message. A malformed one becomes a request with a `problem`, which gets an error."""
    if isinstance(message, Malformed):
        return EditorRequest(editor, UNNUMBERED, "", {}, message.reason)
    seq, command, arguments = message.get("seq"), message.get("command"), message.get("arguments")
    if type(seq) is not int or not 0 <= seq < UNNUMBERED:
        return EditorRequest(editor, UNNUMBERED, "", {}, "the message has no number as its `seq`")
    if message.get("type") != "request" or not isinstance(command, str):
        return EditorRequest(editor, seq, "", {}, "the message is not a request with a `command`")
    if not isinstance(arguments, dict | None):
        return EditorRequest(editor, seq, command, {}, "the arguments must be an object")
    return EditorRequest(editor, seq, command, arguments or {})
