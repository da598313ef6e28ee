"""Records the text that a program shows, whether through DOS, the BIOS or the screen's memory."""

import re
from collections.abc import Iterator
from textwrap import dedent
from typing import NamedTuple

from emu.pc.charset import to_text
from emu.pc.device import Device
from emu.pc.machine import Machine

_LAST_READS_KEPT = 3  # the answer may come before a read or two that only keep the window open
_RUBBED_OUT = re.compile(r"[^\n\x08]\x08")


class _Read(NamedTuple):
    """A moment at which the program took a character of input."""

    position: int  # in the printed text
    char: str  # "" for one such as Enter, which does not show
    screen: bytes  # its characters, row after row, once DOS has echoed the key


_START = _Read(0, "", b"")


class Reading(NamedTuple):
    """One candidate for the answer, out of all that a program has shown."""

    text: str
    has_input: bool = False  # it includes the first prompt, or an echo, either of which may look like an answer
    is_moved: bool = False  # it was drawn away from the screen's left edge, and has been moved there


def plain_text(data: bytes | bytearray) -> str:
    """Decode printed bytes as a reader would see them, with LF for every kind of line end."""
    text = data.translate(None, b"\r\a").replace(b"\0", b" ").decode("cp437")
    return _RUBBED_OUT.sub("", text)


class Transcript(Device):
    """Notes where in the console's printout the program reads, and what the screen held then."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._positions: tuple[int, ...] = ()  # of every read
        self._reads: tuple[_Read, ...] = ()  # the first, and the last few
        self._echoed_keys = self._unechoed_keys = 0
        self._key_taken: int | None = None  # the last, in the service that is under way
        machine.after_input.subscribe(self._on_input)
        machine.after_host_call.subscribe(self._on_return)

    @property
    def has_read(self) -> bool:
        return bool(self._reads)

    @property
    def length(self) -> int:
        return self.machine.console.printout_length

    @property
    def has_printed_since_reading(self) -> bool:
        return bool(self.printed()[self._positions[-1] if self._positions else 0 :].strip())

    def printed(self) -> bytes:
        return self.machine.console.printout()

    def screen_text(self) -> str:
        """Return the text on the screen, without blank rows around it."""
        return self._new_text(b"", self._screen())

    def after_last_read(self) -> str:
        """Return the text that is likeliest to be meant as the answer, for a report."""
        printed, screen = self.printed(), self._screen()
        for read in (*reversed(self._reads), _START):
            for text in (plain_text(printed[read.position :]), dedent(self._new_text(read.screen, screen))):
                if text.strip():
                    return text.strip("\n")
        return ""

    def readings(self, may_come_in_parts: bool) -> Iterator[Reading]:
        """Yield each text that might be the answer: what came after a read, in print or on the screen.

        An answer that comes in parts may be mixed with the input, as when each key is shown as a capital.
        """
        printed, reads = self.printed(), self._reads_before_answer()
        for read in reversed(reads):
            yield from map(Reading, self._without_echo(plain_text(printed[read.position :]), read))
        has_echo = self._echoes_each_key and not may_come_in_parts
        yield Reading(plain_text(printed[self._reads[0].position if reads else 0 :]), has_echo)
        if len(self._positions) > 1:  # it may have answered each line in turn, and relied on Enter's echo to part them
            spans = zip(self._positions, (*self._positions[1:], len(printed)), strict=True)
            yield Reading("\n".join(plain_text(printed[start:end]) for start, end in spans), has_echo)
        keys_show = self.machine.console.stdin is None or has_echo
        for read in (*reversed(reads), _START):
            has_input = read is _START or (keys_show and read is not reads[-1])
            for text in self._shown_since(read):
                yield Reading(text, has_input)
                if text.rpartition("\n")[2] not in plain_text(printed):  # it is drawn, at any column
                    yield Reading(dedent(text), has_input, is_moved=True)
        yield Reading(plain_text(printed), has_input=True)

    def _shown_since(self, read: _Read) -> Iterator[str]:
        """Yield what has come on the screen since a read, even if the screen was cleared after the last key."""
        screen = self._screen()
        texts = [self._new_text(read.screen, screen)]
        if self._reads:
            last = self._reads[-1].screen
            texts.append(f"{self._new_text(read.screen, last)}\n{self._new_text(last, screen)}".strip("\n"))
        for text in texts:
            yield from filter(None, self._without_echo(text, read))

    @property
    def _echoes_each_key(self) -> bool:
        return self._echoed_keys > 0 and not self._unechoed_keys

    def _reads_before_answer(self) -> tuple[_Read, ...]:
        """Return the reads after which the answer may start.

        If the program echoes each key, those before the last key are left out, or an echo's end might pass for it.
        """
        if not self._echoes_each_key:
            return self._reads
        last_key = max((index for index, read in enumerate(self._reads) if read.char), default=0)
        return self._reads[last_key:]

    def _without_echo(self, text: str, read: _Read) -> Iterator[str]:
        """Yield the text that follows a read, without the echo of its key. If that may be no echo, yield it whole."""
        starts_with_key = bool(read.char) and text.startswith(read.char)
        if starts_with_key:
            yield text[1:]
        if not (starts_with_key and self._echoes_each_key):
            yield text

    def _on_input(self, char: int) -> None:
        self._key_taken = char

    def _on_return(self) -> None:
        if self._key_taken is not None and not self.machine.blocked:
            self._note_read(self._key_taken)
            self._key_taken = None

    def _note_read(self, char: int) -> None:
        """Note that the program has read a character, and whether it had printed or drawn the one before."""
        screen = self._screen()
        if self._reads and (last := self._reads[-1]).char:
            printed = plain_text(self.machine.console.printout(last.position)[:1])
            is_echoed = (printed or self._first_change(last.screen, screen)) == last.char
            self._echoed_keys += is_echoed
            self._unechoed_keys += not is_echoed
        read = _Read(self.length, plain_text(bytes([char])) if char >= ord(" ") else "", screen)
        self._reads = (*self._reads[:1], *self._reads[1:][1 - _LAST_READS_KEPT :], read)
        if self._positions[-1:] != (self.length,):
            self._positions += (self.length,)

    @staticmethod
    def _first_change(before: bytes, after: bytes) -> str:
        """Return the first character in which a screen differs from an earlier one. A blank leaves no trace."""
        return to_text(next((bytes([new]) for old, new in zip(before, after, strict=False) if old != new), b" "))

    def _screen(self) -> bytes:
        video = self.machine.video
        return b"" if video.graphics else bytes(video.visible_memory()[::2])

    def _new_text(self, before: bytes, after: bytes) -> str:
        """Return what one screen has that an earlier one had not, even if it has scrolled."""
        columns = self.machine.video.columns
        old_rows, rows = _rows_of(before, columns), _rows_of(after, columns)
        old_rows = list(filter(None, old_rows))
        lines = []
        for row in rows:
            if old_rows and (old := next((old for old in reversed(old_rows) if row.startswith(old)), None)):
                old_rows.remove(old)
                if rest := row.removeprefix(old):
                    lines.append(rest.removeprefix(" "))  # the blank that ends a prompt
            else:
                lines.append(row)
        return "\n".join(lines).strip("\n")


def _rows_of(screen: bytes, columns: int) -> list[str]:
    """Split a screen's characters into lines. A full row runs on into the next."""
    rows = (to_text(screen[start : start + columns]).rstrip() for start in range(0, len(screen), columns))
    return "".join(row if len(row) == columns else f"{row}\n" for row in rows).split("\n")
