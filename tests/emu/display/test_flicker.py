"""A game that waits for the retrace, and then wipes and redraws its screen, is never shown half drawn."""

import pytest
from helpers import execute, mousetrap, program_from, runner_for
from PIL import Image, ImageSequence

from emu.display import player
from emu.pc.device import SECOND
from emu.pc.machine import Machine, Setup

GAME = """
        org     100h
        mov     ax, 13h
        int     10h
        push    0A000h
        pop     es
frame:  xor     di, di
        mov     al, 1
        mov     cx, 64000
        rep stosb
        mov     byte [es:0], 14
        inc     byte [es:64001]
        mov     al, [es:64001]
        or      al, 80h
        mov     [es:1], al              ; so that each picture differs from the last
        mov     dx, 3DAh
.ends:  in      al, dx
        test    al, 8
        jnz     .ends
.begins:
        in      al, dx
        test    al, 8
        jz      .begins
        cmp     byte [es:64001], 100
        jb      frame
        ret
"""
YELLOW = 14


class Monitor:
    """A display, and a wall clock that moves only when it is asked."""

    key_help = ""

    def __init__(self):
        self.frames, self.time = [], 0.0

    def show(self, frame, status_bar, urgent):
        self.frames.append(frame)

    def poll(self):
        return []

    def perf_counter(self):
        self.time += 0.0001
        return self.time

    def sleep(self, seconds):
        self.time += seconds


@pytest.mark.parametrize("mips", [3, 33])
def test_on_a_display(monkeypatch, mips):
    runner, monitor = runner_for(program_from(GAME), mips=mips), Monitor()
    monkeypatch.setattr(player, "perf_counter", monitor.perf_counter)
    monkeypatch.setattr(player, "sleep", monitor.sleep)
    player.Player(runner, monitor)
    runner.run()
    settled = monitor.frames[3:]  # by then it has waited for a retrace
    assert {frame.data[0] for frame in settled} == {YELLOW}
    assert len(settled) > 30 * runner.session.machine.clock.now / SECOND


@pytest.mark.parametrize("wait", [100, 150])
def test_at_the_end_of_a_run_without_a_display(wait):
    endless = GAME.replace("cmp     byte [es:64001], 100", "mov ah, 1\nint 16h\nstc").replace("[es:1], al", "bl, al")
    machine, result = execute(endless, f"<wait:{wait}>", mips=6)
    assert (result["status"], machine.video.frame().data[0]) == ("waiting", YELLOW)


def test_a_game_that_only_just_meets_the_retrace_is_still_shown():
    """Were the display to look only while it waits, it might never find it waiting."""
    program = program_from(GAME.replace("mov     dx, 3DAh", "mov cx, [delay]\nloop $\nmov dx, 3DAh") + "delay: dw 0")
    for delay in range(7100, 7500, 40):
        machine = Machine(program, Setup(mips=5))
        machine.cpu.set_word(program.source_map.labels["delay"].address, delay)
        looks = []
        while machine.clock.now < SECOND // 4:
            later = machine.video.half_drawn_until()
            looks.append((machine.clock.now, later))
            machine.run(until_time=later or machine.clock.now + SECOND // 250)
        assert any(now > SECOND // 8 and not later for now, later in looks)


def test_in_a_recording(write, tmp_path):
    mousetrap("run", write("game.asm", GAME), "--record", tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as film:
        colours = [{rgb for _, rgb in frame.convert("RGB").getcolors()} for frame in ImageSequence.Iterator(film)]
    assert len(colours) > 20 and all((255, 255, 85) in shown for shown in colours)
