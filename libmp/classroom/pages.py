"""Makes the HTML pages: one for each student, and an index for the instructor. Each is whole in one file."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from math import ceil
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from emu.display.capture import png, to_image
from emu.display.picture import render
from emu.errors import printable
from emu.pc.video.frame import Frame
from emu.syntax.statement import parse_statement
from libmp.classroom.downloads import MARK
from libmp.classroom.gradebook import Filled
from libmp.classroom.panels import LABELS, compare
from libmp.grading.results import MODEL, Result
from libmp.grading.text_report import commonest_mistakes, copy_groups, verdict_summary

_BARS = 10
_MAZE_ROW = re.compile(r"[ \d]{3} (?P<cells>[#E +.S@X]+)")


class Row(NamedTuple):
    """One student in the index."""

    name: str
    student_id: str  # or whatever else tells them from a namesake
    result: Result
    page: Path


def student_page(title: str, name: str, result: Result, is_under_review: bool) -> str:
    """Return a student's page. `result` must have been through `for_the_student`, which empties its `review`."""
    template = _templates().get_template("student.html")
    return template.render(title=title, name=name, result=result, is_under_review=is_under_review)


def index_page(title: str, rows: Sequence[Row], gradebook: Filled | None) -> str:
    """Return the instructor's page, on the whole class."""
    results = [row.result for row in rows]
    scores = [result.score or 0 for result in results if result.score_stands]
    top = results[0].max_score
    passes = {name: sum(one.routines[name].status == "passed" for one in results) for name in results[0].routines}
    template = _templates().get_template("index.html")
    return template.render(
        title=title,
        rows=sorted(rows, key=lambda row: (not row.result.review, row.name.casefold())),
        by_submission={row.result.submission: row for row in rows},
        namesakes={name for name, count in Counter(row.name for row in rows).items() if count > 1},
        top=top,
        scores=scores,
        mean=mean(scores or [0]),
        median=median(scores or [0]),
        bars=_bars(scores, top),
        passes=passes,
        mistakes=commonest_mistakes(results),
        copies=copy_groups(results),
        gradebook=gradebook,
    )


def _bars(scores: Sequence[int], top: int) -> dict[str, int]:
    """Return the histogram's bars, as a count of students by label. Full marks have one of their own."""
    step = max(1, ceil(top / _BARS))
    spans = [*(range(low, min(low + step, top)) for low in range(0, top, step)), range(top, top + 1)]
    labels = [f"{span[0]}–{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    return {label: sum(score in span for score in scores) for label, span in zip(labels, spans, strict=True)}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("libmp.classroom"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals.update(MARK=MARK.decode(), MODEL=MODEL, summary=verdict_summary)
    templates.filters.update(tokens=_tokens, maze=_maze, comparison=_comparison, screen=_screen, link=_link)
    return templates


def _link(path: Path) -> str:
    return quote(path.as_posix())


def _tokens(line: str) -> Iterator[tuple[str, str]]:
    """Yield each piece of a line of source, with the class that colours it."""
    statement, end = parse_statement(line.expandtabs()), 0
    coloured = [("label", statement.label), ("mnemonic", statement.operation)]
    coloured += [("string", token) for token in statement.tokens if token.is_string]
    for kind, token in (*coloured, ("comment", statement.comment)):
        if token and token.column >= end:
            yield "operands", statement.text[end : token.column]
            yield kind, token.text
            end = token.end
    yield "operands", statement.text[end:]


def _maze(picture: Sequence[str]) -> list[str]:
    """Return the rows of cells, if the picture is of a maze. Any other is shown as text."""
    rows = [_MAZE_ROW.fullmatch(row) for row in picture[1:]]
    return [row["cells"] for row in rows if row] if all(rows) else []


@lru_cache(maxsize=64)  # classmates make the same mistake
def _comparison(frames: tuple[bytes, bytes]) -> dict[str, list[tuple[str, str]]]:
    """Return the label and URL of each panel of a wrong screen, under the heading of its row."""
    panels = compare(*frames)
    rows = {f"The whole screen: {panels.summary}": panels.whole, f"Close up: {panels.place}": panels.close}
    return {heading: list(zip(LABELS, map(_address, row), strict=True)) for heading, row in rows.items()}


def _screen(frame: Frame) -> str:
    return _address(to_image(render(frame)).convert("RGB"))


def _address(image: Image.Image) -> str:
    """Return an image as a URL that holds its data."""
    return f"data:image/png;base64,{b64encode(png(image)).decode()}"
