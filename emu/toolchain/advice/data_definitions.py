"""Advice on variables and constants that are not declared as NASM wants."""

from emu.syntax.keywords import DEFINE_SIZES
from emu.toolchain.advice.patterns import are_values, rule
from emu.toolchain.advice.vocabulary import OPERATIONS
from emu.toolchain.advice.wrong_line import Explanation, WrongLine

_HOW = "data is declared with `db` for bytes or `dw` for words"


def continued_list(line: WrongLine) -> Explanation | None:
    """Explain a list of values that has run on to a new line."""
    start = 1 if line.keys[0] == "," else 0
    if not are_values(line.tokens[start:]):
        return None
    above = line.source.lines[: line.source.lines.index(line.line)]
    directive = next((other.statement.mnemonic for other in reversed(above) if other.statement.mnemonic), "")
    if directive not in DEFINE_SIZES:
        return None
    cause = f"a list does not run on to the next line: begin each of its lines with `{directive}`"
    return Explanation(cause, (f"{directive} {line.text(start).rstrip(',')}",))


def _no_directive(line: WrongLine) -> Explanation | None:
    """Explain `count: 5` and `row: times 80 0`, which lack their `db` or `dw`."""
    name, start = line.tokens[0], 2 if line.statement.has_colon else 1
    first_value = start + 2 if line.keys[start : start + 1] == ["times"] else start
    values = line.tokens[first_value:]
    if not name.is_name or name.key in OPERATIONS or name.key in line.macros or not are_values(values):
        return None
    if not line.statement.has_colon and not line.is_typed_elsewhere(name.text):  # it may be a heading, as in `Task 1`
        return None
    directives = ["db", "dw"]
    if any(token.is_string for token in values):
        directives = ["db"]
    elif any((token.value or 0) > 0xFF for token in values):
        directives = ["dw"]
    lead = f"{name.text}: {line.text(start, first_value)}".strip()
    return Explanation(_HOW, tuple(f"{lead} {directive} {line.text(first_value)}" for directive in directives))


def _unquoted_text(line: WrongLine) -> Explanation | None:
    """Explain `db Hello world`."""
    words = line.operands[0].tokens if line.mnemonic == "db" and line.operands else ()
    if len(words) < 2 or not words[0].text.isalpha() or not words[1].is_name or line.is_known(words[0].text):
        return None
    return Explanation("text goes in quotes", (line.replacing(line.operands[0], f"'{line.operands[0].text}'"),))


RULES = [
    continued_list,
    rule("int {name} = {values}", _HOW, "{name}: dw {values}"),
    rule("{label} {colon} byte {values}", _HOW, "{label}: db {values}"),
    rule("{label} {colon} word {values}", _HOW, "{label}: dw {values}"),
    _no_directive,
    rule("{data} {unknown} {colon} {value} ...", "the name comes first", "{unknown}: {data} {value}"),
    rule("{label} [ {known} ] {colon} {data} ...", "an array is made with `times`", "{label}: times {known} {data}"),
    rule("... {value} times {data} ...", "the count comes after `times`", "times {value} {data}"),
    rule("... {data} times {value} ...", "`times` comes first", "times {value} {data}"),
    rule("... {data} [|{ {values} ]|}", "a list of values takes no brackets", "{data} {values}"),
    _unquoted_text,
    rule("... {verb:resb|resw|resd} {operand} , ...", "`{verb}` takes one number, of items to make room for: " + _HOW),
    rule(
        "{label} {colon} equ {place}",
        "`equ` names only a number, and `%define` names a register or a place in memory",
        "%define {label} {place}",
    ),
]
