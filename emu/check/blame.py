"""Finds the line that wrote a wrong value, which is often far from where it was noticed."""

from emu.findings import Finding
from emu.replay.history import History
from emu.replay.last_write import actor_at, last_memory_write

LOOK_BACK = 100_000  # instructions to search for the line that changed a register


def culprit(history: History, finding: Finding) -> int:
    """Return the address of the instruction that last wrote the finding's `suspect`, a register or some memory.

    If that cannot be found, return the finding's own address.
    """
    suspect, address = finding.suspect, None
    if isinstance(suspect, range):
        if write := last_memory_write(history, suspect):
            _, address = actor_at(history, write.tick)
    elif suspect:
        address = _origin(history, suspect, finding.tick)
    return address or finding.address


def _origin(history: History, register: str, tick: int) -> int | None:
    """Return the address of the instruction that gave a register the value that it has at a tick.

    A value that is saved on the stack and restored keeps the origin that it had before.
    """
    machine, regs = history.machine, history.machine.regs
    value: int | None = None
    origin: int | None = None
    previous: int | None = None  # the address of the last instruction of the program's own that ran
    saved: list[tuple[int, int | None, int | None]] = []  # SP, value and origin, at each depth of the stack

    def observe(address: int) -> None:
        nonlocal value, origin, previous
        machine.cpu.fetch_regs()
        current = regs.value_of(register)
        if current != value:
            value, origin = current, previous
        while saved and saved[-1][0] < regs.sp:
            _, earlier_value, earlier_origin = saved.pop()
            origin = earlier_origin if earlier_value == value else origin
        if not saved or regs.sp < saved[-1][0]:
            saved.append((regs.sp, value, origin))
        if machine.in_own_code(address) or not machine.program.source_map.lines:
            previous = address

    with history.excursion():
        history.go_to(max(history.start, tick - LOOK_BACK))
        with machine.cpu.on_instructions(observe):
            history.replay_to(tick)
        observe(regs.pc)
    return origin
