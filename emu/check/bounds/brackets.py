"""Reports a variable's address where its contents were meant, as in `mov al, count`.

It also has the message for the opposite slip, as in `mov dx, [message]`, which other checkers find.
"""

from emu.check.bounds.data_layout import Block
from emu.check.bounds.tags import Tags
from emu.check.tracer import Checker, Tracer
from emu.check.trail import Instrumented
from emu.findings import Kind
from emu.syntax.dialects import has_only_emu8086_habits
from emu.x86.decode import Immediate, Instruction, Register

_PAGE = 0x100  # a table that starts on one can be indexed by the low byte of a pointer


class BracketChecker(Checker):
    """Watches the few uses that make no sense for an address: as a byte, in a product, or as a loop's count."""

    def __init__(self, tracer: Tracer, tags: Tags) -> None:
        super().__init__(tracer)
        self._tags = tags

    def instrument_values(self, traced: Instrumented) -> None:
        instruction = traced.instruction
        match instruction.mnemonic, instruction.operands:
            case "mov" | "add" | "sub" | "cmp", [target, Immediate()] if target.size == 1:
                variable = self._named(instruction)
                if variable and variable.offset % _PAGE:
                    traced.callbacks.append(lambda _: self._report(variable, "this takes a byte of"))
            case "add", [Register(name, 2), Immediate()] if self._named(instruction):
                traced.callbacks.append(lambda _: self._check(name, "this sum starts from"))
            case "mul" | "imul" | "div" | "idiv", [Register(name, 2)]:
                traced.callbacks.append(lambda _: self._check(name, "this computes with"))
            case "loop", _:
                traced.callbacks.append(lambda _: self._check("cx", "this loop counts down from"))

    def _named(self, instruction: Instruction) -> Block | None:
        """Return the variable whose name alone is the instruction's last operand, if there is one."""
        statement, line = self.source.statement_of(instruction), self.source.map.line_at(instruction.address)
        if not (line and statement and statement.operands):
            return None
        variable = self._tags.layout.named(statement.operands[-1].value, line)
        return variable if variable and variable.declared else None

    def _check(self, register: str, use: str) -> None:
        """Report a register that holds the address of a single number. `use` begins the message."""
        tag = self._tags.of(register)
        if not tag or tag.loaded_at:
            return
        if tag.variable.is_scalar and self.tracer.value_of(register) == tag.variable.offset:
            self._report(tag.variable, use)

    def _may_be_emu8086(self) -> bool:
        sources = self.source.map.parsed
        return has_only_emu8086_habits([line.statement for source in sources for line in source.lines])

    def _report(self, variable: Block, use: str) -> None:
        name = variable.name
        if self.tracer.first_time(Kind.MISSING_BRACKETS, name):
            hint = f"Put it in brackets: `{name}` is the address, and `[{name}]` what is stored there."
            if not self.source.is_nasm:
                hint = f"Write `{name}` with no `OFFSET` for what is stored there."
            elif self._may_be_emu8086():
                hint += " If the file is for emu8086, which needs no brackets, pass `--dialect emu8086`."
            self.report(Kind.MISSING_BRACKETS, f"{use} the address of `{name}`, and not its contents", hint)


def report_contents_as_address(
    checker: Checker, register: str, name: str, loaded_at: int, is_root_cause: bool = False
) -> None:
    """Report a register that was loaded with `[name]`, and is now used as an address."""
    load = checker.source.map.place(loaded_at)
    wording = f"{register.upper()} holds the contents of `{name}`, loaded at {load}, and not its address"
    hint = f"Leave out the brackets: `{name}` is the address, and `[{name}]` what is stored there."
    if not checker.source.is_nasm:
        hint = f"Write `OFFSET {name}` for the address: `{name}` alone is what is stored there."
    checker.report(Kind.NOT_AN_ADDRESS, wording, hint, is_root_cause=is_root_cause)
