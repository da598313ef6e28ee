"""Starts every checker on a tracer."""

from collections.abc import Iterable

from emu.check.bounds.accesses import AccessChecker
from emu.check.bounds.brackets import BracketChecker
from emu.check.bounds.data_layout import DataLayout
from emu.check.bounds.direction import DirectionChecker
from emu.check.bounds.overruns import OverrunChecker
from emu.check.bounds.provenance import Provenance
from emu.check.bounds.screen import ScreenChecker
from emu.check.bounds.segments import SegmentChecker
from emu.check.bounds.service_arguments import ServiceChecker
from emu.check.bounds.tags import Tags
from emu.check.budget import Budget
from emu.check.contract_checker import ContractChecker
from emu.check.digits import DigitChecker
from emu.check.flow.division import DivisionChecker
from emu.check.flow.frames import FrameChecker
from emu.check.flow.loops import LoopChecker
from emu.check.flow.returns import ReturnChecker
from emu.check.flow.running_data import RunningDataChecker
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
        self.tracer = tracer
        HostCalls(tracer)
        RunningDataChecker(tracer)  # before the others, since it explains whatever else is wrong with such "code"
        self.handlers = HandlerChecker(tracer, stack)
        self.stack_follower = follower = StackFollower(tracer, stack)
        ReturnChecker(tracer, follower)
        self.contracts = ContractChecker(tracer, follower, rules)
        DivisionChecker(tracer)
        LoopChecker(tracer)

        layout = DataLayout(tracer.source)
        shadow = Shadow(tracer, layout, sorted(unset), with_reserved=has_fresh_memory)
        self.uninitialised = UninitialisedChecker(tracer, shadow, rules.routine)
        self.frames = FrameChecker(tracer, stack, shadow)
        DigitChecker(tracer, shadow)

        tags = Tags(tracer.source, layout)
        overruns, segments = OverrunChecker(tracer, layout, shadow), SegmentChecker(tracer)
        DirectionChecker(tracer, tags)  # before the overrun that it explains
        accesses = AccessChecker(tracer, tags, overruns, segments)
        ServiceChecker(tracer, tags, overruns, segments, self.uninitialised)
        BracketChecker(tracer, tags)
        Provenance(tracer, tags)  # after those that read the tags, since it changes them
        self.screen = ScreenChecker(tracer)

        self.budget = Budget(tracer, rules.budget)
        HotLoops(tracer, self.budget, accesses)
