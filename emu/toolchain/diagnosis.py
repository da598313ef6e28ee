"""Turns the problems of a build into its diagnostics: one for each line, with the advice that a beginner needs."""

from collections.abc import Callable

from emu.syntax.lexer import tokenize
from emu.syntax.statement import Statement
from emu.syntax.symbols import Problem, SourceLine
from emu.toolchain.advice import Explanation, WrongLine, explain
from emu.toolchain.advice.foreign import other_assembler, other_system
from emu.toolchain.diagnostic import Diagnostic, Fix, diagnostic_for
from emu.toolchain.source import Source

MAX_MESSAGES = 20
_LONGEST_FIX_SHOWN = 100  # characters

# A function that is given new code for some lines, and returns those of them that NASM still refuses
Trial = Callable[[dict[SourceLine, str]], set[SourceLine]]


def diagnose(source: Source, problems: list[Problem], refused: Trial) -> list[Diagnostic]:
    """Return a diagnostic for each line that has a problem, errors first. Fixes that NASM refuses are left out."""
    has_errors = any(problem.is_error for problem in problems)
    if has_errors and (foreign := other_assembler(source) or other_system(source)):
        return [diagnostic_for(foreign)]
    order: dict[SourceLine | None, int] = {line: index for index, line in enumerate(source.lines)}
    by_line: dict[SourceLine | str, Problem] = {}
    for problem in sorted(problems, key=lambda problem: (not problem.is_error, order.get(problem.line, 0))):
        by_line.setdefault(problem.line or problem.message, problem)
    advice = {problem: _explanation(source, problem) for problem in list(by_line.values())[:MAX_MESSAGES]}
    fixes = {one.line: found.fixes[0] for one, found in advice.items() if one.line and found and found.fixes}
    wrong = refused(fixes) if fixes and has_errors and not source.translation else set()
    diagnostics = []
    for problem, explanation in advice.items():
        diagnostic = diagnostic_for(problem, source.path)
        if explanation and problem.line:
            explanation = explanation._replace(fixes=()) if problem.line in wrong else explanation
            diagnostic = _with_advice(diagnostic, problem.line.statement, explanation)
        diagnostics.append(diagnostic)
    if len(by_line) > MAX_MESSAGES:
        diagnostics.append(Diagnostic("note", None, None, f"and {len(by_line) - MAX_MESSAGES} more"))
    return list(dict.fromkeys(diagnostics))  # a file may be included twice


def _explanation(source: Source, problem: Problem) -> Explanation | None:
    """Return the course's advice on a problem, or else ours. One that has a hint already needs none."""
    if not problem.line or problem.hint:
        return None
    line = WrongLine(source, problem.line, problem.message)
    for advice in source.options.advice:
        if advice.nasm_says in problem.message and any(word in line.keys for word in advice.words):
            return Explanation(advice.hint)
    return explain(line, problem.is_error)


def _with_advice(diagnostic: Diagnostic, statement: Statement, explanation: Explanation) -> Diagnostic:
    fixes = tuple(_fix(statement, code, explanation.replaces_comment) for code in explanation.fixes)
    return diagnostic._replace(
        message=explanation.message or diagnostic.message,
        hint=_hint(explanation.cause, fixes),
        fixes=fixes,
        columns=_columns(statement, explanation),
    )


def _fix(statement: Statement, code: str, replaces_comment: bool) -> Fix:
    """Return the edit that puts `code` on a line. Its further lines start under the line's instruction."""
    first = statement.operation or statement.tokens[0]
    indent = "".join(char if char == "\t" else " " for char in statement.text[: first.column])
    end = len(statement.text) if replaces_comment else statement.tokens[-1].end
    return Fix(statement.tokens[0].column, end, code.replace("\n", f"\n{indent}"))


def _columns(statement: Statement, explanation: Explanation) -> tuple[int, int] | None:
    """Return the columns to underline: those of the culprit, or else of the tokens that the first fix changes."""
    if explanation.culprit:
        return explanation.culprit.column, explanation.culprit.end
    if not explanation.fixes or "\n" in explanation.fixes[0]:
        return None
    old, new = list(statement.tokens), tokenize(explanation.fixes[0])
    for end in (0, -1):
        while len(old) > 1 and new and old[end].text == new[end].text:
            del old[end], new[end]
    return old[0].column, old[-1].end


def _hint(cause: str, fixes: tuple[Fix, ...]) -> str:
    """Return a cause with its fixes spelled out, unless it is a question that names them or they are too long."""
    if not fixes or cause.endswith("?") or len(fixes[0].text) > _LONGEST_FIX_SHOWN:
        return cause
    if not fixes[0].text:
        return f"{cause}. Remove the line"
    return f"{cause}. Write {', or '.join(map(str, fixes))}"
