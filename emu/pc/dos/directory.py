"""Finds the files of drive C, with INT 21h functions 4Eh and 4Fh. A name that does not fit 8.3 is left out.

Reference: DOSBox, src/dos/dos_files.cpp.
"""

from __future__ import annotations

import ntpath
import re
import struct
from typing import TYPE_CHECKING, NamedTuple

from emu.pc.device import service
from emu.pc.dos import DosError, DosService
from emu.pc.dos.drive import FOLDER, HIDDEN, SYSTEM, DriveEntry
from emu.pc.dos.psp import padded_name

if TYPE_CHECKING:
    from emu.pc.machine import Machine

_SHORT_NAME = re.compile(r"[\w!#$%&'()@^`{}~-]{1,8}(\.[\w!#$%&'()@^`{}~-]{1,3})?", re.A)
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


class FileSearch(DosService):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._searches: dict[int, _Search] = {}  # the one that was used last comes last
        self._started = 0

    @service(0x21, 0x4E)
    def _find_first(self) -> None:
        regs, drive = self.regs, self.machine.drive
        folder_name, pattern = ntpath.split(drive.name_at(regs.ds, regs.dx))
        folder = drive.find(folder_name or ".")
        if isinstance(folder, DosError) or not folder.is_folder:
            return self.finish(DosError.BAD_PATH)
        if regs.cl == _VOLUME_LABEL:  # the drive has none
            return self.finish(DosError.NO_MORE_FILES)
        all_names = drive.names_in(folder)
        self.machine.charge(_NAME_WORK * len(all_names))
        names = [name for name in all_names if _SHORT_NAME.fullmatch(name) and _matches(name, pattern)]
        if folder.name and _matches("", pattern):
            names = [".", "..", *names]
        self._started += 1
        return self._go_on(self._started, _Search(folder.name, tuple(names), regs.cl), 0)

    @service(0x21, 0x4F)
    def _find_next(self) -> None:
        number, place = _PLACE.unpack(self.machine.read(*self.machine.process.transfer_area, _PLACE.size))
        if number not in self._searches:
            return self.finish(DosError.NO_MORE_FILES)
        return self._go_on(number, self._searches.pop(number), place)

    def _go_on(self, number: int, search: _Search, start: int) -> None:
        for place in range(start, len(search.names)):
            name = search.names[place]
            entry = self._entry(search.folder, name)
            if entry and not entry.attributes & (HIDDEN | SYSTEM | FOLDER) & ~search.attributes:
                self._searches[number] = search
                if len(self._searches) > _MAX_SEARCHES:
                    del self._searches[next(iter(self._searches))]
                found = _FOUND.pack(entry.attributes, _TIME, _DATE, min(entry.size, 0xFFFFFFFF), name.encode())
                self.machine.write(*self.machine.process.transfer_area, _PLACE.pack(number, place + 1) + found)
                return self.finish(0)
        return self.finish(DosError.NO_MORE_FILES)

    def _entry(self, folder: str, name: str) -> DriveEntry | None:
        if name in (".", ".."):
            return DriveEntry(name, FOLDER)
        found = self.machine.drive.find(ntpath.join("\\", folder, name))
        return None if isinstance(found, DosError) else found


def _matches(name: str, pattern: str) -> bool:
    """Return whether a name fits a DOS pattern.

    As in DOS, `?` may stand for nothing at the end of a part, and `*` alone finds no name with an extension.
    """
    have, wanted = (padded_name(text.upper().encode("cp437", "replace")) for text in (name, pattern))
    return all(want in (char, ord("?")) for char, want in zip(have, wanted, strict=True))
