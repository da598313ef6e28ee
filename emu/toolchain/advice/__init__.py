"""Explains a line that NASM has refused, and says what to write instead.

A *rule* is a function that returns an `Explanation` of a `WrongLine`, or None if the line lacks its mistake. The simple
ones are made from `patterns`. Rules read the line itself, because NASM's words for one mistake differ from version to
version. A rule says nothing of a line that is right, so a corrected line can be searched for a second mistake.
"""

from collections.abc import Iterable, Iterator

from emu.toolchain.advice import (
    addressing,
    data_definitions,
    habits,
    instruction_names,
    operand_lists,
    operands,
    symbol_names,
    typos,
)
from emu.toolchain.advice.vocabulary import OPERAND_COUNTS, OPERATIONS, SYNONYMS
from emu.toolchain.advice.wrong_line import Explanation, Rule, WrongLine
from emu.toolchain.nasm_log import LONE_LABEL, undefined_name

__all__ = ["Explanation", "WrongLine", "explain"]

_LONGEST_CODE = 300  # characters; most rules would be slow on more, and only data and prose run so long
_MAX_MISTAKES = 3  # on one line
_TOO_LARGE = "exceeds", "too long", "can only handle", "one-byte relocation"
_NO_INSTRUCTION = "instruction expected", "unrecognized directive"


def explain(line: WrongLine, is_error: bool = True) -> Explanation | None:
    """Return the cause of an error or warning on a line, or None if no rule knows it."""
    if not line.tokens:
        return None
    if not line.is_nasm:
        return _in_masm(line) if is_error else None
    if LONE_LABEL in line.nasm_says:
        return instruction_names.lone_label(line)
    if len(line.code) > _LONGEST_CODE:
        return _in_a_long_line(line) if is_error else None
    if _says(line, _TOO_LARGE) and (found := operands.too_large(line)):
        return found
    if not is_error:
        return None
    for phrases, rule in symbol_names.BY_MESSAGE.items():
        if _says(line, phrases) and (found := rule(line)):
            return found
    name = _missing_name(line)
    if found := _first(line, _rules(line)):
        found = _with_further_mistakes(line, found)
        still_lacks_it = found.fixes and name in line.corrected(found.fixes[0]).statement.names
        return symbol_names.undefined(line, name) if still_lacks_it and name.lower() not in OPERATIONS else found
    if _says(line, _NO_INSTRUCTION) and (found := instruction_names.unknown_instruction(line)):
        return _with_further_mistakes(line, found)
    if name:
        return symbol_names.undefined(line, name)
    if "size not specified" in line.nasm_says:  # a macro hides the operand
        return Explanation("write `byte` or `word` before the bracket")
    return None


def _in_masm(line: WrongLine) -> Explanation | None:
    """Explain a line of MASM that NASM has refused. Its form was right, or it would not have been translated."""
    if line.mnemonic == "org" and "is negative" in line.nasm_says:  # NASM has refused the padding that it became
        message = "this ORG goes back over what is already assembled, which Mousetrap does not support"
        return Explanation("", message=message)
    if line.mnemonic not in OPERAND_COUNTS or not line.read_as_masm():
        return None
    found = _first(line, [operand_lists.operand_count, *operands.rules_for(line)])
    # MASM and emu8086 assemble for the 8086, which has no `movzx`.
    return found and found._replace(fixes=tuple(fix for fix in found.fixes if "movzx" not in fix))


def _says(line: WrongLine, phrases: tuple[str, ...]) -> bool:
    return any(phrase in line.nasm_says for phrase in phrases)


def _in_a_long_line(line: WrongLine) -> Explanation | None:
    """Explain a line that is too long for most rules. It is a list of data, or prose."""
    if found := data_definitions.continued_list(line):
        return found
    if name := _missing_name(line):
        return symbol_names.undefined(line, name)
    return Explanation(instruction_names.NOT_AN_INSTRUCTION) if _says(line, _NO_INSTRUCTION) else None


def _missing_name(line: WrongLine) -> str:
    """Return the name that is not defined, as it is typed on the line, or ""."""
    if name := undefined_name(line.nasm_says):
        local = name.removeprefix(line.line.scope)
        return local if local.startswith(".") and local in line.statement.words else name
    if "invalid combination" in line.nasm_says and line.mnemonic in OPERAND_COUNTS:
        values = (operand.value for operand in line.operands)
        return next((value for value in values if value.isidentifier() and not line.is_known(value)), "")
    return ""


def _rules(line: WrongLine) -> Iterator[Rule]:
    """Yield the rules that apply to a line, those for its form before those for its meaning."""
    yield from habits.RULES
    if line.code.startswith("%"):
        return
    has_operation = line.mnemonic in OPERATIONS
    yield from habits.OPERAND_RULES if has_operation else ()
    yield from (*data_definitions.RULES, *typos.RULES)
    yield from typos.OPERAND_RULES if has_operation else ()
    if any(key in line.macros or key.startswith("%") for key in line.keys):  # a macro may stand for anything
        return
    is_instruction = line.mnemonic in OPERAND_COUNTS
    if is_instruction:
        yield from addressing.BRACKET_RULES
    yield from operand_lists.RULES
    if is_instruction and all(operand.value for operand in line.operands):
        yield from (*addressing.RULES, *operands.rules_for(line))


def _first(line: WrongLine, rules: Iterable[Rule]) -> Explanation | None:
    """Return the explanation from the first of the rules that has one."""
    return next(filter(None, (rule(line) for rule in rules)), None)


def _with_further_mistakes(line: WrongLine, first: Explanation) -> Explanation:
    """Return an explanation with the mistakes added that remain once its fix is made."""
    for _ in range(_MAX_MISTAKES - 1):
        if len(first.fixes) != 1:
            break
        *before, last = first.fixes[0].split("\n")
        corrected = line.corrected(last)
        further = _first(corrected, _rules(corrected)) if corrected.tokens else None
        if not further and corrected.mnemonic in SYNONYMS and corrected.operands:
            further = instruction_names.unknown_instruction(corrected)
        if not further:
            break
        cause = first.cause if further.cause in first.cause else f"{first.cause}; also, {further.cause}"
        comment = f" {corrected.statement.comment.text}" if corrected.statement.comment else ""
        first = first._replace(cause=cause, fixes=tuple("\n".join([*before, fix + comment]) for fix in further.fixes))
    return first
