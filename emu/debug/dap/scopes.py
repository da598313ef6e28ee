"""Gives rows to the editor, which asks for them by references that lapse when the program moves."""

import re
from itertools import count, islice

from emu.debug.dap import rows
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.memory_requests import reference_to
from emu.debug.dap.rows import Rows, VariableRow, variable_row
from emu.debug.debugger import Debugger
from emu.debug.expressions import linear_address
from emu.debug.value_formats import expression_text, split_format, value_text
from emu.errors import UserError

_ITEM_NAME = re.compile(r"\[([0-9]{1,9})\]")


class Scopes:
    def __init__(self) -> None:
        self._references: dict[int, tuple[Rows, bool]] = {}  # with whether the rows are an array's
        self._numbers = count(1)

    def forget(self) -> None:
        self._references.clear()

    def scopes(self, debugger: Debugger) -> Json:
        """Answer `scopes`. There is one set of registers, so every frame has the same."""

        def scope(name: str, content: Rows, **hint: str) -> Json:
            return {"name": name, "variablesReference": self._refer(content), "expensive": False, **hint}

        return {
            "scopes": [
                # VS Code unfolds the first again at every stop, so that must be a short one.
                scope("Next instruction", rows.next_instruction(debugger)),
                scope("Variables", rows.variables(debugger)),
                scope("Registers", rows.registers(debugger), presentationHint="registers"),
                scope("Flags", rows.flags(debugger), presentationHint="registers"),
                scope("Stack", rows.stack(debugger)),
            ]
        }

    def variables(self, arguments: Arguments) -> Json:
        content, is_array = self._referred(arguments)
        if arguments.text("filter", "") == ("named" if is_array else "indexed"):
            return {"variables": []}
        page = islice(content(arguments.count("start", 0)), arguments.count("count", 0) or None)
        return {"variables": [self._variable(row) for row in page]}

    def find(self, arguments: Arguments) -> VariableRow:
        name = arguments.text("name")
        content, is_array = self._referred(arguments)
        index = _ITEM_NAME.match(name) if is_array else None
        rows_there = list(islice(content(int(index[1])), 1) if index else content(0))
        alike = [row for row in rows_there if row.name.lower() == name.lower()]
        found = next((row for row in alike if row.name == name), alike[0] if alike else None)
        if not found:
            raise UserError(f"there is no {name} there")
        return found

    def set_variable(self, debugger: Debugger, arguments: Arguments) -> Json:
        row = self.find(arguments)
        if not row.is_editable:
            raise UserError(f"{row.name} cannot be set{' as a whole; set its items' if row.parts else ''}")
        debugger.assign(row.expression, _typed_value(row.value, arguments.text("value")))
        row = self.find(arguments)
        return {"value": row.value, **self.extras(row)}

    def set_expression(self, debugger: Debugger, text: str, typed: str) -> Json:
        shown = expression_text(debugger.course, debugger.evaluate(text))
        change = debugger.assign(text, _typed_value(shown, typed))
        return {"value": value_text(debugger.course, change.subject, change.new, change.size)}

    def extras(self, row: VariableRow) -> Json:
        """Return the fields that go with a value, wherever the protocol has one."""
        fields: Json = {"variablesReference": self._refer(row.parts, row.length > 0) if row.parts else 0}
        if row.length:
            fields["indexedVariables"] = row.length
        if row.address is not None:
            fields["memoryReference"] = reference_to(row.address)
        return fields

    def _variable(self, row: VariableRow) -> Json:
        variable = {"name": row.name, "value": row.value, **self.extras(row)}
        if row.expression:
            variable["evaluateName"] = row.expression
        if not row.is_editable:
            variable["presentationHint"] = {"attributes": ["readOnly"]}
        return variable

    def _refer(self, content: Rows, is_array: bool = False) -> int:
        number = next(self._numbers)
        self._references[number] = content, is_array
        return number

    def _referred(self, arguments: Arguments) -> tuple[Rows, bool]:
        if not (found := self._references.get(arguments.integer("variablesReference"))):
            raise UserError("there is no such `variablesReference`; each lapses when the program moves")
        return found


def _typed_value(shown: str, typed: str) -> str:
    """Return the value that the user means. The editor offers `0x0005 = 5`, and they may change one reading."""
    old_words, new_words = shown.split(), typed.split()
    if len(old_words) == len(new_words) > 1:
        changed = [new for old, new in zip(old_words, new_words, strict=True) if old != new]
        if len(changed) <= 1:
            return (changed or new_words)[0].strip("(),")
    return typed.partition(" = ")[0]


def evaluate(debugger: Debugger, scopes: Scopes, text: str, context: str) -> Json:
    if context == "hover":
        text = text.removesuffix(":")  # an editor takes that for a part of the label
    row = _row(debugger, text, context == "hover")
    return {"result": row.value, **scopes.extras(row)}


def _row(debugger: Debugger, typed: str, is_hover: bool) -> VariableRow:
    style, text = split_format(typed)
    expression = debugger.evaluate(text)
    if variable := debugger.variable_named(expression):
        contents = variable_row(debugger, variable)
        with_address = f"{contents.value}, at address 0x{variable.declaration.label.offset:04X}"
        return contents if is_hover else contents._replace(value=with_address)
    pointer = expression.pointer or expression
    address = linear_address(debugger.machine, pointer) if expression.pointer or expression.segment else None
    return VariableRow(text, expression_text(debugger.course, expression, style), address=address)


def watchable(debugger: Debugger, scopes: Scopes, arguments: Arguments) -> Json:
    """Answer `dataBreakpointInfo`. A data breakpoint's ID is the expression to watch."""
    name = arguments.text("name")
    try:
        text = scopes.find(arguments).expression if arguments.integer("variablesReference", 0) else name
        if debugger.evaluate(text).is_constant:
            raise UserError(f"{name} never changes")
    except UserError as error:
        return {"dataId": None, "description": str(error)}
    return {
        "dataId": text,
        "description": name if name[0] != "[" else text,
        "accessTypes": ["write"],
        "canPersist": True,
    }
