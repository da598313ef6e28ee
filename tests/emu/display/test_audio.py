"""The speaker in a window, in a recording, and with no display."""

import wave

import pytest
from helpers import mousetrap, mousetrap_json, program_from, runner_for

from emu.display import window
from emu.display.player import Player
from emu.pc.speaker import SAMPLE_RATE, SILENCE

BEEP = """org 100h
    mov al, 0B6h
    out 43h, al
    mov ax, 2712
    out 42h, al
    mov al, ah
    out 42h, al
    mov al, 3
    out 61h, al
    mov ah, 86h
    mov cx, 3
    xor dx, dx
    int 15h
    mov al, 0
    out 61h, al
    ret
"""


class Listener:
    key_help, heard = "", b""

    def show(self, *_, **__):
        pass

    def poll(self):
        return []

    def play(self, samples):
        self.heard += samples


@pytest.mark.parametrize("is_muted", [False, True])
def test_a_display_gets_the_samples_once(is_muted):
    runner, listener = runner_for(program_from(BEEP)), Listener()
    Player(runner, listener, is_muted)
    runner.play()
    machine, heard = runner.session.machine, listener.heard
    assert bool(heard.strip(bytes([SILENCE]))) != is_muted
    assert heard in machine.speaker.samples(0, machine.clock.now)
    runner.session.history.go_to(machine.cpu.ticks - 1)
    assert listener.heard == heard


def test_a_run_with_no_display_says_what_was_played(write):
    source = write("a.asm", BEEP)
    assert mousetrap("run", source).stderr.startswith("The speaker played 440 Hz for 197 ms.")
    assert mousetrap_json("run", source)["sounds"] == [{"hz": 440.0, "start": 0.0, "length": 196.6}]


def test_sound_and_picture_are_recorded_together(write, tmp_path):
    mousetrap("run", write("a.asm", BEEP), "--record", tmp_path / "a.WAV", "--record", tmp_path / "a.gif")
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")
    with wave.open(str(tmp_path / "a.WAV")) as wav:
        assert (wav.getframerate(), wav.getnframes()) == (SAMPLE_RATE, pytest.approx(0.1966 * SAMPLE_RATE, abs=5))
        assert max(wav.readframes(100)) > SILENCE


@pytest.mark.parametrize(("driver", "opens"), [("dummy", True), ("no-such-driver", False)])
def test_the_mixer_does_without_a_device_silently(monkeypatch, capfd, driver, opens):
    monkeypatch.setenv("SDL_AUDIODRIVER", driver)
    mixer = window.Mixer()
    for _ in range(3):
        mixer.play(bytes(100))
    assert bool(window.pygame.mixer.get_init()) == opens
    mixer.close()
    assert capfd.readouterr() == ("", "")
