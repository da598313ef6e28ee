"""What a routine leaves for its next call, and what its budget allows."""

import shlex
from hashlib import sha256

import pytest
from helpers import COURSE_ROUTINES, mousetrap, mousetrap_json, settings_for
from mistakes import CORRECT

from libmp.assets import ASM, GAME
from libmp.assignment.cases import CaseId
from libmp.grading.builder import build_submission
from libmp.grading.grader import grade
from libmp.grading.routine_harness import RoutineHarness
from libmp.maze.board import DECPOS, WALL
from libmp.mouse import MP4
from libmp.mouse.boards import board_of, positions
from libmp.submissions.discovery import Submission

HEAD = '%include "maze.def"\nsegment code\n'

# How many cases the first release had, and a digest of them for seeds 0 and 31337
FIRST_RELEASE = {
    "Adv": (122, "4fc748c472979319"),
    "AutoAdv": (205, "97760ab64a25c6de"),
    "AutoSolve": (86, "6a06bb81b901dd38"),
    "ShowMaze": (20, "d09787469ac24645"),
    "ShowMode": (55, "20ce359dfc31f9f7"),
    "UpdateTextScreen": (88, "40ceb55f7d5cd793"),
    "DrawBox": (27, "4fae14ee14a1075f"),
    "DrawTrap": (30, "db1434a4f6288735"),
    "DrawBackWall": (12, "f4b8473262ea8bb3"),
    "DrawSides": (42, "31ae51a81c8a04d0"),
    "DrawFloorCeiling": (52, "8f7992369671ca2e"),
    "DrawGrScreen": (12, "66714814cf5a38c2"),
    "UpdateGrScreen": (23, "26d31f2192f376a6"),
}


def cases(routine, seed):
    return MP4[routine].cases_for(seed)


def graded(path, part="mp4"):
    return grade(Submission(path.name, path), settings_for(part))


def lost(result):
    return [name for name, verdict in result.routines.items() if verdict.status != "passed"]


def wrapped(routine, before="", after="", data="flag: db 0"):
    """The model's routine, alone under its name, with code round it. A jump to `.skip` leaves it out."""
    model = "".join(path.read_text() for path in sorted(ASM.glob("model/*.asm")))
    for other in COURSE_ROUTINES:
        model = model.replace(f"\n{other}:", f"\nModel{other}:")
    return f"{HEAD}{data}\n{routine}:\n{before}\ncall Model{routine}\n{after}\n.skip: ret\n{model}"


def verdict_on(write, routine, source):
    result = graded(write("a.asm", source), COURSE_ROUTINES[routine].part)
    assert not result.error
    return result.routines[routine]


@pytest.mark.parametrize("routine", FIRST_RELEASE)
def test_case_ids_keep_their_meaning(routine):
    count, digest = FIRST_RELEASE[routine]
    made = [*cases(routine, 0)[:count], *cases(routine, 31337)[:count]]
    facts = [
        (
            c.title,
            *board_of(c),
            dict(c.inputs),
            dict(list(c.variables.items())[2:]),
            c.advice,
            c.key_waiting,
            c.foreign_es,
            c.wide,
        )
        for c in made
    ]
    assert sha256(repr(facts).encode()).hexdigest()[:16] == digest
    assert not any(case.earlier_calls for case in made)


@pytest.mark.parametrize("routine", COURSE_ROUTINES)
def test_the_calls_of_a_series_share_their_walls(routine):
    made = cases(routine, 5)
    pairs = [(made[index - 1], case) for index, case in enumerate(made) if case.earlier_calls]
    assert len(pairs) >= 4
    for before, case in pairs:
        assert list(positions(board_of(before), WALL)) == list(positions(board_of(case), WALL))


def test_searches_succeed_and_fail_in_every_order():
    series = cases("AutoSolve", 0)[FIRST_RELEASE["AutoSolve"][0] :]
    orders = {
        (board_of(series[at - 1]).solvable, board_of(case).solvable)
        for at, case in enumerate(series)
        if case.earlier_calls
    }
    assert len(orders) == 4
    assert all(
        board_of(case).solvable == ("a way out" in case.title) and DECPOS in board_of(case).cells for case in series
    )


@pytest.mark.parametrize("routine", COURSE_ROUTINES)
def test_a_routine_that_works_only_once_fails(write, routine):
    verdict = verdict_on(write, routine, wrapped(routine, "cmp byte [flag], 0\njne .skip", "mov byte [flag], 1"))
    (failure,) = verdict.failures
    assert verdict.status == "failed" and "call 2 in a row" in failure.title
    assert "earlier calls changed" in failure.inputs and "flag" in failure.inputs


@pytest.mark.parametrize("routine", COURSE_ROUTINES)
def test_counters_depths_and_first_call_setup_pass(write, routine):
    before = "inc word [calls]\ncmp byte [ready], 0\njne .ready\nmov byte [ready], 1\nmov byte [depth], 0\n.ready:\n"
    before += "inc byte [depth]\ncmp byte [depth], 1\njne .skip"
    source = wrapped(routine, before, "dec byte [depth]", "calls: dw 0\nready: resb 1\ndepth: db 99")
    assert verdict_on(write, routine, source).status == "passed"


def test_a_copy_of_the_walls_may_be_kept(write):
    copy = "cmp byte [ready], 0\njne .copied\ninc byte [ready]\nxor bx, bx\n.copy: mov ah, [_MAZE + bx]\n"
    copy += "mov [walls + bx], ah\ninc bx\ncmp bx, MAZESIZE\njb .copy\n.copied: mov bl, al"
    source = CORRECT.replace("mov bl, al", copy).replace("cmp byte [_MAZE + di], WALL", "cmp byte [walls + di], WALL")
    assert graded(write("a.asm", source + "ready: db 0\nwalls: resb MAZESIZE")).score == 50


SKIP_IF_SET = "cmp byte [flag], 0\nje .go\nmov di, [_POS]\nmov si, di\njmp .skip\n.go:"


@pytest.mark.parametrize(
    ("routine", "before", "after"),
    [
        ("AutoSolve", SKIP_IF_SET, "cmp byte [_MAZE + di], ENDPOS\nsete [flag]"),
        ("AutoSolve", SKIP_IF_SET, "cmp byte [_MAZE + di], ENDPOS\nsetne [flag]"),
        ("AutoAdv", SKIP_IF_SET, "cmp byte [_MAZE + di], ENDPOS\nsete [flag]"),
        ("AutoAdv", SKIP_IF_SET, "mov [flag], ah"),
        ("Adv", "", "or [flag], ah\nmov ah, [flag]"),
        ("Adv", "", "or ah, [flag]\ncmp byte [_MAZE + di], ENDPOS\nsete [flag]"),
        ("ShowMode", "push ax\nmov al, [VidMode]\nor [flag], al\npop ax\njnz .skip", ""),
        ("DrawTrap", "push ax\nor [flag], ah\nmov ah, [flag]", "pop ax"),
        ("DrawGrScreen", "push si\nor si, [flag]\ncmp si, 9\njne .near\nmov [flag], si\n.near:", "pop si"),
    ],
)
def test_a_flag_that_only_some_calls_set_is_found(write, routine, before, after):
    (failure,) = verdict_on(write, routine, wrapped(routine, before, after, "flag: dw 0")).failures
    assert cases(routine, 0)[MP4.case_id(failure.case).number - 1].earlier_calls


def test_a_failure_in_a_series_replays_with_what_was_left(write):
    path = write("a.asm", wrapped("Adv", after="or [flag], ah\nmov ah, [flag]"))
    failure = mousetrap_json("grade", path, "--seed", "3")[0]["routines"]["Adv"]["failures"][0]
    shown = mousetrap(*shlex.split(failure["replay"])[1:], stdin="p [flag]\nc\n").stdout
    assert "= 1" in shown and failure["message"].rstrip(".") in " ".join(shown.split())
    write("a.asm", wrapped("Adv", after="mov [flag], ah\nmov ah, [flag]"))
    assert "and passes" in mousetrap(*shlex.split(failure["replay"])[1:], stdin="c\n").stdout


def test_a_label_named_as_the_library_routine_is_not_the_judge(write):
    assert verdict_on(write, "DrawBox", HEAD + "DrawBox: ret\nLibDrawBox: ret").status == "failed"


def test_an_endless_loop_of_library_calls_costs_one_routine(write):
    for path in ASM.rglob("*.asm"):
        head, label, rest = path.read_text().partition("\nDrawGrScreen:")
        write(path.relative_to(ASM), head + label + rest.replace("dec     si", "test    si, si", 1))
    result = graded(write("game.asm", GAME.read_text()), "mp5")
    assert (result.score, lost(result)) == (43, ["DrawGrScreen"])
    (failure,) = result.routines["DrawGrScreen"].failures
    assert failure.summary == "never ends" and failure.file.endswith("mp5.asm")


@pytest.mark.parametrize(
    "body",
    [
        "hlt",
        "in al, 40h",
        "mov [_POS], di",
        "call ShowMaze",
        "call ShowLibUse",
        "mov ax, 13h\nint 10h",
        "mov ah, 86h\nmov cx, -1\nint 15h",
        "mov cx, -1\nmov bx, cx\ncall DrawBox",
        "mov cx, -1\nmov bx, cx\ncall DrawTrap",
    ],
)
def test_the_hosts_work_ends_a_loop_before_its_instructions_do(write, body):
    routine = "AutoAdv" if "_POS" in body else "Adv"  # only a walk's moves are followed
    path = write("a.asm", f"{HEAD}{routine}: mov di, [_POS]\n.again:\n{body}\njmp .again")
    harness = RoutineHarness(build_submission(Submission("a", path), MP4).programs["Adv"], MP4, MP4[routine])
    harness.prepare(CaseId(routine, 1))
    assert harness.run().summary == "never ends"
    assert harness.machine.cpu.ticks < harness.judge.budget() / 2


def test_a_loop_of_library_calls_replays_to_the_same_end(write):
    path = write("a.asm", HEAD + "Adv: call ShowMaze\njmp Adv")
    (failure,) = graded(path).routines["Adv"].failures
    shown = mousetrap("debug", path, "--case", failure.case, stdin="c\n").stdout
    assert failure.message.rstrip(".") in " ".join(shown.split())


BOX_BY_THE_BIOS = """DrawBox: pusha
 mov si, cx
 mov di, bx
 push ax
 mov ax, dx
 xor dx, dx
 mov bx, 320
 div bx
 mov bp, dx
 mov dx, ax
 pop ax
 mov ah, 0Ch
 mov bh, 0
 add si, bp
 add di, dx
.row: cmp dx, di
 jae .done
 mov cx, bp
.pixel: cmp cx, si
 jae .next
 int 10h
 inc cx
 jmp .pixel
.next: inc dx
 jmp .row
.done: popa
 ret
"""


def test_a_whole_frame_may_be_drawn_through_the_bios(write):
    assert verdict_on(write, "DrawBox", HEAD + BOX_BY_THE_BIOS).status == "passed"
