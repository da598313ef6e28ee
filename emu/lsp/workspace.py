"""Keeps the open files, and the parsed programs that they are part of."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from emu.errors import UserError
from emu.lsp.project import Build, Library, Project
from emu.lsp.targets import Settings, Target, target_of
from emu.toolchain.diagnostic import Diagnostic

LibraryLoader = Callable[[Path | None], Library]  # given an assignment's file, if there is one; may raise UserError


class _Loaded(NamedTuple):
    """An assignment's library, and when its file had last changed as it was loaded."""

    library: Library  # the one for no assignment, if there was an error
    modified: float | None
    error: UserError | None = None


class Workspace:
    """The files that are open in the editor. What is worked out from them is kept until it may have changed."""

    def __init__(self, load_library: LibraryLoader) -> None:
        self._load_library = load_library
        self._texts: dict[Path, str] = {}
        self._settings: dict[Path, Settings] = {}
        self._targets: dict[Path, Target] = {}
        self._libraries: dict[Path | None, _Loaded] = {}
        self._projects: dict[tuple[Target, Settings], Project] = {}

    @property
    def open_files(self) -> list[Path]:
        return list(self._texts)

    def edit(self, path: Path, text: str) -> None:
        """Take a file's text, as it is opened or changed."""
        self._texts[path] = text
        self._projects = {key: project for key, project in self._projects.items() if not project.depends_on(path)}

    def close(self, path: Path) -> None:
        self._texts.pop(path, None)
        self._settings.pop(path, None)
        self.reread()

    def configure(self, path: Path, settings: Settings) -> None:
        self._settings[path] = settings
        self._targets.pop(path, None)

    def reread(self) -> None:
        """Forget what was read from the disk. An assignment is run again only if its file has changed."""
        self._targets.clear()
        self._projects.clear()
        self._libraries = {file: one for file, one in self._libraries.items() if one.modified == _modified(file)}

    def project(self, path: Path) -> Project:
        """Return the program that a file is part of. It is the same object until something changes."""
        settings = self._settings.get(path, Settings(confined_to=path.parent))  # until the editor vouches for it
        library, _, error = self._load(settings.assignment)
        texts, folder = {file.resolve(): text for file, text in self._texts.items()}, settings.confined_to
        options = replace(library.options, texts=texts, untrusted=folder is not None, readable_folder=folder)
        if path not in self._targets:
            self._targets[path] = target_of(path, settings, options)
        key = self._targets[path], settings
        if key not in self._projects:
            project = self._projects[key] = Project(key[0], library, options)
            if error:  # without its library, a build would give false errors
                project.built = Build((Diagnostic("error", None, None, f"the assignment cannot be loaded: {error}"),))
        return self._projects[key]

    def _load(self, assignment: Path | None) -> _Loaded:
        if assignment not in self._libraries:
            modified = _modified(assignment)
            try:
                self._libraries[assignment] = _Loaded(self._load_library(assignment), modified)
            except UserError as error:
                self._libraries[assignment] = _Loaded(self._load_library(None), modified, error)
        return self._libraries[assignment]


def _modified(file: Path | None) -> float | None:
    return file.stat().st_mtime if file and file.is_file() else None
