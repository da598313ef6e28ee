"""Finds files as DOS did, whatever their letter case, and keeps a search inside a folder."""

import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath


def spelled_as_on_disk(folder: Path, name: str) -> Path:
    """Return `name` under `folder`, in the letter case of whatever is there. It need not exist."""
    path = folder
    for part in PureWindowsPath(name).parts:
        path = _entry(path, part)
    return path


def find_any_case(folder: Path, name: str) -> Path | None:
    """Return the file `name` under `folder`, whatever its letter case and whichever slashes it uses."""
    try:
        if (folder / name).is_file():
            return folder / name
        path = spelled_as_on_disk(folder, name)
        return path if path.is_file() else None
    except (OSError, ValueError):
        return None


def find_inside(root: Path, folder: Path, name: str) -> Path | None:
    """Find a file as `find_any_case` does, but only by a path whose every step stays under `root`.

    Untrusted source can then neither read a file elsewhere nor learn that one exists.
    """
    relative = PureWindowsPath(name)
    if relative.anchor:
        return None
    path = folder
    try:
        for part in relative.parts:
            path = _entry(path, part)
            if not is_inside(path, root) or (path.is_symlink() and not _is_direct_link(path)):
                return None
        return path if path.is_file() else None
    except (OSError, ValueError, RuntimeError):  # the last is a loop of links
        return None


def _entry(folder: Path, name: str) -> Path:
    """Return the path of a name in a folder, spelled as it is there."""
    with suppress(OSError, ValueError):  # a folder that cannot be listed has no other spelling to offer
        names = os.listdir(folder)  # noqa: PTH208 (paths would be ten times as slow)
        if name not in names:
            wanted = name.lower()
            name = min((other for other in names if other.lower() == wanted), default=name)
    return folder / name


def _is_direct_link(link: Path) -> bool:
    """Return whether a link climbs and then descends to its target, with no detour through another folder or link."""
    path, steps = link.parent.resolve(), list(link.readlink().parts)
    while steps[:1] == [".."]:
        path, steps = path.parent, steps[1:]
    return path.joinpath(*steps) == link.resolve()


def is_inside(path: Path, folder: Path) -> bool:
    """Return whether `path` is under `folder` once links are followed."""
    return path.resolve().is_relative_to(folder.resolve())
