"""Chooses which of a submission's sources to grade for each routine and program.

A task is graded in the best source that has it. If none has it, a source that no task has claimed may stand in.
Where another reading is as plausible, the choice carries a doubt. If the task then fails, a person is asked to look.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from libmp.submissions.files import has_source_name, is_backup, question_number, stem_of
from libmp.submissions.outlines import MAX_SOURCES, Survey


@dataclass
class Choice:
    """What to grade. A task is named by its routine, or by its program's file."""

    graded: dict[str, Path] = field(default_factory=dict)  # by task
    labels: dict[str, str] = field(default_factory=dict)  # by routine, where the student has given it another
    spare: list[Path] = field(default_factory=list)  # linked only if they define something that the others need
    models: list[Path] = field(default_factory=list)  # copies of the model's files
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # by task


class _Rank(NamedTuple):
    """How likely a source is to hold the routines. The lowest is best, and content comes before names."""

    is_untouched: bool
    set_aside: tuple[bool, bool]  # whether it is a .txt file, and whether it is a backup
    unwritten: int
    depth: int
    lacks_the_parts_name: bool
    lacks_a_course_name: bool


def check_sources(survey: Survey) -> None:
    """Refuse a submission that has no source, or too many."""
    if not survey.sources:
        raise UserError("it holds no .asm file", survey.folder)
    if len(survey.sources) > MAX_SOURCES:
        advice = "if this is a whole class, unzip it and grade the folder"
        raise UserError(f"it holds more than {MAX_SOURCES} sources; {advice}", survey.folder)


def choose_routines(survey: Survey, part: str, names: Sequence[str]) -> Choice:
    """Choose the source of each of these routines. One that nobody has written is looked for in the best source."""
    ranks = {path: _rank(survey, path, part) for path in survey.mains}
    mains = sorted(ranks, key=ranks.__getitem__)
    holders = [path for path in mains if survey.outline(path).labels.keys() & names]
    others = [path for path in mains if path not in holders and not survey.coursework.program_in(path)]
    choice = Choice()
    if len(survey.sources) > 1:
        choice.models = list(dict.fromkeys(model for path in survey.sources for model in survey.models(path)))
        others = [path for path in others if not survey.models(path)]
    _refuse_rivals(survey, holders, ranks, names)

    missing = []
    for name in names:
        if having := [path for path in holders if name in survey.outline(path).labels]:
            _choose_among(survey, part, name, {path: ranks[path] for path in having}, choice)
        else:
            missing.append(name)
    if not survey.coursework.model_files:  # the game around the maze's routines has others, which are not candidates
        _take_other_routines(survey, part, missing, [*holders, *others], choice)
    for name, label in choice.labels.items():
        note = f"There is no label {name}, so `{label}` in {choice.graded[name]} was graded as {name}."
        choice.notes.append(note)
        choice.doubts[name] = f"{name} does not pass. {note}"

    # Even a source with no such label in sight may define it, through a macro.
    fallbacks = [path for path in others if not choice.models or stem_of(path) == part]
    if best := next(iter([*holders, *choice.graded.values(), *fallbacks]), None):
        choice.graded = {name: choice.graded.get(name, best) for name in names}
    for path in (path for path in (*holders, *others) if path not in choice.graded.values()):
        shared = [name for name in names if name in survey.outline(path).labels]
        if used := [choice.graded[name] for name in shared if name in survey.outline(choice.graded[name]).labels]:
            choice.notes.append(f"Graded {used[0]}, and passed over {path}.")
        else:
            choice.spare.append(path)
    return choice


def _rank(survey: Survey, path: Path, part: str) -> _Rank:
    parts = survey.coursework.parts
    unwritten = len(set(parts[part]).difference(survey.outline(path).written))
    set_aside = not has_source_name(path), _is_backup(survey, path)
    name = stem_of(path)
    return _Rank(unwritten == len(parts[part]), set_aside, unwritten, len(path.parts), name != part, name not in parts)


def _choose_among(survey: Survey, part: str, name: str, ranks: dict[Path, _Rank], choice: Choice) -> None:
    """Choose among the sources that have a routine, which come best first.

    A backup is not used in place of a stub in a better file, but it does raise a doubt.
    """
    graded = next(iter(ranks))
    writers = [path for path in ranks if name in survey.outline(path).written]
    if usable := [path for path in writers if ranks[path].set_aside == ranks[graded].set_aside]:
        named = (path for path in usable if name in survey.tasks_named_by(path, survey.coursework.parts[part]))
        graded = choice.graded[name] = next(named, usable[0])
        if (label := survey.outline(graded).labels[name]).lower() != name.lower():
            choice.labels[name] = label
        writers = [path for path in usable if stem_of(path) == part or ranks[path].lacks_a_course_name]
    _doubt_if_another(survey, name, graded, writers, choice)


def _refuse_rivals(survey: Survey, holders: list[Path], ranks: dict[Path, _Rank], names: Sequence[str]) -> None:
    """Refuse files that have the same routines, when nothing tells which is meant. They may be two students'."""

    def is_rival(best: Path, other: Path) -> bool:
        first, second = survey.outline(best), survey.outline(other)
        questions = {question_number(path.relative_to(survey.folder)) for path in (best, other)}
        if first.code == second.code or (len(questions) == 2 and None not in questions):
            return False
        if best.parent == other.parent and first.written.keys() != second.written.keys():
            return False  # the one with more in it is the later
        is_tie = ranks[best]._replace(unwritten=0) == ranks[other]._replace(unwritten=0)
        return is_tie and any(name in first.written and name in second.written for name in names)

    if rivals := [other for other in holders[1:] if is_rival(holders[0], other)]:
        files = ", ".join(str(path.relative_to(survey.folder)) for path in (holders[0], *rivals))
        raise UserError(f"several files have the routines ({files}); keep one", survey.folder)


def _take_other_routines(survey: Survey, part: str, missing: list[str], sources: list[Path], choice: Choice) -> None:
    """Let a file's only routine stand in for one that is missing. A routine that is one of several raises a doubt."""
    sources = [path for path in sources if not _is_backup(survey, path)]
    offers = [path for path in sources if survey.outline(path).only_routine]
    for name in missing:
        if found := _stand_ins(survey, name, missing, survey.coursework.parts[part], offers):
            choice.graded[name], choice.labels[name] = found[0], survey.outline(found[0]).only_routine
    for path in sources:
        if unused := [label for label in survey.outline(path).other_routines if label not in choice.labels.values()]:
            choice.doubts |= {name: f"There is no {name}, but `{unused[0]}` in {path} may be it." for name in missing}


def linkable_groups(survey: Survey, paths: Sequence[Path]) -> list[list[Path]]:
    """Group sources into as few programs as they can make. Two cannot share a start or a routine, nor be a .com."""

    def go_together(one: Path, other: Path) -> bool:
        first, second = survey.outline(one), survey.outline(other)
        is_whole = first.is_com or second.is_com or (first.has_start and second.has_start)
        return not is_whole and first.labels.keys().isdisjoint(second.labels)

    groups: list[list[Path]] = []
    for path in paths:
        if group := next((one for one in groups if all(go_together(path, other) for other in one)), None):
            group.append(path)
        else:
            groups.append([path])
    return groups


def choose_program(survey: Survey, file: str) -> Choice:
    """Choose the source of a whole program by its name or, if no file of that name has work in it, by what is left."""
    coursework = survey.coursework
    choice = Choice(spare=[path for path in survey.mains if not survey.outline(path).is_program])
    candidates = [path for path in survey.sources if coursework.program_in(path) == file]
    done = {coursework.program_in(path) for path in survey.sources if not survey.outline(path).is_empty}
    if file not in done:
        missing, offers = [one for one in coursework.programs if one not in done], _misnamed_programs(survey)
        candidates += _stand_ins(survey, file, missing, coursework.tasks, offers)
        for path in offers:
            if path not in candidates and set(missing).isdisjoint(survey.tasks_named_by(path, coursework.tasks)):
                choice.doubts.setdefault(file, f"There is no {file}, but {path} may be it.")
    if not candidates:
        return choice

    def set_aside(path: Path) -> tuple[bool, bool]:
        return survey.outline(path).is_empty, _is_backup(survey, path)

    candidates.sort(key=lambda path: (len(stem_of(path)), stem_of(path)), reverse=True)  # sum-1.asm is after sum.asm
    best, *others = sorted(candidates, key=lambda path: (set_aside(path), len(path.parts)))
    choice.graded[file] = best
    if not coursework.program_in(best) and len(survey.sources) > 1:
        choice.notes.append(f"Graded {best} as {file}.")
    choice.notes += [f"Graded {best}, and passed over {other}." for other in others]
    _doubt_if_another(survey, file, best, [other for other in others if not any(set_aside(other))], choice)
    return choice


def _misnamed_programs(survey: Survey) -> list[Path]:
    """Return the programs with work in them that neither a name nor a routine ties to anything that was asked for."""
    coursework = survey.coursework
    mains = [path for path in survey.mains if not coursework.program_in(path)]
    if coursework.routines:
        mains = [path for path in mains if not survey.outline(path).labels and stem_of(path) not in coursework.parts]
    elif len(survey.mains) == 1:
        return mains
    mains = [path for path in mains if not survey.outline(path).is_empty]
    return [path for path in mains if survey.outline(path).is_program and not survey.models(path)]


def _stand_ins(survey: Survey, task: str, missing: list[str], tasks: Sequence[str], offers: list[Path]) -> list[Path]:
    """Return the offered sources that may stand in for a missing task.

    They are those that are named for it. If it is the only task that none is named for, they are all that are left.
    """
    named = {path: set(missing).intersection(survey.tasks_named_by(path, tasks)) for path in offers}
    if set(missing).difference(*named.values()) == {task}:
        return [path for path in offers if not named[path]]
    return [path for path in offers if task in named[path]]


def _doubt_if_another(survey: Survey, task: str, graded: Path, others: list[Path], choice: Choice) -> None:
    """Note a doubt if one of the other sources for a task is more than a copy of the one that is graded."""
    if different := [path for path in others if survey.outline(path).code != survey.outline(graded).code]:
        choice.doubts[task] = f"Graded {graded}, but {different[0]} may be the one meant."


def _is_backup(survey: Survey, path: Path) -> bool:
    return is_backup(path.relative_to(survey.folder))


def work_in(survey: Survey, routines: set[str]) -> set[str]:
    """Return the routines and programs that a folder has work on, and the files that might stand in for one."""
    coursework, work = survey.coursework, set[str]()
    for path in survey.sources:
        outline = survey.outline(path)
        work |= routines.intersection(outline.written)
        if (program := coursework.program_in(path)) and not outline.is_empty:
            work.add(program)
        if routines and outline.only_routine and not coursework.model_files:
            work.add(path.name)
    return work | {path.name for path in _misnamed_programs(survey) if coursework.programs}
