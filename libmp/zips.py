"""Puts a set of files in a zip or in a temporary folder, and reads the comment by which we know our own zips."""

import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import localtime
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

_UNIX = 3  # the system whose file modes an entry has


def zipped(files: Mapping[str, bytes], comment: str = "") -> bytes:
    """Return a zip of these files, by path. One that starts with `#!/` is marked as executable."""
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.comment = comment.encode()
        for name, data in files.items():
            entry = ZipInfo(name, localtime()[:6])
            mode = 0o755 if data.startswith(b"#!/") else 0o644
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | mode) << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return buffer.getvalue()


@contextmanager
def unzipped(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Write files into a temporary folder, and yield that."""
    with TemporaryDirectory(prefix="mousetrap-") as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        yield Path(folder)


def comment_of(path: Path) -> str:
    """Return a zip's comment, or "" for anything but a zip in a plain file."""
    if path.is_symlink() or not path.is_file():
        return ""
    try:
        with ZipFile(path) as archive:
            return archive.comment.decode(errors="replace")
    except BadZipFile:
        return ""
