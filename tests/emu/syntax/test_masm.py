"""MASM, TASM and emu8086 source: what it means, how it is told from NASM's, and what is refused."""

import pytest
from helpers import execute, mousetrap_json, play_to_the_end, program_from, runner_for, variable
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.errors import UserError
from emu.pc.machine import Machine
from emu.syntax.dialects import detect_dialect
from emu.syntax.lexer import Dialect
from emu.syntax.parser import parse_source
from emu.toolchain.diagnostic import AssemblyError
from emu.toolchain.flat import assemble_flat
from emu.toolchain.source import Source, SourceOptions
from emu.variables import VariableTable
from libmp.make import build

DATA = """
Point   struc
x       dw 1
y       dw 2
Point   ends
b1      db 1, 2, 3
w1      dw 4 dup (?), 9
far1    dd ?
p       Point <>
COUNT   equ 3
"""


def small(code, data=DATA):
    """The code starts on line 3."""
    return f".model small\n.code\n{code}\n.data\n{data}\n.stack\nend"


def lowered(code, data=DATA, dialect=Dialect.MASM):
    lines = parse_source(small(code, data), dialect=dialect).lines[2 : 3 + code.count("\n")]
    return " / ".join(statement.code for line in lines for statement in line.expansion)


def errors_of(source):
    with pytest.raises(AssemblyError) as caught:
        program_from(source)
    return caught.value.diagnostics


def values_of(program, machine=None):
    return VariableTable(program).values((machine or Machine(program)).memory)


@pytest.mark.parametrize(
    ("masm", "nasm"),
    [
        ("mov AX, W1", "mov ax, [w1]"),
        ("mov ax, offset w1 + 2", "mov ax, w1 + 2"),
        ("inc w1", "inc word [w1]"),
        ("mov ax, w1,\nnop", "mov ax, [w1] / nop"),
        ("mov b1[bx][si] - 1, COUNT", "mov byte [b1 - 1 + bx + si], COUNT"),
        ("mov al, byte ptr w1 + 1", "mov al, [w1 + 1]"),
        ("mov es:[di], word ptr 5", "mov word [es:di], 5"),
        ("mov ax, ds:1000h", "mov ax, [01000h]"),
        ("mov ax, [5]", "mov ax, 5"),
        ("mov ax, 'AB'", "mov ax, 16706"),
        ("mov al, not 80h", "mov al, 127"),
        ("mov ax, -7 / 2 + (7 mod 4) shl 4", "mov ax, 45"),
        ("ARG equ [bp+4]\nmov ax, ARG", "mov ax, [bp + 4]"),
        ("mov ax, seg w1", "mov ax, seg w1"),
        ("mov cx, length w1 * 100h + lengthof w1", "mov cx, 1029"),
        ("mov cx, size w1 * 100h + sizeof w1", "mov cx, 2058"),
        ("mov cx, type far1 + size Point", "mov cx, 8"),
        ("mov p.y, 3", "mov word [p + 2], 3"),
        ("dec (Point ptr [bx]).y", "dec word [bx + 2]"),
        ("inc [bx].Point.y\nmov ax, Point.y", "inc word [bx + 2] / mov ax, 2"),
        ("lea si, w1[2]", "lea si, [w1 + 2]"),
        ("les di, far1", "les di, [far1]"),
        ("jmp w1[bx]\ncall far1", "jmp [w1 + bx] / call far [far1]"),
        ("rep movs b1, b1\nlods word ptr es:[si]", "rep movsb / es lodsw"),
        ("int 3", "int3"),
        ("f proc far\nret 2\nf endp\ncall f", "f: / retf 2 / call far f"),
        ("here db 0\nmov al, here", "here: db 0 / mov al, [cs:here]"),
        ("assume ds:nothing, es:@data, ss:nothing\nmov al, b1", "mov al, [es:b1]"),
        ("a proc\nx: jmp x\na endp\nb proc\nx: jmp x\nb endp", "a: / x: / jmp x / b: / b.x: / jmp b.x"),
        ("@@: jmp @F\n@@: jmp @B", "..@1.anonymous: / jmp ..@2.anonymous / ..@2.anonymous: / jmp ..@2.anonymous"),
        ("n = 1\nrept 2\nmov al, n\nn = n * 3\nendm", "mov al, 1 / mov al, 3 / n equ 9"),
        ("if 3 gt 2\nnop\nelse\ncli\nendif", "nop"),
        ("m macro a, b:=<2>\nlocal x\nx: mov a&l, b\nendm\nm d", "..@1.x: / mov dl, 2"),
        ("if 0\nif 1\nnop\nelse\nsti\nendif\nelseifidni <a>, <A>\ncli\nelse\nstc\nendif", "cli"),
        ("m macro a\nifb <a>\nexitm\nendif\nint a\nendm\nm\nm 1", "int 1"),
        ("irp r, <ax, bx>\npush r\nendm\nirpc n, 12\nint n\nendm", "push ax / push bx / int 1 / int 2"),
        ("mov ax, -7 mod 4 + (2 gt 1) + high 1234h", "mov ax, 14"),
        ("print macro\nendm\nprint: jmp print", "print: / jmp print"),
        ("comment * not\ncode *\nnop", "nop"),
        ("fadd st, st(1)\nfld far1", "fadd st0, st1 / fld dword [far1]"),
    ],
)
def test_what_masm_means(masm, nasm):
    assert lowered(masm) == nasm


@pytest.mark.parametrize(
    ("emu8086", "nasm"),
    [
        ("mov ax, [5]", "mov ax, [5]"),
        ("mov [bx], 5\nmov [bx], 300", "mov byte [bx], 5 / mov word [bx], 300"),
        ("inc b.[bx]\nmov w.b1, 1", "inc byte [bx] / mov word [b1], 1"),
        ("mov ax, [b1]", "mov ax, [b1]"),
        ("mov ax, far1\nmul far1\n.386\nmul far1", "mov ax, [far1] / mul word [far1] / mul dword [far1]"),
        ("dw FFFFh\ns db ,13, 10,", "dw 0FFFFh / s: db 13, 10"),
        ("db 1,, 2\ndw dup<0>", "db 1, 2 / times (1) dw 0"),
        ("mov al, b1+si", "mov al, [b1 + si]"),
        ("fs: jz fs\nmov byte ptr (di+1), 0", "fs: / jz fs / mov byte [di + 1], 0"),
        ("loop: loop loop", "loop: / loop loop"),
        ("size dw 1\nmov ax, size + 2", "size: dw 1 / mov ax, [cs:size + 2]"),
        ("assume ds:nothing, es:@data\nmov al, b1", "mov al, [b1]"),
        ("m 1\nm macro a\nint a\nendm", "int 1"),
    ],
)
def test_what_emu8086_means(emu8086, nasm):
    assert lowered(emu8086, dialect=Dialect.EMU8086) == nasm


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("db 'it''s', \"a\"\"b\", -1", b"it'sa\"b\xff"),
        ("dw 'ab', 'c'", b"bac\0"),
        ("db 2 dup (1, 2 dup (7)), 0 dup (5), ?", b"\1\7\7\1\7\7\0"),
        ("db 2 dup (3 dup (7)), 2 dup (1, ?), 2 dup (?, ?), ''", b"\7" * 6 + b"\1\0\1\0" + bytes(4)),
        ("db 1,\n 2, \\\n 3", b"\1\2\3"),
        ("s db 'abc'\ndb $ - s\nn equ ($ - s) / 2\ndb n dup (9)", b"abc\3\x09\x09"),
        ("s db 'abc'\ndb ($ - s) dup (2 dup (9))", b"abc" + b"\x09" * 6),
        ("dd 1.5\ndt 1234", b"\0\0\xc0\x3f\x34\x12" + bytes(8)),
        ("T struc\ndb 1\nf dw 2\ng db 'xyz'\nT ends\nT 2 dup (<, 5, 'a'>)", b"\1\5\0a  " * 2),
        ("db 1\norg 104h\ndb 2\neven\ndb 3", b"\1\0\0\0\2\0\3"),
    ],
)
def test_data(data, expected):
    assert program_from(f".model tiny\n.code\norg 100h\n{data}\nend").image == expected


SEGMENTS = """
Data    SEGMENT
Marks   DW 7, 30, 12
Best    DW ?
Data    ENDS
Code    SEGMENT
        ASSUME CS:Code, DS:Data
Show    PROC
        MOV AH, 2
        INT 21H
        RET
Show    ENDP
Start:  MOV AX, data
        MOV DS, AX
        MOV AX, MARKS[2]
        MOV best, AX
        MOV DL, '!'
        CALL show
        {ending}
Code    ENDS
        END Start
"""


@pytest.mark.parametrize("ending", ["MOV AH, 4CH\nINT 21H", "HLT", "INT 3", "", "HLT\nOther: MOV Best, 0"])
def test_a_lab_program_finishes_however_it_ends(ending):
    machine, _ = execute(SEGMENTS.format(ending=ending))
    assert machine.process.exit_code is not None
    assert values_of(machine.program, machine) == {"Marks": [7, 30, 12], "Best": 30}


@pytest.mark.parametrize(("after", "output"), [("", ""), ("n: dw 0", ""), ("align 16", "A"), ("db 90h", "A")])
def test_nasm_ends_at_hlt_only_if_no_code_can_follow(after, output):
    rest = "mov dl, 'A'\nmov ah, 2\nint 21h\nret" if output else ""
    _, result = execute(f"org 100h\nhlt\n{after}\n{rest}")
    assert (result["status"], result["output"]) == ("exited", output)


def test_int_3_on_the_way_is_only_a_breakpoint():
    assert variable(execute(SEGMENTS.format(ending="INT 3\nINC Best\nINT 3"))[0], "Best") == 31


@pytest.mark.parametrize(
    "source",
    [
        ".model small\n.stack\n.data\nn dw 5\n.code\n.startup\ninc n\n.exit\nend",
        ".model tiny\n.data\nn dw 5\n.code\norg 100h\nstart: inc n\nret\nend start",
        "org 100h\n.data\nn dw 5\n.code\nmov ax, @data\nmov ds, ax\ninc n\nret",
        "data segment\nn dw 5\nends\ncode segment\nstart: mov ax, data\nmov ds, ax\ninc n\nends\nend start",
        "IDEAL\nMODEL small\nSTACK 100h\nDATASEG\nn dw 5\nCODESEG\ns: mov ax, @data\nmov ds, ax\ninc [word n]\nEND s",
        "jmp start\nn dw 0\nstart: mov [100h], 6\nmov al, [100h]\nadd n, ax\nhlt",
        ".model tiny\n.code\nn dw 5\nf: inc n\nret\nstart: call f\nint 20h\nend start",
        "org 100h\nmov cx, 6\na: inc n\njmp b\ndb 200 dup (0)\nb: loop a\nret\nn dw 0\nend",
    ],
)
def test_each_kind_of_program_runs(source):
    machine, _ = execute(source)
    assert (variable(machine, "n"), machine.process.exit_code is not None) == (6, True)


def test_the_library_of_emu8086():
    source = """
        include 'emu8086.inc'
        org 100h
        call clear_screen
        print 'n? '
        call scan_num
        printn
        mov ax, cx
        call print_num
        gotoxy 10, 1
        call pthis
        db 'name? ', 0
        mov di, offset text
        mov dx, 4
        call get_string
        putc '='
        mov si, di
        call print_string
        ret
        text db 4 dup (?)
        define_clear_screen
        define_scan_num
        define_print_num
        define_print_num_uns
        define_pthis
        define_get_string
        define_print_string
    """
    rows = execute(source, keys="-1x29<bs>3<enter>abcd<enter>")[0].video.frame().text()
    assert [row.rstrip() for row in rows[:2]] == ["n? -123", "-123      name? abc=abc"]


def test_a_finding_in_the_library_is_at_the_call():
    code = "lea si, a\ncall print_string\nmov al, b\nret\na db 'Hello'\nb db 'World', 0\nDEFINE_PRINT_STRING"
    _, result = execute(f"include emu8086.inc\norg 100h\n{code}")
    assert [(finding["kind"], finding["line"]) for finding in result["findings"]] == [("overrun", 4)]


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("org 100h\nmov al, n\nret\nn db 7", "--dialect emu8086"),
        ("mov ah, 2\nmov dl, 0\ntop: int 21h\nloop top\nhlt", "Check that CX is set"),
        (small("mov ax, 61h\npush ax\nnop\nret"), "End the main code"),
        ("org 100h\nlea si, a+2\nmov ax, [si]\nadd b, ax\nret\na db 1, 2, 3\nb dw 1", "a register of their size"),
    ],
)
def test_a_finding_gives_the_cause(source, hint):
    assert hint in execute(source)[1]["findings"][0]["hint"]


def test_lines_and_variables_are_the_students_own():
    program = program_from(small("m macro\nnop\nnop\nendm\nm\ncli"))
    code = [(line.number, line.end - line.address) for line in program.source_map.lines if not line.is_data]
    assert code == [(7, 2), (8, 1)]
    assert values_of(program) == {"b1": [1, 2, 3], "w1": [0, 0, 0, 0, 9], "far1": 0, "p": [1, 2]}
    assert [part.field for part in VariableTable(program).declarations[-1].parts] == ["x", "y"]
    assert program.source_map.constants["COUNT"] == 3


@pytest.mark.parametrize(
    ("source", "dialect"),
    [
        (".model small\n.code\nend", "masm"),
        ("COMMENT %\n% \nc segment\nassume cs:c\nends\nend", "masm"),
        ("c segment\nends\nend", "emu8086"),
        (".model small\n.code\nmov [1000h], al\nend", "emu8086"),
        ("org 100h\nmov dx, offset m\nm db 0", "emu8086"),
        ("org 100h\ninc n\nn db 0", "emu8086"),
        ("mov ax, 1\nhlt", "emu8086"),
        ("port equ 1\ncall pause\nwait: ret\npause: jmp wait", "emu8086"),
        ("org 100h\nmov al, n+si\nn db 0", "emu8086"),
        ("org 100h\n.code\ndone: jmp done:", "emu8086"),
        ("org 100h\n.data\nstr db 0", "emu8086"),
        ("org 100h\nstr db 0", "nasm"),
        ("org 100h\n.data\nwait db 0", "nasm"),
        ("org 100h\nlea di, n+si\nn db 0", "nasm"),
        ("#make_COM#\norg 100h\nret", "emu8086"),
        ("org 1000h\nmov ax, 1\nhlt", "emu8086"),
        ("org 100\nmov ax, 1\nhlt", "nasm"),
        ("org 100h\nmov ax, 1\nhlt", "nasm"),
        ("org 100h\nmov ax, n\nn dw 0", "nasm"),
        ("org 100h\n.data\ntitle db 0\nend\noffset dw 0\nmov ax, [offset]", "nasm"),
        ("org 100h\nmov dx, m\nmov byte ptr [m], 0\nm db 'hi'", "nasm"),
        ("org 100h\nmov al, [n]\ninc n\nn db 0", "nasm"),
        ("%if 0\n.model small\n%endif", "nasm"),
        ("org 100h\nmain: mov dx, m\nm db 'hi'\nend main", "nasm"),
        ("main proc\ntimes 3 nop", "nasm"),
        ("here segment code\nnop", "nasm"),
        ("Sum: add ax, bx\nret", "nasm"),
        ("Sum: add ax, bx\njmp Sum", "nasm"),
    ],
)
def test_the_dialect_is_told_from_the_file(source, dialect):
    assert detect_dialect(source.split("\n")) == dialect


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("org 100h\nmov ax, n\nret\nn dw 0", None),
        ("org 100h ; from emu8086's template\nmov ax, n\nret\nn dw 0", "--dialect emu8086"),
        ("org 100h\n.data\nn dw 0\n.code\nret", "--dialect emu8086"),
        ("org 100h\ninc n\nret\nn dw 0", "--dialect nasm"),
        (".model small\n.code\nmov ax, [5]\nend", "--dialect emu8086"),
        ("#start=robot.exe#\nout 9, al", "ports"),
    ],
)
def test_a_doubt_is_named(source, said):
    assert [said in warning.hint for warning in program_from(source).warnings] == ([True] if said else [])


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("mov dx, b1", "write `OFFSET b1`"),
        ("mov w1, al", "BYTE PTR w1"),
        ("mov al, 256", "does not fit in a byte"),
        ("mov ax, w2", "did you mean `w1`?"),
        ("mov al, FFh", "write `0FFh`"),
        ("mov al, [cx]", "CX cannot be used in an address"),
        ("mov ax, w1 * 2", "cannot compute with a variable"),
        ("mvo ax, 1", "did you mean `mov`?"),
        ("printn 'x'", "include emu8086.inc"),
        ("db 'hi', $", "write '$' in quotes"),
        (".if ax", "does not support .IF"),
        ("invoke f", "does not support INVOKE"),
        ("db dup 50 ('$')", "DUP has no count"),
        ("db 8 dup (0)\norg 4", "ORG goes back"),
        ("call print_num", "DEFINE_PRINT_NUM"),
        ("call its_routine\ninclude missing.inc", "cannot find missing.inc"),
        ("db 1000000 dup (1000 dup (0))", "a segment holds 65,536"),
        ("db 99999999 dup (1, ?)", "a segment holds 65,536"),
        ("mov ax, 1 shl 64", "from 0 to 63"),
        ("rept 200\ndb 20000 dup (1, 2)\nendm", "the PC's 640 KB"),
        ("m macro\nm\nendm\nm", "nest more than 32"),
        ("rept 99999999\nendm", "past the limit"),
        ("m macro a\nm <a a a a>\nendm\nm 1", "past the limit"),
        ("a equ b\nb equ a\ndb a", "defined by itself"),
    ],
)
def test_a_mistake_is_named_at_its_line(code, said):
    errors = errors_of(small(code))
    assert said in str(errors[0])
    assert 3 <= errors[0].line <= 3 + code.count("\n")


def test_an_unknown_name_is_underlined_and_has_a_fix():
    (error,) = errors_of(small("top: mov ax, w2"))
    assert (error.columns, error.fixes) == ((13, 15), ((13, 15, "w1"),))


def test_modules_link_across_dialects(write):
    main = ".model small\nextrn TWICE:near, seven:abs\n.code\ns: mov ax, Seven\ncall twice\nhlt\nend s"
    constant = ".model small\npublic Seven\nSeven equ 7\nend"
    routine = "global twice\nsegment _TEXT class=CODE\ntwice: add ax, ax\nret"
    runner = runner_for(build([write("a.asm", main), write("b.asm", constant), write("c.asm", routine)]))
    play_to_the_end(runner)
    assert runner.session.machine.regs.ax == 14


def test_an_error_of_nasm_shows_only_the_students_line():
    (error,) = errors_of(small("mov w1, w1"))
    assert (error.line, error.quote) == (3, "mov w1, w1")
    assert "reserved" not in str(error)


def test_an_untrusted_source_includes_only_its_own_files(tmp_path):
    (tmp_path / "secret.inc").write_text("nop")
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "OWN.INC").write_text("cli")
    path, options = tmp_path / "work" / "a.asm", SourceOptions(untrusted=True, readable_folder=tmp_path / "work")
    path.write_text("org 100h\ninclude own.inc\ninclude emu8086.inc")
    assert assemble_flat(Source(path, options)).image[0] == 0xFA
    for name in ("..\\secret.inc", tmp_path / "secret.inc"):
        path.write_text(f"org 100h\ninclude {name}")
        with pytest.raises(UserError, match="cannot find"):
            assemble_flat(Source(path, options))


PIECES = (
    "mov add jmp call lods ret fld db dw dd dt dup ? ( ) [ ] < > , : . + - * / & % = ' \\ # 0 1 7 0FFh 1.5 'ab' ax al"
    " bx es st a b T $ @@ @F offset seg type length sizeof this byte word far ptr equ label proc endp segment ends"
    " struc macro endm local rept irp if else endif exitm org align assume extrn public group end .model .data .code"
    " .stack .startup .exit comment include"
)
LINES = st.lists(st.sampled_from(PIECES.split()), min_size=1, max_size=6).map(" ".join)
KNOWN = ["a db 1", "b equ a", "T struc", "T ends", "a macro b", "endm", "b proc", "a segment", ".model small", "b T <>"]


@settings(max_examples=300)
@given(st.lists(LINES | st.sampled_from(KNOWN), max_size=8), st.sampled_from([Dialect.MASM, Dialect.EMU8086]))
def test_any_text_is_read_without_raising(lines, dialect):
    assert [line.text for line in parse_source("\n".join(lines), dialect=dialect).lines] == (lines or [""])


def expressions():
    def combine(parts):
        operators = st.sampled_from([("+", "+"), ("-", "-"), ("*", "*"), ("and", "&"), ("or", "|")])
        pairs = st.tuples(parts, operators, parts)
        return pairs.map(lambda p: (f"({p[0][0]} {p[1][0]} {p[2][0]})", f"({p[0][1]} {p[1][1]} {p[2][1]})"))

    numbers = st.tuples(st.integers(0, 999), st.sampled_from(["{}", "0{:x}h", "{:b}b", "{:o}o"]))
    return st.recursive(numbers.map(lambda n: (n[1].format(n[0]), str(n[0]))), combine, max_leaves=6)


@given(expressions())
def test_a_constant_has_the_value_that_python_gives_it(expression):
    masm, python = expression
    assert lowered(f"mov ax, {masm} and 0FFFFh + 0", data="") == f"mov ax, {eval(python) & 0xFFFF}"


def test_the_dialect_can_be_named(write):
    path = write("a.asm", "org 100h\nmov ax, n\nmov [n], ax\nret\nn dw 7")
    assert mousetrap_json("run", path)["variables"] == {"n": 0x107}
    assert mousetrap_json("run", path, "--dialect", "emu8086")["variables"] == {"n": 7}
