"""DOS's functions on the names of drive C: deleting, renaming, folders, and searching for files.

A search leaves out any name that does not fit 8.3.

Reference: DOSBox, src/dos/dos.cpp and dos_files.cpp.
"""

import ntpath
import re
import struct
from contextlib import suppress
from typing import NamedTuple

from emu.pc.device import Device
from emu.pc.dos import DosError, Refused, dos_function
from emu.pc.dos.drive import FOLDER, HIDDEN, READ_ONLY, SETTABLE, SYSTEM, DriveEntry
from emu.pc.dos.psp import DRIVE_C, padded_name

_SHORT_NAME = r"(?a)[\w!#$%&'()@^`{}~-]{1,8}(\.[\w!#$%&'()@^`{}~-]{1,3})?"
_MAX_FOLDER_NAME = 63
_VOLUME_LABEL = 0x08
# The transfer area: the search's number and place, in the 21 bytes that are DOS's own, and then what it has found
_PLACE = struct.Struct("<2I13x")
_FOUND = struct.Struct("<BHHI13s")  # attributes, time, date, size, name
_TIME, _DATE = 12 << 11, (2002 - 1980) << 9 | 3 << 5 | 18  # every file has the clock's usual start, so that runs repeat
_MAX_SEARCHES = 64  # that are unfinished; a walk of a tree needs one for each level
_NAME_WORK = 20  # see `Machine.charge`


class _Search(NamedTuple):
    folder: str
    names: tuple[str, ...]  # as they were at the start, so that deleting each one that is found skips none
    attributes: int


class Directory(Device):
    def power_on(self) -> None:
        self._drive = self.machine.drive
        self._searches: dict[int, _Search] = {}  # the one that was used last comes last
        self._started = 0

    def _name(self) -> str:
        """Return the name at DS:DX."""
        return self._drive.name_at(self.regs.ds, self.regs.dx)

    def _unused(self, name: str) -> str:
        """Return the full name for something new."""
        full_name = self._drive.full_name(name)
        if self._drive.entry(full_name):
            raise Refused(DosError.ACCESS_DENIED)
        return full_name

    def _folder(self, name: str) -> DriveEntry:
        folder = self._drive.entry(self._drive.full_name(name))
        if not (folder and folder.is_folder):
            raise Refused(DosError.BAD_PATH)
        return folder

    @dos_function(0x41)
    def _delete(self) -> None:
        entry = self._drive.find(self._name())
        if entry.attributes & (READ_ONLY | FOLDER):
            raise Refused(DosError.ACCESS_DENIED)
        self._drive.remove(entry)
        self.machine.files.follow(entry.name, None)

    @dos_function(0x56)
    def _rename(self) -> None:
        drive = self._drive
        entry = drive.find(self._name())
        if entry.is_folder:
            raise Refused(DosError.ACCESS_DENIED)
        new_name = self._unused(drive.name_at(self.regs.es, self.regs.di))
        drive.contents(entry)  # refuses a file that cannot be read, before anything has changed
        drive.put(entry._replace(name=new_name, is_written=True))
        drive.remove(entry)
        self.machine.files.follow(entry.name, new_name)

    @dos_function(0x43)
    def _attributes(self) -> None:
        regs = self.regs
        if regs.al > 1:
            raise Refused(DosError.BAD_FUNCTION)
        entry = self._drive.find(self._name())
        if regs.al == 0:
            regs.cx = entry.attributes
        elif regs.cx & ~SETTABLE or entry.is_folder:
            raise Refused(DosError.ACCESS_DENIED)
        else:
            self._drive.put(entry._replace(attributes=regs.cx))

    @dos_function(0x39)
    def _make_folder(self) -> None:
        name = self._unused(self._name())
        if len(name) > _MAX_FOLDER_NAME:
            raise Refused(DosError.BAD_PATH)
        self._drive.put(DriveEntry(name, FOLDER))

    @dos_function(0x3A)
    def _remove_folder(self) -> None:
        drive, folder = self._drive, self._folder(self._name())
        if folder.name == drive.current_folder:
            raise Refused(DosError.CURRENT_FOLDER)
        if not folder.name or any(drive.entry(ntpath.join(folder.name, name)) for name in drive.names_in(folder)):
            raise Refused(DosError.ACCESS_DENIED)
        drive.remove(folder)

    @dos_function(0x3B)
    def _change_folder(self) -> None:
        folder = self._folder(self._name())
        if len(folder.name) > _MAX_FOLDER_NAME:
            raise Refused(DosError.BAD_PATH)
        self._drive.current_folder = folder.name

    @dos_function(0x47)
    def _get_current_folder(self) -> int:
        regs = self.regs
        if regs.dl not in (0, DRIVE_C):
            raise Refused(DosError.BAD_DRIVE)
        self.machine.write(regs.ds, regs.si, self._drive.current_folder.encode("cp437", "replace").upper() + b"\0")
        return 0x100

    @dos_function(0x4E)
    def _find_first(self) -> int:
        folder_name, pattern = ntpath.split(self._name())
        folder = self._folder(folder_name or ".")
        if self.regs.cl == _VOLUME_LABEL:  # the drive has none
            raise Refused(DosError.NO_MORE_FILES)
        all_names = self._drive.names_in(folder)
        self.machine.charge(_NAME_WORK * len(all_names))
        names = [name for name in all_names if re.fullmatch(_SHORT_NAME, name) and _matches(name, pattern)]
        if folder.name and _matches("", pattern):
            names = [".", "..", *names]
        self._started += 1
        return self._go_on(self._started, _Search(folder.name, tuple(names), self.regs.cl), 0)

    @dos_function(0x4F)
    def _find_next(self) -> int:
        number, place = _PLACE.unpack(self.machine.read(*self.machine.process.transfer_area, _PLACE.size))
        if number not in self._searches:
            raise Refused(DosError.NO_MORE_FILES)
        return self._go_on(number, self._searches.pop(number), place)

    def _go_on(self, number: int, search: _Search, start: int) -> int:
        """Put a search's next file, from the name at `start` on, in the transfer area."""
        for place in range(start, len(search.names)):
            name = search.names[place]
            entry = self._entry(search.folder, name)
            if entry and not entry.attributes & (HIDDEN | SYSTEM | FOLDER) & ~search.attributes:
                self._searches[number] = search
                if len(self._searches) > _MAX_SEARCHES:
                    del self._searches[next(iter(self._searches))]
                found = _FOUND.pack(entry.attributes, _TIME, _DATE, min(entry.size, 0xFFFFFFFF), name.encode())
                self.machine.write(*self.machine.process.transfer_area, _PLACE.pack(number, place + 1) + found)
                return 0
        raise Refused(DosError.NO_MORE_FILES)

    def _entry(self, folder: str, name: str) -> DriveEntry | None:
        if name in (".", ".."):
            return DriveEntry(name, FOLDER)
        with suppress(Refused):  # it may have been deleted since the search began
            return self._drive.find(ntpath.join("\\", folder, name))
        return None


def _matches(name: str, pattern: str) -> bool:
    """Return whether a name fits a DOS pattern.

    As in DOS, `?` may stand for nothing at the end of a part, and `*` alone finds no name with an extension.
    """
    have, wanted = (padded_name(text.upper().encode("cp437", "replace")) for text in (name, pattern))
    return all(want in (char, ord("?")) for char, want in zip(have, wanted, strict=True))
