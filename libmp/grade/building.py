"""Builds a submission without trusting it."""

import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from emu.errors import UserError
from emu.toolchain.build import assemble_module
from emu.toolchain.linker import select_members
from emu.toolchain.module import Module, Reference
from emu.toolchain.program import Program
from emu.toolchain.source import Source
from libmp.grade.harness import GRADER, MEMORY_LIMIT
from libmp.grade.submissions import MAX_FILES, Choice, Submission, choose_sources, files_under
from libmp.linking import COURSE_OPTIONS, link_maze_program

MAX_ZIP_BYTES = 32 << 20  # unpacked
MAX_ZIP_DEPTH = 2

_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass
class Built:
    submission: Submission
    program: Program
    notes: list[str]
    zips: dict[str, str] = field(default_factory=dict)  # where each was unpacked -> its own path

    def display_name(self, text: Path | str) -> str:
        """Put the zips' paths in place of the temporary folders, which are gone."""
        for unpacked, path in self.zips.items():
            text = str(text).replace(unpacked, path)
        return str(text)


def build_submission(submission: Submission, part: str) -> Built:
    if submission.class_folder and submission.path.is_symlink():
        raise UserError("it is a link, and links in a class are not followed", submission.path)
    return _build(submission, submission.path, part, MAX_ZIP_DEPTH)


def _build(submission: Submission, path: Path, part: str, zips_left: int) -> Built:
    if path.is_dir():
        zips = [] if any(files_under(path, ".asm")) else list(files_under(path, ".zip"))
        if len(zips) == 1 and zips_left:
            return _build(submission, zips[0], part, zips_left)
        return _link(submission, choose_sources(path, part), path)
    if not path.is_file():
        raise UserError("it is not a file or a folder", path)
    if path.suffix.lower() != ".zip":  # beside its classmates, a file has no folder of its own
        return _link(submission, Choice([path], [], []), None if submission.class_folder else path.parent)
    with TemporaryDirectory(prefix="mousetrap-") as unpacked:
        _unpack(path, unpacked)
        try:
            built = _build(submission, Path(unpacked), part, zips_left - 1)
        except UserError as error:
            raise UserError(str(error).replace(unpacked, str(path))) from None
    built.zips[unpacked] = str(path)
    built.notes = [built.display_name(note) for note in built.notes]
    return built


def _unpack(path: Path, folder: str) -> None:
    """`extract` makes no links and drops `..`, and it stops at each entry's declared size."""
    too_large = UserError(f"it passes the limit of {MAX_ZIP_BYTES >> 20} MB or {MAX_FILES:,} files", path)
    if path.stat().st_size > MAX_ZIP_BYTES:
        raise too_large
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_ZIP_BYTES:
                raise too_large
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise UserError("only stored and deflated zips are read", path)  # others unpack without limit
            for entry in entries:
                entry.filename = entry.filename.replace("\\", "/")  # as some Windows tools write them
                archive.extract(entry, folder)
    except _DAMAGED_ZIP:
        raise UserError("it is not a zip, or is damaged or encrypted", path) from None


def _link(submission: Submission, choice: Choice, readable_folder: Path | None) -> Built:
    options = replace(COURSE_OPTIONS, untrusted=True, readable_folder=readable_folder)
    modules = [assemble_module(Source(path, options)) for path in choice.graded]
    for path in choice.spare:
        with suppress(UserError):
            modules.append(replace(assemble_module(Source(path, options)), from_library=True))
    modules = select_members(modules)
    _give_a_start(modules[0])
    program = link_maze_program(modules, [GRADER])
    if program.load_segment * 16 + len(program.image) > MEMORY_LIMIT:
        raise UserError("the program is too large to grade", choice.graded[0])
    notes = [f"Graded {choice.graded[0]}, and passed over {other}." for other in choice.passed_over]
    return Built(submission, program, [*notes, *program.warnings])


def _give_a_start(module: Module) -> None:
    """The linker wants one. The grader never uses it."""
    if not module.segments:
        raise UserError("it holds no code", module.file)
    code = next((entry.segment for entry in module.lines if not entry.is_data), module.segments[0])
    module.start = module.start or Reference(code, None, 0)
