"""NASM's complaints, at the user's own files and lines, with the advice that a beginner needs."""

import re
from collections import Counter
from typing import NamedTuple

from emu.errors import UserError, suggestion
from emu.toolchain.source import Source, SourceLine

INPUT_NAME = "source.asm"
MAX_MESSAGES = 20
UNDEFINED = re.compile(r"symbol `(.+)' (?:not defined|undefined)")

_MESSAGE = re.compile(rf"^(?:{INPUT_NAME}:(\d+)|{INPUT_NAME}|nasm): (warning|error|fatal|panic|critical): (.*)$", re.M)
_FIRST_DEFINITION = re.compile(rf"^{INPUT_NAME}:(\d+): (?:info|note): label `(.+)' originally defined here", re.M)
_MASM = re.compile(r"\s*(\.model\s|assume\s+\w+:|extrn\s|\w+\s+(endp|ends|macro)\b|\w+\s+proc\b)", re.I)
_LONE_LABEL = "label alone on a line"
_BARE_INSTRUCTIONS = ("ret", "retf", "iret", "pusha", "popa", "pushf", "popf", "cld", "std", "cli", "sti", "nop")

# What NASM says, what the line holds, and the advice
_ADVICE = [
    ("effective address", r"\[", "an address may add only BX or BP, SI or DI, and a constant"),
    ("", r"\b(ptr|offset)\b", "NASM has no `ptr` or `offset`: write `byte [x]` for contents, and `x` for an address"),
    ("invalid combination", r"\b(push|pop)\s+[a-d][lh]\b", "only whole 16-bit registers can be pushed and popped"),
    ("invalid combination", r"\[.*,.*\[", "at most one operand can be in memory"),
    ("size not specified", r"\[", "write `byte` or `word` before the bracket"),
    ("instruction expected", r"\b[tg]mode\b", 'TMODE and GMODE are macros: put `%include "maze.def"` at the top'),
    ("not defined", r"\b[a-f][\da-f]+h\b", "a hex number must begin with a digit, as in 0B800h"),
]


class Message(NamedTuple):
    line: SourceLine | None
    severity: str
    text: str


def parse_messages(log: str, source: Source) -> list[Message]:
    """Old course code leaves the colon off its labels, so that is worth a warning only if nothing uses one."""

    def line_at(number: str) -> SourceLine | None:
        return source.lines[int(number) - 1] if 0 < int(number or 0) <= len(source.lines) else None

    rewordings = {
        f"label `{name}' inconsistently redefined": f"`{name}' is already defined, at {line.file.name}:{line.number}"
        for number, name in _FIRST_DEFINITION.findall(log)
        if (line := line_at(number))
    }
    messages = [
        Message(line_at(number), severity, rewordings.get(text, text))
        for number, severity, text in _MESSAGE.findall(log)
    ]
    if not any(_LONE_LABEL in message.text for message in messages):
        return messages
    uses = Counter(word.lower() for line in source.lines for word in line.words)

    def is_label(name: str) -> bool:
        return uses[name] > 1 or name in source.options.implicit_externs or name.startswith(".") or name == "main"

    return [
        message
        for message in messages
        if not (_LONE_LABEL in message.text and message.line and all(map(is_label, map(str.lower, message.line.words))))
    ]


def assembly_error(source: Source, messages: list[Message]) -> UserError:
    for line in source.lines:
        if _MASM.match(line.text):
            message = f"this is MASM source ({line.text.strip()[:40]!r}), and Mousetrap assembles NASM"
            return UserError(message, line.file, line.number)
    errors_first = sorted(messages, key=lambda message: message.severity == "warning")
    return UserError("\n".join(describe_all(source, errors_first)))


def describe_all(source: Source, messages: list[Message]) -> list[str]:
    shown = list(dict.fromkeys(_describe(source, message) for message in messages[:MAX_MESSAGES]))
    return shown + [f"and {len(messages) - MAX_MESSAGES} more"] * (len(messages) > MAX_MESSAGES)


def _describe(source: Source, message: Message) -> str:
    text, line = message.text[:200], message.line
    code = line.text.partition(";")[0].strip()[:200] if line else ""
    if _LONE_LABEL in text:
        text = f"`{code}` is taken for a label, which nothing uses{suggestion(code, _BARE_INSTRUCTIONS)}"
    elif source.options.untrusted and re.search(r"unable to (open|get)|`incbin'", text):
        # NASM's own words would tell whether a file outside the submission exists.
        text = "cannot read that file: a submission may include only its own files, by a plain quoted name"
    elif message.severity != "warning":
        undefined = UNDEFINED.match(text)
        advice = (f"; {tip}" for said, holds, tip in _ADVICE if said in text and re.search(holds, code, re.I))
        text += next(advice, suggestion(undefined[1], _known_names(source)) if undefined else "")
    return f"{f'{line.file}:{line.number}' if line else source.path}: {message.severity}: {text}"


def _known_names(source: Source) -> set[str]:
    names, scope = set(), ""
    for line in source.lines:
        first, *rest = line.words or [""]
        if first.lower() in ("extern", "%define", "%idefine"):
            names.update(rest)
        elif first.startswith(".") and not first.startswith(".."):
            names.add(scope + first)
        elif f"{first}:" in line.text or (line.is_data and first.lower() not in ("db", "dw", "dd", "times")):
            names.add(scope := first)
        elif "equ" in map(str.lower, rest) or (not rest and line.text.startswith(first)):
            names.add(first)
    return names
