"""Reads and writes memory as the program would. In the 16-colour modes, four planes lie behind each address at A000."""

from emu.pc.machine import Machine
from emu.pc.video.planes import CELL_SIZE, WINDOW, to_pixels
from emu.replay.history import History
from emu.replay.last_write import Write, WriteSearch
from emu.replay.reverse_search import CheckIn
from emu.x86.addresses import overlap


def within_window(span: range) -> range:
    """Return the part of a span that lies where the planes can be, as offsets into them."""
    return range(max(span.start, WINDOW.start) - WINDOW.start, min(span.stop, WINDOW.stop) - WINDOW.start)


def is_planar(machine: Machine, span: range) -> bool:
    """Return whether some of a span lies in the VGA's planes, in the present video mode."""
    return machine.planes.in_use and bool(within_window(span))


def read_bytes(machine: Machine, span: range) -> bytes:
    """Return what the program would read, without loading the VGA's latches. The span is cut at the end of memory."""
    data = machine.memory[span.start : span.stop]
    if machine.planes.in_use:
        for offset in within_window(span):
            data[WINDOW.start + offset - span.start] = machine.planes.peek(offset)
    return bytes(data)


def read_number(machine: Machine, address: int, size: int) -> int:
    return int.from_bytes(read_bytes(machine, range(address, address + size)), "little")


def write_bytes(machine: Machine, address: int, data: bytes) -> None:
    """Write as the program would, so that the VGA's registers decide which planes change."""
    if not is_planar(machine, range(address, address + len(data))):
        machine.cpu.write(address, data)
        return
    for at, byte in enumerate(data, address):
        if at in WINDOW:
            machine.planes.store(at - WINDOW.start, 1, byte)
        else:
            machine.cpu.write(at, bytes([byte]))


def stored_bytes(machine: Machine, span: range) -> bytes:
    """Return all that a span holds: in the planes, four bytes for each address."""
    if is_planar(machine, span):
        offsets = within_window(span)
        return bytes(machine.planes.span(offsets.start, len(offsets)))
    return bytes(machine.memory[span.start : span.stop])


def cell_text(cell: bytes) -> str:
    """Describe the four bytes behind one address, as in `planes F0 00 00 FF, pixels 99998888`."""
    pixels = "".join(f"{colour:X}" for colour in to_pixels(cell[:CELL_SIZE]))
    return f"planes {cell[:CELL_SIZE].hex(' ').upper()}, pixels {pixels}"


def last_planar_write(history: History, span: range, check_in: CheckIn) -> Write | None:
    """Find the last write to some of the planes' memory, which the CPU's write hooks do not see."""
    machine, offsets = history.machine, within_window(span)

    def after_store(stored: range) -> None:
        if overlap(stored, offsets):
            search.note_write()
            search.known = stored_bytes(machine, span)

    search = WriteSearch(history, lambda: stored_bytes(machine, span), check_in)
    return search.run(None, lambda: machine.planes.stored.subscribe(after_store))
