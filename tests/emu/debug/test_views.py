"""What a stop shows: variables, the next instruction, the stack by meaning, names in the disassembly, and `help`."""

import io
import operator
import re

import pytest
from helpers import program_from, runner_for, skeleton
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console as Screen

from emu.debug.console import views
from emu.debug.console.commands import command_table
from emu.debug.console.debug_console import DebugConsole
from emu.debug.console.panes import CHANGED
from emu.debug.debugger import Debugger
from emu.debug.preview import preview
from emu.debug.stack_layout import stack_slots
from emu.reference.instructions import instructions
from emu.reference.services import interrupts
from libmp.launch import LaunchOptions, launch

EXIT = "mov ax, 4C00h\nint 21h\n"


class Stopped:
    """A console at the label `here` of a program. Calling it runs commands, and gives what the last one printed."""

    def __init__(self, source, *commands):
        self.output = io.StringIO()
        self.debugger = Debugger(runner_for(program_from(source)))
        screen = Screen(file=self.output, width=80)
        self.console = DebugConsole(self.debugger, screen, command_table(self.debugger.course))
        self.shown = self("break here", "continue", *commands)

    def __call__(self, *commands):
        for command in commands:
            start = self.output.tell()
            self.console.execute(command)
        return self.output.getvalue()[start:]


def com(code, data="", *commands):
    return Stopped(f"org 100h\nnop\n{code}\n{EXIT}{data}", *commands)


def under_the_mark(text, register):
    rows = text.splitlines()
    index = next(index for index, row in enumerate(rows) if f"↑{register}" in row)
    return rows[index - 1][rows[index].index(f"↑{register}") :]


# Variables


@pytest.mark.parametrize(
    ("code", "register"),
    [
        ("mov si, array + 4\nhere: lodsw", "SI"),
        ("mov di, array + 4\nhere: nop", "DI"),
        ("mov bx, array + 4\nhere: mov ax, [bx]", "BX"),
        ("mov bx, 4\nhere: mov ax, [array + bx]", "BX"),
        ("mov si, 4\nhere: nop\nmov ax, [si + array + 2]", "SI"),
    ],
)
def test_a_mark_lies_under_what_a_pointer_or_an_index_picks(code, register):
    stop = com(code, "other dw 1, 2, 3\narray dw 10, 20, -30, 40")
    for text in (stop.shown, stop("info variables")):
        assert "[10, 20, -30, 40]" in text
        assert under_the_mark(text, register).startswith("-30")
        assert text.count("↑") == 1


def test_a_mark_follows_a_string():
    stop = com("mov si, text + 7\nhere: lodsb", 'text db "Hello, world", 0')
    assert under_the_mark(stop.shown, "SI").startswith('world", 0')


def test_changes_are_starred_and_coloured_until_the_next_stop():
    stop = com("here: inc word [count]\nmov byte [array+1], 77\nnop", "count dw 4\narray db 1, 2, 3", "next")
    assert "count* 5  was 4" in stop.shown
    assert "count* 5" in stop("info variables count")
    assert "count  5" in stop("next")
    (row,) = [row for row in views.context(stop.debugger, stop.console.previous_stop, 80, 24) if "array*" in row.plain]
    assert [row.plain[span.start : span.end] for span in row.spans if span.style == CHANGED] == ["array*", "77"]


def test_of_many_variables_those_that_matter_are_shown():
    data = "\n".join(f"v{number} dw {number}" for number in range(500))
    stop = com("mov word [v321], 9\nhere: mov ax, [v444]", data)
    assert all(part in stop.shown for part in ("v321* 9", "v444  444", "more: info variables"))
    assert len(stop("info variables").splitlines()) == 500


def test_a_long_array_is_shown_where_it_is_used():
    data = "array:\n%assign n 0\n%rep 30000\ndw n\n%assign n n+1\n%endrep"
    stop = com("mov si, array + 40000\nhere: lodsw", data)
    assert under_the_mark(stop.shown, "SI").startswith("20000, 20001")
    assert "…[19998]" in stop.shown
    assert stop("info variables").rstrip().endswith("29999]")


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (40, 16), (250, 70)])
def test_a_stop_fits_the_terminal(size):
    data = "\n".join(f"a_very_long_name_indeed_{n} times 99 dw {n}, 1" for n in range(20))
    stop = com("mov si, a_very_long_name_indeed_3 + 90\nlea di, [si + 2]\nhere: movsw", data)
    rows = views.context(stop.debugger, stop.console.previous_stop, *size)
    assert len(rows) <= size[1]
    assert max(map(len, rows)) <= size[0]


def test_what_a_case_expects_is_on_the_first_screen():
    debugger, output = Debugger(launch(LaunchOptions(case="AutoAdv-9"))), io.StringIO()
    screen = Screen(file=output, width=80, height=24, force_terminal=True)
    console = DebugConsole(debugger, screen, command_table(debugger.course))
    console.greet(debugger.course.introduction())
    console.stopped(None)
    assert "It expects" in output.getvalue()
    assert output.getvalue().count("\n") < 24


def test_display_takes_the_formats_of_x():
    stop = com("here: dec word [array]\nmov si, text", 'array dw 0, 2, 3\ntext db "hi$"')
    shown = stop("display/3dw array", "display/s text", "display/1i $", "display/t al", "next")
    assert shown.partition("1: x/3dw array")[2].split()[:4] == ["array:", "-1", "2", "3"]
    assert all(part in shown for part in ("\n'hi'\n", "3: x/1i $\n=>", "= 00000000"))
    assert "usage" in stop("display/3zz array")
    assert len(stop.console.displays) == 4


def test_an_unknown_variable():
    assert "did you mean count?" in com("here: nop", "count dw 0")("info variables cont")


# The next instruction


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("mov ax, -3\ncmp ax, 200\nhere: ja $", "jumps: 65533 > 200, unsigned (signed, -3 <= 200)"),
        ("mov ax, -3\ncmp ax, 200\nhere: jg $", "does not jump: -3 <= 200, signed (unsigned, 65533 > 200)"),
        ("mov al, 5\nsub al, 7\nhere: jb $", "jumps: 5 < 7, unsigned"),
        ("cmp word [array], 10\nmov word [array], 1\njmp here\nhere: je $", "jumps: 10 = 10"),
        ("mov ax, 1\ncmp ax, 2\ninc bx\nhere: jb $", "jumps: 1 < 2, unsigned"),
        ("mov cx, 1\ncmp cx, 9\ndec cx\nhere: jnz $", "does not jump: ZF=1, from `dec cx`"),
        ("mov si, text\nlea di, [si+1]\ncmpsb\nhere: jne $", "jumps: 72 ≠ 105"),
        ("cmp ax, ax\nmov ah, 1\nint 16h\nhere: jz $", "jumps: ZF=1"),
        ("mov cx, 0\nhere: loop $", "jumps: CX goes from 0 to 65535"),
        ("mov bx, 2\nhere: add ax, [array+bx]", "[array+2] holds 65533 (-3)"),
        ("mov si, text\nhere: lodsb", "[text] holds 72 'H'"),
        ("mov bx, text\nmov al, 1\nhere: xlatb", "[text+1] holds 105 'i'"),
        ("push 7\npush ax\nmov bp, sp\nhere: mov ax, [bp+2]", "[bp+2] holds 7"),
        ("push 0B800h\npop es\nhere: mov al, [es:1]", "[B800:0001] holds 7"),
        ("here: lea ax, [array]", "Load an address"),
        ("mov ah, 9\nmov dx, text\nhere: int 21h", 'Print a string: "Hi", 13, 10'),
        ("mov ah, 2\nmov dl, 7\nhere: int 21h", "Print a character: DL = 7 (character)"),
        ("mov ax, 13h\nhere: int 10h", "AL = 13h (320 by 200 in 256 colours)"),
        ("mov ah, 0EEh\nhere: int 21h", "No service is emulated for this with AH=EEh"),
        ("mov ax, 2560h\nmov dx, own\nint 21h\nhere: int 60h\nown: iret", "Call the program's handler, own"),
    ],
)
def test_what_the_next_instruction_does(code, text):
    stop = com(code, 'array dw 10, -3\ntext db "Hi", 13, 10, "$"')
    assert preview(stop.debugger.history).text.endswith(text)
    assert text in stop.shown


def test_flags_that_the_user_has_set_are_not_put_down_to_the_comparison():
    stop = com("cmp ax, ax\nhere: je $", "", "set zf = 0")
    assert preview(stop.debugger.history).text == "does not jump: ZF=0"


@pytest.mark.parametrize(
    "jump", [name for name, entry in instructions().items() if entry.relation and name == entry.name]
)
def test_a_jumps_reason_is_true(jump):
    stop = com(f"here: cmp ax, bx\n{jump} $")
    relations = {"=": operator.eq, "≠": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}

    @settings(max_examples=10)
    @given(st.sampled_from([0, 1, 0x7FFF, 0x8000, 0xFFFF]), st.sampled_from([0, 1, 0x7FFF, 0x8000, 0xFFFF]))
    def check(ax, bx):
        stop("set ip = here", f"set ax = {ax}", f"set bx = {bx}", "stepi")
        first, relation, second = preview(stop.debugger.history).text.partition(": ")[2].partition(",")[0].split()
        assert (int(first) % 0x10000, int(second) % 0x10000) == (ax, bx)
        assert relations.get(relation, operator.ge)(int(first), int(second))

    check()


def test_every_service_can_be_previewed():
    stop = com("here: int 21h")
    for number, interrupt in interrupts().items():
        for service in interrupt.services:
            for register, value in service.selector.items():
                stop.debugger.assign(register, str(value))
            stop.debugger.assign("byte [here+1]", str(number))
            assert preview(stop.debugger.history).text.startswith(service.title)


def test_registers_show_decimal():
    rows = com("mov ax, 1234\nmov bx, -80\nhere: nop")("info registers").splitlines()
    assert rows[1].split()[:2] == ["1234", "65456/-80"]


# The stack


def meanings(stop):
    return [
        ("BP " if slot.offset == stop.debugger.regs.bp else "") + slot.meaning
        for slot in stack_slots(stop.debugger.machine, 32)
    ]


@pytest.mark.parametrize("frame", ["push bp\nmov bp, sp\nsub sp, 4", "enter 4, 0"])
@pytest.mark.parametrize(("cleanup", "ending"), [("", "ret 4"), ("add sp, 4", "ret"), ("pop ax\npop ax", "ret")])
def test_a_frame(frame, cleanup, ending):
    routine = f"f: {frame}\npush si\npushf\nmov ax, [bp+6]\npush ax\nhere: pop ax\npopf\npop si\nleave\n{ending}"
    assert meanings(com(f"push cx\npush 1\npush 2\ncall f\n{cleanup}", routine)) == [
        *("pushed AX", "saved flags", "saved SI", "local [bp-4]", "local [bp-2]", "BP saved BP"),
        *("return to test.asm:6", "parameter [bp+4]", "parameter [bp+6]", "pushed CX"),
    ]


def test_recursion_and_far_calls():
    routine = "f: push bp\nmov bp, sp\ndec ax\njz here\npush ax\ncall f\nhere: pop bp\nret 2\n"
    routine += "g: push dx\npush ax\ncall f\npop dx\nretf"
    stop = Stopped(skeleton("mov ax, 2\ncall far g", after=routine))
    roles = [slot.meaning.partition(" test.asm")[0] for slot in stack_slots(stop.debugger.machine, 32)]
    assert roles == [
        *("saved BP", "return to", "parameter [bp+4]"),
        *("saved BP", "return to", "parameter"),
        *("saved DX", "return to", "return segment"),
    ]


def test_the_frame_of_a_grading_case():
    debugger = Debugger(launch(LaunchOptions(case="AutoAdv-9")))
    debugger.resume(until_tick=3)
    assert [slot.meaning.split()[0] for slot in stack_slots(debugger.machine, 9)] == [
        "saved",
        "saved",
        "saved",
        "return",
    ]


def test_words_pushed_in_a_loop_get_no_wrong_name():
    stop = com("call f", "f: pusha\nmov cx, 3\n.more: push cx\nloop .more\nhere: mov ax, [bp+si]")
    assert meanings(stop)[:5] == ["", "", "", "saved DI", "saved SI"]


# Disassembly and help


def test_operands_have_the_names_of_the_source():
    lines = ["mov   al, byte [first+di]", "mov   al, byte [second+di]", "mov   al, byte [di+2]", "mov   si, second"]
    lines += ["mov   ax, word [second+bx+si-1]", "mov   word [es:di], 2", "mov   al, byte [cs:second+bp]"]
    stop = Stopped(skeleton("here:\n" + "\n".join(lines), "first dw 0\nsecond times 9 db 0"))
    listing = stop("disassemble/r here")
    assert [line for line in lines if line not in listing] == []
    assert "8A 85 02 00" in listing
    assert "8A 85" not in stop("disassemble here")


def test_help_has_every_instruction_and_service():
    stop = com("here: nop")
    for name, entry in instructions().items():
        assert entry.title in stop(f"help {name}")
    for service in (service for interrupt in interrupts().values() for service in interrupt.services):
        assert service.title in " ".join(stop(f"help {service.name}").split())
    assert all(part in stop("help JLE") for part in ("Operands", "reads OF SF ZF", "jbe"))
    assert "ROUTINE" in stop("help call")
    assert "did you mean jle?" in stop("help jlle")


def test_what_does_not_fit_is_never_cut_without_a_mark():
    shown = com("here: mov ax, 1234h + 4321h + 1234h + 4321h + 1234h", "a_rather_long_name: dd 4D5E6F78h").shown
    assert "4D5E6F78" in shown or re.search(r"a_rather_long_name.*…", shown)
    assert re.search(r"mov ax, 1234h \+ .*…", shown)
    assert "─…" not in shown


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("dd 4D5E6F78h", "0x4D5E6F78 = 1298034552"),
        ("db 00001111b", "0b00001111 = 15"),
        ("dw 17q", "0o17 = 15"),
        ("dw 0h", "0x0000 = 0"),
        ("db 1010b, 0", "[0b00001010, 0b00000000]"),
        ("db 0h, 12", "[0, 12]"),
    ],
)
def test_a_variable_is_shown_in_the_base_that_it_was_declared_in(data, shown):
    assert shown in com("here: nop", f"v: {data}").shown


def test_every_flag_is_shown_at_80_columns():
    assert "CF=1 PF=1 AF=1 ZF=1 SF=0 TF=0 IF=1 DF=0 OF=0" in com("mov al, 0FFh\nadd al, 1\nhere: nop").shown


def test_the_memory_pane_stays_in_view_and_follows_its_address():
    stop = com("mov si, text\nhere: mov byte [si], 'J'\ninc si\nnop", "text: db 'Hello', 13, 10, '$'", "dump si, 2")
    assert "48 65 6C 6C 6F 0D 0A 24  00" in stop.shown and "Hello..$" in stop.shown
    assert "Jello..$" in stop("step")
    shown = stop("step")
    assert "memory at si" in shown and "  ello..$" in shown
    assert len(shown.splitlines()) < 24
    assert "memory at" not in stop("dump off", "step")


def test_the_memory_pane_wraps_in_its_segment_and_refuses_nonsense():
    stop = com("here: nop", "", "dump 0FFFFh:0FFF8h")
    assert [row[:9] for row in stop.shown.splitlines()[1:3]] == ["FFFF:FFF8", "FFFF:0008"]
    assert "no symbol" in stop("dump nothing") and "1 to 32 rows" in stop("dump 0, 99")
    assert "memory at 0FFFFh:0FFF8h" in stop("step")
