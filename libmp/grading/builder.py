"""Builds a submission without trusting it: finds the work in it, and makes a program for each task."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from emu.errors import UserError
from emu.syntax.lexer import Dialect
from emu.toolchain.build import Code, read_inputs
from emu.toolchain.linker import NoStartError, select_members
from emu.toolchain.module import Module, Segment
from emu.toolchain.program import Program
from emu.toolchain.source import Source, SourceOptions, read_lines
from emu.x86.addresses import linear
from emu.x86.decode import RET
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
from libmp.submissions.selection import Choice, check_sources, choose_program, choose_routines, linkable_groups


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
        builder.build_model(paths[0], [task.name for task in tasks if isinstance(task, RoutineTask)])
    else:
        builder.build(tasks)
    return built


class _Builder:
    """Fills in a `Built`. An error in one file costs only the tasks that are in it.

    Every program is made as `mousetrap run` makes one: `read_inputs`, and then `link_program`.
    """

    def __init__(self, built: Built, survey: Survey, readable_folder: Path | None) -> None:
        self._built, self._assignment, self._survey = built, built.assignment, survey
        options = replace(source_options(built.assignment), dialect=built.submission.dialect)
        self._options = replace(options, untrusted=True, readable_folder=readable_folder)

    def build(self, tasks: Sequence[Task]) -> None:
        """Find and build the work for these tasks. Raise UserError if none of it can be built."""
        built, survey = self._built, self._survey
        by_file: dict[str, list[ProgramTask]] = {}
        for task in tasks:
            if isinstance(task, ProgramTask):
                by_file.setdefault(task.file, []).append(task)
        programs = {file: choose_program(survey, file) for file in by_file}
        if routines := [task.name for task in tasks if isinstance(task, RoutineTask)]:
            with self._errors_costing(routines):
                self._add_routines(routines, [path for one in programs.values() for path in one.graded.values()])
        for file, choice in programs.items():
            names = [task.name for task in by_file[file]]
            built.notes += choice.notes
            built.doubts |= dict.fromkeys(names, choice.doubts.get(file, ""))
            if choice.graded:
                with self._errors_costing(names):
                    self._add_program(names, choice.graded[file], choice.spare)
                    self._find_called_routines(by_file[file], choice.graded[file])
        errors = list(dict.fromkeys(built.errors.values()))
        if not built.programs and errors:
            raise UserError("\n".join(errors))
        if not built.programs:
            raise UserError(f"it holds no {' or '.join(by_file) or 'routines'}", built.submission.path)
        built.review += [error.partition("\n")[0] for error in errors]
        built.notes = list(dict.fromkeys(built.notes))

    def build_model(self, path: Path, names: Sequence[str]) -> None:
        """Build the course's model, which earns its points only when a user names it."""
        code = read_inputs([path], self._options)
        if isinstance(code, list) and path.resolve() != self._assignment.framework.model:
            models = self._models_in(code[0], names)
            self._built.notes += [f"This is the grade of the course's model: {model}." for model in models]
        self._link(names, code, Use.CALL, [path])

    @contextmanager
    def _errors_costing(self, names: Sequence[str]) -> Iterator[None]:
        """Note an error against these tasks, and go on with the others."""
        try:
            yield
        except UserError as error:
            self._built.errors |= dict.fromkeys(names, str(error))

    def _with_spares(self, modules: list[Module], spare: Sequence[Path]) -> list[Module]:
        """Return the modules, with those of the `spare` sources that define something that they need."""
        members: list[Module] = []
        for path in spare:
            try:
                if isinstance(code := read_inputs([path], self._options), list):
                    members += (replace(module, from_library=True) for module in code)
            except UserError as error:
                self._built.notes.append(f"Passed over {str(error).splitlines()[0]}")
        return select_members([*modules, *members])

    def _link(
        self, names: Sequence[str], code: Code, use: Use, paths: Sequence[Path], labels: dict[str, str] | None = None
    ) -> None:
        """Make the program that these tasks are to be graded in, and note it with its sources."""
        program = link_program(code, self._assignment, use, labels)
        if use is Use.CALL and linear(program.load_segment) + len(program.image) > MEMORY_LIMIT:
            raise UserError("the program is too large to grade", program.file)
        if use is Use.CALL and not program.source_map.find(GRADER):
            raise UserError("routines cannot be graded in a boot sector or a .bin file", program.file)
        self._built.programs |= dict.fromkeys(names, program)
        self._built.sources |= {name: list(map(self._students_name_for, paths)) for name in names}
        self._built.notes += map(str, program.warnings)

    def _students_name_for(self, path: Path) -> str:
        """Return a file's path from the folder that its student zipped or handed in."""
        parts = path.relative_to(self._survey.folder).parts
        archives = [index for index, part in enumerate(parts) if is_archive(Path(part))]
        return "/".join(parts[max(archives, default=-1) + 1 :])

    # Whole programs

    def _add_program(self, names: Sequence[str], path: Path, spare: Sequence[Path]) -> None:
        """Build a whole program for these tasks. The library supplies what it can, and the `spare` sources the rest."""
        code, paths = read_inputs([path], self._options), [path]
        if isinstance(code, list) and wanted_names(code) - self._survey.coursework.library:
            code = self._with_spares(code, spare)
            paths = [module.file for module in code]
        try:
            self._link(names, code, Use.TASK, paths)
        except NoStartError:
            if not self._survey.outline(path).has_return:
                raise
            self._link(names, code, Use.RUN, paths)  # which lends it a start that only exits
            self._built.notes.append(f"{path} has no `org 100h` or `..start:`, so it has no main program to run.")

    def _find_called_routines(self, tasks: Sequence[ProgramTask], path: Path) -> None:
        """Find each routine that a file's scenarios call, if the student has given it another label."""
        calls = {task.name: [use.name for use in task.visible_uses() if use.step == "call"] for task in tasks}
        called = list(dict.fromkeys(name for own in calls.values() for name in own if name.isidentifier()))
        source_map = self._built.programs[tasks[0].name].source_map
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

    # Routines

    def _add_routines(self, names: Sequence[str], whole_programs: Sequence[Path]) -> None:
        """Build these routines. Their files are linked together wherever they can be one program."""
        built, survey = self._built, self._survey
        choice = choose_routines(survey, self._assignment.part, names)
        built.notes += choice.notes
        built.doubts |= choice.doubts
        built.relabelled += choice.labels
        choice.spare = [path for path in choice.spare if path not in whole_programs or not survey.outline(path).is_com]
        paths = list(dict.fromkeys(choice.graded.values()))
        paths = [path for path in paths if path not in whole_programs or survey.outline(path).labels or choice.labels]
        if choice.models and not paths:
            self._link(names, self._without_models([], names, choice.models), Use.CALL, [])
        for group in linkable_groups(survey, paths):
            own = [name for name in names if choice.graded[name] in group]
            with self._errors_costing(own):
                try:
                    self._add_group(own, group, choice, self._options)
                except UserError as error:
                    self._add_group_around(error, own, group, choice)

    def _add_group(self, names: Sequence[str], paths: Sequence[Path], choice: Choice, options: SourceOptions) -> None:
        """Build one program of routines from these sources, and the spare ones that they need."""
        code, used = read_inputs(paths, options), paths
        if isinstance(code, list):
            code = self._without_models(self._with_spares(code, choice.spare), names, choice.models)
            used = [module.file for module in code if module.sources]
        elif self._assignment.framework.variables:
            if self._survey.outline(paths[0]).labels.keys().isdisjoint(names):
                link_program(code, self._assignment, Use.TASK)  # an error in it says more
                raise UserError(f"it is a .com program, with no such routines as {', '.join(names)}", paths[0])
            hint = "put `segment code` in place of the `org` line"
            raise UserError(f"routines are graded in a segment, not in a .com program: {hint}", paths[0])
        for path in choice.spare:
            if path not in used and not any(note.startswith(f"Passed over {path}") for note in self._built.notes):
                self._built.notes.append(f"Passed over {path}, which has none of the routines.")
        labels = {name: label for name, label in choice.labels.items() if choice.graded[name] in paths}
        self._link(names, code, Use.CALL, used, labels)

    def _add_group_around(self, error: UserError, names: Sequence[str], paths: Sequence[Path], choice: Choice) -> None:
        """Build again without the lines that use an undefined symbol, which cost only the routines that reach them.

        Any other error is raised again.
        """
        built, options = self._built, self._options
        sources = [Source(path, options) for path in paths]
        files = {path: lines for source in sources for path, lines in source.files.items()}
        if not (lines := lines_with_undefined_symbols(sources, options.implicit_externs)):
            raise error
        try:
            self._add_group(names, paths, choice, replace(options, texts=texts_without(lines, files)))
        except UserError:
            raise error from None
        program = built.programs[names[0]]
        program.source_map.sources.update(files)
        broken = routines_that_reach(lines, program, (task.name for task in self._assignment.routine_tasks))
        written = {name for path in paths for name in self._survey.outline(path).written}
        has_sound_work = bool(written.intersection(names).difference(broken))
        for name in names:
            if name in broken or not (has_sound_work or name in choice.labels):
                del built.programs[name]
                built.errors[name] = str(error)
        if built.errors.keys().isdisjoint(names):
            built.notes.append(f"The routines were graded, though the rest of the program cannot be built: {error}")

    def _without_models(self, modules: list[Module], names: Sequence[str], others: Sequence[Path]) -> list[Module]:
        """Return the modules that took none of these routines from the model, or else one empty module.

        A note names each copy of the model, among them the `others` that lie in the submission.
        """
        included = {module: self._models_in(module, names) for module in modules}
        models = list({path.resolve(): path for found in (*included.values(), others) for path in found}.values())
        own = [module for module in modules if not included[module]]
        if models:
            self._built.notes.insert(0, f"A copy of the course's model earns nothing: {', '.join(map(str, models))}.")
            self._built.copies_model = not own
        return own or [Module(models[0], [Segment("code", bytearray([RET]))])]

    def _models_in(self, module: Module, routines: Sequence[str]) -> list[Path]:
        """Return the copies of the model that gave a module these routines. One in a false %if gave it nothing."""
        symbols = [symbol for name, symbol in module.labels.items() if name.lower() in map(str.lower, routines)]
        starts = {(symbol.segment, symbol.offset) for symbol in symbols}
        files = {entry.file for entry in module.lines if (entry.segment, entry.offset) in starts} - {module.file}
        return [path for path in sorted(files) if self._survey.coursework.is_model(module.sources[path])]
