"""Plays a grading case slowly enough to follow. It takes no input, so it runs just as it did for the grader."""

from time import perf_counter, sleep

from emu.display.interface import Display, KeyDown, Tap
from emu.display.player import FRAME_TIME, Player
from emu.pc.device import MICROSECOND
from emu.pc.video.frame import Frame
from emu.run.runner import Runner, Session

_KEY_HELP = "Any key skips to the end   F9 again   F12 debug"

# A case may change the picture 3 times or 60,000, so it starts slowly and gathers pace.
_FIRST_PAUSE, _PAUSE_FACTOR = 0.4, 0.94  # seconds for which each picture stays
_STRIDE_FACTOR = 1.015  # the stride, in instructions between looks at the picture, grows so from 1
_IDLE_SHARE = 32  # the stride is at least this part of the time since the picture last changed


class SlowMotionPlayer(Player):
    def __init__(self, runner: Runner, display: Display) -> None:
        super().__init__(runner, display)
        self._session: Session | None = None
        self._picture: Frame | None = None  # the last one shown
        self._changes = self._changed_at = 0
        self._skipping = False

    def start(self) -> None:
        if self.runner.session is not self._session:
            self._session, self._changes, self._changed_at = self.runner.session, 0, 0
        self._skipping = False

    def show(self, note: str = "") -> None:
        self._picture = self.runner.session.course.picture()
        super().show(note)

    def attend(self) -> int:
        session, machine, until = self.runner.session, self.runner.session.machine, perf_counter()
        if not self._skipping and session.course.picture() != self._picture:
            self.show(_KEY_HELP)
            until += max(FRAME_TIME, _FIRST_PAUSE * _PAUSE_FACTOR**self._changes)
            self._changes, self._changed_at = self._changes + 1, machine.cpu.ticks
        while self._take_input() and perf_counter() < until:
            sleep(FRAME_TIME / 2)
        unchanged_for = machine.cpu.ticks - self._changed_at
        stride = int(max(_STRIDE_FACTOR**self._changes, unchanged_for / _IDLE_SHARE))
        return machine.clock.now + max(1, int(stride * MICROSECOND / machine.clock.mips))

    def _take_input(self) -> bool:
        """Act on the display's input, and return whether to go on waiting."""
        for event in self.display.poll():
            if self._pass_to_runner(event):
                return False
            self._skipping |= isinstance(event, KeyDown | Tap)
        return not self._skipping
