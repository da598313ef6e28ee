"""Converts between our paths and columns, and the protocol's URIs and positions."""

import os
from pathlib import Path
from typing import NamedTuple

from lsprotocol.types import Location, Position, Range
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import PositionCodec

from emu.syntax.lexer import Token
from emu.syntax.symbols import SourceLine


def normal(path: Path) -> Path:
    """Return a path with no `..` in it. Its links stay, since the editor knows the file by them."""
    return Path(os.path.normpath(path))


def path_of(uri: str) -> Path:
    return normal(Path(to_fs_path(uri) or uri))


def uri_of(path: Path) -> str:
    return from_fs_path(str(normal(path))) or str(path)


class Positions(NamedTuple):
    """Converts columns. We count characters, and an editor counts the units of the encoding that was agreed on."""

    server: LanguageServer

    @property
    def _codec(self) -> PositionCodec:
        return self.server.workspace.position_codec

    def column(self, line: SourceLine, position: Position) -> int:
        """Return the column in a line of one of the editor's positions."""
        return self._codec.position_from_client_units([line.text], Position(0, position.character)).character

    def range(self, line: SourceLine, start: int, end: int) -> Range:
        """Return two columns of a line as the editor's range."""
        first, last = (self._codec.client_num_units(line.text[:column]) for column in (start, end))
        return Range(Position(line.number - 1, first), Position(line.number - 1, last))

    def of_token(self, line: SourceLine, token: Token) -> Range:
        return self.range(line, token.column, token.end)

    def location(self, line: SourceLine, token: Token | None) -> Location:
        """Return where a token is, or with none, the start of its line."""
        return Location(uri_of(line.file), self.of_token(line, token) if token else self.range(line, 0, 0))
