"""The results that the Python API returns. Each has the fields of the matching `--json` output."""

from inspect import get_annotations
from typing import Any


class Record(dict[str, Any]):
    """A JSON object, as a dict whose keys are also attributes. A declared field that it lacks is None."""

    def __getattr__(self, name: str) -> Any:
        if name in self or name in get_annotations(type(self)):
            return self.get(name)
        raise AttributeError(f"{type(self).__name__} has no field {name}")


class FindingRecord(Record):
    """A mistake that the checks found, after which the program ran on."""

    kind: str
    message: str
    hint: str
    file: str | None
    line: int | None


class FaultRecord(FindingRecord):
    """What ended a run that crashed."""

    registers: dict[str, int]


class SoundRecord(Record):
    """A note that the speaker played."""

    hz: float
    start: float  # in emulated milliseconds
    length: float


class RunResult(Record):
    """How a run ended, and what it left."""

    status: str  # exited, waiting, fault or limit
    exit_code: int | None
    output: str
    screen: list[str] | None  # in a text mode
    attributes: list[str] | None
    frame_sha256: str | None  # in a graphics mode
    variables: dict[str, Any]  # a number, a list of them, or the text of a string
    findings: list[FindingRecord]
    fault: FaultRecord | None
    resident: bool
    files: dict[str, int]  # the size of each that the program wrote
    serial: str  # what was sent to COM1
    printer: str
    sounds: list[SoundRecord]
    library_calls: dict[str, int]
    # Of a maze program
    path: list[list[int]] | None
    end: list[int] | None
    facing: str | None
    draws: int | None
    delays: int | None


class ReturnedRegisters(Record):
    """Every register and flag after `Pc.call`, unsigned and by its lower-case name. These are the usual ones."""

    ax: int
    bx: int
    cx: int
    dx: int
    si: int
    di: int
    al: int
    ah: int
    cf: int
    zf: int
    stack: int | None  # the result, of a routine that leaves it there
    memory: dict[str, Any]  # by parameter

    def __repr__(self) -> str:
        """Show only the usual ones, so that pytest prints it whole."""
        return " ".join(f"{name}={self[name]}" for name in ("ax", "bx", "cx", "dx", "si", "di", "cf", "zf"))


class FailureRecord(Record):
    """One mistake, as the first case to show it does."""

    case: str
    message: str
    file: str | None
    line: int | None
    replay: str
    summary: str
    inputs: str
    expected: str
    hint: str
    hidden: bool
    diff: list[str]


class GroupRecord(Record):
    """The points that one group of cases has earned."""

    title: str
    points: int
    max_points: int
    passed: bool
    hint: str
    hidden: bool


class RoutineRecord(Record):
    """The outcome of one routine, program or scenario."""

    status: str  # passed, failed, library, missing or ungraded
    points: int | None
    max_points: int
    file: str | None
    line: int | None
    failures: list[FailureRecord]
    advice: list[FailureRecord]
    groups: list[GroupRecord]


class Report(Record):
    """The outcome of one submission."""

    submission: str
    score: int | None  # None if the grader failed, through no fault of the student's
    max_score: int
    routines: dict[str, RoutineRecord]
    notes: list[str]
    student: str | None
    late: bool
    review: list[str]
    similar: list[str]
    error: str | None
