"""The types of the options that name a file or folder to write. Each is checked before the command's work starts."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click


class OutputFile(click.Path):
    """A file to write.

    One that exists is replaced only if it has an expected suffix, so a slip cannot cost a source.
    """

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, readable=False, path_type=Path)
        self._suffixes = suffixes
        self._suffix = " or ".join(suffixes)
        self.name = "|".join(f"F{suffix}" for suffix in suffixes)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        try:
            if problem := self._problem(path):
                self.fail(problem, param, ctx)
        except OSError as error:
            self.fail(f"{path} cannot be written: {error.strerror}", param, ctx)
        return path

    def _problem(self, path: Path) -> str:
        """Return why a file may not be written, or "".

        Permissions do not tell all, so this tries, and changes nothing.
        """
        if not path.parent.is_dir():
            return f"there is no folder {path.parent}"
        if path.is_fifo():
            return ""  # opening and closing it would end its reader's input
        target = Path(os.path.realpath(path))
        is_expected = target.suffix.lower() in self._suffixes
        if path.is_symlink() and not is_expected and not path.is_char_device():
            return f"{path} is a link to {target}, which is not a {self._suffix} file, so it is left alone"
        if path.is_file() and not is_expected:
            return f"{path} exists and is not a {self._suffix} file, so it is left alone"
        if path.is_file() and path.stat().st_nlink > 1:
            return f"{path} is a hard link to another file, so it is left alone"
        if path.exists():
            with path.open("ab", buffering=0) as stream:
                stream.write(b"")
        else:
            target.touch(exist_ok=False)
            target.unlink()
        return ""


class OutputFolder(click.Path):
    """A folder to write into. It is made only when there is something to put in it."""

    def __init__(self) -> None:
        super().__init__(file_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        try:
            nearest = next(folder for folder in (path, *path.parents) if folder.exists() or folder.is_symlink())
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            self.fail(f"{path} cannot be written: {error.strerror}", param, ctx)
        return path


class OutputFolderOrZip(click.Path):
    """A zip to write if its name says so, and otherwise a folder."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        kind = OutputFile(".zip") if Path(value).suffix.lower() == ".zip" else OutputFolder()
        return kind.convert(value, param, ctx)


def check_outputs_are_apart(ctx: click.Context) -> None:
    """Refuse an output that is also one of the command's inputs, or another of its outputs."""
    named = list(_named_paths(ctx))
    for param, path in named:
        if isinstance(param.type, OutputFile | OutputFolderOrZip) and not (path.is_fifo() or path.is_char_device()):
            for other_param, other in named:
                if other_param is not param and os.path.realpath(other) == os.path.realpath(path):
                    raise click.BadParameter(f"{path} is also given as {other_param.get_error_hint(ctx)}", ctx, param)


def _named_paths(ctx: click.Context) -> Iterator[tuple[click.Parameter, Path]]:
    for param in ctx.command.params:
        value = ctx.params.get(param.name or "")
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Path):
                yield param, item
