"""The reference, held against NASM, the CPU and the emulated services."""

import operator
import random
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import get_args

import pytest
from capstone import CS_ARCH_X86, CS_MODE_16, Cs
from helpers import program_from, skeleton
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.errors import UserError
from emu.findings import Fault, Kind
from emu.pc.device import Blocked
from emu.pc.machine import Machine, Setup
from emu.reference.instructions import InstructionEntry, find_instruction, instructions
from emu.reference.services import Form, Interrupt, Service, Target, Use, find_service, interrupts
from emu.reference.topics import look_up
from emu.x86.registers import LAYOUT, Flag, Registers

ENTRIES = list({entry.name: entry for entry in instructions().values()}.values())
SERVICES = [service for interrupt in interrupts().values() for service in interrupt.services]
FLAGS = {name: getattr(Flag, name) for name in ("OF", "DF", "IF", "TF", "SF", "ZF", "AF", "PF", "CF")}
WORDS = ("ax", "bx", "cx", "dx", "si", "di", "bp")
SCRATCH = 0x5000  # a segment
NAMES = "total: dw 0, 0\ntable: dw 0\npointer: dd 0\nlimits: dw 0, 0\nroutine: ret"


def by_name(entry):
    return entry.name


def random_word(rng):
    """Often an edge, where flags change."""
    return rng.choice([0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, *(rng.getrandbits(16) for _ in range(4))])


def set_flags_of(word):
    return {name for name, bit in FLAGS.items() if word & bit}


# Instructions


class Bench:
    """Runs any example for one step, from any registers."""

    def __init__(self):
        self.lines = [example for entry in ENTRIES for example in entry.examples] + ["cmp ax, bx"]
        body = "\n".join(f"line{index}:\n.again: {line}\nnop\n.done: nop" for index, line in enumerate(self.lines))
        self.machine = Machine(program_from(skeleton(f"cpu 386\n{body}", NAMES)))
        self.start = self.machine.regs.copy()
        for number in (3, 4, 0x21):  # hooked, so that the step ends inside the handler
            self.machine.cpu.set_word(number * 4, self.start.ip)
            self.machine.cpu.set_word(number * 4 + 2, self.start.cs)

    def offset(self, line, label=""):
        name = f"line{self.lines.index(line)}{label}"
        return self.machine.program.source_map.labels[name].address - self.start.cs * 16

    def step(self, line, flags, memory=bytes(0x10000), **values):
        """Return the registers and the scratch segment afterwards."""
        machine, scratch = self.machine, slice(SCRATCH * 16, SCRATCH * 16 + 0x10000)
        regs = machine.regs
        regs.load(self.start)
        regs.ds = regs.es = regs.ss = SCRATCH
        regs.ip, regs.sp, regs.flags = self.offset(line), 0x8000, flags | 2
        for name, value in values.items():
            setattr(regs, name, value)
        machine.memory[scratch] = memory
        with suppress(Fault):  # random values divide by 0 and return to nowhere, and the flags still count
            machine.cpu.run(1)
        machine.cpu.forget_exception()
        return regs.copy(), machine.memory[scratch]


@pytest.fixture(scope="module")
def bench():
    return Bench()


def trials(entry, count):
    rng = random.Random(entry.name)
    for example in entry.examples:
        for _ in range(count):
            flags = rng.getrandbits(12) & sum(FLAGS.values()) & ~Flag.TF
            memory = random_word(rng).to_bytes(2, "little") * 0x8000
            yield example, flags, memory, {name: random_word(rng) for name in WORDS}


@pytest.mark.parametrize("entry", ENTRIES, ids=by_name)
def test_the_flags_that_change_are_those_listed(bench, entry):
    listed, changed = entry.flags, set()
    for example, flags, memory, values in trials(entry, 100):
        after, _ = bench.step(example, flags, memory, **values)
        changed |= set_flags_of(flags ^ after.flags)
        assert set_flags_of(after.flags) >= set(listed.sets)
        assert set_flags_of(after.flags).isdisjoint(listed.clears)
    defined = {*listed.changes, *listed.clears, *listed.sets}
    assert changed <= defined | set(listed.undefined)
    assert changed >= defined - {"TF"}  # it starts clear, as it would trap


@pytest.mark.parametrize("entry", ENTRIES, ids=by_name)
def test_the_flags_that_matter_are_those_listed(bench, entry):
    matter = set()
    for example, flags, memory, values in trials(entry, 12):
        first, first_memory = bench.step(example, flags, memory, **values)
        first_flags, first.flags = first.flags, 0
        for name in FLAGS.keys() - {"TF"}:
            bit = FLAGS[name]
            second, second_memory = bench.step(example, flags ^ bit, memory, **values)
            differing, second.flags = first_flags ^ second.flags, 0
            inverted = differing & (first_flags ^ flags) & bit
            if differing & ~bit or inverted or (bytes(first), first_memory) != (bytes(second), second_memory):
                matter.add(name)
    assert matter == set(entry.flags.reads) - {"TF"}


@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if entry.relation], ids=by_name)
def test_a_jump_is_taken_when_its_relation_holds(bench, entry):
    relations = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
    holds, (jump,) = getattr(operator, relations[entry.relation]), entry.examples
    numbers = (-32768, -1, 0, 1, 32767) if entry.signed else (0, 1, 32767, 32768, 65535)
    for a in numbers:
        for b in numbers:
            compared, _ = bench.step("cmp ax, bx", 0, ax=a, bx=b)
            after, _ = bench.step(jump, compared.flags)
            assert (after.ip == bench.offset(jump, ".done")) == holds(a, b)


def assembled(lines, cpu=386):
    body = "\n".join(f"line{index}:\n.again: {line}\n.done:" for index, line in enumerate(lines))
    return bytes(program_from(skeleton(f"cpu {cpu}\n{body}", NAMES)).image)


def test_an_alias_is_the_same_machine_code():
    pairs = [(entry, alias) for entry in ENTRIES for alias in entry.aliases]
    renamed = [entry.examples[0].replace(entry.name, alias, 1) for entry, alias in pairs]
    assert assembled(renamed) == assembled([entry.examples[0] for entry, _ in pairs])


@pytest.mark.parametrize("cpu", [8086, 186])
def test_a_cpu_has_all_but_those_marked_later(cpu):
    order = [8086, 186, 386]
    later = [entry for entry in ENTRIES if order.index(entry.cpu) > order.index(cpu)]
    assembled([entry.examples[0] for entry in ENTRIES if entry not in later], cpu)
    for entry in later:
        with pytest.raises(UserError):
            assembled(entry.examples[:1], cpu)


def test_every_opcode_of_the_186_has_an_entry():
    later_or_fpu = {0x0F, *range(0x63, 0x68), 0xD6, *range(0xD8, 0xE0), 0xF1}
    in_nasm = {"lcall": "call", "ljmp": "jmp", "cwde": "cbw", "cdq": "cwd"}
    decoder = Cs(CS_ARCH_X86, CS_MODE_16)
    codes = [bytes([first, group << 3, 0, 0, 0, 0]) for first in {*range(256)} - later_or_fpu for group in range(8)]
    names = {word for code in codes for _, _, name, _ in decoder.disasm_lite(code, 0, 1) for word in name.split()}
    assert len(names) > 100
    assert {in_nasm.get(name, name) for name in names} - instructions().keys() == set()


def test_no_name_belongs_to_two_entries():
    assert sum(1 + len(entry.aliases) + len(entry.variants) for entry in ENTRIES) == len(instructions())


# Services

BYTES = [f"{letter}{half}" for letter in "abcd" for half in "lh"]
PARTS = [*BYTES, "si", "di", "bp", "ds", "es"]


def parts_of(registers):
    """AX is AL and AH."""
    halves = {f"{letter}x": {f"{letter}l", f"{letter}h"} for letter in "abcd"}
    return {part for register in registers for part in halves.get(register, {register})}


@cache
def idle_program():
    return program_from(skeleton(""))


def test_every_emulated_service_has_an_entry():
    """Some services choose by AL or BL inside their own code, so each is asked."""
    machine = Machine(idle_program())
    start, missing = machine.save(), set()
    for number, function in list(machine.services):
        functions = [function] if function is not None else [0, 1]
        for ah, low in ((ah, low) for ah in functions for low in range(256)):
            machine.regs.ah, machine.regs.al, machine.regs.bl = ah, low, low
            if find_service(number, machine.regs):
                continue
            try:
                machine.vectors.serve(number)
            except Fault as fault:
                if fault.kind == Kind.UNSUPPORTED_INTERRUPT:
                    continue
            missing.add(f"INT {number:02X}h AH={ah:02X}h with {low:02X}h")
            machine.restore(start)
    assert missing == set()


def serve(machine, start, number, values, flags):
    """Return the registers afterwards, and everything else that the service did."""
    machine.restore(start)
    for name, value in values.items():
        setattr(machine.regs, name, value)
    machine.regs.flags = flags
    with suppress(Fault, Blocked):
        machine.vectors.serve(number)
    state = [device.save() for device in machine.devices], bytes(machine.memory), machine.console.transcript()
    return machine.regs.copy(), state


@pytest.fixture(scope="module", params=[0x03, 0x13], ids=["text", "graphics"])
def busy_machine(request, tmp_path_factory):
    """A machine with a key waiting, a file open, and names and texts for pointers to find."""
    folder = tmp_path_factory.mktemp("files")
    (folder / "A").write_bytes(bytes(range(200)))
    machine = Machine(idle_program(), Setup(folder=folder))
    machine.memory[SCRATCH * 16 : SCRATCH * 16 + 0x800] = b"A\0$B" * 0x200
    regs = machine.regs
    for number, regs.ax, regs.cx in ((0x10, request.param, 0), (0x16, 0x0500, 0x1C0D), (0x21, 0x3D00, 0)):
        regs.ds, regs.dx = SCRATCH, 0
        machine.vectors.serve(number)
    return machine, machine.save(), request.param == 0x13


@pytest.mark.parametrize("service", SERVICES, ids=by_name)
def test_a_service_uses_only_the_registers_listed(busy_machine, service):
    machine, start, graphics = busy_machine
    rng = random.Random(service.name)
    reads, writes = parts_of(service.reads(graphics)), parts_of(service.writes)
    compared = 0
    for _ in range(100):
        values = {part: rng.choice([0, 0, 1, 4, 5]) for part in PARTS} | {"ds": SCRATCH, "es": SCRATCH}
        values |= {register.lower(): value for register, value in service.selector.items()}
        before = Registers()
        for name, value in values.items():
            setattr(before, name, value)
        values = {part: getattr(before, part) for part in PARTS}
        flags = rng.choice([0x202, 0x202 | Flag.CF | Flag.ZF])
        if find_service(service.number, before) != service:
            continue
        after, state = serve(machine, start, service.number, values, flags)
        if machine.prompt.is_showing:  # it never returns, and DOS goes on in its own segments
            writes = writes | {"ds", "es"}
        assert {part for part in PARTS if getattr(after, part) != values[part]} <= writes
        assert set_flags_of(after.flags ^ flags) <= {value.place for value in service.outputs}

        others = {part: values[part] ^ rng.randrange(1, 8) for part in PARTS if part not in reads}
        for name, value in others.items():
            setattr(before, name, value)
        if find_service(service.number, before) != service:
            continue
        other_after, other_state = serve(machine, start, service.number, values | others, flags)
        assert [other_state == state, other_after.flags] == [True, after.flags]
        for part in PARTS:
            kept = getattr(after, part) == values[part] and getattr(other_after, part) == (values | others)[part]
            assert kept or getattr(after, part) == getattr(other_after, part), part
        compared += 1
        if compared == 4:
            break
    assert compared == 4


@pytest.mark.parametrize("service", SERVICES, ids=by_name)
def test_a_service_is_well_formed(service):
    for value in service.inputs + service.outputs:
        assert set(value.registers) <= LAYOUT.keys()
        assert value.form in get_args(Form)
        assert value.used in get_args(Use)
        assert value.points_to in (get_args(Target) if re.match("[DE]S:", value.place) else [None])
        assert value.counted_by in [None, *(other.place for other in service.inputs)]
        assert value.when is None or value.when[:2] in [other.place for other in service.outputs]
    found = look_up(service.name)
    assert found == service or found.services[0] == service


def test_the_registers_choose_the_service_and_size_its_buffer():
    regs = Registers()
    regs.ax, regs.dl = 0x0600, ord("A")
    assert find_service(0x21, regs).reads(graphics=False) == {"ah", "dl"}
    regs.dl = 0xFF
    assert find_service(0x21, regs).title == "Read a character, without waiting"
    regs.ax = 0x0E41
    assert find_service(0x10, regs).reads(graphics=False) == {"ah", "al"}
    assert find_service(0x10, regs).reads(graphics=True) == {"ah", "al", "bl"}
    assert find_service(0x33, regs) is None
    assert find_service(0x80, regs) is None
    regs.ax = 0x0203
    buffer = find_service(0x13, regs).inputs[-1]
    assert (buffer.registers, buffer.points_to, buffer.length(regs)) == (("es", "bx"), "room", 3 * 512)


# Topics


@pytest.mark.parametrize(
    ("topic", "name"),
    [
        ("jle", "jle"),
        (" JNG ", "jle"),
        ("movsw", "movsb"),
        ("mul bx", "mul"),
        ("int", "int"),
        ("int3", "int3"),
        ("into", "into"),
        ("int 3", "INT 03h"),
        ("int 20h", "INT 20h"),
        ("int 21h 9", "INT 21h AH=09h"),
        ("int 21 09h", "INT 21h AH=09h"),
        ("INT 0x21, AH = 0x09", "INT 21h AH=09h"),
        ("int21h/09", "INT 21h AH=09h"),
        ("int 21h ah 9", "INT 21h AH=09h"),
        ("int 21h function 0Ah", "INT 21h AH=0Ah"),
        ("int 21h ax=4C00h", "INT 21h AH=4Ch"),
        ("int 21h 6 0FFh", "INT 21h AH=06h DL=FFh"),
        ("int 10h 0013h", "INT 10h AH=00h"),
        ("int 10h 13h", "INT 10h AH=13h"),
        ("int 10h 1112h", "INT 10h AH=11h AL=12h"),
        ("int 33h 0003h", "INT 33h AX=03h"),
    ],
)
def test_a_topic_as_people_type_it(topic, name):
    found = look_up(topic)
    if isinstance(found, Interrupt):
        found = found.services[0]
    assert found.name == name


def test_a_wide_topic_lists_its_services():
    dos = look_up("int 21h")
    assert (dos.number, dos.title) == (0x21, "DOS")
    assert {0x09, 0x31, 0x3C, 0x40, 0x41, 0x56, 0x5B} <= {service.selector["AH"] for service in dos.services}
    assert [service.selector["AH"] for service in look_up("int 13h").services] == [0, 2, 3, 8, 0x41, 0x42, 0x43]
    assert [service.selector["AL"] for service in look_up("int 10h 11h").services][-3:] == [0x23, 0x24, 0x30]
    assert isinstance(look_up("int 21h 9"), Service)


@pytest.mark.parametrize(
    ("topic", "advice"),
    [
        ("pussh", "did you mean push?"),
        ("int 22h", "did you mean int 21h?"),
        ("int 21h 4Dh", "did you mean int 21h 4Ch?"),
        ("int 21h 76", "did you mean int 21h 4Ch?"),
        ("int 10h 1113h", "did you mean int 10h 11h 12h?"),
        ("int dos", "write it as in `int 21h 9`"),
    ],
)
def test_a_miss_suggests_the_nearest(topic, advice):
    with pytest.raises(UserError, match=re.escape(advice)):
        look_up(topic)


@settings(derandomize=True, deadline=None)
@given(st.text() | st.from_regex(r"int ?(10|21|33|20|)h?([ ,/](a[hx]=)?[0-9a-f]{0,6}h?){0,4}", fullmatch=True))
def test_any_topic_gets_an_entry_or_a_message(topic):
    try:
        assert isinstance(look_up(topic), InstructionEntry | Service | Interrupt)
    except UserError as error:
        assert str(error).isprintable()


def test_an_instruction_is_found_in_any_case():
    assert find_instruction("JC").name == "jb"
    assert find_instruction("bswap") is None


def test_importing_reads_no_data():
    script = "import sys, emu.reference; print('tomllib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
