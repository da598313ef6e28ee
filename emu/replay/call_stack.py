"""The shadow call stack: a record of what each item on the program's stack is, and which instruction put it there.

The machine tells it of every interrupt. `check/flow/stack.py` tells it of each push, pop, call and return that the
checks trace. They do not trace hot code, so the record may have gaps, and may hold items that are gone. `resync` drops
those items, and `unwinder.py` looks for the calls in the gaps.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from emu.pc.device import Device
from emu.pc.machine import Machine
from emu.toolchain.program import COM_STACK
from emu.x86.addresses import SEGMENT_SIZE, linear
from emu.x86.decode import INT
from emu.x86.flow import RETURN_SIZES
from emu.x86.registers import Registers

INTERRUPT_FRAME = RETURN_SIZES["iret"]  # bytes: IP, CS and the flags


class Role(Enum):
    """What put an item on the stack."""

    PUSH = auto()
    LOCALS = auto()  # `sub sp` or `enter`
    CALL = auto()
    INTERRUPT = auto()


class StackItem(NamedTuple):
    """What one instruction put on the stack. That of a call or an interrupt is called a *frame*.

    Items make a linked list and never change, so a checkpoint shares them and copies nothing.
    """

    slot: int  # its linear address
    size: int
    role: Role
    pushed_by: int | None  # an instruction's address; None if the host or the hardware pushed it, or if unknown
    below: "StackItem | None" = None  # the item that was pushed before it
    value: int | None = None  # the word at `slot`, where it is known
    register: str = ""  # the one that was pushed
    returns_to: int | None = None  # only a frame has this
    # If a call came straight after this push, and has returned without removing it: that `call`'s and `ret`'s addresses
    left_by: tuple[int, int] | None = None
    # Only an interrupt has these: its number, and the registers as its handler found them
    vector: int | None = None
    regs: Registers | None = None

    @property
    def end(self) -> int:
        return self.slot + self.size

    @property
    def handler(self) -> int | None:
        """The address that an interrupt led to."""
        return self.regs.pc if self.regs else None

    @property
    def is_outermost(self) -> bool:
        """Whether it is the return address that the program started with, which leads back to DOS or to the grader."""
        return self.role is Role.CALL and not (self.pushed_by or self.below)

    def and_below(self) -> Iterator["StackItem"]:
        """Yield this item, and then each that was pushed before it."""
        item: StackItem | None = self
        while item:
            yield item
            item = item.below


class Removal(NamedTuple):
    """A frame that was taken off the stack by something other than its own return, such as one `pop` too many."""

    frame: StackItem
    by: int  # the address of the instruction that did so


class CallStack(Device):
    """The record of one machine's stack. It is a device, so that it goes back in time with the machine."""

    unsaved = ("_subscription",)

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.top: StackItem | None = None
        self.removal: Removal | None = None  # kept until a return shows whether it was a mistake
        self.is_complete = self.regs.pc == linear(*machine.program.entry)  # whether no call under way is missing
        # The frames of interrupts, by slot. They outlast their place in the list, since a scheduler switches stacks.
        self.interrupts: dict[int, StackItem] = {}
        program = machine.program
        if program.stack == (program.psp_segment, COM_STACK) and self.regs.ss == program.psp_segment:
            psp = linear(program.psp_segment)  # DOS leaves a 0 on a .com's stack, which leads to an `int 20h`
            self.top = StackItem(psp + COM_STACK, 2, Role.CALL, None, value=0, returns_to=psp)
            self.resync()
        self._subscription = machine.handler_entered.subscribe(self._on_interrupt)
        machine.plug(self)

    def close(self) -> None:
        """Stop recording, and leave the machine."""
        self._subscription.close()
        del self.machine.devices[self]

    def items(self) -> Iterator[StackItem]:
        """Yield the recorded items, the latest first."""
        return self.top.and_below() if self.top else iter(())

    def innermost_frame(self) -> StackItem | None:
        """Return the latest recorded call or interrupt."""
        return next((item for item in self.items() if item.returns_to is not None), None)

    def release(self, limit: int, by: int | None = None) -> None:
        """Drop what lies at lower addresses than `limit`, where SP is moving to.

        `by` is the program's instruction that moves it. If that drops a frame, this is noted as a removal.
        """
        top = self.top
        while top and top.slot < limit:
            if top.returns_to is None and top.end > limit:
                top = top._replace(slot=limit, size=top.end - limit, value=None)
                break
            if top.returns_to is not None and by is not None:
                self._note_removal(top, by)
            top = top.below
        self.top = top

    def _note_removal(self, frame: StackItem, by: int) -> None:
        """Keep the removal that explains most: that of the way back to DOS if it came first, or else the latest."""
        earlier = self.removal
        if not earlier or not (earlier.frame.is_outermost or frame.is_outermost or earlier.by == by):
            self.removal = Removal(frame, by)

    def forget(self) -> None:
        """Empty the record, after a change that it cannot follow."""
        self.top, self.removal, self.is_complete = None, None, False

    # The rest need `regs` to be current

    def _on_interrupt(self, vector: int) -> None:
        """Record the frame that has just been pushed for a handler."""
        slot = self.regs.stack_top
        returns_to, int_code = self.cpu.far_target(slot), bytes([INT, vector])
        int_address = returns_to - len(int_code)
        pushed_by = int_address if self.memory.startswith(int_code, int_address) else None
        below = self.surviving_top(slot + INTERRUPT_FRAME)
        frame = StackItem(slot, INTERRUPT_FRAME, Role.INTERRUPT, pushed_by, below, returns_to=returns_to)
        self.top = self.interrupts[slot] = frame._replace(vector=vector, regs=self.regs.copy())

    def resync(self) -> None:
        """Catch up after untraced code: drop the items that are gone, and fill the gap with an unknown one."""
        slot = self.regs.stack_top
        self.interrupts = {at: frame for at, frame in self.interrupts.items() if at >= slot}
        top = self.surviving_top(slot)
        if top is self.top and top and top.slot == slot:
            return
        self.top = StackItem(slot, top.slot - slot, Role.PUSH, None, top) if top and slot < top.slot else top
        self.removal = None
        if slot != (top.slot if top else linear(*self.machine.program.stack)):
            self.is_complete = False

    def surviving_top(self, stack_top: int) -> StackItem | None:
        """Return the latest item that is still on the stack, which now starts at the address `stack_top`.

        An item is gone if SP has passed it or its value has changed, and then so is all that was pushed after it.
        """
        stack = range(stack_top, linear(self.regs.ss, SEGMENT_SIZE))
        survivor = self.top
        for item in self.items():
            if item.slot not in stack or not self.is_unchanged(item):
                survivor = item.below
            elif item.returns_to is not None:
                break  # this routine has not returned, so its callers' items are safe
        return survivor

    def is_unchanged(self, item: StackItem) -> bool:
        """Return whether the stack still holds what the item put there, as far as that is known."""
        if item.role is Role.INTERRUPT:
            return self.cpu.far_target(item.slot) == item.returns_to
        return item.value is None or self.cpu.word(item.slot) == item.value

    def start_in_routine(self) -> None:
        """Start the record with the grader's call. The machine must be at the first instruction of the routine."""
        machine, slot = self.machine, self.regs.stack_top
        near, far = linear(self.regs.cs, self.cpu.word(slot)), self.cpu.far_target(slot)
        self.forget()
        if far != near and far in machine.traps:  # a far call returns to a trap of its own
            self.top = StackItem(slot, 4, Role.CALL, None, returns_to=far)
        elif machine.in_host_code(near):
            self.top = StackItem(slot, 2, Role.CALL, None, returns_to=near)
