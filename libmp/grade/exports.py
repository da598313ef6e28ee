"""Results for other programs: JSON, CSV, JUnit XML, Gradescope, and pictures."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from emu.errors import printable
from emu.pc import palette
from emu.pc.video import HEIGHT, WIDTH
from libmp.grade.results import Failure, Result, Verdict
from libmp.grade.text_report import first_problem, one_line, verdict_lines

_WRONG_PIXEL = 15


def as_json(results: list[Result]) -> str:
    def failures(found: list[Failure]) -> list[dict[str, Any]]:
        keys = ("case", "message", "file", "line", "replay", "summary", "inputs")
        return [{key: getattr(failure, key) for key in keys} for failure in found]

    def routine(verdict: Verdict) -> dict[str, Any]:
        points = {"status": verdict.status, "points": verdict.points, "max_points": verdict.max_points}
        return points | {"failures": failures(verdict.failures), "advice": failures(verdict.advice)}

    return json.dumps(
        [
            {"submission": result.submission, "score": result.score, "max_score": result.max_score}
            | {"routines": {name: routine(verdict) for name, verdict in result.routines.items()}}
            | {"notes": result.notes}
            | ({"error": result.error} if result.error else {})
            for result in results
        ],
        indent=1,
    )


def _cell(text: str) -> str:
    """A spreadsheet would take these for the start of a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", one_line(text))


def write_csv(results: list[Result], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["submission", "score", "max_score", *results[0].routines, "notes"])
        for result in results:
            points = [verdict.points for verdict in result.routines.values()]
            unscored = [
                f"{name}: {v.status}." for name, v in result.routines.items() if v.status in ("library", "missing")
            ]
            notes = " ".join([first_problem(result), *([] if result.error else unscored), *result.notes]).strip()
            writer.writerow([_cell(result.submission), result.score, result.max_score, *points, _cell(notes)])


def _details(result: Result, name: str) -> str:
    return printable(result.error) or "\n".join(verdict_lines(name, result.routines[name]))


def write_junit(results: list[Result], path: Path) -> None:
    from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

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
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def write_gradescope(result: Result, path: Path) -> None:
    tests = [
        {
            "name": name,
            "score": verdict.points,
            "max_score": verdict.max_points,
            "status": "passed" if verdict.points else "failed",
            "output": _details(result, name),
            "output_format": "text",
        }
        for name, verdict in result.routines.items()
    ]
    output = printable(result.error or "\n".join([f"Score: {result.score}/{result.max_score}", *result.notes]))
    report = {"score": result.score, "output": output, "output_format": "text", "test_output_format": "text"}
    path.write_text(json.dumps(report | {"tests": tests}, indent=1), encoding="utf-8")


def write_pictures(result: Result, folder: Path) -> list[Path]:
    """For each wrong frame: what was expected, what was drawn, and where they differ, side by side."""
    from emu.display.images import to_image
    from emu.display.picture import Picture

    paths = []
    for failure in (failure for verdict in result.routines.values() for failure in verdict.failures):
        if failure.frames:
            difference = bytes(_WRONG_PIXEL * (one != other) for one, other in zip(*failure.frames, strict=True))
            rows = (
                frame[y * WIDTH : (y + 1) * WIDTH] for y in range(HEIGHT) for frame in (*failure.frames, difference)
            )
            picture = Picture((3 * WIDTH, HEIGHT), b"".join(rows), palette.GRAPHICS_DAC.translate(palette.TO_8_BITS))
            name = re.sub(r"[^\w.-]+", "_", result.submission).strip("._")[-100:]
            paths.append(folder / f"{name}.{failure.case}.png")
            folder.mkdir(parents=True, exist_ok=True)
            to_image(picture).save(paths[-1])
    return paths
