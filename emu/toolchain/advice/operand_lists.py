"""Advice on instructions with too many or too few operands, or with something between them that is no comma."""

from emu.errors import nearest
from emu.syntax.keywords import JUMPS, MULTIPLY_AND_DIVIDE, REGISTER_SIZES, SHIFTS, SIZE_NAMES, STRING_INSTRUCTIONS
from emu.syntax.statement import Operand
from emu.toolchain.advice.instruction_names import has_real_operands
from emu.toolchain.advice.vocabulary import OPERAND_COUNTS
from emu.toolchain.advice.wrong_line import Explanation, WrongLine, is_constant, is_operand

_EXAMPLES_BY_COUNT = {1: "bx", 2: "ax, bx", 3: "ax, bx, 4"}
_EXAMPLES = {"int": "21h", "lea": "si, [bx+2]", "in": "al, 60h", "out": "20h, al"} | dict.fromkeys(SHIFTS, "ax, 1")


def _full_stop_for_comma(line: WrongLine) -> Explanation | None:
    """Explain `mov ax. 5` and `mov [x].ax`, where the full stop has become part of a name."""
    first, _, second = (part.strip() for part in line.rest.partition("."))
    lacks_one = OPERAND_COUNTS.get(line.mnemonic) == (2,) and len(line.operands) == 1
    if lacks_one and second and (first.lower() in REGISTER_SIZES or first.endswith("]")):
        return Explanation("operands are parted by a comma", (line.written(first, second),))
    return None


def _words_left_over(line: WrongLine) -> Explanation | None:
    """Explain an operand that is followed by something other than a comma."""
    if line.mnemonic not in OPERAND_COUNTS and not line.statement.is_data:
        return None
    for count, operand in enumerate(line.operands, 1):
        if not is_operand(operand.tokens):
            lengths = (length for length in range(len(operand.tokens), 0, -1) if is_operand(operand.tokens[:length]))
            length = next(lengths, 0)
            return _after_operand(line, count, line.tokens.index(operand.tokens[length])) if length else None
    return None


def _after_operand(line: WrongLine, count: int, index: int) -> Explanation | None:
    """Explain the tokens from `index` on, which follow `count` whole operands."""
    last, following = line.tokens[index - 1 : index + 1]
    before, after = line.text(0, index), line.text(index)
    if following.key == "(" or (following.key == "[" and following.column == last.end and line.is_known(last.text)):
        return None
    if last.is_name and not line.is_known(last.text):
        for name in (last.text + following.text, f"{last.text}_{following.text}"):
            if line.is_known(name) or _has_label_of_two_words(line, last.text, following.text):
                fix = line.replacing(slice(index - 1, index + 1), name)
                return Explanation("a name is one word, with no space", (fix,))
        if following.key == "[" and last.key in ("quad", "long", "double"):
            cause = f"`{last.text}` is not a size: write `byte`, `word` or `dword`, and do a larger number in parts"
            return Explanation(cause, culprit=last)
        if following.key == "[" and (sizes := nearest(last.text, SIZE_NAMES.values())):
            return Explanation(f"`{last.text}` is not a size", (line.replacing(last, sizes[0]),))
    wants_more = not following.is_name if line.statement.is_data else count < min(OPERAND_COUNTS[line.mnemonic])
    if following.key == ".":
        return Explanation("the `.` does not belong", (line.replacing(following, ""),))
    if wants_more and (following.key == "[" or is_operand([following])):
        return Explanation("a comma is missing between the operands", (f"{before}, {after}",))
    if following.key == "[":
        return None
    if line.mnemonic in JUMPS and not line.symbol(last.text) and line.symbol(after):
        return Explanation(f"`{line.verb}` takes only the label to go to", (line.written(after),))
    left_over = f"`{after[:30]}` is left over after the operands"
    if not any(token.is_name for token in line.tokens[index:]):
        return Explanation(left_over, culprit=following)
    is_instruction = following.key in OPERAND_COUNTS and has_real_operands(line.corrected(after))
    if is_instruction or 0 in OPERAND_COUNTS.get(after.lower(), ()):
        return Explanation("each instruction needs a line of its own", (f"{before}\n{after}",))
    return Explanation(f"{left_over}: if it is a comment, put `;` before it", (f"{before} ; {after.lstrip(': ')}",))


def _has_label_of_two_words(line: WrongLine, first: str, second: str) -> bool:
    starts = ([token.text for token in other.statement.tokens[:3]] for other in line.source.lines)
    return [first, second, ":"] in starts


def operand_count(line: WrongLine) -> Explanation | None:
    """Explain an instruction that has too many operands, or too few."""
    counts, mnemonic, verb = OPERAND_COUNTS.get(line.mnemonic), line.mnemonic, line.verb
    operands = [operand for operand in line.operands if operand.tokens]
    if not counts or len(operands) in counts:
        return None
    if mnemonic in ("push", "pop") and operands:
        each = [f"{verb} {operand.text}" for operand in operands[:-1]]
        return Explanation(f"`{verb}` takes one operand at a time", (line.written(operands[-1], before=each),))
    if mnemonic in MULTIPLY_AND_DIVIDE and len(operands) == 2:
        cause = f"`{verb}` takes one operand, and always works on AL or AX, with DX for words"
        if operands[0].register in ("al", "ax", "eax"):
            return Explanation(cause, (line.written(operands[1]),))
        return Explanation(f"{cause}: move {operands[0].text} there first, and then write `{verb} {operands[1].text}`")
    if mnemonic in ("inc", "dec") and len(operands) == 2:
        other = "add" if mnemonic == "inc" else "sub"
        return Explanation(f"`{verb}` takes one operand, and always steps by 1", (line.written(*operands, verb=other),))
    if mnemonic in SHIFTS and len(operands) == 1:
        return Explanation(f"`{verb}` needs a count, as a number or in CL", (line.written(operands[0], "1"),))
    if mnemonic in JUMPS and not operands:
        return Explanation(f"`{verb}` needs the label to go to")
    if counts == (0,):
        reason = ", as it always works through DS:SI or ES:DI" if mnemonic in STRING_INSTRUCTIONS else ""
        return Explanation(f"`{verb}` takes no operand{reason}", (line.written(),))
    wanted = "one operand" if max(counts) == 1 else f"{max(counts)} operands"
    if len(operands) > max(counts):
        return Explanation(f"`{verb}` takes {wanted}, and this has {len(operands)}: do one step a line")
    example = _example(mnemonic, operands)
    return Explanation(f"`{verb}` takes {wanted}, as in `{verb} {example}`: finish the line, or remove it")


def _example(mnemonic: str, given: list[Operand]) -> str:
    """Return operands that an instruction could take, which keep the one that is given if possible."""
    if given and mnemonic in ("mov", "add", "sub", "cmp"):
        return f"ax, {given[0].text}" if is_constant(given[0]) else f"{given[0].text}, 5"
    return _EXAMPLES.get(mnemonic, _EXAMPLES_BY_COUNT[min(OPERAND_COUNTS[mnemonic])])


RULES = [_full_stop_for_comma, _words_left_over, operand_count]
