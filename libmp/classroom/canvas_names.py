"""Undoes what Canvas does to the name of a file that is handed in again: mp4.asm becomes mp4-1.asm."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from emu.errors import UserError
from emu.syntax.lexer import tokenize
from emu.toolchain.source import read_lines
from libmp.submissions.files import question_number

_COUNTER = re.compile(r"-\d+(?=(\.tar)?\.\w+$|$)")


def own_names(files: Sequence[tuple[str, Path]], asked_for: Sequence[str]) -> list[tuple[str, Path]]:
    """Return the files under the names that their student gave them. They must come oldest first.

    An earlier version is kept as a backup, in case the last is only the starter.
    """
    asked = {name.lower() for name in asked_for}  # an assignment may want ex-1.asm and ex-2.asm
    plain = [name if name.lower() in asked else _without_counter(name) for name, _ in files]
    keys = [name.lower() for name in plain]
    newest = {key: index for index, key in enumerate(keys)}
    names = {name.lower() for name, _ in files}
    quoted = {text for _, path in files for text in _quoted_names(path)}
    renamed = []
    for index, ((name, path), key) in enumerate(zip(files, keys, strict=True)):
        if name.lower() != key and name.lower() in quoted:
            pass  # it is included by this name, so the student chose the number
        elif index != newest[key]:
            name = f"old {index + 1} {name}"
        elif key in quoted | names | asked:
            name = plain[index]
        renamed.append((name, path))
    return renamed


def _without_counter(name: str) -> str:
    """Return a name without the number that Canvas adds. A question's number, as in task-2.asm, stays."""
    plain = _COUNTER.sub("", name)
    return plain if question_number(Path(plain)) == question_number(Path(name)) else name


def _quoted_names(path: Path) -> set[str]:
    """Return the name of each file that a source might include."""
    try:
        lines = [line for line in read_lines(path) if "inc" in line.lower()]
    except UserError:
        return set()
    texts = (token.text for line in lines for token in tokenize(line) if token.is_string)
    return {PureWindowsPath(text[1:-1]).name.lower() for text in texts}
