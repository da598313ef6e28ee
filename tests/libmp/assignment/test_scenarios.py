"""Scenarios: declaring them, what they can do and see, and how their failures are told."""

import json

import pytest
from helpers import mousetrap
from lab_helpers import HEAD, edited, graded, verdict_on

import libmp
from libmp.catalog import assignment_to_grade
from libmp.grading.grader import Settings, grade
from libmp.publishing.publisher import publish
from libmp.submissions.discovery import Submission

EXIT = "mov ax, 4C00h\nint 21h\n"
LARGEST = '''
@lab.scenario("q1.asm", points=10)
def Largest(pc, marks):
    """Leave the largest of the three words at `marks` in `best`."""
    pc.set("marks", marks)
    pc.run()
    pc.expect("best", max(marks))
Largest.cases({"marks": [1, 7, 2]}, {"marks": [9, 1, 2]}, points=4)
Largest.random_cases(5, lambda random: {"marks": random.sample(range(40000, 50000), 2) + [1]}, points=6, hidden=True)
'''
FINDS_LARGEST = f"""org 100h
mov si, marks
mov cx, 3
next: lodsw
cmp ax, [best]
jbe smaller
mov [best], ax
smaller: loop next
{EXIT}marks: dw 0, 0, 0
best: dw 0
"""
BLANK = '''
@lab.scenario("q2.asm", points=10)
def Blank(pc):
    """Stay resident, and blank the screen while Ctrl is held."""
    pc.run()
    before = pc.screen
    pc.press("<hold:ctrl>")
    assert not "".join(pc.screen).strip(), "the screen should be blank while Ctrl is held"
    pc.press("<release:ctrl>")
    assert pc.screen == before, "the screen should come back"
'''
BLANKS = """org 100h
jmp start
old: dd 0
handler: pusha
in al, 60h
mov bl, 1
cmp al, 1Dh
je flip
dec bl
cmp al, 9Dh
jne chain
flip: mov ah, 5
mov al, bl
int 10h
chain: popa
jmp far [cs:old]
start: mov ax, 3509h
int 21h
mov [old], bx
mov [old+2], es
mov dx, handler
mov ax, 2509h
int 21h
mov dx, start
int 27h
"""


def scenario(*lines, options=""):
    return f'@lab.scenario("a.asm", points=1{options})\ndef S(pc):\n' + "".join(f"    {line}\n" for line in lines)


def failure_of(write, lab, source):
    return verdict_on(write, lab, source).failures[0]


@pytest.mark.parametrize(("lab", "source"), [(LARGEST, FINDS_LARGEST), (BLANK, BLANKS)])
def test_a_right_program_passes_and_its_scenario_publishes(write, tmp_path, lab, source):
    published = publish(write("lab.py", HEAD + lab), write("solution.asm", source), tmp_path / "out")
    assert b"40000" not in published.student.read_bytes()


def test_a_failure_gives_both_values_and_the_line_that_wrote_it(write):
    failure = failure_of(write, LARGEST, edited(FINDS_LARGEST, "jbe smaller", "nop"))
    assert failure.message == "Largest left the wrong value in best: expected 7, and got 2."
    assert (failure.line, failure.inputs, failure.screen) == (7, "marks=[1, 7, 2]", None)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("mov [best], ax", "nop", "The program never wrote it"),
        ("best", "bets", "has no label best"),
        ("marks: dw 0, 0, 0", "marks: dw 0, 0", "has room for 4 bytes, and needs 6"),
        ("best: dw 0", "best equ 200h", "it is a constant"),
        ("mov cx, 3", "jmp $", "never ends"),
        ("mov cx, 3", "mov cl, 0\ndiv cl", "crashed"),
    ],
)
def test_the_students_failures(write, old, new, words):
    assert words in failure_of(write, LARGEST, FINDS_LARGEST.replace(old, new)).message


@pytest.mark.parametrize(("declared", "is_for_review"), [("best: dw 0", False), ("best: db 0, 0", True)])
def test_an_answer_that_matches_only_in_its_low_part_is_for_review(write, declared, is_for_review):
    lab = write("lab.py", HEAD + LARGEST)
    (report,) = libmp.grade(write("q1.asm", edited(FINDS_LARGEST, "best: dw 0", declared)), assignment=lab)
    assert report.score == 10
    assert any("only its low part" in reason for reason in report.review) == is_for_review


def test_a_sample_that_is_shorter_than_a_case_is_for_review_and_a_short_result_is_not(write):
    source = f"org 100h\n{EXIT}text: db 'hi$'"
    verdict = verdict_on(write, scenario("pc.set('text', 'hello$')", "pc.run()", "pc.expect('cl', 5)"), source)
    assert verdict.points == 0 and "text has no room" in verdict.doubt
    verdict = verdict_on(write, scenario("pc.run()", "pc.expect('text', 'hello$')"), source)
    assert (verdict.points, verdict.doubt) == (0, "")


def test_a_failed_assert_shows_the_screen_and_what_was_compared(write):
    failure = failure_of(write, BLANK, edited(BLANKS, "cmp al, 1Dh", "cmp al, 1Eh"))
    assert "should be blank while Ctrl is held" in failure.message and failure.picture[1].endswith("|C:\\>")
    failure = failure_of(write, scenario("pc.run()", "assert pc.screen[0][0] == '*'"), f"org 100h\n{EXIT}")
    assert "`pc.screen[0][0] == '*'` should hold; it came to ' ' == '*'" in failure.message
    assert "ended too soon" in failure_of(write, BLANK, f"org 100h\n{EXIT}").message


def test_a_hidden_case_stays_hidden_when_an_assert_quotes_it(write, tmp_path):
    lab = LARGEST.replace('pc.expect("best", max(marks))', 'assert pc.value("[best]") == max(marks), f"of {marks}"')
    lab = write("lab.py", HEAD + lab.replace("random.sample(range(40000, 50000), 2)", "[43210, 43211]"))
    source = write("q1.asm", edited(FINDS_LARGEST, "jbe", "jle"))
    reports = {option: tmp_path / f"report{option}" for option in ("--csv", "--junit", "--gradescope")}
    options = [word for pair in reports.items() for word in pair]
    shown = mousetrap("grade", source, "--assignment", lab, *options, "--feedback", tmp_path / "pages").stdout
    assert "Score: 4/10" in shown and "it failed a check" in shown
    files = [*reports.values(), *(tmp_path / "pages").glob("*.html")]
    assert not any("4321" in text for text in (shown, *(file.read_text() for file in files)))


@pytest.mark.parametrize(
    "leave", [EXIT, "mov ah, 4Ch\nint 21h", "mov ah, 4Ch\nmov al, 0\nint 21h", "mov al, 0\nmov ah, 4Ch\nint 21h", "ret"]
)
def test_the_registers_are_those_from_before_the_exit(write, leave):
    pc = libmp.load(write("a.asm", f"org 100h\nadd ax, ax\n{leave}"))
    pc.set("ax", -300)
    pc.run()
    pc.expect("ax", -600)
    assert (pc.status, pc.value("ah")) == ("exited", 0xFD)
    with pytest.raises(AssertionError, match="expected 1, and got 64936") as raised:
        pc.expect("ax", 1)
    assert raised.value.__notes__[0].endswith("a.asm:2: add ax, ax")


def test_values_take_the_declared_size(write):
    pc = libmp.load(write("a.asm", f"org 100h\n{EXIT}bytes: db 0, 0\nwide: dw 0, 0\nlong_: dd 0\ntext: resb 4"))
    pc.set("bytes", [1, -1])
    pc.set("wide", 0x12345678, size=4)
    pc.set("long_", -2)
    pc.set("text", "é$")
    assert pc.read("bytes", 12) == b"\x01\xff\x78\x56\x34\x12\xfe\xff\xff\xff\x82$"
    pc.expect("wide", [0x5678, 0x11234])
    pc.expect("wide+2", 0x1234)
    with pytest.raises(AssertionError, match="300 does not fit in the 8 bits"):
        pc.set("bytes", 300)


def test_time_passes_and_is_not_charged_to_the_budget(write):
    source = "org 100h\nmov dx, tick\nmov ax, 251Ch\nint 21h\njmp $\ntick: inc word [cs:count]\niret\ncount: dw 0"
    lab = scenario("pc.wait(10_000)", "pc.expect('count', 182)", "assert pc.status == 'running'", options=", budget=50")
    assert verdict_on(write, lab, source).status == "passed"
    lab = scenario("pc.run()", "while pc.value('[count]') == 0:", "    pc.wait(10)")
    assert failure_of(write, lab, f"org 100h\n{EXIT}count: dw 0").summary.startswith("never did")


@pytest.mark.parametrize("idling", ["jmp $", "idle: hlt\njmp idle", "idle: sti\nnop\njmp idle"])
def test_a_program_that_leaves_the_work_to_its_timer_handler_has_finished_starting(write, idling):
    source = f"org 100h\nmov dx, tick\nmov ax, 251Ch\nint 21h\n{idling}\ntick: inc word [cs:count]\niret\ncount: dw 0"
    lab = scenario("pc.run()", "pc.set('count', 0)", "pc.wait(1000)", "assert pc.value('[count]') in (18, 19)")
    assert verdict_on(write, lab, source).status == "passed"


def test_files_pixels_the_palette_and_sounds(write):
    source = f"""org 100h
mov ax, 13h\nint 10h\nmov ax, 3D02h\nmov dx, name\nint 21h\nxchg bx, ax
mov ah, 40h\nmov cx, 1\nint 21h
push 0A000h\npop ds\nmov dx, 321\nmov ah, 3Fh\nint 21h
mov al, 0B6h\nout 43h, al\nmov ax, 2712\nout 42h, al\nmov al, ah\nout 42h, al\nmov al, 3\nout 61h, al
mov ah, 86h\nmov cx, 2\nint 15h\nmov al, 0\nout 61h, al
{EXIT}name: db 'in.dat', 0"""
    checks = "(pc.pixel(1, 1), pc.palette[1], round(pc.sounds[0].hz)) == (5, (0, 0, 42), 440)"
    lab = scenario(
        "pc.files['in.dat'] = b'-\\5'", "pc.run()", "assert pc.files == {'IN.DAT': b'i\\5'}", f"assert {checks}"
    )
    assert verdict_on(write, lab, source).failures == []
    assert (
        "should have OUT.DAT" in failure_of(write, scenario("pc.run()", "assert pc.files['OUT.DAT']"), source).message
    )
    assert "should be in a text mode" in failure_of(write, scenario("pc.run()", "assert pc.screen"), source).message


def test_a_scenario_may_call_routines_and_share_its_file(write):
    lab = scenario(
        "pc.set('x', 3)", "pc.call('Move', 2)", "pc.expect('bx', 2)", "pc.call('Move', 4)", "pc.expect('x', 9)"
    )
    lab += scenario("pc.run()", "pc.expect('x', 0)").replace("S(pc)", "T(pc)")
    source = f"org 100h\n{EXIT}Move: mov bp, sp\nmov bx, [bp+2]\nadd [x], bx\nret 2\nx: dw 0"
    assert graded(write("a.asm", source), write("lab.py", HEAD + lab)).score == 2
    result = graded(write("a.asm", source.replace("add [x]", "mov [x]")), write("lab.py", HEAD + lab))
    assert (result.score, result.routines["S"].failures[0].line) == (1, 6)


def test_the_assignments_own_exception_gives_no_score(write):
    lab = write("lab.py", HEAD + scenario("pc.run()", "assert 1 // pc.value('bx')"))
    path = write("a.asm", f"org 100h\nxor bx, bx\n{EXIT}")
    result = grade(Submission(path.name, path), Settings(assignment_to_grade(lab)))
    assert result.score is None and "lab.py:6: S: ZeroDivisionError" in result.error


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["pc.run()", "assert pc.scren"], "lab.py:6: S: the PC has no `scren`; did you mean screen?"),
        (["assert pc.screen", "assert rows"], "lab.py:6: S: the name rows is not defined"),
        (["pc.press('<entre>')", "assert pc.screen"], "lab.py:5: S: `press`: key script: there is no key <entre>"),
        (["pc.expect('ax', 1.5)"], "lab.py:5: S: `expect`: a value must be a whole number"),
        (["pc.set('x', 1, bytes=4)"], "lab.py:5: S: `set`: got an unexpected keyword argument 'bytes'"),
        (["pc.run()"], "lab.py:3: S: it checks nothing"),
        (["pc.set('x', 1)", "pc.run", "pc.expect('y', 1)"], "lab.py:3: S: it never runs the program"),
        (["pc.run()", "assert (pc.screen[0], 'no text')"], "lab.py:6: SyntaxError: assertion is always true"),
    ],
)
def test_a_mistake_in_a_scenario_shows_before_anybody_is_graded(write, lines, words):
    with pytest.raises(libmp.UserError) as raised:
        assignment_to_grade(write("lab.py", HEAD + scenario(*lines))).make_cases(0)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("check", "is_reviewed"),
    [
        ("pc.value('ax') == 4", True),
        ("return len(pc.output) == 1", True),
        ("assert pc.output == '4'", False),
        ("assert int(pc.output) == 4", False),  # the starter prints nothing, so this raises an error
    ],
)
def test_a_pass_is_reviewed_if_the_starter_passes_too(write, check, is_reviewed):
    lab = write("lab.py", HEAD + scenario("pc.run()", check))
    (result,) = libmp.grade(write("a.asm", "org 100h\nmov al, '4'\nint 29h\nret"), assignment=lab)
    assert result.score == result.max_score and not result.notes
    assert result.review == (["Even the starter passes S. Does the assignment lack an `assert`?"] * is_reviewed)


@pytest.mark.parametrize("step", ["pc.call('Make')", "pc.run(); pc.files['OUT.TXT']"])
def test_a_scenario_may_ask_only_that_a_routine_or_a_file_is_there(write, step):
    makes = "org 100h\nMake: mov ah, 3Ch\nxor cx, cx\nmov dx, file\nint 21h\nret\nfile: db 'OUT.TXT', 0"
    assert verdict_on(write, scenario(step), makes).status == "passed"
    assert verdict_on(write, scenario(step), "org 100h\nnop\nret").status == "failed"


@pytest.mark.parametrize("name", ["flags", "ip"])
def test_a_variable_may_have_the_name_of_a_register_that_nasm_does_not_reserve(write, name):
    lab = scenario(f"pc.set('{name}', 5)", "pc.run()", f"pc.expect('{name}', 6)")
    assert verdict_on(write, lab, f"org 100h\ninc word [{name}]\n{EXIT}{name}: dw 0").status == "passed"


def test_a_hidden_case_that_would_not_fit_in_the_starter_is_not_published(write, tmp_path):
    lab = write("lab.py", HEAD + edited(LARGEST, "+ [1]", "+ [1, 1]"))
    solution = write("solution.asm", edited(FINDS_LARGEST, "dw 0, 0, 0", "dw 0, 0, 0, 0"))
    with pytest.raises(libmp.UserError, match="4 items for marks, and the starter has room for 3"):
        publish(lab, solution, tmp_path / "out")


def test_a_starter_has_room_for_longer_text_than_the_visible_cases_have(write, tmp_path):
    lab = write("lab.py", HEAD + scenario("pc.set('text', 'hi$')", "pc.run()", "pc.expect('cx', 2)"))
    mousetrap("init", tmp_path / "work", "--assignment", lab)
    assert "text:   times 256 db 0" in (tmp_path / "work/a.asm").read_text()


def test_cases_that_expect_one_value_are_not_published(write, tmp_path):
    lab = write("lab.py", HEAD + LARGEST.replace("[9, 1, 2]", "[7, 1, 2]"))
    with pytest.raises(libmp.UserError, match="all have one answer"):
        publish(lab, write("solution.asm", FINDS_LARGEST), tmp_path / "out")


def test_the_starter_declares_the_labels(write, tmp_path):
    mousetrap("init", tmp_path / "work", "--assignment", write("lab.py", HEAD + LARGEST))
    assert (tmp_path / "work/q1.asm").read_text().endswith("marks:  times 3 dw 0\nbest:   dw 0\n")


def test_the_debugger_opens_at_the_failure_and_goes_back_from_there(write):
    options = "--assignment", write("lab.py", HEAD + LARGEST), "--case", "Largest-1"
    source = write("q1.asm", edited(FINDS_LARGEST, "jbe smaller", "nop"))
    shown = mousetrap("debug", source, *options, stdin="print [best]\nwho best\ncontinue\n").stdout
    assert "The debugger opens there" in shown and "q1.asm:7" in shown and shown.count("expected 7, and got 2") == 2


@pytest.mark.parametrize(("old", "new", "words"), [("", "", "passes Blank-1"), ("9Dh", "9Eh", "should come back")])
def test_a_case_is_replayed_with_its_keys(write, old, new, words):
    options = "--assignment", write("lab.py", HEAD + BLANK), "--case", "Blank-1"
    result = mousetrap("run", write("q2.asm", BLANKS.replace(old, new)), *options, status=1 if old else 0)
    assert words in result.stdout + result.stderr


def test_the_json_has_a_scenario_as_it_has_a_routine(write):
    source, lab = write("q1.asm", edited(FINDS_LARGEST, "jbe smaller", "nop")), write("lab.py", HEAD + LARGEST)
    [report] = json.loads(mousetrap("grade", source, "--assignment", lab, "--json").stdout)
    failure = report["routines"]["Largest"]["failures"][0]
    assert (failure["case"], failure["line"]) == ("Largest-1", 7) and "three words" in failure["expected"]


def test_a_program_may_stop_at_an_endless_jump_after_its_keys(write):
    source = "org 100h\nmov ah, 0\nint 16h\njmp $"
    assert verdict_on(write, scenario("pc.press('a')", "pc.expect('al', 'a')"), source).status == "passed"


def test_the_checks_name_the_cause_and_know_what_the_scenario_set(write):
    source = edited(FINDS_LARGEST, "marks: dw 0, 0, 0\nbest: dw 0", "best: dw 0\nsection .bss\nmarks: resw 3")
    assert failure_of(write, LARGEST, edited(source, "jbe smaller", "nop")).message.endswith("and got 2.")
    assert "SI, which" in failure_of(write, LARGEST, edited(source, "mov si, marks", "")).message


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (
            "set(pc.read(0x100, 1)) == set(range(90))",
            "`set(pc.read(256, 1))` lacks 0, 1, 2, 3, 4, and 85 more, and also has 184",
        ),
        ("pc.read(0x100, 99) == bytes(99)", "at index 0, `pc.read(256, 99)` has 184 and `bytes(99)` has 0"),
    ],
)
def test_long_values_are_told_by_where_they_differ(write, test, words):
    assert words in failure_of(write, scenario(f"assert {test}"), f"org 100h\n{EXIT}").message
