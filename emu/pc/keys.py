"""The keys of a US keyboard, the codes that the BIOS gives them, and the key scripts that name them.

Reference: DOSBox, src/ints/bios_keyboard.cpp.
"""

import re
from typing import NamedTuple

from emu.errors import UserError, did_you_mean

SHIFT, RIGHT_SHIFT, CTRL, ALT = 0x2A, 0x36, 0x1D, 0x38
EXTENDED = 0xE0  # marks the grey keys: it comes before their scan codes, and stands in for their character
MAX_WAIT_MS = 3_600_000

_BIOS_SCANS = {0x57: 0x85, 0x58: 0x86}  # the BIOS renumbers F11 and F12


class Key(NamedTuple):
    scan: int  # the make code, in scan code set 1
    char: int = 0
    modifier: int = 0  # the scan code of a key held down with it

    @property
    def word(self) -> int:
        """What the BIOS puts in its buffer: a scan code and a character."""
        return _BIOS_SCANS.get(self.scan, self.scan) << 8 | self.char

    @property
    def is_extended(self) -> bool:
        return self.char == EXTENDED and self.scan != 0


class Hold(NamedTuple):
    key: Key


class Release(NamedTuple):
    key: Key


class Click(NamedTuple):
    row: int
    column: int
    button: int = 0


class Stroke(NamedTuple):
    """One step of a key script."""

    action: Key | Hold | Release | Click | None  # None when a script ends in a wait
    after_ms: int | None = None  # None: when the program waits for input


_ROWS = {
    0x02: ("1234567890-=", "!@#$%^&*()_+"),
    0x10: ("qwertyuiop[]", "QWERTYUIOP{}"),
    0x1E: ("asdfghjkl;'`", 'ASDFGHJKL:"~'),
    0x2B: ("\\zxcvbnm,./", "|ZXCVBNM<>?"),
}
_PRINTED = {
    char: Key(first + index, ord(char), modifier)
    for first, rows in _ROWS.items()
    for modifier, row in zip((0, SHIFT), rows, strict=True)
    for index, char in enumerate(row)
}
_LETTERS = {char: key for char, key in _PRINTED.items() if char.isalpha()}
_GREY_KEYS = {  # each with its scan code, and the BIOS's code for it with Ctrl
    "home": (0x47, 0x77),
    "up": (0x48, 0x8D),
    "pgup": (0x49, 0x84),
    "left": (0x4B, 0x73),
    "right": (0x4D, 0x74),
    "end": (0x4F, 0x75),
    "down": (0x50, 0x91),
    "pgdn": (0x51, 0x76),
    "ins": (0x52, 0x92),
    "del": (0x53, 0x93),
}
MODIFIERS = {"shift": Key(SHIFT), "rshift": Key(RIGHT_SHIFT), "ctrl": Key(CTRL), "alt": Key(ALT)}
NAMED = {
    "esc": Key(0x01, 27),
    "bs": Key(0x0E, 8),
    "tab": Key(0x0F, 9),
    "enter": Key(0x1C, 13),
    "space": Key(0x39, 32),
    "lt": _PRINTED["<"],
    "gt": _PRINTED[">"],
    **{f"f{number}": Key(0x3A + number) for number in range(1, 11)},
    "f11": Key(0x57),
    "f12": Key(0x58),
    **{name: Key(scan, EXTENDED) for name, (scan, _) in _GREY_KEYS.items()},
    **{f"ctrl-{c}": Key(key.scan, key.char & 31, CTRL) for c, key in _LETTERS.items() if c.islower()},
    **{f"alt-{c}": Key(key.scan, 0, ALT) for c, key in _LETTERS.items() if c.islower()},
    **MODIFIERS,
}
_OTHER_NAMES = {"return": "enter", "cr": "enter", "backspace": "bs"}  # spelling would mislead
_TYPED = {chr(key.char): key for key in reversed(NAMED.values()) if 0 < key.char < 0x80} | _PRINTED
_TYPED["\n"] = NAMED["enter"]


def _function_keys(f1: int, f11: int) -> dict[int, int]:
    """Return the twelve function keys' words with a modifier, given the codes that it gives to F1 and F11."""
    codes = [*range(f1, f1 + 10), f11, f11 + 1]
    return {NAMED[f"f{number}"].word: code << 8 for number, code in enumerate(codes, 1)}


# From a key's word to the word that it gives with Shift the other way, with Ctrl, and with Alt
OTHER_CASE = {
    _PRINTED[one].word: _PRINTED[other].word
    for plain, shifted in _ROWS.values()
    for one, other in zip(plain + shifted, shifted + plain, strict=True)
} | {NAMED["tab"].word: 0x0F00, **_function_keys(0x54, 0x87)}
WITH_CTRL = {
    **{key.word: key.scan << 8 | key.char & 31 for key in _LETTERS.values()},
    **{scan << 8 | EXTENDED: code << 8 | EXTENDED for scan, code in _GREY_KEYS.values()},
    **_function_keys(0x5E, 0x89),
    NAMED["bs"].word: 0x0E7F,
    NAMED["tab"].word: 0x9400,
    NAMED["enter"].word: 0x1C0A,
}
WITH_ALT = {
    **{key.word: key.scan << 8 for key in _LETTERS.values()},
    **{_PRINTED[char].word: 0x78 + index << 8 for index, char in enumerate("1234567890-=")},
    **{scan << 8 | EXTENDED: scan + 0x50 << 8 for scan, _ in _GREY_KEYS.values()},
    **_function_keys(0x68, 0x8B),
}


def key_for(char: str) -> Key | None:
    """Return the key that types a character, or None if code page 437 lacks it."""
    encoded = char.encode("cp437", "ignore")
    return _TYPED.get(char) or (Key(0, encoded[0]) if len(encoded) == 1 else None)


def key_named(name: str) -> Key | None:
    """Return the key that types one character, or that has a longer name such as `esc`, or None if there is none."""
    return key_for(name) if len(name) == 1 else NAMED.get(name.lower())


def parse_script(script: str) -> tuple[Stroke, ...]:
    """Turn a key script, such as `m3<up>`, into its strokes. A mistake in it raises UserError."""
    strokes: list[Stroke] = []
    wait: int | None = None
    for token in re.findall(r"<[^<>]+>|.", script.replace("\r\n", "\n"), re.S):
        if pause := re.fullmatch(r"<wait:([0-9]{1,9})>", token, re.I):
            wait = (wait or 0) + int(pause[1])
            if wait > MAX_WAIT_MS:
                raise UserError(f"key script: {token} passes the limit of one hour")
        else:
            strokes.append(Stroke(_action(token), wait))
            wait = None
    return tuple(strokes if wait is None else [*strokes, Stroke(None, wait)])


def _action(token: str) -> Key | Hold | Release | Click:
    if token == "<":
        raise UserError("key script: a `<` is never closed; type the character itself as <lt>")
    if click := re.fullmatch(r"<(r?)click:([0-9]{1,3}),([0-9]{1,3})>", token, re.I):
        return Click(int(click[2]), int(click[3]), 1 if click[1] else 0)
    if held := re.fullmatch(r"<(hold|release):(.+)>", token, re.I | re.S):
        verb, name = held[1].lower(), held[2]
        key = key_named(name)
        if not key:
            raise _no_such_key(token, f"{verb}:", name)
        return Hold(key) if verb == "hold" else Release(key)
    key = key_for(token) if len(token) == 1 else NAMED.get(token[1:-1].lower())
    if not key:
        raise _no_such_key(token, "", token[1:-1])
    return key


def _no_such_key(token: str, verb: str, name: str) -> UserError:
    others = () if verb else ("wait:500", "click:0,0", "hold:shift", "release:shift")
    known = [f"<{verb}{one}>" for one in (*NAMED, *others)]
    meant = _OTHER_NAMES.get(name.lower())
    hint = f"did you mean <{verb}{meant}>?" if meant else did_you_mean(token, known)
    return UserError(f"key script: there is no key {token}", hint=hint)
