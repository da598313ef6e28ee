"""Tells which part of the course some submissions are for."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from pathlib import Path

from emu.errors import UserError
from libmp.submissions.archives import opened
from libmp.submissions.files import is_archive, stem_of
from libmp.submissions.outlines import Coursework, Outline, Survey

_SAMPLE_SIZE = 60  # of a larger class, spread evenly


def fitting_parts(paths: Sequence[Path], coursework: Coursework) -> list[str]:
    """Return the parts that the most submissions fit. Untouched starters count only if nobody has written anything."""
    written, started = Counter[str](), Counter[str]()
    for path in paths[:: ceil(len(paths) / _SAMPLE_SIZE)]:
        if not path.is_file() and not path.is_dir():
            continue  # reading a pipe would never end
        try:
            has_work, parts = _fit_of_submission(path, coursework)
        except (UserError, OSError):
            continue  # grading it will say why
        (written if has_work else started).update(parts)
    votes = written or started
    return [part for part in coursework.parts if votes[part] and votes[part] == max(votes.values())]


def _fit_of_submission(path: Path, coursework: Coursework) -> tuple[bool, set[str]]:
    """Return whether a submission has any routine written, and the parts that it fits."""
    if path.is_file() and not is_archive(path):
        outlines = {path: Survey(path.parent, coursework).outline(path)}
    else:
        with opened(path, coursework) as found:
            outlines = {main: found.survey.outline(main) for main in found.survey.mains}
    with_work = [main for main in outlines if outlines[main].written]
    fits = (_fit_of_file(stem_of(main), outlines[main], coursework) for main in with_work or outlines)
    return bool(with_work), set().union(*fits)


def _fit_of_file(name: str, outline: Outline, coursework: Coursework) -> list[str]:
    """Return the parts that one source fits.

    A starter also has the earlier parts' routines, and students carry their work forward. So a source that is
    untouched, or is named for its last part, fits only that one.
    """
    present = [part for part, names in coursework.parts.items() if outline.labels.keys() & names]
    worked_on = [part for part, names in coursework.parts.items() if outline.written.keys() & names]
    if present[-1:] == [name] or not worked_on:
        return present[-1:]
    return [name] if name == worked_on[-1] else worked_on
