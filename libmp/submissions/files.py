"""Lists the files in a submission's folder, and tells what their names say."""

import re
from collections.abc import Iterator
from pathlib import Path

from emu.paths import is_inside

_SOURCE_SUFFIX = re.compile(r"(\.asm\.txt|\.asm|\.nasm|\.s)$", re.I)
_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tgz|tar|tar(-\d+| ?\(\d+\))?\.gz)$", re.I)  # a second download is a.tar (1).gz
_HIDDEN = re.compile(r"\._|\.(?!.*_assignsubmission_)")  # in Moodle, someone with one name may have "." as the other
_TOOL_FOLDERS = ("__MACOSX", "__pycache__", "node_modules", "site-packages", "venv")
_BACKUP_WORD = re.compile(r"(?<![a-z])(copy|old|backup|bak|bkp|orig|original|prev|previous|draft)(?![a-z])", re.I)
_COUNTER = re.compile(r"(-\d+| ?\(\d+\))+$")  # sum-1.asm, sum (1).asm
_QUESTION = re.compile(
    r"""(?<![a-z]) (?:q|ques|question|task|part|prob|problem|ex|exercise|prog|program) [\W_]* (?:no[\W_]*)?
        (\d{1,2}) (?!\d) (?:(?:[a-e]|i{1,3}|_\d) (?![a-z\d]))?  # and any letter or number of a subquestion
    """,
    re.I | re.X,
)
_NUMBERED = re.compile(r"(?:[tp]|lab[\W_]*\d+[_. ])?(\d{1,2})[a-e]?")  # which in a class could also be a student's


def is_clutter(name: str) -> bool:
    """Return whether a file or folder is hidden, or is some tool's."""
    return bool(_HIDDEN.match(name)) or name in _TOOL_FOLDERS


def has_source_name(path: Path) -> bool:
    return bool(_SOURCE_SUFFIX.search(path.name))


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE_SUFFIX.search(path.name))


def has_name_of_work(path: Path) -> bool:
    """Return whether a file is named as a source or as an archive."""
    return has_source_name(path) or is_archive(path)


def may_be_work(path: Path) -> bool:
    """Return whether a path is a folder, a source or an archive."""
    return path.is_dir() or has_name_of_work(path)


def is_backup(relative: Path) -> bool:
    """Return whether a file's name, or that of a folder above it, has a word such as "old" or "copy"."""
    return bool(_BACKUP_WORD.search(str(relative)))


def stem_of(path: Path) -> str:
    """Return a file's name in lower case, without its suffixes: `mp4` for MP4.ASM, mp4.asm.txt and mp4.zip."""
    return Path(_ARCHIVE_SUFFIX.sub(".zip", _SOURCE_SUFFIX.sub(".asm", path.name))).stem.lower()


def stem_without_counter(path: Path) -> str:
    """Return a file's stem without the number that a second download or upload adds."""
    return _COUNTER.sub("", stem_of(path))


def question_number(relative: Path) -> int | None:
    """Return the question that a path names: 2 for Q2.asm, `22L-1234 task 2.asm` and question2/main.asm."""
    numbers = _QUESTION.findall(str(relative))
    return int(numbers[-1]) if numbers else None


def task_number(relative: Path) -> int | None:
    """Return the question that one student's file is for. Unlike `question_number`, it reads t2.asm and 2.asm too."""
    numbered = _NUMBERED.fullmatch(stem_of(relative))
    return question_number(relative) or (int(numbered[1]) if numbered else None)


def without_question(name: str) -> str:
    """Return a name's letters and digits without its question: "ann" for `ann_q2`."""
    return re.sub(r"[\W_]", "", _QUESTION.sub("", name))


def entries_of(folder: Path) -> list[Path]:
    """Return what is in a folder, in order and without clutter."""
    return sorted(entry for entry in folder.iterdir() if not is_clutter(entry.name))


def files_under(folder: Path) -> Iterator[Path]:
    """Yield every file, those nearest the top first. Links are not followed into folders, and never out of this one."""
    folders = [folder]
    for current in folders:
        for entry in entries_of(current):
            if entry.is_symlink():
                if entry.is_file() and is_inside(entry, folder):
                    yield entry
            elif entry.is_dir():
                folders.append(entry)
            elif entry.is_file():
                yield entry
