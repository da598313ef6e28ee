"""The outcome of grading, as plain values. `text_report` and `exports` turn them into text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from emu.pc.video.frame import Frame
from emu.shell import command_line
from emu.syntax.lexer import Dialect
from libmp.records import GroupRecord

# "ungraded" is our own trouble, which is never a student's zero.
Status = Literal["passed", "failed", "library", "missing", "ungraded"]
MODEL = "model"  # its name among near copies
COPIES_NAMED = 20  # in one line of a report, or one cell of the CSV
UNBUILT = "could not be built"  # a summary


class Excerpt(NamedTuple):
    """The source around the lines of one file that a failure blames."""

    file: str
    blamed: list[int]
    lines: dict[int, str]  # by number


class Alike(NamedTuple):
    """Some routines of a submission, and the near copies in which they are alike."""

    routines: list[str]
    submissions: list[str]  # the first few
    more: int


class Replay(NamedTuple):
    """The command that opens a case in the debugger. Its words are quoted only as it is turned into text."""

    files: Sequence[str]
    case: str
    dialect: Dialect | None
    assignment: Path | None

    def __str__(self) -> str:
        words = ["mousetrap", "debug", *map(_argument, self.files), "--case", self.case]
        if self.dialect:
            words += ["--dialect", self.dialect.value]
        if self.assignment:
            words += ["--assignment", _argument(str(self.assignment))]
        return command_line(words)


def _argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path  # or it would be taken for an option


@dataclass
class Failure:
    """One mistake of a submission, as shown by the first case that meets it."""

    summary: str  # the same for everyone who makes this mistake
    message: str
    case: str = ""
    title: str = ""
    file: str | None = None
    line: int | None = None
    source: str = ""
    inputs: str = ""
    expected: str = ""
    hint: str = ""  # the assignment's
    hidden: bool = False  # if so, its student may see only the summary, the line and the hint
    replay: Replay | None = None  # wherever it has a `case`
    picture: list[str] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)  # beside the picture
    diff: list[str] = field(default_factory=list)  # lines that start "- " were expected, and "+ " printed
    frames: tuple[bytes, bytes] | None = None  # expected and actual
    screen: Frame | None = None  # as a scenario found it; `picture` is this in text
    excerpts: list[Excerpt] = field(default_factory=list)  # that of `line` comes first


class Cost(NamedTuple):
    """The instructions and the stack that a routine took, over some of its cases."""

    cases: int  # how many it is over
    instructions: int
    stack_bytes: int


@dataclass
class Verdict:
    """The outcome of one task: a routine, a program or a scenario."""

    status: Status
    max_points: int
    cases_passed: int = 0
    works: bool = False  # every scored case is right, though it may break a rule
    failures: list[Failure] = field(default_factory=list)
    advice: list[Failure] = field(default_factory=list)
    groups: list[GroupRecord] = field(default_factory=list)  # none if it is all or nothing
    cost: Cost | None = None
    models_cost: Cost | None = None
    doubt: str = ""  # why a person should look
    file: str = ""  # of a whole program
    start: tuple[str, int] | None = None  # the file and line at which what was graded begins
    sources: list[str] = field(default_factory=list)  # the files that were graded, as their student names them

    @property
    def points(self) -> int | None:
        if self.status == "ungraded":
            return None
        return self.max_points if self.status == "passed" else sum(group.points for group in self.groups)


@dataclass
class Result:
    """The outcome of one submission."""

    submission: str
    routines: dict[str, Verdict]
    error: str = ""  # why it could not be built or, if there is no score, what went wrong on our side
    notes: list[str] = field(default_factory=list)  # warnings, and files that were passed over
    review: list[str] = field(default_factory=list)  # reasons why a person should look
    fingerprints: dict[str, frozenset[int]] = field(default_factory=dict)  # by routine, for finding near copies
    student: str | None = None  # the course site's ID
    late: bool = False
    similar: list[str] = field(default_factory=list)  # the submissions that are near copies of it, or MODEL
    alike: list[Alike] = field(default_factory=list)  # which routines make them so

    @property
    def score(self) -> int | None:
        """The points earned, or None if the grader failed through no fault of the student's."""
        if any(verdict.status == "ungraded" for verdict in self.routines.values()):
            return None
        return sum(verdict.points or 0 for verdict in self.routines.values())

    @property
    def score_stands(self) -> bool:
        """Whether the score may go into a gradebook. A 0 under review must wait for a person."""
        return self.score is not None and (self.score > 0 or not self.review)

    @property
    def max_score(self) -> int:
        return sum(verdict.max_points for verdict in self.routines.values())


def case_heading(case_id: str, title: str, inputs: str) -> str:
    """Return the line that names a case and its inputs. The ID is empty where it would give away the seed."""
    heading = f"Case {case_id}" if case_id else "A case"
    if title:
        heading += f" {title}" if title.startswith("(") else f", {title}"
    return f"{heading}: {inputs}" if inputs else heading
