"""Translates MASM's data directives, with DUP, `?` and structures, to NASM's."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from emu.syntax.keywords import DEFINE_SIZES, MASM_DATA_SIZES, RESERVE_SIZES
from emu.syntax.lexer import Dialect, Token, TokenKind, tokenize
from emu.syntax.masm.names import Definition, LimitError, MasmError, Names
from emu.syntax.masm.operand_values import Evaluator, Value, number, string_bytes
from emu.syntax.statement import Operand, Statement, split_operands

SEGMENT_SIZE = 0x10000
_MEMORY_SIZE = 640 << 10
MAX_NESTING = 16  # of DUPs and structures

_DEFINES = {size: directive for directive, size in DEFINE_SIZES.items()}
_RESERVES = {size: directive for directive, size in RESERVE_SIZES.items()}


class _Run(NamedTuple):
    """Values of one size that make one line of NASM."""

    size: int  # of each value
    text: str  # the values, or "" if they are all `?`
    values: int = 1
    times: Value | None = None  # the count of the DUP that repeats them


class DataTranslator:
    """Translates declarations of data. It also counts their items for its `evaluator`, which LENGTH and SIZE need."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._total_size = 0
        self.evaluator = Evaluator(names, self.count_items)

    def type_of(self, statement: Statement) -> tuple[int, Definition | None]:
        """Return the size of a declaration's items, or 0 for any other line, and their structure if they have one."""
        size = MASM_DATA_SIZES.get(statement.mnemonic)
        return (size, None) if size else self._names.type_named(statement.mnemonic)

    def translate(self, statement: Statement) -> list[str]:
        """Return the NASM lines for a declaration, without its label."""
        if any(token.text == "$" for operand in statement.operands[1:] for token in operand.tokens):
            hint = "for the character, write '$' in quotes; for the address, put this value on a line of its own"
            raise MasmError("the assemblers differ on what `$` is in the middle of a list", hint)
        runs = self._runs(statement, statement.operands, 0)
        self._total_size += _size_in_a_segment(runs)
        if self._total_size > _MEMORY_SIZE:
            raise LimitError(f"the data up to here is more than the PC's {_MEMORY_SIZE >> 10} KB")
        return [_line(run) for run in runs]

    def count_items(self, statement: Statement, counts_all: bool) -> Value:
        """Return LENGTHOF a declaration, or else its LENGTH, which is only the count of a DUP that comes first."""
        runs = self._runs(statement, statement.operands, 0, skips_values=True)
        if not counts_all:
            tokens = statement.operands[0].tokens
            return number(1) if (at := _dup_index(tokens)) is None else self._count(tokens, at)
        if any(run.times and run.times.number is None for run in runs):
            raise MasmError("the length of that depends on addresses", "work it out as `$ - name` after it")
        return number(_size_in_a_segment(runs) // self.type_of(statement)[0])

    def _runs(
        self, statement: Statement, operands: Sequence[Operand], depth: int, skips_values: bool = False
    ) -> list[_Run]:
        """Translate a list of values. With `skips_values` they are only measured, so their names need not be known."""
        if depth > MAX_NESTING:
            raise LimitError(f"DUPs and structures nest more than {MAX_NESTING} deep")
        values = [operand.tokens for operand in operands if operand.tokens]  # emu8086 passes over spare commas
        if not values:
            raise MasmError("a value is missing", "write `?` for one that does not matter")
        size, structure = self.type_of(statement)
        runs: list[_Run] = []
        for tokens in values:
            if (at := _dup_index(tokens)) is not None:
                times = self._count(tokens, at)
                inside = _inside(statement, tokens[at + 1 :], keeps_angles=structure is not None)
                runs += _repeated(self._runs(statement, inside, depth + 1, skips_values), times)
            elif structure:
                runs += [_Run(size, "")] if skips_values else self._fields(statement, structure, tokens, depth)
            else:
                runs.append(self._item(size, tokens, skips_values))
            if len(runs) > SEGMENT_SIZE:
                _size_in_a_segment(runs)
        return _joined(runs)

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

    def _fields(self, statement: Statement, structure: Definition, tokens: Sequence[Token], depth: int) -> list[_Run]:
        """Translate one structure. A field that is given no value keeps that of its declaration."""
        given = () if tokens[0].text == "?" else _inside(statement, tokens)
        if len(given) > len(structure.members):
            raise MasmError(f"{structure.name} has only {len(structure.members)} fields")
        runs: list[_Run] = []
        for field, value in zip_longest(structure.members.values(), given):
            assert field.declaration
            own = self._runs(field.declaration, field.declaration.operands, depth + 1)
            if value and value.tokens:
                room, own = _size_in_a_segment(own), self._runs(field.declaration, [value], depth + 1)
                if (spare := room - _size_in_a_segment(own)) < 0:
                    raise MasmError(f"the value for {field.name} is too long")
                own += _repeated([_Run(1, "' '" if field.declaration.tokens[-1].is_string else "0")], number(spare))
            runs += own
            _size_in_a_segment(runs)
        return runs

    def _item(self, size: int, tokens: Sequence[Token], skips_value: bool) -> _Run:
        """Translate one value, which is a string, `?`, a float or an expression."""
        first, last = tokens[0], tokens[-1]
        if len(tokens) == 1 and first.is_string and ((length := len(string_bytes(first))) > size or size == 1):
            return _Run(size, _quoted(string_bytes(first)), -(-length // size))
        if skips_value or (len(tokens) == 1 and first.text == "?"):
            return _Run(size, "")
        if size >= 4 and last.is_float and len(tokens) == 1 + (first.text in "+-"):
            return _Run(size, "".join(token.text for token in tokens))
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
            return _Run(1, ", ".join(map(str, bytes.fromhex(digits.zfill(20))[::-1][:10])), 10)
        if size == 4 and value.is_address and self.evaluator.origin is None and first.key != "offset":
            return _Run(2, f"{value.text}, seg {value.text.split()[0]}", 2)
        return _Run(size, immediate(value, size, self.evaluator))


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


def _dup_index(tokens: Sequence[Token]) -> int | None:
    """Return where a value's DUP is, unless it has none outside a structure's brackets."""
    first = next((token for token in tokens if token.key in ("dup", "<", "{")), None)
    return tokens.index(first) if first and first.key == "dup" else None


def _size_in_a_segment(runs: list[_Run], copies: int = 1) -> int:
    """Return the bytes that runs take, or raise LimitError if no segment holds them. An unknown count is taken as 1."""
    size = copies * sum(run.size * run.values * ((run.times and run.times.number) or 1) for run in runs)
    if size > SEGMENT_SIZE:
        raise LimitError(f"this takes {size:,} bytes, and a segment holds {SEGMENT_SIZE:,}")
    return size


def _joined(runs: list[_Run]) -> list[_Run]:
    """Join the neighbours that can share a line, and drop the empty strings."""
    joined: list[_Run] = []
    kinds = groupby((run for run in runs if run.values), key=lambda run: (run.size, bool(run.text), bool(run.times)))
    for (size, has_text, is_repeated), group in kinds:
        alike = list(group)
        text = ", ".join(run.text for run in alike) if has_text else ""
        joined += alike if is_repeated else [_Run(size, text, sum(run.values for run in alike))]
    return joined


def _repeated(runs: list[_Run], times: Value) -> list[_Run]:
    """Apply a DUP. NASM can repeat one line, and more lines are written out."""
    if times.number == 0 or not runs:
        return []
    if len(runs) == 1 and not runs[0].times:
        return [runs[0]._replace(times=times)]
    inner = runs[0].times.number if len(runs) == 1 and runs[0].times else None
    if times.number is None and inner:
        return [runs[0]._replace(times=Value(f"({times.text}) * {inner}"))]
    if times.number is None:
        raise MasmError("this DUP needs a count that is a plain number")
    _size_in_a_segment(runs, times.number)
    return [runs[0]._replace(times=number(inner * times.number))] if inner else runs * times.number


def _line(run: _Run) -> str:
    count = run.times and (run.times.text if run.times.number is None else run.times.number)
    if run.text:
        return f"{f'times ({count}) ' if count else ''}{_DEFINES[run.size]} {run.text}"
    room = f"({count}) * ({run.values})" if count and run.values > 1 else count or run.values
    return f"{_RESERVES[run.size]} {room}"
