"""Every output is written whole or not at all."""

import os
import re
import subprocess

import pytest
from helpers import MOUSETRAP, ROOT, mousetrap

from emu.writing import write_file, write_files

BIG_COM = "org 100h\nagain: mov ah, 2\nmov dl, cl\nint 21h\nloop again\nret\ntimes 30000 db 1"


def test_ctrl_c_leaves_the_earlier_file(write, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = write("grades.csv", "old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_file(path, b"new")
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {"grades.csv": "old"}


def test_files_that_belong_together_are_all_written_or_none(write, tmp_path):
    first, second = write("a", "old"), tmp_path / "nowhere" / "b"
    with pytest.raises(FileNotFoundError) as caught:
        write_files({first: b"new", second: b"new"})
    assert caught.value.filename == str(second)
    assert list(tmp_path.iterdir()) == [first] and first.read_text() == "old"


def test_a_file_is_replaced_only_if_that_is_allowed(write):
    path = write("a", "mine")
    with pytest.raises(FileExistsError):
        write_file(path, b"new", replace=False)
    assert path.read_text() == "mine"


@pytest.mark.posix
def test_a_link_and_a_private_mode_are_kept(write, tmp_path):
    path, link = write("grades.csv", "old"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    write_file(link, b"new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def with_small_files_only(*arguments, cwd):
    """Run the command as on a disk that fills: no file may pass 512 bytes."""
    command = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", MOUSETRAP, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "yes"}  # or Python would leave its caches cut short
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="cp437", input="")


@pytest.mark.posix
@pytest.mark.parametrize(
    "command",
    [
        "build big.com -o out.com",
        "run big.com --screenshot out.png",
        "run big.com --record out.gif",
        "vscode -o out.vsix",
    ],
)
def test_a_full_disk_costs_nothing_and_is_named(write, tmp_path, command):
    mousetrap("build", write("big.asm", BIG_COM), "-o", tmp_path / "big.com")
    *_, name = arguments = command.split()
    write(name, b"\xcd\x20")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = with_small_files_only(*arguments, cwd=tmp_path)
    assert result.returncode == 2 and f"{name}: File too large" in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.posix
def test_init_can_be_tried_again_after_a_full_disk(tmp_path):
    assert "File too large" in with_small_files_only("init", "lab", cwd=tmp_path).stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    mousetrap("init", "lab", cwd=tmp_path)


def test_nothing_else_writes_a_file():
    """The others write only inside temporary folders of our own."""
    writes = re.compile(r"""\.write_(text|bytes)\(|(?<!devnull\))\.open\(["'][wx]|\.save\(path""")
    sources = [path for package in ("emu", "libmp") for path in (ROOT / package).rglob("*.py")]
    writers = {path.name for path in sources if writes.search(path.read_text(encoding="utf-8"))}
    assert writers == {"writing.py", "sandbox.py", "zips.py", "extract.py"}
