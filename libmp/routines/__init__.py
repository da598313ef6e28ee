"""The course's library, in Python. Each routine is declared once, where it is written."""

from libmp.routines import lib291, movement, support, text, view3d
from libmp.routines.declaration import DECLARED, Routine

__all__ = [
    "COURSE_ROUTINES",
    "DECLARED",
    "PARTS",
    "Routine",
    "lib291",
    "movement",
    "routines_of",
    "support",
    "text",
    "view3d",
]

PARTS = ("mp3", "mp4", "mp5")

# Those that a student writes, each with a Lib* twin
COURSE_ROUTINES = {name: routine for name, routine in DECLARED.items() if routine.part}


def routines_of(*parts: str) -> list[Routine]:
    return [routine for part in parts for routine in COURSE_ROUTINES.values() if routine.part == part]
