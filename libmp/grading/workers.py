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
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from threading import Thread
from time import process_time, sleep
from types import ModuleType
from typing import Any, cast

from libmp.assignment.definition import Assignment
from libmp.grading.grader import Settings, grade, ungraded
from libmp.grading.results import Result
from libmp.submissions.discovery import Submission

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
CPU_LIMIT = 900  # seconds for one submission. Budgets end every routine long before, so reaching it is our fault.

_STALLED = 75  # a worker's exit status at CPU_LIMIT
_WATCH_INTERVAL = 0.03  # seconds

if sys.platform != "win32":
    _ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}

Task = Callable[[Submission, Settings], Result]


def grade_all(
    submissions: list[Submission], settings: Settings, jobs: int, task: Task = grade
) -> Generator[tuple[int, Result], None, None]:
    """Yield each submission's index and result, as they finish. Closing the generator ends the workers.

    A worker that dies is replaced once. A second death gives no score, as no program should be able to cause one.
    """
    settings.assignment.make_cases(settings.seed)  # once here, and inherited by each fork
    if len(submissions) > jobs:  # otherwise each worker can as well load what it needs, at the same time
        _preload(settings.assignment)
    waiting, retried = list(reversed(range(len(submissions)))), set[int]()
    running: dict[_Worker, int] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                index = waiting.pop()
                with _signals_blocked():
                    running[_Worker(task, submissions[index], settings)] = index
            handles = {handle: worker for worker in running for handle in worker.handles}
            ready = wait(handles, timeout=0.1)  # on Windows, Ctrl-C does not end a wait
            for worker in {handles[handle] for handle in ready}:
                result, status = worker.receive(), worker.end()
                index = running.pop(worker)
                if result or status == _STALLED or index in retried:
                    yield index, result or ungraded(submissions[index], settings, _cause_of_death(status))
                else:
                    retried.add(index)
                    waiting.append(index)
    finally:
        with _signals_blocked():
            for worker in running:
                worker.end()


def _preload(assignment: Assignment) -> None:
    """Import what is otherwise loaded on demand, so that no fork need do so again."""
    modules = ["emu.check.inspector", "emu.syntax.confinement", "encodings.utf_8_sig"]
    if assignment.program_tasks:
        modules.append("libmp.grading.program_harness")
    if any(task.forbidden for task in assignment.graded):
        modules.append("capstone")
    for module in modules:
        import_module(module)


def _cause_of_death(status: int) -> str:
    if status == _STALLED:
        return f"the grader was still busy after {CPU_LIMIT} seconds of CPU time"
    ending = f"by signal {-status}" if status < 0 else f"with status {status}"
    return f"the grader's process was ended {ending}"


class _Worker:
    """The process that grades one submission, with a temporary folder of its own."""

    def __init__(self, task: Task, submission: Submission, settings: Settings) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        # The worker makes it, so that it never exists without someone who would remove it.
        self._folder = Path(tempfile.gettempdir(), f"mousetrap-{os.urandom(8).hex()}")
        self._pipe, sender = context.Pipe(duplex=False)
        with sender, _main_script_hidden():
            arguments = sender, self._folder, task, submission, settings
            self._process = context.Process(target=_work, args=arguments, daemon=True)
            self._process.start()
        self.handles = self._pipe, self._process.sentinel  # one of which is ready once it has finished or died

    def receive(self) -> Result | None:
        """Return its result, or None if it has died without one."""
        with suppress(EOFError, OSError):
            if self._pipe.poll():  # on Windows, one that dies as it starts never closes its end of the pipe
                return cast(Result, self._pipe.recv())
        return None

    def end(self) -> int:
        """Kill it, with any NASM that it runs, and clear up. Return its exit status."""
        with _signals_blocked():
            self._process.kill()
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):  # the group is empty, or was never made
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.join()
            self._pipe.close()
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


def _work(pipe: Connection, folder: Path, task: Task, submission: Submission, settings: Settings) -> None:
    """Grade a submission, and send back the result."""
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
            pipe.send(ungraded(submission, settings, f"no temporary folder could be made: {error.strerror}"))
            return
        tempfile.tempdir = str(folder)
        try:
            result = task(submission, settings)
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
    """Clear up, and end this worker at once, with any NASM that it runs."""
    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
