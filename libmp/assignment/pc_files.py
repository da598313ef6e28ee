"""Shows the PC's drive as a dict, for `Pc.files`."""

import ntpath
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress

from emu.errors import UserError
from emu.pc.dos import Refused
from emu.pc.dos.drive import DriveEntry
from emu.pc.machine import Machine
from libmp.assignment.judges import mistake
from libmp.assignment.pc_values import Unmet
from libmp.assignment.values import items_of


class MissingFile(Unmet, KeyError):
    """A test has asked for a file that the program did not write."""


class DriveFiles(MutableMapping[str, bytes]):
    """The files by upper-case name. A name may be given in any letter case, and contents also as text."""

    def __init__(self, machine: Machine, on_change: Callable[[], None]) -> None:
        self._drive, self._on_change = machine.drive, on_change

    def __getitem__(self, name: str) -> bytes:
        entry = self._entry(name)
        return b"".join(self._drive.contents(entry).blocks)

    def __setitem__(self, name: str, data: bytes | str) -> None:
        data = bytes(items_of(data))
        with suppress(Refused):
            entry = self._drive.create(f"\\{name}", 0, may_exist=True)
            if self._drive.write(entry, 0, data) == len(data):
                self._on_change()
                return
        raise UserError(f"the PC's drive cannot take the file {name!r}")

    def __delitem__(self, name: str) -> None:
        self._drive.remove(self._entry(name))
        self._on_change()

    def __iter__(self) -> Iterator[str]:
        names = [""]
        for name in names:  # it grows, by what each folder holds
            entry = self._drive.entry(name)
            if entry and entry.is_folder:
                names += [ntpath.join(name, inner) for inner in self._drive.names_in(entry)]
            elif entry:
                yield name

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _entry(self, name: str) -> DriveEntry:
        entry = self._drive.entry(name.replace("/", "\\"))
        if entry and not entry.is_folder:
            with suppress(Refused):  # it cannot be read
                self._drive.contents(entry)
                return entry
        others = f"it has {', '.join(self)}" if self else "it is empty"
        raise MissingFile(mistake("left a file missing", f"the drive should have {name.upper()}, and {others}"))
