"""Writes the file that a student of the maze starts from."""

from emu.shell import quoted
from libmp import Assignment
from libmp.assets import GAME
from libmp.assignment.starter import extern_lines, routine_stub

_HEADER = """; {part}: the mouse maze
; Name:
;
; Each routine below calls the library's version. Replace that call with code
; of your own, one routine at a time.
;
;   mousetrap run {part}.asm{named}       play; F9 reassembles after an edit
;   mousetrap debug {part}.asm{named}     step through it, forwards and backwards
;   mousetrap grade {part}.asm{named}{option}
"""

_GAME = """
; ==== The rest of the game comes with Mousetrap ==============================
; Any routine that is not in this file, such as one of another part, comes from
; the library. Paste in your own to use that.

%include "maze/support.asm"             ; UpdateScreen and Delay
%include "maze/keyloop.asm"             ; obeys the keyboard
%include "maze/start.asm"               ; the main program
"""

# What the starter says of each routine, beyond its registers: enough to earn its points without the manual
CONTRACTS = {
    "Adv": [
        "The old position is _POS, and [Movement] has what each heading adds to it. If the cell there is a WALL, DI "
        "and _POS stay the old position. Any other cell, the exit included, becomes DI and _POS.",
        "It neither draws nor waits: that is its caller's work.",
    ],
    "AutoAdv": [
        "Set out from _POS in heading AL, and stop on stepping onto ENDPOS, DECPOS, VISPOS or FINPOS. The cell that "
        "it starts on does not count. If that is a junction with a wall ahead, return without moving.",
        "For every move, call Delay once, and call UpdateScreen with SI and DI as Adv left them and the heading in "
        "AL. You may look before you step, or bump into walls and check AH.",
        "It may change AH. SI ends as where the walk began, or the cell before its last.",
    ],
    "AutoSolve": [
        "The mouse walks everywhere, by way of AutoAdv, so going back means walking back, and every move gets its "
        "Delay and UpdateScreen. It starts in a dead end, facing the way out, and stops on the exit.",
        "A junction is DECPOS until the mouse first arrives, VISPOS while it explores from there, and FINPOS once "
        "every way on has failed. From a junction that was already VISPOS or FINPOS, walk back. So in the end those "
        "on the way to the exit are VISPOS, and with no way out, all that it can reach are FINPOS.",
        "It may change AH.",
    ],
    "ShowMaze": [
        "ES points at the screen, where cell p of _MAZE is the word at offset 2p. The words for WALL, ENDPOS, HALL, "
        "DECPOS, VISPOS and FINPOS are WALLCH, ENDCH, HALLCH, DECCH, VISCH and FINCH, and the smiley is SMILECH. "
        "Rows 23 and 24 are not graded.",
    ],
    "ShowMode": [
        "Do nothing if VidMode is GRMODE. Otherwise write on row 0, in attribute 1Eh. Columns 36 to 43, for mazemode "
        '0 to 3: " MANUAL ", " TURBO  ", "AUTOADV " or "AUTOSLV ". Columns 65 to 72: "RATE:", and the unsigned byte '
        "mazedelay in decimal, right-aligned with spaces.",
    ],
    "UpdateTextScreen": [
        "Cell SI is repainted from _MAZE. The arrow at DI has attribute 0Ah, and is character 1Eh, 10h, 1Fh or 11h "
        "for headings 0 to 3. _POS plays no part.",
    ],
    "DrawBox": [
        "ES points at the frame, where pixel (x, y) is the byte at offset 320y + x. The width is even. If it or the "
        "height is 0, draw nothing.",
    ],
    "DrawTrap": [
        "DX names (x, y). Row i, from 0, has as many pixels as the least of the width, 2(i + 1) and 2(height - i). "
        "In a left wall they start at column x, and in a right wall they end at column x + 1.",
    ],
    "DrawBackWall": [
        "SI is the depth k. For k from 0 to 10, S(k) is 160, 140, 110, 86, 66, 50, 36, 24, 14, 6, 2. X(k) is "
        "160 - S(k), and Y(k) is X(k) / 2. Division rounds down.",
        "The wall is a box of colour 12 at (X(k+1), Y(k+1)), 2S(k+1) wide and S(k+1) high.",
    ],
    "DrawSides": [
        "Side3d[k] has 80h set for a wall on the left, and 40h for one on the right. Every shape is S(k) - S(k+1) "
        "wide. A wall is a trapezoid of colour 4, S(k) high, at (X(k), Y(k)) or (158 + S(k), Y(k)). An opening is a "
        "box of colour 12, S(k+1) high, at (X(k), Y(k+1)) or (160 + S(k+1), Y(k+1)).",
    ],
    "DrawFloorCeiling": [
        "T is (S(k) - S(k+1)) / 2, and F is Y(k+1) + S(k+1). Each is a box 2S(k) wide and T high: the ceiling in "
        "colour 1 at (X(k), Y(k)), and the floor in colour 8 at (X(k), F).",
        "For ENDPOS, DECPOS, VISPOS or FINPOS, the cross has colour 14, 1, 2 or 4, and is one pixel thick. Its "
        "upright starts at (160, F), and is 2(T / 2) long. Its bar starts at (160 - S(k) / 2, F + T / 2), and is "
        "S(k) long.",
    ],
    "DrawGrScreen": [
        "Draw the back wall for depth SI. Then, from that depth down to 0, draw the floor and ceiling and then the "
        "sides. That covers the whole view, so do not clear it.",
    ],
    "UpdateGrScreen": [
        "The cell at DI is depth 0. Add those straight ahead until the next is a WALL, or depth 9 has been added. "
        "For each, View3d gets the cell's value, and Side3d its walls as the mouse sees them. Then call DrawGrScreen "
        "with the last depth. _POS plays no part.",
    ],
}


def starter(assignment: Assignment) -> str:
    """Return the starter of one part: the game's variables, a stub for each routine, and includes for the rest."""
    part = assignment.part
    option = "" if part == "mp4" else f" --part {part}"
    named = f" --assignment {quoted(assignment.file.as_posix())}" if assignment.file else ""
    tasks = [task for task in assignment.routine_tasks if task.part == part]
    variables, _, _ = GAME.read_text().partition('%include "model/')
    lines = [
        *_HEADER.format(part=part, named=named, option=option).splitlines(),
        *variables.splitlines()[1:],
        *extern_lines([task.routine.library_name for task in tasks]),
        "",
        f"; ==== {part.upper()}: yours to write ".ljust(79, "="),
    ]
    for task in tasks:
        lines += ["", *routine_stub(task, CONTRACTS.get(task.name, ()))]
    return "\n".join([*lines, _GAME])
