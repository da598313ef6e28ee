"""The words that the assemblers know, in lower case, as far as a 16-bit course goes."""


def word_set(text: str) -> frozenset[str]:
    """Return the words of a text, which is an easier way to write a long set."""
    return frozenset(text.split())


REGISTER_SIZES = {
    **dict.fromkeys(("al", "bl", "cl", "dl", "ah", "bh", "ch", "dh"), 1),
    **dict.fromkeys(("ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "cs", "ds", "es", "ss", "fs", "gs"), 2),
    **dict.fromkeys(("eax", "ebx", "ecx", "edx", "esi", "edi", "ebp", "esp"), 4),
}
SEGMENT_REGISTERS = word_set("cs ds es ss fs gs")
SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "tword": 10}
SIZE_NAMES = {1: "byte", 2: "word", 4: "dword"}  # the sizes that a register may have
QUALIFIERS = word_set("strict short near far tbyte ptr").union(SIZES)

# The size of the items of each directive that defines data or reserves room for it
DEFINE_SIZES = {"db": 1, "dw": 2, "dd": 4, "dq": 8, "dt": 10}
DIRECTIVE_FOR_SIZE = {size: name for name, size in DEFINE_SIZES.items()}
RESERVE_SIZES = {"resb": 1, "resw": 2, "resd": 4, "resq": 8, "rest": 10}
DATA_SIZES = DEFINE_SIZES | RESERVE_SIZES
DATA_DIRECTIVES = word_set("incbin istruc at iend").union(DATA_SIZES)

_CONDITIONS = word_set("o no b c nae nb nc ae e z ne nz be na a nbe s ns p pe np po l nge ge nl le ng g nle")
BRANCHES = frozenset(f"j{condition}" for condition in _CONDITIONS)
CONDITIONAL_SETS = frozenset(f"set{condition}" for condition in _CONDITIONS)
CONDITIONAL_MOVES = frozenset(f"cmov{condition}" for condition in _CONDITIONS)
LOOPS = word_set("loop loope loopz loopne loopnz jcxz jecxz")
JUMPS = BRANCHES | LOOPS | {"jmp", "call"}
SHIFTS = word_set("shl shr sal sar rol ror rcl rcr")
MULTIPLY_AND_DIVIDE = word_set("mul imul div idiv")
UNARY = word_set("inc dec neg not") | MULTIPLY_AND_DIVIDE
ARITHMETIC = word_set("add adc sub sbb and or xor cmp")
SAME_SIZES = ARITHMETIC | {"mov", "test", "xchg"}  # their two operands have one size
NEEDS_SIZE = SAME_SIZES | UNARY | SHIFTS  # their first operand is a register, or memory whose size must be known
ADDRESS_LOADS = word_set("lea lds les lss lfs lgs")
STRING_STEMS = word_set("movs cmps scas lods stos ins outs")
STRING_INSTRUCTIONS = frozenset(stem + size for stem in STRING_STEMS for size in "bwd")
PREFIXES = word_set("rep repe repz repne repnz lock")
FPU_INSTRUCTIONS = word_set(
    """f2xm1 fabs fadd faddp fbld fbstp fchs fclex fcom fcomp fcompp fcos fdecstp fdiv fdivp fdivr fdivrp ffree fiadd
    ficom ficomp fidiv fidivr fild fimul fincstp finit fist fistp fisttp fisub fisubr fld fld1 fldcw fldenv fldl2e
    fldl2t fldlg2 fldln2 fldpi fldz fmul fmulp fnclex fninit fnop fnsave fnstcw fnstenv fnstsw fpatan fprem fprem1 fptan
    frndint frstor fsave fscale fsin fsincos fsqrt fst fstcw fstenv fstp fstsw fsub fsubp fsubr fsubrp ftst fucom
    fucomp fucompp fwait fxam fxch fxtract fyl2x fyl2xp1"""
)
INSTRUCTIONS = word_set(
    """aaa aad aam aas adc add and arpl bound bsf bsr bswap bt btc btr bts cbw cdq clc cld cli clts cmc cmp cmpxchg
    cmpxchg8b cpuid cwd cwde daa das dec div enter hlt idiv imul in inc int int3 into invlpg iret iretd lahf lar lds lea
    leave les lfs lgdt lgs lidt lldt lmsw lsl lss ltr mov movsx movzx mul neg nop not or out pause pop popa popad popf
    popfd push pusha pushad pushf pushfd rdtsc ret retf retn sahf salc sbb sgdt shld shrd sidt sldt smsw stc std sti str
    sub test verr verw wait xadd xchg xlat xlatb xor"""
).union(JUMPS, CONDITIONAL_SETS, CONDITIONAL_MOVES, SHIFTS, STRING_INSTRUCTIONS, FPU_INSTRUCTIONS)

NASM_DIRECTIVES = DATA_DIRECTIVES | word_set(
    "equ times org bits use16 use32 cpu section segment global extern common group align alignb struc endstruc absolute"
)
NASM_OPERATORS = QUALIFIERS - {"tbyte", "ptr"} | word_set("seg wrt nosplit abs rel to dup $ $$ ?")
NASM_WORDS = INSTRUCTIONS | PREFIXES | NASM_DIRECTIVES  # those that can be a line's operation

# NASM gets a name with this suffix if it might be one of its own words. The suffix is taken off whatever comes back.
RENAMED = "@reserved"

# MASM's words, which are TASM's and emu8086's too

MASM_TYPES = {
    "byte": 1,
    "sbyte": 1,
    "word": 2,
    "sword": 2,
    "dword": 4,
    "sdword": 4,
    "real4": 4,
    "qword": 8,
    "real8": 8,
    "tbyte": 10,
}
MASM_DATA_SIZES = DEFINE_SIZES | MASM_TYPES
MASM_INSTRUCTIONS = INSTRUCTIONS | STRING_STEMS | PREFIXES
# Those that a name stands before, with no colon
MASM_NAMING_DIRECTIVES = word_set("= equ textequ label proc endp segment ends group struc struct macro endm record")
MASM_SYNONYMS = {
    "struct": "struc",
    "extern": "extrn",
    "model": ".model",  # these are from TASM's IDEAL mode
    "stack": ".stack",
    "dataseg": ".data",
    "codeseg": ".code",
    "startupcode": ".startup",
    "exitcode": ".exit",
}
MASM_DIRECTIVES = word_set(
    """.model .stack .data .data? .const .fardata .fardata? .code .startup .exit assume org even align public extrn end
    include comment option local exitm rept repeat irp irpc for forc if ife ifdef ifndef ifb ifnb ifidn ifidni ifdif
    ifdifi else elseif endif ideal
    name title subtitle subttl page .list .nolist .xlist .lall .sall .xall dosseg .dosseg jumps locals .8086 .8087 .186
    .286 .286c .286p .287 .386 .386p .387 .486 .486p .586 .686 p186 p286 p386 p486"""
).union(MASM_NAMING_DIRECTIVES - {"record"}, MASM_DATA_SIZES, MASM_SYNONYMS)
MASM_UNSUPPORTED = word_set(
    """.if .else .elseif .endif .while .endw .repeat .until .untilcxz .break .continue .radix invoke proto typedef union
    record while goto purge includelib externdef comm arg uses"""
)
MASM_WORDS = MASM_INSTRUCTIONS | MASM_DIRECTIVES  # those that can be a line's operation
MASM_OPERATORS = word_set(
    "offset seg ptr dup short near far type length lengthof size sizeof this high low mod shl shr and or xor not "
    "eq ne lt le gt ge $ ? @data @code"
).union(MASM_TYPES)
EMU8086_MACROS = word_set(
    """putc print printn gotoxy cursoron cursoroff define_print_string define_pthis define_get_string define_scan_num
    define_print_num define_print_num_uns define_clear_screen"""
)
