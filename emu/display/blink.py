"""The VGA's blink rates: the cursor turns every 8 frames at 70 Hz, and text every 16."""

from time import monotonic

from emu.pc.video import Frame


def blink_phases(frame: Frame) -> tuple[bool, bool]:
    """Whether blinking text and the cursor are lit. Both stay true for a frame that has neither."""
    turns = int(monotonic() * 70 / 8)
    has_blinking = not frame.graphics and frame.blinks and not frame.data[1::2].isascii()
    return not (has_blinking and turns & 2), not (frame.cursor and turns & 1)
