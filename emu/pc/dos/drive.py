"""Drive C: the program's folder, which is only ever read, under a layer that holds what the run has changed.

The layer is checkpointed, so files go back with the run. `emu.run.mount` can copy its changes to the real folder.

Reference: DOSBox, src/dos/dos.cpp, for the services and their error codes.
"""

from __future__ import annotations

import ntpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from emu.errors import UserError, read_limited
from emu.events import Event
from emu.paths import is_inside, spelled_as_on_disk
from emu.pc.device import service
from emu.pc.dos import DosError, DosService
from emu.pc.dos.psp import DRIVE_C
from emu.pc.file_contents import Contents

if TYPE_CHECKING:
    from emu.pc.machine import Machine

MAX_FILE_BYTES = 16 << 20  # of one that is read
MAX_WRITTEN_BYTES, MAX_CHANGED_NAMES = 16 << 20, 1000  # in all
READ_ONLY, HIDDEN, SYSTEM, FOLDER, ARCHIVE = 0x01, 0x02, 0x04, 0x10, 0x20  # attributes

_SETTABLE = READ_ONLY | HIDDEN | SYSTEM | ARCHIVE
_MAX_KEPT_BYTES = 256 << 20
_MAX_NAME, _MAX_FOLDER_NAME = 128, 63
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f"*:<>?|]')
_NAME_WORK, _COPY_WORK = 80, 120  # see `Machine.charge`
_LOOKUP_WORK = 60_000  # a folder of thousands takes this long to search


class DriveEntry(NamedTuple):
    """A file or a folder."""

    name: str  # from the root, as it was first spelled
    attributes: int
    source: Path | None = None  # the host's, until the contents change
    contents: Contents = Contents()
    is_written: bool = False
    source_size: int = 0
    is_open: bool = False  # written to and not yet closed, so perhaps not whole

    @property
    def size(self) -> int:
        return self.source_size if self.source else self.contents.size

    @property
    def is_folder(self) -> bool:
        return bool(self.attributes & FOLDER)


class Drive(DosService):
    unsaved = ("_on_host", "_host_names", "_host_contents", "changed")

    def __init__(self, machine: Machine, folder: Path | None) -> None:
        super().__init__(machine)
        self.was_full = False
        self.changed: Event[[str, DriveEntry | None]] = Event()  # with a name, and what it now stands for
        self.revision = 0  # the number of changes so far
        self._folder = folder
        self._changes: dict[str, DriveEntry | None] = {}  # by upper-case name; None hides one of the host's
        self._written_bytes = 0
        self._current_folder = ""
        # The host is asked once, so that a replay gets the same answer.
        self._on_host: dict[str, DriveEntry | None] = {"": DriveEntry("", FOLDER, folder)}
        self._host_names: dict[Path, list[str]] = {}
        self._host_contents: dict[Path, Contents] = {}

    def blocks(self) -> Iterator[bytes]:
        return (block for entry in self._changes.values() if entry for block in entry.contents.blocks)

    def written_files(self) -> list[DriveEntry]:
        return [entry for entry in self._changes.values() if entry and entry.is_written]

    def deleted_names(self) -> list[str]:
        return [old.name for key, entry in self._changes.items() if not entry and (old := self._on_host[key])]

    # Names

    def name_at(self, segment: int, offset: int) -> str:
        self.machine.charge(_NAME_WORK)
        return self.machine.read(segment, offset, _MAX_NAME).partition(b"\0")[0].decode("cp437").strip()

    def full_name(self, name: str) -> str | DosError:
        """Return a name as it is from the root, or an error if its folder does not exist."""
        if not name:
            return DosError.NOT_FOUND
        drive, rest = ntpath.splitdrive(name)
        if drive.upper() not in ("", "C:") or _NOT_IN_A_NAME.search(rest):
            return DosError.BAD_PATH
        rest = ntpath.normpath(ntpath.join(self._current_folder, rest).lstrip("\\/"))
        if rest == ".":
            return ""
        parts = [part.rstrip(". ") for part in rest.split("\\")]  # so `..` at the root becomes empty
        parent = self.entry("\\".join(parts[:-1])) if all(parts) else None
        return ntpath.join(parent.name, parts[-1]) if parent and parent.is_folder else DosError.BAD_PATH

    def entry(self, full_name: str) -> DriveEntry | None:
        key = full_name.upper()
        if key in self._changes:
            return self._changes[key]
        if key not in self._on_host:
            self._on_host[key] = self._look_on_host(full_name)
        return self._on_host[key]

    def find(self, name: str) -> DriveEntry | DosError:
        full_name = self.full_name(name)
        if isinstance(full_name, DosError):
            return full_name
        if self._folder:
            self.machine.charge(_LOOKUP_WORK)
        return self.entry(full_name) or DosError.NOT_FOUND

    def _look_on_host(self, full_name: str) -> DriveEntry | None:
        if not self._folder:
            return None
        try:
            path = spelled_as_on_disk(self._folder, full_name)
            if not (path.is_file() or path.is_dir()) or not is_inside(path, self._folder):
                return None
            name = "\\".join(path.relative_to(self._folder).parts)
            if path.is_dir():
                return DriveEntry(name, FOLDER, path)
            return DriveEntry(name, ARCHIVE, path, source_size=path.stat().st_size)
        except OSError:
            return None

    def names_in(self, folder: DriveEntry) -> list[str]:
        """Return the names in a folder, sorted and in upper case. Some may be deleted, or out of reach."""
        self.machine.charge(len(self._changes))
        names = [ntpath.basename(key) for key in self._changes if ntpath.dirname(key) == folder.name.upper()]
        if folder.source:
            if folder.source not in self._host_names:
                self._host_names[folder.source] = []
                with suppress(OSError):
                    self._host_names[folder.source] = [path.name.upper() for path in folder.source.iterdir()]
            names += self._host_names[folder.source]
        return sorted(set(names))

    def _new_name(self, name: str) -> str | DosError:
        """Return the full name for something that is not there yet, or an error."""
        found = self.find(name)
        if isinstance(found, DriveEntry):
            return DosError.EXISTS
        return self.full_name(name) if name else DosError.BAD_PATH

    def _put(self, entry: DriveEntry) -> DosError | None:
        key = entry.name.upper()
        if key not in self._changes and len(self._changes) >= MAX_CHANGED_NAMES:
            self.was_full = True
            return DosError.ACCESS_DENIED
        old = self._changes.get(key)
        self._written_bytes += entry.contents.size - (old.contents.size if old else 0)
        self._changes[key] = entry
        self._note_change(entry.name, entry)
        return None

    def _note_change(self, name: str, entry: DriveEntry | None) -> None:
        self.revision += 1
        self.changed.emit(name, entry)

    def remove(self, entry: DriveEntry) -> None:
        key = entry.name.upper()
        self._written_bytes -= entry.contents.size
        if self._on_host.get(key):
            self._changes[key] = None
        else:
            del self._changes[key]
        self._note_change(entry.name, None)

    # Contents

    def load(self, entry: DriveEntry) -> DosError | None:
        """Read a file from the host if need be, so that `contents` can answer."""
        if entry.source and entry.source not in self._host_contents:
            if sum(contents.size for contents in self._host_contents.values()) > _MAX_KEPT_BYTES:
                return DosError.NO_MEMORY
            try:
                self._host_contents[entry.source] = Contents.of(read_limited(entry.source, MAX_FILE_BYTES))
            except UserError:
                return DosError.ACCESS_DENIED
        return None

    def contents(self, entry: DriveEntry) -> Contents:
        return self._host_contents[entry.source] if entry.source else entry.contents

    def create(self, name: str, attributes: int, may_exist: bool) -> DriveEntry | DosError:
        old = self.find(name)
        if isinstance(old, DriveEntry) and not may_exist:
            return DosError.EXISTS
        if attributes & FOLDER or (isinstance(old, DriveEntry) and old.attributes & (READ_ONLY | FOLDER)):
            return DosError.ACCESS_DENIED
        full_name = old.name if isinstance(old, DriveEntry) else self._new_name(name)
        if isinstance(full_name, DosError):
            return full_name
        entry = DriveEntry(full_name, attributes & _SETTABLE | ARCHIVE, is_written=True, is_open=True)
        return self._put(entry) or entry

    def write(self, entry: DriveEntry, position: int, data: bytes) -> int:
        """Return how much there was room for. To write nothing is to end the file at `position`."""
        old = self.contents(entry)
        largest = MAX_WRITTEN_BYTES - self._written_bytes + entry.contents.size
        if max(old.size, position + len(data)) > largest:
            self.was_full = True
            if position >= largest or old.size > largest:
                return 0
            data = data[: largest - position]
        new = old.written(position, data) if data else old.resized(position)
        self.machine.charge(_COPY_WORK + len(new.blocks) // 8 + abs(new.size - old.size) // 100)
        written = DriveEntry(entry.name, entry.attributes | ARCHIVE, contents=new, is_written=True, is_open=True)
        return 0 if self._put(written) else len(data)

    def close(self, entry: DriveEntry) -> None:
        """Note that the program has finished writing a file."""
        if entry.is_open:
            self._put(entry._replace(is_open=False))

    # Services

    def _named(self) -> DriveEntry | DosError:
        return self.find(self.name_at(self.regs.ds, self.regs.dx))

    @service(0x21, 0x41)
    def _delete(self) -> None:
        entry = self._named()
        if isinstance(entry, DosError):
            return self.finish(entry)
        if entry.attributes & (READ_ONLY | FOLDER):
            return self.finish(DosError.ACCESS_DENIED)
        self.remove(entry)
        self.machine.files.follow(entry.name, None)
        return self.finish()

    @service(0x21, 0x56)
    def _rename(self) -> None:
        entry, new_name = self._named(), self._new_name(self.name_at(self.regs.es, self.regs.di))
        if isinstance(entry, DosError):
            return self.finish(entry)
        if new_name is DosError.EXISTS or entry.is_folder:
            return self.finish(DosError.ACCESS_DENIED)
        if isinstance(new_name, DosError):
            return self.finish(new_name)
        if error := self.load(entry) or self._put(entry._replace(name=new_name, is_written=True)):
            return self.finish(error)
        self.remove(entry)
        self.machine.files.follow(entry.name, new_name)
        return self.finish()

    @service(0x21, 0x43)
    def _attributes(self) -> None:
        regs = self.regs
        if regs.al > 1:
            return self.finish(DosError.BAD_FUNCTION)
        entry = self._named()
        if isinstance(entry, DosError):
            return self.finish(entry)
        if regs.al == 0:
            regs.cx = entry.attributes
            return self.finish()
        if regs.cx & ~_SETTABLE or entry.is_folder:
            return self.finish(DosError.ACCESS_DENIED)
        return self.finish(self._put(entry._replace(attributes=regs.cx)))

    @service(0x21, 0x39)
    def _make_folder(self) -> None:
        name = self._new_name(self.name_at(self.regs.ds, self.regs.dx))
        if isinstance(name, DosError):
            return self.finish(DosError.ACCESS_DENIED if name is DosError.EXISTS else name)
        if len(name) > _MAX_FOLDER_NAME:
            return self.finish(DosError.BAD_PATH)
        return self.finish(self._put(DriveEntry(name, FOLDER)))

    @service(0x21, 0x3A)
    def _remove_folder(self) -> None:
        folder = self._named()
        if isinstance(folder, DosError) or not folder.is_folder:
            return self.finish(DosError.BAD_PATH)
        if folder.name == self._current_folder:
            return self.finish(DosError.CURRENT_FOLDER)
        if not folder.name or any(self.entry(ntpath.join(folder.name, name)) for name in self.names_in(folder)):
            return self.finish(DosError.ACCESS_DENIED)
        self.remove(folder)
        return self.finish()

    @service(0x21, 0x3B)
    def _change_folder(self) -> None:
        folder = self._named()
        if isinstance(folder, DosError) or not folder.is_folder or len(folder.name) > _MAX_FOLDER_NAME:
            return self.finish(DosError.BAD_PATH)
        self._current_folder = folder.name
        return self.finish()

    @service(0x21, 0x47)
    def _get_current_folder(self) -> None:
        if self.regs.dl not in (0, DRIVE_C):
            return self.finish(DosError.BAD_DRIVE)
        self.machine.write(self.regs.ds, self.regs.si, self._current_folder.encode("cp437", "replace").upper() + b"\0")
        return self.finish(0x100)
