"""The first pass over a MASM source. It follows segments, PROCs and structures, and learns every name's type."""

from emu.syntax import keywords
from emu.syntax.lexer import Dialect, Token
from emu.syntax.masm.data import DataTranslator
from emu.syntax.masm.macros import Preprocessor
from emu.syntax.masm.names import DGROUP, Definition, MasmError, Names, Segment, Step, anonymous_label, directive_of
from emu.syntax.statement import Statement, parse_masm, parse_statement
from emu.syntax.symbols import SourceLine, SymbolKind, SymbolTable

_LONGEST_LABELS = 500  # characters
_MODELS = ("tiny", "small", "compact", "medium", "large", "huge")
_FAR_CODE_MODELS = ("medium", "large", "huge")
_ALIGNMENTS = {"byte": 1, "word": 2, "dword": 4, "para": 16, "page": 256}
_COMBINES = ("public", "stack", "common", "private")
_SIMPLE_SEGMENTS = {  # what each directive's segment is made from
    ".code": ("_TEXT", "public", 2, "CODE", ""),
    ".data": ("_DATA", "public", 2, "DATA", DGROUP),
    ".const": ("CONST", "public", 2, "CONST", DGROUP),
    ".data?": ("_BSS", "public", 2, "BSS", DGROUP),
    ".stack": ("STACK", "stack", 16, "STACK", DGROUP),
    ".fardata": ("FAR_DATA", "private", 16, "FAR_DATA", ""),
    ".fardata?": ("FAR_BSS", "private", 16, "FAR_BSS", ""),
}


class Declarations:
    """The first pass. It takes a source's lines in order, defines their names, and gathers `steps` for the second."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.names = Names(symbols)
        self.data = DataTranslator(self.names)
        self.evaluator = self.data.evaluator
        self.preprocessor = Preprocessor(self.evaluator.constant, self.names.__contains__)
        self.steps: list[Step] = []
        self.segments: dict[str, Segment] = {}  # by lower-case name, in the order of their first use
        self.model = ""
        self.has_ended = False
        self._open_segments: list[Segment] = []
        self._groups: dict[str, str] = {}  # by a member's lower-case name
        self._last_segment: Segment | None = None
        self._procedures: list[Definition] = []
        self._structure: Definition | None = None
        self._anonymous_labels = 0

    @property
    def _segment(self) -> Segment | None:
        return self._open_segments[-1] if self._open_segments else None

    @property
    def _procedure(self) -> Definition | None:
        return self._procedures[-1] if self._procedures else None

    def read(self, line: SourceLine, statement: Statement) -> None:
        """Expand a line's macros, and define the names in each statement that results."""
        for plain in self.preprocessor.expand(statement):
            self._declare(line, plain)
        line.scope = self._procedure.name if self._procedure else ""

    def finish(self) -> None:
        """Put each segment in its group. GROUP may stand above the segments that it names."""
        for key, segment in self.segments.items():
            segment.group = self._groups.get(key, segment.group)

    def _declare(self, line: SourceLine, statement: Statement) -> None:
        """Define a statement's labels, of which it may have several, and then whatever the rest of it declares."""
        while statement.label and statement.has_colon and statement.mnemonic not in ("proc", "endp", "equ"):
            self._add_step(line, parse_masm(f"{statement.label.text}:"), self._declare_label(line, statement.label))
            statement = _without_label(statement)
        if statement.tokens and self._structure:
            self._declare_field(self._structure, line, self._as_declaration(statement))
        elif statement.tokens:
            self._declare_operation(line, self._as_declaration(statement))

    def _declare_operation(self, line: SourceLine, statement: Statement) -> None:
        directive, label, defined = directive_of(statement), statement.label, None
        if self.data.type_of(statement)[0] or directive == "label":
            self._place().has_data = True
            defined = self._declare_variable(line, label, statement) if label else None
        elif directive in ("equ", "=", "textequ") and label:
            if not (defined := self._declare_constant(line, label, statement)):
                return
        elif directive in keywords.MASM_INSTRUCTIONS or directive in (".startup", ".exit"):
            self._place().has_code = True
            if directive == ".startup":
                self._simple_segment(line, ".stack")
        elif directive == "proc":
            defined = self._declare_procedure(line, statement)
        elif directive == "struc":
            defined = self._structure = self.names.define(_subject(statement).text, SymbolKind.STRUCTURE, line)
        else:
            self._follow_directive(line, directive, statement)
        self._add_step(line, statement, defined)

    def _as_declaration(self, statement: Statement) -> Statement:
        """Parse a line again if it declares data with no directive, as `corner Point <>` and `text 9 dup(0)` do."""
        if statement.label or len(statement.tokens) < 3 or statement.mnemonic in keywords.MASM_WORDS:
            return statement
        first, second, third = statement.tokens[:3]
        if self.names.structure(second.text):
            return parse_statement(statement.text, Dialect.MASM, frozenset({second.key}))
        if first.is_name and third.key == "dup" and not self.data.type_of(statement)[0]:
            return parse_masm(f"{first.text} db {statement.text[second.column :]}")
        return statement

    def _add_step(self, line: SourceLine, statement: Statement, defined: Definition | None) -> None:
        self.evaluator.segment = self._segment
        self.steps.append(Step(line, statement, self._segment, self._procedure, self._anonymous_labels, defined))

    def _follow_directive(self, line: SourceLine, directive: str, statement: Statement) -> None:
        if directive == ".model":
            self._set_model(line, statement)
        elif directive == ".stack":
            self._simple_segment(line, directive)
        elif directive in _SIMPLE_SEGMENTS:
            self._open_segments = [self._simple_segment(line, directive)]
        elif directive == "segment":
            self._open_segments.append(self._declare_segment(line, statement))
        elif directive == "ends" and self._open_segments:
            self._last_segment = self._open_segments.pop()
        elif directive == "endp" and self._procedures:
            self._procedures.pop()
        elif directive == "group":
            group = self.names.define(_subject(statement).text, SymbolKind.SEGMENT, line).name
            self._groups |= {operand.text.lower(): group for operand in statement.operands}
        elif directive == "extrn":
            self._declare_externs(line, statement)
        elif directive == "end":
            self.has_ended = True

    # Segments

    def _place(self) -> Segment:
        """Return the segment that code or data goes in. Outside any, as emu8086 allows, that is the last one used."""
        if not self._open_segments:
            segment = self._last_segment or self.segments.setdefault("_text", Segment(*_SIMPLE_SEGMENTS[".code"]))
            self._open_segments = [segment]
        return self._open_segments[-1]

    def _set_model(self, line: SourceLine, statement: Statement) -> None:
        words = [word.lower() for word in statement.words[1:]]
        if "flat" in words:
            raise MasmError("this is 32-bit source for Windows, and Mousetrap runs 16-bit DOS programs")
        self.model = next((word for word in words if word in _MODELS), "small")
        self._simple_segment(line, ".code")

    def _simple_segment(self, line: SourceLine, directive: str) -> Segment:
        """Return the segment of a directive such as `.DATA`. The first one also defines `@data` and `@code`."""
        if "@data" not in self.names:
            self.model = self.model or "small"
            for alias, known in (("@code", ".code"), ("@data", ".data"), (DGROUP, ".data")):
                self.names.predefine(alias, self._segment_for(known), line)
        segment = self._segment_for(directive)
        if directive.startswith(".fardata") or directive == ".stack":
            self.names.predefine(f"@{directive[1:]}", segment, line)
        return segment

    def _segment_for(self, directive: str) -> Segment:
        segment = Segment(*_SIMPLE_SEGMENTS[directive])
        return self.segments.setdefault(segment.name.lower(), segment)

    def _declare_segment(self, line: SourceLine, statement: Statement) -> Segment:
        name = _subject(statement)
        if name.key in self.segments:
            return self.segments[name.key]
        tokens = statement.tokens[2:]
        words = [token.key for token in tokens if not token.is_string]
        for word in ("at", "use32"):
            if word in words:
                raise MasmError(f"Mousetrap does not support a SEGMENT with {word.upper()}")
        combine = next((word for word in words if word in _COMBINES), "private")
        alignment = next((_ALIGNMENTS[word] for word in words if word in _ALIGNMENTS), 16)
        classes = ["".join(filter(str.isalnum, token.text.upper())) for token in tokens if token.is_string]
        segment = self.segments[name.key] = Segment(name.text, combine, alignment, "".join(classes[:1]))
        self.names.define(name.text, SymbolKind.SEGMENT, line).segment = segment
        return segment

    # Names

    def _declare_label(self, line: SourceLine, label: Token) -> Definition:
        segment = self._place()
        self._anonymous_labels += label.text == "@@"
        name = anonymous_label(self._anonymous_labels) if label.text == "@@" else label.text
        definition = self.names.define(name, SymbolKind.LABEL, line, self._procedure)
        definition.segment = segment
        return definition

    def _declare_procedure(self, line: SourceLine, statement: Statement) -> Definition:
        procedure = self.names.define(_subject(statement).text, SymbolKind.LABEL, line)
        procedure.segment = self._place()
        words = [word.lower() for word in statement.words[2:]]
        procedure.is_far = "far" in words or (self.model in _FAR_CODE_MODELS and "near" not in words)
        self._procedures.append(procedure)
        if not set(words) <= {"near", "far", "public", "private"}:
            hint = "push the registers and read the arguments through BP yourself"
            raise MasmError("Mousetrap does not support a PROC with USES, a language or parameters", hint)
        return procedure

    def _declare_variable(self, line: SourceLine, label: Token, statement: Statement) -> Definition:
        """Define the name on a data directive, or on a LABEL, which gives its type as a word."""
        size, structure = self.data.type_of(statement)
        word = statement.tokens[-1].key
        is_code = not size and word in ("near", "far", "proc")
        variable = self.names.define(label.text, SymbolKind.LABEL if is_code else SymbolKind.VARIABLE, line)
        variable.segment = self._place()
        if size:
            variable.size, variable.structure, variable.declaration = size, structure, statement
        else:
            self._set_type(variable, word)
        variable.item_size = variable.size or None
        return variable

    def _set_type(self, name: Definition, word: str) -> None:
        """Give an EXTRN or a LABEL the type that a word such as `byte` or `far` names."""
        if word in ("near", "far", "proc", "abs"):
            name.is_far = word == "far" or (word == "proc" and self.model in _FAR_CODE_MODELS)
            return
        name.size, name.structure = self.names.type_named(word)
        if not name.size:
            raise MasmError(f"`{word}` is not a type", "write BYTE, WORD, DWORD, NEAR or FAR")

    def _declare_externs(self, line: SourceLine, statement: Statement) -> None:
        for operand in statement.operands:
            if len(operand.tokens) < 3 or operand.tokens[-2].text != ":" or not operand.tokens[-3].is_name:
                raise MasmError("EXTRN needs each name with its type", "write such as `EXTRN kbdin:NEAR, count:WORD`")
            if operand.tokens[-3].key not in self.names:
                extern = self.names.define(operand.tokens[-3].text, SymbolKind.EXTERN, line)
                extern.segment = self._segment
                self._set_type(extern, operand.tokens[-1].key)

    def _declare_constant(self, line: SourceLine, label: Token, statement: Statement) -> Definition | None:
        """Define a name by EQU or `=`. Return None if it stands for text, or only repeats its definition."""
        if not statement.operands or not statement.operands[0].tokens:
            raise MasmError("a value is missing")
        tokens, known = statement.operands[0].tokens, self.names.get(label.text)
        text = statement.text[tokens[0].column : statement.tokens[-1].end]
        if statement.mnemonic != "=" and (statement.mnemonic == "textequ" or _is_text(statement)):
            self.names.add_symbol(label.text, SymbolKind.MACRO, line)
            self.preprocessor.texts[label.key] = text[1:-1] if text[0] + text[-1] == "<>" else text
            return None
        earlier = known.declaration if known and known.kind is SymbolKind.CONSTANT else None
        is_reassigned = earlier is not None and earlier.mnemonic == statement.mnemonic == "="
        if earlier and not is_reassigned:
            old, new = self.evaluator.evaluate([label]), self.evaluator.evaluate(tokens)
            if old.number is not None and old.number == new.number:
                return None
        constant = known if known and is_reassigned else self.names.define(label.text, SymbolKind.CONSTANT, line)
        constant.segment, constant.declaration = self._segment, statement
        if statement.mnemonic == "=":
            try:
                constant.number = self.evaluator.constant(tokens)
            except MasmError:  # it uses an address or a later name, so it is taken as an EQU
                if is_reassigned:
                    raise
        return constant

    def _declare_field(self, structure: Definition, line: SourceLine, statement: Statement) -> None:
        """Add a line's data to the structure that is being defined, or end that structure."""
        size, inner = self.data.type_of(statement)
        if statement.mnemonic == "ends":
            self._structure = None
        elif not size:
            raise MasmError("a structure can hold only data", "is its ENDS missing?")
        else:
            name = statement.label.text if statement.label else f"?{len(structure.members)}"
            field = self.names.add_symbol(f"{structure.name}.{name}", SymbolKind.FIELD, line)
            field.size = field.item_size = size
            field.structure, field.declaration, field.number = inner, statement, structure.size
            structure.size += size * (self.data.count_items(statement, True).number or 0)
            structure.members[name.lower()] = field
            structure.fields.append(field)
            self.names.fields.setdefault(name.lower(), []).append(field)


def _subject(statement: Statement) -> Token:
    """Return the name that a directive defines. TASM and emu8086 also take it afterwards, as in `PROC main`."""
    name = statement.label or next(iter(statement.tokens[1:]), None)
    if not name or not name.is_name:
        raise MasmError(f"{statement.mnemonic.upper()} needs a name before it")
    return name


def _without_label(statement: Statement) -> Statement:
    """Return the rest of a labelled statement, at the same columns."""
    start = next((token.column for token in statement.tokens[1:] if token.text != ":"), None)
    if start is not None and start > _LONGEST_LABELS:
        raise MasmError("this line has too many labels")
    return parse_masm("" if start is None else " " * start + statement.text[start:])


def _is_text(equate: Statement) -> bool:
    """Return whether an EQU stands for text, such as `[bp+4]` or a long string, and not for a value."""
    tokens = equate.operands[0].tokens
    is_code = tokens[-1].key == "ptr" or (tokens[0].key in keywords.INSTRUCTIONS and len(tokens) == 1)
    if len(equate.operands) > 1 or tokens[0].text in ("<", "[") or is_code:
        return True
    return any(
        token.key in keywords.REGISTER_SIZES or token.is_float or (token.is_string and len(token.text) > 3)
        for token in tokens
    )
