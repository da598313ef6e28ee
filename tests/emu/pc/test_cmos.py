"""The CMOS clock, and the calendar and pace that it shares."""

from datetime import datetime

import pytest
from helpers import bundled_game, execute, mousetrap, program_from, runner_for

from emu.display.interface import SpeedKey
from emu.display.player import Player

EVENING = datetime(2024, 11, 29, 21, 45, 30)  # a Friday


def cmos(index, value=None):
    return f"mov al, {index}\nout 70h, al\n" + ("in al, 71h\n" if value is None else f"mov al, {value}\nout 71h, al\n")


def al_after(body):
    return execute(f"org 100h\n{body}\nmov ah, 4Ch\nint 21h", boot_time=EVENING)[1]["exit_code"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        *[
            (cmos(index), value)
            for index, value in {0: 0x30, 2: 0x45, 4: 0x21, 6: 6, 7: 0x29, 9: 0x24, 50: 0x20}.items()
        ],
        (cmos(0x88), 0x11),
        (cmos(11, 6) + cmos(2), 45),
        (cmos(11, 0) + cmos(4), 0x89),
        (cmos(0x40, 7) + cmos(0x40), 7),
        (cmos(2, 0x12) + "mov ah, 2\nint 1Ah\nmov al, cl", 0x12),
        (cmos(8, 0x13) + cmos(8), 0x11),
        ("mov ah, 2Bh\nmov cx, 1999\nmov dx, 0203h\nint 21h\n" + cmos(9), 0x99),
        ("mov ah, 2Bh\nmov cx, 1999\nmov dx, 021Eh\nint 21h", 0xFF),
        ("mov ah, 3\nmov cx, 0708h\nxor dx, dx\nint 1Ah\n" + cmos(4), 7),
        (f"a: {cmos(10)}test al, 80h\njz a\nb: {cmos(10)}test al, 80h\njnz b\n{cmos(0)}", 0x31),
    ],
)
def test_a_register(body, expected):
    assert al_after(body) == expected


def test_a_delay_loop_takes_as_long_as_in_dosbox(tmp_path):
    delay = "mov bx, 50\nouter: mov cx, 0FFFFh\ninner: loop inner\ndec bx\njnz outer"
    timed = f"mov ah, 0\nint 1Ah\npush dx\n{delay}\nmov ah, 0\nint 1Ah\npop ax\nsub dx, ax"
    (tmp_path / "a.asm").write_text(f"org 100h\n{timed}\nadd dl, 'a'\nmov ah, 2\nint 21h\nret")
    assert mousetrap("run", tmp_path / "a.asm").stdout == chr(ord("a") + 19)
    assert mousetrap("run", tmp_path / "a.asm", "--speed", "30").stdout == chr(ord("a") + 1)


def test_the_maze_keeps_its_own_pace():
    assert runner_for(bundled_game()).session.machine.clock.mips == 33
    assert runner_for(bundled_game(), mips=3).session.machine.clock.mips == 3


class SlowingDisplay:
    key_help = ""

    def __init__(self):
        self.keys = [SpeedKey(faster=False)] * 2

    def show(self, frame, status_bar, urgent):
        self.status_bar = status_bar.text()[0]

    def poll(self):
        keys, self.keys = self.keys, []
        return keys


def test_a_speed_key_changes_the_pace_from_then_on():
    runner, display = runner_for(program_from("org 100h\njmp $"), mips=33), SlowingDisplay()
    session, player = runner.session, Player(runner, display)
    clock = session.machine.clock
    runner.player = None  # so that it is called only below
    runner.run(33_000)
    before = clock.now
    player.start()
    player.attend()
    player.show()
    assert (clock.mips, "speed: dosbox" in display.status_bar) == (3, True)
    changed = clock.now
    runner.run(36_000)
    assert changed >= before
    assert clock.now - changed == pytest.approx(1_000_000, abs=2)
    session.history.go_to(32_999)
    assert clock.mips == 33
