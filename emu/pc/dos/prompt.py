"""The idle DOS that is left when a program stays resident. It echoes keys at a prompt, and runs no commands."""

from emu.pc.charset import BACKSPACE, CR, SPACE
from emu.pc.device import MILLISECOND, Blocked, Device
from emu.pc.dos.psp import ENVIRONMENT_SEGMENT
from emu.pc.interrupts import ROM_SEGMENT
from emu.x86.addresses import linear
from emu.x86.registers import Flag

# Real code, so that a program's handlers for these interrupts are called. It waits for a key before it sets AH,
# since a real BIOS does not mind a handler that changes AX meanwhile.
#   (pause)   again: int 28h;  (wait for a key);  cli;  mov ah, 0;  int 16h;  (echo);  sti;  jmp again
_CODE = bytes.fromhex("cc cd28 cc fa b400 cd16 cc fb ebf4")
_START, _WAIT, _ECHO = 0x1000, 0x1003, 0x1009
_STACK = ENVIRONMENT_SEGMENT - 0x100, 0x1000
_PROMPT = b"\nC:\\>"
_MAX_LINE = 127
_FIRST_PAUSE = 250 * MILLISECOND  # so that a run with no keys still shows what a timer handler does


class Prompt(Device):
    def power_on(self) -> None:
        self.is_showing = False
        self._typed = 0
        self.cpu.write(linear(ROM_SEGMENT, _START), _CODE)
        for offset, trap in {_START: self._pause, _WAIT: self._wait_for_key, _ECHO: self._echo}.items():
            self.machine.traps[linear(ROM_SEGMENT, offset)] = trap

    def enter(self) -> None:
        """Show the prompt, and send the CPU to its loop."""
        regs, self.is_showing = self.regs, True
        (regs.cs, regs.ip), (regs.ss, regs.sp) = (ROM_SEGMENT, _START), _STACK
        regs.ds = regs.es = regs.ss  # DOS's own, so a handler that forgets `cs:` fails as it does on a PC
        regs.flags = regs.flags & ~(Flag.TF | Flag.DF) | Flag.IF
        video = self.machine.video
        if video.cursor(video.page) == (0, 0):  # on a PC, the command that started it would be there
            self.machine.console.show(b"\n")
        self.machine.console.show(_PROMPT)

    def _pause(self) -> None:
        self.machine.clock.sleep(_FIRST_PAUSE)

    def _wait_for_key(self) -> None:
        if self.machine.keyboard.buffered() is None:
            raise Blocked

    def _echo(self) -> None:
        char, show = self.regs.al, self.machine.console.show
        if char == CR:
            self._typed = 0
            show(_PROMPT)
        elif char == BACKSPACE and self._typed:
            self._typed -= 1
            show(b"\b \b")
        elif char >= SPACE and self._typed < _MAX_LINE:
            self._typed += 1
            show(bytes([char]))
