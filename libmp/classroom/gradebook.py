"""Fills one column of a roster with the grades, without losing any that a person has typed."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from libmp.classroom.downloads import Entry
from libmp.classroom.roster import EXCUSED, NOT_GRADES, Roster, read_roster, squashed
from libmp.classroom.roster_match import match_rows
from libmp.grading.results import Result

_CENT = Decimal("0.01")
_LATE = re.compile(r" - [^-]*\d[^-]* late\b", re.I)  # Moodle's status: "Submitted for grading - 2 days late"
_WAYS_OUT = "give --gradebook another name, or add --regrade to replace it"


class Remark(NamedTuple):
    """Something that the instructor should know about one student's grade."""

    who: str
    text: str


class Filled(NamedTuple):
    """A gradebook that is ready to save, and what the instructor should know of it."""

    data: bytes
    heading: str
    maximum: Decimal | None  # None if the scores are as they were earned
    entered: int
    remarks: dict[str, list[Remark]]  # under their titles, of which none is empty
    names: dict[str, str]  # each submission's student, as the roster spells them


KEPT = "Kept a grade that differs from the grader's; --regrade replaces it"
REPLACED = "Replaced or dropped"
NO_GRADE = "No grade was entered"
NO_ROW = "Not in the roster"


class Gradebook:
    """A roster, matched to a class. Making one finds every fault in the roster, before anyone is graded."""

    def __init__(
        self, roster: Path, target: Path, entries: Sequence[Entry], column: str | None, title: str, regrade: bool
    ) -> None:
        self._entries, self._regrade = entries, regrade
        sites = {entry.student.site for entry in entries if entry.student}
        self._roster = read_roster(roster, sites)
        titles = [title, *{entry.student.assignment for entry in entries if entry.student} - {""}]
        self._column = self._roster.grade_column(column, titles)
        self._maximums = {row: self._roster.maximum(row, self._column) for row in self._roster.students}
        self._matches = match_rows(self._roster, entries)
        self._earlier_grades: dict[int, str] = {}  # by row of the roster
        self._dropped: list[Remark] = []
        if target.is_file() and target.stat().st_size:
            self._read_earlier(target)

    def _read_earlier(self, path: Path) -> None:
        """Read the grades in the gradebook that will be replaced. Refuse it if any other entry in it would be lost."""
        roster = self._roster
        try:
            earlier = read_roster(path, [roster.site] if roster.site else [])
        except UserError as error:
            if self._regrade:
                return
            raise UserError(f"it is not a gradebook ({error.message})", path, hint=_WAYS_OUT) from None
        rows = {_key_of(roster, row): row for row in roster.students}
        columns = {squashed(heading): column for column, heading in enumerate(roster.headings)}
        for old_row in earlier.students:
            row = rows.get(_key_of(earlier, old_row))
            for old_column, heading in enumerate(earlier.headings):
                cell, column = _entry_in(earlier, old_row, old_column), columns.get(squashed(heading))
                if not cell:
                    continue
                now = "" if row is None or column is None else _entry_in(roster, row, column)
                if row is not None and column == self._column:
                    self._earlier_grades[row] = _in_the_style_of(roster, earlier, cell)
                elif earlier.may_be_typed_in(old_column) and _value(earlier, cell) != _value(roster, now):
                    self._dropped.append(Remark(earlier.describe(old_row), f"{cell} under {heading!r}"))
        if self._dropped and not self._regrade:
            lines = "".join(f"\n  {who}: {text}" for who, text in self._dropped)
            raise UserError(f"it has entries that the roster lacks, which would be lost; {_WAYS_OUT}:{lines}", path)

    def fill(self, results: Sequence[Result]) -> Filled:
        """Return the gradebook with the grades entered. Any result that the roster calls late is marked so."""
        roster = self._roster
        names = {}
        for result, match in zip(results, self._matches, strict=True):
            rows = [] if match.doubt else match.rows
            result.late |= any(_LATE.search(roster.value(row, "status")) for row in rows)
            if len(rows) == 1:
                names[result.submission] = roster.name(rows[0])
        owners = {row: index for index, match in enumerate(self._matches) for row in match.rows}
        remarks: dict[str, list[Remark]] = {KEPT: [], REPLACED: list(self._dropped), NO_GRADE: [], NO_ROW: []}
        cells, entered = {}, 0
        for row in roster.students:
            olds = list(filter(None, [self._earlier_grades.get(row), _entry_in(roster, row, self._column)]))
            index, who = owners.get(row), roster.describe(row)
            if excuses := [old for old in olds if squashed(old) in EXCUSED]:
                cells[row] = excuses[0]
                remarks[NO_GRADE].append(Remark(who, "excused"))
            elif index is None or self._why_no_grade(index, results[index]):
                reason = "no submission" if index is None else self._why_no_grade(index, results[index])
                cells[row] = olds[0] if olds else ""
                remarks[NO_GRADE].append(Remark(who, f"{reason}; the cell keeps its {olds[0]}" if olds else reason))
            else:
                grade = _scaled(results[index], self._maximums[row])
                cells[row] = new = roster.sheet.text_of(grade)
                others = list(dict.fromkeys(old for old in olds if _value(roster, old) != grade))
                if others and not self._regrade:
                    cells[row] = others[0]
                    in_roster = f"the roster has {others[1]}, and " if others[1:] else ""
                    remarks[KEPT].append(Remark(who, f"kept {others[0]}; {in_roster}the grader gives {new}"))
                    continue
                entered += 1
                if others:
                    remarks[REPLACED].append(Remark(who, f"{' and '.join(others)} became {new}"))
        for entry, match in zip(self._entries, self._matches, strict=True):
            if not match.rows:
                remarks[NO_ROW].append(Remark(entry.submission.name, match.doubt))
        maximum = next(filter(None, self._maximums.values()), None)
        remarks = {title: listed for title, listed in remarks.items() if listed}
        heading = roster.headings[self._column]
        return Filled(roster.sheet.changed(self._column, cells), heading, maximum, entered, remarks, names)

    def _why_no_grade(self, index: int, result: Result) -> str:
        """Return why a submission's score must not be entered, or "" if it may be."""
        if doubt := self._matches[index].doubt:
            return doubt
        if result.score is None:
            return "the grader failed"
        return "" if result.score_stands else "under review"


def _key_of(roster: Roster, row: int) -> str:
    """Return the student's ID, in a form that a trip through Excel does not change."""
    return roster.student_id(row).casefold().lstrip("0")


def _entry_in(roster: Roster, row: int, column: int) -> str:
    """Return a cell's text, unless it is only the site's word for an empty cell."""
    cell = roster.sheet.cell(row, column)
    return "" if cell == "-" or squashed(cell) in NOT_GRADES else cell


def _value(roster: Roster, cell: str) -> Decimal | str:
    """Return a cell as a number if it is one, so that 7 and 7.00 are equal."""
    number = roster.sheet.number(cell)
    return cell if number is None else number


def _in_the_style_of(roster: Roster, source: Roster, cell: str) -> str:
    """Return a cell of `source` with the roster's decimal mark."""
    number = source.sheet.number(cell)
    return cell if number is None else roster.sheet.text_of(number)


def _scaled(result: Result, maximum: Decimal | None) -> Decimal:
    """Return a score as a share of the column's maximum, to two places."""
    score = Decimal(str(result.score))
    if maximum is None or not result.max_score:
        return score
    return min(maximum, (score * maximum / Decimal(str(result.max_score))).quantize(_CENT, ROUND_HALF_UP))
