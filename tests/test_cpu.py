"""The engine, and its workarounds, against Unicorn as it comes."""

import pytest
import unicorn
from helpers import execute, program_from, runner_for, skeleton, variable
from hypothesis import example, given
from hypothesis import strategies as st
from unicorn import x86_const

from emu.machine import Machine, Stop

REGISTERS = ("ax", "bx", "cx", "dx", "si", "di", "bp", "sp")
ARITHMETIC_FLAGS = 0x08D5

word = st.sampled_from(["ax", "bx", "dx", "bp"])
value = st.integers(0, 0xFFFF)
place = st.sampled_from(["[cell]", "[cell + 1]", "[3000h]", "[4FFFh]", "[7000h]"])
operation = st.sampled_from(["add", "adc", "sub", "sbb", "and", "or", "xor", "cmp", "mov"])
shift = st.sampled_from(["shl", "shr", "sar", "rol", "rcr"])
instruction = st.one_of(
    st.builds("{} {}, {}".format, operation, word, word | value | place),
    st.builds("{} {}, {}".format, operation, place, word),
    st.builds("{} word {}, {}".format, shift, place | word, st.sampled_from(["1", "3", "cl"])),
    st.builds("{} word {}".format, st.sampled_from(["inc", "dec", "neg"]), place | word),
    st.builds(
        "mov cx, {}\nmov di, {}\n{}\nrep stosb".format,
        st.integers(0, 3),
        st.integers(0x2000, 0x9000),
        st.just("cmp ax, bx"),
    ),
    st.builds("pushf\npop {}\nand {}, 0C5h".format, st.just("bp"), st.just("bp")),
    st.builds("j{} $+3\ninc si".format, st.sampled_from(["c", "z", "s", "l", "pe"])),
    st.just("mov [$+4], al\nmov bl, 0"),  # patches the next instruction
    st.just("mov dl, 7\nxor [$-1], ah"),  # patches the one before
    st.just("sti\npush ax\npop dx"),
)
programs = st.lists(instruction, min_size=1, max_size=14).map(
    lambda lines: (
        "org 100h\nmov byte [laps], 3\nagain:\n"
        + "\n".join(lines)
        + "\ndec byte [laps]\njnz near again\n"
        + lines[0]
        + "\nfinish: int 20h\ncell: dd 0\nlaps: db 0"
    )
)


def observed(machine):
    base = machine.program.psp_segment * 16
    registers = [getattr(machine.regs, name) for name in REGISTERS]
    return registers, machine.regs.flags & ARITHMETIC_FLAGS, bytes(machine.memory[base : base + 0xA000])


def on_plain_unicorn(program):
    start = Machine(program)
    engine = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_16)
    engine.mem_map(0, len(start.memory))
    engine.mem_write(0, bytes(start.memory))

    def register(name):
        return getattr(x86_const, f"UC_X86_REG_{name.upper()}")

    for name in ("cs", "ds", "es", "ss", "sp", "eflags"):
        engine.reg_write(register(name), getattr(start.regs, name))
    engine.emu_start(start.regs.pc, program.source_map.labels["finish"].address)
    registers = [engine.reg_read(register(name)) for name in REGISTERS]
    memory = bytes(engine.mem_read(program.psp_segment * 16, 0xA000))
    return registers, engine.reg_read(register("eflags")) & ARITHMETIC_FLAGS, memory


def run_in_steps(machine, size):
    for _ in range(5000):
        if outcome := machine.run(machine.cpu.ticks + size):
            assert outcome is Stop.EXITED
            return
    pytest.fail("the program made no progress")


@given(programs, st.integers(2, 9))
@example("org 100h\ncmp ax, 1\nmov [$+4], al\nmov bl, 9\nadc si, 0\nfinish: int 20h", 2)
@example("org 100h\nmov cx, 2\nmov di, 5000h\ncmp ax, 1\nrep stosb\nadc si, 0\nfinish: int 20h", 9)
def test_every_gear_and_hook_agrees_with_plain_unicorn(source, size):
    program = program_from(source)
    expected, counts = on_plain_unicorn(program), set()
    for steps, watched in [(1, False), (size, False), (10**6, False), (10**6, True), (size, True)]:
        machine = Machine(program)
        if watched:
            machine.cpu.on_write(range(0x10000, 0x20000), lambda *_: None)
            machine.cpu.on_reaching([line.address for line in program.source_map.lines[::3]], lambda _: None)
        run_in_steps(machine, steps)
        assert observed(machine) == expected
        counts.add(machine.cpu.ticks)
    assert len(counts) == 1

    machine = Machine(program)
    machine.cpu.set_counting(False)
    assert machine.run_free() is Stop.EXITED
    assert observed(machine) == expected


def test_ticks_count_instructions_and_each_pass_of_a_rep():
    machine, _ = execute("org 100h\nmov cx, 3\nmov di, 5000h\nrep stosb\nnop\nint 20h")
    assert machine.cpu.ticks == 2 + 4 + 2


def test_a_handler_sees_every_divide_error_and_the_fpu_survives():
    body = """fld1
        mov ax, 2500h
        mov dx, handler
        int 21h
        mov bl, 0
        times 4 div bl
        fistp word [one]"""
    handler = "handler: inc word [seen]\nmov bp, sp\nadd word [bp], 2\niret"
    machine, report = execute(skeleton(body, "seen: dw 0\none: dw 0", handler))
    assert (report["status"], variable(machine, "seen"), variable(machine, "one")) == ("exited", 4, 1)


def test_restoring_drops_stale_translations():
    machine = Machine(program_from("org 100h\nagain: mov al, 1\nmov byte [again + 1], 2\njmp again"))
    snapshot = machine.save()
    machine.run(7)
    assert machine.regs.al == 2
    machine.restore(snapshot)
    machine.run(1)
    assert machine.regs.al == 1


LONG_LOOP = "mov bp, 20\ndec cx\njnz $-1\ndec bp\njnz $-4\n"


@pytest.mark.parametrize(
    "ending",
    ["", "mov ah, 2Ch\nint 21h", "push 40h\npop es\nmov dx, [es:6Ch]", "mov dx, 3DAh\nin al, dx\nmov dl, al"],
)
def test_the_free_gear_is_invisible(ending):
    program = program_from(skeleton(f"mov dl, 'a'\n{LONG_LOOP}call dspout\n{LONG_LOOP}{ending}"))
    results = []
    for may_free_run in (True, False):
        runner, output = runner_for(program), bytearray()
        runner.output = lambda data, _, output=output: output.extend(data)
        assert runner.run(may_free_run=may_free_run) is Stop.EXITED
        results.append((runner.session.machine.regs.dx, output))
    assert results[0] == results[1]
    assert results[0][1] == b"a"
