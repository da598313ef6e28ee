"""Reports drawing that never reaches the screen."""

from functools import partial

from emu.check.bounds.segments import VIDEO_SEGMENTS
from emu.check.skips import Skip
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.cpu.live import CS, DS, DX, ES, INDEX
from emu.findings import Finding, Kind
from emu.pc.video import VIDEO_MEMORY
from emu.x86.addresses import linear
from emu.x86.decode import Immediate, MemoryOperand

_PSP_FIELDS = (0x5C, 0x6C, 0x80, 0x81, 0x82)  # the file control blocks and the command line, which programs do use
_TEXT_SEGMENT, _GRAPHICS_SEGMENT = 0xB800, 0xA000
_VGA_PORTS = (0x3C4, 0x3CE, 0x3D4)  # through which a program may scroll, or load a font
_GRAPHICS_MODE, _GRAPHICS_SIZE = 0x13, 320 * 200


class ScreenStores(Checker):
    """Watches each `mov` and `stos` through DS or ES, for one that is meant for the screen and lands elsewhere."""

    def __init__(self, tracer: Tracer) -> None:
        # By address, each store to video memory: its finding while all that it has drawn is out of sight, or else None
        self._hidden: dict[int, Finding | None] = {}
        self._may_use_hidden = False  # it has read video memory that is out of sight, or may have shown another page
        super().__init__(tracer)
        tracer.instrumenting_values.subscribe(self._instrument)
        tracer.before_service.subscribe(lambda _: self._check_page())
        tracer.resumed.subscribe(self._on_resumed)

    def forget(self) -> None:
        self._may_use_hidden = True

    def never_shown(self) -> list[Finding]:
        """Return the first store that drew only out of sight. Call it when the program has exited."""
        self._check_page()
        return [] if self._may_use_hidden else list(filter(None, self._hidden.values()))[:1]

    def _instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        match instruction.mnemonic, instruction.operands:
            case "mov" | "stos", [MemoryOperand(segment="ds" | "es") as target, _]:
                traced.callbacks.append(partial(self._on_store, traced.address, INDEX[target.segment]))
                is_by_pointer = len(target.registers) == 1 and not target.displacement
                is_chosen = target.segment == "ds" and instruction.overrides_segment
                if is_by_pointer and not is_chosen and self.machine.program.disk is None:  # a boot sector has no PSP
                    traced.callbacks.append(partial(self._check_own_memory, target))
            case "out", _:
                traced.callbacks.append(self._on_out)
            case _:
                for place in traced.memory:
                    is_variable = place.segment in ("ss", "cs") or (place.segment == "ds" and not place.registers)
                    if place in traced.effects.reads and not is_variable:
                        self.tracer.add_callback(traced, place, self._on_load)

    # A store that goes into the program: `es:` is missing, or ES was never set

    def _check_own_memory(self, target: MemoryOperand, at: int) -> None:
        """Report a store through a plain number that lands in the program. Each line is judged only once."""
        tracer, words, psp = self.tracer, self.tracer.words, self.machine.program.psp_segment
        if target.segment == "es" and words[ES] == psp:
            hint = "For the screen, point ES at B800h, or at A000h in graphics."
        elif target.segment == "ds" and words[ES] in VIDEO_SEGMENTS and words[DS] == words[CS]:
            hint = "ES points at the screen. Is an `es:` missing?"
        else:
            return
        if not tracer.is_first(Kind.WRONG_SEGMENT, tracer.instruction.address):
            return
        register, in_psp = target.registers[0], at - linear(psp)
        is_own = tracer.source.map.line_at(at) or (0 <= in_psp < 0x100 and in_psp not in _PSP_FIELDS)
        if is_own and self._holds_plain_number(register):  # a program reaches its own memory by labels
            cause = f"{register.upper()} is a plain number, and {target.segment.upper()} points at the program"
            tracer.report(Kind.WRONG_SEGMENT, f"this stores into the program itself: {cause}", hint)

    def _holds_plain_number(self, register: str) -> bool:
        """Return whether a register was last cleared, or loaded with a number that is no label."""
        writer = self.tracer.trail.last_writer(register)
        match writer and (writer.mnemonic, *writer.operands):
            case "xor" | "sub", first, second:
                return bool(first == second)
            case "mov", _, Immediate() if writer:
                return self.tracer.source.loads_plain_number(writer)
        return False

    # A store that misses what is shown

    def _on_store(self, address: int, segment_index: int, at: int) -> None:
        if at in VIDEO_MEMORY:
            if self._hidden.get(address, True):
                self._note_store(address, at)
        elif self.tracer.words[segment_index] in (_TEXT_SEGMENT >> 4, _GRAPHICS_SEGMENT >> 4):
            self._check_short_segment(self.tracer.words[segment_index])

    def _check_short_segment(self, segment: int) -> None:
        """Report 0B80h for 0B800h. A boot sector may well load something at 0A00h, so the mode must fit."""
        meant = _GRAPHICS_SEGMENT if self.machine.video.mode == _GRAPHICS_MODE else _TEXT_SEGMENT
        if segment << 4 == meant and self.tracer.is_first(Kind.OFF_SCREEN, segment):
            wording = f"this stores to segment {segment:04X}h, and the screen is at {meant:04X}h"
            self.tracer.report(Kind.OFF_SCREEN, wording, f"A digit is missing: write `0{meant:04X}h`.")

    def _shown(self) -> range:
        """Return the video memory that the first page shows. In an unusual mode, all of it may be shown."""
        video = self.machine.video
        if video.mode == _GRAPHICS_MODE and not video.planar:
            return range(linear(_GRAPHICS_SEGMENT), linear(_GRAPHICS_SEGMENT, _GRAPHICS_SIZE))
        if video.graphics:
            return VIDEO_MEMORY
        return range(linear(_TEXT_SEGMENT), linear(_TEXT_SEGMENT, 2 * video.columns * video.rows))

    def _note_store(self, address: int, at: int) -> None:
        """Note whether the instruction at `address`, by a store to video memory, has drawn anything in sight."""
        shown, video = self._shown(), self.machine.video
        if at in shown:
            self._hidden[address] = None
        elif address not in self._hidden:
            if 0 <= at - shown.stop < len(shown) * 4 and not video.graphics:
                row = (at - shown.start) // (2 * video.columns)
                where, hint = f"it starts in row {row}", f"The screen has rows 0 to {video.rows - 1}."
            elif at >= shown.stop and at < shown.start + 0x10000:
                where, hint = f"it starts at offset {at - shown.start}", f"The screen ends at offset {len(shown) - 1}."
            else:
                where = f"in mode {video.mode:02X}h the screen is at {shown.start >> 4:04X}h"
                hint = "Text is at B800h. Graphics are at A000h, after `mov ax, 13h` and `int 10h`."
            self._hidden[address] = self.tracer.finding(
                Kind.OFF_SCREEN, f"nothing that this draws is seen: {where}", hint
            )

    # What shows that the program may draw out of sight on purpose

    def _on_load(self, at: int) -> None:
        if at in VIDEO_MEMORY and not self._may_use_hidden and at not in self._shown():
            self._may_use_hidden = True

    def _check_page(self) -> None:
        if self._hidden and self.machine.video.page:
            self._may_use_hidden = True

    def _on_out(self, _: int) -> None:
        if self.tracer.words[DX] in _VGA_PORTS:
            self._may_use_hidden = True

    def _on_resumed(self, skip: Skip) -> None:
        for address in self._hidden.keys() & skip.region.addresses:
            self._hidden[address] = None  # it may have gone on to what is shown
