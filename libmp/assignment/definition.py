"""The `Assignment`, on which an instructor declares routines, programs and scenarios."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from emu.errors import UserError, did_you_mean, suggestion
from emu.pc.machine import Machine
from emu.x86.registers import LAYOUT
from libmp.assignment.cases import CaseId
from libmp.assignment.errors import AssignmentError, caller_place
from libmp.assignment.guest import Guest, routine_names
from libmp.assignment.lib291 import LIB291
from libmp.assignment.routines import VIDEO_AREAS, Routine
from libmp.assignment.tasks import JudgeMaker, ProgramTask, RoutineTask, Task, listed

SomeTask = TypeVar("SomeTask", bound=Task)
Decorator = Callable[[Callable[..., Any]], Any]

# Those that someone might name a routine. NASM does take a mnemonic as a label.
_NASM_WORDS = """
    abs absolute align at bits byte common cpu default dword extern far float global lock long near org qword rel rep
    section seg segment short strict struc times to wait word wrt
"""


class Assignment:
    """Routines and programs to write, with their points and cases. docs/assignments.md is its manual."""

    def __init__(
        self,
        name: str = "",
        *,
        link: str | Path | Iterable[str | Path] = (),
        parts: Sequence[str] = (),
        framework: type[Guest] = Guest,
    ) -> None:
        """Start an assignment. `name` is that of the student's file, and by default that of this one.

        `link` names the course's own library. The maze also has `parts`, of which one is graded at a time, and a
        `framework`, which describes the larger program that its routines are part of.
        """
        self.place = caller_place()
        if not isinstance(name, str) or Path(name).name != name:
            raise AssignmentError(f'an assignment has a plain name such as "lab2", and this is {name!r}')
        self.name = name.removesuffix(".asm") or Path(self.place.file).stem
        self.parts = tuple(part.lower() for part in parts or [self.name])
        self.part = self.parts[-1]
        self.framework = framework
        self.link = [Path(self.place.file).parent / file for file in ([link] if isinstance(link, str | Path) else link)]
        self.linked_names = _public_names(self.link) if self.link else []
        self.tasks: dict[str, Task] = {}  # of every part
        self.is_frozen = False
        self.file: Path | None = None  # as --assignment named it
        self.origin: Callable[[], Assignment] | None = None  # how another process gets it

    # For the instructor

    def routine(
        self,
        *,
        points: int,
        outputs: str | Iterable[str] = (),
        memory: Mapping[str, Any] | None = None,
        convention: str | None = None,
        far: bool = False,
        scratch: str | Iterable[str] = (),
        calls: str | Iterable[str] = (),
        budget: int | None = None,
        recursive: bool = False,
        forbid: str | Iterable[str] = (),
        part: str | None = None,
    ) -> Decorator:
        """Return a decorator that declares a routine, by a Python function that does the same job."""
        from libmp.assignment.functions import FunctionTask  # the maze has none, and should start quickly
        from libmp.assignment.signature import Signature

        if isinstance(outputs, Set) and len(outputs) > 1:
            raise AssignmentError("`outputs` must be a list, since a set has no order")

        def declare(function: Callable[..., Any]) -> FunctionTask:
            signature = Signature(function, listed(outputs), memory or {}, convention, far, listed(scratch))
            task = FunctionTask(signature, self._part(part))
            task.calls = tuple(map(str, listed(calls)))
            task.change(points=points, budget=budget, recursive=recursive, forbid=forbid)
            return self._add(task)

        return declare

    def program(
        self,
        file: str,
        *,
        points: int,
        match: str = "words",
        budget: int | None = None,
        forbid: str | Iterable[str] = (),
        part: str | None = None,
    ) -> Decorator:
        """Return a decorator that declares a whole program, by a function from its input to its output."""
        from libmp.assignment.output_task import OutputTask

        def declare(function: Callable[..., Any]) -> OutputTask:
            task = OutputTask(function, file, match, self._part(part))
            if any(isinstance(one, OutputTask) and one.file.lower() == file.lower() for one in self.tasks.values()):
                raise AssignmentError(f"{task.name}: another program is in {task.file} already")
            task.change(points=points, budget=budget, forbid=forbid)
            return self._add(task)

        return declare

    def scenario(
        self,
        file: str,
        *,
        points: int,
        budget: int | None = None,
        forbid: str | Iterable[str] = (),
        part: str | None = None,
    ) -> Decorator:
        """Return a decorator that declares a scenario: a function that drives a program and says what must hold."""
        from libmp.assignment.scenarios import ScenarioTask

        def declare(function: Callable[..., Any]) -> ScenarioTask:
            task = ScenarioTask(function, file, self._part(part))
            task.change(points=points, budget=budget, forbid=forbid)
            return self._add(task)

        return declare

    def add(
        self, routine: Routine, *, points: int, judge: JudgeMaker | None = None, part: str | None = None
    ) -> RoutineTask:
        """Declare a routine whose library version works on the machine itself. It needs a Judge of its own."""
        task = RoutineTask(routine, self._part(part), judge)
        task.change(points=points)
        return self._add(task)

    def variant(self, part: str | None = None) -> "Assignment":
        """Return a copy of the assignment, which may be changed and added to."""
        duplicate = copy(self)
        duplicate.place, duplicate.part = caller_place(), self._part(part)
        duplicate.tasks = {name: task.thawed() for name, task in self.tasks.items()}
        duplicate.is_frozen, duplicate.origin = False, None
        return duplicate

    def __getitem__(self, name: str) -> Any:
        if name not in self.tasks:
            raise AssignmentError(f"there is no routine {name}{suggestion(name, self.tasks)}")
        return self.tasks[name]

    def _part(self, part: str | None) -> str:
        if part is not None and part.lower() not in self.parts:
            raise AssignmentError(f"there is no part {part}; the parts are: {', '.join(self.parts)}")
        return (part or self.part).lower()

    def _add(self, task: SomeTask) -> SomeTask:
        """Add a task, after checking that its name can be a label and is free."""
        if self.is_frozen:
            raise AssignmentError("this assignment is finished", hint="add to a copy, as in `lab = MP4.variant()`")
        if not (task.name.isascii() and task.name.isidentifier()):
            raise AssignmentError(f"{task.name} cannot be a label: use letters, digits and underscores")
        taken = [*self.tasks, *self.shared_names]
        if {task.name.lower(), f"lib{task.name.lower()}"}.intersection(map(str.lower, taken)):
            raise AssignmentError(f"the name {task.name} is taken, by another routine or by the library")
        if isinstance(task, RoutineTask):
            if task.name.lower() in (*_NASM_WORDS.split(), *LAYOUT):
                raise AssignmentError(f"{task.name} cannot be a label, as NASM reserves that word")
            for area in task.routine.writes:
                if area not in self.framework.variables and area not in VIDEO_AREAS:
                    raise AssignmentError(f"{task.name} uses {area}, which this assignment does not have")
        if isinstance(task, ProgramTask):  # tasks that share a file spell it in one way
            task.file = next(
                (one.file for one in self.program_tasks if one.file.lower() == task.file.lower()), task.file
            )
        self.tasks[task.name] = task
        return task

    # For Mousetrap

    def finish(self, origin: Callable[[], "Assignment"] | None = None) -> "Assignment":
        """Check the assignment, now that all is declared, and freeze it. `origin` makes it again in another process."""
        if not self.graded:
            raise AssignmentError("the assignment has no routine or program", self.place)
        for task in self.tasks.values():
            task.check()
        for task in self.routine_tasks:
            for name in task.calls:
                if name.lower() not in map(str.lower, self.shared_names):
                    message = f"{task.name}: `calls` names {name}, which is no routine of the assignment or its library"
                    raise AssignmentError(message, task.place, did_you_mean(name, self.shared_names))
                if name.lower() == task.name.lower():
                    raise AssignmentError(f"{task.name}: to ask that it calls itself, use recursive=True", task.place)
        self.origin = origin or self.origin
        self.is_frozen = True
        for task in self.tasks.values():
            task.is_frozen = True
        return self

    def for_part(self, part: str | None) -> "Assignment":
        """Return the same assignment, with another part to be graded."""
        if part is not None and part.lower() not in self.parts:
            raise UserError(f"there is no part {part}; choose from {', '.join(self.parts)}")
        duplicate = copy(self)
        duplicate.part = (part or self.part).lower()
        return duplicate

    def make_cases(self, seed: int) -> None:
        """Make every case, so that a mistake in the assignment shows before anybody is graded."""
        for task in self.graded:
            task.cases_for(seed)

    @property
    def tasks_of_part(self) -> list[Task]:
        return [task for task in self.tasks.values() if task.part == self.part]

    @property
    def graded(self) -> list[Task]:
        """The tasks of this part, without any that the students' copy has no visible case for."""
        return [task for task in self.tasks_of_part if task.groups or task.withheld_points is None]

    @property
    def routine_tasks(self) -> list[RoutineTask]:
        """The tasks on routines, of every part. The library has a version of each."""
        return [task for task in self.tasks.values() if isinstance(task, RoutineTask)]

    @property
    def program_tasks(self) -> list[ProgramTask]:
        return [task for task in self.tasks.values() if isinstance(task, ProgramTask)]

    @property
    def stub_names(self) -> list[str]:
        """The names of all the routines that the library can supply."""
        routines = [task.routine for task in self.routine_tasks]
        names = [routine.name for routine in (*LIB291, *routines, *self.framework.supplied)]
        return [*names, *(routine.library_name for routine in routines)]

    @property
    def shared_names(self) -> list[str]:
        """The names that need neither GLOBAL nor EXTERN."""
        return [*self.stub_names, *self.linked_names, *self.framework.variables, *self.framework.main]

    def attach(self, machine: Machine) -> Guest:
        """Give the library to a program that was linked with it, or with LIB291 alone."""
        routines = [task.routine for task in self.routine_tasks]
        if all(machine.program.source_map.find(routine.library_name) for routine in routines):
            return machine.plug(self.framework(machine, routines))
        return machine.plug(Guest(machine, []))

    def case_id(self, text: str) -> CaseId:
        """Read the ID of one of its cases, as a user has typed it."""
        match = re.fullmatch(r"(\w+)-([0-9]{1,9})(?:@(-?[0-9]{1,30}))?", text.strip())
        if not match:
            example = f"{self.graded[0].name}-2"
            raise UserError(f"`{text}` is not a case ID; `mousetrap grade` prints ones such as {example}")
        name, number, seed = routine_names([match[1]], list(self.tasks))[0], int(match[2]), int(match[3] or 0)
        count = len(self.tasks[name].cases_for(seed))
        if not 1 <= number <= count:
            raise UserError(f"{name} has cases 1 to {count}")
        return CaseId(name, number, seed)

    def __copy__(self) -> "Assignment":
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as a way to load it afresh, for the grader's processes where there is no `fork`."""
        if not self.origin:
            raise UserError("on this system, an assignment must be given by the name of its file")
        return _reopened, (self.origin, self.part)


def _public_names(paths: Sequence[Path]) -> list[str]:
    """Return the names that the course's own library defines. A bad file is the assignment's mistake."""
    from libmp.assignment.link import course_modules

    try:
        return [name for module in course_modules(paths) for name in module.publics]
    except UserError as error:
        raise AssignmentError(f"`link` names a file that cannot be used:\n{error}") from None


def _reopened(origin: Callable[[], Assignment], part: str) -> Assignment:
    return origin().for_part(part)
