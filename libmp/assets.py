"""The files that ship with the course. They sit beside this package, in a checkout and in the wheel."""

from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent

ASM = _ROOT / "asm"
MAZES = _ROOT / "mazes"
GAME = ASM / "game.asm"
DEFAULT_MAZE = MAZES / "classic.dta"


def find_maze(path: Path) -> Path:
    """A name that is no file of the user's may be a bundled maze: `tiny`, `tiny.dta` or `mazes/tiny.dta`."""
    bundled = [file for file in MAZES.iterdir() if str(path) in (file.stem, file.name, str(file.relative_to(_ROOT)))]
    return bundled[0] if bundled and not path.exists() else path
