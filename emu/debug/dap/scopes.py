"""Answers the requests for variables and expressions.

The editor asks for the rows of a scope or an array by a number, its *reference*. Those lapse when the program moves.
"""

import re
from collections.abc import Callable
from itertools import count, islice

from emu.debug.dap import rows
from emu.debug.dap.arguments import Arguments, Json
from emu.debug.dap.memory_requests import reference_to
from emu.debug.dap.rows import Contents, VariableRow, rows_of, variable_row
from emu.debug.debugger import Debugger
from emu.debug.evaluator import linear_address
from emu.debug.value_formats import expression_text, split_format, value_text
from emu.errors import UserError
from emu.variables import Declaration

_ITEM_NAME = re.compile(r"\[([0-9]{1,9})\]")
_SCOPES: dict[str, Contents] = {
    "Next instruction": rows.next_instruction,  # VS Code unfolds the first again at every stop, so it must be short
    "Variables": rows.variables,
    "Registers": rows.registers,
    "Flags": rows.flags,
    "Stack": rows.stack,
}


class Scopes:
    """Keeps the references that the editor has been given since the last stop."""

    def __init__(self, debugger: Callable[[], Debugger]) -> None:
        self._debugger = debugger
        self._references: dict[int, Contents] = {}
        self._numbers = count(1)

    def forget(self) -> None:
        self._references.clear()

    def scopes(self) -> Json:
        """Answer `scopes`. There is one set of registers, so every frame has the same."""
        scopes = []
        for name, contents in _SCOPES.items():
            hint = {"presentationHint": "registers"} if name in ("Registers", "Flags") else {}
            scopes.append({"name": name, "variablesReference": self._refer(contents), "expensive": False, **hint})
        return {"scopes": scopes}

    def variables(self, arguments: Arguments) -> Json:
        """Answer `variables` with a page of rows. The protocol calls an array's rows indexed, and others named."""
        contents = self._referred(arguments)
        if arguments.text("filter", "") == ("named" if isinstance(contents, Declaration) else "indexed"):
            return {"variables": []}
        found = rows_of(self._debugger(), contents, arguments.count("start", 0))
        return {"variables": [self._variable(row) for row in islice(found, arguments.count("count", 0) or None)]}

    def set_variable(self, arguments: Arguments) -> Json:
        row = self._find(arguments)
        if not row.is_editable:
            raise UserError(f"{row.name} cannot be set{' as a whole; set its items' if row.parts else ''}")
        self._debugger().assign(row.expression, _typed_value(row.value, arguments.text("value")))
        row = self._find(arguments)
        return {"value": row.value, **self._links(row)}

    def set_expression(self, arguments: Arguments) -> Json:
        debugger, text = self._debugger(), arguments.text("expression")
        shown = expression_text(debugger.course, debugger.evaluate(text))
        change = debugger.assign(text, _typed_value(shown, arguments.text("value")))
        return {"value": value_text(debugger.course, change.subject, change.new, change.size)}

    def evaluate(self, typed: str, is_hover: bool) -> Json:
        """Answer `evaluate` for an expression. A variable's name gives its contents."""
        debugger = self._debugger()
        style, text = split_format(typed.removesuffix(":") if is_hover else typed)  # a hover takes in a label's colon
        expression = debugger.evaluate(text)
        if variable := debugger.variable_named(expression):
            row = variable_row(debugger, variable)
            if not is_hover:
                row = row._replace(value=f"{row.value}, at address 0x{variable.declaration.label.offset:04X}")
        else:
            pointer = expression.pointer or expression
            address = linear_address(debugger.machine, pointer) if expression.pointer or expression.segment else None
            row = VariableRow(text, expression_text(debugger.course, expression, style), address=address)
        return {"result": row.value, **self._links(row)}

    def watchable(self, arguments: Arguments) -> Json:
        """Answer `dataBreakpointInfo`. A data breakpoint's ID is the expression to watch."""
        name, debugger = arguments.text("name"), self._debugger()
        try:
            text = self._find(arguments).expression if arguments.integer("variablesReference", 0) else name
            if debugger.evaluate(text).is_constant:
                raise UserError(f"{name} never changes")
        except UserError as error:
            return {"dataId": None, "description": str(error)}
        description = text if name.startswith("[") else name
        return {"dataId": text, "description": description, "accessTypes": ["write"], "canPersist": True}

    def _find(self, arguments: Arguments) -> VariableRow:
        """Return the row that a request gives the reference and the name of."""
        name, contents = arguments.text("name"), self._referred(arguments)
        index = _ITEM_NAME.match(name) if isinstance(contents, Declaration) else None
        found = (row for row in rows_of(self._debugger(), contents, int(index[1]) if index else 0) if row.name == name)
        if not (row := next(found, None)):
            raise UserError(f"there is no {name} there")
        return row

    def _links(self, row: VariableRow) -> Json:
        """Return the fields that lead from a value to its parts and to its memory."""
        fields: Json = {"variablesReference": self._refer(row.parts) if row.parts else 0}
        if isinstance(row.parts, Declaration):
            fields["indexedVariables"] = row.parts.length
        if row.address is not None:
            fields["memoryReference"] = reference_to(row.address)
        return fields

    def _variable(self, row: VariableRow) -> Json:
        variable = {"name": row.name, "value": row.value, **self._links(row)}
        if row.expression:
            variable["evaluateName"] = row.expression
        if not row.is_editable:
            variable["presentationHint"] = {"attributes": ["readOnly"]}
        return variable

    def _refer(self, contents: Contents) -> int:
        number = next(self._numbers)
        self._references[number] = contents
        return number

    def _referred(self, arguments: Arguments) -> Contents:
        if not (found := self._references.get(arguments.integer("variablesReference"))):
            raise UserError("there is no such `variablesReference`; each lapses when the program moves")
        return found


def _typed_value(shown: str, typed: str) -> str:
    """Return the expression that the user means by an edit of a shown value, in which they may change one reading.

    So `0x0005 = 5` that has become `0x0005 = 6` means 6.
    """
    old_words, new_words = shown.split(), typed.split()
    if len(old_words) == len(new_words) > 1:
        changed = [new for old, new in zip(old_words, new_words, strict=True) if old != new]
        if len(changed) <= 1:
            return (changed or new_words)[0].strip("(),")
    return typed.partition(" = ")[0]
