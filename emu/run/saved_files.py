"""Tells of the files that a run wrote, and puts them on the host if that was asked for."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from emu.errors import UserError
from emu.paths import is_inside, spelled_as_on_disk
from emu.pc.dos.drive import MAX_CHANGED_NAMES, MAX_WRITTEN_BYTES, Drive, DriveEntry
from emu.writing import write_file

_NAMES_SHOWN = 5


def file_notes(drive: Drive, are_saved: bool, is_mounted: bool = False) -> Iterator[str]:
    written, deleted = [entry.name for entry in drive.written_files()], drive.deleted_names()
    if written and not (are_saved or is_mounted):
        yield f"The program wrote {_listed(written)}, inside the run only. With --drive DIR, its files last."
    if deleted and not is_mounted:
        yield f"The program deleted or renamed {_listed(deleted)}, inside the run only."
    if drive.was_full:
        yield f"The disk filled up: a run may write {MAX_WRITTEN_BYTES >> 20} MB, in {MAX_CHANGED_NAMES:,} files."


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def save_files(drive: Drive, folder: Path) -> Iterator[str]:
    """Save the files that a run wrote, and yield what became of them.

    One that cannot be saved does not hold up the rest, and raises UserError at the end.
    """
    saved, failures = [], []
    for entry in drive.written_files():
        try:
            wanted, path = save_new(drive, entry, folder)
        except OSError as error:
            failures.append(f"{entry.name} ({error.strerror})")
            continue
        if path == wanted:
            saved.append(entry.name)
        else:
            yield f"{wanted} exists and is left alone, so the program's is saved as {path.name}."
    if saved:
        yield f"The program wrote {_listed(saved)}, saved in {folder.resolve()}."
    if failures:
        raise UserError(f"cannot save {_listed(failures)}", folder)


def check_inside(path: Path, folder: Path) -> None:
    if not is_inside(path, folder):
        raise OSError(0, "a link leads out of the folder")


def save_new(drive: Drive, entry: DriveEntry, folder: Path) -> tuple[Path, Path]:
    """Save a file without replacing any. Return its own path, and the one that it was given."""
    wanted = path = spelled_as_on_disk(folder, entry.name)
    check_inside(wanted.parent, folder)
    wanted.parent.mkdir(parents=True, exist_ok=True)
    numbers = count(2)
    while path.exists() or path.is_symlink():
        path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
    write_file(path, b"".join(drive.contents(entry).blocks), replace=False)
    return wanted, path
