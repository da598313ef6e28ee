"""Checks 1 to 3 on tiny programs: each slip is named at its line, and each correct idiom gets no finding.

A `|` separates lines. The line that is to be named ends with `;!`.
"""

import random

import pytest
from helpers import program_from

from emu.check.checkers import Checkers
from emu.check.rules import UNSET_AT_START, Level, Rules
from emu.check.tracer import Tracer
from emu.pc.machine import Machine, Stop
from emu.replay.history import History
from libmp.launch import LaunchOptions, launch

EXIT = "mov ax, 4c00h|int 21h"
PRINT = "mov ah, 9|int 21h"
SET_DS = "mov ax, data|mov ds, ax"
LIB = "extern binasc, dspmsg, dspout, kbdin\n"


def com(code, data=""):
    return f"org 100h|{code}|{EXIT}|{data}".replace("|", "\n")


def exe(code, data):
    return f"segment data|{data}|segment stack stack|resb 256|segment code|..start:|{code}|{EXIT}".replace("|", "\n")


def watched(source, unset=UNSET_AT_START, routine=""):
    session = launch(LaunchOptions(program_from(source), keys="12<enter>", checks=Level.OFF)).session
    tracer, found = Tracer(session.machine), []
    tracer.found.subscribe(found.append)
    checkers = Checkers(tracer, session.inspector.call_stack, Rules(routine=routine), unset, has_fresh_memory=True)
    return session.machine, checkers.uninitialised, found


def run(source):
    machine, _, found = watched(source)
    while not (outcome := machine.run()):
        pass
    return machine, outcome, found


NEVER_SET = {
    "a jump": (com("cmp bx, 1|je $+2 ;!"), "this jump depends on BX, which the program never set (it is first used"),
    "half a register": (com("mov bl, 1|mov al, [t+bx] ;!", "t: db 1, 2"), "this address depends on BH"),
    "a count": (com("mov cl, 3|l: loop l ;!"), "this loop depends on CH"),
    "a rep": (com("mov di, t|mov al, 0|mov cl, 2|rep stosb ;!", "t: db 1, 2"), "`rep` depends on CH"),
    "a flag": (com("mov ax, 1|adc ax, 0|jz $+2 ;!"), "flags"),
    "the carry after inc": (com("mov ax, 1|inc ax|jc $+2 ;!"), "flags"),
    "a divide": (com("mov ax, 9|mov bx, 2|div bx ;!"), "this divide depends on DX"),
    "a service": (com("mov ah, 2|int 21h ;!"), "INT 21h AH=02h depends on DL"),
    "a result's slot": (com("push bx|call f|pop ax|cmp ax, 0|je $+2 ;!", "f: ret"), "BX that was pushed unset before"),
    "a saved register": (com("push bx|call f|pop bx|cmp bx, 0|je $+2 ;!", "f: ret"), "BX, which the program never"),
    "a function": (com("mov al, 9|int 21h ;!"), "which function of INT 21h this is depends on AH"),
    "what a service leaves alone": (com("mov ah, 1|int 21h|cmp bl, al|je $+2 ;!"), "BL"),
    "a port": (com("out 61h, al ;!"), "port depends on AL"),
    "the screen": (com("push 0b800h|pop es|mov al, 65|mov [es:0], ax ;!"), "the screen depends on AH"),
    "through memory": (com("mov [v], si|push word [v]|pop cx|jcxz $+2 ;!", "v: dw 0"), "SI"),
    "through pusha": (com("pusha|xor di, di|popa|mov al, [di] ;!"), "DI"),
    "a mask that keeps some": (com("mov bl, 1|and bx, 1ffh|jz $+2 ;!"), "BH"),
    "a local": (com("mov bp, sp|sub sp, 2|inc word [bp-2]|jz $+2 ;!"), "a local variable that was never set"),
    "a local of enter": (com("enter 4, 0|mov word [bp-2], 0|cmp word [bp-4], 0|jz $+2 ;!"), "a local variable"),
    "resb": (
        com("add word [n], 5|mov dl, [n]|mov ah, 2|int 21h ;!", "section .bss|n: resw 1"),
        "test.asm:9 only reserves it",
    ),
    "resb in an exe": (exe(f"{SET_DS}|cmp byte [n], 0|je $+2 ;!", "n: resb 1"), "`n`"),
    "a buffer's size": (com("mov dx, b|mov ah, 0ah|int 21h ;!", "section .bss|b: resb 20"), "size of the buffer"),
    "a gap in a text": (com(f"mov byte [b+1], '$'|mov dx, b|{PRINT} ;!", "section .bss|b: resb 2"), "the text for"),
    "the library": (LIB + exe("call kbdin|call dspout ;!", ""), "dspout depends on DL"),
    "an upper half": (com("mov ax, 1|cmp eax, 1|je $+2 ;!"), "the upper half of EAX"),
    "what a caller's loop left": (com("mov cx, 2|l: loop l|call f", "f: inc cx|m: loop m ;!|ret"), "CX, which this"),
}
WRONG_SEGMENT = {
    "a read": (
        exe("mov al, [a] ;!|add al, [b]", "a: db 1|b: db 2"),
        "`a` is in segment `data`, but DS points at the PSP",
    ),
    "an index": (exe("xor bx, bx|mov [a+bx], bl ;!", "a: db 1, 2"), "DS points at the PSP"),
    "a service": (exe(f"mov dx, a|{PRINT} ;!", "a: db 'hi$'"), "DS points at the PSP"),
    "lea": (exe(f"lea dx, [a]|{PRINT} ;!", "a: db 'hi$'"), "DS points at the PSP"),
    "a macro": ("%macro say 1\nmov dx, %1\nmov ah, 9\nint 21h\n%endmacro\n" + exe("say a ;!", "a: db 'hi$'"), "PSP"),
    "the library": (LIB + exe("mov dx, a|call dspmsg ;!", "a: db 'hi$'"), "DS points at the PSP"),
    "stos": (exe(f"{SET_DS}|mov di, a|stosb ;!", "a: db 1, 2"), "ES points at the PSP"),
    "cmps": (exe(f"{SET_DS}|mov si, a|mov di, a|cmpsb ;!", "a: db 1, 2"), "ES points at the PSP"),
    "the BIOS": (exe("mov bp, a|mov cx, 2|mov bx, 7|xor dx, dx|mov ax, 1300h|int 10h ;!", "a: db 'hi'"), "ES"),
    "the code's segment": (exe("push cs|pop ds|mov al, [a] ;!", "a: db 1"), "points at segment `code`"),
    "BP": (exe(f"{SET_DS}|mov bp, a|mov al, [bp] ;!", "a: db 1"), "SS points at segment `stack`"),
    "left at the screen": (com("push 0b800h|pop ds|inc word [n] ;!", "n: dw 1"), "DS points at the screen"),
    "left by DOS": (com("mov ax, 3508h|int 21h|mov di, n|stosw ;!", "n: dw 1"), "ES points at segment F000h"),
}
OVERRUN = {
    "a constant": (com("mov byte [a+3], 0 ;!", "a: db '123'|b: db 'x$'"), "writes past the end of `a`, into `b`"),
    "an index": (com("mov bx, 6|add ax, [a+bx] ;!", "a: dw 1, 2, 3|n: dw 3"), "reads past the end of `a`, into `n`"),
    "a walk": (com("mov si, a|mov cx, 4|l: lodsb ;!|add dl, al|loop l", "a: db 1, 2, 3|n: db 3"), "into `n`"),
    "a saved pointer": (
        com("mov si, a|pusha|mov si, n|popa|xchg si, di|mov byte [di+3], 0 ;!", "a: db 1, 2, 3|n: db 3"),
        "past the end of `a`",
    ),
    "a sum as address": (com("mov bx, 3|add bx, a|mov [bx], bl ;!", "a: db 1, 2, 3|n: db 3"), "into `n`"),
    "two registers": (com("mov bx, a|mov si, 3|mov [bx+si], bl ;!", "a: db 1, 2, 3|n: db 3"), "into `n`"),
    "an argument": (
        com("push a|call f", "f: mov bp, sp|mov di, [bp+2]|inc word [di+4] ;!|ret 2|a: dw 1, 2|n: dw 0"),
        "`n`",
    ),
    "a stored pointer": (
        com("mov word [p], a|add word [p], 2|mov bx, [p]|mov [bx], bl ;!", "a: db 1, 2|p: dw 0"),
        "`p`",
    ),
    "a rep": (com("mov di, a|mov cx, 21|mov al, 0|rep stosb ;!", "a: times 20 db 1|n: dw 3"), "into `n`"),
    "words for bytes": (com("mov si, a|mov di, b|mov cx, 10|rep movsw ;!", "b: times 10 db 0|a: times 20 db 1"), "`b`"),
    "backwards": (com("mov si, a|sub si, 2|mov [si], si ;!", "n: dw 3|a: dw 1, 2"), "before the start of `a`, in `n`"),
    "into code": (com("jmp s|a: db 1, 2|s: nop|mov bx, 2|mov [a+bx], bl ;!"), "into the code at test.asm:4"),
    "the next array": (com("mov bx, 2|mov [a1+bx], bl ;!|mov al, [a2]", "a1: db 1, 2|a2: db 3, 4"), "into `a2`"),
    "no dollar": (com(f"mov dx, a|{PRINT} ;!", "a: db 'Number? '|b: db 'Error$'"), "runs on into `b`"),
    "a 0 for a dollar": (com(f"mov dx, a|{PRINT} ;!", "a: db 'Hi', 13, 10, 0|b: db 'Error$'"), "runs on into `b`"),
    "no dollar after a line": (com(f"mov dx, a|{PRINT} ;!|mov dx, b", "a: db 'Hi', 13, 10|b: db 'Bye$'"), "`b`"),
    "no dollar after a line, and no use of the next": (
        com(f"mov dx, a|{PRINT} ;!", "a: db 'Hi', 10|b: db 'Error$'"),
        "`b`",
    ),
    "no dollar at the end": (com(f"mov dx, a|{PRINT} ;!", "a: db 'Hi'"), "has no '$'"),
    "no room for binasc": (LIB + exe(f"{SET_DS}|mov bx, a|call binasc ;!", "a: resb 6|n: db 1"), "7 bytes"),
    "the last table": (com("mov bx, 6|add ax, [a+bx] ;!", "a: dw 1, 2, 3"), "into empty memory"),
    "no 0": (com("mov si, a|l: lodsb ;!|or al, al|jnz l", "a: db 'Hi'|b: db 'Error', 0"), "into `b`"),
    "a file's name": (com("mov dx, a|mov ax, 3d00h|int 21h ;!", "a: db 'x.txt'|b: db 'Error', 0"), "has no 0"),
    "a line buffer": (com("mov dx, a|mov ah, 0ah|int 21h ;!", "a: db 20, 0|times 5 db 0|b: db 'Hi$'"), "22 bytes"),
    "its fields": (com("mov dx, a|mov ah, 0ah|int 21h ;!", "a: db 9|n: db 0|t: times 5 db 0|b: db 'Hi$'"), "`b`"),
    "a read": (com("mov dx, a|mov cx, 9|xor bx, bx|mov ah, 3fh|int 21h ;!", "a: times 4 db 0|n: dw 1"), "9 bytes"),
    "a write": (com("mov dx, a|mov cx, 4|mov bx, 1|mov ah, 40h|int 21h ;!", "a: db 'Hi'|b: db 'Error'"), "4 bytes"),
}
WRONG_SIZE = {
    "a read": (com("mov cx, [n] ;!", "n: db 6|flag: db 1"), "`n` is a byte, and this reads a word"),
    "a write": (com("mov word [n], 0 ;!", "n: db 6|flag: db 1"), "writes a word, which takes in `flag`"),
    "the last variable": (com("push word [n] ;!", "n: db 6"), "`n` is a byte"),
    "a pointer": (com("mov si, n|inc word [si] ;!", "n: db 6|flag: db 1"), "`n` is a byte"),
    "resb": (com("mov word [n], 1 ;!", "section .bss|n: resb 1|m: resb 1"), "`n` is a byte"),
    "a doubleword": (com("mov eax, [n] ;!", "n: dw 6|m: dw 1"), "`n` is a word, and this reads a doubleword"),
}
NOT_AN_ADDRESS = {
    "for DOS": (com(f"mov dx, [m]|{PRINT} ;!", "m: db 'Hello$'"), "DX holds the contents of `m`, loaded at test.asm:2"),
    "for a walk": (com("mov si, [m]|lodsb ;!", "m: db 'Hello$'"), "SI holds the contents of `m`"),
    "of numbers": (com("mov bx, [a]|mov ax, [bx] ;!", "a: dw 5, 6, 7"), "BX holds the contents of `a`"),
}
MISSING_BRACKETS = {
    "a byte": (com("mov al, n ;!", "n: db 5"), "this takes a byte of the address of `n`"),
    "a compare": (com("mov al, 1|cmp al, n ;!", "n: db 5"), "`n`"),
    "a sum": (com("mov ax, a|add ax, b ;!", "a: dw 5|b: dw 7"), "this sum starts from the address of `a`"),
    "a factor": (com("mov ax, 2|mov bx, n|mul bx ;!", "n: dw 5"), "this computes with the address of `n`"),
    "a count": (exe("mov cx, n|l: loop l ;!", "m: dw 0|n: dw 5"), "this loop counts down from the address of `n`"),
}
WRONG_FUNCTION = {
    "ax for ah": (com("mov dl, 65|mov ax, 2|int 21h ;!"), "AH is 0, which ends the program"),
    "al for ah": (com("xor ax, ax|mov dl, 65|mov al, 2|int 21h ;!"), "test.asm:4 put 02h in AL"),
}
SLIPS = {
    "never-set": NEVER_SET,
    "wrong-segment": WRONG_SEGMENT,
    "overrun": OVERRUN,
    "wrong-size": WRONG_SIZE,
    "not-an-address": NOT_AN_ADDRESS,
    "missing-brackets": MISSING_BRACKETS,
    "wrong-function": WRONG_FUNCTION,
}

SUM = "xor ax, ax|l: add al, [si]|inc si|loop l"
TWO_ARRAYS = "p: dw 0|a: db 1, 2, 3|n: dw 5|b: db 'hello', 0"
FOLLOW_P = "mov si, [p]|cmp byte [si], 0|je $+2"
CORRECT = {
    # A pointer in memory that is replaced
    "a pointer that is popped": com(f"mov word [p], a|push b|pop word [p]|{FOLLOW_P}", TWO_ARRAYS),
    "a pointer stored in halves": com(f"mov word [p], a|mov ax, b|mov [p], al|mov [p+1], ah|{FOLLOW_P}", TWO_ARRAYS),
    "a pointer copied by bytes": com(
        f"mov word [p], a|mov si, q|mov di, p|mov cx, 2|rep movsb|{FOLLOW_P}", f"{TWO_ARRAYS}|q: dw b"
    ),
    # Addresses as numbers
    "a length as a byte": com("mov cl, size|mov al, e - t", "t: db 1, 2|size equ $ - t|e: db 0"),
    "a table on a page": com("mov bl, t", "align 256|t: db 1, 2"),
    "a length from two labels": com("mov cx, e|sub cx, t|l: loop l", "t: db 1, 2|e: db 0"),
    "an index plus a label": com("mov bx, 1|add bx, t|mov al, [bx]", "t: db 1, 2"),
    "an address in paragraphs": com("mov ax, e|xor dx, dx|mov bx, 16|div bx", "e: db 0"),
    # Values
    "the old way to exit": com("mov ah, 0|mov al, 1|int 21h"),
    "saving": com("push bx|pushf|pusha|mov [v], si|xchg di, bp|popa|popf|pop bx", "v: dw 0"),
    "clearing": com("xor ax, ax|sub bx, bx|and cx, 0|or dx, -1|add ax, bx|add ax, cx|add ax, dx|jz $+2"),
    "sbb": com("stc|sbb ax, ax|jz $+2"),
    "masking": com("mov bl, 7|and bx, 3|mov al, [t+bx]", "t: db 1, 2, 3, 4"),
    "masking by a register": com("mov bl, 7|mov cx, 3|and bx, cx|jz $+2"),
    "testing the half that is set": com("mov al, 1|test ax, 1|jz $+2|mov bh, 1|or bx, bx|js $+2"),
    "shifting out": com("mov al, 1|shl ax, 8|jz $+2|mov bh, 1|mov cl, 8|shr bx, cl|jz $+2"),
    "shifting in": com("mov cx, 16|l: stc|rcl bx, 1|add dx, dx|loop l|cmp bx, dx|je $+2"),
    "shifting a bit into the carry": com("mov al, 1|shr ax, 1|jc $+2"),
    "the low half of a sum": com("mov al, 1|add ax, 30h|mov dl, al|mov ah, 2|int 21h"),
    "widening": com("mov al, 1|cbw|cwd|mov bl, 1|movzx bx, bl|div bx"),
    "products": com("mov al, 3|mul al|mul ax|div ax"),
    "digits": com("mov al, 42|aam|add ax, 3030h|jz $+2|mov bl, 9|xchg ax, bx|add al, 1|daa|jz $+2"),
    "a table lookup": com("mov bx, t|mov al, 1|xlatb|cmp al, 0|je $+2", "t: db 1, 2"),
    "the direction flag": com("mov si, t|lodsb", "t: db 1"),
    "changing one flag": com("pushf|pop ax|or ax, 1|push ax|popf|jc $+2|lahf|sahf"),
    "exit with any code": com("mov ah, 4ch|int 21h"),
    "teletype": com("mov ax, 0e41h|int 10h"),
    "a service's results": com("mov ah, 2ch|int 21h|add cx, dx|jz $+2|mov ah, 1|int 16h|jz $+2"),
    "a result that is what was there": com("mov ah, 0fh|int 10h|mov ah, 3|int 10h|mov ah, 2|int 10h"),
    "a port's value": com("in al, 61h|out 61h, al"),
    "locals": com("push bp|mov bp, sp|sub sp, 4|mov word [bp-2], 0|cmp word [bp-2], 0|je $+2|leave"),
    "a text after a call": com(f"push bx|add sp, 2|call s|db 'Hi$'|s: pop dx|{PRINT}"),
    "a frame over old saves": com(
        "mov dx, h|mov ax, 2560h|int 21h|pusha|add sp, 16|int 60h", "h: mov bp, sp|mov bx, [bp]|mov al, [bx]|iret"
    ),
    "resb filled by rep": com(
        "mov di, b|mov cx, 20|mov al, 0|rep stosb|cmp al, [b+19]|je $+2", "section .bss|b: resb 20"
    ),
    "resb filled by DOS": com(
        "mov byte [b], 9|mov dx, b|mov ah, 0ah|int 21h|cmp byte [b+3], 0|je $+2", "section .bss|b: resb 11"
    ),
    "resb filled by the library": LIB
    + exe(f"{SET_DS}|mov ax, 5|mov bx, b|call binasc|cmp cl, [bx]|je $+2|mov dx, b|call dspmsg", "b: resb 7"),
    "resb filled by the FPU": com("fldz|fistp word [n]|cmp word [n], 0|je $+2", "section .bss|n: resw 1"),
    "copying a record with gaps": com(
        "mov byte [a], 1|mov si, a|mov di, b|mov cx, 10|rep movsb|cmp cl, [b]|je $+2",
        "section .bss|a: resb 10|b: resb 10",
    ),
    "its own stack": com("mov sp, top|push ax|call f|pop ax", "f: ret|section .bss|room: resb 64|top:"),
    "counting on from a loop": com("mov cx, 2|l: loop l|inc cx|m: loop m"),
    "a jump table": com("mov bx, 2|jmp [t+bx]|t: dw a, b|a: nop|b: nop"),
    # Segments
    "variables in the code's segment": exe("mov al, [cs:v]|jmp s|v: db 1|s: push cs|pop ds|mov al, [v]", "d: db 0"),
    "the command line": exe(f"mov cl, [80h]|{SET_DS}|mov [n], cl|mov al, [es:81h]", "n: db 0"),
    "an override": exe("mov ax, data|mov es, ax|mov si, n|mov al, [es:n]|es lodsb", "n: db 0"),
    "seg": exe("mov ax, seg n|mov ds, ax|mov al, [n]", "n: db 0"),
    "a group": "group all data more\nsegment more\nm: db 1\n"
    + exe("mov ax, all|mov ds, ax|mov al, [m]|add al, [n]", "n: db 0"),
    "a buffer and the screen in step": exe(
        f"{SET_DS}|push 0b800h|pop es|mov si, b|mov di, si|mov al, [si]|mov [es:si], al|movsw", "b: times 8 db 1"
    ),
    "a resident copy's signature": com("mov ax, 3508h|int 21h|cmp word [es:mark], 1234h", "mark: dw 1234h"),
    "a length": com("push 0b800h|pop es|mov di, e - m|mov al, 1|stosb|mov di, e|sub di, m|stosb", "m: db 'Hi'|e:"),
    "a register used again": com("mov di, m|mov di, 0|push 0b800h|pop es|mov al, 1|stosb", "m: db 'Hi'"),
    "a stack slot used again": com("push m|pop si|push 0|pop di|push 40h|pop ds|mov al, [di]", "m: db 'Hi'"),
    "a far pointer": com("les di, [p]|mov al, 1|stosb", "p: dw 0, 0b800h"),
    # What belongs together
    "a table over several lines": com(f"mov si, t|mov cx, 6|{SUM}", "t: db 1, 2|db 3, 4|db 5, 6|n: db 0"),
    "rows with labels": com(f"mov si, t|mov cx, 6|{SUM}", "t: db 1, 2|middle: db 3, 4|bottom: db 5, 6"),
    "numbered rows, all used": com(
        f"mov si, r2|mov si, r3|mov si, r1|mov cx, 6|{SUM}", "r1: db 1, 2|r2: db 3, 4|r3: db 5, 6"
    ),
    "a heading": com(f"mov al, [y]|mov si, all|mov cx, 5|{SUM}", "all:|x: db 1, 2|y: db 3, 4, 5"),
    "local labels": com(f"mov al, [p.y]|mov si, p|mov cx, 5|{SUM}", "p: db 1, 2|.y: db 3, 4, 5"),
    "a measured length": com(f"mov al, [y]|mov si, x|mov cx, size|{SUM}", "x: db 1, 2|y: db 3, 4, 5|size equ $ - x"),
    "an end label": com(
        "mov al, [y]|mov si, x|l: add al, [si]|inc si|cmp si, x_end|jb l", "x: db 1, 2|y: db 3, 4, 5|x_end:"
    ),
    "a structure": "struc P\n.x: resw 1\n.y: resb 1\nendstruc\n"
    + com("mov bx, p|mov ax, [bx+P.x]|mov al, [p+P.y]", "p: istruc P|at P.x, dw 1|at P.y, db 2|iend|n: db 0"),
    "a record's fields": com("mov bx, x|mov ax, [bx+2]|add ax, [x+4]|add ax, [y]", "x: dw 1|y: dw 2|z: dw 3"),
    "a DOS buffer with named fields": com(
        "mov dx, most|mov ah, 0ah|int 21h|mov bl, [most+1]|mov bh, 0|mov byte [most+2+bx], '$'|mov dx, text|" + PRINT,
        "most: db 10|typed: db 0|text: resb 10|n: db 1",
    ),
    "a DOS buffer in two": com("mov dx, b|mov ah, 0ah|int 21h", "b: db 5, 0|text: times 5 db '$'|n: db 1"),
    "a DOS buffer at the end": com("mov dx, b|mov ah, 0ah|int 21h|mov al, [b+2]|cmp al, 0", "b: db 80, 0"),
    "free memory": com("mov di, heap|mov cx, 900|mov al, 0|rep stosb|inc byte [heap+99]", "heap:"),
    "halves of a word": com("mov al, [w]|mov ah, [w+1]|mov dx, [d+2]|mov byte [w+1], 0", "w: dw 1|d: dd 2|n: db 0"),
    "a word of two bytes": com("mov ax, [b]|mov [r], ax", "b: db 1, 2|r: resb 2"),
    "named halves": com("mov ax, [lo]|mov dx, [col]", "lo: db 1|hi: db 2|col: db 3|row: db 4"),
    "a word that is masked at once": com("mov ax, [b]|and ax, 0ffh|mov bx, [b]|xor bh, bh", "b: db 1|n: db 2"),
    "a vector in two words": com(
        "les bx, [o]|mov [o+2], es|mov [s], cs|mov word [o], t|jmp far [o]|t:", "o: dw 0|s: dw 0"
    ),
    "copying by words": com("mov si, a|mov di, b|mov cx, 2|rep movsw", "a: db 'abc'|b: times 4 db 0|n: db 1"),
    "a rep of nothing": com("mov di, a + 2|xor cx, cx|rep stosb", "a: db 1, 2|n: db 1"),
    "a backward copy": com("std|mov si, a+9|mov di, b+9|mov cx, 10|rep movsb|cld", "a: times 10 db 1|b: times 10 db 0"),
    "a biased table": com("mov bx, '1'|mov al, [t+bx-'0']|add al, al|mov si, t-1|add al, [si+1]", "n: dw 7|t: db 1, 2"),
    "loading before the test": com("mov si, a|l: lodsw|cmp si, a+4|ja e|add dx, ax|jmp l|e:", "a: dw 1, 2|n: dw 3"),
    "adjusting before the test": com("mov si, a+4|mov cx, [si]|add cx, 5|cmp si, a+4|je $+2", "a: dw 1, 2|n: dw 3"),
    "digits stored from the end": com(
        f"mov di, e|dec di|mov byte [di], '1'|mov dx, di|{PRINT}", "b: times 5 db 0|e: db 13, 10, '$'"
    ),
    "digits stored from an end label": com("mov di, e|mov byte [di-1], '1'", "b: times 5 db 0|e:|n: dw 5, 6"),
    "a text with a field": com(
        f"mov byte [d], '7'|mov dx, m|{PRINT}|mov dx, t", "m: db 'You have '|d: db '0'|t: db ' apples$'"
    ),
    "a field that is still blank": com(f"mov dx, m|{PRINT}", "m: db 'Score: '|d: db '0000'|db '$'"),
    "a field before its text": com(f"mov byte [d], '7'|mov dx, d|{PRINT}", "d: db '0'|t: db ' apples$'"),
    "a shared line end": com(f"mov dx, m|{PRINT}|mov dx, crlf|int 21h", "m: db 'Hi'|crlf: db 13, 10, '$'"),
    "a menu with a label to a line": com(f"mov dx, m1|{PRINT}", "m1: db 'One', 13, 10|m2: db 'Second', 13, 10, '$'"),
    "a text over several lines": com(f"mov dx, m|{PRINT}", "m: db 'One', 13, 10|db 'Two'|db '$'|n: db 'x$'"),
    "a pointer in a variable": com(f"mov dx, [p]|{PRINT}|mov dx, [t]|int 21h", "p: dw m|t: dw m, m, m|m: db 'Hi$'"),
    "a pointer kept in bytes": com(f"mov word [p], m|mov dx, [p]|{PRINT}", "p: times 4 db 0|m: db 'Hi$'"),
    "a table of offsets": com("mov bx, [o]|mov al, [t+bx]|add bx, t|mov al, [bx]", "o: dw 1, 0, 1|t: db 1, 2"),
    "a list of names": com(f"mov si, a|mov cx, 7|{SUM}", "a: db 'ab', 0|b: db 'cde', 0|n: db 1"),
    "adding to the last text": com("mov byte [m+5], '!'|cmp byte [m+5], 0", "m: db 'Hello'"),
    "a delay by a port": com("out 80h, al"),
    "a table of texts": com(f"mov dx, t|add dx, 4|{PRINT}", "t: db 'one$'|two: db 'two$'|size equ $ - t"),
    "setting bits in reserved memory": com("or byte [b], 4|test byte [b], 4|jz $+2", "section .bss|b: resb 1"),
    "a DOS buffer that is all reserved": com(
        "mov byte [m], 5|mov dx, m|mov ah, 0ah|int 21h|cmp byte [n], 0|je $+2|cmp byte [t], 0|je $+2",
        "section .bss|m: resb 1|n: resb 1|t: resb 5|other: resw 1",
    ),
    "ending by function 0": com("mov ax, 0|int 21h"),
    "changing its own code": com("mov byte [p+1], 5|p: mov al, 0|cmp al, 5|je $+2"),
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, slips in SLIPS.items() for name in slips])
def test_a_slip_is_named_once_at_its_line(kind, name):
    source, text = SLIPS[kind][name]
    machine, _, found = run(source)
    line = next(number for number, line in enumerate(source.splitlines(), 1) if ";!" in line)
    source_map = machine.program.source_map
    assert [(finding.kind, source_map.line_at(finding.address).number) for finding in found] == [(kind, line)]
    assert text in found[0].message
    assert found[0].hint.endswith(".")


@pytest.mark.parametrize(("code", "hint"), [("mov al, 9", "writing AL leaves AH"), ("nop", "all of AX holds")])
def test_the_low_half_is_said_to_be_written_only_if_it_was(code, hint):
    (finding,) = run(com(f"{code}|mov bl, 2|div bl"))[2]
    assert hint in finding.hint


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_idiom_gets_no_finding(name):
    _, outcome, found = run(CORRECT[name])
    assert [finding.message for finding in found] == []
    assert outcome is Stop.EXITED


def test_a_routine_is_blamed_for_a_result_that_it_never_set():
    machine, values, found = watched(com("mov ah, bl|mov di, si|nop"), unset=["bx", "di"], routine="Adv")
    machine.run(3)
    values.check_output("di")
    values.check_output("ah")
    assert [finding.message for finding in found] == [
        "the result in AH depends on BL, which Adv never set (it is first used at test.asm:2)"
    ]


def test_going_back_finds_the_same_again():
    source = com(
        "mov si, a|push si|mov cx, 9|l: loop l|pop di|mov [di+2], cl|cmp cl, [r]|je $+2", "a: db 1, 2|r: resb 1"
    )
    source = source.replace("mov [di+2], cl", "mov [di+3], cl") + "\nn: db 0, 0, 0"
    machine, _, found = watched(source)
    history = History(machine)
    history.replay_to(5)
    history.record_change()
    history.replay_to(100)
    first = found.copy()
    assert [finding.kind for finding in first] == ["overrun", "never-set"]
    for tick in (0, 5, 7):
        found.clear()
        history.go_to(tick)
        history.replay_to(100)
        assert found == first


@pytest.mark.parametrize("seed", range(12))
def test_the_checks_never_change_a_run_of_random_instructions(seed):
    generator = random.Random(seed)
    places = ["[a]", "[a+bx]", "[si]", "[di+2]", "[bx+si]", "[bp-2]", "[r]", "[es:r+di]"]
    words = ["ax", "bx", "cx", "dx", "si", "di", "bp"]
    forms = [
        "mov {w}, {v}", "mov {w}, {m}", "mov {m}, {w}", "lea {w}, {m}", "{op} {w}, {x}", "{op} {m}, {w}",
        "{op} e{w}, {m}", "xchg {w}, {m}", "{shift} word {m}, cl", "push {w}|pop word {m}", "pusha|{op} {w}, {v}|popa",
        "and cx, 15|rep {string}", "{string}", "std", "cld", "xlatb", "mul {w}", "jc $+2", "enter 6, 0|leave",
        "movzx {w}, byte {m}", "setl {m}", "lahf", "aaa", "{op} al, {m}", "mov ah, 2ah|int 21h",
    ]  # fmt: skip
    choices = {
        "w": words, "x": words, "m": places, "v": ["a", "b", "r", "a - 2", "3"],
        "op": ["add", "sub", "adc", "and", "or", "xor", "cmp", "test"], "shift": ["shl", "sar", "ror", "rcl"],
        "string": ["movsb", "movsw", "stosw", "lodsb", "cmpsb", "scasw"],
    }  # fmt: skip
    lines = [
        generator.choice(forms).format(**{key: generator.choice(values) for key, values in choices.items()})
        for _ in range(150)
    ]
    source = exe(f"{SET_DS}|mov es, ax|" + "|".join(lines), "a: dw 1, 2, 3|b: db 7|r: resb 9|resb 65000")
    checked, outcome, found = run(source)
    plain = Machine(checked.program)
    while not (plain_outcome := plain.run()):
        pass
    assert found
    assert (outcome, checked.cpu.ticks, bytes(checked.regs)) == (plain_outcome, plain.cpu.ticks, bytes(plain.regs))
    assert checked.memory == plain.memory
