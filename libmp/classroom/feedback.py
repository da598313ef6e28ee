"""Writes a class's pages and pictures. A student's name never decides which folder a file goes into."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from emu.errors import UserError
from emu.writing import write_file
from libmp.classroom.class_grader import lasting
from libmp.classroom.downloads import INDEX, MARK, Entry, is_feedback
from libmp.classroom.gradebook import Filled
from libmp.grading.privacy import for_the_student
from libmp.grading.results import Result
from libmp.submissions.files import has_name_of_work, stem_of
from libmp.zips import zipped

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]')
_LONGEST_NAME = 200  # bytes


class Feedback:
    """A folder or zip of pages. Making one checks that it would replace nothing but the feedback of an earlier run."""

    def __init__(self, target: Path, entries: Sequence[Entry]) -> None:
        self._target, self._entries = target, entries
        self._is_zip = target.suffix.lower() == ".zip"
        self._paths = _page_paths(entries)
        for file in [target] if self._is_zip else [target / path for path in (Path(INDEX), *self._paths)]:
            is_linked = file.is_symlink() or (target in file.parent.parents and file.parent.is_symlink())
            if is_linked or (file.exists() and not is_feedback(file)):
                raise UserError("it exists and is not feedback from Mousetrap, so it is left alone", file)

    def write(self, title: str, results: Sequence[Result], seed: int, gradebook: Filled | None) -> list[str]:
        """Write the pages for the results that `grade_entries` gave. Return lines that say what was saved."""
        pages = self._pages(title, results, seed, gradebook)
        if self._is_zip:
            write_file(self._target, zipped({path.as_posix(): page.encode() for path, page in pages}, MARK.decode()))
        else:
            for path, page in pages:
                (self._target / path).parent.mkdir(parents=True, exist_ok=True)
                write_file(self._target / path, page.encode())
        lines = [f"Saved {self._target}: a page for each submission, and {INDEX} for you."]
        if stale := self._stale_pages():
            lines.append("These pages in it are from an earlier run, so do not return them:")
            lines += (f"  {page}" for page in stale)
        return lines

    def _stale_pages(self) -> list[Path]:
        """Return the pages that an earlier run left: of another lab, or under the name of an earlier upload."""
        pages = {page for pattern in ("*.html", "*/*.html") for page in self._target.glob(pattern)}
        pages -= {self._target / path for path in (Path(INDEX), *self._paths)}
        return sorted(filter(is_feedback, pages))

    def _pages(
        self, title: str, results: Sequence[Result], seed: int, gradebook: Filled | None
    ) -> Iterator[tuple[Path, str]]:
        """Yield the path and text of each student's page, and last of the index."""
        from libmp.classroom.pages import Row, index_page, student_page

        rows = []
        for entry, result, path in zip(self._entries, results, self._paths, strict=True):
            name = entry.student.name if entry.student else _plain_name(entry.shown)
            name = (gradebook and gradebook.names.get(result.submission)) or name
            rows.append(Row(name, result.student or _plain_name(entry.shown), lasting(result, entry), path))
            yield path, student_page(title, name, for_the_student(result, entry.submission, seed), bool(result.review))
        yield Path(INDEX), index_page(title, rows, gradebook)


def _page_paths(entries: Sequence[Entry]) -> list[Path]:
    """Return a different relative path for each page, as the site's bulk upload wants it."""
    names = (entry.student.feedback if entry.student else (f"{_plain_name(entry.shown)}.html",) for entry in entries)
    taken = {INDEX}
    return [_unused(Path(*map(_safe, parts)), taken) for parts in names]


def _unused(wanted: Path, taken: set[str]) -> Path:
    """Return a path that differs from those taken by more than letter case, and add it to them."""
    numbered = (wanted.with_stem(f"{wanted.stem}~{number}") for number in count(len(taken)))
    path = next(path for path in chain([wanted], numbered) if str(path).casefold() not in taken)
    taken.add(str(path).casefold())
    return path


def _plain_name(path: Path) -> str:
    """Return a submission's name without its suffix, in its own letter case."""
    name = path.absolute().name
    return name[: len(stem_of(path))] if has_name_of_work(path) else name


def _safe(name: str) -> str:
    """Return a file name that every system accepts. A long one keeps its end, where sites look for numbers."""
    return _UNSAFE.sub("-", name).encode()[-_LONGEST_NAME:].decode(errors="ignore").lstrip(". ") or "-"


def write_pictures(results: Sequence[Result], folder: Path) -> Iterator[Path]:
    """Save a picture of each wrong screen, and yield its path. No two submissions' files share a name."""
    from emu.display.capture import png, to_image
    from emu.display.picture import render
    from libmp.classroom.panels import as_one_image, compare

    taken: set[str] = set()
    for result in results:
        name = re.sub(r"[^\w.-]+", "_", result.submission).strip("._")[-50:]
        for failure in (failure for verdict in result.routines.values() for failure in verdict.failures):
            if failure.frames:
                image = as_one_image(compare(*failure.frames), f"{failure.case}, {failure.title}")
            elif failure.screen:
                image = to_image(render(failure.screen))
            else:
                continue
            path = folder / _unused(Path(f"{name}.{failure.case}.png"), taken)
            folder.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():  # writing through it would replace some other file
                path.unlink()
            write_file(path, png(image))
            yield path
