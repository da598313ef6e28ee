"""Splits a line of source into tokens, each with its column."""

import re
from enum import Enum, StrEnum
from typing import NamedTuple


class Dialect(StrEnum):
    """An assembler's language. MASM covers TASM, and emu8086's is a lenient MASM."""

    NASM = "nasm"
    MASM = "masm"
    EMU8086 = "emu8086"


class TokenKind(Enum):
    """What sort of thing a token is."""

    NAME = "name"  # also a register, a mnemonic, `$`, `%define` and `%1`
    NUMBER = "number"  # whatever starts with a digit, well formed or not
    STRING = "string"  # one that is never closed runs to the end of the line
    PUNCTUATION = "punctuation"  # an operator, a bracket, or any other character
    COMMENT = "comment"


class Token(NamedTuple):
    """A name, a number, a string, a comment or a mark of punctuation, at its place on a line."""

    kind: TokenKind
    text: str
    column: int  # from 0, in characters
    key: str  # the text in lower case

    @property
    def end(self) -> int:
        return self.column + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.kind is TokenKind.NAME

    @property
    def is_string(self) -> bool:
        return self.kind is TokenKind.STRING

    @property
    def is_closed_string(self) -> bool:
        return bool(re.fullmatch(_CLOSED_STRING, self.text))

    @property
    def is_float(self) -> bool:
        return self.kind is TokenKind.NUMBER and "." in self.text

    @property
    def radix(self) -> int | None:
        """The base in which an integer is written, or None for any other token."""
        integer = _integer(self)
        return integer[1] if integer else None

    @property
    def value(self) -> int | None:
        """The value of a well-formed integer, or None for any other token."""
        integer = _integer(self)
        return int(*integer) if integer else None


# Each pattern is compiled when it is first used, since a run that needs only one dialect should not pay for both.
_LETTER = r"\w\udcc0-\udcff"  # the letters of a file that is not UTF-8 arrive as surrogates
_FLOAT = r"\d+\.\d*[eE][+-]\d+"
_NASM_TOKEN = rf"""(?x)(?P<number>{_FLOAT}|\$?\d[\w.]*)
    | (?P<name>(?:%%|%)?[{_LETTER}.$?@][{_LETTER}.$?@\#~]*|%\{{[^}}\s]{{1,64}}\}})
    | (?P<comment>;.*)
    | (?P<string>"[^"]*"?|'[^']*'?|`(?:[^`\\]++|\\.?)*+`?)
    | (?P<punctuation><<|>>|//|%%|%\+|[=!<>]=|<>|&&|\|\||\S)"""
_MASM_TOKEN = rf"""(?x)(?P<number>{_FLOAT}|\d+\.\d+|\d+(?=(?i:dup)\b)|\d\w*)
    | (?P<name>(?i:d[bwd])(?=\?)|\.?[{_LETTER}$?@]+)
    | (?P<comment>;.*)
    | (?P<string>"(?:[^"]++|"")*+"?|'(?:[^']++|'')*+'?)
    | (?P<punctuation>(?<=[\w\s)])(?:<<|>>)(?=\s*[\w(])|\S)"""
_CLOSED_STRING = r""""(?:[^"]++|"")*+"|'(?:[^']++|'')*+'|`(?:[^`\\]++|\\.)*+`"""
_KINDS: dict[str | None, TokenKind] = {kind.value: kind for kind in TokenKind}
_LONGEST_INTEGER = 100  # characters
_RADIXES = {"h": 16, "x": 16, "d": 10, "t": 10, "o": 8, "q": 8, "b": 2, "y": 2}  # as in `10h`, or in `0x10`


def tokenize(text: str, dialect: Dialect = Dialect.NASM) -> list[Token]:
    """Return the tokens of one line. Every character but white space is in one of them."""
    pattern = _NASM_TOKEN if dialect is Dialect.NASM else _MASM_TOKEN
    make = tuple.__new__  # as `Token(...)` does, in half the time
    return [
        make(Token, (_KINDS[found.lastgroup], word := found[0], found.start(), word.lower()))
        for found in re.finditer(pattern, text)
    ]


def split_lines(text: str) -> list[str]:
    """Return the lines of a file's text, whichever system ended them. Ctrl-Z ends a DOS text file."""
    return re.split(r"\r*\n|\r", text.partition("\x1a")[0])


def _integer(token: Token) -> tuple[str, int] | None:
    """Return the digits and the radix of an integer, or None if the token is none."""
    if token.kind is not TokenKind.NUMBER or len(token.key) > _LONGEST_INTEGER:
        return None
    text = token.key.replace("_", "").replace("$", "0x")
    by_prefix = _RADIXES.get(text[1:2]) if text[0] == "0" else None
    for digits, radix in ((text, 10), (text[:-1], _RADIXES.get(text[-1])), (text[2:], by_prefix)):
        if digits and radix and not digits.strip("0123456789abcdef"[:radix]):
            return digits, radix
    return None
