"""Advice on addresses that the processor has no form for, and on brackets in the wrong place."""

from collections.abc import Sequence

from emu.syntax.expressions import constant_value
from emu.syntax.keywords import REGISTER_SIZES, SEGMENT_REGISTERS
from emu.syntax.lexer import Token
from emu.syntax.statement import Operand
from emu.toolchain.advice.patterns import rule
from emu.toolchain.advice.vocabulary import GENERAL_REGISTERS
from emu.toolchain.advice.wrong_line import Explanation, WrongLine, is_constant, with_value

_ADDRESS_RULE = "an address may add only BX or BP, SI or DI, and a constant"
_NO_ARITHMETIC = "an operand cannot compute with what is in memory: load it into a register, and then do so"
_ONE_PAIR = "the whole address goes inside one pair of brackets"
_INSIDE = "the whole address goes inside the brackets"
_ONLY_A_SEGMENT = "only a segment register can come before the colon: CS, DS, ES or SS"
_TWO_REGISTERS = "`{register}:{register2}` is two registers, and an instruction takes one at a time"


def _terms(address: Sequence[Token]) -> tuple[list[str], list[str]]:
    """Split a sum into the terms that have a register in them, in lower case, and the others. Each has its sign."""
    terms: list[list[Token]] = [[]]
    for token in address:
        if token.key in ("+", "-"):
            terms.append([])
        terms[-1].append(token)
    registers, constants = [], []
    for term in filter(None, terms):
        text = ("" if term[0].key in ("+", "-") else "+") + "".join(token.text for token in term)
        if any(token.key in REGISTER_SIZES for token in term):
            registers.append(text.lower())
        else:
            constants.append(text)
    return registers, constants


def _is_address(address: Sequence[Token]) -> bool:
    """Return whether a sum adds only registers that a 16-bit address can have together."""
    registers, _ = _terms(address)
    bases = [term for term in registers if term in ("+bx", "+bp")]
    indexes = [term for term in registers if term in ("+si", "+di")]
    return len(bases) <= 1 and len(indexes) <= 1 and len(bases) + len(indexes) == len(registers)


def _split_segment(address: Sequence[Token]) -> tuple[str, Sequence[Token]]:
    """Return what stands before the colon of an address, or "", and the offset."""
    return (address[0].text, address[2:]) if len(address) > 1 and address[1].key == ":" else ("", address)


def _register_in_a_sum(line: WrongLine) -> Explanation | None:
    """Explain `mov ax, bx+2`."""
    for operand in filter(is_constant, line.operands):
        keys = [token.key for token in operand.value_tokens if token.key not in "()"]
        if len(keys) > 1 and not REGISTER_SIZES.keys().isdisjoint(keys):
            cause = f"`{operand.value}` computes with a register, which takes an instruction of its own, such as `add`"
            if not _is_address(_split_segment(operand.value_tokens)[1]):
                return Explanation(cause, culprit=operand)
            fix = line.replacing(operand, with_value(operand, f"[{operand.value}]"))
            return Explanation(f"{cause}; only an address in brackets may add one, to reach the memory there", (fix,))
    return None


def _bad_address(line: WrongLine) -> Explanation | None:
    """Explain brackets whose segment is no segment register, or that add registers which cannot be added."""
    for operand in line.operands:
        tokens = operand.value_tokens
        if not tokens or (tokens[0].key, tokens[-1].key) != ("[", "]"):
            continue
        segment, offset = _split_segment(tokens[1:-1])
        if any(token.key in ("(", "byte", "word") or REGISTER_SIZES.get(token.key) == 4 for token in offset):
            continue
        if segment and segment.lower() not in SEGMENT_REGISTERS:
            spare, place = line.spare(2), with_value(operand, f"[es:{operand.value.partition(':')[2]}")
            fix = line.with_operand(operand, place, f"mov {spare}, {segment}", f"mov es, {spare}")
            return Explanation("only a segment register can come before the colon", (fix,), operand)
        if not _is_address(offset):
            return _address_through_register(line, operand, segment, offset)
    return None


def _address_through_register(line: WrongLine, operand: Operand, segment: str, offset: Sequence[Token]) -> Explanation:
    """Explain an address such as `[table+cx*2]`, with the lines that work it out in BX, SI or DI."""
    (first, *others), constants = _terms(offset)
    register, _, scale = first.removeprefix("+").partition("*")
    spare = line.spare_among("bx", "si", "di")
    are_words = all(REGISTER_SIZES.get(term[1:]) == 2 for term in others)
    if not spare or register not in GENERAL_REGISTERS or scale not in ("", "2", "4", "8") or not are_words:
        return Explanation(_ADDRESS_RULE, culprit=operand)
    steps = [f"{'movzx' if REGISTER_SIZES[register] == 1 else 'mov'} {spare}, {register}"]
    if scale:
        steps.append(f"shl {spare}, {int(scale).bit_length() - 1}")
    steps += [f"{'add' if term[0] == '+' else 'sub'} {spare}, {term[1:]}" for term in others]
    if not segment and any(token.key in ("bp", "sp") for token in offset):
        segment = "ss"
    address = f"[{segment}{':' if segment else ''}{spare}{''.join(constants)}]"
    fix = line.with_operand(operand, with_value(operand, address), *steps)
    other_sizes = [other.size for other in line.operands if other is not operand]
    if len(offset) == 1 and not segment and other_sizes == [REGISTER_SIZES[register]]:
        cause = f"{_ADDRESS_RULE}, and a register's own value takes no brackets"
        return Explanation(cause, (line.with_operand(operand, register), fix), operand)
    return Explanation(f"{_ADDRESS_RULE}, so work it out in a spare one", (fix,), operand)


def flat_address(line: WrongLine) -> Explanation | None:
    """Explain an address of 20 bits, such as 0B8000h for the screen."""
    for operand in line.operands:
        lowest = 0x10000 if operand.is_memory else 0xA0000  # below the screen, a constant may be just a large number
        for token in operand.tokens:
            address = constant_value([token], line.source.parsed.constants) or 0
            if not lowest <= address <= 0xFFFFF:
                continue
            segment = 0xB800 if 0xB8000 <= address < 0xC0000 else address >> 16 << 12
            offset = f"0x{address - segment * 16:X}"
            cause = f"`{token.text}` is a flat address, and an offset has only 16 bits"
            cause += f": put the segment 0x{segment:X} in ES, and use the offset {offset}"
            if not operand.is_memory or ":" in operand.value:
                return Explanation(cause, culprit=token)
            spare, place = line.spare(2), operand.text.replace(token.text, offset).replace("[", "[es:")
            fix = line.with_operand(operand, place, f"mov {spare}, 0x{segment:X}", f"mov es, {spare}")
            return Explanation(cause, (fix,), token)
    return None


BRACKET_RULES = [
    rule("... [ {address} [ ...", "brackets do not nest: load the inner value into BX, SI or DI first, and use that"),
    rule("... ] *|/ ...", _NO_ARITHMETIC),
    rule("... ] - [ ...", _NO_ARITHMETIC),
    rule("... {symbol} ] + [ {symbol2} ...", _NO_ARITHMETIC),
    rule("... ] + [ ...", _ONE_PAIR, "+"),
    rule("... ] [ ...", _ONE_PAIR, "+"),
    rule("... ] {sign:+|-} {known} ...", _ONE_PAIR, "{sign}{known}]"),
    rule("... {symbol} [ ...", _INSIDE, "[{symbol}+"),  # NASM takes `table[bx]` only from 2.15 on
    rule("... , {register} [ ...", _INSIDE),
    rule("... [ {segment} ,|+ {known} ...", "a colon follows the segment", "[{segment}:{known}"),
    rule("... [ {known} : {segment} ] ...", "the segment comes first", "[{segment}:{known}]"),
    rule("... [ {colon} ] ...", "the brackets need an address in them, such as a variable's name"),
]
RULES = [
    _bad_address,
    rule("... cx : [ ...", _ONLY_A_SEGMENT, "[cs:"),
    rule("... {register} : [ ...", _ONLY_A_SEGMENT),
    rule(
        "... {verb:mov} [ {address} ] , {register} : {register2}",
        _TWO_REGISTERS + ", with the low word first in memory",
        "{verb} [{address}], {register2}\n{verb} [{address}+2], {register}",
    ),
    rule("... {register} : {register2} ...", _TWO_REGISTERS),
    _register_in_a_sum,
]
