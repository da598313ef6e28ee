"""What is wrong with a running program, as a value that every front end can show."""

from dataclasses import dataclass, field
from enum import StrEnum

UNKNOWN_TICK = -1


class Kind(StrEnum):
    """A finding's class, under the name that reports and docs/mistakes.md give it."""

    INVALID_OPCODE = "invalid-opcode"
    DIVIDE_ERROR = "divide-error"
    BAD_RETURN = "bad-return"
    WILD_JUMP = "wild-jump"
    RAN_OFF_END = "ran-off-end"
    STACK_OVERFLOW = "stack-overflow"
    BAD_ADDRESS = "bad-address"
    BAD_ARGUMENT = "bad-argument"
    UNSUPPORTED_INTERRUPT = "unsupported-interrupt"
    UNSUPPORTED_PORT = "unsupported-port"
    LINUX_CODE = "linux-code"
    HALTED = "halted"
    TIMEOUT = "timeout"
    # The program runs on after these
    NEVER_SET = "never-set"
    WRONG_SEGMENT = "wrong-segment"
    OVERRUN = "overrun"
    WRONG_SIZE = "wrong-size"
    WRONG_DIRECTION = "wrong-direction"
    NOT_AN_ADDRESS = "not-an-address"
    MISSING_BRACKETS = "missing-brackets"
    NOT_A_DIGIT = "not-a-digit"
    OFF_SCREEN = "off-screen"
    STACK_FRAME = "stack-frame"
    WRONG_FUNCTION = "wrong-function"
    UNMATCHED_RETURN = "unmatched-return"
    RUNNING_DATA = "running-data"
    LOOP_FROM_ZERO = "loop-from-zero"
    HANDLER_RETURN = "handler-return"
    HANDLER_CHANGES_REGISTER = "handler-changes-register"
    NO_END_OF_INTERRUPT = "no-end-of-interrupt"
    INTERRUPTS_OFF = "interrupts-off"
    LEFT_HOOKED = "left-hooked"
    KEPT_TOO_LITTLE = "kept-too-little"
    BROKEN_CONTRACT = "broken-contract"
    OVERWRITTEN_CODE = "overwritten-code"
    MISTAKE = "mistake"  # against a rule of the assignment


# After one of these, the program works on junk. Advice on what then goes wrong would mislead.
JUNK_MAKERS = (Kind.NEVER_SET, Kind.MISSING_BRACKETS, Kind.WRONG_SIZE, Kind.OVERRUN, Kind.WRONG_SEGMENT)


@dataclass
class Finding:
    """One mistake of a program, with its place and its moment."""

    kind: Kind
    wording: str  # what is wrong
    hint: str = ""  # what to do about it
    address: int = 0  # the place: the linear address of the instruction responsible
    tick: int = 0  # the moment: instructions run before that one
    summary: str = ""  # a few words that are the same for everyone who makes this mistake
    routine: str = ""  # the subject of `wording` and `summary`, if they need one
    suspect: str | range | None = None  # a register, a flag or memory, whose last writer is to blame
    is_root_cause: bool = False  # what the program does from here on is not what its author wrote
    variable: str = ""  # one that is overrun, or used at the wrong size
    kept_register: str = ""  # one that a routine must keep, and has changed
    right_return: str = ""  # what a routine should have ended with, such as `ret 4`

    @property
    def message(self) -> str:
        return f"{self.routine} {self.wording}" if self.routine else self.wording


@dataclass
class Fault(Finding, Exception):
    """A finding that ends the run. Whatever detects it raises it, and the machine fills in its place."""

    has_test: bool = True  # an endless loop has a test that could have ended it
    library_name: str = ""  # the library routine that refused its call
    # Of a failed grading case
    used_up_budget: bool = False
    is_stray_write: bool = False
    doubt: str = ""  # why a person should look at it
    diff: list[str] = field(default_factory=list)  # of the expected output and the program's
    frames: tuple[bytes, bytes] | None = None  # the screen's memory as expected, and as drawn

    def __str__(self) -> str:
        return self.message
