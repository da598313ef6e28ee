"""`mousetrap dap`, driven over a pipe."""

import io
import json
from base64 import b64decode, b64encode
from subprocess import PIPE, Popen

import pytest
from dap_client import PATIENCE, Client
from gcd_lab import GCD_LAB, WRONG_GCD
from helpers import MOUSETRAP, ROOT
from PIL import Image

from emu.debug.dap.framing import encode
from emu.debug.dap.inbox import UNNUMBERED

SUM = """org 100h
        mov cx, 3
again:  push cx
        call Add
        loop again
        mov dx, text
        mov ah, 9
        int 21h
        mov ax, 4C07h
        int 21h

Add:    push bp
        mov bp, sp
        mov ax, [bp+4]
        add [total], ax
        pop bp
        ret 2
total:  dw 0
list:   dw 5, -3, 8
text:   db "<b>done", 13, 10, "$"
"""
ENDLESS = "org 100h\nspin: inc ax\nnop\njmp spin\n"
ECHO = "org 100h\nagain: mov ah, 1\nint 21h\ncmp al, 13\njne again\nret\n"
TURNING = ROOT / "docs/examples/turning.asm"


@pytest.fixture
def editor(tmp_path):
    client = Client(tmp_path)
    yield client
    client.close()


@pytest.fixture
def program(write):
    return write("my lab/sum.asm", SUM)


def test_a_run_to_the_end(editor, program):
    editor.launch(program)
    assert editor.event("exited") == {"exitCode": 7}
    editor.event("terminated")
    assert editor.output("stdout") == "<b>done\n"
    editor.ask("disconnect")
    assert editor.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("order", ["lbc", "blc", "bcl"])
def test_launch_may_come_at_any_point(editor, program, order):
    editor.initialize()
    for step in order:
        if step == "l":
            editor.ask("launch", program=[str(program)])
        elif step == "c":
            editor.ask("configurationDone")
        else:
            (answer,) = editor.break_at(program, 11)
    if not order.startswith("l"):
        assert (answer["verified"], answer["reason"]) == (False, "pending")
        pending, answer = answer, editor.event("breakpoint")["breakpoint"]
        assert answer["id"] == pending["id"]
    assert (answer["verified"], answer["line"]) == (True, 12)
    assert editor.event("stopped")["hitBreakpointIds"] == [answer["id"]]
    frames = editor.frames()
    assert [(frame["line"], frame["source"]["path"]) for frame in frames] == [(12, str(program)), (4, str(program))]
    assert frames[0]["name"] == "Add"
    assert editor.frames(startFrame=1, levels=1) == frames[1:]


def test_lines_from_0_and_uris(editor, program):
    editor.initialize(linesStartAt1=False, columnsStartAt1=False, pathFormat="uri")
    editor.ask("launch", program=str(program))
    assert editor.break_at(program.as_uri(), 1)[0]["line"] == 1
    editor.ask("configurationDone")
    assert editor.stop() == ("breakpoint", 1)  # on the very first instruction
    frame = editor.frames()[0]
    assert (frame["column"], frame["source"]["path"], editor.number("ip")) == (0, program.as_uri(), 0x100)


def test_steps_forwards_and_back(editor, program):
    editor.enter(program)
    assert "no caller" in editor.refusal("stepOut", threadId=1)
    moves = ["next", "next", "next", "next", "next", "stepIn", "stepIn", "stepOut"]
    assert [editor.move(move)[1] for move in moves] == [3, 4, 5, 3, 4, 12, 13, 5]
    assert editor.number("[total]") == 5
    assert editor.move("stepBack") == ("step", 4)
    assert editor.number("[total]") == 3
    assert editor.move("reverseContinue") == ("entry", 2)
    assert editor.move("stepBack") == ("entry", 2)


def test_step_back_undoes_a_step_out_of_a_routine(editor, program):
    editor.launch(program, [17])
    editor.stop()
    assert [editor.move(move)[1] for move in ("stepIn", "stepBack", "stepBack")] == [5, 17, 16]


def test_steps_by_instruction_inside_a_macro(editor, write):
    editor.enter(write("m.asm", "%macro two 0\ninc ax\ninc ax\n%endmacro\norg 100h\ntwo\nret\n"))
    assert editor.move("next", granularity="instruction") == ("step", 6)
    assert editor.move("next", granularity="instruction") == ("step", 7)
    editor.move("stepBack", granularity="instruction")
    assert editor.number("ip") == 0x101


def test_breakpoints_are_replaced_and_met_backwards(editor, program, write):
    editor.enter(program)
    editor.break_at(program, 3)
    editor.break_at(program, 15, condition="ax == 2")
    assert not editor.break_at(write("other/sum.asm", SUM), 4)[0]["verified"]
    assert (editor.move("continue"), editor.number("cx")) == (("breakpoint", 15), 2)
    assert [one["verified"] for one in editor.break_at(program, 6, 19, 15)] == [True, False, True]
    assert [editor.move("continue")[1] for _ in range(2)] == [15, 6]
    assert (editor.move("reverseContinue"), editor.number("cx")) == (("breakpoint", 15), 1)
    assert "no symbol totl" in editor.break_at(program, 15, condition="[totl] > 1")[0]["message"]


def test_hit_counts_and_logpoints(editor, program):
    editor.enter(program)
    wanted = [{"line": 15, "hitCondition": ">= 2"}, {"line": 16, "logMessage": "{total} after {ax}"}]
    before = editor.ask("setBreakpoints", source={"path": str(program)}, breakpoints=wanted)["breakpoints"]
    assert (editor.move("continue"), editor.number("ax")) == (("breakpoint", 15), 2)
    wanted.append({"line": 3, "hitCondition": "often"})
    *after, bad = editor.ask("setBreakpoints", source={"path": str(program)}, breakpoints=wanted)["breakpoints"]
    assert (after, bad["verified"]) == (before, False)
    assert (editor.move("continue"), editor.number("ax")) == (("breakpoint", 15), 1)  # the count goes on
    assert editor.output("console") == "3 after 3\n5 after 2\n"
    editor.ask("restart")
    editor.stop()
    assert (editor.move("continue"), editor.number("ax")) == (("breakpoint", 15), 2)


def test_function_instruction_and_data_breakpoints(editor, program):
    editor.enter(program)
    found, lost = editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "Add"}, {"name": "Ad"}])["breakpoints"]
    assert (found["line"], lost["verified"]) == (12, False)
    assert editor.move("continue") == ("function breakpoint", 12)
    editor.ask("setFunctionBreakpoints", breakpoints=[])
    editor.ask(
        "setInstructionBreakpoints", breakpoints=[{"instructionReference": found["instructionReference"], "offset": 1}]
    )
    assert editor.move("continue") == ("instruction breakpoint", 13)
    editor.ask("setInstructionBreakpoints", breakpoints=[])

    assert editor.ask("dataBreakpointInfo", name="5")["dataId"] is None
    data_id = editor.ask("dataBreakpointInfo", variablesReference=editor.scope("Variables"), name="total")["dataId"]
    wanted = [{"dataId": data_id, "condition": "[total] > 3"}, {"dataId": data_id, "accessType": "read"}]
    assert [one["verified"] for one in editor.ask("setDataBreakpoints", breakpoints=wanted)["breakpoints"]] == [
        True,
        False,
    ]
    assert (editor.move("continue"), editor.number("[total]")) == (("data breakpoint", 16), 5)
    assert (editor.move("reverseContinue"), editor.number("[total]")) == (("data breakpoint", 15), 3)


def test_while_it_runs(editor, write):
    program = write("spin.asm", ENDLESS)
    editor.launch(program)
    assert editor.ask("threads")["threads"][0]["id"] == 1
    assert editor.refusal("stackTrace", threadId=1) == editor.refusal("next", threadId=1) == "notStopped"
    editor.ask("pause", threadId=1)
    assert not [message for message in editor.log if message.get("event") == "stopped"]  # the reply comes first
    assert editor.stop()[0] == "pause"
    editor.ask("continue", threadId=1)
    editor.break_at(program, 3)
    assert editor.stop() == ("breakpoint", 3)
    editor.break_at(program)
    editor.send("continue", threadId=1)
    editor.send("pause", threadId=1)
    assert editor.stop()[0] == "pause"
    editor.ask("continue", threadId=1)  # and the editor goes away


def test_a_breakpoint_set_during_a_step_does_not_end_the_step(editor, write):
    program = write("wait.asm", "org 100h\ncall Key\nret\nKey: mov ah, 0\nint 16h\nret\nunused: nop\n")
    editor.enter(program, display="panel")
    editor.ask("next", threadId=1)
    editor.break_at(program, 7)
    editor.evaluate("keys x", "repl")
    assert editor.stop() == ("step", 3)


@pytest.mark.parametrize("command", ["terminate", "disconnect"])
def test_ending_an_endless_program(editor, write, command):
    editor.launch(write("spin.asm", ENDLESS))
    editor.ask(command)
    if command == "terminate":
        editor.event("terminated")
    assert "stopped" not in [message.get("event") for message in editor.log]


def test_pausing_a_flood_of_output(editor, write):
    editor.launch(write("flood.asm", "org 100h\nmov dl, 'x'\nagain: mov ah, 2\nint 21h\njmp again\n"))
    editor.event("output")
    assert editor.move("pause")[0] == "pause"
    assert set(editor.output("stdout")) == {"x"}


def test_it_ends_when_nobody_reads():
    request = encode({"seq": 1, "type": "request", "command": "initialize"})
    with Popen([MOUSETRAP, "dap"], stdin=PIPE, stdout=PIPE, stderr=PIPE) as adapter:
        adapter.stdout.close()
        adapter.stdin.write(request)
        adapter.stdin.flush()
        assert (adapter.wait(PATIENCE), adapter.stderr.read()) == (0, b"")


def test_variables_by_meaning(editor, program):
    editor.launch(program, [15])
    editor.stop()
    assert editor.values("Registers")["AX"] == "0x0003 = 3"
    assert editor.values("Flags")["DF"] == "0 (forwards)"
    assert editor.values("Variables") == {"total": "0", "list": "[5, -3, 8]", "text": '"<b>done", 13, 10, "$"'}
    saved, returns, parameter = list(editor.values("Stack").values())[:3]
    assert ("saved BP" in saved, "return to sum.asm:4" in returns, "parameter [bp+4]" in parameter) == (True,) * 3
    array = editor.rows(editor.scope("Variables"))["list"]
    page = editor.rows(array["variablesReference"], filter="indexed", start=1, count=1)
    assert (array["indexedVariables"], [row["value"] for row in page.values()]) == (3, ["-3 (65533)"])
    assert editor.number(page["[1]"]["evaluateName"]) == 0xFFFD
    editor.move("next")
    assert "lapses" in editor.refusal("variables", variablesReference=array["variablesReference"])


def test_editing(editor, program):
    def put(reference, name, value):
        return editor.ask("setVariable", variablesReference=reference, name=name, value=value)["value"]

    editor.launch(program, [14])
    editor.stop()
    registers, variables, stack = map(editor.scope, ("Registers", "Variables", "Stack"))
    assert put(registers, "BX", "10h + 2") == "0x0012 = 18"
    assert put(registers, "BX", "0x0012 = 19") == "0x0013 = 19"  # the text that was shown, with one reading changed
    assert put(registers, "BX", "0x0020 = 19") == "0x0020 = 32"
    assert put(editor.rows(registers)["BX"]["variablesReference"], "BH", "'A'") == "0x41 = 65 ('A')"
    assert put(editor.scope("Flags"), "CF", "1") == "1 (carry)"
    assert put(variables, "total", "100") == "100"
    assert put(editor.rows(variables)["list"]["variablesReference"], "[2]", "-1") == "-1 (65535)"
    put(stack, list(editor.rows(stack))[2], "20")
    assert editor.ask("setExpression", expression="[list]", value="6")["value"] == "0x0006 = 6"
    assert "does not fit" in editor.refusal("setVariable", variablesReference=registers, name="AX", value="70000")
    assert "whole" in editor.refusal("setVariable", variablesReference=variables, name="list", value="1")
    editor.move("stepOut")
    assert (editor.number("[total]"), editor.number("bx"), editor.values("Variables")["list"]) == (
        120,
        0x4120,
        "[6, -3, -1]",
    )


def test_hover_watch_and_console(editor, program):
    editor.launch(program, [16])
    editor.stop()
    assert editor.evaluate("total", "hover") == "3"
    assert editor.evaluate("list:", "hover") == "[5, -3, 8]"
    assert editor.evaluate("total").startswith("3, at address 0x01")
    editor.refusal("evaluate", expression="loop", context="hover")  # the editor then shows the language server's
    assert "no symbol loop" in editor.refusal("evaluate", expression="loop", context="watch")
    assert editor.evaluate("ax * 2", "repl") == editor.evaluate("print ax * 2", "repl") == "0x0006 = 6"
    assert editor.evaluate("si", "repl") == editor.evaluate("si")
    assert "sum.asm:15" in editor.evaluate("who total", "repl")
    assert "no command `wo`" in editor.refusal("evaluate", expression="wo total", context="repl")
    assert "no symbol totl" in editor.refusal("evaluate", expression="totl + 1", context="repl")
    assert editor.ask("completions", text="who to", column=7)["targets"] == [{"label": "total", "type": "variable"}]
    for line, stop in [
        ("rs", ("step", 15)),
        ("step", ("breakpoint", 16)),
        ("finish", ("step", 5)),
        ("restart", ("step", 2)),
        ("c", ("breakpoint", 16)),
    ]:
        editor.evaluate(line, "repl")
        editor.event("continued")
        assert editor.stop() == stop
    editor.evaluate("quit", "repl")
    editor.event("terminated")


def test_memory(editor, program):
    editor.enter(program)
    reference = editor.rows(editor.scope("Variables"))["list"]["memoryReference"]
    read = editor.ask("readMemory", memoryReference=reference, offset=2, count=4)
    assert (b64decode(read["data"]), int(read["address"], 16)) == (b"\xfd\xff\x08\0", int(reference, 16) + 2)
    assert editor.ask("writeMemory", memoryReference=reference, data=b64encode(b"\x09").decode()) == {"bytesWritten": 1}
    assert editor.number("[list]") == 9
    assert editor.ask("readMemory", memoryReference="0x10FFFF", count=3)["unreadableBytes"] == 2
    assert "memory is from" in editor.refusal("writeMemory", memoryReference="0x10FFFF", data="AAAA")
    assert editor.ask("writeMemory", memoryReference="0x10FFFF", data="AAAA", allowPartial=True)["bytesWritten"] == 1


def test_disassembly_on_both_sides(editor, program):
    editor.launch(program, [13])
    editor.stop()
    here = editor.frames()[0]["instructionPointerReference"]
    rows = editor.ask("disassemble", memoryReference=here, instructionOffset=-50, instructionCount=100)["instructions"]
    assert (len(rows), rows[50]["address"], rows[49]["symbol"]) == (100, here, "Add")
    assert [(row["line"], row["instruction"]) for row in rows[42:44]] == [(4, "call Add"), (5, "loop again")]
    rows = editor.ask("disassemble", memoryReference="0x0", instructionOffset=-2, instructionCount=3)["instructions"]
    assert [row.get("presentationHint") for row in rows] == ["invalid", "invalid", None]


def test_a_program_with_no_source(editor, write):
    editor.enter(write("a.com", b"\x40\x40\xc3"))
    assert editor.move("next") == ("step", 0)
    assert "source" not in editor.frames()[0]
    assert int(editor.frames()[0]["instructionPointerReference"], 16) == editor.number("cs") * 16 + 0x101


@pytest.mark.parametrize("editor_moves_it", [True, False])
def test_restart_reassembles_and_breakpoints_follow(editor, program, editor_moves_it):
    editor.launch(program, [15])
    editor.stop()
    program.write_text(SUM.replace("mov cx, 3", "; more\n; lines\nmov cx, 9"))
    if editor_moves_it:
        assert editor.break_at(program, 17)[0]["line"] == 17
        assert editor.move("continue") == ("breakpoint", 15)  # of the text that is running
    editor.ask("restart")
    assert (editor.stop(), editor.number("ax")) == (("breakpoint", 17), 9)
    editor.ask("restart", arguments={"program": str(program), "stopOnEntry": True})
    assert editor.stop() == ("entry", 4)
    assert editor.move("continue") == ("breakpoint", 17)


def test_a_restart_that_fails_keeps_the_old_program(editor, write):
    program = write("spin.asm", ENDLESS)
    editor.launch(program)
    program.write_text("org 100h\nmov ax, bl\n")
    assert "spin.asm:2" in editor.refusal("restart")
    assert editor.stop()[0] == "pause"
    assert editor.move("next")[0] == "step"


def test_an_assembly_error_shows_at_its_line(editor, write, program):
    editor.initialize()
    bad = write("bad.asm", "org 100h\nnop\nmov ax, bl\n")
    assert "bad.asm:3: error" in editor.refusal("launch", program="bad.asm")
    output = editor.event("output")
    assert (output["source"]["path"], output["line"]) == (str(bad), 3)
    editor.ask("launch", program="sum.asm", cwd=str(program.parent))


def test_a_crash_stops_at_its_line(editor, write):
    editor.launch(write("div.asm", "org 100h\nmov bl, 0\nmov ax, 5\ndiv bl\nret\n"))
    assert editor.stop() == ("exception", 4)
    info = editor.ask("exceptionInfo", threadId=1)
    assert (info["exceptionId"], info["breakMode"]) == ("divide-error", "unhandled")
    assert editor.move("stepBack") == ("step", 3)
    editor.refusal("exceptionInfo", threadId=1)


def test_without_debugging(editor, write):
    editor.launch(write("div.asm", "org 100h\nmov bl, 0\nmov ax, 5\ndiv bl\nret\n"), [2], noDebug=True)
    assert editor.event("exited") == {"exitCode": 1}
    assert "div.asm:4" in editor.output("console")


def test_a_file_of_routines_alone_stops_at_its_top(editor, write):
    editor.launch(write("twice.asm", "Twice: add ax, ax\nret\n"))
    assert editor.stop() == ("entry", 1)
    assert "no main program" in editor.output("important")
    assert "42" in editor.evaluate("call Twice ax=21", "repl")


def test_the_dialect_can_be_named(editor, write):
    editor.launch(write("a.asm", "org 100h\nmov ax, total\nret\ntotal dw 7\n"), [3], dialect="emu8086")
    editor.stop()
    assert editor.number("ax") == 7


def test_without_debugging_the_findings_come_at_the_end(editor, write):
    source = "org 100h\nmov ax, 300\nmov [first], ax\nmov bl, [second]\nret\nfirst: db 1\nsecond: db 2\n"
    editor.launch(write("wide.asm", source), noDebug=True, checks="on")
    editor.event("exited")
    assert "wide.asm:3" in editor.output("stderr")


def test_a_finding_stops_at_its_cause(editor, write):
    source = '%include "maze.def"\nsegment code\nAdv: call LibAdv\nmov bx, 1234\nnop\nret\n'
    editor.launch(write("mp4.asm", source), keys="<up>", maze="tiny")
    assert editor.stop() == ("exception", 4)
    assert "BX" in editor.ask("exceptionInfo", threadId=1)["description"]
    assert [frame["line"] for frame in editor.frames()[:2]] == [4, 6]


def test_library_frames_and_the_mazes_meanings(editor):
    editor.launch(ROOT / "asm/game.asm", lib=["AutoSolve"], keys="m3<up>", maze="tiny", stopOnEntry=True)
    editor.stop()
    editor.ask("setFunctionBreakpoints", breakpoints=[{"name": "AutoAdv"}])
    editor.move("continue")
    assert [frame["name"] for frame in editor.frames()[:2]] == ["AutoAdv", "LibAutoSolve (library)"]
    assert "row" in editor.values("Variables")["_POS"]
    assert "AL: " in editor.values("Registers")["AX"]


def test_a_grading_case(editor):
    editor.enter(TURNING, case="AutoAdv-9")
    assert editor.frames()[0]["line"] == 7
    assert "Case AutoAdv-9" in editor.output("console")
    assert editor.move("continue") == ("exception", 10)
    assert "wrong AL" in editor.ask("exceptionInfo", threadId=1)["description"]


def test_a_scenario_opens_at_its_failure(editor, write):
    steps = "    pc.set('x', 4)\n    pc.run()\n    pc.expect('x', 8)\n"
    write("lab.py", f"import libmp\nlab = libmp.Assignment()\n@lab.scenario('a.asm', points=1)\ndef S(pc):\n{steps}")
    program = write("a.asm", "org 100h\ninc word [x]\nmov ax, 4C00h\nint 21h\nx: dw 0\n")
    editor.enter(program, assignment="lab.py", case="S-1")
    assert (editor.frames()[0]["line"], editor.number("[x]")) == (3, 5)
    assert "expected 8, and got 5" in editor.output("console")
    assert (editor.move("stepBack")[1], editor.number("[x]")) == (2, 4)


def test_a_case_of_an_assignment_that_prints(editor, write):
    write("lab.py", GCD_LAB)
    program = write("gcd.asm", WRONG_GCD)
    editor.launch(program, [3], assignment="lab.py", case="Gcd-1")
    assert (editor.stop(), editor.number("ax")) == (("breakpoint", 3), 18)
    assert editor.move("continue") == ("exception", 2)
    program.write_text(WRONG_GCD.replace("mov ax, bx", "mov ax, 6"))
    editor.break_at(program)
    editor.ask("restart")
    assert editor.event("exited") == {"exitCode": 0}
    assert "passes Gcd-1" in editor.output("console")


def test_a_silent_program_ends_with_its_variables(editor, write):
    editor.launch(write("a.asm", "org 100h\nmov word [answer], 42\nret\nanswer: dw 0\n"))
    editor.event("exited")
    assert "answer  42" in editor.output("console")


def test_waiting_for_a_key_with_no_display(editor, write):
    editor.launch(write("echo.asm", ECHO), keys="a")
    assert editor.stop() == ("pause", 3)
    editor.evaluate("keys b<enter>", "repl")
    editor.ask("continue", threadId=1)
    editor.event("exited")
    assert editor.evaluate("screen", "repl").strip() == "ab"


def screen_when(editor, is_wanted):
    def fits(message):
        return message.get("event") == "mousetrap/screen" and message["seq"] > since and is_wanted(message["body"])

    since = len(editor.log)
    return editor.wait_for(fits)["body"]["screen"]


def test_the_panel_takes_keys_and_goes_back_in_time(editor, write):
    program = write("echo.asm", ECHO)
    editor.launch(program, display="panel")
    for key in "<i>":
        editor.send("mousetrap/input", kind="down", key=key)
        editor.send("mousetrap/input", kind="up", key=key)
    screen_when(editor, lambda body: body["running"] and body["screen"]["text"].startswith("<i>"))
    editor.send("mousetrap/input", kind="down", key="f12")
    assert editor.stop()[0] == "pause"
    editor.break_at(program, 4, condition="al == 'i'")
    editor.send("reverseContinue", threadId=1)
    screen = screen_when(editor, lambda body: body["screen"]["text"].strip() == "<i")
    assert Image.open(io.BytesIO(b64decode(screen["png"]))).size == (720, 400)


def test_the_panel_is_told_once_that_the_program_waits_for_a_key(editor, write):
    editor.launch(write("echo.asm", ECHO), display="panel")
    screen_when(editor, lambda body: body["hasWaited"])
    editor.send("mousetrap/input", kind="down", key="x")
    screen_when(editor, lambda body: body["screen"]["text"].startswith("x"))
    told = [message["body"]["hasWaited"] for message in editor.log if message.get("event") == "mousetrap/screen"]
    assert told == sorted(told)
    editor.send("pause", threadId=1)
    screen_when(editor, lambda body: not body["running"] and not body["hasWaited"])


def test_f9_in_the_panel_reassembles_a_stopped_program(editor, program):
    editor.launch(program, [15], display="panel")
    editor.stop()
    program.write_text(SUM.replace("mov cx, 3", "mov cx, 9"))
    editor.send("mousetrap/input", kind="down", key="f9")
    editor.event("continued")
    assert (editor.stop(), editor.number("ax")) == (("breakpoint", 15), 9)


def test_a_change_has_the_editor_refresh_its_views(editor, program):
    editor.initialize(supportsInvalidatedEvent=True)
    editor.ask("launch", program=str(program), stopOnEntry=True)
    editor.ask("configurationDone")
    editor.stop()
    editor.ask("setExpression", expression="ax", value="1")
    editor.evaluate("set bx = 2", "repl")
    assert [editor.event("invalidated")["areas"] for _ in range(2)] == [["stacks", "variables"]] * 2


def test_the_panel_takes_the_speed_keys(editor, write):
    editor.launch(write("echo.asm", ECHO), display="panel", speed=33)
    editor.send("mousetrap/input", kind="down", key="ctrl-f11")
    strips = iter(lambda: editor.event("mousetrap/screen")["strip"]["text"], None)
    assert "speed: " in next(text for text in strips if "speed: 33" not in text)


def test_the_panel_shows_graphics(editor, write):
    source = "org 100h\nmov ax, 13h\nint 10h\npush 0A000h\npop es\nmov byte [es:321], 4\nret\n"
    editor.launch(write("dot.asm", source), display="panel")
    picture = Image.open(io.BytesIO(b64decode(screen_when(editor, lambda body: not body["running"])["png"])))
    assert (picture.size, picture.convert("RGB").getpixel((1, 1))) == ((320, 200), (170, 0, 0))


def test_malformed_frames_get_replies(editor, program):
    editor.enter(program)
    for body in (b"{", b"[]", b"\xff", b"", b"[" * 100_000, b'{"type": "request", "command": "threads"}'):
        editor.write_frame(body)
        assert not editor.response(UNNUMBERED)["success"]
    for header in (b"Content-Length: many", b"Content-Length: -5", b"Content-Length: 99999999999", b"Hello"):
        editor.write(header + b"\r\n\r\n")
        assert not editor.response(UNNUMBERED)["success"]
    for message in ({"type": "event"}, {"type": "request"}, {"type": "request", "command": "threads", "arguments": 3}):
        editor.write_frame(json.dumps({"seq": 900, **message}).encode())
        assert not editor.response(900)["success"]
    assert "not supported" in editor.refusal("attach")
    assert editor.move("next") == ("step", 3)


GOOD_ARGUMENTS = {
    "launch": {"program": "my lab/sum.asm", "stopOnEntry": True, "maze": "", "keys": "", "lib": [], "display": "none"}
    | {
        "checks": "on",
        "resident": [],
        "drive": ".",
        "case": None,
        "assignment": None,
        "cwd": ".",
        "speed": 1,
        "timeout": 9,
        "args": "",
        "include": [],
        "define": [],
    },
    "setBreakpoints": {"source": {"path": "my lab/sum.asm"}, "breakpoints": [{"line": 3}]},
    "setFunctionBreakpoints": {"breakpoints": [{"name": "Add"}]},
    "setDataBreakpoints": {"breakpoints": [{"dataId": "total"}]},
    "setInstructionBreakpoints": {"breakpoints": [{"instructionReference": "0x10000"}]},
    "dataBreakpointInfo": {"name": "total", "variablesReference": 0},
    "stackTrace": {"startFrame": 0, "levels": 1},
    "scopes": {"frameId": 1},
    "variables": {"variablesReference": 1, "start": 0, "count": 1},
    "setVariable": {"variablesReference": 1, "name": "AX", "value": "1"},
    "setExpression": {"expression": "ax", "value": "1"},
    "evaluate": {"expression": "ax", "context": "repl"},
    "completions": {"text": "wh", "column": 3},
    "readMemory": {"memoryReference": "0x10000", "offset": 0, "count": 1},
    "writeMemory": {"memoryReference": "0x20000", "offset": 0, "data": "AA=="},
    "disassemble": {"memoryReference": "0x10000", "offset": 0, "instructionOffset": 0, "instructionCount": 1},
    "mousetrap/input": {"kind": "down", "key": "a"},
}
ODD_VALUES = [None, True, -1, 10**30, 1.5, "", "?", "\0", "\ud800", "é" * 5000, [], [7], [{}], {}, {"path": 3}]


@pytest.mark.parametrize("launched", [False, True])
def test_odd_arguments_never_break_the_adapter(editor, program, launched):
    """The fixture looks for a traceback."""
    if launched:
        editor.enter(program)
        editor.scope("Registers")
    for command, good in GOOD_ARGUMENTS.items():
        for name in good if launched or command != "launch" else ():
            for value in ODD_VALUES:
                editor.response(editor.send(command, **good | {name: value}))
    assert editor.ask("threads")["threads"]


def test_odd_launches_never_break_the_adapter(editor, program):
    editor.initialize()
    good = GOOD_ARGUMENTS["launch"]
    for name in good:
        for value in (-1, "?", "\ud800", "é" * 5000, [7]):
            editor.response(editor.send("restart", arguments=good | {name: value}))
    assert "cannot go with `case`" in editor.refusal("restart", arguments={"case": "Adv-1", "keys": "m"})
