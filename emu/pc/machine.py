"""The PC as a whole: a CPU, its devices and one loaded program.

What happens depends only on the instruction count, never on where a client chose to pause, so any
stretch of a run can be replayed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from emu.cpu import NEVER, Cpu
from emu.cpu.snapshot import CpuState
from emu.events import Event
from emu.findings import Fault, Kind
from emu.pc.boot_disk import Boot
from emu.pc.clock import Clock
from emu.pc.cmos import Cmos
from emu.pc.device import Blocked, Device, SomeDevice
from emu.pc.dos.arena import Arena
from emu.pc.dos.console import DosConsole
from emu.pc.dos.directory import Directory
from emu.pc.dos.drive import Drive
from emu.pc.dos.handles import Files
from emu.pc.dos.load_high import load_high, with_sources_of
from emu.pc.dos.process import Process
from emu.pc.dos.prompt import Prompt
from emu.pc.endings import Endings
from emu.pc.guards import Guards
from emu.pc.interrupts import DEFAULT_VECTORS, ROM_SEGMENT, InterruptController, Vectors
from emu.pc.keyboard import Keyboard
from emu.pc.mouse import Mouse
from emu.pc.printer import Printer
from emu.pc.scripted_input import ScriptedInput
from emu.pc.serial import SecondUart, SerialServices, Uart
from emu.pc.speaker import Speaker
from emu.pc.timer import Timer
from emu.pc.unsupported import DISK_PORT, refuse_disk_port
from emu.pc.video.fonts import Fonts
from emu.pc.video.int10 import VideoBios
from emu.pc.video.palette import Palette
from emu.pc.video.planes import WINDOW, Planes
from emu.pc.video.vga import Video
from emu.toolchain.program import Program
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import INT, RET
from emu.x86.registers import Flag

DOSBOX_MIPS = 3.0  # our default too, since today's coursework is tuned to DOSBox's 3,000 cycles a millisecond
FAST_MIPS = 33.0  # a PC of the mid-1990s
UNTHROTTLED_MIPS = 1000.0  # more than the CPU can do, so it is never held back

# A slice ends at whichever comes first, so that clients get control every few milliseconds.
_SLICE_TICKS = 400_000
SLICE_WORK = 60_000

# The host's work is counted in the guest instructions that could have run meanwhile, 12 to a microsecond.
HOST_CALL_WORK = 35
_PORT_WORK = 35
_EVENT_WORK = 300  # a device that falls due ends one slice and starts another
_WRITE_WORK = 15
_BYTES_PER_WORK = 200

_DIVIDE_ERROR, _BREAKPOINT = 0, 3

_due = attrgetter("due")


class Stop(Enum):
    """Why a run has stopped, if not for a fault."""

    EXITED = auto()
    WAITING = auto()  # for a key that nobody is there to press
    INT3 = auto()
    PAUSED = auto()  # a client asked


@dataclass(frozen=True)
class Setup:
    """What a user can choose about the PC."""

    mips: float | None = None  # None leaves the speed to the course, or else at DOSBox's
    arguments: str = ""
    boot_time: datetime = datetime(2002, 3, 18, 12)  # fixed, so that seeds taken from the clock repeat
    folder: Path | None = None  # the only one whose files the program may read
    residents: tuple[Program, ...] = ()  # to run before it


class Snapshot(NamedTuple):
    """The whole state of a machine at one moment."""

    cpu: CpuState
    devices: dict[Device, dict[str, Any]]
    blocked: Blocked | None
    halted: bool
    work: int
    blocks: tuple[bytes, ...]  # the large values in `devices`


class Machine:
    """Joins the CPU to the devices: it runs the one, and sends its interrupts and ports to the others."""

    def __init__(self, program: Program, setup: Setup = Setup()) -> None:
        self.setup = replace(setup, residents=tuple(load_high(setup.residents)))
        program = self.program = with_sources_of(program, self.setup.residents)
        self.cpu = Cpu(self)
        self.regs, self.memory = self.cpu.regs, self.cpu.memory
        self.guards = Guards(self.cpu, program)

        self.traps: dict[int, Callable[[], None]] = {}  # an `int3` at one of these addresses calls the host
        self.services: dict[tuple[int, int | None], Callable[[], None]] = {}
        self._port_readers: dict[int, Callable[[int], int]] = {DISK_PORT: refuse_disk_port}
        self._port_writers: dict[int, Callable[[int, int], None]] = {DISK_PORT: refuse_disk_port}
        self.devices: dict[Device, dict[str, Any]] = {}  # each with its state when it was plugged in

        self.blocked: Blocked | None = None
        self.halted = False
        self.stops_at_int3 = False
        self.before_interrupt: Event[[int]] = Event()  # an observer may ask for a pause
        self.after_input: Event[[int]] = Event()  # with the character that the program has taken
        self.after_irq: Event[[int]] = Event()
        self.handler_entered: Event[[int]] = Event()  # through the vector table, by an IRQ, an `int` or an exception
        self.after_host_call: Event[[]] = Event()  # what the host writes passes none of the CPU's hooks
        self.next_event = self.slice_end = 0  # in emulated time
        self.work = 0  # done by the host for the guest; see `charge`
        self._slice_work_limit = 0
        self._stop: Stop | None = None

        self.clock = self.plug(Clock(self))
        self.clock.set_speed(setup.mips or DOSBOX_MIPS)
        self.vectors = self.plug(Vectors(self))
        self.timer = self.plug(Timer(self))
        self.speaker = self.plug(Speaker(self))
        self.scripted_input = self.plug(ScriptedInput(self))
        self.keyboard = self.plug(Keyboard(self))
        self.planes = self.plug(Planes(self))
        self.fonts = self.plug(Fonts(self))
        self.palette = self.plug(Palette(self))
        self.video = self.plug(Video(self))
        self.mouse = self.plug(Mouse(self))
        self.pic = self.plug(InterruptController(self))
        self.video_bios = self.plug(VideoBios(self))
        self.console = self.plug(DosConsole(self))
        self.arena = self.plug(Arena(self))
        self.drive = self.plug(Drive(self))
        self.files = self.plug(Files(self))
        self.prompt = self.plug(Prompt(self))
        self.process = self.plug(Process(self))
        self.plug(Directory(self))
        self.serial_ports = self.plug(Uart(self)), self.plug(SecondUart(self))
        self.printer = self.plug(Printer(self))
        self.plug(SerialServices(self))
        self.plug(Cmos(self))
        self.endings = self.plug(Endings(self))
        self.boot = None if program.disk is None else self.plug(Boot(self))
        self._timed = self.timer, self.scripted_input, self.keyboard, self.mouse, self.pic, self.endings
        self.work = 0  # setting up was not the guest's doing

    def plug(self, device: SomeDevice) -> SomeDevice:
        """Add a device, with its services and ports, and return it. Snapshots hold its state from now on."""
        self.devices[device] = device.save()
        self.services.update(device.declared("serves"))
        self._port_readers.update(device.declared("reads"))
        self._port_writers.update(device.declared("writes"))
        return device

    def save(self) -> Snapshot:
        devices = {device: device.save() for device in self.devices}
        blocks = tuple(block for device in self.devices for block in device.blocks())
        return Snapshot(self.cpu.save(), devices, self.blocked, self.halted, self.work, blocks)

    def restore(self, snapshot: Snapshot, changed: Iterable[range] | None = None) -> None:
        """Go back to a snapshot. A caller who knows which memory has `changed` can name that, to save time."""
        self.cpu.restore(snapshot.cpu, changed)
        for device, first_state in self.devices.items():
            device.restore(snapshot.devices.get(device, first_state))
        self.blocked, self.halted, self.work = snapshot.blocked, snapshot.halted, snapshot.work

    # Running

    def run(self, until_tick: int = NEVER, until_time: int = NEVER, attended: bool = False) -> Stop | Fault | None:
        """Run one short slice, which ends by the time that a device is due. Return None if there is more to do.

        When `attended`, someone may yet press a key, so waiting for one lets time pass.
        """
        if self.process.exit_code is not None:
            return Stop.EXITED
        self._stop = None
        try:
            if self.blocked or self.halted:
                self._idle(until_time, attended)
            else:
                self._execute(until_tick, until_time, attended)
        except Fault as fault:
            return fault
        return Stop.EXITED if self.process.exit_code is not None else self._stop

    def _execute(self, until_tick: int, until_time: int, attended: bool) -> None:
        """Fire the devices that are due, and run the CPU until the next one is."""
        cpu, ticks = self.cpu, self.cpu.ticks
        self._fire_due_devices(attended)
        if self._stop or cpu.ticks != ticks or self.process.exit_code is not None:
            return  # taking an interrupt counts as an instruction, and is a slice by itself
        self.slice_end = min(self.next_event, until_time)
        self._slice_work_limit = (self.work // SLICE_WORK + 1) * SLICE_WORK
        count = min(until_tick - ticks, self.clock.ticks_until(self.slice_end), _SLICE_TICKS)
        if count > 0 and cpu.run(count):  # it has run a `hlt`
            if self.endings.ends_at_halt():
                self.process.exit(0)
            elif not self.regs.flags & Flag.IF:
                message = "`hlt` with interrupts off: nothing can wake the CPU"
                raise Fault(Kind.HALTED, message, "Exit through DOS instead.", self.regs.pc - 1, cpu.ticks - 1)
            self.halted = True

    def _idle(self, until_time: int, attended: bool) -> None:
        """Move the clock on to whatever may wake the CPU, which is at a `hlt` or in a service that waits."""
        if self.waits_for_key and not self.scripted_input.offer() and not attended:
            self._stop = Stop.WAITING
            return
        event = min(self.blocked.until if self.blocked else NEVER, *map(_due, self._timed))
        self.clock.skipped += max(0, min(event, until_time) - self.clock.now)
        if event <= self.clock.now:
            self._fire_due_devices(attended)
            self.blocked = None  # the service is tried again

    def _fire_due_devices(self, attended: bool) -> None:
        """Let each device whose time has come act, until one of them interrupts the CPU."""
        now, ticks = self.clock.now, self.cpu.ticks
        for device in self._timed:
            while device.due <= now and self.cpu.ticks == ticks:
                self.work += _EVENT_WORK
                device.fire()
        self.next_event = min(map(_due, self._timed))
        if self.scripted_input.needs_person and not attended:
            self._stop = Stop.WAITING
        self.scripted_input.needs_person = False

    @property
    def waits_for_key(self) -> bool:
        return self.blocked is not None and self.blocked.until == NEVER

    @property
    def has_handlers(self) -> bool:
        """Whether the program has its own handler for the timer, the keyboard or the mouse."""
        return self.timer.hooked or self.keyboard.hooked or self.mouse.hooked

    def in_host_code(self, address: int) -> bool:
        """Return whether the address is in a stub, or in the ROM."""
        is_stub = address in self.traps or (address - 1 in self.traps and self.memory[address] == RET)
        return is_stub or address >= linear(ROM_SEGMENT)

    def in_own_code(self, address: int) -> bool:
        """Return whether the address is in an instruction of the program's source, with no stub over it."""
        return self.program.source_map.is_code(address) and not self.in_host_code(address)

    def pause(self, before: bool = False) -> None:
        """Stop the run after this instruction, or before it. Call it from a hook."""
        self._stop = Stop.PAUSED
        if before:
            self.cpu.stop_before()
        else:
            self.cpu.stop_within(0)

    # For devices

    def schedule(self, device: Device, delay: int) -> None:
        """Set when a device next fires. Call it from a hook."""
        device.due = self.clock.now + delay
        self.cpu.stop_within(0)

    def charge(self, units: int) -> None:
        """Count work done for the guest, at 12 units to a microsecond of the host's time.

        Enough of it ends the slice, so that clients stay responsive. Ticks and the clock are unaffected.
        """
        self.work += units
        if self.work >= self._slice_work_limit:
            self.cpu.stop_within(0)

    def read(self, segment: int, offset: int, count: int) -> bytes:
        """Read the guest's memory as a string instruction would: the offset wraps in the segment."""
        self.charge(count // _BYTES_PER_WORK)
        base, offset = linear(segment), offset % SEGMENT_SIZE
        data = self.memory[base + offset : base + min(offset + count, SEGMENT_SIZE)]
        while len(data) < count:
            data += self.memory[base : base + min(count - len(data), SEGMENT_SIZE)]
        return bytes(data)

    def write(self, segment: int, offset: int, data: bytes | bytearray) -> None:
        """Write the guest's memory as a string instruction would: the offset wraps in the segment."""
        self.charge(_WRITE_WORK + len(data) // _BYTES_PER_WORK)
        offset %= SEGMENT_SIZE
        while data:
            room = SEGMENT_SIZE - offset
            address = linear(segment, offset)
            if self.planes.in_use and address in WINDOW:  # as when a picture is read straight from a file
                self.planes.store_bytes(address - WINDOW.start, data[: min(room, WINDOW.stop - address)])
            else:
                self.cpu.write(address, data[:room])
            offset, data = 0, data[room:]

    def push(self, *words: int) -> None:
        """Push words onto the guest's stack."""
        regs, memory = self.regs, self.memory
        stack_pointer, base = regs.sp, regs.ss << 4
        if stack_pointer < self.program.stack_floor + 2 * len(words):
            self.guards.check_push(2 * len(words))
        for word in words:
            stack_pointer = stack_pointer - 2 & 0xFFFF
            memory[base + stack_pointer], memory[base + stack_pointer + 1] = word & 0xFF, word >> 8
        regs.sp = stack_pointer

    def pop(self) -> int:
        """Pop a word off the guest's stack."""
        word = self.cpu.word(self.regs.stack_top)
        self.regs.sp += 2
        return word

    def take_interrupt(self, number: int) -> None:
        """Enter the handler of a hardware interrupt."""
        try:
            self.vectors.enter(number)
        except Fault as fault:
            fault.address, fault.tick = self.regs.pc, self.cpu.ticks
            raise
        self.cpu.count_tick()
        self.halted = False
        self.after_irq.emit(number)

    # For the CPU

    def interrupt(self, number: int) -> None:
        """Send an interrupt to a library routine, the program's handler or a service.

        Programs draw through the BIOS a pixel at a time, so `Vectors.hooked`, the usual case of
        `Vectors.serve`, and `charge` are written out here. Calling them would add a fifth to the time.
        """
        regs = self.regs
        address = (regs.cs << 4) + regs.ip
        try:
            if number == _BREAKPOINT and (trap := self.traps.get(address - 1)):
                trap()
            elif self.before_interrupt.observers and self.before_interrupt.emit(number):
                regs.ip -= self._instruction_size(number, address)
                self.pause(before=True)
                self.work -= HOST_CALL_WORK  # takes back the charge below: the interrupt is yet to run
            elif self.vectors.table[number] != DEFAULT_VECTORS[number]:  # it is hooked
                self.vectors.enter(number)
                if number == _DIVIDE_ERROR:
                    self.cpu.forget_exception()
            elif number == _BREAKPOINT and self.stops_at_int3:
                self._stop = Stop.INT3
                self.cpu.stop_within(0)
            elif number == _BREAKPOINT and self.endings.ends_at_breakpoint():
                self.process.exit(0)
            elif service := self.services.get((number, regs.ah)):
                service()
            else:
                self.vectors.serve(number)
        except Blocked as blocked:
            self.cpu.stop_before()
            self.blocked = blocked.with_traceback(None)
            regs.ip -= self._instruction_size(number, address)
        except Fault as fault:
            fault.address = address - self._instruction_size(number, address)
            raise
        if self.after_host_call.observers:
            self.after_host_call.emit()
        self.work += HOST_CALL_WORK
        if self.work >= self._slice_work_limit:
            self.cpu.stop_within(0)

    def _instruction_size(self, number: int, address: int) -> int:
        """Return how far IP is past the instruction that interrupted. After an exception, that is 0."""
        if self.memory.startswith(bytes([INT, number]), address - 2):
            return 2
        return 1 if number == _BREAKPOINT else 0

    def read_port(self, port: int, size: int) -> int:
        self.charge(_PORT_WORK * size)
        readers = self._port_readers
        if port not in readers:
            self.scripted_input.absent_port = port
        values = [readers[at](at) if at in readers else 0xFF for at in range(port, port + size)]
        return int.from_bytes(values, "little")

    def write_port(self, port: int, size: int, value: int) -> None:
        self.charge(_PORT_WORK * size)
        for index in range(size):
            if writer := self._port_writers.get(port + index):
                writer(port + index, value >> 8 * index & 0xFF)

    def first_use(self, page: int, writing: bool) -> bool:
        """Hear that the CPU is about to use a page, and return whether writes to it may go unreported.

        The first write to the page below the stack is where an overflow is caught.
        """
        if page == 0:  # the vector table, and the BIOS's tick count and key buffer
            self.cpu.note_time_dependence()
        if page != self.guards.page:
            return True
        if writing:
            self.cpu.fetch_regs()
            self.guards.check_push()
        return writing

    def new_code(self, address: int) -> None:
        """Hear that the CPU is about to translate the code at an address."""
        self.guards.check_code(address)
