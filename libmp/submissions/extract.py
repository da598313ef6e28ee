"""Unpacks one zip or tar archive, without trusting it. Only plain files come out, and only inside the folder."""

import errno
import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import FileIO
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from emu.errors import UserError
from emu.toolchain.source import MAX_FILE_BYTES
from libmp.submissions.files import is_archive, is_clutter

MAX_BYTES = 32 << 20  # of one submission, unpacked
MAX_FILES = 20_000

_MAX_FOLDER_DEPTH = 50
_CHUNK = 1 << 20
_NOT_ON_WINDOWS = re.compile(r'[\x00-\x1f:*?"<>|]')
_DEVICE_NAME = re.compile(r"^(con|prn|aux|nul|com[1-9]|lpt[1-9])(?= *(\.|$))", re.IGNORECASE)
_DAMAGED = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error),
    *(EOFError, RuntimeError, ValueError, OverflowError),
)
_BAD_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENOENT, errno.EILSEQ)


@dataclass
class Allowance:
    """The limit on what one submission may unpack to, and how much of it is used. Nested archives share one."""

    max_bytes: int
    max_files: int
    bytes_used: int = 0
    files_used: int = 0

    def check(self, path: Path, size: int, files: int = 0) -> None:
        if self.bytes_used + size > self.max_bytes or self.files_used + files > self.max_files:
            raise UserError(f"it passes the limit of {self.max_bytes >> 20:,} MB or {self.max_files:,} files", path)

    def spend(self, path: Path, size: int, files: int) -> None:
        self.check(path, size, files)
        self.bytes_used += size
        self.files_used += files


def safe_parts(name: str) -> tuple[str, ...]:
    """Split an entry's name into folders and a file name that every system accepts, with no root, drive or `..`.

    Some Windows tools write backslashes. What Windows refuses is changed everywhere, so that grades do not differ.
    """
    parts = (part.rstrip(". ") for part in re.split(r"[/\\]", _NOT_ON_WINDOWS.sub("_", name)))
    return tuple(_DEVICE_NAME.sub(r"\g<0>_", part) for part in parts if part)


class Member(NamedTuple):
    """A file in an archive."""

    name: str
    size: int
    open: Callable[[], IO[bytes] | None]

    @property
    def parts(self) -> tuple[str, ...]:
        return safe_parts(self.name)

    @property
    def is_usable(self) -> bool:
        """Whether it is small enough to be worth unpacking. A larger file, such as a video, is never read."""
        return self.size <= (MAX_BYTES if is_archive(Path(self.name)) else MAX_FILE_BYTES)


@contextmanager
def members_of(path: Path, allowance: Allowance) -> Iterator[list[Member]]:
    """List an archive's files, without clutter such as `.git`, which may be far larger than the work."""
    is_zip = path.suffix.lower() == ".zip"
    damaged = UserError(f"it is not a {'zip' if is_zip else 'tar archive'}, or is damaged or encrypted", path)
    try:
        with (_zip_members if is_zip else _tar_members)(path, allowance) as members:
            yield [member for member in members if not any(map(is_clutter, member.parts))]
    except _DAMAGED:
        raise damaged from None
    except OSError as error:
        if error.errno == errno.EINVAL:  # a seek to before the start; others, such as a full disk, are ours
            raise damaged from None
        raise


@contextmanager
def _zip_members(path: Path, _: Allowance) -> Iterator[list[Member]]:
    """List a zip's files. None can unpack to more than the size that it declares."""

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError("only stored and deflated zips are read", path)  # others unpack without limit
        return archive.open(entry)

    with zipfile.ZipFile(path) as archive:
        files = (entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\")))
        yield [Member(entry.filename, entry.file_size, partial(open_entry, entry)) for entry in files]


@contextmanager
def _tar_members(path: Path, allowance: Allowance) -> Iterator[list[Member]]:
    """List a tar archive's files.

    It is decompressed first, within the allowance, since even one of its headers may be of any size.
    """
    with path.open("rb") as packed, TemporaryFile() as plain:
        stream = gzip.GzipFile(fileobj=packed) if packed.peek(2).startswith(b"\x1f\x8b") else packed
        while chunk := stream.read(_CHUNK):
            allowance.check(path, plain.tell() + len(chunk))
            plain.write(chunk)
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            members = []
            for entry in archive:
                if entry.size < 0:  # the reader would go back, and round for ever
                    raise tarfile.ReadError
                if entry.isfile():
                    members.append(Member(entry.name, entry.size, partial(archive.extractfile, entry)))
            yield members


def unpack(path: Path, members: list[Member], folder: Path) -> list[str]:
    """Save an archive's files in a folder, and return notes on what was odd."""
    notes, seen, unusable = [], set(), []
    for member in members:
        parts = member.parts
        if not 0 < len(parts) <= _MAX_FOLDER_DEPTH or not _save(member, folder.joinpath(*parts)):
            unusable.append(repr(member.name[:60]))
        elif parts in seen:
            notes.append(f"{path} holds {'/'.join(parts)} more than once, and the last counts.")
        seen.add(parts)
    if unusable:
        notes.append(f"{path}: left out each entry whose name no file can have: {', '.join(unusable)}.")
    return notes


def copy_file(path: Path, target: Path) -> bool:
    """Copy a file under the rules for an archive's, and return False if no file can have the new name."""
    return _save(Member(path.name, path.stat().st_size, partial(FileIO, path)), target)


def _save(member: Member, target: Path) -> bool:
    """Save one file, or return False if no file can have that name.

    A file that is too large to use is saved as zeros, so that a message can still say that it is too large.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            if not member.is_usable:
                copy.truncate(min(member.size, MAX_BYTES + 1))
            elif stream := member.open():
                with stream:
                    copyfileobj(stream, copy)
    except OSError as error:
        if error.errno in _BAD_NAME:
            return False
        raise
    return True
