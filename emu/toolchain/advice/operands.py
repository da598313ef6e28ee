"""Advice on instructions whose operands the processor has no form for, such as `mov ax, bl` and `mul 10`."""

from collections.abc import Container

from emu.syntax.keywords import (
    ADDRESS_LOADS,
    BRANCHES,
    LOOPS,
    MULTIPLY_AND_DIVIDE,
    NEEDS_SIZE,
    SAME_SIZES,
    SEGMENT_REGISTERS,
    SHIFTS,
    SIZE_NAMES,
)
from emu.syntax.statement import Operand
from emu.syntax.symbols import SymbolKind
from emu.toolchain.advice.addressing import flat_address
from emu.toolchain.advice.patterns import rule
from emu.toolchain.advice.vocabulary import OPERAND_COUNTS
from emu.toolchain.advice.wrong_line import Explanation, Rule, WrongLine, is_constant, with_value
from emu.toolchain.lint import plain_numbers


def _bracketed(operand: Operand) -> str:
    return with_value(operand, f"[{operand.value}]")


def _declared_size(line: WrongLine, operand: Operand) -> int | None:
    variable = line.variable_in(operand)
    return variable.item_size if variable and variable.item_size in SIZE_NAMES else None


def _low_byte(register: str) -> str:
    """Return AL for AX, and so on, or "" for a register that has no halves."""
    return f"{register[-2]}l" if register.endswith("x") else ""


def _port(line: WrongLine) -> Explanation | None:
    """Explain an `in` or `out` whose data is not in AL or AX, or whose port is neither a byte nor in DX."""
    port, data = line.operands[::-1] if line.mnemonic == "in" else line.operands
    if data.register not in ("al", "ax", "eax"):
        example = "in al, dx" if line.mnemonic == "in" else "out dx, al"
        return Explanation(f"`{line.verb}` moves its data only through AL or AX, as in `{example}`", culprit=data)
    if port.register != "dx" and (not is_constant(port) or (line.value_of(port) or 0) > 0xFF):
        fix = line.with_operand(port, "dx", f"mov dx, {port.text}")
        return Explanation("a port is a constant up to 255, or is in DX", (fix,), port)
    return None


def _fixed_kind(line: WrongLine) -> Explanation | None:
    """Explain the instructions that insist on one kind of operand."""
    mnemonic, operands, verb = line.mnemonic, line.operands, line.verb
    if mnemonic in ("int", "ret", "retf") and operands and not is_constant(operands[0]):
        example = "21h" if mnemonic == "int" else "4"
        return Explanation(f"`{verb}` takes only a constant, as in `{verb} {example}`", culprit=operands[0])
    if mnemonic in ADDRESS_LOADS and (not operands[0].register or operands[0].size == 1):
        return Explanation(f"`{verb}` loads an address into a 16-bit register, as in `{verb} si, [bx]`")
    if mnemonic in ADDRESS_LOADS and not operands[1].is_memory:
        fix = line.written(operands[0], _bracketed(operands[1]))
        return Explanation(f"`{verb}` takes an address in brackets", (fix,))
    if mnemonic in ("movzx", "movsx") and (is_constant(operands[1]) or operands[0].size == operands[1].size):
        return Explanation(f"`{verb}` widens a smaller register or variable", (line.written(*operands, verb="mov"),))
    return None


def _shift_count(line: WrongLine) -> Explanation | None:
    """Explain a shift whose count is not in CL."""
    target, count = line.operands
    if is_constant(count) or count.register == "cl":
        return None
    cause = "the count of a shift is a constant, or is in CL"
    if target.register in ("cl", "cx", "ecx"):
        return Explanation(f"{cause}, so the value must be in another register")
    if count.register in ("cx", "ecx"):
        return Explanation(cause, (line.written(target, "cl"),))
    value = _low_byte(count.register) or count.value
    load = f"mov {'cx' if value in ('si', 'di', 'bp') else 'cl'}, {value}"
    return Explanation(cause, (line.written(target, "cl", before=[load]),), count)


def _constant_for_a_place(line: WrongLine) -> Explanation | None:
    """Explain a constant where a register or memory must stand, as in `mul 10` and `cmp 5, ax`."""
    mnemonic, operands, verb = line.mnemonic, line.operands, line.verb
    first = operands[1] if mnemonic == "xchg" and not is_constant(operands[0]) else operands[0]
    if not is_constant(first):
        return None
    if line.is_nasm and line.variable_in(first):
        cause = f"`{first.value}` alone is the variable's address, a constant, and its contents need brackets"
        return Explanation(cause, (line.with_operand(first, _bracketed(first)),), first)
    if line.is_nasm and not all(map(line.is_known, first.names)):
        return None
    if mnemonic in MULTIPLY_AND_DIVIDE and len(operands) == 1:
        spare = line.spare_among("bx", "cx", "si", "di") or "bx"
        effect = "multiplies AX into DX:AX" if "mul" in mnemonic else "divides DX:AX, so set DX first"
        cause = f"`{verb}` cannot take a constant: put it in a spare register ({spare.upper()} {effect})"
        return Explanation(cause, (line.written(spare, before=[f"mov {spare}, {first.text}"]),), first)
    if mnemonic in ("cmp", "test") and not is_constant(operands[1]):
        cause = "a constant can only be the second operand"
        if mnemonic == "cmp":
            cause += ": swap them, and turn the jump round too (`jl` for `jg`, `jb` for `ja`)"
        return Explanation(cause, (line.written(operands[1], first),), first)
    if mnemonic in ("cmp", "test"):
        spare = line.spare(2)
        fix = line.written(spare, operands[1], before=[f"mov {spare}, {first.text}"])
        return Explanation(f"`{verb}` cannot take two constants: put the first in a spare register", (fix,), first)
    cause = f"`{first.value}` is a constant, so `{verb}` cannot change it"
    if not line.is_nasm:
        return Explanation(f"{cause}: the destination comes first, and is a register or a variable", culprit=first)
    if mnemonic in SAME_SIZES - {"xchg"} and not is_constant(operands[1]):
        fixes = (line.written(operands[1], first), line.written(_bracketed(first), operands[1]))
        return Explanation(f"{cause}: the destination comes first, and memory needs brackets", fixes, first)
    return Explanation(f"{cause}: it needs a register, or a variable in brackets", culprit=first)


def _segment_register(line: WrongLine) -> Explanation | None:
    """Explain what a segment register cannot do, as in `mov ds, 0B800h` and `add es, 1`."""
    mnemonic, operands = line.mnemonic, line.operands
    segments = [operand for operand in operands if operand.register in SEGMENT_REGISTERS]
    if not segments:
        return None
    segment, spare = segments[0], line.spare(2)
    if mnemonic == "mov":
        if operands[0].register == "cs":
            return Explanation("only a far `jmp`, `call` or `retf` can change CS", culprit=segment)
        if len(segments) == 1 and not is_constant(operands[1]):
            return None
        what = "be copied straight to another" if len(segments) == 2 else "be loaded with a constant"
        fix = line.written(operands[0], spare, before=[f"mov {spare}, {operands[1].text}"])
        return Explanation(f"a segment register cannot {what}: go through a spare general register", (fix,))
    cause = f"`{line.verb}` cannot work on a segment register: go through a spare general register"
    if mnemonic in MULTIPLY_AND_DIVIDE:
        return Explanation(cause, culprit=segment)
    fix = line.with_operand(segment, spare, f"mov {spare}, {segment.text}")
    if mnemonic == "xchg" or (segment is operands[0] and mnemonic not in ("cmp", "test")):
        fix += f"\nmov {segment.text}, {spare}"
    return Explanation(cause, (fix,), segment)


def _byte_on_the_stack(line: WrongLine) -> Explanation | None:
    """Explain `push al`."""
    operand, spare = line.operands[0], line.spare(2)
    if operand.size != 1 or is_constant(operand):
        return None
    if operand.register:
        fix = line.written(f"{operand.register[0]}x")
        return Explanation("only whole 16-bit registers can be pushed and popped", (fix,))
    cause = "the stack holds words, so a byte goes through a spare register"
    if line.mnemonic == "push":
        return Explanation(cause, (line.written(spare, before=[f"movzx {spare}, {operand.text}"]),))
    return Explanation(cause, (f"{line.written(spare)}\nmov {operand.value}, {line.spare(1)}",))


def _through_a_register(line: WrongLine, source: str, size: int) -> str:
    spare = line.spare(size)
    fix = line.written(line.operands[0].value, spare, before=[f"mov {spare}, {source}"])
    return f"{fix}\nmov {source}, {spare}" if line.mnemonic == "xchg" else fix


def _two_in_memory(line: WrongLine) -> Explanation | None:
    """Explain `mov [a], [b]`."""
    if not all(operand.is_memory for operand in line.operands):
        return None
    target, source = line.operands
    if line.is_nasm and (name := source.value.strip("[] ")) in plain_numbers(line.source):
        return Explanation(f"`{name}` is a number, so it takes no brackets", (line.written(target, name),))
    known = target.size or source.size or _declared_size(line, target) or _declared_size(line, source)
    fixes = tuple(_through_a_register(line, source.value, size) for size in ([known] if known else [1, 2]))
    return Explanation("at most one operand can be in memory: go through a spare register", fixes)


def _sizes_differ(line: WrongLine) -> Explanation | None:
    """Explain `mov ax, bl`."""
    target, source = line.operands
    wanted, given = target.size, source.size
    if not wanted or not given or wanted == given:
        return None
    if is_constant(source):
        is_extended = given == 1 and line.mnemonic not in ("mov", "test")
        return None if is_extended else Explanation("the two sizes differ", (line.written(target, source.value),))
    if wanted + given == 6 and SEGMENT_REGISTERS & {target.register, source.register}:
        return None
    if wanted == 1 and target.register and source.register in ("si", "di"):  # these have no halves
        cause = f"`{source.text}` has 16 bits and `{target.text}` has 8; the byte that it points at needs brackets"
        whole = f"{target.text[0]}x"
        return Explanation(cause, (line.written(target, _bracketed(source)), line.written(whole, source)))
    cause = f"the sizes differ: `{target.text}` has {wanted * 8} bits and `{source.text}` has {given * 8}"
    cause += ", and both must be one size"
    fixes = []
    is_widened = wanted > given and line.mnemonic == "mov" and target.register not in {"", *SEGMENT_REGISTERS}
    if is_widened and not line.is_nasm and wanted == 2 and (low := _low_byte(target.register)):
        copy = [] if low == source.register else [f"{line.verb} {low}, {source.text}"]
        fixes.append(line.written(f"{low[0]}h", "0", before=copy))
    elif is_widened and line.is_nasm:
        fixes.append(line.written(target, source, verb="movzx"))
        cause += " (`movzx` widens with zeros, and `movsx` keeps a sign)"
    elif wanted > given and line.mnemonic != "xchg":
        spare = line.spare(wanted)
        fixes.append(line.written(target, spare, before=[f"movzx {spare}, {source.text}"]))
    elif wanted == 1 and (low := _low_byte(source.register)) and low != target.register:
        fixes.append(line.written(target, low))
    if source.is_memory and line.is_nasm:
        fixes.append(line.written(target, source.value))
    elif target.is_memory and line.is_nasm:
        fixes.append(line.written(target.value, source))
    elif wanted == 1 and given == 2 and target.register:
        fixes.append(line.written(f"{target.register[0]}x", source))
    return Explanation(cause, tuple(fixes), source)


def _no_size(line: WrongLine) -> Explanation | None:
    """Explain `inc [count]`, where nothing says whether that is a byte or a word."""
    mnemonic, operands = line.mnemonic, line.operands
    if not operands[0].is_memory or any(operand.size for operand in (operands[:1] if mnemonic in SHIFTS else operands)):
        return None
    target, last = operands[0], operands[-1]
    if mnemonic in SAME_SIZES and line.variable_in(last):
        cause = f"`{last.value}` alone is an address: its contents need brackets, and the address needs `word`"
        contents = _through_a_register(line, f"[{last.value}]", _declared_size(line, last) or 2)
        return Explanation(cause, (contents, line.with_operand(target, f"word {target.value}")), last)
    declared = _declared_size(line, target)
    is_wide = abs(line.value_of(last) or 0) > 0xFF or line.kind_of(last.value) is SymbolKind.LABEL
    sizes = [declared] if declared else [1, 2]
    if is_wide or mnemonic in ("push", "pop"):
        sizes = [4 if declared == 4 else 2]
    fixes = tuple(line.with_operand(target, f"{SIZE_NAMES[size]} {target.value}") for size in sizes)
    cause = "nothing says how large the memory is, so it needs `byte` or `word` before the bracket"
    return Explanation(cause, fixes, target)


def too_large(line: WrongLine) -> Explanation | None:
    """Explain a value that does not fit, which to NASM is often only a warning."""
    operands = line.operands
    is_port = line.mnemonic in ("in", "out") and len(operands) == 2
    if found := (_port(line) if is_port else None) or flat_address(line):
        return found
    if line.mnemonic == "db" and any(abs(line.value_of(operand) or 0) > 0xFF for operand in operands):
        return Explanation("a byte holds up to 255, and a word up to 65,535", (line.written(*operands, verb="dw"),))
    if line.mnemonic not in SAME_SIZES or len(operands) != 2 or not is_constant(operands[1]):
        return None
    target, source = operands
    if target.size == 1 and target.register and line.variable_in(source):
        cause = f"`{source.value}` alone is the variable's 16-bit address, and its contents need brackets"
        return Explanation(cause, (line.written(target, _bracketed(source)),), source)
    if target.size and source.value.startswith(("'", '"')):
        cause = "a string does not fit in an operand: declare it with `db`, and load its address"
        return Explanation(cause, culprit=source)
    if target.size and abs(line.value_of(source) or 0) >= 256**target.size:
        cause = f"`{target.text}` has {target.size * 8} bits, which hold up to {256**target.size - 1:,}"
        return Explanation(f"{cause}: use a larger operand", culprit=source)
    return None


# Each rule, with the instructions that it is for. The first table's rules know MASM's spelling too.
_SHARED_RULES: dict[Rule, Container[str]] = {
    _port: ("in", "out"),
    _constant_for_a_place: NEEDS_SIZE | {"pop"},
    _segment_register: OPERAND_COUNTS.keys() - {"push", "pop"},
    _shift_count: SHIFTS,
    _byte_on_the_stack: ("push", "pop"),
    _two_in_memory: SAME_SIZES,
    _sizes_differ: SAME_SIZES,
}
_NASM_RULES: dict[Rule, Container[str]] = {
    rule("... {verb} [ {symbol} ]", "a label to jump to takes no brackets", "{verb} {symbol}"): BRANCHES | LOOPS,
    rule("... {verb} {place}", "`{verb}` takes only a label: test {place} with `cmp` on the line before"): BRANCHES,
    rule("... {verb} {place}", "`{verb}` always counts in CX, and its operand is the label to go to"): LOOPS,
    _fixed_kind: OPERAND_COUNTS,
    **_SHARED_RULES,
    _no_size: NEEDS_SIZE | {"push", "pop"},
}


def rules_for(line: WrongLine) -> list[Rule]:
    """Return the rules for an instruction that has the right number of operands."""
    rules = _NASM_RULES if line.is_nasm else _SHARED_RULES
    return [one for one, mnemonics in rules.items() if line.mnemonic in mnemonics]
