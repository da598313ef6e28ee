"""What Windows and macOS need. Where a test can pretend to be on Windows, it runs everywhere."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from helpers import MOUSETRAP, ROOT, mousetrap_json, program_from, starter
from hypothesis import given
from hypothesis import strategies as st

from emu.cpu import code_buffer
from emu.pc.machine import Machine
from emu.shell import command_line, quoted
from emu.toolchain.sandbox import find_nasm
from libmp.cli.windows import expand_wildcards
from libmp.submissions.extract import safe_parts


@pytest.mark.parametrize(
    ("base", "folder"), [("PROGRAMFILES", "NASM"), ("PROGRAMFILES(X86)", "NASM"), ("LOCALAPPDATA", "bin/NASM")]
)
def test_nasm_is_found_where_its_installer_puts_it(tmp_path, monkeypatch, base, folder):
    (tmp_path / folder).mkdir(parents=True)
    installed = shutil.copy(find_nasm(), tmp_path / folder)
    for name in ("PATH", "PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "nowhere"))
    monkeypatch.setenv(base, str(tmp_path))
    assert Path(find_nasm()).samefile(installed)


def script_that_grades(write, prelude=""):
    write("mp4.asm", starter("mp4"))
    script = write(
        "mark.py",
        f"""import libmp, json, os
from libmp.grading import workers
workers.START_METHOD = "spawn"
{prelude}
print(json.dumps(libmp.grade("mp4.asm")[0]))""",
    )
    result = subprocess.run([sys.executable, script], cwd=script.parent, capture_output=True, check=True, timeout=600)
    return json.loads(result.stdout)


def test_a_script_needs_no_main_guard(write):
    report = script_that_grades(write)
    assert report["score"] == 0 and report["routines"]["Adv"]["status"] == "library"


def test_a_worker_that_dies_as_it_starts_is_no_score(write):
    """A Python whose streams have an unknown encoding ends before it runs anything."""
    report = script_that_grades(write, "os.environ['PYTHONIOENCODING'] = 'no such thing'")
    assert report["score"] is None and "process was ended" in report["error"]


@pytest.mark.parametrize("name", ["Icon\r", "why?.txt", 'a*"<>|.txt', "aux.asm", "con/notes.txt", "notes. "])
def test_a_name_that_windows_refuses_costs_no_marks(tmp_path, name):
    with ZipFile(tmp_path / "ann.zip", "w") as archive:
        archive.writestr(name, "")
        archive.writestr("mp4.asm", (ROOT / "docs/examples/labs/solutions/mp4.asm").read_bytes())
    assert mousetrap_json("grade", tmp_path / "ann.zip")[0]["score"] > 0


@given(st.lists(st.sampled_from([*'/\\:*?"<>|\r. a', "..", "NUL", "com1", ".asm"])).map("".join))
def test_every_name_in_a_zip_becomes_one_that_windows_accepts(name):
    for part in safe_parts(name):
        assert not set(part) & set('/\\:*?"<>|\r') and part[-1] not in ". "
        assert part.split(".")[0].strip(" ").upper() not in ("NUL", "COM1") or part.startswith(" ")


def test_commands_use_the_quotes_that_every_shell_knows():
    words = ["mousetrap", "run", "Ann's lab/a&b.asm", "--keys", "m3<up>", "--lib", "Adv,AutoAdv", r"C:\lab\a.py"]
    assert (
        command_line(words) == r'''mousetrap run "Ann's lab/a&b.asm" --keys "m3<up>" --lib Adv,AutoAdv "C:\lab\a.py"'''
    )


@pytest.mark.posix
@given(st.lists(st.text("a '\"$`\\!&;*<(~#\n"), min_size=1))
def test_sh_reads_a_command_back_word_for_word(words):
    printed = subprocess.run(command_line(["printf", r"%s\0", *words]), shell=True, capture_output=True, text=True)
    assert printed.stdout.split("\0")[:-1] == words


def test_powershell_runs_nothing_that_a_name_holds(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted("$(calc)”;a.asm") == '"`$(calc)`”;a.asm"'


def test_wildcards_are_expanded_in_files(write, tmp_path, monkeypatch):
    files = write("a.asm", ""), write("b.asm", ""), write("[a].txt", "")
    monkeypatch.setattr(sys, "platform", "win32")
    patterns = tmp_path / "*.asm", tmp_path / "[a].t?t", tmp_path / "*.none"
    assert expand_wildcards(None, None, patterns) == (*files, patterns[-1])


def test_wildcards_are_left_alone_in_options(write, tmp_path):
    write("echo.asm", "org 100h\nmov ah, 8\nint 21h\nmov dl, al\nmov ah, 2\nint 21h\nmov dl, [82h]\nint 21h\nret")
    assert mousetrap_json("run", "echo.asm", "--keys", "*", "--args", "*.asm", cwd=tmp_path)["output"] == "**"


def test_a_warning_may_go_to_the_null_device(write):
    source = write("a.asm", "org 100h\nmov dl, 321\nmov ah, 2\nint 21h\nret")
    with Path(os.devnull).open("r+") as null:
        result = subprocess.run([MOUSETRAP, "run", source], stdin=null, stdout=subprocess.PIPE, stderr=null)
    assert (result.returncode, result.stdout) == (0, b"A")


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows commits memory in a step of its own")
def test_a_buffer_that_is_only_reserved_is_committed():
    size, kernel32 = 20 << 20, ctypes.WinDLL("kernel32")
    kernel32.VirtualAlloc.restype = ctypes.c_size_t
    start = kernel32.VirtualAlloc(None, ctypes.c_size_t(size), 0x2000, 0x40)
    kernel32.VirtualAlloc(ctypes.c_size_t(start), ctypes.c_size_t(4 << 20), 0x1000, 0x40)
    code_buffer.commit_buffer(size)
    assert ctypes.string_at(start + size - 4, 4) == bytes(4)


def test_a_new_cpu_commits_its_buffer_and_hides_access_violations(monkeypatch):
    calls = []
    monkeypatch.setattr(code_buffer, "hide_access_violations", lambda: calls.append("hide"))
    monkeypatch.setattr(code_buffer, "commit_buffer", calls.append)
    Machine(program_from("org 100h\nret"))
    assert calls == ["hide", code_buffer.SIZE]


def test_pytest_prints_no_access_violation(write, tmp_path):
    write("test_gcd.py", f"import libmp\ndef test(): libmp.load({str(ROOT / 'docs/examples/gcd.asm')!r})")
    result = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "access violation" not in result.stdout + result.stderr
