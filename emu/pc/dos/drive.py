"""Drive C: the program's folder, which is only ever read, under a layer that holds what the run has changed.

The layer is checkpointed, so files go back with the run. `emu.run.mount` can copy its changes to the real folder.

Reference: DOSBox, src/dos/dos.cpp, for the error codes.
"""

import ntpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError, read_limited
from emu.events import Event
from emu.paths import is_inside, spelled_as_on_disk
from emu.pc.device import Device
from emu.pc.dos import DosError, Refused

MAX_FILE_BYTES = 16 << 20  # of one that is read
MAX_WRITTEN_BYTES, MAX_CHANGED_NAMES = 16 << 20, 1000  # in all
READ_ONLY, HIDDEN, SYSTEM, FOLDER, ARCHIVE = 0x01, 0x02, 0x04, 0x10, 0x20  # attributes
SETTABLE = READ_ONLY | HIDDEN | SYSTEM | ARCHIVE
BLOCK_SIZE = 0x4000

_MAX_KEPT_BYTES = 256 << 20
_MAX_NAME = 128
_NOT_IN_A_NAME = r'[\x00-\x1f\x7f"*:<>?|]'
_NAME_WORK, _COPY_WORK = 80, 120  # see `Machine.charge`
_LOOKUP_WORK = 60_000  # a folder of thousands takes this long to search


class Contents(NamedTuple):
    """The bytes of a file or a disk. A write makes a new value, which shares every block that it did not touch."""

    blocks: tuple[bytes, ...] = ()  # all but the last are full
    size: int = 0

    @classmethod
    def of(cls, data: bytes) -> "Contents":
        return cls(tuple(data[at : at + BLOCK_SIZE] for at in range(0, len(data), BLOCK_SIZE)), len(data))

    def read(self, position: int, count: int) -> bytes:
        first, skipped = divmod(position, BLOCK_SIZE)
        last = (position + count) // BLOCK_SIZE
        return b"".join(self.blocks[first : last + 1])[skipped : skipped + count]

    def written(self, position: int, data: bytes) -> "Contents":
        """Return the contents with `data` at `position`. A gap before it is filled with zeros."""
        end = position + len(data)
        first, last = min(position, self.size) // BLOCK_SIZE, end // BLOCK_SIZE
        old, offset = b"".join(self.blocks[first : last + 1]), position - first * BLOCK_SIZE
        new = Contents.of(old[:offset].ljust(offset, b"\0") + data + old[offset + len(data) :])
        return Contents(self.blocks[:first] + new.blocks + self.blocks[last + 1 :], max(self.size, end))

    def resized(self, size: int) -> "Contents":
        if size >= self.size:
            return self.written(size, b"")
        whole, rest = divmod(size, BLOCK_SIZE)
        return Contents(self.blocks[:whole] + Contents.of(self.blocks[whole][:rest]).blocks, size)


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


class Drive(Device):
    """The files and folders of drive C. What DOS would not allow raises `Refused`."""

    unsaved = ("_on_host", "_host_names", "_host_contents", "changed")

    def power_on(self) -> None:
        self.was_full = False
        self.changed: Event[[str, DriveEntry | None]] = Event()  # with a name, and what it now stands for
        self.revision = 0  # the number of changes so far
        self.current_folder = ""
        self._folder = self.machine.setup.folder
        self._changes: dict[str, DriveEntry | None] = {}  # by upper-case name; None hides one of the host's
        self._written_bytes = 0
        # The host is asked once, so that a replay gets the same answer.
        self._on_host: dict[str, DriveEntry | None] = {"": DriveEntry("", FOLDER, self._folder)}
        self._host_names: dict[Path, list[str]] = {}
        self._host_contents: dict[Path, Contents] = {}

    def blocks(self) -> Iterator[bytes]:
        return (block for entry in self._changes.values() if entry for block in entry.contents.blocks)

    def written_files(self) -> list[DriveEntry]:
        return [entry for entry in self._changes.values() if entry and entry.is_written]

    def deleted_names(self) -> list[str]:
        return [old.name for key, entry in self._changes.items() if not entry and (old := self._on_host[key])]

    # Looking

    def name_at(self, segment: int, offset: int) -> str:
        """Return the name that a program has put in memory, with a zero at its end."""
        self.machine.charge(_NAME_WORK)
        return self.machine.read(segment, offset, _MAX_NAME).partition(b"\0")[0].decode("cp437").strip()

    def full_name(self, name: str) -> str:
        """Return a name as it is from the root. Its folder must exist."""
        drive, rest = ntpath.splitdrive(name)
        if not name or drive.upper() not in ("", "C:") or re.search(_NOT_IN_A_NAME, rest):
            raise Refused(DosError.BAD_PATH)
        if self._folder:
            self.machine.charge(_LOOKUP_WORK)
        rest = ntpath.normpath(ntpath.join(self.current_folder, rest).lstrip("\\/"))
        if rest == ".":
            return ""
        parts = [part.rstrip(". ") for part in rest.split("\\")]  # so `..` at the root becomes empty
        parent = self.entry("\\".join(parts[:-1])) if all(parts) else None
        if not (parent and parent.is_folder):
            raise Refused(DosError.BAD_PATH)
        return ntpath.join(parent.name, parts[-1])

    def entry(self, full_name: str) -> DriveEntry | None:
        """Return what has this name from the root, if anything does."""
        key = full_name.upper()
        if key in self._changes:
            return self._changes[key]
        if key not in self._on_host:
            self._on_host[key] = self._look_on_host(full_name)
        return self._on_host[key]

    def find(self, name: str) -> DriveEntry:
        """Return the file or folder that a program has named."""
        if name and (entry := self.entry(self.full_name(name))):
            return entry
        raise Refused(DosError.NOT_FOUND)

    def _look_on_host(self, full_name: str) -> DriveEntry | None:
        if not self._folder:
            return None
        with suppress(OSError):
            path = spelled_as_on_disk(self._folder, full_name)
            if (path.is_file() or path.is_dir()) and is_inside(path, self._folder):
                name = "\\".join(path.relative_to(self._folder).parts)
                if path.is_dir():
                    return DriveEntry(name, FOLDER, path)
                return DriveEntry(name, ARCHIVE, path, source_size=path.stat().st_size)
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

    def contents(self, entry: DriveEntry) -> Contents:
        """Return a file's bytes, which are read from the host at their first use."""
        if entry.source and entry.source not in self._host_contents:
            if sum(contents.size for contents in self._host_contents.values()) > _MAX_KEPT_BYTES:
                raise Refused(DosError.NO_MEMORY)
            try:
                self._host_contents[entry.source] = Contents.of(read_limited(entry.source, MAX_FILE_BYTES))
            except UserError:
                raise Refused(DosError.ACCESS_DENIED) from None
        return self._host_contents[entry.source] if entry.source else entry.contents

    # Changing

    def put(self, entry: DriveEntry) -> None:
        """Add an entry to the layer, in place of any with its name."""
        key = entry.name.upper()
        if key not in self._changes and len(self._changes) >= MAX_CHANGED_NAMES:
            self.was_full = True
            raise Refused(DosError.ACCESS_DENIED)
        old = self._changes.get(key)
        self._written_bytes += entry.contents.size - (old.contents.size if old else 0)
        self._changes[key] = entry
        self.revision += 1
        self.changed.emit(entry.name, entry)

    def remove(self, entry: DriveEntry) -> None:
        key = entry.name.upper()
        self._written_bytes -= entry.contents.size
        if self._on_host.get(key):
            self._changes[key] = None
        else:
            del self._changes[key]
        self.revision += 1
        self.changed.emit(entry.name, None)

    def create(self, name: str, attributes: int, may_exist: bool) -> DriveEntry:
        """Make an empty file, open for writing."""
        full_name = self.full_name(name)
        old = self.entry(full_name)
        if old and not may_exist:
            raise Refused(DosError.EXISTS)
        if attributes & FOLDER or (old and old.attributes & (READ_ONLY | FOLDER)):
            raise Refused(DosError.ACCESS_DENIED)
        new = DriveEntry(old.name if old else full_name, attributes & SETTABLE | ARCHIVE, is_written=True, is_open=True)
        self.put(new)
        return new

    def write(self, entry: DriveEntry, position: int, data: bytes) -> int:
        """Write into a file, and return how much there was room for. To write nothing is to end it at `position`."""
        old = self.contents(entry)
        largest = MAX_WRITTEN_BYTES - self._written_bytes + entry.contents.size
        if max(old.size, position + len(data)) > largest:
            self.was_full = True
            if position >= largest or old.size > largest:
                return 0
            data = data[: largest - position]
        new = old.written(position, data) if data else old.resized(position)
        self.machine.charge(_COPY_WORK + len(new.blocks) // 8 + abs(new.size - old.size) // 100)
        try:
            self.put(DriveEntry(entry.name, entry.attributes | ARCHIVE, contents=new, is_written=True, is_open=True))
        except Refused:  # DOS reports a full disk by a short count, and not as an error
            return 0
        return len(data)
