"""Describes how a program's output differs from its answer."""

from difflib import SequenceMatcher

from emu.errors import printable
from libmp.assignment.values import quoted

_MOST_LINES, _CONTEXT, _LONGEST_LINE, _MOST_COMPARED = 30, 2, 200, 500


def describe_mismatch(output: str, answer: str) -> str:
    """Quote both in a phrase, and say so if only their spacing or letter case differs."""
    output, answer = output.rstrip(), answer.rstrip()
    if not output:
        return f"expected {quoted(answer)}, and it printed nothing"
    phrase = f"expected {quoted(answer)}, and got {quoted(output)}"
    if "".join(output.split()) == "".join(answer.split()):
        return f"{phrase}; only the spaces or line ends differ"
    if output.strip().lower() == answer.lower():
        return f"{phrase}; only the letter case differs"
    return phrase


def diff(output: str, answer: str) -> list[str]:
    """Return the lines around the first difference. Those that start `- ` were expected, and `+ ` printed."""
    wanted, found = (text.rstrip().expandtabs().split("\n") if text.strip() else [] for text in (answer, output))
    same = next((index for index, pair in enumerate(zip(wanted, found, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(len(wanted), len(found)) if same is None else same) - _CONTEXT)
    wanted, found = wanted[start : start + _MOST_COMPARED], found[start : start + _MOST_COMPARED]
    lines = []
    for tag, low, high, found_low, found_high in SequenceMatcher(None, wanted, found).get_opcodes():
        if tag == "equal":
            lines += [f"  {line}" for line in wanted[low:high]]
        else:
            lines += [f"- {line}" for line in wanted[low:high]]
            lines += [f"+ {line}" for line in found[found_low:found_high]]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["  ..."]
    return [printable(line[:_LONGEST_LINE]) for line in lines]
