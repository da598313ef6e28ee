"""The end of a program that shows nothing, and of one that draws and exits."""

import pytest
from helpers import mousetrap, mousetrap_json, program_from, runner_for

import libmp
from emu.display.interface import FunctionKey, KeyDown, KeyUp
from emu.display.player import Player
from emu.pc.keys import NAMED
from emu.pc.machine import Stop

EXIT = "mov ax, 4C00h\nint 21h\n"
SILENT = (
    f"org 100h\nmov ax, [list]\nadd ax, [list+2]\nmov [total], ax\n{EXIT}list dw 5, -8\ntotal dw 0\nname db 'Al', 0"
)
PIXEL = "mov ax, 13h\nint 10h\npush 0A000h\npop es\nmov byte [es:0], 4\n"
CELL = "push 0B800h\npop es\nmov word [es:0], 1F20h\n"
PRINT = "mov ah, 2\nmov dl, 'x'\nint 21h\n"


def test_a_silent_program_ends_with_its_variables_on_standard_error(write):
    result = mousetrap("run", write("a.asm", SILENT))
    assert result.stdout == ""
    for part in ("list   [5, -8]", "total  -3 (65533)", '"Al", 0', "BX=0x0000 = 0", "the exit, AX=0xFFFD = 65533 (-3)"):
        assert part in result.stderr


def test_so_does_one_that_ends_after_a_long_run(write):
    source = f"org 100h\nagain: inc dword [n]\ncmp dword [n], 1000000\njb again\n{EXIT}n dd 0"
    assert "n  1000000" in mousetrap("run", write("a.asm", source)).stderr


@pytest.mark.parametrize("code", [PIXEL, CELL, PRINT])
def test_one_that_shows_something_does_not(write, code):
    assert mousetrap("run", write("a.asm", f"org 100h\n{code}{EXIT}total dw 0")).stderr == ""


def test_the_variables_are_in_the_json_and_the_api(write):
    path, expected = write("a.asm", SILENT), {"list": [5, -8], "total": -3, "name": "Al\0"}
    assert mousetrap_json("run", path)["variables"] == libmp.run(path).variables == expected


class Person:
    """A display whose user does these things, one at a time, once told that the program has ended."""

    key_help, is_separate = "", True

    def __init__(self, *events):
        self.events, self._told = list(events), False

    def show(self, frame, status_bar, urgent):
        self._told = "has ended" in "".join(status_bar.text())

    def poll(self):
        return [self.events.pop(0)] if self._told else []


def events_left(code, *events, keys=""):
    runner, person = runner_for(program_from(f"org 100h\n{code}{EXIT}"), keys), Person(*events)
    assert Player(runner, person).play_and_pause() is Stop.EXITED
    return person.events


@pytest.mark.parametrize("code", [PIXEL, CELL])
def test_a_picture_stays_until_a_new_key_is_pressed(code):
    key = NAMED["enter"]
    assert events_left(code, KeyUp(key), KeyDown(key, repeat=True), FunctionKey("f9"), KeyDown(key)) == []


@pytest.mark.parametrize("code", ["", PRINT, PIXEL + "mov ax, 3\nint 10h\n"])
def test_with_no_picture_nothing_waits(code):
    assert events_left(code, KeyDown(NAMED["enter"])) != []
