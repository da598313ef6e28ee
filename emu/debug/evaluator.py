"""Turns a typed expression into a function that gives its value on a machine, or assigns to it.

An expression is the assembler's, with registers, flags and memory as well. In NASM's spelling, a label is its address
and `[label]` its contents. In MASM's, a variable's name is its contents, and `offset name` its address.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from emu.debug.guest_memory import read_number, write_bytes
from emu.errors import UserError, did_you_mean
from emu.pc.machine import Machine
from emu.syntax import expressions as syntax
from emu.syntax.keywords import SIZE_NAMES
from emu.syntax.lexer import Dialect, Token, TokenKind, tokenize
from emu.toolchain.debug_info import variable_at
from emu.toolchain.sourcemap import Label, SourceMap
from emu.x86.addresses import fits, linear, little_endian, signed
from emu.x86.registers import FLAGS, LAYOUT, SEGMENTS

_MAX_TOKENS = 200
_SIZES = {name: size for size, name in SIZE_NAMES.items()}


def _same(left: int, right: int) -> bool:
    """Return whether two values are equal, where a negative number also equals its unsigned form: -80 is FFB0h."""
    low, high = sorted((left, right))
    return low == high or (low < 0 and high - low in (1 << 8, 1 << 16, 1 << 32) and high >= -low)


_TIGHTEST = syntax.NASM_GRAMMAR.unary["-"] + 1
_OVERRIDES = tuple(f"{segment}:" for segment in SEGMENTS)
_NASM_GRAMMAR = syntax.Grammar(
    unary=dict.fromkeys((*syntax.UNARY, *_SIZES, "seg"), _TIGHTEST),
    binary={":": 0, **{symbol: level + 1 for symbol, level in syntax.NASM_GRAMMAR.binary.items()}, "[": _TIGHTEST + 1},
)
_MASM_GRAMMAR = _NASM_GRAMMAR._replace(unary=dict.fromkeys((*_NASM_GRAMMAR.unary, "offset", *_OVERRIDES), _TIGHTEST))
_OPERATORS = syntax.BINARY | {
    **dict.fromkeys(("==", "="), _same),
    **dict.fromkeys(("!=", "<>"), lambda left, right: not _same(left, right)),
}
_ORDERINGS = ("<", "<=", ">", ">=")
_COMPARISONS = ("==", "=", "!=", "<>", *_ORDERINGS)


class UnknownSymbol(UserError):
    """An expression names something that the program does not have."""

    def __init__(self, name: str, hint: str) -> None:
        super().__init__(f"there is no symbol {name}", hint=hint)
        self.name = name


class Expression(NamedTuple):
    """A parsed expression. Calling `value` works it out from the machine as it is then."""

    value: Callable[[], int]
    size: int = 2
    register: str = ""  # if it is just a register or a flag
    pointer: "Expression | None" = None  # if it is a memory operand: what stands in its brackets
    label: Label | None = None  # the label that it counts from
    lone_label: Label | None = None  # if it is just a label's name
    segment: Callable[[], int] | None = None  # the segment that it points into, if that is not DS
    is_constant: bool = False
    takes_distance: bool = False  # in MASM, `arr+2` and `byte ptr x+1` add to the address, and not to the contents


def far_address(machine: Machine, expression: Expression, default_segment: str = "ds") -> tuple[int, int]:
    """Return the segment and offset that an expression points to. One with no segment of its own takes the default."""
    segment = expression.segment() if expression.segment else machine.regs.value_of(default_segment)
    return segment & 0xFFFF, expression.value() & 0xFFFF


def linear_address(machine: Machine, expression: Expression, default_segment: str = "ds") -> int:
    """Return the address that an expression points to, counted from the start of memory."""
    return linear(*far_address(machine, expression, default_segment))


def address_of(label: Label) -> Expression:
    """Return the expression that is just a label."""
    return Expression(lambda: label.offset, label=label, lone_label=label, segment=lambda: label.segment)


def memory_at(machine: Machine, pointer: Expression, size: int = 0) -> Expression:
    """Return the memory operand `[pointer]`. With no size, it has that of its label's items, or else a word's."""
    size = size or element_size(machine.program.source_map, pointer.label)
    return Expression(lambda: read_number(machine, linear_address(machine, pointer), size), size, pointer=pointer)


def memory_span(machine: Machine, expression: Expression) -> range | None:
    """Return the memory that an expression names, as `[x]` and `es:di` do. A label stands for its whole variable."""
    source_map = machine.program.source_map
    if (label := expression.lone_label) and source_map.line_at(label.address):
        return source_map.extent(label) or range(label.address, label.address + 1)
    if expression.pointer:
        address, size = linear_address(machine, expression.pointer), expression.size
    elif expression.segment and not expression.register:
        address = linear_address(machine, expression)
        size = element_size(source_map, expression.label) if expression.label else 1
    else:
        return None
    return range(address, address + size)


def element_size(source_map: SourceMap, label: Label | None) -> int:
    """Return the bytes that `[label]` reads: the size of the first item declared there, or else a word's."""
    variable = variable_at(source_map, label)
    size = variable.directives[0].statement.item_size if variable else None
    return size if size in SIZE_NAMES else 2


def find_label(machine: Machine, name: str) -> Label | None:
    """Return the label of this name. One that starts with a dot is local to the routine that is running."""
    source_map = machine.program.source_map
    scope = source_map.label_before(machine.regs.pc, local=False)
    if label := source_map.find(name) or (scope and source_map.find(scope.name + name)):
        return label
    matches = [label for label in source_map.labels.values() if name[0] == "." and label.name.endswith(name)]
    return matches[0] if len(matches) == 1 else None


def parse(text: str, machine: Machine, dialect: Dialect = Dialect.NASM) -> Expression:
    """Return an expression on this machine, or raise UserError."""
    tokens = list(islice(_tokens(text), _MAX_TOKENS + 1))
    if len(tokens) > _MAX_TOKENS:
        raise UserError("the expression is too long")
    if not tokens:
        raise UserError("a value is missing: give a register, a label, a number or [memory]")
    is_masm = dialect is not Dialect.NASM
    grammar = _MASM_GRAMMAR if is_masm else _NASM_GRAMMAR
    try:
        tree = syntax.parse_expression(_masm_tokens(tokens, machine.program.source_map) if is_masm else tokens, grammar)
    except syntax.ExpressionError as error:
        if tokens[0].is_name and tokens[0].key not in grammar.unary:
            _name(tokens[0], machine)  # if that is unknown too, it is the likelier slip
        raise UserError(f"cannot make sense of `{text.strip()}`: {error}") from None
    return _compile(tree, machine, is_masm)


def _compile(tree: syntax.Expression, machine: Machine, is_masm: bool = False) -> Expression:
    """Return the Expression for a syntax tree. Inside brackets, MASM reads as NASM does."""
    match tree:
        case Token() if (number := _literal(tree)) is not None:
            return Expression(lambda: number, is_constant=True)
        case Token():
            named = _name(tree, machine)
            if is_masm and (variable := variable_at(machine.program.source_map, named.label)):
                is_array = len(variable.span) > variable.item_size
                return memory_at(machine, named)._replace(lone_label=named.label, takes_distance=is_array)
            return named
        case syntax.Unary("[", inside):
            return memory_at(machine, _compile(inside, machine))
        case syntax.Unary("offset", operand):
            return _compile(operand, machine)._replace(lone_label=None)
        case syntax.Unary("seg", operand):
            return Expression(_compile(operand, machine).segment or (lambda: int(machine.regs.ds)))
        case syntax.Unary(symbol, operand):
            return _unary(symbol, _compile(operand, machine, is_masm), machine, is_masm)
    symbol, left, right = tree.operator, _compile(tree.left, machine, is_masm), _compile(tree.right, machine, is_masm)
    if is_masm and symbol == "[" and left.pointer and right.pointer:  # as in `arr[si]` and `[bx][si]`
        return memory_at(machine, _combine("+", left.pointer, right.pointer))
    if symbol in ("+", "-") and left.pointer and left.takes_distance and right.is_constant:
        return memory_at(machine, _combine(symbol, left.pointer, right), left.size)._replace(takes_distance=True)
    return _combine(symbol, left, right)


def _unary(symbol: str, operand: Expression, machine: Machine, is_masm: bool) -> Expression:
    """Return the result of a unary operator, a size such as `byte`, or a segment override such as `es:`."""
    if symbol in syntax.UNARY:
        return Expression(lambda: int(syntax.UNARY[symbol](operand.value())), is_constant=operand.is_constant)
    if not operand.pointer:
        raise UserError(f"a `[` is missing after `{symbol}`")
    if symbol in _SIZES:
        return memory_at(machine, operand.pointer, _SIZES[symbol])._replace(takes_distance=is_masm)
    pointer = operand.pointer._replace(segment=lambda: machine.regs.value_of(symbol.removesuffix(":")))
    return memory_at(machine, pointer)._replace(takes_distance=operand.takes_distance)


def _name(token: Token, machine: Machine) -> Expression:
    """Return the register, label, constant, segment or flag that a token names, tried in that order."""
    regs, source_map, text = machine.regs, machine.program.source_map, token.text
    name = "ip" if text in ("$", "$pc") else token.key.removeprefix("$")
    if name in LAYOUT:
        implied = {"sp": "ss", "bp": "ss", "ip": "cs"}.get(name, "")
        segment = (lambda: getattr(regs, implied)) if implied else None
        return Expression(lambda: getattr(regs, name), LAYOUT[name][1], name, segment=segment)
    if label := source_map.labels.get(text) or (text not in source_map.constants and find_label(machine, text)):
        return address_of(label)
    if (constant := _in_any_case(source_map.constants, text, name)) is not None:
        return Expression(lambda: constant, is_constant=True)
    if (frame := _in_any_case(source_map.segments, text, name)) is not None:
        return Expression(lambda: frame, is_constant=True)
    if name in FLAGS:
        return Expression(lambda: regs.value_of(name), 1, name)
    if not token.is_name:
        raise UserError(f"cannot make sense of `{text}`")
    raise UnknownSymbol(text, did_you_mean(text, symbols(machine)))


def _in_any_case(numbers: dict[str, int], name: str, lower_case: str) -> int | None:
    if name in numbers:
        return numbers[name]
    return next((number for known, number in numbers.items() if known.lower() == lower_case), None)


def symbols(machine: Machine) -> list[str]:
    """Return every name that an expression may use, but for the flags."""
    source_map = machine.program.source_map
    return [*source_map.labels, *source_map.constants, *source_map.segments, *LAYOUT]


def _combine(symbol: str, left: Expression, right: Expression) -> Expression:
    """Return the result of a binary operator. A sum keeps the label and the segment that it counts from."""
    if symbol == ":":
        return Expression(right.value, label=right.label, segment=left.value)
    if symbol == "[":
        name = left.label.name if left.label else "table"
        raise UserError(f"the name goes inside the brackets, with a distance in bytes, as in [{name}+4]")
    for one, other in ((left, right), (right, left)):
        if symbol in _COMPARISONS and one.lone_label and not one.pointer and other.is_constant:
            name = one.lone_label.name
            raise UserError(f"{name} is an address, which never changes; write [{name}] for its contents")
    function, is_signed = _OPERATORS[symbol], _asks_about_sign(symbol, left, right)

    def value() -> int:
        known = signed(left.value(), left.size) if is_signed else left.value()
        if symbol == "&&" and not known:
            return 0
        if symbol == "||" and known:
            return 1
        try:
            return int(function(known, right.value()))
        except ZeroDivisionError:
            raise UserError("division by zero") from None

    combined = Expression(value, is_constant=left.is_constant and right.is_constant)
    if symbol not in "+-" or (symbol == "-" and right.label):
        return combined
    base = right if right.label or not left.segment else left
    return combined._replace(label=base.label, segment=base.segment)


def _asks_about_sign(symbol: str, left: Expression, right: Expression) -> bool:
    """Return whether a comparison needs a signed value, as `ax < 0` and `ax > -5` do to mean anything."""
    if not (symbol in _ORDERINGS and right.is_constant and (left.register in LAYOUT or left.pointer)):
        return False
    return right.value() < 0 or (right.value() == 0 and symbol in ("<", ">="))


def _tokens(text: str) -> Iterator[Token]:
    for token in tokenize(text):
        if token.text.startswith("%"):  # in a source, `%1` is a macro's parameter, but here it is a remainder
            yield Token(TokenKind.PUNCTUATION, "%", token.column, "%")
            yield from _tokens(token.text[1:])
        else:
            yield token


def _masm_tokens(tokens: list[Token], source_map: SourceMap) -> list[Token]:
    """Drop each `ptr`, and make one token of the `es:` that stands before a memory operand."""
    result: list[Token] = []
    for token in tokens:
        keys = ["", "", "", *(earlier.key for earlier in result[-3:])]
        is_operand = token.key == "[" or (keys[-3] != "[" and variable_at(source_map, source_map.find(token.text)))
        if is_operand and keys[-2] + keys[-1] in _OVERRIDES:
            result[-2:] = [result[-2]._replace(key=keys[-2] + keys[-1])]
        if token.key != "ptr" or keys[-1] not in _SIZES:
            result.append(token)
    return result


def _literal(token: Token) -> int | None:
    """Return the value of a number or of characters in quotes, or None for any other token."""
    if token.is_string and token.is_closed_string:
        return int.from_bytes(token.text[1:-1].encode("cp437", "replace")[:8], "little")
    return token.value


class Change(NamedTuple):
    """The value of a register, a flag or some memory, before and after something changed it."""

    subject: str | int  # a register's or flag's name, or an address
    size: int
    old: int
    new: int


def parse_edit(machine: Machine, target_text: str, value_text: str, dialect: Dialect) -> Callable[[], Change]:
    """Check an assignment, and return a function that makes it. Raise UserError if the value does not fit."""
    target, value = parse(target_text, machine, dialect), parse(value_text, machine, dialect).value()
    if target.label and not machine.program.source_map.is_code(target.label.address):
        target = memory_at(machine, target)  # `set _POS = 81` can mean only its contents
    if not (target.register or target.pointer):
        raise UserError(f"`{target_text.strip()}` is not a register, a flag or memory")
    if not fits(value, 8 * target.size):
        raise UserError(f"{value} does not fit in {target_text.strip()}")

    def assign() -> Change:
        old = target.value()
        if not target.pointer:
            machine.regs.set_value(target.register, value)
            return Change(target.register, target.size, old, target.value())
        address = linear_address(machine, target.pointer)
        write_bytes(machine, address, little_endian(value, target.size))
        return Change(address, target.size, old, read_number(machine, address, target.size))

    return assign
