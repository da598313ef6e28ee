"""Advice on lines that NASM refuses. Run these with each version of NASM first on PATH."""

import pytest
from helpers import program_from
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import UserError
from emu.toolchain.advice import WrongLine, explain
from emu.toolchain.diagnostic import diagnostics_of
from emu.toolchain.source import Source, SourceOptions
from libmp.make import build

TEMPLATE = "org 100h\nmain:\n{}\n.wall: ret\nouterloop: ret\ncount: db 0\ntotal: dw 0\n"

# A wrong line, words of its hint, and the first correction
CASES = """
mov ax, bl | sizes differ | movzx ax, bl
add si, cl | sizes differ | movzx ax, cl / add si, ax
mov dl, si | brackets | mov dl, [si]
cmp al, di | brackets | cmp al, [di]
str times 9 db 0 | colon | str: times 9 db 0
mov al, bx | sizes differ | mov al, bl
mov ax, byte [bx] | sizes differ | movzx ax, byte [bx]
mov ds, 0B800h | constant | mov ax, 0B800h / mov ds, ax
mov es, ds | another | mov ax, ds / mov es, ax
add es, 1 | segment register | mov ax, es / add ax, 1 / mov es, ax
Shift example | `;` | ; Shift example
CS holds | `;` | ; CS holds
mul 10 | constant | mov bx, 10 / mul bx
div ax, bx | one operand | div bx
cmp 5, ax | second operand | cmp ax, 5
shl ax, bl | CL | mov cl, bl / shl ax, cl
shl ax, cx | CL | shl ax, cl
mov total, ax | brackets | mov [total], ax
inc count | brackets | inc byte [count]
mov [total], 5 | `byte` or `word` | mov word [total], 5
mov [count], [bx] | memory | mov al, [bx] / mov [count], al
mov ax, [total+cx] | BX or BP | mov bx, cx / mov ax, [bx+total]
mov al, [si+di] | BX or BP | mov bx, si / add bx, di / mov al, [bx]
mov ax, [bx-si] | BX or BP | mov di, bx / sub di, si / mov ax, [di]
mul ax, bx | one operand | mul bx
mov ax, bx+2 | brackets | mov ax, [bx+2]
push al | 16-bit | push ax
push ax, bx | one operand | push ax / push bx
out bx, al | DX | mov dx, bx / out dx, al
mvo ax, 1 | did you mean mov? | mov ax, 1
rep stow | stosw | rep stosw
jum main | jmp | jmp main
movax, 1 | space | mov ax, 1
je wall | did you mean .wall? | je .wall
jnz outer loop | one word | jnz outerloop
jmp main: | `:` | jmp main
add ax [total+bx] | comma | add ax, [total+bx]
mov ax bx | comma | mov ax, bx
mov ax, [bx | never closed | mov ax, [bx]
mov ax, [es;di] | `:` | mov ax, [es:di]
int ox21 | letter o | int 0x21
mov ax, 4c00 | hex | mov ax, 4c00h
mov ax, B800h | digit | mov ax, 0B800h
mov ax, 1 // one | `;` | mov ax, 1 ; one
ja main go on from there | comment | ja main ; go on from there
This program adds numbers | `;` | ; This program adds numbers
12: mov ax, 1 | number | mov ax, 1
mov al, \u2018a\u2019 | pasted | mov al, 'a'
db 'it's' | double quotes | db "it's"
mov dx, offset count | MASM | mov dx, count
mov byte ptr [bx], 1 | MASM | mov byte [bx], 1
rest dw 0 | colon | rest: dw 0
do db 1, 2 | colon | do: db 1, 2
fld dw 0 | colon | fld: dw 0
long dw 0 | NASM's own | my_long dw 0
float: dw 0 | NASM's own | my_float: dw 0
align db 0 | NASM's own | my_align db 0
str db 'a' | colon | str: db 'a'
mov ax, 1110 1111b | no space | mov ax, 1110_1111b
mov ah, 00000111db | binary | mov ah, 00000111b
mov [total], dx:ax | two registers | mov [total], ax / mov [total+2], dx
mov bx, cx:[total] | segment register | mov bx, [cs:total]
mov byte [to!tal], 1 | `!` | mov byte [total], 1
mov byte, [count], 5 | before the bracket | mov byte [count], 5
jump main: | did you mean jmp? | jmp main
jn z main | no space | jnz main
je: main | `:` | je main
jnz cx main | only the label | jnz main
jmp to main | only the label | jmp main
call main(5) | arguments | call main
ax = 5 | `mov` | mov ax, 5
ax, 5 | no instruction | mov ax, 5
cmp ax == 5 | only compares | cmp ax, 5
word [total]++ | `inc` | inc word [total]
x: "hello" | `db` | x: db "hello"
x word 5 | `dw` | x: dw 5
int x = 5 | `dw` | x: dw 5
dw x 5 | name comes first | x: dw 5
x: dw {1, 2} | no brackets | x: dw 1, 2
x[5] db 0 | `times` | x: times 5 db 0
x: db hello world | quotes | x: db 'hello world'
x: 9 times dw 1 | after `times` | x: times 9 dw 1
x: db times 9 1 | `times` | x: times 9 db 1
x equ [bp+4] | `%define` | %define x [bp+4]
x = -1 | `equ` | x equ -1
ax += 2 | `add` | add ax, 2
cx-- | `dec` | dec cx
mov ax = 5 | comma | mov ax, 5
mov ax. 5 | comma | mov ax, 5
mov [total].ax | comma | mov [total], ax
if (ax > 5) | only compares | cmp ax, 5
mov dx, offset [count] | MASM | mov dx, count
main() | arguments | call main
#define N 5 | `%define` | %define N 5
inc word ptr total | `ptr` | inc word [total]
int: 21h | `:` | int 21h
mov [bx] byte, 1 | before the bracket | mov byte [bx], 1
mov ax, [es,di] | colon | mov ax, [es:di]
mov ax, [di:es] | segment comes first | mov ax, [es:di]
je [main] | no brackets | je main
shl ax, si | CL | mov cx, si / shl ax, cl
"""


def diagnostics(source):
    with pytest.raises(UserError) as caught:
        program_from(source)
    return diagnostics_of(caught.value)


def fixes_of(diagnostic):
    return [" / ".join(fix.lines) for fix in diagnostic.fixes]


@pytest.mark.parametrize(
    ("wrong", "underlined", "corrected"),
    [
        ("\tmvo\tax, 1\t; one", "mvo", "\tmov\tax, 1\t; one"),
        ("top:  mov   [total], 5 ; five", "[total]", "top:  mov   word [total], 5 ; five"),
        ("top:  mul   10 ; ten", "10", "top:  mov bx, 10\n      mul   bx ; ten"),
        ("  je wall", "wall", "  je .wall"),
        ("  mov ax, [es;di] ; far", "[es", "  mov ax, [es:di] ; far"),
    ],
)
def test_a_fix_is_an_edit_that_keeps_the_layout_and_the_comment(wrong, underlined, corrected):
    (error,) = diagnostics(TEMPLATE.format(wrong))
    start, end, text = error.fixes[0]
    assert (wrong[slice(*error.columns)], wrong[:start] + text + wrong[end:]) == (underlined, corrected)


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_a_wrong_line_gets_its_cause_and_corrections_that_assemble(case):
    wrong, words, fix = case.split(" | ")
    error = diagnostics(TEMPLATE.format(wrong))[0]
    assert (error.line, error.quote) == (3, wrong) and f"3 | {wrong}" in str(error)
    assert words in error.hint and fixes_of(error)[0] == fix
    for each in error.fixes:
        assert not program_from(TEMPLATE.format(wrong[: each.start] + each.text + wrong[each.end :])).warnings


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("mov ax, [total+[count]]", "do not nest"),
        ("mov ax, [total+count]", "load `[count]` into"),
        ("mov ax, [total]*2", "cannot compute"),
        ("mov cx, sizeof total", "equ $-total"),
        ("mov ax, seg total", "take it from CS"),
        ("mov si, seg\nseg: times 9 db 0", "NASM's own"),
        ("cmp zf, 0", "`jz`"),
        ("mov ax, ip", "`jmp` and `call` set it"),
        ("mov al, [flags]\nflag: db 0", "did you mean flag?"),
        ("loop cx", "always counts in CX"),
        ("loop far_away\ntimes 200 nop\nfar_away:", "Write `dec cx` then `jnz far_away`"),
        ("resb 1, 2", "one number"),
        ("times 510-$ db 0", "`$-$$`"),
        ("mod ax, 2", "remainder"),
        ("mov ax, [total+dx]\nadd [total+bx], ax", "`mov si, dx`"),
        ("mov ax, [total+dx]\nxor bx, bx", "`mov bx, dx`"),
        ("mov es, 5\ninc al", "`mov bx, 5`"),
        ("mov es, 5\nmov ah, 2", "`mov ax, 5`"),
        ("mul 10\nadd ax, bx", "`mov cx, 10`"),
        ("pop byte [count]\npush ax", "`mov [count], bl`"),
        ("org Ok100", "Write `org 100h`"),
        ("mov dx, prompt", "declare the text"),
        ("org [100h]", "Write `org 100h`"),
        ("list: dw 1, 2\n3, 4", "Write `dw 3, 4`"),
        ("list: dw\n" + "300, " * 99 + "1", "each of its lines with `dw`"),
        ("This goes on " * 40, "put `;` before it"),
        ("list: dw 1\nlist dx, [bx]", "Write `mov dx, [bx]`"),
        ("num1: dw 1\nmov ax, [num2]", "declare the variable"),
        ("section .data\nmov ax, [data]", "declare the variable"),
    ],
    ids=lambda text: text[:30],
)
def test_the_hint_names_the_cause(lines, words):
    assert words in diagnostics(TEMPLATE.format(lines))[0].hint


MASM = ".model small\n.stack\n.data\ntotal dw 0\nlist db 9 dup(?)\n.code\nmain:\n{}\nend main"


@pytest.mark.parametrize(
    ("wrong", "words", "fix"),
    [
        ("mov total, total", "in memory", "mov ax, total / mov total, ax"),
        ("cmp list[si], list[di]", "in memory", "mov al, list[di] / cmp list[si], al"),
        ("mov byte ptr total, list", "in memory", "mov al, list / mov byte ptr total, al"),
        ("mov ds, @data", "constant", "mov ax, @data / mov ds, ax"),
        ("mul 10", "constant", "mov bx, 10 / mul bx"),
        ("push al", "16-bit", "push ax"),
        ("mov cx, al", "sizes differ", "mov cl, al / mov ch, 0"),
        ("shl total, bl", "CL", "mov cl, bl / shl total, cl"),
        ("cmp 5, total", "second operand", "cmp total, 5"),
    ],
)
def test_masm_gets_corrections_in_its_own_spelling(wrong, words, fix):
    (error,) = diagnostics(MASM.format(wrong))
    assert words in error.hint and fixes_of(error)[0] == fix
    assert not program_from(MASM.format(error.fixes[0].text)).warnings


def test_an_instruction_with_no_space_is_not_left_to_pass_for_a_label():
    (warning,) = program_from(TEMPLATE.format("int21h")).warnings
    assert warning.hint == "did you mean int 21h?"


def test_a_number_alone_is_an_org_only_where_there_is_none():
    assert "`org 100h`" in diagnostics("100h\nret")[0].hint
    assert fixes_of(diagnostics("org 100h\n100h\nret")[0]) == ["; 100h"]


def test_every_further_definition_points_at_the_first():
    errors = diagnostics("org 100h\na: nop\na: nop\na: nop")
    assert [(error.line, error.message[-2:]) for error in errors] == [(3, ":2"), (4, ":2")]


def test_an_undefined_label_brings_no_error_of_nasms_own_making():
    assert [error.line for error in diagnostics("mov ax, 1\njz nowhere\nmov bx, 2")] == [2]


def test_an_address_does_not_fit_in_a_byte():
    (error,) = diagnostics("segment code\n..start: nop\nmov al, count\ncount: db 1")
    assert fixes_of(error) == ["mov al, [count]"]


@pytest.mark.parametrize(("line", "fix"), [("out 3C8h, al", "mov dx, 3C8h / out dx, al"), ("db 1000", "dw 1000")])
def test_a_value_that_is_cut_short_is_a_warning_with_advice(line, fix):
    (warning,) = program_from(TEMPLATE.format(line)).warnings
    assert fixes_of(warning) == [fix]


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("mov word [0B8000h], 1F51h", "mov ax, 0xB800 / mov es, ax / mov word [es:0x0], 1F51h"),
        ("mov [0xA0140+di], al", "mov bx, 0xA000 / mov es, bx / mov [es:0x140+di], al"),
        ("mov al, [VIDEO]\nVIDEO equ 0B80A0h", "mov bx, 0xB800 / mov es, bx / mov al, [es:0xA0]"),
        ("mov di, 0B8000h", None),
    ],
)
def test_a_flat_address_needs_a_segment(line, fix):
    (warning,) = program_from(TEMPLATE.format(line)).warnings
    assert "flat address" in warning.hint and "in ES" in warning.hint
    assert fixes_of(warning) == ([fix] if fix else [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("line", "fix"),
    [("mov dl,\u2018A\u2019", "mov dl,'A'"), ("db \u201cHi you\u201d", 'db "Hi you"'), ("dw \u20131", "dw -1")],
)
def test_pasted_punctuation_in_either_encoding(encoding, line, fix, tmp_path):
    (tmp_path / "a.asm").write_text(TEMPLATE.format(line), encoding)
    with pytest.raises(UserError) as caught:
        build([tmp_path / "a.asm"])
    error = diagnostics_of(caught.value)[0]
    assert "pasted" in error.hint and fixes_of(error) == [fix]


@pytest.mark.parametrize("name", ["wait", "Wait", "lock", "rep"])
def test_a_label_with_the_name_of_a_prefix(name):
    errors = diagnostics(f"org 100h\n{name}: cmp ax, 1\njb {name}\ncall {name}")
    assert [error.line for error in errors] == [2, 3, 4]
    assert all(f"`{name}` is a word of NASM's own" in error.hint for error in errors)


@pytest.mark.parametrize("definition", ["size equ $-total", "size: EQU ($ - total) / 2 ; words", "size equ $-total-1"])
def test_a_length_in_brackets_is_a_warning(definition):
    (warning,) = program_from(f"{TEMPLATE.format('mov cx, [size]')}{definition}").warnings
    assert (warning.line, warning.hint) == (3, "leave out the brackets")


@pytest.mark.parametrize(
    ("line", "definition"),
    [
        ("mov al, [size]", "size equ 80h"),
        ("mov al, [size]", "size equ $-2"),
        ("mov al, [size]", "size equ $-total+8000h"),
        ("mov al, [size]", "size equ $-main"),
        ("mov al, [bx+size]", "size equ $-total"),
        ("lea cx, [size]", "size equ $-total"),
        ("mov cx, size ; not [size]", "size equ $-total"),
    ],
)
def test_a_constant_that_may_be_an_address_is_left_alone(line, definition):
    assert not program_from(f"{TEMPLATE.format(line)}{definition}").warnings


def test_the_mazes_constants_take_no_brackets():
    source = '%include "maze.def"\nsegment code\nAdv: cmp {}, [WALL]\nret'
    (error,) = diagnostics(source.format("byte [_MAZE+di]"))
    assert fixes_of(error) == ["Adv: cmp byte [_MAZE+di], WALL"]
    (warning,) = program_from(source.format("al")).warnings
    assert "`WALL` is a number" in warning.message


def test_a_file_of_routines_gets_advice_on_lines_that_name_the_librarys_variables():
    (error,) = diagnostics('%include "maze.def"\nsegment code\nAdv: add di, [Movement+al]\nret')
    assert "BX or BP" in error.hint


def test_masms_name_for_the_data_segment_in_a_nasm_source():
    (error,) = diagnostics("segment data\ndb 0\nsegment code\n..start: mov ax, @data")
    assert "the name that follows your `segment`" in error.hint


def test_a_correction_that_nasm_refuses_is_not_proposed():
    (error,) = diagnostics("org 100h\ncpu 8086\nmov ax, bl")
    assert "sizes differ" in error.hint and not error.fixes


def test_a_forgotten_dot_where_a_constant_has_the_name():
    (error,) = diagnostics('%include "maze.def"\nsegment code\nAdv: je wall\n.wall: ret')
    assert (error.line, error.hint) == (3, "did you mean .wall?")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("section .text\nglobal _start\n_start: mov eax, 1\nint 80h", "Linux code"),
        ("global _start\n_start: mov rax, 60\nsyscall", "Linux code"),
        ("include Irvine32.inc\n.code\nmain proc", "32-bit MASM"),
        ("p386\nmodel use32 flat\nextrn ExitProcess:near\nend start", "32-bit MASM"),
        ("extern ExitProcess\nsegment code use32\n..start: call ExitProcess", "Windows code"),
        ("extern exit\nimport exit msvcrt.dll\nsegment code use32\nstart: call [exit]", "Windows code"),
        ("global _start\n_start: mov eax, 4C00h\nint 21h", "nothing says where to start"),
        ("org 100h\nint 80h\nmov eax, bl, 1", "takes 2 operands"),
    ],
)
def test_a_foreign_source_is_named(source, words):
    assert words in str(diagnostics(source)[0])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("advice") / "a.asm"
    path.write_text(TEMPLATE.format("nop"))
    return Source(path, SourceOptions())


PIECES = sorted(
    {piece for case in CASES.strip().splitlines() for piece in case.split(" | ")[0].split()} | set(",[]:'+")
)


@given(st.lists(st.sampled_from(PIECES), max_size=5), st.sampled_from(["", "instruction expected", "out of range"]))
def test_any_line_can_be_explained_or_passed_over(source, pieces, nasm_says):
    explanation = explain(WrongLine(source, source.lines[2], nasm_says, " ".join(pieces)))
    assert explanation is None or explanation.cause
