"""The status bar below the screen, built as a text frame so that every display can draw it."""

from textwrap import wrap

from emu.pc.charset import from_text
from emu.pc.video.frame import Frame
from emu.run.course import Span

COLUMNS = 80
PLAIN, NEWS, ERROR = 0x87, 0x2F, 0x4F

_MAX_MESSAGE_ROWS = 6
_DARK_GREY = b"\x28\x28\x30"  # in place of colour 8, to set the status bar apart from the screen


def build_status_bar(rows: list[list[Span]], message: str, attribute: int) -> Frame:
    lines = [part for line in message.splitlines() for part in wrap(line, COLUMNS - 2, break_on_hyphens=False)]
    rows = [*rows, *([(f" {line}".ljust(COLUMNS), attribute)] for line in lines[:_MAX_MESSAGE_ROWS])]
    data = bytearray()
    for row in rows:
        cells = b"".join(bytes([char, colour]) for text, colour in row for char in from_text(text))
        data += (cells + bytes([32, PLAIN]) * COLUMNS)[: 2 * COLUMNS]
    frame = Frame.of_text(bytes(data), COLUMNS)
    return frame._replace(colours=frame.colours[:24] + _DARK_GREY + frame.colours[27:])
