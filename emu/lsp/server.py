"""Connects the workspace to an editor: follows its edits, and answers its requests.

The protocol is specified in microsoft/language-server-protocol.
"""

import logging
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from emu.errors import UserError
from emu.lsp import navigation
from emu.lsp.completion import completions
from emu.lsp.diagnostics import DiagnosticPublisher
from emu.lsp.hover import hover
from emu.lsp.positions import Positions, path_of, uri_of
from emu.lsp.project import Occurrence
from emu.lsp.targets import read_settings
from emu.lsp.workspace import LibraryLoader, Workspace


class _Refusal(JsonRpcException):
    """The answer to a request that cannot be met, such as a rename to a name that is taken."""


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], _Refusal))


class Server(LanguageServer):
    """The language server. `start_io` serves one editor until that goes."""

    def __init__(self, load_library: LibraryLoader) -> None:
        super().__init__("mousetrap", version("mousetrap"), lsp.TextDocumentSyncKind.Full)
        logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_worth_logging)
        self.files = Workspace(load_library)
        self._diagnostics = DiagnosticPublisher(self, self.files)
        self._positions = Positions(self)
        self._sent_settings: object = None  # by an editor that cannot be asked for them
        self._handle(lsp.TEXT_DOCUMENT_DID_OPEN, self._opened)
        self._handle(lsp.TEXT_DOCUMENT_DID_CHANGE, self._changed)
        self._handle(lsp.TEXT_DOCUMENT_DID_SAVE, self._changed_on_disk)
        self._handle(lsp.TEXT_DOCUMENT_DID_CLOSE, self._closed)
        self._handle(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._changed_on_disk)
        self._handle(lsp.WORKSPACE_DID_CHANGE_CONFIGURATION, self._reconfigured)
        self._handle_at_token(lsp.TEXT_DOCUMENT_HOVER, self._hover)
        self._handle_at_token(lsp.TEXT_DOCUMENT_DEFINITION, self._definition)
        self._handle_at_token(lsp.TEXT_DOCUMENT_REFERENCES, self._references, otherwise=[])
        self._handle_at_token(lsp.TEXT_DOCUMENT_PREPARE_RENAME, self._prepare_rename)
        self._handle_at_token(lsp.TEXT_DOCUMENT_RENAME, self._rename)
        self._handle(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, self._outline)
        self._handle(lsp.TEXT_DOCUMENT_COMPLETION, self._completions, lsp.CompletionOptions(trigger_characters=["."]))
        fixes_only = lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix])
        self._handle(lsp.TEXT_DOCUMENT_CODE_ACTION, self._diagnostics.quick_fixes, fixes_only)

    def _handle(self, method: str, handler: Callable[[Any], Any], options: object = None) -> None:
        """Register the handler of a message. A UserError that it raises becomes the reply."""

        def respond(params: Any) -> Any:
            try:
                return handler(params)
            except UserError as error:
                raise _Refusal(error.message, lsp.LSPErrorCodes.RequestFailed) from None

        self.feature(method, options)(respond)

    def _handle_at_token(self, method: str, handler: Callable[[Occurrence, Any], Any], otherwise: Any = None) -> None:
        """Register the handler of a request about the token under the cursor, and the reply if there is none."""

        def respond(params: lsp.TextDocumentPositionParams) -> Any:
            project = self.files.project(path := path_of(params.text_document.uri))
            if not (found := project.line_at(path, params.position.line + 1)):
                return otherwise
            column = self._positions.column(found[1], params.position)
            touching = [token for token in found[1].statement.tokens if token.column <= column <= token.end]
            # Between a name and a bracket or a comma, the name is meant.
            touching.sort(key=lambda token: (token.is_name, token.value is not None, token.is_string), reverse=True)
            return handler(Occurrence(project, *found, touching[0]), params) if touching else otherwise

        self._handle(method, respond)

    # Following the editor

    def _opened(self, params: lsp.DidOpenTextDocumentParams) -> None:
        path = path_of(params.text_document.uri)
        self.files.edit(path, params.text_document.text)
        self.files.reread()
        self._configure([path])

    def _changed(self, params: lsp.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        self.files.edit(path_of(uri), self.workspace.get_text_document(uri).source)
        self._diagnostics.check_soon(path_of(uri))

    def _changed_on_disk(self, _: object) -> None:
        self.files.reread()
        self._diagnostics.check_soon()

    def _closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        self.files.close(path_of(params.text_document.uri))
        self._diagnostics.check_soon()

    def _reconfigured(self, params: lsp.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict):
            self._sent_settings = params.settings.get("mousetrap")
        self._configure(self.files.open_files)

    def _configure(self, paths: list[Path]) -> None:
        """Ask the editor for the settings of some files, and then check them."""

        def take(answers: Iterable[Any]) -> None:
            for path, answer in zip(paths, answers, strict=False):
                root = Path(self.workspace.root_path or path.parent)
                folder = root if path.is_relative_to(root) else path.parent
                self.files.configure(path, read_settings(answer or {}, folder))
            self._diagnostics.check_soon()

        if self.client_capabilities.workspace and self.client_capabilities.workspace.configuration:
            items = [lsp.ConfigurationItem(uri_of(path), "mousetrap") for path in paths]
            self.workspace_configuration(lsp.ConfigurationParams(items), take)
        else:
            take(self._sent_settings for _ in paths)

    # Requests about the token under the cursor

    def _hover(self, use: Occurrence, _: lsp.HoverParams) -> lsp.Hover | None:
        contents = lsp.MarkupContent(lsp.MarkupKind.Markdown, hover(use))
        return lsp.Hover(contents, self._positions.of_token(use.line, use.token)) if contents.value else None

    def _definition(self, use: Occurrence, _: lsp.DefinitionParams) -> lsp.Location | None:
        if top := navigation.top_of_include(use):
            return self._positions.location(top, None)
        found = navigation.definition(use)
        return self._positions.location(found[1].line, found[1].token) if found else None

    def _references(self, use: Occurrence, params: lsp.ReferenceParams) -> list[lsp.Location]:
        found = navigation.references(use)
        if not params.context.include_declaration:
            found = [one for one in found if not (one.symbol and one.symbol.line is one.line)]
        return [self._positions.location(one.line, one.token) for one in found]

    def _prepare_rename(self, use: Occurrence, _: lsp.PrepareRenameParams) -> lsp.Range | None:
        if not use.token.is_name:
            return None
        navigation.check_renamable(use)
        return self._positions.of_token(use.line, use.token)

    def _rename(self, use: Occurrence, params: lsp.RenameParams) -> lsp.WorkspaceEdit:
        changes: dict[str, list[lsp.TextEdit]] = {}
        for (_, _, line, token), text in navigation.rename(use, params.new_name.strip()):
            changes.setdefault(uri_of(line.file), []).append(lsp.TextEdit(self._positions.of_token(line, token), text))
        return lsp.WorkspaceEdit(changes)

    # Other requests

    def _completions(self, params: lsp.CompletionParams) -> lsp.CompletionList | None:
        project = self.files.project(path := path_of(params.text_document.uri))
        found = project.line_at(path, params.position.line + 1)
        if not found:
            return None
        source, line = found
        column = self._positions.column(line, params.position)
        start, words = completions(project, source, line, column)
        typed = self._positions.range(line, start, column)
        items = [
            lsp.CompletionItem(text, kind=kind, detail=detail, text_edit=lsp.TextEdit(typed, text))
            for text, kind, detail in words
        ]
        return lsp.CompletionList(is_incomplete=True, items=items)  # so that the editor asks again after each key

    def _outline(self, params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
        path = path_of(params.text_document.uri)
        return navigation.outline(self.files.project(path), path, self._positions)
