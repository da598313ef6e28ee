"""Tells the checkers what DOS, the BIOS and library routines do. These run in Python, unseen by the tracer's hook."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from emu.check.tracer import Checker, Tracer
from emu.check.trail import TRACKED_REGISTERS, Instrumented, Unseen
from emu.host.library import HostRoutine, library_of
from emu.pc.video import VIDEO_MEMORY
from emu.reference.services import Service, find_service
from emu.x86.decode import Immediate
from emu.x86.flow import branch_target

_NO_INTERRUPT = -1  # the interrupt number of a library routine, which is entered by `call`


def name_of(service: Service) -> str:
    """Return what a finding calls a service: "INT 21h AH=09h", or a library routine's own name."""
    return service.title if service.number == _NO_INTERRUPT else service.name


class HostCalls(Checker):
    """Emits the tracer's events `before_service`, `host_set` and `host_stored`."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer)
        library = library_of(self.machine)
        self._routines: Mapping[int, HostRoutine] = library.routines if library else {}
        self._before = self.regs.copy()  # the registers before the latest `int`
        self._service: Service | None = None  # the one that it asked for
        self._subscription: ExitStack | None = None  # to `after_host_call`, which is slow, and so ends during a skip
        tracer.subscriptions.enter_context(self.cpu.host_wrote.subscribe(self._on_write))
        tracer.subscriptions.callback(self._unsubscribe)

    def instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        if instruction.mnemonic in ("int", "int3"):  # a library routine is entered through an `int3`
            traced.callbacks.append(self._before_interrupt)
        elif instruction.mnemonic == "call":
            routine = self._routines.get(branch_target(instruction) or 0)
            if routine and routine.arguments:
                service = Service(_NO_INTERRUPT, {}, routine.name, routine.arguments, ())  # to be checked like one
                traced.callbacks.append(lambda _: self._before_routine(service))

    def _before_interrupt(self, _: int) -> None:
        self._subscription = self._subscription or self.machine.after_host_call.subscribe(self._after_call)
        self.cpu.fetch_regs()
        self._before, self._service = self.regs.copy(), None
        match self.tracer.instruction.operands:
            case [Immediate(number)] if not self.machine.vectors.hooked(number):
                self._service = find_service(number, self.regs)
        if self._service:
            self.tracer.before_service.emit(self._service)

    def _before_routine(self, service: Service) -> None:
        self.cpu.fetch_regs()
        self.tracer.before_service.emit(service)

    def _unsubscribe(self) -> None:
        if self._subscription:
            self._subscription.close()
            self._subscription = None

    def _after_call(self) -> None:
        """Report which registers the call has set: those that have changed, and those that it declares."""
        tracer, regs, before = self.tracer, self.regs, self._before
        if tracer.is_skipping:
            self._unsubscribe()
            return
        if self.machine.blocked:  # it has changed nothing, and will be made again
            return
        if not (self.trail and tracer.instruction.mnemonic in ("int", "int3")):
            return
        instruction, has_pushed = tracer.instruction, regs.sp < before.sp
        if has_pushed:
            tracer.host_stored.emit(range(regs.stack_top, before.stack_top))
        if has_pushed and instruction.mnemonic == "int":  # it went to the program's own handler
            return
        declared: Iterable[str] | None = None  # unknown for an unlisted service, or when the library calls the program
        if self._service:
            declared = (name for value in self._service.outputs for name in value.place.lower().split(":"))
        elif not has_pushed and (routine := self._routines.get(instruction.address)):
            declared = (*routine.outputs, "flags")
        changed = {*regs.changed_since(before, TRACKED_REGISTERS), *(declared or ())}
        self.trail[-1] = Unseen(instruction, changed, self._service)
        tracer.host_set.emit(changed, declared is None)

    def _on_write(self, span: range) -> None:
        if span.start not in VIDEO_MEMORY:  # where the checkers keep nothing, and the BIOS writes all the time
            self.tracer.host_stored.emit(span)
