"""The tracer: each instruction once, with the registers as they are before it."""

from helpers import program_from

from emu.check.host_calls import HostCalls
from emu.check.tracer import Checker, Tracer
from emu.cpu.live import CX, DS, SP
from emu.pc.machine import Machine, Stop


class Log(Checker):
    def __init__(self, tracer):
        self.seen = []
        super().__init__(tracer)

    def instrument(self, traced):
        traced.callbacks.append(lambda at: self.seen.append((self.tracer.tick, traced.instruction.mnemonic, at)))


def tracing(source):
    machine = Machine(program_from(source))
    tracer = Tracer(machine)
    HostCalls(tracer)
    return machine, tracer, Log(tracer)


def finish(machine):
    while not (outcome := machine.run()):
        pass
    assert outcome is Stop.EXITED


def test_a_step_sees_the_registers_and_the_operand_before_the_instruction():
    machine, tracer, log = tracing("org 100h\nmov cx, 7\nmov bx, 200h\nmov [bx+3], cx\npush cx\npop cx\nret")
    views = []
    Checker(tracer).instrument = lambda one: one.callbacks.append(lambda _: views.append(tracer.words.tolist()))
    finish(machine)
    base = machine.program.psp_segment * 16
    assert log.seen[2:5] == [(2, "mov", base + 0x203), (3, "push", base + 0xFFFC), (4, "pop", base + 0xFFFC)]
    assert [views[4][register] for register in (CX, SP, DS)] == [7, 0xFFFC, base // 16]


def test_code_that_changes_its_own_block_is_traced_once_and_as_it_has_become():
    source = "org 100h\nmov cx, 2\nagain: inc ax\nmov byte [again], 48h\nrcl byte [n], 1\nloop again\nret\nn: db 0"
    machine, _, log = tracing(source)
    finish(machine)
    assert [tick for tick, _, _ in log.seen] == list(range(machine.cpu.ticks))
    assert [name for _, name, _ in log.seen if name in ("inc", "dec")] == ["inc", "dec"]


def test_an_instruction_that_a_breakpoint_stops_before_is_traced_once():
    machine, _, log = tracing("org 100h\nnop\nnop\nhere: nop\nret")
    machine.run(1)
    here = machine.program.source_map.labels["here"].address
    with machine.cpu.on_instructions(lambda _: machine.pause(before=True), range(here, here + 1)):
        assert machine.run() is Stop.PAUSED
    finish(machine)
    assert [tick for tick, _, _ in log.seen] == list(range(machine.cpu.ticks))


def test_the_last_writer_may_be_half_a_register_or_a_service():
    machine, tracer, _ = tracing("org 100h\nmov dx, 1\nmov dl, 2\nmov ah, 30h\nint 21h\nnop\nret")
    machine.run(5)
    lines = {name: tracer.source.map.line_at(tracer.trail.last_writer(name).address) for name in ("dx", "dh", "bx")}
    assert {name: line.number for name, line in lines.items()} == {"dx": 3, "dh": 2, "bx": 5}
    assert tracer.trail.last_writer("si") is None
