"""Reads MASM, TASM or emu8086 source into lines and symbols, and translates it to NASM."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from emu.syntax import keywords
from emu.syntax.lexer import Dialect, Token, TokenKind
from emu.syntax.masm.declarations import Declarations
from emu.syntax.masm.names import LimitError, MasmError
from emu.syntax.masm.to_nasm import Translation, Translator
from emu.syntax.statement import Statement, parse_masm, parse_statement
from emu.syntax.symbols import ParsedSource, Problem, SourceLine, SymbolKind, SymbolTable

MAX_ERRORS = 100


class MasmReader:
    """Takes a source's lines one at a time. `finish` then makes both passes over them."""

    def __init__(self, dialect: Dialect, defines: Sequence[str], externs: Iterable[str]) -> None:
        self._result = Translation()
        self.source = ParsedSource(dialect, symbols=SymbolTable(ignores_case=True), translation=self._result)
        self._defines, self._externs = defines, frozenset(externs)
        self._comment_end = ""  # the character that ends the COMMENT block being read

    def read(self, file: Path, number: int, text: str) -> SourceLine:
        """Add one line, and return it."""
        statement = parse_masm(text)
        if self._comment_end:
            self._comment_end = "" if self._comment_end in text else self._comment_end
            statement = _as_comment(text)
        elif statement.mnemonic == "comment" and statement.operation:
            rest = text[statement.operation.end :].strip()
            self._comment_end = "" if rest[:1] in rest[1:] else rest[:1]
            statement = _as_comment(text)
        self.source.lines.append(SourceLine(file, number, statement, dialect=self.source.dialect))
        return self.source.lines[-1]

    def finish(self) -> ParsedSource:
        """Return the source, with its translation. Mistakes do not raise: they are the translation's `problems`."""
        with suppress(LimitError):  # it is among the problems already
            self._second_pass(self._first_pass())
        for line, inputs in groupby(self._result.lines, key=lambda one: one.origin):
            line.expansion += tuple(parse_statement(text.replace(keywords.RENAMED, "")) for text, _ in inputs)
        for statement in self.source.statements:
            if statement.label and statement.mnemonic == "equ":
                self.source.add_constant(statement.label.text, statement)
        missing_files = [one for one in self._result.problems if one.line and one.line.statement.mnemonic == "include"]
        if missing_files:  # all the names in those files would be errors too
            self._result.problems = missing_files
        return self.source

    def _first_pass(self) -> Declarations:
        declared = Declarations(self.source.symbols)
        names, preprocessor, lines = declared.names, declared.preprocessor, self.source.lines
        for define in self._defines:
            name, _, value = define.partition("=")
            preprocessor.texts[name.lower()] = value
        preprocessor.learn_macros(line.statement for line in lines)
        for line, statement in _joined(line for line in lines if not line.included):
            if statement.mnemonic == "macro" and statement.label:
                names.add_symbol(statement.label.text, SymbolKind.MACRO, line)
            if not declared.has_ended:
                self._attempt(line, partial(declared.read, line, statement))
        declared.finish()
        if preprocessor.unclosed:
            self._result.problems.append(Problem(lines[-1], f"the file ends before an {preprocessor.unclosed}"))
        for step in declared.steps:
            for name in step.statement.names if step.statement.mnemonic in ("call", "jmp") else ():
                if name.lower() in self._externs and name.lower() not in names:
                    self._result.externs.append(names.define(name, SymbolKind.EXTERN, step.line).name)
        return declared

    def _second_pass(self, declared: Declarations) -> None:
        if declared.steps:
            translator = Translator(declared, self.source.dialect, self._result)
            for step in declared.steps:
                self._attempt(step.line, partial(translator.translate, step))
            translator.finish()

    def _attempt(self, line: SourceLine, work: Callable[[], None]) -> None:
        """Do some work on a line, and make any MasmError its problem. Raise LimitError if reading has to stop."""
        try:
            work()
        except MasmError as error:
            problem, culprit = Problem(line, error.message, error.hint), error.culprit
            if culprit and line.text[culprit.column : culprit.end] == culprit.text:  # a macro may have supplied it
                problem = problem._replace(columns=(culprit.column, culprit.end), fixes=error.fixes)
            self._result.problems.append(problem)
            if isinstance(error, LimitError) or len(self._result.problems) > MAX_ERRORS:
                raise LimitError(error.message) from None


def _as_comment(text: str) -> Statement:
    return Statement(text, (), Token(TokenKind.COMMENT, text, 0, text.lower()), None, (), (), None, "", (), [])


def _joined(lines: Iterable[SourceLine]) -> Iterator[tuple[SourceLine, Statement]]:
    """Yield each whole statement, with the line that it starts on. It may go on after a backslash or a comma."""
    parts: list[SourceLine] = []
    for line in (line for line in lines if line.statement.tokens):
        if parts and not _continues(parts[-1].statement, line.statement):
            yield parts[0], _whole(parts)
            parts = []
        parts.append(line)
    if parts:
        yield parts[0], _whole(parts)


def _continues(last: Statement, statement: Statement) -> bool:
    is_statement = statement.label is not None or statement.mnemonic in keywords.MASM_WORDS
    return last.tokens[-1].text == "\\" or (last.tokens[-1].text == "," and not is_statement)


def _whole(parts: list[SourceLine]) -> Statement:
    if len(parts) == 1:
        return parts[0].statement
    return parse_masm(" ".join(part.statement.code.removesuffix("\\") for part in parts))
