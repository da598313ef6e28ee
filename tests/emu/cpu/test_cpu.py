"""The CPU and its workarounds, against Unicorn as it comes. test_oracle.py has an independent CPU."""

import subprocess
import sys

import pytest
import unicorn
from cpu_ways import run_in_steps, use_jit, ways
from helpers import TESTS, execute, program_from, runner_for, skeleton, variable
from hypothesis import example, given
from hypothesis import strategies as st
from unicorn import x86_const

from emu.cpu import jit, unicorn_private
from emu.errors import HostError
from emu.findings import Fault, Kind
from emu.pc.machine import Machine, Stop
from emu.x86.addresses import MEMORY_SIZE
from emu.x86.registers import Flag

REGISTERS = ("eax", "ebx", "ecx", "edx", "esi", "edi", "ebp", "esp", "ds", "es", "fs", "ss")
ARITHMETIC_FLAGS = 0x08D5
LONG_LOOP = "mov bp, 20\ndec cx\njnz $-1\ndec bp\njnz $-4\n"  # long enough to earn the JIT


def one_of(words):
    return st.sampled_from(words.split(";"))


word, dword = one_of("ax;bx;dx;bp"), one_of("eax;ebx;edx;ebp")
value = st.integers(0, 0xFFFF)
place = one_of("[cell];[cell + 1];[3000h];[4FFFh];[7000h];[es:5FFEh];[fs:1FFFh]")
operation = one_of("add;adc;sub;sbb;and;or;xor;cmp;mov")
shift, places = one_of("shl;shr;sar;rol;rcl;rcr"), one_of("1;3;cl")
# Each writes at most 10 bytes at `@`.
store = st.one_of(
    st.builds("{} [@], {}".format, operation, word | dword | st.just("al")),
    st.builds("{} {} [@], {}".format, shift, one_of("byte;word;dword"), places),
    st.builds("{} {} [@]".format, one_of("inc;dec;neg;not"), one_of("byte;word;dword")),
    st.builds("set{} [@]".format, one_of("c;z;s;o;l;g;be;pe")),
    st.builds("{} [@], {}".format, one_of("xadd;xchg;cmpxchg;lock add;lock xadd"), word | dword),
    st.builds("{} word [@], {}".format, one_of("bts;btr;btc"), st.integers(0, 15)),
    st.builds("{} [@], {}, 3".format, one_of("shld;shrd"), word),
    st.builds("fild word [cell]\n{} [@]".format, one_of("fistp word;fistp qword;fstp dword;fstp tword;fbstp")),
    one_of("fnstsw [@];mov [@], es;push ax\npop word [@];sti\nadd [@], dx;sti\nrcl word [@], 1"),
    st.builds("push cs\npop es\nmov di, @\nmov cx, 2\n{}".format, one_of("stosw;rep stosb;rep stosw")),
    st.builds("mov di, @\n{} word [di], 1".format, shift),
    st.just("mov di, sp\nmov sp, @ + 2\ncall $+3\nmov sp, di"),
)


@st.composite
def patch(draw):
    """A store into the running block, before or after itself, in bytes where any value is harmless."""
    code, skew = draw(store), draw(st.integers(0, 1))
    if "qword" in code or "tword" in code or "fbstp" in code:
        # Too wide for one operand, so what it patches is put right before it can run.
        mend = "\n".join(f"mov dword [%$slot + {offset}], 90909090h" for offset in (0, 4, 8))
        body = f"{code}\nmov ebx, [%$slot + 4]\n{mend}\n%$slot: times 12 nop".replace("@", "%$slot")
    else:
        parts = ["times %$skew nop\nmov esi, 12345678h\n%$end:", code.replace("@", "%$end - 4")]
        body = "\n".join(draw(st.permutations(parts))) + "\nadc ebp, esi"
    return f"%push\n%define %$skew {skew}\n{body}\n%pop"


instruction = st.one_of(
    st.builds("{} {}, {}".format, operation, word, word | value | place),
    st.builds("{} {}, {}".format, operation, dword, dword | st.integers(0, 0xFFFFFFFF) | place),
    st.builds(str.replace, store.filter(lambda code: "sp" not in code), st.just("@"), one_of("cell;4FFFh;7000h")),
    st.builds("{} {}, {}".format, operation, place, word | dword),
    st.builds("{} {}, {}".format, shift, word | dword, places),
    st.builds("mov cx, {}\nmov di, {}\ncmp ax, bx\nrep stosb".format, st.integers(0, 3), st.integers(0x2000, 0x9000)),
    st.builds(
        "mov cx, {}\nmov si, {}\nmov di, {}\n{}\ncmp ax, bx\nrep {}\ncld".format,
        st.integers(8, 50),
        one_of("100h;3000h;4FF0h"),
        st.integers(0x2FC0, 0x3040),
        one_of("cld;std"),
        one_of("stosb;stosw;stosd;movsb;movsw;cs movsd"),
    ),
    st.just("pushf\npop bp\nand bp, 0C5h"),
    st.builds("j{} $+3\ninc si".format, one_of("c;z;s;l;pe")),
    st.builds("mov ecx, 70003h\nadc ax, cx\n{}\nloop $-3".format, one_of("inc si;sti;cmc;lodsb")),
    one_of("mov cx, 2\nloop $;mov cx, 2\nloop $+3\ninc si;in al, 0F0h;mul bl;pusha\npopa;sahf;lahf;ror dx, cl"),
    st.just("sti\npush ax\npop dx"),
    one_of("call near_routine;push cs\ncall far_routine;push ax\ncall far [pointer];pushf\npush cs\ncall handler"),
    st.just("push dword [pointer + 2]\ncall dword wide_routine"),
    st.just("push cs\npush strict word $+4\nretf"),
    st.builds("lea di, [{}]\nadd di, [pointer + 2]\nmov {}, di".format, st.integers(0, 0x100), one_of("es;fs")),
    one_of("les di, [pointer];lfs di, [pointer];push ss\npop ss;push cs\npop ds"),
    # Stacks beside the end of a page, above the memory that is compared
    st.builds("mov di, cs\nshl di, 4\nneg di\nand di, 0FFFh\nlea sp, [di + {}]".format, st.integers(0xDFFC, 0xE008)),
    patch(),
    patch(),
)
FRAME = """org 100h
mov [pointer + 2], cs
push cs
pop fs
mov byte [laps], 6
again:
{}
dec byte [laps]
jnz near again
{}
finish: int 20h
near_routine: adc ax, bx
ret
far_routine: sbb dx, ax
retf
pops_one: rcl bx, 1
retf 2
wide_routine: o32 retf
handler: inc bp
iret
pointer: dw pops_one, 0, 0
cell: times 12 db 0
laps: db 0"""
programs = st.lists(instruction, min_size=1, max_size=14).map(lambda lines: FRAME.format("\n".join(lines), lines[0]))


def observed(machine):
    base = machine.program.psp_segment * 16
    registers = [getattr(machine.regs, name) for name in REGISTERS]
    return registers, machine.regs.flags & ARITHMETIC_FLAGS, bytes(machine.memory[base : base + 0xB000])


def on_plain_unicorn(program):
    """With the trap flag set, each instruction is a block by itself, and so no store changes its own block."""
    start = Machine(program)
    engine = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_16)
    engine.mem_map(0, len(start.memory))
    engine.mem_write(0, bytes(start.memory))
    engine.hook_add(unicorn.UC_HOOK_INTR, lambda *_: None)
    engine.hook_add(unicorn.UC_HOOK_INSN, lambda *_: 0xFF, aux1=x86_const.UC_X86_INS_IN)

    def register(name):
        return getattr(x86_const, f"UC_X86_REG_{name.upper()}")

    for name in ("cs", *REGISTERS):
        engine.reg_write(register(name), getattr(start.regs, name))
    engine.reg_write(register("eflags"), start.regs.eflags | Flag.TF)
    engine.emu_start(start.regs.pc, program.source_map.labels["finish"].address)
    registers = [engine.reg_read(register(name)) for name in REGISTERS]
    memory = bytes(engine.mem_read(program.psp_segment * 16, 0xB000))
    return registers, engine.reg_read(register("eflags")) & ARITHMETIC_FLAGS, memory


def check_every_way(source, size=2):
    program = program_from(source)
    expected, counts = on_plain_unicorn(program), set()
    for name, run in ways(size).items():
        machine = run(program)
        assert observed(machine) == expected, name
        counts.add(machine.cpu.ticks)

    machine, ticks = Machine(program), []
    machine.cpu.on_instructions(lambda _: ticks.append(machine.cpu.ticks))
    run_in_steps(machine, 10**6)
    assert counts == {len(ticks)}


@given(programs, st.integers(2, 9))
@example("org 100h\ncmp ax, 1\nmov [$+4], al\nmov bl, 9\nadc si, 0\nfinish: int 20h", 2)
@example("org 100h\nmov cx, 2\nmov di, 5000h\ncmp ax, 1\nrep stosb\nadc si, 0\nfinish: int 20h", 9)
def test_every_way_and_hook_agrees_with_plain_unicorn(source, size):
    check_every_way(source, size)


@pytest.mark.parametrize("offset", range(-2, 7))
@pytest.mark.parametrize("call", ["push cs\ncall far_routine", "push dword [pointer + 2]\ncall dword wide_routine"])
def test_a_far_return_may_cross_a_page(call, offset):
    stack = f"mov di, cs\nshl di, 4\nneg di\nand di, 0FFFh\nlea sp, [di + 0E000h + {offset}]"
    program = program_from(FRAME.format(f"{stack}\n{call}", ""))
    machine = Machine(program)
    while not (outcome := machine.run(machine.cpu.ticks + 1)):
        machine.cpu.forget_code()  # which empties the TLB
    assert outcome is Stop.EXITED
    assert observed(machine) == on_plain_unicorn(program)


@pytest.mark.parametrize("skew", [0, 1])
@pytest.mark.parametrize("update", ["inc word [small]", "add dword [small - 2], 5", "shl word [small], 1"])
def test_a_store_may_start_before_its_block_and_end_in_it(update, skew):
    data = f"times {skew} nop\ndw 0\nsmall: db 1"
    check_every_way(f"org 100h\njmp f\n{data}\nf: add al, al\n{update}\nfinish: int 20h")


@pytest.mark.parametrize("value", ["byte 43h", "word 4343h", "dword 43434343h"])  # inc bx
@pytest.mark.parametrize("skew", [-4, -3, -2, -1, 0])
def test_a_store_beside_code_is_aliased_and_one_into_it_is_not(value, skew):
    store = f"mov [first + {skew}], {value}"
    code = "times 4 nop\nfirst: times 8 inc dx\nret"
    source = f"org 100h\ncall first\ninc byte [n]\ncall first\n{store}\ncall first\nfinish: int 20h\nn: db 0\n{code}"
    check_every_way(source)
    machine = Machine(program_from(source))
    use_jit(machine)
    run_in_steps(machine, 3)
    assert not jit.is_available() or machine.cpu.translator.inliner.aliasing.stores_redirected


@pytest.mark.parametrize("is_hot", [False, True])
def test_a_write_hook_hears_of_every_store_that_touches_its_span_and_no_other(is_hot):
    stores = [(0x5000 + skew, size) for skew in range(-9, 12) for size in (1, 2, 4)]
    lines = "\n".join(f"mov [{offset}], {({1: 'al', 2: 'ax', 4: 'eax'})[size]}" for offset, size in stores)
    machine, heard = Machine(program_from(f"org 100h\nmov cx, 3\nl: {lines}\ndec cx\njnz l\nint 20h")), []
    base = machine.regs.ds * 16
    if is_hot:
        use_jit(machine)
    machine.cpu.on_write(range(base + 0x5000, base + 0x5002), lambda at, size, _: heard.append((at - base, size)))
    run_in_steps(machine, 100)
    assert heard == 3 * [(offset, size) for offset, size in stores if 0x5000 - size < offset < 0x5002]


@pytest.mark.parametrize("count", ["mov cl, 0", "mov cx, 32", "xor ecx, ecx", "and cl, 0E0h", "shl cx, 5", "mov cl, 3"])
def test_a_shift_may_have_a_count_that_its_block_makes_zero(count):
    operands = ["al", "ah", "ax", "eax", "cl", "byte [cell]", "word [es:cell]", "dword [cell]"]
    shifts = [
        f"{name} {operand}, cl" for name in ("rol", "ror", "rcl", "rcr", "shl", "shr", "sar") for operand in operands
    ]
    shifts += [f"{name} {pair}, cl" for name in ("shld", "shrd") for pair in ("ax, si", "eax, esi", "[cell], si")]
    body = "\n".join(f"add eax, 12345679h\n{count}\n{shift}\nadc [cell], eax" for shift in shifts)
    check_every_way(f"org 100h\n{body}\nfinish: int 20h\ncell: dd 0")


def test_a_rotate_may_patch_its_block_again_and_again():
    check_every_way(
        "org 100h\nmov cx, 40\nl: rcl word [s + 1], 3\ns: mov bx, 2034h\nadc si, bx\nloop l\nfinish: int 20h"
    )


def test_a_rotate_that_patches_nothing_is_soon_trusted():
    machine, _ = execute("org 100h\nmov cx, 500\nl: stc\nrcl word [n], 1\nloop l\nint 20h\nn: dw 0")
    assert variable(machine, "n") == 0xFFFF
    assert 0 < sum(machine.cpu.translator.restarts.runs_alone.values()) < 20


@pytest.mark.parametrize(
    ("body", "exit_code"),
    [
        ("mov si, 8000h\ncmp cx, si\nfnstsw [s + 1]\ns: mov bx, 1234h\nlahf\nmov al, ah", 135),
        ("clc\nrcl word [s + 1], 3\ns: mov bx, 2034h\nmov al, bl\nadc al, 0", 161),
        ("cmp cx, 1\nsetl [s + 1]\ns: mov al, 7\nadc al, 0", 2),
        ("mov bl, 6\ndb 0F6h, 0CBh, 1\nsetz al", 1),  # test bl, 1
        ("mov bx, 600h\ndb 0F7h, 0CBh, 0, 2\nsetz al", 0),  # test bx, 200h
        ("mov word [80h], 1\nlock neg word [80h]\nsets al\nadd al, [81h]\nsetc al", 1),
        ("mov byte [80h], 1\nlock neg byte [es:80h]\nsets al", 1),
        ("mov al, 3\njmp over\nlock bts bx, ax\nover:", 3),
        ("mov byte [s], 90h\nmov al, 4\ns: db 0F0h, 90h", 4),  # `lock nop`, mended in time
    ],
)
def test_the_exit_code_is_a_real_cpus(body, exit_code):
    runner = runner_for(program_from(f"org 100h\nxor cx, cx\n{LONG_LOOP}{body}\nmov ah, 4Ch\nint 21h"))
    assert runner.run() is Stop.EXITED
    assert runner.session.machine.process.exit_code == exit_code


@pytest.mark.parametrize("steps", [1, 100])
def test_ip_wraps_at_the_end_of_the_segment(steps):
    machine = Machine(program_from("org 100h\nmov word [0FFFEh], 4343h\nxor bx, bx\njmp 0FFFEh"))
    run_in_steps(machine, steps)  # through two `inc bx`, to the PSP's `int 20h`
    assert (machine.regs.bx, machine.cpu.ticks) == (2, 6)


@pytest.mark.parametrize("read", ["rdtsc", "rdtscp"])
def test_the_time_stamp_counts_instructions(read):
    runner = runner_for(program_from(f"org 100h\n{LONG_LOOP}{read}\nint 20h"))
    assert runner.run() is Stop.EXITED
    machine = runner.session.machine
    assert (machine.regs.edx, machine.regs.eax) == (0, machine.cpu.ticks - 1)


@pytest.mark.parametrize(("code", "size"), [("ud2", 2), ("db 0F0h, 0Fh, 0ABh, 0C3h", 4), ("int 6", 0)])
def test_a_handler_sees_every_invalid_opcode(code, size):
    body = f"mov ax, 2506h\nmov dx, handler\nint 21h\n{code}\n{code}\n{code}"
    handler = f"handler: inc word [seen]\nmov bp, sp\nadd word [bp], {size}\niret"
    machine, report = execute(skeleton(body, "seen: dw 0", handler))
    assert (report["status"], variable(machine, "seen")) == ("exited", 3)


def test_no_opcode_aborts_the_host():
    result = subprocess.run([sys.executable, TESTS / "opcode_sweep.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-40:] + result.stderr
    assert len(result.stdout.split()) > 10_000


def test_memory_cannot_be_resized_or_overrun():
    cpu = Machine(program_from("org 100h\nret")).cpu
    with pytest.raises(BufferError):
        cpu.memory[MEMORY_SIZE - 1 :] = b"ab"
    last = MEMORY_SIZE - 1
    for access in (lambda: cpu.write(last, b"ab"), lambda: cpu.set_word(last, 1), lambda: cpu.word(last)):
        with pytest.raises(Fault) as caught:
            access()
        assert caught.value.kind is Kind.BAD_ADDRESS
    assert (len(cpu.memory), cpu.memory[last]) == (MEMORY_SIZE, 0)


@pytest.mark.parametrize("field", ["EIP", "CC_OP", "HFLAGS"])
def test_another_layout_of_unicorn_is_refused(monkeypatch, field):
    name = f"_{field}_AFTER_EAX"
    monkeypatch.setattr(unicorn_private, name, getattr(unicorn_private, name) + 4)
    with pytest.raises(HostError, match=field.lower()):
        Machine(program_from("org 100h\nret"))


@pytest.mark.parametrize("is_hot", [False, True])
def test_a_fault_at_a_port_stops_the_run_at_once(is_hot):
    machine = Machine(program_from("org 100h\nxor bx, bx\nout 0F0h, al\ntimes 5 inc bx\nint 20h"))

    def refuse(*_):
        raise Fault(Kind.BAD_ADDRESS, "refused")

    machine.write_port = refuse
    if is_hot:
        use_jit(machine)
    assert (machine.run().tick, machine.cpu.ticks, machine.regs.bx) == (1, 2, 0)


@pytest.mark.parametrize("is_hot", [False, True])
def test_nothing_runs_after_an_access_beyond_memory(is_hot):
    body = "mov ebx, 200000h\nmov dl, [ebx]\nmov dl, 'a'\nmov ah, 2\nint 21h\nint 20h"
    machine = Machine(program_from(f"org 100h\n{body}"))
    if is_hot:
        use_jit(machine)
    assert machine.run().kind is Kind.BAD_ADDRESS
    assert machine.regs.dl != ord("a")


def test_a_run_full_of_hook_calls_is_short():
    machine = Machine(program_from("org 100h\nl: inc word [5000h]\njmp l"))
    machine.cpu.on_write(range(MEMORY_SIZE), lambda *_: None)
    machine.cpu.run(100_000)
    assert 0 < machine.cpu.ticks <= 4000


@pytest.mark.skipif(not jit.is_available(), reason="there is no JIT")
def test_a_long_run_gets_the_faster_translations():
    runner = runner_for(program_from("org 100h\nmov bp, 20\nl: inc ax\nloop l\ndec bp\njnz l\nint 20h"))
    runner.session.machine.regs.cx = 0
    assert runner.run() is Stop.EXITED
    cpu = runner.session.machine.cpu
    assert cpu.translator.inliner.loops_inlined
    assert cpu.ticks == 2 + 20 * (2 * 0x10000 + 2)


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


@pytest.mark.parametrize(("code", "halts"), [("B0 F4", False), ("90 F4", True)], ids=["mov al, 0F4h", "nop; hlt"])
def test_only_a_hlt_halts_at_the_end_of_the_code_segment(code, halts):
    cpu = Machine(program_from("org 100h\nret")).cpu
    cpu.regs.ip = 0xFFFE
    cpu.write(cpu.regs.pc, bytes.fromhex(code))
    assert (cpu.run(5), cpu.regs.ip) == (halts, 0)
