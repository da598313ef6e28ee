"""Calls one routine of a submission on one case, with the library standing in for everything else."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from emu.check.blame import culprit
from emu.check.contracts import find_breach
from emu.check.rules import GENERAL_REGISTERS, Level, Rules
from emu.errors import UserError, some_of
from emu.findings import Fault, Finding, Kind
from emu.pc.keys import NAMED
from emu.pc.machine import FAST_MIPS, Machine, Setup, Stop
from emu.pc.video.frame import Frame
from emu.replay.history import History
from emu.run.course import Diagram
from emu.toolchain.program import Program
from emu.x86 import flow
from emu.x86.addresses import PAGE_SIZE, linear
from emu.x86.conventions import Convention
from emu.x86.decode import INT3
from emu.x86.registers import GENERAL, Flag
from libmp.assignment.cases import Case, CaseId, Rng
from libmp.assignment.definition import Assignment
from libmp.assignment.errors import AssignmentError
from libmp.assignment.function_judge import POISON
from libmp.assignment.guest import GRADER, ROOM, ROOM_END
from libmp.assignment.judges import WORK_FACTOR, mistake
from libmp.assignment.routines import FRAME, TEXT_SCREEN
from libmp.assignment.tasks import RoutineTask
from libmp.grading.harness import CHECKED_INSTRUCTIONS, UNTIMED_CLOCK_READING, Harness, WatchedMachine
from libmp.grading.results import Failure
from libmp.grading.stray_writes import WriteChecker

if TYPE_CHECKING:
    from emu.run.runner import Session

MEMORY_LIMIT = 0x70000  # for the submission

_STACK = 0x9000, 0xC000  # the grader's own, whatever size the submission's is
_CALLERS_STACK = 0x100  # bytes above it
_SHARED_ROOM = 0xA000  # bytes that a .com program must have to spare, if the stack is to be in its segment
_UNUSED_SEGMENT, _FAR_CALLER = MEMORY_LIMIT >> 4, 0x8000
_GARBAGE_PARTS = (*GENERAL_REGISTERS, "cf", "pf", "af", "zf", "sf", "of")
_ARITHMETIC_FLAGS = Flag.CF | Flag.PF | Flag.AF | Flag.ZF | Flag.SF | Flag.OF
_LEFTOVERS_NAMED = 5


def _with_graders_stack(program: Program) -> Program:
    """Return a program with the grader's stack. In a .com program that is in its own segment, as SS must equal DS."""
    room, end = (program.source_map.labels.get(name) for name in (ROOM, ROOM_END))
    if room and end and program.stack[0] == room.segment and end.offset - room.offset >= _SHARED_ROOM:
        floor = room.offset + _SHARED_ROOM // 2 + PAGE_SIZE
        floor -= linear(room.segment, floor) % PAGE_SIZE  # an overflow is noticed at the first write to a page
        return replace(program, stack=(room.segment, (end.offset - 0x100) & ~1), stack_floor=floor)
    return replace(program, stack=_STACK, stack_floor=0)


class RoutineHarness(Harness):
    """Runs the cases of one routine, on one machine that is put back before each."""

    task: RoutineTask
    ending = "returned"

    def __init__(
        self,
        program: Program,
        assignment: Assignment,
        task: RoutineTask,
        own: Collection[str] = (),
        is_thorough: bool = True,
    ) -> None:
        """Set up a machine for one routine.

        The library stands in for every other routine, except those in `own`.
        Unless it `is_thorough`, only the pages that the cases touch are compared and put back.
        """
        super().__init__(task)
        self.routine = routine = task.routine
        self.machine = machine = WatchedMachine(_with_graders_stack(program), Setup(FAST_MIPS), self.block_starts)
        self.regs = machine.regs
        machine.clock.reading_time = UNTIMED_CLOCK_READING
        self.guest = guest = assignment.attach(machine)
        guest.isolate()
        guest.point_segments(routine)
        assert task.make_judge  # a finished assignment has one
        self.judge = machine.plug(task.make_judge(guest, routine))
        label = program.source_map.find(routine.name)
        assert label  # if not the submission's, then a stub
        self.entry = label
        for name in (*guest.assigned, *(one.name for one in guest.supplied)):
            if name not in own and guest.entries[name] != label.address:
                guest.swap_routine(name, to_library=True)
        guest.call_directly(self.judge.direct_calls)

        self._contract = guest.contract(self.name)
        machine.cpu.write(self.regs.stack_top, POISON * _CALLERS_STACK)
        self._return_offset = self._set_return_traps()
        self._write_checker = WriteChecker(guest, routine, is_thorough or self.judge.writes_unseen)
        machine.page_used.subscribe(self._write_checker.touch)
        machine.cpu.host_wrote.subscribe(self._write_checker.touch)
        self._left_by: dict[CaseId, list[bytes]] = {}  # the submission's own variables after each call
        self._reference_results: dict[CaseId, object] = {}
        self._first_values = self._write_checker.own_values()
        self._recursion_hook = machine.cpu.on_arrival(label.address, self._on_entry) if task.recursive else None
        self._clean = machine.save()
        self._regs_before = self.regs.copy()
        self._judging = False

    def _set_return_traps(self) -> int:
        """Set a trap where the routine is to return, and return its offset. A wrongly near `ret` meets one too."""
        machine = self.machine
        stub = machine.program.source_map.labels[GRADER]
        offset = stub.offset if stub.segment == self.entry.segment else 0xFFFE
        segments = [self.entry.segment, _FAR_CALLER] if self.routine.convention.far else [self.entry.segment]
        for segment in segments:
            machine.cpu.write(linear(segment, offset), bytes([INT3]))
            machine.traps[linear(segment, offset)] = self._on_return
        return offset

    def prepare(self, case_id: CaseId) -> None:
        case = self.case_of(case_id)
        if case.earlier_calls and case_id.previous not in self._left_by:
            self.prepare(case_id.previous)
            self.run()
        self.case_id, self.case = case_id, case
        if self.judge.needs_reference_run:
            case = case._replace(expected=self._reference_result())
        self._enter(judging=True)
        self.judge.begin(case)
        self._write_checker.remember()
        self._regs_before = self.regs.copy()

    def _reference_result(self) -> object:
        """Return what the library's version of the routine makes of the case."""
        if self.case_id not in self._reference_results:
            self._enter(judging=False)
            self.guest.swap_routine(self.name, to_library=True)  # since a submission may have its own LibAdv
            self._run_within_budget(self.machine)
            self._reference_results[self.case_id] = self.judge.reference_result()
        return self._reference_results[self.case_id]

    def _enter(self, judging: bool) -> None:
        """Put the machine back, set the case's inputs, and call the routine. A reference run is not judged."""
        machine, regs, case, case_id = self.machine, self.regs, self.case, self.case_id
        machine.restore(self._clean, self._write_checker.touched)
        self._judging = judging
        if case.earlier_calls:
            self._write_checker.set_own_values(self._left_by[case_id.previous])
        for name, value in case.variables.items():
            machine.cpu.write(self.guest.addresses[name], value)
        if case.key_waiting:
            machine.keyboard.tap(NAMED["space"])
        rng = Rng(str(case_id))
        self._fill_with_garbage(rng)
        self.judge.place_inputs(case, rng, case_id.number)
        if self.routine.convention.far:
            machine.push(_FAR_CALLER)
        machine.push(self._return_offset)
        regs.cs, regs.ip = self.entry.segment, self.entry.offset

    def _fill_with_garbage(self, rng: Rng) -> None:
        """Put garbage in the registers and flags, so that a routine cannot rely on any that is not its input."""
        regs, case = self.regs, self.case
        for name in GENERAL:  # now and then zeros, which hide some mistakes and show others
            setattr(regs, name, rng.roll(0x2000, 0xFFFF) if self.case_id.number % 7 else 0)
            if case.wide:
                setattr(regs, f"e{name}", rng.roll(1, 0xFFFF) << 16 | getattr(regs, name))
        if case.wide:
            regs.fs = regs.gs = _UNUSED_SEGMENT
        regs.flags = regs.flags & ~_ARITHMETIC_FLAGS | rng.roll(0, 0xFFF) & _ARITHMETIC_FLAGS
        if case.foreign_es:
            regs.es = _UNUSED_SEGMENT

    def run(self, history: History | None = None) -> Fault | None:
        outcome = self._run_within_budget(history or self.machine)
        self.library_calls.update(self.guest.library.calls)
        if self.has_recursed and self._recursion_hook:
            self._recursion_hook.close()
        following = self.task.cases_for(self.case_id.seed)[self.case_id.number : self.case_id.number + 1]
        if following and following[0].earlier_calls:
            self._left_by[self.case_id] = self._write_checker.own_values()
        fault = self.fault_in(outcome)
        if fault and self.case.foreign_es and fault.suspect != "es":
            return None  # it may rely on ES
        return fault

    def _run_within_budget(self, runner: History | Machine) -> Stop | Fault | None:
        machine, outcome = self.machine, None
        while not outcome and machine.cpu.ticks < (limit := self.tick_limit):
            outcome = runner.run(limit, attended=not self.is_waiting)
        return outcome

    def trace(self, fault: Fault) -> tuple[Fault, list[Finding]]:
        from emu.check.inspector import Inspector  # the checks take long to load, and right routines need none

        machine = self.machine
        is_endless = fault.used_up_budget and machine.in_own_code(fault.address)
        history = History(machine)
        inspector = Inspector(history, self._rules(budget=CHECKED_INSTRUCTIONS))
        try:
            if is_endless:
                end = min(machine.cpu.ticks + CHECKED_INSTRUCTIONS, self.tick_limit)
                history.replay_to(end, lambda: machine.waits_for_key or not self.tick_limit)
                inspector.resolve()
            else:
                self.run(history)
                fault = inspector.explain(fault)
                fault = replace(fault, address=culprit(history, fault))
        finally:
            inspector.close()
        return fault, inspector.findings

    def missing_call(self) -> str | None:
        """Return a routine that the task must call, and that no case so far has reached."""
        find = self.machine.program.source_map.find
        return next(
            (name for name in self.task.calls if not ((label := find(name)) and label.address in self.block_starts)),
            None,
        )

    def was_thorough_enough(self) -> bool:
        """Return whether the verdicts so far stand, though only the touched pages may have been compared."""
        return self._write_checker.were_touched_pages_enough()

    def fault_in(self, outcome: Stop | Fault | None) -> Fault | None:
        if isinstance(outcome, Fault):
            return outcome
        if self.judge.is_satisfied:
            return None
        if outcome is Stop.EXITED:
            return self.placed(mistake("ended the program", "it must return to its caller"))
        if outcome is Stop.WAITING:
            return self.placed(mistake("waits for a key", "it must run without one"))
        return self.overrun()

    @property
    def instruction_budget(self) -> int:
        if self.task.budget and self._judging:
            return self.task.budget + 1  # the trap that it returns to is counted too
        return self.judge.budget()

    @property
    def work_budget(self) -> int:
        """The work that the grader or the judge allows, or that the task's own `budget` implies if that is more."""
        budget = self._tight_work_budget or self.judge.work_budget()
        return max(budget, WORK_FACTOR * (self.task.budget or 0))

    @property
    def _tight_work_budget(self) -> int | None:
        """The grader's own limit on work, where it holds. A routine that draws has it only after a runaway."""
        writes = self.routine.writes
        if not writes or (self.runaways and (FRAME in writes or TEXT_SCREEN in writes)):
            return self.usual_work(in_graphics=FRAME in writes)
        return None

    @property
    def is_work_budget_tight(self) -> bool:
        return self.work_budget == self._tight_work_budget

    def _on_entry(self) -> None:
        """Note a recursive call, as the CPU comes to the routine's first instruction.

        A loop may go back to the first instruction too, but with no return address just pushed.
        """
        regs, cpu = self.regs, self.machine.cpu
        if self._judging and regs.sp < self._regs_before.sp:
            came_from = linear(regs.cs, cpu.word(regs.stack_top))
            if flow.call_before(self.machine.memory, came_from) is not None:
                self.has_recursed = True

    def _on_return(self) -> None:
        """Judge the call, which has just returned to a trap, and end the run."""
        if self._judging and not self.tick_limit:  # so that it does not matter where slices end
            raise self.overrun()
        if self._judging:
            self._check_contract()
        if self._judging and not self.case.foreign_es:
            self._write_checker.check(self.judge)
            self.judge.finish()
        self.judge.is_satisfied = True
        self.machine.process.exit(0)

    def _check_contract(self) -> None:
        """Raise a mistake unless the routine has returned in the right way, and kept what it must."""
        convention = self.routine.convention
        if convention.far and self.regs.cs != _FAR_CALLER:
            ending = convention.return_instruction
            raise mistake(
                "made a near return", f"it is called far, so it must end with `{ending}`", right_return=ending
            )
        contract = self._contract.widened() if self.case.wide else self._contract
        if convention.may_leave_arguments:
            has_left_them = self.regs.sp == self._regs_before.sp + convention.address_size
            contract = contract._replace(convention=convention.leaving_arguments if has_left_them else convention)
        if "df" in self.routine.scratch:
            self.regs.set_flag(Flag.DF, False)
        if breach := find_breach(contract, self._regs_before, self.regs):
            raise Fault(**vars(replace(breach, kind=Kind.MISTAKE)))

    def _rules(self, **fields: Any) -> Rules:
        """Return rules for the checks, which must know that each register that is no input holds garbage."""
        inputs = {name.lower().removeprefix("e") for name in (*self.routine.inputs, *self.case.inputs)}
        inputs |= {name[0] + half for name in inputs if name in ("ax", "bx", "cx", "dx") for half in "lh"}
        return Rules(unset=[name for name in _GARBAGE_PARTS if name not in inputs], routine=self.name, **fields)

    # For reports

    def describe(self, case: Case) -> tuple[str, str]:
        expected = "only that ES is kept" if case.foreign_es else self.judge.describe_expected(case)
        return self.judge.describe_inputs(case), expected

    def describe_reading_astray(self, fault: Fault) -> str:
        """Return a sentence if the failed case ends differently with other bytes just outside its data."""
        if fault.kind is not Kind.MISTAKE or fault.is_stray_write or fault.used_up_budget:
            return ""
        for place, span in self.judge.surroundings().items():
            self.prepare(self.case_id)
            self.machine.cpu.write(span.start, bytes(255 - self.machine.memory[address] for address in span))
            self._write_checker.remember()
            with suppress(AssignmentError):  # a judge that cannot take this result has no say in the grade
                other = self.run()
                if not other or other.message != fault.message:
                    return f" It reads {place}: with other bytes there, the result is different."
        return ""

    def illustrate(self, failure: Failure) -> None:
        """Add the judge's picture, and name the variables that earlier calls in a row have changed."""
        failure.picture, failure.legend = self.judge.picture(), list(self.judge.legend)
        if not self.case.earlier_calls:
            return
        changed = self._write_checker.differences(self._first_values, self._left_by[self.case_id.previous])
        labels = map(self.machine.program.source_map.label_before, changed)
        if names := list(dict.fromkeys(label.name for label in labels if label)):
            listed = some_of(names, _LEFTOVERS_NAMED)
            failure.inputs += f"; earlier calls changed {listed}, and nothing resets a variable between calls"

    # For a person who plays or debugs a case. What is not about the case is as in an ordinary run.

    def open_session(self, case_id: CaseId, checks: Level) -> "Session":
        from emu.run.runner import Session

        self.prepare(case_id)
        self.guest.call_directly(())  # so that a person sees each call
        self.has_picture = self.guest.start_case(self.judge)
        return Session(self, checks)

    @property
    def is_over(self) -> bool:
        return self.is_waiting or self.judge.is_satisfied

    def rules(self) -> Rules:
        return self._rules(contracts=self.guest.contracts(), inspect=self.guest.rules().inspect)

    def swap(self, names: Sequence[str], to_library: bool) -> dict[str, bool]:
        if names:
            raise UserError("in a grading case, the library supplies every routine but the one being graded")
        return self.guest.swap(names, to_library)

    def report(self) -> dict[str, Any]:
        return self.guest.report()

    def picture(self) -> Frame:
        return self.guest.picture()

    def convention(self, address: int) -> Convention:
        return self.guest.convention(address)

    def prepare_call(self, address: int) -> None:
        self.guest.prepare_call(address)

    def meaning(self, subject: str | int, value: int) -> str:
        return self.guest.meaning(subject, value)

    def diagram(self) -> Diagram | None:
        return self.guest.diagram()
