"""One result on every NASM, what an untrusted source may ask of it, and the host's troubles.

Run these with each version of NASM first on PATH.
"""

import os
import pickle
import re
import shutil
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import program_from, skeleton
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import HostError, UserError
from emu.syntax.confinement import confine
from emu.syntax.statement import parse_statement
from emu.toolchain import nasm, sandbox
from emu.toolchain.build import assemble_module
from emu.toolchain.diagnostic import AssemblyError
from emu.toolchain.flat import assemble_flat
from emu.toolchain.nasm_versions import may_need_refusal, refusal, respelled
from emu.toolchain.source import Source, SourceOptions
from libmp.make import COURSE_OPTIONS


def flat(body):
    """`body` starts on line 2."""
    return f"org 100h\n{body}\nx equ 1234h\n"


def diagnostics_of(source):
    with pytest.raises(AssemblyError) as caught:
        program_from(source)
    return caught.value.diagnostics


@pytest.fixture
def commands(monkeypatch):
    """Every command line that NASM is run with."""
    seen, run = [], sandbox._run
    monkeypatch.setattr(sandbox, "_run", lambda command, *rest: seen.append(command) or run(command, *rest))
    return seen


# One result


@pytest.mark.parametrize(
    ("body", "line"),
    [
        *((text, 2) for text in ("mov [x], 5", "CMP [BX+SI], ','", "inc [x]", "shl [x], cl", "push [x]", "fld [x]")),
        *((text, 2) for text in ("here inc [byte bx+1]", "add: lock neg [x]", "times 2 dec [es:di]")),
        *((text, 2) for text in ("mov es:[di], 5", "cmp ds:[si], 'a'")),
        ("%define COUNT [x]\ninc COUNT", 3),
        ("%define BUMP inc\nBUMP [x]", 3),
        ("%define at_(a) [a]\nmov at_(x), 1", 3),
        ("%macro put 2\nmov %1, %2\n%endmacro\nput [x], al\nput [x], 1", 6),
        ("%macro do 1+\n%1\n%endmacro\n%macro outer 0\ndo inc [x]\n%endmacro\nouter", 8),
        ("[list -]\ninc [x]", 3),
        ("%macro all 1-*\n%rep %0\npush %1\n%rotate 1\n%endrep\n%endmacro\nall ax, [x]", 8),
    ],
)
def test_an_unsized_memory_operand_is_refused(body, line):
    (error,) = diagnostics_of(flat(body))
    assert error.message == "operation size not specified"
    assert error.line == line


@pytest.mark.parametrize(
    "body",
    [
        "bt [x], 1",
        "shl ax, cx",
        "mul bx, cx",
        "MUL ax, 5",
        "mul ax, bx, 5",
        "movzx ax, bx",
        "movzx ax, word [x]",
        "les di, word [x]",
        "loop short $",
        "inc far [x]",
    ],
)
def test_what_only_nasm_3_accepts_is_refused(body):
    assert [error.line for error in diagnostics_of(flat(body))] == [2]


@pytest.mark.parametrize("body", ["%rep 2\ninc [x]\n%endrep", "inc \\\n [x]"])
def test_an_unsized_operand_in_several_lines(body):
    (error,) = diagnostics_of(flat(body))
    assert error.message == "operation size not specified"
    assert error.line in (2, 3, 4)  # the versions name different ones


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("add [x], byte 1", "80 06 34 12 01"),
        ("cmp [bx], BYTE ';' ; why", "80 3f 3b"),
        ("%macro bump 1\nsub [%1], byte 1\n%endmacro\nbump bx", "80 2f 01"),
        ("add [bx], word 1", "83 07 01"),
        ("mov [bx], word later\nlater: test [bx], byte N\nN equ 4", "c7 07 04 01 f6 07 04"),
        ("%macro put 1\nmov [bx], word %1\n%endmacro\nput x", "c7 07 34 12"),
        ("movzx ax, [bx]", "0f b6 07"),
        ("jmp near $\njz near $", "e9 fd ff 0f 84 fc ff"),
        ("shl al, byte 1", "c0 e0 01"),
        ("mov al, es:[di]", "26 8a 05"),
        ("lea dx, x\nlea dx, byte [bx]", "8d 16 34 12 8d 17"),
        ("jmp [bx]\ncall far [bx]\nsete [bx]\nmov [bx], ds", "ff 27 ff 1f 0f 94 07 8c 1f"),
        ("%if 0\ninc [x]\n%endif\nnop", "90"),
        ("%ifnum ax\ninc [x]\n%endif\nnop", "90"),
        ("%macro unused 0\ninc [x]\n%endmacro\nnop", "90"),
        ("%define VALUE al\nmov [bx], VALUE", "88 07"),
        ("%define B byte\ninc B [bx]", "fe 07"),
        ("%macro inc 1\nadd word %1, 2\n%endmacro\ninc [bx]", "83 07 02"),
        ("mov [bx], al ; ;;; inc [x]\n%define V [bx]\nmov al, V\ndb '[', 0", "88 07 8a 07 5b 00"),
        ("test: call test\nmov al, '['", "e8 fd ff b0 5b"),
    ],
)
def test_a_legal_line_has_the_same_bytes_everywhere(body, code):
    assert program_from(flat(body)).image.hex(" ") == code


def test_a_line_that_3_01_miscompiles_behind_a_macro_is_refused_there():
    source = flat("%define V [bx]\nadd V, byte 1")
    if (3, 0) <= sandbox.nasm_version() < (3, 2):
        assert "would assemble this as a word operation" in diagnostics_of(source)[0].message
    else:
        assert program_from(source).image.hex(" ") == "80 07 01"
    statement = parse_statement("add [bx], byte 1")
    assert refusal(statement, (3, 1)) and not refusal(statement, (3, 2))


@pytest.mark.parametrize("name", ["R16", "r31d", "K1", "cr20", "ShiftL", "TestB", "LoopD", "required", "Serialize"])
def test_a_name_that_nasm_has_since_reserved(name):
    body = f"jmp {name}.on\n{name} nop\n.on: mov ax, {name}"
    for source in (flat(body), skeleton(body, f"global {name}")):
        assert {name, f"{name}.on"} <= program_from(source).source_map.labels.keys()


def test_a_reserved_name_behind_a_dollar_sign():
    assert "K1" in program_from(skeleton("$K1: mov ax, K1", "global $K1")).source_map.labels


def test_a_reserved_name_as_a_macro_or_structure():
    body = "%macro ShiftL 0\nnop\n%endmacro\nShiftL\nstruc R16\n.a: resb 3\nendstruc\ndb R16_size, R16.a"
    assert program_from(flat(body)).image == b"\x90\3\0"


def test_one_undefined_symbol_is_one_error():
    (error,) = diagnostics_of(flat("call Foo\nFood: nop\nb: nop"))
    assert error[2:5] == (2, "symbol `Foo' not defined", "did you mean Food?")


def test_a_lone_label_is_a_warning_unless_it_is_used():
    (warning,) = program_from(flat("rett\nused\njmp used\nmov ax, $10")).warnings
    assert ":2: warning: `rett` is taken for a label, which nothing uses; did you mean ret?" in str(warning)


def test_an_assembly_error_survives_pickling():
    error = AssemblyError(diagnostics_of(flat("mov al, bx\nmov bl, ax")))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.diagnostics, str(copy), copy.line) == (error.diagnostics, str(error), 2)


@pytest.mark.parametrize(("body", "is_suspect"), [("mov es:[di], 5", True), ("mov byte es:[di], 5", False)])
def test_a_line_is_looked_at_for_nasm_3_after_it_is_respelled(write, body, is_suspect):
    source = Source(write("a.asm", flat(body)), SourceOptions())
    assert may_need_refusal(source, respelled(source)) == is_suspect


def test_a_plain_program_costs_one_run_of_nasm(commands):
    program_from(skeleton("mov byte [n], WALL\nadd [n], byte 1\nTMODE", '%include "maze.def"\nn: db 0'))
    assert len(commands) == 1


# Untrusted source


def untrusted(path):
    return assemble_module(Source(path, replace(COURSE_OPTIONS, untrusted=True, readable_folder=path.parent)))


SIZE = "\n%assign n $-a\n%fatal n"


@pytest.mark.parametrize(
    "probe",
    [
        'a: incbin "FILE"' + SIZE,
        'a: times 1 INCBIN "FILE"' + SIZE,
        'a: times 1+$$-$$incbin "FILE"' + SIZE,
        'a: inc\\\nbin "FILE"' + SIZE,
        'a: inc %+ bin "FILE"' + SIZE,
        '%define f(x) x\na: f(in)f(cb)in "FILE"' + SIZE,
        '%macro m 1\n%1bin "FILE"\n%endmacro\na: m inc' + SIZE,
        "%deftok t 'incbin'\na: t \"FILE\"" + SIZE,
        '%iffile "FILE"\n%fatal there\n%endif',
        '%define d %is %+ file\n%if d("FILE")\n%fatal there\n%endif',
        '%define p %\n%xdefine d p %+ include\n%[d] "FILE"',
        '%pathsearch p "FILE"\n%fatal p',
        '%include "FOLDER/../me/own.inc"',
        '%include "../other/../me/own.inc"',
    ],
)
def test_an_outside_file_makes_no_difference(write, probe):
    secret = write("other/secret", "x" * 4321)
    write("me/own.inc", "nop")
    text = probe.replace("FILE", secret.as_posix()).replace("FOLDER", secret.parent.as_posix())
    path = write("me/a.asm", f"segment code\n{text}\n")
    with pytest.raises(UserError) as with_it:
        untrusted(path)
    shutil.rmtree(secret.parent)
    with pytest.raises(UserError) as without_it:
        untrusted(path)
    assert str(with_it.value) == str(without_it.value) and "submission" in str(with_it.value)


@pytest.mark.parametrize("hidden", ["", "%define V [bx]\nmov al, V"])  # on NASM 3, this costs a second run
def test_an_untrusted_com_source_builds_and_cannot_write_a_map(write, tmp_path, hidden):
    path = write("me/a.asm", f"[map all {tmp_path / 'stray'}]\norg 100h\nmap: ret\n{hidden}")
    program = assemble_flat(Source(path, SourceOptions(untrusted=True, readable_folder=path.parent)))
    assert program.source_map.line_at(program.source_map.labels["map"].address).number == 3
    assert not (tmp_path / "stray").exists()
    with pytest.raises(UserError, match="cannot read that file"):
        assemble_flat(Source(write("me/b.asm", f'org 100h\nincbin "{path}"'), SourceOptions(untrusted=True)))


@given(cuts=st.sets(st.integers(1, 5), min_size=1), glue=st.sampled_from([" %+ ", "%[]", "%1", "e()"]))
def test_no_way_of_cutting_the_word_gets_through(cuts, glue):
    bounds = [0, *sorted(cuts), 6]
    parts = ["incbin"[start:end] for start, end in pairwise(bounds)]
    line = glue.join(f"f({part})" for part in parts)
    with pytest.raises(UserError, match="could join"):
        confine([line], [(Path("a.asm"), 1)])


def test_ordinary_macros_and_own_files_are_allowed(write):
    write("me/Sub/Own.inc", 'incbin "..\\data.bin"')
    write("me/data.bin", "ok")
    text = """segment code
        %macro text 2 ; like incbin, or %include
        %%include equ 1
        %1_text db %2, \\
            `\\`;`
        %endmacro
        text bin2, "incbin isn't %include"
        inc ax
        %if 0
        %include "/no/such/file"
        %endif
        %include "sub/own.inc"
        """
    assert untrusted(write("me/a.asm", text)).segments[0].data == b"incbin isn't %include`;\x40ok"


@pytest.mark.posix
def test_a_link_is_followed_only_straight_to_an_own_file(write, tmp_path):
    write("me/own.inc", "nop")
    write("other/file", "")
    (tmp_path / "me/direct.inc").symlink_to("own.inc")
    (tmp_path / "me/detour.inc").symlink_to("../other/../me/own.inc")
    assert untrusted(write("me/a.asm", 'segment code\n%include "direct.inc"')).segments[0].data == b"\x90"
    with pytest.raises(UserError, match="cannot read that file"):
        untrusted(write("me/a.asm", 'segment code\n%include "detour.inc"'))


# The host


@pytest.fixture
def fake_nasm(write, monkeypatch):
    """Put a shell script first on PATH. $REAL is the real NASM."""

    def install(script):
        path = write("bin/nasm", f"#!/bin/sh\nREAL={shutil.which('nasm')}\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{path.parent}{os.pathsep}{os.environ['PATH']}")
        return path

    return install


@pytest.mark.parametrize("source", ["org 100h\nret\nroom: resb 9", "segment code\n..start: ret\nroom: resw 9"])
def test_reserving_room_among_code_is_no_cause_for_a_warning(source):
    assert not program_from(source).warnings


def test_no_nasm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HostError, match="not on PATH"):
        program_from(flat("nop"))


@pytest.mark.posix
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("exit 127", "does not work"),
        ("kill -SEGV $$", "does not work"),
        ('[ "$1" = -v ] && exec $REAL -v; exit 1', "does not work"),
        ('[ "$1" = -v ] && exec $REAL -v; exit 0', "does not work"),
        ("kill -KILL $$", "from outside, by SIGKILL"),
        ('[ "$1" = -v ] && echo NASM version 2.13.03 || { echo nasm: error: unrecognised >&2; exit 1; }', "too old"),
    ],
)
def test_a_broken_nasm_is_the_hosts_trouble(fake_nasm, script, words):
    fake_nasm(script)
    with pytest.raises(HostError, match=words):
        program_from(flat("nop"))


@pytest.mark.posix
def test_a_nasm_that_will_not_start(fake_nasm):
    fake_nasm("").write_bytes(b"\x7fELF")
    with pytest.raises(HostError, match="does not work"):
        nasm.find_nasm()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_confined_nasm_has_its_limits():
    log = sandbox._run([shutil.which("cat"), "/proc/self/limits"], "", sandbox.Limits(3, confined=True)).log
    soft = dict(re.findall(r"^Max ([a-z ]+?)  +(\S+)", log, re.M))
    assert (soft["cpu time"], soft["core file size"], soft["open files"]) == ("3", "0", "7")
    assert (int(soft["file size"]), int(soft["address space"])) == (sandbox.OUTPUT_LIMIT, sandbox.MEMORY_LIMIT)


@pytest.mark.posix
def test_a_stalled_nasm_is_the_hosts_trouble(fake_nasm, monkeypatch):
    fake_nasm("kill -STOP $$")
    monkeypatch.setattr(sandbox, "MAX_WAITS", 1)
    with pytest.raises(HostError, match="stalled"):
        program_from(flat("nop"))


@pytest.mark.posix
def test_only_cpu_time_counts(fake_nasm, monkeypatch):
    fake_nasm('sleep 1.2; exec $REAL "$@"')
    monkeypatch.setattr(nasm, "TIME_LIMIT", 1)
    assert program_from(flat("nop")).image == b"\x90"


def test_endless_work_is_the_sources_fault(monkeypatch):
    monkeypatch.setattr(nasm, "TIME_LIMIT", 1)
    with pytest.raises(UserError, match="of CPU time"):
        program_from(flat("%rep 999999\n%rep 999999\n%assign n 1\n%endrep\n%endrep"))


def test_a_full_temporary_folder(write, monkeypatch):
    source = Source(write("a.asm", "nop"), SourceOptions())

    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(HostError, match="No space left"):
        assemble_module(source)


def test_a_source_cannot_pass_for_the_hosts_trouble():
    assert diagnostics_of(flat("%fatal write error on output file: No space left on device"))


@pytest.mark.posix
def test_messages_that_end_in_cr_lf(fake_nasm):
    fake_nasm(r"printf 'source.asm:2: error: no good\r\n' >&2; exit 1")
    assert diagnostics_of(flat("nop"))[0].message == "no good"


# What NASM takes without a word


@pytest.mark.parametrize("body", ["resb 1000000000", "N equ 1000\nbig: resw N*N*N", "times 1<<30 db 0"])
def test_a_huge_line_is_refused_before_nasm_runs(body, commands):
    (error,) = diagnostics_of(flat(body))
    assert "and the PC has 640 KB" in error.message
    assert (error.line, commands) == (2 + body.count("\n"), [])


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("; see C:\\labs\\\nmov ah, 2\nret", "NASM takes line 3 as part of it"),
        ("dw 10, 20 30, 40", "no comma between `20` and `30`"),
        ("db 13 10, '$'", "no comma between `13` and `10`"),
        ("; /\\\n; a picture\ndw 10 -20, x + 1, seg_\nseg_ equ 1", None),
    ],
)
def test_text_that_nasm_drops_gets_a_warning(body, said):
    try:
        messages = program_from(flat(body)).warnings
    except AssemblyError as error:  # some versions refuse a missing comma themselves
        messages = error.diagnostics
        assert sandbox.nasm_version() != (2, 15) and "comma" in messages[0].message
    else:
        assert [said in message.message for message in messages] == ([True] if said else [])
    assert all(message.line == 2 for message in messages)
