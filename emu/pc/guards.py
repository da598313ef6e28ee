"""Catches a stack overflow, and a jump into memory that holds no code.

They are looked for only when a page or a block of code is first used, so they do not slow the program.
"""

from emu.cpu import Cpu
from emu.findings import Fault, Kind
from emu.toolchain.program import Program
from emu.toolchain.sourcemap import SourceMap
from emu.x86 import flow
from emu.x86.addresses import PAGE_SIZE, linear, signed
from emu.x86.decode import decode

_LARGEST_PUSH = 32  # pushad
_LARGEST_FRAME = 0x2000
_FIRST_FREE_ADDRESS = 0x500


def stack_overflow() -> Fault:
    return Fault(Kind.STACK_OVERFLOW, "stack overflow: the stack is full")


def lost() -> Fault:
    """Return the fault of a CPU that is running what is not code. A replay works out how it got there."""
    return Fault(Kind.WILD_JUMP, "the CPU is running memory that holds no code")


def _leading_data(program: Program) -> range:
    """Return the addresses of any variables at the entry point.

    Students often forget to jump over them, and a PC runs through zeros unharmed.
    """
    entry = linear(program.entry[0], program.entry[1])
    rest = program.image[entry - linear(program.load_segment) :]
    code = (line.address for line in program.source_map.lines if line.address >= entry and not line.is_data)
    return range(entry, next(code, entry + len(rest) - len(rest.lstrip(b"\0"))))


def may_start_instruction(source_map: SourceMap, memory: bytearray, address: int) -> bool:
    """Return whether an instruction of the program may start at this address.

    A macro's line may have one anywhere past its first, and may mix them with data.
    """
    line = source_map.line_at(address)
    if not line or (line.is_data and all(one.item_size for one in source_map.statements(line))):
        return False
    return address == line.address or address >= decode(memory, line.address).end


class Guards:
    """The guards of one program."""

    def __init__(self, cpu: Cpu, program: Program) -> None:
        self._cpu = cpu
        self._program = program
        # A boot sector is given no stack of its own, and sets one up wherever it likes.
        self._stack_segment = program.stack[0] if program.disk is None else None
        self._leading_data = _leading_data(program)
        # Where a push lands once the stack is full. Below a stack that starts at offset 0, SP wraps.
        self.page = (linear(program.stack[0], (program.stack_floor - 2) % 0x10000)) & -PAGE_SIZE

    def check_push(self, size: int = _LARGEST_PUSH) -> None:
        """Raise if the program's own stack has filled up and has no room for `size` more bytes."""
        regs, floor = self._cpu.regs, self._program.stack_floor
        room = signed(regs.sp - floor, 2)
        top = self._program.stack[1] or 0x10000
        if regs.ss == self._stack_segment and -_LARGEST_FRAME < room < size and (floor or top < 0xE000):
            bottom = linear(regs.ss, floor)
            lowest_part = self._cpu.memory[bottom : bottom + min(1024, (top - floor) // 2)]
            if any(lowest_part):  # if it is unused, SP was set here on purpose
                raise stack_overflow()

    def check_code(self, address: int) -> None:
        """Raise if code that is about to run for the first time cannot have been meant.

        Programs may write code and run it, so only what nobody would mean counts as a fault.
        """
        cpu, source_map = self._cpu, self._program.source_map
        if address in self._leading_data:
            return
        if address < _FIRST_FREE_ADDRESS or cpu.memory.startswith(bytes(4), address):
            raise lost()
        if source_map.line_at(address) and not may_start_instruction(source_map, cpu.memory, address):
            was_popped = cpu.word(linear(cpu.regs.ss, (cpu.regs.sp - 2) % 0x10000)) == cpu.regs.ip
            # Unused stack is all zeros, so offset 0 proves nothing.
            if was_popped and cpu.regs.ip and flow.call_before(cpu.memory, address) is None:
                raise lost()
