"""Runs NASM on a source, as often as it takes to get its output or its errors."""

import os
import re
from collections.abc import Iterator

from emu.errors import UserError
from emu.syntax.keywords import LOOPS, RENAMED
from emu.syntax.statement import Statement, parse_statement
from emu.syntax.symbols import InputLine, Problem, SourceLine
from emu.toolchain import lint, nasm_versions
from emu.toolchain.diagnostic import AssemblyError, Diagnostic
from emu.toolchain.nasm_log import parse_log, undefined_name
from emu.toolchain.sandbox import Limits, find_nasm, nasm_version, run_nasm
from emu.toolchain.source import Source

__all__ = ["Assembly", "find_nasm"]

TIME_LIMIT = 10  # seconds of CPU time, so that the machine's load changes nothing

_LISTED = r"(?m)^ *(?P<number>\d+) .{28}(?: ?<(?P<depth>\d+)>)?(?P<text>.*)"


class Assembly:
    """What NASM makes of a source in one output format. Creating it raises AssemblyError if there are errors."""

    def __init__(self, source: Source, output_format: str, *options: str) -> None:
        self._source, self._format = source, output_format
        self._arguments = ["-f", output_format]
        if output_format == "bin":  # NASM writes only the first map that is asked for, so a source cannot name a file
            self._arguments += ["--before", "[map all map]"]
        self.input = source.input  # the lines that NASM was given in the end
        self.implicit_externs: list[str] = []  # the names that were imported without an EXTERN
        if source.translation:
            self.implicit_externs += source.translation.externs
            problems = list(source.translation.problems)
        else:
            self.input = nasm_versions.respelled(source)
            self._arguments += _definitions(source)
            self._drop_globals({name for line in source.lines for name in _declared(line.statement, "extern")})
            problems = list(lint.oversized_lines(source))
        self._stop_at_errors(problems)

        while True:
            self.files, found = self._run(self.input, *options)  # "output", and any listing or map
            if not self._import_undefined(found) and not self._lengthen_loops(found):
                break
        self._stop_at_errors(found)
        if nasm_versions.may_need_refusal(source, self.input) and nasm_version() >= nasm_versions.FIRST_LENIENT_VERSION:
            self._stop_at_errors([*self._wrongly_accepted(), *found])
        self.warnings = self._diagnose([*problems, *lint.warnings(source), *found])

    def _run(self, lines: list[InputLine], *options: str) -> tuple[dict[str, bytes], list[Problem]]:
        """Run NASM once, and return the files that it wrote and the problems that it found."""
        source, texts = self._source, [line.text for line in lines]
        if source.options.untrusted:
            from emu.syntax.confinement import confine

            texts = confine(texts, [(origin.file, origin.number) for _, origin in lines])
        limits = Limits(TIME_LIMIT, confined=source.options.untrusted)
        run = run_nasm("\n".join([*texts, ""]), [*self._arguments, *options], limits)
        if run.out_of_time:
            raise UserError(f"NASM did not finish within {TIME_LIMIT} seconds of CPU time", source.path)
        problems = parse_log(run.log.replace(RENAMED, ""), lines, source) if run.log else []
        if not run.succeeded and not any(problem.is_error for problem in problems):
            raise UserError("NASM failed, or passed its limit of memory or output", source.path)
        return run.files, problems

    # Errors that we mend

    def _import_undefined(self, problems: list[Problem]) -> bool:
        """Declare each undefined name that the course's library has as EXTERN. Return whether there were any."""
        undefined = {undefined_name(problem.message) for problem in problems}
        names = {name for name in undefined if name.lower() in self._source.options.implicit_externs}
        if self._format == "bin" or not (names := names.difference(self.implicit_externs)):
            return False
        for name in sorted(names):
            self.implicit_externs.append(name)
            self._arguments += ["--before", f"extern {name}"]
        self._drop_globals(names)
        return True

    def _drop_globals(self, externs: set[str]) -> None:
        """Take external names out of the GLOBAL lines. Old programs declare them both ways, which NASM now refuses."""
        dropped = set(map(str.lower, externs))
        for index, (text, origin) in enumerate(self.input):
            names = _declared(parse_statement(text), "global") if origin.statement.mnemonic == "global" else []
            kept = [name for name in names if name.lower() not in dropped]
            if kept != names:
                self.input[index] = InputLine(f"global {', '.join(kept)}" if kept else "", origin)

    def _lengthen_loops(self, problems: list[Problem]) -> bool:
        """Let each `loop` or `jcxz` that falls short go by way of a `jmp`, as in emu8086. Return whether any did."""
        too_far = {one.line for one in problems if "short jump" in one.message and "range" in one.message}
        if not too_far or not self._source.translation:
            return False
        lines, self.input = self.input, []
        for text, origin in lines:
            mnemonic, _, target = text.partition(" ")
            is_too_short = origin in too_far and mnemonic in LOOPS and target != "$+4"
            texts = [f"{mnemonic} $+4", "jmp short $+5", f"jmp strict near {target}"] if is_too_short else [text]
            self.input += [InputLine(text, origin) for text in texts]
        return len(self.input) > len(lines)

    # Errors that we report

    def _stop_at_errors(self, problems: list[Problem]) -> None:
        if any(problem.is_error for problem in problems):
            raise AssemblyError(self._diagnose(problems))

    def _diagnose(self, problems: list[Problem]) -> list[Diagnostic]:
        if not problems:
            return []
        from emu.toolchain.diagnosis import diagnose

        return diagnose(self._source, problems, self._refused_fixes)

    def _refused_fixes(self, fixes: dict[SourceLine, str]) -> set[SourceLine]:
        """Try the source with new code on some lines, and return the lines that NASM still refuses."""
        lines = [InputLine(part, origin) for text, origin in self.input for part in fixes.get(origin, text).split("\n")]
        try:
            _, problems = self._run(lines)
        except UserError:
            return set(fixes)
        return {one.line for one in problems if one.line and one.is_error and not undefined_name(one.message)}

    def _wrongly_accepted(self) -> Iterator[Problem]:
        """Yield an error for each instruction that NASM 3 has accepted and that 2.16 would refuse.

        Only a listing shows each instruction as NASM's own macros leave it. That takes another run, since it would
        spoil the line numbers in an object file.
        """
        lines = [line for line in self.input if line.origin.statement.code.lower().replace(" ", "") != "[list-]"]
        files, problems = self._run(lines, "-Lef", "-l", "listing")
        yield from (problem for problem in problems if problem.is_error)
        line, version = lines[0].origin, nasm_version()
        in_repeat = False  # a %rep is listed after its %endrep, one level down, with its own line numbers
        for listed in re.finditer(_LISTED, files.get("listing", b"").decode("utf-8", "replace")):
            number, depth = int(listed["number"]), int(listed["depth"] or 0)
            if (depth == 0 or (depth == 1 and in_repeat)) and 0 < number <= len(lines):
                line = lines[number - 1].origin
            if depth == 0:
                in_repeat = line.statement.mnemonic == "%endrep"
            typed, _, expanded = listed["text"].partition(" ;;; ")
            if not typed.strip() and (reason := nasm_versions.refusal(parse_statement(expanded), version)):
                yield Problem(line, reason)


def _declared(statement: Statement, directive: str) -> list[str]:
    """Return the names that a statement lists, if it is that directive."""
    return statement.words[1:] if statement.mnemonic == directive else []


def _definitions(source: Source) -> list[str]:
    """Return NASM's options for the user's `-D` macros and include folders, and for the names that we respell."""
    options = source.options
    spellings = nasm_versions.renamings(source) | _respellings(source)
    arguments = [f"-D{typed}={name}" for typed, name in spellings.items()]
    arguments += [f"-D{define}" for define in options.defines]
    if not options.untrusted:
        arguments += [f"-I{folder.resolve()}{os.sep}" for folder in (source.path.parent, *options.include_folders)]
    return arguments


def _respellings(source: Source) -> dict[str, str]:
    """Return the right spelling of each name that the source has in the wrong letter case, where we forgive that.

    Those names are `..start` and the constants of the course's includes. A spelling that the program defines for
    itself, such as a label `north`, is left alone.
    """
    standard, symbols = set(source.options.standard_includes.values()), source.parsed.symbols
    constants = {"..start": "..start"} | {
        symbol.name.lower(): symbol.name
        for symbol in symbols
        if symbol.line.statement.mnemonic == "equ" and symbol.line.file in standard
    }
    return {
        word: name
        for word in source.words
        if (name := constants.get(word.lower(), word)) != word and (not symbols.find(word) or name == "..start")
    }
