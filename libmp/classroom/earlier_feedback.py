"""Recognises the feedback that an earlier run wrote. That may be replaced, and must not be graded as work."""

from pathlib import Path

INDEX = "index.html"
MARK = b'<meta name="generator" content="Mousetrap feedback">'  # in each page's head, and as a zip's comment

_SEARCHED = 400  # bytes


def is_feedback(path: Path) -> bool:
    """Return whether a path is one of our pages, a zip of them, or a folder of nothing else."""
    try:
        if path.is_dir():
            return is_feedback(path / INDEX) and all(file.suffix in (".html", ".png") for file in _files(path))
        if path.suffix.lower() not in (".html", ".zip") or not path.is_file():
            return False
        with path.open("rb") as stream:
            if path.suffix.lower() == ".zip":
                stream.seek(max(0, path.stat().st_size - len(MARK)))
            return MARK in stream.read(_SEARCHED)
    except OSError:
        return False


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[!.]*") if path.is_file()]
