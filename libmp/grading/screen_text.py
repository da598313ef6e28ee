"""Draws a screen as lines of text, for a report in the terminal."""

from emu.pc.video.frame import Frame

_COLUMNS, _ROWS = 80, 25  # of the picture of a graphics screen


def screen_rows(frame: Frame) -> list[str]:
    """Return the rows of a screen from the first that is used to the last, each with its number."""
    rows = _graphics_rows(frame) if frame.graphics else _text_rows(frame)
    used = [number for number, row in rows.items() if row.strip()]
    if not used:
        return ["The screen is blank."]
    shown = (f"{number:>4} |{row.rstrip()}" for number, row in rows.items() if used[0] <= number <= used[-1])
    return ["The screen:", *shown]


def _text_rows(frame: Frame) -> dict[int, str]:
    """Return each row's text, with a shade for a space that has a coloured background."""
    rows = {}
    for number, text in enumerate(frame.text()):
        cells = zip(text, frame.row(number)[1::2], strict=True)
        rows[number] = "".join("░" if char == " " and attribute >> 4 else char for char, attribute in cells)
    return rows


def _graphics_rows(frame: Frame) -> dict[int, str]:
    """Return rows by the y of their top, with a # for each block of pixels that is not all of colour 0."""
    width, height = frame.size
    across, down = width // _COLUMNS, height // _ROWS
    rows = {}
    for top in range(0, height, down):
        lines = [frame.data[y * width : (y + 1) * width] for y in range(top, top + down)]
        blocks = (any(any(line[x : x + across]) for line in lines) for x in range(0, width, across))
        rows[top] = "".join("#" if is_used else " " for is_used in blocks)
    return rows
