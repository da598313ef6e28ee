"""Finds the rows of a roster that each submission belongs to.

It goes by IDs and usernames, and never by a person's name alone. In doubt, it gives the submission no row.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from emu.errors import UserError
from libmp.classroom.downloads import Entry
from libmp.classroom.layouts import Site, Student
from libmp.classroom.roster import GITHUB_COLUMNS, LOGIN_COLUMNS, Roster, squashed
from libmp.submissions.files import stem_of

_AS_A_FLOAT = re.compile(r"^(\d+)\.0+$")  # as some programs save an ID
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_ID = 4  # within a longer name, where a shorter one could be the number of a lab or a section


class Match(NamedTuple):
    """The rows of the roster that one submission fits."""

    rows: list[int]  # several for a team
    doubt: str = ""  # why the rows cannot be given the grade


def match_rows(roster: Roster, entries: Sequence[Entry]) -> list[Match]:
    """Return each submission's rows. Refuse a roster that has none of the class."""
    matcher = _Matcher(roster, [_plain_name(entry) for entry in entries if not entry.student])
    matches = [matcher.match(entry) for entry in entries]
    if not any(match.rows for match in matches):
        example = entries[0].student.id if entries[0].student else entries[0].submission.name
        problem = matches[0].doubt if entries[0].student and entries[0].student.anonymous else f"{example!r} is not"
        raise UserError(f"none of the submissions is in it ({problem}); is it this class's?", roster.sheet.path)

    claims = defaultdict(list)
    for entry, match in zip(entries, matches, strict=True):
        for row in match.rows:
            claims[row].append(entry.submission.name)
    for index, match in enumerate(matches):
        if rivals := next((claims[row] for row in match.rows if len(claims[row]) > 1), None):
            matches[index] = Match(match.rows, f"{len(rivals)} submissions fit one row: {', '.join(rivals[:5])}")
    return matches


def _plain_name(entry: Entry) -> str:
    path = entry.submission.path
    return path.name.casefold() if path.is_dir() else stem_of(path)


class _Matcher:
    """Looks submissions up in a roster. `plain_names` are the names of those that came from no site."""

    def __init__(self, roster: Roster, plain_names: Sequence[str]) -> None:
        self._roster = roster
        uses = Counter(word for name in plain_names for word in set(_WORD.findall(name)))
        self._common_words = {word for word, count in uses.items() if count > max(1, len(plain_names) // 2)}
        self._rows: dict[tuple[str, str], set[int]] = defaultdict(set)  # by a kind of text, and that text
        for row in roster.students:
            for kind, text in self._texts_of(row):
                self._rows[kind, text.casefold()].add(row)

    def _texts_of(self, row: int) -> Iterator[tuple[str, str]]:
        """Yield each text by which a row can be found, with its kind: a column's key, or one of the names below."""
        roster = self._roster
        for key in (*LOGIN_COLUMNS, *GITHUB_COLUMNS):
            text = _AS_A_FLOAT.sub(r"\1", roster.value(row, key))
            yield "github" if key in GITHUB_COLUMNS else key, text
            for login in (text, text.partition("@")[0]):
                yield from (("login", login), ("squashed login", squashed(login)))
        if roster.site is Site.MOODLE:
            yield from (("participant", roster.participant(row)), ("team", squashed(roster.value(row, "group"))))
            yield from (("any cell", squashed(cell)) for cell in roster.sheet.rows[row])

    def _find(self, kind: str, text: str) -> list[int]:
        """Return the rows that have a text. Excel may have dropped the leading zeros of a username."""
        may_lose_zeros = text.isdigit() and kind in ("login", "username", "github")
        spellings = [text, text.lstrip("0")] if may_lose_zeros else [text.casefold()]
        return next((sorted(self._rows[kind, one]) for one in spellings if one and (kind, one) in self._rows), [])

    def match(self, entry: Entry) -> Match:
        """Return the rows of one submission. Each site has its own way to name a student."""
        student = entry.student
        if not student:  # a file or folder that the instructor named
            name = _plain_name(entry)
            return self._single(self._find("login", name) or self._rows_named_in(name))
        self._check_site(student.site)
        if student.anonymous:
            return Match([], "Canvas hides who handed it in, until the grades are posted")
        if student.site is Site.MOODLE:
            return self._moodle(student)
        if student.site is Site.GITHUB and self._roster.columns(*GITHUB_COLUMNS):
            rows = self._find("github", student.submission)
            team = [row for row in rows if self._roster.value(row, "groupname")]
            return Match(team) if team else self._single(rows or self._find("github", student.id))
        kind = {Site.CANVAS: "id", Site.BLACKBOARD: "username", Site.GITHUB: "login"}[student.site]
        return self._single(self._find(kind, student.id))

    def _rows_named_in(self, name: str) -> list[int]:
        """Return the rows whose ID or username is a run of the words in a longer name.

        Letters alone might be a first name. So a run must look like an ID, as in 22L-1234_A_02, or else the other
        words must be common to most of the class, as in cs101-lab5-ann.
        """
        words, found = list(_WORD.finditer(name)), {}
        for first, last in combinations_with_replacement(words, 2):
            run = name[first.start() : last.end()]
            text, rest = squashed(run), _WORD.findall(f"{name[: first.start()]} {name[last.end() :]}")
            rows = self._find("login", run) if self._common_words.issuperset(rest) else []
            if len(text) >= _SHORTEST_ID and re.search(r"\d", text):
                rows = rows or self._find("squashed login", text)
            if rows:
                found[text] = rows
        longest = (text for text in found if not any(text in other for other in found if other != text))
        return sorted({row for text in longest for row in found[text]})

    def _check_site(self, site: Site) -> None:
        """Refuse a roster from another site than the download's, since its numbers would fit other students."""
        roster = self._roster
        has_usernames = site is Site.BLACKBOARD and roster.columns("username")
        if site not in (Site.GITHUB, roster.site) and not has_usernames:
            kind = f"it is from {roster.site}" if roster.site else f"it is not an export of {site}'s"
            raise UserError(f"{kind}, and the download is from {site}", roster.sheet.path)

    def _single(self, rows: list[int]) -> Match:
        """Return the match for one student, who must fit one row, or several that are all the same."""
        if len({tuple(self._roster.sheet.rows[row]) for row in rows}) > 1:
            return Match(rows, f"it fits {len(rows)} rows of the roster")
        return Match(rows, "" if rows else "it is not in the roster")

    def _moodle(self, student: Student) -> Match:
        """Match a student or a team of Moodle's.

        A team's folder has the team's number, which may also be a participant's.
        """
        name, rows = squashed(student.name), self._find("participant", student.id)
        is_their_name = any(squashed(self._roster.name(row)) == name for row in rows)
        if (team := self._find("team", name)) and not is_their_name:
            return Match(team)
        named = self._find("any cell", name)
        if rows and named and set(rows).isdisjoint(named):
            return Match([*rows, *named], "its number is one row's, and its name another's")
        return self._single(rows)
