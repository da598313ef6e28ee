"""Runs the cases of one routine or program, and gives the verdict."""

from collections.abc import Iterator

from emu.findings import Fault
from libmp.assignment.cases import Case, CaseId
from libmp.grading.failures import explain, point_at
from libmp.grading.harness import Harness
from libmp.grading.results import Failure, Verdict
from libmp.grading.routine_harness import RoutineHarness
from libmp.records import GroupRecord

_ENOUGH_FAILURES = 4  # in a group; later ones are nearly always the same mistake again


class TestRun:
    """Runs all the cases of one task, and gathers the verdict."""

    def __init__(self, harness: Harness, seed: int) -> None:
        self._harness, self._task, self._seed = harness, harness.task, seed
        self._verdict = Verdict("passed", harness.task.points)
        # By group, an item for each scored case that has failed: why a person should look, or "" if it is certain
        self._failed: dict[int, list[str]] = {}
        self._closed: set[int] = set()  # groups of which no more cases are run
        self._explained: set[tuple[object, str]] = set()  # each kind of mistake, once for each group that counts apart

    def verdict(self) -> Verdict:
        task, verdict = self._task, self._verdict
        for number, case in enumerate(task.cases_for(self._seed), 1):
            if case.advice and case.group in self._failed:
                self._closed.add(case.group)
            if case.group not in self._closed:
                self._try(CaseId(task.name, number, self._seed), case)
            if self._has_called_its_library_version:
                return Verdict("library", task.points)
        scored = {failure.summary for failure in verdict.failures}
        verdict.advice = [advice for advice in verdict.advice if advice.summary not in scored]
        verdict.works = not verdict.failures
        verdict.doubt = self._harness.doubt if verdict.works else self._doubt()
        broken_rules = list(self._broken_rules())
        verdict.failures[:0] = broken_rules
        verdict.status = "failed" if verdict.failures else "passed"
        for index, group in enumerate(task.groups if task.has_partial_credit else ()):
            passed = not broken_rules and index not in self._failed
            title = f"Group {index + 1} (hidden)" if group.hidden else f"Group {index + 1}"
            points = {"points": group.points if passed else 0, "max_points": group.points}
            hint = group.hint if index in self._failed else ""
            verdict.groups.append(GroupRecord(title=title, **points, passed=passed, hint=hint, hidden=group.hidden))
        return verdict

    @property
    def _has_called_its_library_version(self) -> bool:
        return f"Lib{self._task.name}" in self._harness.library_calls

    def _try(self, case_id: CaseId, case: Case) -> None:
        """Run one case, and explain its failure unless an earlier case has shown the same mistake."""
        harness = self._harness
        harness.prepare(case_id)
        fault = harness.run()
        if not fault and not case.advice:
            self._verdict.cases_passed += 1
        if not fault or self._has_called_its_library_version:
            return
        is_another_runaway = bool(harness.runaways) and not harness.tick_limit
        if not case.advice and not harness.tick_limit:
            harness.runaways.add(harness.name)
        group = self._task.groups[case.group]
        counted_apart = case.group if self._task.has_partial_credit else (group.hint, group.hidden)
        kind = counted_apart, case.title if case.advice else fault.summary or fault.kind
        if kind not in self._explained:
            self._explained.add(kind)
            found = self._verdict.advice if case.advice else self._verdict.failures
            found.append(explain(harness, fault, is_traced=not is_another_runaway))
        if not case.advice:
            self._count_failure(case, fault)

    def _count_failure(self, case: Case, fault: Fault) -> None:
        doubts = self._failed.setdefault(case.group, [])
        if fault.library_name:
            doubts.append(f"{self._task.name} failed where the assignment's {fault.library_name} refused its call.")
        else:
            doubts.append(fault.doubt)
        # More of a series would tell nothing new, and more endless loops take long.
        if case.earlier_calls or fault.used_up_budget or len(doubts) >= _ENOUGH_FAILURES:
            self._closed.add(case.group)

    def _doubt(self) -> str:
        """Return why a person should look, if some points are lost only to failures that are in doubt."""
        in_doubt = [doubts for doubts in self._failed.values() if all(doubts)]
        if in_doubt and (self._task.has_partial_credit or len(in_doubt) == len(self._failed)):
            return in_doubt[0][-1]
        return ""

    def _broken_rules(self) -> Iterator[Failure]:
        """Yield a failure for each rule of the task that is broken, such as `forbid`. Each costs all the points."""
        harness, task = self._harness, self._task
        if found := harness.forbidden_use():
            yield self._rule_failure(f"uses `{found[0]}`, which is forbidden", ".", found[1])
        earns_points = not self._failed or (task.has_partial_credit and len(self._failed) < len(task.groups))
        if earns_points and isinstance(harness, RoutineHarness):
            entry = harness.entry.address
            if task.recursive and not harness.has_recursed:
                yield self._rule_failure("is not recursive", ": it must call itself, and in no case did.", entry)
            if name := harness.missing_call():
                yield self._rule_failure(f"does not call {name}", ": it must, and in no case did.", entry)

    def _rule_failure(self, summary: str, more: str, address: int) -> Failure:
        """Return the failure for a broken rule. It names the first case, as a way into the debugger."""
        first = CaseId(self._task.name, 1, self._seed)
        is_hidden = self._task.groups[self._harness.case_of(first).group].hidden
        failure = Failure(summary, f"{first.routine} {summary}{more}", "" if is_hidden else str(first))
        point_at(failure, address, self._harness)
        return failure
