"""Reports how a run ended and what it left behind, as JSON for programs and as text for people."""

from collections.abc import Iterator
from typing import Any

from emu.errors import some_of
from emu.findings import Fault, Finding, Kind
from emu.pc.charset import output_text
from emu.pc.dos.drive import MAX_CHANGED_NAMES, MAX_WRITTEN_BYTES, Drive
from emu.pc.machine import Machine, Stop
from emu.pc.speaker import Speaker
from emu.replay.backtrace import backtrace, call_chain
from emu.run.runner import Session
from emu.variables import VariableTable
from emu.x86.registers import GENERAL

_REGISTERS = (*GENERAL, "sp", "cs", "ip", "ds", "es", "ss", "flags")
_NAMES_SHOWN, _SOUNDS_SHOWN, _BYTES_SHOWN = 5, 6, 4000


def report(session: Session, outcome: Stop | Fault) -> dict[str, Any]:
    """Return the object that `run --json` prints."""
    machine, frame = session.machine, session.machine.video.frame()
    result: dict[str, Any] = {"status": "exited" if outcome is Stop.EXITED else "waiting"}
    if frame.graphics:
        from hashlib import sha256

        result["frame_sha256"] = sha256(frame.data).hexdigest()
    else:
        result["screen"] = frame.text()
        result["attributes"] = [frame.row(index)[1::2].hex() for index in range(frame.rows)]
    result |= {"library_calls": {}, "exit_code": machine.process.exit_code, "fault": None}
    result["output"] = output_text(machine.console.transcript())
    result["variables"] = VariableTable(machine.program).values(machine.memory)
    result["resident"] = machine.prompt.is_showing
    result["files"] = {entry.name: machine.drive.contents(entry).size for entry in machine.drive.written_files()}
    result["serial"] = output_text(machine.serial_ports[0].output)
    result["printer"] = output_text(machine.printer.output)
    result["sounds"] = [sound._asdict() for sound in machine.speaker.sounds()]
    result["findings"] = [_fields(session, finding) for finding in session.inspector.findings]
    if isinstance(outcome, Fault):
        result["status"] = "limit" if outcome.kind is Kind.TIMEOUT else "fault"
        registers = {name: getattr(machine.regs, name) for name in _REGISTERS}
        result["fault"] = _fields(session, outcome) | {"registers": registers}
    return result | session.course.report()


def _fields(session: Session, finding: Finding) -> dict[str, Any]:
    line = session.machine.program.source_map.line_at(finding.address)
    return {
        "kind": finding.kind.value,
        "message": finding.message,
        "hint": finding.hint,
        "file": line and str(line.file),
        "line": line and line.number,
    }


def _at_its_line(session: Session, finding: Finding, label: str = "") -> str:
    program = session.machine.program
    line = program.source_map.line_at(finding.address)
    if not line:
        return f"{program.file}: {label}{finding.message}"
    quotation = f"{line.number:6} | {program.source_map.text(line).expandtabs().strip()}"
    return f"{line.file}:{line.number}: {label}{finding.message}\n{quotation}"


def describe_finding(session: Session, finding: Finding) -> str:
    """Return a warning, with its line of source and its hint."""
    return f"{_at_its_line(session, finding, 'warning: ')}\n{finding.hint}".strip()


def describe_fault(session: Session, fault: Fault) -> str:
    """Return a crash report: the line of source, the registers, the calls under way and a hint."""
    regs, source_map = session.machine.regs, session.machine.program.source_map
    values = [f"{name.upper()}={getattr(regs, name):04X}" for name in _REGISTERS]
    frames = backtrace(session.machine) if source_map.lines else []
    is_told = any(cause.hint == fault.hint and cause.message != fault.message for cause in session.inspector.findings)
    parts = [
        _at_its_line(session, fault),
        f"  {' '.join(values[:8])}\n  {' '.join(values[8:])}",
        f"  in {call_chain(frames)}" if len(frames) > 1 else "",
        "" if is_told else fault.hint,
    ]
    return "\n".join(part for part in parts if part)


def file_notes(drive: Drive, are_saved: bool, is_mounted: bool = False) -> Iterator[str]:
    """Name the changes to files that will not outlast the run, and say if the disk filled up."""
    written = some_of([entry.name for entry in drive.written_files()], _NAMES_SHOWN)
    deleted = some_of(drive.deleted_names(), _NAMES_SHOWN)
    if written and not (are_saved or is_mounted):
        yield f"The program wrote {written}, inside the run only. With --drive DIR, its files last."
    if deleted and not is_mounted:
        yield f"The program deleted or renamed {deleted}, inside the run only."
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
        yield f"The speaker played {some_of(notes, _SOUNDS_SHOWN)}. --record F.wav saves the sound."
    for card in sorted(speaker.missing_cards):
        yield f"The program tried the {card}'s ports. This PC has no sound card, only the speaker."
