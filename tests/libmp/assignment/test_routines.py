"""Grading routines that a function declares."""

import json
import shlex

import pytest
from helpers import mousetrap, skeleton
from lab_helpers import HEAD, LAB, ROUTINES, SUM, edited, graded, verdict_on

import libmp

CODE = ROUTINES.removeprefix("segment code\n")
COUNTING = edited(CODE, "        mov cx, 0\n", "        mov cx, [zero]\n")
LAYOUTS = {
    "no segment": CODE,
    "a main program": skeleton("call Gcd", "zero: dw 0", COUNTING),
    "a data segment": f"segment data\nzero: dw 0\nsegment code\n..start:\nret\n{COUNTING}",
    "sections": f"section .bss\nzero: resw 1\nsection .data\none: dw 1\nsection .text\n{COUNTING}",
    "a large buffer": f"segment pixels\nresb 64000\nsegment code\nzero: dw 0\n{COUNTING}",
    "a .com": f"org 100h\nret\n{COUNTING}\nsection .bss\nzero: resw 1",
    "lower case": ROUTINES.lower(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_earns_full_marks(write, layout):
    result = graded(write("work.asm", LAYOUTS[layout]), seed=len(layout))
    assert result.score == 50 and not any(verdict.advice for verdict in result.routines.values())


@pytest.mark.parametrize(
    ("name", "old", "new", "words", "line"),
    [
        ("Gcd", "xor dx, dx", "nop", "", ""),
        ("Gcd", "push bx", "push cx", "changed BX", "pop bx"),
        ("Gcd", "push dx", "push dx\npush ds\npop es", "changed ES", "pop es"),
        ("Gcd", "jz .done", "jz $", "never ends", "jz $"),
        ("StrLen", "mov cx, 0", "mov cl, 0", "wrong CX", "mov cl, 0"),
        ("StrLen", "inc si\n", "mov byte [si], 1\ninc si\n", "the string at SI", "mov byte [si], 1"),
        ("StrLen", ".end:   pop si", ".end: std\npop si", "direction flag", "std"),
        ("Sort", "ret 4", "ret", "`ret 4`", "ret"),
        ("Sort", "ret 4", "ret 2", "removed 2 bytes", "ret 2"),
        ("Sort", "jle .keep", "jbe .keep", "expected [-1, 2, 3], and got [2, 3, -1]", "mov [si], ax"),
        ("Sort", "mov dx, cx", "mov dx, [bp+4]", "past the end of array", "xchg ax, [si+2]"),
        ("Sort", "pusha", "pusha\nmov byte [bp+8], 1", "the caller's stack", "mov byte [bp+8], 1"),
        ("Fill", "rep stosw", "dec cx\nrep stosw", "row 24, col 79", "ret"),
        ("Fill", "rep stosw", "inc cx\nrep stosw", "not its to change", "rep stosw"),
    ],
)
def test_one_mistake_costs_one_routine(write, name, old, new, words, line):
    result = graded(write("work.asm", edited(ROUTINES, old, new)))
    assert [routine for routine, verdict in result.routines.items() if verdict.status == "failed"] == [name]
    failure = result.routines[name].failures[0]
    assert words in failure.message and failure.inputs and result.routines[name].points == 0
    assert line in failure.source


def test_a_variable_that_is_not_reset_is_found(write):
    source = edited(ROUTINES, "mov cx, 0", "mov cx, [total]")
    source = edited(source, ".end:   pop si", ".end: mov [total], cx\npop si") + "total: dw 0"
    (failure,) = graded(write("work.asm", source)).routines["StrLen"].failures
    assert "in a row" in failure.title and "earlier calls changed total" in failure.inputs


GCD_IN_GROUPS = """
import math
@lab.routine(points=10, outputs=["ax"])
def Gcd(ax, bx):
    return math.gcd(ax, bx)
Gcd.cases({"ax": 12, "bx": 18}, points=4)
Gcd.cases({"ax": 0, "bx": 5}, points=3)
Gcd.cases({"ax": 31416, "bx": 28490}, points=3, hidden=True, hint="Try large numbers.")
"""


def test_groups_earn_apart_and_a_hidden_one_keeps_its_secret(write, tmp_path):
    lab = write("lab2.py", HEAD + GCD_IN_GROUPS)
    path = write("me/lab2.asm", edited(ROUTINES, "Gcd:    push bx", "Gcd: and ax, 255\npush bx"))
    (report,) = libmp.grade(path, assignment=lab)
    gcd = report.routines["Gcd"]
    assert (gcd.status, gcd.points, [group.points for group in gcd.groups]) == ("failed", 7, [4, 3, 0])
    assert gcd.failures[0].hidden and gcd.failures[0].case in gcd.failures[0].replay and "31416" not in str(report)
    assert "31416" in libmp.grade(path, assignment=lab, show_hidden=True)[0].routines["Gcd"].failures[0].inputs
    assert "31337" not in str(libmp.grade(path, assignment=lab, seed=31337))
    results, pages = tmp_path / "results.json", tmp_path / "pages"
    command = "grade", path.parent, "--assignment", lab
    plain = mousetrap(*command, "--junit", tmp_path / "r.xml", "--csv", tmp_path / "r.csv").stdout
    assert "31416" not in plain + (tmp_path / "r.xml").read_text() + (tmp_path / "r.csv").read_text()
    assert "31416" in mousetrap(*command, "--show-hidden", "--gradescope", results, "--feedback", pages).stdout
    assert json.loads(results.read_text())["tests"][0]["status"] == "failed"
    for shown in (results.read_text(), (pages / "me.html").read_text()):
        assert "Try large numbers." in shown
        assert not any(secret in shown for secret in ("31416", "28490", "7AB8", "154", gcd.failures[0].case))


@pytest.mark.parametrize("head", ["segment code\n", "org 100h\n"])
@pytest.mark.parametrize("store", ["mov word [bp+8], 0", "mov byte [bp+40], 0", "mov byte [3000h], 0"])
def test_a_stray_write_of_zero_shows(write, head, store):
    sort = graded(write("lab2.asm", head + edited(CODE, ".sorted: popa", f".sorted: {store}\npopa"))).routines["Sort"]
    assert (sort.points, sort.failures[0].source) == (0, f".sorted: {store}")


def test_a_routine_at_the_end_of_a_com_program_runs_off_it(write):
    fill = graded(write("lab2.asm", "org 100h\n" + CODE.rstrip().removesuffix("ret"))).routines["Fill"]
    assert "ran off the end" in fill.failures[0].message


@pytest.mark.parametrize(
    ("far", "code", "ending"),
    [(True, "mov ax, 2\nretf", "expected 1, and got 2."), (False, "mov ax, 1\nretf", "where a call came from.")],
)
def test_a_retf_is_blamed_only_after_a_near_call(write, far, code, ending):
    lab = f"@lab.routine(points=1, outputs=['ax'], far={far})\ndef One():\n    return 1\nOne.cases({{}})\n"
    message = verdict_on(write, lab, f"One: {code}").failures[0].message
    assert message.endswith(ending) and ("A near call needs `ret`" in message) != far


@pytest.mark.parametrize(
    ("far", "code", "ending"),
    [
        (True, "mov ax, 1\nret", "so it must end with `retf`."),
        (False, "push si\npush di\nmov ax, 1\npop si\npop di\nret", "reverse order of the pushes."),
    ],
)
def test_the_checks_add_nothing_to_a_broken_contract(write, far, code, ending):
    lab = f"@lab.routine(points=1, outputs=['ax'], far={far})\ndef One():\n    return 1\nOne.cases({{}})\n"
    assert verdict_on(write, lab, f"One: {code}").failures[0].message.endswith(ending)


def test_an_assembly_error_is_told_once_for_all_its_routines(write):
    write("me/sum.asm", SUM)
    path = write("me/lab2.asm", edited(ROUTINES, "Gcd:    push bx", "Gcd: mov [bx], 1"))
    report = mousetrap("grade", path.parent, "--assignment", LAB).stdout
    assert report.count("could not be built") == 4 and report.count("lab2.asm:") == 1


def test_one_mistake_is_told_once_for_all_its_groups(write):
    report = mousetrap(
        "grade", write("lab2.asm", edited(ROUTINES, "Gcd:    push bx", "Gcd: ret\npush bx")), "--assignment", LAB
    )
    assert "The same in Gcd-" in report.stdout and "Also" not in report.stdout


def test_a_failure_reopens_in_the_debugger(write):
    path = write("work.asm", edited(ROUTINES, "jle .keep", "jge .keep"))
    (failure,) = graded(path, seed=7).routines["Sort"].failures[:1]
    shown = " ".join(mousetrap(*shlex.split(str(failure.replay))[1:], stdin="c\n").stdout.split())
    assert "It expects: array = [-1, 2, 3]" in shown and failure.message.rstrip(".") in shown


SUBTRACT = '@lab.routine(points=1, outputs="ax", {})\ndef F(a, b):\n    return a - b\nF.cases(dict(a=9, b=-4))\n'
FRAME = "F: push bp\nmov bp, sp\nmov ax, [bp+{}]\nsub ax, [bp+{}]\npop bp\n{}\n"


@pytest.mark.parametrize(
    ("options", "offsets", "right", "wrong"),
    [
        ('convention="c"', (4, 6), "ret", ["ret 4", "retf"]),
        ('convention="pascal"', (6, 4), "ret 4", ["ret", "retf 2"]),
        ('convention="c", far=True', (6, 8), "retf", ["ret", "ret 2", "retf 4"]),
        ('convention="pascal", far=True', (8, 6), "retf 4", ["retf", "ret 4", "ret 6"]),
    ],
)
def test_calling_conventions(write, options, offsets, right, wrong):
    declaration = SUBTRACT.format(options)
    assert verdict_on(write, declaration, FRAME.format(*offsets, right)).status == "passed"
    assert verdict_on(write, declaration, "F: jmp LibF").status == "library"
    assert "wrong AX" in verdict_on(write, declaration, FRAME.format(*offsets[::-1], right)).failures[0].message
    for ending in wrong:
        (failure,) = verdict_on(write, declaration, FRAME.format(*offsets, ending)).failures
        assert failure.source == ending and (ending.startswith("retf") or f"`{right}`" in failure.message)
    program = libmp.load(write("work.asm", FRAME.format(*offsets, right)), assignment=write("l.py", HEAD + declaration))
    assert program.call("F", 9, 4).ax == program.call("LibF", b=4, a=9).ax == 5


FLAG = '@lab.routine(points=1, outputs=["al", "cf"])\ndef F(al):\n    return None, al & 1\nF.cases({"al": 3})\n'
UPPER = """@lab.routine(points=1, memory={"si": String(), "di": String()})
def F(si, di):
    di += si
F.cases({"si": "cd", "di": "ab"}, {"si": "x"})
"""
APPEND = "F: pusha\nmov cx, -1\nmov al, 0\nrepne scasb\ndec di\n.next: lodsb\n{}\npopa\nret"
PRODUCT = '@lab.routine(points=1, outputs="eax")\ndef F(ax, bx):\n    return ax * bx\nF.cases(dict(ax=999, bx=999))\n'
WIDE = "F: push ebx\nmovzx eax, ax\nmovzx ebx, bx\nimul eax, ebx\npop ebx\nret"
ROOT = """@lab.routine(points=1, outputs="ax")
def F(bx):
    return round(bx**0.5)
F.cases({"bx": 49})
F.judge(lambda given, result: None if result.ax**2 % 65536 == given.bx else "its square is not BX")
"""
TOTAL = """@lab.routine(points=1, outputs="ax", {})
def F(ax):
    return ax and ax + F(ax - 1)
F.cases(dict(ax=0), dict(ax=9))
"""
RECURSIVE = "F: test ax, ax\njz .end\npush bx\nmov bx, ax\ndec ax\ncall F\nadd ax, bx\npop bx\n.end: ret\n"
FORMULA = "F: push dx\nmov dx, ax\ninc dx\n{}\nshr ax, 1\npop dx\nret\n"  # 7 instructions
LOOP = "F: test ax, ax\njz .end\nadd [cs:sum], ax\ndec ax\njmp F\n.end: xchg ax, [cs:sum]\nret\nsum: dw 0\n"


@pytest.mark.parametrize(
    ("declaration", "source", "summary"),
    [
        (FLAG, "F: shr al, 1\nret", None),
        (FLAG, "F: ret", "returned the wrong CF"),
        (FLAG, "F: cmc\nret", "returned the wrong CF"),
        (UPPER, APPEND.format("stosb\ntest al, al\njnz .next"), None),
        (UPPER, APPEND.format("test al, al\njz $+5\nstosb\njmp .next"), "left the wrong contents in the string at DI"),
        (PRODUCT, WIDE, None),
        (ROOT, "F: mov ax, -7\nret", None),
        (ROOT, "F: mov ax, 8\nret", "gave a wrong result"),
        (TOTAL.format("recursive=True"), RECURSIVE, None),
        (TOTAL.format("recursive=True"), "org 100h\n" + RECURSIVE, None),
        (TOTAL.format("recursive=True"), LOOP, "is not recursive"),
        (TOTAL.format("budget=7"), FORMULA.format("mul dx"), None),
        (TOTAL.format("budget=6"), FORMULA.format("mul dx"), "went over its budget"),
        (TOTAL.format("forbid=['mul']"), FORMULA.format("mul dx"), "uses `mul`, which is forbidden"),
        (TOTAL.format("forbid=['MUL']"), FORMULA.format("db 0F7h, 0E2h"), "uses `mul`, which is forbidden"),
        (TOTAL.format("forbid='mul'"), FORMULA.format("call h") + "h: mul dx\nret", "uses `mul`, which is forbidden"),
        (
            TOTAL.format("forbid='mul'"),
            FORMULA.format("call [p]") + "h: mul dx\nret\np: dw h",
            "uses `mul`, which is forbidden",
        ),
        (TOTAL.format("forbid=['mul']"), FORMULA.format("imul dx"), None),
        (TOTAL.format("forbid=['mul']"), RECURSIVE + "main: mul bx ; mul\nmov ax, 0E2F7h", None),
        (TOTAL.format("forbid=['je']"), RECURSIVE, "uses `je`, which is forbidden"),
        (TOTAL.format("forbid=['sal', 'cbw']"), FORMULA.format("cbw\nmul dx"), "uses `cbw`, which is forbidden"),
        (
            UPPER + "F.change(forbid='rep')",
            APPEND.format("stosb\ncmp al, 0\njnz .next"),
            "uses `rep`, which is forbidden",
        ),
        (
            UPPER + "F.change(forbid='stos')",
            APPEND.format("stosb\ncmp al, 0\njnz .next"),
            "uses `stos`, which is forbidden",
        ),
    ],
)
def test_outputs_and_policies(write, declaration, source, summary):
    verdict = verdict_on(write, declaration, source)
    assert [failure.summary for failure in verdict.failures] == ([summary] if summary else [])
    assert verdict.points == (0 if summary else 1)


HELPED = """@lab.routine(points=2, outputs="ax")
def Twice(ax):
    return 2 * Half(4 * ax) // 2
Twice.cases({"ax": 3})
@lab.routine(points=1, outputs="ax")
def Half(ax):
    while ax % 2:
        pass
    return ax // 2
Half.cases({"ax": 8})
"""


@pytest.mark.parametrize(
    ("twice", "half", "score"),
    [
        ("shl ax, 2", "nop", 2),  # the library stands in for a wrong helper
        ("shl ax, 2\ninc ax", "shr ax, 1", 3),  # the function never ends on that, and the student's own is right
    ],
)
def test_a_routine_that_calls_another(write, monkeypatch, twice, half, score):
    monkeypatch.setattr("libmp.assignment.functions._MAX_STEPS", 1000)
    source = f"Twice: {twice}\ncall Half\nret\nHalf: {half}\nret"
    assert graded(write("work.asm", source), write("lab.py", HEAD + HELPED)).score == score


def test_a_judge_that_raises_is_nobodys_zero(write):
    lab = write("lab.py", HEAD + ROOT.replace("result.ax**2 % 65536", "49 // result.ax * 7"))
    (report,) = libmp.grade(write("work.asm", "F: mov ax, 0\nret"), assignment=lab)
    assert report.score is None and "lab.py:7" in report.error


def test_a_class_of_folders_files_and_one_broken_file(write, tmp_path):
    for name, routines, program in [
        ("ada", ROUTINES, SUM),
        ("ben", "oops oops\nGcd: ret", SUM),
        ("cy", ROUTINES, "x y"),
    ]:
        write(f"class/{name}/mine.asm", routines)
        write(f"class/{name}/Sum (1).ASM", program)
    write("class/dee.asm", ROUTINES)
    write("class/eve/sum.asm", SUM)
    reports = libmp.grade(tmp_path / "class", assignment=LAB)
    assert [(report.submission, report.score) for report in reports] == [
        ("ada", 70),
        ("ben", 20),
        ("cy", 50),
        ("dee.asm", 50),
        ("eve", 20),
    ]
    assert "mine.asm:1" in reports[1].routines["Gcd"].failures[0].message and reports[1].review
    assert [report.score for report in libmp.grade(tmp_path / "class/ada", assignment=LAB)] == [70]


@pytest.mark.parametrize("name", ["Add", "Length", "Div", "Library", "swap_2"])
@pytest.mark.parametrize("head", ["segment code", "org 100h"])
def test_a_routine_may_have_any_name(write, name, head):
    declaration = f'@lab.routine(points=1, outputs="ax")\ndef {name}(ax):\n    return ax + 2\n{name}.cases({{"ax": 1}})'
    assert verdict_on(write, declaration, f"{head}\n{name}: add ax, 2\nret").status == "passed"
    assert verdict_on(write, declaration, f"{head}\n{name}: jmp Lib{name}\nx: add ax, 2").status == "library"


@pytest.mark.parametrize("head", ["segment code", "org 100h"])
def test_deep_recursion_has_room_and_endless_recursion_is_named(write, head):
    declaration = TOTAL.format("recursive=True").replace("ax and ax + F(ax - 1)", "sum(range(ax + 1))")
    declaration += "F.cases(dict(ax=5000))"
    assert verdict_on(write, declaration, f"{head}\n{RECURSIVE}").status == "passed"
    endless = edited(RECURSIVE, "jz .end", "nop")
    assert "stack overflow" in verdict_on(write, declaration, f"{head}\n{endless}").failures[0].message


@pytest.mark.parametrize("padding", [0, 1000, 3000])
def test_endless_recursion_is_stopped_before_the_stack_reaches_a_com_programs_code(write, padding):
    source = f"org 100h\nret\nF: call F\nret\ntimes {padding} db 0"
    declaration = '@lab.routine(points=1, outputs="ax")\ndef F(ax):\n    return ax + 2\nF.cases({"ax": 1})'
    assert verdict_on(write, declaration, source).failures[0].summary == "crashed (stack overflow)"


def test_a_library_routine_that_refuses_a_call_asks_for_review(write, monkeypatch):
    monkeypatch.setattr("libmp.assignment.functions._MAX_STEPS", 1000)
    result = graded(write("work.asm", "Twice: call Half\nret"), write("lab.py", HEAD + HELPED))
    assert "LibHalf cannot take AX=3" in result.routines["Twice"].failures[0].message and "LibHalf" in result.review[0]
