"""Parses an expression into a tree, and works out the value of a constant one.

NASM source, MASM source and the debugger all use this parser, each with a `Grammar` of its own.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from emu.syntax.lexer import Token, TokenKind

MAX_DEPTH = 100  # of the tree
MAX_SHIFT = 64


class ExpressionError(Exception):
    """The tokens are not an expression. The argument says why, for the user."""


class Unary(NamedTuple):
    operator: str  # in lower case
    operand: "Expression"


class Binary(NamedTuple):
    operator: str
    left: "Expression"
    right: "Expression"


Expression = Token | Unary | Binary


class Grammar(NamedTuple):
    """The operators of a language, each with its precedence. A higher number binds tighter."""

    unary: Mapping[str, int]
    binary: Mapping[str, int]


_NASM_LEVELS = ("||", "&&", "= == != <> < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / // % %%")
NASM_GRAMMAR = Grammar(
    dict.fromkeys("-+~!", len(_NASM_LEVELS)),
    {symbol: level for level, symbols in enumerate(_NASM_LEVELS) for symbol in symbols.split()},
)


def _divide(left: int, right: int) -> int:
    """Divide as the CPU and the assemblers do, which round towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


UNARY: dict[str, Callable[[int], int]] = {"-": operator.neg, "+": operator.pos, "~": operator.inv, "!": operator.not_}
BINARY: dict[str, Callable[[int, int], int]] = {
    "||": lambda left, right: bool(left or right),
    "&&": lambda left, right: bool(left and right),
    **dict.fromkeys(("=", "=="), operator.eq),
    **dict.fromkeys(("!=", "<>"), operator.ne),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "<<": lambda left, right: left << right % MAX_SHIFT,
    ">>": lambda left, right: left >> right % MAX_SHIFT,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    **dict.fromkeys(("/", "//"), _divide),
    **dict.fromkeys(("%", "%%"), lambda left, right: left - right * _divide(left, right)),
}


def parse_expression(tokens: Sequence[Token], grammar: Grammar = NASM_GRAMMAR) -> Expression:
    """Return the tree of an expression, or raise ExpressionError. `[x]` is the unary operator "[" on x."""
    parser = _Parser(tokens, grammar)
    tree = parser.expression(0, 0)
    if parser.ahead:
        raise ExpressionError(f"`{parser.ahead[-1].text}` does not belong here: is a comma or an operator missing?")
    return tree


class _Parser:
    """A parser for one expression. It works by precedence climbing, and `ahead` has the unread tokens, last first."""

    def __init__(self, tokens: Sequence[Token], grammar: Grammar) -> None:
        self.ahead = list(reversed(tokens))
        self._grammar = grammar

    def expression(self, lowest_level: int, depth: int) -> Expression:
        tree = self._term(depth)
        while self.ahead and (level := self._grammar.binary.get(self.ahead[-1].key, -1)) >= lowest_level:
            symbol = self.ahead[-1].key
            if symbol not in ("[", "("):  # as in `table[bx]`, where the bracket is also part of the right side
                self.ahead.pop()
            depth += 1
            tree = Binary(symbol, tree, self.expression(level + 1, depth))
        return tree

    def _term(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"the expression has more than {MAX_DEPTH} parts")
        if not self.ahead:
            raise ExpressionError("a value is missing")
        token = self.ahead.pop()
        if token.text in ("(", "["):
            inside, closer = self.expression(0, depth + 1), ")" if token.text == "(" else "]"
            if not self.ahead or self.ahead.pop().text != closer:
                raise ExpressionError(f"a `{closer}` is missing")
            return Unary("[", inside) if token.text == "[" else inside
        if token.key in self._grammar.unary:
            return Unary(token.key, self.expression(self._grammar.unary[token.key], depth + 1))
        if token.kind is TokenKind.PUNCTUATION:
            raise ExpressionError(f"a value is missing before `{token.text}`")
        return token


def constant_value(tokens: Sequence[Token], constants: Mapping[str, int]) -> int | None:
    """Return the value of a NASM expression, or None if it has anything but numbers and `constants` in it."""
    try:
        return _evaluate(parse_expression(tokens), constants)
    except (ExpressionError, KeyError, ZeroDivisionError):
        return None


def _evaluate(tree: Expression, constants: Mapping[str, int]) -> int:
    if isinstance(tree, Token):
        return constants[tree.text] if tree.value is None else tree.value
    if isinstance(tree, Unary):
        value = UNARY[tree.operator](_evaluate(tree.operand, constants))
    else:
        value = BINARY[tree.operator](_evaluate(tree.left, constants), _evaluate(tree.right, constants))
    return (value + 2**63) % 2**64 - 2**63  # NASM computes in 64 bits
