"""What the first pass learns of a MASM source: its names, with their types, and its segments."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from emu.errors import nearest
from emu.syntax.keywords import EMU8086_MACROS, MASM_SYNONYMS, MASM_TYPES, REGISTER_SIZES, RENAMED
from emu.syntax.lexer import Token
from emu.syntax.statement import Operand, Statement
from emu.syntax.symbols import SourceLine, Symbol, SymbolKind, SymbolTable

DGROUP = "DGROUP"  # the group of `.DATA` and `.STACK`
MACRO_LOCAL = "??"  # as in `??3_again`, for a LOCAL name in the third call of a macro
_MOST_COMPARED = 1000  # names, in looking for the one that was meant


class MasmError(Exception):
    """A statement cannot be translated."""

    def __init__(self, message: str, hint: str = "", culprit: Token | Operand | None = None, *fixes: str) -> None:
        """Make the error. Each of `fixes` is a text that could replace the culprit."""
        message = re.sub(rf"{re.escape(MACRO_LOCAL)}\d+_", "", message)  # a LOCAL name is shown as it was typed
        self.message, self.hint, self.culprit, self.fixes = message, hint, culprit, fixes


class LimitError(MasmError):
    """A source has passed one of the limits, so nothing more of it is read."""


@dataclass(eq=False)
class Segment:
    """A segment of the program, with what the linker must know of it."""

    name: str
    combine: str
    alignment: int
    class_name: str
    group: str = ""
    has_code: bool = False
    has_data: bool = False
    needs_start_label: bool = False  # something is measured from its start

    @property
    def frame(self) -> str:
        """The name of what a segment register must hold to reach this segment: its group, or itself."""
        return self.group or self.name

    @property
    def start_label(self) -> str:
        return f"..@0.{self.name}"


@dataclass(eq=False)
class Definition(Symbol):
    """A symbol of a MASM source, with all that its translation needs to know of it."""

    nasm_name: str = ""  # what NASM is given in its place
    segment: Segment | None = None  # where it lies, or the one that it names
    size: int = 0  # of a variable's or field's items, or of a whole structure
    is_far: bool = False  # of a label
    structure: "Definition | None" = None  # the type of a variable or field, if that is one
    declaration: Statement | None = None  # of a variable, field or constant
    number: int | None = None  # a field's offset, or the present value of a name that `=` sets
    members: dict[str, "Definition"] = field(default_factory=dict)  # a structure's fields, by lower-case name


class Step(NamedTuple):
    """One statement for the second pass to translate, with its macros expanded, and where it stands."""

    line: SourceLine
    statement: Statement
    segment: Segment | None
    procedure: Definition | None
    anonymous_labels: int  # how many `@@:` labels stand above it
    defines: Definition | None  # what its label names

    @property
    def directive(self) -> str:
        return directive_of(self.statement)


class Names:
    """Finds the definition of each name in a source, in any letter case.

    MASM 6 keeps a label to its PROC, and the other assemblers do not. Both work here: a label is known everywhere,
    unless several PROCs have one of that name.
    """

    def __init__(self, symbols: SymbolTable) -> None:
        self._symbols = symbols
        self._global: dict[str, Definition] = {}
        self._local: dict[tuple[Definition, str], Definition] = {}
        self._labels_in_procedures: set[Definition] = set()
        self._repeated: set[str] = set()  # the labels that several PROCs have
        self.fields: dict[str, list[Definition]] = {}  # of all the structures

    def __contains__(self, key: str) -> bool:
        return key in self._global

    def get(self, name: str) -> Definition | None:
        return self._global.get(name.lower())

    def define(self, name: str, kind: SymbolKind, line: SourceLine, procedure: Definition | None = None) -> Definition:
        """Define a name, or raise MasmError if it is taken. `procedure` is the PROC that a label stands in, if any."""
        key = name.lower()
        if key in REGISTER_SIZES and kind is not SymbolKind.LABEL and not key.startswith("e"):
            raise MasmError(f"`{name}` is a register, so it cannot be a name", "rename it wherever it is used")
        known = self._global.get(key)
        if known and known.kind is SymbolKind.EXTERN:
            known = None
        if namesake := self._local.get((procedure, key)) if procedure else known:
            place = namesake.line
            hint = "rename one of them" if line.statement.label else "in a macro, name it after LOCAL"
            raise MasmError(f"`{name}` is already defined, at {place.file.name}:{place.number}", hint)
        if known and procedure:
            name = f"{procedure.name}.{name}"
            if known in self._labels_in_procedures:
                self._repeated.add(key)
        definition = self.add_symbol(name, kind, line)
        self._global[key] = known or definition
        if procedure:
            self._local[procedure, key] = definition
            self._labels_in_procedures.add(definition)
        return definition

    def predefine(self, name: str, segment: Segment, line: SourceLine) -> None:
        """Add one of MASM's own names for a segment, such as `@data`."""
        frame = nasm_name(segment.frame)
        self._global[name.lower()] = Definition(name, SymbolKind.SEGMENT, line, None, nasm_name=frame, segment=segment)

    def add_symbol(self, name: str, kind: SymbolKind, line: SourceLine) -> Definition:
        """Put a name into the source's symbol table, without making it one that an expression can use."""
        typed = name.rpartition(".")[2].lower()
        token = next((token for token in line.statement.tokens if token.key == typed), None)
        definition = Definition(nasm_name(name).removesuffix(RENAMED), kind, line, token, nasm_name=nasm_name(name))
        self._symbols.define(definition)
        return definition

    def structure(self, name: str) -> Definition | None:
        """Return the STRUC of that name, if there is one that has fields."""
        found = self.get(name)
        return found if found and found.members else None

    def type_named(self, word: str) -> tuple[int, Definition | None]:
        """Return the size of a type such as `word`, and its STRUC if it is one. The size is 0 if it is no type."""
        structure = self.structure(word)
        return structure.size if structure else MASM_TYPES.get(word, 0), structure

    def find(self, token: Token, procedure: Definition | None) -> Definition:
        """Return what a name stands for inside a PROC, or raise MasmError."""
        if procedure and (procedure, token.key) in self._local:
            return self._local[procedure, token.key]
        if token.key in self._repeated:
            raise MasmError(f"several PROCs have a label `{token.text}`, and this line is in none of them")
        if token.key in self._global:
            return self._global[token.key]
        if token.key in ("data", "code") and f"@{token.key}" in self._global:  # emu8086's names for `.DATA` and `.CODE`
            return self._global[f"@{token.key}"]
        if len(self.fields.get(token.key, ())) == 1:
            return self.fields[token.key][0]
        raise self._undefined(token)

    def _undefined(self, token: Token) -> MasmError:
        """Return the error for a name that nothing defines, with a guess at what was meant."""
        meant = []
        if token.key.endswith("h") and not token.key[:-1].strip("0123456789abcdef"):
            hint, meant = f"a number must start with a digit: write `0{token.text}`", [f"0{token.text}"]
        elif token.key in ("@data", "dgroup"):
            hint = "it is the segment of `.DATA`: with SEGMENT, write that segment's own name"
        elif f"define_{token.key}" in EMU8086_MACROS:
            hint = f"it comes from `include emu8086.inc`, and needs the line `DEFINE_{token.key.upper()}` before END"
        else:
            known = [definition.name for definition in islice(self._global.values(), _MOST_COMPARED)]
            meant = (nearest(token.text, known) or nearest(token.text, REGISTER_SIZES))[:3]
            hint = f"did you mean {' or '.join(f'`{name}`' for name in meant)}?" if meant else ""
        return MasmError(f"`{token.text}` is not defined", hint, token, *meant)


def anonymous_label(number: int) -> str:
    """Return the name that we give to the source's `@@:` label of that number, counted from 1."""
    return f"{MACRO_LOCAL}{number}_anonymous"


def directive_of(statement: Statement) -> str:
    """Return a statement's mnemonic. A directive that has several spellings is given in the usual one."""
    return MASM_SYNONYMS.get(statement.mnemonic, statement.mnemonic)


def nasm_name(name: str) -> str:
    """Return the name that NASM is given for a MASM name. A suffix keeps it from being one of NASM's own words."""
    if name.startswith(MACRO_LOCAL):
        return "..@" + name.removeprefix(MACRO_LOCAL).replace("_", ".", 1) + RENAMED
    return ("?" + name[1:] if name[0] in ".$" else name) + RENAMED
