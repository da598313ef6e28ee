"""Reports how a run ended, as JSON for programs and as text for people."""

from typing import Any

from emu.findings import Fault, Finding, Kind
from emu.pc.charset import output_text
from emu.pc.machine import Stop
from emu.replay.backtrace import backtrace, call_chain
from emu.run.runner import Session
from emu.variables import VariableTable

_REGISTERS = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "cs", "ip", "ds", "es", "ss", "flags")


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
