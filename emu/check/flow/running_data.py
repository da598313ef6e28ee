"""Reports the CPU running a variable. Opcodes written with `db`, and code that the program makes, are left alone."""

from emu.check.tracer import Checker
from emu.check.trail import Instrumented
from emu.findings import Kind
from emu.syntax.statement import Statement
from emu.toolchain.sourcemap import Line
from emu.x86.addresses import linear
from emu.x86.decode import Instruction
from emu.x86.flow import branch_target, call_before, falls_through, is_return

_MOVE_THEM = "Put variables where no code runs into them: after a `ret`, a `jmp` or the exit to DOS."
_ENTRY_POINT = "..start"  # NASM's label for it
_NOP = 0x90
_PATCHED_OPCODES = b"\x9a\xea\xe8\xe9\xcd\xb8"  # calls, jumps, `int` and `mov ax`, whose operand a program fills in


class RunningDataChecker(Checker):
    """Judges each arrival at a line of data from the program's own code."""

    def instrument(self, traced: Instrumented) -> None:
        line = self.source.map.line_at(traced.address)
        if line and line.is_data and not self.machine.in_host_code(traced.address):
            traced.callbacks.append(lambda _: self._on_arrival(line, traced.address))

    def _on_arrival(self, line: Line, address: int) -> None:
        """Judge a line of data that is about to be run. What may be an opcode matters only if a crash follows."""
        previous, declaration = self.trail.previous, self.source.map.statements(line)[0]
        if previous and not self.machine.in_own_code(previous.address):
            return  # it was running data already
        is_padding = declaration.is_padding or self.memory[address] == _NOP
        if is_padding or not (declaration.item_size and declaration.operands):
            return
        labels = [label for label in self.source.map.labels_at(line.address) if label.name != _ENTRY_POINT]
        own = [label for label in labels if declaration.label and label.name.endswith(declaration.label.text)]
        name = (own or labels)[-1].name if labels else ""
        if address == linear(*self.machine.program.entry):
            how, hint = "the program starts at", "Put the variables after the code, or jump over them."
            if any(label.name.lower().endswith(".data") for label in labels):
                hint = "NASM takes `.data` for a label. If the file is for emu8086, pass `--dialect emu8086`."
            is_generated = False
        elif previous:
            how, hint = self._way_in(previous, address, name)
            is_generated = self._is_generated_code(previous, address, line)
        else:
            return
        what = f"the variable {name}" if name else "this data"
        finding = self.finding(Kind.RUNNING_DATA, f"{how} {what}, and the CPU runs it as code", hint)
        if not is_generated and self._is_variable(line, declaration):
            self.tracer.found.emit(finding)
        elif is_generated or name:
            self.tracer.deferred.emit(finding)

    def _is_generated_code(self, previous: Instruction, address: int, line: Line) -> bool:
        """Return whether the program has jumped to a line of data that it has written to."""
        follows_on = previous.end == address or (is_return(previous) and call_before(self.memory, address))
        initial_bytes = self.source.as_loaded(line.address, line.end - line.address)
        return not follows_on and not self.memory.startswith(initial_bytes, line.address)

    def _way_in(self, previous: Instruction, address: int, name: str) -> tuple[str, str]:
        """Return how the CPU came to the variable of that name, and what to do about it."""
        place, line = self.place(previous.address), self.source.map.line_at(previous.address)
        if previous.end == address and falls_through(previous):
            return f"{place} runs on into", _MOVE_THEM
        if is_return(previous) and (call := call_before(self.memory, address)):
            return f"the call at {self.place(call)} returns into", _MOVE_THEM
        if not branch_target(previous):
            return f"{place} leads to", "That address must be an instruction's."
        if line and len(self.source.map.labels_at(address)) > 1 and name not in self.source.map.source_line(line).names:
            return f"{place} goes to a label with no code after it, and so into", _MOVE_THEM
        return f"{place} leads to", "To go to the address that a variable holds, put its name in brackets."

    def _is_variable(self, line: Line, declaration: Statement) -> bool:
        """Return whether a line of data is plainly no opcode.

        Whoever writes out an opcode gives it in hexadecimal or by name, and seldom takes its address.
        """
        labels = self.source.map.labels_at(line.address)
        first = next(iter(declaration.operands[0].tokens), None)
        is_name_or_number = first and (first.is_name or first.radix)
        if not (first and is_name_or_number) or first.value == 0:
            return True
        if first.radix == 10 or declaration.item_size != 1:
            return bool(labels)
        has_operand_set = any(label.name in self.source.references.with_offsets for label in labels)
        is_patched = has_operand_set and self.memory[line.address] in _PATCHED_OPCODES
        return self.source.is_address_taken(line.address) and not is_patched
