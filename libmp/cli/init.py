"""`mousetrap init`."""

import shlex
from pathlib import Path

import click

from emu.errors import UserError, printable
from libmp.assets import MAZES
from libmp.routines import PARTS
from libmp.starter import starter


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--part", type=click.Choice(PARTS, case_sensitive=False), default="mp4", show_default=True)
def init(folder: Path, part: str) -> None:
    """Write a student's starter file, and some mazes."""
    source = folder / f"{part}.asm"
    if source.exists() or source.is_symlink():
        raise UserError("it already exists, and is left alone", source)
    (folder / "mazes").mkdir(parents=True, exist_ok=True)
    source.write_text(starter(part), encoding="utf-8")
    for maze in MAZES.iterdir():
        copy = folder / "mazes" / maze.name
        if maze.suffix == ".dta" and not (copy.exists() or copy.is_symlink()):
            copy.write_bytes(maze.read_bytes())
    click.echo(printable(f"Wrote {source} and {folder / 'mazes'}. Next: mousetrap run {shlex.quote(str(source))}"))
