"""Hit counts, logpoints, and breakpoints that are neither missed nor met twice."""

from difflib import SequenceMatcher

import pytest
from consoles import com, game
from hypothesis import given
from hypothesis import strategies as st

from emu.debug.execution import Edge
from emu.debug.places import moved_line
from emu.pc.machine import Stop
from emu.run.runner import Request

COUNTING = """mov cx, 10
again: call bump
back: loop again
int 20h
bump: inc word [total]
ret
total: dw 0
list: dw 1, -2
"""


def logged(debug):
    messages = []
    debug.debugger.logged.subscribe(messages.extend)
    return messages


@pytest.mark.parametrize(
    ("rule", "chosen"),
    [("3", [3]), ("== 3", [3]), (">8", [9, 10]), (">= 9", [9, 10]), ("<3", [1, 2]), ("% 4", [4, 8]), ("11", [])],
)
def test_a_hit_has_the_same_number_in_both_directions(rule, chosen):
    debug = com(COUNTING)
    debugger = debug.debugger
    debugger.add_point("back", hits=rule)

    def stops(move, end):
        return [debug.value("[total]") for _ in iter(move, end)]

    assert stops(debugger.run_on, Stop.EXITED) == chosen
    assert stops(debugger.run_back, Edge.START_OF_HISTORY) == chosen[::-1]
    assert stops(debugger.run_on, Stop.EXITED) == chosen


def test_ignore_passes_hits_that_meet_the_condition():
    debug = com(COUNTING)
    debug("break back if cx & 1", "ignore 1 2", "c")
    assert (debug.value("cx"), debug.debugger.points[0].hits) == (5, 3)
    debug("delete", "watch total", "ignore 2 1", "c")
    assert debug.value("[total]") == 8


@pytest.mark.parametrize("moves", [["c"], ["step 50"], ["next 30"], ["stepi 50"], ["s", "s", "fin", "until", "c"]])
def test_a_logpoint_speaks_once_a_visit_however_the_program_gets_there(moves):
    debug = com(COUNTING)
    messages = logged(debug)
    debug("log bump, in {cx}", "log back, out {total}", *moves)
    assert debug.console.last_halt is Stop.EXITED
    assert messages == [text for lap in range(10) for text in (f"in {10 - lap}", f"out {lap + 1}")]


def test_a_logpoints_message():
    debug = com(COUNTING)
    shown = debug("log 5, {list}, {[list+2]} {/x cl} {cx - 1} {1/cx} { [red]", "c")
    assert shown.startswith("[1, -2], 65534 (-2) 0x00 -1 (division by zero) { [red]\n")
    assert "no symbol totl" in debug("log 5, {totl}")
    assert "start of the program" in debug("rc")


def test_points_at_one_place_do_not_hide_one_another():
    debug = com(COUNTING)
    messages = logged(debug)
    assert "Breakpoint 2" in debug("log back, {cx}", "break back", "log back, too", "c")
    assert messages == ["10", "too"]
    assert "Breakpoint 5" in debug("delete", "break 5 if 0", "break int 20h", "c")


@pytest.mark.parametrize("is_the_users", [False, True])
def test_a_pause_that_lands_on_a_breakpoint_loses_no_hit(monkeypatch, is_the_users):
    """The adapter pauses a run when its breakpoints change."""
    debug = com(COUNTING)
    debugger, messages = debug.debugger, logged(debug)
    run = debugger.history.run
    monkeypatch.setattr(debugger.history, "run", lambda _, *rest, **named: run(debugger.tick + 1, *rest, **named))
    paused_at = {0}

    def pause():
        if debugger.tick in paused_at:
            return False
        paused_at.add(debugger.tick)
        debugger.runner.request = Request.BREAK if is_the_users else None
        return True

    debugger.runner.after_slice.subscribe(pause)
    debug("log back, {cx}", "break bump", *["c"] * 120)
    assert (len(messages), debugger.points[1].hits) == (10, 10)


def test_a_step_stops_at_a_breakpoint_in_an_interrupts_handler():
    code = "mov ax, 251Ch\nmov dx, tick\nint 21h\nmov ax, 2508h\nint 21h\nwait_: hlt\nnop\njmp wait_\ntick: iret"
    debug = com(code)
    assert "Breakpoint 1, tick" in debug("break tick", "next 20")


@pytest.mark.parametrize(
    ("text", "value"),
    [("ax < 0", 1), ("ax >= 0", 0), ("ax > -5", 1), ("al < -5", 0), ("ax > 5", 1), ("[list+2] < 0", 1)],
)
def test_a_comparison_that_could_only_be_about_the_sign_is_signed(text, value):
    debug = com(COUNTING)
    debug("set ax = -3")
    assert debug.value(text) == value


def test_only_a_bare_label_is_refused_in_a_comparison():
    debug = com(COUNTING)
    assert "write [total]" in debug("break back if total > 3")
    assert "write [total]" in debug("break back if 3 == total")
    assert debug.value("list + cx == 0") == 0


def test_a_breakpoint_on_the_library_stops_a_step_into_it():
    debug = game(library=["Adv"])
    assert "Breakpoint 2" in debug("break AutoAdv", "c", "break Adv", "next 50")


lines = st.lists(st.sampled_from(["ret", "nop", "", "push ax"]), max_size=12)


@given(lines, lines, lines, lines)
def test_lines_outside_an_edit_keep_their_text(head, removed, added, tail):
    old, new = [*head, "x", *removed, "y", *tail], [*head, "x", "edit", *added, "y", *tail]
    assert [new[moved_line(old, new, old.index(text) + 1) - 1] for text in "xy"] == ["x", "y"]
    numbers = [moved_line(old, new, number) for number in range(1, len(old) + 1)]
    assert numbers == sorted(numbers) and numbers[-1] == len(new)


def test_a_long_file_is_compared_by_its_rare_lines(monkeypatch):
    matchers = []
    monkeypatch.setattr(
        "emu.debug.places.SequenceMatcher",
        lambda *texts, **options: matchers.append(SequenceMatcher(*texts, **options)) or matchers[-1],
    )
    old = [text for number in range(2000) for text in (f"Step{number}:", "push ax", "pop ax", "ret")]
    assert moved_line(old, ["", *old, "nop"], 4003) == 4004
    assert "ret" in matchers[0].bpopular
