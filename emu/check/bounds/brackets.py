"""Reports a variable's address where its contents were meant: `mov al, count` for `mov al, [count]`."""

from emu.check.bounds.data_layout import Block, DataLayout
from emu.check.bounds.labels import Pointer
from emu.check.bounds.provenance import KEYS
from emu.check.tracer import Tracer
from emu.check.trail import Instrumented
from emu.findings import Kind
from emu.syntax.dialects import has_only_emu8086_habits
from emu.x86.decode import Immediate, Instruction, Register

_PAGE = 0x100  # a table that starts on one can be indexed by the low byte of a pointer


class MissingBrackets:
    """Watches the few uses that make no sense for an address: as a byte, in a product, or as a loop's count."""

    def __init__(self, tracer: Tracer, layout: DataLayout, tags: dict[int, Pointer]) -> None:
        self._tracer, self._layout, self._tags = tracer, layout, tags
        tracer.instrumenting_values.subscribe(self._instrument)

    def _instrument(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        match instruction.mnemonic, instruction.operands:
            case "mov" | "add" | "sub" | "cmp", [target, Immediate()] if target.size == 1:
                variable = self._named(instruction)
                if variable and (variable.offset % _PAGE or variable.is_scalar):
                    traced.callbacks.append(lambda _: self._report(variable, "this takes a byte of"))
            case "add", [Register(name, 2), Immediate()] if name in KEYS and self._named(instruction):
                traced.callbacks.append(lambda _: self._check(name, "this sum starts from"))
            case "mul" | "imul" | "div" | "idiv", [Register(name, 2)] if name in KEYS:
                traced.callbacks.append(lambda _: self._check(name, "this computes with"))
            case "loop", _:
                traced.callbacks.append(lambda _: self._check("cx", "this loop counts down from"))

    def _named(self, instruction: Instruction) -> Block | None:
        """Return the variable whose name alone is the instruction's last operand, if there is one."""
        source = self._tracer.source
        statement, line = source.statement_of(instruction), source.map.line_at(instruction.address)
        if not (line and statement and statement.operands):
            return None
        variable = self._layout.named(statement.operands[-1].value, line)
        return variable if variable and variable.declared else None

    def _check(self, register: str, use: str) -> None:
        """Report a register that holds the address of a single number. `use` begins the message."""
        pointer = self._tags.get(KEYS[register])
        is_scalars_address = pointer and pointer.variable.is_scalar and not pointer.loaded_at
        if pointer and is_scalars_address and self._tracer.value_of(register) == pointer.variable.offset:
            self._report(pointer.variable, use)

    def _may_be_emu8086(self) -> bool:
        sources = self._tracer.source.map.parsed
        return has_only_emu8086_habits([line.statement for source in sources for line in source.lines])

    def _report(self, variable: Block, use: str) -> None:
        name = variable.name
        if self._tracer.is_first(Kind.MISSING_BRACKETS, name):
            hint = f"Put it in brackets: `{name}` is the address, and `[{name}]` what is stored there."
            if not self._tracer.source.is_nasm:
                hint = f"Write `{name}` with no `OFFSET` for what is stored there."
            elif self._may_be_emu8086():
                hint += " If the file is for emu8086, which needs no brackets, pass `--dialect emu8086`."
            elif not variable.is_scalar:
                hint = f"Write `[{name}]` for its first byte. The address itself needs a 16-bit register."
            self._tracer.report(Kind.MISSING_BRACKETS, f"{use} the address of `{name}`, and not its contents", hint)
