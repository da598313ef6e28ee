"""Advice on lines that name no instruction, with the word that was probably meant."""

from emu.errors import nearest
from emu.syntax.keywords import (
    DATA_DIRECTIVES,
    JUMPS,
    NASM_DIRECTIVES,
    PREFIXES,
    REGISTER_SIZES,
    STRING_INSTRUCTIONS,
    STRING_STEMS,
)
from emu.syntax.symbols import SymbolKind
from emu.toolchain.advice.vocabulary import LACKING, OPERAND_COUNTS, OPERATIONS, SYNONYMS
from emu.toolchain.advice.wrong_line import Explanation, WrongLine, is_constant, is_operand

NOT_AN_INSTRUCTION = "this is not an instruction: if it is a remark, or left over from an edit, put `;` before it"

_COMMONEST = "mov add sub cmp jmp int push pop call ret inc dec mul div loop xor jne jnz je jz db dw".split()  # noqa: SIM905


def unknown_instruction(line: WrongLine) -> Explanation | None:
    """Explain a line on which NASM found no instruction."""
    lead, verb, rest, mnemonic = line.lead, line.verb, line.rest, line.mnemonic
    if mnemonic in OPERATIONS or mnemonic in line.macros:
        return None
    remark = Explanation(NOT_AN_INSTRUCTION, (f"; {line.code}",))
    if mnemonic in REGISTER_SIZES and rest.startswith(","):
        return Explanation("the line names no instruction, such as `mov`", (f"{lead}mov {verb}, {rest[1:].strip()}",))
    next_word = rest.partition(" ")[0]
    if (mnemonic in LACKING or mnemonic in REGISTER_SIZES) and next_word.isalpha() and not line.is_known(next_word):
        return remark
    if mnemonic in LACKING:
        return Explanation(f"there is no `{verb}`: {LACKING[mnemonic]}", culprit=line.statement.operation)
    if mnemonic in STRING_STEMS:
        cause = f"NASM's `{verb}` takes no operand, and ends in b for a byte or w for a word"
        return Explanation(cause, (f"{lead}{verb}b", f"{lead}{verb}w"))
    if len(line.tokens) > 2 and not lead and "".join(line.keys[:2]) in OPERAND_COUNTS and not line.is_known(next_word):
        return Explanation("an instruction's name holds no space", (line.replacing(slice(2), verb + next_word),))
    if found := _missing_space(line, verb, lead, rest) or _misspelt(line):
        return found
    if not verb or rest.isdecimal() or not has_real_operands(line):
        return remark
    if line.is_known(verb) and len(line.operands) == 2:
        return Explanation(f"`{verb}` stands where an instruction belongs, such as `mov`", (f"{lead}mov {rest}",))
    cause = f"`{verb}` is neither an instruction nor a macro that is defined above"
    return Explanation(cause, culprit=line.statement.operation)


def lone_label(line: WrongLine) -> Explanation:
    """Explain a word that stands alone on its line, which NASM takes for a label."""
    word, bare = line.code, (name for name, counts in OPERAND_COUNTS.items() if counts == (0,))
    meant = [SYNONYMS[word.lower()]] if word.lower() in SYNONYMS else nearest(word, {*bare, "ret", "retf"})
    if "ret" in meant:
        meant = ["ret"]
    if not meant and (spaced := _missing_space(line, word)):
        meant = list(spaced.fixes)
    cause = f"did you mean {' or '.join(meant[:3])}?" if meant else ""
    return Explanation(cause, tuple(meant[:3]), message=f"`{word[:200]}` is taken for a label, which nothing uses")


def has_real_operands(line: WrongLine) -> bool:
    """Return whether what follows the first word looks like an instruction's operands, and not like prose."""
    are_well_formed = all(is_operand(operand.tokens) for operand in line.operands)
    return are_well_formed and any(operand.is_memory or line.is_known(operand.value) for operand in line.operands)


def _missing_space(line: WrongLine, word: str, lead: str = "", rest: str = "") -> Explanation | None:
    """Explain `movax, 1` and `repstosb`."""
    for length in range(len(word) - 1, 1, -1):
        first, second = word[:length], word[length:].lstrip(".")
        is_repeated = first.lower() in PREFIXES and second.lower() in STRING_INSTRUCTIONS
        has_operand = first.lower() in OPERATIONS and line.is_known(second) and rest[:1] in ("", ",", "[")
        if is_repeated or has_operand:
            return Explanation(f"a space must follow `{first}`", (f"{lead}{first} {second}{rest}",))
    return None


def _misspelt(line: WrongLine) -> Explanation | None:
    """Explain a misspelt instruction, directive or macro, by the nearest word that could take the line's operands."""
    if _is_name_and_misspelt_directive(line):
        line = line.corrected(f"{line.verb}: {line.rest}")
    operation, verb = line.statement.operation, line.verb
    if not operation:
        return None
    if line.rest.lower() in STRING_INSTRUCTIONS and (prefixes := nearest(verb, PREFIXES)):
        return Explanation(f"`{verb}` is not a prefix", tuple(line.replacing(operation, one) for one in prefixes[:2]))
    choices = _operations_that_fit(line)
    macros = line.source.parsed.macros
    found = [SYNONYMS[line.mnemonic]] if line.mnemonic in SYNONYMS else nearest(verb, {*choices, *macros})
    found = [name for name in _COMMONEST if name in found] or found
    found = found or [SYNONYMS[word] for word in nearest(verb, SYNONYMS) if SYNONYMS[word] in choices]
    if not found:
        return None
    cause = f"`{verb}` is not an instruction; did you mean {' or '.join(found[:3])}?"
    return Explanation(cause, tuple(line.replacing(operation, name) for name in found[:3]))


def _is_name_and_misspelt_directive(line: WrongLine) -> bool:
    """Return whether a line is like `count wd 5`."""
    if line.lead or len(line.tokens) < 3 or not line.tokens[1].is_name or line.is_known(line.tokens[1].text):
        return False
    value = line.tokens[2]
    return (value.value is not None or value.is_string or value.key == "-") and not nearest(line.verb, _COMMONEST)


def _operations_that_fit(line: WrongLine) -> set[str]:
    """Return the instructions and directives that could take the line's operands."""
    operands = line.operands
    if line.statement.prefixes:
        return set(STRING_INSTRUCTIONS)
    if not all(is_operand(operand.tokens) for operand in operands):
        return {"times"}
    instructions = {name for name, counts in OPERAND_COUNTS.items() if len(operands) in counts}
    if not operands:
        return instructions
    if line.kind_of(line.rest) is SymbolKind.LABEL:
        return instructions & JUMPS
    if any(operand.register for operand in operands):
        return (instructions | NASM_DIRECTIVES) - JUMPS - DATA_DIRECTIVES
    if line.lead and all(map(is_constant, operands)) and nearest(line.verb, DATA_DIRECTIVES):
        return set(DATA_DIRECTIVES)
    return instructions | NASM_DIRECTIVES
