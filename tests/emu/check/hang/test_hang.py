"""Loops that provably never end are reported at once, and no other is."""

import re
from pathlib import Path

import pytest
from helpers import play_to_the_end, program_from, runner_for, skeleton
from hypothesis import given
from hypothesis import strategies as st

import libmp
from emu.check.hang.proof import prove_endless
from emu.check.rules import Level
from emu.host.library import HostRoutine, Library
from emu.pc.machine import Stop
from libmp.launch import LaunchOptions, launch

HERE = Path(__file__).parent
DATA = "\nint 20h\ncount: dw 5\nother: dw 0\nhelper: inc dx\nret"
ENDLESS = {
    "no dec": ("mov cx, 5\nl: inc ax\ncmp cx, 0\njne l ; here", "depends only on CX"),
    "wrong variable": ("l: inc word [other]\nadd si, 1\ncmp word [count], 0\njg l ; here", "[count]"),
    "test on top": ("mov si, count\nl: cmp byte [si], 0\nje e ; here\ncall helper\njmp l\ne:", "SI and [count]"),
    "set again": ("l: mov cx, 5\ninc bx\nloop l ; here", "CX"),
    "steps over": ("xor ax, ax\nl: add ax, 2\ncmp ax, 7\njne l ; here", "come round"),
    "inner loop": ("l: mov cx, 300\nm: nop\nnop\nloop m\ninc cx\ncmp cx, 3\njne l ; here", "come round"),
    "no test": ("l: inc ax\njmp l ; here", "nothing in it"),
}
ENDING = {
    "a long count": "mov ecx, 2000000\nl: dec ecx\njnz l",
    "a carry into memory": "l: add word [other], 1\nsbb word [count], 0\ncmp word [count], 0\njne l",
    "the tick count": "push 40h\npop es\nmov ax, [es:6Ch]\nadd ax, 2\nl: cmp ax, [es:6Ch]\njne l",
    "the retrace": "mov cx, 200\nmov dx, 3DAh\nl: in al, dx\ntest al, 8\njz l\nloop l",
    "the clock": "mov ah, 2Ch\nl: int 21h\ncmp dh, 1\njne l",
    "a store that walks onto the flag": "push 3000h\npop es\nmov di, 2\nmov al, 1\n"
    "l: stosb\ntimes 9 nop\ncmp byte [es:0], 0\nje l",
    "the FPU": "fldz\nl: fld1\nfaddp\nficom dword [big]\nfstsw ax\nsahf\njb l\nint 20h\nbig: dd 300000",
    "nested counts": "mov bx, 30\nl: xor cx, cx\nm: loop m\ndec bx\njnz l",
}


def runner_of(code):
    return runner_for(program_from(f"org 100h\n{code}{DATA}"), timeout=60)


def proof_for(runner):
    return prove_endless(runner.session.machine, 1_000_000, set(), must_stop=lambda: False)


def programs(folder):
    return pytest.mark.parametrize("path", sorted((HERE / folder).iterdir()), ids=lambda path: path.stem)


@programs("stuck")
def test_a_slip_is_reported_at_its_test(path):
    text = path.read_text()
    keys = re.match("; keys: (.*)", text)
    result = libmp.run(path, keys=keys[1] if keys else "", timeout=120)
    assert (result.status, result.fault["kind"]) == ("limit", "timeout")
    assert result.fault["message"].startswith("endless loop: this test never changes")
    assert "; here" in text.splitlines()[result.fault["line"] - 1]


@programs("alive")
def test_what_waits_or_is_meant_to_run_for_ever_is_not_called_stuck(path):
    runner = launch(LaunchOptions([path], checks=Level.OFF))
    for tick in (2_000, 20_011, 60_000):
        assert runner.run(tick) in (None, Stop.WAITING)
        assert proof_for(runner) is None


@pytest.mark.parametrize(
    ("name", "words"),
    [("no-sti", "`sti`"), ("timer-never-acknowledged", "interrupt of"), ("timer-masked", "masked")],
)
def test_a_wait_is_told_why_no_handler_ends_it(name, words):
    assert words in libmp.run(HERE / f"stuck/{name}.asm", timeout=120).fault["hint"]


@pytest.mark.parametrize("checks", ["off", "all"])
def test_it_is_reported_however_much_is_checked(checks):
    assert "only on DL" in libmp.run(HERE / "stuck/no-inc-si.asm", checks=checks, timeout=120).fault["message"]


def test_a_handler_that_stores_through_a_segment_of_its_own_ends_the_wait():
    assert libmp.run(HERE / "waits-for-the-screen.asm", timeout=120).output == "FINISHED"


@pytest.mark.parametrize("handle", [1, 2])
@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_write_to_a_standard_handle_is_output_only_while_that_leads_to_the_console(handle, is_reopened):
    """A file ends the loop in the end, since the disk fills up."""
    reopen = f"mov ah, 3Eh\nmov bx, {handle}\nint 21h\nmov ah, 3Ch\nxor cx, cx\nmov dx, name\nint 21h\n"
    fill = f"mov bx, {handle}\nl: mov ah, 40h\nmov cx, 1\nmov dx, name\nint 21h\ncmp ax, 1\nje l"
    runner = runner_of(f"{reopen * is_reopened}{fill}\nint 20h\nname: db 'F', 0")
    assert runner.run(100) is None
    assert (proof_for(runner) is None) == is_reopened


@pytest.mark.parametrize("delay", [1, 2000], ids=["mostly services", "mostly instructions"])
def test_an_endless_loop_prints_the_same_however_its_run_is_cut_up(delay):
    work = "mov bp, 40\nw: xor cx, cx\nv: loop v\ndec bp\njnz w"
    loop = f"mov bx, 5\nl: mov dl, 'x'\nmov ah, 2\nint 21h\nmov cx, {delay}\nd: loop d\ncmp bx, 0\njne l"
    program = program_from(f"org 100h\n{work}\n{loop}\nint 20h")
    checked, unchecked = (
        play_to_the_end(launch(LaunchOptions(program, checks=level))) for level in (Level.ON, Level.OFF)
    )
    assert "never changes" in checked["fault"]["message"]
    assert checked["output"] == unchecked["output"] != ""


TWO_TASKS = """org 100h
        mov dx, Switch
        mov ax, 2508h
        int 21h
        jmp $
Switch: mov al, 20h
        out 20h, al
        mov sp, 8000h
        push 0  ; the task's flags
        push cs
        push Task
        iret
Task:   push 0B800h
        pop es
.show:  {}
        mov [es:0], al
        jmp .show
"""


@pytest.mark.parametrize(("work", "words"), [("inc al", "endless loop"), ("in al, 61h", "time limit")])
def test_a_task_that_was_started_with_interrupts_off_is_told_so(monkeypatch, work, words):
    runner = runner_for(program_from(TWO_TASKS.format(work)), timeout=700_000)
    cpu = runner.session.machine.cpu
    monkeypatch.setattr("emu.run.runner.perf_counter", lambda: cpu.ticks)
    fault = runner.play()
    assert words in fault.message and "needs IF" in fault.hint


def test_what_piped_input_may_end_is_left_to_end(write):
    source = write("a.asm", "org 100h\nl: mov ah, 8\nint 21h\ncmp al, 'q'\njne l\nret")
    assert libmp.run(source, stdin="a" * 20_000 + "q").status == "exited"


@pytest.mark.parametrize("counts", [False, True])
def test_a_library_routine_that_keeps_a_count_of_its_own_may_yet_end_a_loop(counts):
    runner = runner_for(program_from(skeleton("l: call kbdin\ncmp al, 1\njne l")))
    machine = runner.session.machine
    library = next(device for device in machine.devices if isinstance(device, Library))
    library.context.reads = 0

    def read(guest):
        guest.reads += counts
        guest.regs.al = guest.reads > 10**9

    library.serve(machine.program.source_map.labels["kbdin"].address, HostRoutine("kbdin", read, ("al",)))
    runner.run(100)
    assert (proof_for(runner) is None) == counts


def test_a_loop_on_one_path_is_followed_until_its_counter_wraps_but_only_once():
    runner, followed = runner_of("mov cx, 5\nl: inc ax\ntimes 20 nop\ncmp cx, 0\njne l"), set()
    runner.run(100)
    proofs = [prove_endless(runner.session.machine, 100_000, followed, lambda: False) for _ in range(2)]
    assert "only on CX" in proofs[0].message and len(followed) == 23
    assert proofs[1] is None


def test_a_look_leaves_no_trace():
    source = "org 100h\nmov cx, 3000\nl: mov dl, cl\nmov ah, 2\nint 21h\nloop l\ncmp bx, 1\nje $+2\nret"
    program = program_from(source)
    looked_at, alone = runner_for(program), runner_for(program)
    looked_at.run(8_000)
    assert proof_for(looked_at) is None
    assert looked_at.session.machine.cpu.ticks == 8_000
    assert play_to_the_end(looked_at) == play_to_the_end(alone)


def test_a_boot_sector_may_park():
    assert play_to_the_end(runner_for(program_from("org 7C00h\nxor ax, ax\njz $")))["status"] == "exited"


@pytest.mark.parametrize("name", ENDLESS)
def test_it_is_reported_at_its_test(name):
    code, words = ENDLESS[name]
    runner = runner_of(code)
    fault, source_map = runner.play(), runner.session.machine.program.source_map
    assert fault.kind == "timeout"
    assert "endless loop" in fault.message and words in fault.message
    assert "; here" in source_map.text(source_map.line_at(fault.address))
    assert runner.session.machine.regs.pc == fault.address


@pytest.mark.parametrize("name", ENDING)
def test_one_that_ends_is_left_to_end(name):
    assert runner_of(ENDING[name]).play() is Stop.EXITED


places = st.sampled_from(["ax", "bx", "cx", "word [count]", "word [other]"])
lines = st.one_of(
    st.builds(
        "{} {}, {}".format,
        st.sampled_from(["mov", "add", "adc", "xor", "cmp", "xchg"]),
        places,
        st.sampled_from(["ax", "bx"]),
    ),
    st.builds("{} {}".format, st.sampled_from(["inc", "dec", "not"]), places),
    st.builds("{} {}, 1".format, st.sampled_from(["shl", "rcr"]), places),
    st.sampled_from(["call helper", "push ax\npop bx", "jc e", "add ax, 2", "mov dl, bl\nmov ah, 2\nint 21h"]),
)


@given(st.lists(lines, min_size=1, max_size=5), st.sampled_from(["jnz", "jns", "jno", "loop"]))
def test_no_loop_that_is_proved_endless_ends(body, jump):
    code = "\n".join(["org 100h\nmov ax, 3\nmov bx, 1\nmov cx, 9000\nl:", *body, f"{jump} l\ne:"])
    runner = launch(LaunchOptions(program_from(code + DATA), checks=Level.OFF))
    runner.run(50)
    if runner.session.machine.process.exit_code is None and proof_for(runner):
        assert runner.run(700_000) is None


@pytest.mark.parametrize(
    ("wait", "loop"),
    [
        ("hlt", "mov al, [count]\nl: cmp al, 5\nje l"),
        ("hlt", "cli\nl: cmp word [count], 5\nje l"),
        ("mov cx, 2\nmov ah, 86h\nint 15h", "mov al, [count]\nl: cmp al, 5\nje l"),
    ],
)
def test_a_loop_that_an_interrupt_will_keep_the_run_out_of_is_not_reported(wait, loop):
    hook = "mov dx, h\nmov ax, 251Ch\nint 21h"
    runner = runner_of(f"{hook}\n{wait}\n{loop}\nint 20h\nh: inc word [cs:count]\niret")
    runner.run(3)
    assert proof_for(runner) is None
    assert runner.run() is Stop.EXITED


def test_nor_is_one_that_the_passing_of_time_will():
    wait = "mov cx, 2\nmov ah, 86h\nint 15h"
    runner = runner_of(f"push 40h\npop es\nmov bx, [es:6Ch]\n{wait}\nsub bx, [es:6Ch]\nl: test bx, bx\njz l")
    runner.run(3)
    assert proof_for(runner) is None
    assert runner.run() is Stop.EXITED
