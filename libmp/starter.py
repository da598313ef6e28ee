"""The file that a student starts from: the game, with a commented stub in place of each model routine."""

from textwrap import wrap

from emu.toolchain.source import INCLUDE
from libmp.assets import ASM, GAME
from libmp.routines import PARTS, Routine, routines_of

_HEADER = """; {part}: the mouse maze
; Name:
;
; Each routine below calls the library's version. Replace that call with code
; of your own, one routine at a time.
;
;   mousetrap run {part}.asm       play; F9 reassembles after an edit
;   mousetrap debug {part}.asm     step through it, forwards and backwards
;   mousetrap grade {part}.asm{option}
"""


def starter(part: str) -> str:
    parts = PARTS[: PARTS.index(part) + 1][::-1]
    lines = _HEADER.format(part=part, option=f" --part {part}" * (part != "mp4")).splitlines()
    stubs = _routines(parts)
    for line in GAME.read_text().splitlines()[1:]:
        name = include["name"] if (include := INCLUDE.match(line)) else ""
        if name.startswith("model/"):
            lines, stubs = lines + stubs, []
        elif name.endswith(".asm"):
            lines += ["", *(ASM / name).read_text().removeprefix('%include "maze.def"\n\n').splitlines()]
        else:
            lines.append(line)
    return "\n".join(lines) + "\n"


def _routines(parts: tuple[str, ...]) -> list[str]:
    written, supplied = routines_of(*parts), routines_of(*(part for part in PARTS if part not in parts))
    externs = [f"Lib{routine.name}" for routine in written] + [routine.name for routine in supplied]
    lines = [f"extern  {names.rstrip(',')}" for names in wrap(", ".join(externs), 70)]
    for part in parts:
        lines += ["", f"; ==== {part.upper()}: yours to write ".ljust(79, "=")]
        for routine in routines_of(part):
            lines += ["", *_comment(routine), f"{routine.name}:", f"        call    Lib{routine.name}", "        ret"]
    return lines


def _comment(routine: Routine) -> list[str]:
    lines = [f"; {line}" for line in wrap(f"{routine.name} ({routine.points} points). {routine.purpose}", 77)]
    fields = {
        "In:": [f"{register.upper()} = {meaning}" for register, meaning in routine.inputs.items()],
        "Out:": [f"{register.upper()} = {meaning}" for register, meaning in routine.outputs.items()],
        "Writes:": [", ".join(routine.writes)],
    }
    for title, entries in fields.items():
        lines += [f";   {'' if index else title:<8}{entry}" for index, entry in enumerate(entries)]
    return lines
