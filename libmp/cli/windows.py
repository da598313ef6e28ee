"""Does for the command on Windows what other systems' shells and C libraries do."""

import io
import sys
from pathlib import Path

import click


def expand_wildcards(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """Expand `*`, `?` and `~` in a command's list of files, as a shell does elsewhere.

    click would expand every word of the command, such as the value of `--keys "*"`.
    """
    if sys.platform != "win32":
        return paths
    import glob

    expanded: list[Path] = []
    for path in paths:
        if path.parts[:1] == ("~",):
            path = path.expanduser()
        pattern = str(path).replace("[", "[[]")  # brackets are plain characters in a name on Windows
        expanded += sorted(map(Path, glob.glob(pattern, recursive=True))) or [path]  # noqa: PTH207
    return tuple(expanded)


class _Device(io.TextIOWrapper):
    """A standard stream that leads to a device other than the console, such as NUL."""

    def isatty(self) -> bool:
        return False


def correct_isatty() -> None:
    """Make `isatty` true of the console alone. Windows calls every character device a terminal, even NUL."""
    if sys.platform != "win32":
        return
    import ctypes
    import msvcrt

    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        if stream.isatty() and not ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())):
            setattr(sys, name, _Device(open(stream.fileno(), stream.buffer.mode, closefd=False), "utf-8"))  # noqa: SIM115
