"""Files that a program writes: inside the run, and with --save-files."""

from pathlib import Path

import pytest
from helpers import mousetrap, mousetrap_json, program_from, runner_for
from hypothesis import given
from hypothesis import strategies as st

from emu.errors import UserError
from emu.pc.dos import DosError, drive
from emu.pc.dos.drive import BLOCK_SIZE, Contents
from emu.pc.machine import Machine, Setup
from emu.run.mount import save_files
from emu.run.report import file_notes
from emu.x86.registers import Flag

CREATE, OPEN, READ, WRITE, DELETE, SEEK, RENAME = 0x3C00, 0x3D00, 0x3F00, 0x4000, 0x4100, 0x4200, 0x5600
MAKE_FOLDER, REMOVE_FOLDER, CHANGE_FOLDER = 0x3900, 0x3A00, 0x3B00
WRITER = """org 100h
mov ah, 3Ch\nxor cx, cx\nmov dx, name\nint 21h
xchg bx, ax\nmov ah, 40h\nmov cx, 5\nint 21h
int 20h
name: db 'score.txt', 0"""


class Dos:
    def __init__(self, folder=None):
        self.machine = Machine(program_from("org 100h\nret"), Setup(folder=folder))

    def call(self, ax, data=b"", second=b"", **values):
        """Return AX, which is a DosError if CF is set."""
        regs = self.machine.regs
        self.machine.write(0x5000, 0, data + b"\0")
        self.machine.write(0x7000, 0, second + b"\0")
        for name, value in {"ax": ax, "cx": 0, "dx": 0, "di": 0, "ds": 0x5000, "es": 0x7000, **values}.items():
            setattr(regs, name, value)
        self.machine.vectors.serve(0x21)
        return DosError(regs.ax) if regs.flags & Flag.CF else regs.ax

    def write(self, handle, data):
        return self.call(WRITE, data, bx=handle, cx=len(data))

    def text(self, name):
        handle = self.call(OPEN, name)
        if isinstance(handle, DosError):
            return handle
        count = self.call(READ, bx=handle, cx=1000)
        text = self.machine.read(0x5000, 0, count)
        self.call(0x3E00, bx=handle)
        return text

    def found(self, pattern, attributes=0):
        """Yield the name and size of each entry that a search finds."""
        result = self.call(0x4E00, pattern, cx=attributes)
        while not isinstance(result, DosError):
            area = self.machine.read(*self.machine.process.transfer_area, 43)
            yield area[30:].rstrip(b"\0").decode(), int.from_bytes(area[26:30], "little")
            result = self.call(0x4F00)
        assert result is DosError.NO_MORE_FILES


def listing(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


near_a_boundary = st.builds(
    lambda block, skew: max(0, block * BLOCK_SIZE + skew), st.integers(0, 3), st.integers(-2, 2)
)


@given(st.lists(st.tuples(near_a_boundary, near_a_boundary), max_size=6), near_a_boundary, near_a_boundary)
def test_contents_behave_as_bytes(writes, position, count):
    contents, expected = Contents(), b""
    for number, (at, size) in enumerate(writes, 1):
        data = bytes([number]) * size
        contents = contents.written(at, data) if size else contents.resized(at)
        expected = expected[:at].ljust(at, b"\0") + (data + expected[at + size :] if size else b"")
    assert contents == Contents.of(expected)
    assert contents.read(position, count) == expected[position : position + count]


def test_every_change_stays_inside_the_run(tmp_path):
    before = {"a.txt": b"one", "b.txt": b"two", "c.txt": b"three", "d.txt": b"four"}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    dos = Dos(tmp_path)
    start = dos.machine.save()
    handle = dos.call(OPEN + 2, b"A.TXT")
    dos.call(SEEK + 2, bx=handle)
    dos.write(handle, b"!")
    dos.call(DELETE, b"b.txt")
    dos.call(RENAME, b"c.txt", b"e.txt")
    dos.call(CREATE, b"C:\\D.TXT")
    texts = [dos.text(f"{letter}.txt".encode()) for letter in "abcde"]
    assert texts == [b"one!", DosError.NOT_FOUND, DosError.NOT_FOUND, b"", b"three"]
    assert [note.split(", inside")[0] for note in file_notes(dos.machine.drive, are_saved=False)] == [
        "The program wrote a.txt, e.txt, d.txt",
        "The program deleted or renamed b.txt, c.txt",
    ]
    assert listing(tmp_path) == before
    dos.machine.restore(start)
    assert [dos.text(name.encode()) for name in (*before, "e.txt")] == [*before.values(), DosError.NOT_FOUND]


def test_with_no_folder_the_drive_starts_empty_and_works():
    dos = Dos()
    assert dos.text(b"a") is DosError.NOT_FOUND
    handle = dos.call(CREATE, b"a")
    dos.write(handle, b"abcdef")
    dos.call(RENAME, b"a", b"b")
    dos.call(SEEK, bx=handle, dx=2)
    dos.write(handle, b"")
    assert dos.text(b"B") == b"ab"
    dos.call(DELETE, b"b")
    dos.write(handle, b"late")
    assert dos.machine.drive.written_files() == []


@pytest.mark.parametrize(
    ("function", "name", "second", "error"),
    [
        *[
            (CREATE, name, b"", 3)
            for name in (b"..\\x", b"../x", b"sub\\..\\..\\x", b"D:x", b"no\\x", b"a*", b".. ", b"")
        ],
        (CREATE, b"a\\x", b"", 3),
        (CREATE, b"\\\\host\\share\\x", b"", 3),
        (CREATE, b"\x1b[2J", b"", 3),
        (CREATE, b"sub", b"", 5),
        (CREATE, b"locked", b"", 5),
        (OPEN + 1, b"locked", b"", 5),
        (DELETE, b"locked", b"", 5),
        (0x5B00, b"A", b"", 80),
        (DELETE, b"x", b"", 2),
        (RENAME, b"a", b"locked", 5),
        (RENAME, b"a", b"..\\x", 3),
        (MAKE_FOLDER, b"SUB", b"", 5),
        (REMOVE_FOLDER, b"sub", b"", 5),
        (CHANGE_FOLDER, b"a", b"", 3),
    ],
)
def test_dos_refuses(function, name, second, error):
    dos = Dos()
    dos.call(MAKE_FOLDER, b"sub")
    dos.call(CREATE, b"sub/inner")
    dos.call(CREATE, b"a")
    dos.call(CREATE, b"locked", cx=1)
    assert dos.call(function, name, second) is DosError(error)


def test_names_start_from_the_current_folder():
    dos = Dos()
    dos.call(MAKE_FOLDER, b"sub")
    dos.call(CHANGE_FOLDER, b"sub")
    for name in (b"x", b"\\y", b"..\\z"):
        dos.call(CREATE, name)
    assert [entry.name for entry in dos.machine.drive.written_files()] == ["sub\\x", "y", "z"]
    dos.call(0x4700, si=0)
    assert dos.machine.read(0x5000, 0, 4) == b"SUB\0"


def test_the_disk_fills_up(monkeypatch):
    monkeypatch.setattr(drive, "MAX_WRITTEN_BYTES", 10)
    monkeypatch.setattr(drive, "MAX_CHANGED_NAMES", 2)
    dos = Dos()
    first, second = dos.call(CREATE, b"a"), dos.call(CREATE, b"b")
    assert [dos.write(first, b"123456"), dos.write(second, b"123456"), dos.write(second, b"7")] == [6, 4, 0]
    dos.call(SEEK, bx=first, cx=0x7FFF)
    assert [dos.write(first, b""), dos.write(first, b"x"), dos.text(b"a")] == [0, 0, b"123456"]
    assert dos.call(CREATE, b"c") is DosError.ACCESS_DENIED
    dos.call(DELETE, b"a")
    assert dos.write(second, b"567") == 3
    assert "filled up" in list(file_notes(dos.machine.drive, are_saved=True))[-1]


def test_a_write_goes_back_and_counts_towards_the_history():
    runner = runner_for(program_from(WRITER.replace("mov cx, 5", "mov cx, 60000")))
    history, files = runner.session.history, runner.session.machine.drive.written_files
    runner.run(7)
    history.record_change()
    size = history.size
    runner.run(8)
    history.record_change()
    assert history.size - size > 60000
    for tick, sizes in [(7, [0]), (3, []), (8, [60000])]:
        history.go_to(tick)
        assert [entry.contents.size for entry in files()] == sizes


def test_a_run_says_what_it_wrote_and_saves_only_when_asked(tmp_path):
    (tmp_path / "w.asm").write_text(WRITER)
    assert "wrote score.txt, inside the run only. With --drive" in mousetrap("run", "w.asm", cwd=tmp_path).stderr
    assert list(listing(tmp_path)) == ["w.asm"]
    assert mousetrap_json("run", "w.asm", "--save-files", "out", cwd=tmp_path)["status"] == "exited"
    (tmp_path / "out/score.txt").write_bytes(b"mine")
    assert (
        "saved as score-2.txt" in mousetrap("debug", "w.asm", "--save-files", "out", stdin="c\n", cwd=tmp_path).stderr
    )
    assert listing(tmp_path / "out") == {"score.txt": b"mine", "score-2.txt": b"score"}


def test_the_character_functions_follow_handles_0_and_1_to_files(tmp_path):
    """DOSBox 0.74 writes the same, except that its function 0Ah keeps a line feed. Later versions drop that too."""
    (tmp_path / "in.txt").write_bytes(b"abcdone\r\ntwo\r\n")
    result = mousetrap_json("run", Path(__file__).with_name("redirected.asm"), "--drive", tmp_path)
    assert (result["status"], result["output"], "".join(result["screen"]).strip()) == ("exited", "", "")
    assert (tmp_path / "out.txt").read_bytes() == b"\xffabcdone\rtwo\r\n\x03two\r.!"


def test_saving_follows_no_link(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    out.mkdir()
    elsewhere.mkdir()
    (out / "sub").symlink_to(elsewhere)
    (out / "a").symlink_to(elsewhere / "a")
    dos = Dos()
    dos.call(MAKE_FOLDER, b"sub")
    dos.call(CREATE, b"sub\\b")
    dos.call(CREATE, b"a")
    with pytest.raises(UserError, match="a link leads out"):
        list(save_files(dos.machine.drive, out))
    assert (list(elsewhere.iterdir()), (out / "a-2").is_file()) == ([], True)


@pytest.mark.parametrize(
    ("pattern", "attributes", "names"),
    [
        (b"*.*", 0, "A.TXT AB.TXT NEW.DAT PLAIN"),
        (b"c:\\*.*", 0x10, "A.TXT AB.TXT NEW.DAT PLAIN SUB"),
        (b"a?.txt", 0, "A.TXT AB.TXT"),
        (b"*", 0, "PLAIN"),
        (b"new.dat", 0, "NEW.DAT"),
        (b"sub/*.*", 0x10, ". .. IN.TXT"),
        (b"*.exe", 0, ""),
        (b"*.*", 0x08, ""),
    ],
)
def test_a_listing_has_the_folder_as_the_run_has_left_it(write, tmp_path, pattern, attributes, names):
    for name in ("a.txt", "Ab.txt", "plain", "gone.txt", "too long a name.txt", "sub/in.txt"):
        write(name, "")
    dos = Dos(tmp_path)
    dos.call(CREATE, b"new.dat")
    dos.call(DELETE, b"gone.txt")
    assert [name for name, _ in dos.found(pattern, attributes)] == names.split()


def test_deleting_each_file_that_is_found_skips_none(write, tmp_path):
    write("a.tmp", "12345")
    dos, seen = Dos(tmp_path), []
    for name in (b"b.tmp", b"c.tmp"):
        dos.write(dos.call(CREATE, name), b"123")
    for name, size in dos.found(b"*.tmp"):
        seen.append((name, size))
        dos.call(DELETE, name.encode())
    assert (seen, list(dos.found(b"*.*"))) == ([("A.TMP", 5), ("B.TMP", 3), ("C.TMP", 3)], [])


def test_a_listing_stays_inside_the_folder(write, tmp_path):
    write("secret.txt", "")
    assert Dos(write("own/a.txt", "").parent).call(0x4E00, b"..\\*.*") is DosError.BAD_PATH
    assert list(Dos().found(b"*.*", 0x10)) == []
