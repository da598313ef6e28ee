"""Explains a failed case to its student: what went wrong, the line responsible, the inputs and a picture."""

import re
from dataclasses import replace

from emu.findings import Fault, Finding, Kind
from emu.pc.video.frame import Frame
from emu.replay.backtrace import innermost_call, own_place
from emu.replay.history import History
from emu.toolchain.program import Program
from emu.x86 import flow
from emu.x86.decode import decode
from libmp.assignment.tasks import ProgramTask
from libmp.grading.harness import Harness
from libmp.grading.results import Excerpt, Failure

_LINES_BEFORE, _LINES_AFTER, _LONGEST_LINE = 7, 4, 200  # of an excerpt
_COLUMNS, _ROWS = 80, 25  # of the picture of a graphics screen


def explain(harness: Harness, fault: Fault, is_traced: bool) -> Failure:
    """Describe the case that has just failed. If it `is_traced`, a replay with the checks on looks for the cause."""
    case, group = harness.case, harness.task.groups[harness.case.group]
    failure = Failure("", "", str(harness.case_id), case.title, hint=group.hint, hidden=group.hidden)
    failure.inputs, failure.expected = harness.describe(case)
    harness.illustrate(failure)
    if failure.screen:
        failure.picture = _screen_rows(failure.screen)
    cause, astray = None, ""
    if case.advice and fault.kind is Kind.MISTAKE and not fault.suspect:
        fault = replace(fault, address=_place_of_mistake(harness, fault))
    elif is_traced:
        astray = harness.describe_reading_astray(fault)
        harness.prepare(harness.case_id)
        fault, findings = harness.trace(fault)
        cause = next((finding for finding in findings if _adds_to(finding, fault, harness)), None)
    if fault.kind is Kind.MISTAKE:
        failure.summary, failure.message = fault.summary, harness.verdict_text(fault) + astray
    else:
        failure.summary = f"crashed ({fault.kind.replace('-', ' ')})"
        failure.message = f"{harness.name} crashed: {fault.message}. {fault.hint}".strip()
    if cause:
        _add_cause(failure, cause, fault, harness)
    failure.frames, failure.diff = fault.frames, fault.diff
    point_at(failure, cause.address if cause and _is_to_blame(cause, fault, harness) else fault.address, harness)
    if isinstance(harness.task, ProgramTask):
        failure.file = failure.file or str(harness.machine.program.file)
    return failure


def _place_of_mistake(harness: Harness, fault: Fault) -> int:
    """Return the address of the call or return at which a judge objected.

    Nearly everybody earns some advice, so this avoids a replay where it can.
    """
    machine = harness.machine
    if machine.in_own_code(fault.address):
        return fault.address
    call = innermost_call(machine)
    if call is not None:
        return call
    harness.prepare(harness.case_id)
    History(machine).replay_to(fault.tick - 1)
    return own_place(machine)


def _adds_to(finding: Finding, fault: Fault, harness: Harness) -> bool:
    """Return whether a finding of the checks says something that the fault does not."""
    if finding.message == fault.message:
        return False
    if fault.kind is not Kind.MISTAKE or not flow.is_return(decode(harness.machine.memory, finding.address)):
        return True
    return not (fault.right_return and finding.kind is Kind.UNMATCHED_RETURN)  # both say what to end with


def _is_to_blame(cause: Finding, fault: Fault, harness: Harness) -> bool:
    """Return whether to blame a finding's line, and not the fault's own, which is where a wrong value was written."""
    if fault.kind is not Kind.MISTAKE or fault.used_up_budget:
        return True
    is_breach = bool(fault.kept_register)
    is_at_return = flow.is_return(decode(harness.machine.memory, cause.address))  # where an output is first looked at
    return cause.kind is Kind.NEVER_SET and not is_breach and not is_at_return


def _add_cause(failure: Failure, cause: Finding, fault: Fault, harness: Harness) -> None:
    """Add a finding to a failure's message: before a crash, and after a wrong result."""
    text = f"At {harness.machine.program.source_map.place(cause.address)}, {cause.message}. {cause.hint}".strip()
    if fault.kind is Kind.MISTAKE:
        failure.message += f" {text}"
    else:
        failure.message = f"{text} Then {harness.name} crashed: {fault.message}."
        if cause.kind is Kind.OVERWRITTEN_CODE:
            failure.summary = "overwrote code"


def point_at(failure: Failure, address: int, harness: Harness) -> None:
    """Give a failure the file, line and source of the instruction at `address`."""
    source_map = harness.machine.program.source_map
    if line := source_map.line_at(address):
        failure.file, failure.line = str(line.file), line.number
        failure.source = source_map.text(line).strip()[:_LONGEST_LINE]


def excerpts_for(failure: Failure, program: Program) -> list[Excerpt]:
    """Return the source around the failure's own line, and around each other line that its message names."""
    excerpts = []
    for path, lines in program.source_map.sources.items():
        blamed = [failure.line] if str(path) == failure.file and failure.line else []
        blamed += map(int, re.findall(rf"(?<!\S){re.escape(path.name)}:(\d{{1,9}})", failure.message))
        near = {number + step for number in blamed for step in range(-_LINES_BEFORE, _LINES_AFTER + 1)}
        shown = {number: lines[number - 1][:_LONGEST_LINE] for number in sorted(near) if 0 < number <= len(lines)}
        if shown:
            excerpts.append(Excerpt(str(path), list(dict.fromkeys(blamed)), shown))
    return sorted(excerpts, key=lambda excerpt: excerpt.file != failure.file)


def _screen_rows(frame: Frame) -> list[str]:
    """Draw a screen as numbered rows of text, from the first row that is used to the last."""
    rows = _graphics_rows(frame) if frame.graphics else _text_rows(frame)
    used = [number for number, row in rows.items() if row.strip()]
    if not used:
        return ["The screen is blank."]
    shown = (f"{number:>4} |{row.rstrip()}" for number, row in rows.items() if used[0] <= number <= used[-1])
    return ["The screen:", *shown]


def _text_rows(frame: Frame) -> dict[int, str]:
    """Return each row's text, with a shade for a space that has a coloured background."""
    rows = {}
    for number, text in enumerate(frame.text()):
        cells = zip(text, frame.row(number)[1::2], strict=True)
        rows[number] = "".join("░" if char == " " and attribute >> 4 else char for char, attribute in cells)
    return rows


def _graphics_rows(frame: Frame) -> dict[int, str]:
    """Return rows by the y of their top, with a # for each block of pixels that is not all of colour 0."""
    width, height = frame.size
    across, down = width // _COLUMNS, height // _ROWS
    rows = {}
    for top in range(0, height, down):
        lines = [frame.data[y * width : (y + 1) * width] for y in range(top, top + down)]
        blocks = (any(any(line[x : x + across]) for line in lines) for x in range(0, width, across))
        rows[top] = "".join("#" if is_used else " " for is_used in blocks)
    return rows
