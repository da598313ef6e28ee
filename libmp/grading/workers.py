"""Grades each submission in a process of its own, so that no crash or leak touches another's grade.

Nothing here reads the wall clock: a worker may be slow, or suspended, for as long as it likes.
"""

import gc
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from threading import Thread
from time import process_time, sleep
from types import ModuleType
from typing import Any

from libmp.grading.grader import Settings, grade, ungraded
from libmp.grading.results import Result
from libmp.grading.verdicts import Attempt, CrashReporter
from libmp.submissions.discovery import Submission

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
CPU_LIMIT = 900  # seconds for one submission. Budgets end every routine long before, so reaching it is our fault.

_LOADED_ON_DEMAND = "emu.check.inspector", "emu.syntax.confinement", "encodings.utf_8_sig"
_STALLED = 75  # a worker's exit status at CPU_LIMIT
_WATCH_INTERVAL = 0.03  # seconds

if sys.platform == "win32":
    _CRASHES = {3, 0xC0000005, 0xC000001D, 0xC0000094, 0xC0000409}  # abort, and the NTSTATUS of each fault
else:
    _CRASHES = {-signal.SIGABRT, -signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE, -signal.SIGTRAP}
    _ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

Task = Callable[[Submission, Settings, CrashReporter], Result]


@dataclass
class _Job:
    """One submission, through however many workers it takes."""

    index: int
    submission: Submission
    deaths: int = 0
    fatal: list[Attempt] = field(default_factory=list)
    attempt: Attempt | None = None  # under way; only workers that follow a death report it


def grade_all(
    submissions: list[Submission], settings: Settings, jobs: int, task: Task = grade
) -> Generator[tuple[int, Result], None, None]:
    """Yield each submission's index and result, as they finish. Closing the generator ends the workers."""
    settings.assignment.make_cases(settings.seed)  # once here, and inherited by each fork
    if len(submissions) > jobs:  # otherwise each worker can as well load what it needs, at the same time
        for module in _LOADED_ON_DEMAND:
            import_module(module)
        if settings.assignment.program_tasks:
            import_module("libmp.grading.program_harness")
        if any(task.forbidden for task in settings.assignment.graded):
            import_module("capstone")
            import_module("libmp.assignment.forbidden")
    waiting = [_Job(*pair) for pair in enumerate(submissions)][::-1]
    running: dict[Any, tuple[_Job, _Worker]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                job = waiting.pop()
                with _signals_blocked():
                    worker = _Worker(task, job, settings)
                    running[worker.pipe] = job, worker
            sentinels = [worker.sentinel for _, worker in running.values()]
            ready = wait([*running, *sentinels], timeout=0.1)  # on Windows, Ctrl-C does not end a wait
            for pipe, (job, worker) in list(running.items()):
                if pipe not in ready and worker.sentinel not in ready:
                    continue
                try:
                    message = worker.receive()
                except (EOFError, OSError):
                    message = _after_death(job, worker.end(), settings)
                else:
                    if not isinstance(message, Result):
                        job.attempt = message
                        continue
                    worker.end()
                del running[pipe]
                if message:
                    yield job.index, message
                else:
                    waiting.append(job)
    finally:
        with _signals_blocked():
            for _, worker in running.values():
                worker.end()


def _after_death(job: _Job, status: int, settings: Settings) -> Result | None:
    """Return the result of a job whose worker has died, or None to try again.

    The submission is blamed only if a second worker crashes, while running its code.
    """
    attempt, job.attempt = job.attempt, None
    job.deaths += 1
    if status == _STALLED:
        return ungraded(job.submission, settings, f"the grader was still busy after {CPU_LIMIT} seconds of CPU time")
    if attempt and status in _CRASHES:
        job.fatal.append(attempt)
    elif job.deaths > len(job.fatal) + 1:
        ending = f"by signal {-status}" if status < 0 else f"with status {status}"
        return ungraded(job.submission, settings, f"the grader's process was ended {ending}")
    return None


class _Worker:
    def __init__(self, task: Task, job: _Job, settings: Settings) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        # The worker makes it, so that it never exists without someone who would remove it.
        self._folder = Path(tempfile.gettempdir(), f"mousetrap-{os.urandom(8).hex()}")
        self.pipe, sender = context.Pipe(duplex=False)
        with sender, _main_script_hidden():
            self._process = context.Process(target=_work, args=(sender, self._folder, task, job, settings), daemon=True)
            self._process.start()
        self.sentinel = self._process.sentinel

    def receive(self) -> Any:
        """Return its next message, or raise EOFError if it has ended with none left."""
        if not self.pipe.poll():  # on Windows, one that dies as it starts never takes its end of the pipe, or closes it
            raise EOFError
        return self.pipe.recv()

    def end(self) -> int:
        """Kill it, with any NASM that it runs, and clear up. Return its exit status."""
        with _signals_blocked():
            self._process.kill()
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):  # the group is empty, or was never made
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.join()
            self.pipe.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        return int(self._process.exitcode)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep a spawned worker from running the user's script again, which need not have a `__main__` guard."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Hold back the signals that end us, so that no worker is half started or half ended.

    A new worker inherits the block.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# In the worker


def _work(pipe: Connection, folder: Path, task: Task, job: _Job, settings: Settings) -> None:
    gc.freeze()  # a collection would copy each of the parent's pages that it looked at
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()  # its own group, which NASM joins
        signal.signal(signal.SIGTERM, lambda *_: _leave(folder))
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    Thread(target=_watch, args=(folder,), daemon=True).start()  # first, so that signals come to the main thread
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDING_SIGNALS)
    with suppress(BrokenPipeError):  # the parent has been killed
        try:
            folder.mkdir(mode=0o700)
        except OSError as error:
            pipe.send(ungraded(job.submission, settings, f"no temporary folder could be made: {error.strerror}"))
            return
        tempfile.tempdir = str(folder)
        crash_reporter = CrashReporter(job.fatal, pipe.send if job.deaths else None)
        try:
            result = task(job.submission, settings, crash_reporter)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        pipe.send(result)


def _watch(folder: Path) -> None:
    """End this worker if it stalls, or if the parent dies with no chance to."""
    parent, parent_id = multiprocessing.parent_process(), os.getppid()
    assert parent
    while parent.is_alive() and os.getppid() == parent_id:  # a later fork keeps `is_alive` true while it lives
        if process_time() > CPU_LIMIT:
            os._exit(_STALLED)
        parent.join(_WATCH_INTERVAL)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGTERM)  # NASM ends, and the main thread leaves, so that neither makes more files
        sleep(2 * _WATCH_INTERVAL)
    _leave(folder)


def _leave(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
