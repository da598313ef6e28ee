"""Writes results as text for people to read."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from click import style

from emu.errors import counted, printable, some_of
from libmp.grading.results import COPIES_NAMED, MODEL, UNBUILT, Cost, Failure, Result, Verdict, case_heading

_COLOURS = {"passed": "green", "failed": "red", "library": "yellow", "missing": "yellow", "ungraded": "red"}
_COMMONEST = 8
_NOTES_IN_A_CLASS = 3


def one_line(text: str) -> str:
    """Return untrusted text as one printable line."""
    return printable(text).replace("\n", "\\n")


def failure_lines(failure: Failure) -> Iterator[str]:
    """Yield all that is known of one failure."""
    yield from failure.message.splitlines()
    if failure.file and failure.line:
        yield f"{one_line(failure.file)}:{failure.line}: {one_line(failure.source.expandtabs())}"
    if failure.title or failure.inputs:
        yield case_heading(failure.case, failure.title, failure.inputs)
        if failure.hidden:
            yield "This case is hidden from students."
    for row, legend in zip_longest(failure.picture, failure.legend[: len(failure.picture)], fillvalue=""):
        yield f"{row}   {legend}".rstrip()
    if failure.diff:
        yield "Expected (-) and printed (+):"
        yield from (f"  {line}" for line in failure.diff)
    if failure.hint:
        yield f"Hint: {failure.hint}"
    if failure.replay:
        yield f"To step through it: {one_line(str(failure.replay))}"


def verdict_summary(name: str, verdict: Verdict) -> str:
    """Return the phrase that follows a task's status."""
    return {
        "passed": "its one case" if verdict.cases_passed == 1 else f"all {verdict.cases_passed} cases",
        "failed": verdict.failures[0].summary if verdict.failures else "",
        "library": f"it calls Lib{name}, so it earns nothing yet",
        "missing": f"there is no file {verdict.file}" if verdict.file else f"there is no label {name}",
        "ungraded": "the grader failed",
    }[verdict.status]


def _cost_text(own: Cost, model: Cost | None) -> str:
    text = f"Over {own.cases} cases" if own.cases > 1 else "On 1 case"
    text += f": {counted(own.instructions, 'instruction')} and {own.stack_bytes} bytes of stack"
    return f"{text} (the model: {model.instructions:,} and {model.stack_bytes})." if model else f"{text}."


def verdict_lines(name: str, verdict: Verdict) -> Iterator[str]:
    """Yield a task's summary, and then its cost, failures and advice."""
    yield verdict_summary(name, verdict)
    if verdict.cost:
        yield _cost_text(verdict.cost, verdict.models_cost)
    if verdict.failures and verdict.groups:
        yield "; ".join(f"{group.title}: {group.points}/{group.max_points}" for group in verdict.groups)
    hints, mistakes = set(), set()
    for index, failure in enumerate(verdict.failures):
        mistake, case = (failure.summary, failure.file, failure.line), failure.case or "another case"
        if index == 0:
            yield from map(printable, failure_lines(failure))
        else:
            yield printable(f"The same in {case}." if mistake in mistakes else f"Also, in {case}: {failure.message}")
            if failure.hint and failure.hint not in hints:
                yield printable(f"Hint: {failure.hint}")
        hints.add(failure.hint)
        mistakes.add(mistake)
    for advice in verdict.advice:
        option = f" (--case {advice.case})" if advice.case else ""
        yield printable(f"Advice, not scored: with {advice.title}, it {advice.summary}{option}.")


def student_report(result: Result) -> Iterator[str]:
    """Yield the lines of the full report on one submission."""
    yield style(one_line(result.submission), bold=True)
    if result.error:
        yield from (f"  {line}" for line in printable(result.error).splitlines())
    else:
        yield from _routine_lines(result)
    for note in _remarks(result):
        yield from (style(f"  {line}", fg="yellow") for line in printable(note).splitlines())
    if any(verdict.failures and not verdict.file for verdict in result.routines.values()):
        yield "  Each routine is called alone: your main program does not run, and the library supplies the others."
    yield style("No score" if result.score is None else f"Score: {result.score}/{result.max_score}", bold=True)


def _routine_lines(result: Result) -> Iterator[str]:
    previous: list[str] = []
    for name, verdict in result.routines.items():
        summary, *details = verdict_lines(name, verdict)
        status = style(f"{verdict.status:<9}", fg=_COLOURS[verdict.status], bold=True)
        yield f"  {name:<16} {verdict.points:>2}/{verdict.max_points:<3} {status}{summary}"
        if not (summary == UNBUILT and details == previous):  # one file's errors cost each of its routines
            yield from (f"      {line}" for line in details)
        previous = details


def _remarks(result: Result) -> list[str]:
    """Return the notes on a submission, preceded by any reason for review that the report does not give elsewhere."""
    if result.error:
        return result.notes
    failures = [failure for verdict in result.routines.values() for failure in verdict.failures]
    errors = [failure.message.partition("\n")[0] for failure in failures if failure.summary == UNBUILT]
    # A reason quotes these with their paths shortened.
    given = tuple(text.replace(f"{result.submission}{os.sep}", "") for text in (*result.notes, *errors))
    return [*(reason for reason in result.review if not reason.endswith(given)), *result.notes]


def first_problem(result: Result) -> str:
    """Return why a submission could not be built, or else each task's first failure."""
    messages = [failure.message for verdict in result.routines.values() for failure in verdict.failures[:1]]
    return result.error.partition("\n")[0] or " ".join(messages)


def class_report(results: list[Result]) -> Iterator[str]:
    """Yield the lines of a class's report: who to review, a table of scores, near copies and common mistakes."""
    if to_review := [result for result in results if result.review]:
        yield style(f"To review ({len(to_review)})", bold=True)
        yield from (one_line(f"  {result.submission}: {' '.join(result.review)}") for result in to_review)
        yield ""
    width = min(40, max(len("submission"), *(len(one_line(result.submission)) for result in results)))
    names = {name: max(len(name), 7) for name in results[0].routines}
    yield style(
        "  ".join([f"{'submission':<{width}}", "score", *(f"{name:<{names[name]}}" for name in names)]), bold=True
    )
    for result in sorted(results, key=lambda result: not result.review):
        cells = [
            style(f"{verdict.status:<{names[name]}}", fg=_COLOURS[verdict.status])
            for name, verdict in result.routines.items()
        ]
        if result.error:
            cells = [style(one_line(first_problem(result)), fg="red")]
        if result.late:
            cells.append("late")
        score = "none" if result.score is None else result.score
        yield "  ".join([f"{one_line(result.submission):<{width}}", f"{score:>5}", *cells])
        for note in result.notes[:_NOTES_IN_A_CLASS]:
            yield from (f"    {line}" for line in printable(note).splitlines()[:1])
        if len(result.notes) > _NOTES_IN_A_CLASS:
            yield f"    and {len(result.notes) - _NOTES_IN_A_CLASS} more"
    yield f"\n{_totals(results)}"
    if groups := copy_groups(results):
        yield style("\nNear copies, for a person to judge", bold=True)
        yield from (one_line(f"  {some_of(group, COPIES_NAMED)}") for group in groups)
    if mistakes := commonest_mistakes(results):
        yield style("\nCommonest mistakes", bold=True)
        yield from (f"{count:>5}  {mistake}" for mistake, count in mistakes)
        yield "\nGrade one submission alone to see its failures in full."


def _totals(results: list[Result]) -> str:
    """Return the sentences that sum up a class's scores."""
    scores = [result.score or 0 for result in results if result.score_stands]
    ungraded = sum(result.score is None for result in results)
    sentences = [f"{len(results)} submissions."]
    if scores:
        mean, top = sum(scores) / len(scores), results[0].max_score
        verb = "has" if scores.count(top) == 1 else "have"
        sentences.append(f"The mean is {mean:.1f} of {top}, and {scores.count(top)} {verb} full marks.")
    if scores and (unsettled := len(results) - len(scores) - ungraded):
        sentences.append(f"That leaves out {unsettled} under review with no points.")
    if ungraded:
        sentences.append(f"The grader failed on {ungraded}, which have no score.")
    return " ".join(sentences)


def copy_groups(results: list[Result]) -> list[list[str]]:
    """Return groups in which each submission is a near copy of at least one other. The model comes first."""
    similar = {result.submission: result.similar for result in results if result.similar}
    similar[MODEL] = [name for name, others in similar.items() if MODEL in others]
    groups, left = [], set(similar)
    for first in (MODEL, *similar):
        if first in left and similar[first]:
            left.remove(first)
            group = [first]
            for name in group:  # it grows
                found = left.intersection(similar[name])
                left -= found
                group += sorted(found)
            groups.append(group)
    return groups


def commonest_mistakes(results: list[Result]) -> list[tuple[str, int]]:
    """Return the class's most frequent mistakes, each with how many submissions have it."""
    graded = (result for result in results if result.score is not None)
    return Counter(mistake for result in graded for mistake in _mistakes(result)).most_common(_COMMONEST)


def _mistakes(result: Result) -> Iterator[str]:
    unbuilt = [name for name, one in result.routines.items() if one.failures and one.failures[0].summary == UNBUILT]
    if result.error or unbuilt:  # one error may cost several routines
        yield UNBUILT
    for name, verdict in result.routines.items():
        if verdict.status != "passed" and name not in unbuilt and not result.error:
            other = {"library": "still calls the library", "missing": "is missing"}
            yield f"{name} {verdict.failures[0].summary if verdict.failures else other[verdict.status]}"
