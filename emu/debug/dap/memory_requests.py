"""Serves the requests for memory and disassembly. A memory reference is a linear address, in hex."""

from base64 import b64decode, b64encode

from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.editor import Editor
from emu.debug.debugger import Debugger
from emu.debug.disassembly import code_at, listing
from emu.debug.guest_memory import read_bytes
from emu.errors import UserError
from emu.x86.addresses import MEMORY_SIZE
from emu.x86.format import InstructionText

MAX_INSTRUCTIONS = 4096

_NO_INSTRUCTION = {"address": "-1", "instruction": "", "presentationHint": "invalid"}


def reference_to(address: int) -> str:
    return f"0x{address:05X}"


def address_of(arguments: Arguments, name: str = "memoryReference") -> int:
    """Return the address that a request gives as a reference and an `offset`."""
    text = arguments.text(name)
    try:
        return int(text, 0) + arguments.integer("offset", 0)
    except ValueError:
        raise UserError(f"`{text}` is not a linear address, such as 0xB8000") from None


def read_memory(debugger: Debugger, arguments: Arguments) -> Json:
    """Answer `readMemory`."""
    start, count = address_of(arguments), arguments.count("count")
    if start < 0:
        return {"address": str(start), "unreadableBytes": min(count, -start)}
    data = read_bytes(debugger.machine, range(start, start + count))
    return {"address": reference_to(start), "data": b64encode(data).decode(), "unreadableBytes": count - len(data)}


def write_memory(debugger: Debugger, arguments: Arguments) -> Json:
    """Answer `writeMemory`."""
    start = address_of(arguments)
    try:
        data = b64decode(arguments.text("data"), validate=True)
    except ValueError:
        raise UserError("`data` is not base64") from None
    room = MEMORY_SIZE - start
    if start < 0 or room <= 0 or (len(data) > room and not arguments.flag("allowPartial")):
        raise UserError(f"memory is from 0 to {reference_to(MEMORY_SIZE - 1)}")
    if data:
        debugger.write(start, data[:room])
    return {"bytesWritten": len(data[:room])}


def disassemble(debugger: Debugger, editor: Editor, arguments: Arguments) -> Json:
    """Answer `disassemble`, with exactly as many rows as it asks for."""
    address, first = address_of(arguments), arguments.integer("instructionOffset", 0)
    rows = range(first, first + arguments.count("instructionCount"))
    if max(-rows.start, rows.stop) > MAX_INSTRUCTIONS:
        raise UserError(f"the limit is {MAX_INSTRUCTIONS:,} instructions on each side of the address")
    if not 0 <= address < MEMORY_SIZE:
        return {"instructions": [_NO_INSTRUCTION] * len(rows)}
    found = listing(debugger.machine, address, rows)
    return {"instructions": [_describe(debugger, editor, one) if one else _NO_INSTRUCTION for one in found]}


def _describe(debugger: Debugger, editor: Editor, instruction: InstructionText) -> Json:
    address, source_map = instruction.address, debugger.source_map
    described: Json = {
        "address": reference_to(address),
        "instructionBytes": code_at(debugger.machine, address, instruction.size).hex(" ").upper(),
        "instruction": str(instruction),
    }
    if (label := source_map.label_before(address)) and label.address == address:
        described["symbol"] = label.name
    if line := source_map.line_at(address):
        place = editor.place(line.file, line.number)
        described |= {"location": place["source"], "line": place["line"]}
    return described
