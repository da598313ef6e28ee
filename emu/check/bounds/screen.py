"""Reports drawing that never reaches the screen."""

from functools import partial

from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import DX, INDEX
from emu.findings import Finding, Kind
from emu.pc.video import GRAPHICS_MEMORY, GRAPHICS_MODE, HEIGHT, TEXT_MEMORY, VIDEO_MEMORY, WIDTH
from emu.x86.addresses import SEGMENT_SIZE
from emu.x86.decode import MemoryOperand

_SHORT_SEGMENT = 0x0B80  # B800h, with a digit left out
_VGA_PORTS = (0x3C4, 0x3CE, 0x3D4)  # through which a program may scroll, or load a font
_SCREENS_NAMED_BY_ROW = 4  # below the real one. Any farther down, an offset tells more than a row


class ScreenChecker(StatefulChecker):
    """Watches each `mov` and `stos` through DS or ES, for one that is meant for the screen and lands elsewhere."""

    def __init__(self, tracer: Tracer) -> None:
        # The instructions that store to video memory, by address
        self._visible: set[int] = set()  # those that have drawn something in sight
        self._hidden: dict[int, Finding] = {}  # the others
        self._may_use_hidden = False  # it has read video memory that is out of sight, or may have shown another page
        super().__init__(tracer)
        tracer.before_service.subscribe(lambda _: self._check_page())

    def forget(self) -> None:
        self._may_use_hidden = True

    def never_shown(self) -> list[Finding]:
        """Return the first store that drew only out of sight. Call it when the program has exited."""
        self._check_page()
        return [] if self._may_use_hidden else list(self._hidden.values())[:1]

    def instrument_values(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        match instruction.mnemonic, instruction.operands:
            case "mov" | "stos", [MemoryOperand(segment="ds" | "es") as target, _]:
                traced.callbacks.append(partial(self._on_store, traced.address, INDEX[target.segment]))
            case "out", _:
                traced.callbacks.append(self._on_out)
            case _:
                for place in traced.memory:
                    is_variable = place.segment in ("ss", "cs") or (place.segment == "ds" and not place.registers)
                    if place in traced.effects.reads and not is_variable:
                        self.tracer.add_callback(traced, place, self._on_load)

    # A store that misses what is shown

    def _on_store(self, address: int, segment_index: int, at: int) -> None:
        if at in VIDEO_MEMORY:
            if address not in self._visible:
                self._note_store(address, at)
        elif self.words[segment_index] == _SHORT_SEGMENT:
            is_text = self.machine.video.mode != GRAPHICS_MODE
            if is_text and self.tracer.first_time(Kind.OFF_SCREEN):
                wording = "this stores to segment 0B80h, and the screen is at B800h"
                self.report(Kind.OFF_SCREEN, wording, "A digit is missing: write `0B800h`.")

    def _shown(self) -> range:
        """Return the video memory that the first page shows. In an unusual mode, all of it may be shown."""
        video = self.machine.video
        if video.mode == GRAPHICS_MODE and not video.planar:
            return range(GRAPHICS_MEMORY, GRAPHICS_MEMORY + WIDTH * HEIGHT)
        if video.graphics:
            return VIDEO_MEMORY
        return range(TEXT_MEMORY, TEXT_MEMORY + 2 * video.columns * video.rows)

    def _note_store(self, address: int, at: int) -> None:
        """Note whether the instruction at `address`, by a store to video memory, has drawn anything in sight."""
        shown, video = self._shown(), self.machine.video
        if at in shown:
            self._visible.add(address)
            self._hidden.pop(address, None)
        elif address not in self._hidden:
            if 0 <= at - shown.stop < len(shown) * _SCREENS_NAMED_BY_ROW and not video.graphics:
                row = (at - shown.start) // (2 * video.columns)
                where, hint = f"it starts in row {row}", f"The screen has rows 0 to {video.rows - 1}."
            elif at >= shown.stop and at < shown.start + SEGMENT_SIZE:
                where, hint = f"it starts at offset {at - shown.start}", f"The screen ends at offset {len(shown) - 1}."
            else:
                where = f"in mode {video.mode:02X}h the screen is at {shown.start >> 4:04X}h"
                hint = "Text is at B800h. Graphics are at A000h, after `mov ax, 13h` and `int 10h`."
            self._hidden[address] = self.finding(Kind.OFF_SCREEN, f"nothing that this draws is seen: {where}", hint)

    # What shows that the program may draw out of sight on purpose

    def _on_load(self, at: int) -> None:
        if at in VIDEO_MEMORY and not self._may_use_hidden and at not in self._shown():
            self._may_use_hidden = True

    def _check_page(self) -> None:
        if (self._hidden or self._visible) and self.machine.video.page:
            self._may_use_hidden = True

    def _on_out(self, _: int) -> None:
        if self.words[DX] in _VGA_PORTS:
            self._may_use_hidden = True

    def after_skip(self, skip: Skip) -> None:
        for address in self._hidden.keys() & skip.region.addresses:
            self._visible.add(address)  # it may have gone on to what is shown
            del self._hidden[address]
