"""The protocol's frames: a header that gives a length, an empty line, and that many bytes of JSON."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

MAX_HEADER_LINE = 4096
MAX_BODY = 16 << 20

# It is searched for, so that a frame is still found after stray bytes.
_LENGTH = re.compile(rb"content-length[ \t]*:[ \t]*([0-9]{1,18})\s*$", re.I)


class Malformed(NamedTuple):
    """Stands for a frame that holds no message."""

    reason: str


def encode(message: dict[str, Any]) -> bytes:
    """Return a message as a frame."""
    body = json.dumps(message, separators=(",", ":")).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def read_messages(stream: IO[bytes]) -> Iterator[dict[str, Any] | Malformed]:
    """Yield each message until the stream ends."""
    length, in_header = None, False
    while line := stream.readline(MAX_HEADER_LINE):
        if line.strip():
            in_header = True
            if match := _LENGTH.search(line):
                length = int(match[1])
        elif in_header:
            if length is None:
                yield Malformed("the frame has no Content-Length with a number of bytes")
            elif length > MAX_BODY:
                yield Malformed(f"the frame is larger than the limit of {MAX_BODY >> 20} MB")
            elif len(body := stream.read(length)) == length:
                yield _decode(body)
            length, in_header = None, False


def _decode(body: bytes) -> dict[str, Any] | Malformed:
    try:
        message = json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        return Malformed(f"the frame is not JSON: {error}")
    return message if isinstance(message, dict) else Malformed("the frame is not a JSON object")
