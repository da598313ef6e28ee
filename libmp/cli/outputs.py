"""Files that a command is asked to write."""

from pathlib import Path
from typing import Any

import click


class OutputFile(click.Path):
    """An existing file is replaced only if its suffix is the expected one, so a slip cannot cost a source file."""

    def __init__(self, suffix: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._suffix = suffix
        self.name = f"F{suffix}"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        if path.is_file() and path.suffix.lower() != self._suffix:
            self.fail(f"{path} exists and is not a {self._suffix} file, so it is left alone", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"there is no folder {path.parent}", param, ctx)
        return path
