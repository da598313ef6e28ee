"""The tasks that earn points, each with its groups of cases and its rules."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from pathlib import PurePath
from random import Random
from typing import Any, NamedTuple, Self

from emu.errors import UserError, did_you_mean
from emu.pc.dos.psp import MAX_COMMAND_LINE
from libmp.assignment.cases import Case, CaseMaker, Group, Rng, SeriesMaker, seeded
from libmp.assignment.errors import AssignmentError, caller_place, instructors_code, place_of
from libmp.assignment.guest import Guest
from libmp.assignment.judges import Judge
from libmp.assignment.routines import Routine

MAX_CASES = 10_000  # in one group
_TEXT_ROOM = 256

JudgeMaker = Callable[[Guest, Routine], Judge]


def listed(names: str | Iterable[str]) -> list[str]:
    """Return names as a list, since one may be given without a list around it."""
    return [names] if isinstance(names, str) else list(names)


def purpose_of(function: Callable[..., Any]) -> str:
    """Return a function's docstring on one line."""
    return " ".join((function.__doc__ or "").split())


class Task:
    """A routine, a program or a scenario that earns points."""

    def __init__(self, name: str, purpose: str, part: str) -> None:
        self.name, self.purpose, self.part = name, purpose, part
        self.place = caller_place()
        self.points = 0
        self.budget: int | None = None
        self.forbidden: tuple[str, ...] = ()
        self.recursive = False
        self.groups: list[Group] = []
        self.withheld_points: int | None = None  # in the students' copy, if it had hidden cases
        self.is_frozen = False
        self._cases_by_seed: dict[int, list[Case]] = {}

    # For the instructor

    def cases(self, *inputs: Any, points: int | None = None, hint: str = "", hidden: bool = False) -> None:
        """Add a group of cases, each a dict of the parameters."""
        if not inputs:
            raise self._error("`cases` needs at least one case")
        self.made_cases(lambda rng: [self._case(one, rng) for one in inputs], points=points, hint=hint, hidden=hidden)

    def random_cases(
        self,
        count: int,
        make: Callable[[Random], Any],
        *,
        points: int | None = None,
        hint: str = "",
        hidden: bool = False,
    ) -> None:
        """Add a group of `count` cases. `make` is given a `random.Random` that depends on the grader's seed."""
        if not isinstance(count, int) or not 0 < count <= MAX_CASES or not callable(make):
            raise self._error(f"`random_cases` takes a count from 1 to {MAX_CASES:,}, and a function that makes a case")

        def make_all(rng: Rng) -> list[Case]:
            return [self._case(make(rng.random), rng) for _ in range(count)]

        self.made_cases(make_all, points=points, hint=hint, hidden=hidden)

    def made_cases(
        self,
        make: CaseMaker,
        series: SeriesMaker | None = None,
        *,
        points: int | None = None,
        hint: str = "",
        hidden: bool = False,
    ) -> None:
        """Add a group from functions that yield Case values, for a judge of the assignment's own."""
        self._check_open()
        if points is not None:
            self._check_number("points", points, 0)
        self.groups.append(Group(make, series, points, str(hint or ""), bool(hidden), caller_place()))

    def change(
        self,
        *,
        points: int | None = None,
        budget: int | None = None,
        recursive: bool | None = None,
        forbid: str | Iterable[str] | None = None,
    ) -> None:
        """Change the points or the rules, as a variant of an assignment does."""
        self._check_open()
        if points is not None:
            self.points, self.place = self._check_number("points", points, 0), caller_place()
        if budget is not None:
            self.budget = self._check_number("budget", budget, 1)
        if recursive is not None:
            self.recursive = bool(recursive)
        if forbid:
            self.forbidden = tuple(map(self._check_mnemonic, listed(forbid)))

    def withhold(self, *, points: int) -> None:
        """Take away the points of hidden groups. `publish` writes this call in their place."""
        self._check_open()
        self.withheld_points = self._check_number("points", points, 0)
        self.points -= points

    def _error(self, message: str, hint: str = "") -> AssignmentError:
        return AssignmentError(f"{self.name}: {message}", hint=hint)

    def _check_open(self) -> None:
        if self.is_frozen:
            raise self._error("its assignment is finished", "change a copy, as in `lab = MP4.variant()`")

    def _check_number(self, title: str, value: object, least: int) -> int:
        if not isinstance(value, int) or isinstance(value, bool) or value < least:
            raise self._error(f"{title} must be a whole number, {least} or more, and is {value!r}")
        return value

    def _check_mnemonic(self, name: str) -> str:
        from libmp.assignment.forbidden import known_mnemonics

        if str(name).lower() not in known_mnemonics():
            raise self._error(
                f"`forbid` names {name}, which is no instruction", did_you_mean(str(name), known_mnemonics())
            )
        return name.lower()

    # For the assignment

    def thawed(self) -> Self:
        """Return a copy that may be changed, for a variant of a finished assignment."""
        duplicate = copy(self)
        duplicate.groups, duplicate._cases_by_seed, duplicate.is_frozen = list(self.groups), {}, False
        return duplicate

    def check(self) -> None:
        """Raise AssignmentError if the task is incomplete, once all of it is declared."""
        if not self.groups and self.withheld_points is None:
            raise AssignmentError(f"{self.name} has no cases", self.place, f"add some with {self.name}.cases(...)")
        if not self.has_partial_credit:
            return
        for group in self.groups:
            if group.points is None:
                message = f"{self.name}: these cases have no points, and others have"
                raise AssignmentError(message, group.place, "give points to every group, or to none")
        total = sum(group.points or 0 for group in self.groups)
        if total != self.points:
            message = f"{self.name} has {self.points} points, and those of its cases add up to {total}"
            raise AssignmentError(message, self.place)

    @property
    def has_visible_cases(self) -> bool:
        return any(not group.hidden for group in self.groups)

    @property
    def full_points(self) -> int:
        """Its points, with those that the students' copy has withheld."""
        return self.points + (self.withheld_points or 0)

    @property
    def has_partial_credit(self) -> bool:
        return any(group.points is not None for group in self.groups)

    # For the grader

    def cases_for(self, seed: int) -> list[Case]:
        """Return all the cases for a seed.

        Users keep case IDs, so the order is fixed. Hidden cases come last, so that the others' IDs do not need them.
        """
        if seed not in self._cases_by_seed:
            cases = [*self._cases(seed, hidden=False), *self._cases(seed, hidden=True)]
            if self.withheld_points is None:  # the students' copy has only some of them
                self._check_cases(cases)
            self._cases_by_seed[seed] = cases
        return self._cases_by_seed[seed]

    def answer_to(self, case: Case) -> Hashable | None:
        """Return a case's one right answer, for `publish` to compare. It is None if unknown, or with no input."""
        return None

    def _cases(self, seed: int, hidden: bool) -> list[Case]:
        """Make the hidden or the visible cases: first each group's own, and then those that the grader adds."""
        singles: list[Case] = []
        extras: list[Case] = []
        indexes = [index for index, group in enumerate(self.groups) if group.hidden == hidden]
        for rank, index in enumerate(indexes):
            group, key = self.groups[index], f"{self.name}/{seed}"
            if hidden or rank:
                key += f"/{'hidden' if hidden else 'shown'}{rank}"
            with instructors_code(group.place, self.name), seeded(f"{key}/module"):
                made = list(group.make(Rng(key)))
                if not made:
                    raise UserError("this makes no cases")
                for case in made:
                    self._check_case(case)
                more = list(self._further_cases(group, made, Rng(f"{key}/series"), is_first=not singles))
            singles += [case._replace(group=index) for case in made]
            extras += [case._replace(group=index) for case in more]
        return [*singles, *extras]

    def _case(self, inputs: Any, rng: Rng) -> Case:
        """Make a case from what the instructor wrote."""
        return self._check_case(inputs)

    def _check_case(self, case: object) -> Case:
        """Return a case that has been made, or raise UserError if this task cannot use it."""
        if not isinstance(case, Case):
            raise UserError(f"its judge takes Case values, and this is {case!r}")
        return case

    def _check_cases(self, cases: Sequence[Case]) -> None:
        """Raise AssignmentError if all the cases together ask for nothing, so that everybody would pass."""

    def _further_cases(self, group: Group, made: Sequence[Case], rng: Rng, is_first: bool) -> Iterable[Case]:
        """Return the cases that the grader adds to every group."""
        return ()


class RoutineTask(Task):
    """A task on one routine, which the grader calls directly."""

    needs_room = False  # for strings and arrays, in the program's data segment
    foreign_es_title = "ES points away from the screen"
    calls: tuple[str, ...] = ()  # the routines that it must call
    relies_on_es = False  # if so, loading ES with what it already holds earns only advice

    def __init__(self, routine: Routine, part: str, make_judge: JudgeMaker | None = None) -> None:
        super().__init__(routine.name, routine.purpose, part)
        self.routine = routine
        self.make_judge = make_judge

    def judged_by(self, make_judge: JudgeMaker) -> None:
        """Have a subclass of Judge decide the cases."""
        self._check_open()
        if not callable(make_judge) or (isinstance(make_judge, type) and not issubclass(make_judge, Judge)):
            raise self._error(f"`judged_by` takes a subclass of Judge, and this is {make_judge!r}")
        if getattr(make_judge, "finish", None) is Judge.finish:
            raise self._error("its judge needs a `finish` method, which checks the result")
        self.make_judge = make_judge

    def check(self) -> None:
        if not self.make_judge:
            raise AssignmentError(f"{self.name} has no judge", self.place, "give it one with `judged_by`")
        super().check()

    def _further_cases(self, group: Group, made: Sequence[Case], rng: Rng, is_first: bool) -> Iterator[Case]:
        """Yield cases on whether ES and the 386's registers are kept, and then calls in a row."""
        if is_first or not self.relies_on_es:
            yield made[0]._replace(title=self.foreign_es_title, foreign_es=True, advice=self.relies_on_es)
        if is_first:
            yield made[0]._replace(title="a caller that uses the 386's registers", wide=True, advice=True)
        # Five, which is as many as there are kinds of guard around the data
        repeats = [made[-1], made[0], made[0], made[len(made) // 2], made[-1]]
        for series in group.series(rng) if group.series else [repeats]:
            yield series[0]
            for earlier_calls, case in enumerate(series[1:], 1):
                title = f"{case.title} (call {earlier_calls + 1} in a row)".strip()
                yield case._replace(title=title, earlier_calls=earlier_calls)


class NameUse(NamedTuple):
    """A step of a scenario that names a label or a register."""

    step: str  # "set", "expect" or "call"
    name: str
    items: list[int]  # of the value
    item_size: int  # in bytes, as far as the scenario tells
    is_text: bool = False

    @property
    def room(self) -> int:
        """How many items a starter declares for it. Text gets enough for a hidden case that is longer."""
        return max(len(self.items), _TEXT_ROOM if self.is_text and len(self.items) > 1 else 0)


class ProgramTask(Task):
    """A task on a whole program, in a file of its own. It is declared by a function."""

    def __init__(self, function: Callable[..., Any], file: str, part: str) -> None:
        super().__init__(function.__name__, purpose_of(function), part)
        self.function, self.function_place, self.file = function, place_of(function), file
        if not isinstance(file, str) or PurePath(file).name != file or not file.lower().endswith(".asm"):
            raise self._error(f'its file must be a plain name such as "sum.asm", and is {file!r}')

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Call the function, so that the assignment's other functions can use it."""
        return self.function(*arguments, **named)

    def check(self) -> None:
        if self.recursive:
            raise AssignmentError(f"{self.name}: only a routine can be asked to be recursive", self.place)
        super().check()

    def command_line(self, case: Case) -> str:
        """Return the program's arguments, which are the case's `args`."""
        arguments = case.inputs.get("args", "")
        return arguments.decode("cp437") if isinstance(arguments, bytes) else str(arguments)

    def describe_inputs(self, case: Case) -> str:
        raise NotImplementedError

    def visible_uses(self) -> list[NameUse]:
        """Return the labels and registers that the visible cases name, as far as that is known without a program."""
        return []

    def _check_case(self, case: object) -> Case:
        checked = super()._check_case(case)
        if len(self.command_line(checked)) > MAX_COMMAND_LINE:
            raise UserError(f"args: DOS takes {MAX_COMMAND_LINE} characters at most")
        return checked
