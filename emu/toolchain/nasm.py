"""Running NASM on a gathered source, and turning its complaints into the user's own files and lines."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from emu.errors import UserError, suggestion
from emu.toolchain.source import Source, SourceLine, words

TIME_LIMIT = 10  # seconds
MEMORY_LIMIT = 256 << 20
OUTPUT_LIMIT = 16 << 20
MAX_MESSAGES = 20

# Course programs use names that NASM has since given to registers. They are renamed, and named back.
RENAMED = "@reserved"
_NEW_REGISTER = re.compile(r"\b(?:k[0-7]|r(?:[89]|1[0-5])[bwdl]?|bnd[0-3]|tmm[0-7])\b", re.I)

_INPUT = "source.asm"
_MESSAGE = re.compile(rf"^(?:{_INPUT}:(\d+)|{_INPUT}|nasm): (warning|error|fatal|panic|critical): (.*)$", re.M)
_UNDEFINED = re.compile(r"symbol `(.+)' (?:not defined|undefined)")
_MASM = re.compile(r"\s*(\.model\s|assume\s+\w+:|extrn\s|\w+\s+(endp|ends|macro)\b|\w+\s+proc\b)", re.I)


class Output(NamedTuple):
    files: dict[str, bytes]  # "output", and any listing or map
    warnings: list[str]


class _Message(NamedTuple):
    line: SourceLine | None
    severity: str
    text: str


def assemble(source: Source, *arguments: str, epilogue: str = "") -> Output:
    """Assemble in a temporary folder. Line N of NASM's input is `source.lines[N - 1]`."""
    # Old programs declare a name both GLOBAL and EXTERN. To today's NASM, EXTERN alone means that.
    declarations = (words(line.text) for line in source.lines if "extern" in line.text.lower())
    declared = {name for line in declarations if line and line[0].lower() == "extern" for name in line[1:]}
    lines = [_without_globals(line.text, declared) for line in source.lines]
    externs: list[str] = []
    while True:
        files, messages = _run(source, "\n".join([*lines, epilogue, ""]), externs, arguments)
        errors = [message for message in messages if message.severity != "warning"]
        if not errors:
            return Output(files, [_describe(source, message) for message in messages[:MAX_MESSAGES]])
        undefined = {match[1] for error in errors if (match := _UNDEFINED.match(error.text))}
        importable = {name for name in undefined if name.lower() in source.options.implicit_externs} - {*externs}
        if not importable or "bin" in arguments:
            raise _assembly_error(source, errors)
        externs += sorted(importable)
        lines = [_without_globals(line, importable) for line in lines]


def _without_globals(line: str, names: set[str]) -> str:
    declared = words(line)[1:] if line.lstrip()[:6].lower() == "global" else []
    kept = [name for name in declared if name.lower() not in map(str.lower, names)]
    return line if kept == declared else f"global {', '.join(kept)}" if kept else ""


def _run(
    source: Source, text: str, externs: list[str], arguments: tuple[str, ...]
) -> tuple[dict[str, bytes], list[_Message]]:
    options = source.options
    nasm = shutil.which("nasm")
    if not nasm:
        raise UserError("NASM is not on PATH. Install it: `sudo apt-get install nasm`, or `brew install nasm`")
    command = [nasm, *arguments, "-w-label-orphan", "-o", "output", _INPUT]
    command += [f"-D{define}" for define in options.defines]
    command += [f"-D{name}={name}{RENAMED}" for name in set(_NEW_REGISTER.findall(text))]
    command += [word for name in externs for word in ("--before", f"extern {name}")]
    if not options.untrusted:
        command += [f"-I{folder.resolve()}{os.sep}" for folder in (source.path.parent, *options.include_folders)]
    with TemporaryDirectory(prefix="mousetrap-") as name:
        folder = Path(name)
        (folder / _INPUT).write_text(text, "utf-8", "surrogateescape")
        try:
            with (folder / "messages").open("wb") as log:
                status = subprocess.run(
                    command,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    timeout=TIME_LIMIT,
                    env={} if options.untrusted else None,
                    preexec_fn=_confine if options.untrusted and sys.platform != "win32" else None,
                ).returncode
        except subprocess.TimeoutExpired:
            raise UserError(f"NASM did not finish within {TIME_LIMIT} seconds", source.path) from None
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
    log_text = files["messages"][: 1 << 20].decode("utf-8", "replace").replace(RENAMED, "")
    messages = [
        _Message(source.lines[int(number) - 1] if 0 < int(number or 0) <= len(source.lines) else None, *rest)
        for number, *rest in _MESSAGE.findall(log_text)
    ]
    if status and all(message.severity == "warning" for message in messages):
        raise UserError("NASM failed, or passed its limit of memory or output", source.path)
    return files, messages


def _confine() -> None:
    """Leave NASM descriptors for its input and output alone, so that no macro trick can open a third file."""
    import resource

    limits = {resource.RLIMIT_NOFILE: 5, resource.RLIMIT_FSIZE: OUTPUT_LIMIT, resource.RLIMIT_CORE: 0}
    limits[resource.RLIMIT_CPU] = 2 * int(TIME_LIMIT) + 1  # in case whoever would stop it is killed first
    if sys.platform == "linux":  # macOS refuses this limit
        limits[resource.RLIMIT_AS] = MEMORY_LIMIT
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))


def _assembly_error(source: Source, errors: list[_Message]) -> UserError:
    for line in source.lines:
        if _MASM.match(line.text):
            message = f"this is MASM source ({line.text.strip()[:40]!r}), and Mousetrap assembles NASM"
            return UserError(message, line.file, line.number)
    shown = list(dict.fromkeys(_describe(source, error) for error in errors[:MAX_MESSAGES]))
    if len(errors) > MAX_MESSAGES:
        shown.append(f"and {len(errors) - MAX_MESSAGES} more errors")
    return UserError("\n".join(shown))


def _describe(source: Source, message: _Message) -> str:
    text = message.text[:200]
    if undefined := _UNDEFINED.match(text):
        text += suggestion(undefined[1], _known_names(source, undefined[1]))
    elif source.options.untrusted and re.search(r"unable to (open|get)|`incbin'", text):
        # NASM's own words would tell whether a file outside the submission exists.
        text = "cannot read that file: a submission may include only its own files, by a plain quoted name"
    place = f"{message.line.file}:{message.line.number}" if message.line else source.path
    return f"{place}: {message.severity}: {text}"


def _known_names(source: Source, wanted: str) -> set[str]:
    scope, dot, _ = wanted.partition(".")
    names = set()
    for line in source.lines:
        first, *rest = words(line.text) or [""]
        if first.lower() in ("extern", "%define", "%idefine"):
            names.update(rest)
        elif line.is_data or f"{first}:" in line.text or "equ" in map(str.lower, rest) or not rest:
            names.add(scope + first if dot and first.startswith(".") else first)
    return names
