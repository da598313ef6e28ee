"""The mouse driver, INT 33h. Positions are in its virtual screen, which is 640 wide.

Reference: DOSBox, src/ints/mouse.cpp.
"""

from typing import NamedTuple

from emu.cpu import NEVER
from emu.pc.device import MILLISECOND, Device, service
from emu.pc.interrupts import FIRST_IRQ_VECTOR, MOUSE_IRQ
from emu.pc.keys import Click
from emu.pc.unsupported import unsupported
from emu.x86.addresses import signed

WIDTH = 640
_BUTTONS = 2
_MOVED = 1  # bit 0 of an event mask; each button then has a bit for down and a bit for up
_PRESS, _RELEASE = 0, 1
_X, _Y = 0, 1
_DRIVER_WORK = 25
_CLICK_STEP = 60 * MILLISECOND


class MouseReport(NamedTuple):
    x: int
    y: int
    buttons: int


class _Changes(NamedTuple):
    """How often a button has been pressed, or released, and where the last time was."""

    times: int = 0
    x: int = 0
    y: int = 0


class Mouse(Device):
    def power_on(self) -> None:
        self.in_use = False
        self._queue: tuple[MouseReport, ...] = ()
        self._reset()

    def _reset(self) -> None:
        self._hidden = 1
        self._limits: dict[int, tuple[int, int]] = {}  # by axis, where the program has set them
        self._move(MouseReport(WIDTH // 2, self.height // 2, 0))
        self._changes = dict.fromkeys(range(2 * _BUTTONS), _Changes())
        self._motion = (0, 0)
        self._handler = (0, 0, 0)  # event mask, segment, offset
        self._events = 0

    @property
    def hooked(self) -> bool:
        return self._handler[0] != 0

    @property
    def sending(self) -> bool:
        return bool(self._queue)

    @property
    def pointer(self) -> tuple[int, int] | None:
        return None if self._hidden else self.state[:2]

    @property
    def height(self) -> int:
        video = self.machine.video
        return video.lines if video.graphics else video.rows * 8

    def click(self, click: Click) -> None:
        video = self.machine.video
        x, y = click.column * WIDTH // video.columns, click.row * self.height // video.rows
        self._queue += MouseReport(x, y, 0), MouseReport(x, y, 1 << click.button), MouseReport(x, y, 0)
        self.due = self.machine.clock.now

    def fire(self) -> None:
        self.report(self._queue[0])
        self._queue = self._queue[1:]
        self.due = self.due + _CLICK_STEP if self._queue else NEVER

    def report(self, report: MouseReport) -> None:
        """Take the mouse's new position and buttons, and interrupt if the program's handler wants to know."""
        old = self.state
        self._move(report)
        x, y, buttons = self.state
        self._motion = self._motion[0] + x - old.x, self._motion[1] + (y - old.y) * 2
        events = _MOVED if (x, y) != (old.x, old.y) else 0
        for button in range(_BUTTONS):
            if (buttons ^ old.buttons) >> button & 1:
                change = 2 * button + (_PRESS if buttons >> button & 1 else _RELEASE)
                self._changes[change] = _Changes(self._changes[change].times + 1, x, y)
                events |= 2 << change
        if events & self._handler[0]:
            self._events |= events
            self.machine.pic.request(MOUSE_IRQ)

    def _move(self, report: MouseReport) -> None:
        video = self.machine.video
        cell_width = WIDTH // video.columns
        x_step, y_step = (cell_width // 8, 1) if video.graphics else (cell_width, 8)  # a pixel, or a cell
        x, y = self._clamped(_X, report.x, WIDTH), self._clamped(_Y, report.y, self.height)
        self.state = MouseReport(x - x % x_step, y - y % y_step, report.buttons)

    def _clamped(self, axis: int, position: int, screen_size: int) -> int:
        low, high = self._limits.get(axis, (0, screen_size - 1))
        return min(max(position, low), high)

    @service(FIRST_IRQ_VECTOR + MOUSE_IRQ)
    def _call_handler(self) -> None:
        regs, (mask, segment, offset) = self.regs, self._handler
        regs.ax, self._events = self._events & mask, 0
        if regs.ax:
            regs.cx, regs.dx, regs.bx = self.state
            regs.si, regs.di = self._motion
            self.machine.push(regs.cs, regs.ip)
            regs.cs, regs.ip = segment, offset

    @service(0x33)
    def _driver(self) -> None:
        regs = self.regs
        self.in_use = True
        self.machine.charge(_DRIVER_WORK)
        match regs.ax:
            case 0x00 | 0x21:
                self._reset()
                regs.ax, regs.bx = 0xFFFF, _BUTTONS
            case 0x01:
                self._hidden = max(0, self._hidden - 1)
            case 0x02:
                self._hidden += 1
            case 0x03:
                self.machine.scripted_input.note_poll()
                regs.cx, regs.dx, regs.bx = self.state
            case 0x04:
                self._move(MouseReport(signed(regs.cx, 2), signed(regs.dx, 2), self.state.buttons))
            case 0x05 | 0x06:
                self.machine.scripted_input.note_poll()
                change = 2 * regs.bx + (_PRESS if regs.ax == 0x05 else _RELEASE)
                regs.ax = self.state.buttons
                regs.bx, regs.cx, regs.dx = self._changes.get(change, _Changes())
                if change in self._changes:
                    self._changes[change] = _Changes(0, regs.cx, regs.dx)
            case 0x07 | 0x08:
                low, high = sorted((signed(regs.cx, 2), signed(regs.dx, 2)))
                self._limits[_X if regs.ax == 0x07 else _Y] = low, high
                self._move(self.state)
            case 0x0B:
                self.machine.scripted_input.note_poll()
                (regs.cx, regs.dx), self._motion = self._motion, (0, 0)
            case 0x0C | 0x14:
                old, self._handler = self._handler, (regs.cx, regs.es, regs.dx)
                if regs.ax == 0x14:
                    regs.cx, regs.es, regs.dx = old
            case 0x09 | 0x0A | 0x0F | 0x13 | 0x1A:
                pass  # these set its shape and sensitivity, and our pointer follows the host's
            case function:
                raise unsupported(f"INT 33h function AX={function:04X}h")
