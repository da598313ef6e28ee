"""Translates MASM's data directives, with DUP, `?` and structures, to NASM's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emu.syntax.keywords import DEFINE_SIZES, MASM_DATA_SIZES, RESERVE_SIZES
from emu.syntax.lexer import Dialect, Token, TokenKind, tokenize
from emu.syntax.masm.names import Definition, LimitError, MasmError, Names
from emu.syntax.masm.values import Evaluator, Value, number, string_bytes
from emu.syntax.statement import Operand, Statement, split_operands

SEGMENT_SIZE = 0x10000
_MEMORY_SIZE = 640 << 10
MAX_NESTING = 16  # of DUPs and structures

_DEFINES = {size: directive for directive, size in DEFINE_SIZES.items()}
_RESERVES = {size: directive for directive, size in RESERVE_SIZES.items()}


class _Item(NamedTuple):
    """Some of a directive's values, in NASM."""

    size: int  # of each value
    text: str  # "" for `?`
    values: int = 1


class _Repeat(NamedTuple):
    """A DUP."""

    times: Value
    items: list["_Item | _Repeat"]


_Items = list[_Item | _Repeat]


class DataTranslator:
    """Translates declarations, and measures them for its `evaluator`."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._total_size = 0
        self.evaluator = Evaluator(names, self.count_items)

    def type_of(self, statement: Statement) -> tuple[int, Definition | None]:
        """Return the size of a declaration's items, and their structure if they are one. 0 means that it is none."""
        if statement.mnemonic in MASM_DATA_SIZES:
            return MASM_DATA_SIZES[statement.mnemonic], None
        structure = self._names.structure(statement.mnemonic)
        return structure.size if structure else 0, structure

    def translate(self, statement: Statement) -> list[str]:
        """Return the NASM lines for a declaration, without its label."""
        if any(token.text == "$" for operand in statement.operands[1:] for token in operand.tokens):
            hint = "for the character, write '$' in quotes; for the address, put this value on a line of its own"
            raise MasmError("the assemblers differ on what `$` is in the middle of a list", hint)
        items = self._items(statement, statement.operands, 0)
        if _least_bytes(items) > SEGMENT_SIZE:
            raise LimitError(f"this takes {_least_bytes(items):,} bytes, and a segment holds {SEGMENT_SIZE:,}")
        self._total_size += _least_bytes(items)
        if self._total_size > _MEMORY_SIZE:
            raise LimitError(f"the data up to here is more than the PC's {_MEMORY_SIZE >> 10} KB")
        return list(_lines(items))

    def count_items(self, statement: Statement, counts_all: bool) -> Value:
        """Return LENGTHOF a declaration, or else its LENGTH, which is only the count of a DUP that comes first."""
        items = self._items(statement, statement.operands, 0, skips_values=True)
        if not counts_all:
            return items[0].times if isinstance(items[0], _Repeat) else number(1)
        if not _is_counted(items):
            raise MasmError("the length of that depends on addresses", "work it out as `$ - name` after it")
        return number(_least_bytes(items) // self.type_of(statement)[0])

    def _items(
        self, statement: Statement, operands: Sequence[Operand], depth: int, skips_values: bool = False
    ) -> _Items:
        if depth > MAX_NESTING:
            raise LimitError(f"DUPs and structures nest more than {MAX_NESTING} deep")
        operands = [operand for operand in operands if operand.tokens]  # emu8086 passes over spare commas
        if not operands:
            raise MasmError("a value is missing", "write `?` for one that does not matter")
        size, structure = self.type_of(statement)
        items: _Items = []
        for operand in operands:
            tokens = operand.tokens
            at = next((index for index, token in enumerate(tokens) if token.key in ("dup", "<", "{")), 0)
            if tokens[at].key == "dup":
                times = self._count(tokens, at)
                inside = _inside(statement, tokens[at + 1 :], keeps_angles=structure is not None)
                items.append(_Repeat(times, self._items(statement, inside, depth + 1, skips_values)))
            elif structure and skips_values:
                items.append(_Item(size, ""))
            elif structure:
                items += self._fields(statement, structure, tokens, depth)
            else:
                items.append(self._item(size, tokens, skips_values))
        return items

    def _count(self, tokens: Sequence[Token], dup_index: int) -> Value:
        """Return the count before a DUP. To emu8086, a bare `DUP(0)` is one item."""
        if dup_index == 0:
            if len(tokens) == 4 and (tokens[2].value == 0 or tokens[2].text == "?"):
                return number(1)
            raise MasmError("DUP has no count before it", "write it as in `50 DUP (0)`")
        times = self.evaluator.evaluate(tokens[:dup_index])
        if times.is_address or times.register or (times.number or 0) < 0:
            raise MasmError("the count before DUP must be a constant, and not negative", "define it with EQU")
        return times

    def _fields(self, statement: Statement, structure: Definition, tokens: Sequence[Token], depth: int) -> _Items:
        """Return the items of one structure. A field that is given no value keeps that of its declaration."""
        given = [] if tokens[0].text == "?" else list(_inside(statement, tokens))
        if len(given) > len(structure.members):
            raise MasmError(f"{structure.name} has only {len(structure.members)} fields")
        items: _Items = []
        for index, field in enumerate(structure.members.values()):
            assert field.declaration
            own = self._items(field.declaration, field.declaration.operands, depth + 1)
            if index < len(given) and given[index].tokens:
                room = _least_bytes(own)
                own = self._items(field.declaration, given[index : index + 1], depth + 1)
                if (spare := room - _least_bytes(own)) < 0:
                    raise MasmError(f"the value for {field.name} is too long")
                own.append(_Repeat(number(spare), [_Item(1, "' '" if field.declaration.tokens[-1].is_string else "0")]))
            items += own
            if len(items) > SEGMENT_SIZE:
                raise LimitError(f"this structure has more than {SEGMENT_SIZE:,} parts")
        return items

    def _item(self, size: int, tokens: Sequence[Token], skips_value: bool) -> _Item:
        first, last = tokens[0], tokens[-1]
        if len(tokens) == 1 and first.is_string and ((length := len(string_bytes(first))) > size or size == 1):
            return _Item(size, _quoted(string_bytes(first)), -(-length // size))
        if skips_value or (len(tokens) == 1 and first.text == "?"):
            return _Item(size, "")
        if size >= 4 and last.is_float and len(tokens) == 1 + (first.text in "+-"):
            return _Item(size, "".join(token.text for token in tokens))
        if len(tokens) == 1 and len(first.key) > 2 and first.key[-1] == "h" and first.key not in self._names:
            hexadecimal = tokenize(f"0{first.text}", Dialect.MASM)  # in data, emu8086 does without the 0 of 0FFh
            tokens = hexadecimal if hexadecimal[0].value is not None else tokens
        value = self.evaluator.evaluate(tokens)
        if value.register or value.index:
            raise MasmError("a register has no value until the program runs")
        if value.is_segment and self.evaluator.origin is not None:
            raise MasmError("a .com program cannot hold a segment's value in its data", "store CS there as it runs")
        if size == 10 and value.number is not None:  # packed decimal, unless it is written in hex
            digits = f"{value.number:x}" if last.radix == 16 else f"{80 * (value.number < 0):02}{abs(value.number):018}"
            return _Item(1, ", ".join(map(str, bytes.fromhex(digits.zfill(20))[::-1][:10])), 10)
        if size == 4 and value.is_address and self.evaluator.origin is None and first.key != "offset":
            return _Item(2, f"{value.text}, seg {value.text.split()[0]}", 2)
        return _Item(size, immediate(value, size, self.evaluator))


def immediate(value: Value, size: int, evaluator: Evaluator) -> str:
    """Return NASM's text for a constant of `size` bytes, or raise MasmError if it does not fit."""
    if value.is_address and size == 1:
        if value.is_variable:
            raise MasmError("a variable's contents are not known until the program runs")
        return evaluator.position(value)
    if value.number is None or not size:
        return value.text
    if not -(256**size) <= value.number < 256**size:
        unit = {1: "a byte", 2: "a word"}.get(size, f"{size} bytes")
        raise MasmError(f"{value.number} does not fit in {unit}, which holds up to {256**size - 1:,}")
    return str(value.number % 256**size) if value.number < -(256**size) // 2 else value.text


def _inside(statement: Statement, tokens: Sequence[Token], keeps_angles: bool = False) -> tuple[Operand, ...]:
    """Return the operands inside a pair of brackets. TASM and emu8086 let DUP have others, or none."""
    pairs = ("()",) if keeps_angles else ("()", "<>", "{}", "[]")
    is_wrapped = len(tokens) > 1 and tokens[0].text + tokens[-1].text in pairs
    if not is_wrapped and tokens and tokens[0].kind is TokenKind.PUNCTUATION and not keeps_angles:
        raise MasmError(f"this `{tokens[0].text}` is not closed at the end of the value")
    return split_operands(statement.text, tokens[1:-1] if is_wrapped else tokens, Dialect.MASM)


def _quoted(data: bytes) -> str:
    text = data.decode("utf-8", "surrogateescape")
    if '"' not in text:
        return f'"{text}"'
    return f"'{text}'" if "'" not in text else "`" + "".join(f"\\x{byte:02x}" for byte in data) + "`"


def _least_bytes(items: _Items) -> int:
    """Return the size of some items. A count that depends on addresses is taken as 1."""
    return sum(
        item.size * item.values
        if isinstance(item, _Item)
        else (1 if item.times.number is None else item.times.number) * _least_bytes(item.items)
        for item in items
    )


def _is_counted(items: _Items) -> bool:
    return all(isinstance(item, _Item) or (item.times.number is not None and _is_counted(item.items)) for item in items)


def _lines(items: _Items) -> Iterator[str]:
    run: list[_Item] = []
    for item in [*items, None]:
        if run and not (isinstance(item, _Item) and _can_join(run[-1], item)):
            size, texts = run[0].size, [one.text for one in run]
            yield f"{_DEFINES[size]} {', '.join(texts)}" if texts[0] else f"{_RESERVES[size]} {len(run)}"
            run = []
        if isinstance(item, _Item):
            run.append(item)
        elif item and item.times.number != 0 and _least_bytes(item.items):
            yield from _repeated(item)


def _can_join(last: _Item, item: _Item) -> bool:
    return last.size == item.size and bool(last.text) == bool(item.text)


def _repeated(repeat: _Repeat) -> list[str]:
    times = repeat.times.text if repeat.times.number is None else repeat.times.number
    lines = list(_lines(repeat.items))
    if len(lines) > 1:
        if repeat.times.number is None:
            raise MasmError("this DUP needs a count that is a plain number")
        return [f"%rep {times}", *lines, "%endrep"]
    directive, _, rest = lines[0].partition(" ")
    if directive in RESERVE_SIZES:
        return [f"{directive} {times}" if rest == "1" else f"{directive} ({times}) * ({rest})"]
    return [f"times ({times}) * {rest}" if directive == "times" else f"times ({times}) {lines[0]}"]
