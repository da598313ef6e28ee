"""Code that stores into itself, or just before itself, runs as on a real CPU or stops with a fault."""

import pytest
from cpu_ways import run_in_steps, use_jit, ways
from helpers import program_from
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.cpu import code_buffer, core, jit
from emu.findings import Fault
from emu.pc.machine import Machine
from emu.replay.history import History
from emu.replay.last_write import last_memory_write, last_register_write

# As the course's libraries do, it copies each step into a buffer, over the remains of the last, and runs it there.
INTERPRETER = """org 100h
%macro step 1+
    db %%end - %%start
    %%start: %1
    ret
    %%end:
%endmacro
lap: mov si, steps
next: pushf
    lodsb
    movzx cx, al
    mov di, buffer
    {copy}
    popf
    call buffer
    pushf
    cmp si, last
    jae done
    popf
    jmp next
done: popf
    dec word [laps]
    jnz lap
    int 20h
routine: adc bx, dx
    ret
pointer: dw routine
laps: dw {laps}
cell: dd 0
buffer equ 800h
steps: {steps}
last:"""
COPIES = ["rep movsb", ".byte: movsb\nloop .byte"]
STEPS = [
    "inc bx",
    "dec bx",
    "adc dx, bx",
    "add dword [cell], 12345678h",
    "add dword [cell], 12345679h",
    "xor bx, [cell]",
    "db 72h, 1, 43h",  # jc over an inc bx
    "call [pointer]",
    "sti",
    "db 16h, 17h",  # push ss, pop ss
    "db 0B1h, 3, 43h, 0E2h, 0FDh",  # a loop
    "db 0B1h, 3, 0F3h, 0AAh",  # a rep stosb past the step
    "db 0FEh, 6, 5, 8, 0B2h, 7",  # it patches its own mov dl, 7
    "rcl word [cell], 1",
    "rol bx, cl",
    "in al, 0F0h",
    "db 0F6h, 0CBh, 1",  # test bl, 1
    "times 20 inc dx",
]


def interpreter(steps, copy=COPIES[1], laps=4):
    return program_from(INTERPRETER.format(copy=copy, laps=laps, steps="\n".join(f"step {step}" for step in steps)))


def state(machine):
    return bytes(machine.regs), hash(bytes(machine.memory)), machine.cpu.ticks


def check_every_way(program):
    """Return one of the finished machines, which must all be alike."""
    machines = {name: run(program) for name, run in ways().items()}
    first = next(iter(machines.values()))
    assert [name for name, machine in machines.items() if state(machine) != state(first)] == []
    return first


@settings(max_examples=8)
@given(st.lists(st.sampled_from(STEPS), min_size=2, max_size=8), st.sampled_from(COPIES))
def test_a_program_may_run_each_step_from_a_buffer(steps, copy):
    check_every_way(interpreter(steps, copy))


def test_a_rep_may_overwrite_itself():
    source = (
        "org 100h\nmov di, here - 1500\nmov cx, 2000\nmov al, 40h\njmp here\ntimes 1500 db 0\nhere: rep stosb\nint 20h"
    )
    assert check_every_way(program_from(source)).regs.cx == 2000 - 1501  # it has become `inc ax` and a last `stosb`


@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize(
    "layout",
    [
        "mov si, v\njmp t\n{v}\nt: mov al, 0\n{update}",
        "jmp t\n{v}\nt: mov al, 0\nmov si, v\n{update}",
        "mov si, v - 2\nmov cx, 2\njmp t\ndw 0\n{v}\nt: mov al, 0\n{update}\nadd si, 2\nloop t",
    ],
)
@pytest.mark.parametrize(
    ("update", "expected"), [("inc word [si]", 0xB011), ("rol word [si], 8\nrol word [si], 8", 0xB010)]
)
def test_an_update_through_a_pointer_may_start_before_the_code_and_end_in_it(layout, update, expected, skew):
    body = layout.format(v=f"times {skew} nop\nv: db 10h", update=update)
    assert check_every_way(program_from(f"org 100h\n{body}\nmov bx, [v]\nint 20h")).regs.bx == expected


@pytest.mark.parametrize(
    "body",
    [
        # The pointer moves on to the byte before the update itself.
        "mov si, 5000h\njmp t\nalign 2\nnop\nv: db 0\nt: inc word [si]\nmov si, v\njmp t",
        # By then, the rotate has long been trusted.
        "mov si, 5000h\nmov cx, 30\nt: rcl byte [si], 1\ns: mov al, 0\nloop t\nmov si, s + 1\njmp t",
    ],
)
def test_a_store_that_cannot_be_run_exactly_is_a_fault(body):
    machine = Machine(program_from(f"org 100h\n{body}"))
    while not (outcome := machine.run(1000)) and machine.cpu.ticks < 1000:
        pass
    assert isinstance(outcome, Fault)
    assert "changes the code that is running" in outcome.message
    assert outcome.address == machine.program.source_map.labels["t"].address


def test_the_past_is_searched_exactly():
    program, answers = interpreter(STEPS[:6], laps=100), []
    for wants_jit in (False, True):
        machine = Machine(program)
        if wants_jit:
            use_jit(machine)
        history, base = History(machine), machine.regs.ds * 16
        history.replay_to(10_000)
        spans = [range(base + offset, base + offset + 1) for offset in (0x800, 0x809, 0x80A)]  # the last is past it
        stores = [last_memory_write(history, span) for span in spans]
        answers.append([*stores, *(last_register_write(history, name, lambda _: None) for name in ("dx", "bp"))])
    assert answers[0] == answers[1]
    assert [answer is None for answer in answers[1]] == [False, False, True, False, True]


@pytest.mark.skipif(not jit.is_available(), reason="there is no JIT")
def test_the_jit_is_put_down_when_translating_outweighs_running():
    source = "org 100h\nmov cx, 9000\nl: inc word [f + 1]\ncall f\nadd bx, ax\nloop l\nint 20h\nf: mov ax, 0\nret"
    machine = Machine(program_from(source))
    use_jit(machine)
    machine.regs.bx = 0
    while not machine.run():
        pass
    assert (machine.regs.bx, machine.cpu.translator.inliner) == (sum(range(9001)) % 0x10000, None)


@pytest.mark.parametrize("padding", range(3))
def test_the_count_is_exact_however_much_code_has_been_translated(padding):
    """Unicorn forgets that it was restarting a store if its buffer fills up just then."""
    stores = "times 8 mov [patched + 1], cl"
    source = f"org 100h\nmov cx, 3000\nl: {stores}\ntimes {padding} nop\npatched: mov al, 0\nloop l\nint 20h"
    machine = run_in_steps(Machine(program_from(source)), 10**6)
    assert machine.cpu.ticks == 2 + 3000 * (10 + padding)


@pytest.mark.parametrize(
    ("module", "name", "limit"), [(code_buffer, "NEARLY_FULL", -1), (core, "_RETRANSLATIONS_PER_RUN", 1)]
)
def test_a_run_that_translating_ends_early_still_runs_an_instruction(monkeypatch, module, name, limit):
    monkeypatch.setattr(module, name, limit)
    cpu = Machine(program_from("org 100h\nnop\nnop\nret")).cpu
    for value in range(1, 10):
        cpu.regs.ip = 0x100
        cpu.write(cpu.regs.pc, bytes([0xB0, value]))  # mov al, value
        cpu.run(1)
        assert (cpu.ticks, cpu.regs.al) == (value, value)
