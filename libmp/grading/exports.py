"""Writes results for other programs: JSON, CSV, JUnit XML and Gradescope."""

import csv
import json
import re
from io import StringIO
from pathlib import Path
from typing import Any

from emu.errors import printable, some_of
from emu.writing import write_file
from libmp.grading.privacy import for_the_student
from libmp.grading.results import COPIES_NAMED, Failure, Result, Verdict
from libmp.grading.text_report import first_problem, one_line, verdict_lines
from libmp.records import FailureRecord, Report, RoutineRecord
from libmp.submissions.discovery import Submission

GRADER_FAILED = "The grader failed, through no fault of yours. Please tell your instructor."

_CLASS_COLUMNS = "student", "late", "review", "similar"


def as_json(results: list[Result]) -> str:
    """Return the text that `grade --json` prints."""
    return json.dumps(list(map(as_record, results)), indent=1)


def as_record(result: Result) -> Report:
    """Return one submission's part of the JSON."""
    report = Report(submission=result.submission, score=result.score, max_score=result.max_score)
    report["routines"] = {name: _routine_record(verdict) for name, verdict in result.routines.items()}
    report.update({key: getattr(result, key) for key in ("notes", *_CLASS_COLUMNS)})
    if result.error:
        report["error"] = result.error
    return report


def _routine_record(verdict: Verdict) -> RoutineRecord:
    file, line = verdict.start or (None, None)
    return RoutineRecord(
        status=verdict.status,
        points=verdict.points,
        max_points=verdict.max_points,
        file=file,
        line=line,
        failures=list(map(_failure_record, verdict.failures)),
        advice=list(map(_failure_record, verdict.advice)),
        groups=verdict.groups,
    )


def _failure_record(failure: Failure) -> FailureRecord:
    fields = {key: getattr(failure, key) for key in FailureRecord.__annotations__}
    return FailureRecord(fields, replay=str(failure.replay or ""))


def _cell(text: str) -> str:
    """Return text for a CSV cell, with a quote before what a spreadsheet would take for a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", one_line(text))


def write_csv(results: list[Result], path: Path) -> None:
    """Write a row for each submission."""
    with StringIO(newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["submission", "score", "max_score", *results[0].routines, "notes", *_CLASS_COLUMNS])
        for result in results:
            points = [verdict.points for verdict in result.routines.values()]
            unscored = [
                f"{name}: {v.status}." for name, v in result.routines.items() if v.status in ("library", "missing")
            ]
            notes = " ".join([first_problem(result), *([] if result.error else unscored), *result.notes]).strip()
            late = "late" if result.late else ""
            texts = notes, result.student or "", late, " ".join(result.review), some_of(result.similar, COPIES_NAMED)
            writer.writerow([_cell(result.submission), result.score, result.max_score, *points, *map(_cell, texts)])
        write_file(path, stream.getvalue().encode())


def _details(result: Result, name: str) -> str:
    return printable(result.error) or "\n".join(verdict_lines(name, result.routines[name]))


def write_junit(results: list[Result], path: Path) -> None:
    """Write a test suite for each submission, with a test for each task."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("testsuites")
    for result in results:
        submission, tag = one_line(result.submission), "error" if result.error else "failure"
        lost = [name for name, verdict in result.routines.items() if verdict.status != "passed"]
        counts = {"tests": str(len(result.routines)), "failures": "0", "errors": "0", f"{tag}s": str(len(lost))}
        suite = SubElement(root, "testsuite", {"name": submission, **counts})
        for name in result.routines:
            test = SubElement(suite, "testcase", classname=submission, name=name)
            if name in lost:
                details = _details(result, name)
                SubElement(test, tag, message=details.partition("\n")[0]).text = details
    indent(root)
    write_file(path, tostring(root, "utf-8", xml_declaration=True))


def write_gradescope(result: Result, submission: Submission, seed: int, path: Path) -> None:
    """Write Gradescope's results.json, which the student reads.

    The submission's path must be absolute, so that it is not mistaken for a word.
    """
    report: dict[str, Any] = {"output_format": "text", "test_output_format": "text", "stdout_visibility": "hidden"}
    if result.score is None:  # Gradescope takes a file with no score for the autograder's failure
        report["output"] = GRADER_FAILED
    else:
        result = for_the_student(result, submission, seed)
        summary = result.error or f"Score: {result.score}/{result.max_score}"
        report |= {"score": result.score, "output": printable("\n".join([summary, *result.notes]))}
        report["tests"] = [
            {
                "name": name,
                "score": verdict.points,
                "max_score": verdict.max_points,
                "status": "passed" if verdict.status == "passed" else "failed",
                "output": _details(result, name),
                "output_format": "text",
            }
            for name, verdict in result.routines.items()
        ]
    write_file(path, json.dumps(report, indent=1).encode())
