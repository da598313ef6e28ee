"""Starts every checker on a tracer."""

from collections.abc import Iterable

from emu.check.bounds.accesses import Accesses
from emu.check.bounds.brackets import MissingBrackets
from emu.check.bounds.data_layout import DataLayout
from emu.check.bounds.direction import Directions
from emu.check.bounds.labels import Labels, Pointer
from emu.check.bounds.overruns import Overruns
from emu.check.bounds.provenance import Provenance
from emu.check.bounds.screen import ScreenStores
from emu.check.bounds.service_arguments import ServiceArguments
from emu.check.budget import Budget
from emu.check.contract_checker import ContractChecker
from emu.check.digits import Digits
from emu.check.flow.division import LeftoverChecker
from emu.check.flow.frames import FrameChecker
from emu.check.flow.loops import LoopCounts
from emu.check.flow.returns import ReturnChecker
from emu.check.flow.running_data import RunningData
from emu.check.flow.stack import StackFollower
from emu.check.handlers import HandlerChecker
from emu.check.host_calls import HostCalls
from emu.check.hot_loops import HotLoops
from emu.check.rules import Rules
from emu.check.tracer import Tracer
from emu.check.uninitialised.checker import UninitialisedChecker
from emu.check.uninitialised.shadow import Shadow
from emu.replay.call_stack import CallStack


class Checkers:
    """All the checkers of one run. Each hears of an instruction in the order in which they are made here."""

    def __init__(
        self, tracer: Tracer, stack: CallStack, rules: Rules, unset: Iterable[str], has_fresh_memory: bool
    ) -> None:
        """Start them. The registers and flags in `unset` hold nothing yet. With `has_fresh_memory`, nor does `resb`."""
        self.tracer, self.stack = tracer, stack
        HostCalls(tracer)
        RunningData(tracer)  # before the others, since it explains whatever else is wrong with such "code"
        self.handlers = HandlerChecker(tracer, stack)
        follower = StackFollower(tracer, stack)
        ReturnChecker(tracer, follower)
        self.contracts = ContractChecker(tracer, follower, rules)
        LeftoverChecker(tracer)
        LoopCounts(tracer)

        layout = DataLayout(tracer.source)
        shadow = Shadow(tracer, layout, sorted(unset), with_reserved=has_fresh_memory)
        self.uninitialised = UninitialisedChecker(tracer, shadow, rules.routine)
        self.frames = FrameChecker(tracer, stack, self.uninitialised)
        Digits(tracer, shadow)

        labels, tags = Labels(tracer.source, layout), dict[int, Pointer]()
        overruns = Overruns(tracer, layout, self.uninitialised)
        Directions(tracer, layout, tags)  # before the overrun that it explains
        accesses = Accesses(tracer, layout, labels, tags, overruns)
        ServiceArguments(tracer, layout, tags, overruns, self.uninitialised)
        MissingBrackets(tracer, layout, tags)
        Provenance(tracer, labels, tags)  # after those that read the tags, since it changes them
        self.screen = ScreenStores(tracer)

        self.budget = Budget(tracer, rules.budget)
        HotLoops(tracer, self.budget, accesses.horizon)
