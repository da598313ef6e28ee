"""The editor at the other end: the messages that go to it, and how it counts lines and names files."""

import os
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.framing import encode

THREAD = 1  # the PC has one
_PROGRESS = "operation"  # an ID, of which one is enough


class EditorRequest(NamedTuple):
    seq: int
    command: str
    arguments: object = None
    problem: str = ""  # why it is malformed


class Editor:
    def __init__(self, stream: IO[bytes]) -> None:
        self.first_line = self.first_column = 1
        self.takes_invalidated = False
        self._takes_progress = self._shows_progress = False
        self._uses_uris = False
        self._stream = stream
        self._numbers = count(1)

    def introduce(self, arguments: Arguments) -> None:
        """Take in what `initialize` says."""
        self.first_line = int(arguments.flag("linesStartAt1", True))
        self.first_column = int(arguments.flag("columnsStartAt1", True))
        self.takes_invalidated = arguments.flag("supportsInvalidatedEvent")
        self._takes_progress = arguments.flag("supportsProgressReporting")
        self._uses_uris = arguments.text("pathFormat", "path") == "uri"

    def respond(self, request: EditorRequest, body: Json | None = None) -> None:
        self._send("response", request_seq=request.seq, command=request.command, success=True, body=body or {})

    def refuse(self, request: EditorRequest, reason: str, code: str = "", show: bool = False) -> None:
        """Answer that a request failed.

        `code` is one of the protocol's own, and `show` puts the reason before the user.
        """
        body = {"error": {"id": 1, "format": reason, "showUser": show}}
        answer = {"request_seq": request.seq, "command": request.command, "success": False}
        self._send("response", **answer, message=code or reason, body=body)

    def tell(self, event: str, **body: Any) -> None:
        self._send("event", event=event, body=body)

    def say(self, text: str, category: str = "console", **place: Any) -> None:
        """Add a line to the debug console."""
        self.tell("output", category=category, output=f"{text}\n", **place)

    def show_progress(self, text: str) -> None:
        """Show how a slow operation is getting on, or with "" that it has ended."""
        if self._takes_progress:
            if not text:
                self.tell("progressEnd", progressId=_PROGRESS)
            elif self._shows_progress:
                self.tell("progressUpdate", progressId=_PROGRESS, message=text)
            else:
                self.tell("progressStart", progressId=_PROGRESS, title="Mousetrap", message=text)
            self._shows_progress = bool(text)

    def _send(self, kind: str, **fields: Any) -> None:
        self._stream.write(encode({"seq": next(self._numbers), "type": kind, **fields}))
        self._stream.flush()

    def line_number(self, line: int) -> int:
        """Return our number for one of the editor's lines."""
        return line + 1 - self.first_line

    def path(self, text: str) -> Path:
        if not text.startswith("file:"):
            return Path(text)
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(text).path))

    def source(self, file: Path) -> Json:
        # Links are not followed, or the editor would open the file again under another name.
        path = Path(os.path.normpath(file.absolute()))
        return {"name": path.name, "path": path.as_uri() if self._uses_uris else str(path)}

    def place(self, file: Path, number: int) -> Json:
        return {"source": self.source(file), "line": number - 1 + self.first_line}
