"""Grading whole programs by what they print."""

from pathlib import Path

import pytest
from helpers import mousetrap, skeleton
from lab_helpers import HEAD, LAB, ROUTINES, SUM, edited, graded, verdict_on

from libmp.grading.harness import Harness


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("mov ax, 4C00h", "mov ah, 8\nint 21h\nmov ax, 4C00h", None),
        ("mov ah, 1\n        int 21h", "mov ah, 0\nint 16h", None),
        ("bx+si", "bx+si+10", "printed the wrong output"),
        ("mov si, bx", "call Read", "waits for more input than there is"),
        ("mov ax, 4C00h", ".more: mov ax, 0E41h\nint 10h\njmp .more", "never ends"),
        ("mov ax, 4C00h", "jmp $", "never ends"),
        ("mov ax, 4C00h", ".more: call dspmsg\njmp .more", "never ends"),
        ("mov ax, 4C00h", "mov bl, 0\ndiv bl", "crashed (divide error)"),
    ],
)
def test_how_a_program_may_end(write, old, new, summary):
    verdict = graded(write("sum.asm", edited(SUM, old, new))).routines["Sum"]
    assert [failure.summary for failure in verdict.failures] == ([summary] if summary else [])


def test_a_wrong_answer_shows_a_diff(write):
    (failure,) = graded(write("sum.asm", edited(SUM, "Sum: $", "Total: $"))).routines["Sum"].failures
    assert failure.diff == ["- Sum: 5", "+ Total: 5"] and failure.inputs == r"stdin='2\n3\n'"


@pytest.mark.parametrize(("text", "status"), [("'hi', 13, 10", "passed"), ("'hi'", "passed"), ("' hi', 10", "failed")])
def test_an_exact_match(write, text, status):
    declaration = '@lab.program("hi.asm", points=1, match="exact")\ndef Hi():\n    return "hi\\n"\nHi.cases({})'
    source = skeleton("mov dx, text\ncall dspmsg", f"text: db {text}, '$'")
    assert verdict_on(write, declaration, source).status == status


def test_a_command_line_and_a_forbidden_instruction(write):
    declaration = (
        '@lab.program("e.asm", points=1{})\ndef Echo(args):\n    return args\nEcho.cases(*[dict(args=a) for a in "xy"])'
    )
    source = "org 100h\nmov si, 82h\nlodsb\nint 29h\nret"
    assert verdict_on(write, declaration.format(""), source).cases_passed == 2
    assert verdict_on(write, declaration.format(", forbid='lodsb'"), source).failures[0].line == 3


def test_a_program_reads_no_file_outside_its_folder(write):
    secret = write("secret.inc", "db 'Sum: 5$'")
    path = write("me/sum.asm", f'org 100h\nmov dx, text\ncall dspmsg\nret\ntext:\n%include "{secret}"')
    assert graded(path.parent).score == 0


@pytest.mark.parametrize("leave", ["mov ax, 4C00h\nint 21h", "int 20h", "ret"])
def test_text_after_the_exit_is_no_forbidden_instruction(write, leave):
    lab = "@lab.program('hi.asm', points=1, forbid=['imul'])\ndef Hi():\n    return 'it is'\nHi.cases({})\n"
    source = f"org 100h\nmov dx, text\nmov ah, 9\nint 21h\n{leave}\ntext: db 'it is$'\n"  # `i` is imul's opcode
    assert verdict_on(write, lab, source).status == "passed"


@pytest.mark.parametrize(
    ("work", "starter"),
    [("sum.asm", "sum (1).asm"), ("new/sum.asm", "sum.asm"), ("mysum.asm", "sum.asm"), ("part2.asm", None)],
)
def test_a_program_is_found_by_its_content(write, tmp_path, work, starter):
    mousetrap("init", tmp_path / "given", "--assignment", LAB)
    write("me/lab2.asm", ROUTINES)
    write(f"me/{work}", SUM)
    if starter:
        write(f"me/{starter}", (tmp_path / "given/sum.asm").read_text())
    result = graded(tmp_path / "me")
    assert (result.score, result.review) == (70, [])
    assert not any("no such routines" in note for note in result.notes)


def test_a_program_that_could_be_either_of_two_is_for_review(write, tmp_path):
    one = "@lab.program('{0}.asm', points=1)\ndef {0}():\n    return 'x'\n{0}.cases({{}})\n"
    lab = write("lab.py", "from libmp import *\nlab = Assignment()\n" + "".join(map(one.format, ["One", "Two", "Six"])))
    write("me/one.asm", SUM)
    write("me/work.asm", SUM)
    result = graded(tmp_path / "me", lab)
    assert result.routines["Two"].status == "missing" and "work.asm may be it" in result.review[0]


def test_a_program_is_known_by_its_name_with_a_number_after_it(write, tmp_path):
    one = "@lab.program('{0}.asm', points=1)\ndef {0}():\n    return '{1}'\n{0}.cases({{}})\n"
    lab = write("lab.py", "from libmp import *\nlab = Assignment()\n" + one.format("Sum", 7) + one.format("Rev", 8))
    write("me/rev1.asm", "org 100h\nmov al, '8'\nint 29h\nret\n")
    write("me/sum2.asm", "org 100h\nmov al, '7'\nint 29h\nret\n")
    assert graded(tmp_path / "me", lab).score == 2


@pytest.mark.parametrize(
    ("reading", "status"),
    [
        ("call read\nmov al, [line+2]", "passed"),  # all at once, as from a pipe
        ("call read\ncall read\nmov al, [line]", "passed"),  # a line at a time, as from a keyboard
        ("call read\nmov al, [line]", "failed"),
    ],
)
def test_a_handle_may_be_read_as_a_pipe_or_as_a_keyboard(write, reading, status):
    lab = "@lab.program('a.asm', points=1)\ndef Last(stdin):\n    return stdin[2]\nLast.cases({'stdin': '1\\n2\\n'})\n"
    read = "read: mov ah, 3Fh\nxor bx, bx\nmov cx, 80\nmov dx, line\nint 21h\nret\nline: times 80 db 0\n"
    assert verdict_on(write, lab, f"org 100h\n{reading}\nint 29h\nret\n{read}").status == status


TWO_KEYS = "@lab.program('a.asm', points=1)\ndef Last(stdin):\n    return stdin[1]\nLast.cases({'stdin': 'ab'})\n"
DOS_KEY, BIOS_KEY, SHOW = "mov ah, 1\nint 21h\n", "mov ah, 0\nint 16h\n", "int 29h\n"
LINE = "mov dx, line\nmov ah, 0Ah\nint 21h\nmov al, [line+3]\n"
KEYBOARD_PROGRAMS = {
    "DOS, then the BIOS": DOS_KEY + BIOS_KEY + SHOW,
    "a line with no end, after a prompt": f"mov al, 'x'\n{SHOW}{LINE}{SHOW}",
    "a last poll of DOS": f"{DOS_KEY * 2}{SHOW}poll: mov ah, 0Bh\nint 21h\ntest al, al\njz poll\n",
    "a last poll of the BIOS": f"{BIOS_KEY * 2}{SHOW}poll: mov ah, 1\nint 16h\njz poll\n",
    "a last poll of the port": f"{DOS_KEY * 2}{SHOW}poll: in al, 60h\ncmp al, 1\njne poll\n",
}


def keyboard_program(code):
    return f"org 100h\n{code}ret\nline: db 9\ntimes 10 db 0\n"


@pytest.mark.parametrize("way", KEYBOARD_PROGRAMS)
def test_a_program_that_is_right_at_a_keyboard_passes_and_so_does_its_replay(write, tmp_path, way):
    assert verdict_on(write, TWO_KEYS, keyboard_program(KEYBOARD_PROGRAMS[way])).status == "passed"
    replay = mousetrap("run", tmp_path / "work.asm", "--assignment", tmp_path / "lab.py", "--case", "Last-1")
    assert "passes Last-1" in replay.stdout


def test_a_line_with_no_end_does_not_hide_the_real_mistake(write):
    (failure,) = verdict_on(write, TWO_KEYS, keyboard_program(f"{LINE}inc ax\n{SHOW}")).failures
    assert "got 'c'" in failure.message


FAULTS = Path(__file__).parents[1] / "grading" / "verdicts"


@pytest.mark.parametrize("source", sorted(FAULTS.glob("*/*.asm")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_right_answers_earn_full_marks_and_wrong_ones_do_not(source):
    result = graded(source, next(source.parent.glob("*.py")))
    assert (result.score == result.max_score, result.review) == (source.stem.startswith("right"), [])


STARS = "@lab.program('a.asm', points=1)\ndef Stars():\n    return ' *\\n***'\nStars.cases({})\n"
AT_CURSOR = "mov ah, 2\nmov dx, {}\nint 10h\nmov ax, 092Ah\nmov cx, {}\nint 10h\n"
DRAWINGS = {
    "teletype": ("".join(f"mov ax, 0E00h + {ord(char)}\nint 10h\n" for char in " *\r\n***"), "passed"),
    "at the cursor": ("mov bx, 7\n" + AT_CURSOR.format("0A01h", 1) + AT_CURSOR.format("0B00h", 3), "passed"),
    "in the middle": ("mov bx, 7\n" + AT_CURSOR.format("0A21h", 1) + AT_CURSOR.format("0B20h", 3), "review"),
    "drawn too far in": ("mov bx, 7\n" + AT_CURSOR.format("0A02h", 1) + AT_CURSOR.format("0B01h", 3), "review"),
    "leaning": ("mov bx, 7\n" + AT_CURSOR.format("0A20h", 1) + AT_CURSOR.format("0B20h", 3), "failed"),
    "indented in print": ("".join(f"mov al, {ord(char)}\nint 29h\n" for char in "  *\r\n ***"), "failed"),
}


@pytest.mark.parametrize("way", DRAWINGS)
def test_a_shape_counts_through_the_bios_and_on_the_screen(write, way):
    code, status = DRAWINGS[way]
    verdict = verdict_on(write, STARS, keyboard_program(code))
    assert ("review" if verdict.doubt else verdict.status) == status


def test_an_answer_counts_if_the_screen_is_cleared_after_a_last_key(write):
    lab = TWO_KEYS.replace("'ab'", "'ab\\n'")
    code = f"{BIOS_KEY * 2}push 0B800h\npop es\nmov [es:500], al\n{BIOS_KEY}mov ax, 3\nint 10h\n"
    assert verdict_on(write, lab, keyboard_program(code)).status == "passed"


@pytest.mark.parametrize(("last", "status"), [("", "failed"), (f"push ax\nmov al, 10\n{SHOW}pop ax\n{SHOW}", "passed")])
def test_an_echo_of_each_key_is_not_the_answer(write, last, status):
    assert verdict_on(write, TWO_KEYS, keyboard_program((BIOS_KEY + SHOW) * 2 + last)).status == status


@pytest.mark.parametrize(
    ("last_words", "points", "is_reviewed"), [("Prime", 1, False), ("Not prime", 0, False), ("", 0, True)]
)
def test_a_prompt_is_not_the_answer(write, last_words, points, is_reviewed):
    lab = (
        "@lab.program('a.asm', points=1)\ndef Prime(stdin):\n    return 'prime' if '7' in stdin else 'not prime'\n"
        "Prime.cases({'stdin': '7\\n'}, {'stdin': '9\\n'})\n"
    )
    source = f"""org 100h
        mov dx, prompt
        mov ah, 9
        int 21h
        mov ah, 1
        int 21h
        mov dx, seven
        cmp al, '7'
        je answer
        mov dx, nine
answer: mov ah, 1
        int 21h
        mov ah, 9
        int 21h
        ret
prompt: db 'PRIME TEST', 13, 10, '$'
seven:  db 13, 10, '{last_words}$'
nine:   db 13, 10, 'Not prime$'
"""
    verdict = verdict_on(write, lab, source)
    assert (verdict.points, bool(verdict.doubt)) == (points, is_reviewed)


DRAW = "push 0B800h\npop es\ncmp al, 13\nje $+3\nstosw\n"  # all but Enter
ECHOES = {"DOS's": DOS_KEY, "printed": BIOS_KEY + SHOW, "drawn": BIOS_KEY + DRAW}


@pytest.mark.parametrize("way", ECHOES)
def test_an_echo_is_not_the_answer_even_where_it_is_the_same_number(write, way):
    lab = "@lab.program('a.asm', points=1)\ndef Square(stdin):\n    return int(stdin) ** 2\n"
    verdict = verdict_on(
        write, lab + "Square.cases({'stdin': '1\\n'})", keyboard_program("mov di, 0\n" + ECHOES[way] * 2)
    )
    assert verdict.points == 0 and "only a prompt or an echo" in verdict.failures[0].message


def test_output_that_may_be_right_is_listed_for_review(write):
    result = graded(write("sum.asm", edited(SUM, "Sum: $", "Sum: 0$")))
    assert result.routines["Sum"].points == 0 and "Sum may be right" in result.review[0]
    assert "it writes 5 as 05" in result.routines["Sum"].failures[0].message


def test_always_giving_the_longer_answer_fails(write):
    lab = "@lab.program('a.asm', points=1)\ndef Odd(args):\n    return 'odd' if args == '1' else 'not odd'\n"
    source = "org 100h\nmov dx, text\nmov ah, 9\nint 21h\nret\ntext: db 'not odd$'"
    verdict = verdict_on(write, lab + "Odd.cases({'args': '2'}, {'args': '1'})", source)
    assert (verdict.cases_passed, verdict.status) == (1, "failed")


def test_a_program_is_linked_with_the_file_that_it_needs(write, tmp_path):
    lab = write("lab.py", HEAD + "@lab.program('a.asm', points=1)\ndef A():\n    return 'x'\nA.cases({})")
    write("me/a.asm", "extern Show\nsegment code\n..start: call Show\nmov ah, 4Ch\nint 21h")
    write("me/io.asm", "global Show\nsegment code\nShow: mov al, 'x'\nint 29h\nret")
    result = graded(tmp_path / "me", lab)
    assert (result.score, result.review, result.notes) == (1, [], [])


RUNAWAYS = {
    "printing": "mov ah, 2\nint 21h",
    "printing through the BIOS": "mov ax, 0E41h\nint 10h",
    "patching itself": "inc word [patched+1]\npatched: mov ax, 0",
    "reading the clock": "mov ah, 0\nint 1Ah",
}


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_a_runaway_is_stopped_long_before_its_instructions_are_spent(write, monkeypatch, kind):
    ticks, overrun = [], Harness.overrun
    monkeypatch.setattr(Harness, "overrun", lambda self: ticks.append(self.machine.cpu.ticks) or overrun(self))
    lab = (
        TWO_KEYS.replace("points=1", "points=2").replace("})", "}, points=1)") + "Last.cases({'stdin': 'cd'}, points=1)"
    )
    verdict = verdict_on(write, lab, f"org 100h\nagain: {RUNAWAYS[kind]}\njmp again")
    assert [failure.summary for failure in verdict.failures] == ["never ends"] * 2
    assert ticks[0] < 1_000_000 and ticks[-1] < ticks[0] / 4


SLOW = {
    "half a minute of reading the clock": "int 1Ah\nlea bx, [edx+546]\nl: mov ah, 0\nint 1Ah\ncmp dx, bx\njne l\n",
    "ten minutes asleep": "mov cx, 9200\nmov ah, 86h\nint 15h\n",
    "a delay loop": "mov dx, 250\nl: loop l\ndec dx\njnz l\n",
    "patching itself": "mov cx, 5000\nl: inc word [p+1]\np: mov ax, 0\nloop l\n",
}


@pytest.mark.parametrize("way", SLOW)
def test_a_slow_answer_is_no_runaway(write, way):
    assert verdict_on(write, TWO_KEYS, keyboard_program(f"{SLOW[way]}{DOS_KEY * 2}{SHOW}")).status == "passed"
