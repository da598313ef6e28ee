"""Runs all the checkers over one session. The commands, the debugger and the grader ask it what they found."""

from dataclasses import replace

from emu.check.checkers import Checkers
from emu.check.collector import RECURRING, Collector
from emu.check.crashes import diagnose
from emu.check.handlers import kept_too_little, left_hooked
from emu.check.overwrites import CodeWatch
from emu.check.program_source import ProgramSource
from emu.check.root_cause import FaultAnalysis
from emu.check.rules import UNSET_AT_START, Level, Rules
from emu.check.tracer import Tracer
from emu.findings import Fault, Finding, Kind
from emu.replay.call_stack import CallStack
from emu.replay.history import History
from emu.syntax.lexer import Dialect
from emu.x86.addresses import linear


class Inspector:
    """Checks a machine from its present moment on. A program with no source is not checked."""

    def __init__(self, history: History, rules: Rules, level: Level = Level.ON) -> None:
        machine = history.machine
        self._history, self._machine, self._rules = history, machine, rules
        self._collector = collector = Collector(history, ProgramSource(machine))
        self.findings, self.found = collector.findings, collector.found
        # If it is no whole program, it is a grading case. That runs on to its verdict, which the findings then explain.
        self._is_whole_program = not rules.routine and machine.regs.pc == linear(*machine.program.entry)
        self.call_stack = CallStack(machine)  # with no tracer, it still records the interrupts
        self.checkers: Checkers | None = None
        self._code: CodeWatch | None = None  # the code is watched only in a course's program, and in the debugger
        collector.noted.subscribe(self._pause_for)
        if level is not Level.OFF:
            self._start(self._unset_at_start(), has_fresh_memory=not rules.routine)
            if rules.routine:
                self.call_stack.start_in_routine()
        self.set_level(level)

    def _unset_at_start(self) -> set[str]:
        """Return the registers and flags that hold nothing yet."""
        rules = self._rules
        unset = set(UNSET_AT_START if self._is_whole_program else ()) if rules.unset is None else set(rules.unset)
        if self._is_whole_program and self._machine.program.dialect is Dialect.EMU8086:  # which starts with zeros
            return set()
        if self._machine.program.disk is not None:  # the BIOS tells a boot sector its drive
            unset.discard("dl")
        return unset.difference(rules.given)

    def _start(self, unset: set[str], has_fresh_memory: bool) -> None:
        """Start the tracer and the checkers, if the program has source."""
        if self._machine.program.source_map.lines:
            tracer = Tracer(self._machine)
            tracer.found.subscribe(self._collector.note)
            tracer.deferred.subscribe(self._collector.defer)
            self.checkers = Checkers(tracer, self.call_stack, self._rules, unset, has_fresh_memory)
            if self._rules.contracts:
                self._code = CodeWatch(self._history)

    def set_level(self, level: Level) -> None:
        """Change how much is checked from now on. Once the checks have begun, `Level.OFF` only stops the pausing."""
        self.level = level
        if level is not Level.OFF and not self.checkers:
            self.call_stack.resync()
            self._start(set(), has_fresh_memory=False)
        if self.checkers:
            self.checkers.tracer.trace_all(level is Level.ALL)

    def close(self) -> None:
        """Leave the machine as if it had not been checked."""
        self.call_stack.close()
        if self.checkers:
            self.checkers.tracer.close()

    # Between slices

    def has_news(self) -> bool:
        """Return whether there is something to stop the debugger for."""
        if self.checkers and (finding := self.checkers.handlers.overdue(has_ended=False)):
            self._collector.note_once(finding)
        return any(map(self._halts, self._collector.pending)) or bool(self._code and self._code.has_changed())

    def resolve(self, has_ended: bool = False) -> list[Finding]:
        """Bring `findings` up to date, and return those met since the last call that the debugger stops at."""
        collector = self._collector
        if self.has_news() and self._code and self._code.has_changed():
            self._check_code(self._code)
        if has_ended and self.checkers:
            self._check_the_end(self.checkers)
        collector.is_debugging = False
        collector.resolve()
        met, collector.met = collector.met, []
        return list(filter(self._halts, met))

    def _check_code(self, code: CodeWatch) -> None:
        """Report a store into the code. The debugger stops at any, and a run passes over one that is plainly meant."""
        collector = self._collector
        with self._history.excursion(), collector.muted():
            overwrite = code.first_overwrite()
        code.start_afresh()
        if overwrite and not collector.is_debugging:
            self._code = None  # it would go on, and each time costs a search
        if overwrite and (collector.is_debugging or overwrite.is_root_cause):
            collector.note(overwrite)

    def _check_the_end(self, checkers: Checkers) -> None:
        """Look for what shows only when a run has ended."""
        collector, has_exited = self._collector, self._machine.process.exit_code is not None
        if violation := checkers.contracts.new_violation():
            collector.note(replace(violation, tick=self._machine.cpu.ticks))
        findings = kept_too_little(self._machine) + checkers.frames.leaked_arguments(has_exited)
        if finding := checkers.handlers.overdue(has_ended=True):
            findings.append(finding)
        if has_exited:
            collector.resolve()
            with collector.muted():
                findings += checkers.screen.never_shown() + left_hooked(self._history)
        for finding in findings:
            collector.note_once(finding)

    # For the debugger

    def begin(self) -> None:
        """Prepare for a run that is to pause at each finding. Call `resolve` after it."""
        self._code = CodeWatch(self._history)
        self._collector.pending.clear()  # what was passed on the way here, in a replay
        self._collector.met.clear()
        self._collector.is_debugging = True

    def _pause_for(self, finding: Finding) -> None:
        if self._collector.is_debugging and self._halts(finding):
            self._machine.pause()

    def _halts(self, finding: Finding) -> bool:
        """Return whether the debugger stops at a finding."""
        return self._is_whole_program or finding.kind in (*RECURRING, Kind.OVERWRITTEN_CODE)

    def forget(self) -> None:
        """Start afresh, because the user has changed the machine. The program is not to blame for what follows."""
        self._collector.reset()
        if self.checkers:
            self.checkers.tracer.forget()

    def forget_open_calls(self) -> None:
        """Do not hold the calls under way to their contracts."""
        if self.checkers:
            self.checkers.contracts.open_calls.clear()

    # After a crash or a failed case

    def explain(self, fault: Fault) -> Fault:
        """Return a fault at the instruction responsible, and add its cause to the findings where that can be found."""
        self.resolve(has_ended=True)
        if not self.checkers:
            return diagnose(self._history, fault)
        analysis = FaultAnalysis(self._history, self.checkers, self._collector, fault)
        return analysis.explain(self._is_whole_program, is_one_routine=bool(self._rules.routine))
