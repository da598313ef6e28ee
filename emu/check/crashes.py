"""Finds the instruction that caused a crash, which is often far from where the crash showed."""

from dataclasses import replace

from emu.check.flow.division import explain_divide_error
from emu.findings import UNKNOWN_TICK, Fault, Kind
from emu.pc.guards import may_start_instruction
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.x86 import flow
from emu.x86.addresses import linear
from emu.x86.decode import decode

_LOOK_BACKS = (100, 50_000)  # instructions to trace; the first is nearly always enough
_NO_ENDING = "A `ret`, `jmp` or exit is missing."
_LINUX_CALL = b"\xcd\x80"


def diagnose(history: History, fault: Fault) -> Fault:
    """Return a fault at the instruction responsible, and put the machine back to just before that."""
    if fault.tick == UNKNOWN_TICK:
        return fault
    machine = history.machine
    is_off_its_code = machine.program.source_map.lines and not _may_be_own_instruction(machine, fault.address)
    if fault.kind is Kind.WILD_JUMP or is_off_its_code:
        fault = _trace_back(history, fault)
        history.replay_to(fault.tick)  # it is nearly there, and a checked replay from a checkpoint is slow
    else:
        history.go_to(fault.tick)
    if fault.kind is Kind.DIVIDE_ERROR:
        return explain_divide_error(history, fault)
    if fault.kind is Kind.UNSUPPORTED_INTERRUPT and machine.memory.startswith(_LINUX_CALL, fault.address):
        wording = "this is Linux code: `int 80h` calls the Linux kernel, and this PC runs DOS"
        hint = "Use DOS's services through `int 21h`, or else assemble and run it on Linux."
        return replace(fault, kind=Kind.LINUX_CODE, wording=wording, hint=hint)
    return fault


def _trace_back(history: History, fault: Fault) -> Fault:
    """Return the fault, moved to the last instruction that was meant to run. The machine is left at or before that."""
    machine = history.machine
    steps: list[tuple[int, int]] = []  # the tick and address of each instruction
    for distance in _LOOK_BACKS:
        history.go_to(max(history.start, fault.tick - distance))
        start = machine.save()
        with machine.cpu.on_instructions(lambda address: steps.append((machine.cpu.ticks - 1, address))):
            history.replay_to(fault.tick)
        landing = fault.address
        while steps:
            tick, address = steps.pop()
            if _is_intended(machine, address):
                machine.restore(start)
                history.replay_to(tick)
                return _way_off_the_code(machine, replace(fault, address=address, tick=tick), landing) or fault
            landing = address
    return fault


def _is_intended(machine: Machine, address: int) -> bool:
    """Return whether an address holds an instruction that somebody meant to be run."""
    source_map = machine.program.source_map
    if source_map.lines:
        return machine.in_own_code(address) or _may_be_own_instruction(machine, address)
    return not machine.memory.startswith(bytes(2), address)


def _may_be_own_instruction(machine: Machine, address: int) -> bool:
    source_map = machine.program.source_map
    return not machine.in_host_code(address) and may_start_instruction(source_map, machine.memory, address)


def _way_off_the_code(machine: Machine, fault: Fault, landing: int) -> Fault | None:
    """Return a fault that says how the program left its code, or None if that step was sound.

    The machine is at the last instruction that was meant to run, which `fault` names. The next was at `landing`.
    """
    memory, source_map = machine.memory, machine.program.source_map
    last = decode(memory, fault.address)
    name = source_map.name(landing) if source_map.line_at(landing) else ""
    target = f"{(landing - linear(machine.regs.cs)) & 0xFFFF:04X}h"
    if name:
        target += f" ({name})"
    is_wild = fault.kind is Kind.WILD_JUMP  # it ended up where there is no code at all
    if not is_wild and machine.in_host_code(landing):
        return fault  # the library objected to what this call or return gave it
    if flow.is_return(last):
        call = flow.call_before(memory, landing)
        if call is not None and not is_wild:
            return None  # a sound return into code that has no source
        if call is not None and machine.in_own_code(call):
            message = "ran off the end of the code: this call has returned, and no instruction follows it"
            return Fault(Kind.RAN_OFF_END, message, _NO_ENDING, call, fault.tick + 1)
        message = f"bad return: this `{last.mnemonic}` went to {target}, which is not where a call came from"
        return replace(fault, kind=Kind.BAD_RETURN, wording=message, hint="")
    psp = range(linear(machine.program.psp_segment), linear(machine.program.load_segment))
    if landing in psp and flow.branch_target(last) == landing:
        message = f"wild jump: this led to {target}, which lies before the program"
        hint = "A jump or call needs a label: it takes a number for an address."
        return replace(fault, kind=Kind.WILD_JUMP, wording=message, hint=hint)
    if flow.is_jump(last) or flow.is_call(last):
        if is_wild:
            message = f"wild jump: this led to {target}, and from there to memory that holds no code"
            return replace(fault, wording=message, hint="")
        return None
    if is_wild or (fault.kind is not Kind.INVALID_OPCODE and source_map.line_at(landing)):
        message = "ran off the end of the code: no instruction follows this one"
        return replace(fault, kind=Kind.RAN_OFF_END, wording=message, hint=_NO_ENDING)
    return None
