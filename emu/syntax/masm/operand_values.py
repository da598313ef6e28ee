"""Works out what a MASM expression means: a number, an address, or a place in memory with a type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from emu.syntax.expressions import (
    BINARY,
    MAX_SHIFT,
    Binary,
    Expression,
    ExpressionError,
    Grammar,
    Unary,
    parse_expression,
)
from emu.syntax.keywords import MASM_TYPES, REGISTER_SIZES, SEGMENT_REGISTERS
from emu.syntax.lexer import Dialect, Token, TokenKind, tokenize
from emu.syntax.masm.names import Definition, MasmError, Names, Segment, anonymous_label
from emu.syntax.statement import Statement
from emu.syntax.symbols import SymbolKind

_MAX_NESTING = 50  # of constants that are defined by others
_MEASURES = ("length", "lengthof", "size", "sizeof", "type")
_UNARY = {
    "short": 0,
    "not": 3,
    **dict.fromkeys(("+", "-", "~", "high", "low"), 7),
    **dict.fromkeys(("offset", "seg", "this"), 8),
    **dict.fromkeys(_MEASURES, 10),
}
_BINARY = {
    **dict.fromkeys(("or", "xor", "|", "^"), 1),
    **dict.fromkeys(("and", "&"), 2),
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge"), 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys(("*", "/", "mod", "%", "shl", "shr", "<<", ">>"), 6),
    "ptr": 8,
    ":": 9,
    **dict.fromkeys(".[(", 11),
}
# NASM's symbol for each operator that MASM spells otherwise
_SYMBOLS = {"or": "|", "xor": "^", "and": "&", "not": "~", "shl": "<<", "shr": ">>", "/": "//", "mod": "%%", "%": "%%"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SHORT_TYPES = {"b": "byte", "w": "word"}  # emu8086's `b.` and `w.`
_386_REGISTERS = {"fs", "gs"} | {name for name, size in REGISTER_SIZES.items() if size == 4}  # free as names on an 8086
_DISTANCES = ("near", "far")


@dataclass(slots=True)
class Value:
    """The meaning of an expression: a number, a register, an address or a variable. It is never changed."""

    text: str = ""  # in NASM, all but its registers
    number: int | None = None  # if that is known without assembling
    register: str = ""  # if it is only a register
    index: tuple[str, ...] = ()  # the registers that are added to the address, such as `bx` or `esi*2`
    is_address: bool = False  # it counts from the start of a segment
    segment: Segment | None = None  # that segment, if it is known
    is_variable: bool = False  # it means what is stored there
    is_bracketed: bool = False
    override: str = ""  # the segment register before a colon
    size: int = 0  # of its type
    structure: Definition | None = None
    distance: str = ""  # "near" or "far", of a label
    is_cast: bool = False  # PTR gave it its size or distance
    is_segment: bool = False  # it is a value for a segment register
    uses_here: bool = False  # it depends on `$`


def number(value: int) -> Value:
    """Return the value that is this plain number."""
    value = (value + 2**80) % 2**81 - 2**80  # nothing is wider than a DT
    return Value(str(value), value)


def string_bytes(token: Token) -> bytes:
    """Return the bytes of a string, in which a quote is written twice."""
    if not token.is_closed_string:
        raise MasmError("this string has no closing quote")
    quote = token.text[0]
    return token.text[1:-1].replace(quote * 2, quote).encode("utf-8", "surrogateescape")


class Evaluator:
    """Evaluates MASM expressions. Each pass keeps its `segment` and `procedure` at those of the line being read."""

    def __init__(self, names: Names, count_items: Callable[[Statement, bool], Value]) -> None:
        """Make an evaluator. `count_items` gives the items that a declaration has: in all, or else in its first DUP."""
        self._names, self._count_items = names, count_items
        self.segment: Segment | None = None
        self.procedure: Definition | None = None
        self.anonymous_labels = 0  # the `@@` labels so far
        self.origin: int | None = None  # of a program that has one segment and no linker
        self._constants: dict[Definition, Value] = {}
        self._nesting = 0

    def evaluate(self, tokens: Sequence[Token]) -> Value:
        """Return the meaning of an expression, or raise MasmError."""
        if len(tokens) == 1 and tokens[0].kind is not TokenKind.PUNCTUATION:
            return self._atom(tokens[0])
        unary = {word: level for word, level in _UNARY.items() if not self._is_own_name(word, tokens)}
        try:
            return self._evaluate(parse_expression(self._respelled(tokens), Grammar(unary, _BINARY)))
        except ExpressionError as error:
            raise MasmError(str(error)) from None

    def constant(self, tokens: Sequence[Token]) -> int:
        """Return the value of an expression that must be a plain number."""
        value = self.evaluate(tokens)
        if value.number is None or value.index:
            raise MasmError("this must be a number that is known without any addresses")
        return value.number

    def position(self, value: Value) -> str:
        """Return NASM's text for an address as a plain number, which can be divided, or cut to a byte."""
        if not value.is_address:
            return f"({value.text})"
        if not value.segment:
            raise MasmError("an external address can only have a number added to it")
        if value.segment.group and value.segment.class_name != "DATA" and self.origin is None:
            raise MasmError(f"an address in {value.segment.name} can only have a number added to it")
        value.segment.needs_start_label = True
        return f"({value.text} - {value.segment.start_label} + {self.origin or 0})"

    def _is_own_name(self, word: str, tokens: Sequence[Token]) -> bool:
        """Return whether an operator such as `size` is used here as a name of the program's, as emu8086 allows."""
        if word not in self._names:
            return False
        following = [after for token, after in pairwise(tokens) if token.key == word]
        return not any(after.is_name and after.key not in _BINARY for after in following)

    def _respelled(self, tokens: Sequence[Token]) -> list[Token]:
        """Return the tokens with each field's name parted from its dot, and with the PTR that `word [bx]` omits."""
        result: list[Token] = []
        for token in tokens:
            last = result[-1].key if result else ""
            starts_operand = len(result) < 2 or result[-2].text in "[:"
            if token.text[0] == "." and token.key not in self._names:
                known = self._names.get(last)
                if last in _SHORT_TYPES and not (known and known.structure):
                    result[-1:] = tokenize(f"{_SHORT_TYPES[last]} ptr {token.text[1:]}", Dialect.MASM)
                else:
                    result += tokenize(f". {token.text[1:]}", Dialect.MASM)
                continue
            is_type = (last in MASM_TYPES or last in _DISTANCES) and last not in self._names
            is_place = token.text in "[(" or (token.is_name and token.key not in _BINARY)
            if is_type and starts_operand and is_place:
                result += tokenize("ptr", Dialect.MASM)
            result.append(token)
        return result

    def _evaluate(self, tree: Expression) -> Value:
        if isinstance(tree, Token):
            return self._atom(tree)
        if isinstance(tree, Unary):
            return self._unary(_SYMBOLS.get(tree.operator, tree.operator), tree.operand)
        if tree.operator == "ptr":
            return self._cast(tree.left, self._evaluate(tree.right))
        left = self._evaluate(tree.left)
        if tree.operator == ".":
            return self._field(left, tree.right)
        return self._binary(_SYMBOLS.get(tree.operator, tree.operator), left, self._evaluate(tree.right))

    # Single tokens

    def _atom(self, token: Token) -> Value:
        """Return the meaning of one token."""
        key = token.key
        if key in REGISTER_SIZES and not (key in _386_REGISTERS and key in self._names):
            return Value(register=key, size=REGISTER_SIZES[key])
        if token.kind is TokenKind.NUMBER:
            value = token.value
            if value is None:
                hint = "a hexadecimal number ends in h, and a binary one has only 0 and 1"
                raise MasmError(f"`{token.text}` is not a number", hint)
            return Value(f"0{value:X}h" if token.radix == 16 else str(value), value)
        if token.is_string:
            return self._characters(token)
        if key == "$":
            return Value("$", is_address=True, segment=self.segment, distance="near", uses_here=True)
        if key in ("@b", "@f"):
            if not (label := self._names.get(anonymous_label(self.anonymous_labels + (key == "@f")))):
                raise MasmError(f"there is no `@@:` {'below' if key == '@f' else 'above'} this line")
            return self._named(label)
        if key not in self._names:
            if key in MASM_TYPES:
                return number(MASM_TYPES[key])
            if key == "?":
                return number(0)
        return self._named(self._names.find(token, self.procedure))

    def _characters(self, token: Token) -> Value:
        """Return a short string as a number. Its first character is the high byte, unlike in NASM."""
        data = string_bytes(token)
        if not 0 < len(data) <= 4:
            raise MasmError(f"{token.text} does not fit in an operand", "declare it with DB, and load its OFFSET")
        value = int.from_bytes(data, "big")
        return Value(f"'{chr(value)}'", value) if 0x20 <= value < 0x7F and data != b"'" else number(value)

    def _named(self, name: Definition) -> Value:
        match name.kind:
            case SymbolKind.CONSTANT:
                return self.value_of_constant(name)
            case SymbolKind.SEGMENT:
                return Value(name.nasm_name, is_segment=True, segment=name.segment)
            case SymbolKind.STRUCTURE:
                return replace(number(name.size), structure=name)
            case SymbolKind.FIELD:
                return replace(number(name.number or 0), size=name.size, structure=name.structure)
        distance = "" if name.size else "far" if name.is_far else "near"
        address = Value(name.nasm_name, is_address=True, segment=name.segment, distance=distance)
        address.is_variable, address.size, address.structure = name.size > 0, name.size, name.structure
        return address

    def value_of_constant(self, name: Definition) -> Value:
        """Return the value of a name from EQU or `=`.

        NASM is given the name itself, so that the debugger knows it. One that stands for an address or a character is
        replaced by that.
        """
        if name.number is not None:
            return number(name.number)
        if name not in self._constants:
            value = self.definition_of(name)
            is_alias = (value.is_address and not value.uses_here) or value.is_segment or value.text.startswith("'")
            self._constants[name] = value if is_alias else replace(value, text=name.nasm_name, uses_here=False)
        return self._constants[name]

    def definition_of(self, name: Definition) -> Value:
        """Evaluate the expression that defines a constant, in the segment where the definition stands."""
        if self._nesting > _MAX_NESTING or not name.declaration:
            raise MasmError(f"`{name.name}` is defined by itself")
        segment, self.segment = self.segment, name.segment
        self._nesting += 1
        try:
            return self.evaluate(name.declaration.operands[0].tokens)
        finally:
            self.segment = segment
            self._nesting -= 1

    # Operators

    def _unary(self, word: str, tree: Expression) -> Value:
        if word in _MEASURES:
            return self._measure(word, tree)
        if word == "this":
            return self._cast(tree, self._atom(tokenize("$")[0]), makes_variable=True)
        value = self._evaluate(tree)
        match word:
            case "+" | "short":
                return value
            case "[":
                return replace(_as_address(value), is_bracketed=True)
            case "-":
                return self._binary("-", number(0), value)
            case "~":
                return self._binary("^", value, number(-1))
            case "low":
                return self._binary("&", value, number(0xFF))
            case "high":
                return self._binary("&", self._binary(">>", value, number(8)), number(0xFF))
            case "seg" if value.is_address:
                return Value(f"seg {value.text.split()[0]}", is_segment=True, segment=value.segment)
            case "seg" if value.is_segment:
                return value
            case "offset" if not (value.index or value.register or value.is_segment):
                offset = Value(value.text, value.number, uses_here=value.uses_here)
                return replace(offset, is_address=value.is_address, segment=value.segment)
        raise MasmError(f"{word.upper()} needs a variable or a label", "for an address with a register in it, use LEA")

    def _measure(self, word: str, tree: Expression) -> Value:
        """Return the LENGTH, LENGTHOF, SIZE, SIZEOF or TYPE of an operand."""
        value = self._evaluate(tree)
        name = self._names.get(tree.text) if isinstance(tree, Token) else None
        if isinstance(tree, Binary) and tree.operator == "." and isinstance(tree.right, Token):
            owner = self._evaluate(tree.left).structure
            name = owner.members.get(tree.right.key) if owner else None
        if (name and name.kind is SymbolKind.STRUCTURE) or (isinstance(tree, Token) and not name and value.number):
            return value  # of a type, which stands for its size
        if word == "type":
            return number(value.size)
        if not name or not name.size:
            raise MasmError(f"{word.upper()} needs the name of a variable")
        count = self._count_items(name.declaration, word.endswith("of")) if name.declaration else number(1)
        return count if word.startswith("length") else self._binary("*", count, number(name.size))

    def _cast(self, tree: Expression, value: Value, makes_variable: bool = False) -> Value:
        """Apply PTR: return a value with the type that `tree` names."""
        word = tree.key if isinstance(tree, Token) else ""
        if word in _DISTANCES:
            return replace(value, distance=word, is_cast=True)
        size, structure = self._names.type_named(word)
        if not size:
            raise MasmError("PTR needs a type before it, such as BYTE or WORD")
        if value.register and value.size != size:
            raise MasmError(f"PTR cannot change the size of {value.register.upper()}", "is a bracket missing?")
        is_variable = value.is_variable or makes_variable or bool(value.distance)  # as in `word ptr label`
        return replace(value, size=size, structure=structure, is_cast=True, is_variable=is_variable, distance="")

    def _field(self, left: Value, tree: Expression) -> Value:
        """Apply the dot, as in `corner.x` and `[bx].x`."""
        key = tree.key if isinstance(tree, Token) else ""
        field = left.structure.members.get(key) if left.structure else None
        if not field and (named := self._names.structure(key)):  # as in `[bx].Point.y`
            return replace(left, size=named.size, structure=named)
        right = self._named(field) if field else self._evaluate(tree)
        if not (left.is_address or left.index or left.is_bracketed):  # as in `Point.y`, which is the field's offset
            return right
        return replace(self._binary("+", left, right), size=right.size, structure=right.structure)

    def _binary(self, word: str, left: Value, right: Value) -> Value:
        if word == ":":
            return _with_segment(left, right)
        if word == "*" and (left.register or right.register):  # a 386's scaled index
            register, scale = (left, right) if left.register else (right, left)
            return Value(index=(f"{register.register}*{scale.number}",))
        if left.is_segment or right.is_segment:
            raise MasmError("a segment's value is known only when the program runs, so nothing can be computed from it")
        if word in ("+", "[", "("):
            return _sum(_as_address(left), _as_address(right))
        if right.register or right.index or (word != "-" and (left.register or left.index)):
            raise MasmError("a register can only be added to an address", "do the arithmetic with instructions first")
        if word == "-":
            return self._difference(_as_address(left), right)
        if left.number is not None and right.number is not None:
            return _compute(word, left.number, right.number)
        if word in _COMPARISONS:
            raise MasmError(f"{word.upper()} can compare only plain numbers")
        if (left.is_variable or right.is_variable) and not (left.is_bracketed and left.number):
            raise MasmError("the assembler cannot compute with a variable's contents", "use instructions for that")
        text = f"({self.position(left)} {word} {self.position(right)})"
        return Value(text, uses_here=left.uses_here or right.uses_here)

    def _difference(self, left: Value, right: Value) -> Value:
        uses_here = left.uses_here or right.uses_here
        if right.number is not None:
            return _sum(left, replace(right, text=str(-right.number), number=-right.number))
        if left.is_address and right.is_address:
            if left.segment is not right.segment and self.origin is None:
                raise MasmError("these two addresses are in different segments")
            return Value(f"({left.text} - ({right.text}))", index=left.index, uses_here=uses_here)
        return replace(left, text=f"{left.text or 0} - {self.position(right)}", number=None, uses_here=uses_here)


def _compute(word: str, left: int, right: int) -> Value:
    """Apply an operator to two plain numbers. A true comparison is -1, and SHR works on 32 bits."""
    if word in ("//", "%%") and right == 0:
        raise MasmError("this divides by zero")
    if word in ("<<", ">>") and right not in range(MAX_SHIFT):
        raise MasmError(f"a shift's count must be from 0 to {MAX_SHIFT - 1}")
    if word in _COMPARISONS:
        return number(-BINARY[_COMPARISONS[word]](left, right))
    return number(BINARY[word](left % 2**32 if word == ">>" else left, right))


def _as_address(value: Value) -> Value:
    return Value(index=(value.register,)) if value.register else value


def _sum(left: Value, right: Value) -> Value:
    """Add two values, as `+` and brackets do. The result takes its type from a PTR, or else from the left."""
    if left.is_address and right.is_address:
        raise MasmError("two addresses cannot be added", "to add two variables, load one into a register")
    typed = right if right.is_cast or not left.size else left
    base = right if right.is_address else left
    if not left.text or not right.text:
        text, value = (left.text, left.number) if left.text else (right.text, right.number)
    elif left.number is not None and right.number is not None:
        text, value = str(left.number + right.number), left.number + right.number
    else:  # the address comes first, where SEG looks for it
        text, value = f"{base.text} + {(left if base is right else right).text}".replace("+ -", "- "), None
    return Value(
        text,
        value,
        index=left.index + right.index,
        is_address=base.is_address,
        segment=base.segment,
        is_variable=left.is_variable or right.is_variable,
        is_bracketed=left.is_bracketed or right.is_bracketed,
        override=left.override or right.override,
        size=typed.size,
        structure=typed.structure,
        distance=base.distance,
        is_cast=typed.is_cast,
        uses_here=left.uses_here or right.uses_here,
    )


def _with_segment(left: Value, right: Value) -> Value:
    """Apply the colon, as in `es:[di]`."""
    if left.register in SEGMENT_REGISTERS:
        return replace(_as_address(right), override=left.register)
    if left.is_segment and right.is_address:  # as in `OFFSET DGROUP:x`, which is how we count anyway
        return right
    if left.number is not None and right.number is not None:
        return Value(f"{left.text}:{right.text}", distance="far")
    raise MasmError("only a segment register can stand before this colon")
