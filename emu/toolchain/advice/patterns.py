"""Patterns of tokens, with which a simple rule is one row of a table: what is typed, why it is wrong, and the fix.

A pattern describes a whole line, in parts with spaces between them:

    ptr  [  byte|word    that token, or one of those, in any letter case
    {name}               a token or a run of tokens of that kind (see the two tables below); {name2} is a second one
    {sign:+|-}           one of those tokens; if `sign` were a kind, it would have to be of that kind too
    ...                  any tokens, or none

The cause and the fixes can use what each `{part}` has matched. A fix replaces the whole line, except for what a `...`
at either end of the pattern has matched.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

from emu.syntax.keywords import DEFINE_SIZES, REGISTER_SIZES, SEGMENT_REGISTERS, SIZE_NAMES
from emu.syntax.lexer import Token, TokenKind
from emu.syntax.symbols import SymbolKind
from emu.toolchain.advice.vocabulary import GENERAL_REGISTERS, OPERATIONS
from emu.toolchain.advice.wrong_line import Explanation, Rule, WrongLine, is_operand


def _is_value(token: Token) -> bool:
    return token.kind is TokenKind.NUMBER or token.is_closed_string


def are_values(tokens: Sequence[Token]) -> bool:
    """Return whether tokens are a list of numbers and strings, with commas between."""
    unsigned = [token for token in tokens if token.key != "-"]
    return bool(unsigned) and all(map(_is_value, unsigned[::2])) and all(token.key == "," for token in unsigned[1::2])


def _is_place(tokens: Sequence[Token]) -> bool:
    """Return whether tokens are a register, or an operand in memory."""
    is_memory = len(tokens) > 2 and tokens[0].key in ("[", "byte", "word") and tokens[-1].key == "]"
    return is_operand(tokens) and (is_memory or (len(tokens) == 1 and tokens[0].key in REGISTER_SIZES))


_ONE_TOKEN: dict[str, Callable[[WrongLine, Token], bool]] = {
    "verb": lambda line, token: token == line.statement.operation,
    "operation": lambda _, token: token.key in OPERATIONS,
    "data": lambda _, token: token.key in DEFINE_SIZES,
    "size": lambda _, token: token.key in SIZE_NAMES.values(),
    "register": lambda _, token: token.key in GENERAL_REGISTERS,
    "segment": lambda _, token: token.key in SEGMENT_REGISTERS,
    "value": lambda _, token: _is_value(token),
    "name": lambda _, token: token.is_name,
    "label": lambda _, token: token.is_name and token.key not in OPERATIONS,
    "known": lambda line, token: line.is_known(token.text),
    "unknown": lambda line, token: token.is_name and token.key not in OPERATIONS and not line.is_known(token.text),
    "symbol": lambda line, token: line.symbol(token.text) is not None,
    "variable": lambda line, token: line.kind_of(token.text) is SymbolKind.VARIABLE,
}
_RUNS: dict[str, Callable[[Sequence[Token]], bool]] = {
    "...": lambda _: True,
    "text": bool,
    "colon": lambda tokens: [token.key for token in tokens] in ([], [":"]),  # it may be left out
    "address": lambda tokens: all(token.key not in "[]," for token in tokens),
    "operand": is_operand,
    "place": _is_place,
    "values": are_values,
}


def rule(pattern: str, cause: str, *fixes: str) -> Rule:
    """Return the rule that gives this cause and these fixes for a line that fits the pattern."""
    parts = pattern.split()

    def explain(line: WrongLine) -> Explanation | None:
        bounds = _match(line, parts, 0)
        if not bounds:
            return None
        texts = {_name_of(part): line.text(*span) for part, span in zip(parts, pairwise(bounds), strict=True)}
        wrong = slice(bounds[1 if parts[0] == "..." else 0], bounds[-2 if parts[-1] == "..." else -1])
        codes = tuple(line.replacing(wrong, fix.format_map(texts)) for fix in fixes)
        return Explanation(cause.format_map(texts), codes)

    return explain


def _match(line: WrongLine, parts: list[str], start: int) -> list[int] | None:
    """Return where each part starts and where the last ends, if the parts fit the tokens from `start` on."""
    tokens = line.tokens
    if not parts:
        return [start] if start == len(tokens) else None
    if fits := _RUNS.get(_name_of(parts[0]).rstrip("2")):
        ends = (end for end in range(start, len(tokens) + 1) if fits(tokens[start:end]))
    else:
        ends = (start + 1 for token in tokens[start : start + 1] if _fits(line, parts[0], token))
    return next(([start, *rest] for end in ends if (rest := _match(line, parts[1:], end))), None)


def _name_of(part: str) -> str:
    """Return `verb` for `{verb:mov|add}`, or "" for a part that is only a token."""
    is_named = part.startswith("{") and part[1:2].isalpha()
    return part.strip("{}").partition(":")[0] if is_named or part == "..." else ""


def _fits(line: WrongLine, part: str, token: Token) -> bool:
    """Return whether a token fits a part. A macro's name never does, since it may stand for anything."""
    name = _name_of(part)
    choices = part[1:-1].partition(":")[2] if name else part
    is_of_kind = _ONE_TOKEN.get(name.rstrip("2"), lambda *_: True)
    return token.key not in line.macros and (not choices or token.key in choices.split("|")) and is_of_kind(line, token)
