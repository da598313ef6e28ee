"""Checks an assignment's routines during a run: that each keeps its contract, and leaves the shared variables valid.

To break a contract, as by changing a register, is a *breach*. A variable with a value that the assignment forbids is
a *violation*.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from emu.check.contracts import Contract, find_breach
from emu.check.flow.stack import StackFollower
from emu.check.rules import Rules
from emu.check.skips import Skip
from emu.check.tracer import StatefulChecker, Tracer
from emu.check.trail import Instrumented
from emu.findings import Finding
from emu.replay.call_stack import Role, StackItem
from emu.x86.decode import Instruction
from emu.x86.flow import RETURN_SIZES, arguments_popped
from emu.x86.registers import Registers


class _Call(NamedTuple):
    """A call that is under way, with the registers at the routine's first instruction."""

    frame: StackItem
    contract: Contract
    regs: Registers


class ContractChecker(StatefulChecker):
    """Notes the registers when a routine with a contract is entered, and compares them when it returns."""

    unsaved = ("_contracts",)
    in_place = ("open_calls",)

    def __init__(self, tracer: Tracer, follower: StackFollower, rules: Rules) -> None:
        self.open_calls: dict[int, _Call] = {}  # by the slot of the return address
        self._stack, self._inspect = follower.stack, rules.inspect
        self._contracts = {contract.address: contract for contract in rules.contracts}
        self._has_violation = False  # a variable is reported when it goes wrong, and not for as long as it stays so
        super().__init__(tracer)
        follower.leaving.subscribe(self._on_leaving)

    def new_violation(self) -> Finding | None:
        """Return the course's finding about its variables, if they have gone wrong since the last look."""
        violation, had_violation = self._inspect(), self._has_violation
        self._has_violation = bool(violation)
        return None if had_violation else violation

    def instrument(self, traced: Instrumented) -> None:
        if contract := self._contracts.get(traced.address):
            traced.callbacks.insert(0, partial(self._on_entry, contract))  # before the call stack hears of a `push`

    def _on_entry(self, contract: Contract, _: int) -> None:
        self.cpu.fetch_regs()
        frame, previous = self._stack.top, self.trail.previous
        has_jumped = previous and previous.mnemonic not in ("call", "callf", "ret")  # the library calls by a `ret`
        if has_jumped or not (frame and frame.role is Role.CALL and frame.slot == self.regs.stack_top):
            return
        self.open_calls[frame.slot] = _Call(frame, contract, self.regs.copy())
        if violation := self.new_violation():
            self.tracer.found.emit(replace(violation, tick=self.tracer.tick - 1))

    def _on_leaving(self, frame: StackItem, ret: Instruction) -> None:
        call = self.open_calls.pop(frame.slot, None)
        if not call or call.frame is not frame:
            return
        self.cpu.fetch_regs()
        after = self.regs.copy()
        after.sp += RETURN_SIZES[ret.mnemonic] + arguments_popped(ret)
        if finding := self.new_violation() or find_breach(call.contract, call.regs, after):
            self.tracer.found.emit(replace(finding, tick=self.tracer.tick))

    def after_skip(self, skip: Skip) -> None:
        """Forget each call that may have ended unseen, and been made again."""
        for slot, call in list(self.open_calls.items()):
            if call.contract.address in skip.region.addresses:
                del self.open_calls[slot]
