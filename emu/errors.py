"""The errors that are shown to the user as one message, and helpers for wording any message."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import category


class UserError(Exception):
    """Bad usage or a bad file. It is shown as one message, never as a traceback."""

    def __init__(
        self,
        message: str,
        file: str | Path | None = None,
        line: int | None = None,
        column: int | None = None,
        hint: str = "",
    ) -> None:
        self.message, self.file, self.line, self.column, self.hint = message, file, line, column, hint
        text = f"{message}; {hint}" if hint else message
        place = ":".join(str(part) for part in (file, line, column) if part is not None)
        super().__init__(f"{place}: {text}" if place else text)


class HostError(Exception):
    """A failure of this computer or of Mousetrap, such as a missing NASM. It never counts against a program."""


def read_limited(path: Path, limit: int) -> bytes:
    """Return a file's bytes, refusing one of more than `limit` without reading it all."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise UserError(f"cannot read it: {error.strerror}", path) from None
    if len(data) > limit:
        raise UserError(f"it is larger than the limit of {limit >> 20} MB", path)
    return data


def edit_distance(word: str, meant: str) -> float:
    """Return how many letters of `word` differ from `meant`. The right letters in the wrong order count as a half."""
    from difflib import SequenceMatcher

    if sorted(meant.lower()) == sorted(word.lower()):
        return 0.5
    changes = SequenceMatcher(None, word.lower(), meant.lower()).get_opcodes()
    return sum(max(end - start, to_end - to) for tag, start, end, to, to_end in changes if tag != "equal")


def nearest(word: str, choices: Iterable[str]) -> list[str]:
    """Return the closest choices, if one or two slips of the finger would turn them into `word`."""
    distances = {choice: edit_distance(word, choice) for choice in choices if abs(len(choice) - len(word)) <= 2}
    best = min([*distances.values(), 1 if len(word) < 6 else 2])
    return sorted(choice for choice, distance in distances.items() if distance == best)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a hint that names the nearest known word, or "" if none is near."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in sorted(known, reverse=True) if name != word}
    matches = get_close_matches(word.lower(), spellings, n=1)
    return f"did you mean {spellings[matches[0]]}?" if matches else ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the hint of `did_you_mean`, as a clause to end a message with."""
    hint = did_you_mean(word, known)
    return f"; {hint}" if hint else ""


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 row` or `2,000 rows`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some_of(items: Sequence[object], most: int = 24) -> str:
    """Return the first few items with commas between them, and how many more there are."""
    rest = f", and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def shortened(text: str, length: int) -> str:
    """Return text, cut short with dots if it is longer than `length`."""
    return text if len(text) <= length else f"{text[:length]}..."


def wrap_words(text: str, width: int) -> list[str]:
    """Return the text as rows of at most `width`. A longer word stays whole, since it may be a path to copy."""
    from textwrap import wrap

    rows = []
    for line in text.split("\n"):
        if len(line) <= width:
            rows.append(line)
        else:
            rows += wrap(line, width, break_long_words=False, break_on_hyphens=False)
    return rows


def printable(text: str) -> str:
    """Spell out control characters, so that untrusted text cannot drive a terminal or hide other text.

    The spaces and joiners of people's names stay. A byte that was not UTF-8 is shown as Windows-1252 has it.
    """
    return text if text.isprintable() else "".join(map(_printable_character, text))


def _printable_character(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        char = bytes([ord(char) - 0xDC00]).decode("cp1252", "replace")
    is_harmless = char.isprintable() or char in "\n\u200c\u200d" or category(char) == "Zs"
    return char if is_harmless else ascii(char)[1:-1]
