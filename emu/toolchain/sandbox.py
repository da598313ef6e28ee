"""Runs NASM in a temporary folder, with limits on its time, memory and output.

A failure that the source did not cause, such as a missing NASM or a full disk, raises HostError, so that it never
counts against a student.
"""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from emu.errors import HostError

if sys.platform != "win32":
    import resource

OLDEST_VERSION = (2, 14)
INPUT_NAME = "source.asm"
MEMORY_LIMIT = 256 << 20
OUTPUT_LIMIT = 64 << 20
MAX_LOG_BYTES = 1 << 20

# We give up on a NASM that gets no CPU time after this many waits. Waits are counted, and not seconds, so that
# the time that a computer spends asleep does not count.
MAX_WAITS = 2400
WAIT_SECONDS = 0.25

_INSTALL = "`sudo apt-get install nasm`, `brew install nasm`, or `winget install NASM.NASM`"
# NASM's installer for Windows uses one of these folders, and does not add it to PATH.
_WINDOWS_FOLDERS = (("PROGRAMFILES", "NASM"), ("PROGRAMFILES(X86)", "NASM"), ("LOCALAPPDATA", "bin/NASM"))
_OUTSIDE_SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")


class Limits(NamedTuple):
    """What one run of NASM may use."""

    cpu_seconds: float
    confined: bool  # no environment, and few open files


class Run(NamedTuple):
    """What came of one run of NASM."""

    succeeded: bool
    out_of_time: bool
    log: str
    files: dict[str, bytes]  # "output", and any listing or map


def find_nasm() -> str:
    """Return the path of a NASM that works and is new enough. Raises HostError if there is none."""
    nasm = _locate()
    _version_of(nasm)
    return nasm


def nasm_version() -> tuple[int, int]:
    """Return the installed NASM's version. This costs a run of NASM, once."""
    return _version_of(_locate())


def _locate() -> str:
    installed = (Path(os.environ[base], folder) for base, folder in _WINDOWS_FOLDERS if base in os.environ)
    nasm = shutil.which("nasm") or shutil.which("nasm", path=os.pathsep.join(map(str, installed)))
    if not nasm:
        raise HostError(f"NASM is not on PATH. Install it: {_INSTALL}")
    return str(Path(nasm).absolute())  # it runs in another folder


@cache
def _version_of(nasm: str) -> tuple[int, int]:
    found = re.search(r"NASM version (\d+)\.(\d+)", _run([nasm, "-v"], "", Limits(cpu_seconds=10, confined=False)).log)
    if not found:
        raise HostError(f"{nasm} does not work: `nasm -v` gives no version. Install it again: {_INSTALL}")
    version = int(found[1]), int(found[2])
    if version < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise HostError(f"{nasm} is {found[0]}, which is too old. Install {oldest} or newer: {_INSTALL}")
    return version


def run_nasm(text: str, arguments: Sequence[str], limits: Limits) -> Run:
    """Assemble `text` in a temporary folder. A failure that is not the text's doing raises HostError."""
    nasm = _locate()
    command = [nasm, "--before", ";", "-o", "output", INPUT_NAME]  # a NASM that is too old has no --before
    run = _run([*command, *arguments], text, limits)
    if not run.succeeded and f"{INPUT_NAME}:" not in run.log:
        _version_of(nasm)
        trial = _run(command, "nop\n", limits)
        if not trial.succeeded:
            raise HostError(f"{nasm} does not work: it fails on a one-line program. {trial.log[:200]}".strip())
    return run


def _run(command: list[str], text: str, limits: Limits) -> Run:
    """Run a command in a temporary folder that holds `text`, and return what it printed and wrote."""
    try:
        with TemporaryDirectory(prefix="mousetrap-") as name:
            folder = Path(name)
            (folder / INPUT_NAME).write_bytes(text.encode("utf-8", "surrogateescape"))
            status, out_of_time = _execute(command, folder, limits)
            with (folder / "messages").open("rb") as stream:
                log = stream.read(MAX_LOG_BYTES).decode("utf-8", "replace").replace("\r\n", "\n")
            if status:
                # Raises if the disk is full. NASM's word for that cannot be trusted, as %fatal can forge it.
                (folder / "spare room").write_bytes(bytes(64 << 10))
                return Run(False, out_of_time, log, {})
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
            return Run("output" in files, False, log, files)
    except OSError as error:
        raise HostError(f"NASM cannot work in the temporary folder: {error.strerror or error}") from None


def _execute(command: list[str], folder: Path, limits: Limits) -> tuple[int, bool]:
    """Run a command with its messages going to a file. Return its exit status, and whether its CPU time ran out."""
    if sys.platform != "win32":
        command = _within_limits(command, limits)
    with (folder / "messages").open("wb") as log:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # its closing wakes us as soon as NASM ends
                stderr=log,
                env=_bare_environment() if limits.confined else None,
            )
        except OSError as error:
            raise HostError(f"NASM will not start: {error}") from None
        with process:
            try:
                printed, out_of_time = _wait(process, limits)
            finally:
                process.kill()
        log.write(printed)
    if sys.platform != "win32":
        out_of_time = process.returncode == -signal.SIGXCPU
        for name in _OUTSIDE_SIGNALS:
            if process.returncode == -signal.Signals[name]:
                raise HostError(f"NASM was ended from outside, by {name}")
    return process.returncode, out_of_time


def _wait(process: subprocess.Popen[bytes], limits: Limits) -> tuple[bytes, bool]:
    """Wait for NASM to end. Return what it printed, and whether it has to be stopped for its CPU time."""
    for _ in range(MAX_WAITS):
        try:
            return process.communicate(timeout=WAIT_SECONDS)[0], False
        except subprocess.TimeoutExpired:
            if sys.platform == "win32" and _cpu_seconds(process.pid) > limits.cpu_seconds:
                return b"", True
    raise HostError("NASM is stalled: this computer is too busy, or a file that it reads does not answer")


def _bare_environment() -> dict[str, str]:
    """Return an environment with nothing in it for a source to read. Windows starts no program without SYSTEMROOT."""
    return {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}


if sys.platform == "win32":

    def _cpu_seconds(pid: int) -> float:
        import ctypes

        query_limited_information = 0x1000
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.OpenProcess.restype = ctypes.c_void_p
        handle = ctypes.c_void_p(kernel32.OpenProcess(query_limited_information, False, pid))
        _, _, in_kernel, in_user = times = [ctypes.c_uint64() for _ in range(4)]
        kernel32.GetProcessTimes(handle, *map(ctypes.byref, times))
        kernel32.CloseHandle(handle)
        return (in_kernel.value + in_user.value) / 10_000_000

else:
    _ULIMIT_OPTIONS = {  # the resource that each one sets, and its unit
        "t": (resource.RLIMIT_CPU, 1),
        "c": (resource.RLIMIT_CORE, 512),
        "f": (resource.RLIMIT_FSIZE, 512),
        "n": (resource.RLIMIT_NOFILE, 1),
        "v": (resource.RLIMIT_AS, 1024),
    }

    def _within_limits(command: list[str], limits: Limits) -> list[str]:
        """Return a command in which a shell sets the limits, and then becomes NASM.

        `preexec_fn` would cost a fork of Python, which takes 3 ms more.
        At the CPU limit the kernel sends SIGXCPU, which ends NASM.
        """
        values = {"t": math.ceil(limits.cpu_seconds), "c": 0, "f": OUTPUT_LIMIT}
        if sys.platform == "linux":  # macOS refuses this limit
            values["v"] = MEMORY_LIMIT
        if limits.confined:
            values["n"] = 7  # the standard three, and NASM's input, output, listing and map
        steps = []
        for letter, limit in values.items():
            kind, unit = _ULIMIT_OPTIONS[letter]
            _, ceiling = resource.getrlimit(kind)
            if ceiling == resource.RLIM_INFINITY or limit < ceiling:
                steps.append(f"ulimit -S -{letter} {limit // unit}")
        return ["/bin/sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *command]
