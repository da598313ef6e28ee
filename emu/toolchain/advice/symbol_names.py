"""Advice on names that are missing or defined twice, and on other troubles that lie outside the line itself."""

from string import digits

from emu.errors import did_you_mean, edit_distance, nearest
from emu.syntax.keywords import JUMPS, LOOPS, REGISTER_SIZES
from emu.syntax.symbols import SymbolKind
from emu.toolchain.advice.instruction_names import unknown_instruction
from emu.toolchain.advice.patterns import rule
from emu.toolchain.advice.wrong_line import Explanation, Rule, WrongLine

_NOT_A_COUNT = "`$` is an address, and `$-$$` is the number of bytes so far, as in `times 510-($-$$) db 0`"
_ONE_SEGMENT = "a .com program or boot sector has one segment, with no name, so take it from CS"
_TWO_ADDRESSES = (
    "`{variable2}` is an address, not its value: load `[{variable2}]` into BX, SI or DI, and write `[{variable}+bx]`"
)
# Names that people expect NASM to know, and why it does not
_NOT_OPERANDS = {
    **{f"{flag}f": f"a flag cannot be an operand: a jump such as `j{flag}` tests it" for flag in "czsop"},
    "flags": "the flags cannot be an operand: `pushf` and `popf` move them through the stack",
    "ip": "IP cannot be an operand: `jmp` and `call` set it, and a label or `$` gives its value",
    "@data": "`@data` is MASM's: in NASM, write the name that follows your `segment`",
}


def undefined(line: WrongLine, name: str) -> Explanation:
    """Explain a name that nothing defines. `name` is as typed, so a local label begins with its dot."""
    token = next((token for operand in line.operands for token in operand.tokens if token.text == name), None)
    cause, meant = _why_undefined(line, name)
    if meant:
        return Explanation(f"{cause}did you mean {meant}?", (line.replacing(token, meant),) if token else (), token)
    return Explanation(cause, culprit=token)


def _why_undefined(line: WrongLine, name: str) -> tuple[str, str]:
    """Return why a name is undefined, and the name that was meant, or "" if that is not clear."""
    key, scope = name.lower(), line.line.scope
    if key in _NOT_OPERANDS and not _is_in_brackets(line, name):
        return _NOT_OPERANDS[key], ""
    defined = [symbol.name for symbol in line.source.parsed.symbols if symbol.kind is not SymbolKind.SEGMENT]
    in_reach = {known.removeprefix(scope) if known.startswith(f"{scope}.") else known for known in defined} - {name}
    spellings = {known.lower(): known for known in sorted(in_reach)}
    if other := spellings.get(key[1:] if key.startswith(".") else f".{key}") or spellings.get(key):
        return "", other
    if elsewhere := [known for known in defined if known.lower().endswith(f".{key.lstrip('.')}")]:
        return "a label with a dot belongs to the plain label above it: ", elsewhere[0]
    is_jump, how = line.mnemonic in JUMPS, _how_to_define(line, name)
    if is_jump:
        in_reach = {known for known in in_reach if line.kind_of(known) in (SymbolKind.LABEL, SymbolKind.EXTERN)}
    elif _is_in_brackets(line, name):
        in_reach = {known for known in in_reach if line.kind_of(known) is not SymbolKind.LABEL}
    if len(name) > 2 and (close := nearest(name, in_reach)):
        if len(close) == 1 and edit_distance(name, close[0]) <= 1 and not _is_next_in_series(name, close[0]):
            return "", close[0]
        return f"{how}; or did you mean {' or '.join(close[:3])}?", ""
    if not is_jump and (register := _register_meant(line, name)):
        return register, ""
    guess = did_you_mean(name, in_reach) if len(name) > 3 else ""
    return f"{how}; or {guess}" if guess else how, ""


def _is_next_in_series(name: str, other: str) -> bool:
    """Return whether two names are like `num1` and `num2`, where one is more likely missing than misspelt."""
    return name[-1].isdigit() and other[-1].isdigit() and name.rstrip(digits) == other.rstrip(digits)


def _register_meant(line: WrongLine, name: str) -> str:
    """Return the cause if an undefined name looks like a misspelt register, or else ""."""
    is_operand = any(operand.value == name for operand in line.operands) and not line.statement.is_data
    sizes = {operand.size for operand in line.operands if operand.size} or {1, 2}
    close = nearest(name, (register for register, size in REGISTER_SIZES.items() if size in sizes))
    if not is_operand or len(name) not in (2, 3) or not close:
        return ""
    general = "AX, BX, CX, DX and their halves, such as AL and AH, and SI, DI, BP and SP"
    choice = f"did you mean {close[0]}?" if len(close) == 1 else f"there are {general}."
    return f"it is not a register either: {choice} For a name of your own, {_how_to_define(line, name)}"


def _is_in_brackets(line: WrongLine, name: str) -> bool:
    return any(operand.is_memory and name in operand.names for operand in line.operands)


def _how_to_define(line: WrongLine, name: str) -> str:
    """Return how to define a name, as the kind of thing that the line uses it for."""
    if line.mnemonic == "call":
        return f"write the routine, from the label `{name}:` to its `ret`, or `%include` the file that has it"
    if line.mnemonic in JUMPS:
        return f"put the label `{name}:` before the instruction that this should go to"
    if line.mnemonic == "db":
        return f"if it is text, put it in quotes, as `'{name}'`; if it is a constant, define it, as `{name} equ 10`"
    if _is_in_brackets(line, name):
        directive = "db" if any(operand.size == 1 for operand in line.operands) else "dw"
        return f"declare the variable among your data, as in `{name}: {directive} 0`"
    if line.mnemonic == "mov" and line.operands and line.operands[0].register in ("dx", "si", "di"):
        return f"declare the text or array, as in `{name}: db 'text'`, or define a constant, as in `{name} equ 10`"
    return f"define it: `{name} equ 10` makes a constant, and `{name}: dw 0` a variable, which is read as `[{name}]`"


def _jump_to_constant(line: WrongLine) -> Explanation | None:
    """Explain a jump to a number, as when `je wall`, for `.wall`, finds a constant WALL."""
    if line.mnemonic not in JUMPS or not line.operands or len(line.operands[0].value_tokens) != 1:
        return None
    (target,) = line.operands[0].value_tokens
    if not target.is_name:
        return Explanation("a jump goes to a label, not to a number", culprit=target)
    return undefined(line, target.text)._replace(message=f"`{target.text}' is not a label")


def _defined_twice(line: WrongLine) -> Explanation | None:
    """Explain a label that is defined twice."""
    label = line.statement.label
    if line.operands and not label:  # NASM takes a first word that is no instruction for a label
        found = unknown_instruction(line)
        return found and found._replace(message="instruction expected")
    if label and line.kind_of(label.text) is SymbolKind.LABEL and not label.text.startswith("."):
        cause = f"rename one of the two, and the jumps to it; a local label, `.{label.text}`, may recur in each routine"
        return Explanation(cause, culprit=label)
    return Explanation("rename or remove one of the two", culprit=label)


def _out_of_range(line: WrongLine) -> Explanation | None:
    """Explain a jump that cannot reach its label."""
    if line.mnemonic not in JUMPS or len(line.operands) != 1:
        return None
    target = line.operands[0].value
    cause = "the label is more than 127 bytes away, which is as far as this jump reaches"
    if line.mnemonic == "loop":
        return Explanation(cause, (line.written(target, verb="jnz", before=["dec cx"]),))
    if line.mnemonic in LOOPS or not line.operands[0].qualifiers:
        return Explanation(f"{cause}: go to a nearer label, and `jmp` on from there")
    return Explanation(cause, (line.written(target),))


def _negative_count(line: WrongLine) -> Explanation | None:
    """Explain NASM's "TIMES value -12 is negative" on a line that pads."""
    excess = next((word[1:] for word in line.nasm_says.split() if word.startswith("-")), "")
    if not excess or "$$" not in line.keys:
        return None
    return Explanation(f"what comes before this line is {excess} bytes too long for the room that it pads: shorten it")


# The rules for troubles that the line alone does not show, by words of NASM's message
BY_MESSAGE: dict[tuple[str, ...], Rule] = {
    ("already defined", "redefined"): _defined_twice,
    ("relative call to absolute", "relative reference to absolute"): _jump_to_constant,
    ("out of range",): _out_of_range,
    ("TIMES value",): _negative_count,
    ("non-constant argument supplied to TIMES",): rule("... {value} - $ ...", _NOT_A_COUNT),
    ("impossible segment base", "invalid effective address"): rule("... {variable} + {variable2} ...", _TWO_ADDRESSES),
    ("does not support segment base",): rule("...", _ONE_SEGMENT),
    ("unable to open", "unable to get length"): rule("...", "put the file beside this one, or name its folder with -I"),
}
