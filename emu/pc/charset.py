"""Converts between Unicode and code page 437, the PC's character set."""

BELL, BACKSPACE, TAB, LF, CR, SPACE = 7, 8, 9, 10, 13, 32

# Python's codec leaves 00 to 1F and 7F as control codes, but the screen draws them.
GLYPHS = (
    " ☺☻♥♦♣♠•◘○◙♂♀♪♫☼►◄↕‼¶§▬↨↑↓→←∟↔▲▼"
    + bytes(range(0x20, 0x7F)).decode()
    + "⌂"
    + bytes(range(0x80, 0x100)).decode("cp437")
)


def to_text(data: bytes | bytearray) -> str:
    return data.decode("latin-1").translate(GLYPHS)


def output_text(data: bytes | bytearray) -> str:
    """Return console output as it would look, with its line feeds and no other control characters."""
    return "\n".join(map(to_text, data.translate(None, b"\r\a\b").expandtabs().split(b"\n")))


def from_text(text: str) -> bytes:
    return bytes(32 if char == " " else GLYPHS.index(char if char in GLYPHS else "?") for char in text)
