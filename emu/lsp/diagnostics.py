"""Builds the open programs after each pause in typing, and shows the editor their errors and Quick Fixes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from emu.lsp.positions import Positions, normal, path_of, uri_of
from emu.lsp.project import Project
from emu.lsp.targets import Target
from emu.lsp.workspace import Workspace
from emu.toolchain.diagnostic import Diagnostic

_PAUSE = 0.1  # seconds without a key, after which the program is built
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


class DiagnosticPublisher:
    """Keeps the errors that the editor shows up to date with the workspace."""

    def __init__(self, server: LanguageServer, files: Workspace) -> None:
        self._server, self._files = server, files
        self._positions = Positions(server)
        self._shown: dict[Target, Project] = {}  # each open program, as it was when it was last built
        self._marked: set[Path] = set()  # the files that the editor shows errors in
        self._task: asyncio.Task[None] | None = None
        self._builder = ThreadPoolExecutor(1)  # so that requests are answered while NASM runs

    def check_soon(self, edited: Path | None = None) -> None:
        """Check the open programs once the typing has paused, beginning with that of the `edited` file."""
        if self._task:
            self._task.cancel()
        self._task = asyncio.create_task(self._check(edited))

    async def _check(self, edited: Path | None) -> None:
        """After a pause, build each open program that has changed, and publish its errors."""
        await asyncio.sleep(_PAUSE)
        paths = sorted(self._files.open_files, key=lambda path: path != edited)
        projects = list(dict.fromkeys(map(self._files.project, paths)))
        targets = {project.target for project in projects}
        self._shown = {target: project for target, project in self._shown.items() if target in targets}
        for project in projects:
            is_stale = not project.built
            if is_stale:
                project.built = await asyncio.get_running_loop().run_in_executor(self._builder, project.build)
            self._shown[project.target] = project
            if is_stale and project is not projects[-1]:
                self._publish()
        self._publish()

    def _publish(self) -> None:
        """Send the errors of every open program, and clear those of files that no longer have any."""
        marks: dict[Path, list[lsp.Diagnostic]] = {path: [] for path in (*self._marked, *self._files.open_files)}
        for project in self._shown.values():
            for diagnostic in project.built.diagnostics if project.built else ():
                path, mark = self._mark(project, diagnostic)
                if mark not in marks.setdefault(path, []):  # two programs may include one file
                    marks[path].append(mark)
        for path, found in marks.items():
            self._server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri_of(path), found))
        self._marked = {path for path, found in marks.items() if found}

    def _mark(self, project: Project, diagnostic: Diagnostic) -> tuple[Path, lsp.Diagnostic]:
        """Return the file that a diagnostic is shown in, and how. One with no line goes at the program's top."""
        path = diagnostic.file if diagnostic.file and diagnostic.line else project.target.files[0]
        number = diagnostic.line or 1
        span = lsp.Range(lsp.Position(number - 1, 0), lsp.Position(number, 0))
        if found := project.line_at(path, number):
            line, tokens = found[1], found[1].statement.tokens
            whole = (tokens[0].column, tokens[-1].end) if tokens else (0, len(line.text))
            span = self._positions.range(line, *diagnostic.columns or whole)
        text = "\n".join(filter(None, [diagnostic.message, diagnostic.hint]))
        if diagnostic.file and diagnostic.file != path:
            text = f"{diagnostic.file.name}: {text}"
        return normal(path), lsp.Diagnostic(span, text, _SEVERITIES[diagnostic.severity], source="mousetrap")

    def quick_fixes(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        """Return the corrections that the advice proposes for some lines."""
        path = path_of(params.text_document.uri)
        project = self._files.project(path)
        actions = []
        for diagnostic in project.built.diagnostics if project.built else ():  # none, if the text has changed since
            file, mark = self._mark(project, diagnostic)
            is_asked = file == path and params.range.start.line <= mark.range.start.line <= params.range.end.line
            if is_asked and (found := project.line_at(path, mark.range.start.line + 1)):
                for fix in diagnostic.fixes:
                    edit = lsp.TextEdit(self._positions.range(found[1], fix.start, fix.end), fix.text)
                    title = f"Write {' then '.join(fix.lines)}" if fix.text else "Remove the line"
                    changes = lsp.WorkspaceEdit({params.text_document.uri: [edit]})
                    is_only = len(diagnostic.fixes) == 1
                    actions.append(lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, [mark], is_only, edit=changes))
        return actions
