"""Each service gives what DOS and the BIOS document, and survives whatever it is given."""

import random
import struct

import pytest
from helpers import program_from
from hypothesis import given
from hypothesis import strategies as st

from emu.findings import Fault
from emu.pc.device import BIOS_DATA, Blocked
from emu.pc.dos.console import PipedInput
from emu.pc.keys import NAMED
from emu.pc.machine import Machine, Setup
from emu.toolchain.executables import com_program
from emu.x86.addresses import MEMORY_SIZE
from emu.x86.registers import Flag

DATA = 0x3000  # a segment that nothing uses
TEXT = 0xB8000
WORDS = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ds", "es", "ss")


@pytest.fixture
def pc(tmp_path):
    return boot(tmp_path)


def boot(folder, code=b"\xeb\xfe", **setup):
    return Machine(com_program(code, folder / "t.com", range(len(code))), Setup(folder=folder, **setup))


def call(machine, number, ax, **inputs):
    """Return the registers afterwards."""
    regs = machine.regs
    regs.ax, regs.bx, regs.cx, regs.dx, regs.ds, regs.es = ax, 0, 0, 0, DATA, DATA
    for name, value in inputs.items():
        setattr(regs, name, value)
    machine.vectors.serve(number)
    return regs


def dos(machine, ax, name=None, **inputs):
    """Return AX, negated if it is an error code."""
    if name is not None:
        machine.write(DATA, 0, name.encode() + b"\0")
    regs = call(machine, 0x21, ax, **inputs)
    return -regs.ax if regs.flags & Flag.CF else regs.ax


# The start


@pytest.mark.parametrize(
    ("source", "ip", "sp"),
    [("org 100h\nnop", 0x100, 0xFFFE), ("segment s stack\nresb 64\nsegment c\nnop\n..start: nop", 1, 64)],
)
def test_a_program_starts_with_the_registers_that_dos_leaves(source, ip, sp):
    machine = Machine(program_from(source))
    regs = machine.regs
    assert (regs.ax, regs.bx, regs.cx, regs.si, regs.di, regs.bp) == (0, 0, 0xFF, ip, sp, 0x91C)
    assert regs.dx == regs.ds == regs.es == machine.program.psp_segment


@pytest.mark.parametrize(
    ("arguments", "first", "second", "ax"),
    [
        ("", b"\0           ", b"\0           ", 0),
        ("a.txt c:longername.c", b"\0A       TXT", b"\3LONGERNAC  ", 0),
        ("x*.*,q:b/x", b"\0X??????????", b"\x11B          ", 0xFF00),
    ],
)
def test_the_psp_holds_the_first_two_arguments_as_file_names(tmp_path, arguments, first, second, ax):
    machine = boot(tmp_path, arguments=arguments)
    psp = machine.read(machine.regs.ds, 0, 256)
    assert (psp[0x5C:0x68], psp[0x6C:0x78], machine.regs.ax, machine.regs.bx) == (first, second, ax, ax)
    assert (psp[0x50:0x53], psp[0x18:0x1E]) == (b"\xcd\x21\xcb", b"\1\1\1\0\2\xff")


# DOS


@pytest.mark.parametrize(
    ("ax", "name", "result"),
    [
        (0x3D00, "data.txt", 5),
        (0x3D42, r"c:.\SUB\..\DATA.TXT", 5),
        (0x3D00, r"\sub\inner", 5),
        (0x3D00, "nope", -2),
        (0x3D00, "", -2),
        (0x3D00, r"SUB\nope", -2),
        (0x3D00, r"x\nope", -3),
        (0x3D00, r"data.txt\nope", -3),
        (0x3D00, r"..\nope", -3),
        (0x3D00, "q:data.txt", -3),
        (0x3D00, "SUB", -5),
        (0x3D01, "data.txt", 5),
        (0x3D03, "data.txt", -12),
        (0x3D07, "data.txt", -12),
        (0x3D01, "con", 5),
        (0x3D02, "NUL.txt", 5),
        (0x4300, r"x\nope", -3),
        (0x4302, "data.txt", -1),
    ],
)
def test_what_dos_says_of_a_name(pc, write, ax, name, result):
    write("Data.txt", "abc")
    write("Sub/Inner", "")
    assert dos(pc, ax, name) == result


def test_a_folder_has_its_attribute(pc, write):
    write("Sub/inner", "")
    assert (dos(pc, 0x4300, "SUB"), pc.regs.cx) == (0x4300, 0x10)


def test_handles(pc, write):
    write("data", "abc")
    console, nothing, file = dos(pc, 0x3D01, "CON"), dos(pc, 0x3D02, "NUL"), dos(pc, 0x3D00, "data")
    pc.write(DATA, 0, b"hi")
    assert [dos(pc, 0x4000, bx=handle, cx=2) for handle in (0, console, nothing, 4, file, 19)] == [2, 2, 2, 2, -5, -6]
    assert pc.console.transcript() == b"hihi"
    assert [dos(pc, 0x3F00, bx=handle, cx=2) for handle in (console, nothing, file)] == [-5, 0, 2]
    assert (dos(pc, 0x4203, bx=file), dos(pc, 0x4201, bx=file), dos(pc, 0x3F00, bx=0, cx=0)) == (-1, 2, 0)
    assert [dos(pc, 0x3E00, bx=3), dos(pc, 0x3E00, bx=3), dos(pc, 0x3D00, "data")] == [0x3E00, -6, 3]
    assert [dos(pc, 0x3D00, "data") for _ in range(13)][-2:] == [19, -4]


def test_system_values(pc):
    assert call(pc, 0x21, 0x3305).dl == 3
    assert call(pc, 0x21, 0x3306).bx == 5
    assert call(pc, 0x21, 0x3377).al == 0xFF
    call(pc, 0x21, 0x3301, dl=1)
    assert (call(pc, 0x21, 0x3302).dl, call(pc, 0x21, 0x3300, dl=7).dl) == (1, 0)
    assert dos(pc, 0x4700, dl=9) == -15


def test_memory_blocks_are_chained_merged_and_checked(pc):
    psp = pc.program.psp_segment
    dos(pc, 0x4A00, es=psp, bx=0x1000)
    first, second, third = (dos(pc, 0x4800, bx=0x10) for _ in range(3))
    assert (first, second, third) == (psp + 0x1001, psp + 0x1012, psp + 0x1023)
    assert pc.read(first - 1, 0, 5) == struct.pack("<cHH", b"M", psp, 0x10)
    assert (dos(pc, 0x4A00, es=first, bx=0x11), pc.regs.bx) == (-8, 0x10)
    assert [dos(pc, 0x4900, es=block) for block in (first, second, first + 1)] == [0x4900, 0x4900, -9]
    assert dos(pc, 0x4800, bx=0x21) == first
    assert (dos(pc, 0x4800, bx=0xFFFF), pc.regs.bx) == (-8, 0xA000 - third - 0x11)
    pc.write(third - 1, 0, b"?")
    assert dos(pc, 0x4800, bx=1) == -7


def test_pointers_wrap_in_their_segment(pc, write):
    write("data", "abcd$")
    assert dos(pc, 0x3F00, bx=dos(pc, 0x3D00, "data"), cx=5, dx=0xFFFE) == 5
    assert (pc.read(DATA, 0, 3), pc.read(DATA + 0x1000, 0, 3)) == (b"cd$", bytes(3))
    dos(pc, 0x4000, bx=1, cx=4, dx=0xFFFE)
    dos(pc, 0x0900, dx=0xFFFF)
    call(pc, 0x10, 0x1300, bx=7, cx=3, dx=0x100, bp=0xFFFF)
    assert [row.rstrip() for row in pc.video.frame().text()[:2]] == ["abcdbcd", "bcd"]
    call(pc, 0x10, 0x1017, es=0xFFFF, dx=0xFFF0, cx=256)
    assert pc.read(0xFFFF, 0, 768 - 16) == pc.palette.dac[16:]


def test_a_string_that_runs_through_empty_memory_has_lost_its_end(pc):
    pc.write(DATA, 0, b"one$two")
    with pytest.raises(Fault, match="never ends"):
        dos(pc, 0x0900, dx=4)


# The BIOS and the mouse


def test_a_string_goes_to_the_page_asked_for(pc):
    pc.write(DATA, 0, b"H\x1fi\x2e")
    call(pc, 0x10, 0x1303, bh=1, cx=2, bp=0)
    assert (pc.memory[TEXT : TEXT + 2], pc.memory[TEXT + 0x1000 : TEXT + 0x1004]) == (b" \7", b"H\x1fi\x2e")
    assert (call(pc, 0x10, 0x0300).dx, call(pc, 0x10, 0x0300, bh=1).dx) == (0, 2)


def print_slowly(cells, row, column, text, attributes):
    """The BIOS's teletype on 40 columns, a character at a time. Return the cursor."""
    for position, char in enumerate(text):
        at = (row * 40 + column) * 2
        if char == 8:
            column = max(0, column - 1)
        elif char == 10:
            row += 1
        elif char == 13:
            column = 0
        elif char != 7:
            cells[at : at + 2] = char, attributes[position] if attributes else cells[at + 1]
            row, column = divmod(row * 40 + column + 1, 40)
        if row == 25:
            row = 24
            cells[:] = cells[80:] + bytes([32, cells[(row * 40 + column) * 2 + 1]]) * 40
    return row, column


@given(st.integers(0, 1 << 32), st.sampled_from([1, 2, 30, 300, 3000]), st.booleans())
def test_long_text_is_drawn_as_if_a_character_at_a_time(tmp_path, seed, length, has_attributes):
    rng, machine = random.Random(seed), boot(tmp_path)
    machine.video.set_mode(1)
    machine.memory[TEXT : TEXT + 2000] = cells = bytearray(rng.randbytes(2000))
    text = bytes(rng.choices(b"\a\b\t\n\r" + b"ab" * rng.choice([1, 40]), k=length))
    attributes = rng.randbytes(length) if has_attributes else None
    start = rng.choice([0, 23, 24]), rng.randrange(40)
    machine.video.set_cursor(0, *start)
    machine.video_bios.teletype(0, text, attributes)
    assert machine.video.cursor(0) == print_slowly(cells, *start, text, attributes)
    assert machine.video.visible_memory() == cells


@pytest.mark.parametrize("mode", [3, 0x12, 0x13])
def test_a_text_too_long_to_draw_whole_leaves_the_same_screen(tmp_path, mode):
    text = b"".join(b"line %d\r\n" % number for number in range(1200))
    whole, in_parts = boot(tmp_path), boot(tmp_path)
    whole.video.set_mode(mode)
    in_parts.video.set_mode(mode)
    whole.video_bios.teletype(0, text)
    for start in range(0, len(text), 1000):
        in_parts.video_bios.teletype(0, text[start : start + 1000])
    assert whole.video.frame() == in_parts.video.frame()
    assert whole.work < 0.8 * in_parts.work


def test_a_text_that_starts_just_below_the_screen_loses_only_its_first_character(pc):
    pc.video.set_cursor(0, 25, 0)
    pc.console.write(b"score")
    assert pc.video.frame().text()[24].rstrip() == " core"


def test_the_video_state_that_programs_read_back(pc):
    assert [pc.memory[BIOS_DATA + offset] for offset in (0x65, 0x87, 0x89)] == [0x29, 0x60, 0x51]
    call(pc, 0x10, 0x1003)
    assert pc.memory[BIOS_DATA + 0x65] == 0x09
    call(pc, 0x10, 0x81)
    assert call(pc, 0x10, 0x0F00).ax == 0x2881
    assert [pc.memory[BIOS_DATA + offset] for offset in (0x49, 0x65, 0x87)] == [1, 0x28, 0xE0]
    pc.write_port(0x3C8, 1, 5)
    for level in range(4):
        pc.write_port(0x3C9, 1, level)
    pc.write_port(0x3D4, 1, 0x0E)
    assert [pc.read_port(port, 1) for port in (0x3C6, 0x3C7, 0x3C8, 0x3D4)] == [0xFF, 0, 6, 0x0E]


def test_palette_registers_and_colours(pc):
    pc.write(DATA, 0, bytes(range(1, 18)))
    call(pc, 0x10, 0x1002)
    call(pc, 0x10, 0x1000, bx=0x3F10)  # not one of the sixteen
    assert (call(pc, 0x10, 0x1007).bh, call(pc, 0x10, 0x1008).bh) == (1, 17)
    call(pc, 0x10, 0x1012, bx=255, cx=2)
    assert pc.palette.dac[-3:] + pc.palette.dac[:3] == bytes(range(1, 7))


def test_a_character_is_read_back_from_pixels(pc):
    call(pc, 0x10, 0x13)
    call(pc, 0x10, 0x0900 + ord("Q"), bx=0x0304, cx=1)
    assert call(pc, 0x10, 0x0800).al == ord("Q")


def test_the_extended_shift_state_and_keys(pc):
    assert call(pc, 0x16, 0x1234).ax == 0
    pc.keyboard.tap(NAMED["ctrl-a"])
    pc.keyboard.fire()
    assert call(pc, 0x16, 0x1200).ax == 0x0104
    assert NAMED["f11"].word == 0x8500


@pytest.mark.parametrize(
    ("mode", "asked", "position"),
    [
        (3, None, (320, 96)),
        (3, (700, 300), (632, 192)),
        (3, (-5, -5), (0, 0)),
        (1, (31, 9), (16, 8)),
        (0x13, None, (320, 100)),
        (0x13, (101, 51), (100, 51)),
        (0x13, (700, 300), (638, 199)),
    ],
)
def test_the_mouse_stays_on_the_screen(pc, mode, asked, position):
    call(pc, 0x10, mode)
    call(pc, 0x33, 0)
    if asked:
        call(pc, 0x33, 4, cx=asked[0], dx=asked[1])
    regs = call(pc, 0x33, 3)
    assert (regs.cx, regs.dx) == position


def test_the_mouse_keeps_to_its_limits_and_swaps_handlers(pc):
    call(pc, 0x33, 7, cx=80, dx=-16)
    assert call(pc, 0x33, 3).cx == 80
    call(pc, 0x33, 0x0C, cx=2, dx=0x1234)
    regs = call(pc, 0x33, 0x14, es=0)
    assert (regs.cx, regs.es, regs.dx) == (2, DATA, 0x1234)


# Whatever the guest asks


def edgy_word(rng):
    return rng.choice([0, 1, 5, 0x7FFF, 0x8000, 0xFFF0, 0xFFFE, 0xFFFF, 0x40, 0xB800, rng.getrandbits(16)])


@pytest.mark.parametrize("mode", [1, 3, 0x13])
@pytest.mark.parametrize("seed", range(2))
def test_no_service_or_port_can_harm_the_host(tmp_path, write, mode, seed):
    write("data", "abc")
    rng, machine = random.Random(f"{mode} {seed}"), boot(tmp_path)
    regs, memory = machine.regs, machine.memory
    if seed % 2:
        memory[0x20000:] = rng.randbytes(MEMORY_SIZE - 0x20000)
        machine.console.stdin = PipedInput(lambda: rng.randbytes(4096))
    subfunctions = [*range(0x22), 0x30, 0x83, 0x93, 0xFF]
    calls = [(machine.vectors.serve, key) for key in machine.services for _ in range(8)]
    calls += [(machine.vectors.serve, key) for key in ((0x10, 0x10), (0x10, 0x11), (0x33, 0)) for _ in range(80)]
    ports = [*range(0x20, 0x72), *range(0x2F8, 0x400), 0xFFFF]
    calls += [(access, (port, None)) for port in ports for access in (machine.read_port, machine.write_port)]
    rng.shuffle(calls)
    served = 0
    for action, (number, function) in calls:
        if rng.random() < 0.05:
            machine.video.set_mode(mode)
            if mode != 0x13:
                machine.video.set_glyph_height(rng.choice([8, 16]))
            dos(machine, 0x3D00, "data")
        memory[BIOS_DATA : BIOS_DATA + 256] = rng.choice([rng.randbytes(256), bytes(256), b"\xff" * 256])
        for name in WORDS:
            setattr(regs, name, edgy_word(rng))
        if function is not None:
            regs.ah, regs.al = function, rng.choice(subfunctions)
        work = machine.work
        try:
            if action == machine.read_port:
                action(number, rng.choice([1, 2, 4]))
            elif action == machine.write_port:
                action(number, rng.choice([1, 2, 4]), rng.getrandbits(32))
            else:
                action(number)
            served += 1
        except (Fault, Blocked):
            pass
        assert len(memory) == MEMORY_SIZE
        assert machine.work - work < 1_000_000  # under a tenth of a second
        if served % 16 == 0:
            frame = machine.video.frame()
            assert len(frame.data) == (
                8 * frame.columns * machine.video.lines if frame.graphics else 2 * frame.rows * frame.columns
            )
            assert len(frame.colours) == (768 if machine.video.mode == 0x13 else 48)
    assert served > len(calls) * 0.8


SLOW_LOOPS = {
    "string": "mov ax, 1301h\nmov cx, -1\nxor dx, dx\nint 10h",
    "handle": "mov ah, 40h\nmov bx, 1\nmov cx, -1\nint 21h",
    "glyphs": "mov ax, 13h\nint 10h\nmov ax, 0941h\nmov cx, -1\nint 10h",
    "scroll": "mov ax, 0701h\nxor cx, cx\nmov dx, -1\nint 10h",
    "mode": "mov ax, 3\nint 10h",
    "ports": "mov dx, 3C9h\nmov cx, -1\nrep outsb",
    "colours": "mov ax, 1012h\nmov cx, -1\nint 10h",
}


@pytest.mark.parametrize("body", SLOW_LOOPS.values(), ids=SLOW_LOOPS)
def test_work_ends_a_slice_and_is_the_same_however_the_run_is_cut(body):
    program = program_from(f"org 100h\nl: {body}\njmp l")
    whole, stepped = Machine(program), Machine(program)
    start = whole.save()
    assert whole.run() is None
    assert whole.work >= 60_000
    assert whole.cpu.ticks < 5000  # a slice with no work has 400,000
    while stepped.cpu.ticks < whole.cpu.ticks:
        stepped.run(until_tick=stepped.cpu.ticks + 1)
    assert (stepped.work, stepped.clock.now) == (whole.work, whole.clock.now)
    whole.restore(start)
    assert whole.work == 0


@pytest.mark.parametrize("source", ["pipe", "buffer"])
def test_a_line_that_never_ends_gives_the_client_its_turn(tmp_path, source):
    machine = boot(tmp_path, b"\xb4\x0a\xba\x00\x01\xcd\x21")  # mov ah, 0Ah; mov dx, 100h; int 21h
    if source == "pipe":
        machine.console.stdin = PipedInput(lambda: b"x" * 4096)
    else:
        machine.cpu.set_word(BIOS_DATA + 0x1C, 1)  # a tail that the head never meets
    assert [machine.run() for _ in range(6)] == [None] * 6
    assert machine.cpu.ticks == 2


def test_a_long_piped_line_is_read_to_its_end(tmp_path):
    machine = boot(tmp_path, b"\xb4\x0a\xba\x00\x02\xcd\x21\xcd\x20")
    machine.write(machine.regs.ds, 0x200, b"\3")
    machine.console.stdin = PipedInput(iter([b"ab" + b"x" * 5000 + b"\n", b""]).__next__)
    while not machine.run():
        pass
    assert machine.read(machine.regs.ds, 0x201, 4) == b"\2ab\r"


def test_a_timer_that_is_far_behind_catches_up_in_one_step(pc):
    for port, value in ((0x43, 0x34), (0x40, 2), (0x40, 0)):
        pc.write_port(port, 1, value)
    before = call(pc, 0x1A, 0).dx
    pc.clock.skipped += 10_000_000
    pc.run(until_tick=1)
    assert call(pc, 0x1A, 0).dx - before in range(5960, 5990)
    assert pc.work < 2000
