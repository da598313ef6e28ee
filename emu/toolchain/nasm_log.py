"""Reads the errors and warnings that NASM prints, and puts each at the user's own file and line."""

import re
from collections import Counter

from emu.syntax.symbols import InputLine, Problem, SourceLine
from emu.toolchain.sandbox import INPUT_NAME
from emu.toolchain.source import Source

_MESSAGE = rf"(?m)^(?:{INPUT_NAME}:(\d+)|{INPUT_NAME}|nasm): (warning|error|fatal|panic|critical): (.*)$"
_PANIC = rf"(?m)^panic: ({INPUT_NAME}:\d+): "  # it alone puts the place second
_FIRST_DEFINITION = rf"(?m)^{INPUT_NAME}:(\d+): (?:info|note): label `(.+)' originally defined here"
LONE_LABEL = "alone on a line without a colon"
_MOVED_LABEL = "during code generation"  # some versions add this because a line in error gets no code
_HARMLESS = (
    "$ prefix for hexadecimal is deprecated",  # only NASM 3 minds
    "uninitialized space declared in",  # `resb` outside a .bss section gives zeros, as a beginner would expect
)

# How other versions begin a message, and how 2.16 does
_WORDINGS = {
    r"^(symbol `.+') undefined": r"\1 not defined",
    r"^instruction expected, found .*": "parser: instruction expected",
    r"^assertion .* in mref_set_optype .*": "invalid effective address",  # one that subtracts a register
    r"^label, instruction or prefix expected.*": "label or instruction expected at start of line",
}


def parse_log(log: str, lines: list[InputLine], source: Source) -> list[Problem]:
    """Return the problems that NASM found in `lines`, in the words of version 2.16. Harmless ones are left out."""

    def line_at(number: str) -> SourceLine | None:
        return lines[int(number) - 1].origin if 0 < int(number or 0) <= len(lines) else None

    firsts = reversed(re.findall(_FIRST_DEFINITION, log))  # for a third definition, NASM names the second
    rewordings = {
        f"label `{name}' inconsistently redefined": f"`{name}' is already defined, at {line.file.name}:{line.number}"
        for number, name in firsts
        if (line := line_at(number))
    }
    problems = []
    for number, severity, text in re.findall(_MESSAGE, re.sub(_PANIC, r"\1: panic: ", log)):
        for other_wording, wording in _WORDINGS.items():
            text = re.sub(other_wording, wording, text)
        if not text.startswith(_HARMLESS):
            problems.append(Problem(line_at(number), rewordings.get(text, text)[:200], is_error=severity != "warning"))
    if any(problem.is_error and _MOVED_LABEL not in problem.message for problem in problems):
        problems = [problem for problem in problems if _MOVED_LABEL not in problem.message]
    return _without_used_labels(problems, source)


def undefined_name(message: str) -> str:
    """Return the name that one of NASM's messages calls undefined, or "" if it says something else."""
    found = re.match(r"symbol `(.+)' not defined", message)
    return found[1] if found else ""


def _without_used_labels(problems: list[Problem], source: Source) -> list[Problem]:
    """Drop the warning for a label with no colon if something uses the label, since old course code is written so."""
    uses = Counter(word.lower() for line in source.lines for word in line.words)

    def is_used(name: str) -> bool:
        name = name.lower()
        return uses[name] > 1 or name in source.options.implicit_externs or name.startswith(".") or name == "main"

    return [
        problem
        for problem in problems
        if not (LONE_LABEL in problem.message and problem.line and all(map(is_used, problem.line.words)))
    ]
