"""Makes the faults for services and ports that are not emulated. Each names what a PC has there, or the likely slip."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from emu.findings import Fault, Kind
from emu.pc.clock import to_bcd

if TYPE_CHECKING:
    from emu.pc.machine import Machine

DISK_PORT = 0x1F7

_OUR_LACK = "This is a limit of Mousetrap, so the program may well be right."

_INTERRUPTS = {
    0x05: "print the screen, or `bound` out of range",
    0x13: "disk sectors, which only a boot sector has here",
    0x18: "ROM BASIC",
    0x19: "restart the PC",
    0x25: "read disk sectors",
    0x26: "write disk sectors",
    0x2E: "run a DOS command",
    0x67: "expanded memory",
}
_FCB_FUNCTIONS = (*range(0x0F, 0x18), *range(0x21, 0x25), 0x27, 0x28, 0x29)
_FUNCTIONS = {
    0x10: {0x04: "the light pen", 0x1B: "the video state", 0x1C: "save the video state", 0x4F: "VESA modes"},
    0x13: {0x01: "the disk's status", 0x04: "verify sectors", 0x05: "format a track", 0x48: "the disk's size"},
    0x15: {
        0x24: "the A20 gate",
        0x53: "power management",
        0x83: "set an event timer",
        0x84: "the joystick",
        0x87: "copy extended memory",
        0x88: "the size of extended memory",
        0xC0: "the system's configuration",
        0xC2: "the PS/2 mouse",
        0xE8: "the memory map",
    },
    0x1A: {0x06: "set the alarm", 0x07: "cancel the alarm", 0xB1: "the PCI bus"},
    0x21: {
        **dict.fromkeys(_FCB_FUNCTIONS, "files through FCBs"),
        0x1B: "drive information",
        0x1C: "drive information",
        0x26: "make a PSP",
        0x2E: "verify writes",
        0x36: "free disk space",
        0x38: "country information",
        0x45: "duplicate a handle",
        0x46: "redirect a handle",
        0x4B: "run another program",
        0x4D: "another program's exit code",
        0x50: "set the PSP",
        0x52: "DOS's own tables",
        0x57: "a file's date and time",
        0x58: "the allocation strategy",
        0x59: "details of the last error",
        0x5A: "create a temporary file",
        0x5C: "lock part of a file",
        0x60: "a file's full name",
        0x65: "country information",
        0x67: "the number of handles",
        0x6C: "extended open",
        0x71: "long file names",
    },
}


def unsupported(service: str, purpose: str = "", hint: str = _OUR_LACK) -> Fault:
    name = f"{service} ({purpose})" if purpose else service
    return Fault(Kind.UNSUPPORTED_INTERRUPT, f"unsupported interrupt: {name} is not emulated", hint)


def unsupported_register(port: int, index: int, mode: int) -> Fault:
    message = f"this value of VGA register {index:02X}h at port {port:X}h is not emulated in mode {mode:02X}h"
    return Fault(
        Kind.UNSUPPORTED_PORT, message, "Mode X, split screens, panning and writing to the font's plane are not."
    )


def refuse_disk_port(port: int, _: int = 0) -> NoReturn:
    """Stop a program that uses `DISK_PORT`. Other unknown ports are an empty bus, but every PC has hardware here."""
    raise Fault(Kind.UNSUPPORTED_PORT, f"unsupported port: {port:X}h, the hard disk's controller, is not emulated")


def missing_service(machine: Machine, number: int) -> Fault:
    """Return the fault for an interrupt, just called, that has no handler for this AH."""
    function = machine.regs.ah
    has_others = any(served == number for served, _ in machine.services)
    service = f"INT {number:02X}h function AH={function:02X}h" if has_others else f"INT {number:02X}h"
    purpose = _FUNCTIONS.get(number, {}).get(function, "") if has_others else _INTERRUPTS.get(number, "")
    if _lacks_its_h(machine, number, bool(purpose)):
        return unsupported(service, hint=f"{number} and {number}h are different numbers. Write `int {number}h`.")
    if purpose:
        return unsupported(service, purpose)
    if has_others and (number, to_bcd(function)) in machine.services:
        return unsupported(service, hint=f"AH is {function}. Did you mean {function}h?")
    if has_others:
        return unsupported(service, hint="Check that AH holds the number of the function that you meant.")
    hint = "No handler is installed for it. If another program installs one, run that first with --resident."
    return unsupported(service, hint=hint)


def _lacks_its_h(machine: Machine, number: int, is_real_service: bool) -> bool:
    """Return whether this looks like `int 21`, written for `int 21h`."""
    meant = to_bcd(number)
    if not any(served == meant for served, _ in machine.services):
        return False
    source_map = machine.program.source_map
    if line := source_map.line_at(machine.regs.pc - 1):
        operands = (operand for statement in source_map.statements(line) for operand in statement.operands)
        return any(operand.text == str(number) for operand in operands)
    return not is_real_service and (meant, machine.regs.ah) in machine.services
