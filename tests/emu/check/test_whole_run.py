"""The checks last for a whole run: hot code is skipped, and slips around it and in it are still named."""

import os
import subprocess
import sys

import pytest
import test_checked_runs
import test_flow
import test_values
from helpers import play_to_the_end, program_from, runner_for

import libmp
from emu.check.rules import Level
from emu.cpu import NEVER

DELAY = "pushf|push cx|push dx|mov dx, 6|..@a: xor cx, cx|..@b: loop ..@b|dec dx|jnz ..@a|pop dx|pop cx|popf"
# Its inner loop is too short to skip, so the credit runs out.
BUSY = "pusha|pushf|mov dx, 30000|..@a: call ..@f|dec dx|jnz ..@a|popf|popa|jmp ..@z|..@f: times 400 nop|ret|..@z:"
com = test_values.com

SLIPS = {
    **{name: source for name, (_, _, source) in test_checked_runs.SLIPS.items()},
    **{f"{kind}: {name}": source for kind, slips in test_values.SLIPS.items() for name, (source, _) in slips.items()},
    **{name: test_flow.com(code) for name, (_, _, code) in test_flow.SLIPS.items() if "first" not in name},
}


def checked(source, level=Level.ON, keys="12<enter>"):
    """Return the findings as (kind, line), and the ticks of each skip."""
    runner = runner_for(program_from(source), keys)
    inspector, cpu, skips = runner.session.inspector, runner.session.machine.cpu, []
    inspector.set_level(level)
    inspector.checkers.tracer.resumed.subscribe(lambda skip: skips.append(range(skip.tick, cpu.ticks)))
    findings = play_to_the_end(runner)["findings"]
    return [(finding["kind"], finding["line"]) for finding in findings], skips


def marked_line(source):
    return next(number for number, text in enumerate(source.splitlines(), 1) if text.endswith((";!", "; here")))


def after(prelude, source):
    start = "..start:\n" if "..start:" in source else "org 100h\n"
    return source.replace(start, start + prelude.replace("|", "\n") + "\n")


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_named_after_a_long_delay(name):
    source = after(DELAY, SLIPS[name])
    findings, skips = checked(source)
    assert sum(map(len, skips)) > 350_000
    assert marked_line(source) in [line for _, line in findings]


@pytest.mark.parametrize("name", test_values.CORRECT)
def test_an_idiom_is_left_alone_after_a_long_delay(name):
    assert checked(after(DELAY, test_values.CORRECT[name]))[0] == []


def test_cold_code_is_checked_when_the_credit_has_run_out():
    source = after(BUSY, com("mov word [n], 0 ;!", "n: db 6|flag: db 1"))
    findings, skips = checked(source)
    assert sum(map(len, skips)) > 11_000_000
    assert findings == [("wrong-size", marked_line(source))]


LONG_LOOPS = {
    "a walk": com("mov si, a|mov cx, 9001|l: inc byte [si] ;!|inc si|loop l", "a: times 9000 db 1|n: dw 3"),
    "an index": com("xor bx, bx|l: mov [a+bx], bx ;!|add bx, 2|cmp bx, 9000|jbe l", "a: times 4500 dw 0|n: dw 3, 4"),
    "backwards": com("mov di, a + 8999|mov cx, 9001|l: inc byte [di] ;!|dec di|loop l", "n: dw 3|a: times 9000 db 1"),
    "a rep": com("mov di, a|mov cx, 9001|mov al, 0|rep stosb ;!", "a: times 9000 db 1|n: dw 3"),
}


@pytest.mark.parametrize("name", LONG_LOOPS)
def test_the_last_pass_of_a_skipped_loop_is_checked(name):
    findings, skips = checked(LONG_LOOPS[name])
    assert sum(map(len, skips)) > 8000
    assert findings == [("overrun", marked_line(LONG_LOOPS[name]))]


BSS = "section .bss|b: resb 9000|other: resw 1"
USE = "cmp byte [b+8999], 0|je $+2"


@pytest.mark.parametrize(
    "code",
    [
        f"mov di, b|mov cx, 9000|mov al, 0|rep stosb|{USE}",
        f"mov di, b|mov cx, 9000|l: mov byte [di], 0|inc di|loop l|{USE}",
        f"mov cx, 9000|l: mov bx, 9000|sub bx, cx|mov byte [b+bx], 0|loop l|{USE}",
        f"mov cx, 9000|l: mov bx, 9000|sub bx, cx|call f|loop l|{USE}|jmp e|f: mov byte [b+bx], 0|ret|e:",
        "mov cx, 9000|l: push si|mov si, cx|cmp si, 5|je e|pop si|loop l|e: cmp si, 0|je $+2|pop si",
    ],
)
def test_what_a_skipped_loop_wrote_counts_as_set(code):
    findings, skips = checked(com(code, BSS))
    assert (findings, bool(skips)) == ([], True)


def test_what_a_skipped_loop_left_alone_is_still_unset():
    source = com("mov di, b|mov cx, 9000|mov al, 0|rep stosb|cmp word [other], 0|je $+2 ;!", BSS)
    findings, skips = checked(source)
    assert (findings, bool(skips)) == ([("never-set", marked_line(source))], True)


def test_a_slip_in_old_code_is_named_a_minute_into_a_game():
    frame = "l: mov cx, 50000|loop $|mov bx, [n]|mov byte [a+bx], 1 ;!|inc word [n]|cmp word [n], 3601|jb l"
    source = com(frame, "n: dw 0|a: times 3600 db 0|lives: db 3")
    findings, skips = checked(source)
    assert sum(map(len, skips)) > 179_000_000
    assert findings == [("overrun", marked_line(source))]


def test_a_maze_routine_is_checked_at_the_end_of_a_solve(write):
    body = "AutoAdv: call LibAutoAdv\nmov si, [_POS]\ncmp byte [_MAZE+si], ENDPOS\njne .on\nmov bp, 7\n.on: ret\n"
    result = libmp.run(write("a.asm", f'%include "maze.def"\nextern _POS, _MAZE\nsegment code\n{body}'), keys="m3<up>")
    assert ("broken-contract", 8) in [(finding.kind, finding.line) for finding in result.findings]


@pytest.mark.parametrize("level", [Level.ON, Level.ALL])
def test_a_fill_that_starts_and_ends_off_the_screen_is_seen_to_cross_it(level):
    assert checked(com("push 0b800h|pop es|mov di, -160|mov ax, 720h|mov cx, 2200|rep stosw"), level)[0] == []


def test_with_all_nothing_is_skipped():
    assert checked(com("mov cx, 9000|loop $"), Level.ALL)[1] == []


def test_the_skips_are_the_same_wherever_the_slices_fall_and_in_a_replay():
    source = after(DELAY, LONG_LOOPS["a walk"])

    def skips_of(*stops):
        session, skips = runner_for(program_from(source)).session, set()
        session.inspector.checkers.tracer.skipping.subscribe(lambda skip: skips.add((skip.tick, skip.region.addresses)))
        for stop in stops:
            session.history.go_to(stop)
        session.history.replay_to(NEVER)
        return skips

    assert len(skips_of()) > 5
    assert skips_of() == skips_of(*range(0, 420_000, 9_973)) == skips_of(410_000, 100, 200_000, 70_000)


def test_the_skips_are_the_same_with_the_jit_off():
    source = after(BUSY, LONG_LOOPS["a rep"])
    command = [sys.executable, "-c", f"from test_whole_run import checked; print(checked({source!r}))"]
    environment = os.environ | {"MOUSETRAP_JIT": "off", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output(command, env=environment, text=True).strip() == str(checked(source))
