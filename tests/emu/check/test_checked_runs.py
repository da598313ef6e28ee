"""Slips and idioms of each kind, through a whole run. A `|` separates lines, and the one to be named ends in `;!`."""

import pytest
from helpers import execute

EXIT = "mov ax, 4c00h|int 21h"
PRINT = "mov ah, 9|int 21h"
SCREEN = "mov ax, 0b800h|mov es, ax"
SUM = "xor ax, ax|mov si, a|mov cx, 3"
BACKWARDS = "mov si, a + 3|mov di, b + 3|mov cx, 4|std|rep movsb"
HOOK = "mov ax, 35{0}h|int 21h|mov [old], bx|mov [old+2], es|mov dx, h|mov ax, 25{0}h|int 21h"
UNHOOK = "lds dx, [cs:old]|mov ax, 25{0}h|int 21h"


def com(code, data=""):
    return f"org 100h|{code}|{EXIT}|{data}".replace("|", "\n")


def exe(code, data):
    return f"segment data|{data}|segment stack stack|resb 256|segment code|..start:|{code}|{EXIT}".replace("|", "\n")


def ticking(handler, vector="08", main="hlt|hlt"):
    return com(f"{HOOK.format(vector)}|{main}|{UNHOOK.format(vector)}", f"h: {handler}|old: dd 0|n: dw 0")


# Each with its kind, and words of its message or hint
SLIPS = {
    "inc si over words": ("wrong-size", "offset 1", com(f"{SUM}|l: add ax, [si] ;!|inc si|loop l", "a: dw 1, 2, 3")),
    "inc di filling words": (
        "wrong-size",
        "writes",
        com("mov di, a|mov cx, 3|l: mov [di], cx ;!|inc di|loop l", "a: times 3 dw 0"),
    ),
    "an index not doubled": ("wrong-size", "double", com("mov bx, 3|mov ax, [a+bx] ;!", "a: dw -80, 1, 80, -1")),
    "base and index": ("wrong-size", "offset 1", com("mov bx, a|mov si, 1|mov ax, [bx+si] ;!", "a: dw 1, 2, 3")),
    "a byte used as a word twice": (
        "wrong-size",
        "`n` is a byte",
        com("inc word [n] ;!|cmp word [n], 4", "n: db 0|m: db 0"),
    ),
    "no cld before printing": (
        "wrong-direction",
        "`std` at line 5",
        com(f"{BACKWARDS}|mov si, b|mov cx, 4|l: lodsb ;!|int 29h|loop l", "a: db 'abcd'|b: db 'wxyz'"),
    ),
    "no cld before a copy": (
        "wrong-direction",
        "`a`",
        com(f"{BACKWARDS}|mov si, a|mov di, b + 1|mov cx, 2|rep movsb ;!", "a: db 'abcd'|b: db 'wxyz'"),
    ),
    "no cld before clearing the screen": (
        "wrong-direction",
        "the screen",
        com(f"call f|{SCREEN}|xor di, di|mov ax, 720h|mov cx, 2000|rep stosw ;!", "f: std|ret"),
    ),
    "no es before the screen's address": (
        "wrong-segment",
        "`es:`",
        com(f"{SCREEN}|mov di, 160|mov word [di], 741h ;!"),
    ),
    "es never set for the screen": (
        "wrong-segment",
        "A000h",
        com("mov ax, 13h|int 10h|xor di, di|mov al, 1|mov cx, 50|rep stosb ;!"),
    ),
    "a handler's contents": (
        "not-an-address",
        "`h`",
        com("mov dx, [h]|mov ax, 2560h|int 21h ;!", "h: push ax|pop ax|iret"),
    ),
    "a handler's variable with no cs": (
        "wrong-segment",
        "`[cs:n]`",
        ticking("inc word [n] ;!|iret", "1C", "push 9000h|pop ds|push 40h|pop ds|hlt|hlt"),
    ),
    "a jump to the label before the data": (
        "running-data",
        "no code after it",
        "org 100h\nstart: xor ax, ax\njz .end\nret\n.end:\nmsg db 'Hello', 0 ;!\nret",
    ),
    "a sum from an unset ax": ("never-set", "AX", com("add ax, [n]|cmp ax, 9|ja $+2 ;!", "n: dw 3")),
    "cl for the count of a loop": ("never-set", "CH", com("mov cl, [n]|l: nop|loop l ;!", "n: db 3")),
    "the page for the cursor": ("never-set", "BH", com("mov dx, 0505h|mov ah, 2|int 10h ;!")),
    "a local that one branch sets": (
        "never-set",
        "local",
        com("call f", "f: enter 2, 0|cmp sp, 0|jne k|mov word [bp-2], 1|k: cmp word [bp-2], 0|je $+2 ;!|leave|ret"),
    ),
    "a total in bss": ("never-set", "`t`", com("add byte [t], '0'|mov al, [t]|int 29h ;!", "section .bss|t: resb 1")),
    "es for scasb": (
        "wrong-segment",
        "ES",
        exe("mov ax, data|mov ds, ax|mov di, m|mov al, 0|mov cx, 3|repne scasb ;!", "m: db 'ab', 0"),
    ),
    "ds left at the screen": (
        "wrong-segment",
        "screen",
        com("push 0b800h|pop ds|mov word [0], 741h|inc word [n] ;!", "n: dw 1"),
    ),
    "es changed by function 35h": (
        "wrong-segment",
        "ES",
        com("mov ax, 3508h|int 21h|mov di, a|mov al, 1|stosb ;!", "a: db 7, 7"),
    ),
    "bytes counted for words": (
        "overrun",
        "`n`",
        com("xor ax, ax|mov di, a|mov cx, 6|rep stosw ;!", "a: dw 1, 2, 3|n: dw 5, 6, 7, 8"),
    ),
    "a copy with no room for its end": (
        "overrun",
        "`n`",
        com("mov si, a|mov di, b|l: lodsb|stosb ;!|cmp al, 0|jne l", "a: db 'abc', 0|b: times 3 db 0|n: dw 9"),
    ),
    "an index from 1": ("overrun", "`n`", com("mov bx, 3|mov byte [a+bx], 0 ;!", "a: db 1, 2, 3|n: dw 9")),
    "a pop missed by an early ret": (
        "unmatched-return",
        "never popped",
        com("mov bx, 7000h|call f", "f: push bx ;!|cmp bx, 0|jne k|pop bx|k: ret"),
    ),
    "a jump into a routine": ("unmatched-return", "no call", exe("jmp f|f: ret ;!", "n: db 0")),
    "a length of 0": (
        "loop-from-zero",
        "jcxz",
        com("mov cx, [n]|xor ax, ax|l: add ax, cx|loop l ;!", "n: dw 0"),
    ),
    "a handler that forgets es": (
        "handler-changes-register",
        "ES",
        ticking("push 0b800h|pop es ;!|inc byte [es:0]|iret", "1C"),
    ),
    "a signed divide with no cwd": (
        "divide-error",
        "`cwd`",
        com("mov ax, 7|xor dx, dx|mov bx, 4|div bx|mov bx, 5|mov ax, -20|idiv bx ;!"),
    ),
    "a local below SP": (
        "stack-frame",
        "sub sp, 2",
        com("call f", "f: push bp|mov bp, sp|mov word [bp-2], 1 ;!|pop bp|ret"),
    ),
    "graphics in text mode": ("off-screen", "13h", com("push 0a000h|pop es|mov byte [es:0], 4 ;!")),
    "a negative digit": ("not-a-digit", "negative", com("mov al, -2|add al, '0' ;!|mov ah, 0eh|int 10h")),
    "a number that printing has replaced": (
        "not-a-digit",
        "line 5 overwrote AL",
        com(f"mov al, 3|mov dx, m|{PRINT}|mov ah, 0|mov dx, ax|add dx, '0' ;!|mov ah, 2|int 21h", "m: db 'n=$'"),
    ),
    "a sum that printing has spoilt": (
        "not-a-digit",
        "line 5 overwrote AL",
        com("mov al, 3|mov dl, 10|mov ah, 2|int 21h|add al, 2|add al, '0' ;!|mov ah, 0eh|int 10h"),
    ),
    "36 after a text": (
        "not-a-digit",
        "div bx",
        com(f"mov dx, m|{PRINT}|mov al, 6|mul al|add al, '0' ;!|mov ah, 0eh|int 10h", "m: db 'n=$'"),
    ),
    "a digit made twice": ("not-a-digit", "already", com("mov al, '5'|add al, '0' ;!|mov ah, 0eh|int 10h")),
    "ten on the screen": ("not-a-digit", "div bx", com(f"{SCREEN}|mov ax, 70ah|add al, '0' ;!|mov [es:0], ax")),
    "a vector in one word": (
        "wrong-size",
        "`dd`",
        com("mov ax, 3508h|int 21h|mov [old], bx|mov [old+2], es ;!|inc word [score]", "old: dw 0|score: dw 0"),
    ),
    "dx as the divisor": ("divide-error", "cannot be the divisor", com("mov ax, 100|mov dx, 10|div dx ;!")),
    "a dividend that is too long": ("divide-error", "not fit AX", com("mov dx, 32|mov ax, 1|mov bx, 16|div bx ;!")),
    "ah left over from an address": (
        "divide-error",
        "AH is left over",
        com("mov ax, cs|mov al, 5|mov bl, 2|div bl ;!"),
    ),
    "a digit from an unset register": ("never-set", "CL", com("mov dl, cl|or dl, 16|add dl, '0'|mov ah, 2|int 21h ;!")),
    "a long handler that forgets es": (
        "handler-changes-register",
        "ES",
        ticking("push 0b800h|pop es ;!|push es|push cx|mov cx, 400|l: nop|nop|nop|loop l|pop cx|pop es|iret", "1C"),
    ),
    "no exit after a call": (
        "running-data",
        "returns into",
        "org 100h\njmp s\nf: ret\ns: mov [n], cs\ncall f\nn: dw 0 ;!",
    ),
    "a file's name before a buffer": (
        "overrun",
        "has no 0",
        com("mov dx, a|mov ax, 3d00h|int 21h ;!", "a: db 'x.txt'|b: resb 9|db '$'"),
    ),
    "a dollar overwritten": ("overrun", "overwritten", com(f"mov byte [a+2], '!'|mov dx, a|{PRINT} ;!", "a: db 'Hi$'")),
    "an average of nothing": ("divide-error", "zero", com("mov ax, 9|div byte [n] ;!", "n: db 0")),
}

IDIOMS = {
    "a text that goes on in free memory": com(
        f"mov byte [b], 'h'|mov byte [b+1], 'i'|mov byte [b+2], '$'|mov dx, b|{PRINT}", "b: resb 1"
    ),
    "a walk on from the label that it has reached": com(
        "mov si, a|l: lodsb|cmp si, b|jne l|lodsw|cmp ax, 1|je $+2", "a: db 1, 2, 3|b: dw 4, 5"
    ),
    "a table whose first entry is number 1": com("mov bx, t - 2|mov al, 1|xlatb|cmp al, 0|je $+2", "t: db 1, 2"),
    "Enter taken from a digit": com("mov dl, '3'|mov al, 13|sub dl, al|add dl, '0'|mov ah, 2|int 21h"),
    "Enter taken for a digit": com("mov dl, 13|sub dl, '0'|add dl, '0'|mov ah, 2|int 21h"),
    "a last letter loaded as a word": com(
        "mov al, [b]|mov si, a|add si, 4|mov bx, [si]|mov dx, bx|mov ah, 2|int 21h", "a: db 'Hello'|b: db 'World'"
    ),
    "a hexadecimal digit": com("mov dl, 12|add dl, '0'|cmp dl, '9'|jbe k|add dl, 7|k: mov ah, 2|int 21h"),
    "a hexadecimal letter": com("mov dl, 12|cmp dl, 9|jbe k|add dl, 7|k: add dl, '0'|mov ah, 2|int 21h"),
    "a buffer below the screen": com(f"{SCREEN}|mov word [es:4000], 741h|mov ax, [es:4000]|mov [es:0], ax"),
    "a second page": com(f"{SCREEN}|mov word [es:4096], 741h|mov ax, 501h|int 10h|mov ax, 500h|int 10h"),
    "a line that leaves the screen": com(f"{SCREEN}|mov di, 3990|mov ax, 741h|mov cx, 9|rep stosw"),
    "one call that leaves its argument": com("push 1|call f", "f: push bp|mov bp, sp|mov ax, [bp+4]|pop bp|ret"),
    "a result in the saved register": com(
        "call f|cmp bx, 1|je $+2", "f: push bp|mov bp, sp|push bx|mov word [bp-2], 1|pop bx|pop bp|ret"
    ),
    "a push that makes room": com(
        "call f", "f: push bp|mov bp, sp|push cx|mov word [bp-2], 1|mov ax, [bp-2]|pop cx|pop bp|ret"
    ),
    "a single-step handler that shows the registers": com(
        "mov dx, h|mov ax, 2501h|int 21h|pushf|pop ax|or ah, 1|push ax|popf|nop|nop|and ah, 0feh|push ax|popf",
        f"h: push ax|push es|{SCREEN}|mov [es:0], si|pop es|pop ax|iret",
    ),
    "the high bytes of words": com("mov si, a + 1|mov al, [si]|add al, [si+2]|cmp al, 0", "a: dw 1, 2, 3"),
    "a word table read a byte at a time": com("mov si, a|mov cx, 6|l: lodsb|loop l", "a: dw 1, 2, 3"),
    "words moved up a byte": com("mov si, a + 1|mov di, b|mov cx, 2|rep movsw", "a: dw 1, 2, 3|b: dw 0, 0"),
    "the middle of a fixed-point number": com("mov si, a|mov ax, [si+1]|cmp ax, 0", "a: dw 1, 2"),
    "an exercise in byte order": com("mov ax, [a+1]|cmp ax, 0", "a: dw 1, 2, 3"),
    "a text in dw": com("mov bx, 1|mov ax, [a+bx]|cmp ax, 0", "a: dw 'abcdef'"),
    "records of three bytes": com("mov bx, 3|mov ax, [a+bx]|cmp ax, 0", "a: dw 1|db 2|dw 3|db 4"),
    "reversing a text": com(
        "mov si, a + 3|mov di, b|mov cx, 4|l: std|lodsb|cld|stosb|loop l", "a: db 'abcd'|b: times 4 db 0"
    ),
    "reading down to the first item": com("std|mov si, a + 2|mov cx, 3|l: lodsb|loop l|cld", "a: db 1, 2, 3"),
    "one item with the flag set": com("std|mov si, a|lodsb|mov si, a|lodsb|cld", "a: db 1, 2, 3"),
    "digits stored down from the end": com(
        "std|mov di, e|mov al, '$'|stosb|mov al, '1'|stosb|stosb|cld", "b: times 5 db 0|e: db '$', 0"
    ),
    "the flag put back by popf": com("pushf|std|popf|mov si, a|lodsb|lodsb|cmp al, 0", "a: db 1, 2, 3"),
    "scrolling down": com(f"{SCREEN}|mov ds, ax|mov si, 3838|mov di, 3998|mov cx, 1920|std|rep movsw|cld"),
    "a buffer in free memory beside the screen": com(f"{SCREEN}|mov di, 8000h|mov word [di], 741h"),
    "a buffer by its name beside the screen": com(f"{SCREEN}|mov di, b|mov word [di], 741h", "b: dw 0, 0"),
    "a back buffer in its own segment": exe(
        "mov ax, data|mov ds, ax|push 0a000h|pop es|xor di, di|mov byte [di], 1", "b: times 99 db 0"
    ),
    "emptying the command line": com("mov di, 80h|mov al, 0|stosb"),
    "a vector put back from a variable": ticking("jmp far [cs:old]"),
    "a handler from a table": com("mov dx, [t]|mov ax, 2560h|int 21h|int 60h", "t: dw h|h: iret"),
    "fields on both sides of a pointer": com(
        "mov bx, d|mov ax, [bx-5]|add al, [bx-3]|add ax, [bx+2]|cmp ax, 0", "a: dw 1|b: db 2|c: dw 3|d: dw 4|e: dw 5"
    ),
    "a far jump through a variable": com("mov [p+2], cs|jmp far [p]|k:", "p: dw k, 0"),
    "a jump table with no override": com("mov bx, 2|jmp [t+bx]|j: nop|k:", "t: dw j, k"),
    "a sum with the carry": com(
        "mov si, a|mov di, b|mov cx, 2|clc|l: lodsw|adc [di], ax|inc di|inc di|loop l", "a: dw 1, 2|b: dw 3, 4"
    ),
    "a matrix by row and column": com("mov bx, 6|mov si, 4|mov ax, [m+bx+si]|cmp ax, 0", "m: dw 1, 2, 3|dw 4, 5, 6"),
    "a ring of words": com("mov bx, 6|add bx, 2|and bx, 7|mov [q+bx], bx", "q: times 4 dw 0|n: dw 0"),
    "a result in the caller's room": com(
        "sub sp, 2|call f|pop ax|cmp ax, 1|je $+2", "f: push bp|mov bp, sp|mov word [bp+4], 1|pop bp|ret"
    ),
    "a routine that patches its own operand": com("call f|call f", "f: push ax|p: mov al, 1|inc byte [p+1]|pop ax|ret"),
}


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_named_once_at_its_line(name):
    kind, words, source = SLIPS[name]
    findings = execute(source)[1]["findings"]
    line = next(number for number, text in enumerate(source.splitlines(), 1) if text.endswith(";!"))
    assert [(finding["kind"], finding["line"]) for finding in findings] == [(kind, line)]
    assert words in f"{findings[0]['message']} {findings[0]['hint']}"


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_left_alone(name):
    report = execute(IDIOMS[name])[1]
    assert (report["findings"], report["status"]) == ([], "exited")


def test_a_pop_is_not_blamed_when_its_push_has_been_overwritten():
    routine = "a: db 0|f: push ax|push bx|nop|pop bx|pop ax|ret"
    findings = execute(com("mov ax, 7000h|mov bx, ax|mov di, 0|or di, a|mov word [di+1], 9090h|call f", routine))[1][
        "findings"
    ]
    assert [(finding["kind"], finding["line"]) for finding in findings] == [("overwritten-code", 6)]


def test_a_disk_request_may_have_named_fields():
    request = "mov ah, 42h|mov si, request|int 13h|jmp $|request: dw 16, 1, 0, 2000h|sector: dq 0"
    source = f"org 7C00h|xor ax, ax|mov ds, ax|{request}|times 510 - ($ - $$) db 0|dw 0AA55h"
    assert execute(source.replace("|", "\n"))[1]["findings"] == []


def test_a_crash_is_put_down_to_a_vector_that_was_set_to_nonsense():
    source = ticking("push ax|pop ax|iret", "1C").replace("mov dx, h", "mov dx, [h]")
    assert execute(source)[1]["fault"]["hint"] == "It follows from the mistake at test.asm:8."


def test_emu8086s_data_directive_in_nasm_is_named_as_the_cause():
    assert "--dialect emu8086" in execute("org 100h\n.data\nn dw 0\n.code\nmov ax, n\nret")[1]["findings"][0]["hint"]
