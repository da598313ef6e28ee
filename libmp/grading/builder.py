"""Builds a submission without trusting it: finds the work in it, and makes a program for each task."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from emu.errors import UserError
from emu.syntax.lexer import Dialect
from emu.toolchain.build import assemble_module
from emu.toolchain.flat import assemble_flat, is_flat
from emu.toolchain.linker import NoStartError, select_members
from emu.toolchain.module import Module, Segment
from emu.toolchain.program import Program
from emu.toolchain.source import Source, read_lines
from emu.x86.addresses import linear
from emu.x86.opcodes import RET
from libmp.assignment.definition import Assignment
from libmp.assignment.guest import GRADER
from libmp.assignment.link import Use, link_program, source_options, wanted_names
from libmp.assignment.tasks import ProgramTask, RoutineTask, Task
from libmp.grading.routine_harness import MEMORY_LIMIT
from libmp.grading.undefined_symbols import lines_with_undefined_symbols, routines_that_reach, texts_without
from libmp.submissions.archives import display_name, opened
from libmp.submissions.discovery import Submission
from libmp.submissions.files import is_archive
from libmp.submissions.fingerprints import Fingerprint, program_fingerprint, routine_fingerprints
from libmp.submissions.outlines import Coursework, Survey, code_of
from libmp.submissions.selection import Choice, check_sources, choose_program, choose_routines


def coursework_of(assignment: Assignment, dialect: Dialect | None = None) -> Coursework:
    """Return what to look for among a student's files: the assignment's routines and programs."""
    parts = {part: [task.name for task in assignment.routine_tasks if task.part == part] for part in assignment.parts}
    programs = list(dict.fromkeys(task.file for task in assignment.program_tasks))
    library = frozenset(map(str.lower, assignment.shared_names))
    return Coursework(parts, assignment.framework.model_files, programs, library, dialect)


@dataclass
class Built:
    """A submission that is ready to be graded. Each dict is by task, and several tasks may share a program."""

    submission: Submission
    assignment: Assignment
    programs: dict[str, Program] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)  # its files, as their student names them
    errors: dict[str, str] = field(default_factory=dict)  # why it could not be built, where others could
    doubts: dict[str, str] = field(default_factory=dict)  # why a person should look, if it does not pass
    relabelled: list[str] = field(default_factory=list)  # the routines that were found under another label
    notes: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    zips: dict[str, str] = field(default_factory=dict)  # where each was unpacked -> its own path
    copies_model: bool = False

    def display_name(self, text: Path | str) -> str:
        """Return a path or a message with the names of zips in place of their temporary folders, which are gone."""
        return display_name(text, self.zips)

    def fingerprints(self) -> dict[str, Fingerprint]:
        """Return the fingerprint of each routine and whole program, by which near copies are found."""
        routines = [task.name for task in self.assignment.routine_tasks]
        fingerprints: dict[str, Fingerprint] = {}
        for program in {id(program): program for program in self.programs.values()}.values():
            names = [name for name, other in self.programs.items() if other is program]
            if names[0] in routines:
                fingerprints |= routine_fingerprints(program, names, routines, self.assignment.link)
            else:
                fingerprints[names[0]] = program_fingerprint(program, self.assignment.link)
        return fingerprints


def build_submission(submission: Submission, assignment: Assignment) -> Built:
    """Build a file, a folder or a zip. If nothing of it can be built, that is a UserError. Any other error is ours."""
    path, model = submission.path, assignment.framework.model
    if submission.class_folder and path.is_symlink():
        raise UserError("it is a link, and links in a class are not followed", path)
    if not path.is_dir() and not path.is_file():
        raise UserError("it is not a file or a folder", path)
    if model and not submission.class_folder and path.resolve() == model.parent:
        path = path / model.name
    if path.is_file() and not is_archive(path):
        return build_files(submission, [path], assignment, assignment.graded)

    coursework, built = coursework_of(assignment, submission.dialect), Built(submission, assignment)
    with opened(path, coursework, set(coursework.parts[assignment.part])) as found:
        check_sources(found.survey)
        _Builder(built, found.survey, found.survey.folder).build(assignment.graded)
    built.zips = found.zips
    built.notes[:0], built.review[:0] = found.notes, found.review
    return built


def build_files(submission: Submission, paths: Sequence[Path], assignment: Assignment, tasks: Sequence[Task]) -> Built:
    """Build some tasks from the sources that are named, whatever else lies beside them."""
    coursework, built = coursework_of(assignment, submission.dialect), Built(submission, assignment)
    if len(tasks) == 1 and isinstance(tasks[0], ProgramTask):  # then its file may have any name
        coursework = replace(coursework, parts={assignment.part: []}, programs=[tasks[0].file])
    folder = next((one for one in paths[0].parents if all(path.is_relative_to(one) for path in paths)), None)
    if not folder:
        raise UserError("name the files of one submission in one way, from one folder", paths[0])
    # Beside its classmates, a file has no folder of its own.
    builder = _Builder(built, Survey(folder, coursework, paths), None if submission.class_folder else folder)
    model = assignment.framework.model
    if model and not submission.class_folder and code_of(read_lines(paths[0])) == code_of(read_lines(model)):
        builder.build_model(paths[0], tasks)  # whoever names the game asks for that
    else:
        builder.build(tasks)
    return built


class _Builder:
    """Fills in a `Built`. An error in one file costs only the tasks that are in it."""

    def __init__(self, built: Built, survey: Survey, readable_folder: Path | None) -> None:
        self._built, self._assignment, self._survey = built, built.assignment, survey
        options = replace(source_options(built.assignment), dialect=built.submission.dialect)
        self._options = replace(options, untrusted=True, readable_folder=readable_folder)

    def build(self, tasks: Sequence[Task]) -> None:
        """Find and build the work for these tasks. Raise UserError if none of it can be built."""
        built, survey = self._built, self._survey
        by_file: dict[str, list[str]] = {}
        for task in tasks:
            if isinstance(task, ProgramTask):
                by_file.setdefault(task.file, []).append(task.name)
        programs = {file: choose_program(survey, file) for file in by_file}
        if routines := [task.name for task in tasks if isinstance(task, RoutineTask)]:
            with self._errors_costing(routines):
                self._build_routines(routines, [path for one in programs.values() for path in one.graded.values()])
        for file, choice in programs.items():
            built.notes += choice.notes
            built.doubts |= dict.fromkeys(by_file[file], choice.doubts.get(file, ""))
            if choice.graded:
                with self._errors_costing(by_file[file]):
                    self._build_program(by_file[file], choice.graded[file], choice.spare)
                    self._find_called_routines(by_file[file], choice.graded[file])
        errors = list(dict.fromkeys(built.errors.values()))
        if not built.programs and errors:
            raise UserError("\n".join(errors))
        if not built.programs:
            raise UserError(f"it holds no {' or '.join(by_file) or 'routines'}", built.submission.path)
        built.review += [error.partition("\n")[0] for error in errors]
        built.notes = list(dict.fromkeys(built.notes))

    def build_model(self, path: Path, tasks: Sequence[Task]) -> None:
        """Build the course's model, which earns its points only when a user names it."""
        module = assemble_module(Source(path, self._options))
        names = [task.name for task in tasks if isinstance(task, RoutineTask)]
        if path.resolve() != self._assignment.framework.model:
            models = self._models_in(module, names)
            self._built.notes += [f"This is the grade of the course's model: {model}." for model in models]
        self._accept(names, self._link_routines([module], {}), [path])

    @contextmanager
    def _errors_costing(self, names: Sequence[str]) -> Iterator[None]:
        """Note an error against these tasks, and go on with the others."""
        try:
            yield
        except UserError as error:
            self._built.errors |= dict.fromkeys(names, str(error))

    def _accept(self, names: Sequence[str], program: Program, paths: Sequence[Path]) -> None:
        """Note the program that these tasks are to be graded in, and its sources."""
        self._built.programs |= dict.fromkeys(names, program)
        self._built.sources |= {name: list(map(self._students_name_for, paths)) for name in names}
        self._built.notes += map(str, program.warnings)

    def _students_name_for(self, path: Path) -> str:
        """Return a file's path from the folder that its student zipped or handed in."""
        parts = path.relative_to(self._survey.folder).parts
        archives = [index for index, part in enumerate(parts) if is_archive(Path(part))]
        return "/".join(parts[max(archives, default=-1) + 1 :])

    def _build_program(self, names: Sequence[str], path: Path, spare: Sequence[Path]) -> None:
        """Build a whole program for these tasks, with any of the `spare` sources that it needs."""
        source = Source(path, self._options)
        if is_flat(source):
            self._accept(names, link_program(source, self._assignment, Use.TASK), [path])
            return
        modules = [assemble_module(source)]
        if wanted_names(modules).difference(map(str.lower, self._assignment.shared_names)):
            modules = select_members([*modules, *self._spare_modules(spare)])
        paths = [module.file for module in modules]
        try:
            program = link_program(modules, self._assignment, Use.TASK)
        except NoStartError:
            if not self._survey.outline(path).has_return:
                raise
            program = link_program(modules, self._assignment, Use.RUN)  # which lends it a start that only exits
            self._built.notes.append(f"{path} has no `org 100h` or `..start:`, so it has no main program to run.")
        self._accept(names, program, paths)

    def _find_called_routines(self, names: Sequence[str], path: Path) -> None:
        """Find each routine that a file's scenarios call, if the student has given it another label."""
        tasks = [task for task in self._assignment.program_tasks if task.name in names]
        calls = {task.name: [use.name for use in task.visible_uses() if use.step == "call"] for task in tasks}
        called = list(dict.fromkeys(name for own in calls.values() for name in own if name.isidentifier()))
        source_map = self._built.programs[names[0]].source_map
        if all(map(source_map.find, called)):
            return
        coursework = replace(self._survey.coursework, parts={"": called}, programs=(), model_files=())
        choice = choose_routines(Survey(self._survey.folder, coursework, [path]), "", called)
        for name, own_label in choice.labels.items():
            if (label := source_map.find(own_label)) and not source_map.find(name):
                source_map.add_alias(name, label)
        self._built.notes += choice.notes
        for task_name, routines in calls.items():
            if doubts := [choice.doubts[name] for name in routines if name in choice.doubts]:
                self._built.doubts[task_name] = doubts[0]

    def _build_routines(self, names: Sequence[str], whole_programs: Sequence[Path]) -> None:
        """Build these routines. Their files are linked together wherever they can be one program."""
        built, survey = self._built, self._survey
        choice = choose_routines(survey, self._assignment.part, names)
        built.notes += choice.notes
        built.doubts |= choice.doubts
        built.relabelled += choice.labels
        choice.spare = [path for path in choice.spare if path not in whole_programs or not survey.outline(path).is_com]
        groups: list[list[Path]] = []
        for path in dict.fromkeys(choice.graded.values()):
            if path in whole_programs and not survey.outline(path).labels and not choice.labels:
                continue
            if group := next((one for one in groups if all(self._go_together(path, other) for other in one)), None):
                group.append(path)
            else:
                groups.append([path])
        if choice.models and not groups:
            self._build_group(names, [], choice)
        for group in groups:
            own = [name for name in names if choice.graded[name] in group]
            with self._errors_costing(own):
                try:
                    self._build_group(own, group, choice)
                except UserError as error:
                    self._build_around(error, own, group, choice)

    def _build_around(self, error: UserError, names: Sequence[str], paths: Sequence[Path], choice: Choice) -> None:
        """Build again without the lines that use an undefined symbol, which cost only the routines that reach them.

        Any other error is raised again.
        """
        built, options = self._built, self._options
        sources = [Source(path, options) for path in paths]
        files = {path: lines for source in sources for path, lines in source.files.items()}
        if not (lines := lines_with_undefined_symbols(sources, options.implicit_externs)):
            raise error
        self._options = replace(options, texts=texts_without(lines, files))
        try:
            self._build_group(names, paths, choice)
        except UserError:
            raise error from None
        finally:
            self._options = options
        program = built.programs[names[0]]
        program.source_map.sources.update(files)
        broken = routines_that_reach(lines, program, (task.name for task in self._assignment.routine_tasks))
        sound = [
            name
            for name in names
            if name not in broken and any(name in self._survey.outline(one).written for one in paths)
        ]
        for name in names:
            if name in broken or not (sound or name in choice.labels):
                del built.programs[name]
                built.errors[name] = str(error)
        if built.errors.keys().isdisjoint(names):
            built.notes.append(f"The routines were graded, though the rest of the program cannot be built: {error}")

    def _go_together(self, one: Path, other: Path) -> bool:
        """Return whether two sources can be modules of one program."""
        first, second = self._survey.outline(one), self._survey.outline(other)
        if first.is_com or second.is_com or (first.has_start and second.has_start):
            return False
        return first.labels.keys().isdisjoint(second.labels)

    def _build_group(self, names: Sequence[str], paths: Sequence[Path], choice: Choice) -> None:
        """Build one program from these sources and the spare ones that they need, without the model's routines."""
        built, sources = self._built, [Source(path, self._options) for path in paths]
        labels = {name: label for name, label in choice.labels.items() if choice.graded[name] in paths}
        if len(sources) == 1 and is_flat(sources[0]) and not self._assignment.framework.variables:
            built.notes += [f"Passed over {path}, which has none of the routines." for path in choice.spare]
            self._accept(names, self._link_routines(sources[0], labels), paths)
            return
        modules = [*map(self._assemble, sources), *self._spare_modules(choice.spare)]
        needed = select_members(modules)
        unneeded = (module for module in modules if module not in needed)
        built.notes += [f"Passed over {module.file}, which has none of the routines." for module in unneeded]
        included = {module: self._models_in(module, names) for module in needed}
        models = {path.resolve(): path for found in (*included.values(), choice.models) for path in found}
        own = [module for module in needed if not included[module]]
        if models:
            listed = ", ".join(map(str, models.values()))
            built.notes.insert(0, f"A copy of the course's model earns nothing: {listed}.")
            built.copies_model = not own
        linked = own or [Module(next(iter(models.values())), [Segment("code", bytearray([RET]))])]
        self._accept(names, self._link_routines(linked, labels), [module.file for module in own])

    def _link_routines(self, code: Source | list[Module], labels: dict[str, str]) -> Program:
        """Link routines so that the grader can call each alone."""
        program = link_program(code, self._assignment, Use.CALL, labels)
        if linear(program.load_segment) + len(program.image) > MEMORY_LIMIT:
            raise UserError("the program is too large to grade", program.file)
        if not program.source_map.find(GRADER):
            raise UserError("routines cannot be graded in a boot sector or a .bin file", program.file)
        return program

    def _spare_modules(self, paths: Sequence[Path]) -> Iterator[Module]:
        """Assemble sources as the members of a library, which are linked only if they are needed."""
        for path in paths:
            try:
                yield replace(self._assemble(Source(path, self._options)), from_library=True)
            except UserError as error:
                self._built.notes.append(f"Passed over {str(error).splitlines()[0]}")

    def _assemble(self, source: Source) -> Module:
        """Assemble a source that is to be linked, and say what is wrong if it is a .com program."""
        if not is_flat(source):
            return assemble_module(source)
        routines = self._survey.coursework.parts[self._assignment.part]
        if self._survey.outline(source.path).labels.keys().isdisjoint(routines):
            assemble_flat(source)  # an error in it says more
            raise UserError(f"it is a .com program, with no such routines as {', '.join(routines)}", source.path)
        hint = "put `segment code` in place of the `org` line"
        raise UserError(f"routines are graded in a segment, not in a .com program: {hint}", source.path)

    def _models_in(self, module: Module, routines: Sequence[str]) -> list[Path]:
        """Return the copies of the model that gave a module these routines. One in a false %if gave it nothing."""
        symbols = [symbol for name, symbol in module.labels.items() if name.lower() in map(str.lower, routines)]
        starts = {(symbol.segment, symbol.offset) for symbol in symbols}
        files = {entry.file for entry in module.lines if (entry.segment, entry.offset) in starts} - {module.file}
        return [path for path in sorted(files) if self._survey.coursework.is_model(module.sources[path])]
