"""Where a teletype would put a text, worked out before anything is drawn.

However long the text is, the screen then scrolls once and only what stays in view is drawn.
"""

import re
from collections import deque

BELL, BACKSPACE, TAB, LF, CR, SPACE = 7, 8, 9, 10, 13, 32

_PIECE = re.compile(rb"[^\a\b\t\n\r]{1,80}|.", re.S)

# These are plain tuples, as named ones would double the cost of a line feed.
Run = tuple[int, bytes, int]  # a column, the characters that start there, and the first one's position in the text
Line = tuple[int, int, list[Run]]  # a row, counted on past the bottom; the attribute that it scrolls in with; its runs


def pieces_of(text: bytes) -> list[bytes]:
    """Split a text into single control characters and the runs between them."""
    return _PIECE.findall(text)


def lay_out(
    pieces: list[bytes],
    attributes: bytes | None,
    cursor: tuple[int, int],
    rows: int,
    bottom_attributes: bytes | bytearray,
    expand_tabs: bool,
) -> tuple[deque[Line], int]:
    """Return the lines that stay in view, with the cursor's as the last, and the cursor's column.

    The `cursor` must start on the screen.
    `bottom_attributes` has one byte for each column of the bottom row. A row that scrolls in takes
    the attribute that is under the cursor at the time. A text with tabs to expand has no `attributes`.
    """
    columns = len(bottom_attributes)
    column, position = cursor[1], 0
    lines: deque[Line] = deque([(cursor[0], bottom_attributes[column], [])], maxlen=rows)

    def feed_line() -> None:
        row, fill, runs = lines[-1]
        if row < rows:
            fill = bottom_attributes[column]
        if attributes:
            for first, chars, first_position in runs:
                if first <= column < first + len(chars):
                    fill = attributes[first_position + column - first]
        lines.append((row + 1, fill, []))

    for piece in pieces:
        char = piece[0]
        if char == CR:
            column = 0
        elif char == LF:
            feed_line()
        elif char == BACKSPACE:
            column = max(0, column - 1)
        elif char != BELL:
            rest = b" " * (8 - column % 8) if char == TAB and expand_tabs else piece
            start = position
            while rest:
                chars, rest = rest[: columns - column], rest[columns - column :]
                lines[-1][2].append((column, chars, start))
                column, start = (column + len(chars)) % columns, start + len(chars)
                if column == 0:
                    feed_line()
        position += len(piece)
    return lines, column
