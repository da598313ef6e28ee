"""`who`, `reverse-continue` and `profile` are exact, and call into Python for only a little of a long past."""

from itertools import count

import pytest
from consoles import Session
from helpers import program_from, runner_for
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.check.rules import Level
from emu.cpu import Cpu, jit
from emu.debug.debugger import Debugger
from emu.debug.execution import Edge
from emu.replay import reverse_search
from emu.replay.history import BUDGET
from emu.replay.profile import profile
from libmp.launch import LaunchOptions, launch

LAPS = 60_000
BUSY = f"""org 100h
mov cx, {LAPS}
l: inc byte [v]
hit: loop l
marked: {{}}
mov cx, {LAPS}
m: inc byte [v]
loop m
finish: int 20h
align 16
v: db 0
times 8 db 0
u: dw 0
more: times 40 db 0
"""
MARKED = 1 + 2 * LAPS


def at_finish(source):
    debugger = Debugger(launch(LaunchOptions(program_from(source), checks=Level.OFF)))
    debugger.resume({debugger.locate("finish")[0]: lambda: True})
    return debugger


@pytest.fixture
def hook_calls(monkeypatch):
    calls = []
    monkeypatch.setattr(Cpu, "count_callback", lambda _: calls.append(1))
    return calls


@pytest.mark.parametrize(
    ("instruction", "subject", "is_written"),
    [
        ("nop", "u", False),
        ("mov word [u], 0", "u", True),
        ("and word [u - 1], 0FFh", "u", True),
        ("or dword [u - 3], 0", "u", True),
        ("mov byte [u + 2], 1", "u", False),
        ("mov si, si", "si", True),
        ("mov bl, bl", "bx", True),
        ("mov bl, bl", "bh", False),
        ("cld", "df", True),
        ("bswap ebp", "si", False),
        ("push es\npop es", "ds", False),
    ],
)
def test_who_looks_past_a_busy_variable(hook_calls, instruction, subject, is_written):
    writer = at_finish(BUSY.format(instruction)).who(subject)
    assert (writer and writer.tick) == (MARKED if is_written else None)
    assert len(hook_calls) < LAPS / 2 or instruction.startswith("bswap")


@pytest.mark.parametrize("offset", [0, 14, 15, 39])
def test_who_sees_every_byte_of_a_long_variable(offset):
    source = BUSY.format(f"mov byte [u + {offset}], 0").replace("u: dw 0\nmore:", "u:")
    assert at_finish(source).who("u").tick == MARKED


@pytest.mark.parametrize(
    ("where", "is_watch", "tick"),
    [("hit", False, MARKED - 1), ("u", True, MARKED), ("v", True, 2 * MARKED - 1), ("di", True, None)],
)
def test_going_back_needs_few_hook_calls(hook_calls, where, is_watch, tick):
    debugger = at_finish(BUSY.format("inc word [u]"))
    debugger.add_point(where, is_watch=is_watch)
    halt = debugger.run_back()
    assert halt is Edge.START_OF_HISTORY if tick is None else debugger.tick == tick
    assert len(hook_calls) < LAPS / 2


def test_going_back_stops_at_the_start_of_a_long_rep():
    debugger = at_finish("org 100h\nmov di, 2000h\nmov cx, 9000\nfill: rep stosb\nfinish: int 20h")
    debugger.add_point("fill")
    debugger.run_back()
    assert (debugger.tick, debugger.regs.cx) == (2, 9000)


LINES = (
    "mov [u], al;inc word [v];inc byte [v];xchg si, bx;lodsb;push si\npop di;add bh, 3;stc;mov ah, 19h\nint 21h;"
    "mov cx, 700\nloop $;mov di, 3000h\nmov cx, 900\nrep stosb;mov cx, 3\nmov di, v\nrep stosb\nrep stosb;call leaf;"
    "mov [$ + 4], al\nmov bl, 0;rcl word [u], 1;sub sp, 30\nadd sp, 30;mov bp, leaf\ncall bp"
)
programs = st.lists(st.sampled_from(LINES.split(";")), min_size=1, max_size=10).map(
    lambda lines: "\n".join(["org 100h", *lines, "finish: int 20h\nleaf: push ax\npop ax\nret\nv: db 0\nu: dw 0"])
)


@settings(max_examples=10)
@given(programs, st.sampled_from(["u", "v", "si", "bh", "al", "cf", "sp", "cx"]))
def test_ruling_out_never_changes_an_answer(source, subject):
    debugger, answers = at_finish(source), []
    for short_past, window in ((10**9, 10**9), (0, 2)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reverse_search, "_SHORT_PAST", short_past)
            patch.setattr(reverse_search, "_WINDOW", window)
            answers.append(debugger.who(subject))
    assert answers[0] == answers[1]


@settings(max_examples=10)
@given(programs, st.sampled_from([1, 7, 10**6]), st.booleans())
def test_a_profile_is_the_same_however_it_is_counted(source, steps, is_hot):
    def profiled(is_native, steps):
        machine = runner_for(program_from(source)).session.machine
        if is_hot:
            machine.cpu.translator.hotness.ran(10**9)

        def run():
            while not machine.run(machine.cpu.ticks + steps):
                pass

        with pytest.MonkeyPatch.context() as patch:
            if not is_native:
                patch.setattr(jit, "is_available", lambda: False)
            return profile(machine, run)

    assert profiled(True, steps) == profiled(False, 10**6)


def test_a_profile_counts_a_rep_once_and_finds_the_deepest_stack(hook_calls):
    source = "org 100h\nmov cx, 50000\nl: call fill\nloop l\nfinish: int 20h\nfill: push cx\nmov di, 3000h\n"
    result = at_finish(source + "mov cx, 5\nrep stosb\nrep stosw\npop cx\nret").profile()[0]
    assert (result.calls["fill"], result.instructions["fill"]) == (50_000, 7 * 50_000)
    assert (result.instructions.total(), result.lowest_stack_pointer) == (1 + 9 * 50_000, 0xFFFA)
    assert len(hook_calls) < 10 or not jit.is_available()


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (lambda debugger: debugger.who("u"), "Searching: "),
        (lambda debugger: debugger.profile(), "Counting: "),
        (lambda debugger: (debugger.add_point("u", is_watch=True), debugger.run_back()), "Searching: "),
        (lambda debugger: (debugger.history.go_to(0), debugger.run_on()), "Running, at instruction "),
    ],
)
def test_a_slow_operation_reports_its_progress(monkeypatch, operation, words):
    debugger, reports = at_finish(BUSY.format("nop")), []
    debugger.progress.reported.subscribe(reports.append)
    monkeypatch.setattr("emu.debug.progress.perf_counter", count().__next__)  # a second passes at each look
    operation(debugger)
    assert reports[0].startswith(words) and reports[-1] == ""


@pytest.mark.parametrize(("level", "is_skipping"), [("on", True), ("all", False)])
@pytest.mark.parametrize("at_launch", [Level.OFF, Level.ON])
def test_set_checks_chooses_how_much_is_traced(at_launch, level, is_skipping):
    source = "org 100h\nnop\nmov cx, 50000\nl: loop l\ncall f\nint 20h\nf: push ax\nret"
    debug = Session(launch(LaunchOptions(program_from(source), checks=at_launch)))
    debug("step", f"set checks {level}", "reverse-step", "step")
    debug.debugger.resume(until_tick=40_000)
    assert debug.debugger.inspector.checkers.tracer.is_skipping == is_skipping
    assert "never popped" in debug("continue")
    assert "never popped" in debug("run")
    assert debug.debugger.inspector.level is Level(level)


def test_a_question_about_the_past_leaves_the_checks_as_they_were():
    source = "org 100h\nmov [v], cl\nxor cx, cx\nl: loop l\nhere: call f\nint 20h\nf: push ax\nret\nv: db 0"
    debug = Session(launch(LaunchOptions(program_from(source))))
    debug("break here", "continue", "who v", "who si", "profile", "break l if cx == 9", "rc", "delete")
    assert "never popped" in debug("continue")
    assert len(debug.debugger.inspector.findings) == 1


def test_a_checked_minute_fits_in_the_history():
    debugger = Debugger(launch(LaunchOptions(program_from("org 100h\nl: xor cx, cx\nloop $\nin al, 21h\njmp l"))))
    debugger.resume(until_tick=18_000_000)  # six seconds, at the default pace
    assert debugger.history.size < BUDGET / 10
