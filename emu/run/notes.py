"""Tells the user, after a run, what it did that they could not see or hear: its files, ports and sounds."""

from collections.abc import Iterator

from emu.pc.charset import output_text
from emu.pc.dos.drive import MAX_CHANGED_NAMES, MAX_WRITTEN_BYTES, Drive
from emu.pc.machine import Machine
from emu.pc.speaker import Speaker

_NAMES_SHOWN, _SOUNDS_SHOWN, _BYTES_SHOWN = 5, 6, 4000


def listed(items: list[str], most: int = _NAMES_SHOWN) -> str:
    """Return the first few items with commas between them, and the number of the rest."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def file_notes(drive: Drive, are_saved: bool, is_mounted: bool = False) -> Iterator[str]:
    """Name the changes to files that will not outlast the run, and say if the disk filled up."""
    written, deleted = [entry.name for entry in drive.written_files()], drive.deleted_names()
    if written and not (are_saved or is_mounted):
        yield f"The program wrote {listed(written)}, inside the run only. With --drive DIR, its files last."
    if deleted and not is_mounted:
        yield f"The program deleted or renamed {listed(deleted)}, inside the run only."
    if drive.was_full:
        yield f"The disk filled up: a run may write {MAX_WRITTEN_BYTES >> 20} MB, in {MAX_CHANGED_NAMES:,} files."


def port_notes(machine: Machine) -> Iterator[str]:
    """Show what the program sent to the serial ports and the printer."""
    for port in (*machine.serial_ports, machine.printer):
        if output := port.output:
            more = f"\nand {len(output) - _BYTES_SHOWN:,} more bytes" if len(output) > _BYTES_SHOWN else ""
            yield f"The program sent this to {port.name}:\n{output_text(output[:_BYTES_SHOWN]).rstrip()}{more}"


def speaker_notes(speaker: Speaker, was_heard: bool) -> Iterator[str]:
    """Say what the speaker played, unless it `was_heard`, and name any sound card that the program tried."""
    if not was_heard and (sounds := speaker.sounds()):
        notes = [f"{sound.hz:.0f} Hz for {sound.length:.0f} ms" for sound in sounds]
        yield f"The speaker played {listed(notes, _SOUNDS_SHOWN)}. --record F.wav saves the sound."
    for card in sorted(speaker.missing_cards):
        yield f"The program tried the {card}'s ports. This PC has no sound card, only the speaker."
