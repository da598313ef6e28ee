"""The 16-colour modes, from the CPU's stores to what each display shows."""

import pytest
from helpers import execute, play_to_the_end, program_from, runner_for
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from emu.display.capture import Recorder, save_screenshot
from emu.display.cells import coloured_rows
from emu.pc.machine import Machine, Stop
from emu.pc.video.fonts import font

SIZES = {0x0D: (320, 200), 0x0E: (640, 200), 0x10: (640, 350), 0x12: (640, 480)}


def in_mode(mode, body):
    return f"org 100h\nmov ax, {mode}\nint 10h\npush 0A000h\npop es\n{body}\nmov ah, 4Ch\nint 21h"


def register(port, index, value):
    return f"mov dx, {port}\nmov ax, {value << 8 | index}\nout dx, ax\n"


def plot(x, y, colour, page=0):
    return f"mov ax, 0C00h + {colour}\nmov bh, {page}\nmov cx, {x}\nmov dx, {y}\nint 10h\n"


@pytest.fixture(scope="module")
def planes():
    return Machine(program_from("org 100h\nret")).planes


def frame_of(source):
    machine, report = execute(source)
    assert report["status"] == "exited"
    return machine.video.frame()


@pytest.mark.parametrize("mode", SIZES)
def test_the_bios_plots_and_reads_the_last_pixel(mode):
    width, height = SIZES[mode]
    body = plot(width - 1, height - 1, 13) + plot(width - 1, height - 1, 0x81) + "mov ah, 0Dh\nint 10h"
    machine, report = execute(in_mode(mode, body))
    frame = machine.video.frame()
    assert (frame.size, frame.data.lstrip(b"\0"), report["exit_code"]) == ((width, height), b"\x0c", 12)
    assert frame.colours[3 * 6 : 3 * 7] + frame.colours[3 * 12 : 3 * 13] == bytes.fromhex("aa5500 ff5555")


@pytest.mark.parametrize(("mode", "rows", "height"), [(0x0D, 25, 8), (0x10, 25, 14), (0x12, 30, 16)])
def test_text_is_drawn_scrolled_and_read_back(mode, rows, height):
    body = f"""mov ah, 2\nmov bh, 0\nmov dx, 100h\nint 10h\nmov ax, 0E41h\nmov bl, 9\nint 10h
        mov cx, {rows - 1}\nmov ax, 0E0Ah\nl: int 10h\nloop l
        mov ah, 2\nxor dx, dx\nint 10h\nmov ah, 8\nint 10h"""
    machine, report = execute(in_mode(mode, body))
    frame = machine.video.frame()
    drawn = [frame.data[y * frame.size[0] :][:8] for y in range(height)]
    assert drawn == [
        bytes(9 * (bits >> 7 - x & 1) for x in range(8)) for bits in font(height)[65 * height : 66 * height]
    ]
    assert report["exit_code"] == 65


def test_a_page_shows_only_when_chosen():
    assert not any(frame_of(in_mode(0x0D, plot(0, 0, 5, page=1))).data)
    assert frame_of(in_mode(0x0D, plot(0, 0, 5, page=1) + "mov ax, 0501h\nint 10h")).data[0] == 5


def model(old, latched, byte, mode, function, rotation, set_reset, enable, bit_mask, map_mask):
    """The VGA's write, a pixel and a plane at a time."""
    rotated = f"{byte:08b}"[8 - rotation :] + f"{byte:08b}"[: 8 - rotation]
    pixels = []
    for x in range(8):
        data, is_open, colour = int(rotated[x]), bit_mask >> 7 - x & 1, 0
        for plane in range(4):
            latch, fixed = latched[x] >> plane & 1, set_reset >> plane & 1
            bit = [fixed if enable >> plane & 1 else data, latch, byte >> plane & 1, fixed][mode]
            bit = [bit, bit & latch, bit | latch, bit ^ latch][function]
            if mode == 1 or not is_open or (mode == 3 and not data):
                bit = latch
            colour |= (bit if map_mask >> plane & 1 else old[x] >> plane & 1) << plane
        pixels.append(colour)
    return bytes(pixels)


nibble, byte = st.integers(0, 15), st.integers(0, 255)
eight_pixels = st.lists(nibble, min_size=8, max_size=8)


@settings(max_examples=60)
@given(eight_pixels, eight_pixels, byte, *[st.integers(0, top) for top in (3, 3, 7, 15, 15, 255, 15)])
def test_a_store_follows_the_registers(old, latched, byte, mode, function, rotation, colour, enable, bits, planes):
    body = "".join(plot(x, 0, pixel) for x, pixel in enumerate(old + latched))
    for index, value in {0: colour, 1: enable, 3: function << 3 | rotation, 5: mode, 8: bits}.items():
        body += register(0x3CE, index, value)
    body += register(0x3C4, 2, planes) + f"mov al, [es:1]\nmov byte [es:0], {byte}"
    expected = model(old, latched, byte, mode, function, rotation, colour, enable, bits, planes)
    assert frame_of(in_mode(0x12, body)).data[:16] == expected + bytes(latched)


@pytest.mark.parametrize(
    ("registers", "expected"),
    [({4: 0}, 0b10100000), ({4: 2}, 0b11000000), ({5: 8, 2: 5}, 0b10000000), ({5: 8, 2: 0, 7: 2}, 0b10111111)],
)
def test_a_load_gives_a_plane_or_compares_colours(registers, expected):
    body = plot(0, 0, 5) + plot(1, 0, 6) + plot(2, 0, 1)
    body += "".join(register(0x3CE, *setting) for setting in registers.items())
    assert execute(in_mode(0x12, body + "mov al, [es:0]"))[1]["exit_code"] == expected


@pytest.mark.parametrize("access", ["mov [es:si], al", "mov bx, [es:si]", "mov [es:si + 1], eax", "stosw"])
def test_an_access_keeps_the_flags(access):
    warm_up = "mov bp, 20\nxor cx, cx\nw: loop w\ndec bp\njnz w"
    body = f"{warm_up}\nmov cx, 9\nxor dx, dx\nl: cmp cx, 5\n{access}\nadc dl, 0\nadd si, 800h\nloop l\nmov al, dl"
    runner = runner_for(program_from(in_mode(0x12, body)))
    assert runner.run() is Stop.EXITED
    assert runner.session.machine.process.exit_code == 4


@pytest.mark.parametrize("size", ["b", "w"])
def test_long_string_instructions_go_through_the_registers(size):
    count = 16000 if size == "b" else 8000
    fill = register(0x3C4, 2, 6) + f"xor di, di\nmov cx, {count}\nmov ax, -1\nrep stos{size}\n"
    copy = register(0x3C4, 2, 15) + register(0x3CE, 5, 1) + "push es\npop ds\nxor si, si\nmov cx, 16000\nrep movsb"
    assert frame_of(in_mode(0x12, fill + copy)).data == (b"\6" * 8 * 32000).ljust(640 * 480, b"\0")


@given(st.binary(min_size=9, max_size=9), st.integers(0, 15), st.integers(0, 2**32 - 1), st.binary(max_size=9))
def test_a_block_is_stored_as_its_bytes_would_be(planes, graphics, enabled, latches, data):
    planes._graphics, planes._sequencer, planes._latches = graphics, bytes([3, 1, enabled, 0, 6]), latches
    planes.data[:64] = bytes(range(64))
    for offset, byte in enumerate(data, 3):
        planes.store(offset, 1, byte)
    expected, planes.data[:64] = planes.data[:64], bytes(range(64))
    planes.store_bytes(3, data)
    assert planes.data[:64] == expected


def test_mode_13h_is_plain_memory_again():
    frame = frame_of(in_mode(0x12, "mov byte [es:0], 1\nmov ax, 13h\nint 10h\nmov byte [es:0], 77"))
    assert frame.data[:2] == bytes([77, 0])


def test_the_planes_and_the_mode_go_back():
    body = "mov byte [es:0], 0F0h\nmov byte [es:0], 0Fh\nmov ax, 13h\nint 10h\nmov byte [es:0], 3"
    runner = runner_for(program_from(in_mode(0x0D, body)))
    machine, history = runner.session.machine, runner.session.history
    runner.run(5)
    history.record_change()
    play_to_the_end(runner)
    for tick, pixels in [(6, b"\0\0\0\0\x0f"), (9, b"\3\0\0\0\0"), (5, b"\x0f\x0f\x0f\x0f\0"), (4, bytes(5))]:
        history.go_to(tick)
        assert machine.video.frame().data[:5] == pixels


def test_a_picture_may_be_read_from_a_file_into_a_plane(tmp_path):
    (tmp_path / "p").write_bytes(b"\xc0")
    read = "mov ax, 3D00h\nmov dx, 82h\nmov word [82h], 'p'\nint 21h\nxchg bx, ax\npush es\npop ds\n"
    read += "xor dx, dx\nmov cx, 1\nmov ah, 3Fh\nint 21h"
    machine, _ = execute(in_mode(0x12, register(0x3C4, 2, 4) + read), folder=tmp_path)
    assert machine.video.frame().data[:3] == b"\4\4\0"


def test_mode_x_is_named():
    fault = execute(in_mode(0x13, register(0x3C4, 4, 6)))[1]["fault"]
    assert "register 04h at port 3C5h" in fault["message"]
    assert "Mode X" in fault["hint"]


def test_every_display_keeps_a_thin_line(tmp_path):
    text = Machine(program_from("org 100h\nret")).video.frame()
    frame = frame_of(in_mode(0x12, "mov di, 80 * 478\nmov cx, 80\nmov al, 0FFh\nrep stosb"))
    save_screenshot(frame, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert (image.size, image.convert("RGB").getpixel((639, 478))) == ((640, 480), (255, 255, 255))
    recorder = Recorder()
    recorder.sample(text, 0, waiting=False)
    recorder.sample(frame, 10**9, waiting=False)
    recorder.save(text, 2 * 10**9, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as image:
        for index, colour in [(1, (255, 255, 255)), (2, (0, 0, 0))]:
            image.seek(index)
            assert (image.size, image.convert("RGB").getpixel((300, 478))) == ((720, 480), colour)
    assert coloured_rows(frame, 80, 24)[-1] == [("▀" * 64, "000000", "ffffff")]
