"""The files that ship with the course. They sit beside this package, in a checkout and in the wheel."""

from pathlib import Path

from emu.errors import UserError, suggestion

_ROOT = Path(__file__).resolve().parent.parent

ASM = _ROOT / "asm"
MAZES = _ROOT / "mazes"
GAME = ASM / "game.asm"
DEFAULT_MAZE = MAZES / "classic.dta"


def bundled_maze(name: Path) -> Path | None:
    """`tiny`, `tiny.dta` and `mazes/tiny.dta` all name one."""
    matches = (file for file in MAZES.iterdir() if name in (Path(file.stem), Path(file.name), file.relative_to(_ROOT)))
    return next(matches, None)


def find_maze(path: Path) -> Path:
    """A file of the user's comes before a bundled maze."""
    if found := path if path.exists() else bundled_maze(path):
        return found
    names = [file.stem for file in MAZES.iterdir()]
    raise UserError(f"cannot read it: there is no such file or bundled maze{suggestion(path.stem, names)}", path)
