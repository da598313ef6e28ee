"""Finding files as DOS did."""

from pathlib import Path, PureWindowsPath


def find_any_case(folder: Path, name: str) -> Path | None:
    """Return the file `name` under `folder`, whatever its letter case and whichever slashes it uses."""
    path = folder
    try:
        if (folder / name).is_file():
            return folder / name
        for part in PureWindowsPath(name).parts:
            matches = sorted(entry for entry in path.iterdir() if entry.name.lower() == part.lower())
            path = matches[0] if matches else path / part
        return path if path.is_file() else None
    except (OSError, ValueError):
        return None


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is under `folder` once links are followed."""
    return path.resolve().is_relative_to(folder.resolve())
