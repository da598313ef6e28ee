"""The window (on SDL's dummy driver), the terminal (in a pseudo-terminal), and the image files."""

import io

import pygame
import pyte
import pytest
from helpers import maze_runner, mousetrap, program_from, runner_for, skeleton, starter
from PIL import Image
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output.vt100 import Vt100_Output
from terminal import Terminal

from emu.display.capture import Recorder
from emu.display.picture import render
from emu.display.player import Player
from emu.display.status_bar import build_status_bar
from emu.display.terminal import Terminal as TerminalDisplay
from emu.display.window import Window
from emu.pc.machine import Stop
from emu.pc.video.frame import Frame
from emu.run.runner import Request
from libmp.assets import MAZES
from libmp.maze.board import read_board

LIGHT_RED, LIGHT_GREEN, WHITE = (255, 85, 85), (85, 255, 85), (255, 255, 255)


def test_glyphs_have_a_ninth_column_that_only_line_drawing_fills():
    pixels = render(Frame.of_text(b"\xc4\x1f\xb1\x1f" + b" \x07" * 1998, 80)).pixels
    assert set(pixels[7 * 720 : 7 * 720 + 9]) == {15}
    assert set(pixels[17::720][:16]) == {1}


def test_blinking_and_the_cursor():
    frame = Frame.of_text(b"\xdb\x9e" + b" \x07" * 1999, 80)._replace(blinks=True, cursor=(0, 1, range(13, 15)))
    lit, dark = render(frame).pixels, render(frame, blink_on=False, cursor_on=False).pixels
    assert (lit[0], lit[13 * 720 + 9], dark[0], dark[13 * 720 + 9]) == (14, 7, 1, 0)


def test_screenshots_and_recordings(tmp_path):
    shot, film = tmp_path / "s.png", tmp_path / "f.gif"
    mousetrap("run", "--maze", "tiny", "--keys", "<left>m3<up>", "--screenshot", shot, "--record", film)
    picture = Image.open(shot).convert("RGB")
    assert (picture.size, picture.getpixel((0, 0)), picture.getpixel((9 * 9 + 2, 16 + 6))) == (
        (720, 400),
        LIGHT_RED,
        LIGHT_GREEN,
    )
    with Image.open(film) as frames:
        assert frames.n_frames > 15
        frames.seek(frames.n_frames - 1)
        assert frames.convert("RGB").tobytes() == picture.tobytes()
    mousetrap("run", "--keys", "<left>g", "--screenshot", shot, "--record", film)
    assert Image.open(shot).size == (320, 200)
    with Image.open(film) as frames:
        frames.seek(frames.n_frames - 1)
        assert frames.convert("RGB").getpixel((360, 10)) == (0, 0, 170)


def test_a_recording_goes_on_after_a_reload(tmp_path):
    flashing = "mov cx, 10\nl: push cx\nmov dl, 'x'\ncall dspout\nmov ah, 86h\nmov cx, 2\nint 15h\npop cx\nloop l"
    runner = runner_for(program_from(skeleton(flashing)))
    recorder = Recorder()
    runner.recorder = recorder.attend
    runner.play()
    runner.reload()
    runner.play()
    machine = runner.session.machine
    recorder.save(machine.video.frame(), machine.clock.now, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as frames:
        assert frames.n_frames >= 20


def test_the_window_takes_keys_and_draws(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    runner, window = maze_runner(read_board(MAZES / "tiny.dta")), Window("test")
    Player(runner, window)
    machine = runner.session.machine

    def has_dealt_with_it():
        return machine.waits_for_key and not machine.keyboard.sending and machine.keyboard.buffered() is None

    def press_and_run(key):
        for kind in (pygame.KEYDOWN, pygame.KEYUP):
            pygame.event.post(pygame.event.Event(kind, key=key, unicode="", mod=0))
        with runner.after_slice.subscribe(has_dealt_with_it):
            assert runner.run() is Stop.PAUSED
        runner.player.show()

    press_and_run(pygame.K_F1)
    press_and_run(pygame.K_UP)
    assert runner.session.course.library_calls() == {"Adv": 1}
    surface = window._window.get_surface()
    assert (surface.get_at((0, 0))[:3], surface.get_at((9, 32))[:3]) == (LIGHT_RED, WHITE)
    press_and_run(pygame.K_F12)
    assert runner.request is Request.BREAK
    window.close()


def test_playing_in_a_terminal():
    with Terminal("run", "--maze", "tiny", size=(30, 80)) as terminal:
        terminal.wait_for("MANUAL", "F8 more keys", "☻")
        assert "F1" not in terminal.text
        terminal.press("<f8>")
        terminal.wait_for("F1 Adv asm", "g 3D view", "F9 reassemble")
        terminal.press("<f1>m3<up>")
        terminal.wait_for("F1 Adv lib", "reached the exit")
        terminal.press("g")
        terminal.wait_for("▀▀▀▀")
        terminal.press("q")
        assert terminal.wait_for_exit() == 0
        assert terminal.restored and b"-Adv" in terminal.output


def test_a_short_terminal_gets_a_notice_and_glimpses_of_the_strip(monkeypatch):
    screen, drawn, seconds = pyte.Screen(80, 24), io.StringIO(), [0]
    output = Vt100_Output(drawn, lambda: Size(24, 80))
    monkeypatch.setattr("emu.display.terminal.perf_counter", lambda: seconds[0])
    monkeypatch.setattr("emu.display.terminal.create_output", lambda: output)

    def shown():
        display.show(Frame.of_text(b"x\x07" * 2000, 80), build_status_bar((), "the status bar", 7), urgent=False)
        pyte.Stream(screen).feed(drawn.getvalue())
        return "\n".join(screen.display)

    def press(keys):
        keyboard.send_text(keys)
        assert display.poll()

    with create_pipe_input() as keyboard:
        monkeypatch.setattr("emu.display.terminal.create_input", lambda: keyboard)
        display = TerminalDisplay()
        assert "Enlarge the terminal to 80x26" in shown() and "the status bar" in shown()
        press("+")
        assert "the status bar" not in shown()
        press("\x1bOP")  # F1
        assert "the status bar" in shown()
        seconds[0] += 4
        assert "the status bar" not in shown()


@pytest.mark.parametrize("command", ["run", "debug"])
def test_a_long_message_breaks_between_words(write, command):
    with Terminal(command, write("a.asm", "org 100h\nint 99h"), "--display", "none", size=(60, 37)) as terminal:
        if command == "debug":
            terminal.wait_for("(mousetrap)")
            terminal.press("c<enter>")
        hint = "No handler is installed for it. If another program installs one, run that first with --resident."
        terminal.wait_until(lambda text: hint in " ".join(text.split()))


def test_continue_says_once_that_the_game_runs_in_the_window():
    options = "--display", "window", "--maze", "tiny", "--keys", "m3<up>"
    with Terminal("debug", *options, env={"SDL_VIDEODRIVER": "dummy"}) as terminal:
        terminal.wait_for("(mousetrap)")
        terminal.press("break Adv<enter>continue 3<enter>info breakpoints<enter>")
        terminal.wait_for("(hits: 3)")
        assert terminal.output.count(b"Running. F12") == 1


def test_reassembling_shows_an_error_and_goes_on(write):
    path = write("mp4.asm", starter("mp4"))
    with Terminal("run", path.name, "--maze", "tiny", cwd=path.parent) as terminal:
        terminal.wait_for("RATE: 16")
        path.write_text("mov al, bx")
        terminal.press("<f9>")
        terminal.wait_for("mp4.asm:1: error")
        terminal.press("+")
        terminal.wait_for("RATE: 17")
        path.write_text(starter("mp4").replace("db      16 ", "db      42 "))
        terminal.press("<f9>")
        terminal.wait_for("RATE: 42")


@pytest.mark.parametrize(
    ("body", "keys", "reason", "status"),
    [("jmp $", "<ctrl-c>", "Interrupted", 0), ("int3", "", "Stopped by int3", 0), ("ud2", "", "invalid opcode", 1)],
)
def test_play_drops_into_the_debugger(write, body, keys, reason, status):
    with Terminal("run", write("a.asm", skeleton(f"mov dl, '%'\ncall dspout\nmov bx, 77\n{body}"))) as terminal:
        if keys:
            terminal.wait_for("%")
        terminal.press(keys)
        terminal.wait_for(reason, "(mousetrap)", "BX=0x004D")
        terminal.press("quit<enter>")
        assert terminal.wait_for_exit() == status
        assert terminal.restored


def test_the_prompt_completes_repeats_and_remembers():
    with Terminal("debug", "--display", "none") as terminal:
        terminal.wait_for("(mousetrap)")
        terminal.press("prin<tab>")
        terminal.wait_for("(mousetrap) print")
        terminal.press(" MAZES<tab>")
        terminal.wait_for("print MAZESIZE")
        terminal.press("<enter>")
        terminal.wait_for("0x0730 = 1840")
        terminal.press("si<enter>")
        terminal.wait_until(lambda text: "=>  13" in text and text.rstrip().endswith("(mousetrap)"))
        terminal.press("<enter>")
        terminal.wait_until(lambda text: "=>  14" in text and text.rstrip().endswith("(mousetrap)"))
        terminal.press("<up><up>")
        terminal.wait_for("(mousetrap) print MAZESIZE")
