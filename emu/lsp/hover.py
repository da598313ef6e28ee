"""Says what a token means, in Markdown."""

from collections.abc import Iterator, Mapping
from itertools import takewhile

from emu.errors import counted
from emu.lsp.navigation import definition
from emu.lsp.project import Build, Occurrence
from emu.reference.help_pages import markdown
from emu.reference.instructions import find_instruction
from emu.reference.services import Interrupt, Service, interrupts
from emu.syntax.expressions import constant_value
from emu.syntax.keywords import BRANCHES, SHIFTS, SIZES
from emu.syntax.lexer import Dialect
from emu.syntax.statement import Statement
from emu.syntax.symbols import SourceLine, Symbol, SymbolKind
from emu.toolchain.source import Source

_LINES_SHOWN = 30  # of the comment above a definition
_LONGEST_LINE = 120
_LINES_BACK = 100  # in which to look for the values that choose a service
_ITEMS = {size: name for name, size in SIZES.items()}
# Instructions that change no register but their first operand
_PLAIN = BRANCHES | SHIFTS | {"mov", "lea", "pop", "add", "adc", "sub", "sbb", "inc", "dec", "and", "or", "xor"}
_HARMLESS = {"", "cmp", "test", "push", "pushf", "cld", "std", "clc", "stc", "cli", "sti", "nop"}


def hover(use: Occurrence) -> str:
    """Return what there is to say about a token, or ""."""
    project, token, statement = use.project, use.token, use.line.statement
    facts = project.built or Build()
    is_operation = token == statement.operation or token in statement.prefixes
    found, is_nasm = definition(use), use.line.dialect is Dialect.NASM
    if statement.mnemonic == "int" and not found and token != statement.label and (service := _service_called(use)):
        return markdown(service, is_nasm)
    if is_operation and not found:
        return markdown(entry, is_nasm) if (entry := find_instruction(token.key)) else ""
    if token.key in project.contracts:
        own = [_summary(*found, facts)] if found and found[1].kind is SymbolKind.VARIABLE else []
        return "\n\n".join([*own, _code_block(project.contracts[token.key][1].splitlines(), "text")])
    if found:
        source, symbol = found
        lines = [*_comment_above(source, symbol.line), symbol.line.text]
        return f"{_summary(source, symbol, facts)}\n\n{_code_block(lines, 'nasm')}"
    return "" if token.value is None else _readings(token.value)


def _summary(source: Source, symbol: Symbol, facts: Build) -> str:
    """Return a symbol's kind, with a variable's type or a constant's value."""
    title = f"{symbol.kind.value.capitalize()} `{symbol.name}`"
    if symbol.kind is SymbolKind.VARIABLE:
        if variable := facts.variables.get(symbol.name):
            counts = [counted(part.items, _item(part.size)) for part in variable.parts]
            return f"{title}: {', then '.join(counts) if len(counts) < 4 else f'{len(variable.span):,} bytes'}"
        return f"{title}, of {_item(symbol.item_size)}s" if symbol.item_size else title
    value = source.parsed.constants.get(symbol.name, facts.constants.get(symbol.name))
    if value is None and symbol.kind is SymbolKind.CONSTANT and symbol.line.statement.mnemonic.endswith("define"):
        value = constant_value(symbol.line.statement.tokens[2:], {})
    return title if value is None else f"{title} = {_readings(value)}"


def _item(size: int) -> str:
    return _ITEMS.get(size, f"{size:,}-byte item")


def _readings(value: int) -> str:
    """Return a number in decimal and hex, and a byte in binary and as a character too."""
    readings = [str(value), f"0x{value & 0xFFFF if -0x8000 <= value < 0 else value:X}"]
    if 0 <= value <= 0xFF:
        readings.append(f"{value:08b}b")
    if 0x20 <= value < 0x7F:
        readings.append(f"`` '{chr(value)}' ``")
    return " = ".join(readings)


def _lines_above(source: Source, line: SourceLine, most: int) -> list[SourceLine]:
    """Return the lines before one, the nearest first."""
    index = source.lines.index(line)
    return source.lines[max(0, index - most) : index][::-1]


def _comment_above(source: Source, line: SourceLine) -> list[str]:
    above = _lines_above(source, line, _LINES_SHOWN)
    comments = takewhile(lambda other: other.statement.comment and not other.statement.tokens, above)
    return [other.text for other in comments][::-1]


def _code_block(lines: list[str], language: str) -> str:
    """Return lines as a block of Markdown code, with a fence too long for any of the user's text to end it."""
    shown = [line[:_LONGEST_LINE].rstrip() for line in lines]
    fence = "`" * (3 + max(line.count("`") for line in shown))
    return "\n".join([fence + language, *shown, fence])


def _service_called(use: Occurrence) -> Service | Interrupt | None:
    """Return the service that an `int` calls, going by the lines above it, or else all those that it may call."""
    constants = use.source.parsed.constants
    known: dict[str, int] = {}  # the values of 8-bit registers
    called = None
    for statement in _straight_run(use):
        if statement.mnemonic == "int":
            called = _choose(_operand_value(statement, 0, constants), known)
            for register in called.writes if isinstance(called, Service) else list(known):
                _store(known, register, None)
        elif statement.mnemonic in _PLAIN and statement.operands:
            registers = [operand.register for operand in statement.operands]
            value = _operand_value(statement, 1, constants) if statement.mnemonic == "mov" else None
            is_cleared = statement.mnemonic in ("xor", "sub") and registers[1:] == registers[:1]
            _store(known, registers[0], 0 if is_cleared else value)
        elif statement.mnemonic not in _HARMLESS:
            known.clear()
    return called if use.line.expansion else None


def _straight_run(use: Occurrence) -> Iterator[Statement]:
    """Return the statements that lead straight to a line, from the last label above it, with the line's own."""
    run = []
    for line in [use.line, *_lines_above(use.source, use.line, _LINES_BACK)]:
        for statement in reversed(line.expansion):
            run.append(statement)
            if statement.label:  # a jump may arrive here with other values
                return reversed(run)
    return reversed(run)


def _operand_value(statement: Statement, index: int, constants: Mapping[str, int]) -> int | None:
    operands = statement.operands
    return constant_value(operands[index].value_tokens, constants) if index < len(operands) else None


def _store(known: dict[str, int], register: str, value: int | None) -> None:
    """Note a register's new value, or that it is no longer known."""
    halves = [f"{register[-2]}l", f"{register[-2]}h"] if register.endswith("x") else [register]
    for index, half in enumerate(halves):
        if value is None:
            known.pop(half, None)
        else:
            known[half] = value >> 8 * index & 0xFF


def _choose(number: int | None, known: Mapping[str, int]) -> Service | Interrupt | None:
    """Return the services of an interrupt that fit the known registers: the one, or else a list."""
    if number is None or number not in interrupts():
        return None
    values = {name.upper(): value for name, value in known.items()}
    if "AH" in values and "AL" in values:
        values["AX"] = values["AH"] << 8 | values["AL"]
    services = interrupts()[number].services
    possible = [
        one for one in services if all(values.get(name, value) == value for name, value in one.selector.items())
    ]
    if possible and all(one.selector.keys() <= values.keys() for one in possible):
        return max(possible, key=lambda one: len(one.selector))
    return interrupts()[number]._replace(services=tuple(possible) or services)
