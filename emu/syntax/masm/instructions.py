"""Translates MASM's instructions to NASM's, with the brackets, sizes and segment overrides that MASM implies."""

from collections.abc import Callable
from dataclasses import replace

from emu.syntax import keywords
from emu.syntax.keywords import NEEDS_SIZE, SAME_SIZES
from emu.syntax.lexer import Dialect
from emu.syntax.masm.data import immediate
from emu.syntax.masm.names import DGROUP, MasmError, Segment
from emu.syntax.masm.operand_values import Evaluator, Value
from emu.syntax.statement import Operand, Statement

_SIZE_WORDS = {size: word for word, size in keywords.SIZES.items()}
_STRING_SUFFIXES = {1: "b", 2: "w", 4: "d"}
_TAKES_NO_SIZE = keywords.ADDRESS_LOADS | keywords.word_set(
    "bound lgdt lidt sgdt sidt fsave fnsave frstor fldenv fstenv fnstenv fbld fbstp"
)
_ADDRESS_REGISTERS = [["bx"], ["bp"], ["si"], ["di"], ["bx", "si"], ["bx", "di"], ["bp", "si"], ["bp", "di"]]


class InstructionTranslator:
    """Translates one instruction at a time, with the segment overrides that the present ASSUME calls for."""

    def __init__(self, evaluator: Evaluator, dialect: Dialect, warn: Callable[[str, str], None]) -> None:
        self._evaluator, self._warn = evaluator, warn
        self._is_emu8086 = dialect is Dialect.EMU8086
        self.brackets_mean_memory = self._is_emu8086  # in MASM, `[5]` is only the number 5
        self.has_386 = False  # a directive such as `.386` has allowed operands of 32 bits
        self.assumed: dict[str, str] = {}  # the segment or group that ASSUME says each segment register holds

    def translate(self, statement: Statement) -> list[str]:
        """Return the NASM lines for an instruction, without its label."""
        mnemonic, operands = statement.mnemonic, statement.operands
        if len(operands) == 3 and not operands[-1].tokens:  # emu8086 allows a comma after the second
            operands = operands[:-1]
        if not all(operand.tokens for operand in operands):
            raise MasmError("an operand is missing", "is there a comma too many?")
        values = [self._value(mnemonic, operand) for operand in operands]
        if mnemonic in NEEDS_SIZE or mnemonic in ("push", "pop"):
            values = self._as_an_8086_has_them(values)
        if mnemonic in keywords.JUMPS and len(values) == 1:
            lines = self._jump(mnemonic, values[0])
        elif values and (mnemonic.startswith("xlat") or mnemonic.rstrip("bwd") in keywords.STRING_STEMS):
            lines = [self._string_instruction(mnemonic, values)]
        elif mnemonic == "int" and [value.number for value in values] == [3]:
            lines = ["int3"]
        else:
            procedure = self._evaluator.procedure
            if mnemonic == "ret" and procedure and procedure.is_far:
                mnemonic = "retf"
            mnemonic = {"retn": "ret", "xlat": "xlatb"}.get(mnemonic, mnemonic)
            lines = [f"{mnemonic} {', '.join(self._operands(statement, values))}".strip()]
        prefixes = [token.key for token in statement.prefixes]
        return [*lines[:-1], " ".join([*prefixes, lines[-1]])]

    def _value(self, mnemonic: str, operand: Operand) -> Value:
        tokens = operand.tokens
        if mnemonic in keywords.FPU_INSTRUCTIONS and tokens[0].key == "st":
            return Value(register=f"st{self._evaluator.constant(tokens[1:]) % 8 if tokens[1:] else 0}")
        if mnemonic in keywords.JUMPS and len(tokens) == 2 and tokens[1].text == ":":  # emu8086 allows `jmp done:`
            tokens = tokens[:1]
        value = self._evaluator.evaluate(tokens)
        # emu8086 also takes `table+si` and `byte ptr (di+1)`.
        needs_no_brackets = self._is_emu8086 and (value.is_variable or tokens[-1].text == ")")
        if value.index and not (value.is_bracketed or value.override or needs_no_brackets):
            raise MasmError("registers can be added only inside brackets", "do the arithmetic with instructions")
        if value.is_bracketed and not self._is_memory(value) and mnemonic not in ("lea", "in", "out"):
            message = f"MASM takes `{operand.text}` for a plain number, where emu8086 would read memory"
            self._warn(message, f"for memory, write `ds:{operand.value}`, or pass --dialect emu8086")
        return value

    def _as_an_8086_has_them(self, values: list[Value]) -> list[Value]:
        """Return the operands with each DD variable taken for its low word, as in emu8086, unless this is 386 code."""
        if self.has_386 or any(value.size == 4 and (value.register or value.is_cast) for value in values):
            return values
        return [replace(value, size=2) if value.size == 4 else value for value in values]

    def _is_memory(self, value: Value) -> bool:
        if value.is_variable or value.index or value.override:
            return True
        return value.is_bracketed and (self.brackets_mean_memory or bool(value.distance))

    # Operands

    def _operands(self, statement: Statement, values: list[Value]) -> list[str]:
        mnemonic = statement.mnemonic
        if mnemonic == "lea" and len(values) == 2 and not values[1].register and not values[1].is_segment:
            return [values[0].register or "0", self._address(replace(values[1], segment=None, override=""))]
        size = self._operation_size(statement, values)
        texts = []
        for value in values:
            if value.register:
                texts.append(value.register)
            elif self._is_memory(value):
                texts.append(f"{_size_word(mnemonic, value, size, values)} {self._address(value)}".strip())
            elif value.is_segment and self._evaluator.origin is not None:
                texts.append("cs")  # a .com program has only the one segment
            else:
                texts.append(immediate(value, size if mnemonic in SAME_SIZES else 0, self._evaluator))
        return texts

    def _operation_size(self, statement: Statement, values: list[Value]) -> int:
        """Return the size that an instruction works on, after checking that its operands agree on it."""
        mnemonic = statement.mnemonic
        if mnemonic not in NEEDS_SIZE or not values:
            return 0
        places = [value for value in values if value.register or self._is_memory(value)]
        if mnemonic in SAME_SIZES and len(places) == 2 and bool(places[0].register) != bool(places[1].register):
            return self._register_size(statement, places)
        if values[0] not in places:
            return 0
        size = values[0].size or (values[-1].size if mnemonic in SAME_SIZES and values[-1].is_cast else 0)
        if size or len(places) > 1 + (mnemonic in keywords.SHIFTS):
            return size
        operand = statement.operands[0].text
        hint = f"write `BYTE PTR {operand}` or `WORD PTR {operand}`"
        has_constant = mnemonic in SAME_SIZES and len(values) == 2
        last = values[-1]
        if has_constant and (last.is_address or last.is_segment or not -128 <= (last.number or 0) <= 255):
            return 2
        if has_constant and last.number is None:
            raise MasmError(f"nothing gives the size of `{operand}`", hint)
        if not (has_constant and self._is_emu8086):
            self._warn(f"nothing gives the size of `{operand}`, so it is taken for a byte, as in emu8086", hint)
        return 1

    def _register_size(self, statement: Statement, places: list[Value]) -> int:
        """Return the size of an instruction between a register and memory, or raise MasmError if the two differ."""
        at = 1 if places[0].register else 0
        register, memory = places[1 - at], places[at]
        is_untyped = memory.is_bracketed and not memory.is_cast  # brackets are enough for emu8086
        if memory.size in (0, register.size) or is_untyped:
            return register.size
        operand = statement.operands[at]
        fixes = [f"{_SIZE_WORDS[register.size].upper()} PTR {operand.value}"]
        hint = f"use a register of its size, or write `{fixes[0]}`"
        if at == 1 and statement.mnemonic == "mov" and register.size == 2 and not memory.is_cast:
            fixes.insert(0, f"OFFSET {operand.text}")
            hint = f"for its address write `{fixes[0]}`; for its value, {hint}"
        sizes = f"`{operand.text}` has {8 * memory.size} bits, and {register.register.upper()} has {8 * register.size}"
        raise MasmError(sizes, hint, operand, *fixes)

    def _address(self, value: Value) -> str:
        """Return NASM's text for a place in memory, in its brackets."""
        is_16_bit = any(len(register) == 2 for register in value.index)
        if is_16_bit and sorted(value.index) not in _ADDRESS_REGISTERS:
            hint = "an address can have BX or BP, SI or DI, and a number: copy the value to one of those"
            raise MasmError(f"{' + '.join(value.index).upper()} cannot be used in an address", hint)
        parts = [value.text] if value.is_address else []
        parts += [*value.index, *([value.text] if value.text and not value.is_address else [])]
        override = self._override(value)
        return f"[{override}{':' if override else ''}{' + '.join(parts)}]".replace("+ -", "- ")

    def _override(self, value: Value) -> str:
        """Return the segment register that must be named for an address, if the CPU's own choice will not do."""
        default = "ss" if {"bp", "ebp", "esp"}.intersection(value.index) else "ds"
        if value.override:
            return "" if value.override == default else value.override
        if not value.segment:
            return ""
        frame, is_linked = self.frame_of(value.segment), self._evaluator.origin is None
        registers = () if self._is_emu8086 else (default, "ss", "ds", "es", "fs", "gs")  # emu8086 ignores ASSUME
        holders = [register for register in registers if self.assumed.get(register) == frame]
        if not holders and value.segment is self._evaluator.segment and (is_linked or not self._is_emu8086):
            return "cs"
        return holders[0] if holders and holders[0] != default else ""

    def frame_of(self, segment: Segment) -> str:
        """Return the name of what a segment register must hold to reach a segment. A flat program has only one."""
        return segment.frame if self._evaluator.origin is None else DGROUP

    # Instructions with rules of their own

    def _jump(self, mnemonic: str, target: Value) -> list[str]:
        """Translate a jump or a call, which MASM makes far or indirect by the type of its target."""
        if target.register:
            return [f"{mnemonic} {target.register}"]
        if target.is_variable or target.index or (self._is_memory(target) and not target.distance):
            is_far = target.size == 4 or (target.is_cast and target.distance == "far")
            return [f"{mnemonic} {'far ' if is_far else ''}{self._address(target)}"]
        if target.distance == "far" and target.is_address and mnemonic in ("call", "jmp"):
            is_here = target.segment is self._evaluator.segment
            if self._evaluator.origin is not None or (is_here and mnemonic == "jmp" and not target.is_cast):
                return ["push cs", f"call {target.text}"] if mnemonic == "call" else [f"jmp {target.text}"]
            return [f"{mnemonic} far {target.text}"]
        if target.segment and target.segment is not self._evaluator.segment and self._evaluator.origin is None:
            hint = "declare its PROC as FAR, or move it into this segment"
            raise MasmError(f"that label is in another segment, {target.segment.name}", hint)
        stays_long = target.is_cast and target.distance == "near" and mnemonic == "jmp"
        return [f"{mnemonic} {'strict near ' if stays_long else ''}{target.text}"]

    def _string_instruction(self, mnemonic: str, values: list[Value]) -> str:
        """Translate a string instruction such as `lods text`, whose operands give only a size and a segment."""
        places = [value for value in values if not value.register]
        if mnemonic.startswith("xlat"):
            mnemonic = "xlatb"
        elif mnemonic in keywords.STRING_STEMS:
            sizes = [value.size for value in values if value.register != "dx" and value.size in _STRING_SUFFIXES]
            if not sizes:
                raise MasmError("nothing gives the size", f"write {mnemonic.upper()}B or {mnemonic.upper()}W")
            mnemonic += _STRING_SUFFIXES[sizes[0]]
        if not places or mnemonic[:-1] in ("stos", "scas", "ins"):
            return mnemonic
        return f"{self._override(places[0 if mnemonic.startswith('cmps') else -1])} {mnemonic}".strip()


def _size_word(mnemonic: str, memory: Value, operation_size: int, operands: list[Value]) -> str:
    """Return the `byte` or `word` that NASM needs before an operand in memory, if any."""
    if mnemonic in _TAKES_NO_SIZE or (mnemonic in SAME_SIZES and any(one.register for one in operands)):
        return ""
    if mnemonic in ("push", "pop"):
        return _SIZE_WORDS.get(memory.size or 2, "")
    return _SIZE_WORDS.get(operation_size or memory.size, "")
