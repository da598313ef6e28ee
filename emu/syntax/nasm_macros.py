"""Expands NASM's macros, so that the source model knows which instructions and data each line stands for.

NASM itself expands them again when it assembles, so nothing here affects the program's bytes, and it need not be
complete. What it cannot work out, it leaves as it is, and it reads both branches of a condition that it cannot decide.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from emu.syntax.conditions import Conditions
from emu.syntax.expressions import constant_value
from emu.syntax.lexer import Token, tokenize
from emu.syntax.statement import Statement, parse_statement, split_operands

DEFINE_DIRECTIVES = frozenset({"%define", "%xdefine", "%idefine", "%ixdefine", "%assign", "%iassign"})
MACRO_DIRECTIVES = frozenset({"%macro", "%imacro", "%rmacro", "%irmacro"})

_MAX_DEPTH = 20
_BUDGET = 2_000_000  # characters of expansion in one source, after which macros are left as they are


class _Define(NamedTuple):
    """A single-line macro."""

    parameters: list[str]
    body: Sequence[Token]


class _Macro(NamedTuple):
    """A multi-line macro."""

    fewest: int  # arguments
    most: int | None
    is_greedy: bool  # its last parameter takes the rest of the line
    defaults: list[str]
    body: list[Statement]


class Preprocessor:
    """Reads a source's statements in order, and returns each with its macros expanded."""

    def __init__(self, constants: Mapping[str, int]) -> None:
        self.macro_names: frozenset[str] = frozenset()  # in lower case: those that can be a line's operation
        self._constants = constants
        # A name that ignores letter case is kept in lower case, after a space.
        self._defines: dict[str, _Define] = {}
        self._macros: dict[str, list[_Macro]] = {}
        self._defined_keys: set[str] = set()
        self._conditions = Conditions()
        self._open_macros: list[_Macro] = []
        self._calls = 0
        self._budget = _BUDGET

    @property
    def is_in_macro(self) -> bool:
        """Whether the next line is part of a macro's definition."""
        return bool(self._open_macros)

    def expand(self, statement: Statement, depth: int = 0) -> list[Statement]:
        """Return the statements that one expands to. A directive that defines a macro is noted, and gives none."""
        if not statement.tokens:
            return []
        if self._open_macros:
            self._record(statement)
        elif statement.mnemonic.startswith(("%if", "%elif", "%else", "%endif")):
            self._follow_condition(statement)
        elif self._conditions.is_skipping:
            pass
        elif statement.mnemonic.startswith("%"):
            self._follow_directive(statement)
        else:
            if not self._defined_keys.isdisjoint(map(str.lower, statement.words)):
                text = _joined(self._substituted(statement.tokens, frozenset()))
                statement = parse_statement(text, macros=self.macro_names)
            macro = self._macro_for(statement) if depth < _MAX_DEPTH and self._budget > 0 else None
            return self._call(macro, statement, depth) if macro else [statement]
        return []

    # Definitions

    def _follow_directive(self, statement: Statement) -> None:
        if len(statement.tokens) < 2:
            return
        directive, name, *rest = statement.tokens
        key = f" {name.key}" if directive.key.startswith("%i") else name.text
        if directive.key in DEFINE_DIRECTIVES:
            self._defines[key] = self._read_define(directive.key, name, rest)
            self._defined_keys.add(name.key)
            if self._defines[key].body and parse_statement(_joined(self._defines[key].body)).operation:
                self.macro_names |= {name.key}
        elif directive.key == "%undef":
            self._defines.pop(name.text, None)
            self._defines.pop(f" {name.key}", None)
        elif directive.key in MACRO_DIRECTIVES:
            self._open_macros.append(_read_macro(statement.text, rest))
            self._macros.setdefault(key, []).append(self._open_macros[0])
            self.macro_names |= {name.key}

    def _read_define(self, directive: str, name: Token, rest: list[Token]) -> _Define:
        if directive.endswith("assign"):  # in a %rep, which is read only once, it keeps its first value
            value = self._value(rest)
            return _Define([], [name] if value is None else tokenize(str(value)))
        parameters = []
        if rest and rest[0].text == "(" and rest[0].column == name.end:
            end = _closing_parenthesis(rest, 0)
            parameters, rest = [token.text for token in rest[1:end] if token.is_name], rest[end + 1 :]
        return _Define(parameters, self._substituted(rest, frozenset()) if "x" in directive else rest)

    def _record(self, statement: Statement) -> None:
        """Add a line to the macro that is being defined. Another macro may be defined inside it."""
        macro = self._open_macros[0]
        if statement.mnemonic in MACRO_DIRECTIVES:
            self._open_macros.append(macro)
        elif statement.mnemonic in ("%endmacro", "%endm"):
            self._open_macros.pop()
        if self._open_macros:
            macro.body.append(statement)

    # Conditions

    def _follow_condition(self, statement: Statement) -> None:
        directive, conditions = statement.mnemonic, self._conditions
        if directive.startswith("%if"):
            conditions.open()
        if directive == "%endif":
            conditions.close_to(conditions.depth - 1)
        elif conditions.depth:
            test = directive.partition("if")[2]
            conditions.branch(lambda: directive == "%else" or self._holds(test, statement.tokens[1:]))

    def _holds(self, test: str, tokens: Sequence[Token]) -> bool | None:
        """Return whether a condition is true, or None if we cannot tell. `test` is what follows `%if`, as in `ndef`."""
        if test == "":
            value = self._value(tokens)
            return None if value is None else value != 0
        if test in ("def", "ndef") and len(tokens) == 1 and not tokens[0].text.startswith(("__", "%")):
            return (self._define_for(tokens[0]) is not None) == (test == "def")
        if test in ("idn", "idni", "nidn", "nidni"):
            text = "".join(token.text for token in self._substituted(tokens, frozenset()))
            left, _, right = (text.lower() if test.endswith("i") else text).partition(",")
            return None if "__" in text or "%" in text else (left == right) != test.startswith("n")
        return None

    def _value(self, tokens: Sequence[Token]) -> int | None:
        return constant_value(self._substituted(tokens, frozenset()), self._constants)

    # Single-line macros

    def _define_for(self, token: Token) -> _Define | None:
        return self._defines.get(token.text) or self._defines.get(f" {token.key}")

    def _substituted(self, tokens: Sequence[Token], under_way: frozenset[str]) -> list[Token]:
        """Replace each %define's name by its body. The names `under_way` are being replaced already, and stay."""
        result: list[Token] = []
        index = 0
        while index < len(tokens):
            token = tokens[index]
            index += 1
            define = self._define_for(token) if self._budget > 0 and len(under_way) < _MAX_DEPTH else None
            has_arguments = index < len(tokens) and tokens[index].text == "("
            if not define or token.key in under_way or (define.parameters and not has_arguments):
                result.append(token)
                continue
            body = define.body
            if define.parameters:
                end = _closing_parenthesis(tokens, index)
                arguments = [operand.tokens for operand in split_operands("", tokens[index + 1 : end])]
                by_name = dict(zip(define.parameters, arguments, strict=False))
                body = [part for word in body for part in by_name.get(word.text, (word,))]
                self._budget -= end - index
                index = end + 1
            self._budget -= 4 * len(body) + 4
            result += self._substituted(body, under_way | {token.key})
        return result

    # Multi-line macros

    def _macro_for(self, statement: Statement) -> _Macro | None:
        """Return the macro that a statement calls. Macros of one name may differ in their numbers of arguments."""
        if not statement.operation or statement.mnemonic not in self.macro_names:
            return None
        count = len(statement.operands)
        for macro in self._macros.get(statement.operation.text) or self._macros.get(f" {statement.mnemonic}") or []:
            if macro.fewest <= count and (macro.is_greedy or macro.most is None or count <= macro.most):
                return macro
        return None

    def _call(self, macro: _Macro, call: Statement, depth: int) -> list[Statement]:
        """Return the statements that one call of a macro expands to."""
        arguments = [operand.text.removeprefix("{").removesuffix("}") for operand in call.operands]
        if macro.is_greedy and macro.most and len(arguments) > macro.most:
            arguments[macro.most - 1 :] = [", ".join(arguments[macro.most - 1 :])]
        arguments += macro.defaults[len(arguments) - macro.fewest :]
        self._calls += 1
        number = self._calls
        statements = [parse_statement(f"{call.label.text}:")] if call.label else []
        for line in macro.body:
            if self._budget <= 0:
                break
            if "%" in line.text:
                line = parse_statement(line.replaced(_parameters(line, arguments, number)), macros=self.macro_names)
            self._budget -= len(line.text) + 10
            statements += self.expand(line, depth + 1)
        return statements


def _read_macro(text: str, tokens: list[Token]) -> _Macro:
    """Read what follows a macro's name: a count such as `2`, `1-3`, `1-*` or `1+`, and any defaults."""
    has_range = len(tokens) > 2 and tokens[1].text == "-"
    fewest = _count(tokens[0]) if tokens else 0
    most = _count(tokens[2]) if has_range else fewest
    rest = tokens[3 if has_range else 1 :]
    is_greedy = bool(rest) and rest[0].text == "+"
    defaults = split_operands(text, [token for token in rest[is_greedy:] if token.key != ".nolist"])
    return _Macro(fewest or 0, most, is_greedy, [operand.text for operand in defaults], [])


def _count(token: Token) -> int | None:
    digits = token.text.partition(".")[0]  # `1.nolist` is one token
    return int(digits[:9]) if digits.isdecimal() else None


def _parameters(line: Statement, arguments: list[str], call_number: int) -> Iterator[tuple[Token, str]]:
    """Yield each `%1` and `%%label` on a line of a macro's body, with the text that takes its place."""
    for token in (token for token in line.tokens if token.is_name and token.text.startswith("%")):
        name = token.text[1:].strip("{}")
        suffix = name.lstrip("0123456789")
        if name.startswith("%"):
            yield token, f"..@{call_number}.{name[1:]}"
        elif suffix != name:
            index = int(name.removesuffix(suffix)[:9])
            yield token, ("".join(arguments[index - 1 : index]) if index else str(len(arguments))) + suffix


def _closing_parenthesis(tokens: Sequence[Token], start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].text == "(") - (tokens[index].text == ")")
        if depth == 0:
            return index
    return len(tokens)


def _joined(tokens: Sequence[Token]) -> str:
    """Return the text of tokens that come from different lines. `%+` pastes its neighbours together."""
    return " ".join(token.text for token in tokens).replace(" %+ ", "")
