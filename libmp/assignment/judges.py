"""The base of every routine's judge, and the mistakes that a judge raises."""

from typing import Any

from emu.findings import Fault, Kind
from emu.pc.device import Device
from emu.x86.registers import FLAGS, LAYOUT
from libmp.assignment.cases import Case, Rng
from libmp.assignment.guest import Guest
from libmp.assignment.migration import migrate_judge
from libmp.assignment.routines import Routine

DEFAULT_BUDGET = 5_000_000  # instructions
WORK_FACTOR = 5  # units of the host's work that are allowed for each instruction of a budget


def mistake(summary: str, detail: str = "", register: str = "", written: int | None = None, **fields: Any) -> Fault:
    """Return the fault for a judge to raise.

    `summary` follows the routine's name, and must give no value away, since a hidden case shows it too.
    The line to blame last changed `register`, or the address `written`. `fields` are further ones of a `Fault`.
    """
    wording = f"{summary}: {detail}" if detail else summary
    suspect = register if written is None else range(written, written + 1)
    return Fault(Kind.MISTAKE, wording, summary=summary, suspect=suspect, **fields)


class Judge(Device):
    """Watches one call of a routine, and raises a `mistake`. Its attributes are put back before each case.

    The grader itself checks the kept registers, the stack, stray writes and the budget.
    """

    unsaved = ("guest", "routine")

    case: Case
    # Whether each case is first run on the library's version, whose `reference_result` is then what is expected
    needs_reference_run = False
    # Whether the judge may write straight to `memory`. If it only uses `cpu.write`, the grader has less to put back.
    writes_unseen = True
    # Routines that the library may call without the CPU, for speed. None of them may call another.
    direct_calls: tuple[str, ...] = ()
    legend: tuple[str, ...] = ()  # beside the picture

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        migrate_judge(cls)

    def __init__(self, guest: Guest, routine: Routine) -> None:
        super().__init__(guest.machine)
        self.guest, self.routine = guest, routine
        self.is_satisfied = False  # the grader sets it, once the routine has returned and passed

    # Before the call

    def place_inputs(self, case: Case, rng: Rng, number: int) -> None:
        """Set the case's inputs. The registers hold garbage, and the return address is yet to be pushed."""
        for name, value in case.inputs.items():
            if name in LAYOUT or name in FLAGS:  # a subclass places any other
                self.regs.set_value(name, value)

    def reference_result(self) -> object:
        """Return what the library's version has left, after a reference run."""
        return None

    def begin(self, case: Case) -> None:
        """Start to watch a case, at the routine's first instruction. A reference run's result is `case.expected`."""
        self.case = case

    def budget(self) -> int:
        """Return the most instructions that the call may take. Even a clumsy solution should stay well within it."""
        return DEFAULT_BUDGET

    def work_budget(self) -> int:
        """Return the most work that the library and the BIOS may do for the call, in the units of `Machine.charge`."""
        return WORK_FACTOR * self.budget()

    # After it

    def writable(self) -> list[range]:
        """Return the memory that this call may change, besides the routine's `writes`, its variables and its stack."""
        return []

    def finish(self) -> None:
        """Check the result, now that the routine has returned, and raise a `mistake` if it is wrong."""
        raise NotImplementedError

    # For the report

    def describe_inputs(self, case: Case) -> str:
        return ", ".join(f"{name.upper()}={value}" for name, value in case.inputs.items())

    def describe_expected(self, case: Case) -> str:
        return self.routine.purpose

    def describe_address(self, address: int) -> str:
        """Return a name for the address of a stray write, or nothing to leave that to the grader."""
        return ""

    def surroundings(self) -> dict[str, range]:
        """Return the memory that must play no part in the result, by where it is, as in "past the end of the array"."""
        return {}

    def picture(self) -> list[str]:
        """Return a picture of the call that has just failed, in rows of text."""
        return []
