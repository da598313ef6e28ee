"""Mistakes of the stack, of loops, handlers and division, and the idioms that look like them."""

import re

import pytest
from helpers import execute, play_to_the_end, program_from, runner_for

EXIT = "mov ax, 4C00h / int 21h"
SPIN = "mov bp, 8 / mov cx, 0 / dec cx / jnz $-1 / dec bp / jnz $-4"  # past the budget of traced instructions
WAIT = "mov cx, 3 / hlt / loop $-1"
EOI = "mov al, 20h / out 20h, al"


def com(code):
    """Lines are written with ` / ` between them."""
    return "org 100h\n" + code.replace(" / ", "\n") + "\n"


def hooking(vector, handler, main=WAIT, unhooks=True):
    hook = f"mov ax, 35{vector:02X}h / int 21h / mov [old], bx / mov [old+2], es"
    hook += f" / mov dx, Handler / mov ax, 25{vector:02X}h / int 21h" + ("" if unhooks else " ; here")
    unhook = f"lds dx, [cs:old] / mov ax, 25{vector:02X}h / int 21h" if unhooks else "nop"
    return f"{hook} / {main} / {unhook} / {EXIT} / Handler: {handler} / old: dd 0 / n: dw 0"


def calling(routine, call="call f"):
    return f"mov ax, 7000h / mov bx, ax / mov cx, ax / {call} / {EXIT} / f: {routine}"


FRAMED = "push bp / mov bp, sp / mov ax, [bp+4] / add ax, [bp+6] / pop bp"

# The line to blame ends in `; here`. Each has its kind, and words of its message or hint.
SLIPS = {
    "push without pop": ("unmatched-return", "`ret` at line", calling("push bx ; here / mov bx, 3 / ret")),
    "that exits quietly": ("unmatched-return", "never popped", calling("xor bx, bx / push bx ; here / inc bx / ret")),
    "one pop of three": (
        "unmatched-return",
        "never popped",
        calling("push ax / push bx / push cx ; here / nop / pop bx / pop ax / ret"),
    ),
    "push for pop": ("unmatched-return", "never popped", calling("push ax / inc ax / push ax ; here / ret")),
    "pop jumped over": ("unmatched-return", "never popped", calling("push bx ; here / jmp .x / pop bx / .x: ret")),
    "push in the main code": ("unmatched-return", "never popped", "mov ax, 7000h / push ax ; here / nop / ret"),
    "pop without push": ("unmatched-return", "takes a return address", calling("mov bx, 3 / pop bx ; here / ret")),
    "extra pop in a helper": (
        "unmatched-return",
        "skips its caller",
        calling("call g / inc ax / ret / g: push ax / mov bx, 1 / pop ax / pop bx ; here / ret"),
    ),
    "arguments popped": ("unmatched-return", "through BP", calling("pop ax ; here / inc ax / ret", "push bx / call f")),
    "ret for ret 4": (
        "unmatched-return",
        "`ret 4`",
        calling(f"push ax / push bx / call g ; here / ret / g: {FRAMED} / ret"),
    ),
    "ret 2 for ret 4": (
        "unmatched-return",
        "`ret 4`",
        calling(f"push ax / push bx / call g ; here / ret / g: {FRAMED} / ret 2"),
    ),
    "ret 6 for ret 4": (
        "unmatched-return",
        "bytes of arguments",
        calling(f"push ax / push bx / call g / ret / g: {FRAMED} / ret 6 ; here"),
    ),
    "locals kept": (
        "unmatched-return",
        "mov sp, bp",
        calling("push bp / mov bp, sp / sub sp, 4 ; here / pop bp / ret"),
    ),
    "retf for ret": ("unmatched-return", "near call needs `ret`", calling("retf ; here")),
    "ret for retf": (
        "unmatched-return",
        "far call needs `retf`",
        calling("ret ; here / p: dw f, 0", "mov [p+2], cs / call far [p]"),
    ),
    "into a handler": ("unmatched-return", "ran into the handler tick", "nop / tick: nop / iret ; here"),
    "return address overwritten": (
        "unmatched-return",
        "overwrites a return address",
        calling("push bp / mov bp, sp / mov [bp+2], ax ; here / pop bp / ret"),
    ),
    "pushes of zeros": ("stack-overflow", "times", "xor ax, ax / l: push ax ; here / jmp l"),
    "endless recursion": ("stack-overflow", "call of f", calling("push ax / call f ; here / pop ax / ret")),
    "own stack too small": (
        "stack-overflow",
        "call of f",
        "mov sp, top / " + calling("call f ; here / n: dw 1 / times 64 db 0 / top:"),
    ),
    "text first": ("running-data", "variable msg", f'msg: db "Hello, world!$" ; here / {EXIT}'),
    "numbers first": ("running-data", "variable n", f"n: dw 0 ; here / m: dw 0 / {EXIT}"),
    "data amid code": ("running-data", "line 2 runs on", f"mov cx, 3 / spare: dw 25h ; here / {EXIT}"),
    "no exit": ("running-data", "variable sum", "mov ax, 5 / mov [sum], ax / sum: dw 0 ; here"),
    "jump to a table": ("running-data", "brackets", f"jmp table / a: {EXIT} / table: dw a ; here"),
    "count of 0": (
        "loop-from-zero",
        "jcxz",
        "mov cx, [n] / xor ax, ax / l: add ax, 2 / loop l ; here / ret / n: dw 0",
    ),
    "count used up": (
        "loop-from-zero",
        "from line 5",
        "mov cx, 2 / xor ax, ax / a: inc ax / loop a / b: dec ax / loop b ; here / ret",
    ),
    "a count that was saved as 0": (
        "loop-from-zero",
        "See why 0 was pushed",
        "mov cx, 2 / xor ax, ax / a: inc ax / loop a / call f / b: dec ax / loop b ; here / ret"
        " / f: pusha / mov cx, 5000 / loop $ / popa / ret",
    ),
    "negative for div": ("divide-error", "meant as -12, use `idiv`", "mov ax, -12 / mov cl, 4 / div cl ; here"),
    "extended for div": ("divide-error", "meant as -12, use `idiv`", "mov ax, -12 / cwd / mov cx, 4 / div cx ; here"),
    "by zero": ("divide-error", "BL, is 0 since line 3", "mov bl, 1 / dec bl / mov ax, 5 / div bl ; here"),
    "too big": ("divide-error", "7000 / 10 is 700, which does not fit AL", "mov ax, 7000 / mov cl, 10 / div cl ; here"),
    "too big, signed": ("divide-error", "-900 / 2 is -450", "mov ax, -900 / mov cl, 2 / idiv cl ; here"),
    "too big for a float": (
        "divide-error",
        "/ 1 is 18446744065119617025,",
        "mov eax, -1 / mul eax / mov ecx, 1 / div ecx ; here",
    ),
    "product too big": ("divide-error", "does not fit AX", "mov ax, 60000 / mul ax / mov cx, 2 / div cx ; here"),
    "address left in DX": (
        "divide-error",
        "DX is left over from line 2",
        "mov dx, m / mov ah, 9 / int 21h / mov ax, 120 / mov bx, 10 / div bx ; here / m: db '$'",
    ),
    "remainder left in DX": (
        "divide-error",
        "DX is left over from line 5",
        "mov ax, 123 / mov bx, 10 / xor dx, dx / div bx / div bx ; here / ret",
    ),
    "remainder left in AH": (
        "divide-error",
        "AH is left over from line 4",
        "mov ax, 123 / mov bl, 10 / div bl / div bl ; here / ret",
    ),
    "function left in AH": (
        "divide-error",
        "AH is left over from line 3",
        "mov dl, 'x' / mov ah, 2 / int 21h / mov al, 8 / mov bl, 10 / div bl ; here / ret",
    ),
    "Linux": ("linux-code", "Linux", "mov eax, 1 / xor ebx, ebx / int 80h ; here"),
    "handler's register": ("handler-changes-register", "BX", hooking(0x1C, "mov bx, [cs:n] ; here / iret")),
    "handler's segment": (
        "handler-changes-register",
        "ES",
        hooking(8, f"push ax / mov ax, 0B800h / mov es, ax ; here / {EOI} / pop ax / iret"),
    ),
    "a register on the handler's own stack": (
        "handler-changes-register",
        "BX",
        hooking(0x1C, "mov [cs:n], sp / mov sp, top / mov bx, 1 ; here / mov sp, [cs:n] / iret / resb 32 / top:"),
    ),
    "chains with a register": ("handler-changes-register", "SI", hooking(8, "mov si, 1 ; here / jmp far [cs:old]")),
    "ret in 1Ch": ("handler-return", "iret", hooking(0x1C, "inc word [cs:n] / ret ; here")),
    "ret in 08h": ("handler-return", "iret", hooking(8, f"push ax / {EOI} / pop ax / ret ; here")),
    "ret in a service": ("handler-return", "iret", hooking(0x60, "mov ax, 1 / ret ; here", "int 60h")),
    "push in a handler": ("unmatched-return", "`iret`", hooking(0x1C, "push ax ; here / nop / iret")),
    "no acknowledgement": ("no-end-of-interrupt", "20h", hooking(8, "inc word [cs:n] / iret ; here", "hlt")),
    "left hooked": ("left-hooked", "1Ch", hooking(0x1C, "inc word [cs:n] / iret", unhooks=False)),
    "store into code": (
        "overwritten-code",
        "victim",
        "mov di, victim / mov word [di], 0FFFFh ; here / jmp victim / victim: mov ax, 1",
    ),
}
LATE = (
    "push without pop",
    "one pop of three",
    "ret for ret 4",
    "locals kept",
    "endless recursion",
    "no exit",
    "too big",
)

IDIOMS = {
    "jump table": calling("mov bx, 2 / jmp [t+bx] / a: ret / b: ret / t: dw a, b"),
    "push and ret": calling("mov bx, 2 / push word [t+bx] / mov bx, 0 / ret / a: ret / b: ret / t: dw a, b"),
    "push and ret into jumps": calling("mov ax, t / add ax, 2 / push ax / ret / t: jmp short x / jmp short x / x: ret"),
    "a call by hand": calling("push .back / jmp g / .back: ret / g: push ax / pop ax / ret"),
    "tail call": calling("inc ax / jmp g / g: ret"),
    "text after a call": calling(
        "call p / db 'hi', 0 / ret / p: pop si / .n: lodsb / or al, al / jnz .n / push si / ret"
    ),
    "text after a call, jumped past": calling(
        "call p / db 'hi', 0 / ret / p: pop si / .n: lodsb / or al, al / jnz .n / jmp si"
    ),
    "text after a call, in a macro": "%macro SAY 1 / call p / db %1, 0 / nop / %endmacro / "
    + calling("SAY 'hi' / ret / p: pop si / .n: lodsb / or al, al / jnz .n / push si / ret"),
    "argument after a call": calling(
        "call p / dw 7 / ret / p: push bp / mov bp, sp / add word [bp+2], 2 / pop bp / ret"
    ),
    "own address": calling("call .here / .here: pop bx / ret"),
    "own address in the main code": "call x / x: pop bx / ret",
    "return address set aside": calling("pop dx / pop ax / push dx / ret", "push bx / call f"),
    "result on the stack": calling("pop dx / push ax / push dx / ret", "call f / pop ax"),
    "leaving two routines": calling("call g / ret / g: cmp ax, 1 / jne .fail / ret / .fail: pop ax / ret"),
    "leaving by add sp": calling("call g / ret / g: add sp, 2 / ret"),
    "long jump": calling("mov [s], sp / call g / g: call h / h: push ax / mov sp, [s] / ret / s: dw 0"),
    "caller cleans": calling(f"push ax / push bx / call g / add sp, 4 / ret / g: {FRAMED} / ret"),
    "frame cleans": calling(f"enter 2, 0 / push ax / push bx / call g / leave / ret / g: {FRAMED} / ret"),
    "far by hand": calling("retf", "push cs / call f"),
    "interrupt by hand": calling("iret", "pushf / push cs / call f"),
    "far jump by retf": f"push cs / push x / retf / x: {EXIT}",
    "exit by ret": calling("push 0 / ret"),
    "swap through the stack": calling("push ax / push bx / pop ax / pop bx / push cs / pop ds / ret"),
    "digits on the stack": calling("mov cx, 3 / .a: push cx / loop .a / mov cx, 3 / .b: pop ax / loop .b / ret"),
    "own stack": "mov sp, top / " + calling("pusha / popa / ret / times 18 db 0 / top:"),
    "coroutines": (
        f"mov word [other], top - 2 / mov word [top - 2], task / call yield / call yield / {EXIT}"
        " / task: call yield / jmp task / yield: xchg sp, [other] / ret / other: dw 0 / times 32 db 0 / top:"
    ),
    "opcodes by hand": f"db 66h / xor ax, ax / db 0Fh, 31h / dw 00EBh / db 3Ch / skip: stc / align 16 / {EXIT}",
    "far jump by hand": f"mov [p+2], cs / go: db 0EAh / p: dw x, 0 / x: {EXIT}",
    "code that it wrote": f"mov word [buffer], 0C340h / xor ax, ax / call buffer / {EXIT} / buffer: dw 0",
    "code that it patches": f"mov byte [x+1], 5 / x: mov al, 1 / {EXIT}",
    "delay": "mov cx, 1 / loop $ / a: loop a / b: nop / loop b / ret",
    "nested delay": "mov cx, 1 / a: push cx / xor cx, cx / b: loop b / pop cx / loop a / ret",
    "whole segment": "push 0A000h / pop es / xor di, di / xor cx, cx / mov al, 1 / l: stosb / loop l / ret",
    "poll with a limit": "xor cx, cx / l: in al, 64h / and al, 2 / loopnz l / ret",
    "long division": "mov bx, 10 / xor dx, dx / mov ax, 123 / div bx / mov si, ax / mov ax, 456 / div bx / ret",
    "long division by xchg": "mov bx, 10 / mov si, 9 / xor dx, dx / mov ax, 123 / div bx / xchg ax, si / div bx / ret",
    "scaling": "mov ax, 50000 / mov bx, 3 / mul bx / mov bx, 7 / div bx / ret",
    "constant dividend": "mov dx, 12h / mov ax, 34DCh / mov bx, 440 / div bx / ret",
    "signed": "mov ax, -7 / cwd / mov bx, 2 / idiv bx / cwd / idiv bx / ret",
    "word quotient by a byte": "mov ax, 999 / xor dx, dx / mov bx, 2 / div bx / mov bl, 10 / div bl / ret",
    "chained by a jump": hooking(8, "inc word [cs:n] / jmp far [cs:old]"),
    "chained by a call": hooking(8, "pushf / call far [cs:old] / inc word [cs:n] / iret"),
    "chained by retf": hooking(8, "push word [cs:old+2] / push word [cs:old] / retf"),
    "own acknowledgement": hooking(8, f"pusha / call g / {EOI} / popa / iret / g: mov bx, 1 / ret"),
    "acknowledged by the main code": hooking(8, "iret", f"hlt / {EOI} / hlt / {EOI}"),
    "service with results": hooking(0x60, "mov ax, 1 / stc / retf 2", "int 60h"),
    "handler's own stack": hooking(
        0x1C, "mov [cs:n], sp / mov sp, top / push ax / inc ax / pop ax / mov sp, [cs:n] / iret / resb 32 / top:"
    ),
    "multitasker": hooking(
        8,
        f"pusha / xchg sp, [cs:other] / {EOI} / popa / iret / task: inc si / jmp task"
        " / other: dw regs / times 64 db 0 / regs: times 8 dw 0 / frame: dw task, 0, 200h",
        f"mov [frame+2], cs / {WAIT}",
    ),
    "resident": "mov dx, h / mov ax, 251Ch / int 21h / mov dx, 20h / mov ax, 3100h / int 21h / h: iret",
    "silenced": calling("xor bx, bx / push bx ; on purpose, nocheck / inc bx / ret"),
}


def marked_line(source):
    return next(number for number, text in enumerate(source.splitlines(), 1) if text.endswith("; here"))


def check_slip(name, prelude=""):
    kind, words, code = SLIPS[name]
    source = com(prelude + code)
    runner = runner_for(program_from(source), timeout=120)
    findings = play_to_the_end(runner)["findings"]
    assert [(finding["kind"], finding["line"]) for finding in findings] == [(kind, marked_line(source))]
    return runner, words, f"{findings[0]['message']} {findings[0]['hint']}"


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_named_once_at_its_line(name):
    _, words, text = check_slip(name)
    assert words in text


@pytest.mark.parametrize("name", LATE)
def test_a_crash_after_the_budget_still_has_its_cause(name):
    check_slip(name, f"{SPIN} / ")


def test_a_push_long_before_its_crash_is_found():
    source = com(calling(f"push bx ; here / {SPIN} / ret"))
    assert [finding["line"] for finding in execute(source)[1]["findings"]] == [marked_line(source)]


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_left_alone(name):
    report = execute(com(IDIOMS[name]))[1]
    assert (report["findings"], report["fault"]) == ([], None)


@pytest.mark.parametrize("first", ["push bp / mov bp, sp", "push ax"])
def test_a_routine_that_another_runs_into_is_not_blamed_for_its_frame(first):
    second = f"g: push bp / mov bp, sp / mov ax, [bp+4] / {EXIT} / ret 2 / call g"
    assert execute(com(calling(f"{first} / {second}", "push ax / call f")))[1]["findings"] == []


@pytest.mark.parametrize("code", ["mov ax, 7000h / jmp ax", "ud2", "push 9000h / push 0 / retf"])
def test_a_crash_with_no_known_cause_guesses_none(code):
    assert not re.search("variable|data|recursion|every push", execute(com(code))[1]["fault"]["hint"], re.I)
