"""Recognises a whole source that is written for another assembler or another system, so that it gets one error."""

from collections.abc import Callable, Sequence

from emu.shell import quoted
from emu.syntax.lexer import Token
from emu.syntax.symbols import Problem, SourceLine
from emu.toolchain.source import Source

_TO_DOS = "begin with `org 100h`, print with `int 21h` (AH = 9), and end with `mov ax, 4C00h` and `int 21h`"

_REGISTERS_64 = {"rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rsp", "rbp"}
_GNU_REGISTERS = {f"%{prefix}{letter}x" for prefix in ("", "e") for letter in "abcd"}
_MIPS_REGISTERS = {"$v0"} | {f"${letter}{number}" for letter in "at" for number in range(4)}

Sign = Callable[[Sequence[Token]], bool]  # given a line's tokens, of which there is at least one


def _keys(tokens: Sequence[Token]) -> list[str]:
    return [token.key for token in tokens]


def _interrupt(tokens: Sequence[Token]) -> int | None:
    return tokens[-1].value if _keys(tokens[-2:-1]) == ["int"] else None


def _is_dos(tokens: Sequence[Token]) -> bool:
    return not {"org", "..start"}.isdisjoint(_keys(tokens)) or _interrupt(tokens) in (0x10, 0x16, 0x21)


def _is_linux_call(tokens: Sequence[Token]) -> bool:
    return _interrupt(tokens) == 0x80 or tokens[-1].key == "syscall"


def _is_hosted(tokens: Sequence[Token]) -> bool:
    """Return whether a line needs the C library, or a 64-bit processor."""
    keys = _keys(tokens)
    if keys[0] == "extern":
        return any(key.lstrip("_") in ("printf", "scanf", "puts") for key in keys)
    return ("," in keys and not _REGISTERS_64.isdisjoint(keys)) or ("bits" in keys and "64" in keys)


def _is_windows(tokens: Sequence[Token]) -> bool:
    first, *rest = _keys(tokens)
    if first == "extern":
        return any("exitprocess" in key or "getstdhandle" in key for key in rest)
    return first == "import" and not {"msvcrt.dll", "kernel32.dll", "user32.dll"}.isdisjoint(rest)


def _is_nasm(tokens: Sequence[Token]) -> bool:
    match _keys(tokens):
        case ["[", "org" | "bits", *_] | ["..start", *_]:
            return True
        case ["section", name, *_]:
            return name.startswith(".")
    return tokens[0].key.startswith("%")


def _is_other_processor(tokens: Sequence[Token]) -> bool:
    match _keys(tokens):
        case ["ldr" | "str" | "mov", register, ",", "#" | "=" | "[", *_]:  # Arm
            return register[0] in "rxw" and register[1:].isdecimal()
        case ["mvi" | "lxi", _, ",", *_] | ["lhld" | "lda" | "sta", _]:  # the 8085
            return True
    return not _MIPS_REGISTERS.isdisjoint(_keys(tokens))


def _is_gnu(tokens: Sequence[Token]) -> bool:
    return tokens[0].key in (".globl", ".code16", ".intel_syntax") or not _GNU_REGISTERS.isdisjoint(_keys(tokens))


def _is_windows_masm(tokens: Sequence[Token]) -> bool:
    first, *rest = _keys(tokens)
    if first == "include":
        return any("irvine32" in key or "masm32" in key for key in rest)
    return first in ("model", ".model") and "flat" in rest


def _is_fasm(tokens: Sequence[Token]) -> bool:
    match _keys(tokens):
        case ["format", kind, *_]:
            return kind.startswith(("binary", "mz", "pe", "elf"))
    return tokens[0].key == "macro" and "{" in _keys(tokens)


def _find(source: Source, *signs: Sign) -> SourceLine | None:
    """Return the first line that shows any of the signs."""
    lines = (line for line in source.lines if line.statement.tokens)
    return next((line for line in lines if any(sign(line.statement.tokens) for sign in signs)), None)


def other_system(source: Source) -> Problem | None:
    """Return the error for a NASM source that is meant for Linux or Windows. It may well assemble."""
    words = set(map(str.lower, source.words))
    if line := _find(source, _is_windows):
        kind = "Windows code"
    elif _find(source, _is_dos):
        return None
    elif line := _find(source, _is_linux_call):
        if words.isdisjoint({"eax", "rax", "_start"}):
            return None  # DOS courses hook INT 80h as an exercise
        kind = "Linux code"
    else:
        is_32_bit = not words.isdisjoint({"eax", "ebx", "ecx", "edx"})
        line = _find(source, _is_hosted, lambda tokens: is_32_bit and _keys(tokens) == ["global", "_start"])
        kind = "32-bit or 64-bit code for Linux or the like"
    message = f"this is {kind}, and Mousetrap runs 16-bit DOS programs"
    return Problem(line, message, f"to rewrite it, {_TO_DOS}") if line else None


def other_assembler(source: Source) -> Problem | None:
    """Return the error for a source that NASM has refused because it is in another assembler's language."""
    if _find(source, _is_nasm):
        return None
    name = quoted(str(source.path))
    languages: list[tuple[Sign, str, str]] = [
        (_is_other_processor, "for another processor than the x86", "it needs that processor's own tools"),
        (_is_gnu, "GNU assembler source", "in NASM the destination comes first, and registers take no %"),
        (_is_windows_masm, "32-bit MASM source for Windows", f"it runs only 16-bit DOS programs: {_TO_DOS}"),
        (
            _is_fasm,
            "FASM source",
            f"assemble it with `fasm {name}` and run the result; or, in NASM, replace `format` with `org 100h`",
        ),
    ]
    for sign, kind, hint in languages:
        if line := _find(source, sign):
            return Problem(line, f"this is {kind}, which Mousetrap does not assemble", hint)
    return None
