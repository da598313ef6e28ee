"""The tables of words that only the advice needs, such as how many operands each instruction takes."""

from emu.syntax import keywords
from emu.syntax.keywords import word_set

GENERAL_REGISTERS = keywords.REGISTER_SIZES.keys() - keywords.SEGMENT_REGISTERS
OPERATIONS = keywords.NASM_WORDS | word_set("do dy dz reso resy resz")
# Words that cannot be names, even with a colon
RESERVED = (keywords.NASM_OPERATORS - {"dup", "?", "$", "$$"}) | keywords.PREFIXES.union(
    word_set("times wait long oword yword zword asp osp a16 a32 a64 o16 o32 o64 bnd nobnd")
)
# Words that NASM takes for a directive at the start of a line, even with a colon
LINE_STARTERS = word_set(
    """org bits cpu section segment global extern common align alignb struc endstruc absolute incbin istruc at iend
    default float static"""
)

# The numbers of operands of the instructions that a course uses. The others get no advice, and are never suggested.
OPERAND_COUNTS = {
    **dict.fromkeys(keywords.STRING_INSTRUCTIONS | word_set("hlt nop into int3 iret lahf sahf leave xlatb"), (0,)),
    **dict.fromkeys(word_set("aaa aas daa das cbw cwd cwde cdq clc cld cli cmc stc std sti"), (0,)),
    **dict.fromkeys(word_set("pusha popa pushf popf pushad popad pushfd popfd"), (0,)),
    **dict.fromkeys(word_set("ret retf retn aam aad xlat"), (0, 1)),
    **dict.fromkeys(keywords.JUMPS | keywords.CONDITIONAL_SETS | keywords.UNARY | {"push", "pop", "int"}, (1,)),
    **dict.fromkeys(keywords.SAME_SIZES | keywords.SHIFTS | keywords.ADDRESS_LOADS, (2,)),
    **dict.fromkeys(word_set("in out movzx movsx bt bts btr btc bsf bsr enter bound"), (2,)),
    **dict.fromkeys(("shld", "shrd"), (3,)),
    "imul": (1, 2, 3),
}

# Instructions that people expect, and what does their work
LACKING = {
    **dict.fromkeys(("mod", "rem"), "`div` leaves the remainder in AH or DX"),
    "shift": "`shl` shifts left, and `shr` right",
    "rotate": "`rol` rotates left, and `ror` right",
    **dict.fromkeys(("clr", "clear"), "move 0 into it"),
    "exit": "a program ends with `mov ax, 4C00h` and `int 21h`",
}
# What people write from another processor's habits, or by spelling a word out
SYNONYMS = {
    "move": "mov",
    "jump": "jmp",
    "goto": "jmp",
    "return": "ret",
    "compare": "cmp",
    "comp": "cmp",
    "jeq": "je",
    "jneq": "jne",
    "jlt": "jl",
    "jgt": "jg",
    "mult": "mul",
    "swap": "xchg",
    "halt": "hlt",
    "pushall": "pusha",
    "popall": "popa",
    "extrn": "extern",
    "public": "global",
}
