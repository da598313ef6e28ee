"""Keeps an untrusted source, such as a student's submission, from making NASM read any file.

By the time NASM gets a source, its own includes are in place. What is left must not be able to spell a word that
takes a file's name, such as `incbin`. Macros can join tokens into such a word, but without %deftok and %tok they cannot
split a token or open a string. So it is enough to show that no sequence of the source's own tokens spells one.

This does not use the lexer, which finds the one likely reading of a line. Here, every reading must be allowed for.
"""

import re
from pathlib import Path

from emu.errors import UserError

CANNOT_READ = "cannot read that file: a submission may include only its own files, by a plain quoted name"

_FILE_WORDS = (
    *("incbin", "%include", "%require", "%depend", "%pathsearch", "%ipathsearch", "%realpath"),
    *("%iffile", "%ifnfile", "%eliffile", "%elifnfile", "%isfile", "%isnfile"),
)
_STRING_OPENERS = ("%deftok", "%ideftok", "%tok")
_FORBIDDEN = (*_FILE_WORDS, *_STRING_OPENERS)
_BUILT_IN_TOKENS = {"__output_format__": "bin", "__?output_format?__": "bin"}

_QUOTED_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*'|`(?:[^`\\]++|\\.?)*+`?|;.*)""")
# Tokens are joined only by %+, or where one that expands touches its neighbour.
_JOINS = re.compile(r"%[+\[{]|[\w.$?@#~)}\]]%|%-?\d+[a-z_.$?@#~]|%\?+[\w.$@#~]|[)}][\w.$?@#~]")
_NAME = re.compile(r"[\w.$?@#~]+", re.A)
_SIGIL = re.compile("[$#~?]")
_LONE_PERCENT = re.compile(r"%(?![\w$+\[{?!]|%[a-z_.?@$])")
_CLOSED_STRING = re.compile(r"""["'].*|`(?:[^`\\]++|\\.)*+`""")
_ODD_QUOTING = re.compile(r"""["'`]|%\{(?![\w$%:.+-]{1,64}\})""")


def confine(lines: list[str], places: list[tuple[Path, int]]) -> list[str]:
    """Return the lines, made safe for NASM, or raise UserError. `places` has the file and the number of each."""
    confined = [_without_comment(text) for text in _joined(lines)]
    codes = [_QUOTED_OR_COMMENT.sub(_blank_if_closed, text).lower() for text in confined]
    can_split = any(map(_LONE_PERCENT.search, codes))
    if any(map(_ODD_QUOTING.search, codes)):  # NASM may see code where we see a string
        codes, can_split = [text.lower() for text in confined], True

    tokens: dict[str, int] = {}  # each with the index of its first line
    for index, code in enumerate(codes):
        found = _tokens(code, can_split)
        if found.isdisjoint(_FORBIDDEN):
            for token in found:
                tokens.setdefault(token, index)
        elif re.match(r"\s*(%include|(\S+\s+)?incbin)\b", code):
            confined[index] = f'%fatal "{CANNOT_READ}"'  # it may sit in a false %if
        else:
            word = min(found.intersection(_FORBIDDEN))
            message = CANNOT_READ if word in _FILE_WORDS else f"a submission may not use {word}"
            raise UserError(message, *places[index])
    if any(map(_JOINS.search, codes)):
        _refuse_joined_words(tokens, places)
    return confined


def _joined(lines: list[str]) -> list[str]:
    """Join the lines that end in a backslash, as NASM does before anything else. Blank lines keep the numbering."""
    joined, pending = [], []
    for text in [*lines, ""]:
        pending.append(text.removesuffix("\\"))
        if not text.endswith("\\"):
            joined.append("".join(pending))
            joined += ["" for _ in pending[1:]]
            pending = []
    return joined


def _blank_if_closed(string: re.Match[str]) -> str:
    return " " if _CLOSED_STRING.fullmatch(string[0]) else string[0]


def _without_comment(text: str) -> str:
    """Return a line without its comment. A space at the end keeps a backslash from joining the next line."""
    return _QUOTED_OR_COMMENT.sub(lambda found: "" if found[0].startswith(";") else found[0], text) + " "


def _tokens(code: str, can_split: bool) -> set[str]:
    """Return every token that NASM could find in a line. `can_split` says that a macro could supply a lone `%`."""
    tokens = set()
    for found in _NAME.finditer(code):
        name, before = found[0], code[max(0, found.start() - 2) : found.start()]
        tokens.add(name)
        tokens.add(_SIGIL.split(name)[-1])  # to NASM, $$incbin is two tokens
        if before.endswith(("%", "%{")) and before != "%%":
            tokens.add(f"%{name}")
        if can_split or "%" in before:  # %1bin is a parameter and a name, even when the % was joined on
            tokens.add(name.lstrip("0123456789"))
    if can_split:
        tokens.add("%")
    return tokens - {""}


def _refuse_joined_words(tokens: dict[str, int], places: list[tuple[Path, int]]) -> None:
    """Raise UserError if some of the source's tokens would spell a forbidden word when joined."""
    for macro, value in _BUILT_IN_TOKENS.items():
        if parts := _spelling(macro, tokens):
            tokens.setdefault(value, tokens[parts[-1]])
    for word in _FORBIDDEN:
        if parts := _spelling(word, tokens):
            named = " and ".join(f"`{part}`" for part in parts)
            message = f"a macro could join {named} into {word}, which a submission may not do"
            raise UserError(message, *places[tokens[parts[-1]]], hint="rename one of them")


def _spelling(word: str, tokens: dict[str, int]) -> list[str] | None:
    """Return some tokens that spell the word when they are joined, if there are any."""
    spelled: dict[str, list[str]] = {"": []}
    for end in range(1, len(word) + 1):
        for start in range(end):
            if word[:start] in spelled and word[start:end] in tokens:
                spelled.setdefault(word[:end], [*spelled[word[:start]], word[start:end]])
    return spelled.get(word)
