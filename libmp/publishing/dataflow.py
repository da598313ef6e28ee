"""Runs an assignment's file one statement at a time, to learn what each does and which others it needs."""

import __future__

import ast
import symtable
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from libmp.assignment.definition import Assignment
from libmp.assignment.errors import Place, instructors_code

_COMPREHENSIONS = ("listcomp", "setcomp", "dictcomp", "genexpr")


@dataclass(eq=False)
class Step:
    """A statement at the top level of the file."""

    node: ast.stmt
    bound: dict[str, Any]  # the names that it gave a value
    changed: set[str]  # the lists and the like that it changed in place
    declares: bool  # an assignment, a routine, a limit or a judge
    shows: bool  # it adds visible cases
    hides: bool  # it adds hidden ones
    needs: list["Step"] = field(default_factory=list)


class _State(NamedTuple):
    """What the file has made so far. Comparing it before and after a statement shows what that did."""

    values: dict[str, Any]
    contents: dict[str, str]
    declared: list[object]
    shown: int
    hidden: int


def steps_of(tree: ast.Module, path: Path) -> list[Step]:
    """Run a file, and return a step for each of its statements."""
    module, steps = ModuleType("assignment"), []
    module.__file__ = str(path)
    names = vars(module)
    sys.modules[module.__name__] = module  # as `runpy` has it, since a dataclass looks there
    try:
        before = _state(names)
        for node in tree.body:
            flags = __future__.annotations.compiler_flag if names.get("annotations") is __future__.annotations else 0
            with instructors_code(Place(str(path), node.lineno)):
                exec(compile(ast.Module([node], []), path, "exec", flags), names)
            after = _state(names)
            steps.append(_step(node, before, after))
            before = after
    finally:
        del sys.modules[module.__name__]
    for index, step in enumerate(steps):
        step.needs = list(_needs(step, steps[:index], steps[index + 1 :]))
    return steps


def with_their_needs(steps: Iterable[Step]) -> set[Step]:
    """Return these steps, and all that they need directly or not."""
    found = list(steps)
    seen = set(found)
    for step in found:  # it grows
        found += [need for need in step.needs if need not in seen]
        seen.update(step.needs)
    return seen


def _state(names: dict[str, Any]) -> _State:
    values = {name: value for name, value in names.items() if not name.startswith("__")}
    contents = {name: repr(value) for name, value in values.items() if isinstance(value, list | dict | set | bytearray)}
    labs = list(dict.fromkeys(value for value in values.values() if isinstance(value, Assignment)))
    tasks = [task for lab in labs for task in lab.tasks.values()]
    limits = [(task.points, task.budget, task.forbidden, task.recursive) for task in tasks]
    judges = [task.make_judge for lab in labs for task in lab.routine_tasks]
    hidden = [group.hidden for task in tasks for group in task.groups]
    return _State(values, contents, [*labs, *limits, *judges], hidden.count(False), hidden.count(True))


def _step(node: ast.stmt, before: _State, after: _State) -> Step:
    """Return a statement's step, from the states before and after it ran."""
    absent = object()
    bound = {name: value for name, value in after.values.items() if before.values.get(name, absent) is not value}
    changed = {name for name, text in after.contents.items() if name not in bound and before.contents[name] != text}
    declares, shows, hides = after.declared != before.declared, after.shown > before.shown, after.hidden > before.hidden
    return Step(node, bound, changed, declares, shows, hides)


def _needs(step: Step, earlier: list[Step], later: list[Step]) -> Iterator[Step]:
    """Yield the steps that make or change the names that this one reads.

    A function looks its names up when it is called, so it may need later statements too.
    """
    at_once, when_called = _names_read(step.node)
    for name in at_once | when_called:
        for other in reversed(earlier):
            if name in other.bound or name in other.changed:
                yield other
            if name in other.bound:
                break
    yield from (other for other in later if when_called.intersection([*other.bound, *other.changed]))


def _names_read(node: ast.stmt) -> tuple[set[str], set[str]]:
    """Return the global names that a statement reads at once, and those that its functions read when called."""
    top = symtable.symtable(ast.unparse(node), "", "exec")
    at_once = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_referenced()}
    at_once |= {name for part in ast.walk(node) if isinstance(part, ast.AugAssign) for name in _names_in(part.target)}
    when_called: set[str] = set()
    scopes = [(scope, False) for scope in top.get_children()]
    for scope, is_deferred in scopes:  # it grows
        is_deferred = is_deferred or scope.get_name() not in _COMPREHENSIONS
        (when_called if is_deferred else at_once).update(
            symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()
        )
        scopes += [(child, is_deferred) for child in scope.get_children()]
    if isinstance(node, ast.For):
        at_once -= _names_in(node.target)
    elif isinstance(node, ast.With):
        at_once -= {name for item in node.items if item.optional_vars for name in _names_in(item.optional_vars)}
    return at_once, when_called


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
