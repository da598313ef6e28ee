"""Runs guest code on Unicorn, and counts it exactly.

Time is measured in *ticks*: the instructions run so far, where each pass of a `rep` is one. A run stops at the very
tick that was asked for, so any stretch of it can be repeated. Unicorn does the counting; see `InstructionCounter`.
"""

import ctypes
from collections.abc import Callable, Iterable
from typing import Protocol

from unicorn import unicorn_const as uc
from unicorn import x86_const
from unicorn.unicorn_py3.arch.intel import UcIntel
from unicorn.unicorn_py3.unicorn import UcError

from emu.cpu import code_buffer, unicorn_private
from emu.cpu.snapshot import CpuState, empty_chunks, restore_chunks, save_chunks
from emu.cpu.tlb import Tlb
from emu.cpu.tracing import Tracing
from emu.cpu.translator import Translator
from emu.cpu.traps import Traps
from emu.events import Event
from emu.findings import Fault, Kind
from emu.x86.addresses import MEMORY_SIZE, PAGE_SIZE, linear
from emu.x86.decode import HLT
from emu.x86.registers import Flag, Registers

# Clients expect a run to last a few milliseconds, so one ends early after this many of each slow thing.
_RETRANSLATIONS_PER_RUN, _CALLBACKS_PER_RUN, _TRACED_TICKS_PER_RUN = 500, 2000, 5000
_COST_OF_STARTING = 20  # Unicorn takes as long to start as to trace this many instructions
_FPU_REGISTERS = [getattr(x86_const, f"UC_X86_REG_FP{name}") for name in ("SW", "CW", "TAG", *map(str, range(8)))]


def _beyond_memory(hint: str = "") -> Fault:
    return Fault(Kind.BAD_ADDRESS, "bad address: it lies beyond the PC's memory", hint)


class Motherboard(Protocol):
    """What the CPU is plugged into. Any method may raise; `Core.run` then stops and raises that."""

    def interrupt(self, number: int) -> None:
        """Serve an `int`, or an exception with IP at its cause. `regs` is current, and changes to it take effect."""

    def read_port(self, port: int, size: int) -> int: ...

    def write_port(self, port: int, size: int, value: int) -> None: ...

    def first_use(self, page: int, writing: bool) -> bool:
        """Check a page that is about to be used. Return False to be called again at the first write to it."""

    def new_code(self, address: int) -> None:
        """Check code that is about to run for the first time, and raise a Fault to refuse it."""


class Core:
    """One Unicorn engine, with the memory, the registers and the count of ticks. Clients use its subclass, `Cpu`."""

    def __init__(self, board: Motherboard) -> None:
        self.memory = bytearray(MEMORY_SIZE)
        self._regs_bytes = bytearray(ctypes.sizeof(Registers))
        # They are current between runs and during `Motherboard.interrupt`. At other times, call `fetch_regs`.
        self.regs = Registers.from_buffer(self._regs_bytes)
        self.host_wrote: Event[[range]] = Event()  # emitted by `write`
        self.translating: Event[[int]] = Event()  # emitted with each instruction's address, as it is translated
        self.retranslations = 0  # how often a block has been translated again
        self.time_dependences = 0  # see `note_time_dependence`
        self._board = board
        self._ticks_before = 0  # the ticks before Unicorn was last started, since its own count then starts from 0
        self._end = 0  # the tick at which this run must stop
        self._error: BaseException | None = None
        self._callbacks = 0
        self._rerun_tick = 0  # see `uncount_instruction`
        self._last_chunks = empty_chunks(MEMORY_SIZE)

        code_buffer.hide_access_violations()
        engine = self._engine = UcIntel(uc.UC_ARCH_X86, uc.UC_MODE_16)
        engine.ctl_set_tcg_buffer_size(code_buffer.SIZE)
        # While this view lives, Python refuses to resize the memory, and so cannot move it from under Unicorn.
        self._pinned = ctypes.c_char.from_buffer(self.memory)
        engine.mem_map_ptr(0, MEMORY_SIZE, uc.UC_PROT_ALL, ctypes.addressof(self._pinned))
        code_buffer.commit_buffer(code_buffer.SIZE)  # Unicorn has allocated it by now
        private = self._private = unicorn_private.UnicornPrivate(engine, self.memory)
        self._counter = private.counter
        self.words = private.words  # a view of the registers that is current in any hook; see `live.py`
        self.tlb = Tlb(self, private, board.first_use)
        self.divert = self.tlb.divert
        self.translator = Translator(self, engine, private)
        self.forget_code = self.translator.forget_code
        self.tracing = Tracing(private, self.forget_code)
        self.traps = Traps(self, private, board)
        self._clean_context = engine.context_save()
        self.fetch_regs, self._store_regs = private.register_transfers(self.regs)

        engine.ctl_set_tlb_mode(uc.UC_TLB_VIRTUAL)
        engine.hook_add(uc.UC_HOOK_INSN, self._on_in, aux1=x86_const.UC_X86_INS_IN)
        engine.hook_add(uc.UC_HOOK_INSN, self._on_out, aux1=x86_const.UC_X86_INS_OUT)
        private.add_native_hook(uc.UC_HOOK_INTR, unicorn_private.InterruptHook(self._interrupt_hook()))
        private.add_native_hook(uc.UC_HOOK_INSN_INVALID, unicorn_private.InvalidHook(self._on_invalid))

    # Running

    @property
    def ticks(self) -> int:
        """The number of instructions run so far. In a hook that interrupts an instruction, that one is included."""
        return self._ticks_before + self._counter.done

    def run(self, count: int) -> bool:
        """Run at most `count` instructions. Return whether it stopped at a `hlt`.

        Unicorn is stopped and started at each alarm (`Cpu.set_alarm`), as only then can the set of traced code change.
        """
        tracing, tracing_budget = self.tracing, _TRACED_TICKS_PER_RUN
        self._end = self.ticks + count
        tracing.ring_alarm(self._ticks_before)
        while (start := self._ticks_before) < self._end and tracing_budget > 0:
            tracing.prepare(has_other_hooks=bool(self.translator.hooked_code))
            count = min(self._end, tracing.alarm_tick) - start
            traces_all = bool(tracing.hooked) and not tracing.untraced
            reached_limit = self._start_unicorn(min(count, tracing_budget) if traces_all else count)
            tracing.ring_alarm(self._ticks_before)
            if not reached_limit:  # it met a `hlt`, `stop_now`, or the end of the code segment
                has_wrapped = linear(self.regs.cs, self.regs.eip) in self.translator.wraps
                return not has_wrapped and self.memory[linear(self.regs.cs, (self.regs.ip - 1) & 0xFFFF)] == HLT
            cost = _COST_OF_STARTING + (self._ticks_before - start if traces_all else 0)
            tracing_budget -= cost
            tracing.cost += cost
        return False

    def _start_unicorn(self, count: int) -> bool:
        """Have Unicorn run at most `count` instructions. Return whether it was the counter's limit that stopped it."""
        counter, translator = self._counter, self.translator
        translator.before_run()
        self._store_regs()
        try:
            self._engine.emu_start(self.regs.pc, 0, count=count)
        except UcError:
            self.fail(_beyond_memory("A 32-bit register used as an address must hold less than 10000h."))
        self.fetch_regs()
        reached_limit = counter.done > counter.limit  # it has then counted an instruction that it did not run
        ticks = min(counter.done, counter.limit)
        self._ticks_before += ticks
        translator.after_run(ticks)
        counter.done = self._rerun_tick = 0
        if self._error:
            failure, self._error = self._error, None
            raise failure
        return reached_limit

    def _limit_unicorn(self, count: int) -> None:
        """Have Unicorn return after this instruction and at most `count` more. That alone does not end `run`."""
        counter = self._counter
        counter.limit = min(counter.limit, counter.done + count)

    def stop_within(self, count: int) -> None:
        """End the run from a hook: let this instruction finish, and at most `count` more."""
        self._end = min(self._end, self.ticks + count)
        self._limit_unicorn(count)

    def stop_now(self) -> None:
        """End the run from an interrupt, without translating what follows, which after an exit is often data."""
        self.stop_within(0)
        self._engine.emu_stop()

    def stop_before(self) -> None:
        """End the run from a hook on an instruction or an interrupt, and do not count this instruction."""
        self._end = self.ticks - 1
        self._counter.limit = self._counter.done - 1
        self._engine.emu_stop()

    def count_callback(self) -> None:
        """Count a call into Python from a run, and end the run once it has made many."""
        self._callbacks += 1
        if self._callbacks % _CALLBACKS_PER_RUN == 0:
            self.stop_within(0)

    def count_tick(self) -> None:
        """Count as one instruction something that the host did to the CPU between runs."""
        self._ticks_before += 1

    def note_time_dependence(self) -> None:
        """Record that the guest has read a clock or polled for input. The hang detector judges no loop that does."""
        self.time_dependences += 1

    @property
    def interruptible(self) -> bool:
        """Whether a hardware interrupt may be taken before the next instruction."""
        return bool(self.regs.flags & Flag.IF) and not self._private.interrupts_inhibited()

    def forget_exception(self) -> None:
        """Clear Unicorn's record of an exception, or it turns the next one into a double fault (its issue 1883)."""
        fpu = [(register, self._engine.reg_read(register)) for register in _FPU_REGISTERS]
        self._engine.context_restore(self._clean_context)
        self._store_regs()
        for register, value in fpu:
            self._engine.reg_write(register, value)

    # Memory. Going past its end raises a Fault, and changes nothing.

    def word(self, address: int) -> int:
        if address + 2 > MEMORY_SIZE:
            raise _beyond_memory()
        return self.memory[address] | self.memory[address + 1] << 8

    def far_target(self, address: int) -> int:
        """Return where the far pointer at an address leads, such as a vector or an interrupt's return address."""
        return linear(self.word(address + 2), self.word(address))

    def set_word(self, address: int, value: int) -> None:
        if address + 2 > MEMORY_SIZE:
            raise _beyond_memory()
        self.memory[address] = value & 0xFF
        self.memory[address + 1] = value >> 8 & 0xFF

    def write(self, address: int, data: bytes | bytearray) -> None:
        """Write bytes on the host's behalf, and emit `host_wrote`."""
        self.store(address, data)
        if self.host_wrote.observers:
            self.host_wrote.emit(range(address, address + len(data)))

    def store(self, address: int, data: bytes | bytearray) -> None:
        """Write bytes as if the guest had, and discard any translation of the old ones (Unicorn's issue 1148)."""
        end = address + len(data)
        if end > MEMORY_SIZE:
            raise _beyond_memory()
        self.memory[address:end] = data
        for page in range(address & -PAGE_SIZE, end, PAGE_SIZE):
            code = self.tlb.code.get(page)
            if code and address < code.stop and code.start < end:
                self._engine.ctl_remove_cache(max(code.start, address), min(code.stop, end))

    def forget_instruction(self, address: int) -> None:
        """Discard any translation of the instruction at `address`."""
        self._engine.ctl_remove_cache(address, address + 1)

    def save(self) -> CpuState:
        """Return the state of the CPU and the memory, for `restore`."""
        self._last_chunks = save_chunks(self.memory, self._last_chunks)
        return CpuState(self.ticks, self.regs.copy(), self._engine.context_save(), self._last_chunks)

    def restore(self, state: CpuState, changed: Iterable[range] | None = None) -> None:
        """Go back to a saved state. If `changed` is given, the memory must differ from it only in those spans."""
        memory = self.memory
        code = [(span.start, memory[span.start : span.stop]) for span in self.tlb.code.values()]
        restore_chunks(memory, state.chunks, changed)
        for start, old in code:
            if not memory.startswith(old, start):
                self._engine.ctl_remove_cache(start, start + len(old))
        self._last_chunks = state.chunks
        self._engine.context_restore(state.context)
        self.regs.load(state.regs)
        self._ticks_before = state.ticks

    # Unicorn's callbacks

    def fail(self, error: BaseException) -> None:
        """Stop the run from a hook on an instruction, and have `run` raise this error."""
        self.fetch_regs()
        self._fail(error, self.regs.pc, self.ticks - 1)

    def _fail(self, error: BaseException, address: int, tick: int) -> None:
        """Stop the run from a callback, and keep the error for `run` to raise. Unicorn cannot pass one through."""
        if isinstance(error, Fault):
            error.address, error.tick = error.address or address, tick
        self._error = self._error or error
        self._engine.emu_stop()

    def mend_flags(self) -> None:
        """Put the flags right after Unicorn has called back from the middle of an instruction."""
        if not self.translator.is_inlined(self._private.live_pc):
            self._private.mend_flags()

    def _interrupt_hook(self) -> Callable[[int, int], None]:
        """Return the hook that passes each `int` or exception to the motherboard. A closure is faster than a method."""
        fetch_regs, regs_bytes, serve = self.fetch_regs, self._regs_bytes, self._board.interrupt

        def on_interrupt(_: int, number: int) -> None:
            fetch_regs()
            before = regs_bytes.copy()
            try:
                serve(number)
            except BaseException as error:
                self._fail(error, self.regs.pc, self.ticks - 1)
            if regs_bytes != before:  # most services change none, and storing them is a fifth of such a call
                self._store_regs()

        return on_interrupt

    def _on_invalid(self, _: int, __: int) -> bool:
        """Serve an invalid instruction, which is usually a `ud2` of our own. See `traps.py`."""
        self.fetch_regs()
        address = self.regs.pc
        try:
            self.traps.serve()
        except BaseException as error:
            self._fail(error, address, self.ticks - 1)
        self._store_regs()
        return True

    def uncount_instruction(self, address: int) -> None:
        """Take the current instruction off the count, as it will begin again. Hooks must not report it twice."""
        self._rerun_tick = self.ticks
        self._counter.done -= 1
        if self.translator.profile_counters:
            self.translator.profile_counters.undo_count()
        if self.tracing.is_traced(address):
            for follower in self.tracing.hooked:
                follower.on_repeat(address)

    def _on_in(self, _: object, port: int, size: int, __: object) -> int:
        return self._call_or_fail(self._board.read_port, port, size) or 0

    def _on_out(self, _: object, port: int, size: int, value: int, __: object) -> None:
        self._call_or_fail(self._board.write_port, port, size, value)

    def _call_or_fail(self, callback: Callable[..., int | None], *arguments: int) -> int | None:
        """Call back from the middle of an instruction, and stop the run if that raises a Fault."""
        try:
            return callback(*arguments)
        except Fault as error:
            self.fail(error)
            self.stop_within(0)  # code from the JIT ignores `emu_stop`, and looks only at the count
            return None

    # For the translator

    def on_new_block(self, address: int) -> bool:
        """Ask the motherboard about code that is about to run for the first time, and return whether it may."""
        self.fetch_regs()
        try:
            self._board.new_code(address)
        except Fault as fault:
            self.fail_before_block(fault, address)
            return False
        return True

    def fail_before_block(self, fault: Fault, address: int) -> None:
        """Have `run` raise the fault in place of the block that was just translated, unless the run ends first."""
        if self._counter.done < self._counter.limit:
            self._counter.limit = self._counter.done
            self._fail(fault, address, self.ticks)

    def on_retranslation(self) -> None:
        """Count a block that was translated again. A run that does so often is slow, and so is ended early."""
        self.retranslations += 1
        if self.retranslations % _RETRANSLATIONS_PER_RUN == 0:
            self.stop_within(1)  # this block may be the run's first, and a run must make progress
