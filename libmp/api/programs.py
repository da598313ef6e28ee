"""`libmp.run` and `libmp.load`, which start a program from Python."""

import gc
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from weakref import WeakSet

from emu.check.rules import Level
from emu.errors import UserError
from emu.pc.dos.console import PipedInput
from emu.pc.machine import Machine, Setup
from emu.run.report import report
from emu.run.runner import Runner
from libmp.assignment.pc import Pc
from libmp.assignment.tasks import listed
from libmp.catalog import AssignmentName
from libmp.launch import UNATTENDED_TIMEOUT, LaunchOptions, launch
from libmp.records import FaultRecord, FindingRecord, RunResult, SoundRecord

FileName = str | PathLike[str]

STEP_TIMEOUT = 10  # seconds
_FEWEST_TO_COLLECT = 12  # machines


def run(
    files: FileName | Iterable[FileName] = (),
    *,
    assignment: AssignmentName | None = None,
    stdin: str | bytes | None = None,
    keys: str | None = None,
    maze: FileName | None = None,
    lib: str | Iterable[str] = (),
    args: str = "",
    resident: FileName | Iterable[FileName] = (),
    include: FileName | Iterable[FileName] = (),
    define: str | Iterable[str] = (),
    timeout: float = UNATTENDED_TIMEOUT,
    checks: str = "on",
) -> RunResult:
    """Run a program to its end, as `mousetrap run --json` does. With no file, it is the bundled game."""
    if checks not in list(Level):
        raise UserError(f'checks must be "off", "on" or "all", and not {checks!r}')
    options = LaunchOptions(
        paths_of(files),
        paths_of(include),
        listed(define),
        residents=paths_of(resident),
        assignment=assignment,
        maze=Path(maze) if maze else None,
        lib=listed(lib),
        keys=keys or "",
        stdin=_piped("" if stdin is None and keys is None else stdin),
        setup=Setup(arguments=args),
        checks=Level(checks),
        record_path=True,
    )
    runner = _launcher.launch(options, timeout)
    outcome = runner.play()
    result = RunResult(report(runner.session, outcome))
    result["fault"] = FaultRecord(result["fault"]) if result["fault"] else None
    result["findings"] = [FindingRecord(finding) for finding in result["findings"]]
    result["sounds"] = [SoundRecord(sound) for sound in result["sounds"]]
    runner.session.history.start_afresh()  # it may be large, and would last until the machine is collected
    return result


def load(
    files: FileName | Iterable[FileName] = (),
    *,
    assignment: AssignmentName | None = None,
    stdin: str | bytes | None = None,
    keys: str = "",
    maze: FileName | None = None,
    lib: str | Iterable[str] = (),
    args: str = "",
    include: FileName | Iterable[FileName] = (),
    define: str | Iterable[str] = (),
    timeout: float = STEP_TIMEOUT,
) -> Pc:
    """Assemble a program, or a file of routines alone, and return a PC with it loaded. `timeout` is for each step."""
    options = LaunchOptions(
        paths_of(files),
        paths_of(include),
        listed(define),
        needs_start=False,
        assignment=assignment,
        maze=Path(maze) if maze else None,
        lib=listed(lib),
        keys=keys,
        stdin=_piped(stdin),
        setup=Setup(arguments=args),
    )
    return Pc(_launcher.launch(options, timeout))


def paths_of(files: FileName | Iterable[FileName]) -> list[Path]:
    """Return one file name, or several, as a list of paths."""
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]


def _piped(stdin: str | bytes | None) -> PipedInput | None:
    if stdin is None:
        return None
    pieces = iter([stdin.encode() if isinstance(stdin, str) else stdin])
    return PipedInput(lambda: next(pieces, b""))


class _Launcher:
    """Starts programs, and collects the garbage whenever many machines are alive.

    Only the collector can free a machine, since it and its devices refer to one another. It counts objects and not
    megabytes, so in a large process it would let hundreds of dead machines pile up.
    """

    def __init__(self) -> None:
        self._machines = WeakSet[Machine]()
        self._collect_at = _FEWEST_TO_COLLECT

    def launch(self, options: LaunchOptions, timeout: float) -> Runner:
        if len(self._machines) >= self._collect_at:
            gc.collect()
            self._collect_at = max(_FEWEST_TO_COLLECT, 2 * len(self._machines))
        runner = launch(options, timeout)
        self._machines.add(runner.session.machine)
        return runner


_launcher = _Launcher()
