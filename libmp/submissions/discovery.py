"""Tells a class from one student's folder, and lists the submissions in a class.

A student does each task once, so a folder is a class if two authors in it have done the same task. An entry's author
is whatever its name says besides the work: that of `ann_q1.asm` is "ann", while `Q1.asm` and `mp4.asm` name none.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from math import inf
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.syntax.lexer import Dialect
from libmp.submissions.archives import opened
from libmp.submissions.files import (
    entries_of,
    files_under,
    has_name_of_work,
    is_archive,
    is_backup,
    question_number,
    stem_of,
    task_number,
    without_question,
)
from libmp.submissions.outlines import Coursework, Outline, Survey

_FEW, _MANY = 3, 10  # files beside a student's work that nobody asked for
_VERSION = re.compile(r"v?\d{1,2}|new|final")  # as in mp4v2.asm and `mp4 (1).asm`
_SUPPORT_SUFFIXES = (".dta", ".inc", ".def", ".mac")


class Submission(NamedTuple):
    """What one student handed in: a source, a folder or an archive."""

    name: str
    path: Path
    class_folder: Path | None = None  # if it is one of a class
    dialect: Dialect | None = None  # by default, told from each file


class Found(NamedTuple):
    """The submissions in a path, and the other files in it."""

    submissions: list[Submission]
    strays: list[Path]  # not graded, though each might be somebody's


class _Work(NamedTuple):
    """One source, and what it shows of who did which task."""

    author: str  # "" if its name tells only of the work
    task: str  # "" if it cannot be told
    outline: Outline
    is_in_own_folder: bool = False  # as ann/lab5.asm is
    is_in_own_zip: bool = False


def discover(path: Path, coursework: Coursework, was_zipped: bool = False) -> Found:
    """Return the submissions in a path: each entry if it is a class's folder, and otherwise the path itself."""
    alone = [Submission(str(path), path)]
    if not path.is_dir():
        return Found(alone, [])
    survey = Survey(path, coursework)
    entries = [entry for entry in entries_of(path) if not _is_maze_folder(entry)]
    members = [entry for entry in entries if entry.is_dir() or is_archive(entry) or survey.is_source(entry)]
    try:
        is_class = _is_class(survey, members, was_zipped)
    except OSError:
        is_class = True  # then only the folder that cannot be read goes without a grade
    if is_class:
        submissions = [Submission(entry.name, entry, path) for entry in members]
        return Found(submissions or alone, [entry for entry in entries if entry not in members])
    others = [entry for entry in entries if entry not in members and entry.suffix.lower() not in _SUPPORT_SUFFIXES]
    may_be_classmates = len(others) > _FEW or any(_author(source, coursework) for source in members if source.is_file())
    return Found(alone, others if may_be_classmates else [])


def _is_class(survey: Survey, members: Sequence[Path], was_zipped: bool) -> bool:
    """Return whether a folder holds several students' work. One that came as a zip is likelier to be one student's."""
    coursework = survey.coursework
    if not was_zipped and all(member.is_dir() or is_archive(member) for member in members):
        # Each is a student's, unless they are one student's questions.
        authors = [_author(member, coursework) for member in members if question_number(Path(member.name))]
        if len(set(authors)) != 1 or 2 * len(authors) < len(members):
            return True
    known: list[_Work] = []
    unknown: list[_Work] = []  # sources that bear a name, but whose task cannot be told
    for work in _works(survey):
        if work.is_in_own_folder and work.task and not was_zipped:
            return True
        is_begun = work.outline.written or work.task in coursework.programs
        if was_zipped and work.task and not (work.author and is_begun):
            work = _Work("", work.task, Outline())  # which is nobody's rival
        if any(_are_by_two_students(work, other) for other in known):
            return True
        if work.task or work.outline.is_model:
            known.append(work)
        elif work.author:
            unknown.append(work)
    # Work that came in a zip of its own does not show that the loose files beside it are only its scraps.
    zips = [work for work in known if work.is_in_own_zip and work.author and not was_zipped]
    begun = [work for work in zips if work.outline.written or not (work.outline.labels or work.outline.is_empty)]
    return bool(unknown) and _are_too_many(unknown + begun, len(known) > len(begun), coursework, was_zipped)


def _are_too_many(unknown: list[_Work], has_known: bool, coursework: Coursework, was_zipped: bool) -> bool:
    """Return whether the sources whose task cannot be told are too many to be one student's."""
    packed = {work.author for work in unknown if work.is_in_own_zip or (work.is_in_own_folder and not was_zipped)}
    if len(coursework.tasks) > 1:
        limit = inf if was_zipped and has_known else _MANY
    elif was_zipped and (has_known or coursework.routines):
        limit = _MANY
    else:
        limit = _FEW if has_known else 1  # each of them could be the one task
    return len(packed) > 1 or len({work.author for work in unknown}) > limit


def _are_by_two_students(one: _Work, other: _Work) -> bool:
    """Return whether two sources must be by different people.

    A student may copy a routine from one question into the next, so sharing one counts only if its code differs.
    """
    if one.author == other.author:
        return False
    first, second = one.outline, other.outline
    if not (one.author and other.author):  # a file under the course's own name may be the starter or the model
        return one.task == other.task and bool(first.written and second.written)
    if first.is_model or second.is_model:
        return bool(first.labels or second.labels)
    differs = any(first.written[name] != second.written[name] for name in first.written.keys() & second.written)
    return one.task == other.task or differs


def _works(survey: Survey) -> Iterator[_Work]:
    """Yield each source in a folder and its zips, except for backups and the files that a program includes."""
    coursework = survey.coursework
    # A bare %include does not hide a file, or one student could make a classmate's vanish.
    programs = (path for path in survey.sources if survey.outline(path).is_program or not _author(path, coursework))
    parts = set(chain.from_iterable(map(survey.includes_of, programs)))
    has_original = any(path.parent == survey.folder and not _author(path, coursework) for path in survey.sources)
    for path in chain(survey.sources, filter(is_archive, files_under(survey.folder))):
        entry, *below = map(Path, path.relative_to(survey.folder).parts)
        if is_backup(entry) or path in parts:
            continue
        author = _author(entry, coursework)
        if is_archive(path):
            yield from (_Work(author, *found, is_in_own_zip=True) for found in _tasks_in_zip(survey, path))
        elif below:
            is_in_own_folder = bool(author) and not question_number(entry)
            yield _Work(author, _task_of(survey, path), survey.outline(path), is_in_own_folder)
        else:
            # Beside lab5.asm, lab5_2.asm is a version of it. Otherwise the number may be a student's.
            is_version = has_original and entry.name[0].isalpha() and _VERSION.fullmatch(author)
            yield _Work("" if is_version else author, _task_of(survey, path), survey.outline(path))


def _tasks_in_zip(outside: Survey, path: Path) -> list[tuple[str, Outline]]:
    """Return the task and outline of each program in a zip, or none if it is only a copy of the files beside it."""
    try:
        with opened(path, outside.coursework) as found:
            inside = found.survey
            mains = [] if outside.has_all_of(inside) else inside.mains
            return [(_task_of(inside, main), inside.outline(main)) for main in mains]
    except UserError:
        return [("", Outline())]


def _task_of(survey: Survey, path: Path) -> str:
    """Return the task or part that a source is for, or "" if neither its labels nor its name tell."""
    coursework, outline, name = survey.coursework, survey.outline(path), Path(path.name)
    if routines := [routine for routine in coursework.routines if routine in outline.labels]:
        return routines[-1]  # the earlier ones may have been copied in
    if coursework.parts.get(stem_of(name)) and not (outline.is_model or coursework.program_in(name)):
        return stem_of(name)
    if task_number(name) and not question_number(name):  # 2.asm may be the second student's
        return coursework.program_in(name) or ""
    return next(iter(survey.tasks_named_by(path, coursework.tasks)), "")


def _author(entry: Path, coursework: Coursework) -> str:
    """Return the letters and digits of an entry's name, without its question and the names of parts and programs."""
    if is_backup(Path(entry.name)) or coursework.program_in(entry):
        return ""
    name = without_question(stem_of(entry) if has_name_of_work(entry) else entry.name.lower())
    for work in (*coursework.parts, *(Path(program).stem for program in coursework.programs)):
        name = name.replace(without_question(work.lower()), "")
    return name


def _is_maze_folder(path: Path) -> bool:
    """Return whether this is the folder of mazes that `init` makes."""
    return path.name.lower() == "mazes" and path.is_dir() and not any(map(has_name_of_work, files_under(path)))
