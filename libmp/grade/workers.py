"""Grades each submission in a process of its own, so that no hang, crash or leak touches another's grade."""

import multiprocessing
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Any, NamedTuple

from libmp.grade.cases import cases
from libmp.grade.grader import Settings, grade, unbuilt
from libmp.grade.results import Result
from libmp.grade.submissions import Submission
from libmp.routines import routines_of

TIME_LIMIT = 60  # seconds for one submission; instruction budgets decide grades, and this is only a backstop


class _Job(NamedTuple):
    number: int
    process: Any
    deadline: float


def _work(pipe: Connection, submission: Submission, settings: Settings, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch  # the parent clears it, even if this process is killed
    pipe.send(grade(submission, settings))


def grade_all(submissions: list[Submission], settings: Settings, jobs: int) -> Iterator[tuple[int, Result]]:
    """Yield each submission's index and result, as they finish."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    for routine in routines_of(settings.part):
        cases(routine.name, settings.seed)  # made once here, and inherited by each fork
    waiting = list(enumerate(submissions))[::-1]
    running: dict[Any, _Job] = {}
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mousetrap-"))
        cleanup.callback(lambda: [job.process.kill() for job in running.values()])
        while waiting or running:
            while waiting and len(running) < jobs:
                index, submission = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_work, args=(sender, submission, settings, scratch))  # type: ignore[attr-defined]
                process.start()
                sender.close()
                running[receiver] = _Job(index, process, monotonic() + TIME_LIMIT)
            ready = wait(running, timeout=1)
            for pipe in [pipe for pipe, job in running.items() if pipe in ready or monotonic() > job.deadline]:
                index, process, _ = running.pop(pipe)
                yield index, _collect(pipe if pipe in ready else None, submissions[index], settings)
                process.kill()
                process.join()
                pipe.close()


def _collect(pipe: Connection | None, submission: Submission, settings: Settings) -> Result:
    if not pipe:
        return unbuilt(submission, settings, f"{submission.path}: grading passed the limit of {TIME_LIMIT} seconds")
    try:
        result: Result = pipe.recv()
    except EOFError:
        return unbuilt(submission, settings, f"{submission.path}: it crashed the emulator")
    return result
