"""Collects what the checkers find, and keeps each mistake once, in the order met.

A checker reports while the CPU is running, when no replay can be made. So its finding is only *noted*, and is
*resolved* once the CPU has paused: moved to the line to blame, and then kept or dropped.

A *root cause* is a mistake after which the program no longer does what its author wrote, such as a bad `ret`. Later
findings would only mislead, and are dropped.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import filterfalse

from emu.check.blame import culprit
from emu.check.program_source import ProgramSource
from emu.events import Event
from emu.findings import Finding, Kind
from emu.replay import last_write
from emu.replay.backtrace import backtrace
from emu.replay.history import History
from emu.syntax.keywords import EMU8086_MACROS

_CRASH_WINDOW = 2_000  # instructions within which a crash is put down to running data, or to a deferred finding
RECURRING = (Kind.BROKEN_CONTRACT, Kind.MISTAKE)  # the debugger stops at these every time
_ROOT_CAUSES = (Kind.UNMATCHED_RETURN, Kind.HANDLER_RETURN, Kind.STACK_OVERFLOW)


def _identity(finding: Finding) -> Hashable:
    """Return what tells one mistake from another. Findings with one summary are one, at however many lines."""
    return finding.kind, finding.routine, finding.summary or finding.address


class Collector:
    """Turns what the checkers note into `findings`, less duplicates and what follows from a root cause."""

    def __init__(self, history: History, source: ProgramSource) -> None:
        self.findings: list[Finding] = []
        self.noted = Event[[Finding]]()  # one has joined `pending`
        self.found = Event[[Finding]]()  # one has joined `findings`
        self.pending: list[Finding] = []  # noted, and not yet resolved
        self.met: list[Finding] = []  # for the debugger: the new findings, and old ones that it has come to again
        self.is_debugging = False
        self._is_muted = False
        self._history, self._source = history, source
        self._deferred: dict[int, Finding] = {}  # by address
        self._first_ticks: dict[Hashable, int] = {}
        self._before_reset = 0  # how many of the findings came before the user last changed the machine

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Ignore the checkers meanwhile. In a replay, they would say again all that they have said before."""
        was_muted, self._is_muted = self._is_muted, True
        try:
            yield
        finally:
            self._is_muted = was_muted

    def note(self, finding: Finding) -> None:
        """Take a finding from a checker, unless the same mistake was met at another moment."""
        if self._is_muted:
            return
        is_first = self._first_ticks.setdefault(_identity(finding), finding.tick) == finding.tick
        if (is_first or (self.is_debugging and finding.kind in RECURRING)) and not self._is_silenced(finding):
            self.pending.append(finding)
            self.noted.emit(finding)

    def note_once(self, finding: Finding) -> None:
        """Take a finding unless it was ever noted before. It is for those that are looked for after each slice."""
        if _identity(finding) not in self._first_ticks:
            self.note(finding)

    def defer(self, finding: Finding) -> None:
        """Keep a finding that may be an idiom, to be reported only if a crash follows."""
        if not self._is_muted:
            self._deferred[finding.address] = finding

    def confirm_deferred(self, crash_tick: int) -> None:
        """Note the last deferred finding, if it came shortly before a crash."""
        recent = [one for one in self._deferred.values() if 0 <= crash_tick - one.tick < _CRASH_WINDOW]
        if recent:
            self.pending.append(max(recent, key=lambda one: one.tick))

    def reset(self) -> None:
        """Stop treating the findings so far as causes, because the user has changed the machine."""
        self._before_reset = len(self.findings)

    def root_cause(self, tick: int) -> Finding | None:
        """Return the finding that had put the program off its course by that moment, if one had."""
        for finding in self.findings[self._before_reset :]:
            is_recent = finding.kind is Kind.RUNNING_DATA and tick - finding.tick < _CRASH_WINDOW
            is_lasting = finding.is_root_cause or finding.kind in _ROOT_CAUSES
            if finding.tick <= tick and (is_recent or is_lasting):
                return finding
        return None

    def resolve(self) -> None:
        """Work out the line to blame for each pending finding, and add it to `findings`."""
        if self.pending:
            pending, self.pending = self.pending, []
            with self.muted():
                blamed = list(filter(None, map(self._blamed, pending)))
            for finding in sorted(blamed, key=lambda finding: finding.tick):
                self._keep(finding)

    def add_crash(self, crash: Finding) -> None:
        """List a crash that is its own cause. It is not announced, since a crash has its own report."""
        if not self._is_silenced(crash) and all(_identity(known) != _identity(crash) for known in self.findings):
            self.findings.append(Finding(crash.kind, crash.message, crash.hint, crash.address, crash.tick))

    def _blamed(self, finding: Finding) -> Finding | None:
        """Return a finding with the address of the line to blame, or None if no line is to blame."""
        history = self._history
        is_in_library = self._is_in_emu8086_library(finding.address)
        if finding.address and not (finding.suspect or is_in_library or finding.kind is Kind.STACK_OVERFLOW):
            return finding
        with history.excursion():
            history.go_to(finding.tick)
            if finding.kind is Kind.STACK_OVERFLOW and self._source.is_garbled(finding.address):
                return None  # nobody wrote that push, and the store which made it is the mistake
            if is_in_library:
                places = (frame.address for frame in backtrace(history.machine) if frame.address)
                return replace(finding, address=next(filterfalse(self._is_in_emu8086_library, places), finding.address))
            if finding.kind is Kind.MISTAKE and isinstance(finding.suspect, range):
                history.replay_to(finding.tick + 1)
                write = last_write.last_memory_write(history, finding.suspect)
                if not write or write.from_outside:
                    return None  # the user did it, with `set`
                routine, address = last_write.actor_at(history, write.tick)
                return replace(finding, routine=routine, address=address, tick=write.tick)
            finding = replace(finding, address=finding.address or history.machine.regs.pc)
            return replace(finding, address=culprit(history, finding))

    def _is_in_emu8086_library(self, address: int) -> bool:
        """Return whether an address is in a routine such as PRINT_STRING, where the caller is to blame."""
        line = self._source.map.line_at(address)
        mnemonic = self._source.map.source_line(line).statement.mnemonic if line else ""
        return mnemonic.startswith("define_") and mnemonic in EMU8086_MACROS

    def _keep(self, finding: Finding) -> None:
        """Add a finding to the list, unless it is known, silenced, or comes after the program has lost its way."""
        is_in_data = finding.kind is not Kind.RUNNING_DATA and not self._source.map.is_code(finding.address)
        if is_in_data or self._is_silenced(finding):
            return
        if known := next((known for known in self.findings if _identity(known) == _identity(finding)), None):
            if known.tick == finding.tick or finding.kind in RECURRING:
                self.met.append(finding)
        elif not (self.root_cause(finding.tick) or self._follows_from_last(finding)):
            self.findings.append(finding)
            self.met.append(finding)
            self.found.emit(finding)

    def _follows_from_last(self, finding: Finding) -> bool:
        """Return whether a finding is an overrun by an address that has just been found never to have been set."""
        last = self.findings[-1] if self.findings else None
        return bool(last and (last.kind, finding.kind) == (Kind.NEVER_SET, Kind.OVERRUN) and last.tick == finding.tick)

    def _is_silenced(self, finding: Finding) -> bool:
        """Return whether a finding's line has `nocheck` in its comment."""
        line = self._source.map.line_at(finding.address)
        comment = line and self._source.map.source_line(line).statement.comment
        return bool(comment and "nocheck" in comment.key)
