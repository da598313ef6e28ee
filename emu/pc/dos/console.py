"""The DOS console: characters in and out, from the keyboard and screen or through pipes.

A program may close handle 0 or 1, and open a file in its place. Functions 01h to 0Ch then use that file.

Reference: DOSBox, src/dos/dev_con.h and dos.cpp.
"""

from collections.abc import Callable
from contextlib import suppress

from emu.findings import Fault, Kind
from emu.pc.charset import BACKSPACE, CR, LF, SPACE, TAB
from emu.pc.device import Blocked, Device, service
from emu.pc.dos import Refused
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.registers import Flag

MAX_TRANSCRIPT = 64 << 20
MAX_PIPED_INPUT = 256 << 20
STDIN, STDOUT, STDERR = range(3)

_MAX_PRINTOUT = 2 * MAX_TRANSCRIPT  # a game may draw through the BIOS for ever, so passing this is no fault
_EMPTY_MEMORY = bytes(16)
_KEYS_PER_ATTEMPT = 1024  # more than any line holds
_WRITE_WORK, _KEY_WORK = 20, 20  # see `Machine.charge`


class PipedInput:
    """Standard input, fetched only as the program asks and kept, so that a replay reads the same."""

    def __init__(self, fetch: Callable[[], bytes]) -> None:
        self._fetch = fetch
        self._data = bytearray()
        self.has_ended = False

    def read(self, position: int, count: int) -> bytes:
        while len(self._data) <= position and not self.has_ended:
            if len(self._data) > MAX_PIPED_INPUT:
                raise Fault(Kind.TIMEOUT, f"the program passed the limit of {MAX_PIPED_INPUT >> 20} MB of input")
            more = self._fetch()
            self._data += more
            self.has_ended = not more
        return bytes(self._data[position : position + count])


class DosConsole(Device):
    """The device CON. It keeps all that was printed, for the user to see once it has scrolled away."""

    unsaved = ("_transcripts", "_printout")

    def power_on(self) -> None:
        self.stdin: PipedInput | None = None
        self._stdin_position = 0
        self._after_cr = self._has_flushed = False
        self._transcripts = {STDOUT: bytearray(), STDERR: bytearray()}
        self.written = dict.fromkeys(self._transcripts, 0)  # how much of each transcript is in the past
        self._printout = bytearray()
        self.printout_length = 0
        self._scan_code: int | None = None  # the second byte of an extended key
        self._line = b""  # being edited
        self._finished_line = b""  # entered, and not yet read through a handle

    def transcript(self, start: int = 0, handle: int = STDOUT) -> bytes:
        """Return what the program has written to a standard stream."""
        return bytes(self._transcripts[handle][start : self.written[handle]])

    def printout(self, start: int = 0) -> bytes:
        """Return standard output together with what the BIOS's teletype has printed, in their order."""
        return bytes(self._printout[start : self.printout_length])

    def add_to_printout(self, text: bytes) -> None:
        """Keep a text for `printout`, without showing it."""
        start = self.printout_length
        if start <= _MAX_PRINTOUT:
            self.printout_length = end = start + len(text)
            self._printout[start:end] = text

    def write(self, text: bytes) -> None:
        """Write to standard output."""
        if self.machine.files.is_redirected(STDOUT):
            self.cpu.note_time_dependence()  # a file is outside the memory, so no loop can be proved endless
            with suppress(Refused):
                self.machine.files.write(STDOUT, text)
        else:
            self.print(text, STDOUT)

    def print(self, text: bytes, handle: int) -> None:
        """Show a text, and add it to the transcript of standard output or standard error."""
        start = self.written[handle]
        if start > MAX_TRANSCRIPT:
            raise Fault(Kind.TIMEOUT, f"the program passed the limit of {MAX_TRANSCRIPT >> 20} MB of output")
        self._transcripts[handle][start : start + len(text)] = text
        self.written[handle] += len(text)
        if handle == STDOUT:
            self.add_to_printout(text)
        self.machine.charge(_WRITE_WORK)
        self.show(text)

    def show(self, text: bytes) -> None:
        """Put a text on the screen only, as for the echo of a key."""
        self.machine.video_bios.teletype(self.machine.video.page, text.replace(b"\n", b"\r\n"), expand_tabs=True)

    def write_string(self, segment: int, offset: int) -> None:
        """Write the string that ends at a `$` to standard output."""
        base = linear(segment)
        start, limit = base + offset, base + SEGMENT_SIZE
        end = self.memory.find(b"$", start, limit)
        # The offset wraps, but a string that has run through empty memory to get there has lost its `$`.
        if end < 0 and self.memory.find(_EMPTY_MEMORY, start, limit) < 0:
            end = self.memory.find(b"$", base, start)
        if end < 0:
            hint = "End the string with '$', and check that DS is set."
            raise Fault(Kind.BAD_ARGUMENT, f"the string at {segment:04X}:{offset:04X} never ends", hint)
        self.write(self.machine.read(segment, offset, (end - start) % SEGMENT_SIZE))

    @property
    def has_used_up_input(self) -> bool:
        """Whether the program has read something from a pipe, and then come to its end."""
        return self.stdin is not None and self.stdin.has_ended and self._stdin_position > 0

    def _piped_char(self) -> int | None:
        """Return the next piped character without taking it, after skipping the LF of a CRLF."""
        if not self.stdin:
            return None
        if self._after_cr and self.stdin.read(self._stdin_position, 1) == b"\n":
            self._stdin_position += 1
        self._after_cr = False
        return next(iter(self.stdin.read(self._stdin_position, 1)), None)

    def _char_ready(self) -> bool:
        if self._scan_code is not None or self.machine.files.has_more_to_read(STDIN):
            return True
        return self._piped_char() is not None or self.machine.keyboard.peek() is not None

    def read_char(self, echo: bool = False) -> int:
        """Take a character from standard input. When a file or a pipe has ended, the keyboard takes over."""
        if not self.machine.files.has_more_to_read(STDIN):
            return self._read_console(echo)
        self.cpu.note_time_dependence()
        return self.machine.files.read(STDIN, 1)[0]

    def _read_console(self, echo: bool = False) -> int:
        self.machine.charge(_KEY_WORK)
        if (char := self._piped_char()) is not None:
            self._stdin_position += 1
            self._after_cr = char == CR
            self.machine.after_input.emit(char)
            return CR if char == LF else char
        if self._scan_code is not None:
            char, self._scan_code = self._scan_code, None
        else:
            scan, char = divmod(self.machine.keyboard.read(), 256)
            self._scan_code = None if char else scan
        if echo:
            self.show(b"\n" if char == CR else bytes([char]))
        return char

    def _read_line(self, limit: int, read_char: Callable[[], int], echo: Callable[[bytes], None]) -> bytes:
        """Return a line of up to `limit` characters, which Backspace can edit. Raise Blocked until it is entered."""
        for _ in range(_KEYS_PER_ATTEMPT):
            char = read_char()
            if char == CR:
                line, self._line = self._line[:limit], b""
                return line
            if char == 0:
                self._scan_code = None  # the editing keys do nothing
            elif char == BACKSPACE:
                if self._line:
                    echo(b"\b \b")
                self._line = self._line[:-1]
            elif char != LF and len(self._line) < limit:
                self._line += bytes([char])
                echo(bytes([char]))
        raise Blocked(self.machine.clock.now)  # the line may never end, so let the client have a turn

    def read_handle(self, count: int) -> bytes:
        """Read as a handle to CON does: a pipe's bytes as they are, or else the keyboard a line at a time."""
        if not count:
            return b""
        if self.stdin:
            data = b""
            while more := self.stdin.read(self._stdin_position + len(data), count - len(data)):
                data += more
                if len(data) == count:
                    break
            self._stdin_position += len(data)
            if data:
                self.machine.after_input.emit(data[-1])
            return data
        if not self._finished_line:
            self._finished_line = self._read_line(127, self._read_console, self.show) + b"\r\n"
            self.show(b"\n")
        data, self._finished_line = self._finished_line[:count], self._finished_line[count:]
        return data

    @service(0x21, 0x01, 0x07, 0x08)
    def _read_key(self) -> None:
        self.regs.al = self.read_char(echo=self.regs.ah == 1)

    @service(0x21, 0x02)
    def _write_char(self) -> None:
        self.regs.al = SPACE if self.regs.dl == TAB else self.regs.dl  # the last character shown
        self.write(bytes([self.regs.dl]))

    @service(0x29)
    def _fast_write(self) -> None:
        self.print(bytes([self.regs.al]), STDOUT)  # this one goes to the console, whatever handle 1 is

    @service(0x21, 0x06)
    def _direct(self) -> None:
        if self.regs.dl != 0xFF:
            self._write_char()
            return
        ready = self._char_ready()
        self.regs.al = self.read_char() if ready else 0
        self.regs.set_flag(Flag.ZF, not ready)

    @service(0x21, 0x09)
    def _write_string(self) -> None:
        self.write_string(self.regs.ds, self.regs.dx)
        self.regs.al = ord("$")

    @service(0x21, 0x0A)
    def _read_buffer(self) -> None:
        regs = self.regs
        (size,) = self.machine.read(regs.ds, regs.dx, 1)
        if size:
            echo = self.write if self.machine.files.is_redirected(STDOUT) else self.show
            line = self._read_line(size - 1, self.read_char, echo)
            echo(b"\r")
            self.machine.write(regs.ds, regs.dx + 1, bytes([len(line), *line, CR]))

    @service(0x21, 0x0B)
    def _input_status(self) -> None:
        self.regs.al = 0xFF if self._char_ready() else 0

    @service(0x21, 0x0C)
    def _flush_then_read(self) -> None:
        regs = self.regs
        if not self._has_flushed:  # a retry must not flush the key that it was waiting for
            self.machine.keyboard.flush()
            self._scan_code = None
        if regs.al in (0x01, 0x06, 0x07, 0x08, 0x0A):
            regs.ah, self._has_flushed = regs.al, True
            try:
                self.machine.vectors.serve(0x21)
            finally:
                regs.ah = 0x0C
            self._has_flushed = False
