"""What holds for every device: checkpoints, and declared services."""

from array import array
from collections import Counter, deque
from copy import deepcopy
from datetime import datetime
from enum import Enum
from pathlib import Path

from helpers import execute, program_from, skeleton

from emu.check.tracer import Checker
from emu.host.library import HostRoutine, Library, call
from emu.pc.device import Device, reads, service
from emu.pc.machine import Machine
from emu.pc.video.canvas import Canvas

VALUES = (int, float, str, bytes, range, type(None), frozenset, datetime, Path, Enum, Device, Canvas)
CONTAINERS = (dict, list, set, deque, bytearray, array)


def mutable_parts(value):
    """Every container in a value, at any depth. Anything else must be known to be immutable."""
    if isinstance(value, CONTAINERS):
        yield value
    if isinstance(value, (*CONTAINERS, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from mutable_parts(item)
    else:
        assert isinstance(value, (*VALUES, Enum)) or callable(value), value


def saved_attributes(device):
    return {name: value for name, value in vars(device).items() if name not in device.unsaved}


def test_no_device_shares_anything_mutable_with_its_checkpoint():
    body = "xor ax, ax\nint 33h\nmov ax, 7\nint 33h\nmov ah, 86h\nmov cx, 9\nint 15h\ncall kbdine"
    machine, _ = execute(skeleton(body), "<click:1,1>a")
    checked = 0
    for device, state in machine.save().devices.items():
        if type(device).__module__.startswith("emu.") and not isinstance(device, Checker):  # see test_tracer.py
            assert state["shared"] | state["flat"] | state["nested"] == saved_attributes(device)
            for _ in ("as saved", "as restored"):
                live = {id(part) for part in mutable_parts(saved_attributes(device))}
                assert not live & {id(part) for part in mutable_parts(state)}, device
                device.restore(state)
            checked += 1
    assert checked >= 15


class Hoarder(Device):
    unsaved = ("log",)

    def __init__(self, machine):
        super().__init__(machine)
        self.log = []
        self.things = [{1}, bytearray(b"a"), array("H", [1]), deque([[1]]), Counter("a"), {"a": ([1], {2: {3}})}]


def test_a_checkpoint_covers_containers_of_every_kind_and_depth():
    machine = Machine(program_from("org 100h\nret"))
    device = machine.plug(Hoarder(machine))
    before, snapshot = deepcopy(device.things), machine.save()
    for _ in range(2):
        for part in list(mutable_parts(device.things)):
            if isinstance(part, array):
                part.pop()
            else:
                part.clear()
        device.log.append("kept")
        device.latecomer = 1
        machine.restore(snapshot)
        assert device.things == before
        assert not hasattr(device, "latecomer")
    assert device.log == ["kept", "kept"]
    assert device.memory is machine.memory


class Parent(Device):
    @service(0x50, 1)
    def inherited(self):
        self.regs.bx = 1

    @service(0x50, 2)
    def overridden(self):
        self.regs.cx = 1

    @reads(0x99)
    def port(self, _):
        return 1


class Child(Parent):
    def overridden(self):
        self.regs.cx = 2

    @reads(0x99)
    def another_for_the_port(self, _):
        return 2


def test_a_subclass_keeps_its_parents_services_and_may_replace_them():
    machine = Machine(program_from("org 100h\nmov ah, 1\nint 50h\ninc ah\nint 50h\nin al, 99h\nret"))
    machine.plug(Child(machine))
    machine.run()
    assert (machine.regs.bx, machine.regs.cx, machine.regs.al) == (1, 2, 2)


def test_callbacks_that_never_return_leave_no_frames_behind():
    machine = Machine(program_from(skeleton("again: mov sp, stacktop\ncall dspout")))
    labels = machine.program.source_map.labels
    library = machine.plug(Library(machine, None, {"again": labels["again"].offset}))
    library.serve(labels["dspout"].address, HostRoutine("dspout", lambda _: (call("again"),)))
    machine.run()
    assert library.calls["dspout"] > 100
    assert len(list(library.frames())) == 1
