"""Takes secrets out of a result: hidden cases, and for its student also the seed and the server's paths."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from libmp.assets import ASM
from libmp.grading.results import Failure, Replay, Result, Verdict
from libmp.submissions.discovery import Submission


def for_the_student(result: Result, submission: Submission, seed: int) -> Result:
    """Return a result without the server's paths, and without case IDs that hold a secret seed.

    A hidden case gives away neither its inputs nor its expected values.
    """
    is_folder = submission.path.is_dir()
    folder = submission.path if is_folder else submission.path.parent
    folders = sorted({folder, folder.resolve(), ASM} - {Path()}, key=lambda path: len(str(path)), reverse=True)
    # A relative path might be a plain word, so it must be followed by more, or be the place of a message.
    forms = [re.escape(str(path)) + ("" if path.is_absolute() else r"(?=[/\\]|: )") for path in folders]
    server_path = re.compile(rf"(?<![\w.])(?:{'|'.join(forms)})(?P<separator>[/\\])?")
    secret_id = re.compile(rf"\w[^\s@]{{0,99}}@{seed}\b")

    def clean(text: str) -> str:
        text = server_path.sub(lambda match: "" if match["separator"] else "your submission", text)
        return secret_id.sub("a case", text)

    result = reworded(without_hidden_cases(result, seed), clean)
    for verdict in result.routines.values():
        for failure in (*verdict.failures, *verdict.advice):
            if seed or failure.hidden:
                failure.case, failure.replay = "", None
            elif failure.replay:
                failure.replay = _replay_at_home(failure.replay, verdict.sources)
    return replace(result, review=[], similar=[], alike=[])


def without_hidden_cases(result: Result, seed: int) -> Result:
    """Return a result that gives no hidden case's inputs or values, since reports get passed on.

    Such a case keeps its ID, which tells nothing without the assignment, unless that holds a seed.
    """
    routines = {}
    for name, verdict in result.routines.items():
        failures = [_without_its_case(name, one, keeps_id=not seed) if one.hidden else one for one in verdict.failures]
        routines[name] = replace(verdict, failures=failures, advice=[one for one in verdict.advice if not one.hidden])
    return replace(result, routines=routines)


def _without_its_case(name: str, failure: Failure, keeps_id: bool) -> Failure:
    """Return only the summary, line and hint of a hidden case's failure.

    It copies what may be shown, so that a field which is added later stays hidden too.
    """
    message = f"{name} fails a hidden case: it {failure.summary}."
    shown = Failure(failure.summary, message, file=failure.file, line=failure.line, source=failure.source)
    if keeps_id:
        shown.case, shown.replay = failure.case, failure.replay
    excerpts = [one._replace(blamed=[failure.line]) for one in failure.excerpts[:1] if failure.line]
    return replace(shown, hint=failure.hint, hidden=True, excerpts=excerpts)


def _replay_at_home(replay: Replay, sources: list[str]) -> Replay:
    """Return the command for the student's own folder. It names the files that were graded, since others may pass."""
    return replay._replace(files=sources, assignment=replay.assignment and Path(replay.assignment.name))


def reworded(result: Result, change: Callable[[str], str]) -> Result:
    """Return a copy of a result, with every message and every name of a submission's file put through `change`."""

    def failure_of(failure: Failure) -> Failure:
        texts: dict[str, Any] = {name: change(value) for name, value in vars(failure).items() if isinstance(value, str)}
        replay = failure.replay and failure.replay._replace(files=list(map(change, failure.replay.files)))
        excerpts = [excerpt._replace(file=change(excerpt.file)) for excerpt in failure.excerpts]
        return replace(failure, **texts, replay=replay, excerpts=excerpts)

    def verdict_of(verdict: Verdict) -> Verdict:
        failures, advice = map(failure_of, verdict.failures), map(failure_of, verdict.advice)
        start = verdict.start and (change(verdict.start[0]), verdict.start[1])
        return replace(verdict, failures=list(failures), advice=list(advice), start=start)

    routines = {name: verdict_of(verdict) for name, verdict in result.routines.items()}
    notes, review = list(map(change, result.notes)), list(map(change, result.review))
    return replace(result, routines=routines, error=change(result.error), notes=notes, review=review)
