"""The maze course: its library routines, judges and cases.

MP3, MP4 and MP5 are its assignments. They are imported when first used, since playing the game needs no cases.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["MP3", "MP4", "MP5", "Maze", "random_maze"]

if TYPE_CHECKING:
    from libmp.mouse.assignments import MP3, MP4, MP5, Maze, random_maze
else:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'libmp.mouse' has no attribute {name!r}")
        return getattr(import_module("libmp.mouse.assignments"), name)
