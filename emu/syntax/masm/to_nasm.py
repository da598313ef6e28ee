"""The second pass over a MASM source, which writes it as NASM."""

from dataclasses import dataclass, field

from emu.errors import nearest
from emu.syntax import keywords
from emu.syntax.lexer import Dialect
from emu.syntax.masm.declarations import Declarations
from emu.syntax.masm.instructions import InstructionTranslator
from emu.syntax.masm.layout import MAKE_DIRECTIVES, Layout
from emu.syntax.masm.names import DGROUP, Definition, MasmError, Step, nasm_name
from emu.syntax.statement import Statement
from emu.syntax.symbols import InputLine, Problem, SymbolKind

_DEFAULT_STACK = 1024
_HARMLESS_OPTIONS = keywords.word_set(
    "option casemap none all notpublic scoped noscoped nooldmacros oldstructs ljmp noljmp"
)
_SEGMENT_SETTINGS = ("load_segment", "cs", "ds", "es", "ss")
_LOAD_DS = (f"mov dx, {nasm_name(DGROUP)}", "mov ds, dx")
# MASM's `.STARTUP` points SS at the data's group too, and moves SP to match.
_LOAD_SS = ("mov bx, ss", "sub bx, dx", *["shl bx, 1"] * 4, "cli", "mov ss, dx", "add sp, bx", "sti")


@dataclass
class Translation:
    """A MASM source written as NASM, with what the build must know besides."""

    lines: list[InputLine] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_flat: bool = False  # it makes one image that needs no linker, such as a .com program
    entry: str = ""  # the label where it starts, if the source names one
    publics: list[str] = field(default_factory=list)
    externs: list[str] = field(default_factory=list)  # the names that it uses without declaring them


class Translator:
    """The second pass. It takes the steps of the first in order, and adds NASM's lines to `result`."""

    def __init__(self, declared: Declarations, dialect: Dialect, result: Translation) -> None:
        self._names, self._data, self._evaluator = declared.names, declared.data, declared.evaluator
        self._dialect, self._result = dialect, result
        self._layout = Layout(declared, dialect)
        self._instructions = InstructionTranslator(self._evaluator, dialect, self._warn)
        self._first_step = self._step = declared.steps[0]
        self._has_stack = any(step.directive == ".stack" for step in declared.steps)
        self._last_definitions = {step.defines: step for step in declared.steps}
        self._segment_settings: set[int] = set()
        result.is_flat = self._layout.is_flat

    def translate(self, step: Step) -> None:
        """Add the lines for one statement, or raise MasmError."""
        self._step, statement = step, step.statement
        self._evaluator.segment, self._evaluator.procedure = step.segment, step.procedure
        self._evaluator.anonymous_labels = step.anonymous_labels
        if step.segment:
            self._emit(*self._layout.enter(step.segment))
            step.line.segment = step.segment.name
        if step.directive in keywords.MASM_INSTRUCTIONS:
            self._emit_output(*self._instructions.translate(statement))
        elif self._data.type_of(statement)[0]:
            self._translate_data(statement, step.defines)
        elif step.defines:
            self._define(step.defines, statement)
        elif statement.tokens[0].text == "#":
            self._follow_setting(statement)
        else:
            self._follow_directive(step.directive, statement)

    def finish(self) -> None:
        """Put the declarations of the segments and the external names at the top."""
        externs = [f"extern {nasm_name(name)}" for name in self._result.externs]
        self._result.lines[:0] = [InputLine(text, self._first_step.line) for text in self._layout.header() + externs]

    def _emit(self, *texts: str) -> None:
        self._result.lines += [InputLine(text, self._step.line) for text in texts]

    def _emit_output(self, *texts: str) -> None:
        """Add lines that make code or data."""
        self._layout.filled.add(self._step.segment)
        self._emit(*texts)

    def _warn(self, message: str, hint: str) -> None:
        self._result.problems.append(Problem(self._step.line, message, hint, is_error=False))

    def _translate_data(self, statement: Statement, variable: Definition | None) -> None:
        label = f"{variable.nasm_name}: " if variable else ""
        first, *rest = self._data.translate(statement) or [""]
        self._emit_output(label + first, *rest)
        self._step.line.structure = variable.structure if variable else None

    def _define(self, name: Definition, statement: Statement) -> None:
        """Write the label or the `equ` for a name. Constants and fields get one so that the debugger knows them."""
        if name.kind is SymbolKind.STRUCTURE:
            self._emit(*(f"{part.nasm_name} equ {part.number}" for part in name.members.values()))
            self._emit(f"{nasm_name(name.name + '_size')} equ {name.size}")
        elif name.kind is not SymbolKind.CONSTANT:
            self._emit(f"{name.nasm_name}:")
        elif name.number is not None:  # `=` may set it many times, and NASM gets the last
            name.number = self._evaluator.constant(statement.operands[0].tokens)
            if self._step is self._last_definitions[name]:
                self._emit(f"{name.nasm_name} equ {name.number}")
        else:
            value = self._evaluator.definition_of(name)
            if value.number is not None or self._evaluator.value_of_constant(name).text == name.nasm_name:
                self._emit(f"{name.nasm_name} equ {value.text}")

    def _follow_directive(self, directive: str, statement: Statement) -> None:
        """Translate any other directive. Many need no NASM at all, and an unknown one raises MasmError."""
        operands = [operand.tokens for operand in statement.operands if operand.tokens]
        evaluator, segment = self._evaluator, self._step.segment
        match directive:
            case ".model":
                self._instructions.assumed |= {"ds": DGROUP, "ss": DGROUP}
            case "assume":
                self._assume(statement)
            case ".386" | ".386p" | ".486" | ".486p" | ".586" | ".686" | "p386" | "p486":
                self._instructions.has_386 = True
            case "ideal":
                self._instructions.brackets_mean_memory = True
            case ".data" | ".code":
                self._emit(*self._layout.data_or_code(directive))
            case ".stack":
                self._emit(*self._layout.stack(evaluator.constant(operands[0]) if operands else _DEFAULT_STACK))
            case "org" if operands:
                self._emit(*self._layout.move_to(evaluator.evaluate(operands[0]), segment))
            case "even" | "align":
                filler = "" if segment and segment.has_code else ", db 0"
                self._emit(f"align {evaluator.constant(operands[0]) if operands else 2}{filler}")
            case ".startup":
                self._start_up()
            case ".exit":
                self._exit(statement)
            case "end" if operands:
                self._set_entry(self._names.find(operands[0][0], None))
            case "public":
                self._result.publics += [self._names.find(tokens[-1], None).name for tokens in operands]
            case "extrn":
                names = filter(None, (self._names.get(tokens[-3].text) for tokens in operands))
                self._emit(*(f"extern {name.nasm_name}" for name in names if name.kind is SymbolKind.EXTERN))
            case "option" if not _HARMLESS_OPTIONS.issuperset(map(str.lower, statement.words)):
                raise MasmError(f"Mousetrap does not support `{statement.code}`")
            case "include":
                raise MasmError(f"cannot find {statement.included_file}", "put it beside this file, or pass -I FOLDER")
            case "local":
                raise MasmError("Mousetrap supports LOCAL only in a macro", "make room on the stack through BP")
            case "endm" | "exitm":
                raise MasmError(f"this {directive.upper()} is not in a macro")
            case "equ" | "=" | "textequ" | "label":
                raise MasmError(f"{directive.upper()} needs a name before it, and a value after it")
            case _ if directive not in keywords.MASM_DIRECTIVES:
                raise _unknown_word(statement)

    def _assume(self, statement: Statement) -> None:
        assumed, tokens = self._instructions.assumed, statement.tokens[1:]
        if [token.key for token in tokens] == ["nothing"]:
            assumed.clear()
        for register, colon, name in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if colon.text == ":" and register.key in keywords.SEGMENT_REGISTERS:
                known = self._names.get(name.text)
                if known and known.segment:
                    assumed[register.key] = self._instructions.frame_of(known.segment)
                elif known or name.key == "nothing":  # a group, or no segment at all
                    assumed[register.key] = known.name if known else ""

    def _start_up(self) -> None:
        """Translate `.STARTUP`, which marks the start and points DS at the data."""
        self._result.entry = "@Startup"
        self._emit("@Startup:")
        if not self._layout.is_flat:
            self._emit_output(*_LOAD_DS, *(() if self._dialect is Dialect.EMU8086 else _LOAD_SS))
        if not self._has_stack:  # the linker's own would be outside the group
            self._emit(*self._layout.stack(_DEFAULT_STACK))

    def _exit(self, statement: Statement) -> None:
        """Translate `.EXIT`, which ends the program through DOS."""
        code = self._evaluator.evaluate(statement.operands[0].tokens) if statement.operands else None
        if code and code.number is not None:
            self._emit_output(f"mov ax, 4C{code.number % 256:02X}h", "int 21h")
        elif code and not (code.register or (code.is_variable and not code.index)):
            raise MasmError("the exit code must be a number, a byte register or a variable")
        else:
            self._emit(*([f"mov al, {code.register or f'[{code.text}]'}"] if code else []))
            self._emit_output("mov ah, 4Ch", "int 21h")

    def _set_entry(self, label: Definition) -> None:
        if label.kind is SymbolKind.LABEL:
            self._result.entry = label.name
        elif label.kind is not SymbolKind.SEGMENT:  # emu8086 lets END name the code's segment
            raise MasmError(f"END names where the program starts, and `{label.name}` is not a label")

    def _follow_setting(self, statement: Statement) -> None:
        """Follow one of emu8086's lines such as `#make_com#`."""
        name, _, value = statement.code.strip("#").lower().replace(" ", "").partition("=")
        if name == "start":
            device = value.removesuffix(".exe")
            self._warn(f"emu8086's {device} device is not emulated", "nothing will answer at its ports")
        elif name not in MAKE_DIRECTIVES and not self._is_as_in_template(name, value.removesuffix("h")):
            raise MasmError(f"Mousetrap does not support `{statement.code}`", "set the registers with instructions")

    def _is_as_in_template(self, name: str, digits: str) -> bool:
        """Return whether a setting asks for what we do anyway: all segments alike, SP at the top, and the rest 0."""
        if not digits or digits.strip("0123456789abcdef"):
            return False
        if name in _SEGMENT_SETTINGS:
            self._segment_settings.add(int(digits, 16))
            return len(self._segment_settings) == 1
        return int(digits, 16) == (0xFFFE if name == "sp" else 0)


def _unknown_word(statement: Statement) -> MasmError:
    """Return the error for a line that starts with no word that we know."""
    word, following = statement.operation or statement.tokens[0], statement.tokens[1:2]
    for token in (word, *following):
        if token.key in keywords.MASM_UNSUPPORTED:
            hint = "write it with plain instructions"
            return MasmError(f"Mousetrap does not support {token.text.upper()}", hint, token)
    if not word.is_name:
        hint = "a comment starts with `;`, and data with DB or DW"
        return MasmError(f"a line cannot start with `{word.text}`", hint, word)
    fixes = []
    if any(token.key in keywords.INSTRUCTIONS for token in following):
        hint, fixes = "if it is a label, put a colon after it", [f"{word.text}:"]
    elif word.key in keywords.EMU8086_MACROS:
        hint = "it comes from emu8086's library: add `include emu8086.inc` at the top"
    elif meant := nearest(word.key, keywords.MASM_WORDS):
        fixes = [meant[0].upper() if word.text.isupper() else meant[0]]
        hint = f"did you mean `{fixes[0]}`?"
    else:
        hint = "a label needs a colon, a variable needs DB or DW, and a comment starts with `;`"
    return MasmError(f"`{word.text}` is not an instruction, a directive or a macro", hint, word, *fixes)
