"""Recognises a whole source that is written for another assembler or another system, so that it gets one error."""

from collections.abc import Callable

from emu.shell import quoted
from emu.syntax.lexer import tokenize
from emu.syntax.symbols import Problem, SourceLine
from emu.toolchain.source import Source

_TO_DOS = "begin with `org 100h`, print with `int 21h` (AH = 9), and end with `mov ax, 4C00h` and `int 21h`"

_REGISTERS_64 = {"rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rsp", "rbp"}
_GNU_REGISTERS = {f"%{prefix}{letter}x" for prefix in ("", "e") for letter in "abcd"}
_MIPS_REGISTERS = {"$v0"} | {f"${letter}{number}" for letter in "at" for number in range(4)}

# A function that says whether a line shows something. It is given the line's tokens in lower case, at least one.
Sign = Callable[[list[str]], bool]


def _interrupt(keys: list[str]) -> int | None:
    return tokenize(keys[-1])[0].value if keys[-2:-1] == ["int"] else None


def _is_dos(keys: list[str]) -> bool:
    return "org" in keys or "..start" in keys or _interrupt(keys) in (0x10, 0x16, 0x21)


def _is_linux_call(keys: list[str]) -> bool:
    return _interrupt(keys) == 0x80 or keys[-1] == "syscall"


def _is_hosted(keys: list[str]) -> bool:
    """Return whether a line needs the C library, or a 64-bit processor."""
    if keys[0] == "extern":
        return any(key.lstrip("_") in ("printf", "scanf", "puts") for key in keys)
    return ("," in keys and not _REGISTERS_64.isdisjoint(keys)) or ("bits" in keys and "64" in keys)


def _is_windows(keys: list[str]) -> bool:
    if keys[0] == "extern":
        return any("exitprocess" in key or "getstdhandle" in key for key in keys)
    return keys[0] == "import" and not {"msvcrt.dll", "kernel32.dll", "user32.dll"}.isdisjoint(keys)


def _is_nasm(keys: list[str]) -> bool:
    is_section = keys[0] == "section" and "".join(keys[1:2]).startswith(".")
    return is_section or keys[0].startswith(("%", "..start")) or keys[:2] in (["[", "org"], ["[", "bits"])


def _is_other_processor(keys: list[str]) -> bool:
    match keys:
        case ["ldr" | "str" | "mov", register, ",", "#" | "=" | "[", *_]:  # Arm
            return register[0] in "rxw" and register[1:].isdecimal()
        case ["mvi" | "lxi", _, ",", *_] | ["lhld" | "lda" | "sta", _]:  # the 8085
            return True
    return not _MIPS_REGISTERS.isdisjoint(keys)


def _is_gnu(keys: list[str]) -> bool:
    return keys[0] in (".globl", ".code16", ".intel_syntax") or not _GNU_REGISTERS.isdisjoint(keys)


def _is_windows_masm(keys: list[str]) -> bool:
    if keys[0] == "include":
        return any("irvine32" in key or "masm32" in key for key in keys)
    return keys[0] in ("model", ".model") and "flat" in keys


def _is_fasm(keys: list[str]) -> bool:
    is_format = keys[0] == "format" and "".join(keys[1:2]).startswith(("binary", "mz", "pe", "elf"))
    return is_format or (keys[0] == "macro" and "{" in keys)


def _find(source: Source, *signs: Sign) -> SourceLine | None:
    """Return the first line that shows any of the signs."""
    for line in source.lines:
        keys = [token.key for token in line.statement.tokens]
        if keys and any(sign(keys) for sign in signs):
            return line
    return None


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
        line = _find(source, _is_hosted, lambda keys: is_32_bit and keys == ["global", "_start"])
        kind = "32-bit or 64-bit code for Linux or the like"
    message = f"this is {kind}, and Mousetrap runs 16-bit DOS programs"
    return Problem(line, message, f"to rewrite it, {_TO_DOS}") if line else None


def other_assembler(source: Source) -> Problem | None:
    """Return the error for a source that NASM has refused because it is in another assembler's language."""
    if _find(source, _is_nasm):
        return None
    for_fasm = f"assemble it with `fasm {quoted(str(source.path))}` and run the result"
    languages: list[tuple[Sign, str, str]] = [
        (_is_other_processor, "for another processor than the x86", "it needs that processor's own tools"),
        (_is_gnu, "GNU assembler source", "in NASM the destination comes first, and registers take no %"),
        (_is_windows_masm, "32-bit MASM source for Windows", f"it runs only 16-bit DOS programs: {_TO_DOS}"),
        (_is_fasm, "FASM source", f"{for_fasm}; or, in NASM, replace `format` with `org 100h`"),
    ]
    for sign, kind, hint in languages:
        if line := _find(source, sign):
            return Problem(line, f"this is {kind}, which Mousetrap does not assemble", hint)
    return None
