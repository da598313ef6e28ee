"""Outlines a source without assembling it: its routines, which of them have work in them, and its includes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, reduce
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.paths import find_any_case, is_inside
from emu.syntax.keywords import INSTRUCTIONS
from emu.syntax.lexer import Dialect, TokenKind
from emu.syntax.parser import parse_source
from emu.syntax.statement import Statement, parse_statement
from emu.syntax.symbols import ParsedSource
from emu.toolchain.program import COM_ORIGIN
from emu.toolchain.source import MAX_LINES, read_lines
from libmp.submissions.files import files_under, has_source_name, stem_of, stem_without_counter, task_number

MAX_SOURCES = 200  # in one submission

_TEXT_SUFFIXES = ("", ".txt")
_EMPTY_PROGRAM = {"bits 16", "org 100h", "mov ax , 4c00h", "int 21h"}  # all that a whole program's starter has
_MAIN_LABELS = ("..start", "start", "_start", "main", "_main", "begin")
_CHORES = ("clr", "cls", "clear", "delay", "sleep", "newline", "crlf", "printnum")  # which a main program also calls
_RETURNS = ("ret", "retn", "retf")
_ENDINGS = (*_RETURNS, "iret", "jmp", "int")
_NEAR_SPELLING = 0.8  # as `difflib` measures it

# Far more than a real program has. They bound the search for the work, and the build follows every include.
_MAX_INCLUDES = 100  # of one program
_MAX_SEARCHES = 1_000  # in one folder


@dataclass(frozen=True)
class Coursework:
    """All that finding the work needs to know of an assignment."""

    parts: Mapping[str, Sequence[str]]  # each part's routines, in the order taught
    model_files: Sequence[Path] = ()
    programs: Sequence[str] = ()  # the files of whole programs
    library: frozenset[str] = frozenset()  # the names that it supplies, in lower case
    dialect: Dialect | None = None  # by default, told from each file

    @cached_property
    def routines(self) -> list[str]:
        """The routines of all the parts, in the order taught."""
        return [name for routines in self.parts.values() for name in routines]

    @property
    def tasks(self) -> list[str]:
        """The routines, and then the programs' files."""
        return [*self.routines, *self.programs]

    def program_in(self, path: Path) -> str | None:
        """Return the whole program that a file is named for, as it was asked for or as a download renames it."""
        stems = (stem_of(path), stem_without_counter(path)) if has_source_name(path) else ()
        return next((name for stem in stems for name in self.programs if stem == stem_of(Path(name))), None)

    def is_model(self, lines: Iterable[str]) -> bool:
        """Return whether these lines are one of the model's files, whatever has become of its comments and blanks."""
        return bool(self.model_files) and code_of(lines) in self._model_code

    @cached_property
    def _model_code(self) -> list[tuple[str, ...]]:
        return [code_of(read_lines(path)) for path in self.model_files]


def code_of(lines: Iterable[str]) -> tuple[str, ...]:
    """Return the lines that hold code, without comments, evenly spaced, and in lower case but for their strings."""
    statements = (parse_statement(line, Dialect.NASM, frozenset()) for line in lines)  # as the build asks its cache
    return tuple(
        " ".join(token.text if token.kind is TokenKind.STRING else token.key for token in statement.tokens)
        for statement in statements
        if statement.tokens
    )


class Outline(NamedTuple):
    """What a source holds."""

    labels: Mapping[str, str] = {}  # the label of each of the assignment's routines; none in a copy of the model
    written: Mapping[str, int] = {}  # a hash of each of those that is more than the starter's stub
    other_routines: tuple[str, ...] = ()  # the labels of those with other names, unless they are only helpers
    only_routine: str = ""  # the one of those, if all its other routines are helpers
    includes: tuple[str, ...] = ()
    has_start: bool = False
    has_return: bool = False
    is_com: bool = False
    is_empty: bool = False  # it does nothing but exit
    is_model: bool = False
    code: int = 0  # a hash, which comments and blanks do not change

    @property
    def is_program(self) -> bool:
        """Whether it has a start of its own, and so cannot be a module of another program."""
        return self.has_start or self.is_com

    def including(self, other: "Outline") -> "Outline":
        """Return this outline with that of an included file added. A routine's own spelling beats a near one."""
        exact = {name: label for name, label in self.labels.items() if name.lower() == label.lower()}
        return self._replace(
            labels={**self.labels, **other.labels, **exact},
            written={**self.written, **other.written},
            has_start=self.has_start or other.has_start,
            is_com=self.is_com or other.is_com,
            code=hash((self.code, other.code)),
        )


def _outline(path: Path, coursework: Coursework) -> Outline:
    """Outline one file, without its includes."""
    try:
        lines = read_lines(path)[:MAX_LINES]
    except UserError:
        return Outline()  # building it will say why
    if coursework.is_model(lines):
        return Outline(is_model=True)
    source = parse_source("\n".join(lines), path, coursework.dialect)
    statements = [statement for statement in source.statements if statement.tokens]
    starts = {one.label.text: index for index, one in enumerate(statements) if one.label and one.mnemonic != "equ"}
    spellings = {label.lower(): label for label in starts}
    labels = {name: spellings[name.lower()] for name in coursework.routines if name.lower() in spellings}

    routines = _routines_of(statements)
    unknown = {label: is_outer for label, is_outer in routines.items() if label.lower() not in coursework.library}
    used = {name.lower() for statement in statements for name in statement.names}
    for name in coursework.routines:
        if name not in labels and name.lower() not in used and (label := _near_spelling(name, unknown, labels)):
            labels[name] = label
    outer = [label for label, is_outer in routines.items() if is_outer]
    outer = [label for label in outer if label in labels.values() or not _squashed(label).startswith(_CHORES)] or outer
    others = tuple(label for label in outer if label in unknown and label not in labels.values())

    bodies = {name: _body_of(statements[starts[label] :]) for name, label in labels.items()}
    code = code_of(lines)
    return Outline(
        labels,
        {name: hash(body) for name, body in bodies.items() if not _is_stub(name, body)},
        others,
        others[0] if others and len(outer) == 1 else "",
        tuple(dict.fromkeys(filter(None, (line.statement.included_file for line in source.lines)))),
        has_start="..start" in spellings or _is_masm_program(source),
        has_return=any(statement.mnemonic in _RETURNS for statement in statements),
        is_com=any(one.mnemonic == "org" and COM_ORIGIN in (token.value for token in one.tokens) for one in statements),
        is_empty=bool(code) and _EMPTY_PROGRAM.issuperset(code),
        code=hash(code),
    )


def _is_masm_program(source: ParsedSource) -> bool:
    """Return whether a MASM source is a main program: it names its start, or it calls DOS and exports nothing."""
    if not (masm := source.translation):
        return False
    return bool(masm.entry) or (not masm.publics and any(one.mnemonic == "int" for one in source.statements))


def _routines_of(statements: Sequence[Statement]) -> dict[str, bool]:
    """Return the label of each routine, and whether it is an outer one, which no other routine calls.

    A routine is called somewhere, or else nothing leads to it: no jump, and no line that runs on into it.
    """
    called = {name for statement in statements if statement.mnemonic == "call" for name in statement.names}
    used = {name for statement in statements for name in statement.names if statement.mnemonic != "global"}
    instructions = [statement for statement in statements if statement.mnemonic in INSTRUCTIONS]
    main = instructions[0].names if instructions and instructions[0].mnemonic == "jmp" else []  # as in `jmp start`
    routines, helpers, returning = [], set(), set()
    current, runs_on = "", False
    for statement in statements:
        is_code = not statement.mnemonic or statement.mnemonic in INSTRUCTIONS
        label = statement.label.text if statement.label and is_code else ""
        if label.lower() in _MAIN_LABELS or label in main:
            current = ""
        elif label and label[0] != "." and (label in called or not (label in used or runs_on)):
            routines.append(current := label)
        if statement.mnemonic == "call" and current:
            helpers.update(set(statement.names) - {current})
        if statement.mnemonic in _RETURNS:
            returning.add(current)
        if statement.mnemonic in INSTRUCTIONS:
            runs_on = statement.mnemonic not in _ENDINGS
    return {label: label not in helpers for label in routines if label in called or label in returning}


def _near_spelling(name: str, routines: Mapping[str, bool], taken: Mapping[str, str]) -> str | None:
    """Return the one label that is nearly `name`, or the one outer routine that has it in its own, as `my_gcd` does."""
    labels = {_squashed(label): label for label in set(routines).difference(taken.values())}
    near = get_close_matches(_squashed(name), labels, cutoff=_NEAR_SPELLING)
    near = near or [text for text, label in labels.items() if routines[label] and _squashed(name) in text]
    return labels[near[0]] if len(near) == 1 or _squashed(name) in near else None


def _squashed(label: str) -> str:
    return label.lower().replace("_", "")


def _body_of(statements: Sequence[Statement]) -> tuple[str, ...]:
    """Return the instructions before the first bare `ret`, in lower case."""
    texts = (" ".join([one.mnemonic, *(operand.text.lower() for operand in one.operands)]) for one in statements)
    return tuple(takewhile(lambda text: text != "ret", filter(None, texts)))


def _is_stub(name: str, body: tuple[str, ...]) -> bool:
    """Return whether a routine does nothing, or only hands over to the library."""
    return body in ((), (f"call lib{name.lower()}",)) or body[0] == f"jmp lib{name.lower()}"


class Survey:
    """The outlines of the sources in one folder, or of the `named` ones alone. Each file is read once."""

    def __init__(self, folder: Path, coursework: Coursework, named: Sequence[Path] = ()) -> None:
        self.folder = folder
        self.coursework = coursework
        self._named = list(named)
        self._outlines: dict[Path, Outline] = {}
        self._includes: dict[Path, list[Path]] = {}
        self._found: dict[tuple[str, Path], Path | None] = {}

    def outline(self, main: Path) -> Outline:
        """Return the outline of a source together with its includes."""
        return reduce(Outline.including, map(self._own_outline, self.includes_of(main)), self._own_outline(main))

    def _own_outline(self, path: Path) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = _outline(path, self.coursework)
        return self._outlines[path]

    def is_source(self, path: Path) -> bool:
        """Return whether a file is a source. A .txt file is one only if it has code, as a write-up has not."""
        if has_source_name(path):
            return True
        if path.suffix.lower() not in _TEXT_SUFFIXES or not path.is_file() or path.is_symlink():
            return False
        outline = self._own_outline(path)
        return bool(self.coursework.programs and outline.is_program) or bool(outline.labels and outline.has_return)

    @cached_property
    def sources(self) -> list[Path]:
        """The sources in the folder. The list stops at one more than MAX_SOURCES."""
        return self._named or list(islice(filter(self.is_source, files_under(self.folder)), MAX_SOURCES + 1))

    @cached_property
    def mains(self) -> list[Path]:
        """The sources that no other includes."""
        included = {part for path in self.sources for part in self.includes_of(path)}
        return [path for path in self.sources if path not in included] or self.sources

    def includes_of(self, main: Path) -> list[Path]:
        """Return the files in this folder that `main` includes, at any remove."""
        if main not in self._includes:
            files = [main]
            includes = ((name, path) for path in files for name in self._own_outline(path).includes)  # it grows
            for name, path in islice(includes, _MAX_INCLUDES):
                found = self._find(name, path.parent) or self._find(name, main.parent)
                if found and found not in files:
                    files.append(found)
            self._includes[main] = files[1:]
        return self._includes[main]

    def _find(self, name: str, beside: Path) -> Path | None:
        """Return the file that an %include names, if it is inside the folder."""
        if (name, beside) not in self._found and len(self._found) < _MAX_SEARCHES:
            self._found[name, beside] = None
            found = find_any_case(beside, name)
            if found and is_inside(found, self.folder):
                self._found[name, beside] = self.folder / found.resolve().relative_to(self.folder.resolve())
        return self._found.get((name, beside))

    def models(self, main: Path) -> list[Path]:
        """Return the copies of the model's files among a source and its includes."""
        return [path for path in (main, *self.includes_of(main)) if self._own_outline(path).is_model]

    def has_all_of(self, other: "Survey") -> bool:
        """Return whether the code of each of the other's sources is here too."""
        own = {self._own_outline(path).code for path in self.sources}
        return all(other._own_outline(path).code in own for path in other.sources)

    def tasks_named_by(self, path: Path, tasks: Sequence[str]) -> list[str]:
        """Return the tasks whose name is in a file's, as in mysum.asm, or else whose number is, as in Q2.asm.

        A task's number is the one in its own name, or else its place in the list. Beside routines, programs have none.
        """
        if program := self.coursework.program_in(path):
            return [program]
        named = [task for task in tasks if re.search(rf"{re.escape(stem_of(Path(task)))}(?!(?<=\d)\d)", stem_of(path))]
        if named or not (number := task_number(path.relative_to(self.folder))):
            return named
        listed = [task for task in tasks if task in self.coursework.routines] or tasks
        return [task for task in tasks if task_number(Path(task)) == number] or list(listed[number - 1 : number])
