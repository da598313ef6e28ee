import io
import itertools

import pytest
from consoles import TINY, Session, com, game, plain, routines
from helpers import (
    COURSE_ROUTINES,
    ROOT,
    SHARED,
    maze_runner,
    mousetrap,
    needs_shared,
    program_from,
    runner_for,
    skeleton,
    starter,
)
from hypothesis import given
from hypothesis import strategies as st
from mistakes import CORRECT, source_of
from rich.console import Console as Screen

from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.debugger import Debugger
from emu.debug.evaluator import parse
from emu.debug.execution import Edge
from emu.debug.stepping import Stride
from emu.errors import UserError
from emu.pc.machine import Machine, Stop
from emu.replay.history import History
from emu.run.runner import Request
from libmp.launch import LaunchOptions, launch


def limit_slices(patch, debugger, count):
    """Make the time limit count slices of the run, and not seconds."""
    patch.setattr("emu.run.runner.perf_counter", itertools.count().__next__)
    debugger.runner.timeout = count


def state(debugger):
    machine = debugger.machine
    return debugger.tick, bytes(machine.regs), bytes(machine.memory), machine.video.frame()


# A timer handler, a keyboard handler, self-modifying code, `rep`, a delay and `hlt`, all at once
BUSY = skeleton(
    """mov ax, 2508h
    mov dx, timer
    int 21h
    mov al, 34h
    out 43h, al
    mov al, 90
    out 40h, al
    mov al, 0
    out 40h, al
    mov bp, 40
    again: push 0B800h
    pop es
    mov al, [n]
    mov cx, 5
    rep stosw
    patch: add dx, 1234h
    mov [patch + 2], ax
    call helper
    dec bp
    jnz again
    call kbdin""",
    "n: dw 0",
    "helper: mov cx, 300\nloop $\nmov dl, '.'\ncall dspout\nhlt\nret\n"
    "timer: push ax\ninc word [cs:n]\nmov al, 20h\nout 20h, al\npop ax\niret",
)


@pytest.fixture(scope="module")
def busy():
    return program_from(BUSY)


def debugger_for(kind, busy):
    if kind == "busy":
        return Debugger(runner_for(busy, "x"))
    return Debugger(
        maze_runner(
            TINY,
            "m3<up>g<left>q",
            {"assembly": (), "mixed": ["AutoAdv", "DrawSides"], "library": COURSE_ROUTINES}[kind],
        ),
    )


kinds = st.sampled_from(["busy", "assembly", "mixed", "library"])


@given(kinds, st.floats(0, 0.95), st.integers(1, 8), st.sampled_from(Stride))
def test_steps_forward_and_back_restore_everything(busy, kind, fraction, count, stride):
    debugger = debugger_for(kind, busy)
    debugger.run_on()
    debugger.history.go_to(int(debugger.tick * fraction))
    states = []
    for _ in range(count):
        states.append(state(debugger))
        if debugger.step(stride) is Stop.EXITED:
            break
    for expected in reversed(states):
        debugger.step_back(stride)
        assert state(debugger) == expected


@given(kinds, st.lists(st.integers(0, 10**6), max_size=3), st.integers(0, 12))
def test_stepping_breakpoints_and_running_free_end_alike(busy, kind, choices, steps):
    free = debugger_for(kind, busy)
    assert free.runner.play() is Stop.EXITED
    debugger = debugger_for(kind, busy)
    code = [line for line in debugger.source_map.lines if not line.is_data]
    for choice in choices:
        debugger.add_point(str(code[choice % len(code)]))
    debugger.add_point("n" if kind == "busy" else "_POS", is_watch=True)
    debugger.checking = kind != "busy"
    for _ in range(steps):
        debugger.run_on()
        debugger.step(Stride.INSTRUCTION)
    debugger.points.clear()
    assert debugger.run_on() is Stop.EXITED
    assert state(debugger) == state(free)


@pytest.mark.parametrize("library", [(), ("Adv", "AutoAdv")])
def test_reverse_steps_retrace_a_run_that_was_not_stepped(library):
    stepped, continued = game(library=library), game(library=library)
    stepped("break AutoSolve", "c", "until Explore", "delete")
    trail = []
    for _ in range(25):
        trail.append(state(stepped.debugger))
        stepped("stepi")
    continued.debugger.resume(until_tick=stepped.debugger.tick)
    for expected in reversed(trail):
        continued("reverse-stepi")
        assert state(continued.debugger) == expected


def test_the_stop_shows_everything_within_80_by_24():
    rows = game()("break Adv if al == EAST", "c").splitlines()
    text = "\n".join(rows)
    assert len(rows) < 24 and max(map(len, rows)) <= 80
    for part in ("push    bx", "word [_POS]", "AL=1 (EAST)", "DI=0x0051 (row 1, col 1, HALL)", "Adv < AutoAdv", "▲"):
        assert part in text


def test_a_stop_leaves_the_programs_output_on_the_screen():
    code = "mov ah, 9\nmov dx, text\nint 21h\n" + "nop\n" * 30 + 'text: db "one", 10, "two$"'
    debugger, output = com(code).debugger, io.StringIO()
    screen = Screen(file=output, force_terminal=True, width=80, height=24)
    DebugConsole(debugger, screen, command_table(debugger.course)).execute("step 3")
    rows = output.getvalue().splitlines()
    assert rows[:2] == ["one", "two"] and len(rows) < 24


def test_a_conditional_jump_is_foretold():
    debug = plain("xor ax, ax\nhere: jz there\nnop\nthere: jc here")
    assert "there  (taken)" in debug("break here", "c")
    assert "here  (not taken)" in debug("si")


def test_next_finish_and_until_respect_recursion():
    debug = plain(
        "mov cx, 3\ncall f\nl: inc ax\ncmp ax, 9000\njb l\nout: nop".replace("out:", "after:"),
        after="f: dec cx\njz .end\ncall f\n.end: ret",
    )
    debug("break f", "c", "delete", "n 3")
    assert (debug.line, debug.value("cx"), debug.value("sp")) == (".end: ret", 0, 510)
    debug("reverse-next")
    assert (debug.line, debug.value("cx")) == ("call f", 2)
    debug("s", "reverse-finish")
    assert (debug.line, debug.value("sp")) == ("call f", 510)
    debug("s", "finish", "finish", "set ax = 0", "n 2", "until")
    assert (debug.line, debug.value("ax")) == ("after: nop", 9000)


def test_a_rep_or_a_macro_is_one_step():
    debug = plain("mov cx, 90\nmov di, 8000h\nhere: rep stosb\ntwice\nnop", "%macro twice 0\ninc bx\ninc bx\n%endmacro")
    debug("b here", "c", "delete", "si")
    assert (debug.line, debug.value("cx")) == ("twice", 0)
    debug("s")
    assert (debug.line, debug.value("bx")) == ("nop", 2)
    debug("rsi", "rsi", "rsi")
    assert debug.value("cx") == 90


def test_the_library_is_one_step_and_is_visible():
    debug = game(source=starter("mp4"))
    debug("break AutoAdv", "c", "delete", "step")
    assert (debug.line, debug.value("[_POS]")) == ("ret", 3 * 80 + 5)
    debug("reverse-step", "break Adv")
    assert "Breakpoint 2" in debug("step")
    assert [row.split()[1] for row in debug("bt").splitlines()[:5]] == [
        "Adv",
        "LibAutoAdv",
        "AutoAdv",
        "LibAutoSolve",
        "AutoSolve",
    ]
    assert "written by LibAdv at test.asm" in debug("delete", "watch _POS", "c")
    assert "LibAdv" in debug("who di")
    debug("rc")
    assert (debug.line, debug.value("[_POS]")) == ("call    LibAdv", TINY.start)


def test_breakpoints_on_lines_addresses_and_interrupts():
    debug = game()
    assert "support.asm" in debug("break int 15h if dx == 32000", "c")
    assert debug.line == "int     15h"
    first = debug.debugger.tick
    debug("c")
    assert debug.debugger.tick > first
    debug("rc")
    assert debug.debugger.tick == first
    line = debug.debugger.source_map.line_at(debug.debugger.source_map.labels["Adv"].address)
    assert "Adv at" in debug("d", f"tbreak MP4.asm:{line.number - 2}", "c")
    assert "no breakpoints" in debug("info b")
    assert "Neighbour" in debug(f"b *{debug.value('Neighbour'):#x}")


def test_a_watch_on_a_register_and_on_an_array():
    debug = game()
    assert "([_MAZE+245]), written by Explore" in debug("watch _MAZE", "c")
    assert "new: 0x04 = 4 (VISPOS)" in debug.output.getvalue()
    assert "new: 0x01 = 1 (EAST)" in debug("d", "watch al if al == EAST", "c")


def test_going_back_undoes_set_keys_and_swaps():
    debug = game("")
    debug(
        "break ShowMode", "c", "n", "set [mazedelay] = 99", "set bx = 5", "n", "use lib Adv", "d", "c", "keys <up>", "c"
    )
    assert debug.value("[_POS]") == TINY.start - 80
    assert "from this console" in debug("who mazedelay")
    end = state(debug.debugger)
    assert "start of the program" in debug("rc")
    assert (debug.value("[mazedelay]"), debug.debugger.course.swapped) == (16, [])
    assert debug("screen").strip() == ""
    debug("c")
    assert state(debug.debugger) == end
    assert "RATE: 99" in debug("screen")


def test_after_a_crash_one_can_look_and_go_back():
    debug = plain("mov bx, 7\nsub bx, bx\nmov ax, 1\ndiv bx")
    assert "test.asm:17: divide error" in debug("c")
    assert "test.asm:15" in debug("who bx")
    assert "test.asm:15" in debug("who zf")
    debug("rsi 2")
    assert debug.value("bx") == 7
    assert "exited" in debug("si", "set bx = 1", "set dx = 0", "c")


def test_int3_stops():
    assert "int3 at test.asm:15" in plain("nop\nint3\nnop")("c")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("adv_changes_cx", "test.asm:10: Adv changed CX from 0xFFFF to 0x0007, and must keep it"),
        ("autoadv_keeps_no_bx", "test.asm:58: AutoAdv changed BX"),
        ("adv_sets_df", "test.asm:10: Adv set the direction flag"),
        ("adv_forgets_a_pop", "the stack is unbalanced: what this pushes is never popped, so the `ret` at line 24"),
        ("adv_pops_on_return", "test.asm:24: Adv returns with an unbalanced stack"),
        (
            "adv_walks_through_walls",
            "test.asm:16: Adv put the mouse in a wall, by setting _POS to 0x0001 (row 0, col 1)",
        ),
    ],
)
def test_a_broken_contract_names_its_line(monkeypatch, mistake, message):
    debug = game(source=source_of(mistake))
    debug("break AutoAdv", "c", "d", "set cx = -1")
    limit_slices(monkeypatch, debug.debugger, 100)  # the forgotten pop sends Adv's `ret` to Adv itself
    assert message in debug("c").replace("\n", " ")


def test_one_can_go_on_past_a_broken_contract():
    debug = game("<up>q", source=source_of("adv_changes_cx"))
    assert "changed CX" in debug("c")
    assert debug.line == "ret ; from Adv"
    assert "exited" in debug("c")
    assert "exited" in debug("restart", "set checks off", "c")


def test_overwriting_code_is_caught_where_it_happens():
    debug = plain("mov di, victim\nmov byte [di], 90h\nmov cx, 500\nloop $\nvictim: inc ax")
    assert "test.asm:15: ..start overwrote code: the instruction at victim (test.asm:18)" in debug("c")
    assert debug.line == "mov cx, 500"


@pytest.mark.parametrize("source", [None, starter("mp5"), CORRECT], ids=["model", "starter", "student"])
def test_correct_programs_are_never_stopped(source):
    assert "exited" in game("<left>m1<up>vm2<up>gm3<up>t<down>q", source=source)("c")


@needs_shared
def test_the_handouts_listing_is_never_stopped():
    handout = (SHARED / "handouts/mouse-maze.txt").read_text()
    source = '%include "maze.def"\n' + handout[handout.index("; You Name Here") :]
    assert "exited" in game("<left>m1<up>vm2<up>tm3<up>q", source=source)("c")


def test_call_shows_what_changed():
    debug = game()
    before = bytes(debug.debugger.regs)
    shown = debug("call Adv al=NORTH")
    assert "[_POS]: 0x00F1 = 241 (row 3, col 1, HALL) -> 0x00A1 = 161 (row 2, col 1, HALL)" in shown
    assert bytes(debug.debugger.regs) == before
    assert "AH: 0x00 = 0 -> 0x01 = 1" in debug("call LibAdv al = WEST, bx=1")
    assert "[_POS]" in debug("call Adv al=NORTH")
    assert "drew on the screen" in debug("call DrawBox dx=0 cx=2 bx=1 al=4")
    assert debug.debugger.machine.video.frame().data[:3] == b"\4\4\0"
    assert "undone" in game("")("call kbdin")


def test_profile_counts_calls_and_instructions():
    debug = game(library=["AutoAdv"])
    rows = {row.split()[0]: row.split()[1:] for row in debug("c", "profile").splitlines()}
    beats = str(debug.debugger.course.tracker.calls["Delay"])
    assert rows["Adv"][0] == rows["Delay"][0] == beats
    assert int(rows["Delay"][1]) == 15 * int(beats)


def test_reload_keeps_breakpoints_on_their_lines(write):
    path = write("a.asm", skeleton("mov bx, 1\nmov bx, 2"))
    debug = Session(launch(LaunchOptions([path])))
    debug("break a.asm:15")
    path.write_text("mov al, bx")
    assert "a.asm:1: error" in debug("reload")
    path.write_text(skeleton("nop\nnop\nmov bx, 1\nmov bx, 2"))
    debug("reload", "c")
    assert debug.line == "mov bx, 2"


def test_history_is_bounded_and_says_so():
    debug = plain("l: inc word [n]\njmp l", "n: dw 0")
    debug.debugger.history = history = debug.debugger.session.history = History(debug.debugger.machine, budget=200_000)
    for _ in range(30):
        history.run(debug.debugger.tick + 100)
        history.record_change()
    assert history.size <= 200_000 and history.start > 0
    assert "oldest part was dropped" in debug("rc")
    assert debug.console.last_halt is Edge.START_OF_HISTORY


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0B800h", 0xB800),
        ("0x10 + 101b + 17q + $0A + 1_000", 1046),
        ("2 + 3 * 4 << 1", 28),
        ("-7 / 2", -3),
        ("'a' | 100h", 0x161),
        ("east + _MAZE - _POS", 3),
        ("byte [_MAZE+di]", 2),
        ("[Movement] == -80 && !cf", 1),
        ("[Movement + 2]", 1),
        ("word [0B800h:0]", 0x0720),
        ("$ax + ($ == ..start)", 1),
    ],
)
def test_expressions(text, value):
    assert game().value(text) == value


def test_other_gdb_habits():
    debug = game()
    assert "1: [_POS]: 0x00F1" in debug("display [_POS]", "break Adv", "c")
    assert "call    Adv" in debug("frame 1")
    assert "AL=1 (EAST)" in debug("condition 1 al == EAST", "undisplay", "c")
    assert "reached the exit" in debug("clear Adv", "c")
    assert len(debug("list 3,5").splitlines()) == 3
    assert len(debug("help").splitlines()) < 23


@pytest.mark.parametrize(
    ("topic", "words"),
    [
        ("stack", "return to"),
        ("symbols", "  Adv\n"),
        ("history", "The history starts at 0 "),
        ("line", "#0  Adv at"),
        ("breakpoints", "(hits: 1)"),
    ],
)
def test_info(topic, words):
    assert words in game()("break Adv", "c", f"info {topic}")


def test_help_lists_each_command_once_and_no_empty_topic():
    debug = com("nop")
    listing = debug("help").partition("\n\n`help")[0]
    names = [word.strip(",").partition("/")[0] for row in listing.splitlines() for word in row[10:].split()]
    assert names == list(debug.console.commands.by_name) and "use" in names
    assert all(listing.split("\n"))


def test_a_deep_backtrace_is_cut_short():
    assert len(plain("f: call f")("c", "bt").splitlines()) == 101


def test_print_and_examine():
    debug = game()
    assert debug("p -80") == "0xFFB0 = -80\n"
    assert debug("print [Movement]") == "0xFFB0 = 65456 (-80)\n"
    assert debug("print Movement").endswith("\nMovement holds [-80, 1, 80, -1]\n")
    assert debug("display Movement") == "1: Movement: [-80, 1, 80, -1]\n"
    assert debug("x/4d Movement").split() == ["Movement:", "-80", "1", "80", "-1"]
    assert debug("x/2xb _POS").split() == ["_POS:", "0xF1", "0x00"]
    assert debug("x/s RateLabel").startswith("'RATE:")
    assert "call  Neighbour" in debug("disas Adv")
    assert "Adv:" in debug("list Adv")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("brake Adv", "did you mean break?"),
        ("break Avd", "did you mean Adv?"),
        ("print _POSS", "did you mean _POS?"),
        ("print __import__('os')", "no symbol __import__"),
        ("print 1 +", "a value is missing"),
        ("print 1 / 0", "division by zero"),
        ("set al = 256", "does not fit"),
        ("break mp4.asn:3", "did you mean mp4.asm?"),
        ("use lib Avd", "did you mean Adv?"),
        ("info registres", "did you mean registers?"),
        ("delete 9", "no breakpoint"),
        ("source gone.txt", "cannot read it"),
        ("finish", "no caller"),
        ("break Adv if _POS == 241", "write [_POS]"),
        ("print Movement[2]", "as in [Movement+4]"),
        ("watch 5", "never changes"),
        ("set Adv = 5", "not a register"),
    ],
)
def test_a_slip_gets_one_line_and_changes_nothing(command, words):
    debug = game()
    before = state(debug.debugger)
    answer = debug(command)
    assert words in answer and answer.count("\n") == 1
    assert state(debug.debugger) == before


TOKENS = [
    *"[]()+-*/%:=<>!~$.,'",
    "ax",
    "byte",
    "_POS",
    "0FFFFh",
    "99999999999",
    "if",
    "int",
    "Adv",
    "seg",
    "/4x",
    " ",
    "é",
]
fragments = st.lists(st.sampled_from(TOKENS), max_size=7).map("".join)


@given(st.lists(fragments, min_size=20, max_size=20))
def test_any_expression_gives_a_number_or_a_message(busy, texts):
    machine = Machine(busy)
    for text in texts:
        try:
            assert isinstance(parse(text, machine).value(), int)
        except UserError as error:
            assert "\n" not in str(error)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(sorted(command_table(maze_runner(TINY).session.course).by_name.keys() - {"quit"})),
            st.just("") | fragments,
        ),
        max_size=8,
    )
)
def test_no_command_raises(monkeypatch, commands):
    debug = game()
    limit_slices(monkeypatch, debug.debugger, 30)
    for name, argument in commands:
        debug(f"{name} {argument}")
    assert debug("print 1") == "0x0001 = 1\n"


def test_piped_commands_get_plain_text(write):
    script = write("script", "break Adv\r\n# a comment\r\ncontinue\r\n")
    result = mousetrap(
        "debug", "--maze", "tiny", "--keys", "<up>", stdin=f"source {script}\np [_POS]\nhelp\nquit\np 77\n"
    )
    assert "0x00F1 = 241" in result.stdout and "reverse-finish" in result.stdout
    assert "\x1b" not in result.stdout and "0x004D" not in result.stdout


def test_up_and_down_walk_the_frames():
    debug = game()
    debug("break Adv", "c")
    assert debug("up").startswith("#1  AutoAdv")
    assert debug("up 2", "down 3").startswith("#0  Adv")
    assert "the frames are 0 to" in debug("down")
    assert debug("up 2", "stepi", "up").startswith("#1 ")


def test_a_display_takes_a_format():
    assert "= 00000101" in game()("set al = 5", "display/t al")


def test_a_swapped_routine_disassembles_as_written():
    assert game()("use lib Adv", "x/3i Adv") == game()("x/3i Adv")


def test_a_condition_short_circuits():
    debug = com("mov ax, 9\nxor bx, bx\nl: inc bx\njmp l")
    debug("break l if bx != 0 && ax / bx > 2", "c")
    assert debug.value("bx") == 1
    assert (debug.value("1 || 1 / 0"), debug.value("0 || 5"), debug.value("3 && 0")) == (1, 1, 0)


def test_a_segments_name_is_its_value():
    debug = plain("nop", after="segment data\nv: dw 77")
    debug("set ds=DATA")
    assert (debug.value("ds"), debug.value("word [data:v]")) == (debug.value("seg v"), 77)


WAIT = "mov dx, 40\n.outer: mov cx, 50000\nloop $\ndec dx\njnz .outer\n"
FALSE_RETURNS = {
    "another call's": "mov ax, back\npush ax\n{wait}here: pop ax",
    "a copy of its own": "mov bp, sp\npush word [bp]\n{wait}here: pop ax",
    "in the slot that it once had": "call a\n.back: push .back\n{wait}here: pop ax",
    "left over among locals": "call a\nsub sp, 2\n{wait}here: add sp, 2",
    "popped and put back": "pop ax\npush ax\n{wait}here: nop",
}


@pytest.mark.parametrize("wait", ["", WAIT], ids=["just now", "long ago"])
@pytest.mark.parametrize("case", FALSE_RETURNS)
def test_only_true_calls_are_in_the_chain(case, wait):
    debug = com(f"main: call a\nback: call b\ndone: int 20h\na: ret\nb: {FALSE_RETURNS[case].format(wait=wait)}\nret")
    assert "calls b < back\n" in debug("break here", "c")
    assert routines(debug) == ["b", "back"]
    debug("finish")
    assert debug.line == "done: int 20h"


@pytest.mark.parametrize("laps", [10, 60_000])
def test_a_word_left_over_from_a_busy_call_is_not_in_the_chain(monkeypatch, laps):
    monkeypatch.setattr("emu.replay.history._SPACING", 10**9)  # so that all of it is in one stretch
    code = f"main: call b\nint 20h\na: ret\nb: mov cx, {laps}\n.lap: call a\nloop .lap\nsub sp, 2\n{WAIT}here: nop"
    debug = com(code)
    assert "calls b < main\n" in debug("break here", "c")
    assert routines(debug) == ["b", "main"]


def test_a_routine_that_calls_a_part_of_itself_is_not_named_twice():
    debug = game()
    debug("break AutoSolve", "c")
    assert routines(debug) == ["AutoSolve", "_MazeManual.solve", "_MazeManual", "..start"]


def test_true_calls_of_every_kind_stay_in_the_chain():
    code = "main: mov bx, a\ncall bx\na: mov [p + 2], cs\ncall far [cs:p]\nb: mov si, 3\ncall r\n"
    debug = com(code + f"r: {WAIT}dec si\njz here\ncall r\nhere: nop\np: dw b, 0")
    debug("break here", "c")
    assert routines(debug) == ["r", "r", "r", "b", "a", "main"]


def test_a_crash_with_no_label_names_no_routine(write):
    assert "\n  in " not in mousetrap("run", write("a.asm", "org 100h\nud2"), status=1).stderr


def test_going_back_from_a_call_leads_to_before_it():
    debug = game()
    before = state(debug.debugger)
    assert "start of the program" in debug("call Adv al=0", "rc")
    assert state(debug.debugger) == before
    debug = game()
    debug("break AutoSolve", "c")
    before = state(debug.debugger)
    debug("call Adv al=0")
    after = state(debug.debugger)
    assert "Breakpoint 1" in debug("rc")
    assert state(debug.debugger) == before
    debug.debugger.history.replay_to(after[0])
    assert state(debug.debugger) == after


def test_operations_return_values():
    debugger = game().debugger
    position = debugger.source_map.labels["_POS"].address
    assert debugger.assign("bx", "-1") == ("bx", 2, 0, 0xFFFF)
    assert debugger.call("Adv", [("al", "NORTH")]).variables == [(position, 2, TINY.start, TINY.start - 80)]
    assert debugger.who("_POS").routine == "Adv"
    variables = {variable.name: variable.values for variable in debugger.variable_table.read(debugger.machine.memory)}
    assert (variables["_POS"], variables["Movement"]) == ([TINY.start - 80], [-80, 1, 80, -1])
    assert debugger.reload() == []


BUSY_NEIGHBOUR = "{}\nl: inc ax\nadd [v], ax\njmp l\ntimes 5000 db 0\nv: dw 0\nu: dw 0"


@pytest.mark.parametrize("afterwards", [1, 900, 60_000])
def test_who_finds_the_last_of_many_writes(afterwards):
    debug = com(f"mov cx, 50000\nl: inc word [v]\nloop l\nmov cx, {afterwards}\nloop $\nhere: nop\nv: dw 0")
    debug("b here", "c")
    assert debug.debugger.who("v").tick == 99_999


def test_who_sees_a_store_that_changed_nothing():
    debug = com("mov word [v], 5\nhere: nop\nv: dw 0")
    assert "test.asm:2" in debug("b here", "c", "who byte [v + 1]")


@pytest.mark.parametrize("cause", ["time limit", "Interrupted"])
@pytest.mark.parametrize("command", ["who u", "who si", "profile", "rc", "call l", "next 1000000", "c 1000000"])
def test_every_long_command_can_be_stopped(monkeypatch, command, cause):
    monkeypatch.setattr("emu.replay.history._SPACING", 1)  # or going to a moment would take many slices by itself
    debug = com(BUSY_NEIGHBOUR.format("nop"))
    debugger, slices = debug.debugger, []
    debugger.resume(until_tick=1_000_000)
    debug({"rc": "break l if 0", "c 1000000": "break l"}.get(command, ""))
    run = debugger.history.run

    def counted_run(*arguments, **options):
        slices.append(debugger.tick)
        if len(slices) == 3 and cause == "Interrupted":
            debugger.runner.request = Request.BREAK
        return run(*arguments, **options)

    monkeypatch.setattr(debugger.history, "run", counted_run)
    monkeypatch.setattr("emu.run.runner.perf_counter", lambda: len(slices))
    debugger.runner.timeout = 2.5 if cause == "time limit" else 1000
    assert cause in debug(command)
    assert len(slices) < 10
    if command.startswith(("who", "profile", "call")):
        assert debugger.tick == 1_000_000


@pytest.mark.parametrize("option", ["--maze=tiny", "--lib=Adv", "--keys=q", "--speed=1", "--args=x", "-DX", "-Iasm"])
def test_a_case_refuses_the_options_that_it_would_ignore(option):
    assert "cannot go with --case" in mousetrap("debug", "--case", "Adv-1", option, status=2).stderr


TWO_LINES_LAB = """from libmp import Assignment

lab = Assignment()


@lab.program("second.asm", points=1)
def Second(stdin):
    \"\"\"Print the first letter of the second line.\"\"\"
    return stdin.split()[1][:1]


Second.cases({"stdin": "a\\nb\\n"})
"""


def test_a_case_that_passes_only_when_typed_is_opened_so(write):
    read_line = "mov ah, 3Fh\nxor bx, bx\nmov cx, 80\nmov dx, 1000h\nint 21h\n"
    program = write("second.asm", f"org 100h\n{2 * read_line}mov dl, [1000h]\nmov ah, 2\nint 21h\nret")
    options = LaunchOptions([program], assignment=write("lab.py", TWO_LINES_LAB), case="Second-1")
    assert "passes Second-1" in Session(launch(options))("c")


def test_a_file_of_routines_alone_can_be_stepped():
    script = "call Gcd ax=12 bx=18\nbreak Gcd\nreverse-continue\nstep\nprint bx\n"
    output = mousetrap("debug", ROOT / "docs/examples/gcd.asm", stdin=script).stdout
    assert "no main program" in output and "── gcd.asm:3 " in output and output.endswith("\n0x0012 = 18\n")
