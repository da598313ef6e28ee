"""Finds statements through which the students' copy might give hidden cases away.

Visible and hidden cases may both need one statement, such as a list of words. That is safe only if the visible cases
use all of it. Otherwise the rest would be there for students to read.
"""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from libmp.assignment.definition import Assignment
from libmp.assignment.tasks import Task
from libmp.publishing.dataflow import Step, with_their_needs

_CHOICES = (ast.If, ast.IfExp, ast.Match, ast.BoolOp, ast.Subscript, ast.Try)
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_TAKING_ALL = ("choice", "choices", "sample", "cases", "random_cases", "made_cases")


def doubtful_steps(kept: set[Step], hidden: list[Step]) -> Iterator[Step]:
    """Yield those of the `kept` steps that may hold something for the hidden cases alone."""
    secret = with_their_needs(hidden) - kept
    of_routines = with_their_needs(step for step in kept if step.declares)
    generators = _generators(step for step in kept if step.shows) - _called(secret)
    rebound = _bound_again(kept)
    suspects = list({need for step in secret for need in step.needs if need in kept and not need.declares})
    for step in suspects:  # it grows
        # What a routine's function calls is no secret, and nor is a generator that both sides draw from alike.
        is_code = isinstance(step.node, ast.FunctionDef | ast.ClassDef)
        if is_code and step not in rebound and (step in of_routines or generators.issuperset(step.bound)):
            continue
        if step in rebound or not _is_harmless(step, kept, step in of_routines):
            yield step
        suspects += [need for need in step.needs if not need.declares and need not in suspects]


def _calls(steps: Iterable[Step]) -> Iterator[ast.Call]:
    return (node for step in steps for node in ast.walk(step.node) if isinstance(node, ast.Call))


def _generators(steps: Iterable[Step]) -> set[str]:
    """Return the names that are passed as they are to `random_cases`."""
    makers = (call for call in _calls(steps) if ast.unparse(call.func).endswith((".random_cases", ".made_cases")))
    return {ast.unparse(value) for call in makers for value in (*call.args, *(named.value for named in call.keywords))}


def _called(steps: set[Step]) -> set[str]:
    """Return the names that these steps use in any other way than by passing them to `random_cases`."""
    names = [node.id for step in steps for node in ast.walk(step.node) if isinstance(node, ast.Name)]
    return {name for name in names if names.count(name) > sum(name in _generators([step]) for step in steps)}


def _bound_again(kept: set[Step]) -> set[Step]:
    """Return the steps that set or change a name which another step also sets or changes.

    Such a value may have been added to after the visible cases used it.
    """
    own = [step for step in kept if not isinstance(step.node, ast.Import | ast.ImportFrom)]
    names = [name for step in own for name in (*step.bound, *step.changed)]
    return {step for step in own if any(names.count(name) > 1 for name in (*step.bound, *step.changed))}


def _is_harmless(step: Step, kept: set[Step], is_of_routines: bool) -> bool:
    """Return whether a step that both sides need can hold nothing for the hidden cases alone."""
    node = step.node
    if isinstance(node, ast.Import | ast.ImportFrom):
        return True
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.FunctionDef) or len(step.bound) != 1:
        return False
    [(name, value)] = step.bound.items()
    if isinstance(value, int | float | Task | Assignment) or (is_of_routines and isinstance(value, str | bytes)):
        return True
    if isinstance(value, Path):  # the files that are read through it are compared later
        return not _may_choose(node)
    if callable(value) and _may_choose(node):
        return False
    # Copying it into another variable is no use of it, since only a part of that may be used.
    users = (user for user in kept if step in user.needs and (user.shows or isinstance(user.node, ast.FunctionDef)))
    uses = (use.func if isinstance(use, ast.Call) else use for user in users for use in _used_whole(user.node))
    return any(isinstance(use, ast.Name) and use.id == name for use in uses)


def _may_choose(function: ast.stmt) -> bool:
    """Return whether a function has a branch or a table. If not, any call of it uses all of it."""
    whole = _used_whole(function)
    return any(
        isinstance(node, _CHOICES) or (isinstance(node, _COLLECTIONS) and node not in whole)
        for node in ast.walk(function)
    )


def _used_whole(statement: ast.stmt) -> list[ast.expr | None]:
    """Return the expressions of which a statement uses all.

    Examples are `cases(*EDGES)`, `{"si": TEXT}`, `random.choice(LETTERS)`, `x in VOWELS` and `return case(1, 2)`.
    """
    found: list[ast.expr | None] = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Dict):
            found += node.values
        elif isinstance(node, ast.Compare):
            found += node.comparators
        elif isinstance(node, ast.Return):
            found.append(node.value)
        elif isinstance(node, ast.Lambda):
            found.append(node.body)
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            found.append(node.elt)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _TAKING_ALL:
            found += [value.value if isinstance(value, ast.Starred) else value for value in node.args]
    return found
