"""Copies the files that a program changes to a real folder: as it runs for `--drive`, or at its end for `--save-files`.

The program always works on the drive's layer, which goes back with the run. A real folder only goes forward.
"""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from time import perf_counter

from emu.errors import UserError, some_of
from emu.paths import is_inside, spelled_as_on_disk
from emu.pc.dos.drive import Drive, DriveEntry
from emu.pc.machine import Machine
from emu.writing import write_file

_NAMES_SHOWN = 5
_COPY_INTERVAL = 0.5  # seconds; each copy waits for the disk


class Mount:
    """Makes drive C a real folder.

    The folder gets a change when that is first made, and never when it is replayed. It gets a file only once the
    program has closed it.
    """

    def __init__(self, folder: Path, machine: Machine) -> None:
        self.folder = folder
        self.notes: list[str] = []  # for the user, of files that could not go under their own names
        self._next_copy = 0.0
        self.attach(machine)

    def attach(self, machine: Machine) -> None:
        """Follow this machine's drive from now on. Call `finish` for the last one first."""
        self._machine = machine
        self._journal = array("q")  # a hash of each change, to know it again in a replay
        # What the folder has yet to get, by upper-case name
        self._closed: dict[str, DriveEntry] = {}
        self._open: dict[str, DriveEntry] = {}
        self._deleted: set[str] = set()
        machine.drive.changed.subscribe(self._on_change)

    def _on_change(self, name: str, entry: DriveEntry | None) -> None:
        """Note a change to the drive for the next copy, unless this is a replay of one that has been noted."""
        key, index = name.upper(), self._machine.drive.revision - 1
        fingerprint = hash((self._machine.cpu.ticks, key, entry))
        if index < len(self._journal) and self._journal[index] == fingerprint:
            return
        self._journal[index:] = array("q", [fingerprint])
        if entry is None:
            self._open.pop(key, None)
            self._closed.pop(key, None)
            self._deleted.add(key)
        elif entry.is_written or entry.is_folder:
            self._open.pop(key, None)
            self._deleted.discard(key)
            (self._open if entry.is_open else self._closed)[key] = entry

    def copy_changes(self, at_once: bool = False) -> dict[str, str]:
        """Bring the folder up to date. Return the reason for each name that failed, which is tried again next time."""
        if self._machine.process.exit_code is not None:  # DOS has closed its files
            self._closed, self._open = self._closed | self._open, {}
        if not (self._closed or self._deleted) or (perf_counter() < self._next_copy and not at_once):
            return {}
        failures = {}
        for key in sorted(self._closed):  # a folder comes before what is in it
            try:
                self._write(self._closed[key])
                del self._closed[key]
            except OSError as error:
                failures[key] = error.strerror or str(error)
        # A renamed file loses its old name only once it is safe under the new one.
        for key in [] if failures else sorted(self._deleted, reverse=True):
            try:
                self._delete(key)
                self._deleted.remove(key)
            except OSError as error:
                failures[key] = error.strerror or str(error)
        self._next_copy = perf_counter() + _COPY_INTERVAL
        return failures

    def finish(self) -> None:
        """Copy all that is left. A file that is still open, or cannot replace the old one, is saved beside that.

        Raises UserError if something could not be done at all.
        """
        failures = self.copy_changes(at_once=True)
        for waiting in (self._closed, self._open):
            for key, entry in list(waiting.items()):
                reason = failures.setdefault(key, "the program had not closed it")
                if entry.is_folder:
                    continue
                try:
                    wanted, path = _save_new(self._machine.drive, entry, self.folder)
                except OSError as error:
                    failures[key] = error.strerror or str(error)
                    continue
                if path != wanted:
                    self.notes.append(f"{wanted} is left as it was ({reason}), and the new one is {path.name}.")
                del waiting[key], failures[key]
        if failures:
            names = ", ".join(f"{name} ({reason})" for name, reason in failures.items())
            raise UserError(f"cannot change {names}", self.folder)

    def _write(self, entry: DriveEntry) -> None:
        path = spelled_as_on_disk(self.folder, entry.name)
        _check_inside(path, self.folder)
        if entry.is_folder:
            path.mkdir(parents=True, exist_ok=True)
        elif path.exists() and not path.is_file():
            raise OSError(0, "it is not a plain file")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, b"".join(self._machine.drive.contents(entry).blocks))

    def _delete(self, name: str) -> None:
        path = spelled_as_on_disk(self.folder, name)
        _check_inside(path, self.folder)
        with suppress(FileNotFoundError):  # it was made and deleted between two copies
            if path.is_dir() and not path.is_symlink():
                path.rmdir()
            else:
                path.unlink()


def save_files(drive: Drive, folder: Path) -> Iterator[str]:
    """Save the files that a run wrote, replacing none, and yield what became of them.

    One that cannot be saved does not hold up the rest, and raises UserError at the end.
    """
    saved, failures = [], []
    for entry in drive.written_files():
        try:
            wanted, path = _save_new(drive, entry, folder)
        except OSError as error:
            failures.append(f"{entry.name} ({error.strerror})")
            continue
        if path == wanted:
            saved.append(entry.name)
        else:
            yield f"{wanted} exists and is left alone, so the program's is saved as {path.name}."
    if saved:
        yield f"The program wrote {some_of(saved, _NAMES_SHOWN)}, saved in {folder.resolve()}."
    if failures:
        raise UserError(f"cannot save {some_of(failures, _NAMES_SHOWN)}", folder)


def _save_new(drive: Drive, entry: DriveEntry, folder: Path) -> tuple[Path, Path]:
    """Save a file without replacing any. Return its own path, and the one that it was given."""
    wanted = path = spelled_as_on_disk(folder, entry.name)
    _check_inside(wanted.parent, folder)
    wanted.parent.mkdir(parents=True, exist_ok=True)
    numbers = count(2)
    while path.exists() or path.is_symlink():
        path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
    write_file(path, b"".join(drive.contents(entry).blocks), replace=False)
    return wanted, path


def _check_inside(path: Path, folder: Path) -> None:
    if not is_inside(path, folder):
        raise OSError(0, "a link leads out of the folder")
