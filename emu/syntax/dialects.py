"""Tells which assembler a source is written for: NASM, MASM or emu8086.

A source that builds as NASM is always read as NASM. So each sign of another dialect here is either something that NASM
refuses, or means that NASM would find nowhere to start. Until a sign is found, the lines are parsed as NASM's.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from emu.syntax import keywords
from emu.syntax.expressions import constant_value
from emu.syntax.lexer import Dialect, TokenKind
from emu.syntax.statement import Statement, parse_statement

_NASM_ONLY = keywords.word_set(
    "section segment bits use16 cpu global extern struc istruc incbin alignb absolute format"
).union(keywords.RESERVE_SIZES)
_MASM_FIRST = keywords.word_set(".model model .stack assume title page name include extrn public comment proc end")
_MASM_SECOND = frozenset({"proc", "endp", "segment", "ends", "macro"})
_SEGMENT_ATTRIBUTES = keywords.word_set("byte word dword para page public stack common private use16")
_CHANGES_OPERAND = keywords.SAME_SIZES | keywords.UNARY
_NASM_ORIGINS = (0x100, 0x7C00, 100, None)  # 100 is a slip for 100h, and None is an unknown value
_ENTRY_NAMES = keywords.word_set("start main begin .data .code")


def detect_dialect(lines: Sequence[str]) -> Dialect:
    """Return the dialect of a file, given its own lines without those of its includes."""
    statements = []
    for before, text in pairwise(["", *lines]):
        statement = parse_statement(text, Dialect.NASM, frozenset())
        if not statement.tokens or before.endswith("\\"):
            continue
        if _is_masm_directive(statement) and not _is_likely_slip(statement):
            return _masm_or_emu8086(lines)
        if is_nasm_directive(statement):
            return Dialect.NASM
        statements.append(statement)
    if any(map(_is_masm_directive, statements)) and not _takes_addresses_as_nasm_does(statements):
        return _masm_or_emu8086(lines)
    return Dialect.EMU8086 if _is_plain_emu8086(statements, lines) else Dialect.NASM


def is_nasm_directive(statement: Statement) -> bool:
    """Return whether a statement, read as NASM's, is one that no other dialect has."""
    return statement.mnemonic in _NASM_ONLY or bool(statement.times) or statement.code.startswith(("%", "[", ".."))


def suggests_emu8086(statements: Sequence[Statement], lines: Iterable[str]) -> bool:
    """Return whether a file names emu8086, as its templates do, or has MASM's directives that NASM takes for labels."""
    has_directive = any(statement.code.lower() in (".data", ".code", "end") for statement in statements)
    return has_directive or any("emu8086" in line.lower() for line in lines)


def has_only_emu8086_habits(statements: Sequence[Statement]) -> bool:
    """Return whether nothing in a source that builds as NASM shows that its author was writing NASM."""
    has_sign = any(map(is_nasm_directive, statements)) or _has_nasm_habits(statements)
    return not (has_sign or _has_bracketed_variable(statements) or _takes_addresses_as_nasm_does(statements))


def bare_variable_use(statements: Sequence[Statement]) -> Statement | None:
    """Return the first instruction that names a variable without brackets.

    To NASM that is the variable's address, and to the others it is its contents.
    """
    variables = _variables(statements)
    instructions = (statement for statement in statements if statement.mnemonic in keywords.INSTRUCTIONS - {"lea"})
    return next(
        (one for one in instructions if any(operand.text.lower() in variables for operand in one.operands)), None
    )


def may_be_nasm(statements: Sequence[Statement]) -> bool:
    """Return whether a source that we read as emu8086's could as well be NASM with a slip in it."""
    if any(map(_is_masm_directive, statements)) or all(statement.mnemonic != "org" for statement in statements):
        return False
    return _has_bracketed_variable(statements) or not any(map(_has_masm_operator, statements))


def _is_masm_directive(statement: Statement) -> bool:
    """Return whether a line, parsed as NASM's, is a directive of MASM's or one of emu8086's `#...#` lines."""
    if not statement.tokens:
        return False
    first, *rest = (token.key for token in statement.tokens)
    if first == "#":
        return statement.code.endswith("#") and len(statement.code) > 2
    if rest[:1] == ["segment"]:  # to NASM, `here segment code` is a label and a directive
        return _SEGMENT_ATTRIBUTES.issuperset(word.lower() for word in statement.words[2:]) and first != "["
    if statement.label or not rest:
        return False
    return first in _MASM_FIRST or (rest[0] in _MASM_SECOND and first not in keywords.NASM_WORDS and first[0] != "%")


def _is_likely_slip(directive: Statement) -> bool:
    """Return whether a directive of MASM's is one that people also put into NASM source, by habit."""
    return not {"end", "proc", "endp"}.isdisjoint(token.key for token in directive.tokens[:2])


def _has_masm_operator(statement: Statement) -> bool:
    """Return whether a line has `offset x`, `byte ptr`, `b.[bx]` or `@data`."""
    for token, following in pairwise(token for operand in statement.operands for token in operand.tokens):
        if token.key == "offset" and following.is_name and following.key not in keywords.NASM_OPERATORS:
            return True
        if token.key in keywords.SIZES and following.key == "ptr":
            return True
        if token.key in ("b.", "w.") and following.text == "[":
            return True
    return any(word.lower() == "@data" for word in statement.words)


def _variables(statements: Sequence[Statement]) -> dict[str, Statement]:
    """Return the declarations whose names have no colon, which to MASM are typed variables."""
    return {one.label.key: one for one in statements if one.label and one.is_data and not one.has_colon}


def _is_plain_emu8086(statements: Sequence[Statement], lines: Sequence[str]) -> bool:
    """Return whether a source is emu8086's, when its only directives are `org` and data, which NASM has too."""
    variables = _variables(statements)
    instructions = [statement for statement in statements if statement.mnemonic in keywords.INSTRUCTIONS]
    is_suggested = suggests_emu8086(statements, lines)
    if _takes_addresses_as_nasm_does(statements):
        return False
    labels = {statement.label.key for statement in statements if statement.label}
    is_bare = bool(instructions) and not _has_nasm_origin(statements) and _is_whole(statements, labels)
    if is_bare and not any(statement.is_data for statement in statements):
        return True  # NASM could not run it, and with no data it has only one meaning
    if not is_suggested and _has_nasm_habits(statements):
        return False
    if is_bare or (labels.isdisjoint({"ptr", "@data", "b.", "w."}) and any(map(_has_masm_operator, statements))):
        return True
    if any(_lacks_size(one) and (is_suggested or _stores_at_number(one)) for one in instructions):
        return True
    if is_suggested and any(map(_has_emu8086_label, statements)):
        return True
    needs_brackets = any(_needs_brackets_in_nasm(statement, variables) for statement in instructions)
    return needs_brackets and (is_suggested or not _has_bracketed_variable(statements))


def _has_nasm_origin(statements: Sequence[Statement]) -> bool:
    """Return whether a source has an `org` that suits NASM. One such as `org 1000h`, with a `hlt`, is emu8086's."""
    origins = [constant_value(one.tokens[1:], {}) for one in statements if one.mnemonic == "org"]
    if origins and origins[0] not in _NASM_ORIGINS and not _has_nasm_habits(statements):
        return all(statement.mnemonic != "hlt" for statement in statements)
    return bool(origins)


def _has_nasm_habits(statements: Sequence[Statement]) -> bool:
    """Return whether a source has numbers such as `0x21`, a boot signature, or a colon after every variable."""
    numbers = (token for statement in statements for token in statement.tokens if token.kind is TokenKind.NUMBER)
    if any(token.key.startswith("0x") or token.value == 0xAA55 for token in numbers):
        return True
    return not _variables(statements) and any(statement.is_data and statement.has_colon for statement in statements)


def _is_whole(statements: Sequence[Statement], labels: set[str]) -> bool:
    """Return whether a source with no `org` is a program by itself, and not a file of NASM routines."""
    if any(name.lower() not in labels or name.startswith(".") for statement in statements for name in statement.names):
        return False
    mnemonics = {statement.mnemonic for statement in statements}
    if "hlt" in mnemonics:
        return True
    first = next(statement for statement in statements if not statement.is_data and statement.mnemonic != "equ")
    if first.label and first.label.key not in _ENTRY_NAMES:
        return False
    if mnemonics.isdisjoint({"ret", "retf", "iret"}):
        return True
    return ("call" in mnemonics or bool(_variables(statements))) and not bare_variable_use(statements)


def _has_bracketed_variable(statements: Sequence[Statement]) -> bool:
    variables = _variables(statements)
    operands = (operand for statement in statements for operand in statement.operands if operand.is_memory)
    return any(operand.value.lower().strip("[ ]") in variables for operand in operands)


def _takes_addresses_as_nasm_does(statements: Sequence[Statement]) -> bool:
    """Return whether a source never writes OFFSET, and somewhere plainly loads a variable's address without it."""
    variables = _variables(statements)
    has_offset = any("offset" in map(str.lower, statement.words) for statement in statements)
    return not has_offset and any(_loads_address_as_nasm_does(statement, variables) for statement in statements)


def _loads_address_as_nasm_does(statement: Statement, variables: dict[str, Statement]) -> bool:
    """Return whether this is such as `mov dx, message`, where the variable's contents would make no sense."""
    match statement.mnemonic, statement.operands:
        case "mov", (target, source) if target.size == 2 and (variable := variables.get(source.text.lower())):
            is_array = len(variable.operands) > 1 or "dup" in map(str.lower, variable.words)
            return variable.item_size == 1 or (is_array and target.register in ("bx", "si", "di"))
    return False


def _has_emu8086_label(statement: Statement) -> bool:
    """Return whether this is such as `jmp done:`, or `str db 0` with an instruction for a name."""
    match [token.key for token in statement.tokens]:
        case [*_, mnemonic, _, ":"]:
            return mnemonic in keywords.JUMPS
        case [name, "db" | "dw", *_]:
            return name in keywords.INSTRUCTIONS and name not in {*keywords.PREFIXES, "wait"}  # NASM allows those
    return False


def _needs_brackets_in_nasm(statement: Statement, variables: dict[str, Statement]) -> bool:
    """Return whether this is such as `inc count` or `mov al, table+si`."""
    for operand in statement.operands:
        match [token.key for token in operand.tokens]:
            case [name, "+", "bx" | "si" | "di"] if name in variables and statement.mnemonic != "lea":
                return True
    is_changed = statement.mnemonic in _CHANGES_OPERAND and bool(statement.operands)
    return is_changed and statement.operands[0].text.lower() in variables


def _lacks_size(statement: Statement) -> bool:
    """Return whether an instruction works on memory of no stated size, as `inc [bx]` does."""
    has_memory = statement.mnemonic in _CHANGES_OPERAND and any(operand.is_memory for operand in statement.operands)
    return has_memory and not any(operand.size for operand in statement.operands)


def _masm_or_emu8086(lines: Sequence[str]) -> Dialect:
    """Return EMU8086 if a source has anything that MASM and TASM would refuse, and otherwise MASM."""
    statements = [statement for text in lines if (statement := parse_statement(text, Dialect.MASM)).tokens]
    mnemonics = {keywords.MASM_SYNONYMS.get(statement.mnemonic, statement.mnemonic) for statement in statements}
    if "ideal" in mnemonics:
        return Dialect.MASM
    if mnemonics.isdisjoint({".model", "assume"}) or "end" not in mnemonics:
        return Dialect.EMU8086
    is_in_segment = False
    for statement in statements:
        is_in_segment |= statement.mnemonic in ("segment", ".code", ".data")
        if statement.tokens[0].text == "#" or (statement.mnemonic == "org" and not is_in_segment):
            return Dialect.EMU8086
        if "emu8086" in (statement.included_file or "").lower() or _has_emu8086_operand(statement):
            return Dialect.EMU8086
    return Dialect.MASM


def _has_emu8086_operand(statement: Statement) -> bool:
    """Return whether an instruction has `b.[bx]`, `word [bx]`, an OFFSET as a byte, or a store to `[1000h]`."""
    if statement.mnemonic not in _CHANGES_OPERAND:
        return False
    for operand in statement.operands:
        match [token.key for token in operand.tokens]:
            case ["b" | "w", ".", "[", *_] | ["byte" | "word", "[", *_]:
                return True
            case ["offset", _] if statement.operands[0].size == 1:
                return True
    return _stores_at_number(statement)


def _stores_at_number(statement: Statement) -> bool:
    """Return whether an instruction's first operand is a number in brackets, such as `[1000h]`."""
    tokens = statement.operands[0].value_tokens if statement.operands else ()
    return len(tokens) == 3 and tokens[0].text == "[" and tokens[1].value is not None
