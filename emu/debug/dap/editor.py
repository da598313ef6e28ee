"""The editor at the other end: the messages that go to it, and how it counts lines and names files."""

import os
from itertools import count
from pathlib import Path
from typing import IO, Any

from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.framing import encode
from emu.toolchain.diagnostic import Diagnostic

THREAD = 1  # the PC has one
_PROGRESS = "operation"  # an ID, of which one is enough


class Editor:
    """Sends messages to the editor, in the conventions that it has asked for."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.first_line = self.first_column = 1
        self._uses_uris = self._takes_invalidated = self._takes_progress = False
        self._shows_progress = False
        self._stream = stream
        self._numbers = count(1)

    def introduce(self, arguments: Arguments) -> None:
        """Take in what `initialize` says."""
        self.first_line = int(arguments.flag("linesStartAt1", True))
        self.first_column = int(arguments.flag("columnsStartAt1", True))
        self._takes_invalidated = arguments.flag("supportsInvalidatedEvent")
        self._takes_progress = arguments.flag("supportsProgressReporting")
        self._uses_uris = arguments.text("pathFormat", "path") == "uri"

    def send(self, kind: str, **fields: Any) -> None:
        self._stream.write(encode({"seq": next(self._numbers), "type": kind, **fields}))
        self._stream.flush()

    def tell(self, event: str, **body: Any) -> None:
        """Send an event."""
        self.send("event", event=event, body=body)

    def tell_continued(self) -> None:
        """Tell the editor of a movement that it did not ask for as such."""
        self.tell("continued", threadId=THREAD, allThreadsContinued=True)

    def invalidate(self) -> None:
        """Have the editor refresh its views, since one change may show in several of them."""
        if self._takes_invalidated:
            self.tell("invalidated", areas=["stacks", "variables"])

    def say(self, text: str, category: str = "console", **place: Any) -> None:
        """Add a line to the Debug Console."""
        self.tell("output", category=category, output=f"{text}\n", **place)

    def say_diagnostics(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        """Add a build's errors or warnings to the Debug Console, each with a link to its line."""
        for diagnostic in diagnostics:
            place = self.place(diagnostic.file, diagnostic.line) if diagnostic.file and diagnostic.line else {}
            self.say(str(diagnostic), "stderr" if diagnostic.severity == "error" else "console", **place)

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

    def line_number(self, line: int) -> int:
        """Return our number for one of the editor's lines."""
        return line + 1 - self.first_line

    def path(self, text: str) -> Path:
        """Return the file that the editor has named, by a path or a URI."""
        if not text.startswith("file:"):
            return Path(text)
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(text).path))

    def place(self, file: Path, number: int) -> Json:
        """Return a line of a file as the protocol's `source` and `line`."""
        # Links are not followed, or the editor would open the file again under another name.
        path = Path(os.path.normpath(file.absolute()))
        source = {"name": path.name, "path": path.as_uri() if self._uses_uris else str(path)}
        return {"source": source, "line": number - 1 + self.first_line}


class EditorRequest(Arguments):
    """One request, with its arguments. It is answered once, and any later reply is dropped."""

    def __init__(self, editor: Editor, seq: int, command: str, arguments: Json, problem: str = "") -> None:
        super().__init__(arguments)
        self.command = command
        self.problem = problem  # why it is malformed
        self.is_answered = False
        self._editor, self._seq = editor, seq

    def reply(self, body: Json | None = None) -> None:
        self._answer(success=True, body=body or {})

    def refuse(self, reason: str, code: str = "", show: bool = False) -> None:
        """Answer that it failed. `code` is one of the protocol's own, and `show` puts the reason before the user."""
        error = {"id": 1, "format": reason, "showUser": show}
        self._answer(success=False, message=code or reason, body={"error": error})

    def _answer(self, **fields: Any) -> None:
        if not self.is_answered:
            self.is_answered = True
            self._editor.send("response", request_seq=self._seq, command=self.command, **fields)
