"""Reads a CSV file as a course site or a spreadsheet saved it, and writes it back with only some cells changed."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

from emu.errors import UserError, read_limited

MAX_BYTES = 32 << 20

_DELIMITERS = ",;\t"
_ROWS_ABOVE_THE_HEADER = 20
_FIELD = r'(?:"(?:[^"]|"")*+")?[^{0}\r\n]*'  # as the csv module reads one
_NUMBER = re.compile(r"(?P<whole>\d+(?:[., \xa0\u202f']\d{3})*?)(?:(?P<mark>[.,])(?P<fraction>\d+))?")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Sheet:
    """The text of a CSV file, and its cells."""

    path: Path
    text: str
    encoding: str
    delimiter: str
    rows: list[list[str]]  # each cell without the blanks around it
    starts: list[int]  # where each row begins in the text
    header: int  # the index of its row

    def cell(self, row: int, column: int) -> str:
        """Return a cell's text. Some programs trim the empty cells at a row's end."""
        return self.rows[row][column] if column < len(self.rows[row]) else ""

    def line_of(self, row: int) -> int:
        return len(io.StringIO(self.text[: self.starts[row] + 1], newline="").readlines())

    @cached_property
    def decimal_mark(self) -> str:
        """The mark that the sheet's numbers use, or else the one that goes with its delimiter."""
        numbers = (_NUMBER.fullmatch(cell) for row in self.rows[self.header + 1 :] for cell in row)
        marks = [number["mark"] for number in numbers if number and number["mark"] and len(number["fraction"]) != 3]
        return max(sorted(set(marks)), key=marks.count, default="," if self.delimiter == ";" else ".")

    def number(self, text: str) -> Decimal | None:
        """Return a cell's number, if it is one. The rest of the sheet tells whether 1,000 is a thousand or one."""
        if not (number := _NUMBER.fullmatch(text)):
            return None
        whole, fraction = re.sub(r"\D", "", number["whole"]), number["fraction"] or "0"
        if len(fraction) == 3 and number["mark"] != self.decimal_mark:
            return Decimal(whole + fraction)
        return Decimal(f"{whole}.{fraction}")

    def text_of(self, number: Decimal) -> str:
        return f"{number.normalize():f}".replace(".", self.decimal_mark)

    def add_column(self, heading: str) -> int:
        """Add an empty column after the last, and return its index."""
        column = len(self.rows[self.header])
        rows = (row for row in range(self.header, len(self.rows)) if 0 < len(self.rows[row]) <= column)
        cells = dict.fromkeys(rows, "") | {self.header: heading}
        self.text, self.rows, self.starts = self._with_cells(column, cells), [], []
        _whole(self)
        return column

    def changed(self, column: int, cells: Mapping[int, str]) -> bytes:
        """Return the file with these rows' cells in one column, and every other byte as it was."""
        text = self._with_cells(column, {row: cell for row, cell in cells.items() if cell != self.cell(row, column)})
        return text.encode(self.encoding, "surrogateescape")

    def _with_cells(self, column: int, cells: Mapping[int, str]) -> str:
        """Return the text with these rows' cells in one column. A cell that was in quotes stays in quotes."""
        field = re.compile(_FIELD.format(self.delimiter))
        pieces, copied = [], 0
        for row, value in sorted(cells.items()):
            start, end = 0, self.starts[row] - 1
            for _ in range(min(column + 1, len(self.rows[row]))):
                found = field.match(self.text, end + 1)
                assert found  # a field may be empty
                start, end = found.span()
            missing = column + 1 - len(self.rows[row])
            if set(value) & {self.delimiter, '"', "\r", "\n"} or self.text.startswith('"', start):
                value = '"{}"'.format(value.replace('"', '""'))
            if missing > 0:
                start, value = end, self.delimiter * missing + value
            pieces += [self.text[copied:start], value]
            copied = end
        return "".join([*pieces, self.text[copied:]])


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """Read a CSV file, or return None if no row near its top is a header."""
    text, encoding = _decode(path)
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            for index, (row, _) in enumerate(islice(_rows(text, delimiter), _ROWS_ABOVE_THE_HEADER)):
                if len(row) > 1 and is_header(row):
                    return _whole(Sheet(path, text, encoding, delimiter, [], [], index))
    return None


def _whole(sheet: Sheet) -> Sheet:
    """Read all of a sheet's rows into it, and return it.

    Two empty lines are added to the text. If the last row is not empty, a quote was never closed and swallowed them.
    """
    with suppress(csv.Error):  # a cell past the module's limit is the same mistake
        for row, start in _rows(f"{sheet.text}\n\n", sheet.delimiter):
            sheet.rows.append(row)
            sheet.starts.append(start)
    if sheet.rows[-1] or sheet.starts[-1] < len(sheet.text):
        raise UserError("a quote here or below is never closed", sheet.path, sheet.line_of(len(sheet.rows) - 1))
    return sheet


def _decode(path: Path) -> tuple[str, str]:
    """Return a file's text, with any BOM, and its encoding. Blackboard exports UTF-16, and Excel the ANSI code page."""
    data = read_limited(path, MAX_BYTES)
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise UserError("it is a workbook or a zip, not a CSV file; save it as CSV", path)
    encoding = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return data.decode("cp1252", "surrogateescape"), "cp1252"


def _rows(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Yield each row's cells, and where it starts."""
    stream = io.StringIO(text, newline="")
    start = stream.seek(1 if text.startswith("\ufeff") else 0)
    for row in csv.reader(stream, delimiter=delimiter):
        yield [cell.strip() for cell in row], start
        start = stream.tell()
