"""Writes the students' copy of an assignment's file.

It is made of only those statements that the routines and the visible cases need, without comments. Where one of
them also serves hidden cases and might give them away, the assignment is refused.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError, Place
from libmp.publishing.dataflow import Step, steps_of, with_their_needs
from libmp.publishing.leaks import doubtful_steps

_HEADER = '"""The students\' copy, written by `mousetrap publish`. Name it with --assignment."""'
_SETTINGS = ("from __future__ ", "sys.setrecursionlimit(", "random.seed(")  # needed, though nothing names them


def students_copy(tree: ast.Module, assignment: Assignment, path: Path) -> str:
    """Return the source of the copy, or raise AssignmentError if the hidden cases cannot be taken out."""
    steps = steps_of(tree, path)
    hidden = [step for step in steps if step.hides]
    settings = [step for step in steps if ast.unparse(step.node).startswith(_SETTINGS)]
    kept = with_their_needs([*settings, *(step for step in steps if step.declares or step.shows)])
    for step in hidden:
        if step in kept:
            message = "this makes hidden cases together with something that students need"
            hint = "give the hidden cases a statement of their own, outside any loop or function that does more"
            raise AssignmentError(message, Place(str(path), step.node.lineno), hint)
    if doubtful := list(doubtful_steps(kept, hidden)):
        step = min(doubtful, key=steps.index)
        subject = ", ".join([*step.bound, *step.changed]) or "this"
        message = f"hidden cases use {subject}, and so does the students' copy, where it might give them away"
        hint = "give the hidden cases data and functions of their own, under other names"
        raise AssignmentError(message, Place(str(path), step.node.lineno), hint)
    of_routines = with_their_needs(step for step in kept if step.declares)
    for step in kept - of_routines:
        _drop_docstring(step.node)
    statements = [ast.unparse(step.node) for step in steps if step in kept]
    return "\n\n".join([_HEADER, *statements, *_withheld(assignment, steps)]) + "\n"


def _withheld(assignment: Assignment, steps: list[Step]) -> Iterator[str]:
    """Yield a statement for each task with hidden cases, which tells the copy how many points it leaves out."""
    labs = [name for step in steps if step.declares for name, value in step.bound.items() if _is_own_lab(value)]
    for task in assignment.tasks.values():
        if hidden := [group for group in task.groups if group.hidden]:
            yield f"{labs[-1]}[{task.name!r}].withhold(points={sum(group.points or 0 for group in hidden)})"


def _is_own_lab(value: object) -> bool:
    return isinstance(value, Assignment) and not value.is_frozen


def _drop_docstring(node: ast.stmt) -> None:
    if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
        node.body = node.body[1:] or [ast.Pass()]
