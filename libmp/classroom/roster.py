"""Reads a course site's export: which rows are students, which column takes the grade, and its maximum."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from emu.errors import UserError, printable, some_of, suggestion
from libmp.classroom.layouts import Site
from libmp.classroom.sheet import Sheet, read_sheet

GITHUB_COLUMNS = ("githubusername", "github", "studentrepositoryname")
LOGIN_COLUMNS = (
    *("username", "sisloginid", "login", "sisuserid", "studentid", "id"),
    *("idnumber", "studentnumber", "rollno", "rollnumber", "emailaddress", "email"),
)
EXCUSED = ("ex", "excused", "exempt")
NOT_GRADES = ("needsgrading", "needsmarking", "inprogress")  # Blackboard shows these in an empty cell

_ID_COLUMNS = (*GITHUB_COLUMNS, *LOGIN_COLUMNS, "identifier")
_NAME_COLUMNS = ("student", "fullname", "name", "firstname", "lastname")
_NEVER_GRADES = {*_ID_COLUMNS, *_NAME_COLUMNS, "section", "maximumgrade"}
_MAXIMUM_COLUMNS = {Site.MOODLE: "maximumgrade", Site.GITHUB: "pointsavailable"}
_CANVAS_COLUMN = re.compile(r"(?P<title>.*?)\s*\((?P<id>\d+)\)", re.S)
_BLACKBOARD_COLUMN = re.compile(r"(?P<title>.*?)\s*(?:\[[^\[\]:]*:(?P<points>[^\[\]]*)\])?\s*\|\s*(?P<id>\d+)", re.S)
_PARTICIPANT = re.compile(r"\D+(?P<id>\d+)")
_COLUMNS_NAMED = 12


def squashed(text: str) -> str:
    """Return only a text's letters and digits, in lower case. Accents that macOS has split off are joined on again."""
    return re.sub(r"[\W_]", "", normalize("NFC", text).casefold())


@dataclass
class Roster:
    """A list of students. A column is named by its *key*, which is its heading after `squashed`."""

    sheet: Sheet
    site: Site | None  # None for a list of the instructor's own

    @property
    def headings(self) -> list[str]:
        return self.sheet.rows[self.sheet.header]

    @cached_property
    def _keys(self) -> list[str]:
        return list(map(squashed, self.headings))

    def columns(self, *keys: str) -> list[int]:
        return [self._keys.index(key) for key in keys if key in self._keys]

    def value(self, row: int, key: str) -> str:
        return "".join(self.sheet.cell(row, column) for column in self.columns(key))

    @cached_property
    def students(self) -> list[int]:
        """The rows that are students. Canvas's rows of points and posting policies have no ID."""
        naming = self.columns(*_ID_COLUMNS)
        below = range(self.sheet.header + 1, len(self.sheet.rows))
        return [row for row in below if any(self.sheet.cell(row, column) for column in naming)]

    def participant(self, row: int) -> str:
        """Return Moodle's number for the student."""
        cell = self.value(row, "identifier") or self.value(row, "id")
        return found["id"] if (found := _PARTICIPANT.fullmatch(cell)) else cell

    def name(self, row: int) -> str:
        names = [self.sheet.cell(row, column) for column in self.columns(*_NAME_COLUMNS)]
        return " ".join(filter(None, names))

    def student_id(self, row: int) -> str:
        """Return the text that identifies a row's student: the site's own ID, or else the first that the row has."""
        own = {Site.CANVAS: "id", Site.MOODLE: "identifier", None: ""}.get(self.site, "username")
        return next(text for key in (own, *_ID_COLUMNS) if (text := self.value(row, key)))

    def describe(self, row: int) -> str:
        return f"{self.name(row)} ({self.student_id(row)})" if self.name(row) else self.student_id(row)

    def may_be_typed_in(self, column: int) -> bool:
        """Return whether a column is for grades or comments, and is not one that the site fills in itself."""
        if self.site in (Site.CANVAS, Site.BLACKBOARD):
            return column in self._assignments
        if self.site is Site.MOODLE and self.columns("grade"):
            return self._keys[column] in ("grade", "feedbackcomments")
        return self._keys[column] not in _NEVER_GRADES

    def grade_column(self, name: str | None, titles: Sequence[str]) -> int:
        """Return the column of that name, or else the only one that one of the assignment's titles can mean.

        A list of the instructor's own that has none gets a new column, under the first title.
        """
        if name is not None:
            return self._named_column(name)
        is_own_list = not self._assignments and self.site in (None, Site.GITHUB)
        if is_own_list:
            headings = dict(enumerate(self.headings))
        else:
            headings = {column: parts["title"] for column, parts in self._assignments.items()}
        exact = [column for column, text in headings.items() if _spaceless(text) in map(_spaceless, titles)]
        if len(exact) == 1:
            return exact[0]
        if not self._assignments and (general := self.columns("pointsawarded", "grade")):
            return general[0]
        guesses = [column for column, text in headings.items() if _mentions(text, titles)] or list(self._assignments)
        if len(guesses) == 1 and not any(self._has_grade(row, guesses[0]) for row in self.students):
            return guesses[0]  # a guess must not mix two assignments' grades
        if is_own_list and not guesses:
            self._keys.append(squashed(titles[0]))
            return self.sheet.add_column(titles[0])
        raise UserError(f"say which column takes the grades, with --column. {self._choices()}", self.sheet.path)

    def _has_grade(self, row: int, column: int) -> bool:
        """Return whether a cell has a grade, which may be a word. A site may fill in 0 by itself, for missing work."""
        cell = self.sheet.cell(row, column)
        return squashed(cell) not in ("", *EXCUSED, *NOT_GRADES) and self.sheet.number(cell) != 0

    def _named_column(self, name: str) -> int:
        """Return the column that `--column` names: by its heading, or by the title or number in that."""
        names = {column: [text] for column, text in enumerate(self.headings)}
        for column, parts in self._assignments.items():
            names[column] += parts["title"], parts["id"]
        found = [column for column, texts in names.items() if name.strip().casefold() in map(str.casefold, texts)]
        found = found or [column for column, texts in names.items() if _spaceless(name) in map(_spaceless, texts)]
        if not found:
            near = suggestion(name, [*self.headings, *(parts["title"] for parts in self._assignments.values())]) or "."
            raise UserError(f"it has no column {name!r}{printable(near)} {self._choices()}", self.sheet.path)
        if len(found) > 1:
            raise UserError(f"{len(found)} columns are called {name!r}. {self._choices()}", self.sheet.path)
        if self._keys[found[0]] in _NEVER_GRADES:
            raise UserError(f"the column {name!r} does not hold grades. {self._choices()}", self.sheet.path)
        return found[0]

    @cached_property
    def _assignments(self) -> dict[int, re.Match[str]]:
        """The parts of each heading that stands for an assignment, by column."""
        pattern = _CANVAS_COLUMN if self.site is Site.CANVAS else _BLACKBOARD_COLUMN
        found = {column: parts for column, text in enumerate(self.headings) if (parts := pattern.fullmatch(text))}
        if self.site is Site.CANVAS:
            return {column: parts for column, parts in found.items() if "read only" not in self._points(column)[1]}
        return {column: parts for column, parts in found.items() if "up to" not in (parts["points"] or "")}  # a total

    def _choices(self) -> str:
        """Return a sentence that lists the columns which could take grades."""
        others = [column for column, key in enumerate(self._keys) if key and key not in _NEVER_GRADES]
        names = [repr(self.headings[column]) for column in list(self._assignments) or others]
        return f"It has {some_of(names, _COLUMNS_NAMED)}." if names else "It has no column for an assignment."

    def _points(self, column: int) -> tuple[int, str]:
        """Return Canvas's row of maximums, and its cell in this column."""
        for row in range(self.sheet.header + 1, len(self.sheet.rows)):
            if "pointspossible" in map(squashed, self.sheet.rows[row]):
                return row, self.sheet.cell(row, column).lower()
        raise UserError("it has no row of Points Possible, which the grades are scaled to", self.sheet.path)

    def maximum(self, row: int, column: int) -> Decimal | None:
        """Return what a cell is out of, or None if the roster does not say, or says 0."""
        if self.site is Site.CANVAS:
            row, text = self._points(column)
        elif self.site in _MAXIMUM_COLUMNS:
            text = self.value(row, _MAXIMUM_COLUMNS[self.site])
            if self.site is Site.MOODLE and not self.columns("maximumgrade"):
                text = self.sheet.cell(row, column + 1)  # in any language, it follows the grade
        else:
            parts = _BLACKBOARD_COLUMN.fullmatch(self.headings[column])
            digits = re.search(r"\d[\d.,]*", parts["points"] or "") if parts else None
            row, text = self.sheet.header, digits[0] if digits else ""
        maximum = self.sheet.number(text)
        if maximum is None and (text or (self.site is Site.MOODLE and self.participant(row).isdigit())):
            problem = f"the column {self.headings[column]!r} is out of {text!r}, which is not a number of points"
            raise UserError(problem, self.sheet.path, self.sheet.line_of(row))
        return maximum or None


def read_roster(path: Path, expected: Collection[Site]) -> Roster:
    """Read and check a roster. `expected` are the sites that the submissions came from."""
    sheet = read_sheet(path, is_header=lambda row: any(squashed(cell) in _ID_COLUMNS for cell in row))
    if not sheet:
        raise UserError("it has no column that identifies students, such as ID, Identifier or Username", path)
    roster = Roster(sheet, None)
    roster.site = _site_of(roster, expected)
    if not roster.students:
        raise UserError("it lists no students", path)
    for row in roster.students:
        if any(sheet.rows[row][len(roster.headings) :]):
            raise UserError("this row has more cells than there are headings", path, sheet.line_of(row))
    return roster


def _site_of(roster: Roster, expected: Collection[Site]) -> Site | None:
    """Return the site that exports such headings, or None for a list of the instructor's own."""
    if roster.columns(*GITHUB_COLUMNS) and not roster.columns("id", "username"):
        return Site.GITHUB
    if roster.columns("identifier") and roster.columns("grade", "maximumgrade"):
        return Site.MOODLE
    # In another language the heading may be ID, and the word for "Participant" is another.
    ids = [roster.value(row, "identifier") or roster.value(row, "id") for row in roster.students]
    if Site.MOODLE in expected and all(map(_PARTICIPANT.fullmatch, ids)):
        return Site.MOODLE
    if roster.columns("id") and (roster.columns("student") or roster.columns("section", "sisloginid", "sisuserid")):
        return Site.CANVAS
    if roster.columns("username") and any(map(_BLACKBOARD_COLUMN.fullmatch, roster.headings)):
        return Site.BLACKBOARD
    return None


def _spaceless(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.casefold())


def _mentions(heading: str, titles: Collection[str]) -> bool:
    """Return whether a heading has one of the titles among its words, as "Lab 5 marks" has "lab5"."""
    patterns = (r"[\s_-]*".join(map(re.escape, _spaceless(title))) for title in titles)
    return any(re.search(rf"(?<!\w){pattern}(?!\w)", heading, re.I) for pattern in patterns)
