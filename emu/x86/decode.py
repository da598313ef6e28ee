"""Decodes machine code into `Instruction` values.

It knows the integer instructions up to the 486. Those of the FPU and later ones have the mnemonic UNKNOWN. Capstone
is not used for this, since it is slow to load, and wrong in 16-bit mode about what some instructions read.
"""

from functools import lru_cache
from typing import NamedTuple

from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.registers import SEGMENTS, Registers

LONGEST_INSTRUCTION = 15  # bytes
UNKNOWN = "unknown"
SYSTEM = "system"  # the mnemonic of all that would leave real mode, or use a debug or model-specific register
OPERAND_SIZE, ADDRESS_SIZE, LOCK, REP, REPNE = 0x66, 0x67, 0xF0, 0xF3, 0xF2  # prefixes
# The few opcodes that the host writes into the guest's code, or looks for there
INT3, INT, RET, HLT = 0xCC, 0xCD, 0xC3, 0xF4
LOOP, NEAR_CALL, NEAR_JUMP, SHORT_JUMP = 0xE2, 0xE8, 0xE9, 0xEB
CONDITIONS = ("o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g")
STRING_MNEMONICS = ("movs", "cmps", "stos", "lods", "scas", "ins", "outs")


class Register(NamedTuple):
    name: str
    size: int


class MemoryOperand(NamedTuple):
    segment: str
    base: str | None
    index_register: str | None
    displacement: int  # signed
    size: int
    scale: int = 1

    @property
    def registers(self) -> tuple[str, ...]:
        """The registers that the offset is made of."""
        return tuple(name for name in (self.base, self.index_register) if name)

    def offset(self, regs: Registers) -> int:
        """Return the operand's offset in its segment, given these registers."""
        base = regs.value_of(self.base) if self.base else 0
        index = regs.value_of(self.index_register) if self.index_register else 0
        return (base + index * self.scale + self.displacement) % SEGMENT_SIZE

    def address(self, regs: Registers) -> int:
        """Return the operand's linear address, given these registers."""
        return linear(regs.value_of(self.segment), self.offset(regs))


class Immediate(NamedTuple):
    value: int  # a relative jump's is the signed distance from the instruction's end
    size: int


Operand = Register | MemoryOperand | Immediate


def operand_value(operand: Operand, regs: Registers, memory: bytearray) -> int:
    """Return what an operand holds, given these registers."""
    if isinstance(operand, MemoryOperand):
        start = operand.address(regs)
        return int.from_bytes(memory[start : start + operand.size], "little")
    return regs.value_of(operand.name) if isinstance(operand, Register) else operand.value


class Encoding(NamedTuple):
    """An instruction's first bytes, which tell apart different encodings of the same mnemonic and operands."""

    prefixes: bytes = b""
    opcode: int = 0  # a two-byte one is 0F00h and up
    modrm: int = 0


class Instruction(NamedTuple):
    address: int
    size: int  # 1 for an UNKNOWN instruction whose size is not known either
    mnemonic: str
    operands: tuple[Operand, ...] = ()
    repeat: bool = False  # it is a string instruction with some `rep`
    width: int = 2  # the bytes of a "word": 4 after an operand-size prefix
    overrides_segment: bool = False
    encoding: Encoding = Encoding()

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def first_register(self) -> str:
        """The name of the first operand if that is a register, or else ""."""
        return self.operands[0].name if self.operands and isinstance(self.operands[0], Register) else ""

    @property
    def memory_operands(self) -> list[MemoryOperand]:
        return [operand for operand in self.operands if isinstance(operand, MemoryOperand)]

    @property
    def constant_loaded(self) -> int | None:
        """The number that it puts in a register, if it is such as `mov cx, 5` or `xor cx, cx`."""
        match self.mnemonic, self.operands:
            case "mov", [Register(), Immediate(value)]:
                return value
            case "xor" | "sub", [first, second] if first == second:
                return 0
        return None


_WORDS = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
_NAMES = {1: ("al", "cl", "dl", "bl", "ah", "ch", "dh", "bh"), 2: _WORDS, 4: tuple(f"e{name}" for name in _WORDS)}
_OVERRIDES = dict(zip(b"\x26\x2e\x36\x3e\x64\x65", SEGMENTS, strict=True))
_PREFIXES = bytes([*_OVERRIDES, OPERAND_SIZE, ADDRESS_SIZE, LOCK, REP, REPNE])
_ESCAPE = 0x0F  # the first byte of a two-byte opcode
_GROUP_7, _RDTSCP_MODRM = 0xF01, 0xF9
_BASES = ("bx", "bx", "bp", "bp", "si", "di", "bp", "bx")
_INDEXES = ("si", "di", "si", "di", None, None, None, None)

_ARITHMETIC = ("add", "or", "adc", "sbb", "and", "sub", "xor", "cmp")
_SHIFTS = ("rol", "ror", "rcl", "rcr", "shl", "shr", "shl", "sar")


def _row(first: int, forms: str) -> dict[int, str | list[str]]:
    return dict(enumerate(forms.split(", "), first))


def _forms() -> dict[int, str | list[str]]:
    """Return each opcode's *form*: its mnemonic and operands. A list is indexed by the ModR/M byte's reg field.

    The operands are mostly in the notation of Intel's opcode map. The capital says where one is: E in the r/m field, M
    there but only memory, G a general and S a segment register in the reg field, Z in the opcode, A the accumulator, I
    an immediate, J a jump's distance, O a bare offset, X and Y the strings at SI and DI. The small letter is its size:
    b 1, w 2, q 8, v 2 or 4, p a far pointer, and s a sign-extended byte. `table` is [BX + AL].
    """
    forms: dict[int, str | list[str]] = {}
    for index, name in enumerate(_ARITHMETIC):
        for offset, operands in enumerate(("Eb Gb", "Ev Gv", "Gb Eb", "Gv Ev", "Ab Ib", "Av Iv")):
            forms[8 * index + offset] = f"{name} {operands}"
    by_register = {0x40: "inc Zv", 0x48: "dec Zv", 0x50: "push Zv", 0x58: "pop Zv", 0x90: "xchg Av Zv"}
    for first, form in (by_register | {0xB0: "mov Zb Ib", 0xB8: "mov Zv Iv"}).items():
        forms |= dict.fromkeys(range(first, first + 8), form)
    for index, condition in enumerate(CONDITIONS):
        forms |= {0x70 + index: f"j{condition} Jb", 0xF80 + index: f"j{condition} Jv"}
        forms[0xF90 + index] = f"set{condition} Eb"
    for opcode, operands in {0x80: "Eb Ib", 0x81: "Ev Iv", 0x82: "Eb Ib", 0x83: "Ev Is"}.items():
        forms[opcode] = [f"{name} {operands}" for name in _ARITHMETIC]
    shifts = {0xC0: "Eb Ib", 0xC1: "Ev Ib", 0xD0: "Eb 1", 0xD1: "Ev 1", 0xD2: "Eb cl", 0xD3: "Ev cl"}
    for opcode, operands in shifts.items():
        forms[opcode] = [f"{name} {operands}" for name in _SHIFTS]
    for opcode, size in {0xF6: "b", 0xF7: "v"}.items():
        unary = [f"{name} E{size}" for name in ("not", "neg", "mul", "imul", "div", "idiv")]
        forms[opcode] = [f"test E{size} I{size}"] * 2 + unary
    forms[0xFE] = ["inc Eb", "dec Eb"]
    forms[0xFF] = ["inc Ev", "dec Ev", "call Ev", "callf Mp", "jmp Ev", "jmpf Mp", "push Ev"]
    forms |= {0x06: "push es", 0x07: "pop es", 0x0E: "push cs", 0x16: "push ss", 0x17: "pop ss", 0x1E: "push ds"}
    forms |= {0x1F: "pop ds", 0x27: "daa", 0x2F: "das", 0x37: "aaa", 0x3F: "aas", 0x60: "pusha", 0x61: "popa"}
    forms |= _row(0x68, "push Iv, imul Gv Ev Iv, push Is, imul Gv Ev Is, ins Yb dx, ins Yv dx, outs dx Xb, outs dx Xv")
    forms |= _row(0x84, "test Eb Gb, test Ev Gv, xchg Eb Gb, xchg Ev Gv, mov Eb Gb, mov Ev Gv, mov Gb Eb, mov Gv Ev")
    forms |= _row(0x8C, "mov Ev Sw, lea Gv Mv, mov Sw Ew, pop Ev, nop")
    forms |= _row(0x98, "cbw, cwd, callf Iv Iw, nop, pushf, popf, sahf, lahf")
    forms |= _row(0xA0, "mov Ab Ob, mov Av Ov, mov Ob Ab, mov Ov Av, movs Yb Xb, movs Yv Xv, cmps Xb Yb, cmps Xv Yv")
    forms |= _row(0xA8, "test Ab Ib, test Av Iv, stos Yb Ab, stos Yv Av, lods Ab Xb, lods Av Xv")
    forms |= _row(0xAE, "scas Ab Yb, scas Av Yv")
    forms |= _row(0xC2, "ret Iw, ret, les Gv Mp, lds Gv Mp, mov Eb Ib, mov Ev Iv, enter Iw Ib, leave, retf Iw, retf")
    forms |= _row(0xCC, "int3, int Ib, into, iret") | {0xD4: "aam Ib", 0xD5: "aad Ib", 0xD7: "xlatb Ab table"}
    forms |= _row(0xE0, "loopne Jb, loope Jb, loop Jb, jcxz Jb, in Ab Ib, in Av Ib, out Ib Ab, out Ib Av")
    forms |= _row(0xE8, "call Jv, jmp Jv, jmpf Iv Iw, jmp Jb, in Ab dx, in Av dx, out dx Ab, out dx Av")
    forms |= _row(0xF4, "hlt, cmc") | _row(0xF8, "clc, stc, cli, sti, cld, std")
    forms |= _row(0xFA0, "push fs, pop fs") | _row(0xFA8, "push gs, pop gs") | {0xFAF: "imul Gv Ev"}
    forms |= _row(0xFB2, "lss Gv Mp") | _row(0xFB4, "lfs Gv Mp, lgs Gv Mp, movzx Gv Eb, movzx Gv Ew")
    forms |= _row(0xFBE, "movsx Gv Eb, movsx Gv Ew")
    return forms | _rare_forms()


def _rare_forms() -> dict[int, str | list[str]]:
    """Return the forms that coursework seldom uses, in the same notation."""
    forms = _row(0xFA3, "bt Ev Gv, shld Ev Gv Ib, shld Ev Gv cl")
    forms |= _row(0xFAB, "bts Ev Gv, shrd Ev Gv Ib, shrd Ev Gv cl")
    forms |= _row(0xFB0, "cmpxchg Eb Gb, cmpxchg Ev Gv") | {0xFB3: "btr Ev Gv", 0xF31: "rdtsc", 0xD6: "salc"}
    forms |= _row(0xFBB, "btc Ev Gv, bsf Gv Ev, bsr Gv Ev") | _row(0xFC0, "xadd Eb Gb, xadd Ev Gv")
    forms[0xFBA] = [""] * 4 + [f"{name} Ev Ib" for name in ("bt", "bts", "btr", "btc")]
    forms[0xFC7] = ["", "cmpxchg8b Mq"]
    forms |= dict.fromkeys(range(0xFC8, 0xFD0), "bswap Zv")
    # The FPU, `bound`, `cmov`, the long `nop` and `cpuid`, of which only the size is known
    forms |= dict.fromkeys([*range(0xD8, 0xE0), 0x62, *range(0xF40, 0xF50), 0xF1F], f"{UNKNOWN} Ev")
    forms[0xFA2] = UNKNOWN
    # A debug register, or a write to a control register; syscall, sysret, wrmsr, rdmsr, sysenter, sysexit, rsm
    forms |= dict.fromkeys([0xF21, 0xF22, 0xF23], f"{SYSTEM} Gv")
    return forms | dict.fromkeys([0xF05, 0xF07, 0xF30, 0xF32, 0xF34, 0xF35, 0xFAA], SYSTEM)


def _group_7_form(modrm: int) -> str:
    """Return the form of opcode 0F 01, which depends on all of the ModR/M byte."""
    operation, is_on_memory = modrm >> 3 & 7, modrm < 0xC0
    if modrm == _RDTSCP_MODRM:
        return "rdtscp"
    system_operations = (3, 6) if is_on_memory else (0, 1, 2, 3, 6)  # lidt; lmsw; monitor, xsetbv and the like
    return f"{SYSTEM if operation in system_operations else UNKNOWN} Ew"


_FORMS = _forms()
_FIXED: dict[str, Operand] = {
    "1": Immediate(1, 1),
    "cl": Register("cl", 1),
    **{name: Register(name, 2) for name in ("dx", *SEGMENTS)},
}


class _UndecodableError(Exception):
    """The bytes are no instruction that we know, or they end too soon."""


class _Decoder:
    """Reads one instruction from the start of some bytes."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._position = len(code) - len(code.lstrip(_PREFIXES))
        prefixes = self._prefixes = code[: self._position]
        self._opcode = 0
        self._modrm: int | None = None
        self._override = next((_OVERRIDES[byte] for byte in reversed(prefixes) if byte in _OVERRIDES), None)
        self._width = 4 if OPERAND_SIZE in prefixes else 2
        self._has_32_bit_addresses = ADDRESS_SIZE in prefixes

    def instruction(self, address: int) -> Instruction:
        try:
            mnemonic, *specifications = self._form().split()
            operands, size = tuple(map(self._operand, specifications)), self._position
        except _UndecodableError:
            mnemonic, operands, size = UNKNOWN, (), 1
        if self._has_32_bit_addresses and mnemonic in (*STRING_MNEMONICS, "xlatb"):
            mnemonic = UNKNOWN
        if mnemonic in (UNKNOWN, SYSTEM):
            operands = ()
        repeat = mnemonic in STRING_MNEMONICS and (REP in self._prefixes or REPNE in self._prefixes)
        encoding = Encoding(self._prefixes, self._opcode, self._modrm or 0)
        return Instruction(address, size, mnemonic, operands, repeat, self._width, bool(self._override), encoding)

    def _form(self) -> str:
        self._opcode = self._take(1)
        if self._opcode == _ESCAPE:
            self._opcode = _ESCAPE << 8 | self._take(1)
        if self._opcode == _GROUP_7:
            return _group_7_form(self._modrm_byte())
        form = _FORMS.get(self._opcode)
        if isinstance(form, list):
            form = form[self._reg_field()] if self._reg_field() < len(form) else None
        if not form:
            raise _UndecodableError
        return form

    def _take(self, size: int, signed: bool = False) -> int:
        start, self._position = self._position, self._position + size
        if self._position > len(self._code):
            raise _UndecodableError
        return int.from_bytes(self._code[start : self._position], "little", signed=signed)

    def _modrm_byte(self) -> int:
        if self._modrm is None:
            self._modrm = self._take(1)
        return self._modrm

    def _reg_field(self) -> int:
        return self._modrm_byte() >> 3 & 7

    def _operand(self, specification: str) -> Operand:
        if specification in _FIXED:
            return _FIXED[specification]
        if specification == "table":
            return MemoryOperand(self._override or "ds", "bx", "al", 0, 1)
        if specification == "Is":
            return Immediate(self._take(1, signed=True) % (1 << 8 * self._width), self._width)
        source = specification[0]
        size = {"b": 1, "w": 2, "q": 8, "v": self._width, "p": self._width + 2}[specification[1]]
        match source:
            case "E" | "M" if self._modrm_byte() < 0xC0:
                return self._memory_32(size) if self._has_32_bit_addresses else self._memory_16(size)
            case "E":
                return Register(_NAMES[size][self._modrm_byte() & 7], size)
            case "G":
                return Register(_NAMES[size][self._reg_field()], size)
            case "Z":
                return Register(_NAMES[size][self._opcode & 7], size)
            case "A":
                return Register(_NAMES[size][0], size)
            case "I" | "J":
                return Immediate(self._take(size, signed=source == "J"), size)
            case "O":
                offset = self._take(4 if self._has_32_bit_addresses else 2, signed=True)
                return MemoryOperand(self._override or "ds", None, None, offset, size)
            case "X":
                return MemoryOperand(self._override or "ds", "si", None, 0, size)
            case "Y":
                return MemoryOperand("es", "di", None, 0, size)
            case "S" if self._reg_field() < len(SEGMENTS):
                return Register(SEGMENTS[self._reg_field()], 2)
        raise _UndecodableError

    def _memory_16(self, size: int) -> MemoryOperand:
        mode, number = self._modrm_byte() >> 6, self._modrm_byte() & 7
        if (mode, number) == (0, 6):  # a bare offset, in place of [bp]
            return MemoryOperand(self._override or "ds", None, None, self._take(2, signed=True), size)
        segment = self._override or ("ss" if _BASES[number] == "bp" else "ds")
        displacement = self._take(mode, signed=True)  # the mode is also its size in bytes
        return MemoryOperand(segment, _BASES[number], _INDEXES[number], displacement, size)

    def _memory_32(self, size: int) -> MemoryOperand:
        mode, names = self._modrm_byte() >> 6, _NAMES[4]
        base: str | None = names[self._modrm_byte() & 7]
        index, scale, displacement_size = None, 1, (0, 1, 4)[mode]
        if base == "esp":  # this means that a SIB byte follows: scale, index and base
            sib = self._take(1)
            base, scale = names[sib & 7], 1 << (sib >> 6)
            index = None if names[sib >> 3 & 7] == "esp" else names[sib >> 3 & 7]
        if base == "ebp" and mode == 0:
            base, displacement_size = None, 4
        segment = self._override or ("ss" if base in ("ebp", "esp") else "ds")
        return MemoryOperand(segment, base, index, self._take(displacement_size, signed=True), size, scale)


@lru_cache(maxsize=16384)
def _decode(code: bytes, address: int) -> Instruction:
    return _Decoder(code).instruction(address)


def decode(memory: bytes | bytearray, address: int) -> Instruction:
    """Return the instruction that starts at `address` in `memory`."""
    return _decode(bytes(memory[address : address + LONGEST_INSTRUCTION]), address)
