"""Explains a crash or a failed case, by looking for the earlier mistake that led to it.

The checks may have found that mistake already. If not, a replay can afford to look harder than the run could.
"""

from dataclasses import replace

from emu.check.checkers import Checkers
from emu.check.collector import Collector
from emu.check.crashes import diagnose
from emu.check.overwrites import CodeWatch
from emu.check.rules import UNSET_AT_START
from emu.findings import JUNK_MAKERS, UNKNOWN_TICK, Fault, Finding, Kind
from emu.pc.guards import stack_overflow
from emu.replay.history import History
from emu.x86 import flow
from emu.x86.decode import decode

_REPLAYED = 100_000  # instructions to check again


class FaultAnalysis:
    """The search for the cause of one fault. What it finds is added to the collector's findings."""

    def __init__(self, history: History, checkers: Checkers, collector: Collector, fault: Fault) -> None:
        self._history, self._checkers, self._collector, self._fault = history, checkers, collector, fault
        self._machine, self._tracer = history.machine, checkers.tracer
        self._moment = self._machine.cpu.ticks if fault.tick == UNKNOWN_TICK else fault.tick

    def explain(self, is_whole_program: bool, is_one_routine: bool) -> Fault:
        """Return the fault at the instruction responsible, with a hint that leads to its cause if that is known."""
        collector, moment = self._collector, self._moment
        if not collector.root_cause(moment):
            self._seek_root_cause()
        with collector.muted():
            fault = diagnose(self._history, self._fault)
        if is_one_routine and fault.kind is Kind.MISTAKE and not fault.kept_register and isinstance(fault.suspect, str):
            self._check_result(fault.suspect)
        if fault.kind is not Kind.MISTAKE and (cause := collector.root_cause(moment)):
            return self._with_cause(fault, cause)
        if fault.kind in (Kind.DIVIDE_ERROR, Kind.LINUX_CODE):
            junk = [one for one in collector.findings if one.kind in JUNK_MAKERS and one.tick < moment]
            if junk and fault.kind is Kind.DIVIDE_ERROR:
                hint = f"First mend the mistake at {self._place(junk[0])}, which may have made these numbers wrong."
                fault = replace(fault, hint=hint)
            collector.add_crash(fault)
            return fault
        return self._with_related_finding(fault, is_whole_program)

    def _with_related_finding(self, fault: Fault, is_whole_program: bool) -> Fault:
        """Return a fault that has no known cause, with a hint that names a finding which may bear on it."""
        findings = self._collector.findings
        if findings and not is_whole_program:
            first = findings[0]
            return replace(fault, hint=f"{fault.hint}\nBefore that, at {self._place(first)}: {first.message}.".strip())
        for finding in findings:
            if finding.tick == self._moment:
                return self._with_cause(fault, finding)
            if finding.kind is Kind.NO_END_OF_INTERRUPT and fault.kind is Kind.TIMEOUT:
                return replace(fault, hint=f"It may be waiting for the interrupt of {self._place(finding)}.")
        return fault

    def _seek_root_cause(self) -> None:
        """Try each way to find the cause of a crash, the cheapest first. The machine is left where it was."""
        fault = self._fault
        if not self._tracer.is_skipping:
            self._note_overflow()
            self._collector.resolve()
        has_crashed = fault.kind not in (Kind.TIMEOUT, Kind.MISTAKE) and fault.tick != UNKNOWN_TICK
        is_own_divide = fault.kind is Kind.DIVIDE_ERROR and not self._tracer.source.is_garbled(fault.address)
        if has_crashed and not is_own_divide:
            # `_check_again` may defer more findings, so `_confirm_deferred` comes both before and after it.
            for search in (self._confirm_deferred, self._check_again, self._confirm_deferred, self._seek_overwrite):
                if not self._collector.root_cause(self._moment):
                    search()
                    self._collector.resolve()

    def _note_overflow(self) -> None:
        """Name the line that filled the stack, if the fault is an overflow."""
        if self._fault.kind is Kind.STACK_OVERFLOW:
            self._collector.note(replace(self._checkers.stack_follower.overflow_finding(), tick=self._moment))

    def _confirm_deferred(self) -> None:
        self._collector.confirm_deferred(self._moment)

    def _check_again(self) -> None:
        """Replay the last instructions before the crash with none skipped, if any of them were."""
        history, tracer, start = self._history, self._tracer, max(self._moment - _REPLAYED, 0)
        if not tracer.is_skipping and self._checkers.budget.last_resume <= start:
            return
        traced_all = tracer.traces_all
        with history.excursion():
            with self._collector.muted():
                history.go_to(max(history.start, start))
            tracer.trace_all(True)
            try:
                history.replay_to(self._moment + 1)
                self._note_overflow()
            finally:
                tracer.trace_all(traced_all)

    def _seek_overwrite(self) -> None:
        """Find the first store that changed the program's code."""
        history = self._history
        with history.excursion(), self._collector.muted():
            history.go_to(history.start)
            code = CodeWatch(history)
            history.go_to(self._moment)
            overwrite = code.first_overwrite() if code.has_changed() else None
        if overwrite and overwrite.is_root_cause:
            self._collector.note(overwrite)

    def _check_result(self, register: str) -> None:
        """Find out whether a routine's wrong result was ever set, if the routine is about to return."""
        machine = self._machine
        is_at_return = flow.is_return(decode(machine.memory, machine.regs.pc))
        if is_at_return and register in (*UNSET_AT_START, "ax", "bx", "cx", "dx"):
            with self._history.excursion():
                self._history.replay_to(machine.cpu.ticks + 1)
                if not self._tracer.is_skipping:
                    self._checkers.uninitialised.check_output(register)
            self._collector.resolve()

    def _with_cause(self, fault: Fault, cause: Finding) -> Fault:
        """Return a fault whose hint leads to its cause."""
        if cause.kind is Kind.STACK_OVERFLOW and fault.kind not in (Kind.STACK_OVERFLOW, Kind.TIMEOUT):
            with self._collector.muted():
                self._history.go_to(cause.tick)
            fault = replace(stack_overflow(), address=self._machine.regs.pc, tick=cause.tick)
        if not self._tracer.source.map.line_at(fault.address):
            fault = replace(fault, address=cause.address)
        if cause.address == fault.address:
            return replace(fault, hint=cause.hint)
        return replace(fault, hint=f"It follows from the mistake at {self._place(cause)}.")

    def _place(self, finding: Finding) -> str:
        return self._tracer.source.map.place(finding.address)
