"""The mouse driver, INT 33h. Positions are in its virtual screen, which is 640 wide."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from emu.cpu import NEVER
from emu.faults import unsupported
from emu.pc.device import MILLISECOND, Device, service
from emu.pc.interrupts import FIRST_IRQ_VECTOR, MOUSE_IRQ
from emu.pc.keys import Click

if TYPE_CHECKING:
    from emu.machine import Machine

WIDTH = 640
_BUTTONS = 2
_MOVED = 1  # bit 0 of an event mask; each button then has a bit for down and a bit for up
_CLICK_STEP = 60 * MILLISECOND


class Report(NamedTuple):
    x: int
    y: int
    buttons: int


class Mouse(Device):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.in_use = False
        self._queue: tuple[Report, ...] = ()
        self._reset()

    def _reset(self) -> None:
        self.state = Report(WIDTH // 2, 96, 0)
        self._hidden = 1
        self._limits = [(0, WIDTH - 1), (0, 0x7FFF)]
        self._changes = [(0, 0, 0)] * (2 * _BUTTONS)  # count, x and y of each button's presses and releases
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
        return self.machine.video.rows * 8

    def click(self, click: Click) -> None:
        x, y = click.column * WIDTH // self.machine.video.columns, click.row * 8
        self._queue += Report(x, y, 0), Report(x, y, 1 << click.button), Report(x, y, 0)
        self.due = self.machine.clock.now

    def fire(self) -> None:
        self.report(self._queue[0])
        self._queue = self._queue[1:]
        self.due = self.due + _CLICK_STEP if self._queue else NEVER

    def report(self, report: Report) -> None:
        old = self.state
        self._move(report)
        x, y, buttons = self.state
        self._motion = self._motion[0] + x - old.x, self._motion[1] + (y - old.y) * 2
        events = _MOVED * ((x, y) != old[:2])
        for button in range(_BUTTONS):
            if (buttons ^ old.buttons) >> button & 1:
                change = 2 * button + (not buttons >> button & 1)
                self._changes[change] = self._changes[change][0] + 1, x, y
                events |= 2 << change
        if events & self._handler[0]:
            self._events |= events
            self.machine.pic.request(MOUSE_IRQ)

    def _move(self, report: Report) -> None:
        grain = ~0 if self.machine.video.graphics else ~7
        x, y = (min(max(at, low), high) & grain for at, (low, high) in zip(report[:2], self._limits, strict=True))
        self.state = Report(x, y, report.buttons)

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
        match regs.ax:
            case 0x00 | 0x21:
                self._reset()
                regs.ax, regs.bx = 0xFFFF, _BUTTONS
            case 0x01:
                self._hidden = max(0, self._hidden - 1)
            case 0x02:
                self._hidden += 1
            case 0x03:
                self.machine.typist.note_poll()
                regs.cx, regs.dx, regs.bx = self.state
            case 0x04:
                self._move(Report(regs.cx, regs.dx, self.state.buttons))
            case 0x05 | 0x06:
                self.machine.typist.note_poll()
                change = 2 * (regs.bx & 1) + regs.ax - 5
                regs.ax, (regs.bx, regs.cx, regs.dx) = self.state.buttons, self._changes[change]
                self._changes[change] = 0, regs.cx, regs.dx
            case 0x07 | 0x08:
                self._limits[regs.ax - 7] = min(regs.cx, regs.dx), max(regs.cx, regs.dx)
                self._move(self.state)
            case 0x0B:
                self.machine.typist.note_poll()
                (regs.cx, regs.dx), self._motion = self._motion, (0, 0)
            case 0x0C:
                self.cpu.require_count()
                self._handler = regs.cx, regs.es, regs.dx
            case 0x09 | 0x0A | 0x0F | 0x13 | 0x1A:
                pass  # these set its shape and sensitivity, and our pointer follows the host's
            case function:
                raise unsupported(f"INT 33h function AX={function:04X}h")
