"""Finds mistakes that NASM assembles without a word."""

from collections.abc import Iterator
from itertools import pairwise

from emu.syntax.dialects import bare_variable_use, may_be_nasm, suggests_emu8086
from emu.syntax.expressions import constant_value
from emu.syntax.keywords import DEFINE_SIZES, RESERVE_SIZES
from emu.syntax.lexer import Dialect, Token, TokenKind
from emu.syntax.statement import Statement
from emu.syntax.symbols import Problem, SourceLine, SymbolKind
from emu.toolchain.program import MAX_IMAGE_BYTES
from emu.toolchain.source import Source


def warnings(source: Source) -> list[Problem]:
    """Return our own warnings about a source that assembles."""
    if source.translation:
        return list(_doubted_dialect(source))
    return [*_doubted_dialect(source), *_swallowed_lines(source), *_missing_commas(source), *_bracketed_numbers(source)]


def oversized_lines(source: Source) -> Iterator[Problem]:
    """Yield an error for each line that asks for more room than any program has. NASM would fill the memory with it."""
    constants = source.parsed.constants
    for line in source.lines:
        for statement in line.expansion:
            size = constant_value(statement.times, constants) or 1 if statement.times else 1
            if statement.mnemonic in RESERVE_SIZES and statement.operands:
                size *= constant_value(statement.operands[0].tokens, constants) or 0
            size *= statement.item_size or 1
            if size > MAX_IMAGE_BYTES:
                message = f"this line takes {size:,} bytes, and the PC has 640 KB"
                yield Problem(line, message, "a segment holds at most 65,536 bytes")


def _doubted_dialect(source: Source) -> Iterator[Problem]:
    """Warn if the file could as well be in the other of NASM and emu8086, and one of its lines would differ there."""
    if source.options.dialect or source.dialect is Dialect.MASM:
        return
    statements = [line.statement for line in source.lines]
    is_suggested = suggests_emu8086(statements, source.files[source.path])
    if source.dialect is Dialect.NASM and is_suggested:
        hint = "if the file is for emu8086, pass --dialect emu8086"
        sections = [one for one in statements if one.code.lower() in (".data", ".code")]
        message = "this is read as NASM, where a variable without brackets is its address, and not its contents"
        statement = bare_variable_use(statements)
        if not statement and [one.code.lower() for one in sections] == [".data", ".code"]:
            message = "this is read as NASM, where `.data` is only a label: emu8086 jumps over it"
            statement = sections[0]
    elif source.dialect is Dialect.EMU8086 and not is_suggested and may_be_nasm(statements):
        hint = "NASM needs the brackets: pass --dialect nasm if the file is for NASM, or else --dialect emu8086"
        message = "this is read as emu8086 source, where a variable without brackets is its contents"
        statement = bare_variable_use(statements)
    else:
        return
    if statement:
        yield Problem(source.lines[statements.index(statement)], message, hint, is_error=False)


def _swallowed_lines(source: Source) -> Iterator[Problem]:
    """Find a comment that ends in a backslash, which makes the next line part of it."""
    for line, following in pairwise(source.lines):
        if line.statement.comment and line.text.endswith("\\") and following.statement.tokens:
            message = f"this comment ends in a backslash, so NASM takes line {following.number} as part of it"
            yield Problem(line, message, "remove the backslash, or put something after it", is_error=False)


def _missing_commas(source: Source) -> Iterator[Problem]:
    """Find two values side by side, as in `dw 10 20`. NASM 2 keeps one of them."""
    for line in source.lines:
        for statement in line.expansion:
            if statement.mnemonic not in DEFINE_SIZES:
                continue
            pairs = (pair for operand in statement.operands for pair in pairwise(operand.tokens))
            for first, second in pairs:
                if _is_value(source, line, first) and _is_value(source, line, second):
                    message = f"there is no comma between `{first.text}` and `{second.text}`, so NASM drops a value"
                    yield Problem(line, message, "put a comma between them", is_error=False)
                    break


def _is_value(source: Source, line: SourceLine, token: Token) -> bool:
    if token.is_name:
        symbol = source.parsed.symbols.find(token.text, line.scope)
        return symbol is not None and symbol.kind is not SymbolKind.MACRO
    return token.kind is not TokenKind.PUNCTUATION


def plain_numbers(source: Source) -> set[str]:
    """Return the names of the constants that cannot be addresses: the lengths of variables, and a course's own."""
    standard = set(source.options.standard_includes.values())
    return {
        symbol.name
        for symbol in source.parsed.symbols
        if symbol.kind is SymbolKind.CONSTANT
        for statement in symbol.line.expansion
        if statement.mnemonic == "equ" and (symbol.line.file in standard or _is_length(source, statement))
    }


def _is_length(source: Source, definition: Statement) -> bool:
    """Return whether an `equ` is of `$ - variable`, perhaps less or divided by a number."""
    match [token for operand in definition.operands for token in operand.tokens if token.text not in "()"]:
        case [Token(text="$"), Token(text="-"), name, *rest]:
            symbol = source.parsed.symbols.find(name.text)
            is_variable = symbol is not None and symbol.kind is SymbolKind.VARIABLE
            return is_variable and all(token.text in "-/" or token.value is not None for token in rest)
    return False


def _bracketed_numbers(source: Source) -> Iterator[Problem]:
    """Find brackets round a plain number, as in `mov cx, [length]`."""
    numbers = plain_numbers(source)
    for line in source.lines:
        if numbers.isdisjoint(line.words) or line.statement.mnemonic == "lea":
            continue
        for operand in (operand for statement in line.expansion for operand in statement.operands):
            match [token.text for token in operand.value_tokens]:
                case ["[", name, "]"] if name in numbers:
                    message = f"`{name}` is a number, and not a variable, so this uses whatever is at that address"
                    yield Problem(line, message, "leave out the brackets", is_error=False)
