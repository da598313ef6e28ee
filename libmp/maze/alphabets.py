"""The characters of each maze format. Where there are several for one thing, the first is the one we write."""

from typing import NamedTuple


class Alphabet(NamedTuple):
    walls: bytes
    floors: bytes
    starts: bytes = b""
    goals: bytes = b""

    @property
    def known(self) -> bytes:
        return b"".join(self)


HASHES = Alphabet(b"#", b" .", b"Ss", b"EeGg")
DIGITS = Alphabet(b"1", b"0", b"*", b"$")
MICROMOUSE = Alphabet(b"oO+-|", b" ", b"Ss", b"Gg")
MOVING_AI = Alphabet(b"@OTWotw", b".GSgs")
