"""Whose trouble it is: one routine's, or ours."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import MOUSETRAP, mousetrap_json, settings_for
from mistakes import CORRECT
from troubles import grade_with_trouble

from libmp.grading import workers
from libmp.grading.grader import grade
from libmp.submissions.discovery import Submission

ADV_ALONE = CORRECT[: CORRECT.index("AutoAdv:")]
SLOW_TO_BUILD = "%rep 1000000\n%rep 1000000\n%assign x 1\n%endrep\n%endrep\n" + CORRECT
LONG_ENOUGH_TO_SEE = "%rep 500000\n%assign x 1\n%endrep\n"  # NASM can come and go between two looks for it
SLOW_TO_RUN = CORRECT.replace("call AutoAdv ; explore", ".spin: in al, 40h\n jmp .spin")

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def graded_with(write, *troubles, source=CORRECT):
    submissions = [Submission(name, write(f"{index}/a.asm", source)) for index, name in enumerate(troubles)]
    return [result for _, result in sorted(workers.grade_all(submissions, settings_for(), 2, grade_with_trouble))]


def test_an_instruction_that_unicorn_cannot_translate_costs_one_routine(write):
    path = write("a.asm", CORRECT.replace("mov dh, 0", "db 0F0h ; lock\n bts bx, ax"))
    assert mousetrap_json("grade", path)[0]["score"] == 30


@pytest.mark.parametrize("method", sorted({workers.START_METHOD, "spawn"}))
def test_our_trouble_is_no_score_and_touches_nobody_else(write, monkeypatch, method):
    monkeypatch.setattr(workers, "START_METHOD", method)
    reasons = {
        "is ended in Adv": "ended with status 1",
        "aborts in Adv": "process was ended",
        "aborts outside its code": "process was ended",
        "raises in Adv": "KeyError at troubles.py",
        "stalls in Adv": "CPU time",
    }
    *ours, retried, fine = graded_with(write, *reasons, "aborts once in Adv", "fine", source=ADV_ALONE)
    for result in ours:
        assert result.score is None and reasons[result.submission] in result.error
    assert (retried.score, fine.score) == (15, 15)


def test_no_nasm_is_no_score(write, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = grade(Submission("a", write("a.asm", CORRECT)), settings_for())
    assert result.score is None and "NASM" in result.error


def processes_using(folder):
    """The name of each live process that was started with this temporary folder, or that runs in it."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(folder) in (process / "environ").read_bytes() or folder in (process / "cwd").readlink().parents:
                found[int(process.name)] = (process / "comm").read_text().strip()
        except OSError:
            continue
    return found


def a_worker_is_building(folder):
    """The grader runs NASM too, before any worker starts, and a SIGKILL then leaves nobody to clear up."""
    for process, name in processes_using(folder).items():
        with suppress(ProcessLookupError):
            if name == "nasm" and os.getsid(process) != os.getsid(0):
                return True
    return False


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def start_grading(write, tmp_path, source, count):
    for index in range(count):
        write(f"class/{index}.asm", source)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [MOUSETRAP, "grade", tmp_path / "class", "--jobs", "2"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, env=environment, preexec_fn=heed_signals, **pipes)
    return process, scratch


def heed_signals():
    for number in (signal.SIGINT, signal.SIGHUP):  # a test run in the background inherits them ignored
        signal.signal(number, signal.SIG_DFL)


@linux
@pytest.mark.posix
@pytest.mark.parametrize("source", [SLOW_TO_BUILD, LONG_ENOUGH_TO_SEE + SLOW_TO_RUN], ids=["building", "running"])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_a_signal_leaves_no_process_and_no_folder(write, tmp_path, name, source):
    process, scratch = start_grading(write, tmp_path, source, 20)
    wait_until(lambda: a_worker_is_building(scratch))
    if source.endswith(SLOW_TO_RUN):
        wait_until(lambda: not a_worker_is_building(scratch))
    process.send_signal(getattr(signal, name))
    output, errors = process.communicate()
    wait_until(lambda: not processes_using(scratch))
    assert process.returncode and not output and "Traceback" not in errors
    assert list(scratch.iterdir()) == []


@linux
@pytest.mark.posix
def test_a_worker_that_someone_kills_is_replaced(write, tmp_path):
    process, scratch = start_grading(write, tmp_path, CORRECT, 4)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    workers_now = []

    def stop_among_workers():
        """It stays stopped if it has any, so that they stay the same. A worker leads a session, and NASM does not."""
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        workers_now.extend(child for child in children.read_text().split() if os.getsid(int(child)) == int(child))
        if not workers_now:
            process.send_signal(signal.SIGCONT)
        return workers_now

    wait_until(stop_among_workers)
    for worker in workers_now:
        os.kill(int(worker), signal.SIGKILL)
    process.send_signal(signal.SIGCONT)
    assert workers_now and "4 have full marks" in process.communicate()[0]
    assert list(scratch.iterdir()) == []
