"""Makes every NASM from 2.14 to 3.02 take the same language, that of 2.16, and give the same bytes.

A line that some version misreads or refuses is respelled for all of them. What only NASM 3 accepts is refused, and a
name that a later version reserves is renamed. The tables come from assembling some 95,000 forms of the 386's and the
387's instructions on each version.
"""

import re
from functools import lru_cache

from emu.syntax import keywords
from emu.syntax.keywords import word_set
from emu.syntax.statement import Operand, Statement, parse_statement
from emu.syntax.symbols import InputLine
from emu.toolchain.source import Source

FIRST_LENIENT_VERSION = (3, 0)
_FIRST_VERSION_WITH_RIGHT_BYTES = (3, 2)

_NO_SIZE = "operation size not specified"
_WRONG_SIZE = "mismatch in operand sizes"
_WRONG_OPERANDS = "invalid combination of opcode and operands"

_WITH_CONSTANT = keywords.SAME_SIZES - {"xchg"}
_FPU = "fld fst fstp fadd fsub fsubr fmul fdiv fdivr fcom fcomp"
_FPU_INTEGER = "fild fist fistp fisttp fiadd fisub fisubr fimul fidiv fidivr ficom ficomp"
_R16, _R32 = "(r16|cx)", "(r32|ecx)"

# The instructions that only NASM 3 accepts: their mnemonics, a pattern for what `_shape` returns, and NASM 2's message
_REFUSALS = [
    (keywords.UNARY | word_set(f"push pop nop {_FPU} {_FPU_INTEGER}"), "m", _NO_SIZE),
    (_WITH_CONSTANT, "m,i", _NO_SIZE),
    (keywords.SHIFTS, r"m,(cl|(\w+ )?i)", _NO_SIZE),
    (word_set("bt bts btr btc"), "m,(byte )?i", _NO_SIZE),
    (keywords.SHIFTS, ".*,e?cx", _WRONG_OPERANDS),
    (keywords.SHIFTS, ".*,d?word i", _WRONG_SIZE),
    (word_set("movzx movsx"), f"{_R16},({_R16}|{_R32})|{_R32},({_R32}|dword m)", _WRONG_OPERANDS),
    (word_set("movzx movsx"), f"{_R16},d?word m", _WRONG_SIZE),
    (word_set("bound lds les lfs lgs lss"), r".*,(byte|\w?word) m", _WRONG_SIZE),
    (keywords.LOOPS, r"\w+ i", _WRONG_SIZE),
    (keywords.BRANCHES, "(byte|d?word) i", _WRONG_SIZE),
    (word_set("jmp"), "byte i", _WRONG_SIZE),
    (word_set("lgdt sgdt lidt sidt invlpg fsave fnsave frstor fldenv fstenv fnstenv"), r"\w+ m", _WRONG_SIZE),
    (word_set("fbld fbstp"), r"(?!tword)\w+ m", _WRONG_SIZE),
    (word_set("fldcw fstcw fnstcw fstsw fnstsw"), r"(?!word)\w+ m", _WRONG_SIZE),
    (word_set("enter"), r".*\w i.*", _WRONG_SIZE),
    (word_set("shld shrd"), ".*,byte i", _WRONG_SIZE),
    (word_set("mul"), ".*,.*", _WRONG_OPERANDS),  # NASM 3 makes it an `imul`
    (word_set("bswap"), _R16, _WRONG_OPERANDS),
    (word_set("verr verw"), _R32, _WRONG_OPERANDS),
]
_JUMPS = keywords.BRANCHES | {"jmp", "call"}

# Every line that the versions disagree on holds one of these tokens.
_NOTABLE = word_set("[ byte word dword qword tword short near far cx ecx movsx movzx lea mul bswap verr verw")
# Our own expansion of macros does not follow these directives, so they may hide any line.
_UNFOLLOWED = word_set("%rotate %require %deftok %ideftok %tok")

# Names that were free in old programs or on NASM 2.14, and that a later NASM reserves
_LATER_INSTRUCTIONS = word_set("""
    aadd aand aor axor brkpt clrssbsy clui endbr32 endbr64 enqcmd enqcmds erets eretu hint_nop hreset incsspd incsspq
    jmpabs kadd kmov kunpck ldtilecfg lkgs loadiwkey movabs movb movrs movsxb movsxw movw movzxb movzxd movzxw nop2
    pbndkb pop2 pop2p popp prefetchit0 prefetchit1 prefetchrst2 push2 push2p pushp pvalidate rdmsrlist rdsspd rdsspq
    required rmpadjust rolx rstorssp salx saveprevssp senduipi serialize setssbsy shlb shlq shlw shrb shrq shrw smi
    sttilecfg stui testui ttransposed udb udw uiret urdmsr uwrmsr vbitrev vmgexit vmovw wrmsrlist wrmsrns wrssd wrssq
    wrussd wrussq xresldtrk xsusldtrk kand kandn knot kor kortest kshiftl kshiftr ktest kxnor kxor
    kunpckd kunpckq kunpckw
""")
_LATER_FAMILIES = re.compile(
    r"k[0-7]|r(?:[89]|[12]\d|3[01])[bwdl]?|[cd]r(?:1[6-9]|2\d|3[01])|bnd[0-3]|tmm[0-7]"  # registers
    r"|(?:add|andn?|not|x?or|test|enter|leave|monitor|loop(?:n?[ez])?)[bwdq]"
    r"|(?:ortest|shift[lr]|xnor|ksh[lr])[bwdq]?|unpck[bwdq]{0,2}|tile(?:load\w+|movrow|release|stored|zero)"
    r"|(?:cfcmov|ccmp|ctest)(?:n?[abgl]e?|n?[ceopsz]|p[eo]|[tf])|set\w{1,3}zu|cmp\w{1,3}xadd"
)
# A local label or a structure's size has its owner's name in it. A `$` in front changes nothing.
_NAME = re.compile(r"\$?(?P<owner>\w+?)(?P<rest>\..*|_size|)")


def respelled(source: Source) -> list[InputLine]:
    """Return a NASM source's input, in words that every version reads alike."""
    macros = set(map(str.lower, source.parsed.macros))
    macros |= {define.partition("=")[0].lower() for define in source.options.defines}
    lines = []
    for text, origin in source.input:
        statement = origin.statement
        if text == origin.text and _shape(statement) and statement.mnemonic not in macros:
            text = _respelled(statement, macros)
        lines.append(InputLine(text, origin))
    return lines


def may_need_refusal(source: Source, lines: list[InputLine]) -> bool:
    """Return whether the respelled `lines` may hold an instruction that only NASM 3 accepts.

    This is a cheap first look. What it finds may be in a false %if, which only a run of NASM can tell.
    """
    unchanged = {origin for text, origin in lines if source.translation or text == origin.text}
    statements = [statement for line in unchanged for statement in line.expansion]
    statements += (parse_statement(text) for text, origin in lines if origin not in unchanged)
    is_seen = any(refusal(statement, FIRST_LENIENT_VERSION) for statement in statements)
    return is_seen or not _UNFOLLOWED.isdisjoint(map(str.lower, source.words))


def refusal(statement: Statement, version: tuple[int, int]) -> str | None:
    """Return why we must refuse a statement that this version of NASM 3 accepts, or None if it is right."""
    mnemonic, shape = statement.mnemonic, _shape(statement)
    if not shape:
        return None
    for mnemonics, pattern, message in _REFUSALS:
        if mnemonic in mnemonics and re.fullmatch(pattern, shape):
            return message
    if mnemonic not in _JUMPS and mnemonic != "lea" and re.search("far|near|short", shape):
        return _WRONG_SIZE
    if mnemonic in ("call", "jmp") and shape == "far i" and ":" in statement.operands[0].value:
        return _WRONG_SIZE
    if version < _FIRST_VERSION_WITH_RIGHT_BYTES and shape == "m,byte i" and mnemonic in keywords.ARITHMETIC:
        return (
            f"NASM {version[0]}.{version[1]:02} would assemble this as a word operation: "
            "write `byte` before the bracket, or install NASM 3.02"
        )
    return None


@lru_cache(maxsize=1 << 13)
def _shape(statement: Statement) -> str:
    """Return the kinds of an instruction's operands, such as `r16,cl`, `word m` for memory, or `i` for a constant.

    Return "" for a line that the versions cannot disagree on, which most are.
    """
    if statement.mnemonic not in keywords.INSTRUCTIONS or _NOTABLE.isdisjoint([one.key for one in statement.tokens]):
        return ""
    return ",".join(map(_kind, statement.operands))


def _kind(operand: Operand) -> str:
    register = operand.register
    if register in ("cl", "cx", "ecx"):
        return register
    if register:
        return "sreg" if register in keywords.SEGMENT_REGISTERS else f"r{8 * keywords.REGISTER_SIZES[register]}"
    return " ".join([*(word for word in operand.qualifiers if word != "strict"), "m" if operand.is_memory else "i"])


def _has_macro_outside_brackets(statement: Statement, macros: set[str]) -> bool:
    is_inside = False
    for token in statement.tokens:
        is_inside = token.text == "[" or (is_inside and token.text != "]")
        if not is_inside and token.is_name and (token.text.startswith("%") or token.key in macros):
            return True
    return False


def _respelled(statement: Statement, macros: set[str]) -> str:
    """Return an instruction's text in words that every version reads alike."""
    mnemonic, shape = statement.mnemonic, _shape(statement)
    uses_macro = mnemonic in ("movzx", "movsx", "lea") and _has_macro_outside_brackets(statement, macros)
    qualifiers = [operand.qualifiers for operand in statement.operands]
    values = [_with_segment_inside(operand) for operand in statement.operands]
    if shape in ("m,byte i", "m,word i", "m,dword i") and mnemonic in _WITH_CONSTANT:
        # With no size on the memory, 3.01 makes `add [x], byte 1` a word operation, and 3.02 refuses a later label.
        if values[0].startswith("["):
            qualifiers[0] = qualifiers[1][-1:]
    elif mnemonic in ("movzx", "movsx") and shape in ("r16,m", "cx,m") and not uses_macro:  # 3 wants the size
        qualifiers[1] = ["byte"]
    elif mnemonic in _JUMPS - {"call"} and shape in ("near i", "word i", "dword i") and ":" not in values[0]:
        if "strict" not in qualifiers[0]:  # 3 shortens it, which moves the entries of a table of jumps
            qualifiers[0].insert(0, "strict")
    elif mnemonic in keywords.SHIFTS and shape.endswith(",byte i") and values[1] == "1":
        qualifiers[1] = ["strict", "byte"]  # 3 drops the count's byte, which a program may patch
    elif mnemonic == "lea" and len(values) == 2 and not uses_macro:  # 2.14 wants brackets, and no size
        address = statement.operands[1]
        if address.is_memory:
            qualifiers[1] = []
        elif address.tokens and not any(
            token.key in (":", "offset", *keywords.REGISTER_SIZES) for token in address.tokens
        ):
            qualifiers[1], values[1] = [], f"[{values[1]}]"

    return statement.replaced(
        (operand, " ".join(["", *words, value]))
        for operand, words, value in zip(statement.operands, qualifiers, values, strict=True)
        if (words, value) != (operand.qualifiers, operand.value)
    )


def _with_segment_inside(operand: Operand) -> str:
    """Return an operand's value, with `es:[di]` turned into `[es:di]`, which works everywhere."""
    match [token.key for token in operand.value_tokens[:4]]:
        case [segment, ":", "[", first] if segment in keywords.SEGMENT_REGISTERS:
            if first not in ("byte", "word", "dword", "nosplit"):
                return f"[{segment}:{operand.value.partition('[')[2]}"
    return operand.value


def renamings(source: Source) -> dict[str, str]:
    """Return a new name for each of a source's names that some NASM reserves. A macro's name can stay."""
    macros = {symbol.name.lower() for symbol in source.parsed.symbols if symbol.line.statement.mnemonic.startswith("%")}
    renamed = {}
    for name in source.words:
        if parts := _NAME.fullmatch(name):
            owner = parts["owner"].lower()
            if (owner in _LATER_INSTRUCTIONS or _LATER_FAMILIES.fullmatch(owner)) and owner not in macros:
                renamed[name] = parts["owner"] + keywords.RENAMED + parts["rest"]
    return renamed
