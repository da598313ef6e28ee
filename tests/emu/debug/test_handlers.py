"""The call stack in an interrupt handler, and with the checks off."""

import pytest
from consoles import Session
from helpers import program_from

from emu.check.rules import Level
from emu.debug.stack_layout import stack_slots
from emu.pc.machine import Stop
from emu.replay.backtrace import backtrace
from libmp.launch import LaunchOptions, launch

TIMER = """org 100h
main:   mov dx, Tick
        mov ax, 25{vector}h
        int 21h
        call Idle
        int 20h
Idle:   push bp
.wait:  cmp byte [ticks], 30
        jb .wait
        pop bp
        ret
Tick:   push ax
        call Count
        mov al, 20h
        out 20h, al
        pop ax
leave_: iret
Count:  inc byte [cs:ticks]
here:   ret
ticks:  db 0
"""


def console(source, checks=Level.ON):
    return Session(launch(LaunchOptions(program_from(source), checks=checks), 60))


def titles(debug):
    return [frame.title for frame in backtrace(debug.debugger.machine)]


@pytest.mark.parametrize("checks", [Level.ON, Level.OFF])
@pytest.mark.parametrize(
    ("vector", "handlers"), [("08", ["Tick (INT 08h)"]), ("1C", ["Tick (INT 1Ch)", "the BIOS (INT 08h)"])]
)
def test_a_backtrace_has_the_handler_and_the_code_that_it_interrupted(checks, vector, handlers):
    debug = console(TIMER.format(vector=vector), checks)
    debug("break here if [ticks] == 18", "continue")
    assert titles(debug) == ["Count", *handlers, "Idle", "main"]
    assert "Idle at test.asm:" in debug("backtrace")


def test_the_words_that_the_interrupt_pushed_are_labelled():
    debug = console(TIMER.format(vector="08"))
    debug("break here", "continue")
    assert [slot.meaning for slot in stack_slots(debug.debugger.machine, 6)] == [
        *("return to test.asm:13", "saved AX", "interrupted IP", "interrupted CS", "interrupted flags", "saved BP")
    ]


@pytest.mark.parametrize("vector", ["08", "1C"])
def test_finish_runs_to_the_iret_and_then_to_the_interrupted_code(vector):
    debug = console(TIMER.format(vector=vector))
    debug("tbreak Tick", "continue", "finish")
    assert debug.line == "leave_: iret"
    debug("finish")
    assert titles(debug) == ["Idle", "main"]


def test_reverse_finish_goes_to_just_before_the_interrupt():
    debug = console(TIMER.format(vector="08"))
    debug("tbreak Tick", "continue")
    entered_at = debug.debugger.tick
    debug("next 2", "reverse-finish")
    assert (titles(debug), debug.debugger.tick) == (["Idle", "main"], entered_at - 1)


def test_a_software_interrupt_is_a_frame_too():
    debug = console("org 100h\nmain: mov dx, h\nmov ax, 2560h\nint 21h\nint 60h\nint 20h\nh: nop\nhere: iret")
    assert "#0  h (INT 60h) at test.asm:8\n#1  main at test.asm:5" in debug("break here", "continue", "backtrace")


@pytest.mark.parametrize("vector", ["08", "1C"])
def test_an_interrupt_that_has_ended_is_no_frame_though_it_lies_among_locals(vector):
    source = TIMER.format(vector=vector).replace("pop bp", "sub sp, 40\nlater: add sp, 40\npop bp")
    debug = console(source, Level.OFF)
    debug("break later", "continue")
    assert titles(debug) == ["Idle", "main"]


@pytest.mark.parametrize("body", ["push back\nhere: pop ax", "call a\nsub sp, 2\nhere: add sp, 2"])
def test_with_no_record_a_word_that_only_looks_like_a_return_address_is_no_frame(body):
    debug = console(f"org 100h\nmain: call a\nback: call b\nint 20h\na: ret\nb: {body}\nret", Level.OFF)
    debug("break here", "continue")
    assert titles(debug) == ["b", "back"]


def test_info_vectors_lists_what_is_hooked():
    debug = console(TIMER.format(vector="1C"))
    assert "hooked no interrupt" in debug("info vectors")
    debug("break Idle", "continue")
    [row] = debug("info vectors").splitlines()
    assert row.startswith("INT 1Ch  Timer tick") and row.endswith("Tick at test.asm:12")


def test_a_stop_at_a_residents_idle_prompt_says_so():
    debug = console(TIMER.format(vector="1C").replace("call Idle\n        int 20h", "mov dx, ticks + 1\nint 27h"))
    debug("continue")
    debug.console.stopped(Stop.PAUSED)
    assert "Tick at test.asm:12\nThe program has stayed resident, and DOS is idle" in debug.output.getvalue()
    debug("keys <wait:500>a", "break Count", "continue")
    assert titles(debug) == ["Count", "Tick (INT 1Ch)", "the BIOS (INT 08h)", "DOS's prompt"]
