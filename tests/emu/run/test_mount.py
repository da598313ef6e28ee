"""--drive: the program's files last, and neither a failure nor the debugger harms them."""

import errno

import pytest
from helpers import PATIENCE, mousetrap, program_from

from emu.errors import UserError
from emu.run import mount
from libmp.launch import LaunchOptions, launch

# It adds 1 to the byte in SCORE, twice.
COUNTER = """org 100h
    call count
    call count
    ret
count:
    mov ax, 3D00h
    mov dx, name
    int 21h
    xchg ax, bx
    mov ah, 3Fh
    mov cx, 1
    mov dx, score
    int 21h
    mov ah, 3Eh
    int 21h
    inc byte [score]
    mov ah, 3Ch
    xor cx, cx
    mov dx, name
    int 21h
created:
    xchg ax, bx
    mov ah, 40h
    inc cx
    mov dx, score
    int 21h
    mov ah, 3Eh
    int 21h
    ret
name: db 'SCORE', 0
score: db 0
"""


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "c").mkdir()
    (tmp_path / "c/score").write_text("0")
    return tmp_path / "c"


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def mounted(source, drive):
    return launch(LaunchOptions(program_from(source), drive=drive), PATIENCE)


def calling(*calls):
    """Each call is AH, and one or two names."""
    code = "".join(
        f"jmp go{i}\na{i}: db '{names[0]}', 0\nb{i}: db '{names[-1]}', 0\n"
        f"go{i}: mov ah, {ah}\nxor cx, cx\nmov dx, a{i}\nmov di, b{i}\nint 21h\n"
        for i, (ah, *names) in enumerate(calls)
    )
    return f"org 100h\n{code}ret"


def test_the_next_run_finds_what_this_one_wrote(write, drive):
    for _ in range(2):
        assert mousetrap("run", write("a.asm", COUNTER), "--drive", drive).stderr == ""
    assert files_in(drive) == {"score": "4"}


def test_a_reload_finds_it_too(drive):
    runner = mounted(COUNTER, drive)
    runner.play()
    runner.reload()
    runner.play()
    assert files_in(drive) == {"score": "4"}


def test_going_back_and_replaying_leaves_the_file_alone(drive):
    runner = mounted(COUNTER, drive)
    runner.play()
    machine = runner.session.machine
    end = machine.cpu.ticks
    runner.session.history.go_to(0)
    while machine.cpu.ticks < end:
        runner.run(machine.cpu.ticks + 1)
        runner.mount.finish()
        assert files_in(drive) == {"score": "2"}


def test_what_is_done_differently_after_going_back_is_saved(write, drive):
    script = "continue\nbreak created\nreverse-continue\nset byte [score] = 'x'\ncontinue\n"
    mousetrap("debug", write("a.asm", COUNTER), "--drive", drive, stdin=script)
    assert files_in(drive) == {"score": "x"}


def test_a_file_that_is_half_written_does_not_replace_the_old_one(write, drive):
    said = mousetrap("debug", write("a.asm", COUNTER), "--drive", drive, stdin="break created\ncontinue\n").stderr
    assert "score is left as it was (the program had not closed it)" in said
    assert files_in(drive) == {"score": "0", "score-2": ""}


def test_folders_renaming_and_deleting(drive):
    (drive / "old").mkdir()
    (drive / "old/junk").write_text("")
    calls = (0x39, "new"), (0x56, "score", "new/best"), (0x41, "old/junk"), (0x3A, "old"), (0x3C, "t"), (0x41, "t")
    mounted(calling(*calls), drive).play()
    assert (files_in(drive), (drive / "old").exists()) == ({"new/best": "0"}, False)


def test_a_failed_write_loses_nothing(drive, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(mount, "write_file", fail)
    runner = mounted(calling((0x56, "score", "best")), drive)
    runner.play()
    with pytest.raises(UserError, match="No space left"):
        runner.reload()
    assert files_in(drive) == {"score": "0"}
    monkeypatch.undo()
    runner.mount.finish()
    assert files_in(drive) == {"best": "0"}


@pytest.mark.posix
def test_nothing_outside_the_folder_is_reached(drive, tmp_path):
    (tmp_path / "secret").write_text("kept")
    (drive / "link").symlink_to(tmp_path / "secret")
    (drive / "up").symlink_to(tmp_path)
    names = "../secret", "up/secret", "link", "/../secret", str(tmp_path / "secret")
    runner = mounted(calling(*((ah, name) for ah in (0x41, 0x3C) for name in names)), drive)
    runner.play()
    runner.mount.finish()
    assert (tmp_path / "secret").read_text() == "kept"
    assert {path.name for path in tmp_path.iterdir()} == {"c", "secret"}


def test_the_folder_must_exist(tmp_path):
    assert "no such folder" in mousetrap("run", "--drive", tmp_path / "typo", status=2).stderr
